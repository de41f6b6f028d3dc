"""`plan`, and the commands of the shipped recipes."""

import json
import subprocess
from typing import Any

import pytest
from harness import ROOT, Evalbisect

NODES = {"PREFILL_IP": "127.0.0.2", "DECODE_IP": "127.0.0.3"}


def launches(evalbisect: Evalbisect, name: str, *args: str) -> list[dict[str, Any]]:
    plan = evalbisect.json("plan", ROOT / f"recipes/{name}.yaml", *args, env=NODES)
    return [{process["role"]: process for process in launch["processes"]} for launch in plan["launches"]]


def options(argv: list[str]) -> dict[str, str]:
    """Each flag with the word after it, or with nothing if that is a flag too."""
    pairs = zip(argv, [*argv[1:], "-"], strict=True)
    return {flag: "" if value.startswith("-") else value for flag, value in pairs if flag.startswith("-")}


@pytest.mark.parametrize(
    ("version", "own"),
    [
        ("5", "--gpu-memory-utilization 0.85"),
        ("6", "--kv-cache-dtype fp8 --mm-encoder-tp-mode data --block-size 16 --gpu-memory-utilization 0.9"),
    ],
)
def test_kimi_on_two_nodes(evalbisect: Evalbisect, version: str, own: str) -> None:
    (launch,) = launches(evalbisect, f"kimi-k2.{version}-1p1d")
    shared = (
        "--tensor-parallel-size 8 --trust-remote-code --attention-backend TRITON_MLA -ac.mla_prefill_backend=FLASH_ATTN"
    )
    for role, host, kv_role, ports in [
        ("prefill", "127.0.0.2", "kv_producer", ("8100", "6301", "61005")),
        ("decode", "127.0.0.3", "kv_consumer", ("8200", "7301", "62005")),
    ]:
        argv = launch[role]["argv"]
        assert argv[:3] == ["vllm", "serve", f"/data/models2/Kimi-K2.{version}-MXFP4"]
        flags = options(argv)
        extra = dict(zip(("http_port", "handshake_port", "notify_port"), ports, strict=True))
        assert json.loads(flags.pop("--kv-transfer-config")) == {
            "kv_connector": "MoRIIOConnector",
            "kv_role": kv_role,
            "kv_connector_extra_config": {"proxy_ip": "127.0.0.2", "proxy_ping_port": "36367", **extra},
        }
        assert flags == options(f"--host {host} --port {ports[0]} {shared} {own}".split())
    assert options(launch["router"]["argv"]) == {"--port": "10001"}


def test_the_sglang_incidents(evalbisect: Evalbisect) -> None:
    (qwen,) = launches(evalbisect, "qwen3-8b-1p1d")
    prefill = options(qwen["prefill"]["argv"])
    assert (prefill["--disaggregation-mode"], prefill["--disaggregation-transfer-backend"]) == ("prefill", "mooncake")
    assert f"--prefill {qwen['prefill']['url']} {prefill['--disaggregation-bootstrap-port']}" in " ".join(
        qwen["router"]["argv"]
    )

    (dcp,) = launches(evalbisect, "qwen3-30b-a3b-dcp", "--cell", "dcp=2")
    wanted = "--tp-size 8 --dcp-size 2 --attention-backend triton --kv-cache-dtype bf16 --random-seed 42"
    assert options(dcp["server"]["argv"]).items() >= options(wanted.split()).items()

    (llama,) = launches(evalbisect, "llama-3.1-8b-hicache")
    pasted = """python3 -m sglang.launch_server --model-path meta-llama/Llama-3.1-8B-Instruct
        --enable-hierarchical-cache
        --mem-fraction-static 0.7 --hicache-size 200 --device cuda --host 127.0.0.1 --port 11000"""
    assert options(llama["server"]["argv"]) == options(pasted.split())


