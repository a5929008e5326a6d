"""Gathers the samples of one launch from the files that its profiler left."""

import re
from dataclasses import replace

from sweeper.config.schema import Campaign
from sweeper.errors import SweeperError
from sweeper.model import Diagnosis, Pass, Sample, Scope
from sweeper.profilers import PROFILERS
from sweeper.profilers.base import Request
from sweeper.profilers.diagnoses import NO_KERNELS, worst
from sweeper.profilers.names import bare_name
from sweeper.text.numbers import Numbers


def collect(
    campaign: Campaign, pass_: Pass, request: Request, code: int, output: str
) -> tuple[list[Sample], Diagnosis | None]:
    profiler, profiles = PROFILERS[pass_.profiler], []
    if code and not any(request.folder.iterdir()) and (refusal := profiler.refusal(request, code, output)):
        return [], refusal
    try:
        for path in sorted(request.folder.iterdir()):
            rank = re.search(r"-rank-([0-9]+)", path.name)
            profiles += [
                replace(each, rank=int(rank[1]) if rank else None) for each in profiler.read_own(path, request)
            ]
        profiles = profiles or profiler.profiles(profiler.parse(output, Numbers(".")))  # it could not open its log
    except SweeperError as error:
        return [], Diagnosis(str(error).rstrip("."), "", Scope.LAUNCH)
    finally:
        for path in list(request.folder.iterdir()):
            profiler.tidy(path, keep_reports=campaign.keep_reports)
    samples = [
        replace(sample, rank=profile.rank)
        for profile in profiles
        for sample in profile.samples
        if sample.metric in pass_.metrics or (_is_wanted(pass_, sample) and profiler.keeps(sample, request))
        if sample.kind != "kernel" or not campaign.kernels or campaign.kernels.fullmatch(bare_name(sample.name))
    ]
    # The program's own output counts only where a line looks like a profiler's.
    printed = profiler.diagnose(line for line in output.splitlines() if line[:2] == "==" or "the CUDA driver" in line)
    diagnosis = worst([printed, *(profile.diagnosis for profile in profiles)])
    if not any(sample.kind == "kernel" for sample in samples):
        return [], diagnosis if diagnosis and diagnosis.scope is not Scope.WARNING else NO_KERNELS
    return samples, None if diagnosis and diagnosis.scope is Scope.EMPTY else diagnosis


def _is_wanted(pass_: Pass, sample: Sample) -> bool:
    return not pass_.kind.reads_counters or (sample.kind == "kernel" and sample.metric != "duration")
