"""Files in the formats of upstream's CI, planned unchanged."""

import json
import shlex
from pathlib import Path
from typing import Any

import pytest
import yaml
from harness import INPUTS, Evalbisect

SAMPLES = INPUTS / "dialects"
NODES = {"PREFILL_IP": "127.0.0.2", "DECODE_IP": "127.0.0.3"}
CATALOGUE = {"models": [{"model": "M", "env": {"A": "1", "B": True, "NCCL_IB_TC": "7"}, "prefill": {"tp": "--p"}}]}


def write(evalbisect: Evalbisect, name: str, content: Any) -> Path:
    path = evalbisect.dir / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump(content))
    return path


def plan(evalbisect: Evalbisect, *args: Any, env: dict[str, str] | None = None) -> dict[str, Any]:
    """The one launch, with its processes under their roles."""
    (launch,) = evalbisect.json("plan", *args, env=env)["launches"]
    return {**launch, **{process["role"]: process for process in launch["processes"]}}


def line(process: dict[str, Any]) -> str:
    return " ".join(process["argv"]) + " "


def launcher_command(entry: dict[str, Any], role: str, mode: str) -> list[Any]:
    """What vLLM's AMD launcher runs on two nodes, with the last argument's JSON parsed."""
    host = NODES[f"{role.upper()}_IP"]
    port = "20005" if mode == "ep" else "8100" if role == "prefill" else "8200"
    extra = {"proxy_ip": NODES["PREFILL_IP"], "proxy_ping_port": "36367", "http_port": port,
             "handshake_port": "6301", "notify_port": "61005"}  # fmt: skip
    kv_role = "kv_producer" if role == "prefill" else "kv_consumer"
    config = {"kv_connector": "MoRIIOConnector", "kv_role": kv_role, "kv_connector_extra_config": extra}
    own, last = f"{entry.get('base_flags', '')} {entry[role].get(mode, '')}", entry.get("experimental_flags") or ""
    words = f"--host {host} --port {port} --tensor-parallel-size 8 {own} {last}"
    if mode == "ep":
        config["kv_port"] = "9711"
        extra |= {"proxy_port": "10001", "local_ping_port": "61555", "remote_dp_size_local": 8}
        extra["remote_hosts"] = [address for address in NODES.values() if address != host]
        words = (
            f"-tp 1 --data-parallel-size 8 --data-parallel-size-local 8 --data-parallel-address {host} "
            "--data-parallel-rpc-port 13345 --enable-expert-parallel --all2all-backend "
            f"{'mori_high_throughput' if role == 'prefill' else 'mori_low_latency'} --port {port} "
            f"--no-enable-prefix-caching --distributed-timeout-seconds 7200 {own} --api-server-count=8 {last}"
        )
    return ["vllm", "serve", f"/weights/{entry['model']}", *words.split(), "--kv-transfer-config", config]


@pytest.mark.parametrize(("mode", "vendor"), [("tp", []), ("ep", []), ("tp", ["--vendor", "amd"])])
def test_every_amd_disagg_model_plans_its_launchers_commands(
    evalbisect: Evalbisect, mode: str, vendor: list[str]
) -> None:
    files = sorted(SAMPLES.glob("vllm-amd-disagg*.yaml"))
    assert files
    for file in files:
        entries = yaml.safe_load(file.read_text())["models"]
        recipe = {"name": "r", "model": "", "engine": "vllm", "topology": {"mode": "1p1d", "ep": mode == "ep"}}
        path = write(evalbisect, "r.yaml", recipe | {"matrix": {"model": [entry["model"] for entry in entries]}})
        launches = evalbisect.json("plan", path, "--models", file, *vendor, env=NODES | {"MODEL_DIR": "/weights"})
        for entry, launch in zip(entries, launches["launches"], strict=True):
            assert launch["warnings"] == []
            for process in launch["processes"][:2]:
                argv, env = process["argv"], process["env"]
                assert [*argv[:-1], json.loads(argv[-1])] == launcher_command(entry, process["role"], mode)
                assert (entry["env"] | entry.get(f"{mode}_env", {})).items() <= env.items()
                assert (env["VLLM_USE_V1"], env["VLLM_ENGINE_READY_TIMEOUT_S"]) == ("1", "5400")
                assert env.get("VLLM_ALL2ALL_BACKEND") == (argv[15] if mode == "ep" else None)


