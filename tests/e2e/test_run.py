"""`run`: every way in which a launch can end."""

import json
import socket
from pathlib import Path
from typing import Any

import pytest
from harness import ENGINE, INPUTS, Evalbisect, Repo, read_lines, wait_until

PD = {"mode": "1p1d"}
PROOF = {"transfer_proof": [{"role": "decode", "counter": "vllm:external_prefix_cache_hits_total"}]}


def only(role: str, **behaviour: Any) -> dict[str, Any]:
    return {"rules": [{"role": role, "then": behaviour}]}


def test_a_healthy_1p1d_stack_passes_and_is_recorded(evalbisect: Evalbisect) -> None:
    recipe = evalbisect.recipe(topology={**PD, "tp": 2, "decode": {"tp": 4}}, engine=PROOF, gate={"min_accuracy": 0.9})
    run = evalbisect.json("run", recipe)
    assert not evalbisect.survivors()
    expected = {"schema": 1, "outcome": "pass", "role": None, "planned": 40, "answered": 40, "failed_requests": 0,
                "correct": 40, "accuracy": 1.0, "stopped_early": False, "gated": True,
                "transfer": "verified"}  # fmt: skip
    assert {key: run[key] for key in expected} == expected
    folder = Path(run["dir"])
    assert folder == evalbisect.store / "runs" / run["run"]
    assert json.loads((folder / "run.json").read_text()) == run
    assert sorted(answer["row"] for answer in read_lines(folder / "answers.jsonl")) == list(range(40))
    assert sorted(log.name for log in (folder / "logs").iterdir()) == ["decode.log", "prefill.log", "router.log"]
    for process in run["processes"]:
        assert process["argv"][len(ENGINE) :] == evalbisect.events("start", process["role"])[0]["argv"]
    assert " --tp 4 " in " ".join(run["processes"][1]["argv"])


def test_roles_start_side_by_side(evalbisect: Evalbisect) -> None:
    gate = f'touch {evalbisect.dir}/${{ROLE}}; until [ -e prefill -a -e decode ]; do sleep 0.05; done; exec "$@"'
    serve = ["sh", "-c", gate, "sh", *ENGINE, "--port", "${PORT}"]
    run = evalbisect.json("run", evalbisect.recipe(topology=PD, engine={"serve": serve}))
    assert not run["gated"]
    assert "ungated" in run["reason"]
    assert any("transfer was not verified" in note for note in run["notes"])


def test_no_question_is_sent_before_a_generation_works(evalbisect: Evalbisect) -> None:
    run = evalbisect.json(
        "run", evalbisect.recipe(only("router", generation_delay=1.5), topology=PD, eval={"retries": 0})
    )
    assert (run["answered"], run["retries"]) == (40, 0)


def test_an_exit_at_start_up_is_noticed_at_once_and_quoted(evalbisect: Evalbisect) -> None:
    behaviour = only("decode", start_exit=3, start_log="loading\nerror: no kernel for gfx950\nbye")
    run = evalbisect.json("run", evalbisect.recipe(behaviour, topology=PD, timeouts={"startup": 3600}), code=1)
    assert (run["outcome"], run["role"], run["accuracy"]) == ("startup_failed", "decode", None)
    assert run["reason"] == "decode exited with status 3 before it was ready: error: no kernel for gfx950"


def test_a_server_that_never_becomes_healthy(evalbisect: Evalbisect) -> None:
    recipe = evalbisect.recipe(only("prefill", never_healthy=True), topology=PD, timeouts={"startup": 3})
    run = evalbisect.json("run", recipe, code=1)
    assert (run["outcome"], run["role"]) == ("startup_failed", "prefill")


@pytest.mark.parametrize("status", [0, 1])
def test_any_exit_during_the_run_is_a_crash_of_that_role(evalbisect: Evalbisect, status: int) -> None:
    line = "RuntimeError: CUDA error: an illegal memory access was encountered"
    behaviour = only("prefill", crash_after=20, crash_exit=status, crash_log=line)
    run = evalbisect.json("run", evalbisect.recipe(behaviour, topology=PD), code=1)
    assert (run["outcome"], run["role"], run["diagnosis"]["kind"]) == ("crashed", "prefill", "illegal_access")
    assert line in run["reason"]
    assert 0 < run["answered"] == run["correct"] == len(read_lines(Path(run["dir"]) / "answers.jsonl"))


@pytest.mark.parametrize(("after", "answered"), [(-1, 0), (16, 16)])
def test_a_frozen_engine_behind_healthy_checks_is_hung(evalbisect: Evalbisect, after: int, answered: int) -> None:
    run = evalbisect.json("run", evalbisect.recipe({"hang_after": after}, timeouts={"stall": 1.5}), code=1)
    assert (run["outcome"], run["role"], run["answered"]) == ("hung", "server", answered)


def test_slow_replies_are_no_hang_while_the_counters_move(evalbisect: Evalbisect) -> None:
    recipe = evalbisect.recipe(
        {"delay": 3, "works_silently": True},
        engine={"progress_counters": ["vllm:generation_tokens_total"]},
        eval={"limit": 2},
        timeouts={"stall": 1},
    )
    assert evalbisect.json("run", recipe)["answered"] == 2


