"""`narrow`: the smallest change of configuration that matters."""

import json
import re
from pathlib import Path
from typing import Any

import yaml
from harness import ROOT, Evalbisect, wait_until
from histories import GARBAGE

FLOOR = {"min_accuracy": 0.7}
MANY = {"flags": [word for n in range(20) for word in (f"--f{n}", str(n))], "env": {f"V{n}": "1" for n in range(10)},
        "block_size": 16, "topology": {"tp": 2}}  # fmt: skip


def when(*words: str, **then: Any) -> dict[str, Any]:
    return {"has": list(words), "then": then or GARBAGE}


def pair(tool: Evalbisect, behaviour: dict[str, Any], bad: dict[str, Any], **both: Any) -> list[Any]:
    return ["narrow", "--good", tool.recipe(behaviour, "good.yaml", **both),
            "--bad", tool.recipe(behaviour, "bad.yaml", **both | bad)]  # fmt: skip


def test_one_cause_among_32_takes_at_most_10_launches(evalbisect: Evalbisect) -> None:
    # With no floor, the good end is the baseline.
    found = evalbisect.json(*pair(evalbisect, {"rules": [when("--f13 13")]}, MANY))
    assert (found["changes"], len(found["differences"])) == (["--f13 13"], 32)
    assert found["launches"] == len(evalbisect.events("start")) <= 10
    minimal = yaml.safe_load(Path(found["recipe"]).read_text())
    assert (minimal["flags"], minimal.get("env")) == (["--f13", "13"], None)
    assert evalbisect.json("run", found["recipe"], code=1)["correct"] == 0
    evalbisect.shell(found["repro"], code=1)


def test_two_causes_take_at_most_21_over_a_budget_and_a_kill(evalbisect: Evalbisect) -> None:
    command = pair(evalbisect, {"rules": [when("--block-size 16", "V7=1")]}, MANY, gate=FLOOR)
    short = evalbisect.json(*command, "--max-launches", 4, code=125)
    assert (short["verdict"], short["changes"], short["launches"]) == ("inconclusive", [], 4)
    child = evalbisect.start(*command)
    wait_until(lambda: len(evalbisect.events("start")) >= 7, 200)
    child.kill()
    wait_until(lambda: not evalbisect.survivors())
    found = evalbisect.json(*command)
    assert found["changes"] == ["block_size: 16", "V7=1"]
    assert found["resumed_launches"] >= 6
    assert len(evalbisect.events("start")) - 1 <= found["launches"] <= 21
    reasons = " ".join(path.read_text() for path in evalbisect.store.glob("runs/*/run.json"))
    assert set(re.findall(r"the floor of ([0-9.]+)", reasons)) == {"0.7"} and "this search's cut-off" in reasons


def test_a_time_limit_ends_the_launch_under_way(evalbisect: Evalbisect) -> None:
    result = evalbisect.json("narrow", evalbisect.recipe({"never_healthy": True}), "--max-time", 0.5, code=125)
    assert (result["verdict"], "time ran out" in result["reason"]) == ("inconclusive", True)


def test_another_symptom_is_not_the_same_failure(evalbisect: Evalbisect) -> None:
    refused = {"has": ["--a"], "lacks": ["--d"], "then": {"start_exit": 2, "start_log": "error: a needs d"}}
    found = evalbisect.json(
        *pair(evalbisect, {"rules": [when("--c"), refused]}, {"flags": "--a --b --c --d"}, gate=FLOOR)
    )
    assert found["changes"] == ["--c"]
    assert "other_failure" in [probe["reading"] for probe in found["probes"]]


def test_a_drop_above_the_floor_is_found_through_noise(evalbisect: Evalbisect) -> None:
    behaviour = {"accuracy": 0.95, "churn": 0.02, "rules": [when("--b", accuracy=0.78)]}
    found = evalbisect.json(
        *pair(evalbisect, behaviour, {"flags": "--a --b"}, gate={"min_accuracy": 0.5}, eval={"limit": 300})
    )
    assert found["changes"] == ["--b"]


