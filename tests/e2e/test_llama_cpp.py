"""Real llama.cpp with a real model, SmolLM2-135M. Its accuracy is about zero, so these tests compare texts."""

import json
import os
import shutil
import socket
import urllib.request
from pathlib import Path
from typing import Any

import pytest
from daemons import sshd
from harness import CACHE, ROOT, Evalbisect, read_lines, wait_until

MODEL = CACHE / "models/SmolLM2-135M-Instruct-F32.gguf"
QUESTIONS, TOKENS = 3, 12
pytestmark = pytest.mark.skipif(
    not (os.environ.get("CI") or (shutil.which("llama-server") and MODEL.exists())),
    reason="scripts/test installs llama.cpp",
)


def run_demo_recipe(evalbisect: Evalbisect, *args: str, damage: str = "", baseline: str = "", code: int = 0) -> Any:
    settings = ["eval.dataset=smoke", f"eval.limit={QUESTIONS}", f"eval.max_tokens={TOKENS}", "eval.concurrency=1",
                "eval.order=dataset", "eval.fingerprint=false", "gate.min_accuracy=0", *args]  # fmt: skip
    if damage:
        settings.append(f"engine={ROOT}/tests/support/corrupt-llama.cpp.yaml")
    env = {"GGUF": str(MODEL), "THREADS": "1", "DAMAGE": damage, "TEST_SUPPORT": str(ROOT / "tests/support")}
    options = [f"--set={text}" for text in settings] + ([f"--baseline={baseline}"] if baseline else [])
    return evalbisect.json("run", ROOT / "recipes/demo.yaml", *options, code=code, env=env)


def texts(run: Any) -> list[str]:
    return [answer["text"] for answer in read_lines(Path(run["dir"]) / "answers.jsonl")]


