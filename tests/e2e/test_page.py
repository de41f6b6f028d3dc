"""The HTML report in a real browser: the grid, its filter, the links and the picture of a search."""

import json
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import pytest
from browser import chromium, opened
from harness import Evalbisect, Repo
from histories import GARBAGE, HEALTHY, behaving, bisect_arguments, grow, source_recipe
from playwright.sync_api import Browser, Page, expect
from stored_runs import store_run, stored_answer

QUARANTINE = {"state": "held", "reason": "a driver bug", "link": "https://bugs.test/7", "until": "2020-06-01"}
SIGNS: dict[str, dict[str, Any]] = {
    "✓": {},
    "✕": {"outcome": "crashed", "reason": "decode died"},
    "?": {"outcome": "infrastructure"},
    "Q": {"outcome": "crashed", "quarantine": QUARANTINE},
    "~": {"fingerprint": {"distance": 0.5, "limit": 0.01, "drifted": True}},
}


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    with chromium() as started:
        yield started


def store_nights(tool: Evalbisect, cell: str, signs: str, **fields: Any) -> None:
    """A run for each sign, newest first as on the page, up to 31 January 2020. A space is a night with no run."""
    for age, sign in enumerate(signs):
        when = {"started": f"{date(2020, 1, 31) - timedelta(age)}T02:00:00.000Z", "base": f"{1000 - age:04}" * 10}
        if sign != " ":
            store_run(tool.store, f"{cell}-{age}", 1, cell=cell, **when | SIGNS[sign] | fields)


def report(tool: Evalbisect, *options: Any) -> Path:
    tool("report", "--html", "site/page.html", *options, code=0)
    return tool.dir / "site/page.html"


def grid(page: Page) -> dict[str, str]:
    """The signs in view, by cell."""
    return dict(
        page.locator("#grid [role=row]:not(.dates)").evaluate_all(
            """rows => rows.map(row => [row.querySelector("span").textContent,
                 [...row.querySelectorAll("[role=gridcell]")].map(square => square.textContent || " ").join("")])"""
        )
    )


def links(page: Page, within: str) -> dict[str, str]:
    return dict(page.locator(f"{within} a").evaluate_all("all => all.map(link => [link.textContent, link.href])"))


def test_the_grid_has_a_sign_for_each_night_with_failures_on_top(evalbisect: Evalbisect, browser: Browser) -> None:
    cells = {"broken": "✕✕✓ ✓", "busy": "?✓✓✓✓", "known": "QQ✕✓✓", "drifted": "~✓   "}
    for cell, signs in cells.items():
        store_nights(evalbisect, cell, signs)
    store_run(evalbisect.store, "probe", 28, cell="broken", origin="bisect")
    store_run(evalbisect.store, "branch", 28, cell="broken", branch="side")
    store_run(evalbisect.store, "first-try", 1, cell="drifted", outcome="hung", started="2020-01-30T01:00:00.000Z")
    with opened(browser, report(evalbisect)) as page:
        assert list(grid(page).items()) == list((cells | {"drifted": "~±   "}).items())
        expect(page.locator(".dates")).to_contain_text("31Jan 202030292827")
        expect(page.locator("#grid")).to_be_in_viewport(ratio=1)
        page.get_by_role("row", name="known").get_by_label("2020-01-30: quarantined").click()
        expect(page.locator("#chosen")).to_contain_text("Quarantined until 2020-06-01: a driver bug")
        assert links(page, "#chosen")["known issue"] == "https://bugs.test/7"
        assert "accuracy" not in page.locator("#chosen").inner_text()


def test_a_nightly_that_passes_midnight_is_one_column(evalbisect: Evalbisect, browser: Browser) -> None:
    for cell, started in (("a", "2020-01-01T23:50"), ("b", "2020-01-02T00:20")):
        store_run(evalbisect.store, cell, 1, cell=cell, job="one nightly", started=f"{started}:00.000Z")
    with opened(browser, report(evalbisect)) as page:
        assert grid(page) == {"a": "✓", "b": "✓"}


