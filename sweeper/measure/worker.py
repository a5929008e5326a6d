"""Takes one point at a time through its passes, on the GPUs that are this worker's alone."""

import contextlib
import os
import shutil
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from sweeper.build.sources import FileChanged
from sweeper.build.steps import Built
from sweeper.dependencies.watch import Watch
from sweeper.dependencies.watched import Loaded, Watched
from sweeper.errors import SweeperError
from sweeper.gpu import health
from sweeper.gpu.devices import Gpu, sm_count
from sweeper.measure import separation, static
from sweeper.measure.command import Launch, launch_for, request_for, uses_scratch
from sweeper.measure.hiding import without_secrets
from sweeper.measure.judge import as_signal, combined, judge
from sweeper.measure.observers import OBSERVERS
from sweeper.measure.observers.base import Observation, Observed, Observer
from sweeper.measure.pace import Pace
from sweeper.measure.point_setup import setup_for
from sweeper.measure.profiled import NONE_MATCHES, Ending, collect
from sweeper.measure.programs import Programs, Upcoming
from sweeper.measure.setup import spans_nodes
from sweeper.measure.trial import Blocked, Trial
from sweeper.model import Details, Diagnosis, Pass, Result, Sample, Scope, Verdict
from sweeper.process.launcher import Exit, Interrupted, Launcher
from sweeper.process.output import Output
from sweeper.profilers import PROFILERS
from sweeper.specs.launch import PlannedPoint, keys_of
from sweeper.store.current import SAW_CHANGE
from sweeper.store.folder import Store, unique

_JOB_VARIABLES = ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "SGE_TASK_ID")
_SCHEDULERS_SIGNALS = {getattr(signal, name, signal.SIGTERM) for name in ("SIGTERM", "SIGUSR2")}
_TEXT = (".csv", ".txt")
_GRACE = 1.0  # seconds by which a scheduler's signal may reach the program before it reaches sweeper


@dataclass(slots=True)
class Work:
    """Some passes of one point, each with its repeat; and what came of them."""

    point: PlannedPoint
    passes: Sequence[tuple[Pass, int]]
    warm: bool = False  # its warm-up launches have been made
    results: list[Result] = field(default_factory=list)
    seconds: float = 0.0  # spent in timed launches
    changed: Path | None = None  # a file that is no longer as the run first saw it, which stopped the work
    has_region: bool = False  # its function has been seen to mark one

    @property
    def goes_on(self) -> bool:
        return not self.changed and not (self.results and self.results[-1].ends_point)


@dataclass(slots=True)
class Outcome:
    """What came of one pass of one point, before it is stored."""

    launch_id: str
    observation: Observation
    launch: Launch | None = None  # None if nothing was launched, as after a failed build
    started: float = field(default_factory=time.time)
    loaded: Loaded = field(default_factory=Loaded)
    passes_bare: bool = False  # it failed under the profiler, but then passed without


@dataclass(frozen=True)
class Crew:
    """What all the workers of one run share."""

    store: Store
    programs: Programs
    launcher: Launcher
    trial: Trial
    pace: Pace


