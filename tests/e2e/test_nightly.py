"""`nightly`: the matrix, baselines, relaunching and resuming."""

import json
import shutil
import signal
from pathlib import Path
from typing import Any

import pytest
from harness import Evalbisect, read_lines, wait_until


def night(evalbisect: Evalbisect, *args: Any, code: int = 0, **behaviour: Any) -> Any:
    """One nightly of the only cell, with the engine behaving as given."""
    recipe = evalbisect.recipe({"record": ""}, eval={"limit": 400, "concurrency": 32})
    return evalbisect.json("nightly", recipe, *args, code=code, env={"SCRIPTED": json.dumps(behaviour)})


def baseline_of(result: Any) -> list[str]:
    return list(result["results"][0]["gate"]["baseline_runs"])


def test_a_drop_far_above_any_floor_is_caught_and_never_becomes_the_baseline(evalbisect: Evalbisect) -> None:
    first = night(evalbisect, accuracy=0.92)["results"][0]
    assert not first["gated"]
    for _ in range(2):
        result = night(evalbisect, code=1, accuracy=0.84)
        assert (result["results"][0]["outcome"], baseline_of(result)) == ("accuracy_regression", [first["run"]])
    kept = json.loads((Path(result["results"][0]["dir"]) / "baseline.json").read_text())
    assert kept["runs"][0]["marks"].count("1") == first["correct"]

    evalbisect("baseline", "accept", "latest", code=0)
    night(evalbisect, accuracy=0.84)
    assert first["run"] not in baseline_of(night(evalbisect, accuracy=0.84))
    evalbisect("baseline", "pin", first["run"], code=0)
    assert baseline_of(night(evalbisect, code=1, accuracy=0.84)) == [first["run"]]
    assert evalbisect.json("baseline")["baselines"][0]["chosen"] == "pin"


def test_a_failure_against_a_single_run_says_that_it_may_have_been_lucky(evalbisect: Evalbisect) -> None:
    night(evalbisect, accuracy=0.92)
    for accuracy, may_be_luck in [(0.86, True), (0.1, False)]:
        env = {"SCRIPTED": json.dumps({"accuracy": accuracy})}
        result = evalbisect("nightly", evalbisect.dir / "recipe.yaml", code=1, env=env)
        assert ("may have been lucky" in result.err) == may_be_luck


def test_a_collapse_stops_after_a_handful_of_questions_though_a_reply_is_slow(evalbisect: Evalbisect) -> None:
    night(evalbisect)
    run = night(evalbisect, code=1, garbage="salad", never_answers=2)["results"][0]
    assert run["stopped_early"]
    assert run["losses"] == {"garbage": run["answered"]}
    assert run["answered"] <= 64


def test_shards_share_the_nights_false_alarms_and_a_run_has_them_all(evalbisect: Evalbisect) -> None:
    recipe = evalbisect.recipe(matrix={"topology.tp": [1, 2, 4, 8]})
    evalbisect("nightly", recipe, "--shard", "1/4", code=0)
    assert evalbisect.json("nightly", recipe, "--shard", "1/4")["results"][0]["gate"]["alpha"] == 0.0025
    run = evalbisect.json("run", recipe, "--cell", "tp=1")
    assert run["gate"]["alpha"] == 0.01
    assert json.loads((Path(run["dir"]) / "baseline.json").read_text())["noise"]


def test_a_first_run_of_garbage_is_no_baseline(evalbisect: Evalbisect) -> None:
    result = evalbisect("nightly", evalbisect.recipe({"garbage": "loop"}), code=1)
    assert "will not become a baseline" in result.err
    assert baseline_of(evalbisect.json("nightly", evalbisect.recipe())) == []


def test_a_doubtful_result_is_launched_again_within_the_budget(evalbisect: Evalbisect) -> None:
    night(evalbisect, accuracy=0.92)
    result = evalbisect(
        "nightly", evalbisect.dir / "recipe.yaml", "--set", "gate.launches=2", "--set", "gate.margin=0.001", "--json",
        env={"SCRIPTED": '{"accuracy": 0.92}'}, code=125,
    ).json  # fmt: skip
    run = result["results"][0]
    assert (result["launches"], run["outcome"], len(run["gate"]["earlier_launches"])) == (2, "inconclusive", 1)


