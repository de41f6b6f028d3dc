"""`eval.command`: how a team's own test is run, and what its ending and its results mean."""

import json
import signal
import sys
import urllib.request
from pathlib import Path
from typing import Any

import daemons
import pytest
from harness import ROOT, Evalbisect, read_lines

TEST = [sys.executable, "-S", str(ROOT / "tests/support/team_test.py"), "${URL}"]
CASES = '<testsuite name="s"><testcase name="a"/><testcase name="b">{}</testcase></testsuite>'


def run(tool: Evalbisect, command: Any, *args: Any, code: int, behaviour: Any = None, **changes: Any) -> Any:
    changes["eval"] = {"command": command, **changes.get("eval", {})}
    return tool.json("run", tool.recipe(behaviour, **changes), *args, code=code)


def writing(tool: Evalbisect, name: str, text: str, status: int = 0) -> list[str]:
    (tool.dir / "given").write_bytes(text.encode())
    return ["sh", "-c", f'cp given "$RESULTS/{name}"; exit {status}']


def scores(values: dict[Any, Any]) -> str:
    return "".join(json.dumps({"id": key, "score": value}) + "\n" for key, value in values.items())


@pytest.mark.parametrize(
    ("script", "outcome", "code"),
    [("exit 0", "pass", 0), ("exit 1", "check_failed", 1), ("exit 127", "check_failed", 1),
     ("kill -SEGV $$", "check_failed", 1), ("sleep 60", "check_failed", 1), ("exit 125", "inconclusive", 125),
     ("no-such-tool", "infrastructure", 125), (f"{sys.executable} -m no_such_tool", "infrastructure", 125)],
)  # fmt: skip
def test_the_exit_status_is_the_verdict(evalbisect: Evalbisect, script: str, outcome: str, code: int) -> None:
    limit = "1s" if "sleep" in script else "5m"
    result = run(evalbisect, ["sh", "-c", f"echo $URL $MODEL $WHO; {script}"], code=code,
                 eval={"timeout": limit, "env": {"WHO": "${PORT}"}})  # fmt: skip
    assert result["outcome"] == outcome
    assert result["command"]["timed_out"] == ("sleep" in script)
    log = (Path(result["dir"]) / "logs/eval.log").read_text()
    assert log.startswith(f"{result['url']} scripted {result['url'].rpartition(':')[2]}\n")


@pytest.mark.parametrize(
    ("command", "cause"),
    [(["no-such-tool"], "not on the PATH"), (["./nothing.sh"], "there is no"),
     (["./questions.jsonl"], "not executable"),
     ([sys.executable, "-m", "pytest", "gone.py::a"], "gone.py"), ("true && false", "no shell"),
     ("true\nfalse\n", "no shell"), ("true; false", "no shell"), (["./crlf.sh"], "Windows line ends"),
     (["sh", "crlf.sh"], "Windows line ends"), (["./bom.sh"], "#!"), ("lm_eval --tasks mmlu", "--log_samples"),
     (["echo", "${URl}"], "did you mean ${URL}"), ([], "empty")],
)  # fmt: skip
def test_a_command_that_cannot_start_costs_no_launch(evalbisect: Evalbisect, command: Any, cause: str) -> None:
    for name, text in (("crlf.sh", "#!/bin/sh\r\nfalse\r\n"), ("bom.sh", "\ufeff#!/bin/sh\n")):
        (evalbisect.dir / name).write_bytes(text.encode())
        (evalbisect.dir / name).chmod(0o755)
    error = evalbisect("run", evalbisect.recipe(eval={"command": command}), code=2).err
    assert cause in error and "recipe.yaml:" in error
    assert not evalbisect.events("start")


@pytest.mark.parametrize(("fault", "outcome"), [("crash_after", "crashed"), ("hang_after", "hung")])
def test_a_server_that_fails_under_it_gets_the_blame(evalbisect: Evalbisect, fault: str, outcome: str) -> None:
    behaviour = {"rules": [{"role": "decode", "then": {fault: 2, "crash_log": "CUDA error: illegal memory access"}}]}
    result = run(
        evalbisect, [*TEST, "5"], code=1, behaviour=behaviour, topology={"mode": "1p1d"}, timeouts={"stall": 2}
    )
    assert result["outcome"] == outcome
    assert outcome == "hung" or result["role"] == "decode"


def test_a_command_that_is_busy_elsewhere_is_no_hang(evalbisect: Evalbisect) -> None:
    assert run(evalbisect, ["sleep", "4"], code=0, timeouts={"stall": 2})["reason"] == "the test command passed"


def test_items_meet_their_baseline_by_id(evalbisect: Evalbisect) -> None:
    before = {f"q{n}": n % 4 > 0 for n in range(200)}
    first = run(evalbisect, writing(evalbisect, "r.jsonl", scores(before)), code=0)
    assert (first["answered"], first["correct"]) == (200, 150)
    moved = {"new": False} | dict(reversed(list(before.items())[3:]))
    same = run(evalbisect, writing(evalbisect, "r.jsonl", scores(moved)), code=0)
    assert (same["gate"]["drop"], same["gate"]["baseline_runs"]) == (0, [first["run"]])
    assert "3 of the baseline's 200 items are missing or skipped" in same["notes"]
    worse = run(evalbisect, writing(evalbisect, "r.jsonl", scores(moved | {f"q{n}": 0 for n in range(60)})), code=1)
    assert worse["outcome"] == "accuracy_regression"
    assert len(evalbisect.json("compare", first["run"], worse["run"])["lost"]) == 45
    few = run(evalbisect, writing(evalbisect, "r.jsonl", scores({"q1": 1, "q2": 1})), code=125)
    assert "198 of the baseline's 200" in few["reason"]


