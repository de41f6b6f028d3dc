"""examples/rclone/with-store, with real rclone and a real S3 server (SeaweedFS)."""

import json
import subprocess
import time
from typing import Any

from daemons import PATH, daemon, loopback_only, require
from harness import BINARY, ROOT, Evalbisect, wait_until

S3 = {
    "TYPE": "s3",
    "PROVIDER": "SeaweedFS",
    "ENDPOINT": "http://127.0.0.1:8333",
    "ACCESS_KEY_ID": "id",
    "SECRET_ACCESS_KEY": "key",
}
KEYS = {"identities": [{"name": "ci", "credentials": [{"accessKey": "id", "secretKey": "key"}], "actions": ["Admin"]}]}


def test_throw_away_runners_share_a_store_and_prune_it(evalbisect: Evalbisect) -> None:
    require("weed", "rclone", "ip")
    evalbisect.env |= {f"RCLONE_CONFIG_S3_{name}": value for name, value in S3.items()}
    (evalbisect.dir / "keys.json").write_text(json.dumps(KEYS))
    (evalbisect.dir / "data").mkdir()
    server = [
        "weed",
        "server",
        "-s3",
        "-ip=127.0.0.1",
        f"-dir={evalbisect.dir}/data",
        f"-s3.config={evalbisect.dir}/keys.json",
        "-master.volumeSizeLimitMB=16",
        "-volume.max=32",
        "-volume.minFreeSpace=0",
    ]
    recipe = evalbisect.recipe(matrix={"topology.tp": [1, 2]}, gate={"min_accuracy": 0.5})

    def runner(*args: Any) -> subprocess.Popen[str]:
        fresh = {"EVALBISECT_STORE": f"store-{len(evalbisect.children)}"}
        return evalbisect.spawn(
            [ROOT / "examples/rclone/with-store", "s3:bucket/store", BINARY, *args, "--json"], fresh
        )

    def result(child: subprocess.Popen[str]) -> Any:
        out, err = child.communicate(timeout=300)
        assert child.returncode == 0, err
        return json.loads(out)

    def rclone(*args: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            ["rclone", "--retries=1", "--low-level-retries=1", *args],
            env=evalbisect.env | {"PATH": PATH},
            input="x",
            text=True,
            capture_output=True,
        )

    with loopback_only(), daemon(evalbisect.dir / "weed.log", *server):
        wait_until(lambda: rclone("rcat", "s3:bucket/ready").returncode == 0, 120)
        shards = [runner("nightly", recipe, "--shard", f"{index}/2") for index in (1, 2)]
        first = [result(shard)["results"][0]["run"] for shard in shards]
        second = result(runner("nightly", recipe))["results"]
        assert [run["gate"]["baseline_runs"] for run in second] == [[run] for run in first]

        probe = result(runner("repro", first[0], "--yes"))["run"]
        assert probe in rclone("lsf", "s3:bucket/store/runs").stdout
        time.sleep(1)
        result(runner("prune", "--older-than", "1s"))
        kept = rclone("lsf", "-R", "--files-only", "s3:bucket/store/runs").stdout
        assert probe not in kept and all(f"{run}/answers.jsonl" in kept for run in first)
