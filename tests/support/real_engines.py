"""Recipes and environments for real vLLM and SGLang on a CPU or a GPU, as scripts/lib/engines.sh installs them."""

import json
import os
from pathlib import Path
from typing import Any

import yaml
from harness import CACHE, Evalbisect, merged

ENGINES = CACHE / "engines"
PATIENCE = 1800  # Seconds. Starting takes minutes on a small, busy machine.
QUESTIONS = 4

OFFLINE = {
    "VLLM_NO_USAGE_STATS": "1", "DO_NOT_TRACK": "1", "HF_HUB_OFFLINE": "1", "VLLM_HOST_IP": "127.0.0.1",
    "SGLANG_HOST_IP": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1",
    "SPT_NOENV": "1",  # A process that renames itself keeps the environment by which survivors are found.
}  # fmt: skip
NO_GPU = {"UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "lo", "TORCHDYNAMO_DISABLE": "1", "CUDA_VISIBLE_DEVICES": ""}
CUDA_SETUP = ("CUDA_HOME", "CUDA_VISIBLE_DEVICES", "LD_LIBRARY_PATH", "TORCH_CUDA_ARCH_LIST")
ON_CPU: dict[str, dict[str, Any]] = {
    "sglang": {
        "transfer": "mooncake_tcp",
        "flags": "--device cpu --attention-backend torch_native --dtype float32 --max-total-tokens 16384 "
        "--sleep-on-idle --disable-overlap-schedule --watchdog-timeout 1800",
        "env": {"SGLANG_USE_CPU_ENGINE": "1", "SGLANG_DISAGGREGATION_ALL_CP_RANKS_TRANSFER": "1"},
        "roles": {"decode": {"flags": "--disaggregation-decode-retraction-backup cpu_tensor"}},
    },
    "vllm": {
        "engine": {"extends": "vllm", "variables": {"NIXL_OPTIONS": ',"kv_buffer_device":"cpu"'}},
        "transfer": "nixl",
        "flags": "--enforce-eager --dtype float32",
        "env": {"VLLM_CPU_KVCACHE_SPACE": "1", "VLLM_CPU_OMP_THREADS_BIND": "nobind"},
    },
}
# FlashInfer's kernels would take minutes to compile, and greedy decoding needs none of them.
ON_GPU: dict[str, dict[str, Any]] = {
    "sglang": {
        "flags": "--context-length 2048 --attention-backend triton --sampling-backend pytorch "
        "--cuda-graph-max-bs-decode 64 --disable-prefill-cuda-graph",
    },
    "vllm": {"flags": "--max-model-len 2048 --max-num-seqs 64", "env": {"VLLM_USE_FLASHINFER_SAMPLER": "0"}},
}


def environment(install: str) -> dict[str, str]:
    """For sglang, sglang-newest, sglang-gpu, vllm, vllm-newest or vllm-gpu."""
    own = ENGINES / ("sglang" if install == "sglang-newest" else install)
    env = OFFLINE | {"PATH": f"{own}/bin:{CACHE}/venvs/routers/bin:{os.environ['PATH']}"}
    if install.endswith("-gpu"):
        return env | {name: os.environ[name] for name in (*CUDA_SETUP, "EVALBISECT_DATASETS") if name in os.environ}
    env |= NO_GPU
    if install.startswith("sglang"):
        env["LD_LIBRARY_PATH"] = str(ENGINES / "driver-stub")
    if install == "sglang-newest":
        env["PYTHONPATH"] = str(ENGINES / install)
    if install == "vllm-newest":
        env["VLLM_TARGET_DEVICE"] = "cpu"
    return env


def write_copying_task(path: Path) -> Path:
    """Questions that a 135M model gets right, but only if decode can read the prompt."""
    things = ["apples", "books", "coins", "stamps", "eggs", "shells", "cards", "pens"]
    with path.open("w") as file:
        for i, thing in enumerate(things):
            count = 137 + 94 * i
            row = {"question": f"Sam has {count} {thing}. How many {thing} does Sam have?",
                   "answer": f"Sam has {count} {thing}.\n#### {count}"}  # fmt: skip
            file.write(json.dumps(row) + "\n")
    return path


def cpu_recipe(evalbisect: Evalbisect, engine: str, **changes: Any) -> Path:
    """1P1D through the shipped profile. `changes` are merged into it."""
    task = str(write_copying_task(evalbisect.dir / "copying.jsonl"))
    recipe = {
        "model": {"model": "SmolLM2-135M-Instruct", "path": str(ENGINES / "model"), "engine": engine},
        "runner": {"gpus": False},
        "topology": {"mode": "1p1d"},
        "eval": {"dataset": task, "shots_from": task, "shots": 2, "limit": QUESTIONS, "max_tokens": 8},
        "gate": {"min_accuracy": 0.75},
        "timeouts": {"startup": PATIENCE, "stall": PATIENCE},
    }
    path = evalbisect.dir / f"{engine}.yaml"
    path.write_text(yaml.safe_dump(merged(merged(recipe, ON_CPU[engine]), changes)))
    return path


def gpu_recipe(evalbisect: Evalbisect, engine: str, name: str = "healthy", **changes: Any) -> Path:
    """1P1D over NIXL on one GPU, through the shipped profile, for all of GSM8K. `changes` are merged into it."""
    model = {"model": "SmolLM2-1.7B-Instruct", "path": str(ENGINES / "model-1.7B"), "engine": engine}
    recipe = {
        "model": model | {"base_flags": ON_GPU[engine]["flags"], "env": ON_GPU[engine].get("env", {})},
        "transfer": "nixl",
        "runner": {"share_gpus": True},
        "topology": {"mode": "1p1d"},
        "eval": {"protocol": "lm-eval-chat", "shots": 0},
        "gate": {"min_accuracy": 0.25},
        "timeouts": {"startup": PATIENCE},
    }
    path = evalbisect.dir / f"{name}.yaml"
    path.write_text(yaml.safe_dump(merged(recipe, changes)))
    return path
