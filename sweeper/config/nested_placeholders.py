"""This module fills the placeholders within a parameter's value, such as `--size {n}` or `{bundled}/data`.

A value is the user's own text, and may be JSON or a format. So only the name of another value is a placeholder in it.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from sweeper import bundled
from sweeper.config.template import BUILT_INS, Field, FilledText, split, words_of
from sweeper.errors import SweeperError
from sweeper.model import Value
from sweeper.space.names import NAME

BUNDLED = "bundled"
# A format must end in its type, since {n:1} is more likely a mapping than a number one character wide.
_FIELD = rf"\{{(?P<spliced>\*?)(?P<name>{NAME})(?::(?P<spec>[-+#0-9.,_<>^]*[bdeEfFgGosxX%]))?\}}"
_PLACEHOLDER = re.compile(rf"(?<!\$)(?P<doubled>\{{)?{_FIELD}(?(doubled)\}})")


def names_within(value: Value) -> set[str]:
    """Return the names that a value has in single braces."""
    if not isinstance(value, str):
        return set()
    return {match["name"] for match in _PLACEHOLDER.finditer(value) if not match["doubled"]}


def texts_with_braces(column: Collection[Value]) -> list[str]:
    """Return those of a column's distinct values that may have a placeholder."""
    if str not in set(map(type, column)):  # the quick way out, since a column may have millions of numbers
        return []
    return [value for value in dict.fromkeys(column) if isinstance(value, str) and "{" in value]


def filled(name: str, point: Mapping[str, Value], waiting: tuple[str, ...] = ()) -> Value:
    """Return one of a point's values with its placeholders filled. `waiting` are the values that need this one."""
    value = point[name]
    if not isinstance(value, str) or "{" not in value:
        return value
    if name in waiting:
        raise SweeperError(
            f"the values of {' and '.join(waiting)} have each other's placeholders. To pass one on as text, double its "
            f"braces: {{{{{name}}}}}."
        )
    filler = _Filler(name=name, point=point, waiting=(*waiting, name))
    text = filler.text(value)
    return value if text == value else FilledText(text, lambda: filler.words(value))


@dataclass(frozen=True)
class _Filler:
    """A filler fills the placeholders of the value called `name` from the rest of its point."""

    name: str
    point: Mapping[str, Value]
    waiting: tuple[str, ...]  # the values that are being filled, which this one must not need in turn

    def text(self, written: str) -> str:
        return _PLACEHOLDER.sub(self._replacement, written)

    def words(self, written: str) -> list[str]:
        """Return a value's words. They are split first, so that no value within them changes where."""
        words = []
        for word in split(written):
            match = _PLACEHOLDER.fullmatch(word)
            if match and match["spliced"] and not match["doubled"] and self._is_known(match["name"]):
                words += words_of(self._value(match["name"]))
            else:
                words.append(self.text(word))
        return words

    def _is_known(self, name: str) -> bool:
        return name != self.name and (name in self.point or name == BUNDLED)

    def _value(self, name: str) -> Value:
        return filled(name, self.point, self.waiting) if name in self.point else str(bundled.KERNELS)

    def _replacement(self, match: re.Match[str]) -> str:
        if match["doubled"]:
            # Doubling escapes only what would otherwise be taken for a placeholder.
            is_escape = match["name"] in (*self.point, *BUILT_INS)
            return match[0][1:-1] if is_escape else match[0]
        if not self._is_known(match["name"]):
            return match[0]
        field = Field(name=match["name"], spec=match["spec"] or "", spliced=False)
        return field.text_for(self._value(field.name))
