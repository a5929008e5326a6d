"""The runs that a user's own file tells of, as results."""

import logging
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from sweeper.errors import SweeperError
from sweeper.frames import without_categories
from sweeper.importer.naming import rank_in, with_all_names, with_types
from sweeper.importer.suites import read_suite
from sweeper.importer.suites.base import Case, Suite
from sweeper.importer.suites.kernel_tuner import TUNER
from sweeper.model import IMPORTED, Diagnosis, Pass, Point, Profile, Result, Sample, Scope, Verdict, digest, point_id
from sweeper.passes import SUMMARY
from sweeper.profilers import timeline, unified_memory
from sweeper.profilers.diagnoses import failure
from sweeper.profilers.reader import is_sanitized, read_profiles
from sweeper.store import results
from sweeper.store.layout import Layout

log = logging.getLogger("sweeper")


@dataclass(frozen=True)
class Logged:
    path: Path
    profile: Profile
    rank: int | None
    suite: Suite | None = None  # where the file is a benchmark suite's, and not a profiler's
    case: Case | None = None
    neighbour: Path | None = None  # of compute-sanitizer's log: the profiler's log whose point it is of

    @property
    def named_by(self) -> Path:
        """Return the path that says which point this is."""
        return self.neighbour or self.path

    @property
    def is_sanitized(self) -> bool:
        return is_sanitized(self.profile)

    @property
    def sanitizer_errors(self) -> str | None:
        return self.profile.diagnosis.cause if self.is_sanitized and self.profile.diagnosis else None

    @property
    def is_clean_sanitizer_report(self) -> bool:
        """Return whether compute-sanitizer found no error, which leaves nothing to store."""
        return self.is_sanitized and not self.sanitizer_errors

    @property
    def content(self) -> str:
        """A run is known by what it measured, so a log that has since grown adds only its new runs."""
        profile = self.profile
        # Counts of page faults take no part, since a stored run may have been read without them.
        samples = [sample for sample in profile.samples if sample.metric not in unified_memory.TOTALS]
        values = [(s.kind, s.native_metric, s.count, s.mean and f"{s.mean:.6g}") for s in samples or profile.samples]
        if self.sanitizer_errors:
            values.append(("errors", self.sanitizer_errors, None, None))
        if self.suite:
            values.append(("date", str(self.suite.date), None, str(self.case and self.case.verdict)))
        return digest(repr((profile.pid, profile.command, sorted(map(repr, values)), self.rank)))

    @property
    def failure(self) -> Diagnosis | None:
        """Of the run as a whole. A suite's failed cases are among its results."""
        return None if self.case else failure(self.profile)

    @property
    def tuned_kernel(self) -> str | None:
        """Return the kernel that a case of Kernel Tuner's is of. Its parameters do not say."""
        return self.profile.samples[0].name if self.profile.profiler == TUNER else None

    def with_process_as_rank(self) -> "Logged":
        return replace(self, rank=self.profile.process) if self.rank is None else self

    def repeated(self, point: Point) -> tuple[object, ...]:
        """What its repeats have in common."""
        device = self.profile.samples[0].device if self.case else None
        return point.id, self.profile.profiler, self.profile.kind.name, self.rank, device

    def result(self, point: Point, launch_id: str, repeat: int) -> Result:
        profile, problem = self.profile, self.failure
        name = Path((profile.command or "").replace("\\", "/").partition(" ")[0]).name or self.path.name
        samples = (Sample("process", name, None),) if problem else profile.samples
        said = problem or profile.diagnosis
        flags: tuple[str, ...] = (
            () if problem or not said else ("program_failed" if said.scope is Scope.PROGRAM else "incomplete",)
        )
        verdict = (
            self.case.verdict if self.case else Verdict("failed" if problem else "ok", str(said) if said else None)
        )
        if self.sanitizer_errors:
            verdict = Verdict("wrong", self.sanitizer_errors)
        details = {} if problem else profile.details
        if profile.calls is not None and not problem:
            calls = profile.calls.assign(rank=self.rank)
            if not profile.kind.reads_counters:
                samples += tuple(timeline.timeline_samples(calls, "GPU"))
            flags += timeline.flags_of(calls, 0)
            details = {**details, **timeline.kept(calls)}
        return Result(
            point,
            launch_id,
            self.suite.date.timestamp() if self.suite and self.suite.date else self.path.stat().st_mtime,
            Pass(profile.kind, profile.profiler, IMPORTED),
            samples if self.rank is None else tuple(replace(sample, rank=self.rank) for sample in samples),
            repeat,
            replace(verdict, flags=flags),
            details=details,
        )


def runs_in(path: Path, decimal: str | None, better: str | None = None) -> list[Logged]:
    if path.is_file() and (suite := read_suite(path, better)):
        return [
            Logged(path, Profile(suite.tool, SUMMARY, tuple(each.samples)), None, suite, each) for each in suite.cases
        ]
    found = read_profiles(path, decimal)
    return [Logged(path, each, rank_in(path) if each.rank is None else each.rank) for each in found]


def rows_of(path: Path, decimal: str | None = None) -> pd.DataFrame:
    runs = runs_in(path, decimal, better="lower")  # rows are not ranked, so any direction will do
    runs = [logged.with_process_as_rank() for logged in runs]
    runs = [logged for logged in runs if not logged.is_clean_sanitizer_report]
    runs = [replace(logged, profile=replace(logged.profile, calls=None)) for logged in runs]
    if all(logged.failure and not logged.is_sanitized for logged in runs):
        raise SweeperError(f"{path}: {runs[0].failure if runs else 'it holds no measurements from a profiler.'}")
    points = with_types(with_all_names([logged.case.parameters if logged.case else {} for logged in runs]))
    repeats, found = Counter[object](), []
    for number, (logged, values) in enumerate(zip(runs, points, strict=True)):
        point = Point(values, point_id(values), IMPORTED)
        if logged.failure and not logged.is_sanitized:
            log.warning(f"{path}: one of its runs failed: {logged.failure}")
        else:
            found.append(logged.result(point, digest(logged.content, str(number)), repeats[logged.repeated(point)]))
            repeats[logged.repeated(point)] += 1
    layout = Layout.choose({name: [point[name] for point in points] for name in points[0]}, ())
    return without_categories(results.as_table(found, IMPORTED, layout).to_pandas())
