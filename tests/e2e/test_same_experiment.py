"""A result counts only for the experiment that produced it."""

import json
import shutil
import signal
import sys
from pathlib import Path
from typing import Any

import pytest
from harness import ENGINE, Evalbisect, Repo, wait_until
from histories import GARBAGE, behaving, bisect_arguments, source_recipe


@pytest.mark.parametrize("size", ["pp", "pcp"])
def test_each_layout_has_its_own_baseline(evalbisect: Evalbisect, size: str) -> None:
    behaviour = {"accuracy": 0.95, "rules": [{"has": ["--size 2"], "then": {"accuracy": 0.6}}]}
    recipe = evalbisect.recipe(
        behaviour, engine={"flags": {size: "--size"}}, matrix={f"topology.{size}": [1, 2]}, eval={"limit": 150}
    )
    first, second = (evalbisect.json("nightly", recipe)["results"] for _ in range(2))
    assert [run["gate"]["baseline_runs"] for run in second] == [[run["run"]] for run in first]


def test_a_patch_or_a_branch_leaves_main_alone(evalbisect: Evalbisect, repo: Repo) -> None:
    behaving(repo, 1, {0: {"accuracy": 0.7}})
    recipe = [source_recipe(evalbisect, eval={"limit": 200}), "--repo", repo.dir]
    first = evalbisect.json("nightly", *recipe)["results"][0]
    repo.git("checkout", "-q", "-b", "better")
    repo.commit("better", {"engine.json": {"accuracy": 0.99}})
    (evalbisect.dir / "better.patch").write_text(repo.git("diff", "main") + "\n")
    evalbisect("nightly", *recipe, code=0)
    evalbisect("run", *recipe, "--commit", "main", "--patch", "better.patch", code=0)
    evalbisect("run", *recipe, "--commit", "main", "--set", 'flags+=--behaviour {"accuracy":0.99}', code=0)
    main = evalbisect.json("nightly", *recipe, "--commit", "main")["results"][0]
    assert main["gate"]["baseline_runs"] == [first["run"]]

    repo.commit("worse", {"engine.json": GARBAGE})
    evalbisect("nightly", *recipe, code=1)
    report = evalbisect("report", "--json", code=0)
    assert [run["run"] for run in report.json["results"]] == [main["run"]]
    assert "the branch better" in report.err


def test_shallow_clones_tell_a_branch_by_its_name(evalbisect: Evalbisect, repo: Repo) -> None:
    def night(branch: str, accuracy: float) -> Any:
        repo.git("checkout", "-q", branch)
        clone = evalbisect.dir / repo.commit("next", {"engine.json": {"accuracy": accuracy}})
        repo.git("clone", "-q", "--depth=1", f"--branch={branch}", repo.dir.as_uri(), str(clone))
        return evalbisect.json("nightly", source_recipe(evalbisect, eval={"limit": 200}), "--repo", clone)["results"][0]

    behaving(repo, 1, {})
    repo.git("branch", "better")
    first, branch, second = night("main", 0.7), night("better", 0.99), night("main", 0.7)
    assert branch["gate"]["baseline_runs"] == second["gate"]["baseline_runs"] == [first["run"]]


def test_run_uses_the_cells_baseline(evalbisect: Evalbisect) -> None:
    evalbisect("nightly", evalbisect.recipe({"accuracy": 0.9}, eval={"limit": 400}), code=0)
    worse = evalbisect.recipe({"accuracy": 0.8}, eval={"limit": 400})
    assert evalbisect.json("run", worse, code=1)["outcome"] == "accuracy_regression"
    assert not evalbisect.json("run", worse, "--no-baseline")["gated"]
    assert evalbisect.json("report")["results"][0]["outcome"] == "accuracy_regression"


def test_a_branch_that_the_matrix_names_is_reported(evalbisect: Evalbisect, repo: Repo) -> None:
    behaving(repo, 1, {})
    repo.git("checkout", "-q", "-b", "release")
    repo.commit("break", {"engine.json": GARBAGE})
    recipe = source_recipe(evalbisect, matrix={"source.commit": ["main", "release"]})
    evalbisect("nightly", recipe, "--repo", repo.dir, code=1)
    assert [run["outcome"] for run in evalbisect.json("report")["results"]] == ["pass", "accuracy_regression"]


