"""The morning report: one verdict first, the same in every format."""

import shutil
from typing import Any
from xml.etree import ElementTree

from harness import Evalbisect, Repo
from histories import GARBAGE, behaving, bisect_arguments, source_recipe

SMALL: dict[str, Any] = {"gate": {"min_accuracy": 0.7}, "eval": {"limit": 24}}
DOUBTS = ("unclear", "weak", "ruled out", "No culprit", "come back")


def top(text: str) -> str:
    return "\n".join(text.splitlines()[:20])


def junit_cases(text: str) -> list[ElementTree.Element]:
    return list(ElementTree.fromstring(text).iter("testcase"))


def test_the_culprit_comes_first_in_the_nightly_and_in_every_later_report(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 5, {0: {"accuracy": 1}, 2: GARBAGE})
    recipe = source_recipe(evalbisect, matrix={"topology.tp": [1, 2]}, **SMALL)
    nightly = ["nightly", recipe, "--repo", repo.dir, "--bisect", "--commit"]
    green = evalbisect.json(*nightly, commits[0])["results"][0]
    red = evalbisect(*nightly, commits[4], "--markdown", "night.md", code=1).out
    culprit = f"Culprit: {commits[2][:10]} change 2"
    markdown = (evalbisect.dir / "night.md").read_text()
    for text in (red, markdown):
        since = f"at {commits[4][:10]}; it last passed on {green['started'][:10]} at {commits[0][:10]}"
        for part in ("FAIL: 2 failed", culprit, since, "a revert cures it", f"revert {commits[2]}"):
            assert part in top(text)
        assert [doubt for doubt in DOUBTS if doubt in text] == []
    assert "of lamp the is river" in markdown and "of lamp the is river" not in red
    evalbisect.shell(next(line for line in top(red).splitlines() if "evalbisect repro" in line), code=1)

    # The job that publishes the report has the store, and no checkout.
    assert "already triaged" in top(evalbisect(*nightly, commits[5], code=1).out)
    shutil.rmtree(repo.dir)
    for form in ("text", "markdown"):
        assert culprit in top(evalbisect("report", "--format", form, code=0).out)
    evalbisect("report", "--html", "page.html", "--junit", "junit.xml", code=0)
    assert culprit in (evalbisect.dir / "page.html").read_text()
    cases = junit_cases((evalbisect.dir / "junit.xml").read_text())
    assert [case.findall("failure")[0].attrib["message"].startswith(culprit) for case in cases] == [True, True]
    (failure,) = evalbisect.json("report")["failures"]
    assert (failure["finding"], failure["culprit"], len(failure["runs"])) == ("culprit", commits[2], 2)


def test_an_old_culprit_is_not_blamed_for_a_later_failure(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 4, {0: {"accuracy": 1}, 1: GARBAGE, 2: {"crash_after": 3}, 3: {"accuracy": 1}, 4: GARBAGE})
    nightly = ["nightly", source_recipe(evalbisect, **SMALL), "--repo", repo.dir, "--commit"]
    evalbisect(*nightly, commits[0], code=0)
    (first,) = evalbisect.json(*nightly, commits[1], "--bisect", code=1)["results"]
    for commit, code in ((2, 1), (3, 0), (4, 1)):
        evalbisect(*nightly, commits[commit], code=code)
        assert evalbisect.json("report")["failures"] == []
    assert f"Culprit: {commits[1][:10]}" in evalbisect("report", first["run"], code=0).out


def test_a_failure_that_does_not_come_back_blames_nothing(evalbisect: Evalbisect, repo: Repo) -> None:
    behaving(repo, 1, {0: GARBAGE | {"garbage_every": 100}})
    said = evalbisect("nightly", source_recipe(evalbisect, **SMALL), "--repo", repo.dir, "--bisect", code=1).out
    for text in (said, evalbisect("report", "--format", "markdown", code=0).out):
        assert "No culprit: the failure did not come back" in top(text) and "--repeat 10" in top(text)
        assert "Culprit" not in text


def test_a_search_that_blames_nothing_gives_a_command_that_runs(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 3, {0: {"start_exit": 1, "start_log": "ImportError: no kvcacheio"}})
    arguments = bisect_arguments(source_recipe(evalbisect, **SMALL), repo, commits)
    found = evalbisect.json(*arguments, code=125)
    said = evalbisect(*arguments, code=125).out
    assert said.startswith("No culprit: the good end fails today") and found["next"] in top(said)
    assert "startup_failed" in evalbisect.shell(found["next"], code=0).out


