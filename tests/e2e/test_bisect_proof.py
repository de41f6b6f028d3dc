"""Ordinary worlds in which plain bisection names the wrong commit."""

import csv
import json
import re
from typing import Any

import pytest
from fake_gpus import Nvidia
from harness import INPUTS, Evalbisect, Repo
from histories import GARBAGE, HEALTHY, behaving, bisect_arguments, grow, source_recipe


def runs_of(found: Any) -> list[Any]:
    return [run | {"point": point["point"]} for point in found["stages"][-1]["evidence"] for run in point["runs"]]


def test_the_proof_is_clean_builds_in_both_orders_and_a_revert(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 8, {5: GARBAGE})
    build = {"command": "ls built.json >> $TEST_FOLDER/stale || true; cp engine.json built.json", "inputs": ["*.json"]}
    result = evalbisect(
        *bisect_arguments(source_recipe(evalbisect, "${SOURCE}/built.json", build=build), repo, commits),
        "--json",
        code=0,
    )
    found = result.json
    assert found["proof"] == {
        "clean_builds": True,
        "same_machine": True,
        "both_orders": True,
        "revert": "cures",
        "explains_drop": True,
    }
    assert {run["point"] for run in runs_of(found) if run["clean_build"]} >= {commits[4], commits[5]}
    cured = next(run for run in runs_of(found) if run["reverted"])
    assert (cured["point"], cured["reverted"], cured["reading"]) == (commits[8], [commits[5]], "good")
    assert f"Provisional suspect, not yet proved: {commits[5][:10]}" in result.err
    evalbisect("repro", cured["run"], code=0)


