"""What `bisect` blames, and what it refuses to."""

import os
import pty
from typing import Any

import pytest
import yaml
from harness import BINARY, Evalbisect, Repo, wait_until
from histories import GARBAGE, HEALTHY, behaving, bisect_arguments, grow, launched, source_recipe

NO_KERNELS = {"start_exit": 1, "start_log": "ImportError: cannot import name 'transfer_kv_all_layer' from 'sgl_kernel'"}
TYPO = {"start_exit": 1, "start_log": "SyntaxError: invalid syntax"}


def search(tool: Evalbisect, repo: Repo, commits: list[str], *more: Any, code: int = 0, **changes: Any) -> Any:
    return tool.json(*bisect_arguments(source_recipe(tool, **changes), repo, commits), *more, code=code)


def test_a_collapse_is_found_cheaply_and_the_report_can_be_acted_on(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 32, {21: GARBAGE})
    (repo.dir / "engine.json").write_text("work in progress")
    before = {path: path.is_file() and path.read_bytes() for path in repo.dir.rglob("*")}
    arguments = bisect_arguments(source_recipe(evalbisect, eval={"limit": 1319}), repo, commits)
    done = evalbisect(*arguments, "--json", code=0)
    found = done.json

    assert (found["verdict"], found["culprit"], found["candidates"]) == ("culprit", commits[21], [commits[21]])
    assert found["confidence"] >= 0.99
    order = launched(evalbisect, commits)
    assert order[:2] == [32, 0] and order.count(20) >= 2 and order.count(21) >= 2
    assert found["launches"] == len(order) <= 14
    assert found["questions"] <= len(evalbisect.events("post")) < 500
    assert "likely one of the" in done.err and "confidence" in done.err and "left" in done.err
    assert before == {path: path.is_file() and path.read_bytes() for path in repo.dir.rglob("*")}

    report = evalbisect(*arguments, code=0).out
    assert launched(evalbisect, commits) == order
    assert f"Culprit: {commits[21][:10]} change 21" in report and "of lamp the is river" in report
    assert found["revert"] == f"git -C {repo.dir} revert {commits[21]}"
    evalbisect.shell(found["reproduce"], code=1)
    repo.git("checkout", ".")
    evalbisect.env |= {"EMAIL": "test@example.invalid", "GIT_AUTHOR_NAME": "test", "GIT_COMMITTER_NAME": "test"}
    evalbisect.shell(found["revert"], code=0)


def test_a_reply_that_never_comes_holds_up_no_probe(evalbisect: Evalbisect, repo: Repo) -> None:
    slow = {"never_answers": 3}
    commits = behaving(repo, 4, {0: HEALTHY | slow, 3: GARBAGE | slow})
    found = search(evalbisect, repo, commits, eval={"limit": 1319})
    assert found["culprit"] == commits[3]
    assert found["questions"] <= 64 * found["launches"]


def test_the_live_line_tells_a_slow_reply_from_a_slow_start(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 1, {0: {"delay": 600}})
    master, terminal = pty.openpty()
    os.set_blocking(master, False)
    with open(master, "rb", buffering=0) as screen, open(terminal, "wb") as stderr:
        evalbisect.start(*bisect_arguments(source_recipe(evalbisect), repo, commits), stderr=stderr)
        wait_until(lambda: b"; asking" in (screen.read(65536) or b""))


def test_case_a_needs_no_search_beyond_its_four_suspects(evalbisect: Evalbisect, repo: Repo) -> None:
    def files(n: int) -> dict[str, Any]:
        pool = {"python/sglang/srt/disaggregation/kv_pool.py": "layout"} if n >= 42 else {}
        return {"engine.json": GARBAGE if n >= 42 else HEALTHY, "docs/notes.md": str(n), **pool}

    commits = grow(repo, 64, files, lambda n: "Change the KV pool's layout" if n == 42 else f"Edit notes {n}")
    rows = [(n, "pass") for n in (20, 31, 40) for _ in range(3)] + [
        (n, "fail") for n in (44, 44, 44, 46, 50, 53, 57, 60, 64)
    ]
    table = evalbisect.dir / "jobs.csv"
    table.write_text(
        "base,test,result,job\n" + "".join(f"{commits[n]},pd_basic,{r},{i}\n" for i, (n, r) in enumerate(rows))
    )
    evalbisect("import", table, code=0)

    found = search(evalbisect, repo, commits, "--test", "pd_basic", topology={"mode": "1p1d"})
    assert found["culprit"] == commits[42] and found["launches"] <= 7
    assert set(launched(evalbisect, commits, "decode")) <= {0, 40, 41, 42, 43, 44, 64}

    named = source_recipe(evalbisect, file="pd_basic.yaml")
    forecast = evalbisect.json("bisect", named, "--repo", repo.dir, "--dry-run")
    assert (forecast["good"], forecast["bad"], forecast["ci_results"]) == (commits[40], commits[64], 12)