def test_each_hardware_has_a_row_that_outlives_a_change_of_protocol(evalbisect: Evalbisect, browser: Browser) -> None:
    store_run(evalbisect.store, "a", 1, series="old", surroundings={"hardware": "amd"}, outcome="hung")
    store_run(evalbisect.store, "b", 2, series="new", surroundings={"hardware": "amd"})
    store_run(evalbisect.store, "c", 2, series="other", surroundings={"hardware": "nvidia"})
    with opened(browser, report(evalbisect)) as page:
        assert grid(page) == {"tiny on amd": "✓✕", "tiny on nvidia": "✓ "}


def test_only_failures_that_come_and_go_are_flaky(evalbisect: Evalbisect, browser: Browser) -> None:
    store_nights(evalbisect, "flaky", "✓✓✕✓✓✓✕✓✕✓✓✓✕✓✓")
    store_nights(evalbisect, "mended", "✓✓✓✓✕✕✓✓✓✓✓")
    store_nights(evalbisect, "broken", "✕✕✕✕✕✓✓✓✓✓✓✓✕✓✓✓✓")
    store_nights(evalbisect, "busy", "✓?✓✓?✓?✓")
    store_nights(evalbisect, "long-ago", "✓" * 30 + "✕✓✕✓✕✓")
    with opened(browser, report(evalbisect)) as page:
        page.get_by_label("Show").select_option("flaky")
        assert list(grid(page)) == ["flaky"]
        expect(page.locator("#grid .badge")).to_have_text("flaky")
        expect(page.locator("#chosen")).to_contain_text("failed 4 of its last 15 runs")


def test_the_keyboard_filters_moves_and_opens_a_cell(evalbisect: Evalbisect, browser: Browser) -> None:
    store_nights(evalbisect, "kimi [tp=2]", "✓" * 364 + "✕")
    for number in range(60):
        store_nights(evalbisect, f"qwen [tp={number}]", "✓")
    with opened(browser, report(evalbisect)) as page:
        assert page.get_by_role("gridcell").count() < 2000  # Of 61 by 365.
        page.locator("#grid").focus()
        for key in ["PageDown"] * 7 + ["End"]:
            page.keyboard.press(key)
        expect(page.locator("#chosen")).to_contain_text("2019-02-01: no run")
        expect(page.locator("#chosen-square")).to_be_in_viewport(ratio=1)
        page.keyboard.type("/TP=2] kim")
        assert list(grid(page)) == ["kimi [tp=2]"]
        expect(page.locator(".cell:visible")).to_have_count(1)
        for key in ("Tab", "Tab", "End"):
            page.keyboard.press(key)
        expect(page.locator("#chosen")).to_contain_text("decode died")
        page.keyboard.press("Enter")
        expect(page.locator(".cell[open] > summary")).to_be_focused()
        page.keyboard.type("/nothing")
        expect(page.locator("#chosen")).to_have_text("No cell matches.")


