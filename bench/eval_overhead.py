"""What scoring itself costs: evalbisect beside lm_eval, on all of GSM8K against a server that answers at once.

EVALBISECT_DATASETS=DIR bench/run eval_overhead.py
"""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from harness import BINARY, Evalbisect
from lm_eval_peer import lm_eval_command

CONCURRENCY = 64
ROUNDS = 5


def cost(tool: Evalbisect, command: list[str], env: dict[str, str]) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak MB. GNU time forks from a small process, so the peak is the command's own."""
    report = tool.dir / "time"
    start = time.perf_counter()
    child = tool.spawn(["time", "-o", report, "-f", "%U %S %M", *command], env)
    errors = child.communicate()[1]
    wall = time.perf_counter() - start
    if child.returncode != 0:
        sys.exit(errors)
    user, system, peak = map(float, report.read_text().split())
    return wall, user + system, peak / 1024


def compare(tool: Evalbisect, gsm8k: Path) -> None:
    url = tool.serve(questions=gsm8k / "test.jsonl", record="", accuracy=0.9)
    ours = [str(BINARY), "eval", "--url", url, "--concurrency", str(CONCURRENCY)]
    commands = {
        "evalbisect": (ours, {"EVALBISECT_DATASETS": str(gsm8k.parent)}),
        "lm_eval": lm_eval_command(tool.dir, gsm8k, url, concurrency=CONCURRENCY),
    }
    # They take turns, since a shared machine's speed drifts. The first round fills caches.
    rounds = [{name: cost(tool, *command) for name, command in commands.items()} for _ in range(ROUNDS + 1)][1:]
    medians = []
    for name in commands:
        medians.append([statistics.median(column) for column in zip(*(costs[name] for costs in rounds), strict=True)])
        print("{:<12}{:8.3f} s wall {:8.3f} s CPU {:6.1f} MB".format(name, *medians[-1]))
    print(
        "ratios: 1/{:.0f} wall, 1/{:.0f} CPU, 1/{:.1f} memory".format(*(b / a for a, b in zip(*medians, strict=True)))
    )


def gaps(tool: Evalbisect) -> None:
    """By the scripted servers' own clocks. Decode is slow to start, so that evalbisect has been polling for a while."""
    recipe = tool.recipe({"rules": [{"role": "decode", "then": {"start_delay": 6}}]}, topology={"mode": "1p1d"})
    starts, ends = [], []
    for _ in range(ROUNDS):
        tool.events_file.unlink(missing_ok=True)
        tool("run", recipe, code=0)
        ended = time.time()
        questions = [event["time"] for event in tool.events("post", "decode") if "How many" in event["body"]]
        starts.append(questions[0] - max(event["time"] for event in tool.events("listening")))
        ends.append(ended - questions[-1])
    print(
        f"last server ready to first question: at most {max(starts):.2f} s; "
        f"last answer to exit: at most {max(ends):.2f} s"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        tool = Evalbisect(Path(folder))
        try:
            compare(tool, Path(os.environ["EVALBISECT_DATASETS"]).resolve() / "gsm8k")
            gaps(tool)
        finally:
            tool.close()


if __name__ == "__main__":
    main()