def one_server_asked_twice(evalbisect: Evalbisect) -> list[str]:
    """The second request computes the last prompt token alone, as decode does."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    log = evalbisect.dir / "reference.log"
    with log.open("w") as file:
        flags = ["-m", MODEL, "--port", port, "-np", 8, "-c", 4096, "-t", 1, "--cache-ram", 0]
        server = evalbisect.spawn(["llama-server", *flags], stdout=file, stderr=file)
    wait_until(lambda: "all slots are idle" in log.read_text(), 120)

    def ask(question: str, tokens: int) -> str:
        messages = [{"role": "user", "content": f"Question: {question}\nAnswer:"}]
        body = {"messages": messages, "max_tokens": tokens, "temperature": 0, "id_slot": 0}
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/v1/chat/completions", json.dumps(body).encode()) as reply:
            return str(json.load(reply)["choices"][0]["message"]["content"])

    questions = ["What is 2 + 3?"] + [row["question"] for row in read_lines(ROOT / "datasets/smoke.jsonl")[:QUESTIONS]]
    replies = [[ask(question, tokens) for tokens in (1, TOKENS)][1] for question in questions]
    server.kill()
    return replies[1:]  # The first is the readiness probe, which leaves its prefix in the slot.


def test_1p1d_equals_one_server_and_a_corrupted_hand_off_does_not(evalbisect: Evalbisect) -> None:
    healthy = run_demo_recipe(evalbisect)
    assert not evalbisect.survivors()
    assert (healthy["outcome"], healthy["transfer"]) == ("pass", "verified")
    assert all(texts(healthy))
    assert texts(healthy) == one_server_asked_twice(evalbisect)

    corrupted = run_demo_recipe(evalbisect, damage="shuffle")
    assert corrupted["transfer"] == "verified"  # Counters cannot see it.
    assert all(ours != theirs for ours, theirs in zip(texts(corrupted), texts(healthy), strict=True))


def test_the_steps_that_init_prints_lead_to_a_run(evalbisect: Evalbisect) -> None:
    lines = evalbisect("init", "--model", MODEL, code=0).out.splitlines()
    steps = [line.partition("#")[0].split()[1:] for line in lines if line.lstrip().startswith("evalbisect ")]
    assert [step[0] for step in steps] == ["plan", "doctor", "run"]
    brief = ["eval.dataset=smoke", "eval.limit=1", "eval.max_tokens=2", "eval.fingerprint=false", "gate.min_accuracy=0"]
    results = [evalbisect.json(*step, *(f"--set={text}" for text in brief)) for step in steps]
    assert (results[1]["lacks"], results[2]["transfer"]) == ([], "verified")


def test_a_lost_hand_off_is_no_transfer(evalbisect: Evalbisect) -> None:
    run = run_demo_recipe(evalbisect, "eval.limit=1", damage="lose", code=1)
    assert (run["outcome"], run["answered"]) == ("no_transfer", 1)


def test_the_fingerprint_tells_a_corrupted_hand_off_from_another_layout(evalbisect: Evalbisect) -> None:
    settings = [
        "eval.limit=0",
        "eval.fingerprint=true",
        "gate.fingerprint=true",
        "flags=-np 4 -c 1024",
        "eval.concurrency=4",
    ]
    control = run_demo_recipe(evalbisect, *settings, "topology.mode=aggregated")["run"]
    assert not run_demo_recipe(evalbisect, *settings, baseline=control)["fingerprint"]["drifted"]
    assert run_demo_recipe(evalbisect, *settings, damage="stale-tail", baseline=control, code=1)["fingerprint"][
        "drifted"
    ]


def test_2p2d_across_two_networks_and_nothing_is_left_after_kill_9(evalbisect: Evalbisect) -> None:
    with sshd(evalbisect, apart=True) as runner:
        sets = [
            "topology.mode=2p2d",
            "runner.ssh=a,b",
            f"runner.ssh_options={runner['ssh_options']}",
            "flags=-np 2 -c 512 -t 1",
        ]
        run = run_demo_recipe(evalbisect, *sets, "eval.limit=4", "eval.max_tokens=4")
        assert (run["outcome"], run["transfer"]) == ("pass", "verified")
        assert [p["address"] for p in run["processes"][:4]] == ["10.77.0.2", "10.77.0.3"] * 2
        assert {name: score["answered"] > 0 for name, score in run["by_worker"].items()} == dict.fromkeys(
            ("prefill-0", "prefill-1", "decode-0", "decode-1"), True
        )
        options = [f"--set={text}" for text in [*sets, "eval.dataset=smoke"]]
        child = evalbisect.start("run", ROOT / "recipes/demo.yaml", *options, env={"GGUF": str(MODEL)})
        wait_until(lambda: len(evalbisect.named("llama-server")) == 4)
        child.kill()
        wait_until(lambda: not evalbisect.survivors())


def test_a_hand_off_that_one_worker_loses_is_blamed_on_it(evalbisect: Evalbisect) -> None:
    run = run_demo_recipe(
        evalbisect, "topology.mode=1p2d", "eval.limit=2", "eval.max_tokens=2", damage="lose-1", code=1
    )
    assert (run["outcome"], run["role"], run["worker"]) == ("no_transfer", "decode", 1)


def test_layers_meant_for_a_gpu_that_is_not_there_give_no_verdict(evalbisect: Evalbisect) -> None:
    evalbisect.env |= {"CUDA_VISIBLE_DEVICES": "", "GGML_VK_VISIBLE_DEVICES": ""}
    brief = ["topology.mode=aggregated", "eval.limit=1", "eval.max_tokens=2"]
    run = run_demo_recipe(evalbisect, *brief, "flags=-ngl 99", code=125)
    assert (run["outcome"], run["diagnosis"]["kind"], run["answered"]) == ("infrastructure", "no_device", 0)
    assert run_demo_recipe(evalbisect, *brief, "flags=-ngl 0")["outcome"] == "pass"


def test_a_refused_flag_is_quoted(evalbisect: Evalbisect) -> None:
    run = run_demo_recipe(evalbisect, "roles.decode.flags=--no-such-flag", code=1)
    assert (run["outcome"], run["role"], run["diagnosis"]["kind"]) == ("startup_failed", "decode", "bad_flag")