def test_a_real_night_links_to_its_culprit_job_and_logs(evalbisect: Evalbisect, repo: Repo, browser: Browser) -> None:
    commits = behaving(repo, 4, {0: {"accuracy": 1}})
    culprit = repo.commit("Reorder the KV pool (#41)", {"engine.json": GARBAGE})
    head = [repo.commit(f"Later {number}") for number in range(4)][-1]
    repo.git("remote", "add", "origin", "https://me:hunter2hunter2@git.test/team/engine.git")
    evalbisect.env |= {"GITHUB_SERVER_URL": "https://git.test", "GITHUB_REPOSITORY": "team/ci", "GITHUB_RUN_ID": "9"}
    nightly = ["nightly", source_recipe(evalbisect), "--repo", repo.dir, "--bisect", "--commit"]
    evalbisect(*nightly, commits[0], code=0)
    (stage,) = evalbisect.json(*nightly, head, code=1)["triage"][0]["stages"]
    file = report(evalbisect)
    assert not [path for path in (file, *evalbisect.store.glob("runs/*/run.json")) if "hunter2" in path.read_text()]
    with opened(browser, file) as page:
        expect(page.locator(".verdict h2")).to_contain_text(f"{culprit[:10]} Reorder the KV pool")
        found = links(page, ".verdict")
        assert found[f"commit {culprit[:10]}"] == f"https://git.test/team/engine/commit/{culprit}"
        assert found["pull request #41"] == "https://git.test/team/engine/pull/41"
        assert found["CI job"] == "https://git.test/team/ci/actions/runs/9"
        assert "listening" in Path(found["server.log"].removeprefix("file://")).read_text().lower()
        assert links(page, "#chosen")["commits since the last pass"].endswith(f"/compare/{commits[0]}...{head}")
        expect(page.locator(".points .suspect")).to_contain_text(f"{culprit[:10]} culprit")

        # The culprit is the fifth of nine commits. Good launches lie left of it, and bad ones do not.
        def places(selector: str) -> list[float]:
            middle = "all => all.map(shape => shape.getBBox()).map(box => Math.round(box.x + box.width / 2))"
            return list(page.locator(f".search {selector}").evaluate_all(middle))

        (axis,), (blamed,) = places(".notch"), places(".suspects")
        assert max(places("> .mark.pass")) < blamed == min(places(".mark.fail"))
        assert blamed == pytest.approx(axis + (max(places(".mark")) - axis) / 9, abs=1)
        assert set(places(".reverted .mark.pass")) == {max(places(".mark"))}
        assert len(places(".mark")) == sum(len(point["runs"]) for point in stage["evidence"])


def test_a_search_by_hand_has_a_page_that_marks_a_range(evalbisect: Evalbisect, repo: Repo, browser: Browser) -> None:
    commits = grow(repo, 4, lambda n: {"engine.json": GARBAGE if n > 2 else HEALTHY} | ({"typo": ""} if n == 2 else {}))
    recipe = source_recipe(evalbisect, build={"command": "test ! -e typo"})
    evalbisect(*bisect_arguments(recipe, repo, commits), "--html", "site/search.html", "--copy-logs", code=0)
    with opened(browser, evalbisect.dir / "site/search.html") as page:
        expect(page.locator("h1")).to_contain_text(f"one of the 2 from {commits[2][:10]} to {commits[3][:10]}")
        expect(page.locator(".points .suspect b")).to_have_text(["suspect", "suspect"])
        expect(page.locator(".search .mark.warn").first).to_contain_text("untestable (build_failed)")
        found = links(page, "body")
        assert set(found) == {"build.log", "server.log"}  # The clone has no remote.
        assert all(Path(log.removeprefix("file://")).is_file() and "search-logs" in log for log in found.values())


def test_a_cell_that_only_passes_or_fails_shows_no_score(evalbisect: Evalbisect, browser: Browser) -> None:
    recipe = evalbisect.recipe(eval={"command": ["test", "-e", "mended"]})
    evalbisect("nightly", recipe, code=1)
    (evalbisect.dir / "mended").touch()
    evalbisect("nightly", recipe, code=0)
    with opened(browser, report(evalbisect)) as page:
        expect(page.locator("#grid .name small")).to_have_text("")
        expect(page.locator("figure")).to_have_count(0)
        assert grid(page) in ({"recipe": "±"}, {"recipe": "✓✕"})  # Midnight may fall between the two.
        page.get_by_role("gridcell").last.click()
        expect(page.locator("#chosen")).to_contain_text("FAIL (check_failed)")
        assert "eval.log" in links(page, "#chosen")


