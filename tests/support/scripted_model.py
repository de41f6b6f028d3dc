"""What a scripted engine does, and the replies that follow from it."""

import json
import os
import random
import re
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

SALAD = "of lamp the is river blue under of is the window cloud the of stone is a the of glass"


@dataclass
class Behaviour:
    """Every field can be set by --behaviour (JSON, or a file of it), by $SCRIPTED, or by one of `rules`."""

    # Answers. A question's fate is fixed by its text, so the same ones are wrong in every launch.
    accuracy: float = 1.0
    churn: float = 0.0  # The share of questions that are a coin toss in each launch.
    garbage: str = ""  # salad, loop, bytes, thought, other or empty: what every reply is.
    garbage_rate: float = 1.0  # The share of launches in which `garbage` applies.
    garbage_every: int = 1  # Only in the first of so many starts, which `record` counts.
    garbage_after: int = 0  # Only from this many replies on.
    garbage_above_load: int = 0
    garbage_above_bytes: int = 0
    garbage_when_warm: bool = False  # Only for a prompt seen since the last flush.
    thinks_for: int = 0  # A smaller budget ends in the reasoning field.
    solutions: str = ""  # A file of recorded replies, with `solutions_by` the model to take.
    solutions_by: str = "175b_verification"
    canned: bool = False  # Sends each question's `response` from the file of questions, as it stands.
    loses_needle_at: int = 0  # In prompts with one token more than a multiple of this.
    delay: float = 0.0
    never_answers: int = 0  # The question that arrives in this place, from 1.
    barrier: int = 0  # Holds the replies until this many questions are in flight.
    # Log-probabilities.
    logprobs: str = ""  # completions, chat or generate: the shape in which they are given. Empty: never.
    logprob_noise: float = 0.0  # Drawn anew for every number.
    logprob_shift: float = 0.0  # A change to the model's numbers; `garbage` adds 1 from the second token on.
    shift_from_token: int = 0
    shift_above_bytes: int = 0
    context_bytes: int = 10**9
    # Failed requests.
    fail: str = ""  # An HTTP status, or empty, error_body, abort, cut, drop, huge, slow, endless, drip, deep or latin1.
    fail_share: float = 1.0  # Of the questions.
    fail_times: int = 10**9  # For each of them.
    fail_log: str = ""
    api_key: str = ""
    # Start-up and death.
    start_delay: float = 0.0
    start_log: str = ""
    start_exit: int | None = None
    never_healthy: bool = False
    generation_delay: float = 0.0  # Healthy, but generation gives 503 for this long.
    hang_after: int | None = None  # Counts questions; -1 hangs the first generation too.
    crash_after: int | None = None
    crash_log: str = ""
    crash_exit: int = 1
    stubborn_worker: bool = False  # Starts a worker that calls setsid and ignores SIGTERM.
    share_port: bool = False
    # Routing.
    names_workers: bool = False  # The router says who answered, as vllm-router does.
    first_worker_after: int = 10**9  # From this many requests on, the router uses only each role's first worker.
    registers: bool = False  # With the router, as MoRIIO does. It needs pyzmq and msgpack.
    # Reports.
    recompute_share: float = 0.0  # Of the requests, those for which no KV is transferred.
    accept_length: float = 0.0
    lacks_counter: str = ""
    works_silently: bool = False  # The progress counter grows while no reply comes.
    version: str = ""
    record: str = ""  # Appends the start and every POST to this file, as JSON Lines.
    # Each is {"role": ..., "has": [...], "lacks": [...], "then": {...}}. `has` and `lacks` are looked for in
    # the command line, joined by spaces, and in the environment's NAME=value.
    rules: list[dict[str, Any]] = field(default_factory=list)


def read_behaviour(sources: list[str], role: str, argv: list[str]) -> Behaviour:
    settings: dict[str, Any] = {}
    for source in filter(None, sources):
        settings |= json.loads(source if source.startswith("{") else Path(source).read_text())
    seen = " ".join(["", *argv, *(f"{name}={value}" for name, value in os.environ.items() if name != "SCRIPTED"), ""])
    for rule in settings.get("rules", []):
        wanted = all(f" {words} " in seen for words in rule.get("has", []))
        if wanted and rule.get("role", role) == role and not any(f" {w} " in seen for w in rule.get("lacks", [])):
            settings |= rule["then"]
    return Behaviour(**settings)


