"""The Slurm runner, on a real cluster of two nodes."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import daemons
import pytest
from daemons import Slurm
from fake_gpus import Nvidia
from harness import BINARY, ROOT, Evalbisect, Repo, wait_until
from histories import GARBAGE, behaving, bisect_arguments, source_recipe

ROLES = {role: {"flags": ["--host", "${HOST}"]} for role in ("server", "prefill", "decode", "router")}
CACHE = Path(
    os.environ.get("EVALBISECT_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "evalbisect"
)
MODEL = CACHE / "models/SmolLM2-135M-Instruct-F32.gguf"


@pytest.fixture
def slurm(evalbisect: Evalbisect) -> Iterator[Slurm]:
    with daemons.slurm(evalbisect) as cluster:
        yield cluster


def start_stuck(evalbisect: Evalbisect) -> subprocess.Popen[str]:
    recipe = evalbisect.recipe({"hang_after": 0}, roles=ROLES, runner={"slurm": True})
    child = evalbisect.start("run", recipe, "--json")
    wait_until(lambda: len(evalbisect.events("post")) > 1)
    return child


def test_real_llama_cpp_serves_1p1d_across_two_nodes(evalbisect: Evalbisect, slurm: Slurm) -> None:
    if not (shutil.which("llama-server") and MODEL.exists()):
        pytest.skip("llama-server or its model is missing; scripts/test installs them")
    sets = ["runner.slurm=true", "eval.dataset=smoke", "eval.limit=1", "eval.max_tokens=4", "gate.min_accuracy=0"]
    env = {"GGUF": str(MODEL), "THREADS": "1"}
    run = evalbisect.json("run", ROOT / "recipes/demo.yaml", *(f"--set={text}" for text in sets), env=env)
    assert (run["answered"], run["transfer"], run["surroundings"]["host"]) == (1, "verified", "n1, n2")
    for role, address in (("prefill", "127.0.0.2"), ("decode", "127.0.0.3")):
        assert f"listening on http://{address}:" in (Path(run["dir"]) / f"logs/{role}.log").read_text()
    assert not slurm.jobs()
    assert not evalbisect.survivors()


def test_it_stays_inside_the_allocation_that_it_is_in(evalbisect: Evalbisect, slurm: Slurm) -> None:
    recipe = evalbisect.recipe(topology={"mode": "1p1d"}, roles=ROLES, runner={"slurm": True}, eval={"limit": 2})
    child = evalbisect.spawn(["salloc", "--nodes=2", BINARY, "run", recipe], stdin=subprocess.DEVNULL)
    error = child.communicate()[1]
    assert child.returncode == 0, error
    assert {e["role"]: e["env"]["SLURMD_NODENAME"] for e in evalbisect.events("start")} == {
        "prefill": "n1",
        "decode": "n2",
        "router": "n1",
    }
    assert len(slurm.jobs("all")) == 1


def test_queue_time_is_not_start_up_time(evalbisect: Evalbisect, slurm: Slurm) -> None:
    Nvidia(evalbisect, 1)
    slurm("salloc", "--no-shell", "--nodes=2", "--exclusive")
    (blocker,) = slurm.jobs()
    recipe = evalbisect.recipe(roles=ROLES, runner={"slurm": True, "gpus": True}, eval={"limit": 2})
    assert "no allocation in" in evalbisect.json("run", recipe, "--set", "runner.queue_timeout=0.1", code=125)["reason"]
    killed = evalbisect.start("run", recipe)
    wait_until(lambda: slurm.jobs("pending"))
    killed.kill()
    wait_until(lambda: not slurm.jobs("pending"))

    child = evalbisect.start("run", recipe, "--json")
    wait_until(lambda: slurm.jobs("pending"))
    assert slurm("squeue", "--noheader", "--states=pending", "--format=%b").endswith("gpu:1")
    time.sleep(1)
    granted = time.monotonic()
    slurm("scancel", blocker)
    run = json.loads(child.communicate()[0])
    assert run["outcome"] == "pass"
    assert run["seconds"]["queue"] > 1
    assert run["seconds"]["startup"] < time.monotonic() - granted


def test_a_bisects_parallel_probes_share_one_allocation(evalbisect: Evalbisect, slurm: Slurm, repo: Repo) -> None:
    Nvidia(evalbisect, 1)
    commits = behaving(repo, 3, {2: GARBAGE})
    # Three probes at once on two GPUs: one has to wait for the others, however short gpu_wait is.
    runner = {"slurm": True, "nodes": 2, "gpus": True, "gpu_wait": 0.1}
    found = evalbisect.json(
        *bisect_arguments(source_recipe(evalbisect, roles=ROLES, runner=runner), repo, commits), "--jobs", 3
    )
    assert found["culprit"] == commits[2]
    assert {event["env"]["SLURMD_NODENAME"] for event in evalbisect.events("start")} == {"n1", "n2"}
    assert "infrastructure" not in {
        json.loads(path.read_text())["outcome"] for path in evalbisect.store.glob("runs/*/run.json")
    }
    assert (len(slurm.jobs("all")), slurm.jobs()) == (1, [])


def test_a_matrix_queues_once_for_its_largest_cell(evalbisect: Evalbisect, slurm: Slurm) -> None:
    matrix = {"topology.mode": ["aggregated", "1p1d"]}
    recipe = evalbisect.recipe(roles=ROLES, runner={"slurm": True}, matrix=matrix, eval={"limit": 2})
    assert [run["surroundings"]["host"] for run in evalbisect.json("nightly", recipe)["results"]] == ["n1", "n1, n2"]
    assert len(slurm.jobs("all")) == 1


def test_kill_9_releases_the_allocation(evalbisect: Evalbisect, slurm: Slurm) -> None:
    start_stuck(evalbisect).kill()
    wait_until(lambda: not evalbisect.survivors())
    assert not slurm.jobs()


@pytest.mark.parametrize("state", ["PREEMPTED", "NODE_FAIL"])
def test_losing_the_nodes_is_infrastructure(evalbisect: Evalbisect, slurm: Slurm, state: str) -> None:
    child = start_stuck(evalbisect)
    (job,) = slurm.jobs()
    if state == "PREEMPTED":
        slurm("salloc", "--no-shell", "--partition=urgent", "--nodes=2", "--exclusive")
    else:
        slurm("scontrol", "update", "nodename=n1", "state=down", "reason=test")
    run = json.loads(child.communicate()[0])
    assert run["outcome"] == "infrastructure"
    assert f"Slurm job {job} is no longer running" in run["reason"]
    wait_until(lambda: job in slurm.jobs(state))


def test_a_refused_request_is_quoted(evalbisect: Evalbisect, slurm: Slurm) -> None:
    recipe = evalbisect.recipe(runner={"slurm": True, "slurm_options": "-p nowhere"})
    assert "invalid partition" in evalbisect.json("run", recipe, code=125)["reason"].lower()
