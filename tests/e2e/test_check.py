"""`check`, on real git repositories and the scripted engine."""

import subprocess
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pytest
from harness import Evalbisect, Repo
from histories import GARBAGE, HEALTHY, behaving, source_recipe

WORSE = {"accuracy": 0.7}


def branch(repo: Repo, files: dict[str, Any], start: str = "main") -> str:
    repo.git("checkout", "-q", "-B", "change", start)
    return repo.commit("the change", files)


def check(evalbisect: Evalbisect, repo: Repo, *more: Any, code: int = 0, env: Any = None, **changes: Any) -> Any:
    recipe = source_recipe(evalbisect, **{"eval": {"limit": 400}} | changes)
    return evalbisect.json("check", recipe, "--repo", repo.dir, *more, code=code, env=env)


def night(evalbisect: Evalbisect, repo: Repo, commit: str, code: int = 0) -> None:
    evalbisect(
        "nightly", source_recipe(evalbisect, eval={"limit": 400}), "--repo", repo.dir, "--commit", commit, code=code
    )


def test_a_drop_that_no_floor_would_catch_is_the_branchs_and_main_is_untouched(
    evalbisect: Evalbisect, repo: Repo
) -> None:
    commits = behaving(repo, 3, {3: {"accuracy": 0.5}})
    head = branch(repo, {"engine.json": WORSE}, commits[2])
    files = ["--markdown", "pr.md", "--junit", "pr.xml", "--html", "pr.html"]
    result = check(evalbisect, repo, *files, code=1, env={"GITHUB_STEP_SUMMARY": "step.md"})
    (cell,) = result["cells"]
    assert (result["merge_base"], result["head"], result["launches"]) == (commits[2], head, 2)
    assert (cell["verdict"], cell["base_from_store"]) == ("regression", False)
    table = (evalbisect.dir / "pr.md").read_text()
    assert "| cell | before | after |" in table and "regression" in table
    assert (evalbisect.dir / "step.md").read_text() == table
    assert ElementTree.parse(evalbisect.dir / "pr.xml").getroot().get("failures") == "1"
    assert "launched now" in (evalbisect.dir / "pr.html").read_text()
    assert "came back" in evalbisect.shell(cell["reproduce"], code=1).out

    again = check(evalbisect, repo, "--head", branch(repo, {"engine.json": HEALTHY, "x": "1"}, commits[2]))
    assert (again["launches"], again["cells"][0]["verdict"], again["cells"][0]["base_from_store"]) == (1, "pass", True)
    repo.git("checkout", "-q", "main")
    night(evalbisect, repo, commits[1])
    (reported,) = evalbisect.json("report")["results"]
    assert (reported["base"], reported["gate"]["baseline_runs"]) == (commits[1], [])
    (history,) = evalbisect.json("group", "--repo", repo.dir)["tests"]
    assert [(base["base"], base["passed"], base["failed"]) for base in history["bases"]] == [
        (commits[1], 1, 0),
        (commits[2], 2, 1),
    ]


def test_a_near_ancestor_stands_in_until_the_head_fails(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 6, {5: WORSE})
    night(evalbisect, repo, commits[1])
    branch(repo, {"x": "1"}, commits[4])
    result = check(evalbisect, repo)
    assert (result["launches"], result["cells"][0]["base_behind"]) == (1, 3)
    assert "3 commits earlier" in evalbisect("check", "recipe.yaml", "--repo", repo.dir, code=0).out

    branch(repo, {"x": "2"})
    result = check(evalbisect, repo, "--junit", "pr.xml")
    assert (result["launches"], result["cells"][0]["verdict"]) == (2, "already_fails")
    assert ElementTree.parse(evalbisect.dir / "pr.xml").getroot().get("failures") == "0"
    branch(repo, {"engine.json": HEALTHY})
    result = check(evalbisect, repo)
    assert (result["launches"], result["cells"][0]["verdict"]) == (1, "fixed")


def test_the_working_tree_is_the_head_and_a_broken_build_is_its_fault(evalbisect: Evalbisect, repo: Repo) -> None:
    behaving(repo, 1, {})
    assert (
        "nothing that the base lacks" in evalbisect("check", source_recipe(evalbisect), "--repo", repo.dir, code=2).err
    )
    (repo.dir / "broken").write_text("1")
    result = check(evalbisect, repo, code=1, build={"command": "test ! -e broken; touch built"})
    assert (result["has_edits"], result["cells"][0]["verdict"]) == (True, "regression")