def test_case_d_a_start_up_failure_is_told_from_an_unrelated_one(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 16, {4: TYPO, 10: HEALTHY, 13: NO_KERNELS})
    found = search(evalbisect, repo, commits)
    assert (found["culprit"], found["symptom"]["kind"], found["questions"]) == (commits[13], "startup_failure", 0)
    assert "transfer_kv_all_layer" in found["symptom"]["error"]
    assert set(launched(evalbisect, commits)) & set(range(4, 10))


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ({"accuracy": 0.6}, "accuracy"),
        (HEALTHY | GARBAGE | {"garbage_after": 60}, "accuracy"),
        ({"fail": "500"}, "request_errors"),
        ({"crash_after": 50}, "crash"),
        ({"hang_after": 3}, "hang"),
    ],
)
def test_the_bad_end_defines_the_symptom(evalbisect: Evalbisect, repo: Repo, fault: dict[str, Any], kind: str) -> None:
    commits = behaving(repo, 4, {3: fault})
    limits = {"eval": {"limit": 200, "retries": 0}, "timeouts": {"stall": 1.5 if kind == "hang" else 60}}
    found = search(evalbisect, repo, commits, gate={"min_accuracy": 0.2}, **limits)
    assert (found["culprit"], found["symptom"]["kind"]) == (commits[3], kind)


def test_an_untestable_parent_gives_a_range(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 8, {5: TYPO, 6: GARBAGE})
    found = search(evalbisect, repo, commits)
    assert (found["verdict"], found["culprit"], found["candidates"]) == ("range", None, commits[5:7])
    assert found["revert"] is None


def test_no_fault_blames_nobody(evalbisect: Evalbisect, repo: Repo) -> None:
    found = search(evalbisect, repo, behaving(repo, 8, {0: HEALTHY | {"churn": 0.04}}), code=125)
    assert (found["verdict"], found["culprit"], found["candidates"]) == ("not_reproduced", None, [])


def test_few_questions_rule_out_no_small_drop_however_often_they_are_asked(evalbisect: Evalbisect, repo: Repo) -> None:
    found = search(evalbisect, repo, behaving(repo, 1, {0: {"accuracy": 1}}), eval={"limit": 30}, code=125)
    assert found["symptom"]["smallest_drop"] >= 0.1


def test_an_intermittent_fault_is_reported_with_its_rate(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 4, {3: GARBAGE})
    # Every second launch of a commit is healthy, whatever its own file says.
    script = (
        'f=$TEST_FOLDER/flip-$AT; [ -e $f ] && { rm $f; exec "$@" --behaviour \'{"garbage": ""}\'; }; : >$f; exec "$@"'
    )
    recipe = source_recipe(evalbisect)
    wrap_server(recipe, script)
    arguments = bisect_arguments(recipe, repo, commits)
    found = evalbisect.json(*arguments)
    assert found["culprit"] == commits[3]
    exposed = [
        run["reading"] for point in found["stages"][0]["evidence"][-2:] for run in point["runs"] if not run["reverted"]
    ]
    assert found["symptom"]["intermittent"]
    assert found["symptom"]["rate"] == exposed.count("bad") / len(exposed) < 1
    assert "intermittent" in evalbisect(*arguments).out


def wrap_server(recipe: Any, script: str) -> None:
    content = yaml.safe_load(recipe.read_text())
    content["engine"]["serve"][:0] = ["sh", "-c", script, "sh"]
    recipe.write_text(yaml.safe_dump(content))


def test_an_infrastructure_fault_is_retried_and_never_blamed(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 4, {3: GARBAGE})
    busy = {"log": {"errors": [{"kind": "gpu_busy", "match": "device is busy", "infrastructure": True}]}}
    recipe = source_recipe(evalbisect, engine=busy)
    wrap_server(
        recipe, 'f=$TEST_FOLDER/seen-$AT; [ -e $f -a -z "$DOWN" ] && exec "$@"; : >$f; echo device is busy; exit 1'
    )
    arguments = bisect_arguments(recipe, repo, commits)

    down = evalbisect.json(*arguments, code=125, env={"DOWN": "1"})
    assert (down["verdict"], down["launches"]) == ("inconclusive", 3) and "device is busy" in down["reason"]
    assert evalbisect.json(*arguments)["culprit"] == commits[3]


