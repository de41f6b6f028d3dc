import fcntl
import json
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import GSM8K, Evalbisect, Repo, wait_until, write_questions


@pytest.fixture
def evalbisect(tmp_path: Path) -> Iterator[Evalbisect]:
    """The binary in a scratch folder. Every test that uses it also checks that no process is left."""
    tool = Evalbisect(tmp_path)
    yield tool
    tool.close()
    wait_until(lambda: not tool.survivors(), 20)


@pytest.fixture
def usual_ports(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    """A stand-alone script listens on its engine's usual ports, so such tests take turns."""
    with (tmp_path_factory.getbasetemp().parent / "usual-ports.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@pytest.fixture
def repo(tmp_path: Path) -> Repo:
    return Repo(tmp_path / "engine")


@pytest.fixture
def gsm8k(evalbisect: Evalbisect) -> Path:
    """The folder of the real GSM8K, which evalbisect and the scripted engine then both use."""
    if not all((GSM8K / f"{name}.jsonl").exists() for name in ("test", "train", "example_model_solutions")):
        pytest.skip(f"GSM8K is not in {GSM8K}; scripts/test fetches it")
    evalbisect.env |= {"EVALBISECT_DATASETS": str(GSM8K.parent), "SCRIPTED_QUESTIONS": str(GSM8K / "test.jsonl")}
    return GSM8K


@pytest.fixture
def like_gsm8k(evalbisect: Evalbisect) -> Path:
    """A folder with GSM8K's three files, but made-up sums. The recorded replies write their numbers in awkward ways."""
    folder = evalbisect.dir / "like-gsm8k"
    folder.mkdir()
    lines = write_questions(folder / "all.jsonl", 700).read_text().splitlines(keepends=True)
    (folder / "test.jsonl").write_text("".join(lines[:200]))
    (folder / "train.jsonl").write_text("".join(lines[200:]))
    forms = ["{}", "{:,}", "${}", "{}.", "{}.00", "-{}", "{} of them, or 3 boxes", "{}1", "unknown", "${:,}.", "{}%"]
    with (folder / "example_model_solutions.jsonl").open("w") as file:
        for index, row in enumerate(map(json.loads, lines[:200])):
            reply = "Add them up.\nA: " + forms[index % len(forms)].format(int(row["answer"].split()[-1]))
            print(json.dumps({"question": row["question"], "175b_verification": {"solution": reply}}), file=file)
    evalbisect.env["SCRIPTED_QUESTIONS"] = str(folder / "test.jsonl")
    return folder
