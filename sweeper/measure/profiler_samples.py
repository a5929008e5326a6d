"""This module chooses the samples of a launch from all that its profiler has reported."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import pandas as pd

from sweeper.launchers import is_launcher
from sweeper.measure import bench_samples
from sweeper.measure.function_output import Turn
from sweeper.measure.observers.base import Observation
from sweeper.model import Diagnosis, Pass, Profile, RowKind, Sample, Scope, Status, Verdict
from sweeper.profilers import PROFILERS
from sweeper.profilers.parsing.complaints import NO_KERNELS
from sweeper.profilers.request import Request
from sweeper.profilers.timeline import first_calls, gpu_activity
from sweeper.profilers.timeline.bench_calls import BENCH, IS_MEDIAN, NO_BENCH, are_benched, of_median_call
from sweeper.profilers.timeline.process_ranks import with_pids_as_ranks
from sweeper.specs.passes import PassSpec

_NONE_MATCHES = f"{NO_KERNELS.cause} that `kernels` matches"
_CHECK_RANGE = "With profile_from_start=false, the program must call cudaProfilerStart() before its kernels."
_CATEGORICAL_COLUMNS = ("kind", "name", "shape", "range")  # of a table of calls


class Readout(NamedTuple):
    """A readout is what a clock or a profiler gives for one launch, with the profiler's complaint if it has one."""

    observation: Observation
    diagnosis: Diagnosis | None = None

    @classmethod
    def of_wall_time(cls, program: str, seconds: float) -> "Readout":
        """Return the readout of a launch with no profiler."""
        return cls(Observation(samples=[Sample.single(RowKind.PROCESS, program, "duration", "s", seconds)]))


