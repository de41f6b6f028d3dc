"""`group`, on real repositories."""

from typing import Any

from ci_service import github_log, suite_output
from harness import Evalbisect, Repo


def import_rows(evalbisect: Evalbisect, rows: list[tuple[str, str]], test: str = "t") -> None:
    """Each row is a base and its jobs, a letter each. The dates run against the order of commits."""
    lines = [
        f"{base},{test},{'pass' if letter == 'P' else 'fail'},2026-10-{28 - index:02}\n"
        for index, (base, letters) in enumerate(rows)
        for letter in letters
    ]
    (evalbisect.dir / "rows.csv").write_text("base,test,result,date\n" + "".join(reversed(lines)))
    evalbisect("import", "rows.csv", code=0)


def only_test(evalbisect: Evalbisect, *args: Any) -> Any:
    (test,) = evalbisect.json("group", "--repo", *args)["tests"]
    return test


def test_garbage_after_a_kv_transfer_is_found_from_18_logs(evalbisect: Evalbisect, repo: Repo) -> None:
    good = [repo.commit(f"Earlier change {n}", {"python/sglang/version.py": str(n)}) for n in range(3)]
    between = [
        repo.commit("Describe disaggregation (#101)", {"docs/disaggregation.md": "x"}),
        repo.commit("Tidy the tool-call parser (#102)", {"python/sglang/srt/function_call/parser.py": "x"}),
        repo.commit("Use a page-major layout on CUDA (#103)", {"python/sglang/srt/mem_cache/memory_pool.py": "x"}),
        repo.commit("<b>Bump</b> a | version for @all (#104)", {"python/pyproject.toml": "x"}),
    ]
    bad = [between[-1], *(repo.commit(f"Later change {n}") for n in range(6))]
    for number, base in enumerate(good * 3 + bad + bad[:2], 1):
        score = 0.93 if base in good else 0.005 * (number % 3)
        files = {"test_disaggregation_basic.py": score, "test_disaggregation_pp.py": number in (2, 7)}
        (evalbisect.dir / f"{number}.log").write_text(github_log(base, number, suite_output(files)))
    assert evalbisect.json("import", *evalbisect.dir.glob("*.log"))["results"] == 36

    basic, other = evalbisect.json("group", "--repo", repo.dir)["tests"]
    assert (basic["verdict"], basic["evidence"]) == ("regressed", "strong")
    assert (basic["last_good"], basic["first_bad"]) == (good[-1], bad[0])
    assert [base["base"] for base in basic["bases"]] == good + bad
    assert basic["suspects"] == [between[n] for n in (2, 1, 3, 0)]
    assert basic["ranking"][0]["pull_request"] == 103
    assert other["verdict"] in ("flaky", "always_failing") and other["suspects"] == []

    text = evalbisect("group", "--repo", "engine", code=0).out
    for words in ("9 different runners", "1 time in 48620", "memory_pool.py", "0.005 not greater than 0.7"):
        assert words in text
    assert "With --recipe" in text and basic["next"] is None
    markdown = evalbisect("group", "--repo", "engine", "--test", "basic", "--format", "markdown", code=0).out
    assert f"| {good[-1][:10]} | 3 | 3 | 0 | 0.930 | last good |" in markdown
    assert "<b>" not in markdown and "@all" not in markdown and "a \\| version" in markdown


def test_a_recipe_and_a_traceback_rank_the_suspects(evalbisect: Evalbisect, repo: Repo) -> None:
    good = repo.commit("start")
    changes = {
        "other/plain.py": "x", "models/kimi_k2.py": "x", "core/args.py": "if args.fused_sampler:\n",
        "lib/engine/loop.py": "x", "csrc/kernel.cu": "x",
    }  # fmt: skip
    commits = [repo.commit("A change", {path: text}) for path, text in changes.items()]
    frame = '  File "/usr/lib/site-packages/engine/loop.py", line 3, in step'
    for number in range(8):
        output = "Accuracy: 0.9" if number < 4 else f"Accuracy: 0.1\n{frame}\nAssertionError: 0.1 not greater than 0.7"
        (evalbisect.dir / f"{number}.log").write_text(github_log(good if number < 4 else commits[-1], number, output))
    evalbisect("import", *evalbisect.dir.glob("*.log"), code=0)
    model = {"model": "Kimi-K2", "base_flags": "--fused-sampler"}
    recipe = evalbisect.recipe(watch=["csrc/**"], model=model, matrix={"model.model": ["another", "a-third"]})
    assert "matrix" not in evalbisect("group", "--repo", repo.dir, "--recipe", recipe, code=0).err
    found = only_test(evalbisect, repo.dir, "--recipe", recipe)
    assert (found["suspects"][0], found["suspects"][-1]) == (commits[4], commits[0])
    reasons = " ".join(suspect["reasons"][0] for suspect in found["ranking"])
    for words in ("recipe watches", "traceback", "model's name", "fused_sampler", "no link found"):
        assert words in reasons
    assert f"bisect {recipe} " in found["next"]


