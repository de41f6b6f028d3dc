"""Run clang-tidy over all the sources of a build, skipping what passed before and has not changed."""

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


def merge(units: list[dict[str, str]], file: Path) -> dict[str, str]:
    """One unit for many, as most of clang-tidy's time goes into the library headers that each one repeats."""
    file.write_text("".join(f'#include "{unit["file"]}"\n' for unit in units))
    words = [word for unit in units for word in shlex.split(unit["command"])]
    flags = dict.fromkeys(word for word in words if word.startswith(("-D", "-I", "-std=")))
    command = shlex.join([words[0], *flags, "-o", os.devnull, "-c", str(file)])
    return {"directory": str(file.parent), "file": str(file), "command": command}


def units_of(build: Path, folder: Path) -> list[dict[str, str]]:
    """One for src/, one for tests/, and one for each benchmark."""
    units = json.loads((build / "compile_commands.json").read_text())
    # Of what CMake writes, only the unity files hold our code. The others are embedded data.
    units = [unit for unit in units if "/Unity/" in unit["file"] or build not in Path(unit["file"]).parents]
    by_top: dict[str, list[dict[str, str]]] = {}
    for unit in units:
        file = Path(unit["file"])
        by_top.setdefault(file.relative_to(build if build in file.parents else ROOT).parts[0], []).append(unit)
    return [merge(by_top[top], folder / f"{top}.cpp") for top in ("src", "tests")] + by_top["bench"]


def main() -> int:
    build, passed = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
    passed.mkdir(parents=True, exist_ok=True)
    folder = build / "tidy"
    folder.mkdir(exist_ok=True)
    units = units_of(build, folder)
    (folder / "compile_commands.json").write_text(json.dumps(units))
    settings = (ROOT / ".clang-tidy").read_bytes() + subprocess.check_output([TIDY, "--version"])

    def check(unit: dict[str, str]) -> bool:
        mark = passed / identity(unit, settings)
        if mark.exists():
            return True
        # The commands are GCC's, which has warnings that Clang does not know.
        options = ["--quiet", f"--config-file={ROOT / '.clang-tidy'}", "--extra-arg=-w"]
        result = subprocess.run([TIDY, "-p", folder, *options, unit["file"]], capture_output=True, text=True)
        if result.returncode == 0:
            mark.touch()
        else:
            print(result.stdout or result.stderr, flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(check, units))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
