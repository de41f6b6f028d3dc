"""What passes with no floor and no baseline, and what a run says of replies that are not plain mistakes."""

import json
import subprocess
from pathlib import Path
from typing import Any

import pytest
from harness import BINARY, ENGINE, INPUTS, Evalbisect, Repo, read_lines


def score(evalbisect: Evalbisect, name: str, *more: str, code: int) -> tuple[Any, list[Any]]:
    """Scores one of tests/inputs, and gives the run and its answers by row."""
    file = INPUTS / f"{name}.jsonl"
    url = evalbisect.serve(questions=file, canned=True)
    options = ["--url", url, "--dataset", file, "--protocol", "lm-eval-chat", "--order", "dataset"]
    run = evalbisect.json("eval", *options, *more, code=code)
    return run, sorted(read_lines(Path(run["dir"], "answers.jsonl")), key=lambda answer: answer["row"])


@pytest.mark.parametrize("garbage", ["loop", "salad", "bytes", "other"])
def test_damaged_text_fails_with_no_floor_and_no_baseline(evalbisect: Evalbisect, garbage: str) -> None:
    recipe = evalbisect.recipe({"garbage": garbage})
    for _ in range(2):
        run = evalbisect.json("nightly", recipe, code=1)["results"][0]
        assert run["outcome"] == "accuracy_regression"
        assert "damaged text" in run["reason"]


def test_next_to_nothing_is_no_pass(evalbisect: Evalbisect) -> None:
    assert evalbisect.json("run", evalbisect.recipe({"accuracy": 0.02}), code=125)["outcome"] == "inconclusive"
    assert evalbisect.json("run", evalbisect.recipe({"accuracy": 0.5}))["gated"] is False


def test_a_model_that_loops_when_healthy_passes_by_its_floor_or_baseline(evalbisect: Evalbisect) -> None:
    evalbisect("run", evalbisect.recipe({"garbage": "loop"}, "floor.yaml", gate={"min_accuracy": 0}), code=0)
    recipe = evalbisect.recipe({"garbage": "loop"}, eval={"limit": 400})
    store = ["--store", "my store"]
    advice = evalbisect("nightly", recipe, *store, code=1).err.split("`")
    evalbisect.shell(next(text for text in advice if "baseline accept" in text), code=0)
    assert evalbisect.json("nightly", recipe, *store)["results"][0]["gated"]


def test_a_length_finish_after_two_tokens_is_a_failed_request(evalbisect: Evalbisect) -> None:
    run, answers = score(evalbisect, "short-length-finish", "--retries", "1", code=1)
    assert (run["outcome"], run["failed_requests"], run["retries"]) == ("request_errors", 2, 2)
    assert [(answer["row"], answer["loss"]) for answer in answers] == [(2, "out_of_budget")]
    assert run["hints"] == ["1 of 1 replies used all 256 tokens; raise eval.max_tokens or turn thinking off"]
    # With a budget of 2, only the reply of no tokens was cut short.
    assert score(evalbisect, "short-length-finish", "--max-tokens", "2", "--retries", "0", code=1)[0]["answered"] == 2


@pytest.mark.parametrize("name", ["numeric-digit-groups", "numeric-final-answer"])
def test_numeric_reads_what_reasoning_models_write(evalbisect: Evalbisect, name: str) -> None:
    assert score(evalbisect, name, "--metric", "numeric", code=0)[0]["accuracy"] == 1


@pytest.mark.parametrize(("times", "named"), [(1, False), (10, True)])
def test_a_gap_that_chance_could_make_is_not_blamed_on_extraction(
    evalbisect: Evalbisect, times: int, named: bool
) -> None:
    rows = []
    for row, text in enumerate(times * (13 * ["It is 42."] + 6 * ["It is 42.00"] + 37 * ["It is 7."])):
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        rows.append({"question": f"What is in box {row} today?", "answer": 42, "response": {"choices": [choice]}})
    file = evalbisect.dir / "boxes.jsonl"
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    url = evalbisect.serve(questions=file, canned=True)
    run = evalbisect.json("eval", "--url", url, "--dataset", file, "--protocol", "lm-eval-chat")
    assert run["metrics"]["numeric"] == pytest.approx(run["accuracy"] + 6 / 56)
    assert any("extraction" in hint for hint in run["hints"]) == named


