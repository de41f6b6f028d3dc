"""`import` of files and stores."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from ci_service import github_log, suite_output
from harness import Evalbisect, Repo
from lm_eval_peer import QUICK_LM_EVAL, lm_eval_command

TESTS = """
import os, unittest
class TestAcc(unittest.TestCase):
    def test_gsm8k(self):
        print("Accuracy:", os.environ["SCORE"], flush=True)
        self.assertGreater(float(os.environ["SCORE"]), 0.7)
    def test_red(self):
        raise RuntimeError("always")
    @unittest.skip("no GPU")
    def test_skipped(self): ...
"""


def results(evalbisect: Evalbisect, repo: Repo, *args: str) -> dict[str, list[tuple[int, int]]]:
    tests = evalbisect.json("group", "--repo", repo.dir, *args)["tests"]
    return {test["test"]: [(base["passed"], base["failed"]) for base in test["bases"]] for test in tests}


@pytest.mark.parametrize(
    "runner",
    ["unittest", "unittest -v", "pytest", "pytest -q", "pytest -v", "pytest -sv", "pytest -s --color=yes",
     "pytest --junitxml=report.xml"],
)  # fmt: skip
def test_the_real_test_runners_output(evalbisect: Evalbisect, repo: Repo, runner: str) -> None:
    (evalbisect.dir / "test_acc.py").write_text(TESTS)
    for score in ("0.935", "0.005"):
        env = {"SCORE": score, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        child = evalbisect.spawn([sys.executable, "-m", *runner.split()], env, stderr=subprocess.STDOUT)
        (evalbisect.dir / "job.log").write_text(child.communicate()[0])
        evalbisect("import", "report.xml" if "xml" in runner else "job.log", "--base", repo.commit(score), code=0)
    found = {name.rsplit("test_", 1)[-1]: bases for name, bases in results(evalbisect, repo).items()}
    assert (found["gsm8k"], found["red"]) == ([(1, 0), (0, 1)], [(0, 1), (0, 1)])
    assert "skipped" not in found


def test_an_unreadable_file_is_reported_and_the_rest_kept(evalbisect: Evalbisect, repo: Repo) -> None:
    logs = evalbisect.dir / "logs"
    logs.mkdir()
    (logs / "good.txt").write_text(github_log(repo.commit("one"), 1, suite_output({"test_a.py": 0.9})), "utf-16")
    (logs / "noise.log").write_bytes(bytes(range(256)) * 9)
    (logs / "cut.xml").write_text("<testsuite>\n<testcase")
    (logs / "baseless.log").write_text("Accuracy: 0.9\n")
    done = evalbisect("import", logs, "--json", code=0)
    assert (done.json["results"], done.json["skipped"]) == (1, 3)
    assert "cut.xml:2: broken XML" in done.err and "give --base" in done.err
    assert "noise.log: has no test's verdict" in evalbisect("import", logs / "noise.log", code=2).err
    assert "missing.csv: there is no such file" in evalbisect("import", "missing.csv", logs, code=2).err


def test_a_table_that_is_mended_or_grows_adds_only_its_new_rows(evalbisect: Evalbisect, repo: Repo) -> None:
    base, table = repo.commit("one"), evalbisect.dir / "results.csv"
    table.write_text(f"base,test,result\n{base},t,pass\n{base},t,pss\n")
    assert "results.csv:3: the result must be pass or fail" in evalbisect("import", table, code=2).err
    table.write_text(f"base,test,result\n{base},t,pass\n{base},t,pass\n")
    assert [evalbisect.json("import", table)["results"] for _ in range(2)] == [1, 0]
    rows = [{"base": base, "test": "t", "result": result} for result in ("pass", "pass", "fail")]
    (evalbisect.dir / "results.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert evalbisect.json("import", "results.jsonl")["results"] == 1
    assert results(evalbisect, repo) == {"t": [(2, 1)]}


def test_stores_merge_by_import_or_by_copying(evalbisect: Evalbisect, repo: Repo) -> None:
    base, other = repo.commit("one"), evalbisect.dir / "other"
    (evalbisect.dir / "a.csv").write_text(f"base,test,result\n{base},t,pass\n")
    (evalbisect.dir / "b.csv").write_text(f"base,test,result\n{base},t,pass\n{base},t,fail\n")
    evalbisect("import", "a.csv", code=0)
    evalbisect("import", "b.csv", "--store", other, code=0)
    evalbisect("run", evalbisect.recipe(), "--repo", repo.dir, "--commit", base, "--store", other, code=0)
    done = [evalbisect.json("import", other) for _ in range(2)]
    assert [(one["results"], one["copied_runs"]) for one in done] == [(1, 1), (0, 0)]
    shutil.copytree(other / "history", evalbisect.store / "history", dirs_exist_ok=True)
    assert results(evalbisect, repo) == {"t": [(1, 1)], "recipe": [(1, 0)]}


@pytest.mark.parametrize("protocol", ["lm-eval", "lm-eval-chat"])
def test_the_real_lm_evals_samples_are_a_baseline(
    evalbisect: Evalbisect, repo: Repo, gsm8k: Path, protocol: str
) -> None:
    questions = gsm8k / "test.jsonl"
    url = evalbisect.serve(questions=questions, solutions=str(gsm8k / "example_model_solutions.jsonl"))
    chat = "chat" in protocol
    command, env = lm_eval_command(evalbisect.dir, gsm8k, url, chat=chat, program=QUICK_LM_EVAL)
    if chat:
        command += ["--num_fewshot", "2"]
        command += ["--gen_kwargs", '{"max_gen_toks": 700, "chat_template_kwargs": {"thinking": false}}']
    child = evalbisect.spawn([*command, "--limit", "40", "--log_samples", "--output_path", "out"], env)
    table, errors = child.communicate()
    assert child.returncode == 0, errors
    theirs = json.loads(next(evalbisect.dir.glob("out/*/results_*.json")).read_text())["results"]["gsm8k"]
    score = theirs["exact_match,flexible-extract"]

    base = repo.commit("one")
    first, again = (evalbisect.json("import", "out", "--base", base) for _ in range(2))
    assert (first["results"], again["results"], again["baselines"]) == (1, 0, first["baselines"])
    judged = shlex.split(first["next"][0])[1:]
    run = evalbisect.json(*judged)
    assert run["accuracy"] == score and run["gate"]["baseline_runs"] == first["baselines"]
    broken = evalbisect.serve(questions=questions, accuracy=0)
    assert evalbisect.json(*judged, "--url", broken, code=1)["outcome"] == "accuracy_regression"

    (evalbisect.dir / "table.log").write_text(table)
    evalbisect("import", "table.log", "--base", base, code=0)
    tests = evalbisect.json("group", "--repo", repo.dir, "--test", "gsm8k")["tests"]
    assert [test["bases"][0]["accuracy"] for test in tests] == [score, score]
    stored = "".join(path.read_text() for path in evalbisect.store.glob("history/*.tsv"))
    for setting in ("max_gen_toks=700", "shots=2", 'chat_template_kwargs={"thinking":false}'):
        assert stored.count(setting + "\\n") + stored.count(setting + "\n") == 2 * chat  # From the file and the log.

    samples = next(evalbisect.dir.glob("out/*/samples_*.jsonl"))
    samples.write_text(samples.read_text().replace("Question: ", "Q: "))
    assert "cannot be a baseline" in evalbisect("import", samples, code=2).err
