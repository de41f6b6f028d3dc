"""A damaged record is set aside, and whatever evalbisect did not make is left alone."""

import json
import os
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import pytest
from harness import Evalbisect

DAMAGE: dict[str, Callable[[Path], Any]] = {
    "empty": lambda file: file.write_text(""),
    "missing": lambda file: file.unlink(),
    "cut in a line": lambda file: file.write_text(file.read_text()[:5000]),
    "cut between lines": lambda file: file.write_text("".join(file.read_text().splitlines(True)[:10])),
    "zeroed": lambda file: file.write_text("\0" * 100 + file.read_text()[100:]),
}


def night(evalbisect: Evalbisect, accuracy: float, code: int) -> tuple[list[Any], str]:
    """Two cells, of which only the first has this accuracy."""
    recipes = [
        evalbisect.recipe({"accuracy": a}, f"{n}.yaml", eval={"limit": 500}) for n, a in (("a", accuracy), ("b", 0.9))
    ]
    result = evalbisect("nightly", *recipes, "--json", code=code)
    assert result.json["results"][1]["outcome"] == "pass"
    return result.json["results"], result.err


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_answers_neither_stop_a_nightly_nor_hide_a_drop(evalbisect: Evalbisect, damage: str) -> None:
    first = night(evalbisect, 0.9, 0)[0][0]
    DAMAGE[damage](Path(first["dir"], "answers.jsonl"))
    runs, said = night(evalbisect, 0.75, 1)
    assert "whose answers cannot be read" in runs[0]["reason"]
    assert f"setting aside the baseline run {first['run']}" in said
    second = night(evalbisect, 0.9, 0)[0][0]
    assert night(evalbisect, 0.75, 1)[0][0]["gate"]["baseline_runs"] == [second["run"]]
    assert "answers.jsonl" in evalbisect("run", "a.yaml", "--baseline", first["run"], code=2).err
    assert "answers.jsonl" in evalbisect("compare", first["run"], second["run"], code=2).err
    evalbisect("report", first["run"], "--html", "page.html", code=0)


@pytest.mark.parametrize("damage", ["empty", "missing", "cut between lines"])
def test_a_damaged_run_json_does_not_make_a_cell_look_new(evalbisect: Evalbisect, damage: str) -> None:
    first = night(evalbisect, 0.9, 0)[0][0]
    DAMAGE[damage](Path(first["dir"], "run.json"))
    (evalbisect.store / "index.sqlite").unlink(missing_ok=True)
    assert night(evalbisect, 0.75, 1)[0][0]["gate"]["baseline_runs"] == [first["run"]]


def test_other_damaged_records_are_set_aside(evalbisect: Evalbisect) -> None:
    first, second = (night(evalbisect, 0.9, 0)[0][0] for _ in range(2))
    evalbisect("baseline", "pin", first["run"], second["run"], code=0)
    shutil.rmtree(first["dir"])
    assert night(evalbisect, 0.75, 1)[0][0]["gate"]["baseline_runs"] == [second["run"]]
    (decision,) = (evalbisect.store / "baselines").iterdir()
    whole = decision.read_text()
    decision.write_text(whole[:40])
    assert decision.name in night(evalbisect, 0.75, 1)[1]
    for command in (["baseline"], ["report"], ["prune", "--older-than", "0.001"]):
        evalbisect(*command, code=0)
    assert Path(second["dir"]).exists()
    decision.write_text(whole)
    shutil.rmtree(second["dir"])
    assert night(evalbisect, 0.9, 125)[0][0]["outcome"] == "inconclusive"


@pytest.mark.parametrize("is_a_store", [False, True])
def test_prune_removes_only_what_evalbisect_made(evalbisect: Evalbisect, is_a_store: bool) -> None:
    home = evalbisect.store
    names = ["downloads/a.zip", "downloads/0123456789abcdef/a", "triage/bug/triage.json",
             "nightlies/0123456789abcdef.jsonl",
             "trash/a", "narrowed/0123456789ab.yaml", "runs/mine/run.json", "workspace/jit/mine/cache/a",
             "workspace/mine/trees/0/src/a", "workspace/mine/builds/a", "workspace/mine/logs/a"]  # fmt: skip
    for name in names:
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(json.dumps({"run": "mine"}))
    with closing(sqlite3.connect(home / "index.sqlite")) as database:
        database.execute("CREATE TABLE mine (a)")
    runs = [evalbisect.json("eval", "--url", evalbisect.serve(), "--dataset", evalbisect.questions, "--limit", "4")
            for _ in range(2 * is_a_store)]  # fmt: skip
    if runs:
        Path(runs[0]["dir"], "notes.txt").write_text("mine")
    for path in home.rglob("*"):
        os.utime(path, (0, 0))
    before = {path: path.is_file() and path.read_bytes() for path in home.rglob("*")}
    evalbisect("prune", "--older-than", "0.001", code=0)
    after = {path: path.is_file() and path.read_bytes() for path in home.rglob("*")}
    assert after == {path: text for path, text in before.items() if not runs or runs[1]["run"] not in str(path)}
