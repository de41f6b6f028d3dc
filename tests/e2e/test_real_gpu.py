"""On a real, idle NVIDIA GPU with PyTorch. Skipped anywhere else."""

import importlib.util
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ENGINE, Evalbisect, wait_until

pytestmark = pytest.mark.skipif(
    not (shutil.which("nvidia-smi") and importlib.util.find_spec("torch")), reason="needs an NVIDIA GPU and PyTorch"
)

# Takes that share of the GPU's memory, then runs the command that follows.
HOLD = """import subprocess, sys, torch
held = torch.empty(int(torch.cuda.mem_get_info()[1] * float(sys.argv[1])), dtype=torch.uint8, device="cuda")
subprocess.run(sys.argv[2:])"""
FIRST = {"CUDA_VISIBLE_DEVICES": "0"}


def query(field: str) -> str:
    argv = ["nvidia-smi", "--id=0", f"--query-gpu={field}", "--format=csv,noheader,nounits"]
    return subprocess.check_output(argv, text=True).strip()


def holding(evalbisect: Evalbisect, share: float, **behaviour: object) -> Path:
    script = json.dumps({"record": str(evalbisect.events_file), **behaviour})
    serve = [sys.executable, "-c", HOLD, str(share), *ENGINE, "--port", "${PORT}", "--behaviour", script]
    return evalbisect.recipe(engine={"serve": serve, "gpus": True}, env=FIRST, timeouts={"startup": 300})


def test_inventory_a_busy_device_out_of_memory_and_release(evalbisect: Evalbisect) -> None:
    """One test, since its steps cannot share the GPU."""
    gpu = evalbisect.json("doctor")["hosts"][0]["gpus"][0]
    assert (gpu["id"], gpu["total_mib"], gpu["state"]) == (query("uuid"), float(query("memory.total")), "idle")

    def released() -> bool:
        return int(query("memory.used")) <= gpu["used_mib"] + 128

    stranger = evalbisect.spawn([sys.executable, "-c", HOLD, 0.3, "cat"], FIRST, stdin=subprocess.PIPE)
    wait_until(lambda: int(query("memory.used")) > 0.3 * gpu["total_mib"], 300)
    run = evalbisect.json("run", holding(evalbisect, 0.5), "--set", "runner.gpu_wait=0.1", code=125)
    assert "MiB in use" in run["reason"]
    assert not evalbisect.events("start")
    stranger.communicate()

    run = evalbisect.json("run", holding(evalbisect, 1.5), code=1)
    assert (run["outcome"], run["diagnosis"]["kind"]) == ("startup_failed", "out_of_memory")

    child = evalbisect.start("run", holding(evalbisect, 0.9, hang_after=0, stubborn_worker=True))
    wait_until(lambda: evalbisect.events("post"), 300)
    assert not released()
    child.kill()
    wait_until(lambda: not evalbisect.survivors(), 120)
    assert released()

    evalbisect("run", holding(evalbisect, 0.9), code=0)
    assert released()
