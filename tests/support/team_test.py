"""A team's own test: asks the first COUNT questions, and writes a score for each or exits with a verdict.

team_test.py URL COUNT [RESULTS_FILE]
"""

import json
import os
import sys
import urllib.request
from pathlib import Path


def is_right(url: str, row: dict[str, str]) -> bool:
    body = json.dumps({"prompt": f"Question: {row['question']}\nAnswer:", "max_tokens": 256}).encode()
    with urllib.request.urlopen(f"{url}/v1/completions", body) as reply:
        return bool(json.load(reply)["choices"][0]["text"].endswith(row["answer"]))


def questions(count: int) -> list[dict[str, str]]:
    return [json.loads(line) for line in Path(os.environ["SCRIPTED_QUESTIONS"]).read_text().splitlines()[:count]]


if __name__ == "__main__":
    marks = [is_right(sys.argv[1], row) for row in questions(int(sys.argv[2]))]
    print(f"{sum(marks)} of {len(marks)}")
    if len(sys.argv) > 3:
        Path(sys.argv[3]).write_text("".join(json.dumps({"id": n, "score": ok}) + "\n" for n, ok in enumerate(marks)))
    else:
        sys.exit(0 if sum(marks) * 2 > len(marks) else 1)
