"""kill -9 at 200 seeded moments: nothing finished is lost, nothing is left running, and the store opens."""

import random
import shutil
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from json import loads
from typing import Any

from harness import Evalbisect, Repo, read_lines, wait_until
from histories import GARBAGE, behaving, bisect_arguments, source_recipe

POINTS = 50  # For each of four commands.


def finished_runs(tool: Evalbisect) -> dict[str, Any]:
    runs = [loads(path.read_text()) for path in tool.store.glob("runs/*/run.json")]
    return {run["run"]: run for run in runs if run["finished"]}


def timed(tool: Evalbisect, *arguments: Any) -> tuple[Any, float]:
    start = time.monotonic()
    result = tool.json(*arguments)
    return result, time.monotonic() - start


def attempts(tool: Evalbisect, arguments: list[Any], longest: float) -> Iterator[Any]:
    """Runs a command again and again, until it has been killed POINTS times. Yields its result, or None if killed."""
    draw, kills = random.Random(arguments[0]), 0
    while kills < POINTS:
        before = finished_runs(tool)
        child = tool.start(*arguments, "--json")
        try:
            out, err = child.communicate(timeout=draw.uniform(0, longest))
        except subprocess.TimeoutExpired:
            child.kill()
            out, err = child.communicate()
        assert child.returncode in (0, -9), err
        kills += child.returncode == -9
        wait_until(lambda: not tool.survivors(), 30)
        assert before.items() <= finished_runs(tool).items()
        assert "warning" not in tool("report", code=0).err
        yield loads(out) if child.returncode == 0 else None


def test_run(evalbisect: Evalbisect) -> None:
    settings = {"limit": 200, "concurrency": 4, "fingerprint": False}
    arguments = ["run", evalbisect.recipe({"delay": 0.004}, eval=settings)]
    _, seconds = timed(evalbisect, *arguments)
    shutil.rmtree(evalbisect.store)
    evalbisect.events_file.unlink()
    partial = 0
    for _ in attempts(evalbisect, arguments, seconds):
        # A question is sent only when an answer has made room for it. One request is the readiness probe.
        due = len(evalbisect.events("post")) - 1 - settings["concurrency"]
        for record in evalbisect.store.glob("runs/*/run.json"):
            kept = len(read_lines(record.parent / "answers.jsonl"))
            assert kept >= due
            partial += 0 < kept < settings["limit"]
            evalbisect("report", record.parent, code=0)
        shutil.rmtree(evalbisect.store, ignore_errors=True)
        evalbisect.events_file.unlink(missing_ok=True)
    assert partial > 0


def test_nightly(evalbisect: Evalbisect) -> None:
    arguments = ["nightly", evalbisect.recipe(matrix={"topology.tp": [1, 2], "eval.concurrency": [4, 8]})]
    _, seconds = timed(evalbisect, *arguments)
    shutil.rmtree(evalbisect.store)
    for result in attempts(evalbisect, arguments, seconds):
        cells = Counter(run["cell"] for run in finished_runs(evalbisect).values())
        assert set(cells.values()) <= {1}, "a finished cell was run again"
        if result:
            assert [cell["answered"] for cell in result["results"]] == [40] * 4
        if len(cells) == 4:  # The nightly may be over, and the same command would then be the next night's.
            shutil.rmtree(evalbisect.store)


def test_bisect(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 8, {6: GARBAGE})
    recipe = source_recipe(evalbisect, build={"command": "cp engine.json built.json"}, reads="${SOURCE}/built.json")
    arguments = bisect_arguments(recipe, repo, commits)
    whole, seconds = timed(evalbisect, *arguments)
    shutil.rmtree(evalbisect.store)
    for result in attempts(evalbisect, arguments, 3 * seconds / whole["launches"]):
        if result:
            assert result["culprit"] == commits[6]
            # The order of the questions is drawn anew for each search, which can add a probe.
            assert len(finished_runs(evalbisect)) <= whole["launches"] + 1
            shutil.rmtree(evalbisect.store)
    assert evalbisect.json(*arguments)["culprit"] == commits[6]


def test_import(evalbisect: Evalbisect, repo: Repo) -> None:
    base = repo.commit("one")
    for name in range(8):
        rows = "".join(f"{base},test{name},pass,job{row}\n" for row in range(500))
        (evalbisect.dir / f"{name}.csv").write_text("base,test,result,job\n" + rows)
    arguments = ["import", *sorted(evalbisect.dir.glob("*.csv"))]
    _, seconds = timed(evalbisect, *arguments)

    def stored() -> int:
        result = evalbisect("group", "--repo", repo.dir, "--json", code=0)
        return sum(test["bases"][0]["passed"] for test in result.json["tests"])

    shutil.rmtree(evalbisect.store)
    count = 0
    for result in attempts(evalbisect, arguments, seconds):
        before, count = count, stored()
        assert before <= count <= 4000
        assert count == 4000 or not result
        if count == 4000:
            shutil.rmtree(evalbisect.store)
            count = 0
    evalbisect(*arguments, code=0)
    assert stored() == 4000
