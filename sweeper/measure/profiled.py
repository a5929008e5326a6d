"""Gathers the samples of one launch from the files that its profiler left."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from sweeper.errors import SweeperError
from sweeper.measure.observers.base import Observation
from sweeper.model import LAUNCHERS, Diagnosis, Pass, Profile, Sample, Scope, Verdict
from sweeper.profilers import PROFILERS, timeline
from sweeper.profilers.base import Request
from sweeper.profilers.diagnoses import NO_KERNELS, worst
from sweeper.profilers.names import bare_name
from sweeper.profilers.ranks import with_pids_as_ranks, with_ranks
from sweeper.specs.passes import PassSpec
from sweeper.text.display import listed
from sweeper.text.numbers import Numbers

Collected = tuple[Observation, Diagnosis | None]
NONE_MATCHES = f"{NO_KERNELS.cause} that `kernels` matches"
_NAMED_KERNELS = 5


@dataclass(frozen=True)
class Ending:
    """How a profiled launch ended."""

    code: int
    output: str  # the program's
    messages: str | None  # what the profiler printed, or None if that could not be kept apart from the output


def _profilers_words(ending: Ending, *, has_files: bool) -> str:
    """Return the text in which to look for the profiler's complaints."""
    if ending.messages is None:
        return ending.output
    if has_files or ending.messages:
        return ending.messages
    return ending.output  # it has done nothing at all, as when it refuses an option on stdout


def _profiles(spec: PassSpec, pass_: Pass, request: Request, ending: Ending) -> tuple[list[Profile], Diagnosis | None]:
    profiler = PROFILERS[pass_.profiler]
    profiles: list[Profile] = []
    has_files = any(request.folder.iterdir())
    words = _profilers_words(ending, has_files=has_files)
    if ending.code and not has_files and (refusal := profiler.refusal(request, ending.code, words)):
        return [], refusal
    try:
        for path in sorted(request.folder.iterdir()):
            rank = re.search(r"-rank-([0-9]+)", path.name)
            profiles += with_ranks(profiler.read_own(path, request), int(rank[1]) if rank else None)
        profiles = profiles or profiler.profiles(profiler.parse(words, Numbers(".")))  # it could not open its log
    except SweeperError as error:
        return [], Diagnosis(str(error).rstrip("."), "", Scope.LAUNCH)
    finally:
        for path in list(request.folder.iterdir()):
            profiler.tidy(path, keep_reports=spec.keep_reports)
    lines = words.splitlines()
    if not ending.messages:  # these may be the program's, so only those count that start as a profiler's do
        lines = [line for line in lines if line.startswith(("==", "Importer error"))]
    printed = profiler.diagnose(lines)
    return profiles, worst([printed, *(profile.diagnosis for profile in profiles)])


def _observed(
    spec: PassSpec,
    pass_: Pass,
    request: Request,
    profiles: Sequence[Profile],
    diagnosis: Diagnosis | None,
    program: str,
) -> Collected:
    samples = [
        replace(sample, rank=profile.rank)
        for profile in profiles
        for sample in profile.samples
        if sample.metric in pass_.metrics
        or (_is_wanted(pass_, sample) and PROFILERS[pass_.profiler].keeps(sample, request))
        if sample.kind != "kernel" or not spec.kernels or spec.kernels.fullmatch(bare_name(sample.name))
        if sample.kind != "process"
    ]
    if not any(sample.kind == "kernel" for sample in samples):
        if diagnosis and diagnosis.scope is not Scope.WARNING:
            return Observation(), diagnosis
        return Observation(), _why_no_kernels(spec, pass_, profiles)
    found = Observation(samples) if pass_.kind.reads_counters else _with_calls(spec, pass_, samples, profiles, program)
    return found, None if diagnosis and diagnosis.scope is Scope.EMPTY else diagnosis


