"""Three nightlies of real llama.cpp in 1P1D, over a made-up history in which one commit damages the KV hand-off.

bench/run triage_llama.py MODEL.gguf

The fingerprint is the gate. The first night should pass, and the second name the planted commit, "only with 1P1D". The
third, one commit later, should be recognised as already triaged.
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

import yaml
from harness import ROOT, Evalbisect, Repo
from histories import grow

COMMITS, CULPRIT = 8, 3


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        tool, repo = Evalbisect(Path(folder)), Repo(Path(folder) / "engine")
        commits = grow(repo, COMMITS + 1, lambda n: {"damage": "shift" if n >= CULPRIT else "none"})
        wrapper = f'ROLE=${{ROLE}} exec {sys.executable} {ROOT}/tests/support/corrupt_hand_off.py "$(cat "$0")" "$@"'
        server = "llama-server -m ${MODEL_PATH} --host ${HOST} --port ${PORT} --metrics -np 8 -c 8192 -t 1 -fa on"
        recipe = {
            "model": {"model": "SmolLM2", "path": str(Path(sys.argv[1]).resolve())},
            "engine": {"extends": "llama.cpp", "serve": ["sh", "-c", wrapper, "${SOURCE}/damage", *server.split()]},
            "topology": {"mode": "1p1d"},
            "eval": {"dataset": "smoke", "limit": 0, "concurrency": 1},
            "gate": {"fingerprint": True},
        }
        (tool.dir / "llama.yaml").write_text(yaml.safe_dump(recipe))
        for commit in (commits[0], commits[COMMITS], commits[COMMITS + 1]):
            started, before = time.monotonic(), len(list(tool.store.glob("runs/*")))
            child = tool.start("nightly", "llama.yaml", "--repo", repo.dir, "--commit", commit, "--bisect",
                               stdout=None, stderr=None)  # fmt: skip
            code, launches = child.wait(), len(list(tool.store.glob("runs/*"))) - before
            used = resource.getrusage(resource.RUSAGE_CHILDREN)
            print(
                f"NIGHT: exit {code}, {launches} launches, {time.monotonic() - started:.0f} s, "
                f"{used.ru_utime + used.ru_stime:.0f} CPU-seconds so far; the planted commit is {commits[CULPRIT]}",
                flush=True,
            )


if __name__ == "__main__":
    main()