class Worker:
    """Makes launches one after another, and watches what each depends on."""

    shares_process = False  # whether it is worth giving it many points at once

    def __init__(self, crew: Crew, gpus: Sequence[Gpu], watch: Watch) -> None:
        self._store = crew.store
        self._programs = crew.programs
        self._launcher = crew.launcher
        self._trial = crew.trial
        self._pace = crew.pace
        self._setup = crew.programs.setup
        self._gpus = gpus
        self._watch = watch
        self._env = dict(os.environ)
        self._chooses_gpus = gpus and not (spans_nodes() and len(self._setup.workers) == 1)  # other nodes inherit it
        self._logs = str(crew.store.logs) + os.sep
        self._observers = {
            kind: [observer for observer in OBSERVERS if observer.is_wanted(spec, gpus)]
            for kind, spec in self._setup.specs.items()
        }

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
                if not work.goes_on:
                    return
        except FileChanged as change:
            work.changed = change.path

    def _gpus_at(self, point: PlannedPoint) -> Sequence[Gpu]:
        return self._gpus[: point.spec.gpus] if self._chooses_gpus else self._gpus

    def _scratch_for(self, point: PlannedPoint, launch_id: str) -> str:
        return str(self._store.scratch / launch_id) if uses_scratch(point.spec) else ""

    @staticmethod
    def _program(built: Built, point: PlannedPoint) -> Details:
        """Points that agree in both hashes run the same machine code in the same way."""
        if not built.code:
            return {}
        (given,) = keys_of([point.spec._replace(build=None, host_build=None)])
        return {"programs": {"code": [built.code], "given": [given]}}

    @cached_property
    def _sms(self) -> int | None:
        spec = self._setup.static
        return spec.sms or (sm_count(self._gpus[0]) if self._gpus and spec.geometry else None)

    def _analyse(self, work: Work, pass_: Pass, upcoming: Upcoming) -> None:
        point = work.point
        setup = setup_for(self._setup, point.spec)
        samples: list[Sample] = []
        built = Built("")
        reason = static.impossible(setup.static, point.values, setup.arch)
        if not reason:
            built = self._programs.compiled(point, upcoming)
            samples, reason = static.analyse(setup.static, point.values, built.kernels, setup.arch, self._sms)

        verdict = Verdict("invalid", reason) if reason else built.verdict
        if verdict.status == "ok" and not samples:
            if len(setup.passes) > 1:
                return
            if not setup.static.geometry:
                verdict = Verdict("failed", "no CUDA kernels were found in the program. Is cuobjdump installed?")
        result = Result(
            point,
            unique(),
            time.time(),
            pass_,
            tuple(samples) or (Sample("process", setup.name, None),),
            verdict=verdict,
            arch=setup.arch,
            details=self._program(built, point),
            loaded=built.loaded.set_ids,
        )
        work.results.append(result)
        self._trial.add(result, None, passes_bare=False)

    def _has_nothing_to_count(self, pass_: Pass) -> bool:
        return bool(pass_.metrics and not request_for(self._setup, pass_, "").metrics)

    def _measure(self, work: Work, pass_: Pass, repeat: int, upcoming: Upcoming) -> None:
        built = self._programs.runnable(work.point, upcoming)
        if built.verdict.status == "ok" and not self._has_nothing_to_count(pass_):
            outcome = self._launch(work, pass_, built)
        else:
            outcome = Outcome(unique(), Observation((), built.verdict))
        if built.code or built.loaded.set_ids:
            details = {**outcome.observation.details, **self._program(built, work.point)}
            outcome.observation = replace(outcome.observation, details=details)
            outcome.loaded = replace(outcome.loaded, set_ids=(*built.loaded.set_ids, *outcome.loaded.set_ids))
        self._store_outcome(work, pass_, repeat, outcome)

    def _store_outcome(self, work: Work, pass_: Pass, repeat: int, outcome: Outcome) -> None:
        setup = self._setup
        observation = without_secrets(outcome.observation, setup.secrets)
        name = outcome.launch.name if outcome.launch else setup.name
        verdict = observation.verdict
        samples = list(observation.samples)
        for metric in pass_.metrics:
            if all(sample.metric != metric for sample in observation.samples):
                samples.append(Sample("process", name, metric, problem=self._why_missing(metric, verdict)))
        if outcome.loaded.changed:
            verdict = replace(verdict, flags=(*verdict.flags, SAW_CHANGE))
            work.changed = Path(outcome.loaded.changed)

        gpus = self._gpus_at(work.point)
        result = Result(
            work.point,
            outcome.launch_id,
            outcome.started,
            pass_,
            tuple(samples) or (Sample("process", name, None),),
            repeat,
            verdict,
            device=setup.device,
            gpu_uuid=",".join(gpu.uuid for gpu in gpus) or None,
            arch=gpus[0].arch if gpus else None,
            details=observation.details,
            loaded=outcome.loaded.set_ids,
        )
        work.results.append(result)
        command = outcome.launch.for_log() if outcome.launch else None
        self._trial.add(result, command, passes_bare=outcome.passes_bare)

    def _why_missing(self, metric: str, verdict: Verdict) -> str | None:
        """Return why a counter has no value, unless that is no fault of its own."""
        if verdict.status != "ok":
            return None
        if self._setup.native_metrics[metric]:
            return f"the profiler gave no value for {metric}"
        return None if metric in self._setup.optional_metrics else f"{metric} cannot be read here"

    def _observers_of(self, point: PlannedPoint, pass_: Pass, name: str) -> list[Observer]:
        observed = Observed(self._setup.specs[pass_.kind], self._gpus_at(point), point, pass_, name)
        return [observer(observed) for observer in self._observers[pass_.kind]]

    @staticmethod
    def _together(verdict: Verdict, timed: Observation, observations: Sequence[Observation]) -> Observation:
        """`verdict` is on the launch itself. One that failed has no samples."""
        has_failed = verdict.status != "ok"
        samples: list[Sample] = []
        details: dict[str, Any] = {}
        if not has_failed:
            observations = (timed, *observations)
        for observation in observations:
            samples += observation.samples
            verdict = combined(verdict, observation.verdict)
            details |= observation.details
        return Observation(() if has_failed else samples, verdict, details)

    def _begin_watching(
        self, point: PlannedPoint, launch: Launch, built: Built, files: Sequence[Path], tools: Sequence[str] = ()
    ) -> None:
        environment = {**self._env, **launch.env} if launch.env else self._env
        declared = set(map(str, files))
        self._watch.begin(Watched(point.key, launch.bare, launch.cwd, environment, declared, tools, built.copy))

    def _launch(self, work: Work, pass_: Pass, built: Built) -> Outcome:
        point = work.point
        setup = setup_for(self._setup, point.spec)
        kind = pass_.kind
        launch_id = unique()
        started = time.time()
        logs = self._logs + launch_id
        scratch = self._scratch_for(point, launch_id)
        launch = launch_for(point.spec, setup, pass_, built.program, logs, scratch)

        with self._programs.builds.no_builds() if built.program and not kind.tool else contextlib.nullcontext():
            self._begin_watching(point, launch, built, self._programs.files_of(point.spec))
            for _ in range(0 if work.warm else setup.specs[kind].warmup):
                self._run(point, pass_, launch, scratch, is_bare=True)
            work.warm = True
            if kind.tool:
                self._launcher.begin_logs(logs, launch.temporary)
            observers = self._observers_of(point, pass_, launch.name)
            ended, output = self._run(point, pass_, launch, scratch, observers)
            observations = [observer.ended() for observer in observers]
        loaded = self._watch.loaded()
        self._pace.ended(kind, ended.seconds)

        if kind.tool:
            request = request_for(setup, pass_, logs)
            with self._ending(ended, output, logs) as ending:
                timed, diagnosis = collect(setup.specs[kind], pass_, request, ending, launch.name)
        else:
            timed = Observation([Sample.single("process", launch.name, "duration", "s", ended.seconds)])
            diagnosis = None
        verdict = judge(setup.timeout, ended, output, diagnosis, self._watch.held_output)
        passes_bare = False
        if verdict.status != "ok":
            self._raise_unless_points_fault(point, pass_, ended, diagnosis, output, logs)
            if not timed.samples and self._may_be_profilers_fault(pass_, ended, diagnosis):
                bare, _ = self._run(point, pass_, launch, scratch, is_bare=True)
                passes_bare = not bare.code and not bare.timed_out
                self._watch.loaded()  # so that what it has written is known to be no input

        observation = self._together(verdict, timed, observations)
        if kind.tool or verdict.status != "ok":  # there is then no wall time among its rows
            observation = replace(
                observation, details={**observation.details, "launches": {"seconds": [ended.seconds]}}
            )
        if observation.verdict.status != "ok":
            self._keep_output(output, logs)
        elif scratch:
            shutil.rmtree(scratch, ignore_errors=True)
        if kind.is_timed:
            work.seconds += ended.seconds
        return Outcome(launch_id, observation, launch, started, loaded, passes_bare)

    @contextlib.contextmanager
    def _ending(self, ended: Exit, output: Output, logs: str) -> Iterator[Ending]:
        """Give what a profiled launch printed, and keep its logs once they have been read."""
        messages = separation.take_messages(Path(logs))
        yield Ending(ended.code, output.text, messages)
        separation.keep_messages(Path(logs), messages, self._setup.secrets)
        self._launcher.finish_logs(logs)

    def _run(
        self,
        point: PlannedPoint,
        pass_: Pass,
        launch: Launch,
        scratch: str,
        observers: Sequence[Observer] = (),
        *,
        is_bare: bool = False,
    ) -> tuple[Exit, Output]:
        """Run in an empty scratch folder. Raise FileChanged if a spec's file is not as planned, before or after."""
        files = self._programs.files_of(point.spec)
        began = time.time()

        def watch() -> None:
            self._pace.running(point, pass_, began)
            for observer in observers:
                observer.running()

        if scratch:
            shutil.rmtree(scratch, ignore_errors=True)
            Path(scratch).mkdir(parents=True)
        output = Output([observer.printed for observer in observers])
        self._programs.require_unchanged(files)
        try:
            return self._start(point, pass_, launch, output, self._setup.timeout, watch, is_bare=is_bare), output
        finally:
            self._programs.require_unchanged(files)

    def _start(
        self,
        point: PlannedPoint,
        pass_: Pass,
        launch: Launch,
        output: Output,
        timeout: float | None,
        watch: Callable[[], None],
        *,
        is_bare: bool = False,
    ) -> Exit:
        argv = launch.bare if is_bare else launch.started
        profiler = self._setup.tools.get(pass_.profiler, "")
        tracing = self._watch.starting(launch.programs, profiler)
        env = {**self._env, **launch.env, **tracing}
        if launch.starts_with_shell and not is_bare:
            separation.put_locale_aside(env)
        if self._chooses_gpus:
            env["CUDA_VISIBLE_DEVICES"] = ",".join(gpu.selector for gpu in self._gpus_at(point))
        try:
            ended = self._launcher.run(argv, env, launch.cwd, output, launch.stdin, timeout, watch)
        except OSError as error:
            hint = " A script needs a first line such as #!/bin/sh." if "format" in str(error) else ""
            raise SweeperError(
                f"command: '{error.filename or argv[0]}' cannot start: {error.strerror}.{hint}"
            ) from None
        if pass_.kind.tool and not is_bare and PROFILERS[pass_.profiler].exits_as_shell:
            return replace(ended, code=as_signal(ended.code))
        return ended

    def _keep_output(self, output: Output, logs: str) -> None:
        Path(logs).mkdir(parents=True, exist_ok=True)
        Path(logs, "output.txt").write_text(self._setup.secrets.hide(output.text), encoding="utf-8")

    def _raise_unless_points_fault(
        self, point: PlannedPoint, pass_: Pass, ended: Exit, diagnosis: Diagnosis | None, output: Output, logs: str
    ) -> None:
        has_prefix = bool(point.spec.prefix)
        if any(name in os.environ for name in _JOB_VARIABLES) and not ended.timed_out:
            maybe_signalled = ended.code < 0 or ended.code > 128 or pass_.kind.tool or has_prefix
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
            self._keep_output(output, logs)
            said = "\n".join(
                path.read_text("utf-8", "replace") for path in Path(logs).iterdir() if path.suffix in _TEXT
            )
            asked = request_for(self._setup, pass_, logs).metrics
            raise Blocked(pass_, diagnosis, PROFILERS[pass_.profiler].refused_metrics(said, asked))

    def _may_be_profilers_fault(self, pass_: Pass, ended: Exit, diagnosis: Diagnosis | None) -> bool:
        if not pass_.kind.tool or ended.timed_out:
            return False
        if diagnosis and diagnosis.scope is Scope.EMPTY and not ended.code:  # the program may really have no kernels
            may_be_blind = PROFILERS[pass_.profiler].may_miss_kernels and self._setup.has_other_timer
            if not may_be_blind or diagnosis.cause == NONE_MATCHES:
                return False
        return self._trial.wants_bare_launch(pass_.kind)