def test_what_a_merged_branch_tried_is_no_baseline(evalbisect: Evalbisect, repo: Repo) -> None:
    behaving(repo, 1, {0: {"accuracy": 0.7}})
    nightly = ["nightly", source_recipe(evalbisect, eval={"limit": 200}), "--repo", repo.dir]
    evalbisect(*nightly, code=0)
    repo.git("checkout", "-q", "-b", "try")
    repo.commit("better", {"engine.json": {"accuracy": 0.99}})
    evalbisect(*nightly, code=0)
    repo.git("revert", "--no-edit", "HEAD")
    repo.git("checkout", "-q", "main")
    repo.git("merge", "-q", "--no-ff", "try", "-m", "merge")
    evalbisect(*nightly, code=0)


def test_output_is_no_edit_but_a_hidden_edit_is(evalbisect: Evalbisect, repo: Repo) -> None:
    behaving(repo, 1, {})
    recipe = source_recipe(evalbisect)
    evalbisect.shell(f"evalbisect run {recipe} --repo {repo.dir} --json > {repo.dir}/out.json", code=0)
    assert not json.loads((repo.dir / "out.json").read_text())["patched"]
    repo.git("update-index", "--assume-unchanged", "engine.json")
    (repo.dir / "engine.json").write_text(json.dumps(GARBAGE))
    failed = evalbisect.json("run", recipe, "--repo", repo.dir, code=1)
    assert "applied to this commit too" in evalbisect("repro", failed["run"], "--commit", "HEAD~", code=1).err
    assert "left out" in evalbisect("repro", failed["run"], "--patch", "/dev/null", code=0).err


def test_two_ends_of_damaged_text_are_a_failing_good_end(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 2, {0: GARBAGE})
    found = evalbisect.json(*bisect_arguments(source_recipe(evalbisect), repo, commits), code=125)
    assert found["verdict"] == "good_end_fails"


@pytest.mark.parametrize("change", ["nothing", "variable", "program", "package"])
def test_a_resumed_nightly_launches_again_after_a_change(evalbisect: Evalbisect, change: str) -> None:
    program = evalbisect.dir / "venv/bin/engine"
    record = evalbisect.dir / "venv/lib/python3/site-packages/engine-1.dist-info/RECORD"
    state = evalbisect.dir / "state.json"
    hang = {"rules": [{"has": ["--tp 2"], "then": {"hang_after": 0}}], "record": str(evalbisect.events_file)}
    script = f'#!/bin/sh\nexec {" ".join(ENGINE)} --behaviour {state} "$@"\n'
    for path, text in ((program, script), (record, "engine.py,sha256=1\n"), (state, json.dumps(hang))):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    program.chmod(0o755)
    recipe = evalbisect.recipe(engine={"serve": [str(program), "--port", "${PORT}"]}, matrix={"topology.tp": [1, 2]})
    child = evalbisect.start("nightly", recipe, env={"GITHUB_RUN_ID": "1"})
    wait_until(lambda: len(evalbisect.events("listening")) == 2)
    child.send_signal(signal.SIGTERM)
    child.wait()
    state.write_text("{}")
    program.write_text(script + ("# 2.0\n" if change == "program" else ""))
    if change == "package":
        record.write_text("engine.py,sha256=2\n")
    env = {"GITHUB_RUN_ID": "2"} | ({"FAST_KERNELS": "1"} if change == "variable" else {})
    assert evalbisect.json("nightly", recipe, env=env)["launches"] == (1 if change == "nothing" else 2)


def test_bisect_sets_aside_runs_under_other_variables(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 8, {3: {"rules": [{"has": ["BACKEND=new"], "then": GARBAGE}]}})
    recipe = source_recipe(evalbisect, env={"BACKEND": "${CHOICE}"})
    for commit in commits[5:7]:
        evalbisect("run", recipe, "--repo", repo.dir, "--commit", commit, env={"CHOICE": "old"}, code=0)
    found = evalbisect.json(*bisect_arguments(recipe, repo, commits), env={"CHOICE": "new"})
    assert found["culprit"] == commits[3]
    assert not any(run["stored"] for point in found["stages"][0]["evidence"] for run in point["runs"])


