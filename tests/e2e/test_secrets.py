"""No secret reaches a file or the console, and no variable's value changes a result."""

import json
import os
import pty
import shutil
from pathlib import Path
from typing import Any

import pytest
from harness import ENGINE, Evalbisect, Repo, Result, read_lines


def everything(evalbisect: Evalbisect, *results: Result) -> str:
    files = [file for file in [*evalbisect.store.rglob("*"), *evalbisect.dir.glob("out.*")] if file.is_file()]
    return "".join([*(r.out + r.err for r in results), *(f.read_bytes().decode("latin-1") for f in files)])


def chatty_recipe(evalbisect: Evalbisect, **changes: Any) -> Path:
    """Its server prints its arguments and environment, as some do."""
    script = 'echo "$@"; env; env | cut -d= -f2-; exec "$@"'
    behaviour = json.dumps({"record": str(evalbisect.events_file)})
    serve = ["sh", "-c", script, "sh", *ENGINE, "--port", "${PORT}", "--behaviour", behaviour]
    return evalbisect.recipe(engine={"serve": serve}, **changes)


@pytest.mark.parametrize("shape", ["zq{:02}x", "739146{:02}", "plainsecret{:02}word", "Zk3{:02}Qw9Lp0Xv7Rb2Tn5Yc8"])
def test_no_form_of_secret_is_stored_or_printed(evalbisect: Evalbisect, repo: Repo, shape: str) -> None:
    s = [shape.format(i) for i in range(20)]
    repo.commit("first", {"file": ""})
    recipe = chatty_recipe(
        evalbisect,
        env={
            "INDEX": f"https://{s[0]}@host.invalid/simple",
            "WEIGHTS": f"https://host.invalid/m?X-Amz-Signature={s[1]}",
            "PROXY": f"http://me:a/{s[2]}@host.invalid",
            "OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer {s[3]}",
            "HF_TOKEN_RO": s[4],
            "accessToken": s[5],
            "INNOCENT": "x-${MY_PASSWORD}",
        },
        flags=f"--api-key {s[6]} {s[7]} --header 'Authorization: Bearer {s[8]}' --hf-token ${{PLAIN}}",
        eval={"extra_body": {"api_key": s[9]}, "limit": 8},
        vendors={"amd": {"env": {"HF_TOKEN": s[10]}}},
        roles={"router": {"flags": ["--api-key", s[11]]}},
        runner={"run_options": f"-e HF_TOKEN={s[12]}"},
        build={"command": f"GH_TOKEN={s[13]} env; touch built"},
        matrix={"env.DB_PASSWORD": [s[14], s[15]]},
    )
    env = {"MY_PASSWORD": s[16], "PLAIN": s[17], "UNUSED_TOKEN": s[18]}
    options = ["--repo", repo.dir, "--vendor", "nvidia", "--set", f"env.OTHER_SECRET={s[19]}"]
    reports = ["--markdown", "out.md", "--junit", "out.xml", "--html", "out.html"]
    results = [
        evalbisect("nightly", recipe, *options, *reports, "--json", env=env, code=0),
        evalbisect("plan", recipe, *options, "--explain", env=env, code=0),
        evalbisect("plan", recipe, *options, "--json", env=env, code=0),
        evalbisect(
            "repro",
            "latest",
            "--script",
            "out.sh",
            "--write-recipe",
            "out.yaml",
            "--report",
            "out.txt",
            env=env,
            code=0,
        ),
    ]
    text = everything(evalbisect, *results)
    assert [secret for secret in s if secret in text] == []
    assert "HF_TOKEN_RO=***" in text

    # A replay asks for each, and never launches with the mask in a secret's place.
    wanted = evalbisect("repro", "latest", code=2).err.partition("export ")[2].split()
    evalbisect("repro", "latest", env={name.strip(","): f"given-{i}-value" for i, name in enumerate(wanted)}, code=0)
    started = evalbisect.events("start")[-1]
    assert "given-" in json.dumps(started["argv"])
    assert "***" not in json.dumps(started)


