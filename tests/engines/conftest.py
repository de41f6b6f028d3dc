import socket
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import Evalbisect, wait_until


@pytest.fixture(scope="session", autouse=True)
def only_loopback() -> None:
    """The engines listen on every interface, so they run only where there is no other."""
    addressed = {line.split()[0] for line in Path("/proc/net/route").read_text().splitlines()[1:]}
    if addressed - {"lo"} or any(name.startswith(("eth", "en", "wl")) for _, name in socket.if_nameindex()):
        pytest.exit(
            "run this suite with `scripts/test engines` or `scripts/test gpu`, which give it a network of its own", 2
        )


@pytest.fixture
def evalbisect(tmp_path: Path) -> Iterator[Evalbisect]:
    tool = Evalbisect(tmp_path)
    yield tool
    tool.close()
    wait_until(lambda: not tool.survivors(), 60)
