"""Takes one point at a time through its passes, on the GPUs that are this worker's alone."""

import contextlib
import os
import shutil
import signal
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from sweeper.build.cache import Built
from sweeper.build.sources import FileChanged
from sweeper.errors import SweeperError
from sweeper.gpu import health
from sweeper.gpu.devices import Gpu, sm_count
from sweeper.measure import static
from sweeper.measure.command import Launch, launch_for, request_for, uses_scratch
from sweeper.measure.judge import combined, judge
from sweeper.measure.observers import OBSERVERS
from sweeper.measure.observers.base import Observation, Observed, Observer
from sweeper.measure.options import speaks_for_process
from sweeper.measure.pace import Pace
from sweeper.measure.profiled import collect
from sweeper.measure.programs import Programs, Upcoming
from sweeper.measure.setup import spans_nodes
from sweeper.measure.trial import Blocked, Trial
from sweeper.model import Details, Diagnosis, Pass, Point, Result, Sample, Scope, Verdict
from sweeper.process.launcher import Exit, Interrupted, Launcher
from sweeper.process.output import Output
from sweeper.profilers import PROFILERS
from sweeper.profilers.metrics import is_optional
from sweeper.store.folder import Store, unique

_JOB_VARIABLES = ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "SGE_TASK_ID")
_SCHEDULERS_SIGNALS = {getattr(signal, name, signal.SIGTERM) for name in ("SIGTERM", "SIGUSR2")}
_TEXT = (".csv", ".txt")
_GRACE = 1.0  # seconds by which a scheduler's signal may reach the program before it reaches sweeper


@dataclass(slots=True)
class Work:
    """Some passes of one point, each with its repeat; and what came of them."""

    point: Point
    passes: Sequence[tuple[Pass, int]]
    warm: bool = False  # its warm-up launches have been made
    results: list[Result] = field(default_factory=list)
    seconds: float = 0.0  # spent in timed launches
    changed: Path | None = None  # a file that no longer fits the point's revision, which stopped the work
    has_region: bool = False  # its function has been seen to mark one


