"""Searching ready-made builds."""

import json
from pathlib import Path
from typing import Any

from harness import ENGINE, Evalbisect, Repo
from histories import GARBAGE, HEALTHY, behaving, bisect_arguments, source_recipe


def publish(folder: Path, builds: dict[str, dict[str, Any]]) -> Path:
    """Writes each build's behaviour under its name, and gives the list of them."""
    for name, behaviour in builds.items():
        (folder / name).write_text(json.dumps(behaviour))
    (folder / "candidates.txt").write_text("# oldest first\n\n" + "".join(f"{name}\n" for name in builds))
    return folder / "candidates.txt"


def test_a_list_of_versions_is_searched_for_a_break_or_a_fix(evalbisect: Evalbisect) -> None:
    listed = publish(evalbisect.dir, {f"engine==0.{n}": GARBAGE if n in (3, 4) else HEALTHY for n in range(7)})
    arguments = ["bisect", source_recipe(evalbisect, "${RECIPE_DIR}/${CANDIDATE}"), "--candidates", listed]
    broke = evalbisect.json(*arguments, "--bad", "engine==0.4")
    assert broke["culprit"] == "engine==0.3" and "--candidate engine==0.3" in broke["reproduce"]
    assert evalbisect.json(*arguments, "--fix", "--bad", "engine==0.4")["culprit"] == "engine==0.5"


def test_packages_are_installed_once_each_with_no_repository(evalbisect: Evalbisect) -> None:
    listed = publish(evalbisect.dir, {f"engine-{n}.whl": GARBAGE if n >= 2 else HEALTHY for n in range(3)})
    install = 'cp "$RECIPE_DIR/$CANDIDATE" engine.json; echo "$CANDIDATE" >> "$TEST_FOLDER/installed"'
    arguments = ["bisect", source_recipe(evalbisect, build={"command": install}), "--candidates", listed]
    arguments.append("--no-build-ahead")  # Such a build may be abandoned at its last moment, and made again.
    newest = (evalbisect.dir / "engine-2.whl").rename(evalbisect.dir / "late")
    assert "the bad end cannot be tested" in evalbisect.json(*arguments, code=125)["reason"]

    newest.rename(evalbisect.dir / "engine-2.whl")
    assert evalbisect.json(*arguments)["culprit"] == "engine-2.whl"
    assert sorted((evalbisect.dir / "installed").read_text().split()) == [f"engine-{n}.whl" for n in range(3)]


def test_the_commits_between_two_images_are_searched_by_their_tags(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 8, {})
    builds = {f"engine:nightly-{commit[:9]}": GARBAGE if n >= 6 else HEALTHY for n, commit in enumerate(commits)}
    listed = publish(evalbisect.dir, builds)
    listed.write_text("\n".join(list(builds)[::4]))
    recipe = source_recipe(evalbisect, "${RECIPE_DIR}/${CANDIDATE}", env={"AT": "none"})
    found = evalbisect.json("bisect", recipe, "--candidates", listed, "--repo", repo.dir)
    assert found["culprit"] == commits[6]
    assert [stage["over"] for stage in found["stages"]] == ["candidates", "commits"]


def test_the_commits_between_two_releases_are_searched_from_source(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 4, {2: GARBAGE})
    repo.git("tag", "v1.0", commits[0])
    repo.git("tag", "v1.1", commits[4])
    listed = publish(evalbisect.dir, {"engine==1.0": HEALTHY, "engine==1.1": GARBAGE})
    recipe = source_recipe(evalbisect, "${RECIPE_DIR}/${CANDIDATE}", env={"AT": "none"})
    arguments = ["bisect", recipe, "--candidates", listed, "--repo", repo.dir]
    shallow = evalbisect.json(*arguments)
    assert shallow["culprit"] == "engine==1.1" and f"{commits[0]}..{commits[4]}" in shallow["notes"][0]
    found = evalbisect.json(*arguments, "--commit-recipe", source_recipe(evalbisect, file="source.yaml"))
    assert found["culprit"] == commits[2] and "source.yaml" in found["reproduce"]


def test_a_commit_with_no_ready_made_build_is_untestable(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 6, {})
    for n in (0, 1, 4, 5, 6):
        program = evalbisect.dir / commits[n]
        behaviour = json.dumps(GARBAGE if n >= 3 else HEALTHY)
        program.write_text(f"#!/bin/sh\nexec {' '.join(ENGINE)} --port $1 --behaviour '{behaviour}'\n")
        program.chmod(0o755)
    recipe = evalbisect.recipe(engine={"serve": ["${RECIPE_DIR}/${COMMIT}", "${PORT}"]})
    found = evalbisect.json(*bisect_arguments(recipe, repo, commits))
    assert (found["verdict"], found["candidates"]) == ("range", commits[2:5])
    assert not (evalbisect.store / "workspace").exists()
