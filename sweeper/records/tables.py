"""This module defines a table as a program has written it, and what is looked for in one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from sweeper.records.headings import Heading, headings_of, position_of

Cell = str | int | float | bool | None  # only JSON has cells that are not text

# A campaign may name these as keys although the table has no such column.
TITLE_KEY = "title"  # the line above a table, which tells several tables apart
ROW_KEY = "row"  # a record's place among all of them, from 1

_QUOTED_LINE_CHARACTERS = 80  # by judgement, enough to find the line


class Unreadable(Exception):
    """The records cannot be read. The message is a clause about the text, such as "is cut off in line 7"."""


def quoted_line(number: int, line: str) -> str:
    """Return words such as "line 7 ('1024,0.')" for a line, whose number counts from 0."""
    return f"line {number + 1} ('{' '.join(line.split())[:_QUOTED_LINE_CHARACTERS]}')"


@dataclass(frozen=True)
class FoundTable:
    """A found table has its cells as they were written. Each row has one for each heading."""

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    title: str = ""

    @cached_property
    def headings(self) -> list[Heading]:
        return headings_of(self.header)


@dataclass(frozen=True)
class Wanted:
    """These are the names that a campaign uses, by which its table is told from whatever else was printed."""

    keys: Sequence[str]
    metrics: Sequence[str]

    @property
    def written_keys(self) -> list[str]:
        """Return the keys that must be columns of the table."""
        return [key for key in self.keys if key not in (TITLE_KEY, ROW_KEY)]

    def has_any_metric(self, headings: Sequence[Heading]) -> bool:
        return any(position_of(metric, headings) is not None for metric in self.metrics)

    def fits(self, headings: Sequence[Heading]) -> bool:
        """Return whether a table has all the keys or, if there are none, one of the metrics."""
        if self.written_keys:
            return all(position_of(key, headings) is not None for key in self.written_keys)
        return not self.metrics or self.has_any_metric(headings)


def title_above(lines: Sequence[str], header_number: int) -> str:
    """Return the nearest line above a header that has a letter, without the marks of a comment or a heading."""
    for number in range(header_number - 1, -1, -1):
        if any(character.isalpha() for character in lines[number]):
            return lines[number].strip(" \t#:=-*")
    return ""
