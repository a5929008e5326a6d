"""The runs that a user's own file tells of, as results."""

import logging
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from sweeper.errors import SweeperError
from sweeper.frames import without_categories
from sweeper.importer.naming import rank_in
from sweeper.model import IMPORTED, Pass, Point, Profile, Result, Sample, Scope, Verdict, digest, point_id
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

    @property
    def content(self) -> str:
        """A run is known by what it measured, so a log that has since grown adds only its new runs."""
        profile = self.profile
        values = [(s.kind, s.native_metric, s.count, s.mean and f"{s.mean:.6g}") for s in profile.samples]
        return digest(repr((profile.pid, profile.command, sorted(map(repr, values)), self.rank)))

    def result(self, point: Point, launch_id: str, repeat: int) -> Result:
        profile, problem = self.profile, failure(self.profile)
        name = Path((profile.command or "").replace("\\", "/").partition(" ")[0]).name or self.path.name
        samples = (Sample("process", name, None),) if problem else profile.samples
        said = problem or profile.diagnosis
        flags = () if problem or not said else ("program_failed" if said.scope is Scope.PROGRAM else "incomplete",)
        return Result(
            point,
            launch_id,
            self.path.stat().st_mtime,
            Pass(profile.kind, profile.profiler, IMPORTED),
            samples if self.rank is None else tuple(replace(sample, rank=self.rank) for sample in samples),
            repeat,
            Verdict("failed" if problem else "ok", str(said) if said else None, flags),
            details={} if problem else profile.details,
        )


def runs_in(path: Path, decimal: str | None) -> list[Logged]:
    found = read_profiles(path, decimal)
    return [Logged(path, each, rank_in(path) if each.rank is None else each.rank) for each in found]


def rows_of(path: Path, decimal: str | None = None) -> pd.DataFrame:
    runs = runs_in(path, decimal)
    if all(failure(logged.profile) for logged in runs):
        cause = failure(runs[0].profile) if runs else "it holds no measurements from a profiler."
        raise SweeperError(f"{path}: {cause}")
    point, repeats, found = Point({}, point_id({}), IMPORTED), Counter[object](), []
    for number, logged in enumerate(runs):
        if problem := failure(logged.profile):
            log.warning(f"{path}: one of its runs failed: {problem}")
        else:
            found.append(
                logged.result(point, digest(logged.content, str(number)), repeats[logged.profile.kind, logged.rank])
            )
            repeats[logged.profile.kind, logged.rank] += 1
    return without_categories(results.as_table(found, IMPORTED, Layout({}, ())).to_pandas())
