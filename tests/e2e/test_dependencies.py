"""Sources, submodules, pins and packages, in `run`, `bisect` and triage."""

import json
import sys
from pathlib import Path
from typing import Any

import pytest
from daemons import podman
from harness import ENGINE, ROOT, Evalbisect, Repo
from histories import GARBAGE, HEALTHY, behaving, bisect_arguments, grow, source_recipe

PINNED = {"file": "docker/Dockerfile", "match": r'LIB_COMMIT="(\w+)"'}
COPY = 'echo "$COMMIT" >> "$TEST_FOLDER/builds"; cp engine.json built.json'


@pytest.fixture
def lib(evalbisect: Evalbisect) -> Repo:
    return Repo(evalbisect.dir / "lib")


def pinning(repo: Repo, pins: list[str], **files: Any) -> list[str]:
    """An engine whose nth commit pins the nth of these. Each of `files` gives a file's content by commit."""
    return grow(
        repo,
        len(pins) - 1,
        lambda n: {"docker/Dockerfile": f'ARG LIB_COMMIT="{pins[n]}"\r\n', "own": str(n)}
        | {name: make(n) for name, make in files.items()},
    )


def lib_recipe(evalbisect: Evalbisect, **source: Any) -> Path:
    return source_recipe(
        evalbisect, "${LIB_SOURCE}/built.json", sources={"lib": {"repo": "lib", "build": {"command": COPY}, **source}}
    )


def test_a_source_is_built_once_recorded_and_reproduced(evalbisect: Evalbisect, repo: Repo, lib: Repo) -> None:
    behaving(repo, 1, {})
    inner = behaving(lib, 1, {1: GARBAGE})
    recipe = lib_recipe(evalbisect)
    runs = [evalbisect.json("run", recipe, "--repo", repo.dir, code=1) for _ in range(2)]
    assert runs[1]["sources"]["lib"]["revision"] == inner[1]
    assert (evalbisect.dir / "builds").read_text().split() == [inner[1]]
    lib.commit("mend", {"engine.json": HEALTHY})
    evalbisect("run", recipe, "--repo", repo.dir, code=0)
    assert "cp engine.json" in evalbisect("repro", runs[0]["dir"], "--dry-run", code=0).out
    evalbisect("repro", runs[0]["dir"], code=1)
    assert "no-such" in evalbisect("run", recipe, "--repo", repo.dir, "--set", "sources.lib.commit=no-such", code=2).err


def test_the_engine_is_built_again_when_a_source_that_it_links_moves(
    evalbisect: Evalbisect, repo: Repo, lib: Repo
) -> None:
    behaving(repo, 1, {})
    inner = behaving(lib, 8, {5: GARBAGE})
    recipe = source_recipe(
        evalbisect,
        "${SOURCE}/linked.json",
        sources={"lib": {"repo": "lib"}},
        build={"command": 'cp "$LIB_SOURCE/engine.json" linked.json', "inputs": ["engine.json"]},
    )
    found = evalbisect.json("bisect", recipe, "--repo", repo.dir, "--source", "lib", "--good", inner[0])
    assert (found["culprit"], found["dependency"], found["proof"]["revert"]) == (inner[5], None, "cures")
    assert found["revert"] == f"git -C {lib.dir} revert {inner[5]}"
    evalbisect.shell(found["reproduce"], code=1)
    error = evalbisect("bisect", recipe, "--repo", repo.dir, "--source", "libb", "--good", inner[0], code=2).err
    assert "did you mean" in error


def test_a_moved_pin_is_followed_and_both_commits_are_proved(evalbisect: Evalbisect, repo: Repo, lib: Repo) -> None:
    inner = behaving(lib, 12, {7: GARBAGE})
    outer = pinning(repo, [inner[0][:9]] * 3 + [inner[2]] * 2 + [inner[11][:9]] * 3)
    arguments = bisect_arguments(lib_recipe(evalbisect, pinned_in=PINNED), repo, outer)
    found = evalbisect.json(*arguments)
    inside = found["dependency"]
    assert (found["culprit"], inside["name"], inside["repo"], inside["culprit"]) == (
        outer[5],
        "lib",
        str(lib.dir),
        inner[7],
    )
    assert inside["proof"] == {
        "clean_builds": True,
        "same_machine": True,
        "both_orders": True,
        "revert": "cures",
        "explains_drop": True,
    }
    starts = len(evalbisect.events("start"))
    headline = evalbisect(*arguments, code=0).out.splitlines()[0]
    assert outer[5][:10] in headline and inner[7][:10] in headline
    assert len(evalbisect.events("start")) == starts


