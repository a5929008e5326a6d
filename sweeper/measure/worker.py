"""Takes one point at a time through its passes, on the GPUs that are this worker's alone."""

import contextlib
import os
import shutil
import signal
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from sweeper.build.sources import FileChanged
from sweeper.errors import SweeperError
from sweeper.gpu import health
from sweeper.gpu.devices import Gpu, sm_count
from sweeper.measure import static
from sweeper.measure.command import Launch, launch_for, request_for, uses_scratch
from sweeper.measure.judge import combined, judge
from sweeper.measure.observers import OBSERVERS
from sweeper.measure.observers.base import Observation, Observed, Observer
from sweeper.measure.profiled import collect
from sweeper.measure.programs import Programs, Upcoming
from sweeper.model import Diagnosis, Pass, Point, Result, Sample, Scope, Verdict
from sweeper.process.launcher import Exit, Interrupted, Launcher
from sweeper.process.output import Output
from sweeper.store.folder import Store, unique
from sweeper.store.writer import Writer

_JOB_VARIABLES = ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "SGE_TASK_ID")
_SCHEDULERS_SIGNALS = {getattr(signal, name, signal.SIGTERM) for name in ("SIGTERM", "SIGUSR2")}
_GRACE = 1.0  # seconds by which a scheduler's signal may reach the program before it reaches sweeper


class Blocked(Exception):
    """A cause that would hit every point."""

    def __init__(self, pass_: Pass, diagnosis: Diagnosis) -> None:
        super().__init__(f"{pass_.profiler}: {diagnosis}")
        self.pass_, self.diagnosis = pass_, diagnosis


@dataclass(slots=True)
class Work:
    """Some passes of one point, each with its repeat; and what came of them."""

    point: Point
    passes: Sequence[tuple[Pass, int]]
    warm: bool = False  # its warm-up launches have been made
    results: list[Result] = field(default_factory=list)
    seconds: float = 0.0  # spent in timed launches
    changed: Path | None = None  # a file that no longer fits the point's revision, which stopped the work


