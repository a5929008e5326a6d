"""`Campaign` declares every config key, once.

Reading a key, checking the names in it, renaming a parameter in it, overriding it and listing it in the manual all
follow from its declaration. `keys.py` explains the parts of one.
"""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np

from sweeper.config import (
    build_section,
    container_section,
    fields,
    hosts_section,
    kernels_section,
    nested_placeholders,
    readers,
    records_section,
    sections,
    service_section,
    verify_section,
)
from sweeper.config.axes import axis_values
from sweeper.config.build_section import Build
from sweeper.config.container_section import ContainerSection
from sweeper.config.fields import by_name, key, keys_of, list_of, text, whole
from sweeper.config.hosts_section import Host
from sweeper.config.kernels_section import FullNames, Kernels
from sweeper.config.keys import Holds, Key, Names, Syntax, Topic
from sweeper.config.points import Rows, inline_points
from sweeper.config.readers import Function
from sweeper.config.records_section import Records
from sweeper.config.sections import Calls, Capture, Geometry, Repeats, Search
from sweeper.config.service_section import Service
from sweeper.config.template import Command, Template, Values
from sweeper.config.verify_section import Verify
from sweeper.errors import SweeperError
from sweeper.model import NO_PROFILER, Value, value_of
from sweeper.passes import METRICS, STATIC, SUMMARY, PassKind
from sweeper.space.expression import Expression, names_behind
from sweeper.space.space import Space, enumerate_space

AUTO = "auto"  # the value of `profiler` with which sweeper chooses one
KEYS_OF_FUNCTIONS = ("function", "static")  # each names a Python function
_DEFAULT_METRIC = "achieved_occupancy"