def test_the_speculative_matrix(evalbisect: Evalbisect) -> None:
    seen = []
    for launch in launches(evalbisect, "deepseek-v4.1-flash-1p1d"):
        prefill, decode = options(launch["prefill"]["argv"]), options(launch["decode"]["argv"])
        assert "--enable-amd-monokernel" not in prefill
        assert "--page-size" not in decode
        assert prefill.get("--engram-config") == decode.get("--engram-config")
        assert launch["decode"]["env"]["SGLANG_RAGGED_VERIFY_MODE"] == "static"
        seen.append((decode["--tp-size"], "--enable-amd-monokernel" in decode, decode.get("--engram-config")))
    cpu = '{"placement":"cpu"}'
    assert seen == [("4", False, None), ("4", True, None), ("2", False, cpu), ("2", True, cpu), ("4", True, None)]

    recipe, name = ROOT / "recipes/deepseek-v4.1-flash-1p1d.yaml", "SGLANG_HIP_DSV41_INDEX_K_PAGE8"
    assert "must be unset" in evalbisect("plan", recipe, code=2, env={name: ""}).err
    assert "must be unset" in evalbisect("plan", recipe, "--set", f"roles.decode.env.{name}=1", code=2).err


def test_a_pasted_command_gives_the_engine_the_same_bytes(evalbisect: Evalbisect) -> None:
    awkward = [
        '{"role":"producer","extra":{"note":"it\'s a b","port":"7001"}}',
        "$(touch pwned); `id` * ~ #",
        "a\nb",
        "",
    ]
    recipe = evalbisect.recipe(
        {"start_exit": 0},
        flags=["--config", *awkward, "--api-key", "${MY_KEY}"],
        env={"NOTE": "a 'b' $c", "GONE": None},
    )
    secret = {"MY_KEY": "sk-it's secret"}
    evalbisect("run", recipe, code=1, env=secret)
    script = evalbisect("plan", recipe, "--explain", code=0, env=secret).out
    subprocess.run(
        ["sh"], input=script, text=True, check=True, cwd=evalbisect.dir, env=evalbisect.env | secret | {"GONE": "1"}
    )
    direct, pasted = evalbisect.events("start")
    assert direct["argv"][2:] == pasted["argv"][2:]  # After the port.
    assert pasted["argv"][-6:] == [*awkward, "--api-key", secret["MY_KEY"]]
    assert (pasted["env"]["NOTE"], "GONE" in pasted["env"]) == ("a 'b' $c", False)
    assert not (evalbisect.dir / "pwned").exists()


def test_explain_names_the_line_behind_each_flag(evalbisect: Evalbisect) -> None:
    text = evalbisect(
        "plan", ROOT / "recipes/kimi-k2.6-1p1d.yaml", "--explain", "--set", "flags=--eager", code=0, env=NODES
    ).out
    origins = {line.split()[1]: line.split()[-1] for line in text.splitlines() if line.startswith("#   ")}
    file, line = origins["--block-size"].split(":")
    assert (ROOT / file).read_text().splitlines()[int(line) - 1].strip() == "block_size: 16"
    assert origins["--eager"] == "flags"


def test_bad_input_exits_2_before_anything_is_launched(evalbisect: Evalbisect) -> None:
    recipe = evalbisect.recipe()
    lines = recipe.read_text().count("\n")
    recipe.write_text(recipe.read_text() + "gate: {min_acuracy: 0.9}\n")
    result = evalbisect("run", recipe, "--json", code=2)
    assert f"recipe.yaml:{lines + 1}: unknown key 'min_acuracy' in 'gate'; did you mean 'min_accuracy'?" in result.err
    assert result.json["schema"] == 1
    assert not evalbisect.store.exists()
    assert "did you mean '--json'" in evalbisect("plan", recipe, "--jsno", code=2).err
    assert "did you mean 'plan'" in evalbisect("plna", code=2).err
    assert "PREFILL_IP is not set" in evalbisect("plan", ROOT / "recipes/kimi-k2.5-1p1d.yaml", code=2).err
