import os
from typing import Any

from harness import Evalbisect, Repo, wait_until
from histories import behaving, source_recipe
from stored_runs import store_run, stored_answer


def scoring(right: int) -> list[dict[str, Any]]:
    return [stored_answer(row, loss=None if row < right else "wrong") for row in range(100)]


def kept(tool: Evalbisect) -> set[str]:
    return {path.name for path in tool.store.glob("runs/*")}


def baselines(tool: Evalbisect) -> list[list[str]]:
    return [entry["runs"] for entry in tool.json("baseline")["baselines"]]


def test_old_runs_go_but_baselines_and_latest_results_stay(evalbisect: Evalbisect) -> None:
    for day in range(1, 11):
        store_run(evalbisect.store, f"a{day}", day, scoring(90), **({"outcome": "crashed"} if day > 8 else {}))
    store_run(evalbisect.store, "probe", 11, origin="bisect")
    store_run(evalbisect.store, "newer-format", 11, schema=2)
    evalbisect("baseline", "pin", "a7", code=0)
    recent = evalbisect.json("eval", "--url", evalbisect.serve(), "--dataset", evalbisect.questions, "--limit", 2)[
        "run"
    ]
    everything = kept(evalbisect)

    forecast = evalbisect.json("prune", "--dry-run")
    assert kept(evalbisect) == everything
    assert evalbisect.json("prune")["removed"] == forecast["removed"]
    assert everything - kept(evalbisect) == {"a6", "a9", "probe"} and recent in everything
    assert baselines(evalbisect) == [["a7"]]
    evalbisect("baseline", "reset", "a7", code=0)
    assert baselines(evalbisect) == [["a1", "a2", "a3", "a4", "a5"]]


def test_the_run_that_a_baseline_improved_on_stays_if_the_choice_needs_it(evalbisect: Evalbisect) -> None:
    for day, right in enumerate([80, 85, 90, 90], 1):
        store_run(evalbisect.store, f"a{day}", day, scoring(right), origin="run" if right == 85 else "nightly")
    before = baselines(evalbisect)
    evalbisect("prune", code=0)
    assert baselines(evalbisect) == before == [["a3", "a4"]]


def test_checkouts_and_builds_go_unless_they_are_in_use(evalbisect: Evalbisect, repo: Repo) -> None:
    behaving(repo, 1, {1: {"hang_after": 0}})
    count = evalbisect.dir / "builds"
    recipe = source_recipe(evalbisect, "${SOURCE}/out", build={"command": f"cp engine.json out; echo >>{count}"})
    healthy = ["run", recipe, "--repo", repo.dir, "--commit", "HEAD~"]
    evalbisect(*healthy, code=0)
    assert evalbisect.json("prune")["removed"] == []
    assert {item["kind"] for item in evalbisect.json("prune", "--older-than", "0.001")["removed"]} >= {
        "checkouts",
        "builds",
    }
    assert not list(evalbisect.store.rglob("out"))
    evalbisect(*healthy, code=0)
    assert count.read_text() == "\n\n"

    child = evalbisect.start("run", recipe, "--repo", repo.dir)
    wait_until(lambda: len(evalbisect.events("listening")) == 3)
    running = kept(evalbisect)
    for folder in evalbisect.store.glob("runs/*"):
        os.utime(folder, (0, 0))
    assert [item["kind"] for item in evalbisect.json("prune", "--older-than", "0.001")["removed"]] == ["other"]
    assert len(list(evalbisect.store.glob("workspace/jit/*"))) == 1  # That was the other commit's JIT cache.
    child.kill()
    wait_until(lambda: not evalbisect.survivors())
    evalbisect("prune", "--older-than", "0.001", code=0)
    assert len(running - kept(evalbisect)) == 1
