"""The pipelines in examples/: their own shell steps, against stand-ins for what the services do."""

import json
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
import yaml
from harness import BINARY, ENGINE, ROOT, Evalbisect, Repo

# $SERVICE holds a folder for each build, with its artifacts and, once it has saved a store, a file `saved`.
AGENT = """
build=$SERVICE/$BUILDKITE_BUILD_ID
mkdir -p "$build"
case "$1 $2" in
  "artifact upload") cp "$3" "$build" ;;
  "artifact download") cp "$SERVICE/${6:-$BUILDKITE_BUILD_ID}"/$3 "$4" ;;
  "meta-data set") touch "$build/$4" ;;
  "annotate --style") cat >>"$build/annotations" ;;
  *) exit 64 ;;
esac
"""
CURL = """
grep -q 'Bearer the-token' || exit 22
last=$(cd "$SERVICE" && ls -d */saved 2>/dev/null | tail -n 1)
if [ -n "$last" ]; then echo "[{\\"id\\": \\"${last%/saved}\\"}]"; else echo "[]"; fi
"""


class Service:
    """Gives each job a fresh runner, so that nothing survives but what a pipeline hands on."""

    def __init__(self, evalbisect: Evalbisect, repo: Repo) -> None:
        self.evalbisect, self.repo = evalbisect, repo
        self.dir, self.runner, tools = (evalbisect.dir / name for name in ("service", "runner", "tools"))
        self.dir.mkdir()
        tools.mkdir()
        (tools / "evalbisect").symlink_to(BINARY)
        for name, script in (("buildkite-agent", AGENT), ("curl", CURL)):
            (tools / name).write_text("#!/bin/sh" + script)
            (tools / name).chmod(0o755)
        self.env = {"PATH": f"{tools}:{evalbisect.env['PATH']}", "SERVICE": str(self.dir)}

    def new_runner(self) -> None:
        shutil.rmtree(self.runner, ignore_errors=True)
        self.runner.mkdir()

    def check_out(self) -> None:
        self.repo.git("clone", "-q", ".", str(self.runner))

    def shell(self, script: str, env: dict[str, str]) -> int:
        child = self.evalbisect.spawn(["bash", "-e", "-c", script], self.env | env, cwd=self.runner)
        print(*child.communicate(timeout=300))
        return child.returncode


def buildkite_night(service: Service, night: int) -> list[int]:
    env = {"BUILDKITE": "true", "BUILDKITE_BUILD_ID": str(night), "BUILDKITE_API_TOKEN": "the-token"}
    env |= {f"BUILDKITE_{name}": "main" for name in ("ORGANIZATION_SLUG", "PIPELINE_SLUG", "BRANCH")}
    codes: list[int] = []
    for step in yaml.safe_load((ROOT / "examples/buildkite/pipeline.yml").read_text())["steps"]:
        assert not any(codes) or step["allow_dependency_failure"]
        count = step.get("parallelism", 1)
        for job in range(count):
            service.new_runner()
            service.check_out()
            shutil.copytree(ROOT / "examples/buildkite", service.runner / ".buildkite")
            place = {"BUILDKITE_PARALLEL_JOB": str(job), "BUILDKITE_PARALLEL_JOB_COUNT": str(count)}
            codes.append(service.shell(step["command"], env | place))
            for file in service.runner.glob(step.get("artifact_paths", "none")):
                kept = service.dir / f"artifacts-{night}" / file.relative_to(service.runner)
                kept.parent.mkdir(parents=True, exist_ok=True)
                if file.is_file():
                    shutil.copy(file, kept)
    return codes[1:]


def github_action(service: Service, night: int, action: str, inputs: dict[str, Any]) -> None:
    path, artifacts = service.runner / inputs.get("path", ""), service.dir / f"artifacts-{night}"
    artifacts.mkdir(exist_ok=True)
    if action == "actions/checkout":
        service.check_out()
    elif action == "actions/cache/restore":
        for newest in sorted(service.dir.glob(inputs["restore-keys"] + "*"))[-1:]:
            shutil.copytree(newest, path)
    elif action == "actions/cache/save":
        shutil.copytree(path, service.dir / inputs["key"])
    elif action == "actions/upload-artifact":
        (shutil.copytree if path.is_dir() else shutil.copy)(path, artifacts / path.name)
    else:
        assert action == "actions/download-artifact"
        shutil.copytree(artifacts, path)


def github_night(service: Service, night: int) -> list[int]:
    source = (ROOT / "examples/github/nightly.yml").read_text()
    codes: list[int] = []
    for name, shard in (("nightly", 1), ("nightly", 2), ("keep", 0)):
        values = {"matrix.shard": shard, "strategy.job-total": 2, "github.run_id": night, "github.run_attempt": 1,
                  "env.EVALBISECT_STORE": yaml.safe_load(source)["env"]["EVALBISECT_STORE"]}  # fmt: skip
        workflow = yaml.safe_load(re.sub(r"\$\{\{ (.*?) }}", lambda m, v=values: str(v.get(m[1], "")), source))
        job = workflow["jobs"][name]
        assert "needs" not in job or job["if"] == "always()"
        service.new_runner()
        code = 0
        for step in job["steps"]:
            if code and step.get("if") != "always()":
                continue
            if "uses" in step:
                github_action(service, night, step["uses"].split("@")[0], step["with"])
            else:
                env = workflow["env"] | step.get("env", {}) | {"RUNNER_TEMP": str(service.evalbisect.dir)}
                code = max(code, service.shell(step["run"], env))
        codes.append(code)
    return codes


