"""What the fingerprint makes of harmless changes and of faults, on real llama.cpp in 1P1D.

bench/run fingerprint_changes.py MODEL.gguf

It launches once as a baseline, and once for each change. Use F32 weights, such as SmolLM2-360M's: quantised ones are
about ten times noisier, and would probably hide the smaller faults. Most of the harmless changes leave the numbers all
but unmoved, so only the smaller batch and the BF16 cache test the limit. conda-forge's llama.cpp has no AVX; it is
about twice as fast with a libggml-cpu built with GGML_NATIVE, preloaded by a `llama-server` wrapper on the PATH.
"""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from harness import ROOT, Evalbisect

HARMLESS = [
    "-ub 48",
    "-np 2 -c 1024",
    "-tb 2",
    "--kv-unified -np 4 -c 1024",
    "--no-cont-batching",
    "--no-mmap --no-repack",
    "-ctk f32 -ctv f32",
    "-ctk bf16 -ctv bf16",
]
# Flags, or kinds of damage from tests/support/corrupt_hand_off.py.
FAULTS = [
    "shift",
    "stale-tail",
    "late-tokens",
    "one-layer",
    "--rope-freq-scale 0.95",
    "--rope-freq-base 130000",
    "-ctv q4_0",
    "--override-kv llama.attention.layer_norm_rms_epsilon=float:0.001",
]


def fingerprint(tool: Evalbisect, change: str, *more: str) -> Any:
    settings = ["eval.dataset=smoke", "eval.limit=0"]
    if change.startswith("-"):
        settings.append(f"flags={change}")
    elif change:
        settings.append(f"engine={ROOT}/tests/support/corrupt-llama.cpp.yaml")
    options = [f"--set={text}" for text in settings]
    return tool("run", ROOT / "recipes/demo.yaml", *options, *more, "--json", env={"DAMAGE": change}, timeout=1800).json


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        tool = Evalbisect(Path(folder))
        tool.env |= {"GGUF": str(Path(sys.argv[1]).resolve()), "TEST_SUPPORT": str(ROOT / "tests/support")}
        tool.env["THREADS"] = os.environ.get("THREADS", "1")
        baseline = fingerprint(tool, "")["run"]
        print("| change | kind | distance | limit | alarm | seconds | onset |\n" + "| --- " * 7 + "|")
        for change in HARMLESS + FAULTS:
            run = fingerprint(tool, change, "--baseline", baseline)
            kind = "harmless" if change in HARMLESS else "fault"
            if drift := run["fingerprint"]:
                alarm = "yes" if drift["drifted"] else "no"
                figures = (
                    f"{drift['distance']:.3f} | {drift['limit']:.3f} | {alarm} | {run['seconds']['fingerprint']:.0f}"
                )
                print(f"| `{change}` | {kind} | {figures} | {drift['onset']} |", flush=True)
            else:
                print(f"| `{change}` | {kind} | | | {run['outcome']} | | {run['reason']} |", flush=True)


if __name__ == "__main__":
    main()
