"""Several workers, workers that span nodes, and side services, on the scripted engine."""

import json
import signal
import sys
from pathlib import Path
from typing import Any

import pytest
import yaml
from daemons import podman, slurm, sshd
from fake_gpus import Nvidia
from harness import ENGINE, Evalbisect, merged, wait_until

COUNTED = {
    "progress_counters": ["vllm:prompt_tokens_total"],
    "transfer_proof": [
        {"role": "decode", "counter": "vllm:external_prefix_cache_hits_total", "of": "vllm:prompt_tokens_total"}
    ],
    "multi_node": {
        "ports": {"dist": 29500},
        "flags": "--rank ${NODE_RANK} --join ${LEADER_HOST}:${DIST_PORT}",
        "followers": "--headless",
    },
    "layout_checks": ["nodes_divide_ranks"],
}
OWN = {"flags": "--host ${HOST} --me ${ROLE}${WORKER}.${NODE_RANK}"}
STORE = [*ENGINE, "--role", "store", "--host", "${HOST}", "--port", "${PORT}", "--behaviour"]


def layout(evalbisect: Evalbisect, mode: str, behaviour: Any = None, **changes: Any) -> Path:
    usual = {
        "engine": COUNTED,
        "topology": {"mode": mode},
        "gate": {"min_accuracy": 0.4},
        "roles": dict.fromkeys(("server", "prefill", "decode", "router"), OWN),
    }
    return evalbisect.recipe(behaviour, **merged(usual, changes))


def only(process: str, **then: Any) -> dict[str, Any]:
    return {"rules": [{"has": [f"--me {process}"], "then": then}]}


def planned(evalbisect: Evalbisect, **recipe: Any) -> dict[str, Any]:
    (evalbisect.dir / "plan.yaml").write_text(yaml.safe_dump({"model": {"path": "org/m"}, **recipe}))
    return {p["name"]: p for p in evalbisect.json("plan", "plan.yaml")["launches"][0]["processes"]}


def value(process: Any, flag: str) -> str:
    return str(process["argv"][process["argv"].index(flag) + 1])


def test_sglang_is_planned_with_two_prefill_workers_and_a_decode_on_two_nodes(evalbisect: Evalbisect) -> None:
    topology = {"mode": "2P1D", "prefill": {"tp": 8, "ep": 8, "dp": 8}, "decode": {"tp": 16, "nodes": 2}}
    plan = planned(evalbisect, engine="sglang", topology=topology, runner={"slurm": True})
    assert [(p["role"], p["worker"], p["node"]) for p in plan.values()] == [
        ("prefill", 0, 0),
        ("prefill", 1, 0),
        ("decode", 0, 0),
        ("decode", 0, 1),
        ("router", 0, 0),
    ]
    follower = plan["decode-node1"]
    assert [value(follower, flag) for flag in ("--nnodes", "--node-rank", "--dist-init-addr", "--host")] == [
        "2",
        "1",
        "decode-host:29500",
        "decode-node1-host",
    ]
    assert (
        "--prefill http://prefill-0-host:30000 8998 --prefill http://prefill-1-host:30000 8998 "
        "--decode http://decode-host:30001 --host" in " ".join(plan["router"]["argv"])
    )


def test_vllm_on_one_machine_gets_ports_apart_and_headless_followers(evalbisect: Evalbisect) -> None:
    topology = {"mode": "4p1d", "prefill": {"tp": 4}, "decode": {"tp": 32, "nodes": 8}}
    plan = planned(evalbisect, engine="vllm", vendor="nvidia", topology=topology, env={"ALL": "${PREFILL_URLS}"})
    assert len({p["url"] for p in plan.values()}) == len(plan) == 13
    assert [name for name, p in plan.items() if "--headless" in p["argv"]] == [f"decode-node{n}" for n in range(1, 8)]
    assert len({value(p, "--master-port") for p in plan.values() if p["role"] == "decode"}) == 1
    assert plan["decode"]["env"]["ALL"] == ",".join(plan[f"prefill-{n}"]["url"] for n in range(4))
    assert [plan[f"prefill-{n}"]["env"]["VLLM_NIXL_SIDE_CHANNEL_PORT"] for n in range(4)] == [
        "5600",
        "5604",
        "5608",
        "5612",
    ]


