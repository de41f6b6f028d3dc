"""`report`: which runs it takes, each format, and the CI services."""

import re
from datetime import UTC, datetime, timedelta
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

from harness import Evalbisect
from stored_runs import store_run, stored_answer

HOSTILE = '</pre><script>alert(1)</script><img src=x onerror="a"> ]]> \x00\x0b\uffff\x1b[31m | ``` [a](b)\n::error::x'


class Page(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.tags: list[str] = []
        self.attributes: set[str] = set()
        self.text = ""
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data: str) -> None:
        self.text += data


def buildkite_agent(evalbisect: Evalbisect, script: str) -> dict[str, str]:
    (evalbisect.dir / "buildkite-agent").write_text(f"#!/bin/sh\n{script}\n")
    (evalbisect.dir / "buildkite-agent").chmod(0o755)
    return {"BUILDKITE": "true", "PATH": f"{evalbisect.dir}:{evalbisect.env['PATH']}"}


def test_the_default_is_the_latest_run_of_each_cell_on_each_hardware(evalbisect: Evalbisect) -> None:
    store = evalbisect.store
    assert evalbisect("report", code=0).out == "No runs to report\n"
    store_run(store, "old", 1, surroundings={"hardware": "amd"}, series="before a change of protocol")
    store_run(store, "amd", 2, surroundings={"hardware": "amd"}, series="amd", outcome="crashed")
    store_run(store, "nvidia", 3, surroundings={"hardware": "nvidia"}, series="nvidia")
    store_run(store, "unbuilt", 4, series="nvidia", outcome="build_failed")
    store_run(store, "killed", 5, series="amd", finished=False)
    for origin in ("bisect", "narrow", "repro"):
        store_run(store, origin, 6, series="amd", origin=origin)
    report = evalbisect.json("report")
    assert [run["run"] for run in report["results"]] == ["amd", "unbuilt"]
    assert report["summary"] == "FAIL: 1 failed, 1 with no verdict"
    assert [run["run"] for run in evalbisect.json("report", "old", "bisect")["results"]] == ["old", "bisect"]
    assert "neither a folder" in evalbisect("report", "absent", code=2).err


def test_since_leaves_out_cells_that_have_not_run_lately(evalbisect: Evalbisect) -> None:
    store_run(evalbisect.store, "retired", 1)
    run = evalbisect.json("run", evalbisect.recipe())
    assert evalbisect.json("report", "--since", "1h")["results"] == [run]


def test_every_format_says_what_is_missing_from_it(evalbisect: Evalbisect) -> None:
    def stored(cell: str, hours_ago: int) -> Path:
        started = f"{datetime.now(UTC) - timedelta(hours=hours_ago):%Y-%m-%dT%H:%M:%S}.000Z"
        return store_run(evalbisect.store, f"{cell}{hours_ago}", 1, cell=cell, started=started)

    for cell, hours_ago in (("retired", 240), ("lost-shard", 48), ("lost-shard", 24), ("sound", 24), ("sound", 1)):
        stored(cell, hours_ago)
    (stored("damaged", 1) / "run.json").write_text("{")
    evalbisect("report", "--since=20h", "--markdown=r.md", "--junit=r.xml", "--html=r.html", code=0)
    texts = [(evalbisect.dir / name).read_text() for name in ("r.md", "r.xml", "r.html")]
    for form in ("--json", "--format=markdown", "--format=junit", "--format=html"):
        texts.append(evalbisect("report", "--since=20h", form, code=0).out)
    for text in texts:
        assert (text.count("lost-shard is left out"), text.count("is left out: it last ran")) == (1, 1)
        assert "damaged1/run.json" in text


def test_junit_tells_faults_from_missing_verdicts(evalbisect: Evalbisect) -> None:
    store_run(evalbisect.store, "a", 1, [stored_answer(0)], cell="good", seconds={"startup": 2, "eval": 1.5})
    store_run(evalbisect.store, "b", 2, cell="bad", outcome="crashed", reason="decode died")
    store_run(evalbisect.store, "c", 3, cell="busy", outcome="infrastructure")
    store_run(evalbisect.store, "d", 4, cell="refused", outcome="startup_failed", as_expected=True)
    root = ElementTree.fromstring(evalbisect("report", "--format", "junit", code=0).out)
    assert [root.get(key) for key in ("tests", "failures", "errors", "time")] == ["4", "1", "1", "3.5"]
    cases = {case.get("name"): case[-1] for case in root.iter("testcase")}
    assert {name: body.tag for name, body in cases.items()} == {
        "good": "system-out", "bad": "failure", "busy": "error", "refused": "system-out"}  # fmt: skip
    assert cases["bad"].attrib == {"type": "crashed", "message": "decode died"}


