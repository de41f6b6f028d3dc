"""The manual's examples run and print what it shows, its recipes load, and its links lead somewhere.

REFRESH_DOCS=1 writes today's output into the pages, in place of comparing it.
"""

import json
import os
import pty
import re
import shutil
import sys
from pathlib import Path

import pytest
import yaml
from harness import BINARY, ROOT, Evalbisect, Repo, merged
from histories import GARBAGE, behaving, source_recipe

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# These need another host, a CI service, another project's files or a real engine. Only their options are checked.
ELSEWHERE = re.compile(
    r"runner\.(ssh|slurm)|import github|vllm/|sglang/scripts|InferenceX/|MAD/"
    r"|samples_gsm8k|--command|--source aiter|^evalbisect doctor"
)


def blocks(page: Path, language: str) -> list[str]:
    return [
        text for kind, text in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S) if kind == language
    ]


def commands(page: Path) -> list[str]:
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [line.partition(" #")[0].strip() for line in lines if re.match(r"(\w+=\S+ )*(evalbisect|git bisect) ", line)]


def lay_out_a_team(tool: Evalbisect, repo: Repo, home: Path) -> dict[str, str]:
    """The files that the examples name: an engine that broke after v0.5.1, and a night on either side of that."""
    commits = behaving(repo, 2, {2: GARBAGE})
    repo.git("tag", "v0.5.1", commits[0])
    repo.git("branch", "my-branch", repo.git("commit-tree", "-p", "HEAD", "-m", "a change", "HEAD^{tree}"))
    (tool.dir / "sglang").symlink_to(repo.dir)
    small = {"eval": {"limit": 24, "fingerprint": False}, "gate": {"min_accuracy": 0.5}}
    recipe = source_recipe(tool, source={"repo": str(repo.dir)}, **small)
    faulty = {"rules": [{"has": ["--dcp 2"], "then": GARBAGE}]}
    (home / "recipes").mkdir(parents=True)
    shutil.copy(recipe, home)
    for name, dcp in {"old.yaml": 1, "new.yaml": 2, "recipes/qwen3-30b-a3b-dcp.yaml": 2}.items():
        tool.recipe(faulty, f"{home.name}/{name}", topology={"tp": 2, "dcp": dcp}, **small)
    (home / "job-logs").mkdir()
    log = "HEAD is now at 1234567 Merge {0} into {0}\ntest_disaggregation_basic.py::test_gsm8k PASSED\n"
    (home / "job-logs/1.txt").write_text(log.format(commits[0]))
    tool("import", home / "job-logs", code=0)
    good = tool.json("nightly", recipe, "--commit", commits[0])["results"][0]["run"]
    bad = tool.json("nightly", recipe, code=1)["results"][0]["run"]
    shutil.make_archive(str(home / "nightly-runs"), "zip", tool.store / "runs")
    return {"20261027-081502-8f3a1c": bad, "8f3a1c": good, "init recipe.yaml": "init first.yaml"}


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_the_commands_run(evalbisect: Evalbisect, repo: Repo, page: Path) -> None:
    home = evalbisect.dir / "ci"
    stand_ins = lay_out_a_team(evalbisect, repo, home)
    url = evalbisect.serve(record="")
    server = f"{url} --dataset {evalbisect.questions}"  # GSM8K may not be at hand.
    stand_ins |= {"http://127.0.0.1:8000": server, "http://localhost:8000": server}
    if "--baseline ID" in page.read_text():
        stand_ins[" ID"] = " " + evalbisect.json("eval", "--url", *server.split())["run"]
    path = {"PATH": f"{BINARY.parent}:{evalbisect.env['PATH']}"}
    for command in commands(page):
        if ELSEWHERE.search(command):
            words = re.sub(r"'[^']*'", "", command).partition("evalbisect ")[2].split()
            manual = evalbisect(*words[: 2 if words[1] == "github" else 1], "--help", code=0).out
            assert all(word in manual for word in words if word.startswith("--")), command
            continue
        for name, value in stand_ins.items():
            command = command.replace(name, value)
        if command.startswith("evalbisect check"):
            repo.git("checkout", "-q", "my-branch")
        keyboard, terminal = pty.openpty()
        os.write(keyboard, b"y\n")
        folder = repo.dir if command.startswith("git") else home
        child = evalbisect.spawn(["sh", "-c", command], path, cwd=folder, stdin=terminal)
        said = child.communicate(timeout=120)
        if command.startswith("evalbisect check"):
            repo.git("checkout", "-q", "main")
        os.close(keyboard)
        os.close(terminal)
        meets_the_fault = re.match("evalbisect (run|nightly|repro) ", command) and "--dry-run" not in command
        assert child.returncode == (1 if meets_the_fault else 0), (command, *said)