def test_run_tests_the_working_tree_and_repro_has_its_edits(evalbisect: Evalbisect, repo: Repo) -> None:
    behaving(repo, 1, {})
    recipe = source_recipe(evalbisect, gate={"min_accuracy": 0.5})
    (repo.dir / "engine.json").write_text(json.dumps({"rules": [{"has": ["NEW=1"], "then": GARBAGE}]}))
    (repo.dir / "new.sh").write_text('export NEW=1\nexec "$@"\n')
    wrapped = ["sh", "${SOURCE}/new.sh", *ENGINE, "--port", "${PORT}"]
    status = repo.git("status", "--porcelain")
    failed = evalbisect.json("run", recipe, "--repo", repo.dir, "--set", f"engine.serve={json.dumps(wrapped)}", code=1)
    assert (failed["outcome"], failed["patched"]) == ("accuracy_regression", True)
    assert repo.git("status", "--porcelain") == status
    assert not evalbisect.json("run", recipe, "--repo", repo.dir, "--commit", "HEAD")["patched"]
    assert "uncommitted edits" in evalbisect("nightly", recipe, "--repo", repo.dir, code=0).err
    repo.git("stash", "-q", "-u")
    assert evalbisect.json("repro", failed["run"], code=1)["repro"]["verdict"] == "reproduced"


def test_no_command_ignores_a_matrix_in_silence(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 4, {2: {"rules": [{"has": ["--tp 2"], "then": GARBAGE}]}})
    recipe = source_recipe(evalbisect, matrix={"topology.tp": [1, 2]}, gate={"min_accuracy": 0.5})
    plain = evalbisect("run", recipe, "--repo", repo.dir, "--json", code=0)
    assert "recipe [tp=2]" in plain.err and "recipe [tp=2]" in plain.json["notes"][-1]
    bisect, narrow = bisect_arguments(recipe, repo, commits), ["narrow", recipe, "--repo", repo.dir]
    for search in (bisect, narrow):
        assert "--cell" in evalbisect(*search, code=2).err
    evalbisect("nightly", recipe, "--repo", repo.dir, code=1)
    found = evalbisect.json(*bisect)
    assert (found["cell"], found["culprit"]) == ("recipe [tp=2]", commits[2])
    evalbisect.shell(found["reproduce"], code=1)
    assert evalbisect.json(*narrow)["changes"] == ["tp: 2"]


@pytest.mark.parametrize("slow", [{"build": {"command": "sleep 600"}}, {"behaviour": {"start_delay": 600}}])
def test_the_time_budget_ends_a_build_or_a_start_up(evalbisect: Evalbisect, repo: Repo, slow: dict[str, Any]) -> None:
    behaving(repo, 1, {})
    recipe = source_recipe(evalbisect, timeouts={"startup": 900}, **slow)
    run = evalbisect.json("nightly", recipe, "--repo", repo.dir, "--time-budget", "2s", code=125)["results"][0]
    assert (run["outcome"], "time budget" in run["reason"]) == ("inconclusive", True)


@pytest.mark.usefixtures("usual_ports")
def test_a_script_builds_with_the_same_shell(evalbisect: Evalbisect, repo: Repo) -> None:
    behaving(repo, 1, {})
    build = {"command": "files=(engine.json); [[ -f ${files[0]} ]] && cp ${files[0]} built.json"}
    run = evalbisect.json("run", source_recipe(evalbisect, "${SOURCE}/built.json", build=build), "--repo", repo.dir)
    evalbisect("repro", run["run"], "--script", "repro.sh", code=0)
    evalbisect.shell(f"PATH={Path(sys.executable).parent}:$PATH ./repro.sh", code=0)


def test_a_clone_for_each_job_does_not_grow_the_workspace(evalbisect: Evalbisect, repo: Repo) -> None:
    behaving(repo, 1, {})
    recipe = source_recipe(evalbisect, eval={"limit": 4}, build={"command": "touch built"})
    for job in range(4):
        clone = evalbisect.dir / f"job{job}"
        repo.git("clone", "-q", ".", str(clone))
        evalbisect("run", recipe, "--repo", clone, code=0)
        shutil.rmtree(clone)
    assert len(list(evalbisect.store.glob("workspace/*/trees"))) == 1
