"""Run clang-tidy over every translation unit of a build, skipping those that passed before and have not changed."""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TIDY = "clang-tidy-19"


def identity(unit: dict[str, str], settings: bytes) -> str:
    """A hash of all that clang-tidy would read of this project, wherever it is checked out."""
    words = shlex.split(unit["command"])
    output = words.index("-o")
    listing = subprocess.check_output([*words[:output], *words[output + 2 :], "-MM"], cwd=unit["directory"], text=True)
    files = [Path(unit["directory"], name) for name in shlex.split(listing.replace("\\\n", " "))[1:]]
    content = b"\0".join([settings, unit["command"].encode(), *(file.read_bytes() for file in files)])
    return hashlib.sha256(content.replace(bytes(ROOT), b"")).hexdigest()


def main() -> int:
    build, passed = Path(sys.argv[1]), Path(sys.argv[2])
    passed.mkdir(parents=True, exist_ok=True)
    settings = (ROOT / ".clang-tidy").read_bytes() + subprocess.check_output([TIDY, "--version"])

    def check(unit: dict[str, str]) -> bool:
        mark = passed / identity(unit, settings)
        if mark.exists():
            return True
        # The commands are GCC's, which has warnings that Clang does not know.
        options = ["--quiet", f"--config-file={ROOT / '.clang-tidy'}", "--extra-arg=-w"]
        result = subprocess.run([TIDY, "-p", build, *options, unit["file"]], capture_output=True, text=True)
        if result.returncode == 0:
            mark.touch()
        else:
            print(result.stdout or result.stderr, flush=True)
        return result.returncode == 0

    # Of what CMake writes, only the unity files hold our code. The others are embedded data.
    units = json.loads((build / "compile_commands.json").read_text())
    units = [unit for unit in units if "/Unity/" in unit["file"] or build.resolve() not in Path(unit["file"]).parents]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(check, units))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