def test_other_protocols_and_layouts_have_their_own_history(evalbisect: Evalbisect) -> None:
    first = night(evalbisect)["results"][0]["run"]
    assert baseline_of(night(evalbisect, "--set", "topology.tp=2")) == []
    assert baseline_of(night(evalbisect, "--set", "eval.max_tokens=99")) == []
    assert baseline_of(night(evalbisect, "--set", "flags=--new-kernel")) == [first]
    refused = night(evalbisect, "--set", "eval.max_tokens=99", "--baseline", first, code=2)
    assert "max_tokens is 256 there and 99 here" in refused["error"]


def test_the_store_survives_a_copy_and_a_damaged_index(evalbisect: Evalbisect) -> None:
    first = night(evalbisect)["results"][0]["run"]
    copy = evalbisect.dir / "copy"
    shutil.copytree(evalbisect.store / "runs", copy / "runs")
    shutil.rmtree(evalbisect.store)
    (copy / "index.sqlite").write_bytes(b"not a database" * 100)
    assert baseline_of(night(evalbisect, "--store", copy)) == [first]


def test_the_send_order_is_seeded_and_recorded(evalbisect: Evalbisect) -> None:
    def order(*settings: str) -> tuple[Any, list[int]]:
        run = evalbisect.json("run", evalbisect.recipe(), *(f"--set={setting}" for setting in settings))
        answers = sorted(read_lines(Path(run["dir"]) / "answers.jsonl"), key=lambda answer: answer["position"])
        return run["order_seed"], [answer["row"] for answer in answers]

    seed, rows = order()
    assert rows != sorted(rows)
    assert order(f"eval.order_seed={seed}") == (seed, rows)
    assert order("eval.order=dataset") == (None, sorted(rows))


def test_cells_share_launches_and_one_failure_stops_no_other(evalbisect: Evalbisect) -> None:
    rules = [{"has": ["--tp 1"], "then": {"start_exit": 1}}, {"has": ["--tp 2"], "then": {"crash_after": 20}}]
    matrix = {"topology.tp": [1, 2, 4], "eval.limit": [40, 10]}
    recipe = evalbisect.recipe({"rules": rules}, engine={"flush": "/flush"}, matrix=matrix)
    result = evalbisect.json("nightly", recipe, code=1)
    outcomes = [run["outcome"] for run in result["results"]]
    assert outcomes == ["startup_failed", "startup_failed", "crashed", "pass", "pass", "pass"]
    assert result["launches"] == len(evalbisect.events("start")) == 4  # The crash cost its launch-mate a new one.
    assert [event["path"] for event in evalbisect.events("post")].count("/flush") == 1
    assert all((Path(run["dir"]) / "logs/server.log").exists() for run in result["results"])


def test_filters_and_shards_divide_the_matrix(evalbisect: Evalbisect) -> None:
    recipe = evalbisect.recipe(matrix={"topology.tp": [1, 2, 4], "eval.concurrency": [8, 4]}, eval={"limit": 2})

    def cells(*args: str) -> list[str]:
        return [run["cell"].removeprefix("recipe ") for run in evalbisect.json("nightly", recipe, *args)["results"]]

    assert cells("--shard", "2/2") == ["[tp=2, concurrency=8]", "[tp=2, concurrency=4]"]
    assert cells("--shard", "1/2", "--cell", "concurrency=4") == ["[tp=1, concurrency=4]", "[tp=4, concurrency=4]"]
    assert cells("--shard", "4/4") == []
    assert "no cell matches" in evalbisect("nightly", recipe, "--cell", "tp=3", code=2).err
    assert "--shard" in evalbisect("nightly", recipe, "--shard", "0/2", code=2).err
    assert "matrix of 6 cells, which is not used" in evalbisect("run", recipe, code=0).err


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_nightly_resumes_with_the_same_baseline(evalbisect: Evalbisect, stop: signal.Signals) -> None:
    state = evalbisect.dir / "state" / "engine.json"
    state.parent.mkdir()
    state.write_text(json.dumps({"rules": [{"has": ["--tp 2"], "then": {"hang_after": 0}}]}))
    recipe = evalbisect.recipe(matrix={"topology.tp": [1, 2]}, env={"SCRIPTED": str(state)})
    child = evalbisect.start("nightly", recipe)
    wait_until(lambda: len(evalbisect.events("listening")) == 2)
    child.send_signal(stop)
    child.wait()
    state.write_text("{}")
    evalbisect("run", recipe, "--cell", "tp=2", code=0)
    resumed = evalbisect.json("nightly", recipe)
    assert (resumed["launches"], [run["gated"] for run in resumed["results"]]) == (1, [False, False])
    again = evalbisect.json("nightly", recipe)
    assert (again["launches"], [run["gated"] for run in again["results"]]) == (2, [True, True])


