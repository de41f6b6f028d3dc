"""`eval`: scoring a server that is already up."""

import json
import os
import pty
import sys
from pathlib import Path
from typing import Any

import pytest
from harness import ROOT, Evalbisect, read_lines, wait_until, write_questions


def score(evalbisect: Evalbisect, url: str, *args: Any, code: int = 0, limit: int = 40) -> Any:
    return evalbisect.json("eval", "--url", url, "--dataset", evalbisect.questions, "--limit", limit, *args, code=code)


@pytest.mark.parametrize(
    ("protocol", "planned", "correct"),
    [("lm-eval", 1319, 742), ("lm-eval-chat", 1319, 742), ("sglang-few-shot", 1319, 742), ("sglang-chat", 1314, 739),
     ("vllm", 1319, 742)],
)  # fmt: skip
def test_every_protocol_gives_its_tools_score(
    evalbisect: Evalbisect, gsm8k: Path, protocol: str, planned: int, correct: int
) -> None:
    url = evalbisect.serve(solutions=str(gsm8k / "example_model_solutions.jsonl"), record="")
    run = evalbisect.json("eval", "--url", url, "--protocol", protocol, "--limit", 1319)
    assert (run["planned"], run["answered"], run["correct"]) == (planned, planned, correct)


@pytest.mark.parametrize(
    ("protocol", "planned"), [("lm-eval-chat", 200), ("sglang-few-shot", 200), ("sglang-chat", 195), ("vllm", 200)]
)
def test_every_protocol_scores_other_questions(
    evalbisect: Evalbisect, like_gsm8k: Path, protocol: str, planned: int
) -> None:
    data = ["--dataset", like_gsm8k / "test.jsonl", "--set", f"eval.shots_from={like_gsm8k}/train.jsonl"]
    url = evalbisect.serve(questions=like_gsm8k / "test.jsonl", record="")
    run = evalbisect.json("eval", "--url", url, "--protocol", protocol, *data)
    assert (run["planned"], run["correct"], run["protocol"]["shots"]) == (planned, planned, 5)


@pytest.mark.parametrize("failure", ["500", "429", "empty", "error_body", "abort", "cut", "drop", "slow", "huge"])
def test_a_failed_request_is_retried_and_never_wrong(evalbisect: Evalbisect, failure: str) -> None:
    options = ["--timeout", 2 if failure == "slow" else 60, "--retries", 1, "--min-accuracy", 1]
    recovered = score(evalbisect, evalbisect.serve(fail=failure, fail_share=0.2, fail_times=1), *options, limit=10)
    assert (recovered["correct"], recovered["failed_requests"]) == (10, 0)

    run = score(evalbisect, evalbisect.serve(fail=failure, fail_share=0.2), *options, limit=10, code=1)
    assert (run["outcome"], run["accuracy"]) == ("request_errors", 1.0)
    failures = read_lines(Path(run["dir"]) / "failures.jsonl")
    assert 0 < run["failed_requests"] == len(failures) == 10 - run["answered"]
    assert {failure["attempts"] for failure in failures} == {2}


def test_a_refusal_is_not_retried_and_a_dead_server_is_not_sent_everything(evalbisect: Evalbisect) -> None:
    run = score(evalbisect, evalbisect.serve(fail="400"), "--concurrency", 2, limit=1319, code=1)
    assert (run["outcome"], run["retries"], run["accuracy"]) == ("request_errors", 0, None)
    assert len(evalbisect.events("post")) < 16
    assert score(evalbisect, "127.0.0.1:1", "--retries", 0, code=1)["outcome"] == "request_errors"


def test_a_recipe_may_allow_some_failures(evalbisect: Evalbisect) -> None:
    run = score(
        evalbisect, evalbisect.serve(fail="400", fail_share=0.1), "--set", "eval.allow_failures=10", "--min-accuracy", 1
    )
    assert run["failed_requests"] > 0
    assert "within the recipe's allowance" in " ".join(run["notes"])


def test_a_reply_that_ends_at_once_is_a_wrong_answer(evalbisect: Evalbisect) -> None:
    run = score(evalbisect, evalbisect.serve(garbage="empty"), code=125)
    assert (run["answered"], run["correct"], run["retries"], run["losses"]) == (40, 0, 0, {"no_answer": 40})


def test_a_deadline_starts_when_the_request_is_sent(evalbisect: Evalbisect) -> None:
    run = score(evalbisect, evalbisect.serve(delay=0.2), "--concurrency", 2, "--timeout", 2, "--retries", 0, limit=24)
    assert (run["answered"], run["peak_in_flight"]) == (24, 2)


