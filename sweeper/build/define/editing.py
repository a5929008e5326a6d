"""This module writes new values into a source. Its other bytes stay, and a value keeps its number of lines."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sweeper.build.define.choosing import chosen_definitions
from sweeper.build.define.conditionals import Conditional, Nesting, one_is_always_compiled
from sweeper.build.define.declarations import after_brackets
from sweeper.build.define.definitions import Definition
from sweeper.build.define.tokens import ENCODING, Directive
from sweeper.errors import SweeperError
from sweeper.hashing import digest

_LINE_END = re.compile(r"\r?\n")
_ONE_WORD = re.compile(r"[\w.']*")
_NUMBER_BY_TRUTH = {"true": "1", "false": "0"}


@dataclass(frozen=True)
class Setting:
    """A setting is one name that has been given its value in a source."""

    name: str  # as the source has it
    lines: tuple[int, ...]
    is_macro: bool
    # This is set where an #if may leave the value out. The compiler looks for this path, which leads nowhere, only
    # if it takes a branch that has the value, and the tracer notes that it has looked.
    probe: str | None


@dataclass(frozen=True)
class Edited:
    """This is a source with its new values."""

    content: bytes
    settings: tuple[Setting, ...]


class _Replacement(NamedTuple):
    """A replacement puts a text in the place of some characters of a source."""

    start: int
    end: int
    text: str


def require_one_line(name: str, value: str) -> None:
    """Raise SweeperError if a value would reach past its definition, into the code that follows."""
    outside_strings = re.sub(r'"(?:\\.|[^"\\])*"', "", value)
    if re.search(r"[\r\n]|\\\s*$", value) or "/*" in outside_strings:
        raise SweeperError(f"the value {value!r} of {name} has a line break, a /* or a backslash at its end.")


def edited(content: bytes, values: Mapping[str, str], file: str) -> Edited:
    """Return a source with these values, by their names as `build.define` has them."""
    source = content.decode(ENCODING)
    replacements = []
    settings = []
    for written_name, definitions in chosen_definitions(source, values, file).items():
        value = os.fsencode(values[written_name]).decode(ENCODING)
        for definition in definitions:
            replacements.append(_new_value(definition, value, source))
            if definition.default_guard:
                replacements += _without_guard(definition.default_guard, definition.name.text, source)

        nestings = [_remaining_conditions(definition) for definition in definitions]
        probe = None
        if not one_is_always_compiled(nestings):
            probe = f"/sweeper-probe/{digest(file, written_name)}"
            replacements += [_probe_after(nesting[-1].opening, probe, source) for nesting in nestings]
        settings.append(
            Setting(
                name=definitions[0].name.text,
                lines=tuple(definition.name.line for definition in definitions),
                is_macro=any(definition.is_macro for definition in definitions),
                probe=probe,
            )
        )
    return Edited(content=_replaced(source, replacements).encode(ENCODING), settings=tuple(settings))


def _new_value(definition: Definition, value: str, source: str) -> _Replacement:
    if _wants_number_for_truth(definition):
        value = _NUMBER_BY_TRUTH.get(value.lower(), value)
    if not definition.value:
        return _Replacement(start=definition.name.end, end=definition.name.end, text=f" {value}")

    start = definition.value[0].start
    end = definition.value[-1].end
    was_enclosed = definition.is_macro and _is_enclosed(source[start:end])
    if was_enclosed and not _is_enclosed(value) and not _ONE_WORD.fullmatch(value):  # or 2 * N would take a part of it
        value = f"({value})"
    if definition.is_macro and start == definition.name.end:
        value = f" {value}"
    continuation = " \\" if definition.is_macro else ""
    line_ends = [continuation + line_end for line_end in _LINE_END.findall(source[start:end])]
    return _Replacement(start=start, end=end, text=value + "".join(line_ends))


def _wants_number_for_truth(definition: Definition) -> bool:
    """Return whether a definition has a number or nothing. C may not know `true`, which #if then takes for 0."""
    return all(token.text.isdecimal() or token.text in "()" for token in definition.value)


def _is_enclosed(text: str) -> bool:
    """Return whether one pair of parentheses holds all of a text."""
    return text.startswith("(") and text.endswith(")") and after_brackets(text, 0) == len(text)


def _without_guard(guard: Conditional, name: str, source: str) -> list[_Replacement]:
    """Turn `#ifndef NAME` into `#undef NAME` and remove its #endif, so that a Makefile's -DNAME cannot win."""
    assert guard.closing
    return [_in_place_of(guard.openings[0], f"#undef {name}", source), _in_place_of(guard.closing, "", source)]


def _in_place_of(directive: Directive, text: str, source: str) -> _Replacement:
    end = directive.tokens[-1].end
    line_ends = _LINE_END.findall(source[directive.start : end])
    return _Replacement(start=directive.start, end=end, text=text + "".join(line_ends))


def _remaining_conditions(definition: Definition) -> Nesting:
    """Return the branches that decide whether a definition is compiled, once its own #ifndef is gone."""
    return tuple(branch for branch in definition.conditions if branch.conditional is not definition.default_guard)


def _probe_after(opening: Directive, probe: str, source: str) -> _Replacement:
    """Return lines for the start of a branch that make the compiler look for a path, and that change nothing else."""
    next_line = source.count("\n", 0, opening.next_start) + 1
    text = f'#if __has_include("{probe}")\n#endif\n#line {next_line}\n'
    return _Replacement(start=opening.next_start, end=opening.next_start, text=text)


def _replaced(source: str, replacements: Sequence[_Replacement]) -> str:
    for start, end, text in sorted(set(replacements), reverse=True):  # from the end, so that no position moves
        source = source[:start] + text + source[end:]
    return source
