"""Stand-ins for the vendors' tools and for AMD's sysfs, in their documented shapes."""

import json
import uuid
from pathlib import Path
from typing import Any

from harness import Evalbisect


def fake_tool(evalbisect: Evalbisect, name: str, script: str) -> None:
    folder = evalbisect.dir / "tools"
    if not folder.exists():
        folder.mkdir()
        evalbisect.env["PATH"] = f"{folder}:{evalbisect.env['PATH']}"
        fake_tool(evalbisect, "nvidia-smi", "exit 9")  # Hides the machine's own GPUs.
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)


class Nvidia:
    """GPUs of 80,000 MiB. Their ids are new, since locks are shared by the whole machine."""

    def __init__(self, evalbisect: Evalbisect, count: int) -> None:
        self.uuids = [f"GPU-{uuid.uuid4()}" for _ in range(count)]
        self.file = evalbisect.dir / "gpus.csv"
        self.use({})
        self.takers = evalbisect.dir / "gpu-takers"
        self.takers.touch()
        # Each Slurm node has GPUs of its own.
        script = f"""[ "$1" = topo ] && exec echo NV18
            taken=0
            while read -r pid mib; do [ -e /proc/$pid/exe ] && taken=$((taken + mib)); done <{self.takers}
            sed "s/,/$SLURMD_NODENAME,/" {self.file} | awk -F ', ' -v OFS=', ' "NR == 1 {{ \\$4 += $taken }} 1" """
        fake_tool(evalbisect, "nvidia-smi", script)

    def taking(self, mib: int | str) -> list[str]:
        """The start of a command that holds so much of the first GPU's memory for as long as it runs."""
        return ["sh", "-c", f'echo $$ "$0" >>{self.takers}; exec "$@"', str(mib)]

    def use(self, mib: dict[int, int]) -> None:
        rows = [f"{gpu}, NVIDIA H100, 80000, {mib.get(i, 0)}, 580.1\n" for i, gpu in enumerate(self.uuids)]
        self.file.with_suffix(".new").write_text("".join(rows))
        self.file.with_suffix(".new").rename(self.file)


def _write(path: Path, text: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{text}\n")


def _new_ids(count: int) -> list[int]:
    return [uuid.uuid4().int % 2**31 for _ in range(count)]


def amd_sysfs(evalbisect: Evalbisect, used_mib: list[int]) -> None:
    """MI355X at KFD nodes 8 and up, after a CPU and a GPU that was not passed in; and an RDMA device."""
    fake_tool(evalbisect, "rocm-smi", "exit 1")
    root = evalbisect.dir / "root"
    evalbisect.env["EVALBISECT_SYSROOT"] = str(root)
    nodes = root / "sys/class/kfd/kfd/topology/nodes"
    _write(nodes / "0/properties", "simd_count 0")
    _write(nodes / "1/properties", "simd_count 1024\ndrm_render_minor 200")
    for i, (used, gpu_id) in enumerate(zip(used_mib, _new_ids(len(used_mib)), strict=True)):
        properties = {"simd_count": 1024, "gfx_target_version": 90500, "device_id": 0x75A3,
                      "drm_render_minor": 128 + i, "unique_id": 2**63 + i}  # fmt: skip
        _write(nodes / f"{8 + i}/properties", "\n".join(f"{name} {value}" for name, value in properties.items()))
        _write(nodes / f"{8 + i}/gpu_id", gpu_id)
        _write(root / f"dev/dri/renderD{128 + i}", "")
        _write(root / f"sys/class/drm/renderD{128 + i}/device/mem_info_vram_total", 294912 << 20)
        _write(root / f"sys/class/drm/renderD{128 + i}/device/mem_info_vram_used", used << 20)
    _write(root / "dev/infiniband/uverbs0", "")
    _write(root / "sys/class/infiniband/ionic_0/ports/1/state", "4: ACTIVE")
    _write(root / "sys/class/infiniband/ionic_0/ports/1/rate", "400 Gb/sec (4X NDR)")
    _write(root / "opt/rocm/.info/version", "7.0.0")


def amd_smi(evalbisect: Evalbisect, used_mib: list[int]) -> None:
    """MI300X, given in HIP's order. The tool numbers them backwards."""
    cards = list(enumerate(zip(reversed(used_mib), _new_ids(len(used_mib)), strict=True)))
    chip = {"market_name": "AMD Radeon Graphics", "device_id": "0x74A1", "target_graphics_version": "gfx942"}
    replies = {
        "list": [{"gpu": i, "bdf": f"0000:0{i}:00.0", "kfd_id": kfd, "node_id": 9 - i} for i, (_, kfd) in cards],
        "static": {"gpu_data": [{"gpu": i, "asic": chip} for i, _ in cards]},
        "metric": [
            {"gpu": i, "mem_usage": {"total_vram": {"value": 196592, "unit": "MB"}, "free_vram": "N/A",
                                     "used_vram": {"value": used, "unit": "MB"}}}
            for i, (used, _) in cards
        ],
    }  # fmt: skip
    for name, reply in replies.items():
        _write(evalbisect.dir / f"amd-smi/{name}", json.dumps(reply))
    fake_tool(evalbisect, "amd-smi", f"cat {evalbisect.dir}/amd-smi/$1")


def rocm_smi(evalbisect: Evalbisect, used_mib: list[int]) -> None:
    """The same through the older tool."""
    reply: dict[str, Any] = {"system": {"Driver version": "6.10.5"}}
    for i, (used, kfd) in enumerate(zip(reversed(used_mib), _new_ids(len(used_mib)), strict=True)):
        reply[f"card{i}"] = {"Unique ID": hex(kfd), "PCI Bus": f"0000:0{i}:00.0", "Card model": "0x74a1",
                             "VRAM Total Memory (B)": "206141652992", "VRAM Total Used Memory (B)": str(used << 20),
                             "Node ID": str(9 - i), "GUID": str(kfd), "GFX Version": "gfx942"}  # fmt: skip
    _write(evalbisect.dir / "rocm-smi.json", json.dumps(reply))
    fake_tool(evalbisect, "rocm-smi", f"cat {evalbisect.dir}/rocm-smi.json")
