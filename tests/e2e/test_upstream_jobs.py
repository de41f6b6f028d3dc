"""Upstream's lists of jobs and its model files: each job runs as it is named, or is refused."""

import json
from typing import Any

import pytest
import yaml
from harness import INPUTS, Evalbisect, Repo, merged

SAMPLES = INPUTS / "dialects"
LAUNCHER = "bash .buildkite/amd-disagg/run-slurm-disagg-test.sh"
VLLM_MODELS = {"models": [{"model": name, "prefill": {"tp": "--p", "ep": "--p-ep"}} for name in ("M", "N")]}


def write(evalbisect: Evalbisect, name: str, content: Any) -> str:
    path = evalbisect.dir / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump(content, sort_keys=False))
    return name


def launches(evalbisect: Evalbisect, *args: Any, **env: str) -> dict[str, Any]:
    return {launch["cells"][0]: launch for launch in evalbisect.json("plan", *args, env=env)["launches"]}


def only(evalbisect: Evalbisect, *args: Any, **env: str) -> Any:
    (launch,) = launches(evalbisect, *args, **env).values()
    return launch


def of_role(launch: Any, role: str) -> list[Any]:
    return [process for process in launch["processes"] if process["role"] == role]


def line(launch: Any, role: str, index: int = 0) -> str:
    return " ".join(of_role(launch, role)[index]["argv"]) + " "


def shape(launch: Any) -> list[tuple[int, int]]:
    """The workers, and the nodes of each, of prefill and then decode."""
    last = [of_role(launch, role)[-1] for role in ("prefill", "decode")]
    return [(process["worker"] + 1, process["node"] + 1) for process in last]


def refusal(evalbisect: Evalbisect, *args: Any, **env: str) -> str:
    return evalbisect("plan", *args, code=2, env=env).err


def pipeline(evalbisect: Evalbisect, steps: dict[str, str], *more: Any) -> str:
    write(evalbisect, "ci/models.yaml", VLLM_MODELS)
    listed = [
        {"label": label, "commands": [f"MODEL_NAME=M {words} WAIT=1 {LAUNCHER}"]} for label, words in steps.items()
    ]
    return write(evalbisect, "ci/pipeline.yaml", {"env": {"SBATCH_RESERVATION": "ci"}, "steps": [*listed, *more]})


def test_each_step_of_a_pipeline_gets_its_layout(evalbisect: Evalbisect) -> None:
    steps = {"proxy": "ROUTER_TYPE=proxy IMAGE=own:$TAG", "2P2D": "xP=2 yD=2 NODES=4 TP_SIZE=4",
             "EP16/DP16": "xP=2 yD=2 WIDE_EP_MODE=1", "push": "KV_CONNECTOR=NixlPushConnector"}  # fmt: skip
    file = pipeline(evalbisect, steps, {"wait": None}, {"label": "lint", "command": "make lint"})
    planned = launches(evalbisect, file, TAG="7")
    assert list(planned) == list(steps)
    assert [process["image"] for process in planned["proxy"]["processes"]] == ["own:7"] * 3
    assert "moriio_toy_proxy_server.py --port 10001" in line(planned["proxy"], "router")
    assert shape(planned["2P2D"]) == [(2, 1), (2, 1)]
    assert "--tensor-parallel-size 4 --p " in line(planned["2P2D"], "prefill", 1)
    assert of_role(planned["2P2D"], "router")[0]["image"] == "vllm/vllm-router:nightly"
    assert '"kv_connector":"NixlPushConnector"' in line(planned["push"], "decode")
    assert any("1 job is left out" in warning and "lint" in warning for warning in planned["push"]["warnings"])

    wide = only(evalbisect, file, "--cell", "EP*", IPADDRS="127.0.0.2,127.0.0.3,127.0.0.4,127.0.0.5")
    assert shape(wide) == [(1, 2), (1, 2)]
    leader, follower = line(wide, "decode"), line(wide, "decode", 1)
    assert "--data-parallel-size 16 --data-parallel-size-local 8 --data-parallel-address 127.0.0.4 " in follower
    assert "--data-parallel-start-rank 8 --headless" in follower
    assert ("--api-server-count=8" in leader, "--api-server-count" in follower) == (True, False)
    assert '"remote_hosts":["127.0.0.2","127.0.0.3"]' in leader
    assert "--intra-node-data-parallel-size 8 " in line(wide, "router")


