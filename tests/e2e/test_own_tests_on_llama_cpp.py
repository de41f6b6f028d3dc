"""Real lm_eval, real pytest and needles, against real llama.cpp as prefill and decode with SmolLM2-135M."""

import json
import sys
from pathlib import Path
from typing import Any

import yaml
from harness import ROOT, Evalbisect, read_lines
from lm_eval_peer import QUICK_LM_EVAL
from test_llama_cpp import MODEL, pytestmark  # noqa: F401

CAPITALS = {"France": "Paris", "Italy": "Rome", "Japan": "Tokyo", "Spain": "Madrid", "Germany": "Berlin",
            "Russia": "Moscow", "Egypt": "Cairo", "Greece": "Athens", "China": "Beijing", "Ireland": "Dublin",
            "Poland": "Warsaw", "Norway": "Oslo", "Peru": "Lima", "Cuba": "Havana", "Austria": "Vienna"}  # fmt: skip
TEST_FILE = """
import json, os, urllib.request

def test_it_is_healthy():
    assert urllib.request.urlopen(os.environ["URL"] + "/health").status == 200

def test_it_remembers():
    body = {"prompt": "The cat is called Biscuit. It is black, and it sleeps all day. The cat is called",
            "max_tokens": 4, "temperature": 0}
    with urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/completions", json.dumps(body).encode()) as reply:
        assert "Biscuit" in json.load(reply)["choices"][0]["text"]
"""


def launch(tool: Evalbisect, settings: dict[str, Any], damage: str, code: int) -> Any:
    recipe = {"name": "real", "model": {"model": "small", "path": str(MODEL)}, "topology": {"mode": "1p1d"},
              "engine": str(ROOT / "tests/support/corrupt-llama.cpp.yaml"), "flags": "-np 1 -c 2048 -t 1",
              "env": {"DAMAGE": damage}, "eval": {"fingerprint": False, "concurrency": 1, **settings}}  # fmt: skip
    (tool.dir / "real.yaml").write_text(yaml.safe_dump(recipe))
    env = {"DAMAGE": damage, "TEST_SUPPORT": str(ROOT / "tests/support")}
    return tool.json("run", "real.yaml", code=code, env=env)


def test_an_lm_eval_task_is_gated_question_by_question(evalbisect: Evalbisect) -> None:
    rows = [json.dumps({"country": country, "city": city}) for country, city in CAPITALS.items()]
    (evalbisect.dir / "capitals.jsonl").write_text("\n".join(rows))
    task = {"task": "capitals", "dataset_path": "json", "dataset_kwargs": {"data_files": {"test": "capitals.jsonl"}},
            "test_split": "test", "output_type": "generate_until", "doc_to_target": "{{city}}",
            "doc_to_text": "The capital of England is London. The capital of {{country}} is",
            "generation_kwargs": {"until": ["."], "max_gen_toks": 4, "temperature": 0},
            "filter_list": [{"name": "word", "filter": [{"function": "regex", "regex_pattern": r"(\w+)"},
                                                         {"function": "take_first"}]}],
            "metric_list": [{"metric": "exact_match"}]}  # fmt: skip
    (evalbisect.dir / "capitals.yaml").write_text(yaml.safe_dump(task))
    command = [*QUICK_LM_EVAL, "--tasks", "capitals.yaml", "--model", "local-completions", "--log_samples",
               "--output_path", "${RESULTS}", "--model_args",
               "model=m,base_url=${URL}/v1/completions,tokenized_requests=False,tokenizer_backend=none"]  # fmt: skip
    settings = {"command": command, "env": {"HF_HOME": str(evalbisect.dir / "hf"), "HF_HUB_OFFLINE": "1"}}
    healthy = launch(evalbisect, settings, "none", code=0)
    table = (Path(healthy["dir"]) / "logs/eval.log").read_text().splitlines()
    theirs = float(next(line for line in table if line.startswith("|capitals")).split("|")[7])
    assert (healthy["answered"], round(healthy["accuracy"], 4), healthy["transfer"]) == (15, theirs, "verified")
    damaged = launch(evalbisect, settings, "shuffle", code=1)
    assert (damaged["outcome"], damaged["gate"]["baseline_runs"]) == ("accuracy_regression", [healthy["run"]])


def test_a_failing_pytest_case_is_the_symptom(evalbisect: Evalbisect) -> None:
    (evalbisect.dir / "test_stack.py").write_text(TEST_FILE)
    settings = {"command": [sys.executable, "-m", "pytest", "test_stack.py", "--junitxml=${RESULTS}/junit.xml"]}
    assert launch(evalbisect, settings, "none", code=0)["reason"] == "the test command passed, with 2 test cases"
    damaged = launch(evalbisect, settings, "shuffle", code=1)
    assert (damaged["outcome"], damaged["command"]["failed"]) == ("check_failed", ["test_stack.py::test_it_remembers"])


def test_needles_see_damage_late_in_a_hand_off(evalbisect: Evalbisect) -> None:
    settings = {"dataset": "needle", "lengths": [128, 384], "rows": [2, 3, 6, 7], "max_tokens": 8}

    def found(run: Any) -> list[tuple[int, bool]]:
        return sorted((a["prompt_tokens"], a["correct"]) for a in read_lines(Path(run["dir"]) / "answers.jsonl"))

    assert found(launch(evalbisect, settings, "none", code=0)) == [(129, True)] * 2 + [(385, True)] * 2
    assert found(launch(evalbisect, settings, "late-tokens", code=125)) == [(129, True)] * 2 + [(385, False)] * 2