def test_ends_that_misbehave_name_nothing(evalbisect: Evalbisect) -> None:
    for behaviour, verdict in (({}, "not_reproduced"), (GARBAGE, "good_end_fails")):
        result = evalbisect.json(*pair(evalbisect, behaviour, {"flags": "--a"}, gate=FLOOR), code=125)
        assert (result["verdict"], result["changes"], result["recipe"]) == (verdict, [], None)
    assert "nothing to narrow" in evalbisect(*pair(evalbisect, {}, {}), code=2).err


def test_a_fault_that_comes_and_goes_is_narrowed_all_the_same(evalbisect: Evalbisect) -> None:
    behaviour = {"rules": [when("--b", garbage="salad", garbage_every=3)]}
    command = pair(evalbisect, behaviour, {"flags": "--a --b"}, gate=FLOOR, eval={"limit": 8})
    found = evalbisect.json(*command)
    assert found["changes"] == ["--b"] and "comes and goes" in found["notes"][0]
    assert evalbisect.json(*command, "--repeat", 3)["changes"] == ["--b"]


def test_a_simplest_stack_that_does_not_start_is_no_evidence(evalbisect: Evalbisect) -> None:
    too_big = when("--tp 1", start_exit=1, start_log="CUDA out of memory")
    recipe = evalbisect.recipe({"rules": [when("--b"), too_big]}, flags="--b", topology={"tp": 4}, gate=FLOOR,
                               eval={"concurrency": 1, "limit": 12})  # fmt: skip
    found = evalbisect.json("narrow", recipe)
    assert (found["changes"], found["kept"]) == (["--b"], ["tp: 4"])


def test_case_c_the_smallest_fix_is_two_flags(evalbisect: Evalbisect) -> None:
    evalbisect.stand_in_for_engines()
    error = "RuntimeError: fmha_fwd_bf16_opus_fwd failed"
    prefill_fails = {
        "role": "prefill",
        "lacks": ["-ac.mla_prefill_backend=FLASH_ATTN"],
        "then": {"fail": "500", "fail_log": error},
    }
    rules = [
        when("--attention-backend ROCM_AITER_MLA", start_exit=1, start_log="RuntimeError: no MLA kernel"),
        prefill_fails,
    ]
    evalbisect.env |= {"SCRIPTED": json.dumps({"rules": rules}), "PREFILL_IP": "127.0.9.1", "DECODE_IP": "127.0.9.2",
                       "SCRIPTED_PREFILL": "http://127.0.9.1:8100",
                       "SCRIPTED_DECODE": "http://127.0.9.2:8200"}  # fmt: skip
    good = ROOT / "recipes/kimi-k2.6-1p1d.yaml"
    models = yaml.safe_load((ROOT / "models.yaml").read_text())["models"]
    model = next(entry for entry in models if entry["model"] == "Kimi-K2.6-MXFP4") | {"block_size": 1}
    model["vendors"]["amd"]["base_flags"] = "--attention-backend ROCM_AITER_MLA"
    model["vendors"]["amd"]["env"]["VLLM_ROCM_USE_AITER_MLA"] = "1"
    (evalbisect.dir / "bad.yaml").write_text(yaml.safe_dump(yaml.safe_load(good.read_text()) | {"model": model}))
    sets = ["runner.gpus=false", "runner.container=none", f"eval.dataset={evalbisect.questions}", "eval.limit=12",
            "eval.retries=0", "roles.router.flags=--host 127.0.9.1", "eval.fingerprint=false"]  # fmt: skip
    found = evalbisect.json("narrow", "--fix", "--good", good, "--bad", "bad.yaml", *(f"--set={text}" for text in sets))
    assert len(found["differences"]) == 4
    assert found["changes"] == ["--attention-backend TRITON_MLA (was --attention-backend ROCM_AITER_MLA)",
                                "-ac.mla_prefill_backend=FLASH_ATTN"]  # fmt: skip
