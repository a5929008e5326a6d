"""This module says what a pass asks of the process that calls a function, and hands that over."""

import contextlib
import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace

from sweeper.measure.command import Launch
from sweeper.measure.station import Station
from sweeper.model import Pass
from sweeper.process.host_protocol import BenchCalls, Job
from sweeper.profilers import PROFILERS
from sweeper.specs.launch import PlannedPoint
from sweeper.store.folder import unique_name


def job_for(station: Station, points: Sequence[PlannedPoint], pass_: Pass) -> Job:
    """Return the job of taking some points through a pass, less what differs between its processes."""
    functions = [point.spec.function for point in points if point.spec.function]
    spec = station.setup.specs[pass_.kind]
    return Job(
        points=[json.loads(function.arguments) for function in functions],
        optional=functions[0].optional,
        path=() if station.setup.container else sys.path,
        warmup=spec.warmup,
        timeout=station.setup.timeout,  # the process applies it to each point itself
        is_verified=points[0].spec.verification is not None,
        bench_calls=_bench_calls_in(pass_),
        observes_energy=bool(station.gpus) and "energy" in spec.observe,
    )


@contextlib.contextmanager
def with_job(station: Station, launch: Launch, job: Job) -> Iterator[Launch]:
    """Give a launch that does a whole job. Its last word was the job of one point, and a file takes that place."""
    job_file = station.store.temporary / f".{unique_name()}.tmp"
    job.write(job_file)
    try:
        yield replace(launch, started=[*launch.started[:-1], str(job_file)], bare=[*launch.bare[:-1], str(job_file)])
    finally:
        job_file.unlink()


def _bench_calls_in(pass_: Pass) -> BenchCalls:
    kind = pass_.kind
    if kind.sanitizes:
        return BenchCalls.FIRST_ONLY
    if not kind.is_timed or (kind.tool and PROFILERS[pass_.profiler].serialises):
        return BenchCalls.ONE
    return BenchCalls.MANY