def fate(text: str, salt: str = "") -> float:
    """A number from 0 to 1 that depends on the text alone."""
    return (zlib.crc32((salt + text).encode()) * 2654435761 % 2**32) / 2**32


def read_rows(path: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in Path(path).read_bytes().split(b"\n") if line.strip()]


class Model:
    def __init__(self, behaviour: Behaviour, questions: str) -> None:
        self.behaviour = behaviour
        self.solutions = {row["question"]: row["answer"] for row in read_rows(questions)} if questions else {}
        self.canned = {row["question"]: row["response"] for row in read_rows(questions)} if behaviour.canned else {}
        self.recorded = {}
        if behaviour.solutions:
            self.recorded = {
                r["question"]: r[behaviour.solutions_by]["solution"] for r in read_rows(behaviour.solutions)
            }
        self.broken = bool(behaviour.garbage) and random.random() < behaviour.garbage_rate
        if behaviour.garbage_every > 1 and Path(behaviour.record).exists():
            starts = sum(event["event"] == "start" for event in read_rows(behaviour.record))
            self.broken &= starts % behaviour.garbage_every == 0
        self.warm: set[str] = set()
        self.replies = 0

    def question_in(self, prompt: str) -> str | None:
        question = prompt.rpartition("Question: ")[2].rpartition("\nAnswer:")[0]
        return question if question in self.solutions or question in self.recorded else None

    def reply(self, question: str, prompt: str, budget: int, load: int) -> tuple[str | None, str, str]:
        """The text, the reasoning and the finish reason."""
        b = self.behaviour
        triggered = self.replies >= b.garbage_after and load > b.garbage_above_load
        triggered = (
            triggered and len(prompt) > b.garbage_above_bytes and (prompt in self.warm or not b.garbage_when_warm)
        )
        self.replies += 1
        self.warm.add(prompt)
        if self.broken and triggered:
            return self.garbage(question)
        if budget < b.thinks_for:
            return None, f"Let me think about this. {question}", "length"
        if self.recorded:
            return self.recorded[question], "", "stop"
        right = random.random() < 0.5 if fate(question, "churn") < b.churn else fate(question) < b.accuracy
        solution = self.solutions[question]
        return f" {question} {solution}" if right else f" {question} {solution}1", "", "stop"

    def find_needle(self, prompt: str) -> dict[str, Any]:
        """Words and marks are a token each, and a template adds seven."""
        tokens = len(re.findall(r"\w+|[^\w\s]", prompt)) + 7
        lost = self.behaviour.loses_needle_at and tokens % self.behaviour.loses_needle_at == 1
        text = " 1." if lost else re.findall(r" \d{5}\.", prompt)[0]
        choice = {"text": text, "finish_reason": "stop"}
        return {"choices": [choice], "usage": {"prompt_tokens": tokens, "completion_tokens": 2}}

    def token_odds(self, prompt: str) -> list[dict[str, float]]:
        """For each of four steps, five tokens and their log-probabilities. The first is the one chosen."""
        b = self.behaviour
        steps = []
        for step in range(4):
            shift = b.logprob_shift if step >= b.shift_from_token and len(prompt) > b.shift_above_bytes else 0
            shift += self.broken and step > 0
            base = {f"t{rank}": -0.5 - rank - fate(prompt, f"{step}{rank}") - shift for rank in range(5)}
            steps.append({token: value + random.gauss(0, b.logprob_noise) for token, value in base.items()})
        return steps

    def garbage(self, question: str) -> tuple[str | None, str, str]:
        kind = self.behaviour.garbage
        if kind == "thought":
            return None, SALAD, "length"
        if kind == "other":
            other = next(text for text in self.solutions if text != question)
            return f"{other} {self.solutions[other]}1", "", "stop"
        text = {"salad": SALAD, "loop": "So" + "!" * 256, "bytes": "a\ufffd\ufffd\x01 \ufffdq", "empty": ""}[kind]
        return text, "", "length" if kind == "loop" else "stop"
