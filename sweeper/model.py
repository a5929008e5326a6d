"""The frozen records that every layer shares."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import TYPE_CHECKING, Any

from sweeper.passes import PassKind

if TYPE_CHECKING:
    import pandas as pd

Value = int | float | bool | str
Details = Mapping[str, Mapping[str, Sequence[Any]]]  # for each side table, its columns

CPU = "cpu"  # the device of a launch with no GPU
NO_PROFILER = "none"
LINE = "line"  # the `kind` of a row for one of the lines that a program printed
POINT_RANGE, REGION_RANGE = "sweeper-point", "sweeper-region"  # NVTX ranges, in a process that has many points
IMPORTED = "imported"  # the `revision` and `options` of rows that came from a user's own logs
MPI_LAUNCHERS = {"mpirun", "mpiexec", "orterun", "prterun", "srun", "jsrun", "aprun", "ibrun"}
LAUNCHERS = {*MPI_LAUNCHERS, "torchrun", "deepspeed", "horovodrun"}  # that start several processes side by side
STALE = "stale"  # the flag of a result that the latest run left out
TOTAL_TIME = "total_time"  # an objective: the time of all the calls of a point's kernels
TIME_PER_CALL = "time_per_call"  # an objective: the time of one call, or of one turn of a loop
TIME_OBJECTIVES = (TOTAL_TIME, TIME_PER_CALL)  # the two things that `duration` can mean


class AsTyped(str):
    """A parameter's value whose spelling a program must get as it was typed: 1.10, 100.0 or True."""

    value: Value

    def __new__(cls, text: str, value: Value = "") -> "AsTyped":
        typed = super().__new__(cls, text)
        typed.value = value
        return typed


def value_of(written: Any) -> Any:
    return written.value if isinstance(written, AsTyped) else written


def fits_a_float(value: Value | None) -> bool:
    """Past 2 ** 53, a whole number may become its neighbour."""
    return not isinstance(value, int) or float(value) == value


def as_text(value: Value) -> str:
    """A parameter's value as a program receives it."""
    return "true" if value is True else "false" if value is False else str(value)


def as_texts(values: Sequence[Value]) -> list[str]:
    """Return `as_text` of each of many values."""
    return list(map(as_text if bool in set(map(type, values)) else str, values))


def digest(*parts: str, length: int = 16) -> str:
    return hashlib.sha256("\0".join(parts).encode("utf-8", "surrogateescape")).hexdigest()[:length]


def digests(texts: Iterable[str]) -> list[str]:
    """Return `digest` of each of many texts."""
    sha256 = hashlib.sha256
    return [sha256(text.encode("utf-8", "surrogateescape")).hexdigest()[:16] for text in texts]


def point_id(values: Mapping[str, Value | None]) -> str:
    """Part of the store's format: the same whatever the parameters' order, and for 2 and 2.0."""
    return digest(*[identity(name, values[name]) for name in sorted(values)])


def point_ids(columns: Mapping[str, Sequence[Value]], size: int) -> list[str]:
    """Return `point_id` of each of many points."""
    shares = []
    for name in sorted(columns):
        if set(map(type, columns[name])) <= {int, str}:
            shares.append([f"{name}={value}" for value in columns[name]])
        else:
            shares.append([identity(name, value) for value in columns[name]])
    return digests(map("\0".join, zip(*shares, strict=True))) if shares else [digest()] * size


def identity(name: str, value: Value | None) -> str:
    """One parameter's share of a `point_id`."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return name if value is None else f"{name}={as_text(value)}"


@dataclass(frozen=True, slots=True)
class Point:
    """One combination of parameters. `values` holds the derived values too."""

    values: Mapping[str, Value | None]
    id: str
    key: str  # of its launch's spec


@dataclass(frozen=True, slots=True)
class Sample:
    """One metric of one kernel (or copy, call, range or process) over the calls within one launch."""

    kind: str
    name: str
    metric: str | None
    native_metric: str | None = None
    unit: str | None = None
    count: int | None = None
    mean: float | None = None
    min: float | None = None
    max: float | None = None
    text: str | None = None
    shape: str | None = None
    device: str | None = None
    arch: str | None = None
    rank: int | None = None
    problem: str | None = None  # why there is no value

    @classmethod
    def single(cls, kind: str, name: str, metric: str, unit: str, value: float) -> "Sample":
        return cls(kind, name, metric, None, unit, 1, value, value, value)


class Scope(Enum):
    """How far a profiler's complaint reaches."""

    REQUEST = "the campaign asks for something that cannot work"
    MACHINE = "this profiler can do nothing here"
    COUNTERS = "no point will get counters here; timing may work"
    LAUNCH = "this launch's numbers cannot be trusted"
    UNKNOWN = "an error that sweeper does not know, so whatever was measured may be incomplete"
    PROGRAM = "the program failed; what was measured before that is valid"
    EMPTY = "explains a lack of results, and means nothing beside them"
    WARNING = "the results are valid but incomplete"


