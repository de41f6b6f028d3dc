"""The container runner, on real Podman."""

import json
import os
import signal
import subprocess
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import daemons
import pytest
from daemons import Podman
from harness import Evalbisect, Repo, about, wait_until
from histories import behaving, bisect_arguments

IMAGE = "localhost/engine:nightly"
REVISION = "3c7461c18" + "0" * 31


@pytest.fixture
def podman(evalbisect: Evalbisect) -> Iterator[Podman]:
    with daemons.podman(evalbisect) as runtime:
        yield runtime


def recipe_in(evalbisect: Evalbisect, podman: Podman, behaviour: dict[str, Any] | None = None, **changes: Any) -> Path:
    env = {name: "${" + name + "}" for name in ("TEST_FOLDER", "SCRIPTED_QUESTIONS")} | changes.pop("env", {})
    defaults = {"image": IMAGE, "runner": podman.runner, "flags": ["--behaviour", "/behaviour.json"],
                "eval": {"limit": 4}, "gate": {"min_accuracy": 0.5}}  # fmt: skip
    return evalbisect.recipe(behaviour, env=env, **defaults | changes)


def start_stuck(evalbisect: Evalbisect, podman: Podman, **changes: Any) -> subprocess.Popen[str]:
    podman.image(IMAGE, {"hang_after": 0})
    child = evalbisect.start("run", recipe_in(evalbisect, podman, **changes), "--json", env={"KEY": "sk-a $b secret"})
    wait_until(lambda: evalbisect.events("listening") or child.poll() is not None)
    return child


def test_a_run_records_the_digest_and_takes_its_base_from_the_label(evalbisect: Evalbisect, podman: Podman) -> None:
    digest = podman.image(IMAGE, {}, f"LABEL org.opencontainers.image.revision={REVISION}", "ENV LAYOUT=paged")
    packages = {"packages": ["sh", "-c", "test -e /behaviour.json && echo engine==1.2"]}
    recipe = recipe_in(evalbisect, podman, env={"LAYOUT": None, "SPACED": "a 'b' $c"}, engine=packages)
    run = evalbisect.json("run", recipe)
    place = run["surroundings"]
    assert (place["image"], place["image_digest"], place["packages"]) == (IMAGE, digest, {"engine": "1.2"})
    assert (run["base"], run["base_from"]) == (REVISION, "image")
    env = evalbisect.events("start")[0]["env"]
    assert (env.get("LAYOUT"), env["SPACED"]) == (None, "a 'b' $c")


def test_failures_have_the_same_outcomes_as_outside(evalbisect: Evalbisect, podman: Podman) -> None:
    podman.image(IMAGE, {"start_exit": 125, "start_log": "error: no kernel"})
    run = evalbisect.json("run", recipe_in(evalbisect, podman), code=1)
    assert run["reason"] == "server exited with status 125 before it was ready: error: no kernel"
    run = evalbisect.json("run", recipe_in(evalbisect, podman, engine={"serve": ["no-such-engine"]}), code=125)
    assert "the image lacks its program" in run["reason"]


def test_kill_9_leaves_no_container_and_secrets_stay_off_the_clients_arguments(
    evalbisect: Evalbisect, podman: Podman
) -> None:
    child = start_stuck(evalbisect, podman, flags=["--behaviour", "/behaviour.json", "--api-key", "${KEY}", ""],
                        env={"HF_TOKEN": "hf_verysecret"})  # fmt: skip
    started = evalbisect.events("start")[0]
    assert (started["argv"][-2:], started["env"]["HF_TOKEN"]) == (["sk-a $b secret", ""], "hf_verysecret")
    lines = [about(pid, "cmdline") for pid in evalbisect.survivors()]
    (client,) = (line for line in lines if "\0--entrypoint\0" in line)
    assert "secret" not in client.replace(str(evalbisect.dir), "")
    child.kill()
    wait_until(lambda: not evalbisect.survivors())
    assert not podman.containers()


def test_the_next_run_removes_the_container_of_a_killed_supervisor(evalbisect: Evalbisect, podman: Podman) -> None:
    child = start_stuck(evalbisect, podman)
    supervisors = evalbisect.named("eb-supervisor")
    for stop in (signal.SIGSTOP, signal.SIGKILL):
        for pid in (*supervisors, child.pid):
            os.kill(pid, stop)
    assert len(podman.containers()) == 1
    evalbisect("run", evalbisect.recipe(eval={"limit": 1}), code=0)
    assert not podman.containers()
    assert not evalbisect.survivors()


