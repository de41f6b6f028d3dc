"""A full disk, a shared store, servers that misbehave, and input past each limit."""

import json
import os
import resource
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from daemons import require
from harness import BINARY, Evalbisect, Repo, Result, read_lines

MEMORY_CAP = 256 << 20
LOG_MIB = int(os.environ.get("LOG_MIB", 300))  # More than the cap.


def capped(tool: Evalbisect, *arguments: Any) -> Result:
    """Runs a command that may not allocate more than MEMORY_CAP; nor may the processes that it starts."""
    if "SAN_OPTIONS" in " ".join(tool.env):  # A sanitizer needs more than the cap, but must still see this input.
        return tool(*arguments, timeout=1200)
    child = tool.start(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP,) * 2))
    out, err = child.communicate(timeout=1200)
    return Result(child.returncode, out, err)


@pytest.fixture
def small_disk(evalbisect: Evalbisect) -> Iterator[Path]:
    """The store, on a file system of 1 MiB."""
    require("mount")
    evalbisect.store.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", evalbisect.store]).returncode != 0:
        pytest.skip("cannot mount a file system")
    yield evalbisect.store
    subprocess.run(["umount", "--lazy", evalbisect.store], check=True)


def fill(disk: Path, leave_kib: int) -> None:
    facts = os.statvfs(disk)
    (disk / "filler").write_bytes(bytes(facts.f_bavail * facts.f_frsize - leave_kib * 1024))


@pytest.mark.parametrize("room", [0, 12, 28, 60])
def test_a_full_disk_is_no_verdict_and_costs_no_earlier_run(
    evalbisect: Evalbisect, small_disk: Path, room: int
) -> None:
    recipe = evalbisect.recipe(eval={"limit": 400})
    first = evalbisect.json("nightly", recipe)["results"][0]["run"]
    fill(small_disk, room)
    for command in ("run", "nightly"):
        result = evalbisect(command, recipe, "--json", code=125)
        assert "No space left on device" in result.out
        assert not evalbisect.survivors()
    assert evalbisect.json("report", first)["results"][0]["answered"] == 400
    (small_disk / "filler").unlink()
    assert evalbisect.json("nightly", recipe)["results"][0]["gate"]["baseline_runs"] == [first]


def test_an_import_onto_a_full_disk_can_be_repeated(evalbisect: Evalbisect, small_disk: Path, repo: Repo) -> None:
    base = repo.commit("one")
    table = evalbisect.dir / "results.csv"
    table.write_text("base,test,result,job\n" + "".join(f"{base},t,pass,{job}\n" for job in range(1000)))
    fill(small_disk, 16)
    assert "No space left on device" in evalbisect("import", table, code=125).err
    (small_disk / "filler").unlink()
    evalbisect("import", table, code=0)
    assert evalbisect.json("group", "--repo", repo.dir)["tests"][0]["bases"][0]["passed"] == 1000


def test_processes_share_a_store_while_its_index_is_destroyed(evalbisect: Evalbisect, repo: Repo) -> None:
    base = repo.commit("one")
    table = evalbisect.dir / "results.csv"
    table.write_text("base,test,result,job\n" + "".join(f"{base},t,pass,{job}\n" for job in range(1000)))
    nightly = ["nightly", evalbisect.recipe(matrix={"topology.tp": [1, 2]}), "--repo", repo.dir]
    children = [evalbisect.start(*command) for command in (nightly, nightly, ["import", table], ["import", table])]
    index, rounds = evalbisect.store / "index.sqlite", 0
    while any(child.poll() is None for child in children):
        evalbisect("report", code=0)
        rounds += 1
        if rounds % 2:
            index.unlink(missing_ok=True)
        elif evalbisect.store.exists():
            index.write_bytes(b"not a database" * 400)
    assert [child.returncode for child in children] == [0] * 4, [child.communicate() for child in children]
    tests = evalbisect.json("group", "--repo", repo.dir)["tests"]
    assert sorted(test["bases"][0]["passed"] for test in tests) == [2, 2, 1000]


