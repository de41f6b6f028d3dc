"""Drives the real evalbisect binary in a scratch folder."""

import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parents[2]
INPUTS = ROOT / "tests/inputs"
BINARY = Path(os.environ.get("EVALBISECT_BINARY", ROOT / "build/evalbisect")).resolve()
# Where scripts/test installs real programs.
CACHE = Path(
    os.environ.get("EVALBISECT_CACHE") or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "evalbisect")
)
# Where scripts/test puts the real GSM8K, if it can be had.
GSM8K = Path(os.environ.get("EVALBISECT_DATASETS") or CACHE / "datasets").resolve() / "gsm8k"
# Without the site module, Python starts in half the time.
ENGINE = [sys.executable, "-S", str(ROOT / "tests/support/scripted_engine.py")]


def write_questions(path: Path, count: int) -> Path:
    """Made-up sums, each with words of its own."""
    draw = random.Random(0)
    with path.open("w") as file:
        for _ in range(count):
            who, what, where = ("".join(draw.choices("abdefgiklmnoprtu", k=6)) for _ in range(3))
            a, b = draw.randrange(10, 900), draw.randrange(10, 900)
            question = f"{who.title()} has {a} {what} in {where} and gets {b}. How many {what} is that?"
            file.write(json.dumps({"question": question, "answer": f"{a} + {b} = {a + b}\n#### {a + b}"}) + "\n")
    return path


def wait_until(condition: Callable[[], Any], seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def read_lines(path: Path) -> list[dict[str, Any]]:
    """The finished lines of a JSON Lines file that may be growing, or missing."""
    return [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]] if path.exists() else []


def about(pid: int, entry: str) -> str:
    """A process's file in /proc, or nothing if it has just ended."""
    try:
        return Path(f"/proc/{pid}/{entry}").read_text()
    except OSError:
        return ""


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in changes.items():
        both_maps = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if both_maps else value
    return result


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self) -> Any:
        return json.loads(self.out)