def catalogue_recipe(evalbisect: Evalbisect, **topology: Any) -> Path:
    write(evalbisect, "models.yaml", CATALOGUE)
    return write(evalbisect, "r.yaml", {"model": "M", "engine": "vllm", "topology": {"mode": "1p1d", **topology}})


def test_the_caller_beats_the_launchers_defaults_which_beat_the_model(evalbisect: Evalbisect) -> None:
    caller = {"A": "2", "IB_DEVICES": "mlx5_0", "MORIIO_READ_MODE": "1", "TP_SIZE": "4", "KV_PORT": "1"}
    launch = plan(evalbisect, catalogue_recipe(evalbisect), env=caller)
    expected = {"A": "2", "B": "True", "NCCL_IB_TC": "104", "NCCL_IB_HCA": "mlx5_0"}
    assert expected.items() <= launch["prefill"]["env"].items()
    assert "--tensor-parallel-size 4 --p " in line(launch["prefill"])
    assert json.loads(launch["decode"]["argv"][-1])["kv_connector_extra_config"]["read_mode"] is True
    assert any("KV_PORT" in warning and "roles.ROLE.ports" in warning for warning in launch["warnings"])


def test_expert_parallel_roles_can_share_a_node(evalbisect: Evalbisect) -> None:
    launch = plan(evalbisect, catalogue_recipe(evalbisect, ep=4))
    assert "-tp 1 --data-parallel-size 4 " in line(launch["decode"])
    assert launch["prefill"]["url"] != launch["decode"]["url"]


def test_an_entry_that_names_its_engine_gets_no_launcher(evalbisect: Evalbisect) -> None:
    recipe = catalogue_recipe(evalbisect)
    write(evalbisect, "models.yaml", {"models": [CATALOGUE["models"][0] | {"engine": "vllm"}]})
    prefill = plan(evalbisect, recipe, "--vendor", "nvidia")["prefill"]
    assert "NixlConnector" in line(prefill)
    assert "NCCL_IB_HCA" not in prefill["env"]


def options(words: list[str]) -> list[str]:
    """Each flag with its values, in any order."""
    return sorted(" ".join(["", *words]).split(" --")[1:])


def test_every_vllm_gsm8k_config_plans_its_tests_command(evalbisect: Evalbisect) -> None:
    files = sorted(SAMPLES.glob("vllm-gsm8k-*.yaml"))
    assert files
    for file in files:
        config = yaml.safe_load(file.read_text())
        launch = plan(evalbisect, file)
        own = config.get("server_args", "--enforce-eager --max-model-len 4096")
        added = "--trust-remote-code --disable-uvicorn-access-log --seed 0 --host 127.0.0.1 --port 8000"
        assert launch["server"]["argv"][:3] == ["vllm", "serve", config["model_name"]]
        assert options(launch["server"]["argv"]) == options(shlex.split(f"{own} {added}"))
        assert launch["server"]["env"] == config.get("env", {}) | {
            "VLLM_WORKER_MULTIPROC_METHOD": "spawn",
            "VLLM_ENGINE_READY_TIMEOUT_S": str(config.get("startup_max_wait_seconds", 1200)),
        }
        assert [w.split("'")[1] for w in launch["warnings"]] == [key for key in config if key.endswith("rpc_checks")]


@pytest.mark.parametrize(("accept_length", "outcome"), [(3.0, "pass"), (1.5, "accuracy_regression")])
def test_a_gsm8k_config_runs_with_its_floors(evalbisect: Evalbisect, accept_length: float, outcome: str) -> None:
    evalbisect.stand_in_for_engines()
    hostile = "$(touch made); ${HOME} `touch made`"
    config = {"model_name": "org/tiny", "accuracy_threshold": 0.9, "num_questions": 20, "num_fewshot": 2,
              "min_acceptance_length": 2.5, "server_args": f"--note '{hostile}'", "max_token": 5}  # fmt: skip
    script = json.dumps({"accept_length": accept_length, "record": str(evalbisect.events_file)})
    file = write(evalbisect, "tiny.yaml", config)
    own = [f"--set=eval.{key}={evalbisect.questions}" for key in ("dataset", "shots_from")]
    result = evalbisect("run", file, *own, "--set", "runner.gpus=false", "--json", env={"SCRIPTED": script})
    run = result.json
    assert (run["outcome"], run["answered"], run["gate"]["floor"]) == (outcome, 20, 0.82)
    assert run["accept_length"] == pytest.approx(accept_length)
    assert "'max_token' is not honoured: the key is unknown; did you mean 'max_tokens'?" in result.err
    assert hostile in evalbisect.events("start")[0]["argv"]
    assert not (evalbisect.dir / "made").exists()


