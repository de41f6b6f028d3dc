"""Runs a llama.cpp decode server behind a proxy that damages each slot file just before it is restored.

    corrupt_hand_off.py DAMAGE llama-server ... --port PORT --slot-save-path DIR

Other roles run unchanged, so this can wrap an engine's whole `serve` command. ROLE must be in the environment.
A DAMAGE such as lose-1 strikes only where WORKER is 1.
"""

import asyncio
import json
import os
import random
import socket
import struct
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from mini_http import Request, Response, call, listen


def tensors(data: bytearray) -> Iterator[tuple[str, int, list[slice]]]:
    """For each layer's K, then each layer's V: its kind, its layer, and where each token's row lies."""
    at = 12 + 4 * struct.unpack_from("<I", data, 8)[0]

    def take(layout: str) -> tuple[int, ...]:
        nonlocal at
        at += struct.calcsize(layout)
        return struct.unpack_from(layout, data, at - struct.calcsize(layout))

    for _ in range(take("<I")[0]):
        (cells,) = take("<I")
        if cells == 0:
            continue
        for _ in range(cells):
            take(f"<{take('<iI')[1]}i")
        transposed, layers = take("<II")
        assert not transposed, "V is stored by row only with flash attention"
        for kind in "KV":
            for layer in range(layers):
                size = take("<iQ")[1]
                yield kind, layer, [slice(at + cell * size, at + (cell + 1) * size) for cell in range(cells)]
                at += cells * size


def damage(data: bytearray, how: str) -> None:
    for kind, layer, rows in tensors(data):
        sources: dict[int, int] = {}
        if how == "shuffle" and kind == "V":  # Positions are part of K, so shuffling both would do little.
            sources = dict(enumerate(random.Random(0).sample(range(len(rows)), len(rows))))
        elif how == "shift" and kind == "V":  # An off-by-one.
            sources = {row: row - 1 for row in range(2, len(rows))}
        elif how == "stale-tail":  # The last block was never written.
            sources = {row: row - 8 for row in range(max(9, len(rows) - 8), len(rows))}
        elif how == "late-tokens" and kind == "V":  # Only long prompts suffer.
            sources = {row: row % 256 for row in range(256, len(rows))}
        elif how == "one-layer" and layer == 10:
            sources = dict.fromkeys(range(len(rows)), 0)
        old = [data[row] for row in rows] if sources else []
        for target, source in sources.items():
            data[rows[target]] = old[source]


async def proxy(how: str, port: int, upstream: str, folder: Path) -> None:
    async def handle(request: Request) -> Response:
        if request.path.endswith("action=restore"):
            if how == "lose":
                return 200, {}
            file = folder / json.loads(request.body)["filename"]
            data = bytearray(file.read_bytes())
            damage(data, how)
            file.write_bytes(data)
        return await call(upstream, request)

    await (await listen(handle, "127.0.0.1", port)).serve_forever()


def main() -> None:
    how, *command = sys.argv[1:]
    if how[-1].isdigit():
        how = how[:-2] if how[-1] == os.environ["WORKER"] else "none"
    if os.environ["ROLE"] != "decode" or how == "none":
        os.execvp(command[0], command)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        inner = probe.getsockname()[1]
    at = command.index("--port") + 1
    port, command[at] = int(command[at]), str(inner)
    subprocess.Popen(command)
    asyncio.run(proxy(how, port, f"http://127.0.0.1:{inner}", Path(command[command.index("--slot-save-path") + 1])))


if __name__ == "__main__":
    main()
