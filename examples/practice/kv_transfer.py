"""Moves the KV cache from prefill to decode, in blocks."""


def send(cache: list[str], block_size: int) -> list[list[str]]:
    blocks = (len(cache) + block_size - 1) // block_size
    return [cache[n * block_size : (n + 1) * block_size] for n in range(blocks)]


def receive(blocks: list[list[str]]) -> list[str]:
    return [token for block in blocks for token in block]
