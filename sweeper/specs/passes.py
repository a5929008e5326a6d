"""What a pass asks of every point, and how its launches are read. Their JSON is a row's `options`."""

import dataclasses
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from sweeper.config import fields, sections
from sweeper.config.sections import Calls, Capture, Geometry
from sweeper.space.expression import Expression


def as_options(settings: Mapping[str, Any]) -> str:
    """Return settings as they are stored. Those that are empty are left out."""
    return json.dumps({name: value for name, value in settings.items() if value}, sort_keys=True)


def _plain(value: Any) -> Any:
    """Return a field of a spec in the form that a campaign would write it in."""
    if isinstance(value, Expression):
        return value.text
    if isinstance(value, re.Pattern):
        return value.pattern
    if isinstance(value, Capture):
        if value == Capture(value.pattern):  # every row repeats its options, so the usual case is kept short
            return value.pattern.pattern
        mark = next((name for name, mark in sections.DECIMALS.items() if mark == value.decimal), None)
        return {"pattern": value.pattern.pattern, "take": value.take, "decimal": mark}
    if isinstance(value, Calls):
        return [value.skip, value.count]
    if isinstance(value, Geometry):
        return {part.name: _plain(getattr(value, part.name)) for part in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return _plain(value[None]) if None in value else {name: _plain(item) for name, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, tuple) else value


@dataclass(frozen=True)
class ReadingSpec:
    """How a launch's output and calls become numbers and a verdict. A change reads again, and launches nothing."""

    capture: Mapping[str, Capture] = field(default_factory=dict)
    check: tuple[Expression, ...] = ()
    # With a point's parameters, these fix every derived value that the checks use.
    derive: Mapping[str, Expression] = field(default_factory=dict)
    fail_if: re.Pattern[str] | None = None
    required: tuple[str, ...] = ()  # what must have been printed or returned, for a check or the objective
    returned: tuple[str, ...] = ()  # the names that a function is expected to return
    of_function: bool = False
    keeps_numbers: bool = False  # of a point's passes, this is the one that printed numbers are stored from
    warmup_calls: int = 0
    timeline: bool = False

    @property
    def settings(self) -> dict[str, Any]:
        return {part.name: _plain(getattr(self, part.name)) for part in dataclasses.fields(self)}

    @property
    def reads_output(self) -> bool:
        return bool(self.capture or self.check or self.fail_if or self.of_function)

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> "ReadingSpec":
        return cls(
            capture=fields.by_name(sections.capture)(settings.get("capture") or {}),
            check=fields.each(fields.expression)(settings.get("check") or []),
            derive=fields.by_name(fields.expression)(settings.get("derive") or {}),
            fail_if=fields.pattern(settings["fail_if"]) if settings.get("fail_if") else None,
            required=tuple(settings.get("required") or ()),
            returned=tuple(settings.get("returned") or ()),
            of_function=bool(settings.get("of_function")),
            keeps_numbers=bool(settings.get("keeps_numbers")),
            warmup_calls=settings.get("warmup_calls") or 0,
            timeline=bool(settings.get("timeline")),
        )


READING_SETTINGS = tuple(part.name for part in dataclasses.fields(ReadingSpec))
SETTINGS_OF_CALLS = ("warmup_calls", "timeline")  # the reading's settings that need each call, and not the output


@dataclass(frozen=True)
class PassSpec:
    """What a pass adds to each point's launch. A launch with other settings is never reused."""

    label: str = ""
    warmup: int = 0
    observe: tuple[str, ...] = ()
    kernels: re.Pattern[str] | None = None
    ranks: tuple[int, ...] = ()  # that are profiled; by default, all
    args: tuple[str, ...] = ()  # the user's own options for the profiler
    calls: Calls | None = None  # that counters are read for
    keep_reports: bool = False
    metrics: tuple[str, ...] = ()  # the requests that stand for metrics of other names
    reading: ReadingSpec = field(default_factory=ReadingSpec)

    @cached_property
    def options(self) -> str:
        of_launch = {
            part.name: _plain(getattr(self, part.name)) for part in dataclasses.fields(self) if part.name != "reading"
        }
        return as_options({**of_launch, **self.reading.settings})


@dataclass(frozen=True)
class StaticSpec:
    """What the static pass is given, besides a point's values and its program."""

    geometry: Mapping[str | None, Geometry] = field(default_factory=dict)  # by kernel
    # With a point's parameters, these fix every number of the geometry.
    derive: Mapping[str, Expression] = field(default_factory=dict)
    kernels: re.Pattern[str] | None = None
    sms: int | None = None

    @cached_property
    def options(self) -> str:
        return as_options({part.name: _plain(getattr(self, part.name)) for part in dataclasses.fields(self)})
