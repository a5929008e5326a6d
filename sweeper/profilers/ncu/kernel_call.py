"""This module holds one call of a kernel as ncu describes it, whichever page or file that came from."""

import re
from dataclasses import dataclass, field

from sweeper.errors import SweeperError
from sweeper.gpu import sass
from sweeper.model import RowKind
from sweeper.passes import METRICS, SUMMARY
from sweeper.profilers.ncu.advice import Advice, excess_in
from sweeper.profilers.parsing.logged_launch import LoggedLaunch
from sweeper.profilers.parsing.sums import CallSums, Extremes
from sweeper.profilers.parsing.units import base_unit, in_base
from sweeper.profilers.timeline.call_table import WITHIN, Subject
from sweeper.profilers.vocabulary.kernel_names import shape_of
from sweeper.text.numbers import Numbers

DURATION = re.compile(r"gpu__time_duration\.(sum|avg)|Duration")
CALL_TIME = re.compile(rf"{DURATION.pattern}|gpu__time_duration\.max")  # also that of a call which was only counted
# Metrics that start so describe the call or the machine. They need no counter, and the raw page always has them.
NOT_COUNTERS = ("device__", "launch__", "numa__", "nvlink__", "c2clink__", "profiler__")
_KNOWN_WITHOUT_REPLAY = (*NOT_COUNTERS, "gpu__time_duration", *sass.SIGNS_OF_DEBUG_BUILD)

_NO_VALUE = re.compile(r"(\(!\) *)?(n/a|-?nan|-?inf|no data)?", re.IGNORECASE)
_TOTAL_AND_INSTANCES = re.compile(r"(?P<total>.*[0-9]) [({].*[)}]")
_LABEL_AND_NAME = re.compile(r".* \((?P<name>\w+__[\w.]+)\)$")  # as --print-metric-name label-name prints them
_SOURCE_COUNTERS = ("Branch Efficiency", "smsp__sass_average_branch_targets_threads_uniform.pct")  # one of the section
_SHAPE_OF_A_FAILED_CALL = "(0,0,0)x(0,0,0)"


@dataclass(slots=True)
class Figure:
    """A figure is a metric's value for one call, or its mean and extremes over several."""

    mean: float
    extremes: Extremes | None = None

    def in_base_unit(self, factor: float) -> "Figure":
        mean = in_base(self.mean, factor)
        if self.extremes is None:
            return Figure(mean)
        low, high = (None if extreme is None else in_base(extreme, factor) for extreme in self.extremes)
        return Figure(mean, extremes=(low, high))


@dataclass
class Place:
    """A place says where one call comes among the others. ncu tells of no starts, but only of their order."""

    order: int = 0
    stream: str | None = None
    ranges: list[str] = field(default_factory=list)  # the NVTX ranges round it, from the outermost in
    duration: float | None = None  # its own, in seconds, where it is summed with calls that took other times


