"""Matches `--path` and `--command`. Where a value holds the separator, a text can be read in several ways."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from sweeper.config.template import Field, Template
from sweeper.errors import SweeperError
from sweeper.text.numbers import typed

_MOST_SPLITS = 10_000  # of one text; with more, the pattern says too little to choose by
_WILDCARD = Field("*", "", spliced=False)


@dataclass(frozen=True)
class Split:
    """One way of dividing a text among a pattern's fields."""

    values: Mapping[str, str]
    skipped: int = 0  # characters that a `*` took
    broken_numbers: int = 0  # fields and wildcards that end between two digits


class Pattern:
    """Text with {fields} and `*`. Neither reaches past a `boundary` character, but a {*field} does."""

    def __init__(self, text: str, option: str, boundary: str) -> None:
        self._boundary = re.compile(rf"{boundary}|\Z")
        self._parts: list[Field | re.Pattern[str]] = []
        for part in Template(text).parts:
            if isinstance(part, Field):
                self._parts.append(part)
            else:
                pieces = filter(None, re.split(r"(\*)", part))
                self._parts += [_WILDCARD if piece == "*" else _literal(piece) for piece in pieces]
        if not Template(text).names:
            raise SweeperError(f"{option} '{text}' names no parameter. Put {{name}} where a value stands.")

    def splits(self, texts: Iterable[str]) -> list[Split]:
        """Return every way of reading the first of the texts that matches."""
        for text in texts:
            splits = list(itertools.islice(self._splits(text, 0, 0, Split({})), _MOST_SPLITS))
            if len(splits) == _MOST_SPLITS:
                raise SweeperError(f"'{text[:200]}' fits the pattern in too many ways. Put more fixed text in it.")
            if splits:
                return splits
        return []

    def _splits(self, text: str, start: int, index: int, so_far: Split) -> Iterator[Split]:
        """Yield the ways in which the parts from `index` on match the text from `start` on."""
        if index == len(self._parts):
            if start == len(text):
                yield so_far
            return
        part = self._parts[index]
        if not isinstance(part, Field):
            if match := part.match(text, start):
                yield from self._splits(text, match.end(), index + 1, so_far)
            return

        boundary = self._boundary.search(text, start)
        last = len(text) if part.spliced or not boundary else boundary.start()
        first = start if part.spliced or part is _WILDCARD else start + 1
        following = self._parts[index + 1] if index + 1 < len(self._parts) else None
        for end in range(first, last + 1):
            if isinstance(following, re.Pattern) and not following.match(text, end):
                continue
            value = text[start:end].strip() if part.spliced else text[start:end]
            if part is _WILDCARD:
                longer = replace(so_far, skipped=so_far.skipped + len(value))
            elif so_far.values.get(part.name, value) == value:  # a name that comes twice has one value
                longer = replace(so_far, values={**so_far.values, part.name: value})
            else:
                continue
            if 0 < end < len(text) and text[end - 1 : end + 1].isdigit():
                longer = replace(longer, broken_numbers=longer.broken_numbers + 1)
            yield from self._splits(text, end, index + 1, longer)


def _literal(text: str) -> re.Pattern[str]:
    """Return a pattern for fixed text, in which any run of spaces matches any other."""
    return re.compile(r"\s+".join(map(re.escape, re.split(r"\s+", text))))


def _is_number(value: str) -> bool:
    return not isinstance(typed(value), str)


class Evidence:
    """Which fields are numbers and which are words, going by the texts that can be read in only one way."""

    def __init__(self, splits_by_text: Iterable[Sequence[Split]]) -> None:
        kinds = defaultdict(set)
        for splits in splits_by_text:
            for name in splits[0].values if splits else ():
                values = {split.values[name] for split in splits}
                if len(values) == 1:
                    kinds[name].add(_is_number(values.pop()))
        self._numbers = {name for name, are_numbers in kinds.items() if are_numbers == {True}}
        self._words = {name for name, are_numbers in kinds.items() if are_numbers == {False}}

    def likeliest(self, splits: Sequence[Split]) -> list[Mapping[str, str]]:
        """Return the values that a person would read. There are several sets of them if nothing decides."""
        least = min(map(self._doubts, splits))
        splits = [split for split in splits if self._doubts(split) == least]
        if len({self._numbers_in(split) for split in splits}) == 1:  # between words, a `*` takes all that it can
            most = max(split.skipped for split in splits)
            splits = [split for split in splits if split.skipped == most]
        return list({tuple(split.values.values()): split.values for split in splits}.values())

    def _numbers_in(self, split: Split) -> tuple[tuple[str, str], ...]:
        return tuple(
            (name, value) for name, value in split.values.items() if name not in self._words and _is_number(value)
        )

    def _doubts(self, split: Split) -> tuple[int, int, int]:
        """Return what speaks against a split, the gravest first."""
        numbers = dict(self._numbers_in(split))
        return len(self._numbers - numbers.keys()), split.broken_numbers, -len(numbers)
