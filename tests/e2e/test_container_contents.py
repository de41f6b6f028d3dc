"""What real programs find inside a container of real Podman."""

import json
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import daemons
import pytest
from daemons import Podman
from fake_gpus import amd_sysfs, fake_tool
from harness import ENGINE, Evalbisect, Repo, merged
from hub import MODEL, hub

IMAGE = "localhost/engine:nightly"
DOWNLOAD = f"import huggingface_hub as h; print(h.hf_hub_download('{MODEL}', 'config.json'))"


@pytest.fixture
def podman(evalbisect: Evalbisect) -> Iterator[Podman]:
    with daemons.podman(evalbisect) as runtime:
        runtime.image(IMAGE, {})
        yield runtime


def recipe_that_first(evalbisect: Evalbisect, podman: Podman, code: str, **changes: Any) -> Path:
    """Its servers run this Python before they serve."""
    script = f"import os, sys\n{code}\nsys.stdout.flush()\nos.execv(sys.argv[1], sys.argv[1:])"
    record = json.dumps({"record": str(evalbisect.events_file)})
    defaults = {
        "image": IMAGE,
        "runner": podman.runner,
        "engine": {"serve": [sys.executable, "-c", script, *ENGINE, "--port", "${PORT}", "--behaviour", record]},
        "env": {name: "${" + name + "}" for name in ("TEST_FOLDER", "SCRIPTED_QUESTIONS")},
        "eval": {"limit": 2},
    }
    return evalbisect.recipe(**merged(defaults, changes))


def give_amd_gpus(evalbisect: Evalbisect, podman: Podman, count: int) -> None:
    """This machine has no such devices, so Podman gets every argument but those."""
    amd_sysfs(evalbisect, [283] * count)
    script = f"""for word; do shift; [ "$word" = --device ] || [ "$last" = --device ] || set -- "$@" "$word"; last=$word
        done; exec {shutil.which("podman")} "$@" """
    fake_tool(evalbisect, "podman", script)
    podman.runner["gpus"] = True


def test_a_snapshots_links_lead_to_its_blobs_and_to_nothing_else(evalbisect: Evalbisect, podman: Podman) -> None:
    home = evalbisect.dir / "hf"
    with hub() as (url, _):
        child = evalbisect.spawn([sys.executable, "-c", DOWNLOAD], {"HF_HOME": str(home), "HF_ENDPOINT": url})
        config = Path(child.communicate()[0].strip())
    assert config.readlink().parts[:3] == ("..", "..", "blobs")
    (home / "token").write_text("hf_verysecret")
    (evalbisect.dir / "models").mkdir()
    (evalbisect.dir / "models/tiny").symlink_to(config.parent)
    code = f"assert 'tiny' in open('${{MODEL_PATH}}/config.json').read() and not os.path.exists('{home}/token')"
    for path in (config.parent, evalbisect.dir / "models/tiny"):
        evalbisect("run", recipe_that_first(evalbisect, podman, code, model={"path": str(path)}), code=0)


def test_a_hub_id_is_downloaded_once_and_through_the_sites_proxy(evalbisect: Evalbisect, podman: Podman) -> None:
    env = {"HF_ENDPOINT": "http://hub.invalid"}
    recipe = recipe_that_first(evalbisect, podman, DOWNLOAD, model={"path": MODEL}, env=env)
    with hub() as (url, seen):
        site = {"HF_HOME": str(evalbisect.dir / "hf"), "http_proxy": url.replace("//", "//me:proxysecret@")}
        runs = [evalbisect.json("run", recipe, env=site) for _ in range(2)]
    assert [request for request in seen if "GET" in request] == [
        f"GET http://hub.invalid/{MODEL}/resolve/main/config.json"
    ]
    assert list(evalbisect.dir.glob("hf/hub/models--team--tiny/blobs/*"))
    assert "127.0.0.1" in evalbisect.events("start")[0]["env"]["NO_PROXY"].split(",")
    assert not any("proxysecret" in path.read_text() for path in Path(runs[0]["dir"]).rglob("*") if path.is_file())


def test_a_cache_that_the_recipe_mounts_is_left_alone(evalbisect: Evalbisect, podman: Podman) -> None:
    podman.runner["mounts"].append(f"{evalbisect.dir}:/root/.cache/huggingface")
    recipe = recipe_that_first(evalbisect, podman, "assert 'HF_HUB_CACHE' not in os.environ", model={"path": MODEL})
    evalbisect("run", recipe, code=0, env={"HF_HOME": str(evalbisect.dir / "hf")})


def test_setuptools_scm_finds_the_version_of_the_checkout_and_of_its_submodule(
    evalbisect: Evalbisect, podman: Podman, repo: Repo
) -> None:
    kernels = Repo(evalbisect.dir / "kernels")
    for project, tag in ((kernels, "v0.7"), (repo, "v1.2")):
        setup = f"import setuptools; setuptools.setup(name='{project.dir.name}', py_modules=[])"
        project.commit("first", {"setup.py": setup, "pyproject.toml": f"[project]\nname = '{project.dir.name}'\n"
                                 "dynamic = ['version']\n[tool.setuptools_scm]\n"})  # fmt: skip
        project.git("tag", tag)
    repo.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", str(kernels.dir), "kernels")
    commit = repo.commit("second")
    clone = evalbisect.dir / "clone"  # It borrows in turn, as a CI agent's does from its mirror.
    repo.git("-c", "protocol.file.allow=always", "clone", "-q", "--shared", "--recursive", ".", str(clone))
    build = f"""for dir in . kernels; do (cd $dir; {sys.executable} setup.py -q egg_info); done
        grep '^Version: 1.3.dev1+g{commit[:7]}' engine.egg-info/PKG-INFO
        grep -x 'Version: 0.7' kernels/kernels.egg-info/PKG-INFO
        if touch {clone}/.git/objects/written; then exit 1; fi"""
    recipe = recipe_that_first(evalbisect, podman, "", build={"command": build}, flags=["${SOURCE}"])
    evalbisect("run", recipe, "--repo", clone, code=0)


