"""What a suite's file holds."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sweeper.model import Goal, Sample, Verdict, as_text

BENCHMARK = "benchmark"  # the parameter that tells a suite's benchmarks apart


@dataclass(frozen=True)
class Case:
    """One repeat of one point."""

    parameters: Mapping[str, str]
    samples: Sequence[Sample]  # each is of one call, since a tool calls a quick kernel more often
    verdict: Verdict = field(default_factory=Verdict)


@dataclass(frozen=True)
class Suite:
    tool: str
    cases: Sequence[Case]
    date: datetime | None = None
    machine: Mapping[str, Any] = field(default_factory=dict)
    goal: Goal = field(default_factory=Goal)


def as_parameters(axes: Mapping[str, Any], **own: str) -> dict[str, str]:
    """'Elements{io}' becomes Elements, and 'Block Size' Block_Size."""
    found = dict(own)
    for axis, value in axes.items():
        name = re.sub(r"\W+", "_", re.sub(r"\{\w*\}$", "", axis)).strip("_")
        name = name if name.isidentifier() else f"axis_{name}"
        while name.lower() in map(str.lower, found):
            name += "_"
        found[name] = as_text(value)
    return found


def number_in(value: Any) -> float | None:
    """Return a JSON value as a finite number, also if it is quoted. Return None for anything else."""
    if type(value) not in (int, float, str):
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def time_in(value: Any) -> float | None:
    """Return a JSON value as a time, or None if it is no measurement. Nothing takes no time, or less."""
    number = number_in(value)
    return number if number is not None and number > 0 else None


def no_time(key: str, value: Any) -> Verdict:
    """Return the verdict on a case whose time or objective is no measurement."""
    return Verdict("failed", f"its {key} is {json.dumps(value)[:80]}, which is no measurement")


def is_true(value: Any) -> bool:
    """Return a JSON truth value, also if it is quoted."""
    return bool(value) and str(value).lower() not in ("false", "0")


def numbered(name: str, number: int) -> str:
    """Return the name of one of several benchmarks that share theirs. They count from 1, and the first keeps it."""
    return name if number == 1 else f"{name}#{number}"


def date_of(text: Any) -> datetime | None:
    try:
        return datetime.fromisoformat(str(text).replace("/", "-", 2).replace("Z", "+00:00"))
    except ValueError:
        return None
