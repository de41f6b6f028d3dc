"""What each release stored still opens, whole. scripts/release_store adds the store of a new release."""

import json
import re
import shutil
import socket
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any

import pytest
from fake_gpus import Nvidia
from harness import BINARY, ROOT, Evalbisect, Repo, wait_until
from histories import GARBAGE, behaving, bisect_arguments, source_recipe

STORES = ROOT / "tests/stores"


def team(tool: Evalbisect, repo: Repo) -> tuple[list[Any], list[str]]:
    """A nightly and its commits, which are the same wherever they are made; so is the hardware."""
    Nvidia(tool, 1)
    commits = behaving(repo, 3, {2: GARBAGE})
    recipe = source_recipe(tool, behaviour={"logprobs": "completions"}, eval={"limit": 24}, gate={"min_accuracy": 0.5})
    return ["nightly", recipe, "--repo", repo.dir, "--bisect", "--commit"], commits


def holds(now: Any, then: Any) -> bool:
    """Keys may be added, but none changed or lost."""
    if isinstance(then, dict):
        return all(key == "dir" or (key in now and holds(now[key], value)) for key, value in then.items())
    return len(now) == len(then) and all(map(holds, now, then)) if isinstance(then, list) else bool(now == then)


@pytest.mark.parametrize("archive", sorted(STORES.glob("*.tar.gz")), ids=lambda path: path.name)
def test_the_store_opens_and_goes_on(evalbisect: Evalbisect, repo: Repo, archive: Path) -> None:
    shutil.unpack_archive(archive, evalbisect.store)
    nightly, commits = team(evalbisect, repo)
    stored = [json.loads(path.read_text()) for path in sorted(evalbisect.store.glob("runs/*/run.json"))]
    assert holds(evalbisect.json("report", *(run["run"] for run in stored))["results"], stored)
    good, _, bad = sorted((run for run in stored if run["origin"] == "nightly"), key=lambda run: run["started"])
    assert len(evalbisect.json("compare", good["run"], bad["run"])["lost"]) > 0
    assert "of lamp the is river" in evalbisect("report", "--format", "html", code=0).out
    grouped = evalbisect.json("group", "--repo", repo.dir, "--test", "outside")["tests"][0]
    assert (grouped["verdict"], grouped["first_bad"]) == ("regressed", commits[2])

    healthy_again = evalbisect.json(
        "run", nightly[1], "--repo", repo.dir, "--commit", commits[1], "--baseline", good["run"]
    )
    assert healthy_again["fingerprint"]["distance"] == 0
    red = evalbisect.json(*nightly, commits[3], code=1)
    assert red["results"][0]["gate"]["baseline_runs"] == [good["run"]]  # It was pinned.
    assert [(failure["known"], failure["culprit"]) for failure in red["failures"]] == [(True, commits[2])]
    assert "scripted_engine.py" in evalbisect("repro", bad["run"], "--repo", repo.dir, "--dry-run", code=0).out


def test_the_store_of_0_2_0_keeps_its_searches(evalbisect: Evalbisect, repo: Repo) -> None:
    shutil.unpack_archive(STORES / "0.2.0.tar.gz", evalbisect.store)
    _, commits = team(evalbisect, repo)
    assert f"Culprit: {commits[2][:10]} change 2" in evalbisect("report", code=0).out
    page = evalbisect("report", "--format", "html", code=0).out
    assert f"Culprit: {commits[2][:10]}" in page
    origins = {json.loads(path.read_text())["origin"] for path in evalbisect.store.glob("runs/*/run.json")}
    assert {"nightly", "bisect"} <= origins


def test_this_release_has_a_store_that_names_no_machine() -> None:
    with tarfile.open(STORES / f"{version()}.tar.gz") as archive:
        for entry in archive:
            file = archive.extractfile(entry)
            assert file and entry.uname == ""
            assert not re.findall(r"/(?:tmp|home|root|work|usr/local)/[\w/.-]*", file.read().decode()), entry.name


def version() -> str:
    return subprocess.check_output([BINARY, "--version"], text=True).split()[-1]


def pipelines(tool: Evalbisect) -> Path:
    """Two cells that 0.1.0 took for one. Its store has one night of them, and the second's run accepted."""
    Nvidia(tool, 2)
    behaviour = {"accuracy": 0.95, "rules": [{"has": ["--pp 2"], "then": {"accuracy": 0.6}}]}
    return tool.recipe(behaviour, engine={"flags": {"pp": "--pp"}}, matrix={"topology.pp": [1, 2]})


def test_cells_that_were_pooled_are_told_apart(evalbisect: Evalbisect) -> None:
    shutil.unpack_archive(STORES / "pooled/0.1.0.tar.gz", evalbisect.store)
    stored = [json.loads(path.read_text()) for path in evalbisect.store.glob("runs/*/run.json")]
    assert stored[0]["series"] == stored[1]["series"]
    tonight = evalbisect.json("nightly", pipelines(evalbisect))["results"]
    assert {run["cell"]: run["gate"]["baseline_runs"] for run in tonight} == {
        run["cell"]: [run["run"]] for run in stored
    }
    assert sorted(entry["chosen"] for entry in evalbisect.json("baseline")["baselines"]) == ["accept", "automatic"]


def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return entry


def pack(tool: Evalbisect, file: Path) -> None:
    places = [(sys.executable, "python3"), (BINARY, "evalbisect"), (tool.dir, "/ci"), (ROOT, "/src/evalbisect")]
    with tarfile.open(file, "x:gz") as archive:
        for path in sorted(tool.store.rglob("*")):
            name = path.relative_to(tool.store)
            if not path.is_file() or name.parts[0] in ("workspace", "index.sqlite"):
                continue
            text = path.read_text()
            for place, neutral in places:
                text = re.sub(re.escape(str(place)).replace("_", r"\\?_"), neutral, text)  # Markdown escapes some.
            path.write_text(re.sub(rf"(?<![\w-]){re.escape(socket.gethostname())}(?![\w-])", "ci-host", text))
            archive.add(path, name, filter=without_owner)


def write_store(file: Path) -> None:
    if file.exists():
        sys.exit(f"{file} exists. If that version is not released yet, remove it first.")
    with tempfile.TemporaryDirectory() as folder:
        tool, repo = Evalbisect(Path(folder)), Repo(Path(folder, "engine"))
        nightly, commits = team(tool, repo)
        pinned = tool.json(*nightly, commits[0])["results"][0]["run"]
        tool(*nightly, commits[1], code=0)
        tool("baseline", "pin", pinned, code=0)
        tool(*nightly, commits[3], code=1)
        tool(*bisect_arguments(nightly[1], repo, commits), "--no-history", code=0)
        rows = [f"{commits[base]},outside,{'pass' if base < 2 else 'fail'}\n" for base in (0, 1, 2, 3) * 5]
        Path(folder, "jobs.csv").write_text("base,test,result\n" + "".join(rows))
        tool("import", "jobs.csv", code=0)
        tool.events_file.unlink()
        killed = tool.start("run", tool.recipe({"hang_after": 8}, "killed.yaml"))
        wait_until(lambda: len(tool.events("post")) > 16)
        killed.kill()
        wait_until(lambda: not tool.survivors())
        pack(tool, file)


if __name__ == "__main__":
    write_store(STORES / f"{version()}.tar.gz")
