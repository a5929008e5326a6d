"""This module shortens kernels' names, and keeps the parts in which they differ from each other."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from sweeper.hashing import digest

_GAP = "..."
_ARGUMENT_LIST = re.compile(r"(?<=[\w>])\([^()]*\)$")
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+|.", re.DOTALL)  # a word, a number or one other character
_KEPT_END_CHARACTERS = 10  # of a name whose middle is cut out, since instances of a template differ at the end
_HASH_CHARACTERS = 4


def shorten(names: Iterable[str], width: int) -> dict[str, str]:
    """Return, for each name, a form of at most `width` characters that is still distinct from the others.

    A name loses its return type and arguments first, and then the parts that it shares with the names most like it.
    """
    stems = _stems_of(list(dict.fromkeys(names)), width)
    forks = _forks_of(stems.values()) if any(len(stem) > width for stem in stems.values()) else {}
    short_names = {
        name: stem if len(stem) <= width else _cut_to(stem, width, forks[stem]) for name, stem in stems.items()
    }

    uses = Counter(short_names.values())
    for name, short_name in short_names.items():
        if short_name != name and uses[short_name] > 1:  # there is no room for all that differs
            ending = f"{_GAP}#{digest(name, length=_HASH_CHARACTERS)}"
            short_names[name] = short_name[: width - len(ending)] + ending
    return short_names


def _stems_of(names: Sequence[str], width: int) -> dict[str, str]:
    """Return each name that is too long without its return type, and without its arguments unless it is overloaded."""
    without_arguments = {name: _ARGUMENT_LIST.sub("", name.removeprefix("void ")) for name in names}
    uses = Counter(without_arguments.values())
    stems = {}
    for name, stem in without_arguments.items():
        if len(name) <= width:
            stems[name] = name
        elif uses[stem] > 1:
            stems[name] = name.removeprefix("void ")
        else:
            stems[name] = stem
    return stems


def _forks_of(names: Iterable[str]) -> dict[str, list[int]]:
    """Return, for each name, the positions of the pieces at which it parts from another that starts as it does."""
    pieces_by_name = {name: _PIECE.findall(name) for name in names}
    tree: dict[str, Any] = {}
    for pieces in pieces_by_name.values():
        branch = tree
        for piece in [*pieces, ""]:  # the empty piece marks the end, since one name may be the start of another
            branch = branch.setdefault(piece, {})

    forks: dict[str, list[int]] = {}
    for name, pieces in pieces_by_name.items():
        forks[name] = []
        branch = tree
        for position, piece in enumerate(pieces):
            if len(branch) > 1:
                forks[name].append(position)
            branch = branch[piece]
    return forks


def _cut_to(name: str, width: int, forks: Sequence[int]) -> str:
    """Cut out the middle of a name or, where that would lose one of its forks, the stretches between those."""
    pieces = _PIECE.findall(name)
    ending = _GAP + name[-_KEPT_END_CHARACTERS:]
    start_length = width - len(ending)
    piece_ends = list(itertools.accumulate(map(len, pieces)))
    if all(piece_ends[fork] <= start_length for fork in forks):
        return name[:start_length] + ending

    kept: set[int] = set()
    for stretch in _stretches_by_worth(pieces, forks):
        for position in stretch:
            if position in kept:
                continue
            if len(_joined(pieces, kept | {position})) > width:
                break
            kept.add(position)
    return _joined(pieces, kept) if kept else name[:width]


def _stretches_by_worth(pieces: Sequence[str], forks: Sequence[int]) -> list[Sequence[int]]:
    """Return runs of positions, the most telling first. Each run is kept from its start, for as long as it fits."""
    last_fork_first = forks[::-1]
    stretches: list[Sequence[int]] = [[fork] for fork in last_fork_first]
    stretches.append(_rest_of_identifier(pieces, range(len(pieces))))
    for fork in last_fork_first:
        stretches.append(_rest_of_identifier(pieces, range(fork, len(pieces))))
        stretches.append(_rest_of_identifier(pieces, range(fork, -1, -1)))
    stretches.append(range(len(pieces)))
    stretches.append(range(forks[-1], len(pieces)))
    return stretches


def _rest_of_identifier(pieces: Sequence[str], positions: range) -> list[int]:
    """Return the first positions, up to one whose piece cannot be part of an identifier."""
    return list(itertools.takewhile(lambda position: pieces[position].isalnum() or pieces[position] == "_", positions))


def _joined(pieces: Sequence[str], kept: set[int]) -> str:
    """Return the kept pieces, with a mark for each gap. A gap that is no longer than the mark is left as it was."""
    parts = []
    gap_start = 0
    for position in [*sorted(kept), len(pieces)]:
        gap = "".join(pieces[gap_start:position][: len(_GAP) + 1])
        parts.append(gap if len(gap) <= len(_GAP) else _GAP)
        parts += pieces[position : position + 1]
        gap_start = position + 1
    return "".join(parts)