@pytest.mark.parametrize(
    ("failure", "said"),
    [("endless", "larger than the limit of 16 MiB"), ("drip", "timed out"), ("deep", "bad body")],
)
def test_a_reply_that_never_ends_is_a_failed_request(evalbisect: Evalbisect, failure: str, said: str) -> None:
    timeout = 0.5 if failure == "drip" else 60
    recipe = evalbisect.recipe({"fail": failure}, eval={"limit": 3, "retries": 0, "timeout": timeout})
    run = capped(evalbisect, "run", recipe, "--json").json
    assert (run["outcome"], run["answered"], run["failed_requests"]) == ("request_errors", 0, 3)
    assert said in run["reason"]


def test_a_reply_that_is_not_utf8_is_an_answer_and_prints_cleanly(evalbisect: Evalbisect) -> None:
    recipe = evalbisect.recipe({"fail": "latin1"}, eval={"limit": 3}, gate={"min_accuracy": 0.5})
    assert "caf\ufffd" in evalbisect("run", recipe, code=1).out  # The harness decodes strictly.
    answers = read_lines(next(evalbisect.store.glob("runs/*/answers.jsonl")))
    assert {(answer["text"], answer["loss"]) for answer in answers} == {("caf\ufffd \ufffd\ufffd", "garbage")}


def test_the_error_at_the_end_of_a_huge_log_is_quoted(evalbisect: Evalbisect) -> None:
    half = LOG_MIB << 19
    script = f"yes 'INFO loading a shard of the weights, as a healthy server does' | head -c {half}; "
    script += f"head -c {half} /dev/zero | tr '\\0' x; echo; echo 'torch.OutOfMemoryError: HIP out of memory.'; exit 1"
    recipe = evalbisect.recipe(engine={"serve": ["sh", "-c", script]}, timeouts={"startup": 1200})
    run = capped(evalbisect, "run", recipe, "--json").json
    log = Path(run["dir"], "logs/server.log")
    size = log.stat().st_size
    log.unlink()
    assert (run["outcome"], run["diagnosis"]["kind"]) == ("startup_failed", "out_of_memory")
    assert size > 2 * half


LAUGHS = "_0: &a0 [x, x]\n" + "".join(f"_{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))
LONG_LAUGHS = f"_0: &a0 {'x' * 1_000_000}\n_1: [{', '.join(['*a0'] * 50_000)}]\n"
AXES = {f"env.V{n}": list(range(8)) for n in range(12)}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("#" * (5 << 20), "larger than the limit of 4 MiB"),
        ("_a: " + "[" * 100_000, "32 levels"),
        (LAUGHS, "200000"),
        (LONG_LAUGHS, "aliases"),
        (f"matrix: {json.dumps(AXES)}", "4096 cells"),
    ],
    ids=["size", "nesting", "aliases", "aliases of a long text", "matrix"],
)
def test_a_recipe_past_a_limit_is_refused(evalbisect: Evalbisect, text: str, said: str) -> None:
    recipe = evalbisect.recipe()
    recipe.write_text(recipe.read_text() + text)
    result = capped(evalbisect, "plan", recipe)
    assert result.code == 2 and said in result.err and "recipe.yaml" in result.err, result.err[:500]


def test_the_largest_matrix_is_planned_under_the_cap(evalbisect: Evalbisect) -> None:
    recipe = evalbisect.recipe(engine="vllm", matrix=dict(list(AXES.items())[:4]))
    result = capped(evalbisect, "plan", recipe, "--cell", "V0=1,V1=2,V2=3,V3=4", "--json")
    assert len(result.json["launches"]) == 1


@pytest.mark.parametrize(("command", "name"), [("dataset", "big.jsonl"), ("plan", "big.yaml"), ("report", "run.json")])
def test_a_huge_file_is_refused_unread(evalbisect: Evalbisect, command: str, name: str) -> None:
    with (evalbisect.dir / name).open("w") as file:
        file.truncate(20 << 30)
    result = capped(evalbisect, command, name)
    assert result.code == 2 and "larger than the limit" in result.err


def test_the_built_in_router_listens_on_loopback(evalbisect: Evalbisect) -> None:
    recipe = evalbisect.dir / "llama.yaml"
    recipe.write_text("{model: {path: m.gguf}, engine: llama.cpp, topology: {mode: 1p1d}}")
    argv = evalbisect.json("plan", recipe)["launches"][0]["processes"][2]["argv"]
    assert (Path(argv[0]), argv[argv.index("--host") + 1]) == (BINARY, "127.0.0.1")
