"""This module defines a table as a program has written it, and what is looked for in one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from sweeper.records.cells import is_number
from sweeper.records.headings import Heading, headings_of, position_of

Cell = str | int | float | bool | None  # only JSON has cells that are not text

# A campaign may name these as keys although the table has no such column.
TITLE_KEY = "title"  # the line above a table, which tells several tables apart
ROW_KEY = "row"  # a record's place among all of them, from 1

_QUOTED_LINE_CHARACTERS = 80  # by judgement, enough to find the line
_MOST_TITLES = 3  # by judgement, as many lines as a program prints to introduce one table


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
    titles: Sequence[str] = ()  # the lines that may be its title, with the nearest first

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

    @property
    def telling_names(self) -> Sequence[str]:
        """Return the names by which the table is known: its keys or, if it has none, its metrics."""
        return self.written_keys or self.metrics

    def key_positions(self, headings: Sequence[Heading]) -> list[int]:
        positions = (position_of(key, headings) for key in self.keys)
        return [position for position in positions if position is not None]

    def has_any_metric(self, headings: Sequence[Heading]) -> bool:
        return any(position_of(metric, headings) is not None for metric in self.metrics)

    def fits(self, headings: Sequence[Heading]) -> bool:
        """Return whether a table has all the keys or, if there are none, one of the metrics."""
        if self.written_keys:
            return all(position_of(key, headings) is not None for key in self.written_keys)
        return not self.metrics or self.has_any_metric(headings)


def titles_above(lines: Sequence[str], header_number: int) -> list[str]:
    """Return the nearest lines above a header that have a letter, without the marks of a comment or a heading."""
    titles: list[str] = []
    for number in range(header_number - 1, -1, -1):
        words = lines[number].split()
        is_like_a_row = 2 * sum(map(is_number, words)) >= len(words) > 0
        if len(titles) == _MOST_TITLES or (titles and is_like_a_row):
            break
        if any(character.isalpha() for character in lines[number]):
            titles.append(lines[number].strip(" \t#:=-*"))
    return titles


def title_of_each(tables: Sequence[FoundTable]) -> list[str]:
    """Return the line above each table or, where all have the same there, the nearest line in which they differ."""
    for titles in zip(*(table.titles for table in tables), strict=False):
        if len(set(titles)) > 1:
            return list(titles)
    return [table.titles[0] if table.titles else "" for table in tables]
