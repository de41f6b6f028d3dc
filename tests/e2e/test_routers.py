"""The real sglang-router and vllm-router, started by the shipped profiles, before scripted servers."""

import json
import os
import sys
from typing import Any

import pytest
import yaml
from daemons import loopback_only
from harness import CACHE, ENGINE, Evalbisect
from hub import hub

ROUTERS = CACHE / "venvs/routers/bin"
pytestmark = pytest.mark.skipif(not ROUTERS.exists(), reason="scripts/test installs the routers")


def run_behind(
    evalbisect: Evalbisect, engine: str, protocol: str, code: int = 0, sets: Any = (), **behaviour: Any
) -> Any:
    serve = [
        *([sys.executable, ENGINE[-1]] if behaviour.get("registers") else ENGINE),
        "--host",
        "${HOST}",
        "--port",
        "${PORT}",
    ]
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
    return evalbisect.json("run", "recipe.yaml", *(f"--set={text}" for text in sets), code=code, env=env)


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
def test_a_sites_proxy_does_not_come_between_the_router_and_the_servers(evalbisect: Evalbisect, engine: str) -> None:
    with hub() as (proxy, seen):
        evalbisect.env |= {"http_proxy": proxy, "HTTP_PROXY": proxy, "no_proxy": "mirror.invalid"}
        assert run_behind(evalbisect, engine, "lm-eval")["correct"] == 16
    env = evalbisect.events("start", "decode")[0]["env"]
    assert (seen, env["http_proxy"], env["NO_PROXY"].split(",")[0]) == ([], proxy, "mirror.invalid")


@pytest.mark.parametrize("engine", ["sglang", "vllm"])
def test_prefills_errors_come_through_and_are_blamed_on_it(evalbisect: Evalbisect, engine: str) -> None:
    run = run_behind(evalbisect, engine, "lm-eval", 1, rules=[{"role": "prefill", "then": {"fail": "500"}}])
    assert (run["outcome"], run["role"]) == ("request_errors", "prefill")
    assert "HTTP 500" in run["reason"]


@pytest.mark.parametrize("engine", ["sglang", "vllm"])
def test_every_worker_of_2p3d_serves(evalbisect: Evalbisect, engine: str) -> None:
    run = run_behind(evalbisect, engine, "lm-eval", sets=["topology.mode=2p3d"])
    assert (run["correct"], run["transfer"]) == (16, "verified")


@pytest.mark.parametrize(("mode", "host"), [("1p1d", "127.0.0.1"), ("2p2d", "0.0.0.0")])
def test_servers_that_register_as_moriio_does_are_found(evalbisect: Evalbisect, mode: str, host: str) -> None:
    sets = ["transfer=moriio", f"topology.mode={mode}", f"roles.prefill.host={host}"]
    with loopback_only():
        run = run_behind(evalbisect, "vllm", "lm-eval", sets=sets, registers=True)
    assert (run["correct"], run["transfer"]) == (16, "verified")
    for event in evalbisect.events("start", "prefill"):
        assert (
            event["env"]["VLLM_HOST_IP"]
            == json.loads(event["argv"][-1])["kv_connector_extra_config"]["proxy_ip"]
            == "127.0.0.1"
        )
