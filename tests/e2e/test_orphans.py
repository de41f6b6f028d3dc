"""Nothing survives evalbisect, not even a worker that calls setsid and ignores SIGTERM."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import Evalbisect, read_lines, wait_until


def start_mid_run(evalbisect: Evalbisect) -> tuple[subprocess.Popen[str], Path]:
    recipe = evalbisect.recipe({"stubborn_worker": True, "hang_after": 16}, topology={"mode": "1p1d"})
    child = evalbisect.start("run", recipe, "--json", start_new_session=True)
    wait_until(lambda: any(len(read_lines(path)) == 16 for path in evalbisect.store.glob("runs/*/answers.jsonl")))
    assert len(evalbisect.survivors()) == 10  # Itself, and for each role a supervisor, a server and a worker.
    return child, next(evalbisect.store.glob("runs/*"))


@pytest.mark.parametrize(("behaviour", "code"), [({}, 0), ({"start_exit": 1}, 1)])
def test_after_a_pass_or_a_failure(evalbisect: Evalbisect, behaviour: dict[str, int], code: int) -> None:
    bystander = evalbisect.serve()
    evalbisect("run", evalbisect.recipe({"stubborn_worker": True, **behaviour}), code=code)
    assert not evalbisect.survivors()
    evalbisect("eval", "--url", bystander, "--dataset", evalbisect.questions, "--limit", 1, code=0)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_after_an_interrupt(evalbisect: Evalbisect, stop: signal.Signals) -> None:
    child, _ = start_mid_run(evalbisect)
    os.killpg(child.pid, stop)
    run = json.loads(child.communicate()[0])
    assert not evalbisect.survivors()
    assert (child.returncode, run["outcome"], run["answered"]) == (128 + stop, "interrupted", 16)


def test_after_kill_9(evalbisect: Evalbisect) -> None:
    child, folder = start_mid_run(evalbisect)
    os.killpg(child.pid, signal.SIGKILL)
    wait_until(lambda: not evalbisect.survivors(), 30)
    assert json.loads((folder / "run.json").read_text())["outcome"] == "interrupted"
    assert len(read_lines(folder / "answers.jsonl")) == 16


def test_a_killed_supervisor_is_infrastructure(evalbisect: Evalbisect) -> None:
    child, _ = start_mid_run(evalbisect)
    os.kill(evalbisect.named("eb-supervisor")[0], signal.SIGKILL)
    assert json.loads(child.communicate()[0])["outcome"] == "infrastructure"
    assert not evalbisect.survivors()


def test_the_next_run_sweeps_up_when_the_supervisors_are_killed_too(evalbisect: Evalbisect) -> None:
    child, _ = start_mid_run(evalbisect)
    victims = [*evalbisect.named("eb-supervisor"), child.pid]
    for stop in (signal.SIGSTOP, signal.SIGKILL):
        for pid in victims:
            os.kill(pid, stop)
    wait_until(lambda: len(evalbisect.survivors()) == 6)
    result = evalbisect("run", evalbisect.recipe(), code=0)
    assert "ended 6 processes" in result.err
    assert not evalbisect.survivors()