def test_a_slurm_recipe_with_no_model_block_is_deepseek_v4(evalbisect: Evalbisect) -> None:
    launch = plan(evalbisect, SAMPLES / "slurm-mtp.yaml", env={"MODEL_PATH": "/m"})
    assert options(launch["decode"]["argv"]) == options(
        shlex.split(
            "--model-path /m --host 127.0.0.1 "
            "--port 31002 --trust-remote-code --tp-size 8 --disable-radix-cache --attention-backend dsv4 "
            "--max-running-requests 48 --page-size 64 --mem-fraction-static 0.70 --swa-full-tokens-ratio 0.2 "
            "--chunked-prefill-size 2048 --disable-shared-experts-fusion --tool-call-parser deepseekv4 "
            "--reasoning-parser deepseek-v4 --disaggregation-transfer-backend mori --enable-metrics "
            "--disaggregation-ib-device nic0,nic1 --speculative-algorithm EAGLE "
            "--speculative-num-steps 2 --speculative-eagle-topk 1 --speculative-num-draft-tokens 3 "
            "--disaggregation-mode decode --disaggregation-bootstrap-port 9102"
        )
    )
    assert launch["image"] == "org/sglang:v0.5.13"
    assert {"SGLANG_DSV4_FP4_EXPERTS": "false", "NCCL_IB_HCA": "ionic"}.items() <= launch["prefill"]["env"].items()
    assert "--prefill http://127.0.0.1:31001 9101 " in line(launch["router"])


def test_a_wide_slurm_recipe_has_its_workers_and_nodes(evalbisect: Evalbisect) -> None:
    launch = plan(evalbisect, SAMPLES / "slurm-wide.yaml")
    places = [(process["role"], process["worker"], process["node"]) for process in launch["processes"]]
    assert places[:4] == [("prefill", 0, 0), ("prefill", 1, 0), ("decode", 0, 0), ("decode", 0, 1)]
    assert launch["decode"]["env"]["GLOO_SOCKET_IFNAME"] == "eno0"
    assert "unknown" not in "\n".join(launch["warnings"])
    wanted = {"tp-size 16", "ep-size 16", "dp-size 16", "enable-dp-attention", "mem-fraction-static 0.85"}
    assert wanted <= set(options(launch["decode"]["argv"]))
    assert '{"num_threads": 4}' in launch["prefill"]["argv"]
    assert launch["decode"]["env"]["MORI_MAX_DISPATCH_TOKENS_DECODE"] == "64"
    assert launch["prefill"]["env"]["MORI_MAX_DISPATCH_TOKENS_DECODE"] == "256"


def test_a_slurm_recipe_outside_the_index_needs_its_model_to_run(evalbisect: Evalbisect) -> None:
    file = SAMPLES / "slurm-with-model.yaml"
    assert any("names no model" in warning for warning in plan(evalbisect, file)["warnings"])
    assert "export MODEL_PATH" in evalbisect("run", file, code=2).err
    cache = evalbisect.dir / "models--amd--Kimi"
    (cache / "refs").mkdir(parents=True)
    (cache / "refs/main").write_text("abc123\n")
    launch = plan(evalbisect, file, env={"MODEL_PATH": str(cache)})
    assert f"--model-path {cache}/snapshots/abc123 " in line(launch["prefill"])


def test_a_recipe_can_say_what_mad_and_inferencex_files_say(evalbisect: Evalbisect) -> None:
    model = {"model": "Kimi", "path": "/hf/models--amd--Kimi", "engine": "sglang", "base_flags": "--base",
             "decode": {"tp": "--cuda-graph-bs $(seq 1 4)", "ep": "--wide", "env": {"ONLY": "decode"}}}  # fmt: skip
    matrix = {"mtp": {"off": {}, "on": {"flags+": "--speculative-algorithm NEXTN", "topology.decode.ep": 8}}}
    recipe = write(evalbisect, "r.yaml", {"model": model, "topology": {"mode": "1p1d", "tp": 8}, "matrix": matrix})
    plain, wide = (launch["processes"] for launch in evalbisect.json("plan", recipe)["launches"])
    assert "--base --cuda-graph-bs 1 2 3 4 --" in line(plain[1])
    assert "--ep-size 8 --base --wide --speculative-algorithm NEXTN " in line(wide[1])
    assert [process["env"].get("ONLY") for process in plain] == [None, "decode", None]
