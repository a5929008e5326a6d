"""These are the values, enums and frozen records that every layer shares."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import TYPE_CHECKING, Any

from sweeper.passes import PassKind

if TYPE_CHECKING:
    import pandas as pd

Value = int | float | bool | str  # of a parameter
Details = Mapping[str, Mapping[str, Sequence[Any]]]  # for each side table, its columns

CPU = "cpu"  # the device of a launch with no GPU
NO_PROFILER = "none"
IMPORTED = "imported"  # the `revision` and `options` of rows that came from a user's own logs

# In a process that calls a function at many points, these NVTX ranges mark each point and what it wants measured.
POINT_RANGE = "sweeper-point"
REGION_RANGE = "sweeper-region"
BENCH_RANGE = "sweeper-bench"  # with the number of a `bench` and of one of its timed calls, within a region of its own

TOTAL_TIME = "total_time"  # an objective: the time of all the calls of a point's kernels
TIME_PER_CALL = "time_per_call"  # an objective: the time of one call, or of one turn of a loop
TIME_OBJECTIVES = (TOTAL_TIME, TIME_PER_CALL)  # the two things that `duration` can mean


class TextEnum(str, Enum):
    """A member of this enum is its own text wherever it is compared, printed or stored, as in Python 3.11's StrEnum."""

    def __str__(self) -> str:
        return str.__str__(self)

    def __format__(self, specification: str) -> str:
        return str.__format__(self, specification)


class Status(TextEnum):
    """A status says how a launch ended. Its text is the `status` column of the store."""

    OK = "ok"
    FAILED = "failed"  # the program, its build or its profiler ended with an error
    TIMEOUT = "timeout"
    WRONG = "wrong"  # the program ended well, but its output fails a check
    INVALID = "invalid"  # the point cannot be launched on this GPU, or a condition of the campaign rules it out
    CUT = "cut"  # `cutoff` ended the launch, since it was far slower than the best


WITHOUT_FAULT = (Status.OK, Status.INVALID, Status.CUT)  # any other status is a failure


class RowKind(TextEnum):
    """A row's kind says what was measured. Its text is the `kind` column of the store."""

    KERNEL = "kernel"
    MEMCPY = "memcpy"
    MEMSET = "memset"
    API = "api"  # a function of CUDA's runtime or driver
    OPENACC = "openacc"
    NVTX = "nvtx"  # a range that the program marked
    PROCESS = "process"  # the launch as a whole
    LINE = "line"  # one of the lines that the program printed
    RECORD = "record"  # a row of the program's own table, whose keys are in `shape`


class Flag(TextEnum):
    """A flag warns that a row's numbers may mislead. The `flags` column has their texts, with commas between them."""

    # These are worked out whenever a table is made.
    MISSING_KERNEL = "missing_kernel"
    MISSING_LINE = "missing_line"
    HIDDEN_GRAPHS = "hidden_graphs"
    ONLY_WARMUP = "only_warmup"
    FEWER_KERNELS = "fewer_kernels"
    ZERO_TIME = "zero_time"
    CALLS_DIFFER = "calls_differ"
    STALE = "stale"
    SAME_CODE = "same_code"
    OUTLIER = "outlier"
    MIXED_SHAPES = "mixed_shapes"
    FAILED_REFERENCE = "failed_reference"

    # These are raised by a launch, and stored with its rows.
    THROTTLED = "throttled"
    SHARED_GPU = "shared_gpu"
    DISPLAY = "display"
    INTERPRETED = "interpreted"
    SLOW_FIRST_CALLS = "slow_first_calls"
    CALLS_CAPPED = "calls_capped"
    INCOMPLETE = "incomplete"
    PARTIAL_TRACE = "partial_trace"
    NO_ENERGY = "no_energy"
    MISSING_CAPTURE = "missing_capture"
    PROGRAM_FAILED = "program_failed"


class AsTyped(str):
    """This is a parameter's text as the user typed it, such as 1.10 or True, which also knows its value."""

    value: Value

    def __new__(cls, text: str, value: Value = "") -> "AsTyped":
        typed = super().__new__(cls, text)
        typed.value = value
        return typed


