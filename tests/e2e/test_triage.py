"""`nightly --bisect`: from a red nightly to a culprit, on the five incidents and around them."""

import json
from pathlib import Path
from typing import Any

import daemons
import yaml
from harness import ROOT, Evalbisect, Repo
from histories import GARBAGE, behaving, source_recipe

FLOOR = {"min_accuracy": 0.7}
SOUND = {"accuracy": 1}


def shipped(tool: Evalbisect, name: str, repo: Repo, *sets: str) -> list[Any]:
    """The nightly of one of recipes/, on stand-ins that behave as the checkout says."""
    tool.stand_in_for_engines()
    tool.env["SCRIPTED"] = json.dumps({"record": str(tool.events_file)})
    here = ("runner.gpus=false", "runner.container=none", f"eval.dataset={tool.questions}", "eval.limit=24",
            "eval.fingerprint=false", "flags+=--behaviour ${SOURCE}/engine.json")  # fmt: skip
    return ["nightly", ROOT / f"recipes/{name}.yaml", "--repo", repo.dir, *(f"--set={text}" for text in here + sets)]


def night(tool: Evalbisect, nightly: list[Any], commit: str, *args: Any, code: int = 1) -> Any:
    return tool.json(*nightly, "--bisect", "--commit", commit, *args, code=code)


def broken(*words: str, **then: Any) -> dict[str, Any]:
    return {"rules": [{"has": list(words), "then": then or GARBAGE}]}


def test_case_a_ci_history_leads_to_the_culprit_and_to_1p1d(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 12, {0: SOUND, 5: broken("--disaggregation-mode decode")})
    rows = [f"{commits[base]},basic.py,{'pass' if base < 5 else 'fail'},runner-{job}"
            for job, base in enumerate([0, 1, 2] * 3 + [6, 6, 6, 7, 8, 9, 10, 11, 12])]  # fmt: skip
    (evalbisect.dir / "jobs.csv").write_text("\n".join(["base,test,result,runner", *rows]))
    evalbisect("import", "jobs.csv", code=0)
    nightly = shipped(evalbisect, "qwen3-8b-1p1d", repo)
    (search,) = night(evalbisect, nightly, commits[12], "--test", "basic.py", "--markdown", "summary.md")["triage"]
    assert (search["verdict"], search["culprit"]) == ("culprit", commits[5])
    assert search["narrow"]["reason"] == "The fault shows only with 1P1D"
    report = Path(search["report"]).read_text()
    for part in (commits[5][:10], "Launched again", "basic.py", "mode: 1p1d", search["repro"]):
        assert part in report
    assert commits[5][:10] in (evalbisect.dir / "summary.md").read_text()
    assert evalbisect.json(*search["repro"].split()[1:], code=1)["repro"]["verdict"] == "reproduced"


def test_case_b_is_narrowed_to_dcp_and_recognised_the_next_night(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 5, {0: SOUND, 2: broken("--dcp-size 2"), 5: broken("--dcp-size 2", crash_after=3)})
    nightly = shipped(evalbisect, "qwen3-30b-a3b-dcp", repo)
    assert night(evalbisect, nightly, commits[0], code=0)["triage"] == []
    (search,) = night(evalbisect, nightly, commits[3])["triage"]
    assert (search["culprit"], search["narrow"]["changes"]) == (commits[2], ["dcp: 2"])
    assert search["narrow"]["reason"] == "The fault shows only with DCP 2"

    before = len(evalbisect.events("start"))
    again = night(evalbisect, nightly, commits[4])
    assert (again["triage"], len(evalbisect.events("start")) - before) == ([], 2)
    assert [(failure["known"], failure["culprit"]) for failure in again["failures"]] == [(True, commits[2])]
    other = night(evalbisect, nightly, commits[5], "--bisect-budget", 0.001)
    assert [failure["known"] for failure in other["failures"]] == [False]


def test_case_c_a_changed_recipe_is_not_blamed_on_a_commit(evalbisect: Evalbisect, repo: Repo) -> None:
    fails = {"role": "prefill", "has": ["-ac.mla_prefill_backend=AITER"], "then": {"fail": "500"}}
    commits = behaving(repo, 2, {0: {"rules": [fails]}})
    evalbisect.env |= {"PREFILL_IP": "127.0.9.3", "DECODE_IP": "127.0.9.4",
                       "SCRIPTED_PREFILL": "http://127.0.9.3:8100",
                       "SCRIPTED_DECODE": "http://127.0.9.4:8200"}  # fmt: skip
    nightly = shipped(evalbisect, "kimi-k2.5-1p1d", repo, "eval.retries=0", "roles.router.flags=--host 127.0.9.3")
    night(evalbisect, nightly, commits[0], code=0)
    red = night(evalbisect, nightly, commits[2], "--set=flags+=-ac.mla_prefill_backend=AITER --harmless")
    (failure,) = red["failures"]
    assert (red["results"][0]["outcome"], red["triage"], failure["cause"]) == ("request_errors", [], "recipe")
    (change,) = failure["narrow"]["changes"]
    assert "mla_prefill_backend=AITER" in change