def test_extraction_is_named_as_the_cause(evalbisect: Evalbisect) -> None:
    run, answers = score(
        evalbisect, "extraction-is-named", "--min-accuracy", "0.9", "--set", "gate.early_stop=false", code=1
    )
    assert (run["metrics"]["flexible-extract"], run["metrics"]["numeric"]) == (0, 1)
    assert "3 of 3 answers are right by value" in run["reason"]
    assert "gate.metric" in run["reason"]
    assert answers[2]["loss"] == "ignored_stop_word"
    for form in ("text", "markdown", "junit", "html"):
        report = evalbisect("report", "--format", form).out
        assert "ignored the stop word" in report
        assert "max_tokens" not in report.replace("\\", "").partition("ignored the stop word")[2][:600]


def test_replies_left_in_the_reasoning_field(evalbisect: Evalbisect) -> None:
    run, answers = score(evalbisect, "reasoning-only-replies", code=125)
    assert [answer["loss"] for answer in answers] == ["left_in_reasoning", "cut_by_stop_word"]
    assert ["reasoning parser" in run["hints"][0], "eval.stop" in run["hints"][1]] == [True, True]


def test_damage_is_named(evalbisect: Evalbisect) -> None:
    run, answers = score(evalbisect, "damage-is-recognised", code=1)
    assert [answer["loss"] for answer in answers] == ["garbage", "other_question", None]
    assert "undecoded tokenizer marks" in " ".join(run["hints"])
    assert "max_tokens" not in " ".join(run["hints"])


@pytest.mark.parametrize(
    "mistake", ["--no-such-option", "--set=gate.min_accuracy=high", "--set=source.commit=main", "--commit=main"]
)
def test_bad_usage_aborts_git_bisect(evalbisect: Evalbisect, repo: Repo, mistake: str) -> None:
    commits = [repo.commit(f"change {i}", {"behaviour.json": {}}) for i in range(8)]
    recipe = evalbisect.recipe(
        engine={"serve": [*ENGINE, "--port", "${PORT}", "--behaviour", "${SOURCE}/behaviour.json"]}
    )
    repo.git("bisect", "start", commits[-1], commits[0])
    # From another folder, with the repository named where no option shows it.
    script = f"cd {evalbisect.dir} && {BINARY} run {recipe} --set source.repo={repo.dir} {mistake}"
    git = evalbisect.spawn(["git", "bisect", "run", "sh", "-c", script], cwd=repo.dir, stderr=subprocess.STDOUT)
    said = git.communicate()[0]
    assert git.returncode != 0
    assert "first bad commit" not in said
    assert repo.git("bisect", "log").count("# bad") == 1
    evalbisect("run", recipe, "--repo", repo.dir, "--no-such-option", code=128)
    repo.git("bisect", "reset")
    evalbisect("run", recipe, "--repo", repo.dir, "--no-such-option", code=2)


def test_what_was_asked_for_and_not_done_is_no_pass(evalbisect: Evalbisect) -> None:
    recipe = evalbisect.recipe(gate={"fingerprint": True}, eval={"limit": 400})
    evalbisect("nightly", recipe, code=0)
    assert "gate.fingerprint could not be checked" in evalbisect("nightly", recipe, code=125).out
    (evalbisect.dir / "fix.patch").write_text("--- a/x\n+++ b/x\n")
    assert "unpatched" in evalbisect("run", evalbisect.recipe(), "--patch", "fix.patch", code=2).err


@pytest.mark.usefixtures("usual_ports")
def test_the_printed_ways_to_repeat_an_ungated_collapse_show_it(evalbisect: Evalbisect) -> None:
    store = ["--store", "my store"]
    evalbisect("run", evalbisect.recipe({"garbage": "loop"}), *store, code=1)
    evalbisect("repro", "latest", *store, "--script", "repro.sh", "--report", "bug.md", code=0)
    evalbisect.shell("./repro.sh", code=1)
    lines = (evalbisect.dir / "bug.md").read_text().splitlines()
    evalbisect.shell(next(line for line in lines if line.startswith("evalbisect repro")), code=1)


@pytest.mark.parametrize("damage", ["{}" + "!" * 300, "EightĠhivesĠmakeĠ{}Ċ"])
def test_right_numbers_in_damaged_text_fail_against_a_sound_baseline(evalbisect: Evalbisect, damage: str) -> None:
    rows = read_lines(evalbisect.questions)[:300]
    for row in rows:
        text = "Sum: " + damage.format(row["answer"].split()[-1])
        row["response"] = {"choices": [{"text": text, "finish_reason": "length"}]}
    file = evalbisect.dir / "damaged.jsonl"
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    sound = evalbisect.json("eval", "--url", evalbisect.serve(), "--dataset", file)["run"]
    url = evalbisect.serve(questions=file, canned=True)
    run = evalbisect.json("eval", "--url", url, "--dataset", file, "--baseline", sound, code=1)
    assert (run["accuracy"], sum(run["flaws"].values())) == (1, 300)