@pytest.mark.parametrize("cloned", [True, False])
def test_a_submodule_is_followed_with_no_word_in_the_recipe(
    evalbisect: Evalbisect, repo: Repo, lib: Repo, cloned: bool
) -> None:
    inner = behaving(lib, 8, {3: GARBAGE})
    outer = []
    for n, pin in enumerate([0, 0, 8, 8]):
        (repo.dir / ".gitmodules").write_text(f'[submodule "lib"]\npath = third/lib\nurl = {lib.dir}\n')
        repo.git("add", ".gitmodules")
        repo.git("update-index", "--add", "--cacheinfo", f"160000,{inner[pin]},third/lib")
        repo.git("commit", "-q", "--allow-empty", "-m", f"outer {n}")
        outer.append(repo.git("rev-parse", "HEAD"))
    if cloned:
        repo.git("-c", "protocol.file.allow=always", "submodule", "-q", "update", "--init")
    recipe = source_recipe(
        evalbisect,
        "${SOURCE}/built.json",
        build={"command": "cp third/lib/engine.json built.json", "inputs": ["third/**"]},
    )
    found = evalbisect.json(*bisect_arguments(recipe, repo, outer))
    assert (found["culprit"], found["dependency"]["name"], found["dependency"]["culprit"]) == (
        outer[2],
        "third/lib",
        inner[3],
    )
    assert found["dependency"]["proof"]["revert"] == "cures"


def test_a_bump_whose_own_code_is_at_fault_blames_no_library(evalbisect: Evalbisect, repo: Repo, lib: Repo) -> None:
    inner = behaving(lib, 4, {})
    outer = pinning(repo, [inner[0], inner[4], inner[4]], mine=lambda n: GARBAGE if n else {})
    recipe = lib_recipe(evalbisect, pinned_in=PINNED)
    found = evalbisect.json(*bisect_arguments(recipe, repo, outer), "--set", "flags+=--behaviour ${SOURCE}/mine")
    assert (found["culprit"], found["dependency"]) == (outer[1], None)
    assert "fails with the old lib too" in " ".join(found["notes"])


def same_interface(evalbisect: Evalbisect, **source: Any) -> Path:
    return source_recipe(
        evalbisect,
        "${LIB_SOURCE}/engine.json",
        sources={"lib": {"repo": "lib", **source}},
        build={"command": 'cmp api "$LIB_SOURCE/api"; touch built'},
        env={"OWN": "${SOURCE}"},
    )


@pytest.mark.parametrize("guilty", [2, 4, 7])
def test_an_engine_and_a_library_that_must_move_together(
    evalbisect: Evalbisect, repo: Repo, lib: Repo, guilty: int
) -> None:
    inner = grow(lib, 8, lambda n: {"api": str(n >= 4), "engine.json": GARBAGE if n >= guilty else HEALTHY})
    outer = pinning(repo, [inner[0], inner[8]], api=lambda n: str(n == 1))
    found = evalbisect.json(*bisect_arguments(same_interface(evalbisect, pinned_in=PINNED), repo, outer))
    inside = found["dependency"]
    assert (inside["moves_with_engine"], inside["candidates"]) == (True, [inner[guilty]])
    assert inside["culprit"] == (None if guilty == 4 else inner[guilty])  # There the engine's change is as likely.
    assert "must move together" in " ".join(found["notes"])


def two_nights(evalbisect: Evalbisect, recipe: Path, repo: Repo, old: list[str]) -> Any:
    evalbisect("nightly", recipe, "--repo", repo.dir, *old, code=0)
    (triage,) = evalbisect.json("nightly", recipe, "--repo", repo.dir, "--bisect", code=1)["triage"]
    return triage


def test_triage_finds_which_of_many_moves_matters_and_searches_only_that(
    evalbisect: Evalbisect, repo: Repo, lib: Repo
) -> None:
    outer, inner = behaving(repo, 4, {}), behaving(lib, 6, {4: GARBAGE})
    names = [f"other{n}" for n in range(6)]
    firsts = {name: behaving(Repo(evalbisect.dir / name), 1, {})[0] for name in names} | {"lib": inner[0]}
    recipe = source_recipe(
        evalbisect,
        "${LIB_SOURCE}/engine.json",
        sources={name: {"repo": name} for name in firsts},
        env={name.upper(): f"${{{name.upper()}_COMMIT}}" for name in names},
    )
    triage = two_nights(
        evalbisect, recipe, repo, ["--commit", outer[0], *(f"--set=sources.{n}.commit={c}" for n, c in firsts.items())]
    )
    assert (triage["needs"], triage["culprit"], triage["dependency"]["culprit"]) == (["lib"], None, inner[4])
    assert [stage["source"] for stage in triage["stages"]] == ["lib"]
    assert Path(triage["report"]).read_text().count("With only") <= 4  # Of eight things.