def steady(output: str) -> list[str]:
    """The lines, without what differs between two sound runs: ids, durations and the widths of columns."""
    output = re.sub(r"\d{8}-\d{6}-[0-9a-f]{6}|[0-9a-f]{12}(?=\.yaml)", "ID", output)
    output = re.sub(r"\b[\d.]+ (s|min)\b( \d+ s\b)?", "TIME", output)
    return [" ".join(line.split()) for line in output.splitlines()]


def type_in(tool: Evalbisect, lines: list[str]) -> list[tuple[int, str]]:
    """Each command's exit code and output, from one shell that starts in the checkout."""
    script = "".join(f"{line}\ncode=$?; printf '\\0%s\\0' $code; (exit $code)\n" for line in lines)
    del tool.env["EVALBISECT_STORE"]
    path = f"{BINARY.parent}:{Path(sys.executable).parent}:{tool.env['PATH']}"
    out, _ = tool.spawn(["sh", "-c", script], {"PATH": path, "HOME": str(tool.dir)}, cwd=ROOT).communicate(timeout=600)
    runs = tool.dir.glob("*/.evalbisect/runs/*/run.json")
    for hardware in {json.loads(run.read_text())["surroundings"]["hardware"] for run in runs}:
        out = out.replace(hardware, "AMD EPYC")
    parts = out.replace(str(tool.dir), "/home/you").split("\0")
    return [(int(code), text) for text, code in zip(parts[:-1:2], parts[1::2], strict=True)]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "console")], ids=lambda page: page.name)
def test_the_walks_print_what_the_page_shows(evalbisect: Evalbisect, page: Path) -> None:
    """In a `console` block, "$ " starts a command. Output that ends in "..." is the first lines of the real one."""
    text = page.read_text()
    steps = list(re.finditer(r"^\$ (.*)\n((?:(?!\$ |```).*\n)*)", text, re.M))
    refreshed = text
    for step, (code, printed) in zip(steps, type_in(evalbisect, [step[1] for step in steps]), strict=True):
        command, shown = step.groups()
        assert code in ((0, 1) if shown else (0,)), (command, printed)
        if shown.endswith("...\n"):
            printed = "".join(printed.splitlines(keepends=True)[: shown.count("\n") - 1]) + "...\n"
        if not os.environ.get("REFRESH_DOCS"):
            assert steady(shown) == steady(printed), f"{command}: if the change is meant, run this with REFRESH_DOCS=1"
        refreshed = refreshed.replace(step[0], f"$ {command}\n{printed}")
    if steady(refreshed) != steady(text):  # The whole page at once, so that its ids agree.
        page.write_text(refreshed)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "yaml")], ids=lambda page: page.name)
def test_the_recipes_load(evalbisect: Evalbisect, repo: Repo, page: Path) -> None:
    repo.commit("one")
    repo.git("branch", "release")
    repo.git("tag", "v1.0")
    evalbisect.env["HF_TOKEN"] = "made-up"
    (evalbisect.dir / "models.yaml").write_text("models: [{model: DeepSeek-V3}]")
    (evalbisect.dir / "aime25.jsonl").write_text('{"problem": "What is 6 times 7?", "answer": 42}')
    (evalbisect.dir / "gpqa_diamond.csv").write_text(
        "Question,Correct Answer,Incorrect Answer 1,Incorrect Answer 2,Incorrect Answer 3\nA gas?,Ne,Fe,Cu,Ag\n"
    )
    for text in blocks(page, "yaml"):
        if text.startswith("# models.yaml"):
            (evalbisect.dir / "models.yaml").write_text(text)
            continue
        text = re.sub(r"(since|before) [0-9a-f]{10}", r"\1 main", text)
        whole = merged({"model": {"path": "/m", "engine": "vllm"}}, yaml.safe_load(text))
        (evalbisect.dir / "example.yaml").write_text(yaml.safe_dump(whole))
        evalbisect("plan", "example.yaml", "--repo", repo.dir, "--candidate", "vllm==0.21.0", code=0)


def test_the_links_lead_somewhere() -> None:
    for page in PAGES:
        for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text()):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            assert target.exists(), (page.name, link)
            headings = re.findall("^#+ (.*)", target.read_text(), re.M) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], (
                page.name,
                link,
            )


def test_every_command_is_in_the_manual(evalbisect: Evalbisect) -> None:
    listed = re.findall(r"^  ([a-z]+)  ", evalbisect("--help", code=0).out, re.M)
    assert len(listed) > 10
    assert evalbisect("help", listed[0], code=0).out == evalbisect(listed[0], "--help", code=0).out
    assert "'nightly'" in evalbisect("help", "nighlty", code=2).err
    written = "".join(page.read_text() for page in PAGES if page.name != "options.md")
    assert [name for name in listed if f"evalbisect {name}" not in written] == []


def test_the_manual_stays_short() -> None:
    words = {page.name: len(page.read_text().split()) for page in PAGES}
    assert sum(words.values()) <= 19_000, words
