"""Counts the jobs of upstream's checkouts that evalbisect plans, and compares vLLM's with what its launcher runs.

The comparison executes the checkout's vllm_disagg.sh, with a stub in place of `vllm`. The routers' commands, and
those of SGLang's, InferenceX's and MAD's launchers, were compared only by reading.

The manual's counts are from vLLM 0.36.0; SGLang's index at dad6fd0f, with recipes rewritten in the shapes of its own;
and InferenceX's entries of 00277cea, rewritten, with the model files of 843c6254 (ATOM's rewritten).
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import yaml
from harness import BINARY

PLAIN = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
STUB = f"#!{sys.executable}\nimport json, os, sys\nprint(json.dumps([['vllm', *sys.argv[1:]], dict(os.environ)]))\n"
# The launcher exports its own settings too, so only the variables that servers read are compared.
SERVERS_READ = ("VLLM_", "NCCL_", "GLOO_", "MORI_", "UCX_", "HSA_", "HF_", "AITER_", "AMDGCN_", "SAFETENSORS_")


def plan(file: Path, name: str, env: dict[str, str]) -> list[Any]:
    command = [str(BINARY), "plan", str(file), "--cell", name, "--json"]
    result = subprocess.run(command, env=PLAIN | env, capture_output=True, text=True)
    if result.returncode != 0:
        print(f"  {name}: {result.stderr.strip()}")
    return list(json.loads(result.stdout)["launches"]) if result.returncode == 0 else []


def count(file: Path, jobs: dict[str, int]) -> None:
    planned = sum(len(launch["cells"]) for name in jobs for launch in plan(file, name, {}))
    print(f"{file.name}: {planned} of {sum(jobs.values())} jobs are planned")


def disaggregated_jobs(file: Path) -> dict[str, int]:
    """The size of each search space for AMD GPUs."""
    sizes = {}
    for name, entry in yaml.safe_load(file.read_text()).items():
        scenarios = [entry.get("seq-len-configs", []), *entry.get("scenarios", {}).values()]
        if entry.get("disagg") and "mi3" in entry["runner"]:
            sizes[name] = sum(len(sweep["search-space"]) for sweeps in scenarios for sweep in sweeps)
    return sizes


def settings(argv: list[str], env: dict[str, str]) -> set[str]:
    """The last use of each flag, with JSON in one spelling, and the variables."""
    flags: dict[str, list[str]] = {"": []}
    flag = ""
    for word in argv:
        if word.startswith("-"):
            flags[flag := word] = []
        else:
            flags[flag].append(json.dumps(json.loads(word), sort_keys=True) if word.startswith("{") else word)
    variables = {f"{name}={value}" for name, value in env.items() if name.startswith(SERVERS_READ)}
    return {" ".join([flag, *values]) for flag, values in flags.items()} | variables


def compare_step(pipeline: Path, step: dict[str, Any], scratch: Path, differences: Counter[str]) -> int:
    """Returns how many servers it compared."""
    given = dict(word.split("=", 1) for word in shlex.split(step["commands"][0]) if "=" in word)
    prefill, nodes = int(given.get("xP", 1)), int(given.get("xP", 1)) + int(given.get("yD", 1))
    addresses = {"IPADDRS": ",".join(f"127.0.0.{2 + node}" for node in range(nodes))}
    servers = [process for launch in plan(pipeline, step["label"], addresses) for process in launch["processes"][:-1]]
    if len(servers) != nodes:
        differences["the number of servers"] += 1
    for rank, ours in enumerate(servers):
        own = {"NODE_RANK": str(rank), "LOG_PATH": str(scratch), "USER": "ci", "PATH": f"{scratch}:{PLAIN['PATH']}"}
        command = ["bash", str(pipeline.with_name("vllm_disagg.sh")), "prefill" if rank < prefill else "decode"]
        output = subprocess.check_output(command, env=given | addresses | own, text=True)
        theirs, planned = settings(*json.loads(output.splitlines()[-1])), settings(ours["argv"], ours["env"])
        for side, extra in (("the launcher", theirs - planned), ("evalbisect", planned - theirs)):
            differences.update(f"only {side}: {setting}" for setting in extra)
    return len(servers)


def check_vllm(pipeline: Path) -> None:
    steps = [step for step in yaml.safe_load(pipeline.read_text())["steps"] if "commands" in step]
    count(pipeline, {step["label"]: 1 for step in steps})
    differences: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "vllm").write_text(STUB)
        (Path(folder) / "vllm").chmod(0o755)
        servers = sum(compare_step(pipeline, step, Path(folder), differences) for step in steps)
    print(f"  {servers} servers were compared with the launcher's")
    for difference, times in sorted(differences.items()):
        print(f"  {times} x {difference}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for project in ("sglang", "vllm", "inferencex"):
        parser.add_argument(f"--{project}", type=Path, metavar="CHECKOUT")
    options = parser.parse_args()
    lists = [options.sglang / "scripts/ci/slurm/nightly-configs.yaml"] if options.sglang else []
    lists += options.inferencex.rglob("amd-master.yaml") if options.inferencex else []
    for listed in lists:
        count(listed, disaggregated_jobs(listed))
    if options.vllm:
        check_vllm(options.vllm / ".buildkite/amd-disagg/pipeline-disagg.yaml")
