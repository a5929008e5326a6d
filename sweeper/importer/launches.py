"""This module reads the launches that a user's own file tells of, whichever tool wrote it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from sweeper.hashing import digest
from sweeper.importer.file_names import rank_in
from sweeper.importer.suites.base import Case, Suite
from sweeper.importer.suites.kernel_tuner import TUNER
from sweeper.importer.suites.reading import read_suite
from sweeper.model import Diagnosis, Point, Profile, Sample, Verdict
from sweeper.passes import SUMMARY
from sweeper.profilers.file_detection import is_sanitized, read_profiles
from sweeper.profilers.parsing.complaints import failure
from sweeper.profilers.vocabulary import unified_memory


class RepeatGroup(NamedTuple):
    """Launches that have all of this in common are repeats of one another."""

    point_id: str
    profiler: str
    pass_name: str
    rank: int | None
    device: str | None  # only of a suite's case, since a suite tries each of its devices in turn


@dataclass(frozen=True)
class LoggedLaunch:
    """A logged launch is one execution of a program that a profiler's log tells of, or one case of a suite's file."""

    path: Path
    profile: Profile
    rank: int | None
    suite: Suite | None = None  # these two are set if the file is a suite's, and not a profiler's
    case: Case | None = None
    neighbour: Path | None = None  # for compute-sanitizer's log: the profiler's log of the same point

    @property
    def command(self) -> str | None:
        return self.profile.command

    @property
    def naming_path(self) -> Path:
        """Return the path that says which point this is."""
        return self.neighbour or self.path

    @property
    def is_sanitized(self) -> bool:
        """Return whether this launch was under compute-sanitizer, and so has no measurements."""
        return is_sanitized(self.profile)

    @property
    def sanitizer_errors(self) -> str | None:
        return self.profile.diagnosis.cause if self.is_sanitized and self.profile.diagnosis else None

    @property
    def is_clean_sanitizer_report(self) -> bool:
        """Return whether compute-sanitizer found no error, which leaves nothing to store."""
        return self.is_sanitized and not self.sanitizer_errors

    @property
    def failure(self) -> Diagnosis | None:
        """Return why the launch failed, if it did. A suite's failed case is one of its results, and no such failure."""
        return None if self.case else failure(self.profile)

    @property
    def tuned_kernel(self) -> str | None:
        """Return the kernel that a case of Kernel Tuner's is of. Its parameters do not say."""
        return self.profile.samples[0].name if self.profile.profiler == TUNER else None

    @property
    def content_hash(self) -> str:
        """Return a hash of what was measured, so that a log that has grown adds only its new launches.

        Stored launch ids are made from it, so the text that is hashed must never change.
        """
        # Counts of page faults take no part, since a stored launch may have been read without them.
        samples = [sample for sample in self.profile.samples if sample.metric not in unified_memory.TOTALS]
        facts = [_hashed_sample(sample) for sample in samples or self.profile.samples]
        if self.sanitizer_errors:
            facts.append(repr(("errors", self.sanitizer_errors, None, None)))
        if self.suite and self.case:
            facts.append(repr(("date", str(self.suite.date), None, _hashed_verdict(self.case.verdict))))
        return digest(repr((self.profile.pid, self.command, sorted(facts), self.rank)))

    def with_process_as_rank(self) -> "LoggedLaunch":
        """Return the launch with the number of its process as its rank, unless it has a rank already."""
        return replace(self, rank=self.profile.process) if self.rank is None else self

    def repeat_group(self, point: Point) -> RepeatGroup:
        return RepeatGroup(
            point_id=point.id,
            profiler=self.profile.profiler,
            pass_name=self.profile.kind.name,
            rank=self.rank,
            device=self.profile.samples[0].device if self.case else None,
        )


def _hashed_sample(sample: Sample) -> str:
    """Return the text that stands for a sample in a hash. Its kind is plain text there, and its mean is rounded."""
    mean = f"{sample.mean:.6g}" if sample.mean else sample.mean
    return repr((str(sample.kind), sample.native_metric, sample.count, mean))


def _hashed_verdict(verdict: Verdict) -> str:
    """Return the text that stands for a verdict in a hash. It is spelt out, so that `Verdict` is free to change."""
    return f"Verdict(status={str(verdict.status)!r}, message={verdict.message!r}, flags=())"


def launches_in(path: Path, decimal: str | None, better: str | None) -> list[LoggedLaunch]:
    """Return every launch in a file, failed ones too. A file from no known tool has none.

    `decimal` is the file's decimal mark, and `better` the direction of a tuner's objective, if the user gave them.
    """
    suite = read_suite(path, better) if path.is_file() else None
    if suite:
        return [_launch_of_case(path, suite, case) for case in suite.cases]
    return [
        LoggedLaunch(path=path, profile=profile, rank=rank_in(path) if profile.rank is None else profile.rank)
        for profile in read_profiles(path, decimal)
    ]


def _launch_of_case(path: Path, suite: Suite, case: Case) -> LoggedLaunch:
    profile = Profile(profiler=suite.tool, kind=SUMMARY, samples=tuple(case.samples))
    return LoggedLaunch(path=path, profile=profile, rank=None, suite=suite, case=case)
