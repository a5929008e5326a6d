"""These functions print the sentences that go with a table. A line that is indented is an item of a list."""

import logging
import re
import shutil
import sys
import textwrap
from collections.abc import Sequence

from sweeper.cli.output_format import Format

log = logging.getLogger("sweeper")

_NUMBERED_ITEM = re.compile(r" +[0-9]+\. ")
_UNNUMBERED_ITEM = re.compile(r"^  (?P<deeper> {2,3})?(?![0-9]+\. )")
_MARKDOWN_SYNTAX = re.compile(r"([<>|*\[\]])")  # backticks are left alone, since the sentences use them for code


def print_lines(lines: Sequence[str], output_format: Format) -> None:
    """Print some lines for people: wrapped to the terminal, or as Markdown."""
    if output_format is Format.MARKDOWN:
        print("\n".join(map(_as_markdown, lines)))
    else:
        print("\n".join(map(_wrapped, lines)))


def print_notes(notes: Sequence[str], output_format: Format) -> None:
    """Print some sentences under a table. Beside data that a program reads, they go to stderr instead."""
    if not notes:
        return
    if not output_format.is_for_people:
        for note in notes:
            log.info(note)
    elif output_format is Format.MARKDOWN:
        print("\n".join(["", *map(_as_markdown_item, notes)]))
    else:
        print_lines(["", *notes], output_format)


def _wrapped(line: str) -> str:
    """Return a line wrapped to the terminal, if there is one, with the rest of it indented under its start."""
    width = shutil.get_terminal_size(fallback=(sys.maxsize, 0)).columns
    number = _NUMBERED_ITEM.match(line)
    indent = len(number[0]) if number else len(line) - len(line.lstrip()) + 2
    return textwrap.fill(line, width, subsequent_indent=" " * indent, break_on_hyphens=False)


def _as_markdown(line: str) -> str:
    """Return a line in Markdown, with a bullet if it is indented and has no number."""
    return _UNNUMBERED_ITEM.sub(lambda item: "    - " if item["deeper"] else "- ", _escaped(line))


def _as_markdown_item(note: str) -> str:
    bullet = "  - " if note.startswith(" ") else "- "
    return bullet + _escaped(note.strip())


def _escaped(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\1", text)