def test_llama_cpp_spans_nodes_through_rpc_servers(evalbisect: Evalbisect) -> None:
    plan = planned(evalbisect, engine="llama.cpp", topology={"nodes": 3}, flags="-ngl 99", runner={"ssh": "a,b,c"})
    assert plan["server-node2"]["argv"] == ["rpc-server", "--host", "server-node2-host", "--port", "8000"]
    assert value(plan["server"], "--rpc") == "server-node1-host:8000,server-node2-host:8000"


def test_the_rocm_image_gets_its_router_from_the_routers_own(evalbisect: Evalbisect) -> None:
    def image(**changes: Any) -> Any:
        recipe = {
            "engine": "vllm",
            "vendor": "amd",
            "image": "vllm/vllm-openai-rocm:nightly",
            "topology": {"mode": "1p1d"},
        }
        return planned(evalbisect, **recipe | changes)["router"]["image"]

    assert image() == "vllm/vllm-router:nightly"
    assert image(image="ours:1") == "ours:1"
    assert image(roles={"router": {"image": "none"}}) is None
    assert image(engine={"extends": "vllm", "router": "python3 proxy.py"}) == "vllm/vllm-openai-rocm:nightly"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"topology": {"mode": "0p1d"}}, "as in 1p1d or 2p4d"),
        ({"topology": {"mode": "65p1d"}}, "at most 64 workers"),
        ({"topology": {"mode": "8p8d", "nodes": 32}}, "the limit is 256"),
        ({"topology": {"nodes": 2}, "engine": {"multi_node": None}}, "no 'multi_node'"),
        ({"roles": {"decode": {"port": 8200}}}, "decode-0 and decode-1 would both use port 8200"),
        ({"roles": {"decode": {"host": "a,b,c"}}}, "3 hosts are given, but decode has 2 processes"),
        ({"services": {"../x": {"command": "x"}}}, "a service's name"),
        ({"services": {"decode-1": {"command": "x"}}}, "evalbisect's own"),
        ({"services": {"etcd": {"health": "/health"}}}, "'command'"),
    ],
)
def test_a_layout_that_cannot_be_is_refused(evalbisect: Evalbisect, changes: Any, cause: str) -> None:
    error = evalbisect("plan", layout(evalbisect, "1p2d", **changes), code=2).err
    assert cause in error
    assert "recipe.yaml:" in error


def test_each_layout_is_a_series_of_its_own(evalbisect: Evalbisect) -> None:
    shapes = [{"mode": "1p1d"}, {"mode": "1p2d"}, {"mode": "2p1d"}, {"mode": "1p1d", "nodes": 2}]
    runs = [evalbisect.json("run", layout(evalbisect, "", topology=shape | {"tp": 2})) for shape in shapes]
    assert len({run["series"] for run in runs}) == 4


def test_retries_do_not_hide_a_worker_that_mostly_fails(evalbisect: Evalbisect) -> None:
    failing = only("decode1.0", fail="500", fail_share=0.9, fail_times=99) | {"names_workers": True}
    asked = {"limit": 100, "retries": 9, "concurrency": 100}
    run = evalbisect.json("run", layout(evalbisect, "1p4d", failing, eval=asked), code=125)
    assert "decode-1 gave only" in run["reason"]


def test_one_bad_worker_fails_a_score_that_meets_the_floor(evalbisect: Evalbisect) -> None:
    recipe = layout(evalbisect, "2p4d", only("decode2.0", accuracy=0.4) | {"names_workers": True}, eval={"limit": 200})
    run = evalbisect.json("run", recipe, code=1)
    assert run["accuracy"] > 0.8
    assert (run["outcome"], run["role"], run["worker"]) == ("accuracy_regression", "decode", 2)
    assert run["by_worker"]["decode-1"] == {"answered": 50, "correct": 50}
    assert "decode-2 got" in run["reason"]
    healthy = layout(evalbisect, "2p4d", {"accuracy": 0.6, "names_workers": True}, eval={"limit": 200})
    assert "by worker" in evalbisect("run", healthy, code=0).out