def test_a_good_end_that_fails_today_shows_what_else_changed(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 4, {})
    rules = [{"has": ["KERNELS=2.0"], "then": GARBAGE}]
    recipe = source_recipe(evalbisect, behaviour={"rules": rules}, env={"KERNELS": "${INSTALLED}"})
    passed = evalbisect.json("run", recipe, "--repo", repo.dir, "--commit", commits[0], env={"INSTALLED": "1.0"})
    arguments = bisect_arguments(recipe, repo, commits)
    found = evalbisect.json(*arguments, code=125, env={"INSTALLED": "2.0"})
    assert (found["verdict"], found["culprit"], found["last_passing_run"]) == ("good_end_fails", None, passed["run"])
    assert found["outside_changes"] == [{"kind": "env", "name": "server: KERNELS", "before": "1.0", "after": "2.0"}]
    assert "outside the code" in evalbisect(*arguments, env={"INSTALLED": "2.0"}).out


def test_a_fix_is_found_when_the_bad_commit_is_the_older(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 6, {0: GARBAGE, 2: HEALTHY})
    found = search(evalbisect, repo, commits[::-1])
    assert (found["culprit"], found["fix"], found["revert"]) == (commits[2], True, None)
    assert "lamp" in found["samples"][0]["before"]


def test_the_search_goes_on_inside_a_merge(evalbisect: Evalbisect, repo: Repo) -> None:
    root = repo.commit("root", {"engine.json": HEALTHY})
    repo.git("checkout", "-qb", "side")
    side = [repo.commit("one"), repo.commit("two", {"engine.json": GARBAGE}), repo.commit("three")]
    repo.git("checkout", "-q", "main")
    repo.commit("on main")
    repo.git("merge", "-q", "--no-ff", "-m", "Merge side", "side")
    merge = repo.git("rev-parse", "HEAD")
    ends = [root, repo.commit("after")]

    outer = search(evalbisect, repo, ends, "--no-descend")
    assert outer["culprit"] == merge and " -m 1 " in outer["revert"]
    inner = search(evalbisect, repo, ends)
    assert inner["culprit"] == side[1] and inner["resumed_launches"] == outer["launches"]
    assert (outer["merge"], inner["merge"]) == ("", f"{merge} Merge side")
    assert inner["proof"]["revert"] == "cures" and inner["revert"].endswith(side[1])

    edited = repo.commit("the same line again", {"engine.json": GARBAGE | {"version": "2"}})
    later = search(evalbisect, repo, [root, edited])
    assert (later["culprit"], later["proof"]["revert"], later["revert"]) == (side[1], "does_not_apply", None)


def test_without_a_good_end_it_steps_back(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 60, {41: NO_KERNELS})
    found = evalbisect.json("bisect", source_recipe(evalbisect), "--repo", repo.dir)
    assert found["culprit"] == commits[41]
    assert launched(evalbisect, commits)[:4] == [60, 52, 44, 28]


def test_run_works_under_git_bisect_and_a_usage_error_aborts_it(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 8, {6: GARBAGE})
    recipe = source_recipe(evalbisect, gate={"min_accuracy": 0.7})

    def git_bisect(*more: str) -> str:
        repo.git("bisect", "start", commits[-1], commits[0])
        run = ["git", "bisect", "run", BINARY, "run", recipe, "--repo", ".", "--commit", "HEAD", "--git-bisect", *more]
        output = "".join(evalbisect.spawn(run, cwd=repo.dir).communicate())
        repo.git("bisect", "reset")
        return output

    assert f"{commits[6]} is the first" in git_bisect()
    aborted = git_bisect("--no-such-option")
    assert "exit code 128" in aborted and "is the first" not in aborted


def test_bad_input_is_refused_before_any_launch(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 2, {})
    recipe = source_recipe(evalbisect)
    blind = evalbisect.recipe(file="blind.yaml")
    (evalbisect.dir / "list").write_text("a\nb\na\n")
    listed = source_recipe(evalbisect, "${CANDIDATE}", file="listed.yaml")
    for arguments, cause in [
        ([recipe], "nothing to search"),
        ([recipe, "--repo", repo.dir, "--good", "nowhere"], "nowhere"),
        ([recipe, "--repo", repo.dir, "--good", "main"], "the same"),
        ([recipe, "--repo", repo.dir, "--good", commits[0], "--fix"], "later commit"),
        ([recipe, "--repo", repo.dir, "--max-time", "soon"], "soon"),
        ([blind, "--repo", repo.dir, "--good", commits[0]], "neither ${SOURCE} nor ${COMMIT}"),
        ([blind, "--candidates", "list"], "does not use ${CANDIDATE}"),
        ([listed, "--candidates", "list"], "list:3"),
    ]:
        assert cause in evalbisect("bisect", *arguments, code=2).err
    assert not evalbisect.events("start")
