"""Times `evalbisect bisect` beside `git bisect run` with lm_eval, from start to answer, on the scripted engine.

Builds, launches and replies are sleeps, so the races run side by side. Start it through bench/bisect_race.
There are 64 commits and one seed, and one commit in four needs a build. Git is given the ideal floor, and checks no
end. Compare with its sleeps alone: its wall time includes lm_eval's CPU time, which real builds would dwarf. Times vary
with the machine's load; one race took 322 s in one run and 475 s in another.
"""

import argparse
import importlib.util
import json
import random
import shlex
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from harness import ENGINE, Evalbisect, Repo, write_questions
from histories import GARBAGE, HEALTHY, bisect_arguments, grow

QUESTIONS = 1319
CONCURRENCY = 32
# On the scripted engine, two probes at once stand for two nodes.
CONTESTANTS = ["evalbisect --jobs 2", "evalbisect", "git"]


@dataclass
class Race:
    name: str
    fault: dict[str, Any]
    floor: float  # For git: half-way between the two sides. evalbisect is given none.
    build: float  # Seconds, as are the next two.
    launch: float
    evaluation: float
    compiled_every: int = 4  # One commit in so many changes the build's inputs.

    @property
    def delay(self) -> float:
        return self.evaluation * CONCURRENCY / QUESTIONS


RACES = [
    Race("evaluation dominates, collapse", GARBAGE, 0.46, 2, 2, 50),
    Race("evaluation dominates, 5-point drop", {"accuracy": 0.87}, 0.895, 2, 2, 50),
    Race("building dominates, collapse", GARBAGE, 0.46, 40, 15, 5),
    Race("the same, every commit needs a build", GARBAGE, 0.46, 40, 15, 5, compiled_every=1),
]

# What an engineer would give to `git bisect run`. make skips the build when it can, as evalbisect does.
STEP = """
make -s || exit 125
rm -rf ../results ../server.log
{serve} --behaviour engine.json > ../server.log &
trap "kill $!" EXIT
until grep -qs listening ../server.log; do sleep 0.05; done
port=$(grep -o '[0-9]*$' ../server.log)
{python} -m lm_eval --model local-completions --tasks ../task.yaml --output_path ../results --model_args \\
  model=scripted,tokenizer_backend=none,tokenized_requests=False,num_concurrent={concurrency},\\
base_url=http://127.0.0.1:$port/v1/completions > ../lm_eval.log 2>&1 || exit 255
{python} -S -c 'import json, sys
sys.exit(json.load(open(sys.argv[1]))["results"]["sums"]["exact_match,flexible-extract"] < {floor})' ../results/*/*.json
"""


def lay_out(folder: Path, race: Race, count: int, culprit: int) -> tuple[Evalbisect, Repo, list[str]]:
    tool = Evalbisect(folder)
    write_questions(folder / "shots.jsonl", 50)
    repo = Repo(folder / "engine")
    makefile = f'kernel.o: kernel.c\n\techo x >> "$$TEST_FOLDER/builds"; sleep {race.build}; pwd > $@\n'
    timing = {"start_delay": race.launch, "delay": race.delay, "record": str(tool.events_file)}

    def files(n: int) -> dict[str, Any]:
        behaviour = timing | (race.fault if n >= culprit else HEALTHY)
        return {"Makefile": makefile, "kernel.c": str(n // race.compiled_every), "engine.json": behaviour}

    return tool, repo, grow(repo, count, files)


def with_evalbisect(tool: Evalbisect, repo: Repo, commits: list[str], race: Race, options: list[str]) -> str:
    recipe = tool.recipe(
        flags=["--behaviour", "${SOURCE}/engine.json"],
        build={"command": "make -s", "inputs": ["kernel.c", "Makefile"]},
        eval={"limit": QUESTIONS, "concurrency": CONCURRENCY, "shots_from": "shots.jsonl"},
        timeouts={"startup": 600, "stall": 600},
    )
    return str(tool(*bisect_arguments(recipe, repo, commits), *options, "--json", timeout=7200).json["culprit"])


def with_git(tool: Evalbisect, repo: Repo, commits: list[str], race: Race) -> str:
    package = importlib.util.find_spec("lm_eval")
    assert package and package.origin
    task = yaml.safe_load((Path(package.origin).parent / "tasks/gsm8k/gsm8k.yaml").read_text())
    files = {"train": str(tool.dir / "shots.jsonl"), "test": str(tool.questions)}
    task |= {"task": "sums", "dataset_path": "json", "dataset_name": None, "dataset_kwargs": {"data_files": files}}
    (tool.dir / "task.yaml").write_text(yaml.safe_dump(task))
    step = STEP.format(serve=shlex.join(ENGINE), python=sys.executable, concurrency=CONCURRENCY, floor=race.floor)
    (tool.dir / "step.sh").write_text(step)
    repo.git("bisect", "start", commits[-1], commits[0])
    offline = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "HF_HOME": str(tool.dir / "hf")}
    # Linux shares out a busy CPU by session, and evalbisect's processes have sessions of their own.
    git = tool.spawn(["git", "bisect", "run", "sh", "../step.sh"], offline, cwd=repo.dir, start_new_session=True)
    output = git.communicate()
    assert git.returncode == 0, (output, (tool.dir / "lm_eval.log").read_text())
    return repo.git("rev-parse", "refs/bisect/bad")


def run(race: Race, contestant: str, count: int, culprit: int) -> str:
    """One row of the table."""
    with tempfile.TemporaryDirectory() as folder:
        tool, repo, commits = lay_out(Path(folder), race, count, culprit)
        start = time.monotonic()
        if contestant == "git":
            found = with_git(tool, repo, commits, race)
        else:
            found = with_evalbisect(tool, repo, commits, race, contestant.split()[1:])
        seconds = time.monotonic() - start
        builds = len((tool.dir / "builds").read_text().split())
        launches = len(tool.events("start"))
        requests = sum(event["path"] == "/v1/completions" for event in tool.events("post"))
    sleeps = builds * race.build + launches * race.launch + requests * race.delay / CONCURRENCY
    cells = [race.name, contestant, json.dumps(found == commits[culprit]), builds, launches]
    return "| " + " | ".join(map(str, [*cells, f"{requests:,}", round(sleeps), round(seconds)])) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commits", type=int, default=64)
    parser.add_argument("--seed", type=int, default=1, help="places the culprit")
    parser.add_argument("--only", choices=["evalbisect", "git"])
    args = parser.parse_args()
    culprit = random.Random(args.seed).randint(1, args.commits)
    sides = [side for side in CONTESTANTS if args.only in (None, side.split()[0])]
    print(f"The culprit is commit {culprit} of {args.commits}.\n")
    print("| race | tool | right | builds begun | launches | requests | sleeps, s | wall, s |")
    print("|" + " --- |" * 8, flush=True)
    with ThreadPoolExecutor(len(RACES) * len(sides)) as pool:
        for row in [pool.submit(run, race, side, args.commits, culprit) for race in RACES for side in sides]:
            print(row.result(), flush=True)


if __name__ == "__main__":
    main()
