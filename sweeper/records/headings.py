"""This module makes a name and a unit of each heading, and finds the heading that a campaign's name stands for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from sweeper.text.quantities import UNITS

PRINTED = "printed_"  # a field has this before its name where something else has a better claim to that

_ENDS_IN_BRACKETS = re.compile(r"(.*?\S)\s*[(\[]([^()\[\]]+)[)\]]")
_CACHED_HEADERS = 256  # each line of JSON Lines brings its header again


@dataclass(frozen=True)
class Heading:
    """A heading such as "Min (sec)" has the name Min, which an expression can use, and the unit sec."""

    written: str
    name: str
    unit: str  # a spelling that UNITS has, or else empty


def folded(name: str) -> str:
    """Return a name without its letter case and its punctuation, so that t/s, T_S and ts are the same."""
    return re.sub(r"[\W_]+", "", name).casefold()


def headings_of(header: Sequence[str]) -> list[Heading]:
    """Return the headings of a header. A name that comes again gets a number, as in busbw and busbw_2."""
    return list(_headings_of(tuple(header)))


@lru_cache(_CACHED_HEADERS)
def _headings_of(header: tuple[str, ...]) -> tuple[Heading, ...]:
    headings: dict[str, Heading] = {}
    for position, written in enumerate(header):
        words, unit = _without_unit(written.strip())
        plain_name = as_identifier(words) or f"column_{position + 1}"
        name = plain_name
        occurrence = 1
        while name in headings:
            occurrence += 1
            name = f"{plain_name}_{occurrence}"
        headings[name] = Heading(written.strip(), name, unit)
    return tuple(headings.values())


def unit_under_heading(written: str) -> str:
    """Return the known unit in a cell such as "(us)" or "us" of a line under the header, or else an empty text."""
    unit = written.strip("()[]")
    return unit if unit in UNITS else ""


def with_unit_in_brackets(heading: str, unit: str) -> str:
    return f"{heading} ({unit})" if unit else heading


def _without_unit(written: str) -> tuple[str, str]:
    match = _ENDS_IN_BRACKETS.fullmatch(written)
    if match and match[2].strip() in UNITS:
        return match[1], match[2].strip()
    return written, ""


def as_identifier(words: str) -> str:
    """Return some words as a name that an expression can use."""
    name = re.sub(r"\W+", "_", words.replace("%", " percent ")).strip("_")
    return f"_{name}" if name[:1].isdigit() else name


def position_of(name: str, headings: Sequence[Heading]) -> int | None:
    """Return which heading a campaign's name stands for, or None. An exact spelling goes before any other."""
    for position, heading in enumerate(headings):
        if name in (heading.name, heading.written):
            return position
    wanted = folded(name)
    for position, heading in enumerate(headings):
        if wanted in (folded(heading.name), folded(heading.written)):
            return position
    return position_of(name.removeprefix(PRINTED), headings) if name.startswith(PRINTED) else None