def test_partial_scores_count_by_their_mean(evalbisect: Evalbisect) -> None:
    def scoring(score: float) -> list[str]:
        return writing(evalbisect, "f1.jsonl", scores(dict.fromkeys(range(200), score)))

    assert run(evalbisect, scoring(0.9), code=0, gate={"min_accuracy": 0.9})["metrics"]["mean"] == pytest.approx(0.9)
    assert run(evalbisect, scoring(0.6), code=1)["outcome"] == "accuracy_regression"


@pytest.mark.parametrize(
    ("name", "text", "where"),
    [("r.jsonl", '{"id": 1, "score": 1}\n\n{"id": 2, "sco', "r.jsonl:3"),
     ("r.jsonl", '{"id": 1, "score": 87}', "r.jsonl:1: the score must be"),
     ("r.jsonl", '{"id": 1, "score": NaN}', "r.jsonl:1: the score must be"),
     ("r.jsonl", '{"id": 1, "score": 1}\n{"id": 1, "score": 0}', "r.jsonl:2: the id '1' is also at"),
     ("r.jsonl", '{"score": 1}', "r.jsonl:1: the row has no 'id'"),
     ("r.jsonl", "", "wrote no test case and no score"),
     ("r.xml", "<testsuite>\n<testcase name='a'>\n</testsuite>", "r.xml:3: broken XML"),
     ("r.xml", "<testsuite><testcase name='a'><skipped/></testcase></testsuite>", "skipped every test case")],
)  # fmt: skip
def test_results_that_say_nothing_are_no_pass(evalbisect: Evalbisect, name: str, text: str, where: str) -> None:
    assert where in run(evalbisect, writing(evalbisect, name, text), code=125)["reason"]


def test_a_failing_case_fails_the_run_unless_a_floor_allows_it(evalbisect: Evalbisect) -> None:
    command = writing(evalbisect, "junit.xml", "\ufeff" + CASES.format('<failure message="no tool call"/>'))
    result = run(evalbisect, command, code=1)
    assert (result["command"]["failed"], result["reason"]) == (["b"], "1 of 2 test cases failed: b (no tool call)")
    run(evalbisect, command, code=0, gate={"min_accuracy": 0.5})
    broken = writing(evalbisect, "junit.xml", CASES.format("").replace("</testsuite>", "<error/></testsuite>"))
    assert run(evalbisect, broken, code=1)["command"]["failed"] == ["the suite s"]
    assert "--log_samples" in run(evalbisect, ["echo", "|Tasks|Version|Filter|"], code=125)["reason"]
    assert "needs scores" in run(evalbisect, ["true"], code=125, gate={"min_accuracy": 0.5})["reason"]


def test_no_secret_reaches_the_store(evalbisect: Evalbisect) -> None:
    secret = evalbisect.env["MY_TOKEN"] = "tok-8c1f0a77d2"
    row = '{"id": "%s", "score": 0, "output": "%s"}'
    script = f"echo $1 $OPENAI_API_KEY; printf '{row}' $1 $1 >$RESULTS/r.jsonl; exit 1"
    result = run(evalbisect, ["sh", "-c", script, "sh", "${MY_TOKEN}"], code=1, eval={"api_key": "${MY_TOKEN}"})
    assert (Path(result["dir"]) / "results/r.jsonl").exists()
    assert not [file for file in evalbisect.store.rglob("*") if file.is_file() and secret.encode() in file.read_bytes()]


def test_it_runs_in_its_own_image(evalbisect: Evalbisect) -> None:
    with daemons.podman(evalbisect) as podman:
        podman.image("localhost/tests:1", {})
        (evalbisect.dir / "given.jsonl").write_text(scores({"a": 1}))
        command = [
            "sh",
            "-c",
            'test -e /behaviour.json && read -r line <given.jsonl && echo "$line" >"$RESULTS/r.jsonl"',
        ]
        settings = {"image": "localhost/tests:1"}
        assert run(evalbisect, command, code=0, eval=settings, runner=podman.runner)["correct"] == 1
        assert run(evalbisect, ["gone"], code=125, eval=settings, runner=podman.runner)["outcome"] == "infrastructure"


def test_it_tests_a_server_that_is_already_up(evalbisect: Evalbisect) -> None:
    command = json.dumps([*TEST, "9", "${RESULTS}/r.jsonl"])
    result = evalbisect.json("eval", "--url", evalbisect.serve(), "--set", f"eval.command={command}")
    assert [answer["correct"] for answer in read_lines(Path(result["dir"]) / "answers.jsonl")] == [True] * 9


def test_keep_leaves_the_stack_up_until_ctrl_c(evalbisect: Evalbisect) -> None:
    child = evalbisect.start("run", evalbisect.recipe(eval={"command": ["false"]}), "--keep", "--json")
    assert child.stderr
    url = next(line for line in child.stderr if line.startswith("Send requests to")).split()[-1]
    assert urllib.request.urlopen(f"{url}/health").status == 200
    child.send_signal(signal.SIGINT)
    assert json.loads(child.communicate()[0])["outcome"] == "check_failed"
    assert not evalbisect.survivors()
