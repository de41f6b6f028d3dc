"""The real lm_eval, pointed at local copies of GSM8K."""

from pathlib import Path

import yaml
from harness import CACHE

VENV = CACHE / "venvs/lm-eval"
LM_EVAL = [str(VENV / "bin/lm_eval")]
# For tests. A benchmark times the program as it is.
QUICK_LM_EVAL = [str(VENV / "bin/python"), str(Path(__file__).with_name("lm_eval_own_tasks.py"))]


def lm_eval_command(
    folder: Path, gsm8k: Path, url: str, chat: bool = False, concurrency: int = 16, program: list[str] = LM_EVAL
) -> tuple[list[str], dict[str, str]]:
    """The command and its environment. Its own task file is used, with only the source of the data changed."""
    task = yaml.safe_load(next(VENV.glob("lib/*/site-packages/lm_eval/tasks/gsm8k/gsm8k.yaml")).read_text())
    files = {split: str(gsm8k / f"{split}.jsonl") for split in ("train", "test")}
    task |= {"dataset_path": "json", "dataset_name": None, "dataset_kwargs": {"data_files": files}}
    (folder / "gsm8k.yaml").write_text(yaml.safe_dump(task))
    route = "chat/completions" if chat else "completions"
    arguments = f"model=m,base_url={url}/v1/{route},num_concurrent={concurrency}"
    arguments += ",tokenized_requests=False,tokenizer_backend=none"
    command = [*program, "--tasks", str(folder / "gsm8k.yaml"), "--model_args", arguments]
    command += (
        ["--model", "local-chat-completions", "--apply_chat_template"] if chat else ["--model", "local-completions"]
    )
    return command, {"HF_HOME": str(folder / "hf"), "HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1"}