@dataclass(frozen=True)
class ProfilerResults:
    """These are a profiler's results for one process, from which each of its points takes its readout."""

    spec: PassSpec
    pass_: Pass
    request: Request
    program: str  # its name
    profiles: Sequence[Profile]
    diagnosis: Diagnosis | None  # about the process as a whole
    messages: str  # what the profiler printed

    def of_command(self) -> Readout:
        """Return the readout of a command, whose process has one point."""
        profiles = self.profiles
        if is_launcher(self.program):  # the profiler has followed each process that it started
            profiles = with_pids_as_ranks(profiles)
        return self._readout(profiles, self.diagnosis)

    def of_function_in(self, turn: Turn, *, has_gpu: bool) -> Readout:
        """Return the readout of one point in a function's process, or only that of its regions if it has any."""
        part = (turn.position if turn.part is None else turn.part, turn.has_region)
        profiles = [profile for profile in self.profiles if (profile.part, profile.in_region) == part]
        if turn.benches:
            profiles = [profile for profile in profiles if not _lacks_bench(profile)]
        samples = [sample for profile in profiles for sample in profile.samples]
        if not has_gpu and samples and not _has_kernels(samples):
            calls = profiles[0].calls
            if turn.benches and calls is not None:
                return Readout(bench_samples.by_ranges(calls, turn.region_seconds, self.program))
            return self._readout_without_gpu(profiles, samples)

        diagnosis = self.diagnosis
        if diagnosis and diagnosis.scope is Scope.PROGRAM:  # the process's own events tell which point has failed
            diagnosis = None
        if turn.benches and not self.pass_.kind.reads_counters:
            return self._readout_of_bench(profiles, diagnosis)
        return self._readout(profiles, diagnosis)

    def _readout_of_bench(self, profiles: Sequence[Profile], diagnosis: Diagnosis | None) -> Readout:
        """Return the readout of the median call, with the figures of all the calls that `bench` has timed."""
        reduced = []
        figures: list[Sample] = []
        for profile in profiles:
            calls = profile.calls
            if calls is None or BENCH not in calls:  # this profiler was given only one call
                marked = None if calls is None else calls.assign(**{IS_MEDIAN: True})
                reduced.append(replace(profile, calls=marked))
                figures += bench_samples.of_only_call(list(filter(self._is_kept, profile.samples)), self.program)
                continue
            chosen_names = [name for name in calls["name"].unique() if self._is_chosen_kernel(name)]
            is_chosen = gpu_activity.are_kernels(calls) & calls["name"].isin(chosen_names)
            samples, marked = bench_samples.by_kernels(calls, is_chosen, self.program)
            reduced.append(replace(profile, samples=tuple(samples), calls=marked))
            figures += [sample for sample in samples if sample.kind == RowKind.PROCESS]

        readout = self._readout(reduced, diagnosis)
        if not readout.observation.samples:
            return readout
        observation = replace(readout.observation, samples=[*readout.observation.samples, *figures])
        return Readout(observation, readout.diagnosis)

    def _readout_without_gpu(self, profiles: Sequence[Profile], samples: Sequence[Sample]) -> Readout:
        """Return the time of a point's range. With no GPU, there are no kernels to miss."""
        named_samples = [
            replace(sample, name=self.program) if sample.kind == RowKind.PROCESS else sample for sample in samples
        ]
        tables = [profile.calls for profile in profiles if profile.calls is not None and len(profile.calls)]
        details = gpu_activity.as_side_table(tables[0].assign(rank=None)) if tables else {}
        return Readout(Observation(samples=named_samples, details=details))

    def _readout(self, profiles: Sequence[Profile], diagnosis: Diagnosis | None) -> Readout:
        """Return the samples that the pass keeps of some profiles, or the reason why they have no kernel."""
        samples: list[Sample] = []
        for profile in profiles:
            samples += [replace(sample, rank=profile.rank) for sample in profile.samples if self._is_kept(sample)]

        if not _has_kernels(samples):
            if not diagnosis or diagnosis.scope is Scope.WARNING:  # a warning does not explain it
                diagnosis = self._why_no_kernels(profiles)
            if self.spec.only_in_range and diagnosis.scope is Scope.EMPTY and not diagnosis.clears_profiler:
                # This is far likelier than a blind profiler, and the next one that `auto` tries would find no more.
                diagnosis = replace(diagnosis, remedy=f"{_CHECK_RANGE} {diagnosis.remedy}", clears_profiler=True)
            return Readout(Observation(), diagnosis)

        if diagnosis and diagnosis.scope is Scope.EMPTY:  # beside results it means nothing, unless calls were lost
            diagnosis = replace(diagnosis, scope=Scope.WARNING) if diagnosis.lacks_calls else None
        if self.pass_.kind.reads_counters:
            return Readout(Observation(samples=samples), diagnosis)
        return Readout(self._with_calls(samples, profiles), diagnosis)

    def _is_kept(self, sample: Sample) -> bool:
        """Return whether the pass stores a sample that its profiler gave."""
        if sample.kind == RowKind.PROCESS:
            return False
        if sample.kind == RowKind.KERNEL and not self._is_chosen_kernel(sample.name):
            return False
        if sample.metric in self.pass_.metrics:
            return True
        is_counter = sample.kind == RowKind.KERNEL and sample.metric != "duration"
        if self.pass_.kind.reads_counters and not is_counter:  # replaying the kernels distorts all times
            return False
        return PROFILERS[self.pass_.profiler].reader.keeps(sample, self.request)

    def _is_chosen_kernel(self, name: str) -> bool:
        return not self.spec.kernels or self.spec.kernels.takes(name)

    def _why_no_kernels(self, profiles: Sequence[Profile]) -> Diagnosis:
        """Return why no kernel is left: `kernels` matches none that ran, or the profiler saw none."""
        names: set[str] = set()
        for profile in profiles:
            names.update(sample.name for sample in profile.samples if sample.kind == RowKind.KERNEL)
        choice = self.spec.kernels
        if choice and names and not any(map(choice.takes, names)):
            remedy = f"The program ran {choice.listed(names)}."
            return Diagnosis(cause=_NONE_MATCHES, remedy=remedy, scope=Scope.EMPTY, clears_profiler=True)
        return PROFILERS[self.pass_.profiler].reader.no_kernels

    def _with_calls(self, samples: list[Sample], profiles: Sequence[Profile]) -> Observation:
        """Return the samples together with what follows from the single calls, where the profiler lists those."""
        warmup_calls = self.spec.reading.warmup_calls
        tables = [(profile.rank, profile.calls) for profile in profiles if profile.calls is not None]
        if not tables and warmup_calls:
            message = "calls.warmup needs each call's time, which the profiler did not give"
            return Observation(samples=samples, verdict=Verdict(Status.FAILED, message))
        if not tables:
            return Observation(samples=samples)

        # The trace pass runs one kernel at a time, and two logs of one rank have no clock in common.
        has_one_log_per_rank = len({rank for rank, _ in tables}) == len(tables)
        if self.pass_.kind.is_timed and has_one_log_per_rank:
            for rank, table in tables:
                timeline = gpu_activity.timeline_samples(of_median_call(table), self.program)
                samples += [replace(sample, rank=rank) for sample in timeline]

        calls = pd.concat([table.assign(rank=rank) for rank, table in tables], ignore_index=True)
        calls = calls.astype(dict.fromkeys(_CATEGORICAL_COLUMNS, "category"))
        if self.spec.kernels:
            chosen = [name for name in calls["name"].unique() if self._is_chosen_kernel(name)]
            calls = calls[(calls["kind"] != RowKind.KERNEL) | calls["name"].isin(chosen)]
        return from_calls(samples, calls, warmup_calls)


def from_calls(samples: Sequence[Sample], calls: pd.DataFrame, warmup: int, *, anew: bool = False) -> Observation:
    """Return the samples with each kernel's first `warmup` calls left out of its times, and the calls to be stored.

    With `anew`, the kernels' times are worked out from the calls even where none is left out. Those of `bench` stay
    as they are, since it has left out its own warm-up.
    """
    if (warmup or anew) and not are_benched(calls).any():
        samples = first_calls.with_warm_times(samples, calls, warmup)
    if any(sample.kind == RowKind.KERNEL and sample.metric == "duration" for sample in samples):
        verdict = Verdict(flags=first_calls.flags_of(calls, warmup))
    else:
        verdict = Verdict(Status.FAILED, f"no kernel is called often enough for calls.warmup, which is {warmup}")
    return Observation(samples=samples, verdict=verdict, details=gpu_activity.as_side_table(calls))


def _lacks_bench(profile: Profile) -> bool:
    """Return whether a trace has lost the ranges of all the calls that `bench` has timed."""
    calls = profile.calls
    return calls is not None and BENCH in calls and bool((calls[BENCH] == NO_BENCH).all())


def _has_kernels(samples: Sequence[Sample]) -> bool:
    return any(sample.kind == RowKind.KERNEL for sample in samples)
