"""enroot as the container runtime of a real Slurm cluster. enroot itself is a stand-in."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import daemons
import pytest
from fake_gpus import fake_tool
from harness import ROOT, Evalbisect, Repo, about, merged, wait_until

ROLES = {role: {"flags": ["--host", "${HOST}"]} for role in ("server", "prefill", "decode", "router")}
IMAGE = "registry.invalid/engine:nightly"


@pytest.fixture
def registry(evalbisect: Evalbisect) -> Iterator[Path]:
    """The file that IMAGE is imported from."""
    daemons.require("unshare")
    for runtime in ("docker", "podman"):
        fake_tool(evalbisect, runtime, "exit 127")
    fake_tool(evalbisect, "enroot", f'exec {sys.executable} -S {ROOT}/tests/support/fake_enroot.py "$@"')
    data = evalbisect.dir / "containers"
    evalbisect.env |= {"ENROOT_DATA_PATH": str(data), "REGISTRY": str(evalbisect.dir)}
    evalbisect.events_file.touch()
    file = evalbisect.dir / "registry.invalid#engine:nightly"
    daemons.write_image(file, {})
    yield file
    wait_until(lambda: not list(data.glob("*")))


def recipe_in(evalbisect: Evalbisect, behaviour: dict[str, Any] | None = None, **changes: Any) -> Path:
    defaults = {"image": IMAGE, "runner": {"mounts": daemons.image_mounts(evalbisect)},
                "env": {name: "${" + name + "}" for name in ("TEST_FOLDER", "SCRIPTED_QUESTIONS")},
                "flags": ["--behaviour", "/behaviour.json"], "eval": {"limit": 4},
                "gate": {"min_accuracy": 0.5}}  # fmt: skip
    return evalbisect.recipe(behaviour, **merged(defaults, changes))


def test_two_nodes_run_one_import_and_a_moved_tag_is_imported_again(evalbisect: Evalbisect, registry: Path) -> None:
    env = {"FROM_IMAGE": None, "AWKWARD": "'a'\n\"b\" $c"}
    recipe = recipe_in(evalbisect, topology={"mode": "1p1d"}, roles=ROLES, env=env)
    with daemons.slurm(evalbisect):
        run = evalbisect.json("run", recipe, "--set", "runner.slurm=true")
    (imported,) = evalbisect.dir.glob("cache/images/*.sqsh")
    assert (run["surroundings"]["host"], run["surroundings"]["image_digest"]) == ("n1, n2", f"sha256:{imported.stem}")
    seen = evalbisect.events("start", "decode")[0]["env"]
    assert (seen.get("FROM_IMAGE"), seen["AWKWARD"]) == (None, env["AWKWARD"])
    daemons.write_image(registry, {"garbage": "salad"})
    evalbisect("run", recipe_in(evalbisect), code=1)
    evalbisect("run", recipe_in(evalbisect), "--set", "image=registry.invalid/engine:none", code=125)


def test_a_squash_file_builds_and_serves_and_its_faults_are_told_apart(
    evalbisect: Evalbisect, registry: Path, repo: Repo
) -> None:
    file = str(shutil.copy(registry, evalbisect.dir / "engine.sqsh"))
    repo.commit("first")
    build = {"command": "git log -1 && cp /behaviour.json built.json"}
    recipe = recipe_in(evalbisect, image=file, build=build, flags=["--behaviour", "${SOURCE}/built.json"])
    evalbisect("run", recipe, "--repo", repo.dir, code=0)
    assert (
        evalbisect.json("run", recipe_in(evalbisect, {"start_exit": 1}, image=file), code=1)["outcome"]
        == "startup_failed"
    )
    missing = recipe_in(evalbisect, image=file, engine={"serve": ["no-such-engine"]})
    assert "the image lacks its program" in evalbisect.json("run", missing, code=125)["reason"]
    Path(file).write_text("damaged")
    assert (
        "enroot exited with status 125" in evalbisect.json("run", recipe_in(evalbisect, image=file), code=125)["reason"]
    )


def test_kill_9_leaves_no_container(evalbisect: Evalbisect, registry: Path) -> None:
    recipe = recipe_in(evalbisect, {"hang_after": 0, "stubborn_worker": True}, env={"HF_TOKEN": "hf_verysecret"})
    child = evalbisect.start("run", recipe)
    wait_until(lambda: evalbisect.events("listening") or child.poll() is not None)
    assert evalbisect.events("start")[0]["env"]["HF_TOKEN"] == "hf_verysecret"
    assert not any("hf_verysecret" in about(pid, "cmdline") for pid in evalbisect.survivors())
    child.kill()
