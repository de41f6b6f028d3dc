"""Every command that `import` and `group` print runs as printed, whatever the names in it."""

import json
import re
from pathlib import Path
from typing import Any

import pytest
import yaml
from harness import BINARY, ROOT, Evalbisect, Repo, Result
from histories import GARBAGE, behaving, source_recipe

AWKWARD = """a  b's "c" $d `e` (f)*"""
STORE = ["--store", f"store {AWKWARD}"]
SAMPLES = next((ROOT / "tests/inputs/import-next-command").iterdir())


def shell(evalbisect: Evalbisect, command: str, code: int = 0, **env: str) -> Result:
    child = evalbisect.spawn(["sh", "-ec", command], {"PATH": f"{BINARY.parent}:{evalbisect.env['PATH']}", **env})
    out, err = child.communicate(timeout=200)
    assert child.returncode == code, (command, out, err)
    return Result(code, out, err)


def printed(evalbisect: Evalbisect, *args: Any) -> list[str]:
    """The commands in a report, which are the same in text and in Markdown."""
    text, markdown = (evalbisect(*args, "--format", form, code=0).out for form in ("text", "markdown"))
    commands: list[str] = re.findall(r"^ +((?:evalbisect |\(cd ).*)", text, re.M)
    assert "".join(re.findall(r"^```\n(.*?)^```", markdown, re.M | re.S)).splitlines() == commands
    return commands


@pytest.mark.parametrize("unusual", [False, True])
def test_the_eval_command_asks_what_lm_eval_asked(evalbisect: Evalbisect, gsm8k: Path, unusual: bool) -> None:
    samples = [json.loads(line) for line in SAMPLES.read_text().splitlines()][unusual:]
    request = samples[0]["arguments"]["gen_args_0"]["arg_1"]
    if unusual:
        request |= {"until": [AWKWARD, "\n\n", "1", "é: #"], "temperature": 0.6, "top_p": 0.95, "top_k": 20, "seed": 7}
        request |= {"min_p": 1e-05, "logit_bias": {"11": -1}, "user": "true", "ignore_eos": False}
    file = evalbisect.dir / AWKWARD / SAMPLES.name
    file.parent.mkdir()
    file.write_text("".join(json.dumps(sample) + "\n" for sample in samples))
    (command,) = printed(evalbisect, "import", file, *STORE)
    done = evalbisect.json("import", file, *STORE)
    assert done["next"] == [command]

    run = shell(evalbisect, command + " --json", URL=evalbisect.serve(questions=gsm8k / "test.jsonl")).json
    assert (run["planned"], run["gate"]["baseline_runs"]) == (len(samples), done["baselines"])
    sent = [json.loads(event["body"]) for event in evalbisect.events("post")]
    request |= {"stop": request.pop("until"), "max_tokens": request.pop("max_gen_toks")}
    for sample in samples:
        wanted = request | {"prompt": sample["arguments"]["gen_args_0"]["arg_0"]}
        assert any(body == body | wanted for body in sent)


def test_the_results_file_gives_the_server_and_the_token_budget(evalbisect: Evalbisect, gsm8k: Path) -> None:
    file = evalbisect.dir / SAMPLES.name
    file.write_text(SAMPLES.read_text().replace(', "max_gen_toks": 700', ""))
    assert "which is missing" in evalbisect("import", file, code=0).err
    url = evalbisect.serve(questions=gsm8k / "test.jsonl")
    arguments = f"max_gen_toks=99,base_url={url.replace('//', '//user:hunter2@')}/v1/completions?key=hunter2"
    (evalbisect.dir / "results_2027-02-03T04-05-06.json").write_text(json.dumps({"config": {"model_args": arguments}}))
    (command,) = printed(evalbisect, "import", file)
    assert "hunter2" not in command
    assert shell(evalbisect, command + " --json").json["protocol"]["max_tokens"] == 99