@pytest.mark.parametrize(
    ("behaviour", "outcome"),
    [
        (only("decode1.0", recompute_share=1), "no_transfer"),
        (only("decode1.0", crash_after=3), "crashed"),
        (only("decode1.0", fail="500", fail_log="RuntimeError: lost"), "request_errors"),
        (only("decode1.0", never_healthy=True), "startup_failed"),
        ({"first_worker_after": 0}, "startup_failed"),
        ({"first_worker_after": 3}, "no_transfer"),
        ({"first_worker_after": 3, "names_workers": True}, "no_transfer"),
    ],
)
def test_a_fault_names_its_worker(evalbisect: Evalbisect, behaviour: Any, outcome: str) -> None:
    timeouts = (
        {"startup": 8}
        if "never_healthy" in str(behaviour)
        else {"stall": 3}
        if behaviour == {"first_worker_after": 0}
        else {}
    )
    recipe = layout(evalbisect, "1p2d", behaviour, eval={"limit": 60, "retries": 0}, timeouts=timeouts)
    run = evalbisect.json("run", recipe, code=1)
    assert (run["outcome"], run["role"], run["worker"], run["node"]) == (outcome, "decode", 1, 0)
    assert "decode-1" in run["reason"]


def test_workers_that_are_not_shown_to_serve_are_no_pass(evalbisect: Evalbisect) -> None:
    run = evalbisect.json("run", layout(evalbisect, "1p2d", engine={"progress_counters": None}), code=125)
    assert "nothing shows that decode-0 and decode-1 served" in run["reason"]
    run = evalbisect.json("run", layout(evalbisect, "1p2d", eval={"limit": 1, "fingerprint": False}), code=125)
    assert "ask more questions" in run["reason"]


@pytest.mark.usefixtures("usual_ports")
def test_a_side_service_starts_first_and_is_supervised(evalbisect: Evalbisect) -> None:
    def with_store(health: Any = "/health", **behaviour: Any) -> Path:
        store = {
            "command": [*STORE, json.dumps({"record": str(evalbisect.events_file), **behaviour})],
            "health": health,
        }
        return layout(evalbisect, "1p1d", services={"kv-store": store}, env={"STORE": "${KV_STORE_URL}"})

    for health in ("/health", None):
        evalbisect.events_file.unlink(missing_ok=True)
        run = evalbisect.json("run", with_store(health, start_delay=1))
        (started,) = evalbisect.events("start", "decode")
        assert started["time"] > evalbisect.events("listening", "store")[0]["time"]
        assert started["env"]["STORE"] == f"http://127.0.0.1:{run['processes'][0]['ports'][0]}"
        assert not evalbisect.survivors()
    evalbisect("repro", run["dir"], "--script", "repro.sh", code=0)
    assert "PASS" in evalbisect.shell("sh repro.sh", 0).out
    run = evalbisect.json("run", with_store(start_exit=3, start_log="ValueError: no disk"), code=1)
    assert (run["outcome"], run["role"], run["diagnosis"]["line"]) == (
        "startup_failed",
        "kv-store",
        "ValueError: no disk",
    )


def test_narrow_walks_down_to_what_the_fault_needs(evalbisect: Evalbisect) -> None:
    def needed(behaviour: Any) -> Any:
        flags = {
            "prefill": ["--role", "prefill", *OWN["flags"].split()],
            "decode": ["--role", "decode", *OWN["flags"].split()],
        }
        recipe = evalbisect.recipe(
            behaviour,
            engine=COUNTED | flags,
            gate={"min_accuracy": 0.9},
            topology={"mode": "2p2d", "decode": {"tp": 2, "nodes": 2}},
        )
        evalbisect("narrow", recipe, "--write-recipe", "minimal.yaml", code=0)
        return yaml.safe_load((evalbisect.dir / "minimal.yaml").read_text())["topology"]

    single = needed({"rules": [{"role": "decode", "then": {"garbage": "salad"}}]})
    assert (single["mode"], single.get("decode", {}).get("nodes", 1)) == ("1p1d", 1)
    second = needed(only("decode1.0", garbage="salad"))
    assert (second["mode"], second.get("decode", {}).get("nodes", 1)) == ("1p2d", 1)


