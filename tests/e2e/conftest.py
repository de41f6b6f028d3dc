from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import SHARED, Evalbisect, Repo, wait_until


@pytest.fixture
def evalbisect(tmp_path: Path) -> Iterator[Evalbisect]:
    """The binary in a scratch folder. Every test that uses it also checks that no process is left."""
    tool = Evalbisect(tmp_path)
    yield tool
    tool.close()
    wait_until(lambda: not tool.survivors(), 20)


@pytest.fixture
def repo(tmp_path: Path) -> Repo:
    return Repo(tmp_path / "engine")


@pytest.fixture
def gsm8k(evalbisect: Evalbisect) -> Path:
    """The folder of the real GSM8K, which evalbisect and the scripted engine then both use."""
    folder = SHARED / "datasets/gsm8k"
    if not folder.exists():
        pytest.skip(f"GSM8K is not in {folder}")
    evalbisect.env |= {"EVALBISECT_DATASETS": str(folder.parent), "SCRIPTED_QUESTIONS": str(folder / "test.jsonl")}
    return folder