def test_request_errors_are_blamed_on_the_role_that_logged_them(evalbisect: Evalbisect) -> None:
    log = 'Traceback (most recent call last):\n  File "a.py", line 1\nRuntimeError: fmha_fwd_bf16_opus_fwd failed'
    recipe = evalbisect.recipe(only("prefill", fail="500", fail_log=log), topology=PD, eval={"retries": 1})
    run = evalbisect.json("run", recipe, code=1)
    assert (run["outcome"], run["role"], run["answered"]) == ("request_errors", "prefill", 0)
    assert "fmha_fwd_bf16_opus_fwd" in run["reason"]


def test_a_refusal_behind_an_empty_reply_is_quoted(evalbisect: Evalbisect) -> None:
    refusal = "rejected: 5100 tokens asked, limit 4096"
    behaviour = only("decode", fail="empty", fail_share=0.2, fail_log=refusal)
    run = evalbisect.json("run", evalbisect.recipe(behaviour, topology=PD, eval={"retries": 0}), code=1)
    assert (run["role"], run["diagnosis"]["line"], run["accuracy"]) == ("decode", refusal, 1.0)


@pytest.mark.parametrize("share", [1.0, 0.3])
def test_right_answers_without_a_transfer_do_not_pass(evalbisect: Evalbisect, share: float) -> None:
    run = evalbisect.json("run", evalbisect.recipe({"recompute_share": share}, topology=PD, engine=PROOF), code=1)
    assert (run["outcome"], run["accuracy"]) == ("no_transfer", 1.0)


def test_a_taken_port_is_the_machines_fault(evalbisect: Evalbisect) -> None:
    port = int(evalbisect.serve(share_port=True).rpartition(":")[2])
    run = evalbisect.json("run", evalbisect.recipe({"share_port": True}, roles={"server": {"port": port}}), code=125)
    assert run["outcome"] == "infrastructure"
    assert f"port {port}" in run["reason"]


def test_a_stranger_that_takes_the_port_later_is_not_scored(evalbisect: Evalbisect) -> None:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    serve = ["sh", "-c", "echo up; exec sleep 60"]
    child = evalbisect.start(
        "run", evalbisect.recipe(engine={"serve": serve}, roles={"server": {"port": port}}), "--json"
    )
    wait_until(lambda: any(log.read_text() for log in evalbisect.store.glob("runs/*/logs/server.log")))
    evalbisect.serve("--port", str(port))
    run = json.loads(child.communicate()[0])
    assert (run["outcome"], run["answered"]) == ("infrastructure", 0)
    assert "did not start" in run["reason"]


def test_a_missing_program_gives_no_verdict(evalbisect: Evalbisect) -> None:
    run = evalbisect.json("run", evalbisect.recipe(engine={"serve": ["no-such-engine"]}), code=125)
    assert run["outcome"] == "infrastructure"
    assert "no-such-engine" in run["reason"]


def test_a_server_that_lingers_after_a_fatal_error_is_not_waited_for(evalbisect: Evalbisect) -> None:
    log = INPUTS / "logs/sglang-busy-port.log"
    recipe = evalbisect.recipe(engine={"serve": ["sh", "-c", f"cat {log}; exec sleep 600"]}, timeouts={"startup": 3600})
    run = evalbisect.json("run", recipe, code=125)
    assert run["diagnosis"]["kind"] == "port_in_use"


def test_secrets_reach_the_server_and_nothing_else(evalbisect: Evalbisect) -> None:
    env = {"HF_TOKEN": "hf_verysecret", "MY_KEY": "sk-alsosecret"}
    recipe = evalbisect.recipe(
        {"api_key": "${MY_KEY}", "start_log": "token ${HF_TOKEN} and literal-secret"},
        flags=["--api-key", "${MY_KEY}", "--password=literal-secret"],
        env={"HF_TOKEN": "${HF_TOKEN}"},
        eval={"api_key": "${MY_KEY}"},
    )
    results = [
        evalbisect(*words, recipe, code=0, env=env) for words in (["run", "--json"], ["plan"], ["plan", "--json"])
    ]
    stored = [path.read_text() for path in evalbisect.store.rglob("*") if path.is_file()]
    everything = "".join(stored + [result.out + result.err for result in results])
    assert "token *** and ***" in everything
    for secret in (*env.values(), "literal-secret"):
        assert secret not in everything


def test_a_commit_is_built_and_recorded_as_the_base(evalbisect: Evalbisect, repo: Repo) -> None:
    good = repo.commit("good", {"behaviour.in": {"accuracy": 1}})
    repo.commit("bad", {"behaviour.in": {"garbage": "salad"}})
    recipe = evalbisect.recipe(
        build={"command": "cp behaviour.in behaviour.json"},
        flags=["--behaviour", "${SOURCE}/behaviour.json"],
        gate={"min_accuracy": 0.9},
    )
    assert evalbisect.json("run", recipe, "--repo", repo.dir, "--commit", "HEAD~1")["base"] == good
    assert evalbisect.json("run", recipe, "--repo", repo.dir, code=1)["outcome"] == "accuracy_regression"
    broken = evalbisect.json("run", recipe, "--repo", repo.dir, "--set", "build.command=false", code=125)
    assert broken["outcome"] == "build_failed"
    assert repo.git("status", "--porcelain") == ""


def test_the_base_comes_from_the_version_or_is_null_with_a_warning(evalbisect: Evalbisect) -> None:
    recipe = evalbisect.recipe(
        {"version": "0.11.2.dev399+g3c7461c18.rocm700"}, engine={"version": {"path": "/version"}}
    )
    assert evalbisect.json("run", recipe)["base"] == "3c7461c18"
    result = evalbisect("run", evalbisect.recipe(), "--json", code=0)
    assert result.json["base"] is None
    assert "warning: the base commit is unknown" in result.err
