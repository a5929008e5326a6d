"""This module makes the text of the campaign that `sweeper init` writes for a command."""

import json
import os
import re
import shlex
from collections.abc import Collection, Sequence
from pathlib import Path

from sweeper.space.names import NAME, is_parameter_name
from sweeper.text.numbers import number_or_text

_CAMPAIGN = """\
# Run it with:  sweeper run {file}
# Each {{name}} takes that parameter's values in turn. Nothing runs through a shell.
command: {command}

# A value, a list, range(32, 1025, 32) or pow2(32, 1024). Rename them to suit.
params:{params}

# where: [{example} <= 1024]                  # leave out the other points
# metrics: [achieved_occupancy]       # or a group: occupancy, memory, roofline, full
# capture: {{error: 'error = (\\S+)'}}   # a number that the program prints
# check: [error < 1e-6]               # a point that fails this is never the best
# timeout: 60                         # seconds for each launch
# repeats: auto
"""

_PLACEHOLDER = re.compile(rf"\{{({NAME})\}}")
_OPTION = re.compile(r"--?[A-Za-z]")
_NEEDS_NO_QUOTES = re.compile(r"[\w{}=./:,+-]+")


def first_campaign(command: Sequence[str], path: Path) -> str:
    """Return a campaign, to be saved at `path`, that runs a command with each of its numbers as a parameter."""
    program, *arguments = command
    arguments, values = _with_placeholders(arguments)
    escaped = [word.replace("${", "\\${") for word in arguments]  # or Hydra would interpolate it
    line = " ".join(map(_quoted, [_as_seen_from(path.parent, program), *escaped]))
    params = "".join(f"\n  {name}: [{value}]" for name, value in values.items())
    return _CAMPAIGN.format(
        file=shlex.quote(str(path)),
        command=json.dumps(line, ensure_ascii=False),  # a JSON string is a YAML string too
        params=params if values else " {}",
        example=next(iter(values), "n"),
    )


def _with_placeholders(arguments: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Return the arguments with a placeholder for each number, and each placeholder's value.

    A placeholder that the user typed has the value 1.
    """
    words = []
    values: dict[str, str] = {}
    for previous, word in zip(["", *arguments], arguments, strict=False):
        typed_names = _PLACEHOLDER.findall(word)
        for name in typed_names:
            values.setdefault(name, "1")
        option, equals, value = word.rpartition("=")
        if typed_names or isinstance(number_or_text(value), str):
            words.append(word)
            continue

        naming_word = option
        if not equals and _OPTION.match(previous):  # as in --block 256
            naming_word = previous
        name = _parameter_name(naming_word, taken=values)
        values[name] = value
        words.append(f"{option}{equals}{{{name}}}")
    return words, values


def _parameter_name(option: str, *, taken: Collection[str]) -> str:
    """Return block_size for the option --block-size. Without a usable option, return a name such as arg1."""
    name = option.lstrip("-+")  # a + is Hydra's
    if not is_parameter_name(name):
        name = re.sub(r"\W", "_", name)
    if is_parameter_name(name) and name not in taken:
        return name
    return f"arg{len(taken) + 1}"


def _as_seen_from(folder: Path, program: str) -> str:
    """Return a program's relative path from a campaign's folder, where its paths start. Leave any other as it is."""
    is_found_on_path = Path(program).name == program
    if is_found_on_path or Path(program).is_absolute():
        return program
    return os.path.join(".", os.path.relpath(program, folder))  # noqa: PTH118 (a Path would drop the dot)


def _quoted(word: str) -> str:
    return word if _NEEDS_NO_QUOTES.fullmatch(word) else shlex.quote(word)
