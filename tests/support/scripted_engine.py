"""A scripted inference engine, for faults and scale. scripted_model.Behaviour lists what it can do.

It is a server, a prefill or decode server, or their router, by --role. It also understands enough of vLLM's
and SGLang's command lines to stand in for them. $SCRIPTED_QUESTIONS names the questions that it knows.
"""

import argparse
import asyncio
import json
import os
import signal
import sys
import time
from collections import Counter
from collections.abc import AsyncIterator
from typing import Any

from mini_http import Request, Response, call, listen
from scripted_model import Behaviour, Model, fate, read_behaviour

GENERATION_PATHS = ("/v1/completions", "/v1/chat/completions", "/generate")


def generation(path: str, prompt: str, text: str | None, reasoning: str = "", finish: str = "stop") -> dict[str, Any]:
    usage = {"prompt_tokens": len(prompt) // 4, "completion_tokens": len(text or reasoning) // 4}
    if path == "/generate":
        return {"text": text or "", "meta_info": {"finish_reason": {"type": finish}, **usage}}
    content: dict[str, Any] = {"text": text or ""}
    if "chat" in path:
        content = {"message": {"role": "assistant", "content": text, "reasoning_content": reasoning or None}}
    return {"choices": [{"index": 0, **content, "finish_reason": finish}], "usage": usage}


def with_logprobs(reply: dict[str, Any], shape: str, steps: list[dict[str, float]]) -> dict[str, Any]:
    if shape == "generate" and "meta_info" in reply:
        top = [[[value, int(token[1:]), None] for token, value in step.items()] for step in steps]
        reply["meta_info"] |= {"output_token_logprobs": [step[0] for step in top], "output_top_logprobs": top}
    elif shape == "completions" and "choices" in reply:
        chosen = [step["t0"] for step in steps]
        reply["choices"][0]["logprobs"] = {"tokens": ["t0"] * 4, "token_logprobs": chosen, "top_logprobs": steps}
    elif shape == "chat" and "choices" in reply:
        lists = [[{"token": token, "logprob": value} for token, value in step.items()] for step in steps]
        reply["choices"][0]["logprobs"] = {"content": [{**top[0], "top_logprobs": top} for top in lists]}
    return reply


async def endless_reply(piece: bytes, pause: float) -> AsyncIterator[bytes]:
    yield b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n"
    while True:
        yield piece
        await asyncio.sleep(pause)


class Engine:
    def __init__(self, role: str, behaviour: Behaviour, peers: list[list[str]]) -> None:
        self.role = role
        self.behaviour = behaviour
        self.peers = peers
        self.model = Model(behaviour, "" if role == "router" else os.environ.get("SCRIPTED_QUESTIONS", ""))
        self.started = time.monotonic()
        self.questions = self.served = self.in_flight = self.transfers = 0
        self.attempts: Counter[str] = Counter()
        self.released = asyncio.Event()
        self.stuck = False

    def record(self, **event: Any) -> None:
        if self.behaviour.record:
            with open(self.behaviour.record, "a") as file:
                file.write(json.dumps({"role": self.role, "time": time.time(), **event}) + "\n")

    async def handle(self, request: Request) -> Response:
        b = self.behaviour
        if request.path in ("/health", "/readiness"):
            return 503 if b.never_healthy else 200, {}
        if b.api_key and request.headers.get("authorization") != f"Bearer {b.api_key}":
            return 401, {"error": {"message": f"bad key {request.headers.get('authorization')}"}}
        if request.method == "GET":
            return self.report(request.path)
        self.record(event="post", path=request.path, body=request.body.decode())
        if request.path not in GENERATION_PATHS:
            self.model.warm.clear()
            return 200, {}
        if self.role == "router":
            return await self.route(request)
        self.in_flight += 1
        try:
            return await self.generate(request.path, json.loads(request.body))
        finally:
            self.in_flight -= 1

    def report(self, path: str) -> Response:
        b = self.behaviour
        if path == "/metrics":
            counters = {
                "sglang:kv_transfer_total_mb_count": self.transfers,
                "vllm:external_prefix_cache_hits_total": self.transfers,
                "vllm:prompt_tokens_total": self.served,
                "sglang:prompt_tokens_total": self.served,
                "vllm:spec_decode_num_drafts_total": self.questions if b.accept_length else 0,
                "vllm:spec_decode_num_accepted_tokens_total": self.questions * (b.accept_length - 1),
                "vllm:generation_tokens_total": time.monotonic() if b.works_silently else self.model.replies,
            }
            counters.pop(b.lacks_counter, None)
            return 200, "".join(f'{name}{{model="a b"}} {value}\n' for name, value in counters.items()).encode()
        if path in ("/version", "/get_server_info"):
            return 200, {"version": b.version, "internal_states": [{"avg_spec_accept_length": b.accept_length}]}
        return (200, {"data": [{"id": "scripted"}]}) if path == "/v1/models" else (404, {})

    async def route(self, request: Request) -> Response:
        if time.monotonic() - self.started < self.behaviour.generation_delay:
            return 503, b"no workers yet"
        prefills, decodes = self.peers
        if self.served >= self.behaviour.first_worker_after:
            prefills, decodes = prefills[:1], decodes[:1]
        prefill, decode = prefills[self.served % len(prefills)], decodes[self.served // len(prefills) % len(decodes)]
        self.served += 1
        status, _ = await call(prefill, request)
        if status != 200:
            return 500, {"error": {"message": f"upstream returned {status}"}}
        status, reply = await call(decode, request)
        if status == 200 and self.behaviour.names_workers:
            route = f"___prefill_addr_{prefill}___decode_addr_{decode}_{'0' * 32}".replace("http://", "")
            return status, json.loads(reply) | {"id": route}
        return status, reply

    async def generate(self, path: str, body: dict[str, Any]) -> Response:
        b = self.behaviour
        prompt = body.get("prompt") or body.get("text") or "".join(m["content"] for m in body["messages"])
        question = self.model.question_in(prompt)
        if b.hang_after is not None and (
            self.stuck or b.hang_after < 0 or (question and self.questions >= b.hang_after)
        ):
            self.stuck = True
            await asyncio.Event().wait()
        if len(prompt) > b.context_bytes:
            return 400, {"error": {"message": "the prompt exceeds the context"}}
        self.served += 1
        self.transfers += fate(prompt, "transfer") >= b.recompute_share
        if "secret code" in prompt:
            return 200, self.model.find_needle(prompt)
        if question is None:
            wanted = b.logprobs and (body.get("logprobs") or body.get("return_logprob"))
            reply = generation(path, prompt, " 5")
            return 200, with_logprobs(reply, b.logprobs, self.model.token_odds(prompt)) if wanted else reply
        if b.crash_after is not None and self.questions >= b.crash_after:
            print(b.crash_log, flush=True)
            os._exit(b.crash_exit)
        self.questions += 1
        if self.questions == b.never_answers:
            await asyncio.sleep(3600)
        self.attempts[question] += 1
        if b.fail and fate(question, "fail") < b.fail_share and self.attempts[question] <= b.fail_times:
            return await self.fail(path, prompt)
        if b.canned:
            return 200, self.model.canned[question]
        load = self.in_flight
        if load >= b.barrier:
            self.released.set()
        await self.released.wait()
        if b.delay:
            await asyncio.sleep(b.delay)
        budget = body.get("max_tokens") or body.get("max_completion_tokens") or 512
        return 200, generation(path, prompt, *self.model.reply(question, prompt, budget, load))

    async def fail(self, path: str, prompt: str) -> Response:
        kind = self.behaviour.fail
        if self.behaviour.fail_log:
            print(self.behaviour.fail_log, flush=True)
        if kind == "slow":
            await asyncio.sleep(3600)
        if kind in ("endless", "drip"):
            return 0, endless_reply(b" " * (1 if kind == "drip" else 1 << 20), 0.05 if kind == "drip" else 0)
        if kind == "huge":
            return 200, b" " * (17 << 20)
        failures: dict[str, Response] = {
            "empty": (200, b""),
            "error_body": (200, {"error": {"message": "decode refused"}}),
            "abort": (200, generation(path, prompt, "So", finish="abort")),
            "cut": (0, b'HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{"choices": ['),
            "drop": (0, b""),
            "deep": (200, b"[" * 1_000_000),
            "latin1": (200, b'{"choices": [{"text": "caf\xe9 \xff\xfe", "finish_reason": "stop"}]}'),
        }
        return failures.get(kind) or (int(kind), {"error": {"message": "scripted failure"}})


def start_stubborn_worker() -> None:
    reader, writer = os.pipe()
    if os.fork() == 0:
        os.setsid()
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        if os.fork() == 0:
            os.write(writer, b"x")
            time.sleep(300)
        os._exit(0)
    os.read(reader, 1)


def role_of(argv: list[str]) -> str:
    line = " ".join(argv)
    if "router" in line.partition(" --")[0] or "proxy" in line.partition(" --")[0]:
        return "router"
    if "kv_producer" in line or "--disaggregation-mode prefill" in line:
        return "prefill"
    return "decode" if "kv_consumer" in line or "--disaggregation-mode decode" in line else "server"


async def serve(engine: Engine, host: str, port: int) -> None:
    server = await listen(engine.handle, host, port, engine.behaviour.share_port)
    print(f"listening on {server.sockets[0].getsockname()[1]}", flush=True)
    engine.record(event="listening")
    await server.serve_forever()


def main() -> None:
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--role", default=role_of(sys.argv[1:]))
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--prefill", action="append")
    parser.add_argument("--decode", action="append")
    parser.add_argument("--kv-transfer-config", type=json.loads, default={})
    parser.add_argument("--headless", action="store_true")
    parser.add_argument("--behaviour", action="append", default=[])
    args, _ = parser.parse_known_args()
    behaviour = read_behaviour([os.environ.get("SCRIPTED", ""), *args.behaviour], args.role, sys.argv[1:])
    peers = [
        args.prefill or [os.environ.get("SCRIPTED_PREFILL", "")],
        args.decode or [os.environ.get("SCRIPTED_DECODE", "")],
    ]
    engine = Engine(args.role, behaviour, peers)
    engine.record(event="start", argv=sys.argv[1:], env=dict(os.environ), pid=os.getpid())
    if behaviour.stubborn_worker:
        start_stubborn_worker()
    if behaviour.start_log:
        print(behaviour.start_log, flush=True)
    time.sleep(behaviour.start_delay)
    if behaviour.start_exit is not None:
        sys.exit(behaviour.start_exit)
    if args.headless:
        signal.pause()
    if behaviour.registers:
        from moriio_heartbeat import start_heartbeat

        start_heartbeat(args.role, args.kv_transfer_config["kv_connector_extra_config"])
    asyncio.run(serve(engine, args.host, args.port))


if __name__ == "__main__":
    main()