@dataclass(frozen=True)
class Campaign:
    """A campaign is a validated config: which points there are, what to launch for each, and how to rank them."""

    # These fields are not keys. They say where the campaign came from.
    source: str  # the file, for messages
    resolved: Mapping[str, Any]  # composes to this campaign again, from anywhere
    file: str = ""  # where it was read from, as an absolute path
    points_file: str = ""  # where its points were read from, if they are not inline
    typed: tuple[str, ...] = ()  # the name, overrides and options that it was asked for by, for messages
    is_dictionary: bool = False  # it was given in Python
    hidden: tuple[str, ...] = ()  # the names under `env` whose values reach the program and nothing else
    task_gpus: int | None = None  # in a cluster's task: the most that any of its own points needs
    # On a host: the facts for the run's record that only the sending machine knows, such as the git commit.
    facts_from_home: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    params: Mapping[str, list[Value]] = key(
        by_name(axis_values),
        {},
        holds=Holds.VALUES_BY_PARAMETER,
        syntax=Syntax.SWEEPS,
        topic=Topic.POINTS,
        description="Each parameter lists its values, as in `[32, 64]`, `range(32, 129, 32)` or `pow2(32, 256)`. "
        "Every combination of them is a point.",
    )
    points: Rows = key(
        inline_points,
        [],
        holds=Holds.VALUES_BY_PARAMETER,
        syntax=Syntax.TEXT,
        topic=Topic.POINTS,
        description="These rows hold values that move together, inline or in a CSV file. "
        "Each row is combined with every combination of `params`.",
    )
    derive: Mapping[str, Expression] = key(
        by_name(fields.expression),
        {},
        holds=Holds.EXPRESSIONS,
        may_use=Names.OF_TABLE,
        syntax=Syntax.TEXTS,
        topic=Topic.POINTS,
        description="Each name is worked out from an expression. If that uses only parameters, the name can be a "
        "placeholder and is a column of the table. If it uses a metric, the name is a metric too.",
    )
    where: tuple[Expression, ...] = key(
        list_of(fields.expression),
        (),
        holds=Holds.EXPRESSIONS,
        may_use=Names.OF_BUILD,
        topic=Topic.POINTS,
        description="A point is left out unless it meets all these conditions. One that fails a condition on a static "
        "figure, such as `spill_bytes == 0`, is built, and is `invalid`.",
    )
    search: Search | None = key(
        sections.search,
        None,
        section=Search,
        holds=Holds.TEXT,
        syntax=Syntax.VALUE,
        instead_of_placeholder="Write the name of one store.",
        topic=Topic.POINTS,
        description="A search measures at most `budget` points of each problem, and chooses each from the results "
        "so far.",
    )

    command: Command = key(
        fields.command,
        Command(),
        holds=Holds.TEMPLATES,
        may_use=Names.AT_LAUNCH,
        topic=Topic.PROGRAM,
        description="This is the program with its arguments. It is a list of words, or a string that is split as a "
        "shell would split it. Nothing runs through a shell.",
    )
    function: Function | None = key(
        readers.function,
        None,
        syntax=Syntax.TEXT,
        topic=Topic.PROGRAM,
        description="This Python function, such as `bench.py:matmul`, is called in place of `command`.",
    )
    prefix: Command = key(
        fields.command,
        Command(),
        holds=Holds.TEMPLATES,
        may_use=Names.AT_LAUNCH,
        topic=Topic.PROGRAM,
        description="These words go before the profiler, as `mpirun -n 4` must.",
    )
    env: Mapping[str, Template] = key(
        readers.environment,
        {},
        holds=Holds.TEMPLATES,
        may_use=Names.AT_LAUNCH,
        syntax=Syntax.TEXTS,
        topic=Topic.PROGRAM,
        description="The program gets these environment variables. A value is hidden if it comes from the "
        "environment, or if its name marks it as a secret.",
    )
    cwd: Template | None = key(
        fields.template,
        None,
        default_text="`root`",
        holds=Holds.TEMPLATES,
        may_use=Names.AT_LAUNCH,
        topic=Topic.PROGRAM,
        description="The program runs in this folder.",
    )
    stdin: Template | None = key(
        fields.template,
        None,
        default_text="empty input",
        holds=Holds.TEMPLATES,
        may_use=Names.BEFORE_LAUNCH,
        topic=Topic.PROGRAM,
        description="This file is fed to the program as its standard input.",
    )
    build: Build | None = key(
        build_section.build,
        None,
        section=Build,
        holds=Holds.TEMPLATES,
        may_use=Names.BEFORE_LAUNCH,
        syntax=Syntax.TEXTS,
        topic=Topic.PROGRAM,
        description="This command, or list of commands, writes the program to `{binary}`. For make and CMake, write "
        "`{copy: FOLDER, run: STEPS, output: PROGRAM}`.",
    )
    host_build: Build | None = key(
        build_section.build,
        None,
        section=Build,
        holds=Holds.TEMPLATES,
        may_use=Names.BEFORE_LAUNCH,
        syntax=Syntax.TEXTS,
        topic=Topic.PROGRAM,
        description="This takes the place of `build` for launches where there is no GPU or no CUDA compiler.",
    )
    service: Service | None = key(
        service_section.service,
        None,
        section=Service,
        holds=Holds.TEMPLATES,
        may_use=Names.AT_LAUNCH,
        syntax=Syntax.VALUE,
        topic=Topic.PROGRAM,
        description="This process, such as a server, runs beside the launches. It starts once for all the points that "
        "share its command.",
    )
    container: ContainerSection | None = key(
        container_section.container,
        None,
        section=ContainerSection,
        short_for="image",
        holds=Holds.TEXT,
        syntax=Syntax.VALUE,
        instead_of_placeholder="One run has one image. To compare images, run once for each, with a label of its own.",
        topic=Topic.PROGRAM,
        description="The builds, the program and the profiler run in this image, with Docker, Podman or Apptainer.",
    )
    root: Path = key(
        Path,
        Path(),
        default_text="the file's folder, or else the current one",
        holds=Holds.TEXT,
        instead_of_placeholder="For a folder that differs from point to point, use cwd.",
        topic=Topic.PROGRAM,
        description="Relative paths start from this folder, in overrides too.",
    )

    profiler: str = key(
        text,
        AUTO,
        topic=Topic.PROFILING,
        description="This tool measures the launches. `auto` takes the best that works on the GPU at hand, and `none` "
        "takes only the wall time.",
    )
    passes: tuple[PassKind, ...] = key(
        list_of(readers.pass_kind),
        (STATIC, SUMMARY, METRICS),
        default_text="`[static, summary, metrics]`",
        syntax=Syntax.LIST,
        topic=Topic.PROFILING,
        description="Each point goes through these passes. The choices are `static`, `plain`, `summary`, `trace` and "
        "`metrics`.",
    )
    metrics: tuple[str, ...] | None = key(
        list_of(text),
        None,
        default_text=f"`[{_DEFAULT_METRIC}]`",
        syntax=Syntax.LIST,
        topic=Topic.PROFILING,
        description="The metrics pass collects these counters. An entry may name a group of them, such as `memory`, "
        "or a section of ncu, such as `SpeedOfLight`.",
    )
    optional_metrics: tuple[str, ...] = key(
        list_of(text),
        (),
        topic=Topic.PROFILING,
        description="These counters are collected too, but are left out with a warning where the profiler or the chip "
        "lacks them.",
    )
    kernels: Kernels | None = key(
        kernels_section.kernels,
        None,
        default_text="all",
        section=FullNames,
        holds=Holds.TEMPLATES,
        syntax=Syntax.PATTERN,
        topic=Topic.PROFILING,
        description="A kernel is measured only if this regular expression matches its whole bare name, as `add` does "
        "for `void ns::add<2>(float*)`. To choose among templates or lambdas, write `{full: REGEX}`.",
    )
    calls: Calls = key(
        sections.calls,
        Calls(),
        default_text=f"`{{count: {Calls().count}}}`",
        section=Calls,
        topic=Topic.PROFILING,
        description="`skip` and `count` choose the calls of each kernel that the metrics pass measures. `warmup` "
        "leaves a kernel's first calls out of its times too.",
    )
    profile_from_start: bool = key(
        fields.flag,
        True,
        topic=Topic.PROFILING,
        description="If this is false, every profiler measures only between the program's own calls of "
        "`cudaProfilerStart` and `cudaProfilerStop`.",
    )
    profiler_args: Mapping[str, tuple[str, ...] | Command] = key(
        readers.profiler_args,
        {},
        holds=Holds.TEMPLATES,
        syntax=Syntax.TEXTS,
        topic=Topic.PROFILING,
        description="The profiler gets these options of its own in the pass `summary`, `metrics` or `trace`, and the "
        "sanitizer under the name of its tool. One that sweeper also sets replaces sweeper's.",
    )
    keep_reports: bool = key(
        fields.flag,
        False,
        topic=Topic.PROFILING,
        description="If this is true, the profilers' own report files are kept, and `run` prints where they are.",
    )
    profile_ranks: tuple[int, ...] | None = key(
        list_of(whole(0)),
        None,
        default_text="all",
        syntax=Syntax.LIST,
        topic=Topic.PROFILING,
        description="Of a launch with several ranks, only these are profiled.",
    )
    observe: tuple[str, ...] = key(
        list_of(fields.one_of(sections.OBSERVED, "something to observe")),
        (),
        syntax=Syntax.LIST,
        topic=Topic.PROFILING,
        description="With `[energy]`, the GPU's energy, power, clock and temperature are read from NVML.",
    )

    static: Function | None = key(
        readers.function,
        None,
        syntax=Syntax.TEXT,
        topic=Topic.OCCUPANCY,
        description="This Python function, such as `bench.py:compile`, only compiles the kernels of `function`, by "
        "`sweeper.compile_triton`. The static pass calls it with the parameters that it names.",
    )
    geometry: Mapping[str | None, Geometry] = key(
        sections.geometry,
        {},
        section=Geometry,
        holds=Holds.EXPRESSIONS,
        syntax=Syntax.VALUE,
        instead_of_placeholder="Give each kernel's geometry under its own name, or leave out the name and use kernels.",
        topic=Topic.OCCUPANCY,
        description="The expressions `grid`, `block` and `shared` give a kernel's shape, from which the static pass "
        "predicts its occupancy. For several kernels, put them under each kernel's name.",
    )
    arch: str | None = key(
        readers.arch,
        None,
        default_text="the local GPU's, or else `sm_80`",
        topic=Topic.OCCUPANCY,
        description="This architecture fills `{arch}`, and occupancy is predicted for it. With `static`, a run that "
        "launches needs it to be that of its GPU.",
    )
    sms: int | None = key(
        whole(1),
        None,
        default_text="the local GPU's",
        topic=Topic.OCCUPANCY,
        description="The number of waves is worked out for this many SMs.",
    )

    capture: Mapping[str, Capture] = key(
        by_name(sections.capture),
        {},
        section=Capture,
        holds=Holds.PATTERNS,
        syntax=Syntax.PATTERNS,
        topic=Topic.OUTPUT,
        description="Each name has a regular expression, whose match in the program's output becomes a metric.",
    )
    records: Records | None = key(
        records_section.records,
        None,
        section=Records,
        holds=Holds.TEMPLATES,
        may_use=Names.AT_LAUNCH,
        syntax=Syntax.VALUE,
        topic=Topic.OUTPUT,
        description="The program prints or writes a table, and each of its rows becomes a row of the results.",
    )
    check: tuple[Expression, ...] = key(
        list_of(fields.expression),
        (),
        holds=Holds.EXPRESSIONS,
        may_use=Names.OF_OUTPUT,
        topic=Topic.OUTPUT,
        description="A point is `wrong` if it fails one of these conditions on its parameters and captured numbers.",
    )
    fail_if: re.Pattern[str] | None = key(
        fields.pattern,
        None,
        holds=Holds.PATTERNS,
        topic=Topic.OUTPUT,
        description="A point is `wrong` if its output matches this regular expression.",
    )
    invalid_if: re.Pattern[str] | None = key(
        fields.pattern_with_text,
        None,
        holds=Holds.PATTERNS,
        topic=Topic.OUTPUT,
        description="A point is `invalid`, and no failure, if its output matches this regular expression.",
    )

    verify: Verify | None = key(
        verify_section.verify,
        None,
        section=Verify,
        holds=Holds.TEMPLATES,
        may_use=Names.AT_LAUNCH,
        syntax=Syntax.VALUE,
        topic=Topic.CORRECTNESS,
        description="A point is `wrong` if what it writes or returns differs from a reference point's answer, or from "
        "an expected file.",
    )
    sanitize: tuple[PassKind, ...] = key(
        list_of(readers.sanitizer),
        (),
        syntax=Syntax.LIST,
        topic=Topic.CORRECTNESS,
        description="Each winner must pass these tools of compute-sanitizer. The choices are `memcheck`, `racecheck`, "
        "`initcheck` and `synccheck`.",
    )

    objective: tuple[str, ...] = key(
        readers.objectives,
        ("duration",),
        default_text="`duration`",
        holds=Holds.COLUMN_NAMES,
        topic=Topic.RANKING,
        description="This metric decides which point is the best. It may be a list of several.",
    )
    maximize: bool | tuple[str, ...] = key(
        readers.maximized,
        cast("bool | tuple[str, ...]", False),
        syntax=Syntax.LIST,
        topic=Topic.RANKING,
        description="If this is true, a higher objective is better. With several objectives, it may list those that "
        "are maximised.",
    )
    per: tuple[str, ...] = key(
        list_of(text),
        (),
        holds=Holds.PARAMETER_NAMES,
        topic=Topic.RANKING,
        description="These parameters define the problem, and each problem gets its own best point.",
    )
    better: Mapping[str, str] = key(
        by_name(fields.one_of(sections.DIRECTIONS, "a direction")),
        {},
        topic=Topic.RANKING,
        description="For each metric named here, this says whether `higher` or `lower` is better.",
    )
    baseline: Mapping[str, Value] = key(
        by_name(readers.parameter_value),
        {},
        holds=Holds.VALUES_BY_PARAMETER,
        topic=Topic.RANKING,
        description="The other points are measured against the points that have these values.",
    )

    repeats: Repeats = key(
        sections.repeats,
        sections.repeats(1),
        default_text="`1`",
        section=Repeats,
        short_for="mode",
        topic=Topic.LAUNCHES,
        description="Each point is timed this many times. With `auto`, it is repeated until the 95% interval of its "
        "objective is narrow enough. With `race`, only those that could still be the best are repeated.",
    )
    cutoff: float | None = key(
        readers.cutoff,
        None,
        default_text="no limit",
        topic=Topic.LAUNCHES,
        description="A timed launch is ended once it has run this many times as long as those of its problem's best "
        "point.",
    )
    warmup: int = key(
        whole(0),
        0,
        topic=Topic.LAUNCHES,
        description="This many unmeasured launches come before a point's first measured one.",
    )
    seed: int = key(whole(0), 0, topic=Topic.LAUNCHES, description="This seeds the order of the launches.")
    timeout: float | None = key(
        fields.positive,
        None,
        default_text="no limit",
        topic=Topic.LAUNCHES,
        description="After this many seconds, a launch is ended with its whole process tree.",
    )
    gpus: int | Template = key(
        readers.gpus,
        cast("int | Template", 1),
        holds=Holds.TEMPLATES,
        syntax=Syntax.VALUE,
        topic=Topic.LAUNCHES,
        description='Each launch gets this many GPUs. It may be a placeholder, such as `"{ngpu}"`.',
    )
    retry: bool = key(
        fields.flag,
        False,
        topic=Topic.LAUNCHES,
        description="If this is true, the points that failed, timed out or were wrong are launched again.",
    )

    name: str = key(
        text,
        "",
        default_text="the file's name, or else the program's",
        holds=Holds.TEXT,
        instead_of_placeholder="One folder holds all the points, so leave it out.",
        topic=Topic.STORE,
        description="The results go to the folder of this name under `outputs/`.",
    )
    label: str = key(
        text,
        "",
        holds=Holds.TEXT,
        instead_of_placeholder="A label names the whole run, and each row has its parameters already, so leave it out.",
        topic=Topic.STORE,
        description="This names the run in the store's history. Under a new label, everything is measured afresh.",
    )
    inputs: tuple[Template, ...] = key(
        list_of(fields.template),
        (),
        holds=Holds.TEMPLATES,
        may_use=Names.BEFORE_LAUNCH,
        syntax=Syntax.LIST,
        topic=Topic.STORE,
        description="The results depend on the files that match these globs, besides those that a launch is seen to "
        "read.",
    )
    ignore: tuple[str, ...] = key(
        list_of(text),
        (),
        holds=Holds.TEXT,
        syntax=Syntax.LIST,
        instead_of_placeholder="Write * in its place.",
        topic=Topic.STORE,
        description="The results do not depend on the files that match these globs, or on the variables of these "
        "names.",
    )
    partition_by: tuple[str, ...] | None = key(
        list_of(text),
        None,
        default_text="the leading parameters, up to 64 partitions",
        holds=Holds.PARAMETER_NAMES,
        topic=Topic.STORE,
        description="The store has a folder for each combination of these parameters. They are fixed when it is made.",
    )

    hosts: tuple[Host, ...] = key(
        hosts_section.hosts,
        (),
        section=Host,
        holds=Holds.TEXT,
        syntax=Syntax.LIST,
        instead_of_placeholder="Each host measures every point, so list the hosts themselves.",
        topic=Topic.CLUSTERS,
        description="The campaign runs on each of these machines, through your `ssh`, and the results come home to "
        "one store. An entry is a name, or a mapping with the keys below.",
    )
    executor: Mapping[str, Any] = key(
        fields.mapping,  # each executor declares and reads its own keys
        {},
        default_text="`local`",
        holds=Holds.TEXT,
        syntax=Syntax.VALUE,
        short_for="name",
        instead_of_placeholder="A job has many points. For its GPUs, use the key gpus; otherwise run once for each "
        "value.",
        topic=Topic.CLUSTERS,
        description="This says where the launches run: `local`, or a scheduler such as `slurm`. In a mapping, `name` "
        "says that, and the other keys are the scheduler's.",
    )
    shard: tuple[int, int] | None = key(
        readers.shard,
        None,
        topic=Topic.CLUSTERS,
        description="With `I/N`, the points are split into N shares by their hash, and only share I is measured. The "
        "first share is 0. Points that share a `service` stay together.",
    )

    @cached_property
    def axes(self) -> list[dict[str, list[Value]]]:
        """Return one axis for the columns of `points`, which move together, and then one for each of `params`."""
        axes = [{name: values} for name, values in self.params.items()]
        if not self.points:
            return axes
        columns = {name: [row[name] for row in self.points] for name in self.points[0]}
        return [columns, *axes]

    @property
    def parameters(self) -> list[str]:
        return [name for axis in self.axes for name in axis]

    @property
    def written_columns(self) -> dict[str, list[Value]]:
        """Return each parameter's values, as they were spelt."""
        return {name: values for axis in self.axes for name, values in axis.items()}

    @cached_property
    def derived_values(self) -> dict[str, Expression]:
        """Return the entries of `derive` that are known before a launch. Each follows those that it uses."""
        derived: dict[str, Expression] = {}
        for name, expression in _in_order_of_use(self.derive).items():
            if expression.names <= {*self.parameters, *derived}:
                derived[name] = expression
        return derived

    @cached_property
    def derived_metrics(self) -> dict[str, Expression]:
        """Return the entries of `derive` that need something measured. Each follows those that it uses."""
        ordered = _in_order_of_use(self.derive)
        return {name: expression for name, expression in ordered.items() if name not in self.derived_values}

    @property
    def value_names(self) -> list[str]:
        """Return the names that have a value at every point: the parameters, and then the derived values."""
        return [*self.parameters, *self.derived_values]

    @cached_property
    def space(self) -> Space:
        axes = [{name: list(map(value_of, values)) for name, values in axis.items()} for axis in self.axes]
        return enumerate_space(axes, self.derived_values, self.value_conditions)

    @cached_property
    def value_conditions(self) -> tuple[Expression, ...]:
        """Return the conditions under `where` that a point's own values settle."""
        return tuple(condition for condition in self.where if condition.names <= set(self.value_names))

    @cached_property
    def static_conditions(self) -> tuple[Expression, ...]:
        """Return the conditions under `where` that need a figure of the static pass."""
        return tuple(condition for condition in self.where if condition not in self.value_conditions)

    @property
    def reference_values(self) -> Mapping[str, Value]:
        """Return the values of `verify.against`, of which there are none if no point is a reference."""
        return self.verify.against if self.verify and self.launches else {}

    @property
    def has_final_stage(self) -> bool:
        """Return whether some launches are chosen by the ranking of all the points."""
        return bool(self.sanitize or self.cutoff or self.repeats.is_race)

    @property
    def needs_winners(self) -> bool:
        """Return whether a run must know its winners, for its final stage or for their baselines in a search."""
        return self.has_final_stage or bool(self.search and self.baseline)

    @property
    def has_static_limits(self) -> bool:
        """Return whether the static pass may rule a point out, by its geometry or by what its kernels use."""
        return bool(self.geometry) or self.is_limited_by_kernels

    @property
    def is_limited_by_kernels(self) -> bool:
        """Return whether what a point's kernels use may rule it out. Every point then has a static result."""
        return bool(self.static or self.static_conditions)

    def names_used_by(self, key_name: str) -> dict[str, frozenset[str]]:
        """Return the names in a key's templates and expressions, by their place, such as `cwd` or `env.PATH`."""
        names: dict[str, frozenset[str]] = {}
        for place, part in _templates_and_expressions(key_name, getattr(self, fields.field_name(key_name))):
            names[place] = names.get(place, frozenset()) | part.names
        return names

    @property
    def placeholders(self) -> set[str]:
        """Return the names of the placeholders in all the keys that hold templates."""
        names: set[str] = set()
        for key_name in keys_holding(Holds.TEMPLATES):
            names.update(*self.names_used_by(key_name).values())
        return names

    @cached_property
    def profiling_placeholders(self) -> dict[str, frozenset[str]]:
        """Return the names in `kernels` and in each pass's `profiler_args`, for those of them that have any."""
        return self.names_used_by("profiler_args") | self.names_used_by("kernels")

    @cached_property
    def values_with_braces(self) -> dict[str, list[str]]:
        """Return, for each parameter and derived value, those of its texts that may have a placeholder."""
        texts = {name: nested_placeholders.texts_with_braces(values) for name, values in self.written_columns.items()}
        for name, expression in self.derived_values.items():
            if "{" in expression.text:
                texts[name] = [expression.text]
        return texts

    def names_within_values(self, name: str) -> set[str]:
        """Return the other parameters and derived values whose placeholders are within the values of one."""
        names: set[str] = set()
        for value in self.values_with_braces.get(name, ()):
            names |= nested_placeholders.names_within(value)
        return names.intersection(self.value_names) - {name}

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

    @property
    def optional_arguments(self) -> list[str]:
        """Return the values that `function` need not take, since they are derived or have another use."""
        names = {*self.derived_values, *self.placeholders}
        names.update(*(expression.names for expression in self.derive.values()))
        names.update(*map(self.names_within_values, self.values_with_braces))
        return sorted(names)

    def gpus_at(self, values: Values) -> int:
        """Return how many GPUs a launch of the point with these values needs."""
        if isinstance(self.gpus, int):
            return self.gpus
        count = self.gpus.render(values)
        if not re.fullmatch(r"[1-9][0-9]*", count):
            raise SweeperError(f"gpus: '{self.gpus.text}' gives '{count}', which is not a whole number from 1 up.")
        return int(count)

    @cached_property
    def most_gpus(self) -> int:
        """Return the most GPUs that any point needs."""
        if isinstance(self.gpus, int):
            return self.gpus
        columns = self.space.columns(np.arange(len(self.space)))
        names = list(self.gpus.names)
        if not names:
            return self.gpus_at({})
        combinations = set(zip(*(columns[name] for name in names), strict=True))
        return max(self.gpus_at(dict(zip(names, values, strict=True))) for values in combinations)

    @property
    def functions(self) -> dict[str, Function]:
        """Return the Python functions that the campaign names, by their keys."""
        return {name: getattr(self, name) for name in KEYS_OF_FUNCTIONS if getattr(self, name)}

    @property
    def builds(self) -> list[Build]:
        return [build for build in (self.build, self.host_build) if build]

    @property
    def launches(self) -> bool:
        """Return whether any of the passes launches the program."""
        return any(kind.launches for kind in self.passes)

    @property
    def required_metrics(self) -> tuple[str, ...]:
        if self.metrics is not None:
            return self.metrics
        return () if self.optional_metrics else (_DEFAULT_METRIC,)

    def is_maximised(self, objective: str) -> bool:
        return self.maximize if isinstance(self.maximize, bool) else objective in self.maximize

    @property
    def may_have_profiler(self) -> bool:
        """Return whether a profiler may measure the launches. A service's client gets none unless one is named."""
        if self.profiler == AUTO:
            return not self.service
        return self.profiler != NO_PROFILER

    @property
    def observed_metrics(self) -> set[str]:
        return {metric for name in self.observe for metric in sections.OBSERVED[name]}

    @cached_property
    def objective_needs(self) -> set[str]:
        """Return the measured metrics that the objectives are made of."""
        return names_behind(self.objective, self.derive) - {*self.parameters, *self.derive}