def test_the_bisect_command_for_imported_results(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 3, {2: GARBAGE})
    (evalbisect.dir / AWKWARD).symlink_to(repo.dir)
    test = f"--t.py::test[{AWKWARD}\u00a0\n]"
    rows = [{"base": commits[n], "test": test, "result": n == 0} for n in (0, 3) * 6]
    (evalbisect.dir / "rows.json").write_text(json.dumps(rows))
    evalbisect("import", "rows.json", *STORE, code=0)
    group = ["group", "--repo", AWKWARD, *STORE]
    assert printed(evalbisect, *group) == [] and evalbisect.json(*group)["tests"][0]["next"] is None

    recipe = yaml.safe_load(source_recipe(evalbisect, eval={"limit": 24}, gate={"min_accuracy": 0.5}).read_text())
    (evalbisect.dir / f"models {AWKWARD}").write_text(yaml.safe_dump({"models": [recipe["model"]]}))
    (evalbisect.dir / f"-{AWKWARD}").write_text(yaml.safe_dump(recipe | {"model": "tiny"}))
    group += [f"--recipe=-{AWKWARD}", "--models", f"models {AWKWARD}"]
    (command,) = printed(evalbisect, *group)
    assert evalbisect.json(*group)["tests"][0]["next"] == command
    done = shell(evalbisect, command + " --json")
    assert done.json["culprit"] == commits[2] and "no result of the test" not in done.err


def test_the_bisect_command_for_the_stores_own_runs(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 3, {2: GARBAGE})
    (evalbisect.dir / AWKWARD).mkdir()
    (evalbisect.dir / AWKWARD / "not a recipe.yaml").write_text("[")
    small = {"eval": {"limit": 24}, "gate": {"min_accuracy": 0.5}, "matrix": {"topology.tp": [1, 2]}}
    recipe = source_recipe(evalbisect, file=f"{AWKWARD}/team's.yaml", name="nightly", **small)
    for commit, code in [(commits[0], 0), (commits[3], 1)]:
        evalbisect("run", recipe, "--cell", "tp=2", "--repo", repo.dir, "--commit", commit, *STORE, code=code)
    group = ["group", "--repo", repo.dir, *STORE]
    (command,) = printed(evalbisect, *group)
    assert printed(evalbisect, *group, "--recipe", recipe) == [command] and "tp=2" in command
    assert shell(evalbisect, command + " --json").json["culprit"] == commits[2]

    recipe.write_text(recipe.read_text().replace("limit: 24", "limit: 25"))
    assert printed(evalbisect, *group) == []


@pytest.mark.parametrize("source", ["report", "json", "warning"])
@pytest.mark.parametrize("missing", ["history", "tip", "head"])
def test_the_fetch_commands_bring_what_is_missing(
    evalbisect: Evalbisect, repo: Repo, missing: str, source: str
) -> None:
    first, _ = repo.commit("first"), repo.commit("second")
    clone = evalbisect.dir / AWKWARD.replace("`", "")
    repo.git("clone", "-q", *["--depth=1"] * (missing == "history"), f"file://{repo.dir}", str(clone))
    commit = first if missing == "history" else repo.commit("third")
    checkout = f"HEAD is now at 1234567 Merge {commit} into {commit}"
    if missing == "head":
        repo.git("update-ref", "refs/pull/7/head", commit)
        repo.git("reset", "-q", "--hard", "HEAD~")
        checkout = f"$ git checkout -f {commit}"
    (evalbisect.dir / "job.log").write_text(f"{checkout}\nAccuracy: 0.9\n")
    evalbisect("import", "job.log", *STORE, code=0)
    group = ["group", "--repo", clone, *STORE]
    before = evalbisect(*group, "--json", code=0)
    (command,) = {
        "report": printed(evalbisect, *group),
        "json": [before.json["unplaced"][0]["remedy"]],
        "warning": re.findall("`(.*)`", before.err),
    }[source]
    if missing == "history":
        assert command in evalbisect(*group, "--branch", first, code=2).err
    shell(evalbisect, command)
    after = evalbisect.json(*group)
    assert (after["unplaced"], after["tests"][0]["verdict"]) == ([], "healthy")