def test_a_failure_lists_what_differs_from_its_baseline(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 1, {1: {"accuracy": 0.5}})
    recipe = source_recipe(evalbisect, eval={"limit": 100, "concurrency": 20}, env={"HF_TOKEN": "${HF_TOKEN}"})
    evalbisect.env["HF_TOKEN"] = "hunter2hunter2"
    first = evalbisect.json("run", recipe, "--repo", repo.dir, "--commit", commits[0])
    assert first["baseline_differences"] is None
    changed = [recipe, "--repo", repo.dir, "--set=eval.concurrency=50", "--set=env.CACHE_TYPE=fp8"]
    rows = [line.split() for line in evalbisect("run", *changed, "--baseline", first["run"], code=1).out.splitlines()]
    assert ["evaluation", "concurrency", "20", "50"] in rows
    assert ["env", "server:", "CACHE_TYPE", "(none)", "fp8"] in rows
    said = evalbisect("nightly", *changed, "--baseline", first["run"], code=1).out
    assert "CACHE_TYPE (none) → fp8; concurrency 20 → 50" in said
    listed = evalbisect.json("report")["results"][0]["baseline_differences"]
    assert listed["run"] == first["run"]
    assert [each["name"] for each in listed["differences"]] == ["base", "server: CACHE_TYPE", "concurrency"]


def test_a_warning_reaches_every_format(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 1, {0: {"accuracy": 0}})
    recipe = source_recipe(
        evalbisect, image="engine:1", runner={"container": "none"}, topology={"tp": 2}, eval={"limit": 20},
        flags=["--behaviour", "${SOURCE}/engine.json", "--tp", "4"], caveats=["the draft model is left out"],
    )  # fmt: skip
    (repo.dir / "engine.json").write_text("{}")
    warnings = ["image was not used", "overrides the 2", "draft model is left out", "has uncommitted edits",
                "will not become a baseline"]  # fmt: skip
    files = {"--markdown": "night.md", "--junit": "night.xml", "--html": "night.html"}
    said = evalbisect(
        "nightly", recipe, "--repo", repo.dir, *(f"{key}={name}" for key, name in files.items()), code=125
    )
    forms = {name: (evalbisect.dir / name).read_text() for name in files.values()}
    forms |= {
        "text": said.out,
        "json": " ".join(evalbisect.json("report")["warnings"]),
        "one run": evalbisect("report", "latest").out,
    }
    assert [(name, warning) for name, text in forms.items() for warning in warnings if warning not in text] == []
    assert [warning for warning in warnings if said.out.count(warning) > 1] == []
    checked = evalbisect("check", recipe, "--repo", repo.dir, "--base", commits[0]).out
    assert [warning for warning in warnings[:3] if warning not in checked] == []


def test_a_run_of_an_older_commit_does_not_turn_the_report_green(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 3, {2: GARBAGE, 3: {"accuracy": 0.92}})
    target = [source_recipe(evalbisect), "--repo", repo.dir, "--commit"]
    evalbisect("nightly", *target, commits[0], code=0)
    evalbisect("nightly", *target, commits[2], code=1)
    evalbisect("run", *target, commits[1], code=0)
    assert evalbisect("report", code=0).out.startswith("FAIL")
    evalbisect("run", *target, commits[3], code=0)
    assert evalbisect("report", code=0).out.startswith("PASS")


def test_since_is_the_first_red_night_and_a_solved_fault_is_over(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 5, {1: GARBAGE, 3: {"accuracy": 0.92}})
    nightly = ["nightly", source_recipe(evalbisect), "--repo", repo.dir, "--commit"]
    evalbisect(*nightly, commits[0], code=0)
    evalbisect(*nightly, commits[1], code=1)
    assert f"at {commits[1][:10]}; it last passed" in evalbisect(*nightly, commits[2], "--bisect", code=1).out
    evalbisect(*nightly, commits[3], code=0)
    evalbisect.events_file.unlink()
    evalbisect.events_file.touch()
    fluke = repo.commit("a fluke", {"engine.json": {"accuracy": 0.92, **GARBAGE, "garbage_every": 1000}})
    report = evalbisect(*nightly, fluke, "--bisect", code=1).out
    assert len(evalbisect.events("start")) == 4
    assert f"at {commits[3][:10]}" in report.partition("it last passed")[2].splitlines()[0]


def test_garbage_and_wrong_answers_are_not_taken_for_one_fault(evalbisect: Evalbisect, repo: Repo) -> None:
    second = {"rules": [{"has": ["KIND=b"], "then": GARBAGE}]}
    commits = behaving(repo, 2, {1: {"accuracy": 0.92} | second, 2: {"accuracy": 0.3} | second})
    recipe = source_recipe(evalbisect, matrix={"kind": {"a": {}, "b": {"env": {"KIND": "b"}}}})
    nightly = ["nightly", recipe, "--repo", repo.dir, "--bisect", "--commit"]
    evalbisect(*nightly, commits[0], code=0)
    assert {found["culprit"] for found in evalbisect.json(*nightly, commits[2], code=1)["failures"]} == set(commits[1:])