def test_affected_leaves_out_what_does_not_watch_the_change(evalbisect: Evalbisect, repo: Repo) -> None:
    behaving(repo, 1, {})
    branch(repo, {"kernels/moe.cu": "1"})
    recipes = [source_recipe(evalbisect, file=f"{name}.yaml", watch=watch)
               for name, watch in (("moe", "kernels"), ("router", ["router/**"]), ("all", None))]  # fmt: skip
    result = evalbisect.json("check", *recipes, "--repo", repo.dir, "--affected")
    assert ([cell["cell"] for cell in result["cells"]], result["left_out"]) == (["moe", "all"], ["router"])
    assert "Nothing was run" in evalbisect("check", recipes[1], "--repo", repo.dir, "--affected", code=0).out


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ({}, "same_fingerprint"),
        (GARBAGE, "regression"),
        ({"accuracy": 0.5}, "regression"),
        ({"logprob_shift": 0.004}, "pass"),
    ],
)
def test_quick_stops_only_on_the_very_same_fingerprint(
    evalbisect: Evalbisect, repo: Repo, change: Any, verdict: str
) -> None:
    engine = HEALTHY | {"logprobs": "completions"}
    behaving(repo, 1, {0: engine})
    branch(repo, {"engine.json": engine | change})
    (cell,) = check(evalbisect, repo, "--quick", code=int(verdict == "regression"))["cells"]
    assert cell["verdict"] == verdict
    assert ("Not shown: its accuracy" in cell["reason"]) == (verdict == "same_fingerprint")
    assert (cell["head"]["answered"] == 400) == (verdict == "pass")


def clone_as_ci_does(repo: Repo, folder: Path, ref: str) -> Repo:
    clone = Repo(folder)
    clone.git("remote", "add", "origin", f"file://{repo.dir}")
    clone.git("fetch", "-q", "--depth=1", "origin", ref)
    clone.git("checkout", "-q", "--detach", "FETCH_HEAD")
    return clone


@pytest.mark.parametrize("service", ["github", "buildkite"])
def test_a_shallow_checkout_says_what_to_fetch_and_then_works(evalbisect: Evalbisect, repo: Repo, service: str) -> None:
    commits = behaving(repo, 3, {})
    branch(repo, {"x": "1"}, commits[1])
    repo.git("checkout", "-q", "--detach", "main")
    repo.git("merge", "-q", "--no-ff", "-m", "merge", "change")
    repo.git("update-ref", "refs/pull/7/merge", "HEAD")
    clone = clone_as_ci_does(repo, evalbisect.dir / "ci", "refs/pull/7/merge" if service == "github" else "change")
    github = {
        "GITHUB_BASE_REF": "main",
        "GITHUB_REF": "refs/pull/7/merge",
        "GITHUB_SHA": clone.git("rev-parse", "HEAD"),
    }
    env = github if service == "github" else {"BUILDKITE_PULL_REQUEST_BASE_BRANCH": "main"}
    error = evalbisect("check", source_recipe(evalbisect), "--repo", clone.dir, code=2, env=env).err
    subprocess.run(error.partition("run: ")[2], shell=True, check=True, capture_output=True)
    assert check(evalbisect, clone, env=env)["merge_base"] == commits[3 if service == "github" else 1]


def test_a_failing_base_excuses_only_the_same_failure_with_the_same_recipe(evalbisect: Evalbisect, repo: Repo) -> None:
    behaving(repo, 1, {0: GARBAGE})
    branch(repo, {"engine.json": {"crash_after": 3}})
    assert "another way" in check(evalbisect, repo, code=125)["cells"][0]["reason"]
    branch(repo, {"models.yaml": "{}"})
    assert "edited" in check(evalbisect, repo, code=125)["cells"][0]["reason"]


def test_runs_from_before_a_gain_do_not_hide_its_undoing(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 5, {0: WORSE, 5: HEALTHY})
    for commit in commits[1:]:
        night(evalbisect, repo, commit)
    head = branch(repo, {"engine.json": WORSE})
    (cell,) = check(evalbisect, repo, "--commit", head, code=1)["cells"]
    assert len(cell["head"]["gate"]["baseline_runs"]) == 1