def test_two_libraries_that_broke_apart_do_not_hide_each_other(evalbisect: Evalbisect, repo: Repo, lib: Repo) -> None:
    outer = behaving(repo, 1, {})
    lines = {"lib": behaving(lib, 4, {3: GARBAGE}), "other": behaving(Repo(evalbisect.dir / "other"), 4, {2: GARBAGE})}
    script = 'if grep -q garbage "$LIB_SOURCE/engine.json"; then cp "$LIB_SOURCE/engine.json" both.json; '
    script += 'else cp "$OTHER_SOURCE/engine.json" both.json; fi'
    sources = {name: {"repo": name} for name in lines}
    recipe = source_recipe(evalbisect, "${SOURCE}/both.json", sources=sources, build={"command": script})
    old = [f"--set=sources.{name}.commit={line[0]}" for name, line in lines.items()]
    found = two_nights(evalbisect, recipe, repo, ["--commit", outer[1], *old])["dependency"]
    assert found["culprit"] == {"lib": lines["lib"][3], "other": lines["other"][2]}[found["name"]]


def test_a_fault_that_needs_two_is_reported_as_both(evalbisect: Evalbisect, repo: Repo, lib: Repo) -> None:
    outer = grow(repo, 4, lambda n: {"half": str(n >= 2)})
    inner = grow(lib, 4, lambda n: {"half": str(n >= 3)})
    script = f"""if [ "$(cat half "$LIB_SOURCE/half")" = TrueTrue ]
    then echo '{json.dumps(GARBAGE)}'; else echo {{}}; fi > both.json"""
    recipe = source_recipe(
        evalbisect, "${SOURCE}/both.json", sources={"lib": {"repo": "lib"}}, build={"command": script}
    )
    triage = two_nights(evalbisect, recipe, repo, ["--commit", outer[0], f"--set=sources.lib.commit={inner[0]}"])
    assert (triage["needs"], triage["culprit"], triage["dependency"]["culprit"]) == (
        ["engine", "lib"],
        outer[2],
        inner[3],
    )


def test_triage_searches_pairs_where_neither_runs_with_the_others_past(
    evalbisect: Evalbisect, repo: Repo, lib: Repo
) -> None:
    outer = grow(repo, 6, lambda n: {"api": str(n >= 2)})
    inner = grow(lib, 6, lambda n: {"api": str(n >= 2), "engine.json": GARBAGE if n >= 5 else HEALTHY})
    triage = two_nights(
        evalbisect, same_interface(evalbisect), repo, ["--commit", outer[0], f"--set=sources.lib.commit={inner[0]}"]
    )
    assert (triage["culprit"], triage["dependency"]["culprit"], triage["stages"][0]["over"]) == (
        None,
        inner[5],
        "pairs",
    )


def releases(evalbisect: Evalbisect, lib: Repo) -> tuple[list[str], dict[str, Any]]:
    """The package lib has the releases 1.0 to 1.12, three commits apart, and is broken between 1.9 and 1.10."""
    inner = behaving(lib, 36, {29: GARBAGE})
    (evalbisect.dir / "index").mkdir()
    for minor in range(13):
        lib.git("tag", f"v1.{minor}", inner[3 * minor])
        (evalbisect.dir / f"index/lib-1.{minor}").write_text(json.dumps(GARBAGE if minor >= 10 else HEALTHY))
    install = """if [ "$PACKAGE" = lib ]; then cp "$RECIPE_DIR/index/lib-$VERSION" engine.json; else touch other; fi"""
    return inner, {"install": install, "releases": 'ls index | grep "^$PACKAGE-" | cut -d- -f2'}


