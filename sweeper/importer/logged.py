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
from sweeper.profilers import timeline
from sweeper.profilers.diagnoses import failure
from sweeper.profilers.reader import read_profiles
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

    @property
    def content(self) -> str:
        """A run is known by what it measured, so a log that has since grown adds only its new runs."""
        profile = self.profile
        values = [(s.kind, s.native_metric, s.count, s.mean and f"{s.mean:.6g}") for s in profile.samples]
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
            self.case.verdict
            if self.case
            else Verdict("failed" if problem else "ok", str(said) if said else None, flags),
            details=details,
        )


def runs_in(path: Path, decimal: str | None) -> list[Logged]:
    if path.is_file() and (suite := read_suite(path)):
        return [
            Logged(path, Profile(suite.tool, SUMMARY, tuple(each.samples)), None, suite, each) for each in suite.cases
        ]
    found = read_profiles(path, decimal)
    return [Logged(path, each, rank_in(path) if each.rank is None else each.rank) for each in found]


def rows_of(path: Path, decimal: str | None = None) -> pd.DataFrame:
    runs = [replace(each, profile=replace(each.profile, calls=None)) for each in runs_in(path, decimal)]
    if all(logged.failure for logged in runs):
        raise SweeperError(f"{path}: {runs[0].failure if runs else 'it holds no measurements from a profiler.'}")
    points = with_types(with_all_names([logged.case.parameters if logged.case else {} for logged in runs]))
    repeats, found = Counter[object](), []
    for number, (logged, values) in enumerate(zip(runs, points, strict=True)):
        point = Point(values, point_id(values), IMPORTED)
        if logged.failure:
            log.warning(f"{path}: one of its runs failed: {logged.failure}")
        else:
            found.append(logged.result(point, digest(logged.content, str(number)), repeats[logged.repeated(point)]))
            repeats[logged.repeated(point)] += 1
    layout = Layout.choose({name: [point[name] for point in points] for name in points[0]}, ())
    return without_categories(results.as_table(found, IMPORTED, layout).to_pandas())