def test_a_build_runs_in_the_image_and_again_for_another_image(
    evalbisect: Evalbisect, podman: Podman, repo: Repo
) -> None:
    repo.commit("first")
    build = {"command": "cp /behaviour.json built.json"}
    recipe = recipe_in(evalbisect, podman, build=build, flags=["--behaviour", "${SOURCE}/built.json"])
    podman.image(IMAGE, {})
    evalbisect("run", recipe, "--repo", repo.dir, code=0)
    podman.image(IMAGE, {"garbage": "salad"})
    assert evalbisect.json("run", recipe, "--repo", repo.dir, code=1)["outcome"] == "accuracy_regression"


def test_a_matrix_keeps_its_digest_even_when_resumed(evalbisect: Evalbisect, podman: Podman) -> None:
    digest = podman.image(IMAGE, {})
    rules = evalbisect.dir / "rules.json"
    rules.write_text(json.dumps({"rules": [{"has": ["--tp 2"], "then": {"hang_after": 0}}]}))
    podman.runner["mounts"] = [*podman.runner["mounts"], str(rules)]
    flags = ["--behaviour", "/behaviour.json", "--behaviour", str(rules)]
    recipe = recipe_in(evalbisect, podman, flags=flags, matrix={"topology.tp": [1, 2]})
    child = evalbisect.start("nightly", recipe)
    wait_until(lambda: evalbisect.events("start"))
    podman.image(IMAGE, {"start_exit": 1})
    wait_until(lambda: len(evalbisect.events("listening")) == 2 or child.poll() is not None)
    child.terminate()
    child.wait()
    rules.write_text("{}")
    resumed = evalbisect.json("nightly", recipe)
    assert resumed["launches"] == 1
    assert [run["surroundings"]["image_digest"] for run in resumed["results"]] == [digest] * 2


def test_a_resumed_bisect_keeps_its_digest_though_the_tag_has_moved(
    evalbisect: Evalbisect, podman: Podman, repo: Repo
) -> None:
    digest = podman.image(IMAGE, {})
    commits = behaving(repo, 2, {2: {"start_exit": 1, "start_log": "error: no kernel"}})
    arguments = bisect_arguments(
        recipe_in(evalbisect, podman, flags=["--behaviour", "${SOURCE}/engine.json"]), repo, commits
    )
    evalbisect(*arguments, "--max-launches", 1, code=125)
    assert podman.image(IMAGE, {"accuracy": 1}) != digest
    evalbisect(*arguments, "--max-launches", 3)
    runs = [json.loads(path.read_text()) for path in evalbisect.store.glob("runs/*/run.json")]
    assert [run["surroundings"]["image_digest"] for run in runs] == [digest] * 3
    assert {run["outcome"] for run in runs} == {"pass", "startup_failed"}


class EmptyRegistry(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200 if self.path == "/v2/" else 404)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"errors": [{"code": "MANIFEST_UNKNOWN", "message": "manifest unknown"}]}).encode())


def test_a_moving_tag_is_pulled_by_each_command(evalbisect: Evalbisect, podman: Podman) -> None:
    served = evalbisect.dir / "registry"

    class Registry(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            file = served / (self.path.partition("/blobs/sha256:")[2] or "manifest.json")
            self.send_response(200)
            self.send_header("Content-Type", "application/vnd.oci.image.manifest.v1+json")
            self.end_headers()
            self.wfile.write(file.read_bytes())

    def night(behaviour: dict[str, Any], code: int) -> None:
        podman.image(IMAGE, behaviour)
        podman("push", "--format=oci", IMAGE, f"dir:{served}")
        podman("rmi", IMAGE)
        evalbisect("nightly", recipe, code=code)

    recipe = recipe_in(evalbisect, podman, image="127.0.0.1:5001/engine:nightly", eval={"limit": 20})
    with HTTPServer(("127.0.0.1", 5001), Registry) as registry:
        threading.Thread(target=registry.serve_forever, daemon=True).start()
        night({}, 0)
        night({"garbage": "salad"}, 1)
        registry.shutdown()
    assert "not checked for a newer one" in " ".join(evalbisect.json("run", recipe, code=1)["notes"])
    podman.image(IMAGE, {})
    assert "came from no registry" in " ".join(
        evalbisect.json("run", recipe_in(evalbisect, podman), "--no-baseline")["notes"]
    )


def test_a_missing_image_is_untestable_only_if_it_is_the_thing_under_test(
    evalbisect: Evalbisect, podman: Podman
) -> None:
    def outcome(tag: str) -> str:
        recipe = recipe_in(evalbisect, podman, image=f"127.0.0.1:5000/engine:{tag}")
        return str(evalbisect.json("run", recipe, "--candidate", "v2", code=125)["outcome"])

    assert outcome("${CANDIDATE}") == "infrastructure"  # No registry listens yet.
    with HTTPServer(("127.0.0.1", 5000), EmptyRegistry) as registry:
        threading.Thread(target=registry.serve_forever, daemon=True).start()
        outcomes = outcome("${CANDIDATE}"), outcome("v2")
        registry.shutdown()
    assert outcomes == ("build_failed", "infrastructure")
