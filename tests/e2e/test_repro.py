"""`repro`: from a run's folder alone to the same symptom."""

import io
import json
import shutil
import signal
import sys
import tarfile
import urllib.request
from pathlib import Path
from typing import Any

import pytest
from harness import Evalbisect, Repo, read_lines, wait_until
from histories import GARBAGE, behaving, source_recipe

FLOOR = {"min_accuracy": 0.7}


def record(evalbisect: Evalbisect, recipe: Path, *args: Any, code: int = 1, env: dict[str, str] | None = None) -> Any:
    """Runs a recipe as CI would, and leaves only the run's folder."""
    run = evalbisect.json("run", recipe, *args, code=code, env=env)
    run["dir"] = shutil.move(run["dir"], evalbisect.dir / "artifact/runs" / run["run"])
    shutil.rmtree(evalbisect.store)
    recipe.unlink()
    return run


def sent(run: Any) -> dict[int, int]:
    return {answer["position"]: answer["row"] for answer in read_lines(Path(run["dir"]) / "answers.jsonl")}


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_gives_the_same_plan_order_and_baseline(evalbisect: Evalbisect, kind: str) -> None:
    rules = {"rules": [{"has": ["--level 3", "VLLM_NEW=1"], "then": {"accuracy": 0.5}}]}
    recipe = evalbisect.recipe(rules, flags="--level ${LEVEL:-1}", eval={"concurrency": 3}, gate={"early_stop": False})
    good = evalbisect.json("run", recipe)
    shutil.copytree(good["dir"], evalbisect.dir / "artifact/runs" / good["run"])
    bad = record(evalbisect, recipe, "--baseline", good["run"], env={"LEVEL": "3", "VLLM_NEW": "1", "NCCL_DEBUG": "1"})
    archive = shutil.make_archive(str(evalbisect.dir / "download"), kind, evalbisect.dir / "artifact")

    again = evalbisect.json("repro", archive, "--yes", code=1)
    assert (again["outcome"], again["origin"], again["concurrency"]) == ("accuracy_regression", "repro", 3)
    assert (again["repro"]["of"], again["repro"]["verdict"]) == (bad["run"], "reproduced")
    assert (sent(again), again["correct"]) == (sent(bad), bad["correct"])
    assert again["gate"]["baseline_runs"] == [good["run"]]
    assert again["repro"]["differences"] == [
        {"kind": "env", "name": "server: NCCL_DEBUG", "before": "1", "after": None}
    ]
    assert evalbisect.json("repro", archive, "--yes", "--run", good["run"], "--dry-run")["repro"]["of"] == good["run"]


def test_an_archive_cannot_write_outside_its_folder(evalbisect: Evalbisect) -> None:
    outside = evalbisect.dir / "outside"
    outside.mkdir()
    link = tarfile.TarInfo("link")
    link.type, link.linkname = tarfile.SYMTYPE, str(outside)
    for index, name in enumerate([f"{outside}/x", "../../../../outside/x", "link/x"]):
        path = evalbisect.dir / f"{index}.tar"
        with tarfile.open(path, "w") as archive:
            archive.addfile(link)
            archive.addfile(tarfile.TarInfo(name), io.BytesIO())
        assert ("holds no run" if name == "link/x" else "lies outside") in evalbisect("repro", path, code=2).err
    assert not list(outside.iterdir())
    assert "not a whole zip" in evalbisect("repro", evalbisect.questions, code=2).err


def test_commands_are_shown_without_running_and_places_are_mapped(evalbisect: Evalbisect, repo: Repo) -> None:
    behaving(repo, 1, {1: GARBAGE})
    marker = evalbisect.dir / "executed"
    recipe = source_recipe(evalbisect, gate=FLOOR, build={"command": f"touch {marker}"},
                           engine={"packages": ["touch", str(marker)]}, env={"M": "${MODEL_PATH}"},
                           roles={"server": {"host": "${NODE}", "flags": "--host ${HOST}"}})  # fmt: skip
    run = record(evalbisect, recipe, "--repo", repo.dir, env={"NODE": "127.0.0.2"})
    marker.unlink()
    moved = repo.dir.rename(evalbisect.dir / "clone")
    shown = evalbisect("repro", run["dir"], "--yes", "--dry-run", code=0).out
    assert shown.count(f"touch {marker}") == 2
    assert '--behaviour "$SOURCE"' in shown
    assert (marker.exists(), len(evalbisect.events("start"))) == (False, 1)

    assert "pass --repo" in evalbisect("repro", run["dir"], "--yes", code=2).err
    maps = [f"--map={pair}" for pair in (f"{repo.dir}={moved}", "/models=/mnt", "127.0.0.2=127.0.0.3")]
    again = evalbisect.json("repro", run["dir"], "--yes", *maps, code=1)
    assert (again["base"], again["url"].startswith("http://127.0.0.3:")) == (run["base"], True)
    assert ("/models/tiny", "/mnt/tiny") in [(each["before"], each["after"]) for each in again["repro"]["differences"]]