def _why_no_kernels(spec: PassSpec, pass_: Pass, profiles: Sequence[Profile]) -> Diagnosis:
    seen = {bare_name(sample.name) for profile in profiles for sample in profile.samples if sample.kind == "kernel"}
    if spec.kernels and seen and not any(map(spec.kernels.fullmatch, seen)):
        return Diagnosis(NONE_MATCHES, f"The program ran {listed(sorted(seen), _NAMED_KERNELS)}.", Scope.EMPTY)
    return PROFILERS[pass_.profiler].no_kernels


def collect(spec: PassSpec, pass_: Pass, request: Request, ending: Ending, program: str) -> Collected:
    profiles, diagnosis = _profiles(spec, pass_, request, ending)
    if program.partition(".")[0] in LAUNCHERS:
        profiles = with_pids_as_ranks(profiles)
    return _observed(spec, pass_, request, profiles, diagnosis, program)


def collect_parts(
    spec: PassSpec,
    pass_: Pass,
    request: Request,
    ending: Ending,
    program: str,
    parts: Mapping[int, bool],
    *,
    has_gpu: bool,
) -> dict[int | None, Collected]:
    """For the points of one process, each with whether it marked a region. Under None is the complaint about them all.

    With no GPU there are no kernels to miss, and a point's time is that of its range.
    """
    profiles, diagnosis = _profiles(spec, pass_, request, ending)
    found: dict[int | None, Collected] = {None: (Observation(), diagnosis)}
    diagnosis = None if diagnosis and diagnosis.scope is Scope.PROGRAM else diagnosis
    for part, has_region in parts.items():
        own = [each for each in profiles if (each.part, each.in_region) == (part, has_region)]
        samples = [sample for each in own for sample in each.samples]
        if has_gpu or not samples or any(sample.kind == "kernel" for sample in samples):
            found[part] = _observed(spec, pass_, request, own, diagnosis, program)
        else:
            named = [replace(sample, name=program) if sample.kind == "process" else sample for sample in samples]
            calls = [each.calls.assign(rank=None) for each in own if each.calls is not None and len(each.calls)]
            found[part] = Observation(named, details=timeline.kept(calls[0]) if calls else {}), None
    return found


def _with_calls(
    spec: PassSpec, pass_: Pass, samples: list[Sample], profiles: Sequence[Profile], program: str
) -> Observation:
    if not (parts := [(each.rank, each.calls) for each in profiles if each.calls is not None]):
        unknown = Verdict("failed", "calls.warmup needs each call's time, which the profiler did not give")
        return Observation(samples, unknown if spec.reading.warmup_calls else Verdict())
    # The trace pass runs one kernel at a time, and two logs of one rank have no clock in common.
    for rank, calls in parts if pass_.kind.is_timed and len(dict(parts)) == len(parts) else ():
        samples += [replace(sample, rank=rank) for sample in timeline.timeline_samples(calls, program)]
    calls = pd.concat([calls.assign(rank=rank) for rank, calls in parts], ignore_index=True)
    calls = calls.astype(dict.fromkeys(("kind", "name", "shape", "range"), "category"))
    if spec.kernels:
        chosen = [name for name in calls["name"].unique() if spec.kernels.fullmatch(bare_name(name))]
        calls = calls[(calls["kind"] != "kernel") | calls["name"].isin(chosen)]
    return from_calls(samples, calls, spec.reading.warmup_calls)


def from_calls(samples: Sequence[Sample], calls: pd.DataFrame, warmup: int, *, anew: bool = False) -> Observation:
    """`anew` takes the kernels' times from the calls even where none is left out."""
    if warmup or anew:
        samples = timeline.with_times_of(samples, calls, warmup)
    verdict = Verdict(flags=timeline.flags_of(calls, warmup))
    if not any((sample.kind, sample.metric) == ("kernel", "duration") for sample in samples):
        verdict = Verdict("failed", f"no kernel is called often enough for calls.warmup, which is {warmup}")
    return Observation(samples, verdict, timeline.kept(calls))


def _is_wanted(pass_: Pass, sample: Sample) -> bool:
    return not pass_.kind.reads_counters or (sample.kind == "kernel" and sample.metric != "duration")
