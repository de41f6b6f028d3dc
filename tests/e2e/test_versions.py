"""Flags that an engine renamed between versions."""

import pytest
from harness import Evalbisect, Repo

VERSIONS = {"<1.0": {"flags": "--old"}, ">=1.0": {"flags": "--new"}}


def planned(evalbisect: Evalbisect, *args: object) -> list[str]:
    argv = evalbisect.json("plan", *args)["launches"][0]["processes"][0]["argv"]
    return [word for word in argv if word in ("--old", "--new")]


@pytest.mark.parametrize(
    ("args", "flag"),
    [
        (["--set", "engine_version=0.10.2"], "--old"),
        (["--candidate", "sglang==1.0.1"], "--new"),
        (["--set", "image=registry.test:5000/sglang:v0.5.23-rocm10"], "--old"),
    ],
)
def test_the_version_comes_from_the_recipe_the_candidate_or_the_image(
    evalbisect: Evalbisect, args: list[str], flag: str
) -> None:
    assert planned(evalbisect, evalbisect.recipe(versions=VERSIONS), *args) == [flag]


def test_a_commit_is_placed_by_its_tag_or_its_ancestors(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = [repo.commit(f"c{i}") for i in range(4)]
    repo.git("tag", "v0.5.23", commits[0])
    repo.git("tag", "-a", "-m", "release", "v1.0.0", commits[3])
    by_commit = {f"before {commits[2][:9]}": {"flags": "--old"}, f"since {commits[2][:9]}": {"flags": "--new"}}
    for versions, old in ((VERSIONS, 3), (by_commit, 2)):
        recipe = evalbisect.recipe(versions=versions)
        flags = [planned(evalbisect, recipe, "--repo", repo.dir, "--commit", commit) for commit in commits]
        assert flags == [["--old"]] * old + [["--new"]] * (4 - old)


def test_an_unknown_version_is_never_guessed(evalbisect: Evalbisect) -> None:
    recipe = evalbisect.recipe(versions=VERSIONS, image="sglang:nightly")
    assert planned(evalbisect, recipe) == []
    assert "engine_version" in evalbisect("run", recipe, code=2).err
    assert not evalbisect.events("start")


@pytest.mark.parametrize(
    "message",
    ["vllm: error: unrecognized arguments: --old", "sglang serve: error: the option was removed in SGLang 1.0"],
)
def test_a_refused_flag_is_reported_as_that(evalbisect: Evalbisect, message: str) -> None:
    refuses = {"rules": [{"has": ["--old"], "then": {"start_exit": 2, "start_log": message}}]}
    recipe = evalbisect.recipe(refuses, versions=VERSIONS)
    run = evalbisect.json("run", recipe, "--set", "engine_version=0.9", code=1)
    assert (run["outcome"], run["diagnosis"]["kind"]) == ("startup_failed", "bad_flag")
    assert run["reason"] == f"server refused a flag: {message}"
    assert evalbisect.json("run", recipe, "--set", "engine_version=1.0")["outcome"] == "pass"


def test_an_sglang_too_old_to_count_transfers_is_not_said_to_make_none(evalbisect: Evalbisect) -> None:
    recipe = evalbisect.recipe(
        {"lacks_counter": "sglang:kv_transfer_total_mb_count"},
        engine={"extends": "sglang", "packages": None},
        topology={"mode": "1p1d"},
        runner={"gpus": False},
    )
    run = evalbisect.json("run", recipe)
    assert (run["outcome"], run["transfer"]) == ("pass", "not_verified")
