"""Times `group` on a large history and `import` on large logs, beside git and grep.

Usage: python3 bench/history_speed.py [EVALBISECT]    (default: build/evalbisect, a release build)
Exits 1 if a target is missed. Every figure is the fastest of three runs, with warm files.
"""

import json
import random
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

# A child's peak memory starts at its parent's, so a fresh, small Python starts each command.
MEASURE = """
import os, sys, time
start = time.perf_counter()
_, status, use = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - start, use.ru_utime + use.ru_stime, use.ru_maxrss * 1024 / 1e6, file=sys.stderr)
sys.exit(status != 0)
"""


@dataclass(order=True)
class Cost:
    wall: float
    cpu: float
    megabytes: float


def measure(label: str, argv: list[str | Path], output: Path, fresh: Path | None = None) -> Cost:
    costs = []
    for _ in range(3):
        if fresh:
            shutil.rmtree(fresh, ignore_errors=True)
        with output.open("wb") as out:
            command = [sys.executable, "-S", "-c", MEASURE, *argv]
            done = subprocess.run(command, stdout=out, stderr=subprocess.PIPE, text=True, check=True)
        costs.append(Cost(*map(float, done.stderr.splitlines()[-1].split())))
    best = min(costs)
    print(f"| {label} | {best.wall:.2f} s | {best.cpu:.2f} s | {best.megabytes:.0f} MB |", flush=True)
    return best


def make_repository(path: Path, commits: int) -> list[str]:
    subprocess.run(["git", "init", "-q", "--bare", "-b", "main", path], check=True)
    stream = []
    for n in range(commits):
        message = f"Change part {n % 400} of the engine (#{n})\n\nSigned-off-by: A Developer <dev@example.com>\n"
        stream.append(
            f"commit refs/heads/main\ncommitter A Developer <dev@example.com> {1_600_000_000 + n} +0000\n"
            f"data {len(message)}\n{message}M 644 inline d{n % 20}/f{n // 20 % 20}.py\ndata {len(str(n))}\n{n}\n"
        )
    subprocess.run(["git", "-C", path, "fast-import", "--quiet"], input="".join(stream), text=True, check=True)
    return subprocess.check_output(["git", "-C", path, "rev-list", "--reverse", "main"], text=True).split()


def write_results(path: Path, commits: list[str], tests: int) -> None:
    """1,000 results a test, each its own job on a random base. One test in 20 regresses, and one in 5 is flaky."""
    dice = random.Random(1)
    with path.open("w") as out:
        out.write("base,test,result,job,runner,image,accuracy,url\n")
        for job in range(tests * 1000):
            test, at = job % tests, dice.randrange(len(commits))
            failed = at > len(commits) * 0.7 if test % 20 == 0 else test % 5 == 1 and dice.random() < 0.1
            accuracy = 0.005 if failed else dice.gauss(0.9, 0.01)
            out.write(
                f"{commits[at]},test/test_{test}.py,{'fail' if failed else 'pass'},{job},gpu-{dice.randrange(50)},"
                f"image-{at * 7 // len(commits)},{accuracy:.3f},https://ci.example.com/runs/{job}\n"
            )


def time_group(program: str, scratch: Path, commits: int) -> Cost:
    repo, table, store, out = (scratch / f"{name}{commits}" for name in ("repo", "table", "store", "out"))
    write_results(table, make_repository(repo, commits), commits // 100)
    size = f"{commits * 10:,} results, {commits:,} commits"
    measure(f"`import` of a CSV, {commits * 10:,} rows", [program, "import", table, "--store", store], out, store)
    measure(
        f"`git rev-list --first-parent`, {commits:,} commits",
        ["git", "-C", repo, "rev-list", "--first-parent", "main"],
        out,
    )
    group: list[str | Path] = [program, "group", "--repo", repo, "--store", store]
    measure(f"`group`, {size}", group, out)
    cost = measure(f"`group --json`, {size}", [*group, "--json"], out)
    print(dict(Counter(test["verdict"] for test in json.loads(out.read_text())["tests"])), file=sys.stderr)
    return cost


def write_log(path: Path, megabytes: int) -> None:
    """A GitHub job's log: a server's chatter, some of it coloured, with progress bars, tracebacks and scores."""
    lines = [
        *["[2026-10-27 08:15:02 TP0] Decode batch. #running-req: 64, #token: 51234, gen throughput (token/s): 1834.5"]
        * 60,
        *['\x1b[32mINFO\x1b[0m:     127.0.0.1:51234 - "POST /generate HTTP/1.1" 200 OK'] * 30,
        *[" 45%|████▌     | 90/200 [00:05<00:06, 17.3it/s]\r 46%|████▌     | 92/200 [00:05<00:06, 17.4it/s]"] * 7,
        '  File "/checkout/python/engine/scheduler.py", line 120, in event_loop',
        "RuntimeError: the peer closed the connection",
        "Accuracy: 0.935",
    ]
    block = "".join(f"2026-10-27T08:15:02.1234567Z {line}\n" for line in lines).encode()
    with path.open("wb") as out:
        while out.tell() < megabytes * 1e6:
            out.write(block)


def time_log(program: str, scratch: Path, megabytes: int) -> Cost:
    log, store, out = scratch / "job.log", scratch / "logs", scratch / "out"
    write_log(log, megabytes)
    measure(
        f"`grep -cE` for verdicts and scores, {megabytes} MB",
        ["grep", "-cE", "Accuracy: |FAILED|PASSED|Error: ", log],
        out,
    )
    return measure(
        f"`import` of a log, {megabytes} MB", [program, "import", log, "--base", "abcd", "--store", store], out, store
    )


def main() -> int:
    program = sys.argv[1] if len(sys.argv) > 1 else "build/evalbisect"
    print("| | wall | CPU | peak memory |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        tenth, whole = (time_group(program, Path(folder), commits) for commits in (10_000, 100_000))
        short, long = (time_log(program, Path(folder), megabytes) for megabytes in (50, 500))
    targets = {
        "group in under 3 s and 500 MB": whole.wall < 3 and whole.megabytes < 500,
        "a tenth in about a tenth of the time": 5 < whole.cpu / tenth.cpu < 15,
        "logs at 100 MB/s or more": 500 / long.wall >= 100,
        "logs in constant memory": long.megabytes < short.megabytes + 2,
    }
    for target, met in targets.items():
        print(f"{'met' if met else 'MISSED'}: {target}")
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
