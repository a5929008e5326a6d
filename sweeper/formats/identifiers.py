"""This module turns the names of parameters into identifiers that C++, a shell and Python accept."""

import keyword
import re
from collections.abc import Iterable


def identifiers(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """Return a distinct identifier for each name, for C++ or a shell."""
    return _distinct(map(_as_identifier, names), taken)


def python_identifiers(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """Return a distinct identifier for each name, which is the name itself if that is one in ASCII and no keyword."""
    stems = [name if name.isidentifier() and name.isascii() else _as_identifier(name) for name in names]
    return _distinct(stems, [*taken, *keyword.kwlist, "__debug__"])


def _distinct(stems: Iterable[str], taken: Iterable[str]) -> list[str]:
    """Return the stems, with an ending on each that is taken: _, then _2, _3 and so on."""
    used = set(taken)
    distinct = []
    for stem in stems:
        identifier = stem
        attempt = 0
        while identifier in used:
            attempt += 1
            identifier = f"{stem}_" if attempt == 1 else f"{stem}_{attempt}"
        used.add(identifier)
        distinct.append(identifier)
    return distinct


def _as_identifier(name: str) -> str:
    """Return a name in ASCII, and in lower case so that it cannot be a macro of the program's, such as BLOCK_SIZE."""
    in_ascii = "".join(character if character.isascii() else f"u{ord(character):x}" for character in name.lower())
    identifier = "_".join(re.findall(r"[a-z0-9]+", in_ascii))
    return identifier if identifier[:1].isalpha() else f"p{identifier}"