class Worker:
    def __init__(self, store: Store, programs: Programs, launcher: Launcher, writer: Writer, gpus: Sequence[Gpu]):
        self._programs, self._launcher, self._writer, self._gpus = programs, launcher, writer, gpus
        self._revisions, self._setup = programs.revisions, programs.setup
        self._campaign, self._sources = programs.revisions.specs.campaign, programs.revisions.specs.sources
        uuids = ",".join(gpu.uuid for gpu in gpus) or None
        self._where = self._setup.device, uuids, gpus[0].arch if gpus else None
        self._env = {**os.environ, "CUDA_VISIBLE_DEVICES": uuids} if uuids else dict(os.environ)
        self._logs = str(store.logs) + os.sep
        self._scratch = store.scratch if uses_scratch(self._campaign) else None
        self._observers = [each for each in OBSERVERS if each.is_wanted(self._campaign, gpus)]
        kinds = (each.kind for each in self._setup.passes)
        self._speaks_for_process = next((kind for kind in kinds if kind.is_timed or kind.reads_counters), None)

    def do(self, work: Work, upcoming: Upcoming) -> None:
        try:
            for pass_, repeat in work.passes:
                if pass_.kind.launches:
                    self._measure(work, pass_, repeat, upcoming)
                else:
                    self._analyse(work, pass_, upcoming)
                if work.results and work.results[-1].ends_point:
                    return
        except FileChanged as change:
            work.changed = change.path

    @cached_property
    def _sms(self) -> int | None:
        return self._campaign.sms or (sm_count(self._gpus[0]) if self._gpus and self._campaign.geometry else None)

    def _analyse(self, work: Work, pass_: Pass, upcoming: Upcoming) -> None:
        campaign, point, arch = self._campaign, work.point, self._setup.arch
        samples, verdict = list[Sample](), Verdict()
        if not (reason := static.impossible(campaign, point.values, arch)):
            built = self._programs.compiled(point, upcoming)
            samples, reason = static.analyse(campaign, point.values, built.kernels, arch, self._sms)
            verdict = built.verdict
        if reason:
            verdict = Verdict("invalid", reason)
        elif verdict.status == "ok" and not samples and len(self._setup.passes) > 1:
            return
        elif verdict.status == "ok" and not samples and not campaign.geometry:
            verdict = Verdict("failed", "no CUDA kernels were found in the program. Is cuobjdump installed?")
        found = tuple(samples) or (Sample("process", campaign.name, None),)
        work.results.append(Result(point, unique(), time.time(), pass_, found, 0, verdict, arch=arch))
        self._writer.add(work.results[-1])

    def _measure(self, work: Work, pass_: Pass, repeat: int, upcoming: Upcoming) -> None:
        point, launch_id = work.point, unique()
        built = self._programs.runnable(point, upcoming)
        started, launch, found = time.time(), None, Observation((), built.verdict)
        if built.verdict.status == "ok":
            logs, scratch = self._logs + launch_id, str(self._scratch / launch_id) if self._scratch else ""
            launch = launch_for(self._revisions, self._setup, pass_, point.values, built.program, logs, scratch)
            found = self._launch(work, pass_, launch, logs, scratch)
        name, samples = launch.name if launch else self._campaign.name, list(found.samples)
        for metric in pass_.metrics:
            if all(sample.metric != metric for sample in found.samples):
                problem = f"the profiler gave no value for {metric}" if found.verdict.status == "ok" else None
                samples.append(Sample("process", name, metric, problem=problem))
        rows = tuple(samples) or (Sample("process", name, None),)
        result = Result(point, launch_id, started, pass_, rows, repeat, found.verdict, *self._where, found.details)
        work.results.append(result)
        self._writer.add(result, vars(launch) if launch else None)

    def _launch(self, work: Work, pass_: Pass, launch: Launch, logs: str, scratch: str) -> Observation:
        campaign, kind, files = self._campaign, pass_.kind, self._revisions.files(work.point.values)
        with self._programs.cache.no_builds() if campaign.builds and not kind.tool else contextlib.nullcontext():
            for _ in range(0 if work.warm else campaign.warmup):
                self._run(launch, launch.bare, scratch, files, [])
            work.warm = True
            if kind.tool:
                Path(logs).mkdir(parents=True)
            observed = Observed(campaign, self._gpus, work.point, pass_, launch.name, kind is self._speaks_for_process)
            observers = [each(observed) for each in self._observers]
            ended, output = self._run(launch, launch.argv, scratch, files, observers)
            observations = [each.ended() for each in observers]

        samples, diagnosis = [Sample.single("process", launch.name, "duration", "s", ended.seconds)], None
        details: dict[str, Any] = {}
        if kind.tool:
            samples, diagnosis = collect(campaign, pass_, request_for(campaign, self._setup, pass_, logs), output.text)
            details["launches"] = {"seconds": [ended.seconds]}
        verdict = judge(campaign, ended, output, diagnosis)
        if failed := verdict.status != "ok":
            self._raise_unless_points_fault(pass_, ended, diagnosis, output, logs)
        for each in observations:
            samples, verdict = [*samples, *each.samples], combined(verdict, each.verdict)
            details |= each.details
        if verdict.status != "ok":
            _keep(output, logs)
        elif scratch:
            shutil.rmtree(scratch, ignore_errors=True)
        work.seconds += ended.seconds if kind.is_timed else 0
        return Observation(() if failed else samples, verdict, details)

    def _run(
        self, launch: Launch, argv: list[str], scratch: str, files: Sequence[Path], observers: Sequence[Observer]
    ) -> tuple[Exit, Output]:
        """In an empty scratch folder. Raises FileChanged unless `files` are as planned, before and after."""

        def watch(marker: str) -> None:
            for observer in observers:
                observer.running(marker)

        if scratch:
            shutil.rmtree(scratch, ignore_errors=True)
            Path(scratch).mkdir(parents=True)
        output, env = Output([each.printed for each in observers]), {**self._env, **launch.env}
        self._sources.require_unchanged(files)
        try:
            return self._launcher.run(
                argv, env, launch.cwd, output, launch.stdin, self._campaign.timeout, watch
            ), output
        except OSError as error:
            hint = " A script needs a first line such as #!/bin/sh." if "format" in str(error) else ""
            raise SweeperError(
                f"command: '{error.filename or argv[0]}' cannot start: {error.strerror}.{hint}"
            ) from None
        finally:
            self._sources.require_unchanged(files)

    def _raise_unless_points_fault(
        self, pass_: Pass, ended: Exit, diagnosis: Diagnosis | None, output: Output, logs: str
    ) -> None:
        if any(name in os.environ for name in _JOB_VARIABLES) and not ended.timed_out:
            maybe_signalled = ended.code < 0 or ended.code > 128 or pass_.kind.tool or self._campaign.prefix.words
            if (
                self._launcher.stop.wait(_GRACE if maybe_signalled else _GRACE / 10)
                or -ended.code in _SCHEDULERS_SIGNALS
            ):
                raise Interrupted
        for gpu in filter(health.is_lost, self._gpus):
            raise SweeperError(
                f"The GPU {gpu.uuid} ({gpu.model}) has vanished from the bus. What was stored is intact. "
                "Run the same command again when nvidia-smi shows it."
            )
        if diagnosis and diagnosis.scope in (Scope.REQUEST, Scope.MACHINE, Scope.COUNTERS):
            _keep(output, logs)
            raise Blocked(pass_, diagnosis)


def _keep(output: Output, logs: str) -> None:
    Path(logs).mkdir(parents=True, exist_ok=True)
    Path(logs, "output.txt").write_text(output.text, encoding="utf-8")
