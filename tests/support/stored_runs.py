"""Writes run folders directly, for histories that would take many launches to make."""

import json
from pathlib import Path
from typing import Any


def stored_answer(row: int, text: str = "#### 7", loss: str | None = None, **changes: Any) -> dict[str, Any]:
    return {"row": row, "position": row, "question": f"Question {row}?", "gold": "7", "text": text, "loss": loss,
            "correct": loss is None, **changes}  # fmt: skip


def store_run(store: Path, run_id: str, day: int, answers: list[dict[str, Any]] | None = None, **fields: Any) -> Path:
    """A finished run of the cell `tiny`, made on that day of January 2020. `fields` are keys of run.json."""
    answers = answers or []
    correct = sum(answer["correct"] for answer in answers)
    cell = fields.get("cell", "tiny")
    run = {
        "schema": 1, "run": run_id, "finished": True, "outcome": "pass", "reason": "as stored", "origin": "nightly",
        "name": cell, "cell": cell, "series": cell, "started": f"2020-01-{day:02}T02:00:00.000Z",
        "base": f"{day:02}" * 20, "protocol": {"protocol": "lm-eval"}, "metric": "flexible-extract",
        "planned": len(answers), "answered": len(answers), "correct": correct,
        "accuracy": correct / len(answers) if answers else None,
    }  # fmt: skip
    folder = store / "runs" / run_id
    folder.mkdir(parents=True)
    (folder / "run.json").write_text(json.dumps(run | fields))
    (folder / "answers.jsonl").write_text("".join(json.dumps(answer) + "\n" for answer in answers))
    return folder
