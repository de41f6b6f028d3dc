"""Lettered, text and competition questions in their published forms; prompts, repeats and needles."""

import csv
import json
import random
import subprocess
from pathlib import Path
from typing import Any

import pytest
from harness import Evalbisect, read_lines
from lm_eval_peer import VENV

COLOURS = ["red", "green", "blue", "grey", "pink", "teal", "gold", "rust", "lime", "plum"]
# Made up, with the columns of MMLU-Pro.
MMLU_PRO = [
    {"question_id": n, "question": f"Which colour is number {n}, {{choices}} é?", "options": COLOURS[: 3 + n % 8],
     "answer": "ABC"[n % 3], "answer_index": n % 3, "cot_content": "", "category": "art", "src": None}
    for n in range(300)
]  # fmt: skip


def write_rows(path: Path, rows: list[dict[str, Any]]) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def ask(tool: Evalbisect, dataset: Path, replies: dict[str, str], *args: Any, code: int = 0) -> Any:
    """`replies` are by the question as it is shown, with its choices."""
    rows = [{"question": question, "answer": "",
             "response": {"choices": [{"text": text, "message": {"content": text}}]}}
            for question, text in replies.items()]  # fmt: skip
    url = tool.serve(questions=write_rows(tool.dir / "replies.jsonl", rows), canned=True)
    return tool.json("eval", "--url", url, "--dataset", dataset, "--set", "eval.fingerprint=false", *args, code=code)


def shown(question: str, choices: list[str]) -> str:
    return "\n".join([question, *(f"{letter}) {text}" for letter, text in zip("ABCDEFGHIJ", choices, strict=False))])


@pytest.mark.parametrize("protocol", ["lm-eval", "lm-eval-chat", "sglang-few-shot", "sglang-chat", "vllm"])
def test_letters_texts_and_problems_under_every_protocol(evalbisect: Evalbisect, protocol: str) -> None:
    def scored(rows: list[dict[str, Any]], replies: dict[str, str]) -> tuple[str, int, dict[str, int]]:
        run = ask(evalbisect, write_rows(evalbisect.dir / "q.jsonl", rows), replies, "--protocol", protocol)
        return run["metric"], run["correct"], run["losses"]

    rows = [
        {"question": f"Pick {n}.", "choices": ["x", "y", 3], "answer": answer} for n, answer in enumerate(["b", 2, "A"])
    ]
    texts = ["I think A.\n**Answer:** B", "So the answer is (C).", "C"]
    replies = {shown(f"Pick {n}.", ["x", "y", "3"]): text for n, text in enumerate(texts)}
    assert scored(rows, replies) == ("choice", 2, {"wrong": 1})
    rows = [{"question": "France?", "answer": "Paris"}, {"question": "Peru?", "answer": "Lima"}]
    assert scored(rows, {"France?": " paris.\n", "Peru?": "It is not Lima"}) == ("exact", 1, {"wrong": 1})
    rows = [
        {"ID": 1, "Problem": "Six sevens?", "Answer": "042"},
        {"problem": "Angle?", "expected_answer": "336^\\circ"},
    ]
    assert scored(rows, {"Six sevens?": r"\boxed{41}? No, $\boxed{42}$ in 2 steps", "Angle?": "Answer: 336"}) == (
        "boxed",
        2,
        {},
    )


def test_parquet_as_pyarrow_writes_it_is_the_same_dataset(evalbisect: Evalbisect) -> None:
    wanted = evalbisect.json("dataset", write_rows(evalbisect.dir / "rows.jsonl", MMLU_PRO))
    assert (wanted["questions"], wanted["metric"]) == (300, "choice")
    forms = [{}, {"compression": "zstd", "data_page_version": "2.0"}, {"row_group_size": 7, "compression": "none"},
             {"use_dictionary": False, "data_page_size": 200, "write_batch_size": 16},
             {"dictionary_pagesize_limit": 500, "write_batch_size": 16, "version": "1.0"}]  # fmt: skip
    script = f"""import pyarrow.json, pyarrow.parquet
for n, form in enumerate({forms}):
    pyarrow.parquet.write_table(pyarrow.json.read_json("rows.jsonl"), f"{{n}}.parquet", **form)"""
    subprocess.run([VENV / "bin/python", "-c", script], cwd=evalbisect.dir, check=True)
    for n in range(len(forms)):
        assert evalbisect.json("dataset", f"{n}.parquet") == wanted
    whole, draw = (evalbisect.dir / "2.parquet").read_bytes(), random.Random(1)
    for _ in range(40):
        damaged = bytearray(whole)
        for _ in range(20):
            damaged[draw.randrange(4, len(whole))] = draw.randrange(256)
        (evalbisect.dir / "bad.parquet").write_bytes(damaged)
        result = evalbisect("dataset", "bad.parquet")
        assert result.code == 0 or (result.code == 2 and "bad.parquet" in result.err)