@dataclass
class KernelCall:
    """This gathers what ncu says of one call of a kernel, or of `count` like calls that have been summed."""

    name: str
    shape: str | None = None
    capability: str = ""  # the GPU's compute capability, as it was printed
    count: int = 1
    values: dict[tuple[str, str], Figure | str] = field(default_factory=dict)  # by the metric's label and base unit
    advice: list[Advice] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)  # one for each call, or none on the per-kernel summary page

    @property
    def seconds(self) -> float | None:
        """Return how long the call took, if ncu timed it."""
        return self._first_figure(CALL_TIME)

    @property
    def whole_shape(self) -> str | None:
        """Return the grid and the block, from the metrics if the call's own line did not give them."""
        return self.shape or shape_of(self._sizes("grid"), self._sizes("block"))

    def read_cells(self, label: str, unit: str, cells: list[str], numbers: Numbers, *, section: str = "") -> None:
        """Keep a metric from its cells, which are one value, or else a minimum, a maximum and an average."""
        cells = [cell for cell in cells if cell]
        if not cells:
            self.set_value(label, unit, "", section=section)
            return
        *extremes, mean = [number_in(cell, numbers) for cell in cells]
        value: Figure | str
        if mean is None:
            value = cells[-1]
        elif len(extremes) == 2:
            value = Figure(mean, extremes=(extremes[0], extremes[1]))
        else:
            value = Figure(mean)
        self.set_value(label, unit, value, section=section)

    def set_value(self, label: str, unit: str, value: Figure | str, *, section: str = "") -> None:
        """Keep a metric's value, given in the unit that was printed. A label that is taken gets its section's name."""
        factor, base = base_unit(unit)
        label = _metric_name(label)
        if isinstance(value, Figure):
            if DURATION.fullmatch(label) and value.mean and base != "s":
                raise SweeperError(f"{label} has no unit of time. Put back the units that ncu printed.")
            value = value.in_base_unit(factor)
        if (label, base) in self.values:
            label = f"{section}: {label}"
        self.values[label, base] = value

    def read_excess_from_advice(self) -> None:
        """Keep the shares of wasted memory accesses as metrics. The details page has them only within its advice.

        ncu's rules speak of any excess at all. So if they ran on the source counters and are silent, there is none.
        """
        were_rules_applied = bool(self.advice) and any(label in _SOURCE_COUNTERS for label, _ in self.values)
        for metric, percent in excess_in(self.advice).items():
            if percent is not None and (percent or were_rules_applied):
                self.values[metric, "%"] = Figure(percent)

    def add_to(self, launch: LoggedLaunch) -> None:
        """Add the single calls and the metrics to a launch."""
        subject = self._subject()
        if subject.shape == _SHAPE_OF_A_FAILED_CALL:
            return
        sums = launch.sums(SUMMARY)  # until `with_its_pass` has seen all the launch's metrics
        self._add_single_calls(sums, subject)
        self._add_metrics(sums, subject)

    def _add_single_calls(self, sums: CallSums, subject: Subject) -> None:
        mean_duration = self._first_figure(DURATION)
        if mean_duration is None:
            return
        for place in self.places:
            duration = mean_duration if place.duration is None else place.duration
            sums.calls.add(subject, duration, stream=place.stream, within=WITHIN.join(place.ranges), order=place.order)

    def _add_metrics(self, sums: CallSums, subject: Subject) -> None:
        call_time = self.seconds
        for (label, unit), value in self.values.items():
            if isinstance(value, Figure):
                mean = value.mean or 0.0  # so that -0.0 is stored as 0.0
                sums.add(subject, label, unit, mean, count=self.count, extremes=value.extremes, duration=call_time)
            elif not _NO_VALUE.fullmatch(value):
                sums.add_word(subject, label, value, self.count)
            elif value:
                sums.add_missing(subject, label, value)

    def _subject(self) -> Subject:
        """Return the kernel with its shape and its GPU. The metrics give what the call's own line did not."""
        device = self.values.get(("device__attribute_display_name", ""))
        return Subject(
            kind=RowKind.KERNEL,
            name=self.name,
            shape=self.whole_shape,
            device=device if isinstance(device, str) else None,
            arch=self._arch(),
        )

    def _sizes(self, grid_or_block: str) -> list[int | None]:
        return [self._whole_number(f"launch__{grid_or_block}_dim_{axis}") for axis in "xyz"]

    def _arch(self) -> str | None:
        """Return the GPU's architecture, such as sm_86, if the call says what it is."""
        if re.fullmatch(r"[7-9]|1[0-2]", self.capability):  # a spreadsheet saves 8.0 as 8
            return f"sm_{self.capability}0"
        digits = re.sub(r"\D", "", self.capability)
        if digits:
            return f"sm_{digits}"
        major = self._whole_number("device__attribute_compute_capability_major")
        minor = self._whole_number("device__attribute_compute_capability_minor")
        return f"sm_{major}{minor}" if major else None

    def _whole_number(self, label: str) -> int | None:
        value = self.values.get((label, ""))
        return int(value.mean) if isinstance(value, Figure) else None

    def _first_figure(self, label_pattern: re.Pattern[str]) -> float | None:
        for (label, _), value in self.values.items():
            if label_pattern.fullmatch(label) and isinstance(value, Figure):
                return value.mean
        return None


def number_in(cell: str, numbers: Numbers) -> float | None:
    """Return a cell's number, or None if it has none. A total may be followed by the values of its instances."""
    with_instances = _TOTAL_AND_INSTANCES.fullmatch(cell)
    if with_instances:
        cell = with_instances["total"]
    # On the raw page a scaled value has six decimals after a point, whatever the locale.
    ignores_locale = re.fullmatch(r"[0-9]+\.[0-9]{6}", cell)
    return numbers.read(cell, is_evidence=not ignores_locale)


def _metric_name(label: str) -> str:
    """Return a metric's own name if it was printed, in the lower case that editing may have lost, or else its label."""
    name = _LABEL_AND_NAME.sub(r"\g<name>", label)
    return name.lower() if "__" in name.partition(".")[0] else name


def with_its_pass(launch: LoggedLaunch) -> LoggedLaunch:
    """Return a launch as a metrics pass if it collected any counter, since its kernels were then replayed."""
    sums = launch.passes.get(SUMMARY)
    if sums and any(not name.startswith(_KNOWN_WITHOUT_REPLAY) for name in sums.metrics()):
        launch.passes = {METRICS: sums}
    return launch
