"""One kernel call as ncu describes it, whichever page or file it came from."""

import re
from dataclasses import dataclass, field

from sweeper.errors import SweeperError
from sweeper.passes import METRICS, SUMMARY
from sweeper.profilers.calls import WITHIN, Subject
from sweeper.profilers.names import shape_of
from sweeper.profilers.ncu.advice import Advice
from sweeper.profilers.sums import LoggedRun
from sweeper.profilers.units import base_unit, in_base
from sweeper.text.numbers import Numbers

_MISSING = re.compile(r"(\(!\) *)?(n/a|-?nan|-?inf|no data)?", re.IGNORECASE)
DURATION = re.compile(r"gpu__time_duration\.(sum|avg)|Duration")
CALL_TIME = re.compile(rf"{DURATION.pattern}|gpu__time_duration\.max")  # also that of a call which was only counted
_UNSHAPED = "(0,0,0)x(0,0,0)"
_NOT_A_COUNTER = re.compile(r"launch__|device__|profiler__|numa__|nvlink__|c2clink__|gpu__time_duration")


@dataclass
class Place:
    """Of one call."""

    order: int = 0
    stream: str | None = None
    ranges: list[str] = field(default_factory=list)  # NVTX, from the outermost in
    duration: float | None = None


def ranges_in(cell: str) -> list[str]:
    """From a CSV's cell such as: 71 "<default domain>:solve:none:none" "CCCL:thrust::sort:none:none" """
    return re.findall(r'"(?:[0-9]+:)?[^:"]*:(.*?):(?:none|\w*(?i:int|float|double)[0-9]*):', cell)


@dataclass
class Call:
    """Or, on the per-kernel summary page, `count` calls."""

    name: str
    shape: str | None = None
    capability: str = ""
    count: int = 1
    values: dict[tuple[str, str], tuple[float | None, ...] | str] = field(default_factory=dict)
    advice: list[Advice] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)  # none on the summary page

    @staticmethod
    def number(cell: str, numbers: Numbers) -> float | None:
        if total := re.fullmatch(r"(.*[0-9]) [({].*[)}]", cell):  # and then its instances
            cell = total[1]
        # On the raw page a scaled value has six decimals after a point, whatever the locale.
        return numbers.read(cell, telling=not re.fullmatch(r"[0-9]+\.[0-9]{6}", cell))

    def read(self, section: str, label: str, unit: str, cells: list[str], numbers: Numbers) -> None:
        """`cells` are one value; or a minimum, a maximum and an average."""
        cells = [cell for cell in cells if cell] or [""]
        values = tuple(self.number(cell, numbers) for cell in cells)
        self.set(section, label, unit, cells[-1] if values[-1] is None else values)

    def set(self, section: str, label: str, unit: str, value: tuple[float | None, ...] | str) -> None:
        factor, base = base_unit(unit)
        label = re.sub(r".* \((\w+__[\w.]+)\)$", r"\1", label)  # --print-metric-name label-name gives both
        label = label.lower() if "__" in label.partition(".")[0] else label
        if isinstance(value, tuple):
            if DURATION.fullmatch(label) and value[-1] and base != "s":
                raise SweeperError(f"{label} has no unit of time. Put back the units that ncu printed.")
            value = tuple(None if each is None else in_base(float(each), factor) for each in value)
        self.values[f"{section}: {label}" if (label, base) in self.values else label, base] = value

    def _whole(self, label: str) -> int | None:
        found = self.values.get((label, ""))
        return int(found[-1] or 0) if isinstance(found, tuple) else None

    def _call_time(self) -> float | None:
        for (label, _), value in self.values.items():
            if CALL_TIME.fullmatch(label) and isinstance(value, tuple):
                return value[-1]
        return None

    def add_to(self, run: LoggedRun) -> None:
        shape = self.shape or shape_of(
            *([self._whole(f"launch__{w}_dim_{a}") for a in "xyz"] for w in ("grid", "block"))
        )
        if shape == _UNSHAPED:  # a launch that failed
            return
        major, minor = (self._whole(f"device__attribute_compute_capability_{part}") for part in ("major", "minor"))
        capability = re.sub(r"\D", "", self.capability) or (f"{major}{minor}" if major else "")
        if re.fullmatch(r"[7-9]|1[0-2]", self.capability):  # a spreadsheet saves 8.0 as 8
            capability += "0"
        device = self.values.get(("device__attribute_display_name", ""))
        subject = Subject(
            "kernel",
            self.name,
            shape,
            device if isinstance(device, str) else None,
            (capability and f"sm_{capability}") or None,
        )
        for each in self.advice:
            each.add_to(run, self.name)
        sums = run.sums(SUMMARY)
        times = [v[-1] for (label, _), v in self.values.items() if DURATION.fullmatch(label) and isinstance(v, tuple)]
        for place in self.places if times else ():
            duration = (times[0] or 0.0) if place.duration is None else place.duration
            sums.calls.add(subject, duration, None, place.stream, WITHIN.join(place.ranges), place.order)
        call_time = self._call_time()
        for (label, unit), value in self.values.items():
            if isinstance(value, tuple):
                extremes = (value[0], value[1]) if len(value) == 3 else None
                sums.add(
                    subject, label, unit, value[-1] or 0.0, count=self.count, extremes=extremes, duration=call_time
                )
            elif not _MISSING.fullmatch(value):
                sums.add_word(subject, label, value, self.count)
            elif value:
                sums.add_missing(subject, label, value)


def classified(run: LoggedRun) -> LoggedRun:
    """A run that collected counters replayed its kernels, which makes it a metrics pass."""
    if (sums := run.passes.get(SUMMARY)) and any(not _NOT_A_COUNTER.match(name) for name in sums.metrics()):
        run.passes = {METRICS: sums}
    return run
