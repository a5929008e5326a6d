"""These specs say what a pass asks of every point, and how its launches are read.

A spec is stored as JSON in the column `options`, so the names of its fields are part of the store's format.
"""

import dataclasses
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from sweeper.answers.tally import Tolerance
from sweeper.config import fields, records_section, sections
from sweeper.config.records_section import Records
from sweeper.config.sections import Calls, Capture, Geometry
from sweeper.profilers.vocabulary.kernel_choice import KernelChoice
from sweeper.space.expression import Expression


def as_options(settings: Mapping[str, Any]) -> str:
    """Return settings as the JSON that is stored. Those that are empty are left out."""
    return json.dumps({name: value for name, value in settings.items() if value}, sort_keys=True)


def _settings_of(spec: Any) -> dict[str, Any]:
    """Return each field of a dataclass in the form that a campaign would write it in."""
    return {spec_field.name: _as_written(getattr(spec, spec_field.name)) for spec_field in dataclasses.fields(spec)}


def _as_written(value: Any) -> Any:
    """Return one field of a spec in the form that a campaign would write it in."""
    if isinstance(value, Expression):
        return value.text
    if isinstance(value, re.Pattern):
        return value.pattern
    if isinstance(value, Capture):
        return _capture_as_written(value)
    if isinstance(value, Records | KernelChoice):
        return value.as_written()
    if isinstance(value, Calls):
        return [value.skip, value.count]
    if isinstance(value, Geometry):
        return _settings_of(value)
    if isinstance(value, Mapping):
        if None in value:  # a geometry for all kernels is written with no kernel's name
            return _as_written(value[None])
        return {name: _as_written(member) for name, member in value.items()}
    if isinstance(value, tuple):
        return [_as_written(member) for member in value]
    return value


def _capture_as_written(capture: Capture) -> str | dict[str, Any]:
    if capture == Capture(capture.pattern):  # every row repeats its options, so the usual case is kept short
        return capture.pattern.pattern
    decimal = sections.name_of_decimal_mark(capture.decimal)
    return {"pattern": capture.pattern.pattern, "take": capture.take, "decimal": decimal}


@dataclass(frozen=True)
class ReadingSpec:
    """A reading's spec says how a launch's output and calls become numbers and a verdict.

    After a change to it, the stored launches are read again and nothing is launched.
    """

    capture: Mapping[str, Capture] = field(default_factory=dict)
    check: tuple[Expression, ...] = ()
    # With a point's parameters, these fix every derived value that the checks use.
    derive: Mapping[str, Expression] = field(default_factory=dict)
    fail_if: re.Pattern[str] | None = None
    invalid_if: re.Pattern[str] | None = None
    required: tuple[str, ...] = ()  # what must have been printed or returned, for a check or the objective
    returned: tuple[str, ...] = ()  # the names that a function is expected to return
    of_function: bool = False
    keeps_numbers: bool = False  # of a point's passes, this is the one that printed numbers are stored from
    warmup_calls: int = 0
    timeline: bool = False  # the campaign uses a metric that is worked out from the times of all calls
    records: Records | None = None

    @property
    def settings(self) -> dict[str, Any]:
        return _settings_of(self)

    @property
    def reads_output(self) -> bool:
        return bool(self.capture or self.check or self.fail_if or self.invalid_if or self.of_function or self.records)

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> "ReadingSpec":
        """Return the spec that stored settings describe. Those that are not about reading are passed over."""
        return cls(
            capture=fields.by_name(sections.capture)(settings.get("capture") or {}),
            check=fields.list_of(fields.expression)(settings.get("check") or []),
            derive=fields.by_name(fields.expression)(settings.get("derive") or {}),
            fail_if=fields.pattern(settings["fail_if"]) if settings.get("fail_if") else None,
            invalid_if=fields.pattern(settings["invalid_if"]) if settings.get("invalid_if") else None,
            required=tuple(settings.get("required") or ()),
            returned=tuple(settings.get("returned") or ()),
            of_function=bool(settings.get("of_function")),
            keeps_numbers=bool(settings.get("keeps_numbers")),
            warmup_calls=settings.get("warmup_calls") or 0,
            timeline=bool(settings.get("timeline")),
            records=records_section.records(settings["records"]) if settings.get("records") else None,
        )


READING_SETTINGS = tuple(spec_field.name for spec_field in dataclasses.fields(ReadingSpec))
SETTINGS_OF_CALLS = ("warmup_calls", "timeline")  # the reading's settings that need each call, and not the output
TOLERANCE = "tolerance"  # the setting that a verified launch has


@dataclass(frozen=True)
class PassSpec:
    """A pass's spec holds what the pass adds to each point's launch.

    A launch is reused only if it had the same settings, apart from those under `reading`.
    """

    label: str = ""
    warmup: int = 0  # launches
    observe: tuple[str, ...] = ()
    kernels: KernelChoice | None = None
    only_in_range: bool = False  # nothing counts outside the program's cudaProfilerStart and cudaProfilerStop
    ranks: tuple[int, ...] = ()  # the ranks that are profiled; by default, all are
    args: tuple[str, ...] = ()  # the user's own options for the profiler
    calls: Calls | None = None  # the calls that counters are read for
    keep_reports: bool = False
    metrics: tuple[str, ...] = ()  # the requests that stand for metrics of other names
    tolerance: Tolerance | None = None  # the answers of its launches are verified within this
    reading: ReadingSpec = field(default_factory=ReadingSpec)

    @cached_property
    def options(self) -> str:
        """Return the stored JSON, in which the reading's settings stand beside the launch's."""
        launch_settings = _settings_of(self)
        del launch_settings["reading"]
        return as_options({**launch_settings, **self.reading.settings})


@dataclass(frozen=True)
class StaticSpec:
    """The static pass is given this spec, besides a point's values and its program."""

    geometry: Mapping[str | None, Geometry] = field(default_factory=dict)  # by kernel; None stands for all
    # With a point's parameters, these fix every number of the geometry, and what the conditions use.
    derive: Mapping[str, Expression] = field(default_factory=dict)
    kernels: KernelChoice | None = None
    sms: int | None = None
    where: tuple[Expression, ...] = ()  # the conditions on its figures
    function: str | None = None  # that compiles the kernels, as FILE:NAME; its results depend on what it reads

    @cached_property
    def options(self) -> str:
        """Return the stored JSON."""
        return as_options(_settings_of(self))
