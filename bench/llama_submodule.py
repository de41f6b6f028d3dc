"""Bisects a made-up engine that has real llama.cpp as a submodule, with a fault planted inside that.

There are 12 outer commits, of which one moves the submodule, and 24 inner ones.
Arguments: llama.cpp's source, and a model.
"""

import json
import random
import shutil
import sys
import tempfile
from pathlib import Path

import yaml
from harness import Evalbisect, Repo

INNER, OUTER, GUILTY = 24, 12, 15
BUMP = 7  # This outer commit brings in all the inner ones, which touch the same file.
BUILD = """cmake -S llama.cpp -B build -G Ninja -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS=-O2 -DGGML_NATIVE=ON \\
  -DGGML_OPENMP=OFF -DLLAMA_OPENSSL=OFF -DLLAMA_BUILD_TESTS=OFF -DLLAMA_BUILD_EXAMPLES=OFF -DLLAMA_BUILD_UI=OFF \\
  -DLLAMA_USE_PREBUILT_UI=OFF -DLLAMA_BUILD_NUMBER=1 -DLLAMA_BUILD_COMMIT=none -DBUILD_SHARED_LIBS=OFF
CCACHE_BASEDIR=$SOURCE ninja -C build llama-server"""
SOUND = "hparams.rope_freq_scale_train = ropescale == 0.0f ? 1.0f : 1.0f/ropescale;"


def make_library(folder: Path, source: Path) -> tuple[Repo, list[str]]:
    library = Repo(folder)
    shutil.copytree(source, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".git", "*.gguf"))
    with (folder / "ggml/src/CMakeLists.txt").open("a") as targets:  # Only the kernels are worth optimising.
        targets.write("target_compile_options(ggml-cpu PRIVATE -O2)\n")
    commits = [library.commit("Import llama.cpp")]
    model = folder / "src/llama-model.cpp"
    for number in range(1, INNER + 1):
        text = model.read_text()
        if number == GUILTY:
            assert SOUND in text
            text = text.replace(SOUND, SOUND.replace("? 1.0f", "? 8.0f"))
        model.write_text(f"{text}// Change {number}.\n")
        commits.append(library.commit(f"Change {number}"))
    return library, commits


def make_engine(folder: Path, library: Repo, inner: list[str]) -> tuple[Repo, list[str]]:
    engine = Repo(folder)
    (folder / ".gitmodules").write_text(f'[submodule "llama.cpp"]\npath = llama.cpp\nurl = {library.dir}\n')
    commits = []
    for number in range(OUTER + 1):
        pin = INNER if number >= BUMP else 0
        (folder / "serve.py").write_text(f"# Change {number}.\n")
        engine.git("add", ".gitmodules", "serve.py")
        engine.git("update-index", "--add", "--cacheinfo", f"160000,{inner[pin]},llama.cpp")
        engine.git("commit", "-q", "-m", f"Change {number}")
        commits.append(engine.git("rev-parse", "HEAD"))
    return engine, commits


def write_copying_task(path: Path) -> Path:
    """A tiny model gets these right only while it can read its prompt."""
    counts = random.Random(1).sample(range(100, 1000), 48)
    rows = [
        {"question": f"Sam has {n} pens. How many pens does Sam have?", "answer": f"Sam has {n} pens.\n#### {n}"}
        for n in counts
    ]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def main() -> None:
    source, model = (Path(argument).resolve() for argument in sys.argv[1:])
    with tempfile.TemporaryDirectory() as name:
        tool = Evalbisect(Path(name))
        library, inner = make_library(tool.dir / "llama.cpp", source)
        engine, outer = make_engine(tool.dir / "engine", library, inner)
        task = str(write_copying_task(tool.dir / "copying.jsonl"))
        recipe = {
            "model": {"path": str(model)},
            "engine": {
                "extends": "llama.cpp",
                "serve": "${SOURCE}/build/bin/llama-server -m ${MODEL_PATH} --port ${PORT} --metrics",
            },
            "flags": "-np 2 -c 1024 -t 1",
            "build": {"command": BUILD, "inputs": ["llama.cpp/**"]},
            "eval": {
                "dataset": task,
                "shots_from": task,
                "shots": 2,
                "max_tokens": 8,
                "concurrency": 2,
                "fingerprint": False,
            },
        }
        (tool.dir / "recipe.yaml").write_text(yaml.safe_dump(recipe))
        search = tool.start(
            "bisect", "recipe.yaml", "--repo", engine.dir, "--good", outer[0], "--no-build-ahead", "--json", stderr=None
        )
        found = json.loads(search.communicate()[0])
    right = (found["culprit"], (found["dependency"] or {}).get("culprit")) == (outer[BUMP], inner[GUILTY])
    print(
        json.dumps(
            {"right": right}
            | {key: found[key] for key in ("verdict", "launches", "builds", "questions", "seconds", "notes")}
        )
    )


if __name__ == "__main__":
    main()
