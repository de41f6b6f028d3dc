"""Checkouts and builds: a stale binary would be a confidently wrong answer."""

import os
from pathlib import Path
from typing import Any

from harness import Evalbisect, Repo, wait_until
from histories import GARBAGE, HEALTHY, behaving, bisect_arguments, grow, source_recipe

COUNT = 'echo "$COMMIT" >> "$TEST_FOLDER/builds"'
MAKEFILE = 'out/engine.json: csrc/kernel.json\n\tmkdir -p out; cp $< $@; echo x >> "$$TEST_FOLDER/compiled"\n'


def lines(tool: Evalbisect, name: str) -> list[str]:
    return (tool.dir / name).read_text().split() if (tool.dir / name).exists() else []


def built_recipe(tool: Evalbisect, command: str, **changes: Any) -> Path:
    build = {"command": f"{COUNT}\n{command}", "inputs": ["csrc/**"]} | changes.pop("build", {})
    return source_recipe(tool, "${SOURCE}/out/engine.json", build=build, **changes)


def outcome_at(tool: Evalbisect, repo: Repo, recipe: Path, commit: str, *more: Any) -> Any:
    gate = ["--set", "eval.limit=12", "--set", "gate.min_accuracy=0.5"]
    return tool("run", recipe, "--repo", repo.dir, "--commit", commit, *gate, *more, "--json").json["outcome"]


