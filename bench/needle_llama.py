"""Damage to the late part of a KV hand-off, as GSM8K and the needle dataset see it, on real llama.cpp in 1P1D.

EVALBISECT_DATASETS=DIR bench/run needle_llama.py MODEL.gguf GSM8K_QUESTIONS [KEY=VALUE...]

From token 1,536 on, decode gets the values of earlier tokens. Each test is launched once healthy, as its baseline, and
once damaged. GSM8K is asked as lm-eval asks it, with five shots. On a GPU, add `flags+=-ngl 99`.
"""

import os
import sys
import tempfile
from pathlib import Path

from harness import ROOT, Evalbisect


def main() -> None:
    model, questions, *more = sys.argv[1:]
    common = [f"engine={ROOT}/tests/support/corrupt-llama.cpp.yaml", "flags=-np 2 -c 5120 -fa on", "eval.concurrency=2",
              "eval.protocol=lm-eval", "eval.fingerprint=false", "gate.min_accuracy=0", "gate.early_stop=false",
              *more]  # fmt: skip
    tests = {
        "gsm8k": ["eval.shots=5", f"eval.limit={questions}"],
        "needle": ["eval.dataset=needle", "eval.lengths=[512, 2048]", "eval.limit=20"],
    }
    with tempfile.TemporaryDirectory() as folder:
        tool = Evalbisect(Path(folder))
        tool.env |= {"GGUF": model, "TEST_SUPPORT": str(ROOT / "tests/support"), "SOUND_TOKENS": "1536"}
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
