"""A first recipe, and the schema that editors check it with."""

import json
import re
import subprocess
from collections.abc import Iterator
from typing import Any

import pytest
import yaml
from harness import BINARY, ROOT, Evalbisect, Repo
from jsonschema import Draft7Validator

SCHEMA = json.loads(subprocess.check_output([BINARY, "schema"]))
VALIDATOR = Draft7Validator(SCHEMA)


@pytest.mark.parametrize("engine", ["vllm", "sglang", "llama.cpp", "custom"])
def test_the_first_recipe_plans_and_fits_its_schema(evalbisect: Evalbisect, engine: str) -> None:
    model = 'odd: "name" ${X} #.gguf'
    evalbisect("init", "ci/first.yaml", "--engine", engine, "--model", model, code=0)
    recipe = evalbisect.dir / "ci/first.yaml"
    schema = recipe.parent / recipe.read_text().splitlines()[0].partition("$schema=")[2]
    assert json.loads(schema.read_text()) == evalbisect("schema", code=0).json == SCHEMA
    VALIDATOR.validate(yaml.safe_load(recipe.read_text()))
    processes = evalbisect.json("plan", recipe)["launches"][0]["processes"]
    assert [process["role"] for process in processes] == ["prefill", "decode", "router"]
    assert model in processes[0]["argv"]
    assert "exists already" in evalbisect("init", recipe, code=2).err


@pytest.mark.parametrize(("engine", "tool"), [("vllm", "pip install"), ("llama.cpp", "cmake --build")])
def test_the_first_recipes_comments_can_be_switched_on(
    evalbisect: Evalbisect, repo: Repo, engine: str, tool: str
) -> None:
    repo.commit("start")
    evalbisect("init", "--engine", engine, "--model", "model.gguf", code=0)
    recipe = evalbisect.dir / "recipe.yaml"
    recipe.write_text(recipe.read_text().replace("\n#   ", "\n"))
    assert tool in yaml.safe_load(recipe.read_text())["build"]["command"]
    launches = evalbisect.json("plan", recipe, "--repo", repo.dir)["launches"]
    assert [len(launch["processes"]) for launch in launches] == [1, 3]
    assert launches[0]["processes"][0]["env"]["PATH"].startswith(str(repo.dir))


def test_the_shipped_files_fit_the_schema() -> None:
    Draft7Validator.check_schema(SCHEMA)
    for path in ROOT.glob("recipes/*.yaml"):
        VALIDATOR.validate(yaml.safe_load(path.read_text()))
    for path in ROOT.glob("recipes/engines/*.yaml"):
        VALIDATOR.validate({"engine": yaml.safe_load(path.read_text())})
    for model in yaml.safe_load((ROOT / "models.yaml").read_text())["models"]:
        VALIDATOR.validate({"model": model})


@pytest.mark.parametrize("slip", ["topology: {mode: 2x2}", "gate: {min_accuracy: 90}", "eval: {limt: 5}"])
def test_the_schema_refuses_slips(slip: str) -> None:
    assert not VALIDATOR.is_valid(yaml.safe_load(slip))


def closed_maps(schema: dict[str, Any], path: tuple[Any, ...]) -> Iterator[tuple[tuple[Any, ...], set[str]]]:
    """Each place where the schema lists all the keys. In a path, 0 stands for a list's item."""
    if "$ref" in schema:
        yield from closed_maps(SCHEMA["definitions"][schema["$ref"].rpartition("/")[2]], path)
    for choice in schema.get("anyOf", []) + schema.get("allOf", []):
        yield from closed_maps(choice, path)
    if schema.get("additionalProperties") is False:
        yield path, set(schema["properties"])
        for key, value in schema["properties"].items():
            if (*path, key) != ("model", "engine"):  # The recipe's own engine hides it.
                yield from closed_maps(value, (*path, key))
    if "items" in schema:
        yield from closed_maps(schema["items"], (*path, 0))


def test_the_schema_has_the_keys_that_the_program_takes(evalbisect: Evalbisect) -> None:
    places = list(closed_maps(SCHEMA, ()))
    assert len(places) > 40
    for path, keys in places:
        stray: Any = {"zzzzzzzzzzzz": 1}
        for step in reversed(path):
            stray = [stray] if step == 0 else {step: stray}
        error = evalbisect("plan", evalbisect.recipe(**stray), code=2).err
        listed = re.search("the choices are (.*)", error)
        assert listed and set(listed[1].split(", ")) == keys, (path, error)
