"""This module matches the patterns of --path and --command.

Where a value holds the separator, a text can be split in several ways: `{a}_{b}` may read two_stage_64 as two and
stage_64, or as two_stage and 64. A pattern finds all the splits, and the evidence of the other files chooses one.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from sweeper.config.template import Field, Template
from sweeper.errors import SweeperError
from sweeper.importer.parameter_texts import is_number

MAX_QUOTED_CHARACTERS = 200  # of a path or a command in a message
_MAX_SPLITS = 10_000  # by judgement, a pattern that fits one text in more ways says too little to choose by
_WILDCARD = Field("*", "", spliced=False)

_Part = Field | re.Pattern[str]  # a field or a wildcard, or else fixed text


@dataclass(frozen=True)
class Split:
    """A split is one way of dividing a text among a pattern's fields."""

    values: Mapping[str, str]
    skipped_characters: int = 0  # that a `*` took
    broken_numbers: int = 0  # how many fields and wildcards end between two digits


def field_names(pattern: str) -> list[str]:
    """Return the names of a pattern's fields, in their order."""
    return [part.name for part in Template(pattern).parts if isinstance(part, Field)]


class Pattern:
    """A pattern is text with {fields} and `*`. Neither reaches past a boundary character, but a {*field} does."""

    def __init__(self, text: str, option: str, *, boundary: str) -> None:
        """Take the pattern, the option that gave it, and a regular expression for its boundary character."""
        if not field_names(text):
            raise SweeperError(f"{option} '{text}' names no parameter. Put {{name}} where a value stands.")
        self._boundary = re.compile(boundary)
        self._parts: list[_Part] = []
        for part in Template(text).parts:
            self._parts += [part] if isinstance(part, Field) else _parts_between_fields(part)

    def splits(self, texts: Iterable[str]) -> list[Split]:
        """Return every way of splitting the first of the texts that matches."""
        for text in texts:
            splits = list(itertools.islice(self._splits_from(text, 0, 0, Split({})), _MAX_SPLITS))
            if len(splits) == _MAX_SPLITS:
                raise SweeperError(
                    f"'{text[:MAX_QUOTED_CHARACTERS]}' fits the pattern in too many ways. Put more fixed text in it."
                )
            if splits:
                return splits
        return []

    def _splits_from(self, text: str, start: int, part_index: int, so_far: Split) -> Iterator[Split]:
        """Yield the ways in which the parts from `part_index` on match the text from `start` on."""
        if part_index == len(self._parts):
            if start == len(text):
                yield so_far
            return

        part = self._parts[part_index]
        if not isinstance(part, Field):
            match = part.match(text, start)
            if match:
                yield from self._splits_from(text, match.end(), part_index + 1, so_far)
            return

        for end in self._possible_ends(part, text, start):
            if not self._may_start_at(part_index + 1, text, end):  # this only saves time
                continue
            longer = _with_field(so_far, part, text, start, end)
            if longer:
                yield from self._splits_from(text, end, part_index + 1, longer)

    def _possible_ends(self, field: Field, text: str, start: int) -> range:
        """Return where a field may end. A plain one takes a character at least, and only a {*field} may go on."""
        if field.spliced:
            return range(start, len(text) + 1)
        boundary = self._boundary.search(text, start)
        last = boundary.start() if boundary else len(text)
        first = start if field is _WILDCARD else start + 1
        return range(first, last + 1)

    def _may_start_at(self, part_index: int, text: str, position: int) -> bool:
        """Return False if a part is fixed text that does not stand at this position."""
        if part_index == len(self._parts):
            return True
        part = self._parts[part_index]
        return isinstance(part, Field) or part.match(text, position) is not None


def _parts_between_fields(text: str) -> list[_Part]:
    pieces = [piece for piece in re.split(r"(\*)", text) if piece]
    return [_WILDCARD if piece == "*" else _fixed_text(piece) for piece in pieces]


def _fixed_text(text: str) -> re.Pattern[str]:
    """Return a regular expression for fixed text, in which any stretch of spaces matches any other."""
    return re.compile(r"\s+".join(map(re.escape, re.split(r"\s+", text))))


def _with_field(split: Split, field: Field, text: str, start: int, end: int) -> Split | None:
    """Return a split in which one more field takes text[start:end], or None if its name already has another value."""
    value = text[start:end].strip() if field.spliced else text[start:end]
    if field is _WILDCARD:
        split = replace(split, skipped_characters=split.skipped_characters + len(value))
    elif split.values.get(field.name, value) != value:
        return None
    else:
        split = replace(split, values={**split.values, field.name: value})

    ends_within_number = 0 < end < len(text) and text[end - 1 : end + 1].isdigit()
    if ends_within_number:
        split = replace(split, broken_numbers=split.broken_numbers + 1)
    return split


class _Doubts(NamedTuple):
    """These counts speak against a split. They are compared in this order, the gravest first."""

    words_in_numeric_fields: int
    broken_numbers: int
    fields_without_number: int


class Evidence:
    """The evidence is which fields hold numbers and which hold words, in the texts that leave no doubt about them."""

    def __init__(self, splits_by_text: Iterable[Sequence[Split]]) -> None:
        are_numbers = defaultdict(set)
        for splits in splits_by_text:
            for name, value in _undisputed_values(splits).items():
                are_numbers[name].add(is_number(value))
        self._numeric_fields = {name for name, answers in are_numbers.items() if answers == {True}}
        self._word_fields = {name for name, answers in are_numbers.items() if answers == {False}}

    def likeliest(self, splits: Sequence[Split]) -> list[Mapping[str, str]]:
        """Return the values that a person would read. There are several sets of them if nothing decides."""
        fewest_doubts = min(map(self._doubts, splits))
        splits = [split for split in splits if self._doubts(split) == fewest_doubts]

        first_numbers = self._numbers_in(splits[0])
        if all(self._numbers_in(split) == first_numbers for split in splits):  # between words, `*` takes all it can
            most_skipped = max(split.skipped_characters for split in splits)
            splits = [split for split in splits if split.skipped_characters == most_skipped]

        distinct_values = {tuple(split.values.values()): split.values for split in splits}
        return list(distinct_values.values())

    def _numbers_in(self, split: Split) -> dict[str, str]:
        """Return the values that are numbers, leaving out the fields that hold words elsewhere."""
        values = split.values.items()
        return {name: value for name, value in values if name not in self._word_fields and is_number(value)}

    def _doubts(self, split: Split) -> _Doubts:
        numbers = self._numbers_in(split)
        return _Doubts(
            words_in_numeric_fields=len(self._numeric_fields - numbers.keys()),
            broken_numbers=split.broken_numbers,
            fields_without_number=len(split.values) - len(numbers),
        )


def _undisputed_values(splits: Sequence[Split]) -> dict[str, str]:
    """Return the values on which all the splits of one text agree."""
    if not splits:
        return {}
    first, *others = splits
    return {name: value for name, value in first.values.items() if all(other.values[name] == value for other in others)}
