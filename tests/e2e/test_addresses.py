"""The addresses at which the servers of a fleet are told to find each other."""

from typing import Any

import daemons
from daemons import output
from fake_gpus import fake_tool
from harness import Evalbisect

ROLES = {role: {"flags": ["--host", "${HOST}"]} for role in ("prefill", "decode", "router")}


def addresses(evalbisect: Evalbisect, runner: dict[str, Any], **env: str) -> list[str]:
    recipe = evalbisect.recipe(topology={"mode": "1p1d"}, roles=ROLES, runner=runner, eval={"limit": 1})
    evalbisect("run", recipe, code=0, env=env)
    started = [evalbisect.events("start", role)[-1]["argv"] for role in ("prefill", "decode")]
    return [argv[argv.index("--host") + 1] for argv in started]


def add_interface(name: str, address: str) -> None:
    output("ip", "link", "add", name, "type", "veth", "peer", "name", f"{name}-end")
    output("ip", "address", "add", f"{address}/24", "dev", name)
    for end in (name, f"{name}-end"):
        output("ip", "link", "set", end, "up")


def test_a_node_is_never_given_an_address_that_only_it_can_reach(evalbisect: Evalbisect) -> None:
    def resolve(first: str, second: str) -> None:
        fake_tool(evalbisect, "sinfo", f'case "$*" in *n1*) echo {first};; *) echo {second};; esac')

    fake_tool(evalbisect, "scontrol", "exit 1")
    with daemons.slurm(evalbisect):
        add_interface("storage", "10.9.1.1")
        add_interface("front", "10.9.2.1")
        output("ip", "route", "add", "default", "dev", "front")
        resolve("127.0.1.1", "10.9.1.1")
        assert addresses(evalbisect, {"slurm": True}) == ["10.9.1.1", "10.9.1.1"]
        resolve("0.0.0.0", "10.9.3.1")  # The second is translated on the way: no interface has it.
        assert addresses(evalbisect, {"slurm": True}) == ["10.9.2.1", "10.9.2.1"]


def test_a_spur_job_needs_none_of_slurms_commands(evalbisect: Evalbisect) -> None:
    for command in ("salloc", "scontrol", "sinfo", "squeue", "srun"):
        fake_tool(evalbisect, command, "exit 127")
    job = {"SPUR_JOB_ID": "7", "SLURM_JOB_ID": "7", "SPUR_NODELIST": "localhost,b", "SPUR_TASK_OFFSET": "0",
           "SPUR_PEER_NODES": "127.0.0.5:6818,127.0.0.6:6818"}  # fmt: skip
    with daemons.sshd(evalbisect) as ssh:
        runner = {"slurm": True, "ssh_options": ssh["ssh_options"]}
        assert addresses(evalbisect, runner, **job) == ["127.0.0.5", "127.0.0.6"]
        other = evalbisect("run", "recipe.yaml", code=125, env=job | {"SPUR_TASK_OFFSET": "1"})
    assert "only where SPUR_TASK_OFFSET is 0" in other.out + other.err
