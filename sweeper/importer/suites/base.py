"""What a suite's file holds."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sweeper.model import Sample, Verdict, as_text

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


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def date_of(text: Any) -> datetime | None:
    try:
        return datetime.fromisoformat(str(text).replace("/", "-", 2).replace("Z", "+00:00"))
    except ValueError:
        return None
