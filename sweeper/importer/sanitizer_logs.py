"""A compute-sanitizer log records no command line, so this module finds its point by the profiler's log beside it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sweeper.importer.command_lines import origin_of
from sweeper.importer.launches import LoggedLaunch
from sweeper.importer.naming import Naming

_WORD_OR_NUMBER = re.compile(r"[^\W\d_]+|[0-9]+")
# These words of a file's name say what kind of log it is, and not which point it is of.
_KIND_OF_LOG = re.compile(
    r"compute|cuda|san|saniti[sz]er?|(mem|race|init|sync)?check|errors?|(std)?(out|err)|output|log|report"
    r"|nvprof|nsys|ncu|prof(ile)?|stats|summary|trace|metrics|tim(e|es|ing)"
)


def with_neighbours(launches: Sequence[LoggedLaunch], naming: Naming) -> list[LoggedLaunch]:
    """Return the launches, with each of compute-sanitizer's tied to the profiler's log of the same point."""
    profiled_by_folder = defaultdict(list)
    for launch in launches:
        if not launch.is_sanitized and not launch.case:
            profiled_by_folder[launch.path.parent].append(launch)
    return [
        _with_neighbour(launch, profiled_by_folder[launch.path.parent], naming) if launch.is_sanitized else launch
        for launch in launches
    ]


def _with_neighbour(sanitized: LoggedLaunch, profiled: Sequence[LoggedLaunch], naming: Naming) -> LoggedLaunch:
    """Return a sanitized launch with its neighbour's command and path, if it needs them and has one such neighbour."""
    is_within_profilers_log = any(launch.path == sanitized.path for launch in profiled)
    is_named_by_own_path = naming.matches_path(sanitized.path)
    if is_within_profilers_log or (is_named_by_own_path and not naming.command):
        return sanitized

    candidates = _named_alike(sanitized.path, profiled)
    if len({_point_of(launch, naming) for launch in candidates}) != 1:  # a guess could condemn the wrong point
        return sanitized
    neighbour = candidates[0]
    return replace(
        sanitized,
        profile=replace(sanitized.profile, command=neighbour.command),
        neighbour=None if is_named_by_own_path else neighbour.path,
    )


def _named_alike(path: Path, profiled: Sequence[LoggedLaunch]) -> list[LoggedLaunch]:
    """Return the launches whose file is named like this one, or else has its name within. Timings are preferred."""
    words = _words_of_point(path)
    alike = [launch for launch in profiled if _words_of_point(launch.path) == words]
    if not alike:
        alike = [launch for launch in profiled if _contains(_words_of_point(launch.path), words)]
    timings = [launch for launch in alike if launch.profile.kind.is_timed]
    return timings or alike


def _point_of(launch: LoggedLaunch, naming: Naming) -> tuple[str, ...]:
    """Return what two logs in one folder share if they are of one point."""
    origin = origin_of(launch.path, launch.command)
    if naming.command and not naming.path:
        return (origin,)
    return (origin, *_words_of_point(launch.path))


def _words_of_point(path: Path) -> list[str]:
    """Return the words and numbers in a file's name that may say which point it is of."""
    return [word for word in _WORD_OR_NUMBER.findall(path.stem.lower()) if not _KIND_OF_LOG.fullmatch(word)]


def _contains(words: list[str], phrase: list[str]) -> bool:
    return any(words[start : start + len(phrase)] == phrase for start in range(len(words) + 1))
