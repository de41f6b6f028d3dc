"""GPUs and `doctor`, through stand-ins for the vendors' tools."""

import json
import subprocess
from collections.abc import Callable
from typing import Any

import pytest
from fake_gpus import Nvidia, amd_smi, amd_sysfs, fake_tool, rocm_smi
from harness import ENGINE, ROOT, Evalbisect, Repo, wait_until
from histories import GARBAGE, behaving, bisect_arguments, source_recipe

PD = {"mode": "1p1d"}
GPUS = {"gpus": True, "gpu_wait": 0.1}
FEW = {"limit": 2}


def masks(evalbisect: Evalbisect, name: str = "CUDA_VISIBLE_DEVICES") -> dict[str, str | None]:
    return {event["role"]: event["env"].get(name) for event in evalbisect.events("start") if event["role"] != "router"}


def start_holder(evalbisect: Evalbisect, **runner: Any) -> subprocess.Popen[str]:
    recipe = evalbisect.recipe({"never_healthy": True}, "holder.yaml", runner=GPUS | runner)
    child = evalbisect.start("run", recipe)
    wait_until(lambda: evalbisect.events("listening"))
    return child


def test_roles_get_disjoint_idle_gpus_within_the_callers_mask(evalbisect: Evalbisect) -> None:
    gpus = Nvidia(evalbisect, 8)
    gpus.use({5: 30000})
    recipe = evalbisect.recipe(topology={**PD, "tp": 2, "decode": {"tp": 1}}, runner=GPUS, eval=FEW)
    run = evalbisect.json("run", recipe, env={"CUDA_VISIBLE_DEVICES": f"4,5,{gpus.uuids[6][:12]},7"})
    assert masks(evalbisect) == {"prefill": f"4,{gpus.uuids[6][:12]}", "decode": "7"}
    assert run["processes"][1]["env"] == {"CUDA_VISIBLE_DEVICES": "7", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
    assert run["surroundings"]["hardware"] == "8 x NVIDIA H100"


def test_a_mask_in_the_recipe_is_honoured(evalbisect: Evalbisect) -> None:
    Nvidia(evalbisect, 4)
    roles = {"prefill": {"env": {"CUDA_VISIBLE_DEVICES": "3"}}}
    evalbisect("run", evalbisect.recipe(topology=PD, roles=roles, runner=GPUS, eval=FEW), code=0)
    assert masks(evalbisect) == {"prefill": "3", "decode": "0"}


@pytest.mark.parametrize(
    ("used", "mask", "reason"),
    [
        ({}, "1", "too few GPUs: prefill needs 1 and decode needs 1, but this machine has 1 visible of 2"),
        ({}, "7,0,1", "has 0 visible of 2"),
        ({1: 9000}, "0,1", "GPU 1 has 9000 of 80000 MiB in use"),
    ],
)
def test_too_few_or_busy_gpus_are_found_before_launch(
    evalbisect: Evalbisect, used: dict[int, int], mask: str, reason: str
) -> None:
    Nvidia(evalbisect, 2).use(used)
    recipe = evalbisect.recipe(topology=PD, runner=GPUS)
    run = evalbisect.json("run", recipe, code=125, env={"CUDA_VISIBLE_DEVICES": mask})
    assert run["outcome"] == "infrastructure"
    assert reason in run["reason"]
    assert not evalbisect.events("start")


@pytest.mark.parametrize(
    ("engine", "flags", "count"),
    [("vllm", "-tp 2 --pipeline-parallel-size=3", 6), ("sglang", "--tp 4 --dp 2", 8),
     ("sglang", "--tp 4 --dp 2 --enable-dp-attention", 4), ("sglang", "--tp 4 --attn-dp-size 2", 4)],
)  # fmt: skip
def test_the_profiles_count_gpus_from_the_flags(evalbisect: Evalbisect, engine: str, flags: str, count: int) -> None:
    Nvidia(evalbisect, 1)
    recipe = evalbisect.recipe(flags=flags)
    assert f"server needs {count}," in evalbisect.json("run", recipe, "--set", f"engine={engine}", code=125)["reason"]


def test_gpus_stay_locked_until_their_memory_is_free_even_after_kill_9(evalbisect: Evalbisect) -> None:
    gpus = Nvidia(evalbisect, 1)
    holder = start_holder(evalbisect, gpu_wait=120)
    rival = evalbisect.recipe(runner=GPUS | {"busy_above": 1}, eval=FEW)
    assert "locked by an evalbisect" in evalbisect.json("run", rival, code=125)["reason"]
    gpus.use({0: 70000})
    holder.kill()
    wait_until(lambda: len(evalbisect.survivors()) == 1)  # The supervisor.
    assert "locked by an evalbisect" in evalbisect.json("run", rival, code=125)["reason"]
    gpus.use({})
    evalbisect("run", rival, "--set", "runner.gpu_wait=60", code=0)


def test_memory_that_is_never_released_is_reported(evalbisect: Evalbisect) -> None:
    gpus = Nvidia(evalbisect, 1)
    holder = start_holder(evalbisect)
    gpus.use({0: 70000})
    holder.terminate()
    assert "after teardown, GPU 0 has 70000 of 80000 MiB in use" in holder.communicate()[1]


def test_probes_of_one_command_wait_for_each_others_gpus(evalbisect: Evalbisect, repo: Repo) -> None:
    Nvidia(evalbisect, 1)
    commits = behaving(repo, 2, {2: GARBAGE})
    found = evalbisect.json(*bisect_arguments(source_recipe(evalbisect, runner=GPUS), repo, commits), "--jobs", 2)
    assert found["culprit"] == commits[2]
    assert "infrastructure" not in {
        json.loads(path.read_text())["outcome"] for path in evalbisect.store.glob("runs/*/run.json")
    }


def test_amd_masks_count_within_the_lower_mask(evalbisect: Evalbisect) -> None:
    amd_sysfs(evalbisect, [283, 283, 200000, 283, 283])
    recipe = evalbisect.recipe(topology=PD, runner=GPUS, eval=FEW, vendors={"amd": {"env": {"ON_AMD": "1"}}})
    evalbisect("run", recipe, code=0, env={"ROCR_VISIBLE_DEVICES": "1,2,GPU-8000000000000004"})
    assert masks(evalbisect) == masks(evalbisect, "HIP_VISIBLE_DEVICES") == {"prefill": "0", "decode": "2"}
    assert masks(evalbisect, "ROCR_VISIBLE_DEVICES")["decode"] == "1,2,GPU-8000000000000004"
    assert masks(evalbisect, "ON_AMD")["decode"] == "1"


@pytest.mark.parametrize(
    ("fake", "name"),
    [(amd_sysfs, "AMD MI355X (gfx950)"), (amd_smi, "AMD MI300X (gfx942)"), (rocm_smi, "AMD MI300X (gfx942)")],
)
def test_amd_gpus_are_listed_in_hips_order(evalbisect: Evalbisect, fake: Callable[..., None], name: str) -> None:
    fake(evalbisect, [283, 284, 150000])
    fake_tool(evalbisect, "python3", "exit 1")
    host = evalbisect.json("doctor", env={"HIP_VISIBLE_DEVICES": "1,2"})["hosts"][0]
    assert host["hardware"] == f"3 x {name}"
    assert [(gpu["used_mib"], gpu["state"]) for gpu in host["gpus"]] == [
        (283, "masked"),
        (284, "idle"),
        (150000, "busy"),
    ]


def test_doctor_says_what_a_recipe_lacks(evalbisect: Evalbisect) -> None:
    amd_sysfs(evalbisect, [283] * 4)
    fake_tool(evalbisect, "python3", "echo torch==2.9.0+rocm7.0")
    arguments = ["doctor", ROOT / "recipes/kimi-k2.6-1p1d.yaml", "--set", "runner.container=none"]
    env = {"PREFILL_IP": "127.0.0.1", "DECODE_IP": "127.0.0.1"}
    text = evalbisect(
        *arguments, "--set", "engine.serve=[no-such-engine]", "--set", "model.path=/no/model", code=125, env=env
    ).out
    for part in (
        "7.0.0",
        "ionic_0 (active, 400 Gb/s)",
        "torch 2.9.0+rocm7.0",
        "has no program no-such-engine",
        "has no model at /no/model",
        "prefill needs 8 and decode needs 8, but this machine has 4",
    ):
        assert part in text
    fitting = evalbisect.recipe(model={"path": "tiny"}, topology=PD, runner=GPUS)
    assert evalbisect.json("doctor", fitting)["lacks"] == []
    assert "is for nvidia GPUs" in evalbisect.json("doctor", fitting, "--vendor", "nvidia", code=125)["lacks"][0]


def test_doctor_takes_the_word_after_m_for_a_module_only_from_python(evalbisect: Evalbisect) -> None:
    def lacks(program: str, word: str, code: int) -> Any:
        recipe = evalbisect.recipe(model={"path": "tiny"}, engine={"serve": [program, "-m", word, "${PORT}"]})
        return evalbisect.json("doctor", recipe, code=code)["lacks"]

    assert lacks("python3", "no_such_engine.server", 125) == ["this machine has no Python module no_such_engine"]
    assert lacks("python3", "http.server", 0) == []
    assert lacks("false", "model.gguf", 0) == []


@pytest.mark.parametrize("runtime", ["docker", "podman"])
@pytest.mark.parametrize("vendor", ["amd", "nvidia"])
def test_a_container_gets_its_vendors_devices(evalbisect: Evalbisect, runtime: str, vendor: str) -> None:
    amd_sysfs(evalbisect, [283] if vendor == "amd" else [])
    gpu = Nvidia(evalbisect, 1).uuids[0] if vendor == "nvidia" else ""
    image = json.dumps([{"Id": "sha256:1", "RepoDigests": ["mirror/other@sha256:2", "team/engine@sha256:3"]}])
    script = f"""echo "$@" >>{evalbisect.dir}/calls
        case $1 in image) echo '{image}';; run) echo no such device; exit 125;; esac"""
    fake_tool(evalbisect, runtime, script)
    recipe = evalbisect.recipe(image="team/engine:nightly", runner=GPUS | {"container": runtime})
    run = evalbisect.json("run", recipe, code=125)
    assert run["reason"] == f"server could not run: {runtime} exited with status 125: no such device"
    assert run["surroundings"]["image_digest"] == "sha256:3"
    *_, started, _, removed = (evalbisect.dir / "calls").read_text().splitlines()
    devices = {
        ("amd", runtime): "--device /dev/kfd --cap-add SYS_PTRACE --security-opt seccomp=unconfined "
        "--device /dev/dri/renderD128",
        ("nvidia", "docker"): f'--gpus "device={gpu}"',
        ("nvidia", "podman"): f"--device nvidia.com/gpu={gpu}",
    }[vendor, runtime]
    assert f"{devices} --device /dev/infiniband --cap-add IPC_LOCK --ulimit memlock=" in started
    assert "-e CUDA_VISIBLE_DEVICES=0 " in started
    assert f"--entrypoint {ENGINE[0]} sha256:1 " in started
    assert removed == f"rm --force --volumes {started.split()[2]}"


def test_an_image_is_run_or_is_not_recorded(evalbisect: Evalbisect) -> None:
    for runtime in ("docker", "podman"):
        fake_tool(evalbisect, runtime, "echo cannot connect >&2; exit 1")
    recipe = evalbisect.recipe(image="team/engine:nightly-3c7461c18", eval=FEW)
    assert "no container runtime works" in evalbisect.json("run", recipe, code=125)["reason"]
    run = evalbisect.json("run", recipe, "--set", "runner.container=none")
    assert (run["surroundings"]["image"], run["base"]) == ("", None)
    assert any("image was not used" in note for note in run["notes"])