def test_case_d_a_start_up_failure_goes_on_after_its_budget(evalbisect: Evalbisect, repo: Repo) -> None:
    dies = broken("--enable-hierarchical-cache", start_exit=1, start_log="ImportError: no kvcacheio")
    commits = behaving(repo, 5, {0: SOUND, 3: dies})
    nightly = shipped(evalbisect, "llama-3.1-8b-hicache", repo, "roles.server.port=null")
    night(evalbisect, nightly, commits[0], code=0)
    (short,) = night(evalbisect, nightly, commits[4], "--bisect-budget", 0.001)["failures"]
    assert (short["finished"], short["culprit"], len(evalbisect.events("start"))) == (False, None, 2)
    resumed = night(evalbisect, nightly, commits[5])
    (search,) = resumed["triage"]
    assert (search["culprit"], search["narrow"]["changes"]) == (commits[3], ["--enable-hierarchical-cache"])
    assert resumed["failures"][0]["run"] == short["run"]
    assert yaml.safe_load(Path(search["narrow"]["recipe"]).read_text())["source"]["commit"] == commits[4]


def test_case_e_cells_that_fail_alike_are_triaged_once_on_the_cheapest(evalbisect: Evalbisect, repo: Repo) -> None:
    speculates = {"accept_length": 3.39}
    monokernel = broken("--enable-amd-monokernel")
    commits = behaving(repo, 2, {0: speculates, 2: speculates | monokernel})
    repo.git("checkout", "-q", "-b", "refusing")
    refusal = "PD disaggregation is in use and the spec does not accept it"
    repo.git("branch", "-f", "main", repo.commit("refuse", {"engine.json": {"start_exit": 1, "start_log": refusal}}))
    nightly = shipped(evalbisect, "deepseek-v4.1-flash-1p1d", repo)
    assert night(evalbisect, nightly, commits[0], code=0)["failures"] == []
    (search,) = night(evalbisect, nightly, commits[2])["triage"]
    assert (search["culprit"], len(search["cells"]), "tp=2" in search["cell"]) == (commits[2], 4, True)
    assert search["narrow"]["reason"] == "The fault shows only with 1P1D and --enable-amd-monokernel on decode"


def test_a_failure_that_does_not_come_back_is_not_searched(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 1, {0: GARBAGE | {"garbage_every": 100}})
    red = night(evalbisect, ["nightly", source_recipe(evalbisect, gate=FLOOR), "--repo", repo.dir], commits[1])
    assert (red["triage"], red["failures"][0]["cause"], red["failures"][0]["narrow"]) == ([], "flaky", None)


def test_a_moved_image_is_told_from_the_code_and_reproduced_by_digest(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 3, {0: {}})
    image = "localhost/engine:nightly"
    with daemons.podman(evalbisect) as podman:
        recipe = evalbisect.recipe(
            image=image, runner=podman.runner, gate=FLOOR, eval={"limit": 12, "concurrency": 1, "fingerprint": False},
            env={name: "${" + name + "}" for name in ("TEST_FOLDER", "SCRIPTED_QUESTIONS", "COMMIT")},
            engine={"env": {"SCRIPTED": "/behaviour.json"}},
        )  # fmt: skip
        nightly = ["nightly", recipe, "--repo", repo.dir]
        podman.image(image, {})
        night(evalbisect, nightly, commits[0], code=0)
        bad = podman.image(image, GARBAGE)
        red = night(evalbisect, nightly, commits[3])
        assert (red["failures"][0]["cause"], red["triage"][0]["culprit"]) == ("image", f"{image}@{bad}")
        podman.image(image, SOUND)
        again = evalbisect.json("repro", red["results"][0]["run"], code=1)
        assert (again["surroundings"]["image_digest"], again["repro"]["differences"]) == (bad, [])


def test_a_commit_is_found_although_the_package_changed_too(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 2, {1: GARBAGE})
    recipe = source_recipe(evalbisect, gate=FLOOR, env={"WHEEL": "${CANDIDATE}"}, eval={"limit": 20, "concurrency": 1})
    nightly = ["nightly", recipe, "--repo", repo.dir]
    night(evalbisect, nightly, commits[0], "--candidate", "v1", code=0)
    red = night(evalbisect, nightly, commits[2], "--candidate", "v2")
    assert (red["failures"][0]["cause"], red["triage"][0]["culprit"]) == ("code", commits[1])
    wheels = [event["env"]["WHEEL"] for event in evalbisect.events("start")[1:]]
    assert wheels.count("v1") <= 1 < wheels.count("v2") and wheels[-1] == "v2"  # One launch clears the package.