def test_commits_share_builds_and_each_runs_its_own_files(evalbisect: Evalbisect, repo: Repo) -> None:
    def files(n: int) -> dict[str, Any]:
        return {"csrc/kernel.json": {"version": str(n // 6)}, "own.json": GARBAGE if n >= 9 else HEALTHY}

    commits = grow(repo, 16, files)
    recipe = built_recipe(evalbisect, "mkdir -p out; cp csrc/kernel.json out/engine.json")
    # A build made ahead may be stopped for a probe's, and begun again, so the count would depend on timing.
    options = ["--no-build-ahead", "--set", "flags+=--behaviour ${SOURCE}/own.json"]
    found = evalbisect.json(*bisect_arguments(recipe, repo, commits), *options)
    assert found["culprit"] == commits[9]
    assert len(lines(evalbisect, "builds")) == found["builds"] == 3 + 3  # The proof's are from clean.


def test_outputs_that_name_their_tree_are_built_ahead_in_another(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = grow(repo, 8, lambda n: {"csrc/kernel.json": (GARBAGE if n >= 3 else HEALTHY) | {"version": str(n)}})
    # As with an RPATH, what is launched finds the compiled file by its absolute path.
    command = 'mkdir -p out; cp csrc/kernel.json out/lib; ln -sf "$SOURCE/out/lib" out/engine.json'
    recipe = built_recipe(
        evalbisect, f'{command}; date +%s.%N > "$TEST_FOLDER/at-$COMMIT"', behaviour={"start_delay": 0.5}
    )
    assert evalbisect.json(*bisect_arguments(recipe, repo, commits))["culprit"] == commits[3]
    good_end = next(event for event in evalbisect.events("start") if event["env"]["AT"] == commits[0])
    assert (
        lines(evalbisect, "builds").count(commits[0]) == 1
        and float(lines(evalbisect, "at-" + commits[0])[0]) < good_end["time"]
    )
    assert len(list(evalbisect.store.glob("workspace/*/trees/*/src"))) == 2


def test_make_builds_incrementally_and_never_leaves_a_stale_output(evalbisect: Evalbisect, repo: Repo) -> None:
    good = repo.commit("good", {"Makefile": MAKEFILE, "csrc/kernel.json": HEALTHY, "csrc/other": "1"})
    other = repo.commit("another input", {"csrc/other": "2"})
    bad = repo.commit("bad", {"csrc/kernel.json": GARBAGE})
    mended = repo.commit("mended", {"csrc/kernel.json": HEALTHY, "csrc/other": "3"})
    recipe = built_recipe(evalbisect, "make")
    outcomes = [outcome_at(evalbisect, repo, recipe, commit) for commit in (good, other, bad, good, bad, mended)]
    assert [outcome == "pass" for outcome in outcomes] == [True, True, False, True, False, True]
    assert lines(evalbisect, "builds") == [good, other, bad, mended]
    assert len(lines(evalbisect, "compiled")) == 3


def test_a_build_that_is_killed_half_way_leaves_nothing_behind(evalbisect: Evalbisect, repo: Repo) -> None:
    commit = repo.commit("good", {"Makefile": MAKEFILE, "csrc/kernel.json": HEALTHY})
    stall = 'mkdir out; echo half > out/engine.json; echo x > "$TEST_FOLDER/stalled"; sleep 300'
    recipe = built_recipe(evalbisect, f'if [ -n "$STALL" ]; then {stall}; fi; make')
    child = evalbisect.start("run", recipe, "--repo", repo.dir, env={"STALL": "1"})
    wait_until(lambda: lines(evalbisect, "stalled"))
    child.kill()
    assert outcome_at(evalbisect, repo, recipe, commit) == "pass"


def test_a_failed_or_overlong_build_is_untestable_and_a_patch_mends_it(evalbisect: Evalbisect, repo: Repo) -> None:
    def files(n: int) -> dict[str, Any]:
        step = {2: "echo 'k.c:1: error: no such type'; exit 1\n", 4: "sleep 300\n"}.get(n, "")
        return {"csrc/kernel.json": GARBAGE if n >= 3 else HEALTHY, "csrc/step.sh": step, "csrc/n": str(n)}

    commits = grow(repo, 4, files)
    command = "[ -e skip ] || sh csrc/step.sh; mkdir -p out; cp csrc/kernel.json out/engine.json"
    hurried = built_recipe(evalbisect, command, build={"timeout": 1}, file="hurried.yaml")
    stuck = evalbisect.json(*bisect_arguments(hurried, repo, commits), code=125)
    assert stuck["verdict"] == "inconclusive" and "did not finish in 1" in stuck["reason"]

    arguments = bisect_arguments(built_recipe(evalbisect, command), repo, commits[:4])
    assert evalbisect.json(*arguments)["candidates"] == commits[2:4]
    assert "error: no such type" in evalbisect(*arguments).out
    patch = evalbisect.dir / "skip.patch"
    patch.write_text("diff --git a/skip b/skip\nnew file mode 100644\n--- /dev/null\n+++ b/skip\n@@ -0,0 +1 @@\n+x\n")
    found = evalbisect.json(*arguments, "--patch", patch)
    assert found["culprit"] == commits[3] and f"--patch {patch}" in found["reproduce"]


def test_a_build_that_installs_elsewhere_or_edits_tracked_files_stays_right(evalbisect: Evalbisect, repo: Repo) -> None:
    good = repo.commit("good", {"csrc/kernel.json": HEALTHY, "out/engine.json": "generated by the build"})
    bad = repo.commit("bad", {"csrc/kernel.json": GARBAGE})
    install = {"command": 'cp csrc/kernel.json "$TEST_FOLDER/installed"', "inputs": ["csrc/**"]}
    outside = source_recipe(evalbisect, "${RECIPE_DIR}/installed", build=install, file="outside.yaml")
    for recipe in (outside, built_recipe(evalbisect, "cp csrc/kernel.json out/engine.json")):
        outcomes = [outcome_at(evalbisect, repo, recipe, commit) for commit in (good, bad, good)]
        assert outcomes == ["pass", "accuracy_regression", "pass"]
    assert lines(evalbisect, "builds") == [good, bad]


def test_each_commit_has_its_own_jit_cache(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 1, {1: GARBAGE})
    recipe = source_recipe(evalbisect, engine={"cache_variables": ["KERNEL_CACHE"]})
    for n in (0, 1, 0):
        outcome_at(evalbisect, repo, recipe, commits[n])
    caches = [event["env"]["KERNEL_CACHE"] for event in evalbisect.events("start")]
    assert caches[0] == caches[2] != caches[1]


def test_submodules_follow_the_commit_also_from_a_fresh_clone(evalbisect: Evalbisect, repo: Repo) -> None:
    library = Repo(evalbisect.dir / "library")
    pins = behaving(library, 1, {1: GARBAGE})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", "../library", "csrc/library")
    commits = []
    for pin in pins:
        repo.git("-C", "csrc/library", "checkout", "-q", pin)
        commits.append(repo.commit("pin the library"))
    recipe = built_recipe(evalbisect, "mkdir -p out; cp csrc/library/engine.json out/")
    repo.git("clone", "-q", ".", "../clone")
    repo.git("-C", "../clone", "remote", "set-url", "origin", str(repo.dir))
    for repo.dir in (evalbisect.dir / "clone", evalbisect.dir / "engine"):
        assert [outcome_at(evalbisect, repo, recipe, commit) for commit in commits] == ["pass", "accuracy_regression"]
        if library.dir.exists():  # The original has a copy of its own.
            os.rename(library.dir, evalbisect.dir / "gone")