class Evalbisect:
    """Call it with a command's arguments. Its store, cache and questions are in `dir`."""

    def __init__(self, folder: Path) -> None:
        self.dir = folder
        self.store = folder / "store"
        self.questions = write_questions(folder / "questions.jsonl", 1319)
        self.events_file = folder / "events.jsonl"
        inherited = ("PATH", "HOME", "ASAN_OPTIONS", "LSAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS")
        self.env = {name: os.environ[name] for name in inherited if name in os.environ} | {
            "EVALBISECT_STORE": str(self.store),
            "EVALBISECT_CACHE": str(folder / "cache"),
            "EVALBISECT_RUNTIME_DIR": str(folder / "runtime"),
            "EVALBISECT_GSM8K_URL": "http://127.0.0.1:1",  # No test may download it.
            "SCRIPTED_QUESTIONS": str(self.questions),
            "TEST_FOLDER": str(folder),  # Marks every process that this test starts.
        }
        self.children: list[subprocess.Popen[str]] = []

    def spawn(self, argv: list[Any], env: dict[str, str] | None = None, **options: Any) -> subprocess.Popen[str]:
        options = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "cwd": self.dir,
            **options,
        }
        child = subprocess.Popen([str(word) for word in argv], env=self.env | (env or {}), text=True, **options)
        self.children.append(child)
        return child

    def start(self, *args: Any, env: dict[str, str] | None = None, **options: Any) -> subprocess.Popen[str]:
        return self.spawn([BINARY, *args], env, **options)

    def __call__(
        self, *args: Any, code: int | None = None, env: dict[str, str] | None = None, timeout: float = 300
    ) -> Result:
        """Runs a command to its end, and checks the exit code if one is given."""
        child = self.start(*args, env=env)
        out, err = child.communicate(timeout=timeout)
        assert code in (None, child.returncode), f"exit {child.returncode}\n{out}\n{err}"
        return Result(child.returncode, out, err)

    def shell(self, command: str, code: int) -> Result:
        """Runs a command that evalbisect printed, as a user would paste it."""
        child = self.spawn(["sh", "-ec", command], {"PATH": f"{BINARY.parent}:{self.env['PATH']}"})
        out, err = child.communicate(timeout=300)
        assert child.returncode == code, f"{command}: exit {child.returncode}\n{out}\n{err}"
        return Result(code, out, err)

    def json(self, *args: Any, code: int = 0, env: dict[str, str] | None = None) -> Any:
        return self(*args, "--json", code=code, env=env).json

    def recipe(self, behaviour: dict[str, Any] | None = None, file: str = "recipe.yaml", **changes: Any) -> Path:
        """A recipe for the scripted engine: aggregated, 40 questions. `changes` are merged into it."""
        script = json.dumps({"record": str(self.events_file), **(behaviour or {})})
        recipe = {
            "name": Path(file).stem,
            "model": {"model": "tiny", "path": "/models/tiny"},
            "engine": {
                "serve": [*ENGINE, "--port", "${PORT}", "--behaviour", script],
                "flags": {"tp": "--tp", "dcp": "--dcp", "block_size": "--block-size"},
                "prefill": ["--role", "prefill"],
                "decode": ["--role", "decode"],
                "router": [*ENGINE, "--role", "router", "--port", "${PORT}", "--behaviour", script,
                           "--prefill", "${PREFILL_URL}", "--decode", "${DECODE_URL}"],
                "health": "/health",
                "takes_gpu_memory": False,
            },
            "topology": {"mode": "aggregated"},
            "eval": {"dataset": str(self.questions), "limit": 40, "concurrency": 8},
            "timeouts": {"startup": 60, "stall": 60},
        }  # fmt: skip
        path = self.dir / file
        path.write_text(yaml.safe_dump(merged(recipe, changes), sort_keys=False))
        return path

    def serve(self, *args: str, questions: Path | None = None, **behaviour: Any) -> str:
        """Starts a scripted server that lasts until the test ends, and gives its URL."""
        script = json.dumps({"record": str(self.events_file), **behaviour})
        env = {"SCRIPTED_QUESTIONS": str(questions or self.questions), "TEST_FOLDER": ""}
        server = self.spawn([*ENGINE, "--behaviour", script, *args], env)
        assert server.stdout
        return f"http://127.0.0.1:{server.stdout.readline().split()[-1]}"

    def stand_in_for_engines(self) -> None:
        """Puts the scripted engine on the PATH as vllm, vllm-router and python3, for the shipped recipes."""
        folder = self.dir / "bin"
        folder.mkdir(exist_ok=True)
        for name in ("vllm", "vllm-router", "python3"):
            (folder / name).write_text(f'#!/bin/sh\n[ "$1" = -c ] && exit\nexec {" ".join(ENGINE)} {name} "$@"\n')
            (folder / name).chmod(0o755)
        self.env["PATH"] = f"{folder}:{self.env['PATH']}"

    def events(self, kind: str, role: str | None = None) -> list[dict[str, Any]]:
        """What the scripted engines recorded: start, listening or post."""
        return [e for e in read_lines(self.events_file) if e["event"] == kind and role in (None, e["role"])]

    def survivors(self) -> list[int]:
        """The processes, at any depth, that this test's commands started and that still run."""
        marker = f"TEST_FOLDER={self.dir}\0".encode()
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            try:
                if marker in (entry / "environ").read_bytes():
                    found.append(int(entry.name))
            except OSError:
                continue
        return found

    def named(self, name: str) -> list[int]:
        """The survivors with this process name."""
        return [pid for pid in self.survivors() if about(pid, "comm") == name + "\n"]

    def close(self) -> None:
        for child in self.children:
            child.kill()
            child.wait()
            for stream in (child.stdout, child.stderr):
                if stream:
                    stream.close()


class Repo:
    """A throwaway git repository."""

    def __init__(self, folder: Path) -> None:
        self.dir = folder
        folder.mkdir()
        self.git("init", "-q", "-b", "main")

    def git(self, *args: str) -> str:
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        return subprocess.check_output(["git", *identity, *args], cwd=self.dir, text=True).strip()

    def commit(self, subject: str, files: dict[str, Any] | None = None) -> str:
        """Files that are not text are written as JSON."""
        for name, content in (files or {}).items():
            (self.dir / name).parent.mkdir(parents=True, exist_ok=True)
            (self.dir / name).write_text(content if isinstance(content, str) else json.dumps(content))
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", subject)
        return self.git("rev-parse", "HEAD")