def test_failures_with_a_culprit_do_not_make_a_cell_flaky(evalbisect: Evalbisect, browser: Browser) -> None:
    store_nights(evalbisect, "tiny", "✓✓✕✓✓✓✕✓✓")
    with opened(browser, report(evalbisect)) as page:
        expect(page.locator("#grid .badge")).to_have_text("flaky")
    triage = {"schema": 1, "failure": json.loads((evalbisect.store / "runs/tiny-2/run.json").read_text()),
              "cells": [{"cell": "tiny", "series": "tiny", "last_pass": "tiny-3"}], "finished": True, "cause": "code",
              "bisect": {"verdict": "culprit", "culprit": "ab" * 20, "candidates": ["ab" * 20]}}  # fmt: skip
    (evalbisect.store / "triage/tiny-2").mkdir(parents=True)
    (evalbisect.store / "triage/tiny-2/triage.json").write_text(json.dumps(triage))
    with opened(browser, report(evalbisect)) as page:
        expect(page.locator("#grid .badge")).to_have_count(0)
        page.get_by_label("2020-01-29: failed").click()
        expect(page.locator("#chosen")).to_contain_text("Culprit: ababababab")


def test_markup_stays_text_and_odd_addresses_are_no_links(evalbisect: Evalbisect, browser: Browser) -> None:
    markup = "</script><!--<script><b id=made>x</b>\"'"
    odd = {"ci_job": "javascript:void(0)", "repo": "https://me:pw@git.test/a"}
    folder = store_run(evalbisect.store, "a #1", 1, [stored_answer(0, markup, "garbage")], cell=markup, reason=markup,
                       outcome="crashed", links=odd, quarantine=QUARANTINE | {"link": "data:,x"})  # fmt: skip
    (folder / "logs").mkdir()
    (folder / "logs/a:b?.log").write_text("the key is s3cret-value\n")
    (folder / "logs/elsewhere.log").symlink_to(evalbisect.questions)
    evalbisect.env["HF_TOKEN"] = "s3cret-value"
    with opened(browser, report(evalbisect, "--copy-logs")) as page:
        assert grid(page) == {markup: "Q"}
        expect(page.locator("#chosen")).to_contain_text(markup)
        expect(page.locator("#made")).to_have_count(0)
        (copy,) = (evalbisect.dir / "site").glob("page-logs/*/*")
        assert copy.read_text() == "the key is ***\n"
        assert {link for link in links(page, "body").values() if not link.startswith(page.url)} == {copy.as_uri()}
    assert "--copy-logs requires --html" in evalbisect("report", "--copy-logs", code=2).err


CONTRASTS = """() => {
  const canvas = document.createElement("canvas").getContext("2d", {willReadFrequently: true});
  const light = colours => {
    for (const colour of colours) { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(value => ((value / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = node => node ? [...behind(node.parentElement), getComputedStyle(node).backgroundColor] : [];
  return [light(behind(document.body)), [...document.querySelectorAll("h1, dt, a, .badge, .square")].map(node => {
    const [ink, paper] = [light([getComputedStyle(node).color]), light(behind(node))];
    return [Math.max(ink / paper, paper / ink), node.outerHTML];
  })];
}"""


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_both_schemes_are_readable_and_fit_a_phone(evalbisect: Evalbisect, browser: Browser, scheme: str) -> None:
    for sign in SIGNS:
        store_nights(evalbisect, f"a-long-name-{ord(sign)} [topology.mode=1p1d, topology.tp=8]", sign * 20)
    with opened(browser, report(evalbisect), color_scheme=scheme, viewport={"width": 390, "height": 800}) as page:
        background, contrasts = page.evaluate(CONTRASTS)
        assert (background < 0.5) == (scheme == "dark")
        assert min(contrasts)[0] >= 4.5, min(contrasts)  # WCAG's level AA.
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_without_scripts_only_the_grid_is_missing(evalbisect: Evalbisect, browser: Browser) -> None:
    store_nights(evalbisect, "broken", "✕✓")
    with opened(browser, report(evalbisect), java_script_enabled=False) as page:
        assert not page.locator("#nights").is_visible()
        assert "decode died" in page.locator(".cell").inner_text()
