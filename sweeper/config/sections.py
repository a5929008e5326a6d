"""A section is a key with keys of its own, such as `calls: {skip, count}`. Each has a dataclass and a reader here."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

from sweeper.config import fields
from sweeper.config.fields import by_name, key, list_of, one_of, read_section, text, whole
from sweeper.config.keys import Syntax
from sweeper.errors import SweeperError
from sweeper.model import TextEnum, value_of
from sweeper.space.expression import Expression
from sweeper.space.strategies import STRATEGIES

# By judgement, a count past one of these limits is a slip of the keyboard.
MAX_REPEATS = 10_000
MAX_CALLS = 10_000

OBSERVED = {"energy": ("energy", "power", "sm_clock", "temperature")}  # the metrics that each choice of `observe` gives
DIRECTIONS = ("higher", "lower")  # the choices of `better`
DECIMALS = {"point": ".", "comma": ","}

AUTO_REPEATS = "auto"
RACE = "race"
_RACE_DEFAULTS = {"min": 1, "precision": 0.01}  # benchmarks/race.py measures what a change to one does

_DIMENSIONS = 3  # of a grid or a block


@dataclass(frozen=True)
class Geometry:
    """A geometry gives the shape in which a kernel is called, as expressions over a point's values."""

    grid: tuple[Expression, ...] = key(
        list_of(fields.expression), (), description="These are the grid's sizes in blocks, for up to three dimensions."
    )
    block: tuple[Expression, ...] = key(
        list_of(fields.expression),
        (),
        description="These are a block's sizes in threads, for up to three dimensions. With `static`, the compiler "
        "gives them.",
    )
    shared: Expression = key(
        fields.expression,
        Expression.parse("0"),
        default_text="`0`",
        description="Each block has this many bytes of dynamic shared memory.",
    )

    def __post_init__(self) -> None:
        if len(self.block) > _DIMENSIONS or len(self.grid) > _DIMENSIONS:
            raise SweeperError("grid and block each have at most three sizes.")


def geometry(written: Any) -> dict[str | None, Geometry]:
    """Return each kernel's geometry by its name. One that names no kernel is under None."""
    is_by_kernel = all(isinstance(entry, dict) for entry in fields.mapping(written).values())
    if not is_by_kernel:
        return {None: read_section(Geometry, written)}
    by_kernel = by_name(lambda entry: read_section(Geometry, entry))(written)
    return dict(by_kernel.items())


def _count_of_calls(written: Any) -> int | None:
    return None if written == "all" else whole(1)(written)


@dataclass(frozen=True)
class Calls:
    """This section chooses which calls of each kernel are measured. A `count` of None means all."""

    skip: int = key(whole(0), 0, description="The metrics pass leaves out this many of each kernel's first calls.")
    count: int | None = key(
        _count_of_calls,
        cast("int | None", 10),
        null_is_none=True,
        description="The metrics pass measures this many calls of each kernel, or `all`.",
    )
    warmup: int = key(
        whole(0), 0, description="This many of each kernel's first calls are left out of its times and its counters."
    )


def calls(written: Any) -> Calls:
    section = read_section(Calls, written)
    if max(section.skip, section.warmup, section.count or 0) > MAX_CALLS:
        raise SweeperError(f"{written!r} is past the limit of {MAX_CALLS:,} calls. For every call, write count: all.")
    return replace(section, skip=max(section.skip, section.warmup))


@dataclass(frozen=True)
class Repeats:
    """This section says how often a point is timed. For a fixed number, `min` and `max` are equal."""

    mode: str = key(
        one_of([AUTO_REPEATS, RACE], "a way to repeat"),
        AUTO_REPEATS,
        description="With `auto`, each point is repeated until the 95% interval of its objective is narrow enough. "
        "With `race`, only the points that could still be the best are repeated.",
    )
    min: int = key(
        whole(1), 5, default_text="`5`, or `1` in a race", description="Each point is repeated at least this often."
    )
    max: int = key(
        whole(2), 30, description="No point is repeated more often than this, apart from a winner's final repeats."
    )
    final: int = key(
        whole(2), 5, description="The winner of a race is timed by this many new repeats, which did not choose it."
    )
    precision: float = key(
        fields.positive,
        0.02,
        default_text=f"`0.02`, or `{_RACE_DEFAULTS['precision']}` in a race",
        description="The interval is narrow enough when half its width is this fraction. A point leaves a race when "
        "it cannot be better than the leader by this fraction.",
    )
    seconds: float = key(
        fields.positive,
        60.0,
        default_text="`60`",
        description="With `auto`, once a point has taken this long, `min` repeats must do.",
    )

    @property
    def is_race(self) -> bool:
        return self.mode == RACE

    @property
    def most(self) -> int:
        """Return how many repeats a point can have in all. The numbers from `max` on are a race's final repeats."""
        return self.max + self.final if self.is_race else self.max


