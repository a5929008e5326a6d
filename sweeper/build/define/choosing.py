"""This module decides which of a source's definitions a name under `build.define` means, or says why it cannot."""

import itertools
import re
from collections.abc import Iterable, Sequence

from sweeper.build.define.conditionals import exclude_each_other
from sweeper.build.define.definitions import Definition, definitions_in
from sweeper.errors import SweeperError, did_you_mean
from sweeper.text.display import joined_by_and

# A name may have its scopes before it and its line after it, as in run_tiled::BM and BM@120.
_WRITTEN_NAME = re.compile(r"(?P<scopes>(?:\w*::)*)(?P<name>\w+)(?:@(?P<line>[0-9]+))?")
_MOST_LISTED_LINES = 12


def chosen_definitions(source: str, names: Iterable[str], file: str) -> dict[str, list[Definition]]:
    """Return the definitions that each name means. It has several only if they are branches of one #if.

    `file` is the source's path as messages should give it.
    """
    definitions = definitions_in(source)
    chosen = {name: _definitions_of(name, definitions, source, file) for name in names}
    for first, second in itertools.combinations(chosen, 2):
        for definition in chosen[first]:
            if definition in chosen[second]:
                raise SweeperError(
                    f"{first} and {second} both mean line {definition.name.line} of {file}. Remove one of them."
                )
    return chosen


def _definitions_of(written: str, definitions: Sequence[Definition], source: str, file: str) -> list[Definition]:
    parts = _WRITTEN_NAME.fullmatch(written)
    if not parts:
        raise SweeperError(f"'{written}' under {file} is not a name. Write NAME, FUNCTION::NAME or NAME@LINE.")
    name = parts["name"]
    namesakes = [definition for definition in definitions if definition.name.text == name]
    if not namesakes:
        raise SweeperError(_absence(name, definitions, source, file))

    meant = [definition for definition in namesakes if _is_meant(definition, parts)]
    if not meant:
        raise SweeperError(f"{file} has no {written}. It defines {name} on {_listed_places(namesakes)}.")
    if not _are_alternatives(meant):
        example = _name_for_only(meant[0], namesakes)
        raise SweeperError(
            f"{written} is ambiguous: {file} defines it on {_listed_places(meant)}. Say which, as in {example}."
        )
    for definition in meant:
        if definition.obstacle:
            raise SweeperError(
                f"{name}, on line {definition.name.line} of {file}, {definition.obstacle}, so it cannot be set."
            )
    return meant


def _is_meant(definition: Definition, parts: re.Match[str]) -> bool:
    """Return whether a definition has the line and the scopes that are written. As in C++, ::NAME is in no scope."""
    if parts["line"] and int(parts["line"]) != definition.name.line:
        return False
    scopes = tuple(re.findall(r"\w+", parts["scopes"]))
    if parts["scopes"].startswith("::"):
        return definition.scopes == scopes
    return not scopes or definition.scopes[-len(scopes) :] == scopes


def _are_alternatives(definitions: Sequence[Definition]) -> bool:
    pairs = itertools.combinations(definitions, 2)
    return all(exclude_each_other(first.nesting, second.nesting) for first, second in pairs)


def _name_for_only(definition: Definition, namesakes: Sequence[Definition]) -> str:
    """Return how to name one definition among its namesakes: by its scope if that is enough, or else by its line."""
    innermost = definition.scopes[-1:]
    if _are_alternatives([other for other in namesakes if other.scopes[-1:] == innermost]):
        return f"{''.join(innermost)}::{definition.name.text}"
    return f"{definition.name.text}@{definition.name.line}"


def _absence(name: str, definitions: Sequence[Definition], source: str, file: str) -> str:
    """Return the message for a name that has no definition, with the lines that may have looked like one."""
    message = f"{file} has no #define, const or constexpr that gives {name} a value."
    mention = re.compile(rf"\b{name}\b")
    lines = [str(number) for number, line in enumerate(source.split("\n"), start=1) if mention.search(line)]
    if lines:
        message += f" The name is only mentioned, on {_listed(lines)}."
    return message + did_you_mean(name, {definition.name.text for definition in definitions})


def _listed_places(definitions: Sequence[Definition]) -> str:
    places = []
    for definition in definitions:
        scope = f" (in {'::'.join(definition.scopes)})" if definition.scopes else ""
        places.append(f"{definition.name.line}{scope}")
    return _listed(places)


def _listed(lines: Sequence[str]) -> str:
    """Return words such as "line 3" or "lines 3, 8 and 20"."""
    if len(lines) == 1:
        return f"line {lines[0]}"
    if len(lines) > _MOST_LISTED_LINES:
        return f"lines {', '.join(lines[:_MOST_LISTED_LINES])} and {len(lines) - _MOST_LISTED_LINES} more"
    return f"lines {joined_by_and(lines)}"