@pytest.mark.parametrize(
    ("words", "said"),
    [("NEW_KNOB=1", "NEW_KNOB"), ("KV_CONNECTOR=Other", "KV_CONNECTOR"), ("ACCURACY_TASKS=mmlu", "eval.dataset"),
     ("IMAGE=$(whoami)", "needs a shell"), ("patch.sh &&", "may only set variables"), ("xP=two", "'xP' must be")],
)  # fmt: skip
def test_a_step_that_cannot_be_honoured_is_refused_alone(evalbisect: Evalbisect, words: str, said: str) -> None:
    file = pipeline(evalbisect, {"good": "", "odd": words})
    error = refusal(evalbisect, file)
    assert said in error
    assert "ci/pipeline.yaml:" in error
    assert "in the job 'odd'" in error
    assert list(launches(evalbisect, file, "--cell", "good")) == ["good"]


def test_nothing_else_runs_under_a_steps_name_in_silence(evalbisect: Evalbisect) -> None:
    file = pipeline(evalbisect, {"one": "", "two": "xP=2"})
    assert "unset yD" in refusal(evalbisect, file, yD="2")
    assert "/M " in line(only(evalbisect, file, "--cell", "one", MODEL_NAME="N"), "prefill")
    assert only(evalbisect, file, "--cell", "one", IMAGE="mine")["image"] == "mine"
    changed = only(evalbisect, file, "--cell", "two", "--set", "topology.mode=1p1d", "--set", "model=N")
    assert "/N " in line(changed, "prefill")
    assert "--set topology.mode: the job is not as its file has it" in changed["warnings"]
    assert "lists 2 jobs; --cell picks one" in evalbisect("run", file, code=2).err


@pytest.mark.parametrize(
    ("variable", "value", "recipe"),
    [("xP", "2", {"topology": {"mode": "1p1d"}}), ("MODEL_NAME", "N", {}), ("IMAGE", "a", {"image": "b"}),
     ("WIDE_EP_MODE", "0", {"topology": {"ep": True}}), ("KV_CONNECTOR", "NixlConnector", {"transfer": "moriio"}),
     ("TP_SIZE", "4", {"topology": {"tp": 8}}), ("CLUSTER_ENV", "site.sh", {}), ("IPADDRS", "a,b,c,d", {})],
)  # fmt: skip
def test_a_variable_that_a_recipe_contradicts_is_refused(
    evalbisect: Evalbisect, variable: str, value: str, recipe: dict[str, Any]
) -> None:
    write(evalbisect, "models.yaml", VLLM_MODELS)
    file = write(evalbisect, "r.yaml", merged({"model": "M", "engine": "vllm", "topology": {"mode": "1p1d"}}, recipe))
    assert variable in refusal(evalbisect, file, **{variable: value})


def test_a_recipe_or_a_model_file_follows_the_launchers_variables(evalbisect: Evalbisect) -> None:
    models = write(evalbisect, "models.yaml", VLLM_MODELS)
    assert "a model file of vLLM's launcher" in refusal(evalbisect, models)
    for file in (models, write(evalbisect, "r.yaml", {"model": "N", "engine": "vllm"})):
        launch = only(evalbisect, file, MODEL_NAME="N", xP="2", yD="3", IMAGE="mine")
        assert (shape(launch), launch["image"]) == ([(2, 1), (3, 1)], "mine")
        assert "/N " in line(launch, "decode")


def slurm_recipe(**changes: Any) -> dict[str, Any]:
    sizes = {"tensor-parallel-size": 8}
    runtime = {"image": "sglang:v0.5.13", "ib_devices": "d0", "prefill_port": 30025, "decode_port": 30026,
               "prefill_bootstrap_port": 8998, "decode_bootstrap_port": 9001, "lb_port": 8000, "page_size": 16,
               "mem_fraction_static": 0.9, "max_running_requests": 8, "chunked_prefill_size": 64}  # fmt: skip
    bench = {"concurrencies": [1], "accuracy": {"enabled": True, "num_questions": 20, "threshold": 0.5}}
    whole = {
        "backend": {"sglang_config": {"prefill": sizes, "decode": dict(sizes)}},
        "runtime": runtime,
        "bench": bench,
    }
    return merged(whole, changes)


def slurm_index(evalbisect: Evalbisect, recipes: dict[str, Any]) -> str:
    index = {}
    for name, recipe in {"gb200": None, **recipes}.items():
        path = f"scripts/ci/slurm/recipes/mi355x-fp8/m/1k1k/{name}.yaml"
        if recipe:
            write(evalbisect, f"sglang/{path}", recipe)
        index[name] = {"model": f"org/{name}", "precision": "fp8", "framework": "sglang" if recipe else "dynamo-sglang",
                       "seq-len-configs": [{"search-space": [{"config_file": path}]}]}  # fmt: skip
    return write(evalbisect, "sglang/scripts/ci/slurm/nightly-configs.yaml", index)


