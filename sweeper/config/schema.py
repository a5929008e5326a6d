"""A validated campaign. Each key is declared here, once; docs/campaigns.md describes them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np

from sweeper.config import fields, nested, sections
from sweeper.config.axes import axis_values, scalar
from sweeper.config.fields import by_name, each, key, keys_of, text, whole
from sweeper.config.points import Rows, inline_points
from sweeper.config.sections import Build, Calls, Capture, Function, Geometry, Repeats, Search
from sweeper.config.template import Command, Template, Values
from sweeper.errors import SweeperError
from sweeper.model import Value, value_of
from sweeper.passes import METRICS, STATIC, SUMMARY, PassKind
from sweeper.space.expression import Expression, names_behind
from sweeper.space.space import Space, enumerate_space


@dataclass(frozen=True)
class Campaign:
    source: str  # the file, for messages
    resolved: Mapping[str, Any]  # composes to this campaign again, from anywhere
    file: str = ""  # where it was read from, as an absolute path
    points_file: str = ""  # where its points were read from, if they are not inline
    typed: tuple[str, ...] = ()  # the name, overrides and options that it was asked for by, for messages
    is_dictionary: bool = False  # it was given in Python
    hidden: tuple[str, ...] = ()  # the names under `env` whose values reach the program and nothing else
    task_gpus: int | None = None  # in a cluster's task: the most that any of its own points needs

    name: str = key(text, "", override="text")
    root: Path = key(Path, Path(), override="text")  # what relative paths start from

    params: Mapping[str, list[Value]] = key(by_name(axis_values), {}, override="sweeps")
    points: Rows = key(inline_points, [], override="text")
    derive: Mapping[str, Expression] = key(by_name(fields.expression), {}, override="texts")
    where: tuple[Expression, ...] = key(each(fields.expression), (), override="text")
    per: tuple[str, ...] = key(each(text), (), override="list")
    partition_by: tuple[str, ...] | None = key(each(text), None, override="list")

    command: Command = key(fields.command, Command(), override="text")
    function: Function | None = key(sections.function, None, override="text")
    prefix: Command = key(fields.command, Command(), override="text")
    env: Mapping[str, Template] = key(sections.environment, {}, override="texts")
    cwd: Template | None = key(fields.template, None, override="text")
    stdin: Template | None = key(fields.template, None, override="text")
    inputs: tuple[Template, ...] = key(each(fields.template), (), override="list")
    ignore: tuple[str, ...] = key(each(text), (), override="list")
    build: Build | None = key(sections.build, None, override="texts")
    host_build: Build | None = key(sections.build, None, override="texts")

    profiler: str = key(text, "auto")
    profiler_args: Mapping[str, tuple[str, ...] | Command] = key(sections.profiler_args, {}, override="texts")
    passes: tuple[PassKind, ...] = key(each(sections.pass_kind), (STATIC, SUMMARY, METRICS), override="list")
    metrics: tuple[str, ...] | None = key(each(text), None, override="list")
    optional_metrics: tuple[str, ...] = key(each(text), ())  # left out where the profiler or the chip lacks them
    kernels: re.Pattern[str] | Template | None = key(sections.kernels, None, override="pattern")
    calls: Calls = key(sections.calls, Calls())
    keep_reports: bool = key(fields.flag, False)
    profile_ranks: tuple[int, ...] | None = key(each(whole(0)), None, override="list")
    geometry: Mapping[str | None, Geometry] = key(sections.geometry, {})
    arch: str | None = key(sections.arch, None)
    sms: int | None = key(whole(1), None)

    capture: Mapping[str, Capture] = key(by_name(sections.capture), {}, override="patterns")
    check: tuple[Expression, ...] = key(each(fields.expression), (), override="text")
    fail_if: re.Pattern[str] | None = key(fields.pattern, None, override="pattern")
    observe: tuple[str, ...] = key(each(fields.one_of(sections.OBSERVED, "something to observe")), (), override="list")
    objective: tuple[str, ...] = key(sections.objectives, ("duration",), override="list")
    maximize: bool | tuple[str, ...] = key(sections.maximized, cast("bool | tuple[str, ...]", False), override="list")
    better: Mapping[str, str] = key(by_name(fields.one_of(sections.DIRECTIONS, "a direction")), {})
    baseline: Mapping[str, Value] = key(by_name(lambda value: cast("Value", value_of(scalar(value)))), {})

    gpus: int | Template = key(sections.gpus, cast("int | Template", 1))
    timeout: float | None = key(fields.positive, None)
    warmup: int = key(whole(0), 0)
    repeats: Repeats = key(sections.repeats, sections.repeats(1), short_for="mode")
    seed: int = key(whole(0), 0)
    search: Search | None = key(sections.search, None)
    label: str = key(text, "", override="text")
    retry: bool = key(fields.flag, False)
    shard: tuple[int, int] | None = key(sections.shard, None)
    executor: Mapping[str, Any] = key(fields.mapping, {}, short_for="name")  # each executor declares its own keys

    @cached_property
    def axes(self) -> list[dict[str, list[Value]]]:
        """The columns of `points`, which move together, and then each of `params`."""
        together = [{name: [row[name] for row in self.points] for name in self.points[0]}] if self.points else []
        return together + [{name: values} for name, values in self.params.items()]

    @property
    def parameters(self) -> list[str]:
        return [name for axis in self.axes for name in axis]

    @cached_property
    def derived_values(self) -> dict[str, Expression]:
        """The entries of `derive` that are known before a launch. Each follows those that it uses."""
        found: dict[str, Expression] = {}
        for name, expression in _in_order(self.derive).items():
            if expression.names <= {*self.parameters, *found}:
                found[name] = expression
        return found

    @cached_property
    def derived_metrics(self) -> dict[str, Expression]:
        """The entries of `derive` that need something measured."""
        return {name: each for name, each in _in_order(self.derive).items() if name not in self.derived_values}

    @cached_property
    def space(self) -> Space:
        axes = [{name: list(map(value_of, values)) for name, values in axis.items()} for axis in self.axes]
        return enumerate_space(axes, self.derived_values, self.where)

    @cached_property
    def values_with_braces(self) -> dict[str, list[str]]:
        """For each parameter and derived value, those of its texts that may have a placeholder."""
        columns = {name: values for axis in self.axes for name, values in axis.items()}
        texts = {name: nested.texts_with_braces(values) for name, values in columns.items()}
        return texts | {name: [rule.text] for name, rule in self.derived_values.items() if "{" in rule.text}

    def names_within_values(self, name: str) -> set[str]:
        """Return the other parameters and derived values whose placeholders are within the values of one."""
        names = {inner for text in self.values_with_braces.get(name, ()) for inner in nested.names_within(text)}
        return names & {*self.parameters, *self.derived_values} - {name}

    def names_behind(self, names: Iterable[str]) -> set[str]:
        """Return some placeholders' names, with all that their values are derived or filled from."""
        behind = set()
        unvisited = set(names)
        while unvisited:
            name = unvisited.pop()
            behind.add(name)
            derived_from = self.derived_values[name].names if name in self.derived_values else ()
            unvisited |= {*derived_from, *self.names_within_values(name)} - behind
        return behind

    @cached_property
    def profiling_placeholders(self) -> dict[str, frozenset[str]]:
        """The names in `kernels` and in each pass's `profiler_args`, for those of these keys that have any."""
        written: dict[str, object] = {f"profiler_args.{name}": args for name, args in self.profiler_args.items()}
        written["kernels"] = self.kernels
        return {key: value.names for key, value in written.items() if isinstance(value, Template | Command)}

    @property
    def optional_arguments(self) -> list[str]:
        """The values that `function` need not take, since they are derived or have another use."""
        parts = self.prefix, self.cwd, self.stdin, self.gpus, *self.env.values(), *self.inputs, *self.derive.values()
        names = {name for part in parts for name in getattr(part, "names", ())}
        names.update(*map(self.names_within_values, self.values_with_braces), *self.profiling_placeholders.values())
        return sorted({*self.derived_values, *names})

    def gpus_at(self, values: Values) -> int:
        if isinstance(self.gpus, int):
            return self.gpus
        if not re.fullmatch(r"[1-9][0-9]*", count := self.gpus.render(values)):
            raise SweeperError(f"gpus: '{self.gpus.text}' gives '{count}', which is not a whole number from 1 up.")
        return int(count)

    @cached_property
    def most_gpus(self) -> int:
        if isinstance(self.gpus, int):
            return self.gpus
        columns, names = self.space.columns(np.arange(len(self.space))), list(self.gpus.names)
        distinct = set(zip(*(columns[name] for name in names), strict=True)) or {()}
        return max(self.gpus_at(dict(zip(names, values, strict=True))) for values in distinct)

    @property
    def builds(self) -> list[Build]:
        return [build for build in (self.build, self.host_build) if build]

    @property
    def launches(self) -> bool:
        return any(kind.launches for kind in self.passes)

    @property
    def required_metrics(self) -> tuple[str, ...]:
        if self.metrics is not None:
            return self.metrics
        return () if self.optional_metrics else ("achieved_occupancy",)

    def is_maximised(self, objective: str) -> bool:
        return self.maximize if isinstance(self.maximize, bool) else objective in self.maximize

    @property
    def observed_metrics(self) -> set[str]:
        return {metric for name in self.observe for metric in sections.OBSERVED[name]}

    @cached_property
    def objective_needs(self) -> set[str]:
        """The measured metrics that the objectives are made of."""
        return names_behind(self.objective, self.derive) - {*self.parameters, *self.derive}


KEYS = keys_of(Campaign)


def _in_order(derive: Mapping[str, Expression]) -> dict[str, Expression]:
    ordered, left = {}, dict(derive)
    while left:
        ready = next((name for name, expression in left.items() if not expression.names & left.keys()), None)
        if ready is None:
            raise SweeperError(f"derive: {', '.join(left)} cannot be worked out, because of a circular reference.")
        ordered[ready] = left.pop(ready)
    return ordered
