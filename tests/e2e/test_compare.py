"""`compare` and `rescore`: stored runs, with no server."""

import re
from typing import Any

from harness import ENGINE, Evalbisect, Repo
from stored_runs import store_run, stored_answer


def differences(comparison: dict[str, Any]) -> dict[str, tuple[str | None, str | None]]:
    return {f"{each['kind']} {each['name']}": (each["before"], each["after"]) for each in comparison["differences"]}


def test_before_and_after_a_fix(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = [repo.commit("break", {"b.json": {"accuracy": 0.1}}), repo.commit("fix", {"b.json": {"accuracy": 0.9}})]
    serve = [*ENGINE, "--port", "${PORT}", "--behaviour", "${SOURCE}/b.json"]
    recipe = evalbisect.recipe(engine={"serve": serve}, gate={"min_accuracy": 0.5, "early_stop": False})
    bad, good = (
        evalbisect.json("run", recipe, "--repo", repo.dir, "--commit", commit, code=code)
        for commit, code in zip(commits, (1, 0), strict=True)
    )
    markdown = evalbisect("compare", bad["run"], good["run"], "--format", "markdown", code=0).out
    for side, run, verdict in (("before", bad, "FAIL (accuracy_regression)"), ("after", good, "PASS")):
        cells = [side, run["run"], run["base"][:10], verdict, f"{run['correct']} / 40", f"{run['accuracy']:.2%}"]
        assert f"| {' | '.join(cells)} |" in markdown
    comparison = evalbisect.json("compare", good["dir"], bad["dir"])
    assert (len(comparison["lost"]), comparison["gained"]) == (good["correct"] - bad["correct"], [])
    assert all(flip["after"]["text"] == flip["before"]["text"] + "1" for flip in comparison["lost"])
    assert comparison["p_value"] < 1e-4
    assert differences(comparison) == {"commit base": (commits[1], commits[0])}
    text = evalbisect("compare", good["run"], bad["run"], "--all", code=0).out
    assert text.count("Before, right") == text.count("After, wrong") == len(comparison["lost"])


def test_flags_and_env_differ_but_ports_and_folders_do_not(evalbisect: Evalbisect, repo: Repo) -> None:
    repo.commit("first")
    own = {"PEER": "${DECODE_PORT}", "SLOTS": "${SCRATCH}/slots", "CODE": "${SOURCE}/python"}

    def run(store: str, flags: list[str], layout: str, **env: str) -> str:
        roles = {"decode": {"env": {"LAYOUT": layout}}}
        recipe = evalbisect.recipe(topology={"mode": "1p1d"}, env=own, flags=flags, roles=roles, eval={"limit": 2})
        return str(evalbisect.json("run", recipe, "--repo", repo.dir, "--store", store, env=env)["dir"])

    before = run("one", ["--seed", "1", "--max-len", "24000", "--fused"], "a")
    after = run("other", ["--max-len", "25000", "--seed=1"], "b", NCCL_DEBUG="WARN")
    assert differences(evalbisect.json("compare", before, after)) == {
        "flag prefill, decode: --fused": ("(given)", None),
        "flag prefill, decode: --max-len": ("24000", "25000"),
        "env decode: LAYOUT": ("a", "b"),
        "env prefill, decode, router: NCCL_DEBUG": (None, "WARN"),
    }


def test_image_packages_hardware_and_layout_differ(evalbisect: Evalbisect) -> None:
    for day, roles in ((1, ["server"]), (2, ["prefill", "decode", "router"])):
        place = {"image": "vllm:nightly", "image_digest": f"sha256:{day}", "hardware": f"{day} x H200",
                 "packages": {"torch": "2.9", f"only{day}": "1"}, "system": {"driver": f"57{day}"}}  # fmt: skip
        processes = [{"role": role, "argv": ["serve", "--tp", "4" if role == "decode" else "2"]} for role in roles]
        store_run(evalbisect.store, f"day{day}", day, surroundings=place, base=None, processes=processes)
    assert differences(evalbisect.json("compare", "day1", "day2")) == {
        "image digest": ("sha256:1", "sha256:2"),
        "flag roles": ("server", "prefill, decode, router"),
        "flag decode: --tp": ("2", "4"),
        "package only1": ("1", None),
        "package only2": (None, "1"),
        "hardware devices": ("1 x H200", "2 x H200"),
        "system driver": ("571", "572"),
    }


def test_runs_that_never_started_compare_by_what_was_asked(evalbisect: Evalbisect, repo: Repo) -> None:
    repo.commit("first")
    behaviour = {"rules": [{"has": ["--cache"], "then": {"start_exit": 1, "start_log": "error: no kernel"}}]}

    def run(code: int, **changes: Any) -> str:
        return str(
            evalbisect.json("run", evalbisect.recipe(behaviour, **changes), "--repo", repo.dir, code=code)["run"]
        )

    good, refused, unbuilt = run(0), run(1, flags=["--cache"]), run(125, build={"command": "false"})
    text = evalbisect("compare", good, refused, code=0).out
    assert "error: no kernel" in text
    assert re.search(r"flag +server: --cache +\(none\) +\(given\)", text)
    comparison = evalbisect.json("compare", good, unbuilt)
    assert (comparison["shared"], comparison["p_value"]) == (0, None)
    assert differences(comparison) == {"recipe build.command": (None, "false")}


def test_different_protocols_are_refused(evalbisect: Evalbisect) -> None:
    command = ["eval", "--url", evalbisect.serve(), "--dataset", evalbisect.questions, "--limit", 2]
    runs = [evalbisect.json(*command, "--max-tokens", budget)["run"] for budget in (100, 200)]
    assert "max_tokens is 100 there and 200 here" in evalbisect("compare", *runs, code=2).err


def test_runs_gated_on_different_metrics_are_scored_alike(evalbisect: Evalbisect) -> None:
    store_run(evalbisect.store, "strict", 1, [stored_answer(0, "It is 7", "no_answer")], metric="strict-match")
    store_run(evalbisect.store, "flexible", 2, [stored_answer(0, "It is 7")])
    for options, correct in (([], 1), (["--metric", "strict-match"], 0)):
        comparison = evalbisect.json("compare", "strict", "flexible", *options)
        assert comparison["before"]["correct"] == comparison["after"]["correct"] == correct
        assert not comparison["gained"]


def test_a_reply_cannot_leave_its_code_block(evalbisect: Evalbisect) -> None:
    store_run(evalbisect.store, "good", 1, [stored_answer(0)])
    store_run(evalbisect.store, "bad", 2, [stored_answer(0, "````\n<img src=x>", "garbage")])
    markdown = evalbisect("compare", "good", "bad", "--format", "markdown", code=0).out
    assert "\n`````\n````\n<img src=x>\n`````\n" in markdown


def test_rescoring_by_value_leaves_the_run_as_it_is(evalbisect: Evalbisect) -> None:
    answers = [stored_answer(0), stored_answer(1, "It costs $7.00", "wrong"), stored_answer(2, "#### 8", "wrong")]
    folder = store_run(evalbisect.store, "stored", 1, answers)
    files = {file: file.read_bytes() for file in folder.iterdir()}
    same = evalbisect.json("rescore", "stored")
    assert (same["correct"], same["gained"], same["lost"]) == (1, [], [])
    numeric = evalbisect.json("rescore", "stored", "--metric", "numeric")
    assert (numeric["stored"]["correct"], numeric["correct"], numeric["losses"]) == (1, 2, {"wrong": 1})
    assert [flip["row"] for flip in numeric["gained"]] == [1]
    assert re.search(r"now +numeric +2 / 3 +66.67%", evalbisect("rescore", folder, "--metric", "numeric").out)
    assert {file: file.read_bytes() for file in folder.iterdir()} == files


def test_rescoring_needs_answers_and_a_known_metric(evalbisect: Evalbisect) -> None:
    store_run(evalbisect.store, "dead", 1, outcome="startup_failed")
    assert "no answers to score" in evalbisect("rescore", "dead", code=2).err
    assert "did you mean 'numeric'" in evalbisect("rescore", "dead", "--metric", "numerik", code=2).err
