"""A piece of work has some terms that come from the results of other points, and so are in no spec."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sweeper.measure.answer_file import Reference
from sweeper.passes import PassKind


@dataclass(frozen=True)
class Terms:
    """These are the terms on which a point's launches are made."""

    reference: Reference | None = None  # what its answers are compared with, unless that is an expected file
    cutoff_seconds: Mapping[PassKind, float] = field(default_factory=dict)  # each is below the timeout
    device: str | None = None  # where a profiler found it to run, for a launch that has none to ask


NO_TERMS = Terms()
