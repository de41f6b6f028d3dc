"""The scores that `import` reads, and which of them `group` compares."""

import json
import shutil
from typing import Any

import pytest
from ci_service import Reply, Service
from harness import ROOT, Evalbisect, Repo
from histories import behaving

INPUTS = ROOT / "tests/inputs"
SCORES = INPUTS / "import-reads-scores"
BUDGETS = INPUTS / "import-keeps-protocols-apart"


def grouped(evalbisect: Evalbisect, repo: Repo) -> Any:
    return evalbisect.json("group", "--repo", repo.dir)["tests"]


@pytest.mark.parametrize("stamp", ["", "[2026-10-27T08:15:02Z] "])
@pytest.mark.parametrize(
    ("name", "accuracy", "failed"),
    [("percent.log", 0.7346, 0), ("percent-collapse.log", 0.0083, 1), ("measured.log", 0.544, 0),
     ("summary-only.log", 0.2048, 1), ("results_llama.json", 0.7718, 0)],
)  # fmt: skip
def test_each_tools_score(
    evalbisect: Evalbisect, repo: Repo, name: str, accuracy: float, failed: int, stamp: str
) -> None:
    lines = (SCORES / name).read_text().splitlines(keepends=True)
    (evalbisect.dir / name).write_text("".join(stamp * name.endswith(".log") + line for line in lines))
    base = repo.commit("one")
    evalbisect("import", name, "--base", base, "--test", "small", code=0)
    (test,) = grouped(evalbisect, repo)
    assert test["test"] == "small"
    assert test["bases"] == [{"base": base, "passed": 1 - failed, "failed": failed, "accuracy": accuracy}]


def test_a_collapse_in_percent_is_a_regression(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 7, {})
    for number, commit in enumerate(commits):
        evalbisect(
            "import", SCORES / ("percent.log" if number < 4 else "percent-collapse.log"), "--base", commit, code=0
        )
    (test,) = grouped(evalbisect, repo)
    assert (test["verdict"], test["first_bad"]) == ("regressed", commits[4])


def test_a_smaller_token_budget_is_no_regression(evalbisect: Evalbisect, repo: Repo) -> None:
    for number, commit in enumerate(behaving(repo, 11, {})):
        evalbisect("import", BUDGETS / f"results_{'long' if number < 6 else 'short'}.json", "--base", commit, code=0)
    assert {test["configuration"]: test["verdict"] for test in grouped(evalbisect, repo)} == {
        f"small, lm-eval limit=1319 (max_gen_toks={budget})": "healthy" for budget in (128, 1024)
    }


def test_a_drop_from_scores_of_unknown_settings_is_unclear(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 11, {})
    rows = [f'{commit},gsm8k,pass,0.89,"small, lm-eval limit=1319"\n' for commit in commits[:6]]
    (evalbisect.dir / "older.csv").write_text("base,test,result,accuracy,config\n" + "".join(rows))
    evalbisect("import", "older.csv", code=0)
    for commit in commits[6:]:
        evalbisect("import", BUDGETS / "results_short.json", "--base", commit, code=0)
    (test,) = grouped(evalbisect, repo)
    assert test["verdict"] == "unclear" and "settings" in test["reason"]


def test_the_stores_own_runs_are_kept_apart_too(evalbisect: Evalbisect, repo: Repo) -> None:
    url, base = evalbisect.serve(), repo.commit("one")
    command = ["eval", "--url", url, "--dataset", evalbisect.questions, "--limit", 8, "--commit", base]
    changes = [[], [], ["--max-tokens", 128], ["--temperature", 0.6], ["--protocol", "lm-eval-chat"], ["--limit", 9],
               ["--set", "eval.answer_prefix=So"], ["--metric", "numeric"], ["--model", "other"]]  # fmt: skip
    for change in changes:
        evalbisect(*command, "--set", "eval.fingerprint=false", *change, code=0)
    for budget in (256, 256, 128):
        evalbisect("run", evalbisect.recipe(eval={"max_tokens": budget}), "--repo", repo.dir, "--commit", base, code=0)
    runs = sorted((test["test"], test["bases"][0]["passed"]) for test in grouped(evalbisect, repo))
    assert runs == [*[("eval", 1)] * 7, ("eval", 2), ("recipe", 1), ("recipe", 2)]


def test_what_0_1_0_imported_is_kept_and_can_be_read_anew(evalbisect: Evalbisect, repo: Repo) -> None:
    """That release imported the same files on the first three commits, and found nothing in the job's log."""
    commits = behaving(repo, 3, {})
    shutil.copytree(INPUTS / "imported-by-0.1.0", evalbisect.store / "history")

    def scores() -> dict[str, list[float]]:
        return {
            test["configuration"]: [base["accuracy"] for base in test["bases"]] for test in grouped(evalbisect, repo)
        }

    evalbisect("import", BUDGETS / "results_long.json", "--base", commits[3], code=0)
    assert scores() == {"lm-eval": [0.834], "small, lm-eval limit=1319": [0.8901, 0.6202, 0.8901]}

    files = [SCORES / "percent-collapse.log", BUDGETS / "results_long.json", BUDGETS / "results_short.json"]
    for counted in ("revised", "known"):
        for file, commit in zip(files, commits, strict=False):
            done = evalbisect.json("import", file, "--base", commit)
            assert (done[counted], done["results"]) == (1, 0)
    assert scores() == {
        "trtllm": [0.0083],
        "small, lm-eval limit=1319 (max_gen_toks=1024)": [0.8901, 0.8901],
        "small, lm-eval limit=1319 (max_gen_toks=128)": [0.6202],
    }

    api, builds = Service(), "/organizations/acme/pipelines/ci/builds"
    job = {"type": "script", "id": "a", "name": "evals", "state": "passed"}
    api.routes[builds] = Reply(json.dumps([{"number": 1, "commit": commits[0], "jobs": [job]}]))
    api.routes[f"{builds}/1/jobs/a/log.txt"] = Reply("[2026-10-27T08:15:02Z] t.py::test_a PASSED\r\n")
    try:
        found = [evalbisect.json("import", "buildkite", "acme/ci", "--api-url", api.url)["results"] for _ in range(2)]
    finally:
        api.close()
    assert found == [1, 0]
    assert sum(request.path.endswith("log.txt") for request in api.requests) == 1