def test_each_job_of_sglangs_index_gets_its_model_layout_and_transfer(evalbisect: Evalbisect) -> None:
    wide = slurm_recipe(
        resources={"prefill_workers": 2},
        backend={"sglang_config": {"decode": {"tensor-parallel-size": 16}}},
        mtp={"enabled": True, "draft_model": "org/draft"},
    )
    file = slurm_index(evalbisect, {"nixl": slurm_recipe(runtime={"transfer_backend": "nixl"}), "wide": wide})
    (evalbisect.dir / "hf/models--org--wide/refs").mkdir(parents=True)
    (evalbisect.dir / "hf/models--org--wide/refs/main").write_text("abc\n")
    planned = launches(evalbisect, file, HF_CACHE=str(evalbisect.dir / "hf"), IMAGE="mine")
    assert {name: (shape(launch), launch["image"]) for name, launch in planned.items()} == {
        "nixl": ([(1, 1), (1, 1)], "mine"),
        "wide": ([(2, 1), (1, 2)], "mine"),
    }
    assert "--disaggregation-transfer-backend nixl" in line(planned["nixl"], "decode")
    assert "--model-path org/nixl " in line(planned["nixl"], "decode")
    assert "models--org--wide/snapshots/abc " in line(planned["wide"], "decode")
    assert "--speculative-draft-model-path org/draft " in line(planned["wide"], "decode")
    assert "srt-slurm" in refusal(evalbisect, file, "--cell", "gb200")
    assert "unset MODEL_PATH" in refusal(evalbisect, file, MODEL_PATH="/one")
    index = evalbisect.dir / file
    index.write_text(index.read_text().replace("framework: sglang", "framework: sglnag"))
    assert "'sglnag'" in refusal(evalbisect, file)


@pytest.mark.parametrize(
    ("image", "flags"),
    [("s:v0.5.13", "--enable-dp-attention --dp-size 8"), ("s:v1.0.1", "--attn-dp-size 8"),
     ("s:new", "--attn-dp-size 8")],
)  # fmt: skip
def test_dp_attention_has_the_flags_of_the_release(evalbisect: Evalbisect, image: str, flags: str) -> None:
    recipe = slurm_recipe(backend={"sglang_config": {"prefill": {"data-parallel-size": 8}}})
    decode = line(only(evalbisect, write(evalbisect, "r.yaml", recipe), IMAGE=image, MODEL_PATH="/m"), "decode")
    assert f" {flags} " in decode
    assert decode.count("dp-size") == 1


def test_a_checkout_is_laid_over_sglangs_image(evalbisect: Evalbisect, repo: Repo) -> None:
    repo.git("tag", "v1.0.0", repo.commit("one"))
    file = slurm_index(
        evalbisect, {"dp": slurm_recipe(backend={"sglang_config": {"prefill": {"data-parallel-size": 8}}})}
    )
    launch = only(evalbisect, file, "--repo", repo.dir)
    assert of_role(launch, "decode")[0]["env"]["PYTHONPATH"] == f"{repo.dir}/python"
    assert "--attn-dp-size 8" in line(launch, "decode")
    launch = only(evalbisect, file, "--repo", repo.dir, SGLANG_USE_CHECKOUT_RUNTIME="0")
    assert "--enable-dp-attention" in line(launch, "decode")


def test_a_nightly_of_an_index_has_its_caveats_in_every_report(evalbisect: Evalbisect) -> None:
    evalbisect.stand_in_for_engines()
    file = slurm_index(evalbisect, {"one": slurm_recipe()})
    free_ports = [f"--set=roles.{key}=null" for key in ("prefill.port", "prefill.ports", "decode.port", "router.port")]
    result = evalbisect("nightly", file, "--set=runner.container=none", "--set=runner.gpus=false", *free_ports,
                        f"--set=eval.dataset={evalbisect.questions}", "--markdown=r.md",
                        "--junit=r.xml", "--html=r.html",
                        code=0, env={"SCRIPTED": "{}"})  # fmt: skip
    (run,) = (evalbisect.store / "runs").glob("*/run.json")
    assert any("speed is not measured" in caveat for caveat in json.loads(run.read_text())["recipe"]["caveats"])
    for report in (result.out, *((evalbisect.dir / name).read_text() for name in ("r.md", "r.xml", "r.html"))):
        assert "speed is not measured" in report
        assert "1 job is left out" in report