class Worker:
    shares_process = False  # whether it is worth giving it many points at once

    def __init__(
        self, store: Store, programs: Programs, launcher: Launcher, trial: Trial, pace: Pace, gpus: Sequence[Gpu]
    ):
        self._programs, self._launcher, self._gpus = programs, launcher, gpus
        self._store, self._trial, self._pace = store, trial, pace
        self._revisions, self._setup = programs.revisions, programs.setup
        self._campaign, self._sources = programs.revisions.specs.campaign, programs.revisions.specs.sources
        self._env = dict(os.environ)
        self._chooses_gpus = gpus and not (spans_nodes() and len(self._setup.workers) == 1)  # other nodes inherit it
        self._logs = str(store.logs) + os.sep
        self._scratch = store.scratch if uses_scratch(self._campaign) else None
        self._observers = [each for each in OBSERVERS if each.is_wanted(self._campaign, gpus)]
        self._speaks_for_process = speaks_for_process(self._setup.passes)

    def do_all(self, works: Sequence[Work], upcoming: Upcoming, finished: Callable[[Work], None]) -> None:
        for work in works:
            self._do(work, upcoming)
            finished(work)

    def _do(self, work: Work, upcoming: Upcoming) -> None:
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

    def _gpus_at(self, point: Point) -> Sequence[Gpu]:
        return self._gpus[: self._campaign.gpus_at(point.values)] if self._chooses_gpus else self._gpus

    def _program(self, built: Built, point: Point) -> Details:
        """Points that agree in both hashes run the same machine code in the same way."""
        return (
            {"programs": {"code": [built.code], "given": [self._revisions.given(point.values)]}} if built.code else {}
        )

    @cached_property
    def _sms(self) -> int | None:
        return self._campaign.sms or (sm_count(self._gpus[0]) if self._gpus and self._campaign.geometry else None)

    def _analyse(self, work: Work, pass_: Pass, upcoming: Upcoming) -> None:
        campaign, point, arch = self._campaign, work.point, self._setup.arch
        samples, verdict = list[Sample](), Verdict()
        details: Details = {}
        if not (reason := static.impossible(campaign, point.values, arch)):
            built = self._programs.compiled(point, upcoming)
            samples, reason = static.analyse(campaign, point.values, built.kernels, arch, self._sms)
            verdict, details = built.verdict, self._program(built, point)
        if reason:
            verdict = Verdict("invalid", reason)
        elif verdict.status == "ok" and not samples and len(self._setup.passes) > 1:
            return
        elif verdict.status == "ok" and not samples and not campaign.geometry:
            verdict = Verdict("failed", "no CUDA kernels were found in the program. Is cuobjdump installed?")
        found = tuple(samples) or (Sample("process", campaign.name, None),)
        work.results.append(Result(point, unique(), time.time(), pass_, found, 0, verdict, arch=arch, details=details))
        self._trial.add(work.results[-1], None, passes_bare=False)

    def _has_nothing_to_count(self, pass_: Pass) -> bool:
        return bool(pass_.metrics and not request_for(self._campaign, self._setup, pass_, "").metrics)

    def _measure(self, work: Work, pass_: Pass, repeat: int, upcoming: Upcoming) -> None:
        point, launch_id = work.point, unique()
        built = self._programs.runnable(point, upcoming)
        started, launch, found, passes_bare = time.time(), None, Observation((), built.verdict), False
        if built.verdict.status == "ok" and not self._has_nothing_to_count(pass_):
            logs, scratch = self._logs + launch_id, str(self._scratch / launch_id) if self._scratch else ""
            launch = launch_for(self._revisions, self._setup, pass_, point.values, built.program, logs, scratch)
            found, passes_bare = self._launch(work, pass_, launch, logs, scratch)
        if built.code:
            found = replace(found, details={**found.details, **self._program(built, point)})
        self._store_result(work, pass_, repeat, launch_id, launch, found, started=started, passes_bare=passes_bare)

    def _store_result(
        self,
        work: Work,
        pass_: Pass,
        repeat: int,
        launch_id: str,
        launch: Launch | None,
        found: Observation,
        *,
        started: float | None = None,
        passes_bare: bool = False,
    ) -> None:
        name, samples, names = (
            launch.name if launch else self._campaign.name,
            list(found.samples),
            self._setup.native_metrics,
        )
        for metric in (each for each in pass_.metrics if all(sample.metric != each for sample in found.samples)):
            problem = f"the profiler gave no value for {metric}" if names[metric] else f"{metric} cannot be read here"
            excused = found.verdict.status != "ok" or (not names[metric] and is_optional(self._campaign, metric))
            samples.append(Sample("process", name, metric, problem=None if excused else problem))
        rows, gpus = tuple(samples) or (Sample("process", name, None),), self._gpus_at(work.point)
        where = self._setup.device, ",".join(gpu.uuid for gpu in gpus) or None, gpus[0].arch if gpus else None
        result = Result(
            work.point, launch_id, started or time.time(), pass_, rows, repeat, found.verdict, *where, found.details
        )
        work.results.append(result)
        self._trial.add(result, vars(launch) if launch else None, passes_bare=passes_bare)

    def _observers_of(self, point: Point, pass_: Pass, name: str) -> list[Observer]:
        observed = Observed(
            self._campaign, self._gpus_at(point), point, pass_, name, pass_.kind is self._speaks_for_process
        )
        return [each(observed) for each in self._observers]

    @staticmethod
    def _together(verdict: Verdict, timed: Observation, observations: Sequence[Observation]) -> Observation:
        """`verdict` is on the launch itself. One that failed has no samples."""
        failed, samples, details = verdict.status != "ok", list[Sample](), dict[str, Any]()
        for each in observations if failed else (timed, *observations):
            samples, verdict = [*samples, *each.samples], combined(verdict, each.verdict)
            details |= each.details
        return Observation(() if failed else samples, verdict, details)

    def _launch(self, work: Work, pass_: Pass, launch: Launch, logs: str, scratch: str) -> tuple[Observation, bool]:
        """What came of it; and whether it failed under the profiler, but then passed without."""
        campaign, kind = self._campaign, pass_.kind
        with self._programs.cache.no_builds() if campaign.builds and not kind.tool else contextlib.nullcontext():
            for _ in range(0 if work.warm else campaign.warmup):
                self._run(work.point, pass_, launch, launch.bare, scratch)
            work.warm = True
            if kind.tool:
                Path(logs).mkdir(parents=True)
            observers = self._observers_of(work.point, pass_, launch.name)
            ended, output = self._run(work.point, pass_, launch, launch.argv, scratch, observers)
            observations = [each.ended() for each in observers]
        self._pace.ended(kind, ended.seconds)

        timed, diagnosis = Observation([Sample.single("process", launch.name, "duration", "s", ended.seconds)]), None
        details: dict[str, Any] = {}
        if kind.tool:
            request = request_for(campaign, self._setup, pass_, logs)
            timed, diagnosis = collect(campaign, pass_, request, ended.code, output.text, launch.name)
            details["launches"] = {"seconds": [ended.seconds]}
        verdict = judge(campaign, ended, output, diagnosis)
        passes_bare = False
        if verdict.status != "ok":
            self._raise_unless_points_fault(pass_, ended, diagnosis, output, logs)
            if not timed.samples and self._may_be_profilers_fault(pass_, ended, diagnosis):
                bare = self._run(work.point, pass_, launch, launch.bare, scratch)[0]
                passes_bare = not bare.code and not bare.timed_out
        found = self._together(verdict, timed, observations)
        if found.verdict.status != "ok":
            keep_output(output, logs)
        elif scratch:
            shutil.rmtree(scratch, ignore_errors=True)
        work.seconds += ended.seconds if kind.is_timed else 0
        return replace(found, details={**details, **found.details}) if details else found, passes_bare

    def _run(
        self,
        point: Point,
        pass_: Pass,
        launch: Launch,
        argv: list[str],
        scratch: str,
        observers: Sequence[Observer] = (),
    ) -> tuple[Exit, Output]:
        """In an empty scratch folder. Raises FileChanged unless the point's files are as planned, before and after."""
        files, began = self._revisions.files(point.values), time.time()

        def watch(marker: str) -> None:
            self._pace.running(point, pass_, began)
            for observer in observers:
                observer.running(marker)

        if scratch:
            shutil.rmtree(scratch, ignore_errors=True)
            Path(scratch).mkdir(parents=True)
        output = Output([each.printed for each in observers])
        self._sources.require_unchanged(files)
        try:
            return self._start(point, launch, argv, output, self._campaign.timeout, watch), output
        finally:
            self._sources.require_unchanged(files)

    def _start(
        self,
        point: Point,
        launch: Launch,
        argv: list[str],
        output: Output,
        timeout: float | None,
        watch: Callable[[str], None],
    ) -> Exit:
        env = {**self._env, **launch.env}
        if self._chooses_gpus:
            env["CUDA_VISIBLE_DEVICES"] = ",".join(gpu.selector for gpu in self._gpus_at(point))
        try:
            return self._launcher.run(argv, env, launch.cwd, output, launch.stdin, timeout, watch)
        except OSError as error:
            hint = " A script needs a first line such as #!/bin/sh." if "format" in str(error) else ""
            raise SweeperError(
                f"command: '{error.filename or argv[0]}' cannot start: {error.strerror}.{hint}"
            ) from None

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
            keep_output(output, logs)
            said = "\n".join(
                path.read_text("utf-8", "replace") for path in Path(logs).iterdir() if path.suffix in _TEXT
            )
            asked = request_for(self._campaign, self._setup, pass_, logs).metrics
            raise Blocked(pass_, diagnosis, PROFILERS[pass_.profiler].refused_metrics(said, asked))

    def _may_be_profilers_fault(self, pass_: Pass, ended: Exit, diagnosis: Diagnosis | None) -> bool:
        if not pass_.kind.tool or ended.timed_out:
            return False
        if diagnosis and diagnosis.scope is Scope.EMPTY and not ended.code:  # the program may really have no kernels
            may_be_blind = PROFILERS[pass_.profiler].may_miss_kernels and self._setup.has_other_timer
            if not may_be_blind or self._campaign.kernels:
                return False
        return self._trial.wants_bare_launch(pass_.kind)


def keep_output(output: Output, logs: str) -> None:
    Path(logs).mkdir(parents=True, exist_ok=True)
    Path(logs, "output.txt").write_text(output.text, encoding="utf-8")