def test_a_worker_spans_ssh_hosts_and_a_fault_names_the_node(evalbisect: Evalbisect) -> None:
    topology = {"tp": 2, "decode": {"tp": 4, "nodes": 2}}
    Nvidia(evalbisect, 12)  # The two hosts share them.
    with sshd(evalbisect) as runner:
        runner |= {"gpus": True}
        run = evalbisect.json("run", layout(evalbisect, "2p1d", topology=topology, runner=runner))
        hosts = {p["name"] or p["role"]: p["host"] for p in run["processes"]}
        assert hosts == {"prefill-0": "a", "prefill-1": "b", "decode": "a", "decode-node1": "b", "router": "a"}
        masks = [
            e["env"]["CUDA_VISIBLE_DEVICES"].split(",") for e in evalbisect.events("start") if e["role"] != "router"
        ]
        assert ([len(mask) for mask in masks], len({gpu for mask in masks for gpu in mask})) == ([2] * 4, 8)
        assert {value(e, "--join").partition(":")[0] for e in evalbisect.events("start", "decode")} == {"127.0.0.2"}

        dies = only("decode0.1", start_exit=1, start_log="RuntimeError: rank 3 is gone")
        run = evalbisect.json("run", layout(evalbisect, "2p1d", dies, topology=topology, runner=runner), code=1)
        assert (run["role"], run["worker"], run["node"]) == ("decode", 0, 1)
        assert run["reason"].startswith("decode-node1 on b exited")
        wide = layout(evalbisect, "1p1d", topology={"decode": {"tp": 3, "nodes": 3}}, runner=runner)
        assert "too few hosts" in evalbisect.json("run", wide, code=125)["reason"]
        assert not evalbisect.survivors()


def test_slurm_gives_each_node_of_a_worker_a_host_and_kill_9_leaves_nothing(evalbisect: Evalbisect) -> None:
    with slurm(evalbisect) as cluster:
        services = {"store": {"command": [sys.executable, "-c", "import time; time.sleep(600)"]}}
        changes = {"topology": {"tp": 2, "nodes": 2}, "runner": {"slurm": True}, "services": services}
        run = evalbisect.json("run", layout(evalbisect, "aggregated", **changes))
        assert [p["host"] for p in run["processes"]] == ["n1", "n1", "n2"]
        evalbisect.events_file.unlink()
        child = evalbisect.start("run", layout(evalbisect, "aggregated", {"hang_after": 1}, **changes))
        wait_until(lambda: evalbisect.events("post"))
        child.send_signal(signal.SIGKILL)
        wait_until(lambda: not evalbisect.survivors() and not cluster.jobs())


def test_a_role_runs_in_its_own_image_whose_digest_is_kept(evalbisect: Evalbisect) -> None:
    with podman(evalbisect) as runtime:
        runtime.image("localhost/engine:1", {}, "ENV WHICH=engine")
        digest = runtime.image("localhost/router:1", {"version": "2"}, "ENV WHICH=router")
        recipe = layout(
            evalbisect,
            "1p1d",
            image="localhost/engine:1",
            runner=runtime.runner,
            eval={"limit": 4},
            roles={"router": {"image": "localhost/router:1"}},
            env={"SCRIPTED_QUESTIONS": str(evalbisect.questions)},
        )
        run = evalbisect.json("run", recipe)
        assert [evalbisect.events("start", role)[0]["env"]["WHICH"] for role in ("decode", "router")] == [
            "engine",
            "router",
        ]
        assert run["processes"][-1]["image_digest"] == digest
        assert f"localhost/router:1@{digest}" in evalbisect("repro", run["dir"], "--dry-run", code=0).out