def test_short_unknown_and_side_branch_bases(evalbisect: Evalbisect, repo: Repo) -> None:
    good = repo.commit("good")
    repo.git("checkout", "-qb", "side")
    side = repo.commit("side")
    repo.git("checkout", "-q", "main")
    repo.git("merge", "-q", "--no-ff", "side", "-m", "Merge pull request #9 from a/side")
    merge, bad = repo.git("rev-parse", "HEAD"), repo.commit("bad")
    import_rows(
        evalbisect, [(good[:7], "PPP"), (good.upper(), "PP"), (side, "F"), ("f" * 40, "P"), (bad[:10], "FFFFF")]
    )
    repo.git("checkout", "-q", good)
    found = evalbisect.json("group", "--repo", repo.dir)
    (test,) = found["tests"]
    assert (test["verdict"], test["suspects"], test["unplaced"]) == ("regressed", [merge, bad], 2)
    assert [(base["base"], base["passed"]) for base in test["bases"]] == [(good, 5), (bad, 0)]
    why = {entry["base"]: entry["why"] for entry in found["unplaced"]}
    assert "first-parent" in why[side] and "git fetch" in why["f" * 40]
    assert "has no commit 'nope'" in evalbisect("group", "--repo", repo.dir, "--branch", "nope", code=2).err
    assert "no results of a test 'u'" in evalbisect("group", "--repo", repo.dir, "--test", "u", code=2).err


def test_shallow_bare_and_partial_clones(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = [repo.commit(f"c{n}", {"f.py": str(n)}) for n in range(6)]
    import_rows(evalbisect, [(commit, "PP" if n < 3 else "FF") for n, commit in enumerate(commits)])
    repo.git("config", "uploadpack.allowFilter", "true")

    def in_clone(option: str) -> Any:
        repo.git("clone", "-q", "-n", option, f"file://{repo.dir}", str(evalbisect.dir / f"clone{option}"))
        return evalbisect("group", "--repo", f"clone{option}", "--json", code=0)

    for option in ("--bare", "--filter=tree:0", "--depth=5"):
        assert in_clone(option).json["tests"][0]["suspects"] == [commits[3]]
    cut = in_clone("--depth=2")
    assert cut.json["tests"][0]["verdict"] == "unclear" and "git fetch --unshallow" in cut.err


def test_runs_of_evalbisect_itself_are_history(evalbisect: Evalbisect, repo: Repo) -> None:
    repo.commit("start")
    assert evalbisect.json("group", "--repo", repo.dir)["tests"] == []
    commits = [repo.commit("good"), repo.commit("watched", {"csrc/a.cu": "x"}), repo.commit("bad", {"b.py": "x"})]
    common = {"watch": ["csrc/**"], "gate": {"min_accuracy": 0.7}}
    for commit, recipe, code in [
        (commits[0], lambda: evalbisect.recipe(**common), 0),
        (commits[1], lambda: evalbisect.recipe(**common, build={"command": "false"}), 125),
        (commits[2], lambda: evalbisect.recipe({"accuracy": 0}, **common), 1),
    ]:
        evalbisect("run", recipe(), "--repo", repo.dir, "--commit", commit, code=code)
    found = only_test(evalbisect, repo.dir)
    assert [(base["base"], base["failed"]) for base in found["bases"]] == [(commits[0], 0), (commits[2], 1)]
    assert (found["test"], found["verdict"]) == ("recipe", "unclear")
    assert "recipe watches" in found["ranking"][0]["reasons"][0]