def master_entry(framework: str, model: str, decode: dict[str, Any], **point: Any) -> dict[str, Any]:
    role = {"num-worker": 1, "tp": 8, "ep": 1, "dp-attn": False}
    space = {"conc-list": [8, 256], "prefill": role | {"num-worker": 2, "tp": 4}, "decode": role | decode, **point}
    return {"image": "img:1", "model": f"org/{model}", "model-prefix": "m", "framework": framework, "multinode": True,
            "scenarios": {"fixed-seq-len": [{"isl": 8192, "osl": 1024, "search-space": [space]}]}}  # fmt: skip


def inferencex(evalbisect: Evalbisect, entries: dict[str, Any]) -> str:
    folder = "ix/benchmarks/multi_node/amd_utils"
    sglang = {
        "base_flags": "--disaggregation-transfer-backend mori --config '{\\\"a\\\": 1}'",
        "ep_flags": "--ep-dispatch-algorithm fake\u00a0--a2a",
        "dp_flags": "--enable-dp-attention",
        "mtp_flags": "--mtp",
        "prefill": {"no_dp": {"chunked_prefill_size": "2 * PREFILL_TP_SIZE", "context_length": 9000}},
        "decode": {"dp": {"cuda_graph_bs_range": "1-3"}},
    }
    write(evalbisect, f"{folder}/models.yaml", {"S": {"mtp_flags": "--wrong"}, "S-DI": sglang})
    vllm = {"prefill_flags": "--tensor-parallel-size 8 --p", "env": "A=1 B=2", "decode_env": "B=3"}
    write(evalbisect, f"{folder}/models_vllm.yaml", {"V": vllm})
    write(evalbisect, f"{folder}/models_atom.yaml", {"A": {"tp_dp_flags": "--enable-dp-attention"}})
    return write(evalbisect, "ix/configs/amd-master.yaml", entries)


