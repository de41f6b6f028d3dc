"""The fingerprint of log-probabilities, against a scripted engine."""

import json
from pathlib import Path
from typing import Any

import pytest
from harness import Evalbisect, Repo
from histories import HEALTHY, behaving, bisect_arguments, source_recipe

NOISY = {"logprobs": "completions", "logprob_noise": 0.02}


def run(evalbisect: Evalbisect, behaviour: dict[str, Any], *args: Any, code: int = 0, **changes: Any) -> Any:
    return evalbisect.json("run", evalbisect.recipe(behaviour, **changes), *args, code=code)


@pytest.mark.parametrize(
    ("shape", "protocol"), [("completions", "lm-eval"), ("chat", "lm-eval"), ("generate", "sglang-few-shot")]
)
def test_drift_is_a_warning_unless_it_is_gated(evalbisect: Evalbisect, shape: str, protocol: str) -> None:
    healthy = {**NOISY, "logprobs": shape}
    first = run(evalbisect, healthy, eval={"protocol": protocol})
    assert first["fingerprint"] is None
    options = ["--baseline", first["run"], "--set", f"eval.protocol={protocol}"]
    assert not run(evalbisect, healthy, *options)["fingerprint"]["drifted"]
    moved = run(evalbisect, {**healthy, "logprob_shift": 0.3}, *options)
    assert moved["outcome"] == "pass"
    assert moved["fingerprint"]["distance"] > moved["fingerprint"]["limit"]
    gated = run(evalbisect, {**healthy, "logprob_shift": 0.3}, *options, code=1, gate={"fingerprint": True})
    assert gated["outcome"] == "accuracy_regression"


@pytest.mark.parametrize(("noise", "drifted"), [(0.002, True), (0.2, False)])
def test_the_limit_follows_the_models_own_noise(evalbisect: Evalbisect, noise: float, drifted: bool) -> None:
    healthy = {**NOISY, "logprob_noise": noise}
    first = run(evalbisect, healthy, eval={"limit": 0})
    second = run(evalbisect, {**healthy, "logprob_shift": 0.1}, "--baseline", first["run"], eval={"limit": 0})
    assert (second["fingerprint"]["drifted"], second["planned"], second["accuracy"]) == (drifted, 0, None)


@pytest.mark.parametrize(
    ("fault", "onset"),
    [
        ({}, "from the first token"),
        ({"shift_from_token": 1}, "later ones differ"),
        ({"shift_above_bytes": 600}, "only long"),
    ],
)
def test_the_report_says_where_the_difference_starts(evalbisect: Evalbisect, fault: Any, onset: str) -> None:
    first = run(evalbisect, NOISY, eval={"limit": 0})
    recipe = evalbisect.recipe({**NOISY, "logprob_shift": 0.5, **fault}, eval={"limit": 0})
    assert onset in evalbisect("run", recipe, "--baseline", first["run"], code=0).out


def test_a_fingerprint_that_misses_a_drop_does_not_vouch_for_the_run(evalbisect: Evalbisect) -> None:
    first = run(evalbisect, NOISY)
    said = evalbisect("run", evalbisect.recipe({**NOISY, "accuracy": 0.2}), "--baseline", first["run"], code=1).out
    assert "does not clear this run" in " ".join(said.split()) and "matches" not in said


def test_a_run_with_no_questions_speaks_of_its_fingerprint(evalbisect: Evalbisect) -> None:
    first = evalbisect("run", evalbisect.recipe(NOISY, eval={"limit": 0}), code=0)
    assert "no other to be compared with" in first.out and "Asking" not in first.err
    again = evalbisect("repro", "latest", code=0).out
    assert "not asked" in again and "0 of 0" not in again