def repeats(written: Any) -> Repeats:
    value = value_of(written)
    if type(value) is int and 1 <= value <= MAX_REPEATS:
        return Repeats(mode="fixed", min=value, max=value)  # no user writes this mode; a plain number stands for it
    if value in (AUTO_REPEATS, RACE):
        value = {"mode": value}
    if not isinstance(value, dict):
        raise SweeperError(f"{value!r} is neither auto, race nor a whole number from 1 to {MAX_REPEATS:,}.")

    is_race = value.get("mode") == RACE
    unused_key = "seconds" if is_race else "final"
    if value.get(unused_key) is not None:
        raise SweeperError(f"{unused_key} has no use {'in' if is_race else 'outside'} a race. Remove it.")
    given = {name: setting for name, setting in value.items() if setting is not None}
    section = read_section(Repeats, {**_RACE_DEFAULTS, **given} if is_race else value)
    if section.min < 2 and not is_race:
        raise SweeperError("min: 1 is not a whole number of at least 2, which an interval needs.")
    # A limit that was left to its default gives way to one that was written.
    least = section.min if value.get("min") else min(section.min, section.max)
    most = section.max if value.get("max") else max(section.min, section.max)
    if not least <= most <= MAX_REPEATS:
        raise SweeperError(f"max is {most}, which is not between min ({least}) and {MAX_REPEATS:,}.")
    if section.final > MAX_REPEATS:
        raise SweeperError(f"final is {section.final}, which is past the limit of {MAX_REPEATS:,}.")
    return replace(section, min=least, max=most)


@dataclass(frozen=True)
class Search:
    """A search measures only some of the points, and chooses each by the results so far."""

    budget: int = key(whole(1), 0, default_text="", description="At most this many points of a problem are measured.")
    seed: int = key(whole(0), 0, description="With one GPU, the same seed and the same results give the same points.")
    strategy: str = key(
        one_of(STRATEGIES, "a strategy"),
        "model",
        description="`model` learns from the results, and `random` is the baseline.",
    )
    from_: str | None = key(text, None, syntax=Syntax.TEXT, description="The results in this store guide the search.")


def search(written: Any) -> Search:
    section = read_section(Search, written)
    if not section.budget:
        raise SweeperError("budget is missing. Give it the number of points to measure.")
    return section


class Take(TextEnum):
    """This says what a capture makes of its several matches in one launch."""

    LAST = "last"
    FIRST = "first"
    MIN = "min"
    MAX = "max"
    MEAN = "mean"
    SUM = "sum"
    TEXT = "text"  # the last match, kept as text


def _take(written: Any) -> Take:
    return Take(one_of(list(Take), "a way to take matches")(written))


def decimal_mark(written: Any) -> str:
    return DECIMALS[one_of(DECIMALS, "a decimal mark")(written)]


def name_of_decimal_mark(mark: str | None) -> str | None:
    return next((name for name, named_mark in DECIMALS.items() if named_mark == mark), None)


@dataclass(frozen=True)
class Capture:
    """A capture finds a value in what the program prints, and makes a metric of it."""

    pattern: re.Pattern[str] = key(
        fields.pattern, re.compile(""), description="This regular expression has a group round the value."
    )
    take: Take = key(
        _take,
        Take.LAST,
        description="Of the matches in one launch, `last`, `first`, `min`, `max`, `mean` or `sum` is stored. "
        "With `text`, the last is stored as it stands.",
    )
    decimal: str | None = key(
        decimal_mark,
        None,
        default_text="as the numbers show",
        description="The decimal mark is a `point` or a `comma`.",
    )

    def __post_init__(self) -> None:
        if not self.pattern.pattern:
            raise SweeperError("pattern is missing. Give it a regular expression with a group round the number.")
        unused_groups = set(range(1, self.pattern.groups + 1)) - {self.value_group, self.unit_group, self.name_group}
        if unused_groups:
            raise SweeperError(
                f"'{self.pattern.pattern}' has {self.pattern.groups} groups. Keep one round the number, and write "
                "others as (?:...); or name one (?P<unit>...), and one that tells lines apart (?P<name>...)."
            )

    @cached_property
    def value_group(self) -> int:
        """Return the number of the group that holds the value. With no groups it is 0, the whole match."""
        named = self.pattern.groupindex
        if "value" in named:
            return named["value"]
        unnamed = [group for group in range(1, self.pattern.groups + 1) if group not in named.values()]
        if unnamed:
            return unnamed[-1]
        named_by_user = [group for name, group in named.items() if name not in ("name", "unit")]
        if named_by_user:
            return named_by_user[-1]
        return self.pattern.groups

    @cached_property
    def unit_group(self) -> int | None:
        group = self.pattern.groupindex.get("unit")
        return None if group == self.value_group else group

    @cached_property
    def name_group(self) -> int | None:
        """Return the group that tells printed lines apart. With one, each name that it matches gets its own row."""
        taken = (self.value_group, self.unit_group)
        return next((group for group in self.pattern.groupindex.values() if group not in taken), None)


def capture(written: Any) -> Capture:
    return read_section(Capture, written if isinstance(written, dict) else {"pattern": written})
