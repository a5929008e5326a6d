"""The keys whose values have a form of their own, each with its reader."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

from sweeper import passes
from sweeper.config import fields
from sweeper.config.fields import by_name, each, key, one_of, read_section, text, whole
from sweeper.config.template import Command, Template, split
from sweeper.errors import SweeperError
from sweeper.gpu.architectures import architecture
from sweeper.model import value_of
from sweeper.space.expression import Expression
from sweeper.space.strategies import STRATEGIES

MAX_REPEATS = MAX_CALLS = 10_000
TAKES = ("last", "first", "min", "max", "mean", "sum", "text")
OBSERVED = {"energy": ("energy", "power", "sm_clock", "temperature")}  # the metrics that each choice of `observe` gives
DIRECTIONS = ("higher", "lower")
DECIMALS = {"point": ".", "comma": ","}
_PROFILERS_VARIABLE = re.compile(r"%q\{(\w+)\}")  # how ncu, nvprof and nsys name an environment variable


@dataclass(frozen=True)
class Build:
    run: tuple[Command, ...] = key(each(fields.command), ())
    copy: Template | None = key(fields.template, None)
    output: Template | None = key(fields.template, None)

    @property
    def names(self) -> frozenset[str]:
        return frozenset().union(*(part.names for part in (*self.run, self.copy, self.output) if part))


def build(value: Any) -> Build:
    if isinstance(value, dict):
        found = read_section(Build, value)
    else:  # several commands, or the words of one
        several = isinstance(value, list) and any(isinstance(s, list) or " " in text(s).strip() for s in value[:1])
        found = Build(tuple(map(fields.command, value if several else [value])))
    if not found.run or not all(step.words for step in found.run):
        raise SweeperError("run is missing, or a step is empty. Give it a command, or a list of them.")
    if not (found.copy and found.output) and "binary" not in found.names:
        raise SweeperError(
            f"{value!r} does not write to {{binary}}, so two builds would overwrite each other. "
            "Add -o {binary}; or, for make and CMake, write build: {copy: ., run: make, output: app}."
        )
    return found


@dataclass(frozen=True)
class Geometry:
    grid: tuple[Expression, ...] = key(each(fields.expression), ())
    block: tuple[Expression, ...] = key(each(fields.expression), ())
    shared: Expression = key(fields.expression, Expression.parse("0"))

    def __post_init__(self) -> None:
        if not 1 <= len(self.block) <= 3 or len(self.grid) > 3:
            raise SweeperError("it needs a block, and grid and block each have at most three sizes.")


def geometry(value: Any) -> dict[str | None, Geometry]:
    """By kernel; None stands for whichever kernel it clearly applies to."""
    if all(isinstance(item, dict) for item in fields.mapping(value).values()):
        return dict(by_name(lambda item: read_section(Geometry, item))(value).items())
    return {None: read_section(Geometry, value)}


@dataclass(frozen=True)
class Calls:
    skip: int = key(whole(0), 0)
    count: int | None = key(lambda value: None if value == "all" else whole(1)(value), cast("int | None", 10))
    warmup: int = key(whole(0), 0)


def calls(value: Any) -> Calls:
    if fields.mapping(value).get("count", 1) is None:
        value = {**value, "count": "all"}
    found = read_section(Calls, value)
    if max(found.skip, found.warmup, found.count or 0) > MAX_CALLS:
        raise SweeperError(f"{value!r} is past the limit of {MAX_CALLS:,} calls. For every call, write count: all.")
    return replace(found, skip=max(found.skip, found.warmup))


@dataclass(frozen=True)
class Repeats:
    mode: str = key(one_of(["auto"], "a way to repeat"), "auto")
    min: int = key(whole(2), 5)
    max: int = key(whole(2), 30)
    precision: float = key(fields.positive, 0.02)  # half the width of the 95% interval, as a fraction
    seconds: float = key(fields.positive, 60.0)  # spent on one point, after which `min` repeats must do


def repeats(written: Any) -> Repeats:
    value = value_of(written)
    if type(value) is int and 1 <= value <= MAX_REPEATS:
        return Repeats("fixed", value, value)
    if value != "auto" and not isinstance(value, dict):
        raise SweeperError(f"{value!r} is neither auto nor a whole number from 1 to {MAX_REPEATS:,}.")
    given = {} if value == "auto" else value
    found = read_section(Repeats, given)
    least = found.min if given.get("min") else min(found.min, found.max)
    most = found.max if given.get("max") else max(found.min, found.max)
    if not least <= most <= MAX_REPEATS:
        raise SweeperError(f"max is {most}, which is not between min ({least}) and {MAX_REPEATS:,}.")
    return Repeats("auto", least, most, found.precision, found.seconds)


@dataclass(frozen=True)
class Search:
    budget: int = key(whole(1), 0)
    seed: int = key(whole(0), 0)
    strategy: str = key(one_of(STRATEGIES, "a strategy"), "model")
    from_: str | None = key(text, None)  # a store, whose results guide it


def search(value: Any) -> Search:
    found = read_section(Search, value)
    if not found.budget:
        raise SweeperError("budget is missing. Give it the number of points to measure.")
    return found


@dataclass(frozen=True)
class Capture:
    pattern: re.Pattern[str] = key(fields.pattern, re.compile(""))
    take: str = key(one_of(TAKES, "a way to take matches"), "last")
    decimal: str | None = key(lambda value: DECIMALS[one_of(DECIMALS, "a decimal mark")(value)], None)

    def __post_init__(self) -> None:
        if not self.pattern.pattern:
            raise SweeperError("pattern is missing. Give it a regular expression with a group round the number.")
        others = set(range(1, self.pattern.groups + 1)) - {self.value_group, self.unit_group, self.name_group}
        if others:
            raise SweeperError(
                f"'{self.pattern.pattern}' has {self.pattern.groups} groups. Keep one round the number, and write "
                "others as (?:...); or name one (?P<unit>...), and one that tells lines apart (?P<name>...)."
            )

    @cached_property
    def value_group(self) -> int:
        named, groups = self.pattern.groupindex, range(1, self.pattern.groups + 1)
        unnamed = [group for group in groups if group not in named.values()]
        others = [group for name, group in named.items() if name not in ("name", "unit")]
        return named.get("value") or (unnamed or others or [len(groups)])[-1]

    @cached_property
    def unit_group(self) -> int | None:
        return None if (group := self.pattern.groupindex.get("unit")) == self.value_group else group

    @cached_property
    def name_group(self) -> int | None:
        """With one, each name that the program prints gets a row of its own."""
        return next((g for g in self.pattern.groupindex.values() if g not in (self.value_group, self.unit_group)), None)


def capture(value: Any) -> Capture:
    return read_section(Capture, value if isinstance(value, dict) else {"pattern": value})


@dataclass(frozen=True)
class Function:
    file: str
    name: str


def function(value: Any) -> Function:
    file, _, name = text(value).rpartition(":")
    if not file.endswith((".py", ".pickle")) or not all(part.isidentifier() for part in name.split(".")):
        raise SweeperError(f"'{value}' is not a file and a function's name, such as bench.py:matmul.")
    return Function(file, name)


def objectives(value: Any) -> tuple[str, ...]:
    if not (names := tuple(dict.fromkeys(each(text)(value)))):
        raise SweeperError("the list is empty. Name a metric, such as duration.")
    return names


def maximized(value: Any) -> bool | tuple[str, ...]:
    """All the objectives, none, or those named."""
    if isinstance(value, list):
        return each(text)(value)
    try:
        return fields.flag(value)
    except SweeperError:
        return (text(value),)


def gpus(value: Any) -> int | Template:
    is_placeholder = isinstance(value, dict) or (isinstance(value, str) and "{" in value)
    return fields.template(value) if is_placeholder else whole(1)(value)


def shard(value: Any) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text(value))
    if not match or int(match[1]) >= int(match[2]):
        raise SweeperError(f"'{value}' is not I/N with I from 0 to N - 1, such as 0/8.")
    return int(match[1]), int(match[2])


def pass_kind(value: Any) -> passes.PassKind:
    return passes.KINDS[one_of(passes.KINDS, "a pass")(value)]


def kernels(value: Any) -> re.Pattern[str] | Template:
    """Return a pattern, or the template of one. A count such as a{2} holds no name, and so is no placeholder."""
    template = fields.template(value)
    if template.spliced:
        raise SweeperError(f"'{template.text}' has {{*...}}, which is for the words of a command. Remove the *.")
    return template if template.names else fields.pattern(value)


def profiler_args(value: Any) -> dict[str, tuple[str, ...] | Command]:
    """Return each pass's options: as they stand, or as a command if they have placeholders."""

    def options(item: Any) -> tuple[str, ...] | Command:
        words = tuple(map(text, item) if isinstance(item, list) else split(text(item or "")))
        templates = tuple(Template(_PROFILERS_VARIABLE.sub(r"%q{{\1}}", word)) for word in words)
        return Command(templates) if any(template.names for template in templates) else words

    for name in fields.mapping(value):
        one_of(passes.names(lambda kind: kind.tool), "a pass that a profiler runs")(name)
    return by_name(options)(value)


def arch(value: Any) -> str:
    suffix = re.search(r"(?<=[0-9])[af]$", text(value))
    return architecture(text(value)).name + (suffix[0] if suffix else "")


def environment(value: Any) -> dict[str, Template]:
    """No message here quotes a value, which may be a secret."""
    if not isinstance(value, dict):
        raise SweeperError("it is not a mapping. Write it as {NAME: value}.")
    for name, written in fields.mapping(value).items():
        if not name or "=" in name:
            without_value = re.sub("=.*", "=...", name, flags=re.DOTALL)
            raise SweeperError(f"'{without_value}' cannot name a variable.")
        if isinstance(written, list) or (isinstance(written, dict) and list(written.values()) != [None]):
            raise SweeperError(f"{name}: it is not one value. Put quotes round it.")
    return by_name(fields.template)(value)
