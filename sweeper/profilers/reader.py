"""For import: from any profiler's file to profiles. The form is known by the content, never by the name."""

import functools
import re
from dataclasses import replace
from pathlib import Path

from sweeper.errors import SweeperError, under
from sweeper.model import NO_PROFILER, Diagnosis, Profile, Scope
from sweeper.passes import PLAIN
from sweeper.profilers import PROFILERS, sanitizer
from sweeper.profilers.base import Profiler
from sweeper.profilers.columns import CUT_SHORT
from sweeper.profilers.database import SQLITE
from sweeper.profilers.prefixes import by_rank
from sweeper.profilers.sums import LoggedRun
from sweeper.text.files import read_text
from sweeper.text.numbers import with_numbers

_WHOLE_SEARCH = 1 << 23  # in a larger file, only its start and its end say what it is
_DECIMAL_FIX = "Import it with --decimal point or --decimal comma."
_SANITIZERS_LINE = re.compile(rf"{sanitizer.MARK}.*")


def read_profiles(path: Path, decimal: str | None = None) -> list[Profile]:
    """Return every run in the file, failed ones too; none if it is not a profiler's or compute-sanitizer's."""
    try:
        with path.open("rb") as file:
            start = file.read(64)
    except OSError as error:
        raise SweeperError(f"{path}: {error.strerror}.") from None
    with under(str(path)):
        for profiler in PROFILERS.values():
            if (found := profiler.read_binary(path, start)) is not None:
                return found
        if start.startswith(SQLITE):
            return []
        text = read_text(path).replace("\u00a0", " ")  # as a web page keeps spaces
        if not sanitizer.is_log(text):
            return _parse_ranks(text, decimal)
        profiles = _parse_ranks(_SANITIZERS_LINE.sub("", text), decimal)  # its lines look like nvprof's complaints
        return [*profiles, *_sanitized(text, profiles)]


def is_sanitized(profile: Profile) -> bool:
    """Return whether a profile stands for a run under compute-sanitizer. Its diagnosis states the errors, if any."""
    return profile.profiler == NO_PROFILER


def _sanitized(text: str, profiles: list[Profile]) -> list[Profile]:
    """Return what compute-sanitizer says of each command that the log has profiled.

    A log with one report for each command has them in the same order. Otherwise its errors count against them all.
    """
    commands = list(dict.fromkeys(profile.command for profile in profiles)) or [None]
    reports = sanitizer.reports_in(text)
    if len(reports) == len(commands) > 1:
        statements = [sanitizer.errors_in(report) for report in reports]
    else:
        statements = [sanitizer.errors_in(text)] * len(commands)
    return [
        Profile(NO_PROFILER, PLAIN, (), Diagnosis(errors, "", Scope.LAUNCH) if errors else None, command)
        for command, errors in zip(commands, statements, strict=True)
    ]


def _parse_ranks(text: str, decimal: str | None) -> list[Profile]:
    return [replace(profile, rank=rank) for rank, part in by_rank(text).items() for profile in _parse(part, decimal)]


def _parse(text: str, decimal: str | None) -> list[Profile]:
    """One log may hold several tools' output."""
    sample = (text if len(text) <= _WHOLE_SEARCH else text[: 1 << 20] + text[-(1 << 20) :]).lower()
    found = []
    for profiler in PROFILERS.values():
        if profiler.text_clue and re.search(profiler.text_clue, sample):
            for run in with_numbers(functools.partial(profiler.parse, text), decimal, _DECIMAL_FIX):
                found += _profiles_of(profiler, run)
    # A tool's complaint may look like another's, whose parser then reports a run that never was.
    measuring = {profile.profiler for profile in found if profile.samples or profile.pid}
    return [profile for profile in found if profile.profiler in (measuring or {found[0].profiler})]


def _profiles_of(profiler: Profiler, run: LoggedRun) -> list[Profile]:
    """Return a run's profiles, marked as incomplete if its log ends within a row."""
    profiles = profiler.profiles([run])
    if not run.messages or not run.messages[-1].startswith(CUT_SHORT):
        return profiles
    cut_short = Diagnosis(run.messages[-1], "", Scope.WARNING)
    return [replace(profile, diagnosis=profile.diagnosis or cut_short) for profile in profiles]