def test_gpqa_has_the_order_of_choices_that_sglang_gives_it(evalbisect: Evalbisect) -> None:
    draw, replies = random.Random(0), {}
    with (evalbisect.dir / "gpqa.csv").open("w", encoding="utf-8-sig", newline="") as file:
        table = csv.writer(file, delimiter=";")
        table.writerows([["GPQA, made up"], [], ["Pre-Revision Question", "Question", "Correct Answer",
                                                 *(f"Incorrect Answer {n}" for n in (1, 2, 3))]])  # fmt: skip
        for n in range(12):
            question, order = f'Why "{n}";\nor not?', draw.sample(range(4), 4)
            table.writerow(["old", question, *COLOURS[:4]])
            replies[shown(question, [COLOURS[index] for index in order])] = f"Answer: {'ABCD'[order.index(0)]}"
    run = ask(evalbisect, evalbisect.dir / "gpqa.csv", replies, "--metric", "simple-evals")
    assert run["metrics"] == {"choice": 1, "simple-evals": 1}


@pytest.mark.parametrize(
    ("text", "error"),
    [('{"question": "a", "choices": ["x", "y"], "answer": "C"}', "q.jsonl:1: the answer must be a letter from A to B"),
     ('\n{"question": "a", "choices": "x", "answer": "A"}', "q.jsonl:2: 'choices' must be a list"),
     ('{"question": "a", "choices": ["x", "y"], "answer": 0}\n{"question": "b", "answer": 1}', "q.jsonl:2: some rows"),
     ('{"question": "a", "answer": 1}\n{"question": "b", "answer": "1O"}', "q.jsonl:2: the answer must be a number"),
     ("question,answer\na,b,c", "q.jsonl:2: has 3 cells"), ('[{"question": "a"}]', "q.jsonl, row 1: the row has no"),
     (None, "recipe.yaml:")],
)  # fmt: skip
def test_plan_refuses_questions_that_are_malformed_or_missing(evalbisect: Evalbisect, text: Any, error: str) -> None:
    if text:
        (evalbisect.dir / "q.jsonl").write_text(text)
    assert error in evalbisect("plan", evalbisect.recipe(eval={"dataset": "q.jsonl" if text else "gpqa"}), code=2).err


def test_a_template_makes_every_prompt_and_is_part_of_the_protocol(evalbisect: Evalbisect) -> None:
    rows = write_rows(evalbisect.dir / "q.jsonl", MMLU_PRO[:2])
    settings = {"dataset": str(rows), "shots_from": str(rows), "shots": 1, "protocol": "vllm", "fingerprint": False,
                "prompt": "{choices}\n{{question}} \\boxed{}"}  # fmt: skip
    first = evalbisect.json("run", evalbisect.recipe(eval=settings), code=125)
    shot = "A) red\nB) green\nC) blue\nWhich colour is number 0, {choices} é? \\boxed{}"
    assert f"{shot} A\n\n{shot}" in [json.loads(event["body"])["prompt"] for event in evalbisect.events("post")]
    other = evalbisect.recipe(eval=settings | {"prompt": "{question}"})
    assert "prompt is" in evalbisect("run", other, "--baseline", first["run"], code=2).err


def test_repeats_are_separate_draws(evalbisect: Evalbisect) -> None:
    def seeds(**settings: Any) -> list[Any]:
        evalbisect.events_file.unlink(missing_ok=True)
        recipe = evalbisect.recipe(
            eval={"limit": 2, "repeats": 3, "temperature": 0.6, "fingerprint": False, **settings}
        )
        assert evalbisect.json("run", recipe)["answered"] == 6
        return [json.loads(event["body"]).get("seed") for event in evalbisect.events("post")[1:]]

    assert seeds() == [None] * 6
    assert sorted(seeds(seed=8)) == [8, 8, 9, 9, 10, 10]
    assert "greedy" in evalbisect("plan", evalbisect.recipe(eval={"repeats": 2}), code=2).err


def test_needles_hit_their_boundaries_to_the_token(evalbisect: Evalbisect) -> None:
    needle = {"dataset": "needle", "limit": None, "lengths": [300, 1024]}
    first = evalbisect.json("run", evalbisect.recipe(eval=needle))
    counts = {answer["prompt_tokens"] for answer in read_lines(Path(first["dir"]) / "answers.jsonl")}
    assert (counts, first["correct"]) == ({299, 300, 301, 1023, 1024, 1025}, 60)
    report = evalbisect(
        "run", evalbisect.recipe({"loses_needle_at": 1024}, eval=needle, gate={"early_stop": False}), code=1
    ).out
    rows = [line.split() for line in report.splitlines()]
    assert ["300", *["6", "of", "6"] * 5] in rows and ["1024", *["4", "of", "6"] * 5] in rows
    refused = evalbisect.json("run", evalbisect.recipe({"context_bytes": 3000}, eval=needle), code=125)
    assert "refuses a prompt of 1025 tokens" in refused["reason"]


def test_the_usual_needles_follow_the_servers_sizes(evalbisect: Evalbisect) -> None:
    def lengths(*sets: str) -> str:
        recipe = evalbisect.recipe(
            eval={"dataset": "needle"}, engine={"context_flags": ["--max"], "chunk_flags": ["--chunk"]}
        )
        return evalbisect("plan", recipe, *(f"--set={text}" for text in sets), code=0).out

    assert "around 512, 2048, 8192, 16384 tokens" in lengths("block_size=64", "flags=--chunk 4096")
    assert "around 1056, 2112, 3000, 8448 tokens" in lengths(
        "block_size=528", "topology.dcp=2", "topology.tp=2", "flags=--chunk 3000 --max 9472"
    )