def test_a_fix_is_checked_with_a_before_and_after_table(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 3, {1: GARBAGE, 2: {"crash_after": 2}, 3: {"accuracy": 1}})
    run = record(evalbisect, source_recipe(evalbisect, gate=FLOOR), "--repo", repo.dir, "--commit", commits[1])
    assert (
        evalbisect.json("repro", run["dir"], "--yes", "--commit", commits[2], code=1)["repro"]["verdict"]
        == "other_symptom"
    )
    text = evalbisect("repro", run["dir"], "--yes", "--commit", "main", code=0).out
    rows = {line.split()[0]: line.split() for line in text.splitlines() if line.strip()}
    assert "The symptom did not come back" in text
    assert (rows["before"][1], rows["before"][-1]) == (commits[1][:10], "0.00%")
    assert (rows["after"][1], rows["after"][-1]) == (commits[3][:10], "100.00%")


def test_only_the_failed_questions_are_asked_and_the_usual_misses_are_forgiven(evalbisect: Evalbisect) -> None:
    behaviour = {"accuracy": 0.8, "rules": [{"has": ["--bug"], "then": {"accuracy": 0.4}}]}
    run = record(evalbisect, evalbisect.recipe(behaviour, flags="--bug", gate=FLOOR | {"early_stop": False}))
    wrong = {answer["row"] for answer in read_lines(Path(run["dir"]) / "answers.jsonl") if not answer["correct"]}
    again = evalbisect.json("repro", run["dir"], "--yes", "--failed-only", code=1)
    assert (set(sent(again).values()), again["repro"]["verdict"]) == (wrong, "reproduced")
    mended = evalbisect.json("repro", run["dir"], "--yes", "--failed-only", "--set", "flags=--mended")
    assert 0 < mended["correct"] < len(wrong)


def test_repeats_measure_a_rate(evalbisect: Evalbisect) -> None:
    recipe = evalbisect.recipe({"garbage": "salad", "garbage_every": 2}, gate=FLOOR, eval={"limit": 8})
    again = evalbisect.json("repro", record(evalbisect, recipe)["dir"], "--yes", "--repeat", 4, code=1)
    assert [run["outcome"] for run in again["repro"]["runs"]] == ["pass", "accuracy_regression"] * 2
    assert (again["repro"]["rate"], again["outcome"]) == (0.5, "accuracy_regression")
    assert again["repro"]["rate_interval"] == pytest.approx([0.15, 0.85], abs=0.001)


def test_a_kept_stack_serves_until_it_is_interrupted(evalbisect: Evalbisect) -> None:
    run = record(evalbisect, evalbisect.recipe(GARBAGE, gate=FLOOR))
    child = evalbisect.start("repro", run["dir"], "--yes", "--keep", "--json")
    assert child.stderr
    url = next(line.split()[-1] for line in child.stderr if "server is at" in line)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url + "/health") as response:
        assert response.status == 200
    child.send_signal(signal.SIGINT)
    assert json.loads(child.communicate()[0])["repro"]["verdict"] == "reproduced"
    assert not evalbisect.survivors()


@pytest.mark.usefixtures("usual_ports")
def test_the_script_reproduces_without_evalbisect(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 2, {1: GARBAGE, 2: {}})
    awkward = '{"note": "it\'s a $b"}'
    recipe = source_recipe(evalbisect, "${SOURCE}/built.json", gate=FLOOR, topology={"mode": "1p1d"},
                           build={"command": "cp engine.json built.json"}, env={"NOTE": awkward},
                           eval={"concurrency": 1})  # fmt: skip
    run = record(evalbisect, recipe, "--repo", repo.dir, "--commit", commits[1])

    def questions() -> list[str]:
        prompts = [json.loads(event["body"]).get("prompt", "") for event in evalbisect.events("post", "decode")]
        evalbisect.events_file.unlink()
        return [prompt for prompt in prompts if "How many" in prompt and " gets " in prompt]

    recorded = questions()
    for commit, code, verdict in ((commits[1], 1, "FAIL: 0 of 32 right"), (commits[2], 0, "PASS: 32 of 32 right")):
        evalbisect("repro", run["dir"], "--yes", "--script", "repro.sh", "--commit", commit, code=0)
        script = evalbisect.spawn(["./repro.sh"], {"PYTHON": sys.executable, "LOGS": "logs"})
        said = "".join(script.communicate(timeout=200))
        assert (script.returncode, verdict in said) == (code, True), said
        assert evalbisect.events("start", "decode")[0]["env"]["NOTE"] == awkward
        assert questions()[: len(recorded)] == recorded
        wait_until(lambda: not evalbisect.survivors(), 10)


