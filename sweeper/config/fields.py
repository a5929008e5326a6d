"""How a config key is declared, and the readers of its values. Each error names the key and quotes the value."""

import dataclasses
import keyword
import re
from collections.abc import Callable, Collection
from typing import Any, Literal, TypeVar

from sweeper.config.axes import rejoin
from sweeper.config.template import Command, Template
from sweeper.errors import SweeperError, did_you_mean, under
from sweeper.model import as_text, value_of
from sweeper.space.expression import Expression

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Key:
    """How a key's value is read, and what may be written for it in an override."""

    read: Callable[[Any], Any]
    # A `value` may be a number or a {mapping}, and a `list` may be a,b. The others are text as it stands, but that
    # `text` may be a [list], `texts` may also be a {mapping}, and each entry of `patterns` is a `pattern`.
    override: Literal["value", "list", "text", "texts", "pattern", "patterns", "sweeps"] = "value"
    short_for: str | None = None  # `executor: slurm` is short for `executor: {name: slurm}`


def key(read: Callable[[Any], T], default: T, **how: Any) -> T:
    """Declare a field of a dataclass as a config key."""
    return dataclasses.field(default_factory=lambda: default, metadata={"key": Key(read, **how)})


def keys_of(section: Any) -> dict[str, Key]:
    return {field.name.rstrip("_"): field.metadata["key"] for field in dataclasses.fields(section) if field.metadata}


def read_section(section: type[T], written: Any, **others: Any) -> T:
    """The dataclass, with its keys read from a mapping. Null stands for the default."""
    keys, values = keys_of(section), {}
    for name, value in mapping(written).items():
        if name not in keys:
            raise SweeperError(f"'{name}' is not a key.{did_you_mean(name, keys)}")
        if value is not None:
            with under(name):
                values[f"{name}_" if keyword.iskeyword(name) else name] = keys[name].read(value)
    return section(**values, **others)


def mapping(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise SweeperError(f"{value!r} is not a mapping. Write it as {{key: value}}.")
    return {str(name): item for name, item in value.items()}


def each(read: Callable[[Any], T]) -> Callable[[Any], tuple[T, ...]]:
    """A list, or a single item that stands for one."""
    return lambda value: tuple(map(read, rejoin(value) if isinstance(value, list) else [value]))


def by_name(read: Callable[[Any], T]) -> Callable[[Any], dict[str, T]]:
    def read_all(value: Any) -> dict[str, T]:
        found = {}
        for name, item in mapping(value).items():
            with under(name):
                found[name] = read(item)
        return found

    return read_all


def text(value: Any) -> str:
    if isinstance(value, dict) and list(value.values()) == [None]:
        return f"{{{next(iter(value))}}}"  # YAML reads an unquoted {name} as a mapping
    if not isinstance(value, str | int | float) or "\0" in str(value):
        raise SweeperError(f"{value!r} is not text. Put it in quotes.")
    return as_text(value)


def flag(value: Any) -> bool:
    word = str(value).lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise SweeperError(f"{value!r} is neither true nor false.")
    return word in ("true", "yes", "on", "1")


def whole(least: int) -> Callable[[Any], int]:
    def read(written: Any) -> int:
        value = value_of(written)
        if type(value) is not int or value < least:
            raise SweeperError(f"{value!r} is not a whole number of at least {least}.")
        return value

    return read


def positive(written: Any) -> float:
    value = value_of(written)
    if type(value) not in (int, float) or not value > 0:
        raise SweeperError(f"{value!r} is not a number above 0. Write it without a unit.")
    return float(value)


def one_of(choices: Collection[str], what: str) -> Callable[[Any], str]:
    def read(value: Any) -> str:
        if text(value) not in choices:
            raise SweeperError(f"'{text(value)}' is not {what}.{did_you_mean(text(value), choices)}")
        return text(value)

    return read


def pattern(value: Any) -> re.Pattern[str]:
    try:
        return re.compile(text(value), re.MULTILINE)
    except (re.error, RecursionError, OverflowError) as error:
        raise SweeperError(
            f"'{value}' is not a regular expression: {error}. Put a backslash before a literal ( [ * + or ?."
        ) from None


def expression(value: Any) -> Expression:
    return Expression.parse(text(value))


def template(value: Any) -> Template:
    return Template(text(value))


def command(value: Any) -> Command:
    return Command.parse([text(word) for word in value] if isinstance(value, list) else text(value))
