"""Writes the reference pages that follow from the code: the commands, the campaign keys and the metrics."""

import argparse
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence

from sweeper.cli.registry import Command, all_commands
from sweeper.config.fields import keys_of
from sweeper.config.keys import Key, Topic
from sweeper.config.schema import KEYS
from sweeper.executors.batch.settings import Settings
from tests.manual.examples import ROOT

_NOTICE = "<!-- `make docs` writes this page from the code. Do not edit it. -->"

_COMMANDS_INTRODUCTION = """\
`sweeper COMMAND --help` prints the same. Results go to stdout, and progress and warnings go to stderr.

| Exit status | Meaning |
|---|---|
| 0 | All is well. Points that are `invalid` do not count as failures. |
| 1 | The command ran, but something failed, is pending or is worse. |
| 2 | The request or the set-up was wrong. |
| 130 | It was interrupted. |"""

_KEYS_INTRODUCTION = """\
A campaign needs only `command` or `function`. You can give any key in a file, or as `key=value` on the command line.
[Campaign syntax](campaign-syntax.md) says how values, placeholders and expressions are written."""

_METRICS_INTRODUCTION = """\
These names work under both nvprof and ncu. [Choose a profiler and its metrics](../how-to/choose-metrics.md) says how to
ask for them. The mapping follows NVIDIA's own comparison of the two tools, and their values have not been compared on
a GPU.

On compute capabilities 10.0 and 10.3, ncu counts instructions on two packed floats apart from the others. sweeper asks
for those too. It adds 2 x fadd2 + 2 x fmul2 + 4 x ffma2 to `flop_count_sp`, and their share of the peak to
`flop_sp_efficiency`. It does the same for an imported log that has them."""


def generated_pages() -> dict:
    """Return the text of each generated page, by its path."""
    folder = ROOT / "docs" / "reference"
    return {
        folder / "commands.md": _page("Commands", [_COMMANDS_INTRODUCTION, *map(_command_section, all_commands())]),
        folder / "keys.md": _page("Campaign keys", [_KEYS_INTRODUCTION, *_key_sections()]),
        folder / "metrics.md": _page("Metrics", [_METRICS_INTRODUCTION, _metrics_table()]),
    }


def _page(title: str, parts: Iterable[str]) -> str:
    return "\n\n".join([f"# {title}", _NOTICE, *parts]) + "\n"


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(headings)} |", "|---" * len(headings) + "|"]
    for row in rows:
        cells = [cell.replace("|", "\\|") for cell in row]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def _command_section(command: Command) -> str:
    examples = "\n".join(["```sh", *command.examples, "```"])
    parts = [f"## {command.name}", command.summary, examples]
    arguments = [action for action in command.parser._actions if action.dest != "help"]
    rows = [_argument_row(action) for action in arguments if action.help != argparse.SUPPRESS]
    if rows:
        parts.append(_table(["Argument", "Meaning"], rows))
    return "\n\n".join(parts)


def _argument_row(action: argparse.Action) -> list[str]:
    """Return how an argument is written, and its help text as a sentence."""
    value = action.metavar or action.dest.upper()
    if action.choices and not action.metavar:
        value = "|".join(action.choices)
    if action.nargs in ("*", "+"):
        value += " ..."
    if action.nargs in ("?", "*"):
        value = f"[{value}]"

    words = [", ".join(action.option_strings)] if action.option_strings else []
    if action.nargs != 0:
        words.append(value)
    meaning = action.help % vars(action)
    return [f"`{' '.join(words)}`", f"{meaning[0].upper()}{meaning[1:]}."]


def _key_sections() -> list[str]:
    """Return a section for each topic, and one for the keys under `executor`."""
    sections = []
    for topic in Topic:
        keys = {name: key for name, key in KEYS.items() if key.topic is topic}
        sections.append(f"## {topic}\n\n{_keys_table(keys)}")
    keys = {f"executor.{name}": key for name, key in keys_of(Settings).items()}
    sections.append(f"## Schedulers\n\n{_keys_table(keys)}")
    return sections


def _keys_table(keys: Mapping[str, Key]) -> str:
    """Return a row for each key, followed by rows for the keys within it unless an earlier key has the same ones."""
    rows = []
    listed_sections = {None}
    for name, key in keys.items():
        rows.append([f"`{name}`", key.description, key.default_text])
        if key.section in listed_sections:
            continue
        listed_sections.add(key.section)
        for inner_name, inner_key in keys_of(key.section).items():
            rows.append([f"&nbsp;&nbsp;&nbsp;&nbsp;`{inner_name}`", inner_key.description, inner_key.default_text])
    return _table(["Key", "Meaning", "Default"], rows)


def _metrics_table() -> str:
    command = [sys.executable, "-m", "sweeper", "metrics", "--format", "markdown"]
    table, _blank, _note = subprocess.check_output(command, text=True).partition("\n\n")
    return table
