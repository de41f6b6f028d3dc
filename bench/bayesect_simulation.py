"""Runs git_bayesect's own search on the faults of bisect_simulation.cpp, and prints a Markdown table.

It gets its default priors and confidence, full evaluations, and the same best threshold as git bisect.
Usage: bench/bayesect_simulation [TRIALS [SEED]]
"""

import importlib
import sys
from dataclasses import dataclass
from typing import Any

# Imported by name: they live in this benchmark's own environment, which the type checker does not see.
np: Any = importlib.import_module("numpy")
git_bayesect: Any = importlib.import_module("git_bayesect")

COMMITS = 256
CONFIDENCE = 0.95
LAUNCH_BUDGET = 150
TAU = 0.006
CHANCES = np.concatenate([np.full(1130, 0.998), np.full(69, 0.01), 0.1 + 0.89 * (np.arange(120) + 0.5) / 120])
ACCURACY = float(CHANCES.mean())


@dataclass(frozen=True)
class Fault:
    name: str
    drop: float
    rate: float = 1.0


FAULTS = [
    Fault("steady collapse", 0.9),
    Fault("5-point drop", 0.05),
    Fault("3-point drop", 0.03),
    Fault("2-point drop", 0.02),
    Fault("collapse in half of the launches", 0.9, rate=0.5),
    Fault("no fault", 0.03, rate=0.0),
]


def score(drop: float, random: Any) -> float:
    shift = TAU * random.normal()
    chances = CHANCES * (1 - shift / ACCURACY) if shift >= 0 else CHANCES - (1 - CHANCES) * shift / (1 - ACCURACY)
    return float((random.random(len(CHANCES)) < chances * (1 - drop / ACCURACY)).mean())


def bisect(fault: Fault, culprit: int, random: Any) -> tuple[int | None, int]:
    """The loop of `git bayesect run`. Returns the commit that it names, if any, and its launches."""
    bisector = git_bayesect.Bisector(np.ones(COMMITS + 1))  # Index 0 is the newest commit.
    for launches in range(1, LAUNCH_BUDGET + 1):
        index = bisector.select()
        strikes = COMMITS - index >= culprit and random.random() < fault.rate
        bisector.record(index, score(fault.drop if strikes else 0.0, random) < ACCURACY - fault.drop / 2)
        if bisector.distribution.max() >= CONFIDENCE:
            return COMMITS - int(bisector.distribution.argmax()), launches
    return None, LAUNCH_BUDGET


def main() -> None:
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else 400
    random = np.random.default_rng(int(sys.argv[2]) if len(sys.argv) > 2 else 1)
    print(f"Mean launches / mean questions / % right, over {trials} trials.\n")
    print("| fault | git_bayesect | % wrongly blamed |\n|---|---|---|")
    for fault in FAULTS:
        launches = right = wrong = 0
        for _ in range(trials):
            culprit = int(random.integers(1, COMMITS + 1))
            named, used = bisect(fault, culprit, random)
            if named == 0:  # The good end itself: no commit of the range is blamed.
                named = None
            truth = culprit if fault.rate > 0 else None
            launches += used
            right += named == truth
            wrong += named is not None and named != truth
        cell = f"{launches / trials:.1f} / {launches * len(CHANCES) / trials:.0f} / {100 * right / trials:.1f}"
        print(f"| {fault.name} | {cell} | {100 * wrong / trials:.1f} |", flush=True)


if __name__ == "__main__":
    main()
