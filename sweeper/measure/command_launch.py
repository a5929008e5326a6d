"""This module makes one launch of a command: it warms up, runs and observes it, and judges what came of it."""

import contextlib
import shutil
import time
from collections.abc import Sequence
from pathlib import Path

from sweeper.build.steps import Built
from sweeper.measure.blame import is_worth_a_bare_launch, raise_unless_points_fault
from sweeper.measure.command import launch_for
from sweeper.measure.judge import judge
from sweeper.measure.observers.base import Observer
from sweeper.measure.outcome import Outcome, merged, with_wall_time
from sweeper.measure.profiler_files import read_profiler_results
from sweeper.measure.profiler_samples import Readout
from sweeper.measure.station import EndedProcess, Station
from sweeper.model import Pass, Status
from sweeper.process.output import Output
from sweeper.specs.launch import PlannedPoint
from sweeper.store.folder import unique_name


class CommandLaunch:
    """This is one launch of a point's command, for one pass."""

    def __init__(self, station: Station, point: PlannedPoint, pass_: Pass, built: Built) -> None:
        self._station = station
        self._point = point
        self._pass = pass_
        self._built = built
        self._id = unique_name()
        self._logs = station.logs_for(self._id)
        self._scratch = station.scratch_for(point, self._id)
        self._files_in_key = station.programs.files_of(point.spec)
        self._launch = launch_for(point.spec, station.setup, pass_, built.program, self._logs, self._scratch)

    def make(self, *, is_warm: bool) -> Outcome:
        """Make the launch, after its warm-up unless the point has had that, and return what came of it."""
        station = self._station
        kind = self._pass.kind
        started = time.time()
        with self._quiet_host():
            station.begin_watching(self._point, self._launch, self._files_in_key, copy=self._built.copy)
            if not is_warm:
                self._warm_up()
            if kind.tool:
                station.launcher.begin_logs(self._logs, self._launch.temporary)
            observers = station.new_observers(self._point, self._pass, self._launch.name)
            process = self._run(observers)
            observations = [observer.ended() for observer in observers]
        loaded = station.watch.loaded()
        seconds = process.exit.seconds
        station.pace.ended(kind, seconds)

        measured = self._readout(process)
        verdict = judge(
            station.setup.timeout, process.exit, process.output, measured.diagnosis, station.watch.held_output
        )
        has_failed = verdict.status != Status.OK
        passes_bare = False
        if has_failed:
            raise_unless_points_fault(station, process, measured.diagnosis)
            passes_bare = self._passes_bare(process, measured)

        observation = merged(verdict, measured.observation, observations)
        if kind.tool or has_failed:
            observation = with_wall_time(observation, seconds)
        if observation.verdict.status != Status.OK:  # its scratch folder stays too, for the user to look into
            station.keep_output(process.output, self._logs)
        elif self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)
        return Outcome(
            launch_id=self._id,
            observation=observation,
            launch=self._launch,
            started=started,
            seconds=seconds,
            loaded=loaded,
            passes_bare=passes_bare,
        )

    def _quiet_host(self) -> contextlib.AbstractContextManager[None]:
        """Hold other workers' builds back, if the campaign has any and this launch is timed by the host's clock."""
        if self._built.program and not self._pass.kind.tool:
            return self._station.programs.builds.host_turns.timing()
        return contextlib.nullcontext()

    def _warm_up(self) -> None:
        for _ in range(self._station.setup.specs[self._pass.kind].warmup):
            self._run(is_bare=True)

    def _run(self, observers: Sequence[Observer] = (), *, is_bare: bool = False) -> EndedProcess:
        """Run the command in an empty scratch folder. Raise FileChanged if a file in its key is not as planned."""
        station = self._station
        began = time.time()

        def poll() -> None:
            station.pace.running(self._point, self._pass, began)
            for observer in observers:
                observer.running()

        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)
            Path(self._scratch).mkdir(parents=True)
        output = Output(listeners=[observer.printed for observer in observers])
        station.programs.require_unchanged(self._files_in_key)
        try:
            ended = station.run_process(
                self._point, self._pass, self._launch, output, timeout=station.setup.timeout, poll=poll, is_bare=is_bare
            )
        finally:  # a change also explains a program that could not start
            station.programs.require_unchanged(self._files_in_key)
        return EndedProcess(point=self._point, pass_=self._pass, exit=ended, output=output, logs=self._logs)

    def _readout(self, process: EndedProcess) -> Readout:
        if self._pass.kind.tool:
            return read_profiler_results(self._station, process, self._launch.name).of_command()
        return Readout.of_wall_time(self._launch.name, process.exit.seconds)

    def _passes_bare(self, process: EndedProcess, measured: Readout) -> bool:
        """Return whether a launch that failed may be its profiler's fault, and works without the profiler."""
        if measured.observation.samples:  # so the profiler has worked
            return False
        if not is_worth_a_bare_launch(self._station, self._pass, process.exit, measured.diagnosis):
            return False
        ended = self._run(is_bare=True).exit
        self._station.watch.loaded()  # so that what it has written is known to be no input
        return ended.code == 0 and not ended.timed_out
