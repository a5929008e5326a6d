"""This module holds what one launch asks of a profiler, from which each tool makes its command line."""

import re
from dataclasses import dataclass
from pathlib import Path

from sweeper.config.sections import Calls
from sweeper.passes import PassKind


@dataclass(frozen=True)
class Request:
    """A request says what a profiler is to measure in one launch, and where it is to write its files."""

    kind: PassKind
    folder: Path  # where the profiler writes its files
    stem: str  # the name of those files, without an extension
    metrics: tuple[str, ...] = ()  # as this profiler names them
    kernels: str | None = None  # a pattern for the names of the kernels to measure
    has_full_names: bool = False  # that pattern is for whole demangled names, as sweeper spells them
    only_in_range: bool = False  # nothing is wanted outside the program's cudaProfilerStart and cudaProfilerStop
    calls: Calls | None = None  # which calls of each kernel to measure
    extra: tuple[str, ...] = ()  # the user's own options, from `profiler_args`
    keep_report: bool = False  # the file that the tool's GUI opens is wanted too
    help: str = ""  # the list of options that the installed release prints
    each_call: bool = False  # the times of single calls are needed
    has_parts: bool = False  # the process measures many points, which NVTX ranges tell apart
    only_regions: bool = False  # nothing outside the regions of those points is needed
    keeps_caches: bool = False  # those points want their counters read with warm caches

    def path(self, suffix: str) -> str:
        """Return the path of the profiler's file that ends with this suffix."""
        return str(self.folder / self.stem) + suffix

    def escaped_path(self, suffix: str) -> str:
        """Return such a path for an option that expands macros such as %p. Only the suffix may use them."""
        return self.path("").replace("%", "%%") + suffix

    def user_gave(self, *options: str) -> bool:
        """Return whether any of these options is among the user's own."""
        return any(word.partition("=")[0] in options for word in self.extra)

    def release_accepts(self, option: str) -> bool:
        """Return whether the installed release has an option. One that lists no options is taken to be recent."""
        if "--" not in self.help:
            return True
        return bool(re.search(rf"{option}(?![\w-])", self.help))

    def default(self, option: str, value: str) -> list[str]:
        """Return an option with its value, unless the user gave it. The Nsight tools refuse one that comes twice."""
        return [] if self.user_gave(option) else [option, value]


def call_numbers_pattern(*, skip: int, count: int | None) -> str | None:
    """Return a pattern for the numbers of `count` calls after the first `skip`, or None if that is all calls.

    The tools number a kernel's calls from 1. With no count, every later call matches.
    """
    if count:
        wanted = "|".join(map(str, range(skip + 1, skip + count + 1)))
        return f"^({wanted})$"
    if skip:
        skipped = "|".join(map(str, range(1, skip + 1)))
        return f"^(?!({skipped})$)[0-9]+$"
    return None
