"""This part of a launch's spec is for its profiler. Its `repr` is part of the key, as launch.py explains."""

from typing import NamedTuple

from sweeper.specs.values import Words


class Profiling(NamedTuple):
    """These are the profiler's settings that have placeholders, filled in for one point."""

    kernels: str | None  # a regular expression, or None if `kernels` has no placeholders
    args: tuple[tuple[str, Words], ...]  # pairs of a pass's name and the user's options for it
