"""Real engines as prefill and decode on one idle NVIDIA GPU. `scripts/test gpu` runs these."""

import json
import subprocess
from pathlib import Path
from typing import Any

import pytest
from harness import Evalbisect, wait_until
from real_engines import ENGINES, PATIENCE, environment, gpu_recipe

# Says how much memory the GPU has. On a line of input it takes half of that, and holds it until its input ends.
NEIGHBOUR = """import sys, torch
total = torch.cuda.get_device_properties(0).total_memory
print(total, flush=True)
input()
held = torch.empty(total // 2, dtype=torch.uint8, device="cuda")
sys.stdin.read()"""


def run(evalbisect: Evalbisect, engine: str, recipe: Path, code: int) -> Any:
    result = evalbisect("run", recipe, "--json", code=code, env=environment(f"{engine}-gpu"), timeout=2 * PATIENCE).json
    print(result["surroundings"]["hardware"], result["reason"], result["seconds"], sep="\n")
    return result


@pytest.mark.parametrize(("engine", "version"), [("vllm", "0.22.1"), ("sglang", "0.5.17")])
def test_1p1d_scores_all_of_gsm8k_and_the_transfer_is_proved(evalbisect: Evalbisect, engine: str, version: str) -> None:
    result = run(evalbisect, engine, gpu_recipe(evalbisect, engine), 0)
    assert (result["answered"], result["failed_requests"], result["transfer"]) == (1319, 0, "verified")
    assert result["surroundings"]["engine_version"] == version
    assert result["fingerprinted"]
    prefill, decode = (process["env"]["CUDA_VISIBLE_DEVICES"] for process in result["processes"][:2])
    assert prefill == decode


def test_garbage_in_the_hand_off_is_caught_early(evalbisect: Evalbisect) -> None:
    recipe = gpu_recipe(evalbisect, "vllm", roles={"prefill": {"flags": "--load-format dummy"}})  # Random weights.
    result = run(evalbisect, "vllm", recipe, 1)
    assert (result["outcome"], result["stopped_early"]) == ("accuracy_regression", True)


def test_memory_that_a_neighbour_takes_after_the_launch_is_infrastructure(evalbisect: Evalbisect) -> None:
    env = environment("vllm-gpu")
    neighbour = evalbisect.spawn([ENGINES / "vllm-gpu/bin/python", "-c", NEIGHBOUR], env, stdin=subprocess.PIPE)
    assert neighbour.stdin and neighbour.stdout
    cache = int(neighbour.stdout.readline()) * 55 // 100
    # vLLM's own check of the free memory is made too weak to notice, so that it fails as a bad commit would.
    flags = f"--enforce-eager --gpu-memory-utilization 0.1 --kv-cache-memory-bytes {cache}"
    recipe = gpu_recipe(evalbisect, "vllm", topology={"mode": "aggregated"}, flags=flags, runner={"gpu_wait": 5})
    child = evalbisect.start("run", recipe, "--json", env=env)
    wait_until(lambda: any(log.stat().st_size for log in evalbisect.store.glob("runs/*/logs/server.log")), PATIENCE)
    print(file=neighbour.stdin, flush=True)
    result = json.loads(child.communicate(timeout=PATIENCE)[0])
    print(result["reason"])
    assert (result["outcome"], result["diagnosis"]["kind"]) == ("infrastructure", "out_of_memory")
    neighbour.communicate()
