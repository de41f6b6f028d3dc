"""quarantine.yaml: a known failure is run and shown, but leaves the night green."""

from xml.etree import ElementTree

import pytest
from harness import Evalbisect, Repo
from histories import GARBAGE, behaving, source_recipe

LINK = "https://example.invalid/issues/7"
ENTRY = f"""\
- cell: recipe
  outcome: accuracy_regression
  reason: The <b>KV</b> layout changed
  link: {LINK}
  until: 31 Jan 2999
"""


def test_a_known_failure_is_green_until_it_changes_or_expires(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 3, {0: {"accuracy": 1}, 1: {"accuracy": 0.5}, 3: GARBAGE})
    recipe = source_recipe(evalbisect, gate={"min_accuracy": 0.9, "early_stop": False}, eval={"limit": 60})
    file = evalbisect.dir / "quarantine.yaml"
    file.write_text("# Nothing is known to fail.\n")
    nightly = ["nightly", recipe, file, "--repo", repo.dir, "--commit"]  # As a glob would give them.
    evalbisect(*nightly, commits[1], code=1)

    file.write_bytes(b"\xef\xbb\xbf" + (ENTRY + ENTRY.replace("recipe", "gone")).replace("\n", "\r\n").encode())
    green = evalbisect(*nightly, commits[2], "--bisect", code=0)
    assert len(evalbisect.events("start")) == 2
    assert green.out.startswith("PASS: 1 quarantined\n") and "QUARANTINED (accuracy_regression)" in green.out
    assert "quarantine.yaml:6: no cell of these recipes matches 'gone'" in green.err
    forms = {form: evalbisect("report", "--format", form, code=0).out for form in ("text", "markdown", "html", "junit")}
    for text in forms.values():
        assert "quarantined until 2999-01-31" in text and LINK in text
    assert "<b>KV" not in forms["html"] + forms["markdown"]
    suites = ElementTree.fromstring(forms["junit"])
    assert (suites.get("failures"), suites.get("skipped"), len(list(suites.iter("skipped")))) == ("0", "1", 1)
    (result,) = evalbisect.json("report")["results"]
    assert (result["outcome"], result["quarantine"]["state"]) == ("accuracy_regression", "held")

    (evalbisect.dir / "old.yaml").write_text(ENTRY.replace("2999", "2020"))
    expired = evalbisect(*nightly, commits[2], "--quarantine", "old.yaml", "--junit", "junit.xml", code=1)
    for text in (expired.out, (evalbisect.dir / "junit.xml").read_text()):
        assert "its quarantine ended on 2020-01-31" in text

    assert "its symptom changed" in evalbisect(*nightly, commits[3], code=1).out
    assert "may no longer be needed" in evalbisect(*nightly, commits[0], code=0).out
    evalbisect("run", recipe, "--repo", repo.dir, "--commit", commits[2], code=1)


def test_a_failure_says_that_an_entry_missed_it(evalbisect: Evalbisect) -> None:
    recipe = evalbisect.recipe(behaviour=GARBAGE, gate={"min_accuracy": 0.9})
    (evalbisect.dir / "quarantine.yml").write_text(ENTRY.replace("recipe", "recipy"))
    evalbisect("nightly", recipe, code=1)
    assert "quarantine.yml:1: no cell of these recipes matches 'recipy'" in evalbisect("report", code=0).out
    (evalbisect.dir / "quarantine.yaml").write_text(ENTRY)
    assert "keep one of the two" in evalbisect("nightly", recipe, code=2).err


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ("31 Jan 2999", "01/02/2999", ":5: '01/02/2999' could be 2999-01-02 or 2999-02-01"),
        ("31 Jan 2999", "soon", ":5: 'soon' is not a date"),
        ("  until: 31 Jan 2999\n", "", ":1: 'until'"),
        ("until", "untill", ":5: unknown key 'untill'"),
        (LINK, "ask the team", ":4: 'link' must be"),
        ("The <b>KV</b> layout changed", "''", ":3: 'reason' is empty"),
        ("accuracy_regression", "pass", ":2: 'outcome' cannot be 'pass'"),
        ("- cell", "  cell", ":1: a quarantine file is a list"),
    ],
)
def test_a_bad_entry_is_refused_before_any_launch(evalbisect: Evalbisect, old: str, new: str, error: str) -> None:
    (evalbisect.dir / "quarantine.yaml").write_text(ENTRY.replace(old, new))
    assert "quarantine.yaml" + error in evalbisect("nightly", evalbisect.recipe(), code=2).err
    assert evalbisect.events("start") == []


def test_a_known_drop_that_grows_is_red_though_runs_would_stop_early(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 2, {0: {"accuracy": 1}, 1: {"accuracy": 0.6}, 2: {"accuracy": 0.4}})
    nightly = ["nightly", source_recipe(evalbisect, eval={"limit": 300}), "--repo", repo.dir, "--commit"]
    evalbisect(*nightly, commits[0], code=0)
    assert evalbisect.json(*nightly, commits[1], code=1)["results"][0]["stopped_early"]
    (evalbisect.dir / "quarantine.yaml").write_text(ENTRY)
    evalbisect(*nightly, commits[1], code=0)
    evalbisect(*nightly, commits[2], code=1)
    (evalbisect.dir / "quarantine.yaml").write_text(ENTRY.replace("layout changed", "layout is new"))
    evalbisect(*nightly, commits[2], code=1)


def test_a_second_small_bug_is_red_and_has_a_triage_of_its_own(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 2, {0: {"accuracy": 1}, 1: {"accuracy": 0.7}, 2: {"accuracy": 0.55}})
    recipe = source_recipe(evalbisect, gate={"min_accuracy": 0.95}, eval={"limit": 100, "order_seed": 1})
    nightly = ["nightly", recipe, "--repo", repo.dir, "--bisect", "--commit"]
    evalbisect(*nightly, commits[0], code=0)
    assert evalbisect.json(*nightly, commits[1], code=1)["failures"][0]["culprit"] == commits[1]
    (evalbisect.dir / "quarantine.yaml").write_text(ENTRY)
    (held,) = evalbisect.json(*nightly, commits[1], code=0)["results"]
    (evalbisect.dir / "quarantine.yaml").write_text(ENTRY.replace("Jan", "Mar"))  # This accepts only what was held.
    worse = evalbisect.json(*nightly, commits[2], code=1)
    assert worse["results"][0]["quarantine"]["known_run"] == held["run"]
    assert worse["failures"][0]["culprit"] == commits[2]
    again = evalbisect(*nightly, commits[2], code=1).out
    assert f"at {commits[2][:10]}; it last had only its known fault on" in again and "already triaged" in again


def test_a_new_store_does_not_take_the_fault_for_a_fix(evalbisect: Evalbisect) -> None:
    (evalbisect.dir / "quarantine.yaml").write_text(ENTRY)
    said = evalbisect("nightly", evalbisect.recipe({"accuracy": 0.6}), code=0).out
    assert "has never seen its quarantined failure" in said and "no longer be needed" not in said
