"""The ssh runner, against a real sshd."""

import json
import os
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from daemons import sshd
from fake_gpus import Nvidia
from harness import ENGINE, ROOT, Evalbisect, Repo, wait_until

PD = {"mode": "1p1d"}
ON_HOST = ["--host", "${HOST}"]
ROLES = {role: {"flags": ON_HOST} for role in ("server", "prefill", "decode", "router")}


@pytest.fixture
def runner(evalbisect: Evalbisect) -> Iterator[dict[str, Any]]:
    with sshd(evalbisect) as section:
        yield section


def test_roles_run_on_different_hosts_whose_hardware_is_recorded(evalbisect: Evalbisect) -> None:
    here = evalbisect.env["PATH"]
    Nvidia(evalbisect, 2)
    awkward = ['{"a": "b c"}', "$(false); `x` 'y' \\", ""]
    with sshd(evalbisect) as runner:
        evalbisect.env["PATH"] = here  # Only the hosts have GPUs.
        recipe = evalbisect.recipe(
            {"start_log": "token ${HF_TOKEN}"}, topology=PD, roles=ROLES, flags=awkward, eval={"limit": 4},
            runner=runner | {"gpus": True}, vendors={"nvidia": {"env": {"ON_NVIDIA": "1"}}},
        )  # fmt: skip
        run = evalbisect.json("run", recipe, env={"HF_TOKEN": "hf_verysecret"})
        assert not evalbisect.survivors()
    for role, address in (("prefill", "127.0.0.2"), ("decode", "127.0.0.3")):
        started = evalbisect.events("start", role)[0]
        assert started["argv"][-7:-2] == [*awkward, "--host", address]
        assert (started["env"]["SSH_CONNECTION"].split()[2], started["env"]["ON_NVIDIA"]) == (address, "1")
        assert "token ***" in (Path(run["dir"]) / f"logs/{role}.log").read_text()
    assert (run["surroundings"]["host"], run["surroundings"]["hardware"]) == ("a, b", "2 x NVIDIA H100")
    local = evalbisect.json("run", evalbisect.recipe(topology=PD, eval={"limit": 4}))
    assert local["series"] != run["series"]


def test_set_alone_moves_a_shipped_recipe_to_the_hosts(evalbisect: Evalbisect) -> None:
    evalbisect.stand_in_for_engines()
    evalbisect.env |= {"SCRIPTED_PREFILL": "http://127.0.0.2:8100", "SCRIPTED_DECODE": "http://127.0.0.3:8200"}
    with sshd(evalbisect) as runner:
        sets = ["runner.ssh=a,b", f"runner.ssh_options={runner['ssh_options']}", "runner.gpus=false",
                "runner.container=none", f"eval.dataset={evalbisect.questions}", "eval.limit=4",
                "roles.router.flags=--host ${HOST}"]  # fmt: skip
        run = evalbisect.json("run", ROOT / "recipes/kimi-k2.6-1p1d.yaml", *(f"--set={text}" for text in sets))
    decode = " ".join(run["processes"][1]["argv"])
    assert "--host 127.0.0.3 --port 8200" in decode
    assert '"proxy_ip":"127.0.0.2"' in decode


def test_an_exit_is_quoted_and_an_unreachable_host_is_infrastructure(
    evalbisect: Evalbisect, runner: dict[str, Any]
) -> None:
    recipe = evalbisect.recipe({"start_exit": 255, "start_log": "error: no kernel"}, runner=runner | {"ssh": "a"})
    run = evalbisect.json("run", recipe, code=1)
    assert run["reason"] == "server exited with status 255 before it was ready: error: no kernel"
    run = evalbisect.json("run", recipe, "--set", "runner.ssh=down", code=125)
    assert "could not be started on down" in run["reason"]
    assert "Connection refused" in run["reason"]


@pytest.mark.parametrize("loss", ["evalbisect killed", "ssh killed", "ssh frozen"])
def test_a_lost_connection_leaves_nothing_running(evalbisect: Evalbisect, runner: dict[str, Any], loss: str) -> None:
    # Once told to, the server floods its log, which blocks a supervisor whose connection is frozen.
    flood = f'(until [ -e {evalbisect.dir}/flood ]; do sleep 0.1; done; head -c 30000000 /dev/zero) & exec "$@"'
    engine = {"serve": ["sh", "-c", flood, "sh", *ENGINE, "--port", "${PORT}", *ON_HOST, "--behaviour",
                        json.dumps({"record": str(evalbisect.events_file), "hang_after": 0})]}  # fmt: skip
    section = runner | {"ssh": "a", "lost_after": 8 if loss == "ssh frozen" else 600}
    child = evalbisect.start("run", evalbisect.recipe(engine=engine, runner=section), "--json")
    wait_until(lambda: len(evalbisect.events("post")) > 1)
    (client,) = evalbisect.named("ssh")
    if loss == "ssh frozen":
        for pid in (client, child.pid):
            os.kill(pid, signal.SIGSTOP)
        (evalbisect.dir / "flood").touch()
        wait_until(lambda: set(evalbisect.survivors()) == {client, child.pid})
        os.kill(child.pid, signal.SIGCONT)
    else:
        os.kill(client if loss == "ssh killed" else child.pid, signal.SIGKILL)
    out = child.communicate()[0]
    wait_until(lambda: not evalbisect.survivors())
    if loss != "evalbisect killed":
        assert json.loads(out)["outcome"] == "infrastructure"


def test_a_build_is_copied_to_hosts_that_do_not_share_the_store(evalbisect: Evalbisect, repo: Repo) -> None:
    repo.commit("good", {"behaviour.in": {"accuracy": 1}})
    repo.commit("bad", {"behaviour.in": {"garbage": "salad"}})
    with sshd(evalbisect, private=evalbisect.store) as runner:
        recipe = evalbisect.recipe(
            runner=runner | {"ssh": "a"}, roles=ROLES, build={"command": "cp behaviour.in behaviour.json"},
            flags=["--behaviour", "${SOURCE}/behaviour.json"], gate={"min_accuracy": 0.9}, eval={"limit": 8},
        )  # fmt: skip
        evalbisect("run", recipe, "--repo", repo.dir, "--commit", "HEAD~1", code=0)
        assert evalbisect.json("run", recipe, "--repo", repo.dir, code=1)["outcome"] == "accuracy_regression"
        sharing = evalbisect.recipe(runner=runner, topology=PD, flags=["${SCRATCH}"])
        assert "set runner.scratch" in evalbisect.json("run", sharing, code=125)["reason"]


def test_a_build_can_run_on_a_host(evalbisect: Evalbisect, runner: dict[str, Any], repo: Repo) -> None:
    repo.commit("first")
    build = {"command": 'echo "error: on $SSH_CONNECTION"; false'}
    recipe = evalbisect.recipe(runner=runner | {"ssh": "b", "build_on": "host"}, build=build)
    run = evalbisect.json("run", recipe, "--repo", repo.dir, code=125)
    assert run["outcome"] == "build_failed"
    assert " 127.0.0.3 22" in run["reason"]
