"""This module gathers what came of a launch, and makes the result that is stored of it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from sweeper.build.steps import Built
from sweeper.dependencies.watch_records import Loaded
from sweeper.gpu.devices import Gpu
from sweeper.measure.command import Launch
from sweeper.measure.judge import combined
from sweeper.measure.observers.base import Observation
from sweeper.measure.secret_removal import without_secrets
from sweeper.measure.setup import Setup
from sweeper.model import Details, Pass, Result, RowKind, Sample, Status, Verdict
from sweeper.specs.launch import PlannedPoint, keys_of
from sweeper.store.counted_rows import SAW_CHANGE


@dataclass(slots=True)
class Outcome:
    """An outcome is what came of one pass of one point, before it is stored."""

    launch_id: str
    observation: Observation
    launch: Launch | None = None  # None if nothing was launched, as after a failed build
    started: float = field(default_factory=time.time)
    seconds: float = 0.0  # of the process, or of what is measured of a function
    loaded: Loaded = field(default_factory=Loaded)
    passes_bare: bool = False  # it failed under the profiler, but then passed without
    has_region: bool = False  # its function marked one
    keeps_caches: bool = False  # its function asked `bench` not to flush them
    kept_answer: Path | None = None  # where its answer is, if it is the reference of other launches

    def add_dependencies(self, set_ids: Sequence[str]) -> None:
        """Make the launch depend on some further sets, which come before its own."""
        if set_ids:
            self.loaded = replace(self.loaded, set_ids=tuple(dict.fromkeys((*set_ids, *self.loaded.set_ids))))

    def add_build(self, built: Built, point: PlannedPoint) -> None:
        """Add the hash of the program that was launched, and the files that its build read."""
        if built.code:
            self.observation = with_details(self.observation, program_details(built, point))
        self.add_dependencies(built.loaded.set_ids)

    def as_result(self, setup: Setup, point: PlannedPoint, pass_: Pass, repeat: int, gpus: Sequence[Gpu]) -> Result:
        """Return the result to store. It has a sample for each requested counter, and at least one in any case."""
        observation = without_secrets(self.observation, setup.secrets)
        name = self.launch.name if self.launch else setup.name
        verdict = observation.verdict

        samples = list(observation.samples)
        for metric in pass_.metrics:
            if all(sample.metric != metric for sample in observation.samples):
                samples.append(Sample(RowKind.PROCESS, name, metric, problem=_why_missing(setup, metric, verdict)))
        if not samples:
            samples.append(row_for_verdict(name))
        if self.loaded.changed_file:
            verdict = replace(verdict, flags=(*verdict.flags, SAW_CHANGE))

        return Result(
            point=point,
            launch_id=self.launch_id,
            started=self.started,
            pass_=pass_,
            samples=tuple(samples),
            repeat=repeat,
            verdict=verdict,
            device=setup.device,
            gpu_uuid=",".join(gpu.uuid for gpu in gpus) or None,
            arch=gpus[0].arch if gpus else None,
            details=observation.details,
            loaded=self.loaded.set_ids,
        )


def merged(verdict: Verdict, measured: Observation, of_observers: Sequence[Observation]) -> Observation:
    """Return all that is known of a launch as one observation. `verdict` is on the launch itself.

    A launch that has failed keeps no samples, and nothing of what its profiler measured.
    """
    has_worked = verdict.status == Status.OK
    observations = (measured, *of_observers) if has_worked else of_observers
    samples: list[Sample] = []
    details: dict[str, Any] = {}
    for observation in observations:
        samples += observation.samples
        verdict = combined(verdict, observation.verdict)
        details |= observation.details
    observation = Observation(samples=samples if has_worked else (), verdict=verdict, details=details)
    why_invalid = next((observed.why_invalid for observed in of_observers if observed.why_invalid), None)
    return overruled(observation, why_invalid)


def overruled(observation: Observation, why_invalid: str | None) -> Observation:
    """Return a launch as invalid, if there is a reason. Its verdict is set aside, for when `invalid_if` changes.

    One that was ended early stays so, since what it would have printed is not known.
    """
    verdict = observation.verdict
    if not why_invalid or verdict.status in (Status.TIMEOUT, Status.CUT):
        return observation
    set_aside = {"verdicts": {"status": [verdict.status.value], "message": [verdict.message]}}
    return replace(with_details(observation, set_aside), verdict=Verdict(Status.INVALID, why_invalid, verdict.flags))


def with_details(observation: Observation, details: Details) -> Observation:
    return replace(observation, details={**observation.details, **details})


def with_wall_time(observation: Observation, seconds: float, *, is_overlapped: bool = False) -> Observation:
    """Return an observation with the time that its launch took in a side table, for when no sample has it.

    `is_overlapped` says that the tails of other launches may have gone on beside it.
    """
    return with_details(observation, {"launches": {"seconds": [seconds], "overlapped": [is_overlapped]}})


def program_details(built: Built, point: PlannedPoint) -> Details:
    """Return a row for the side table `programs`. Points that agree in it run the same machine code in the same way."""
    if not built.code:
        return {}
    (key_without_build,) = keys_of([point.spec._replace(build=None, host_build=None)])
    return {"programs": {"code": [built.code], "given": [key_without_build]}}


def row_for_verdict(name: str) -> Sample:
    """Return a sample with no metric, so that a result with no values still has a row for its verdict."""
    return Sample(RowKind.PROCESS, name, metric=None)


def _why_missing(setup: Setup, metric: str, verdict: Verdict) -> str | None:
    """Return why a counter has no value, or None if that is no problem of its own."""
    if verdict.status != Status.OK:
        return None
    if setup.native_metrics[metric]:
        return f"the profiler gave no value for {metric}"
    if metric in setup.optional_metrics:
        return None
    return f"{metric} cannot be read here"
