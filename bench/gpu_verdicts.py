"""Wall time to a verdict on a real GPU: evalbisect beside lm_eval, each against the same running vLLM 1P1D stack.

bench/run gpu_verdicts.py [--rounds N] [--folder DIR]

Three stacks stay up at once, in about 60 GB of GPU memory, and one is asked at a time.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from harness import Evalbisect, merged
from lm_eval_peer import lm_eval_command
from real_engines import PATIENCE, environment, gpu_recipe

CONCURRENCY = 64
BASELINE_RUNS = 2
ENV = environment("vllm-gpu")
CASES: dict[str, dict[str, Any]] = {
    "healthy": {},
    "drop": {"flags+": """--hf-overrides '{"rope_parameters":{"rope_type":"default","rope_theta":10000}}'"""},
    "collapse": {"roles": {"prefill": {"flags": "--load-format dummy"}}},  # It hands over the KV of random weights.
}
# With no prefix cache, no pass profits from the one before.
FLAGS = "--served-model-name m --no-enable-prefix-caching --gpu-memory-utilization 0.1 --kv-cache-memory-bytes 5G"


def start_stack(tool: Evalbisect, case: str) -> subprocess.Popen[str]:
    """`repro --keep` leaves a stack up. The run that it needs is given no time, and so costs none."""
    changes = dict(CASES[case])
    side_by_side = {
        "flags": f"{FLAGS} {changes.pop('flags+', '')}",
        "runner": {"gpus": False, "share_gpus": False},
        "env": {"UCX_CUDA_IPC_ENABLE_GET_ZCOPY": "on"},
        "eval": {"limit": 1, "fingerprint": False},
        "gate": {"min_accuracy": 0},
    }
    recipe = gpu_recipe(tool, "vllm", case, **merged(side_by_side, changes))
    record = tool("run", recipe, "--set=timeouts.startup=0.01", "--json", env=ENV).json["run"]
    return tool.start("repro", record, "--keep", f"--set=timeouts.startup={PATIENCE}", env=ENV)


def router_of(stack: subprocess.Popen[str]) -> str:
    assert stack.stderr
    lines = []
    for line in stack.stderr:
        if "startup_failed:" in line:  # A stack that failed is kept too.
            sys.exit(line)
        if "router is at" in line:
            return str(line.split()[-1])
        lines.append(line)
    sys.exit("".join(lines))


def ours(tool: Evalbisect, url: str, baseline: list[str]) -> tuple[float, Any]:
    options = ["--model=m", "--protocol=lm-eval-chat", "--shots=0", f"--concurrency={CONCURRENCY}"]
    options += [f"--baseline={run}" for run in baseline]
    start = time.perf_counter()
    result = tool("eval", "--url", url, *options, "--json", env=ENV, timeout=PATIENCE)
    return time.perf_counter() - start, result.json


def theirs(tool: Evalbisect, url: str, *options: str) -> tuple[float, float]:
    gsm8k = Path(os.environ["EVALBISECT_DATASETS"], "gsm8k")
    command, env = lm_eval_command(tool.dir, gsm8k, url, chat=True, concurrency=CONCURRENCY)
    out = Path(tempfile.mkdtemp(dir=tool.dir, prefix="lm_eval-"))
    start = time.perf_counter()
    child = tool.spawn([*command, "--num_fewshot", 0, "--output_path", out, *options], env)
    errors = child.communicate()[1]
    seconds = time.perf_counter() - start
    if child.returncode != 0:
        sys.exit(errors)
    scores = json.loads(next(out.glob("*/results_*.json")).read_text())["results"]["gsm8k"]
    return seconds, scores["exact_match,flexible-extract"]


def measure(tool: Evalbisect, rounds: int) -> None:
    stacks = {case: start_stack(tool, case) for case in CASES}
    theirs(tool, tool.serve(record=""), "--limit", "1")  # Fills lm_eval's caches.
    urls = {case: router_of(stack) for case, stack in stacks.items()}
    baseline = [ours(tool, urls["healthy"], [])[1]["run"] for _ in range(BASELINE_RUNS)]
    times: dict[str, list[tuple[float, float]]] = {case: [] for case in CASES}
    for _ in range(rounds):
        for case, url in urls.items():
            seconds, run = ours(tool, url, baseline)
            peer_seconds, score = theirs(tool, url)
            times[case].append((seconds, peer_seconds))
            print(
                f"{case:<9} evalbisect {seconds:5.1f} s, {run['outcome']} after {run['answered']} answers "
                f"at {run['accuracy']:.3f}; lm_eval {peer_seconds:5.1f} s, {score:.3f}",
                flush=True,
            )
    for case, pairs in times.items():
        mine, peer = map(statistics.median, zip(*pairs, strict=True))
        print(f"{case:<9} medians: evalbisect {mine:5.1f} s, lm_eval {peer:5.1f} s, ratio {peer / mine:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="an empty folder in which to keep the runs")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        tool = Evalbisect((args.folder or Path(scratch)).resolve())
        try:
            measure(tool, args.rounds)
        finally:
            tool.close()


if __name__ == "__main__":
    main()