def value_of(written: Any) -> Any:
    """Return the value that an `AsTyped` stands for, or any other value as it is."""
    return written.value if isinstance(written, AsTyped) else written


def fits_a_float(value: Value | None) -> bool:
    """Return whether a value survives being stored as a float. Past 2 ** 53, a whole number may not."""
    return not isinstance(value, int) or float(value) == value


def as_text(value: Value) -> str:
    """Return a parameter's value as a program receives it."""
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(value)


def as_texts(values: Sequence[Value]) -> list[str]:
    """Return `as_text` of each of many values."""
    has_truth_values = bool in set(map(type, values))
    return list(map(as_text if has_truth_values else str, values))  # `str` gives the same for the rest, more quickly


@dataclass(frozen=True, slots=True)
class Point:
    """A point is one combination of the parameters' values. `values` holds its derived values too."""

    values: Mapping[str, Value | None]
    id: str
    key: str  # of its launch's spec


@dataclass(frozen=True, slots=True)
class Sample:
    """A sample is one metric of one kernel, or of another kind of row, over the calls within one launch."""

    kind: RowKind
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
    def single(
        cls, kind: RowKind, name: str, metric: str, unit: str, value: float, *, shape: str | None = None
    ) -> "Sample":
        """Return the sample of something that was measured once."""
        return cls(kind, name, metric, unit=unit, count=1, mean=value, min=value, max=value, shape=shape)


class Scope(Enum):
    """A scope says how far a profiler's complaint reaches."""

    REQUEST = "the campaign asks for something that cannot work"
    MACHINE = "this profiler can do nothing here"
    COUNTERS = "no point will get counters here; timing may work"
    LAUNCH = "this launch's numbers cannot be trusted"
    PARTIAL = "the recording lacks calls, so none of it counts; a failure of the program would explain that"
    UNKNOWN = "an error that sweeper does not know, so whatever was measured may be incomplete"
    PROGRAM = "the program failed; what was measured before that is valid"
    EMPTY = "explains a lack of results, and means nothing beside them"
    WARNING = "the results are valid but incomplete"


@dataclass(frozen=True)
class Diagnosis:
    """A diagnosis says why a profiler could not measure something, and what the user can do about it."""

    cause: str
    remedy: str
    scope: Scope
    clears_profiler: bool = False  # the profiler has shown that it works, so another would find no more
    lacks_calls: bool = False  # whatever the scope, the recording is known to lack calls

    @property
    def is_of_partial_trace(self) -> bool:
        return self.lacks_calls or self.scope is Scope.PARTIAL

    @property
    def flags(self) -> tuple[Flag, ...]:
        """Return the flags of a launch whose measurements are kept in spite of this."""
        flag = Flag.PROGRAM_FAILED if self.scope is Scope.PROGRAM else Flag.INCOMPLETE
        return (flag, Flag.PARTIAL_TRACE) if self.is_of_partial_trace else (flag,)

    def __str__(self) -> str:
        return f"{self.cause}. {self.remedy}".strip()


@dataclass(frozen=True)
class Profile:
    """A profile is what a profiler reported about one launch of a program."""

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
    """A pass is one way of measuring each point. Rows count towards it if their pass, profiler and options match."""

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
    """A verdict says how a launch ended, and why in one line."""

    status: Status = Status.OK
    message: str | None = None
    flags: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Result:
    """A result is all that one launch gave. It is stored whole or not at all."""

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
        """Return whether the launch failed in a pass without which its point has no result."""
        return self.verdict.status != Status.OK and self.pass_.kind.is_essential


@dataclass(frozen=True)
class Goal:
    """A goal is what a campaign says about ranking and comparing its results."""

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
    verifies: bool = False
    reference: Mapping[str, Value] = field(default_factory=dict)  # the values of `verify.against`
    sanitize: Sequence[str] = ()  # the passes that each winner must go through
    cutoff: float | None = None
    race_repeats: int | None = None  # the repeats below this number choose a race's winner, and the later ones time it

    @property
    def objectives(self) -> dict[str, bool]:
        """Return every objective, the leading one first, with whether it is maximised."""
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
