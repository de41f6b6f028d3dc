#!/usr/bin/env python3
"""usage: scripts/reference.py [BINARY]

Writes docs/keys.md from the JSON Schema of recipes, and docs/options.md from the table of commands.
"""

import json
import subprocess
import sys
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
NOTICE = "<!-- Made by scripts/reference.py; do not edit. -->"
Rule = dict[str, Any]
Entry = tuple[str, str]  # A name and what it means.

KEYS = """# Recipe keys

A time is seconds, or like `45m`, `6h` or `30d`. Top-level keys that start with `_` are ignored, to hold YAML anchors.
[engines.md](engines.md) has the keys of an engine's profile.
"""
OPTIONS = """# Commands and options

Options go after the command, and those marked `...` may be repeated. A `RUN` is a run's folder, its id, a unique
start or end of that, or `latest`. A `TIME` is seconds, or like `45m`, `6h` or `30d`.
"""


def member(rule: Rule, name: str) -> Any:
    """What the first form that the schema allows a key has under this name."""
    return next((form[name] for form in [rule, *rule.get("anyOf", [])] if form.get(name)), {})


def keys_of(rule: Rule) -> dict[str, Rule]:
    """The keys of a section. Where the user chooses the names, those of one entry."""
    entry = member(rule, "additionalProperties")
    return member(rule, "properties") or ({"NAME": entry} if entry and keys_of(entry) else {})


def depth(name: str, rule: Rule) -> int:
    """An engine's profile has a page of its own."""
    return 0 if name == "engine" else max((1 + depth(*key) for key in keys_of(rule).items()), default=0)


def block(entries: list[Entry]) -> str:
    """Two columns, as in --help."""
    lines: list[str] = []
    indent = " " * 28
    for name, text in entries:
        start = f"    {name}".ljust(len(indent))
        if not start.endswith("  "):
            lines, start = [*lines, start.rstrip()], indent
        text = text.replace("`", "")
        lines += textwrap.wrap(text, 110, initial_indent=start, subsequent_indent=indent, break_on_hyphens=False)
    return "\n".join(lines)


class KeyList:
    """Explains each key where it first occurs. Later, only its name is given."""

    def __init__(self) -> None:
        self.seen: set[tuple[str, str]] = set()

    def is_new(self, name: str, rule: Rule) -> bool:
        if depth(name, rule) == 0:
            return (name, rule.get("description", "")) not in self.seen
        return any(self.is_new(*key) for key in keys_of(rule).items())

    def explain(self, prefix: str, name: str, rule: Rule) -> Entry:
        if "description" not in rule:
            raise ValueError(f"{prefix}{name} has no description in src/recipe/keys.yaml")
        self.seen.add((name, rule["description"]))
        choices = member(rule, "enum")
        return prefix + name, (f"[{' '.join(choices)}] " if choices else "") + rule["description"]

    def entries(self, keys: dict[str, Rule], prefix: str = "") -> Iterator[Entry]:
        plain = {name: rule for name, rule in keys.items() if depth(name, rule) == 0}
        known = [prefix + name for name, rule in plain.items() if not self.is_new(name, rule)]
        yield from (self.explain(prefix, name, rule) for name, rule in plain.items() if self.is_new(name, rule))
        if known:
            yield ", ".join(known), "As above."
        alike: dict[str, list[str]] = defaultdict(list)
        for name in sorted((name for name in keys if name not in plain), key=lambda name: depth(name, keys[name])):
            alike[json.dumps(keys[name])].append(name)
        for name, *others in alike.values():
            yield from self.section(prefix, name, others, keys[name])

    def section(self, prefix: str, name: str, others: list[str], rule: Rule) -> Iterator[Entry]:
        inner = keys_of(rule)
        # Layers such as `vendors` only repeat other keys, and their own description says so.
        if "description" in rule and depth(name, rule) > 1:
            yield prefix + name, rule["description"]
        elif self.is_new(name, rule):
            yield from self.entries(inner, f"{prefix}{name}.")
            if others:
                yield ", ".join(prefix + other for other in others), f"As {prefix}{name}."
        else:
            yield ", ".join(prefix + other for other in [name, *others]), f"Takes {', '.join(inner)}."


def keys_page(schema: Rule) -> str:
    listing, keys = KeyList(), keys_of(schema)
    small = {name: rule for name, rule in keys.items() if name in ("vendors", "versions") or depth(name, rule) == 0}
    parts = [NOTICE, KEYS, block(list(listing.entries(small)))]
    for name, rule in keys.items():
        if name not in small:
            inner = keys_of(rule)
            parts += [f"## {name}{'.NAME' if 'NAME' in inner else ''}", rule.get("description", "")]
            parts += [block(list(listing.entries(keys_of(inner["NAME"]) if "NAME" in inner else inner)))]
    return "\n\n".join(part.strip("\n") for part in parts if part) + "\n"


def option_entries(options: list[Rule]) -> list[Entry]:
    entries = [
        (
            option["synopsis"] + ("..." if option["repeats"] and not option["positional"] else ""),
            option["help"] + (" (required)" if option["required"] and not option["positional"] else ""),
        )
        for option in sorted(options, key=lambda option: not option["positional"])
        if not option["key"]
    ]
    short = [option["synopsis"].split()[0] for option in options if option["key"]]
    rows = textwrap.wrap(", ".join(short), 100, break_on_hyphens=False)
    return entries + ([("\n    ".join(rows), "Each sets the recipe key of that name")] if short else [])


def options_page(commands: list[Rule]) -> str:
    described = {command["command"].partition(" ")[2]: command for command in commands[1:]}
    entries = {name: option_entries(command["options"]) for name, command in described.items()}
    users: dict[Entry, list[str]] = defaultdict(list)
    for name, own in entries.items():
        for entry in own:
            users[entry].append(name)
    shared: dict[tuple[str, ...], list[Entry]] = defaultdict(list)
    for entry, names in users.items():
        if len(names) > 1 and entry[0].startswith("-"):
            shared[tuple(names)].append(entry)
    parts = [NOTICE, OPTIONS, "## Shared options"]
    for group, common in sorted(shared.items(), key=lambda item: -len(item[0])):
        others = [name for name in entries if name not in group]
        whose = ", ".join(group) if len(group) <= len(others) else "all but " + ", ".join(others)
        parts += [f"For {whose}:", block(common)]
    listed = {entry for common in shared.values() for entry in common}
    for name, command in described.items():
        own = [entry for entry in entries[name] if entry not in listed]
        parts += [f"## {name}", command["description"] + ".", block(own)]
    return "\n\n".join(part.strip("\n") for part in parts if part) + "\n"


def pages(binary: Path) -> dict[Path, str]:
    def ask(command: str) -> Any:
        return json.loads(subprocess.check_output([binary, command]))

    return {
        ROOT / "docs/keys.md": keys_page(ask("schema")),
        ROOT / "docs/options.md": options_page(ask("describe")["commands"]),
    }


if __name__ == "__main__":
    for page, text in pages(Path(sys.argv[1] if sys.argv[1:] else ROOT / "build/evalbisect").resolve()).items():
        page.write_text(text)