def test_a_prompt_beyond_the_context_is_left_out_and_the_questions_are_unchanged(evalbisect: Evalbisect) -> None:
    result = run(evalbisect, {**NOISY, "context_bytes": 2000})
    stored = json.loads((Path(result["dir"]) / "fingerprint.json").read_text())
    assert [len(steps) for steps in stored["alone"]] == [4] * 14 + [0]
    asks_for_logprobs = ["logprobs" in json.loads(event["body"]) for event in evalbisect.events("post")]
    assert asks_for_logprobs == [False] + [True] * 30 + [False] * 40


def test_without_log_probabilities_it_says_so_and_goes_on(evalbisect: Evalbisect) -> None:
    result = run(evalbisect, {}, gate={"fingerprint": True})
    assert (result["correct"], result["fingerprint"]) == (40, None)
    assert "no log-probabilities" in " ".join(result["notes"])
    assert run(evalbisect, {}, code=125, gate={"fingerprint": True}, eval={"limit": 0})["outcome"] == "inconclusive"
    evalbisect("eval", "--url", "127.0.0.1:1", "--dataset", "smoke", "--limit", 0, code=125)


@pytest.mark.parametrize(
    ("rule", "changes"),
    [
        ({"role": "decode"}, {"topology": {"mode": "1p1d"}, "variations": ["aggregated"]}),
        ({"has": ["--dcp 2"]}, {"topology": {"tp": 8}, "matrix": {"topology.dcp": [2, 1]}}),
    ],
)
def test_a_layout_that_disagrees_is_flagged_on_the_first_night(evalbisect: Evalbisect, rule: Any, changes: Any) -> None:
    healthy = evalbisect.json("nightly", evalbisect.recipe(NOISY, **changes), "--store", "other")["results"]
    assert not healthy[0]["fingerprint"]["drifted"]
    recipe = evalbisect.recipe({**NOISY, "rules": [{**rule, "then": {"garbage": "salad"}}]}, **changes)
    broken, control = evalbisect.json("nightly", recipe, "--set", "gate.fingerprint=true", code=1)["results"]
    assert (broken["outcome"], control["outcome"]) == ("accuracy_regression", "pass")
    assert broken["fingerprint"]["against"] == control["cell"]


DROP = {"accuracy": 0.8}


@pytest.mark.parametrize(
    ("changes", "steered"),
    [
        ({11: {**DROP, "logprob_shift": 0.3}}, True),
        ({4: {"logprob_shift": 2}, 11: {**DROP, "logprob_shift": 2.3}}, True),  # A harmless commit moves it more.
        ({11: DROP}, False),
    ],
)
def test_fingerprints_steer_a_bisect_and_accuracy_decides_it(
    evalbisect: Evalbisect, repo: Repo, changes: Any, steered: bool
) -> None:
    commits = behaving(repo, 16, {at: HEALTHY | NOISY | change for at, change in ({0: {}} | changes).items()})
    arguments = bisect_arguments(source_recipe(evalbisect, eval={"limit": 300}), repo, commits)
    found = evalbisect.json(*arguments)
    assert (found["culprit"], found["symptom"]["kind"], found["symptom"]["steered"]) == (
        commits[11],
        "accuracy",
        steered,
    )
    questions = [run["answered"] for point in found["stages"][0]["evidence"] for run in point["runs"]]
    assert (0 in questions) == steered
    if steered:
        report = evalbisect(*arguments, code=0).out
        assert "from the good end (limit" in report and "no evidence" not in report


def test_drift_alone_is_blamed_only_when_it_is_the_gate(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 8, {0: HEALTHY | NOISY, 5: HEALTHY | NOISY | {"logprob_shift": 0.3}})
    arguments = bisect_arguments(source_recipe(evalbisect), repo, commits)
    assert evalbisect.json(*arguments, code=125)["verdict"] == "not_reproduced"
    report = evalbisect(*arguments, "--set", "gate.fingerprint=true", "--set", "eval.limit=0", code=0).out
    assert f"Culprit: {commits[5][:10]}" in report
    assert "fingerprints alone" in report
