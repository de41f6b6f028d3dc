"""Budgets, interruptions and parallel probes."""

import json
import signal
from collections import Counter

import pytest
from harness import Evalbisect, Repo, wait_until
from histories import GARBAGE, HEALTHY, behaving, bisect_arguments, launched, source_recipe


def finished_probes(tool: Evalbisect) -> list[str]:
    runs = [json.loads(path.read_text()) for path in tool.store.glob("runs/*/run.json")]
    return sorted(run["base"] for run in runs if run["finished"] and run["outcome"] != "interrupted")


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_the_same_command_goes_on_and_repeats_no_finished_trial(evalbisect: Evalbisect, repo: Repo, how: int) -> None:
    commits = behaving(repo, 8, {0: HEALTHY | {"delay": 0.02}, 6: GARBAGE})
    arguments = bisect_arguments(source_recipe(evalbisect), repo, commits)
    child = evalbisect.start(*arguments, "--json")
    wait_until(lambda: len(evalbisect.events("listening")) >= 3)
    child.send_signal(how)
    out, _ = child.communicate()
    if how == signal.SIGINT:
        assert (child.returncode, json.loads(out)["verdict"], json.loads(out)["culprit"]) == (130, "inconclusive", None)
    wait_until(lambda: not evalbisect.survivors())
    assert len(finished_probes(evalbisect)) >= 2

    assert evalbisect.json(*arguments)["culprit"] == commits[6]
    resumed = finished_probes(evalbisect)
    assert len(launched(evalbisect, commits)) <= len(resumed) + 1
    assert Counter(resumed)[commits[0]] == 1


def test_a_budget_gives_the_best_range_and_less_confidence_takes_fewer_launches(
    evalbisect: Evalbisect, repo: Repo
) -> None:
    commits = behaving(repo, 16, {11: GARBAGE})
    arguments = bisect_arguments(source_recipe(evalbisect), repo, commits)
    forecast = evalbisect.json(*arguments, "--dry-run")
    assert [point["point"] for point in forecast["range"]] == commits[1:]
    assert 6 <= forecast["expected_launches"] <= 11 and forecast["expected_seconds"] is None
    assert not evalbisect.store.exists()

    stopped = evalbisect.json(*arguments, "--max-launches", 4, code=125)
    assert (stopped["verdict"], stopped["culprit"], stopped["launches"]) == ("inconclusive", None, 4)
    assert commits[11] in stopped["candidates"]
    assert evalbisect.json(*arguments, "--dry-run")["expected_seconds"] > 0

    hasty = evalbisect.json(*arguments, "--confidence", 0.8)
    sure = evalbisect.json(*arguments)
    assert hasty["culprit"] == sure["culprit"] == commits[11]
    assert hasty["launches"] < sure["launches"] == len(launched(evalbisect, commits))
    assert evalbisect.json(*arguments, "--fresh", "--max-launches", 1, code=125)["resumed_launches"] == 0


def test_the_time_budget_ends_a_probe_and_a_search_runs_once_at_a_time(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 4, {0: {"never_healthy": True}})
    arguments = bisect_arguments(source_recipe(evalbisect, timeouts={"startup": 600}), repo, commits)
    stopped = evalbisect.json(*arguments, "--max-time", "1s", code=125)
    assert (stopped["reason"], stopped["candidates"]) == ("the time budget is spent", commits[1:])

    starts = len(evalbisect.events("start"))
    evalbisect.start(*arguments)
    wait_until(lambda: len(evalbisect.events("start")) > starts)
    assert "another evalbisect" in evalbisect(*arguments, code=2).err


def test_jobs_probe_side_by_side_in_trees_of_their_own(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 12, {8: GARBAGE})
    recipe = source_recipe(evalbisect, behaviour={"start_delay": 0.3}, env={"TREE": "${SOURCE}"})
    assert evalbisect.json(*bisect_arguments(recipe, repo, commits), "--jobs", 3)["culprit"] == commits[8]
    assert len({event["env"]["TREE"] for event in evalbisect.events("start")}) == 3


def test_stored_runs_narrow_the_search_and_supply_the_good_end(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 64, {31: GARBAGE})
    recipe = source_recipe(evalbisect, gate={"min_accuracy": 0.7})
    evalbisect("run", recipe, "--repo", repo.dir, "--commit", commits[29], code=0)
    evalbisect("run", recipe, "--repo", repo.dir, "--commit", commits[32], code=1)
    found = evalbisect.json("bisect", recipe, "--repo", repo.dir)
    assert (found["culprit"], found["stages"][0]["good"]) == (commits[31], commits[29])
    assert set(launched(evalbisect, commits)) <= {29, 30, 31, 32, 64}