KEYS = keys_of(Campaign)


def keys_holding(*contents: Holds) -> dict[str, Key]:
    """Return the campaign's keys that hold one of these things, by name."""
    return {name: declaration for name, declaration in KEYS.items() if declaration.holds in contents}


def _templates_and_expressions(place: str, value: Any) -> Iterator[tuple[str, Template | Expression]]:
    """Yield each template and expression within a key's value, with its place for a message."""
    if isinstance(value, Template | Expression):
        yield place, value
    elif isinstance(value, Mapping):
        for name, entry in value.items():
            yield from _templates_and_expressions(place if name is None else f"{place}.{name}", entry)
    elif isinstance(value, tuple | list):
        for entry in value:
            yield from _templates_and_expressions(place, entry)
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            yield from _templates_and_expressions(place, getattr(value, field.name))


def _in_order_of_use(derive: Mapping[str, Expression]) -> dict[str, Expression]:
    """Return the entries of `derive`, each after those that it uses."""
    ordered = {}
    waiting = dict(derive)
    while waiting:
        ready = next((name for name, expression in waiting.items() if expression.names.isdisjoint(waiting)), None)
        if ready is None:
            raise SweeperError(f"derive: {', '.join(waiting)} cannot be worked out, because of a circular reference.")
        ordered[ready] = waiting.pop(ready)
    return ordered
