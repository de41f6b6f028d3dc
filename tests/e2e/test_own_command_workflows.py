"""`eval.command` in nightly, check, bisect, narrow, repro and triage."""

import sys
from pathlib import Path
from typing import Any

import pytest
from harness import ROOT, Evalbisect, Repo
from histories import GARBAGE, HEALTHY, behaving, bisect_arguments, grow, source_recipe

TEST = [sys.executable, "-S", str(ROOT / "tests/support/team_test.py"), "${URL}"]
BY_STATUS = {"command": [*TEST, "8"]}
# The checkout says how each test case ends.
BY_CASES = {
    "command": ["sh", "-c", 'cp "$1/junit.xml" "$RESULTS"; ! grep -q failure "$1/junit.xml"', "sh", "${SOURCE}"]
}


def failing(*names: str) -> dict[str, Any]:
    cases = "".join(f'<testcase name="{name}">{"<failure/>" * (name in names)}</testcase>' for name in "abc")
    return {"engine.json": HEALTHY, "junit.xml": f"<testsuite>{cases}</testsuite>"}


def test_cells_with_commands_and_questions_share_a_launch(evalbisect: Evalbisect) -> None:
    tests = {"bad": {"eval": {"command": ["false"]}}, "gsm8k": {}, "good": {"eval": BY_STATUS}}
    recipe = evalbisect.recipe(matrix={"test": tests})
    night = evalbisect("nightly", recipe, "--json", code=1)
    assert [run["outcome"] for run in night.json["results"]] == ["check_failed", "pass", "pass"]
    assert len(evalbisect.events("start")) == 1
    assert "will not become a baseline" not in night.err
    assert "team_test.py http://127.0.0.1:" in evalbisect("plan", recipe, code=0).out


@pytest.mark.usefixtures("usual_ports")
def test_a_red_night_is_triaged_and_reproduced(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 8, {5: GARBAGE})
    nightly = ["nightly", source_recipe(evalbisect, eval=BY_STATUS), "--repo", repo.dir, "--bisect", "--commit"]
    evalbisect(*nightly, commits[0], code=0)
    night = evalbisect.json(*nightly, commits[8], code=1)
    assert night["triage"][0]["culprit"] == commits[5]
    failure = night["results"][0]["run"]
    assert evalbisect.json("repro", failure, code=1)["repro"]["verdict"] == "reproduced"
    evalbisect("repro", failure, "--commit", commits[4], code=0)
    evalbisect("repro", failure, "--script", "again.sh", code=0)
    assert "the test command exited with status 1" in evalbisect.shell("sh again.sh", code=1).err
    assert "team_test.py" in evalbisect("repro", failure, "--dry-run", code=0).out


def test_bisect_steps_around_no_verdict_and_blames_nobody_for_nothing(evalbisect: Evalbisect, repo: Repo) -> None:
    status = {3: 125, 4: 125, 6: 1, 7: 1, 8: 1}
    commits = grow(repo, 8, lambda n: {"engine.json": HEALTHY, "test.sh": f"exit {status.get(n, 0)} # {n}"})
    recipe = source_recipe(evalbisect, eval={"command": ["sh", "test.sh"], "dir": "${SOURCE}"})
    found = evalbisect.json(*bisect_arguments(recipe, repo, commits))
    assert (found["culprit"], found["symptom"]["kind"]) == (commits[6], "check_failed")
    found = evalbisect.json(*bisect_arguments(recipe, repo, commits[:6]), code=125)
    assert (found["verdict"], found["culprit"]) == ("not_reproduced", None)


