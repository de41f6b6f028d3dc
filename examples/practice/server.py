"""A toy inference server for the tutorial. Its "model" adds two numbers, and its "KV cache" is the prompt's words.

It runs as one aggregated server, or as prefill, decode and a router, and speaks enough of OpenAI's completions API
for evalbisect.
"""

import argparse
import http.client
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from kv_transfer import receive, send

parser = argparse.ArgumentParser()
parser.add_argument("--role", choices=["server", "prefill", "decode", "router"], default="server")
parser.add_argument("--port", type=int, required=True)
parser.add_argument("--block-size", type=int, default=1)
parser.add_argument("--max-model-len", type=int, default=8192)
parser.add_argument("--prefill-port", type=int)
parser.add_argument("--decode-port", type=int)
options = parser.parse_args()
received: list[int] = []


def prefill(prompt: str) -> list[str]:
    return prompt.split()[-options.max_model_len :]


def decode(cache: list[str]) -> dict[str, Any]:
    asked = re.search(r"What is (\d+) plus (\d+)\?", " ".join(cache))
    if asked:
        a, b = int(asked[1]), int(asked[2])
        slip = 10 if a % 10 == 9 else 0  # Like a real model, it gets some questions wrong when it is healthy.
        text = f" {a} + {b} = {a + b - slip}"
    else:
        text = " the" * 12
    usage = {"prompt_tokens": len(cache), "completion_tokens": len(text.split())}
    return {"choices": [{"text": text, "finish_reason": "stop"}], "usage": usage}


def post(port: int, body: Any) -> Any:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    try:
        connection.request("POST", "/v1/completions", json.dumps(body))
        return json.load(connection.getresponse())
    finally:
        connection.close()


def complete(request: Any) -> Any:
    if options.role == "router":
        return post(options.decode_port, post(options.prefill_port, request))
    if options.role == "prefill":
        return send(prefill(request["prompt"]), options.block_size)
    if options.role == "decode":
        received.append(len(request))
        return decode(receive(request))
    return decode(prefill(request["prompt"]))


class Handler(BaseHTTPRequestHandler):
    def reply(self, text: str) -> None:
        self.send_response(200)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def do_GET(self) -> None:
        if self.path == "/metrics":
            self.reply(f"kv_received_total {len(received)}\n")
        else:
            self.reply(json.dumps({"data": [{"id": "adder"}]}))

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            self.reply(json.dumps(complete(request)))
        except ConnectionError:
            self.send_error(503, "a worker is not up")


class Server(ThreadingHTTPServer):
    request_queue_size = 1024


Server(("127.0.0.1", options.port), Handler).serve_forever()