@pytest.mark.parametrize("run_night", [github_night, buildkite_night])
def test_the_store_outlives_a_red_night(
    evalbisect: Evalbisect, repo: Repo, run_night: Callable[[Service, int], list[int]]
) -> None:
    serve = [*ENGINE, "--port", "${PORT}", "--behaviour", "${SOURCE}/b.json"]
    recipe = evalbisect.recipe(engine={"serve": serve}, matrix={"topology.tp": [1, 2]}, gate={"min_accuracy": 0.5})
    broken = {"rules": [{"has": ["--tp 2"], "then": {"start_exit": 1}}]}
    service = Service(evalbisect, repo)
    red = repo.commit("break tp 2", {"ci/recipes/tiny.yaml": recipe.read_text(), "b.json": broken})
    assert run_night(service, 1) == [0, 1, 0]
    green = repo.commit("mend it", {"b.json": {}})
    assert run_night(service, 2) == [0, 0, 0]

    store: Path = service.runner / "evalbisect-store"
    runs = [json.loads(file.read_text()) for file in store.glob("runs/*/run.json")]
    nightly = {(run["base"], run["axes"][0][1]): run for run in runs if run["origin"] == "nightly"}
    assert {key: run["outcome"] for key, run in nightly.items()} == {
        (red, "1"): "pass", (red, "2"): "startup_failed", (green, "1"): "pass", (green, "2"): "pass"}  # fmt: skip
    assert nightly[green, "1"]["gate"]["baseline_runs"] == [nightly[red, "1"]["run"]]
    assert not (store / "workspace").exists()
    assert "PASS: 2 passed" in (service.runner / "report/index.html").read_text()


@pytest.mark.parametrize("run_night", [github_night, buildkite_night])
def test_the_published_report_names_the_culprit_and_has_its_logs(
    evalbisect: Evalbisect, repo: Repo, run_night: Callable[[Service, int], list[int]]
) -> None:
    recipe = evalbisect.recipe(engine={"serve": [*ENGINE, "--port", "${PORT}", "--behaviour", "${SOURCE}/b.json"]})
    service = Service(evalbisect, repo)
    repo.commit("start", {"ci/recipes/tiny.yaml": recipe.read_text(), "b.json": {}})
    assert run_night(service, 1) == [0, 0, 0]
    culprit = repo.commit("break it", {"b.json": {"start_exit": 1}})
    repo.commit("harmless")
    assert sorted(run_night(service, 2)) == [0, 0, 1]

    service.new_runner()  # The store is gone, as it is for whoever downloads the report.
    published = service.dir / "artifacts-2/report"
    page = (published / "index.html").read_text()
    for text in (page, (published / "junit.xml").read_text()):
        assert f"Culprit: {culprit[:10]} break it" in text
    logs = set(re.findall(r'"([^"]*/[^"]*\.log)"', page))
    assert len(logs) > 2
    assert [log for log in logs if not (published / log).is_file()] == []


@pytest.mark.parametrize("name", ["github", "buildkite"])
def test_a_pull_request_is_judged_against_last_nights_store(evalbisect: Evalbisect, repo: Repo, name: str) -> None:
    recipe = evalbisect.recipe(engine={"serve": [*ENGINE, "--port", "${PORT}", "--behaviour", "${SOURCE}/b.json"]})
    service = Service(evalbisect, repo)
    repo.commit("start", {"ci/recipes/tiny.yaml": recipe.read_text(), "b.json": {}})
    assert (github_night if name == "github" else buildkite_night)(service, 1) == [0, 0, 0]
    repo.git("checkout", "-q", "-b", "change")
    repo.commit("worse", {"b.json": {"accuracy": 0.5}})
    service.new_runner()
    pipeline = yaml.safe_load(
        (ROOT / f"examples/{name}/check.yml").read_text().replace("${{ env.EVALBISECT_STORE }}", "evalbisect-store")
    )
    if name == "github":
        checkout, restore, step, _ = pipeline["jobs"]["check"]["steps"]
        for action in (checkout, restore):
            github_action(service, 2, action["uses"].split("@")[0], action["with"])
        code = service.shell(step["run"], pipeline["env"] | {"GITHUB_BASE_REF": "main"})
    else:
        service.check_out()
        shutil.copytree(ROOT / "examples/buildkite", service.runner / ".buildkite")
        (step,) = pipeline["steps"]
        names = {
            "BUILD_ID": "2",
            "API_TOKEN": "the-token",
            "ORGANIZATION_SLUG": "o",
            "PULL_REQUEST_BASE_BRANCH": "main",
        }
        code = service.shell(step["command"], step["env"] | {f"BUILDKITE_{key}": value for key, value in names.items()})
    assert code == 1
    assert "regression" in (service.runner / "report/index.html").read_text()
