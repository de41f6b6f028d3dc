"""Every shipped recipe and transfer, before the newest releases' own argument parsers."""

import json
import subprocess
from pathlib import Path

import pytest
import yaml
from harness import CACHE, ROOT, Evalbisect
from real_engines import ENGINES, PATIENCE, environment

CALLER = {"PREFILL_IP": "127.0.0.2", "DECODE_IP": "127.0.0.3", "GGUF": "model.gguf"}


def shipped_commands(evalbisect: Evalbisect, program: str) -> list[list[str]]:
    """Of each recipe, each profile's transfers, and vLLM's AMD launcher in both its modes."""
    plans: list[list[object]] = [[file] for file in sorted(ROOT.glob("recipes/*.yaml"))]
    for engine in ("sglang", "vllm"):
        transfers = list(yaml.safe_load((ROOT / f"recipes/engines/{engine}.yaml").read_text())["transfers"])
        recipe = {"model": {"path": "/m"}, "engine": engine, "block_size": 16, "matrix": {"transfer": transfers},
                  "topology": {"mode": "1p1d", "tp": 4, "dcp": 2, "dp": 2, "pp": 2, "ep": True}}  # fmt: skip
        (evalbisect.dir / f"{engine}.yaml").write_text(yaml.safe_dump(recipe))
        plans.append([f"{engine}.yaml"])
    (evalbisect.dir / "models.yaml").write_text("models: [{model: M, prefill: {tp: --enforce-eager}}]")
    (evalbisect.dir / "amd.yaml").write_text(
        "{model: M, engine: vllm, topology: {mode: 1p1d}, matrix: {topology.ep: [false, true]}}"
    )
    plans.append(["amd.yaml"])
    launches = [launch for args in plans for launch in evalbisect.json("plan", *args, env=CALLER)["launches"]]
    return [process["argv"] for launch in launches for process in launch["processes"] if program in process["argv"][:3]]


@pytest.mark.parametrize(
    ("program", "install", "python"),
    [
        ("vllm", "vllm-newest", ENGINES / "vllm-newest"),
        ("sglang.launch_server", "sglang-newest", ENGINES / "sglang"),
        ("vllm-router", "vllm", CACHE / "venvs/routers"),
        ("sglang_router.launch_router", "sglang", CACHE / "venvs/routers"),
    ],
    ids=["vllm", "sglang", "vllm-router", "sglang-router"],
)
def test_the_commands_are_accepted(evalbisect: Evalbisect, program: str, install: str, python: Path) -> None:
    commands = shipped_commands(evalbisect, program)
    assert len(commands) >= 4
    output = subprocess.check_output(
        [python / "bin/python", Path(__file__).with_name("parse_commands.py"), program],
        input=json.dumps([*commands, [*commands[0], "--no-such-flag"]]),
        env=evalbisect.env | environment(install),
        text=True,
        timeout=PATIENCE,
    )
    *errors, control = json.loads(output.splitlines()[-1])
    assert [(argv, error) for argv, error in zip(commands, errors, strict=True) if error] == []
    assert "unrecognized arguments: --no-such-flag" in control


def test_llama_server_accepts_the_demo(evalbisect: Evalbisect) -> None:
    commands = shipped_commands(evalbisect, "llama-server")
    assert len(commands) == 2
    for argv in commands:  # It reads its arguments in order, and stops at --version.
        assert subprocess.run([*argv, "--version"], capture_output=True).returncode == 0
    assert subprocess.run([*commands[0], "--no-such-flag", "--version"], capture_output=True).returncode == 1
