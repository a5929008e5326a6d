"""This module defines what sweeper and the process that calls a function (host.py) say to each other.

sweeper hands the process a `Job`. The process answers with events, each on a line of its own output, so that they keep
their place among what the function prints.
"""

import json
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sweeper.model import TextEnum

EVENT_MARK = "\x1esweeper "  # starts an event's line; programs hardly ever print ASCII's record separator
RETURNED_MARK = "sweeper: returned "  # starts the line with a function's result, which stays in the kept output
STDOUT = 1  # the descriptor, which is still the pipe if the function has replaced sys.stdout
STDERR = 2


class BenchCalls(TextEnum):
    """These are the calls that `bench` makes in a pass."""

    FIRST_ONLY = "first only"  # for a sanitizer, which checks one call as well as it would many
    ONE = "one"  # the first and one measured call, for a profiler that replays each kernel
    MANY = "many"


@dataclass(frozen=True)
class Bench:
    """A bench is what one use of `sweeper.bench` has measured."""

    seconds: Sequence[float]  # of each timed call
    is_by_events: bool  # those are times on the GPU, and not wall times
    flush: bool  # as the function asked


@dataclass(frozen=True)
class Job:
    """A job lists the points at which one process calls the function, and says how to call it."""

    points: Sequence[dict[str, Any]]  # the arguments at each
    optional: Sequence[str] = ()  # the arguments that the function need not take
    path: Sequence[str] = ()  # sweeper's own sys.path
    warmup: int = 0  # how often the function is called at each point before it is measured
    timeout: float | None = None  # in seconds, for each time that it is called
    cutoffs: Sequence[float | None] = ()  # for each point, the seconds that replace those for its measured call
    profiled: bool = False
    answer_file: str | None = None  # the arrays that it returns are saved here
    verified_file: str | None = None  # that file, or one that it writes, if it is compared with a reference
    is_verified: bool = False  # the points have `verify`, though this process may be for a later repeat
    bench_calls: str = BenchCalls.MANY
    observes_energy: bool = False

    @classmethod
    def read(cls, json_or_path: str) -> "Job":
        """Return the job that a word of the command line holds, or that is in the file which it names."""
        text = json_or_path if json_or_path.startswith("{") else Path(json_or_path).read_text(encoding="utf-8")
        return cls(**json.loads(text))

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(vars(self)), encoding="utf-8")


class Event(TextEnum):
    """An event tells sweeper how far the process has come. The comments name the facts that come with it."""

    START = "start"  # Python is running, and is about to import the function
    UNUSABLE = "unusable"  # the function cannot be called, because of `error`
    BEGIN = "begin"  # the function is about to be called at the job's point number `position`
    # The function enters a region if `opens`, and otherwise leaves it. With `calls`, it has repeated its work so often.
    REGION = "region"
    WARM_UP = "warm-up"  # a call that has no cutoff begins if `opens`, and otherwise ends
    # It has returned after `whole_seconds`, in which each of its `benches` counts as one call. Its regions took
    # `region_seconds`, which is None if it has none. `part` is the number of its NVTX range. With `is_interpreted`, a
    # library runs its kernels on the CPU.
    RETURN = "return"
    # It has raised `error`. With `is_fatal`, the process can do no further points. With `why_invalid`, a kernel needs
    # more than the GPU has.
    RAISE = "raise"


def send(event: Event, **facts: Any) -> None:
    """Write an event's line, after all that the function has printed so far."""
    sys.stdout.flush()
    line = EVENT_MARK + json.dumps({"event": event, **facts}) + "\n"
    os.write(STDOUT, line.encode())
