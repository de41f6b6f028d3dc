"""Damage to the late part of a KV hand-off, as GSM8K and the needle dataset see it, on real llama.cpp in 1P1D.

EVALBISECT_DATASETS=DIR bench/run needle_llama.py MODEL.gguf GSM8K_QUESTIONS [KEY=VALUE...]

From token 256 on, decode gets the values of earlier tokens. Each test is launched once healthy, as its baseline, and
once damaged. GSM8K is asked by chat with no shots, which keeps it to minutes on a CPU.
"""

import os
import sys
import tempfile
from pathlib import Path

from harness import ROOT, Evalbisect


def main() -> None:
    model, questions, *more = sys.argv[1:]
    common = [f"engine={ROOT}/tests/support/corrupt-llama.cpp.yaml", "flags=-c 8192 -fa on", "eval.fingerprint=false",
              "gate.early_stop=false", *more]  # fmt: skip
    tests = {
        "gsm8k": [f"eval.limit={questions}"],
        "needle": ["eval.dataset=needle", "eval.protocol=lm-eval", "eval.lengths=[128, 512]", "eval.limit=30"],
    }
    with tempfile.TemporaryDirectory() as folder:
        tool = Evalbisect(Path(folder))
        tool.env |= {"GGUF": model, "TEST_SUPPORT": str(ROOT / "tests/support")}
        tool.env |= {
            name: os.environ[name] for name in ("EVALBISECT_DATASETS", "LD_LIBRARY_PATH") if name in os.environ
        }
        for name, settings in tests.items():
            for damage in ("none", "late-tokens"):
                options = [f"--set={text}" for text in (*common, *settings, f"name={name}")]
                result = tool("run", ROOT / "recipes/demo.yaml", *options, env={"DAMAGE": damage}, timeout=7200)
                print(f"{name}, damage {damage}:\n{result.out or result.err}", flush=True)


if __name__ == "__main__":
    main()