def test_secrets_come_from_the_environment_and_reach_no_file(evalbisect: Evalbisect) -> None:
    secrets = {"HF_TOKEN": "hf_written_in_the_recipe", "MY_KEY": "sk-from-the-caller"}
    recipe = evalbisect.recipe(GARBAGE, gate=FLOOR, env={"HF_TOKEN": secrets["HF_TOKEN"]}, flags="--api-key ${MY_KEY}")
    run = record(evalbisect, recipe, env={"MY_KEY": secrets["MY_KEY"]})
    assert "export HF_TOKEN, MY_KEY" in evalbisect("repro", run["dir"], "--yes", code=2).err
    assert '--api-key "$MY_KEY"' in evalbisect("repro", run["dir"], "--yes", "--dry-run", code=0).out
    evalbisect("repro", run["dir"], "--yes", "--script", "out.sh", "--write-recipe", "out.yaml", code=0, env=secrets)
    evalbisect("repro", run["dir"], "--yes", "--report", "out.md", code=1, env=secrets)
    assert evalbisect.events("start")[-1]["env"]["HF_TOKEN"] == secrets["HF_TOKEN"]
    assert "of lamp the is river" in (evalbisect.dir / "out.md").read_text()
    for file in [*evalbisect.dir.glob("out.*"), *evalbisect.store.rglob("*.json*")]:
        assert not any(secret in file.read_text() for secret in secrets.values()), file


def test_case_d_a_pasted_command_becomes_a_run_and_a_bug_report(evalbisect: Evalbisect) -> None:
    evalbisect.stand_in_for_engines()
    error = "ImportError: cannot import name 'transfer_kv_all_layer' from 'sgl_kernel.kvcacheio'"
    evalbisect.env["SCRIPTED"] = json.dumps({"start_exit": 1, "start_log": error})
    flags = "--enable-hierarchical-cache --mem-fraction-static 0.7 --hicache-size 200 --device cuda"
    start = "python3 -m sglang.launch_server --model-path meta-llama/Llama-3.1-8B-Instruct"
    pasted = f"{start} \\\n {flags} --host 127.0.0.1 --port 11000"
    evalbisect("repro", "--command", pasted, "--write-recipe", "pasted.yaml", code=0)
    planned = evalbisect.json("plan", "pasted.yaml")["launches"][0]["processes"][0]["argv"]
    assert " ".join(planned) == f"{start} --host 127.0.0.1 --port 11000 {flags}"

    sets = ["runner.gpus=false", f"eval.dataset={evalbisect.questions}", "roles.server.port=null"]
    run = evalbisect.json("repro", pasted, *(f"--set={text}" for text in sets), "--report", "bug.md", code=1)
    assert (run["outcome"], run["diagnosis"]["line"]) == ("startup_failed", error)
    sections = dict(part.split("\n", 1) for part in (evalbisect.dir / "bug.md").read_text().split("\n## ")[1:])
    assert list(sections) == ["Symptom", "Commands", "First error", "Sample replies", "Environment"]
    assert (flags in sections["Commands"], error in sections["First error"]) == (True, True)
    assert "kernel" in sections["Environment"]


def test_a_file_that_is_written_over_is_kept(evalbisect: Evalbisect) -> None:
    (evalbisect.dir / "mine.yaml").write_text("by hand")
    for _ in range(2):
        said = evalbisect("repro", "--command", "vllm serve org/m", "--write-recipe", "mine.yaml", code=0).err
        assert "a copy of it is kept as mine.yaml.~" in said
    assert (evalbisect.dir / "mine.yaml.~1~").read_text() == "by hand"
    assert "org/m" in (evalbisect.dir / "mine.yaml").read_text()