def test_the_page_shows_history_drift_and_replies_beside_the_baseline(evalbisect: Evalbisect) -> None:
    quiet = {"distance": 0.001, "limit": 0.01}
    earlier = [stored_answer(0, "always wrong", "wrong"), stored_answer(1, "sound reply")]
    store_run(evalbisect.store, "first", 1, earlier, fingerprint=quiet, surroundings={"packages": {"aiter": "1.0"}})
    store_run(evalbisect.store, "second", 2, [stored_answer(1, "not the baseline")], fingerprint=quiet)
    store_run(evalbisect.store, "probe", 3, earlier, origin="bisect")
    store_run(
        evalbisect.store, "tonight", 4, [earlier[0], stored_answer(1, "lamp of the", "garbage")],
        outcome="accuracy_regression", gate={"baseline_runs": ["first"], "band": [0.4, 0.6]},
        fingerprint={"distance": 0.7, "limit": 0.01, "drifted": True, "onset": "only in long prompts"},
        losses={"garbage": 1, "wrong": 1}, surroundings={"packages": {"aiter": "1.1"}},
        by_position=[{"first": at, "last": at, "answered": 1, "correct": 0} for at in (0, 1)],
    )  # fmt: skip
    html = evalbisect("report", "--format", "html", code=0).out
    charts = dict(re.findall(r'<svg[^>]*aria-label="([^"]*)">(.*?)</svg>', html, re.DOTALL))
    assert {title: chart.count('class="mark') for title, chart in charts.items()} == {
        "Accuracy over commits": 3, "Drift over commits": 3, "Accuracy by send position": 2}  # fmt: skip
    assert re.findall(r">(2020-[^<]*)</text>", charts["Drift over commits"]) == [f"2020-01-0{day}" for day in "124"]
    assert 'class="band" d="M' in charts["Accuracy over commits"]
    assert 'class="limit" d="M' in charts["Drift over commits"]
    text = Page(html).text
    assert "only in long prompts" in text
    assert "aiter1.01.1" in text
    assert text.index("sound reply") < text.index("lamp of the") < text.index("always wrong")
    assert "not the baseline" not in text


def test_hostile_text_stays_text_in_every_format(evalbisect: Evalbisect) -> None:
    answers = [stored_answer(0, HOSTILE + " s3cret-value", "garbage", question=HOSTILE, gold=HOSTILE, extracted="<i>")]
    store_run(evalbisect.store, "bad", 1, answers, cell=HOSTILE, axes=[[HOSTILE, HOSTILE]], base=HOSTILE,
              outcome="crashed", reason=HOSTILE + " s3cret-value", diagnosis={"tail": [HOSTILE]})  # fmt: skip
    files = [evalbisect.dir / "new/folder" / name for name in ("r.md", "r.xml", "r.html")]
    options = ["--markdown", files[0], "--junit", files[1], "--html", files[2]]
    result = evalbisect("report", *options, code=0, env={"HF_TOKEN": "s3cret-value"})
    markdown, junit, html = (file.read_text() for file in files)
    assert not re.search(r"s3cret|\x1b|\x00", markdown + junit + html + result.out)
    page = Page(html)
    assert [tag for tag in page.tags if tag in ("script", "img", "link", "a")] == ["script", "script"]  # The grid's.
    assert not {"src", "href", "onerror"} & page.attributes
    assert "<script>alert(1)</script>" in page.text
    assert "<script>" in next(ElementTree.fromstring(junit).iter("failure")).attrib["message"]
    assert not re.search(r"<|(?<!\\)[`\[]", markdown)
    assert len({len(re.findall(r"(?<!\\)\|", line)) for line in markdown.splitlines() if line.startswith("|")}) == 1


def test_damaged_answers_cost_the_page_only_its_replies(evalbisect: Evalbisect) -> None:
    (store_run(evalbisect.store, "a", 1, [stored_answer(0)]) / "answers.jsonl").write_text("{oops\n")
    result = evalbisect("report", "--format", "html", code=0)
    assert "answers.jsonl:1" in result.err
    assert "Accuracy over commits" in result.out


def test_the_markdown_goes_to_github_and_buildkite(evalbisect: Evalbisect) -> None:
    store_run(evalbisect.store, "a", 1, outcome="hung")
    summary = evalbisect.dir / "summary"
    summary.write_text("earlier\n")
    env = buildkite_agent(evalbisect, 'echo "$@" >arguments; cat >body') | {"GITHUB_STEP_SUMMARY": str(summary)}
    markdown = evalbisect("report", "--format", "markdown", code=0, env=env).out
    assert "| tiny | FAIL (hung) |" in markdown
    assert summary.read_text() == "earlier\n\n" + markdown
    assert (evalbisect.dir / "body").read_text() == markdown
    assert (evalbisect.dir / "arguments").read_text().startswith("annotate --style error --context evalbisect-")


def test_a_step_summary_is_cut_to_fit_its_limit(evalbisect: Evalbisect) -> None:
    for number in range(30):
        store_run(evalbisect.store, f"run{number}", 1, cell=f"cell{number}")
    summary = evalbisect.dir / "summary"
    summary.write_text("x" * (2**20 - 300))
    evalbisect("report", code=0, env={"GITHUB_STEP_SUMMARY": str(summary)})
    assert summary.stat().st_size <= 2**20
    assert re.search(r"PASS: 30 passed.*\|\n\nThe report is cut short", summary.read_text()[-300:], re.DOTALL)


def test_what_cannot_be_published_stops_no_other_report(evalbisect: Evalbisect, tmp_path: Path) -> None:
    store_run(evalbisect.store, "a", 1)
    env = buildkite_agent(evalbisect, "echo no token >&2; exit 1") | {"GITHUB_STEP_SUMMARY": str(tmp_path)}
    result = evalbisect("report", "--markdown", "questions.jsonl/r.md", "--junit", "r.xml", code=125, env=env)
    assert result.err.count("warning: could not write") == 3
    evalbisect("report", code=0, env=env)
    assert "no token" in result.err
    assert ElementTree.parse(tmp_path / "r.xml").getroot().get("tests") == "1"