def test_no_value_alters_a_verdict_key_id_or_answer(evalbisect: Evalbisect, repo: Repo) -> None:
    commit = repo.commit("first")

    def night(accuracy: float, env: dict[str, str], code: int) -> Any:
        recipe = evalbisect.recipe(file="qwen3-8b-1p1d.yaml", eval={"limit": 300}, description="a nightly")
        env = env | {"SCRIPTED": json.dumps({"accuracy": accuracy})}
        return evalbisect.json("nightly", recipe, "--repo", repo.dir, env=env, code=code)["results"][0]

    first = night(0.9, {"BUILDKITE_STEP_KEY": "nightly", "A_TOKEN": "nightly"}, 0)
    answer = read_lines(Path(first["dir"], "answers.jsonl"))[0]
    values = ["accuracy", "accuracy_regression", "nightly", "flexible-extract", "How many", answer["question"], commit]
    values += [first[key] for key in ("run", "series", "protocol_key", "cell")]
    second = night(0.73, {f"V{i}_TOKEN": value for i, value in enumerate(values)}, 1)
    stored = json.loads(Path(second["dir"], "run.json").read_text())
    assert (stored["outcome"], stored["gate"]["baseline_runs"]) == ("accuracy_regression", [first["run"]])
    for key in ("origin", "series", "protocol_key", "cell", "base", "metric", "recipe"):
        assert stored[key] == first[key]
    assert "***" not in Path(second["dir"], "answers.jsonl").read_text()


def test_no_value_hides_a_log_signature(evalbisect: Evalbisect) -> None:
    recipe = evalbisect.recipe({"start_log": "OSError: [Errno 98] Address already in use", "start_exit": 1})
    assert evalbisect.json("run", recipe, env={"A_TOKEN": "already"}, code=125)["outcome"] == "infrastructure"


def test_a_store_whose_own_words_were_masked_still_gates(evalbisect: Evalbisect) -> None:
    def night(accuracy: float, code: int) -> Any:
        return evalbisect.json("nightly", evalbisect.recipe({"accuracy": accuracy}, eval={"limit": 300}), code=code)

    for accuracy, code, word in ((0.9, 0, "nightly"), (0.7, 1, "accuracy_")):
        record = Path(night(accuracy, code)["results"][0]["dir"], "run.json")
        record.write_text(record.read_text().replace(f': "{word}', ': "***' + "_" * word.endswith("_")))
        record.write_text(record.read_text().replace('"job":', '"unknown":'))  # The first release had no jobs.
        (evalbisect.store / "index.sqlite").unlink(missing_ok=True)
    assert evalbisect.json("report")["results"][0]["outcome"] == "accuracy_regression"


def test_a_run_from_outside_the_store_needs_consent(evalbisect: Evalbisect) -> None:
    recipe = evalbisect.recipe(env={"HF_TOKEN": "${HF_TOKEN}", "OTHER": "${SOME_VALUE:-x}"})
    env = {"HF_TOKEN": "my-own-token", "SOME_VALUE": "mine"}
    run = evalbisect.json("run", recipe, "--store", "theirs", env=env)
    archive = shutil.make_archive(str(evalbisect.dir / "theirs"), "zip", run["dir"])
    for reference in (archive, run["dir"]):
        refused = evalbisect("repro", reference, env=env, code=2).err
        assert all(text in refused for text in ("scripted_engine.py", "HF_TOKEN, SOME_VALUE", "--yes"))
        assert "my-own-token" not in refused
    for typed, code in (("\n", 2), ("no\n", 2), ("y\n", 0)):
        assert len(evalbisect.events("start")) == 1
        terminal, theirs = pty.openpty()
        os.write(terminal, typed.encode())
        child = evalbisect.start("repro", archive, env=env, stdin=theirs)
        assert "[y/N]" in child.communicate()[1]
        assert child.returncode == code
        os.close(terminal)
        os.close(theirs)
    evalbisect("import", run["dir"], code=0)
    evalbisect("repro", run["run"], env=env, code=2)
    evalbisect("repro", archive, "--yes", env=env, code=0)
    evalbisect("repro", run["run"], "--store", "theirs", env=env, code=0)
