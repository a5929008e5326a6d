"""This is the reading half of a profiler, which live launches and imports share."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from sweeper.model import Diagnosis, Profile, Sample, Scope
from sweeper.passes import METRICS, SUMMARY, TRACE, PassKind
from sweeper.profilers.parsing.complaints import NO_KERNELS, Complaint, diagnose, worst
from sweeper.profilers.parsing.logged_launch import LoggedLaunch
from sweeper.profilers.request import Request
from sweeper.profilers.timeline.gpu_activity import is_kernel_time
from sweeper.profilers.vocabulary.native_names import NativeNames
from sweeper.text.numbers import Numbers


class LogReader:
    """A reader turns what one tool wrote into profiles.

    A subclass needs only a `name` and `parse`, and a `text_clue` if its logs are to be imported.
    """

    name: ClassVar[str]
    text_clue: ClassVar[str | None] = None  # an import tries `parse` only on text that has this lower-case pattern
    calls_suffix: ClassVar[str | None] = None  # of a launch's file that is removed once all its calls are stored

    # The tool's metrics.
    native_names: ClassVar[NativeNames] = NativeNames()
    formulas: ClassVar[Path | None] = None  # a file that says how to work out the signals from them
    family: ClassVar[str | None] = None  # tools of one family are used on the same GPUs
    adds_registers: ClassVar[str | None] = None  # why it may report more registers than the compiler used

    # The tool's messages.
    complaints: ClassVar[Sequence[Complaint]] = ()  # besides those that several tools share
    no_kernels: ClassVar[Diagnosis] = NO_KERNELS  # what to say when it has seen no kernel
    may_miss_kernels: ClassVar[bool] = False  # where it cannot see the GPU, it reports no kernels and no error
    console_words: ClassVar[str | None] = None  # a pattern for what it prints round the output of a sound program

    def parse(self, text: str, numbers: Numbers) -> list[LoggedLaunch]:
        """Return the launches that a log tells of, with their metrics under the tool's own names."""
        raise NotImplementedError

    def read_launch_file(self, path: Path, request: Request) -> list[Profile]:
        """Return the profiles in one of the files that the tool wrote for a request."""
        if path.suffix != ".csv":
            return []
        text = path.read_text(encoding="utf-8", errors="replace")
        return self.profiles(self.parse(text, Numbers(".")))

    def read_binary(self, path: Path, start: bytes) -> list[Profile] | None:
        """Return the profiles in an imported report that starts with these bytes, or None if it is not this tool's."""
        return None

    def keeps(self, sample: Sample, request: Request) -> bool:
        """Return whether a live launch stores a sample. A tool may print more than it was asked for."""
        return True

    def tidy(self, path: Path, *, keep_reports: bool) -> None:
        """Remove what should not be kept of one of the tool's files, once the launch has been read."""

    def refused_metrics(self, output: str, asked: Collection[str]) -> set[str]:
        """Return those of the metrics asked for that the tool's output says it cannot give on this GPU."""
        return set()

    def figures_in(self, advice: str) -> dict[str, float]:
        """Return the percentages that appear only within the tool's advice, by the names that its formulas use."""
        return {}

    def diagnose(self, lines: Iterable[str]) -> Diagnosis | None:
        """Return what the tool's complaints among these lines mean, or None if it has none."""
        diagnosis = diagnose(lines, self.complaints)
        if diagnosis and diagnosis.remedy == NO_KERNELS.remedy:
            return replace(diagnosis, remedy=self.no_kernels.remedy)
        return diagnosis

    def profiles(self, launches: Iterable[LoggedLaunch]) -> list[Profile]:
        """Return a profile for each pass of each launch, with shared names for its metrics and with a diagnosis."""
        return [profile for launch in launches for profile in self._profiles_of(launch)]

    def _profiles_of(self, launch: LoggedLaunch) -> list[Profile]:
        diagnosis = worst([self.diagnose(launch.messages), launch.diagnosis])
        samples_by_pass = self._samples_by_pass(launch)
        if not samples_by_pass and diagnosis:  # a profile with no samples carries the diagnosis
            failed_pass = METRICS if diagnosis.scope is Scope.COUNTERS else SUMMARY
            samples_by_pass[failed_pass] = ()

        measured_passes = [kind for kind, samples in samples_by_pass.items() if samples]
        pass_with_details = measured_passes[-1] if measured_passes else None  # so that they are stored only once
        profiles = []
        for kind, samples in samples_by_pass.items():
            if not samples and len(samples_by_pass) > 1:
                continue
            profiles.append(
                Profile(
                    profiler=self.name,
                    kind=kind,
                    samples=samples,
                    diagnosis=diagnosis,
                    command=launch.command,
                    pid=launch.pid,
                    details=launch.details if kind is pass_with_details else {},
                    calls=launch.sums(kind).calls.frame(),
                    process=launch.process,
                    part=launch.part.number if launch.part else None,
                    in_region=launch.part.in_region if launch.part else False,
                )
            )
        return profiles

    def _samples_by_pass(self, launch: LoggedLaunch) -> dict[PassKind, tuple[Sample, ...]]:
        """Return a launch's samples under the shared names, with each call's time counted once."""
        samples = {kind: self.native_names.translate(sums.samples()) for kind, sums in launch.passes.items() if sums}
        if TRACE in samples and SUMMARY in samples:  # both tell of the same calls, but the trace may be cut short
            launch.sums(TRACE).calls.is_whole = _kernel_calls(samples[TRACE]) >= _kernel_calls(samples[SUMMARY])
            samples[TRACE] = _without_times_in(samples[SUMMARY], samples[TRACE])
        return samples


def _kernel_calls(samples: Iterable[Sample]) -> int:
    """Return how many calls of kernels the samples have timed."""
    return sum(sample.count or 0 for sample in samples if is_kernel_time(sample))


def _without_times_in(summary: Iterable[Sample], trace: Iterable[Sample]) -> tuple[Sample, ...]:
    """Return a trace's samples, less the durations of every kind of row that the summary has too."""
    summarised = {sample.kind for sample in summary}
    return tuple(sample for sample in trace if sample.metric != "duration" or sample.kind not in summarised)