def test_each_point_of_inferencexs_search_spaces_is_a_job(evalbisect: Evalbisect) -> None:
    wide = {"ep": 8, "dp-attn": True, "additional-settings": ["DECODE_NODES=2", "DECODE_MTP_SIZE=2"]}
    entries = {
        "s": master_entry("sglang-disagg", "S", wide, **{"spec-decoding": "mtp", "kv-p2p-transfer": "mooncake"}),
        "v": master_entry("vllm-disagg", "V", {}),
        "a": master_entry("atom-disagg", "A", {"dp-attn": True}),
        "single": {"image": "i", "framework": "sglang", "scenarios": {}},
    }
    planned = launches(evalbisect, inferencex(evalbisect, entries), MODEL_DIR="/w")
    assert list(planned) == ["s [8k1k 2p1d tp4 dep8 c256]", "v [8k1k 2p1d tp4 tp8 c256]", "a [8k1k 2p1d tp4 dp8 c256]"]
    sglang, vllm, atom = planned.values()
    assert (shape(sglang), sglang["image"]) == ([(2, 1), (1, 2)], "img:1")
    assert '{"a": 1}' in of_role(sglang, "prefill")[0]["argv"]
    assert "--chunked-prefill-size 8 " in line(sglang, "prefill")
    decode = line(sglang, "decode")
    for words in ("--model-path /w/S ", "--tp-size 16 --dp-size 16 --ep-size 16 ", "--context-length 9000 ",
                  "--a2a --mtp --speculative-num-steps 2 --speculative-num-draft-tokens 3 --enable-dp-attention ",
                  "--max-running-requests 256 --cuda-graph-bs 1 2 3 ", "transfer-backend mooncake "):  # fmt: skip
        assert words in decode
    assert "fake" not in decode
    assert "backend mori" not in decode
    assert of_role(sglang, "decode")[0]["env"]["SGLANG_MORI_NUM_MAX_DISPATCH_TOKENS_PER_RANK"] == str(256 // 16 * 3)
    assert "--tensor-parallel-size 4 --served-model-name V --trust-remote-code --p --kv" in line(vllm, "prefill")
    assert [of_role(vllm, role)[0]["env"]["B"] for role in ("prefill", "decode")] == ["2", "3"]
    assert ["--enable-dp-attention" in line(atom, role) for role in ("prefill", "decode")] == [False, True]
    assert line(atom, "router").count("--prefill ") == 2


@pytest.mark.parametrize(
    ("decode", "point", "said"),
    [({"additional-settings": ["KNOB=1"]}, {}, "KNOB"), ({"pp": 2}, {}, "'pp'"),
     ({}, {"kv-offloading": "dram"}, "HiCache"), ({}, {"router": {"name": "dynamo"}}, "dynamo"),
     ({}, {"spec-decoding": "mtp"}, "DECODE_MTP_SIZE")],
)  # fmt: skip
def test_a_point_that_cannot_be_honoured_is_refused(
    evalbisect: Evalbisect, decode: dict[str, Any], point: dict[str, Any], said: str
) -> None:
    error = refusal(evalbisect, inferencex(evalbisect, {"s": master_entry("sglang-disagg", "S", decode, **point)}))
    assert said in error
    assert "amd-master.yaml:" in error


def test_mads_variables_become_flags(evalbisect: Evalbisect) -> None:
    env = {"KV_BLOCK_SIZE": "16", "DECODE_CUDAGRAPH_MODE": "PIECEWISE", "CUDAGRAPH_CAPTURE_SIZES": "1 2"}
    entry = {"env": env, "dp_flags": "--both", "decode": {"tp": "--tensor-parallel-size 2 --d"}}
    file = write(evalbisect, "models.yaml", {"_env": env, "M": entry})
    wide = only(evalbisect, file, MODEL_NAME="M", WIDE_EP="1", yD="2", KV_CACHE_DTYPE="auto")
    assert shape(wide) == [(1, 1), (1, 2)]
    for words in ("--block-size 16 ", "--kv-cache-dtype auto ", "--cudagraph-capture-sizes 1 2 --both "):
        assert words in line(wide, "decode")
    assert '"cudagraph_mode":"NONE"' in line(wide, "prefill")
    assert "--tensor-parallel-size 8 " in line(only(evalbisect, file, MODEL_NAME="M"), "decode")
    nixl = line(only(evalbisect, file, MODEL_NAME="M", CONNECTOR="rixl"), "decode")
    assert "--tensor-parallel-size 2 " in nixl
    assert "NixlConnector" in nixl
    assert "DeepEP" in refusal(evalbisect, file, MODEL_NAME="M", CONNECTOR="rixl", WIDE_EP="1")


def test_mads_sglang_file_is_told_by_its_flags(evalbisect: Evalbisect) -> None:
    entry = {"dp_flags": "--enable-dp-attention", "decode": {"dp": "--cuda-graph-bs $(seq 1 3)"}}
    write(evalbisect, "models.yaml", {"M": entry, "Odd": {"new_flags": "--x"}})
    file = write(evalbisect, "r.yaml", {"model": "M", "topology": {"mode": "1p1d", "ep": True, "nodes": 2}})
    decode = line(only(evalbisect, file, KV_TRANSFER_BACKEND="nixl"), "decode")
    for words in ("--tp-size 16 --dp-size 16 --ep-size 16 ", "--cuda-graph-bs 1 2 3 ", "transfer-backend nixl "):
        assert words in decode
    assert "with sglang, not with vllm" in refusal(evalbisect, file, "--set", "engine=vllm")
    assert "unknown key 'new_flags'" in refusal(evalbisect, file, "--set", "model=Odd")


@pytest.mark.parametrize("kind", ["mad-vllm", "mad-sglang", "inferencex-sglang", "inferencex-vllm"])
def test_every_sample_entry_plans_in_each_mode(evalbisect: Evalbisect, kind: str) -> None:
    file = SAMPLES / f"models-{kind}.yaml"
    names = [name for name in yaml.safe_load(file.read_text()) if not name.startswith("_")]
    matrix = {"model": names, "topology.ep": [False, True], "topology.mode": ["2p1d", "aggregated"]}
    recipe = write(evalbisect, "r.yaml", {"model": names[0], "matrix": matrix})
    planned = evalbisect.json("plan", recipe, "--models", file)["launches"]
    assert sum(len(launch["cells"]) for launch in planned) == 4 * len(names)


@pytest.mark.parametrize(
    ("content", "kind"),
    [({"model": {"path": "m"}, "resources": {"gpu_type": "gb200"}, "backend": {"sglang_config": {}}}, "srt-slurm"),
     ({"steps": [{"command": "make"}]}, "Buildkite"), ({"on": "push", "jobs": {}}, "GitHub Actions"),
     ({"model_name": "m", "tasks": []}, "lm-eval-harness"), ({"common": ["m.yaml"]}, "a list of vLLM's")],
)  # fmt: skip
def test_a_kind_of_file_with_no_reader_is_named(evalbisect: Evalbisect, content: Any, kind: str) -> None:
    file = write(evalbisect, "other.yaml", content)
    for args in ([file], [write(evalbisect, "r.yaml", {"model": "M"}), "--models", file]):
        error = refusal(evalbisect, *args)
        assert kind in error
        assert "a kind of file that evalbisect does not read" in error
