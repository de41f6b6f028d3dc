"""Several servers on one GPU, and who is using its memory, through a stand-in for nvidia-smi."""

import json
from pathlib import Path
from typing import Any

import pytest
import yaml
from fake_gpus import Nvidia
from harness import ROOT, Evalbisect, wait_until

SHARED = {"share_gpus": True, "gpu_wait": 1}
OUT_OF_MEMORY = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB"


def on_gpu(evalbisect: Evalbisect, gpus: Nvidia, behaviour: dict[str, Any], mib: Any = 30000, **changes: Any) -> Path:
    """1P1D on one GPU, of which each server takes `mib`."""
    path = evalbisect.recipe(behaviour, **({"topology": {"mode": "1p1d"}, "runner": SHARED} | changes))
    recipe = yaml.safe_load(path.read_text())
    engine = recipe["engine"]
    engine |= {"serve": gpus.taking("${MIB}") + engine["serve"], "takes_gpu_memory": True, "variables": {"MIB": mib}}
    path.write_text(yaml.safe_dump(recipe))
    return path


def test_too_few_gpus_says_how_to_share_and_then_they_start_in_turn(evalbisect: Evalbisect) -> None:
    gpus = Nvidia(evalbisect, 1)
    recipe = on_gpu(evalbisect, gpus, {"start_delay": 0.5}, runner={"gpus": True})
    option = evalbisect.json("run", recipe, code=125)["reason"].partition(" pass ")[2].split()
    run = evalbisect.json("run", recipe, *option)
    assert [process["env"].get("CUDA_VISIBLE_DEVICES") for process in run["processes"]] == ["0", "0", None]
    assert evalbisect.events("listening", "prefill")[0]["time"] < evalbisect.events("start", "decode")[0]["time"]


def test_a_stand_alone_script_starts_them_in_turn_too(evalbisect: Evalbisect) -> None:
    run = evalbisect.json("run", on_gpu(evalbisect, Nvidia(evalbisect, 1), {"start_delay": 0.5}))
    evalbisect("repro", run["run"], "--script", "stack.sh", code=0)
    evalbisect.shell("./stack.sh", 0)
    assert evalbisect.events("listening", "prefill")[1]["time"] < evalbisect.events("start", "decode")[1]["time"]


def test_the_largest_server_sets_the_count_and_the_gpus_stay_locked(evalbisect: Evalbisect) -> None:
    Nvidia(evalbisect, 2)
    topology = {"mode": "1p1d", "decode": {"tp": 2}}
    behaviour = {"rules": [{"role": "decode", "then": {"never_healthy": True}}]}
    evalbisect.start("run", evalbisect.recipe(behaviour, "holder.yaml", topology=topology, runner=SHARED))
    wait_until(lambda: evalbisect.events("start", "decode"))
    assert [evalbisect.events("start", role)[0]["env"]["CUDA_VISIBLE_DEVICES"] for role in ("prefill", "decode")] == [
        "0,1"
    ] * 2
    assert "GPU 1 is locked" in evalbisect.json("run", evalbisect.recipe(runner=SHARED), code=125)["reason"]


@pytest.mark.parametrize(
    ("engine", "flags", "expected"),
    [
        ("vllm", "", ["--gpu-memory-utilization 0.4"] * 2),
        ("vllm", "--gpu-memory-utilization=0.9", ["--gpu-memory-utilization=0.4"] * 2),
        ("vllm", "--gpu-memory-utilization 0.25", ["--gpu-memory-utilization 0.25"] * 2),
        ("sglang", "--mem-fraction-static 0.85", ["--mem-fraction-static 0.4", "--mem-fraction-static 0.666"]),
    ],
)
def test_each_server_gets_its_part_of_the_memory(
    evalbisect: Evalbisect, engine: str, flags: str, expected: list[str]
) -> None:
    recipe = {"model": {"model": "m", "path": "/m", "engine": engine}, "topology": {"mode": "1p1d"}, "flags": flags}
    (evalbisect.dir / "r.yaml").write_text(json.dumps(recipe))
    plan = evalbisect("plan", "r.yaml", "--vendor", "nvidia", "--set", "runner.share_gpus=true", code=0).out
    commands = [
        " ".join(plan.partition(f"# {role}\n")[2].partition("\n#")[0].split()) for role in ("prefill", "decode")
    ]
    for command, flag in zip(commands, expected, strict=True):
        assert f"{flag} " in f"{command} " and command.count(flag[:14]) == 1
        assert ("UCX_CUDA_IPC_ENABLE_GET_ZCOPY=on" in command) == (engine == "vllm")


@pytest.mark.parametrize("role", ["prefill", "decode"])
def test_a_server_that_fell_back_to_the_cpu_has_no_verdict(evalbisect: Evalbisect, role: str) -> None:
    recipe = on_gpu(evalbisect, Nvidia(evalbisect, 1), {}, mib={"prefill": 30000, "decode": 30000, role: 0})
    run = evalbisect.json("run", recipe, code=125)
    assert (run["outcome"], run["role"], run["answered"]) == ("infrastructure", role, 0)
    assert "fallen back to the CPU" in run["reason"]


@pytest.mark.parametrize(
    ("before", "after", "outcome"),
    [
        (0, 0, "startup_failed"),
        (900, 900, "startup_failed"),
        (0, 900, "infrastructure"),
        (20000, 20000, "infrastructure"),
    ],
)
def test_running_out_of_memory_is_the_neighbours_fault_if_there_is_one(
    evalbisect: Evalbisect, before: int, after: int, outcome: str
) -> None:
    gpus = Nvidia(evalbisect, 1)
    gpus.use({0: before})
    fails = f'until [ -e go ]; do sleep 0.05; done; [ $0 = prefill ] && exec "$@"; echo {OUT_OF_MEMORY}; exit 1'
    path = on_gpu(evalbisect, gpus, {}, runner=SHARED | {"busy_above": 0.5})
    recipe = yaml.safe_load(path.read_text())
    recipe["engine"]["serve"][:0] = ["sh", "-c", f"touch started; {fails}", "${ROLE}"]
    path.write_text(yaml.safe_dump(recipe))
    child = evalbisect.start("run", path, "--json")
    wait_until((evalbisect.dir / "started").exists)
    gpus.use({0: after})
    (evalbisect.dir / "go").touch()
    run = json.loads(child.communicate(timeout=60)[0])
    assert (run["outcome"], run["role"], run["diagnosis"]["kind"]) == (outcome, "decode", "out_of_memory")
    assert (f"GPU 0 has {after} of 80000 MiB in use" in run["reason"]) == (outcome == "infrastructure")


def test_llama_cpp_roles_need_the_same_number_of_slots(evalbisect: Evalbisect) -> None:
    recipe = ROOT / "recipes/demo.yaml"
    refusal = evalbisect("run", recipe, "--set", "roles.decode.flags=--parallel 4", code=2, env={"GGUF": "/m.gguf"})
    assert "must share -np" in refusal.err