def test_a_fetched_library_that_broke_is_no_commits_fault(evalbisect: Evalbisect, repo: Repo) -> None:
    library = evalbisect.dir / "library.json"
    library.write_text(json.dumps(HEALTHY))
    commits = grow(repo, 8, lambda n: {"kernel.c": str(n // 5)})
    recipe = source_recipe(
        evalbisect, "${SOURCE}/lib.json", build={"command": f"cp {library} lib.json", "inputs": ["*.c"]}
    )
    evalbisect("nightly", recipe, "--repo", repo.dir, "--commit", commits[0], code=0)
    library.write_text(json.dumps(GARBAGE))
    found = evalbisect.json(*bisect_arguments(recipe, repo, commits), code=125)
    assert (found["verdict"], found["culprit"], found["revert"]) == ("good_end_fails", None, None)
    assert "a fresh build of the good end fails too" in found["reason"]


@pytest.mark.parametrize("how", ["by its arguments", "unnamed", "by a variable"])
def test_a_build_that_leaves_files_and_installs_elsewhere(evalbisect: Evalbisect, repo: Repo, how: str) -> None:
    commits = behaving(repo, 12, {7: GARBAGE})
    installed = evalbisect.dir / "site" / "engine.json"
    installed.parent.mkdir()
    build = {"command": f"mkdir -p build && cp engine.json build/ && cp build/engine.json {installed}"}
    env = {"SCRIPTED": str(installed)} | ({} if how == "unnamed" else {"CONFIG": "${SOURCE}"})
    flags = ["--behaviour", str(installed)] if how == "by its arguments" else []
    recipe = evalbisect.recipe(build=build, env=env, flags=flags, eval={"limit": 120})
    for commit in (commits[0], commits[-1], commits[0]):
        evalbisect("run", recipe, "--repo", repo.dir, "--commit", commit, "--no-baseline")
    assert evalbisect.json(*bisect_arguments(recipe, repo, commits), "--no-history")["culprit"] == commits[7]


@pytest.mark.parametrize("last_input", [6, 0])
def test_a_file_that_the_inputs_omit_is_named(evalbisect: Evalbisect, repo: Repo, last_input: int) -> None:
    commits = grow(repo, 8, lambda n: {"kernel.c": str(0 < last_input <= n), "sizes.h": GARBAGE if n >= 3 else HEALTHY})
    recipe = source_recipe(
        evalbisect, "${SOURCE}/out.json", build={"command": "cp sizes.h out.json", "inputs": ["*.c"]}
    )
    evalbisect("run", recipe, "--repo", repo.dir, "--commit", commits[0], code=0)
    found = evalbisect.json(*bisect_arguments(recipe, repo, commits))
    assert (found["culprit"], found["missing_inputs"]) == (commits[3], ["sizes.h"])


def history_of(repo: Repo, name: str) -> list[str]:
    with (INPUTS / "bisect-explains-the-tip.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["history"] == name]
    subjects = {int(row["first_commit"]): row["subject_of_first"] for row in rows}

    def files(n: int) -> dict[str, Any]:
        accuracy = next(row["accuracy"] for row in rows if n <= int(row["last_commit"]))
        return {"engine.json": {"accuracy": float(accuracy)}}

    return grow(repo, 30, files, lambda n: subjects.get(n) or f"change {n}")


def test_a_break_that_was_reverted_is_not_blamed(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = history_of(repo, "reverted")
    found = evalbisect.json(*bisect_arguments(source_recipe(evalbisect), repo, commits))
    assert found["culprit"] == commits[27] and found["revert"].endswith(f"revert {commits[27]}")
    assert commits[5][:10] in found["notes"][0]


def test_two_drops_are_both_named_with_their_shares(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = history_of(repo, "stacked")
    arguments = bisect_arguments(source_recipe(evalbisect, eval={"limit": 400, "concurrency": 16}), repo, commits)
    found = evalbisect.json(*arguments)
    assert [cause["culprit"] for cause in found["causes"]] == [commits[8], commits[23]]
    assert all(0.3 < cause["share"] < 0.7 for cause in found["causes"]) and not found["proof"]["explains_drop"]
    text = evalbisect(*arguments, code=0).out
    assert re.search(rf"Culprits: {commits[8][:10]} \(.+\) and {commits[23][:10]} \(.+\)", text)
    assert "revert them together" in text


def test_a_slide_is_gradual(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = grow(repo, 60, lambda n: {"engine.json": {"accuracy": 0.9 - n / 200}})
    arguments = bisect_arguments(source_recipe(evalbisect, eval={"limit": 400, "concurrency": 16}), repo, commits)
    found = evalbisect.json(*arguments, code=125)
    assert (found["verdict"], found["culprit"], found["revert"]) == ("gradual", None, None)
    assert abs(found["symptom"]["drop"] - 0.3) < 0.08 and len(found["curve"]) >= 8 and found["launches"] <= 24
    assert "The slide" in evalbisect(*arguments, code=125).out


def test_tags_on_release_branches_start_from_their_merge_base(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 8, {5: GARBAGE})
    for tag, start in (("v1", 2), ("v2", 7)):
        repo.git("checkout", "-q", "-b", f"release-{tag}", commits[start])
        repo.git("tag", tag, repo.commit("release", {"VERSION": tag}))
    found = evalbisect.json("bisect", source_recipe(evalbisect), "--repo", repo.dir, "--good", "v1", "--bad", "v2")
    assert found["culprit"] == commits[5] and f"merge base {commits[2][:10]}" in found["notes"][0]


def test_idle_gpus_are_used_without_being_asked(evalbisect: Evalbisect, repo: Repo) -> None:
    Nvidia(evalbisect, 3)
    commits = behaving(repo, 8, {5: GARBAGE})
    recipe = source_recipe(evalbisect, behaviour={"start_delay": 1}, runner={"gpus": True})
    assert evalbisect.json(*bisect_arguments(recipe, repo, commits))["culprit"] == commits[5]
    assert len({event["env"]["CUDA_VISIBLE_DEVICES"] for event in evalbisect.events("start")}) == 3


def test_pins_rank_first_and_tests_last(evalbisect: Evalbisect, repo: Repo) -> None:
    changes = {
        "tiny/core.py": "x", "tests/test_tiny.py": "x", "docker/Dockerfile": 'ARG AITER_BRANCH="v0.1.9"\n',
        "tiny/a.py": "x", "tiny/b.py": "x", "tiny/c.py": "x",
    }  # fmt: skip
    good = repo.commit("start")
    commits = [repo.commit("A change", {path: text}) for path, text in changes.items()]
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{good},third_party/kernels")
    repo.git("commit", "-qm", "A change")
    forecast = evalbisect.json("bisect", source_recipe(evalbisect), "--repo", repo.dir, "--good", good, "--dry-run")
    chance = [point["probability"] for point in forecast["range"]]
    assert len(chance) == len(commits) + 1
    assert chance[1] < chance[0] == chance[3] < chance[2] == chance[6]


def test_a_fix_that_only_the_release_branch_has_leads_behind_the_merge_base(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 12, {3: GARBAGE})
    repo.git("checkout", "-q", "-b", "release", commits[6])
    repo.commit("hotfix", {"engine.json": HEALTHY})
    found = evalbisect.json(
        "bisect", source_recipe(evalbisect), "--repo", repo.dir, "--good", "release", "--bad", "main"
    )
    assert found["culprit"] == commits[3]
    assert "may have a fix that the bad end lacks" in " ".join(found["notes"])


def test_files_that_an_installation_leaves_behind_give_no_verdict(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = grow(repo, 4, lambda n: {"other.json": {}} | ({"plugin.json": GARBAGE} if n >= 3 else {}))
    (evalbisect.dir / "site").mkdir()
    (evalbisect.dir / "site/plugin.json").write_text("{}")
    recipe = source_recipe(
        evalbisect, f"{evalbisect.dir}/site/plugin.json", build={"command": 'cp *.json "$TEST_FOLDER/site"'}
    )
    (repo.dir / "other.json").write_text("an edit")
    done = evalbisect(*bisect_arguments(recipe, repo, commits), "--json", code=125)
    assert done.json["verdict"] == "inconclusive"
    assert "remove the last installation" in done.json["reason"]
    assert "uncommitted edits" in done.err


def test_a_culprit_that_was_reverted_is_not_blamed_for_the_next_night(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 3, {2: GARBAGE})
    night = ["nightly", source_recipe(evalbisect), "--repo", repo.dir]
    evalbisect(*night, "--commit", commits[0], code=0)
    assert evalbisect.json(*night, "--bisect", code=1)["failures"][0]["culprit"] == commits[2]
    repo.git("revert", "--no-edit", commits[2])
    second = repo.commit("another break", {"engine.json": GARBAGE | {"version": "2"}})
    assert evalbisect.json(*night, "--bisect", code=1)["failures"][0]["culprit"] == second
    assert evalbisect.json(*night, "--bisect", code=1)["failures"][0]["known"]
