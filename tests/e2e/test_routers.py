"""The real sglang-router and vllm-router, started by the shipped profiles, before scripted servers."""

import json
import os
from typing import Any

import pytest
import yaml
from harness import CACHE, ENGINE, Evalbisect

ROUTERS = CACHE / "venvs/routers/bin"
pytestmark = pytest.mark.skipif(not ROUTERS.exists(), reason="scripts/test installs the routers")


def run_behind(evalbisect: Evalbisect, engine: str, protocol: str, code: int = 0, **behaviour: Any) -> Any:
    serve = [*ENGINE, "--host", "${HOST}", "--port", "${PORT}"]
    recipe = {
        "model": {"model": "tiny", "path": "/models/tiny"},
        "engine": {"extends": engine, "serve": serve, "packages": None},
        "transfer": {"sglang": "mooncake", "vllm": "nixl"}[engine],
        "topology": {"mode": "1p1d"},
        "runner": {"gpus": False},
        "eval": {"protocol": protocol, "dataset": str(evalbisect.questions), "limit": 16, "retries": 0},
        "gate": {"min_accuracy": 0.9},
        "timeouts": {"startup": 180, "stall": 60},
    }
    (evalbisect.dir / "recipe.yaml").write_text(yaml.safe_dump(recipe))
    script = json.dumps({"record": str(evalbisect.events_file), **behaviour})
    env = {"PATH": f"{ROUTERS}:{os.environ['PATH']}", "SCRIPTED": script}
    return evalbisect.json("run", "recipe.yaml", code=code, env=env)


def last_body(evalbisect: Evalbisect, role: str) -> Any:
    return json.loads(evalbisect.events("post", role)[-1]["body"])


@pytest.mark.parametrize("protocol", ["sglang-few-shot", "lm-eval-chat"])
def test_sglang_router_sends_each_question_to_both_roles(evalbisect: Evalbisect, protocol: str) -> None:
    run = run_behind(evalbisect, "sglang", protocol)
    assert (run["correct"], run["transfer"]) == (16, "verified")
    prefill = run["processes"][0]["argv"]
    assert last_body(evalbisect, "decode")["bootstrap_port"] == int(
        prefill[prefill.index("--disaggregation-bootstrap-port") + 1]
    )


def test_vllm_router_asks_prefill_for_one_token_and_decode_for_the_rest(evalbisect: Evalbisect) -> None:
    run = run_behind(evalbisect, "vllm", "lm-eval")
    assert (run["correct"], run["transfer"]) == (16, "verified")
    assert [last_body(evalbisect, role)["max_tokens"] for role in ("prefill", "decode")] == [1, 256]
    assert last_body(evalbisect, "prefill")["kv_transfer_params"]["do_remote_decode"]


@pytest.mark.parametrize("engine", ["sglang", "vllm"])
def test_prefills_errors_come_through_and_are_blamed_on_it(evalbisect: Evalbisect, engine: str) -> None:
    run = run_behind(evalbisect, engine, "lm-eval", 1, rules=[{"role": "prefill", "then": {"fail": "500"}}])
    assert (run["outcome"], run["role"]) == ("request_errors", "prefill")
    assert "HTTP 500" in run["reason"]