def test_bisect_follows_the_case_that_is_new(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = grow(repo, 10, lambda n: failing("a", "b" * (2 <= n <= 5), "c" * (n >= 8)))
    found = evalbisect.json(*bisect_arguments(source_recipe(evalbisect, eval=BY_CASES), repo, commits))
    assert found["culprit"] == commits[8]


def test_bisect_finds_a_drop_in_the_scores(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 8, {0: HEALTHY | {"churn": 0.03}, 3: {"accuracy": 0.75, "churn": 0.03}})
    recipe = source_recipe(evalbisect, eval={"command": [*TEST, "250", "${RESULTS}/r.jsonl"]})
    found = evalbisect.json(*bisect_arguments(recipe, repo, commits))
    assert (found["culprit"], found["symptom"]["kind"]) == (commits[3], "accuracy")


def test_a_search_does_not_resume_with_an_edited_test(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 4, {2: GARBAGE})
    script = evalbisect.dir / "my_test.sh"
    script.write_text("exit 1")
    search = bisect_arguments(
        source_recipe(evalbisect, eval={"command": ["sh", "my_test.sh", *TEST, "8"]}), repo, commits
    )
    assert evalbisect.json(*search, code=125)["verdict"] == "good_end_fails"
    script.write_text('exec "$@"')
    assert evalbisect.json(*search)["culprit"] == commits[2]


def test_check_sees_a_new_failing_case_beside_an_old_one(evalbisect: Evalbisect, repo: Repo) -> None:
    grow(repo, 1, lambda _: failing("a"))
    check = ["check", source_recipe(evalbisect, eval=BY_CASES), "--repo", repo.dir]
    repo.git("checkout", "-q", "-b", "change")
    repo.commit("harmless", {"README": "x"})
    assert evalbisect.json(*check)["cells"][0]["verdict"] == "already_fails"
    repo.commit("harmful", failing("a", "c"))
    assert evalbisect.json(*check, code=1)["cells"][0]["verdict"] == "regression"


def test_check_neither_excuses_nor_blames_on_too_little(evalbisect: Evalbisect, repo: Repo) -> None:
    grow(repo, 1, lambda _: failing())
    repo.git("checkout", "-q", "-b", "change")
    repo.commit("the change", {"new": "x"})
    recipe = source_recipe(evalbisect, eval={"command": ["sh", "-c", ". ./imported", "${SOURCE}"]})

    def verdict(script: str, code: int) -> Any:
        (evalbisect.dir / "imported").write_text(script)
        return evalbisect.json("check", recipe, "--repo", repo.dir, code=code)["cells"][0]

    assert "only a JUnit report" in verdict("exit 5", 125)["reason"]
    assert verdict('test ! -e "$0/new"', 1)["verdict"] == "regression"  # The base's stored failure is stale.
    assert "flaky" in verdict('test ! -e "$0/new" || test -e seen || { touch seen; exit 1; }', 125)["reason"]


def test_triage_takes_up_a_case_that_fails_beside_a_known_one(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = grow(repo, 4, lambda n: failing("a" * (n >= 1), "c" * (n >= 4)))
    nightly = ["nightly", source_recipe(evalbisect, eval=BY_CASES), "--repo", repo.dir, "--bisect", "--commit"]
    evalbisect(*nightly, commits[0], code=0)
    assert evalbisect.json(*nightly, commits[2], code=1)["triage"][0]["culprit"] == commits[1]
    assert evalbisect.json(*nightly, commits[4], code=1)["triage"][0]["culprit"] == commits[4]


def test_bisect_says_when_the_culprit_only_adds_the_test(evalbisect: Evalbisect, repo: Repo) -> None:
    older = failing() | {"junit.xml": '<testsuite><testcase name="a"/></testsuite>'}
    commits = grow(repo, 2, lambda n: failing("c") if n == 2 else older)
    found = evalbisect.json(*bisect_arguments(source_recipe(evalbisect, eval=BY_CASES), repo, commits))
    assert "c does not run before the culprit" in found["notes"][0]


def test_narrow_finds_the_flag(evalbisect: Evalbisect) -> None:
    behaviour = {"rules": [{"has": ["--b"], "then": GARBAGE}]}
    (evalbisect.dir / "beside.sh").write_text('exec "$@"')
    test = {"command": ["sh", "beside.sh", *TEST, "8"]}
    good = evalbisect.recipe(behaviour, "good.yaml", eval=test)
    bad = evalbisect.recipe(behaviour, "bad.yaml", eval=test, flags=["--a", "--b", "--c"])
    found = evalbisect.json("narrow", "--good", good, "--bad", bad)
    assert found["changes"] == ["--b"]
    assert evalbisect.json("run", Path(found["recipe"]), code=1)["outcome"] == "check_failed"


def test_a_test_option_that_matches_nothing_is_refused(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 3, {2: GARBAGE})
    recipe = source_recipe(evalbisect)
    for command in (bisect_arguments(recipe, repo, commits), ["nightly", recipe, "--repo", repo.dir, "--bisect"]):
        assert "--set eval.command=./mytest.sh" in evalbisect(*command, "--test", "./mytest.sh", code=2).err
    assert not evalbisect.events("start")
