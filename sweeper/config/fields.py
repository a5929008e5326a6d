"""A config key is a field of a dataclass. This module declares such fields, and reads the common kinds of value.

A reader takes what was written and returns the value. Its errors quote what was written, and `read_section` puts the
key's name in front of them.
"""

import dataclasses
import keyword
import math
import re
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from sweeper.config.axes import rejoin
from sweeper.config.keys import Key
from sweeper.config.template import Command, Template
from sweeper.config.yaml_file import unquoted_placeholder
from sweeper.errors import SweeperError, did_you_mean, under
from sweeper.model import as_text, value_of
from sweeper.space.expression import Expression

T = TypeVar("T")

_TRUE_WORDS = ("true", "yes", "on", "1")
_FALSE_WORDS = ("false", "no", "off", "0")


def key(read: Callable[[Any], T], default: T, *, default_text: str | None = None, **facts: Any) -> T:
    """Declare a field of a dataclass as a config key. The keywords are the fields of `Key`."""
    if default_text is None:
        default_text = _text_of_default(default)
    declaration = Key(read=read, default_text=default_text, **facts)
    return dataclasses.field(default_factory=lambda: default, metadata={"key": declaration})


def _text_of_default(default: object) -> str:
    """Return a number, a flag or a word as a user would write it. Other defaults need their own `default_text`."""
    if isinstance(default, int | float | str) and default != "":
        return f"`{as_text(default)}`"
    return ""


def keys_of(section: Any) -> dict[str, Key]:
    """Return the keys that a dataclass declares, by name. The field `from_` is the key `from`."""
    return {field.name.rstrip("_"): field.metadata["key"] for field in dataclasses.fields(section) if field.metadata}


def field_name(key_name: str) -> str:
    """Return the name of the field that declares a key."""
    return f"{key_name}_" if keyword.iskeyword(key_name) else key_name


def read_section(section: type[T], written: Any, **other_fields: Any) -> T:
    """Return an instance of a dataclass, with its keys read from a mapping."""
    keys = keys_of(section)
    values = {}
    for name, value in mapping(written).items():
        if name not in keys:
            raise SweeperError(f"'{name}' is not a key.{did_you_mean(name, keys)}")
        if value is not None:
            with under(name):
                values[field_name(name)] = keys[name].read(value)
        elif keys[name].null_is_none:
            values[field_name(name)] = None
    return section(**values, **other_fields)


def mapping(written: Any) -> dict[str, Any]:
    if not isinstance(written, dict):
        raise SweeperError(f"{written!r} is not a mapping. Write it as {{key: value}}.")
    return {str(name): value for name, value in written.items()}


def list_of(read: Callable[[Any], T]) -> Callable[[Any], tuple[T, ...]]:
    """Return a reader of a list of values. A single value stands for a list of one."""

    def read_list(written: Any) -> tuple[T, ...]:
        entries = rejoin(written) if isinstance(written, list) else [written]
        return tuple(map(read, entries))

    return read_list


def by_name(read: Callable[[Any], T]) -> Callable[[Any], dict[str, T]]:
    """Return a reader of a mapping from the user's own names to values."""

    def read_mapping(written: Any) -> dict[str, T]:
        values = {}
        for name, entry in mapping(written).items():
            with under(name):
                values[name] = read(entry)
        return values

    return read_mapping


def text(written: Any) -> str:
    placeholder = unquoted_placeholder(written)
    if placeholder:
        return placeholder
    if not isinstance(written, str | int | float) or "\0" in str(written):
        raise SweeperError(f"{written!r} is not text. Put it in quotes.")
    return as_text(written)


def flag(written: Any) -> bool:
    word = str(written).lower()
    if word not in (*_TRUE_WORDS, *_FALSE_WORDS):
        raise SweeperError(f"{written!r} is neither true nor false.")
    return word in _TRUE_WORDS


def whole(least: int) -> Callable[[Any], int]:
    """Return a reader of a whole number that is at least `least`."""

    def read_whole(written: Any) -> int:
        value = value_of(written)
        if type(value) is not int or value < least:
            raise SweeperError(f"{value!r} is not a whole number of at least {least}.")
        return value

    return read_whole


def positive(written: Any) -> float:
    value = value_of(written)
    if type(value) not in (int, float) or not value > 0:
        raise SweeperError(f"{value!r} is not a number above 0. Write it without a unit.")
    return float(value)


def not_negative(written: Any) -> float:
    value = value_of(written)
    if type(value) not in (int, float) or not 0 <= value < math.inf:
        raise SweeperError(f"{value!r} is not a number of at least 0.")
    return float(value)


def one_of(choices: Collection[str], what: str) -> Callable[[Any], str]:
    """Return a reader of one of some words. `what` ends the sentence "'word' is not ..."."""

    def read_choice(written: Any) -> str:
        word = text(written)
        if word not in choices:
            raise SweeperError(f"'{word}' is not {what}.{did_you_mean(word, choices)}")
        return word

    return read_choice


def pattern(written: Any) -> re.Pattern[str]:
    try:
        return re.compile(text(written), re.MULTILINE)
    except (re.error, RecursionError, OverflowError) as error:
        raise SweeperError(
            f"'{written}' is not a regular expression: {error}. Put a backslash before a literal ( [ * + or ?."
        ) from None


def pattern_with_text(written: Any) -> re.Pattern[str]:
    if not text(written):
        raise SweeperError("an empty pattern would match every output. Write null for none.")
    return pattern(written)


def expression(written: Any) -> Expression:
    return Expression.parse(text(written))


def template(written: Any) -> Template:
    return Template(text(written))


def command(written: Any) -> Command:
    if isinstance(written, list):
        return Command.parse([text(word) for word in written])
    return Command.parse(text(written))