def test_a_pinned_version_is_searched_by_release_and_then_by_commit(
    evalbisect: Evalbisect, repo: Repo, lib: Repo
) -> None:
    inner, packages = releases(evalbisect, lib)
    outer = grow(repo, 2, lambda n: {"requirements.txt": f"glib==7\nlib=={'1.12' if n else '1.2'}\n"})
    source = {"package": True, "repo": "lib", "pinned_in": {"file": "requirements.txt", "match": r"^lib==(\S+)"}}
    recipe = source_recipe(evalbisect, "${PACKAGES}/engine.json", sources={"lib": source}, packages=packages)
    found = evalbisect.json(*bisect_arguments(recipe, repo, outer))
    assert (found["culprit"], found["dependency"]["version"], found["dependency"]["culprit"]) == (
        outer[1],
        "1.10",
        inner[29],
    )


def test_an_image_leads_to_a_package_its_version_and_its_commit(evalbisect: Evalbisect, lib: Repo) -> None:
    inner, packages = releases(evalbisect, lib)
    # The engine reads the image's copy of lib, unless one of ${PACKAGES} has it.
    choose = "f=/behaviour.json; IFS=:; for d in $LIBS; do [ -e $d/engine.json ] && f=$d/engine.json; done; "
    choose += 'exec "$@" --behaviour $f'
    listing = [sys.executable, "-c", "import os; print(os.environ['HAS'].replace(',', chr(10)))"]
    with podman(evalbisect) as runtime:
        runtime.image("localhost/e:old", HEALTHY, "ENV HAS=a==1.0,lib==1.7,same==1.0,z==1.0")
        runtime.image("localhost/e:new", GARBAGE, "ENV HAS=a==2.0,lib==1.12,same==1.0,z==2.0,new==1.0")
        (evalbisect.dir / "images").write_text("localhost/e:old\nlocalhost/e:new\n")
        serve = ["sh", "-c", choose, "sh", *ENGINE, "--port", "${PORT}"]
        runner = runtime.runner | {"mounts": [*runtime.runner["mounts"], str(evalbisect.dir / "index")]}
        recipe = evalbisect.recipe(
            engine={"serve": serve, "packages": listing},
            image="${CANDIDATE}",
            runner=runner,
            packages=packages,
            sources={"lib": {"package": True, "repo": "lib"}},
            eval={"fingerprint": False},
            env={"LIBS": "${PACKAGES}", "SCRIPTED_QUESTIONS": str(evalbisect.questions)},
        )
        found = evalbisect.json("bisect", recipe, "--candidates", "images", "--confidence", "0.9")
    assert (found["culprit"], [change["name"] for change in found["packages"]]) == (
        "localhost/e:new",
        ["a", "lib", "new", "z"],
    )
    assert [found["dependency"][key] for key in ("name", "version", "culprit")] == ["lib", "1.10", inner[29]]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"sources": {"Lib/x": {"repo": "lib"}}}, "a source's name"),
        ({"sources": {"lib": {"commit": "main"}}}, "'repo'"),
        ({"sources": {"lib": {"repo": "lib", "pinned_in": {"file": "f", "match": "no group"}}}}, "needs a group"),
        ({"sources": {"lib": {"package": True}}}, "packages.install"),
        ({"packages": {"install": "true"}}, "no server would see"),
    ],
)
def test_a_source_that_cannot_work_is_refused_with_its_line(evalbisect: Evalbisect, changes: Any, cause: str) -> None:
    error = evalbisect("plan", evalbisect.recipe(**changes), code=2).err
    assert cause in error and "recipe.yaml:" in error


@pytest.mark.parametrize("engine", ["vllm", "sglang"])
def test_the_aiter_recipes_read_their_engines_pin(evalbisect: Evalbisect, repo: Repo, lib: Repo, engine: str) -> None:
    other, pinned = behaving(lib, 2, {})[:2]
    lib.git("tag", "v0.1.29", pinned)
    stages = (
        f'FROM base AS {name}\nENV A="0"\nENV AITER_COMMIT_DEFAULT="{commit}"\n'
        for name, commit in (("gfx950", other), ("gfx950-rocm1000", pinned), ("gfx1250", other))
    )
    repo.commit(
        "pin",
        {
            "docker/Dockerfile.rocm_base": 'ARG AITER_BRANCH="v0.1.29"\nARG AITER_BRANCH\n',
            "docker/rocm.Dockerfile": "".join(stages),
        },
    )
    options = ["--repo", repo.dir, "--set", "env.AT=${AITER_COMMIT}"]
    plan = evalbisect.json(
        "plan", ROOT / f"examples/recipes/{engine}-aiter.yaml", *options, env={"AITER_REPO": str(lib.dir)}
    )
    assert plan["launches"][0]["processes"][0]["env"]["AT"] == pinned
