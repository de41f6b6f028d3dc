"""Times making, opening and filtering the HTML report of 200 cells and 365 nights.

Usage: bench/run page_speed.py [--cells N] [--nights N] [--keep FOLDER]
Exits 1 if the page takes over 2 s to open, or the median key over 0.1 s to show its effect.
"""

import argparse
import gzip
import json
import random
import statistics
import sys
import tempfile
import time
from datetime import date, timedelta
from hashlib import sha1
from pathlib import Path

from browser import chromium, opened
from harness import BINARY, Evalbisect
from history_speed import measure
from playwright.sync_api import Page

# From an event until the frame that shows its effect has been drawn.
RESPOND = """([id, value, key]) => new Promise(done => requestAnimationFrame(() => {
  const start = performance.now(), target = document.getElementById(id);
  if (!key) target.value = value;
  target.dispatchEvent(key ? new KeyboardEvent("keydown", {key}) : new Event("input"));
  setTimeout(() => done(performance.now() - start));
}))"""


def fill_store(tool: Evalbisect, cells: int, nights: int) -> None:
    """Copies of two real runs of 1,319 questions. One cell in twenty is flaky, and one run in 200 of the rest fails."""
    recipe = tool.recipe(eval={"limit": 1319, "concurrency": 32}, gate={"min_accuracy": 0.5})
    sound = tool.json("run", recipe, "--store", "templates")
    crashed = tool.json("run", tool.recipe({"start_exit": 1}), "--store", "templates", code=1)
    chance = random.Random(1)
    for night in range(nights):
        day = date(2025, 1, 1) + timedelta(night)
        links = {"repo": "https://git.test/team/engine", "ci_job": f"https://ci.test/builds/{night}"}
        for cell in range(cells):
            template = crashed if chance.random() < (0.15 if cell % 20 == 0 else 0.005) else sound
            name, run_id = f"model-{cell // 8}", f"{day:%Y%m%d}-020000-{chance.getrandbits(24):06x}{cell:x}"
            run = template | {
                "run": run_id, "name": name, "cell": f"{name} [tp={cell % 8 + 1}]", "series": f"series-{cell}",
                "axes": [["tp", str(cell % 8 + 1)]], "origin": "nightly", "job": str(day), "links": links,
                "started": f"{day}T02:00:00.000Z", "base": sha1(str(night).encode()).hexdigest(),
            }  # fmt: skip
            folder = tool.store / "runs" / run_id
            folder.mkdir(parents=True)
            (folder / "run.json").write_text(json.dumps(run))
            if night >= nights - 5:  # The report reads no older answers.
                (folder / "answers.jsonl").hardlink_to(Path(template["dir"], "answers.jsonl"))
            if template is crashed:
                (folder / "logs").mkdir()
                (folder / "logs/server.log").write_text("It failed to start.\n")


def time_events(page: Page, label: str, events: list[list[str]]) -> float:
    """The median in milliseconds. The CPU time of the page's thread depends less on what else the machine does."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    times: list[float] = [page.evaluate(RESPOND, event) for event in events]
    metrics = {metric["name"]: metric["value"] for metric in session.send("Performance.getMetrics")["metrics"]}
    session.detach()
    median, cpu = statistics.median(times), 1000 * metrics["TaskDuration"] / len(times)
    print(f"| {label}, {len(times)} times | median {median:.0f} ms, slowest {max(times):.0f} ms | mean {cpu:.0f} ms |")
    return median


def time_browser(file: Path) -> bool:
    with chromium() as browser:
        openings = []
        for _ in range(3):
            start = time.perf_counter()
            with opened(browser, file) as page:
                page.wait_for_selector("#chosen-square")
                openings.append(time.perf_counter() - start)
        print(f"| opening it, best of 3 | {min(openings):.2f} s |")
        texts = ["m", "model-1", "model-12", "model-12 tp=3", "", "tp=2", "nothing", ""] * 5
        keys = ["PageDown", "End", "ArrowLeft", "ArrowDown", "Home", "PageUp"] * 5
        with opened(browser, file) as page:
            filtering = time_events(page, "filtering", [["filter", text, ""] for text in texts])
            moving = time_events(page, "moving in the grid", [["grid", "", key] for key in keys])
    return min(openings) <= 2 and max(filtering, moving) <= 100


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=200)
    parser.add_argument("--nights", type=int, default=365)
    parser.add_argument("--keep", type=Path, help="work in this folder, and reuse the store that it has")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).absolute()
        folder.mkdir(exist_ok=True)
        tool, file = Evalbisect(folder), folder / "page.html"
        if not tool.store.exists():
            fill_store(tool, options.cells, options.nights)
        command: list[str | Path] = [BINARY, "report", "--store", tool.store]
        measure("`report` as text, best of 3", command, folder / "out")
        measure("`report --html`, best of 3", [*command, "--html", file], folder / "out")
        print(f"| its size | {file.stat().st_size:,} bytes, {len(gzip.compress(file.read_bytes())):,} gzipped |")
        return 0 if time_browser(file) else 1


if __name__ == "__main__":
    sys.exit(main())
