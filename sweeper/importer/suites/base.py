"""This module has the records that the reader of a suite's file returns, and the functions that readers share."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sweeper.model import Goal, RowKind, Sample, Status, Verdict, as_text

BENCHMARK = "benchmark"  # the parameter that tells a suite's benchmarks apart
PROBLEM_SIZE = "problem_size"  # the parameter that tells a tuner's problems apart

_MAX_QUOTED_CHARACTERS = 80  # of a value in a message, which is meant to fit on a line

# The json module reads NaN and Infinity, but older releases of Google Benchmark wrote them as C prints them.
_NOT_FINITE_AS_IN_C = re.compile(r'(?<=": )-?(?:nan|inf)(?=\s*[,}])')

JsonObject = dict[str, Any]


@dataclass(frozen=True)
class Case:
    """A case is one repeat of one point, as a suite reports it."""

    parameters: Mapping[str, str]
    samples: Sequence[Sample]  # each is of one call, since a tool calls a quick kernel more often
    verdict: Verdict = field(default_factory=Verdict)


@dataclass(frozen=True)
class Suite:
    """A suite is all that one file of a benchmark suite or a tuner holds."""

    tool: str  # it becomes the `profiler` of the rows
    cases: Sequence[Case]
    date: datetime | None = None
    machine: Mapping[str, Any] = field(default_factory=dict)
    goal: Goal = field(default_factory=Goal)


def first_object(text: str) -> JsonObject:
    """Return the JSON object that a text starts with. Whatever the program printed after it is ignored."""
    document, _end = json.JSONDecoder().raw_decode(_NOT_FINITE_AS_IN_C.sub("NaN", text.lstrip()))
    return dict(document)


def sample_of_one_call(
    kind: RowKind,
    name: str,
    *,
    metric: str,
    native_metric: str,
    unit: str,
    mean: float,
    extremes: tuple[float | None, float | None],
) -> Sample:
    """Return a sample that counts as one call, however many calls the tool has averaged."""
    least, most = extremes
    return Sample(kind, name, metric, native_metric=native_metric, unit=unit, count=1, mean=mean, min=least, max=most)


def as_parameters(axes: Mapping[str, Any], leading: Mapping[str, str]) -> dict[str, str]:
    """Return the `leading` parameters, and then each axis under a name that is a distinct identifier.

    For example, 'Elements{io}' becomes Elements, and 'Block Size' becomes Block_Size.
    """
    parameters = dict(leading)
    for axis, value in axes.items():
        without_tag = re.sub(r"\{\w*\}$", "", axis)
        name = re.sub(r"\W+", "_", without_tag).strip("_")
        if not name.isidentifier():
            name = f"axis_{name}"
        while name.lower() in map(str.lower, parameters):
            name += "_"
        parameters[name] = as_text(value)
    return parameters


def number_in(value: Any) -> float | None:
    """Return a JSON value as a finite number, also if it is quoted. Return None for anything else."""
    if type(value) not in (int, float, str):  # `isinstance` would take true for a number
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def time_in(value: Any) -> float | None:
    """Return a JSON value as a time. Return None unless it is above 0, since it is then no measurement."""
    number = number_in(value)
    return number if number is not None and number > 0 else None


def no_measurement(key: str, value: Any) -> Verdict:
    """Return the verdict on a case whose time or objective is no measurement."""
    return Verdict(Status.FAILED, f"its {key} is {quoted(value)}, which is no measurement")


def quoted(value: Any) -> str:
    """Return a value as JSON writes it, cut to fit in a message."""
    return json.dumps(value)[:_MAX_QUOTED_CHARACTERS]


def is_true(value: Any) -> bool:
    """Return a JSON truth value, also if it is quoted."""
    return bool(value) and str(value).lower() not in ("false", "0")


def numbered(name: str, number: int) -> str:
    """Return the name of one of several benchmarks that share theirs. They count from 1, and the first keeps it."""
    return name if number == 1 else f"{name}#{number}"


def date_of(text: Any) -> datetime | None:
    """Return the date and time in a text such as "2020-01-31 10:00:00" or "2020/01/31-10:00:00", if it is one."""
    try:
        return datetime.fromisoformat(str(text).replace("/", "-", 2).replace("Z", "+00:00"))
    except ValueError:
        return None