@dataclass(frozen=True)
class Diagnosis:
    cause: str
    remedy: str
    scope: Scope

    def __str__(self) -> str:
        return f"{self.cause}. {self.remedy}".strip()


@dataclass(frozen=True)
class Profile:
    """What a profiler reported about one run of a program."""

    profiler: str
    kind: PassKind
    samples: tuple[Sample, ...]
    diagnosis: Diagnosis | None = None
    command: str | None = None
    pid: str | None = None
    rank: int | None = None
    details: Details = field(default_factory=dict)
    process: int | None = None  # from 0, where one file tells of several that ran side by side
    part: int | None = None  # which of its points, where a process has many
    in_region: bool = False  # of that point
    calls: "pd.DataFrame | None" = field(default=None, compare=False)  # where the tool tells of each


@dataclass(frozen=True)
class Pass:
    """One way of measuring each point. Rows count towards it when their pass, profiler and options match."""

    kind: PassKind
    profiler: str
    options: str = ""
    repeats: int = 1
    metrics: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.kind.name

    def __str__(self) -> str:
        return self.name if self.profiler == NO_PROFILER else f"{self.name} ({self.profiler})"


@dataclass(frozen=True, slots=True)
class Verdict:
    """Whether a launch was ok, failed, timed out, was wrong or was invalid, and why in one line."""

    status: str = "ok"
    message: str | None = None
    flags: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Result:
    """The outcome of one launch. It is stored whole or not at all."""

    point: Point
    launch_id: str
    started: float
    pass_: Pass
    samples: tuple[Sample, ...]
    repeat: int = 0
    verdict: Verdict = Verdict()
    device: str | None = None
    gpu_uuid: str | None = None
    arch: str | None = None
    details: Details = field(default_factory=dict)
    loaded: tuple[str, ...] = ()  # the ids of the sets of what it depended on

    @property
    def revision(self) -> str:
        """Return what was measured: the spec's key, and after dots the sets of what else the launch depended on."""
        return ".".join((self.point.key, *self.loaded))

    @property
    def ends_point(self) -> bool:
        return self.verdict.status != "ok" and self.pass_.kind.is_essential


@dataclass(frozen=True)
class Goal:
    """What a campaign says about reading its results."""

    objective: str = "duration"
    maximize: bool = False
    per: Sequence[str] = ()
    derive: Mapping[str, str] = field(default_factory=dict)  # each after those that it uses
    derived_metrics: Sequence[str] = ()
    baseline: Mapping[str, Value] = field(default_factory=dict)
    built_with: Sequence[str] = ()  # the parameters that reach the build
    scales_with: str | None = None  # the baseline's parameter, if it counts GPUs or ranks
    warmup_calls: int = 0
    others: Mapping[str, bool] = field(default_factory=dict)  # further objectives, and whether each is maximised
    higher_is_better: Mapping[str, bool] = field(default_factory=dict)  # for the metrics that the campaign says it of

    @property
    def objectives(self) -> dict[str, bool]:
        return {self.objective: self.maximize, **self.others}

    @property
    def leaves_time_open(self) -> bool:
        """Return whether it ranks by `duration`, without saying if that is of all calls or of one."""
        return "duration" in self.objectives

    def for_metric(self, metric: str | None) -> "tuple[Goal, str | None]":
        """Return the goal and the metric to compare runs by. None is the objective, as one of TIME_OBJECTIVES is."""
        if metric in TIME_OBJECTIVES:
            return replace(self, objective=metric, maximize=False, others={}), None
        return self, metric

    def with_time_as(self, meaning: str) -> "Goal":
        """Return the goal with one of TIME_OBJECTIVES in place of the kernel time that it has."""
        objectives = {
            meaning if name in ("duration", *TIME_OBJECTIVES) else name: maximize
            for name, maximize in self.objectives.items()
        }
        first = next(iter(objectives))
        return replace(self, objective=first, maximize=objectives.pop(first), others=objectives)