def test_a_tie_with_the_floor_passes(evalbisect: Evalbisect) -> None:
    url = evalbisect.serve(accuracy=0.7)
    correct = score(evalbisect, url, limit=100)["correct"]
    assert score(evalbisect, url, "--min-accuracy", correct / 100, limit=100)["outcome"] == "pass"
    assert (
        score(evalbisect, url, "--min-accuracy", (correct + 1) / 100, limit=100, code=1)["outcome"]
        == "accuracy_regression"
    )


def test_2048_requests_are_in_flight_on_one_thread(evalbisect: Evalbisect) -> None:
    write_questions(evalbisect.questions, 2048)
    url = evalbisect.serve(barrier=2048, delay=1)
    child = evalbisect.start("eval", "--url", url, "--dataset", evalbisect.questions, "--concurrency", 2048, "--json")
    wait_until(lambda: len(evalbisect.events("post")) > 2048)
    assert len(os.listdir(f"/proc/{child.pid}/task")) == 1
    run = json.loads(child.communicate()[0])
    assert (run["correct"], run["peak_in_flight"]) == (2048, 2048)


def test_request_settings_reach_the_server(evalbisect: Evalbisect) -> None:
    url = evalbisect.serve(api_key="open-sesame") + "/v1/chat/completions"
    options = ["--protocol", "lm-eval-chat", "--model", "m", "--max-tokens", 77, "--temperature", 0.5, "--top-p", 0.9,
               "--chat-template-kwargs", '{"enable_thinking": false}', "--shots", 2,
               "--set", f"eval.shots_from={evalbisect.questions}"]  # fmt: skip
    assert score(evalbisect, url, *options, "--api-key", "open-sesame", limit=1)["correct"] == 1
    body = json.loads(evalbisect.events("post")[-1]["body"])
    assert len(body.pop("messages")) == 5
    assert body == {"model": "m", "max_tokens": 77, "temperature": 0.5, "top_p": 0.9, "seed": 1234,
                    "stop": ["Question:", "</s>", "<|im_end|>"],
                    "chat_template_kwargs": {"enable_thinking": False}}  # fmt: skip
    refused = score(evalbisect, url, *options, "--api-key", "wrong-sesame", limit=1, code=1)
    assert "HTTP 401" in refused["reason"]
    assert "wrong-sesame" not in json.dumps(refused)


def test_progress_redraws_on_a_terminal_and_is_plain_in_a_log(evalbisect: Evalbisect) -> None:
    url = evalbisect.serve(delay=0.15, questions=ROOT / "datasets/smoke.jsonl")
    words = ["eval", "--url", url, "--dataset", "smoke", "--concurrency", 4]
    master, terminal = pty.openpty()
    assert evalbisect.start(*words, stderr=terminal).wait() == 0
    assert b"\r\x1b[KAnswered" in os.read(master, 65536)
    plain = evalbisect(*words, code=0)
    assert "Asking" in plain.err
    assert not {"\r", "\x1b"} & set(plain.err)


def mirror_of(evalbisect: Evalbisect, folder: Path) -> dict[str, str]:
    server = evalbisect.spawn([sys.executable, "-u", "-m", "http.server", "0", "-b", "127.0.0.1", "-d", folder])
    assert server.stdout
    return {"EVALBISECT_GSM8K_URL": f"http://127.0.0.1:{server.stdout.readline().split()[5]}"}


def test_nothing_else_is_taken_for_gsm8k(evalbisect: Evalbisect, like_gsm8k: Path) -> None:
    words = ["eval", "--url", evalbisect.serve(), "--limit", 2]
    assert "EVALBISECT_DATASETS" in evalbisect(*words, code=125).err
    assert "SHA-256" in evalbisect(*words, code=125, env=mirror_of(evalbisect, like_gsm8k)).err
    (evalbisect.dir / "gsm8k").symlink_to(like_gsm8k)
    assert "is not GSM8K's" in evalbisect(*words, code=2, env={"EVALBISECT_DATASETS": str(evalbisect.dir)}).err


def test_gsm8k_is_downloaded_once(evalbisect: Evalbisect, gsm8k: Path) -> None:
    words = ["eval", "--url", evalbisect.serve(questions=gsm8k / "test.jsonl"), "--limit", 2]
    del evalbisect.env["EVALBISECT_DATASETS"]
    download = mirror_of(evalbisect, gsm8k)
    assert evalbisect.json(*words, env=download)["correct"] == 2
    assert evalbisect.json(*words)["correct"] == 2  # From the cache.