def test_more_threads_start_than_podman_usually_allows(evalbisect: Evalbisect, podman: Podman) -> None:
    code = """import _thread, time
_thread.stack_size(65536)
for _ in range(2100): _thread.start_new_thread(time.sleep, (60,))"""
    evalbisect("run", recipe_that_first(evalbisect, podman, code), code=0)


def test_gpu_servers_on_one_host_see_each_others_pids_and_still_leave_nothing(
    evalbisect: Evalbisect, podman: Podman
) -> None:
    give_amd_gpus(evalbisect, podman, 2)
    code = f"assert os.readlink('/proc/self/ns/pid') == '{Path('/proc/self/ns/pid').readlink()}'"
    stubborn = {"SCRIPTED": json.dumps({"stubborn_worker": True})}
    recipe = recipe_that_first(evalbisect, podman, code, topology={"mode": "1p1d"}, env=stubborn)
    evalbisect("run", recipe, code=0)
    assert not evalbisect.survivors()
    assert "AssertionError" in evalbisect.json("run", recipe, "--set", "topology.mode=aggregated", code=1)["reason"]
    missing = evalbisect.json("run", recipe, "--set", "engine.serve=[no-such-engine]", code=125)
    assert "the image lacks its program" in missing["reason"]


def test_the_hosts_library_for_its_nics_is_loaded(evalbisect: Evalbisect, podman: Podman) -> None:
    give_amd_gpus(evalbisect, podman, 1)
    libraries = evalbisect.dir / "root/usr/lib64"
    (libraries / "libibverbs").mkdir(parents=True)
    shutil.copy(next(Path("/usr/lib").glob("*/libz.so.1")), libraries / "libionic.so.1.1.54")
    (libraries / "libionic.so.1").symlink_to("libionic.so.1.1.54")
    (libraries / "libibverbs/libionic-rdmav34.so").symlink_to("../libionic.so.1.1.54")
    podman.runner["mounts"] = [mount.replace("/usr:/usr:ro", "/usr:/usr:O") for mount in podman.runner["mounts"]]
    code = """import ctypes
for name in ('libionic.so.1', '/usr/lib/x86_64-linux-gnu/libibverbs/libionic-rdmav34.so'): ctypes.CDLL(name)"""
    evalbisect("run", recipe_that_first(evalbisect, podman, code), code=0)


USE_AITER = """sys.path.insert(0, os.environ['AITER_JIT_DIR'])
assert open(sys.path[0] + '/module_norm.so').read() == 'prebuilt'
for name in ('AITER_JIT_DIR', 'FLYDSL_RUNTIME_CACHE_DIR'):
    print(name, sorted(os.listdir(os.environ[name])))
    open(os.environ[name] + '/compiled', 'w').close()
os.makedirs(sys.path[0] + '/build', exist_ok=True)
open(sys.path[0] + '/build/lock_module_moe', 'x').close()"""


def install_aiter(evalbisect: Evalbisect, podman: Podman) -> dict[str, str]:
    """A package with aiter's layout. Gives the variable that finds it."""
    give_amd_gpus(evalbisect, podman, 1)
    site = evalbisect.dir / "site"
    (site / "aiter/jit/flydsl_cache").mkdir(parents=True)
    for name in ("__init__.py", "jit/module_norm.so", "jit/flydsl_cache/shipped"):
        (site / "aiter" / name).write_text("prebuilt")
    podman.runner["mounts"].append(f"{site}:{site}:ro")
    return {"PYTHONPATH": str(site)}


def test_aiter_can_compile_as_a_user_who_does_not_own_the_image(evalbisect: Evalbisect, podman: Podman) -> None:
    env = install_aiter(evalbisect, podman)
    evalbisect.events_file.chmod(0o666)
    podman.runner["run_options"] += " --user 1234 --tmpfs /tmp/evalbisect-jit:mode=1777"
    evalbisect("run", recipe_that_first(evalbisect, podman, USE_AITER, env=env), code=0)


def test_aiters_cache_is_kept_by_commit_and_image_without_its_locks(
    evalbisect: Evalbisect, podman: Podman, repo: Repo
) -> None:
    engine = {"cache_variables": ["AITER_JIT_DIR", "FLYDSL_RUNTIME_CACHE_DIR"]}
    env = install_aiter(evalbisect, podman)
    recipe = recipe_that_first(evalbisect, podman, USE_AITER, env=env, engine=engine, flags=["${SOURCE}"])

    def was_warm(*more: str) -> bool:
        log = Path(evalbisect.json("run", recipe, "--repo", repo.dir, *more)["dir"], "logs/server.log").read_text()
        assert "shipped" in log
        return "compiled" in log

    repo.commit("first")
    assert (was_warm(), was_warm(), was_warm("--set", "runner.container=none")) == (False, True, False)
    podman.image(IMAGE, {"accuracy": 1})
    assert not was_warm()
    repo.commit("second")
    assert not was_warm()
