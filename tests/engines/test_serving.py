"""Real engines behind their real routers. A launch takes minutes, so each shows as much as it can."""

import json
import os
import signal
from pathlib import Path
from typing import Any

import pytest
from harness import Evalbisect, about, read_lines, wait_until
from real_engines import PATIENCE, QUESTIONS, cpu_recipe, environment

NO_FINGERPRINT = {"fingerprint": False}


def run(evalbisect: Evalbisect, install: str, recipe: Path, code: int) -> Any:
    return evalbisect("run", recipe, "--json", code=code, env=environment(install), timeout=2 * PATIENCE).json


def text_of(evalbisect: Evalbisect, name: str) -> str:
    """A file of the test's one run, so far."""
    return "".join(path.read_text(errors="replace") for path in evalbisect.store.glob(f"runs/*/{name}"))


@pytest.mark.parametrize(("install", "version"), [("sglang-newest", "1.0.1"), ("vllm", "0.14.1")])
def test_1p1d_is_healthy_and_the_transfer_is_proved(evalbisect: Evalbisect, install: str, version: str) -> None:
    engine = install.partition("-")[0]
    recipe = cpu_recipe(evalbisect, engine)
    assert evalbisect.json("doctor", recipe, env=environment(install))["lacks"] == []
    result = run(evalbisect, install, recipe, 0)
    assert (result["answered"], result["transfer"]) == (QUESTIONS, "verified")
    assert result["surroundings"]["engine_version"].partition("+")[0] == version
    assert result["surroundings"]["packages"][engine].startswith(version)
    prompts = json.loads(text_of(evalbisect, "fingerprint.json"))["alone"]
    assert all(prompts), "a prompt got no log-probabilities"
    assert all(len(step["top"]) > 1 and step["token"] in step["top"] for steps in prompts for step in steps)


def test_two_decode_workers_each_serve_and_transfer(evalbisect: Evalbisect) -> None:
    recipe = cpu_recipe(evalbisect, "sglang", topology={"mode": "1p2d"}, eval=NO_FINGERPRINT)
    result = run(evalbisect, "sglang", recipe, 0)
    assert (result["answered"], result["transfer"]) == (QUESTIONS, "verified")
    for worker in (0, 1):
        assert text_of(evalbisect, f"logs/decode-{worker}.log").count("POST /v1/completions") > QUESTIONS // 2


def test_silent_garbage_from_unequal_types_is_caught(evalbisect: Evalbisect) -> None:
    roles = {
        "prefill": {"flags": "--dtype bfloat16"},
        "decode": {"flags": "--dtype float16 --disaggregation-decode-retraction-backup cpu_tensor"},
    }
    assert "must share --dtype" in evalbisect("run", cpu_recipe(evalbisect, "sglang", roles=roles), code=2).err
    recipe = cpu_recipe(evalbisect, "sglang", roles=roles, topology={"allow_mismatch": "--dtype"}, eval=NO_FINGERPRINT)
    result = run(evalbisect, "sglang", recipe, 1)
    assert (result["outcome"], result["correct"]) == ("accuracy_regression", 0)
    assert (result["failed_requests"], result["transfer"]) == (0, "verified")
    assert result["surroundings"]["engine_version"] == "0.5.23"


def test_a_crash_of_prefill_is_blamed_on_it_though_the_router_blames_decode(evalbisect: Evalbisect) -> None:
    recipe = cpu_recipe(evalbisect, "sglang", env={"SGLANG_DISAGGREGATION_ALL_CP_RANKS_TRANSFER": "0"})
    child = evalbisect.start("run", recipe, "--json", env=environment("sglang"))
    wait_until(
        lambda: child.poll() is not None or "hit an exception" in text_of(evalbisect, "logs/prefill.log"), PATIENCE
    )
    assert child.poll() is None, child.communicate()
    # It would stop the stack before the router has spoken. Held up, it finds both accounts waiting.
    child.send_signal(signal.SIGSTOP)
    wait_until(lambda: "decode server returned error" in text_of(evalbisect, "logs/router.log").lower(), 400)
    child.send_signal(signal.SIGCONT)
    result = json.loads(child.communicate(timeout=PATIENCE)[0])
    assert (result["outcome"], result["role"]) == ("startup_failed", "prefill")
    assert result["diagnosis"]["line"] in text_of(evalbisect, "logs/prefill.log")
    assert result["diagnosis"]["line"]


def test_tp3_answers_and_nothing_is_left_after_kill_9(evalbisect: Evalbisect) -> None:
    one_by_one = {"limit": 8, "concurrency": 1, "order": "dataset", **NO_FINGERPRINT}
    recipe = cpu_recipe(evalbisect, "vllm", topology={"mode": "aggregated", "tp": 3}, eval=one_by_one)
    child = evalbisect.start("run", recipe, env=environment("vllm"), start_new_session=True)
    wait_until(lambda: child.poll() is not None or text_of(evalbisect, "answers.jsonl").count("\n") >= 2, PATIENCE)
    assert child.poll() is None, child.communicate()
    titles = [about(pid, "cmdline") for pid in evalbisect.survivors()]
    os.killpg(child.pid, signal.SIGKILL)
    assert sum("VLLM::Worker" in title for title in titles) == 3, titles
    wait_until(lambda: not evalbisect.survivors(), 60)
    listening = [row for table in ("tcp", "tcp6") for row in Path("/proc/net", table).read_text().splitlines()
                 if row.split()[3] == "0A"]  # fmt: skip
    assert not listening
    assert all(answer["correct"] for answer in read_lines(next(evalbisect.store.glob("runs/*/answers.jsonl")))[:2])
