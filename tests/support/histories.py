"""Git histories in which a tracked file tells the scripted engine how to behave."""

import json
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import Evalbisect, Repo, merged

HEALTHY = {"accuracy": 0.92}
GARBAGE = {"garbage": "salad"}


def grow(
    repo: Repo,
    count: int,
    files: Callable[[int], dict[str, Any]],
    subject: Callable[[int], str] = "change {}".format,
) -> list[str]:
    """Makes commits 0 to `count` on main, each with exactly `files(n)`. What is not text is written as JSON."""
    stream = ""
    for n in range(count + 1):
        stream += f"commit refs/heads/main\ncommitter t <t@example.invalid> {1700000000 + n} +0000\n"
        stream += f"data {len(subject(n).encode())}\n{subject(n)}\ndeleteall\n"
        for name, content in files(n).items():
            text = content if isinstance(content, str) else json.dumps(content)
            stream += f"M 644 inline {name}\ndata {len(text.encode())}\n{text}\n"
    subprocess.run(["git", "fast-import", "--quiet"], input=stream.encode(), cwd=repo.dir, check=True)
    repo.git("reset", "-q", "--hard")
    return repo.git("rev-list", "--reverse", "main").split()


def behaving(repo: Repo, count: int, changes: dict[int, dict[str, Any]]) -> list[str]:
    """A history whose engine.json is healthy, and from each commit in `changes` on is what that gives."""
    steps = {0: HEALTHY} | changes
    return grow(repo, count, lambda n: {"engine.json": steps[max(k for k in steps if k <= n)]})


def source_recipe(tool: Evalbisect, reads: str = "${SOURCE}/engine.json", **changes: Any) -> Path:
    """A recipe whose engine takes its behaviour from the file `reads`."""
    base = {"flags": ["--behaviour", reads], "env": {"AT": "${COMMIT:-}"}, "eval": {"limit": 120, "concurrency": 4}}
    return tool.recipe(**merged(base, changes))


def bisect_arguments(recipe: Path, repo: Repo, commits: list[str]) -> list[Any]:
    return ["bisect", recipe, "--repo", repo.dir, "--good", commits[0], "--bad", commits[-1]]


def launched(tool: Evalbisect, commits: list[str], role: str = "server") -> list[int]:
    """The commits that engines were started at, by number, in order."""
    return [commits.index(event["env"]["AT"]) for event in tool.events("start", role)]
