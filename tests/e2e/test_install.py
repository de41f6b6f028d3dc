"""The packages, and a build from a clone, do the main job outside the checkout."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from daemons import output, require
from harness import BINARY, ROOT, Evalbisect, Repo, read_lines
from histories import GARBAGE, behaving, source_recipe

pytestmark = pytest.mark.skipif(BINARY != ROOT / "build/evalbisect", reason="these reuse the work of build/")
COMPLETIONS = [
    "bash-completion/completions/evalbisect",
    "zsh/vendor-completions/_evalbisect",
    "fish/vendor_completions.d/evalbisect.fish",
]


def finds_a_culprit(tool: Evalbisect, program: Path, repo: Repo, commits: list[str]) -> None:
    """A green night, and then a red one that is bisected."""
    recipe = source_recipe(tool, file="nightly.yaml", eval={"limit": 24}, gate={"min_accuracy": 0.5})
    nightly = [program, "nightly", recipe, "--repo", repo.dir, "--store", "nights", "--bisect", "--commit"]
    for commit, code in [(commits[0], 0), (commits[3], 1)]:
        child = tool.spawn([*nightly, commit])
        out, err = child.communicate(timeout=300)
        assert child.returncode == code, err
    assert f"Culprit: {commits[2][:10]}" in out
    shutil.rmtree(tool.dir / "nights")


def test_a_clone_builds_and_installs(evalbisect: Evalbisect, repo: Repo, tmp_path: Path) -> None:
    if not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    clone = tmp_path / "clone"
    output("git", "clone", "-q", f"file://{ROOT}", clone)
    # With the options of scripts/test, ccache has every file that is committed.
    options = ["-G", "Ninja", "-DCMAKE_UNITY_BUILD=ON", "-DEVALBISECT_WERROR=ON"]
    subprocess.run(["cmake", "-S", clone, "-B", clone / "build", *options], check=True)
    subprocess.run(["cmake", "--build", clone / "build", "--parallel", str(os.cpu_count())], check=True)
    output("cmake", "--install", clone / "build", "--prefix", tmp_path / "local")
    shutil.rmtree(clone)
    finds_a_culprit(evalbisect, tmp_path / "local/bin/evalbisect", repo, behaving(repo, 3, {2: GARBAGE}))


def test_the_debian_package_and_the_tarball(evalbisect: Evalbisect, repo: Repo, tmp_path: Path) -> None:
    commits = behaving(repo, 3, {2: GARBAGE})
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
        assert all((prefix / "share" / name).is_file() for name in COMPLETIONS)
        finds_a_culprit(evalbisect, program, repo, commits)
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