def test_a_spent_time_budget_is_no_verdict(evalbisect: Evalbisect) -> None:
    recipe = evalbisect.recipe({"delay": 0.5}, matrix={"topology.tp": [1, 2]}, eval={"limit": 1000})
    result = evalbisect.json("nightly", recipe, "--time-budget", "3s", code=125)
    assert [run["outcome"] for run in result["results"]] == ["inconclusive", "inconclusive"]
    assert "time budget" in result["results"][1]["reason"]


@pytest.mark.parametrize(
    ("variation", "fault", "failing"),
    [
        ("warm", {"garbage_when_warm": True}, "warm"),
        ("long", {"garbage_above_bytes": 12000}, "long"),
        ("concurrency", {"garbage_above_load": 24, "delay": 0.1}, "heavy-load"),
    ],
)
def test_variations_expose_hidden_faults(evalbisect: Evalbisect, variation: str, fault: Any, failing: str) -> None:
    recipe = evalbisect.recipe({"garbage": "salad", **fault}, engine={"flush": "/flush"}, gate={"min_accuracy": 0.9})
    result = evalbisect.json("nightly", recipe, "--vary", variation, code=1)
    assert [run["cell"] for run in result["results"] if run["outcome"] != "pass"] == [f"recipe [{failing}]"]
    assert result["launches"] == 1


def test_accuracy_that_falls_with_age_is_shown_by_position(evalbisect: Evalbisect) -> None:
    recipe = evalbisect.recipe({"garbage": "salad", "garbage_after": 80}, eval={"limit": 120, "concurrency": 1})
    assert "61-80: 100%, 81-100: 0%, 101-120: 0%; it falls" in evalbisect("run", recipe, code=0).out


@pytest.mark.parametrize(
    ("behaviour", "loss"),
    [
        ({"accuracy": 0}, "wrong"),
        ({"thinks_for": 800}, "out_of_budget"),
        ({"garbage": "loop"}, "looping"),
        ({"garbage": "thought"}, "garbage"),
        ({"garbage": "other"}, "other_question"),
    ],
)
def test_each_lost_answer_is_classified(evalbisect: Evalbisect, behaviour: Any, loss: str) -> None:
    run = evalbisect.json(
        "run", evalbisect.recipe(behaviour, eval={"protocol": "lm-eval-chat"}, gate={"min_accuracy": 0})
    )
    assert run["losses"][loss] >= (38 if loss == "other_question" else 40)  # Two sums can share a number.


def test_an_expected_failure_must_happen_and_for_its_reason(evalbisect: Evalbisect) -> None:
    expect = {"outcome": "startup_failed", "message": "not accepted"}
    refusing = evalbisect.recipe({"start_exit": 1, "start_log": "error: not accepted"}, expect=expect)
    assert evalbisect.json("nightly", refusing)["results"][0]["as_expected"]
    evalbisect("nightly", evalbisect.recipe({"start_exit": 1, "start_log": "error: typo"}, expect=expect), code=1)
    assert "expects startup_failed" in evalbisect("nightly", evalbisect.recipe(expect=expect), code=1).out


@pytest.mark.parametrize(("length", "code"), [(3.4, 0), (1.1, 1), (0, 1)])
def test_the_accept_length_can_be_gated(evalbisect: Evalbisect, length: float, code: int) -> None:
    counters = {"accepted": "vllm:spec_decode_num_accepted_tokens_total", "drafts": "vllm:spec_decode_num_drafts_total"}
    recipe = evalbisect.recipe(
        {"accept_length": length}, engine={"accept_length": counters}, gate={"min_accept_length": 3}
    )
    assert evalbisect.json("run", recipe, code=code)["accept_length"] == (pytest.approx(length) if length else None)
