"""The packages do the main job outside the checkout."""

import shutil
import subprocess
from pathlib import Path

import pytest
from daemons import output, require
from harness import BINARY, ROOT, Evalbisect, read_lines


def test_the_debian_package_and_the_tarball(evalbisect: Evalbisect, tmp_path: Path) -> None:
    if BINARY != ROOT / "build/evalbisect":
        pytest.skip("the packages are made of build/evalbisect")
    made = subprocess.run([ROOT / "scripts/package", tmp_path], text=True, capture_output=True)
    assert made.returncode == 0, made.stderr
    (deb,), (tarball,) = tmp_path.glob("*.deb"), tmp_path.glob("*.tar.gz")
    assert "libgit2" in output("dpkg-deb", "--field", deb, "Depends")
    output("dpkg-deb", "--extract", deb, tmp_path / "deb")
    root = tmp_path / "another system"
    root.mkdir()
    output("tar", "-C", root, "--strip-components=1", "-xf", tarball)
    (tmp_path / "link").symlink_to(root / "bin/evalbisect")

    recipe = evalbisect.recipe(topology={"mode": "1p1d"}, gate={"min_accuracy": 1})
    for program, prefix in [(tmp_path / "deb/usr/bin/evalbisect", tmp_path / "deb/usr"), (tmp_path / "link", root)]:
        for arguments in (["run", recipe], ["plan", prefix / "share/evalbisect/recipes/qwen3-8b-1p1d.yaml"]):
            child = evalbisect.spawn([program, *arguments])
            assert (child.communicate(), child.returncode)[1] == 0
        assert output(program, "--version") == output(BINARY, "--version")
    assert not any("LD_" in name for event in evalbisect.events("start") for name in event["env"])

    # A system with no library at all: only a static shell.
    require("busybox")
    for name in ("sh", "readlink"):
        shutil.copy(shutil.which("busybox") or "", root / "bin" / name)
    shutil.copy(evalbisect.questions, root)
    url = evalbisect.serve().replace("127.0.0.1", "localhost")
    output("chroot", root, "/bin/evalbisect", "eval", "--url", url, "--dataset", "/questions.jsonl", "--limit", 5)
    assert [answer["correct"] for answer in read_lines(next(root.glob(".evalbisect/runs/*/answers.jsonl")))] == [
        True
    ] * 5
