"""Finds the point of a compute-sanitizer log, which records no command line, by the profiler's log beside it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sweeper.importer.logged import Logged
from sweeper.importer.naming import Naming, origin_of

# Words of a file's name that say what kind of log it is, and not which point it is of.
_KIND_OF_LOG = re.compile(
    r"compute|cuda|san|saniti[sz]er?|(mem|race|init|sync)?check|errors?|(std)?(out|err)|output|log|report"
    r"|nvprof|nsys|ncu|prof(ile)?|stats|summary|trace|metrics|tim(e|es|ing)"
)


def with_neighbours(logs: Sequence[Logged], naming: Naming) -> list[Logged]:
    """Return the logs, with each of compute-sanitizer's own named as the profiler's log that it belongs to."""
    profiled = defaultdict(list)
    for logged in logs:
        if not logged.is_sanitized and not logged.case:
            profiled[logged.path.parent].append(logged)
    return [_placed(logged, profiled[logged.path.parent], naming) if logged.is_sanitized else logged for logged in logs]


def _placed(sanitized: Logged, neighbours: Sequence[Logged], naming: Naming) -> Logged:
    if any(other.path == sanitized.path for other in neighbours):
        return sanitized
    has_own_path = naming.matches_path(sanitized.path)
    if has_own_path and not naming.command:
        return sanitized

    words = _words(sanitized.path)
    matching = [other for other in neighbours if _words(other.path) == words]
    matching = matching or [other for other in neighbours if _contains(_words(other.path), words)]
    matching = [other for other in matching if other.profile.kind.is_timed] or matching
    if len({_point_of(other, naming) for other in matching}) != 1:
        return sanitized
    neighbour = matching[0]
    return replace(
        sanitized,
        profile=replace(sanitized.profile, command=neighbour.profile.command),
        neighbour=None if has_own_path else neighbour.path,
    )


def _point_of(logged: Logged, naming: Naming) -> tuple[object, ...]:
    """Return what two logs in one folder share if they are of one point."""
    origin = origin_of(logged.path, logged.profile.command)
    return (origin,) if naming.command and not naming.path else (origin, *_words(logged.path))


def _words(path: Path) -> list[str]:
    words = re.findall(r"[^\W\d_]+|[0-9]+", path.stem.lower())
    return [word for word in words if not _KIND_OF_LOG.fullmatch(word)]


def _contains(words: list[str], part: list[str]) -> bool:
    return any(words[start : start + len(part)] == part for start in range(len(words) + 1))
