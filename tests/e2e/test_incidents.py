"""The shipped recipes, run against a scripted engine that behaves as the real one did in each incident."""

import json
from typing import Any

import pytest
from harness import ROOT, Evalbisect, Repo

pytestmark = pytest.mark.usefixtures("gsm8k")
ON_THIS_MACHINE = ["--set", "runner.gpus=false", "--set", "runner.container=none"]


def incident(
    evalbisect: Evalbisect, command: str, name: str, rules: list[Any], *args: Any, code: int, **env: str
) -> Any:
    evalbisect.stand_in_for_engines()
    env["SCRIPTED"] = json.dumps({"accuracy": 0.94, "rules": rules})
    return evalbisect.json(command, ROOT / f"recipes/{name}.yaml", *ON_THIS_MACHINE, *args, code=code, env=env)


def test_garbage_after_a_transfer_needs_1p1d(evalbisect: Evalbisect) -> None:
    rules = [{"role": "decode", "then": {"garbage": "salad"}}]
    broken, control = incident(evalbisect, "nightly", "qwen3-8b-1p1d", rules, "--vary", "aggregated", code=1)["results"]
    assert (broken["outcome"], broken["failed_requests"], control["outcome"]) == ("accuracy_regression", 0, "pass")


def test_wrong_output_under_dcp_stops_early(evalbisect: Evalbisect) -> None:
    rules = [{"has": ["--dcp-size 2"], "then": {"accuracy": 0.01}}]
    sound, broken = incident(evalbisect, "nightly", "qwen3-30b-a3b-dcp", rules, code=1)["results"]
    assert (sound["outcome"], sound["answered"]) == ("pass", 1319)
    assert (broken["outcome"], broken["stopped_early"]) == ("accuracy_regression", True)
    assert broken["answered"] < 100


@pytest.mark.parametrize(
    ("flags", "outcome", "role", "node"),
    [
        ("--attention-backend ROCM_AITER_MLA", "startup_failed", "prefill", 1),
        ("--attention-backend TRITON_MLA", "request_errors", "prefill", 2),
        (None, "pass", None, 3),
    ],
)
def test_three_attention_backends_end_three_ways(
    evalbisect: Evalbisect, flags: str | None, outcome: str, role: str | None, node: int
) -> None:
    error = "Traceback (most recent call last):\nRuntimeError: fmha_fwd_bf16_opus_fwd: invalid argument"
    rules = [
        {"role": "prefill", "has": ["ROCM_AITER_MLA"], "then": {"start_exit": 1}},
        {
            "role": "prefill",
            "lacks": ["-ac.mla_prefill_backend=FLASH_ATTN"],
            "then": {"fail": "500", "fail_log": error},
        },
    ]
    prefill, decode = f"127.0.{node}.1", f"127.0.{node}.2"  # The ports are fixed, so each test has its own addresses.
    run = incident(
        evalbisect, "run", "kimi-k2.6-1p1d", rules,
        *(["--set", f"model.vendors.amd.base_flags={flags}"] if flags else []),
        "--set", f"roles.router.flags=--host {prefill} --prefill http://{prefill}:8100 --decode http://{decode}:8200",
        code=0 if outcome == "pass" else 1, PREFILL_IP=prefill, DECODE_IP=decode,
    )  # fmt: skip
    assert (run["outcome"], run["role"]) == (outcome, role)
    assert ("fmha_fwd_bf16_opus_fwd" in run["reason"]) == (outcome == "request_errors")


def test_a_launch_that_fails_on_one_vendor(evalbisect: Evalbisect) -> None:
    error = "ImportError: cannot import name 'transfer_kv_all_layer' from 'sgl_kernel.kvcacheio'"
    log = f'Traceback (most recent call last):\n  File "x.py"\n{error}\nReceived sigquit from a child process.'
    rules = [{"has": ["--enable-hierarchical-cache"], "then": {"start_exit": 1, "start_log": log}}]
    run = incident(evalbisect, "run", "llama-3.1-8b-hicache", rules, "--set", "roles.server.port=null", code=1)
    assert (run["outcome"], run["diagnosis"]["line"]) == ("startup_failed", error)


def test_a_matrix_whose_spread_is_only_noise(evalbisect: Evalbisect, repo: Repo) -> None:
    refusal = {"start_exit": 1, "start_log": "ValueError: PD disaggregation is in use and the spec does not accept it"}
    main = repo.commit("main", {"b.json": {"rules": [{"has": ["--enable-amd-monokernel"], "then": refusal}]}})
    repo.git("switch", "-qc", "change")
    change = repo.commit("change", {"b.json": {"accuracy": 0.93, "churn": 0.06, "accept_length": 3.39}})
    options = [
        "--repo",
        repo.dir,
        "--commit",
        "change",
        "--set",
        "model.experimental_flags=--behaviour ${SOURCE}/b.json",
    ]
    result = incident(evalbisect, "nightly", "deepseek-v4.1-flash-1p1d", [], *options, code=0)
    *scores, refused = result["results"]
    assert (result["launches"], len(scores)) == (5, 8)
    assert {(run["outcome"], run["answered"], run["base"], run["accept_length"]) for run in scores} == {
        ("pass", 1319, change, 3.39)
    }
    assert (refused["outcome"], refused["role"], refused["base"]) == ("startup_failed", "decode", main)
