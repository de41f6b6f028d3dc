"""The real lm_eval and evalbisect against one server."""

import json
from pathlib import Path

import pytest
from harness import Evalbisect
from lm_eval_peer import QUICK_LM_EVAL, lm_eval_command


@pytest.mark.parametrize(
    ("questions", "protocol", "limit"),
    [("like_gsm8k", "lm-eval", 200), ("like_gsm8k", "lm-eval-chat", 44), ("gsm8k", "lm-eval", 1319)],
)
def test_the_same_requests_and_the_same_scores(
    evalbisect: Evalbisect, request: pytest.FixtureRequest, questions: str, protocol: str, limit: int
) -> None:
    gsm8k: Path = request.getfixturevalue(questions)
    # Half of the recorded replies get the "####" that strict-match wants, so that the two metrics differ.
    lines = (gsm8k / "example_model_solutions.jsonl").read_text().split("\n")
    solutions = evalbisect.dir / "solutions.jsonl"
    solutions.write_text(
        "\n".join(line.replace("\\nA: ", "\\n#### ") if row % 2 else line for row, line in enumerate(lines))
    )
    url = evalbisect.serve(solutions=str(solutions))

    command, env = lm_eval_command(evalbisect.dir, gsm8k, url, chat=protocol == "lm-eval-chat", program=QUICK_LM_EVAL)
    peer = evalbisect.spawn([*command, "--limit", limit, "--output_path", "out"], env)
    errors = peer.communicate()[1]
    assert peer.returncode == 0, errors
    scores = json.loads(next(evalbisect.dir.glob("out/*/results_*.json")).read_text())["results"]["gsm8k"]
    theirs = sorted(event["body"] for event in evalbisect.events("post"))
    evalbisect.events_file.unlink()

    options = ["--protocol", protocol, "--limit", limit, "--model", "m", "--set", "eval.fingerprint=false"]
    if questions != "gsm8k":
        options += ["--dataset", gsm8k / "test.jsonl", "--set", f"eval.shots_from={gsm8k}/train.jsonl"]
    run = evalbisect.json("eval", "--url", url, *options)
    assert len(theirs) == limit
    assert sorted(event["body"] for event in evalbisect.events("post")) == theirs
    assert 0 < run["metrics"]["strict-match"] == scores["exact_match,strict-match"] < run["accuracy"]
    assert run["accuracy"] == scores["exact_match,flexible-extract"]
