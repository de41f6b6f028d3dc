"""The generated reference is current, and completion works in the real shells."""

import os
import pty
import runpy
import select
import shutil
import signal
from pathlib import Path

import pytest
from harness import BINARY, ROOT, Evalbisect

# What is typed before Tab, and the words that the command gets once an X has followed it.
TYPING = {
    "bis": "bisect X",
    "import gi": "import github X",
    "run --no-b": "run --no-baseline X",
    "run --vendor a": "run --vendor amd X",
    "run --vendor=n": "run --vendor=nvidia X",
    "run my-r": "run my-recipe.yaml X",
    "run --models=my-r": "run --models=my-recipe.yaml X",
    "group --repo my-": "group --repo my-engine/X",
    "run --set eval.conc": "run --set eval.concurrency=X",
    "run --set topo": "run --set topology.X",
    "run --set eval.order=sh": "run --set eval.order=shuffled X",
    "compare latest 2027": "compare latest 20270101-000000-abcdef X",
}
SHELLS = {
    "bash": (["bash", "--norc", "-i"], "source ./script"),
    "zsh": (["zsh", "-f", "-i"], "autoload -U compinit; compinit -uD; source ./script"),
    "zsh, from fpath": (["zsh", "-f", "-i"], "cp script _evalbisect; fpath+=$PWD; autoload -U compinit; compinit -uD"),
    "fish": (["fish", "--no-config", "--private", "-i"], "set fish_autosuggestion_enabled 0; source ./script"),
}


def test_the_reference_is_current() -> None:
    for page, text in runpy.run_path(str(ROOT / "scripts/reference.py"))["pages"](BINARY).items():
        assert page.read_text() == text, "run scripts/reference.py"


def read_until(keyboard: int, file: Path, lines: int) -> None:
    """Takes the shell's output until the file is this long."""
    shown = b""
    for _ in range(1500):
        if file.exists() and file.read_text().count("\n") >= lines:
            return
        if select.select([keyboard], [], [], 0.02)[0]:
            shown += os.read(keyboard, 65536)
    pytest.fail(f"the shell did not finish: {shown!r}")


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes(evalbisect: Evalbisect, shell: str) -> None:
    argv, load = SHELLS[shell]
    if not shutil.which(argv[0]):
        pytest.skip(f"{argv[0]} is not installed")
    home, got = evalbisect.dir, evalbisect.dir / "got"
    (home / "script").write_text(evalbisect("completion", argv[0], code=0).out)
    (home / "my-recipe.yaml").touch()
    for folder in ("my-engine", "bin", "store/runs/20270101-000000-abcdef", "store/runs/2027;touch planted"):
        (home / folder).mkdir(parents=True)
    # It completes as the real program does, and only records any other command.
    (home / "bin/evalbisect").write_text(f'#!/bin/sh\n[ "$1" = complete ] && exec {BINARY} "$@"\necho "$*" >>{got}\n')
    (home / "bin/evalbisect").chmod(0o755)
    keyboard, terminal = pty.openpty()
    env = {"PATH": f"{home}/bin:{evalbisect.env['PATH']}", "HOME": str(home), "TERM": "vt100", "LANG": "C.UTF-8"}
    child = evalbisect.spawn(["setsid", "--ctty", *argv], env, stdin=terminal, stdout=terminal, stderr=terminal)
    for count, keys in enumerate([f"{load}; evalbisect ready", *(f"evalbisect {typed}\tX" for typed in TYPING)], 1):
        os.write(keyboard, f"{keys}\n".encode())
        read_until(keyboard, got, count)
    child.send_signal(signal.SIGHUP)
    os.close(keyboard)
    os.close(terminal)
    assert got.read_text().splitlines() == ["ready", *TYPING.values()]
