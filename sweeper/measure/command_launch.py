"""This module makes one launch of a command: it warms up, runs and observes it, and judges what came of it."""

import contextlib
import shutil
import time
from collections.abc import Callable, Sequence
from concurrent import futures
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from sweeper.build.linked_files import SpoiltLaunch
from sweeper.build.steps import Built
from sweeper.dependencies.watch_records import Loaded
from sweeper.measure.answer_file import AnswerFile
from sweeper.measure.blame import is_worth_a_bare_launch, raise_unless_points_fault
from sweeper.measure.command import launch_for
from sweeper.measure.judge import cut_off, judge
from sweeper.measure.observers.base import Observation, Observer
from sweeper.measure.outcome import Outcome, merged, with_wall_time
from sweeper.measure.point_setup import setup_for
from sweeper.measure.profiler_files import finish_logs, has_all_calls, read_profiler_results
from sweeper.measure.profiler_samples import Readout
from sweeper.measure.program_end import ProgramEnd
from sweeper.measure.sanitizing import sanitized
from sweeper.measure.station import EndedProcess, Station, programs_exit
from sweeper.measure.terms import Terms
from sweeper.measure.written_file import WrittenFile
from sweeper.model import Pass, Status
from sweeper.process.launcher import Background, Exit
from sweeper.process.output import Output
from sweeper.profilers import PROFILERS
from sweeper.specs.launch import PlannedPoint
from sweeper.store.folder import unique_name

# A launch's time counts towards `repeats.seconds`, and so does this much of its tail at idle priority. With a free
# core, nsys takes about so long after a program with few calls.
_USUAL_TAIL_SECONDS = 1.0


class _ProfilersTail(NamedTuple):
    """This is a profiler that is still at work after its program has ended."""

    process: Background
    trace: contextlib.ExitStack  # it closes the trace that the profiler still writes to

    def wait(self) -> Exit:
        """Return the process's exit, without the time for which later launches may have kept it from the cores."""
        ended = self.process.exit.result()
        seconds_given_way = self.process.running.seconds_given_way(ended.seconds)
        return replace(ended, seconds=ended.seconds - max(0.0, seconds_given_way - _USUAL_TAIL_SECONDS))


class CommandLaunch:
    """This is one launch of a point's command, for one pass. Call `run` and `outcome`, with its `answer` reserved."""

    def __init__(self, station: Station, point: PlannedPoint, pass_: Pass, built: Built, terms: Terms) -> None:
        self._station = station
        self._point = point
        self._pass = pass_
        self._built = built
        self._id = unique_name()
        self._logs = station.logs_for(self._id)
        self._scratch = station.scratch_for(point, self._id)
        self._files_in_key = station.programs.files_of(point.spec)
        self._launch = launch_for(point.spec, station.setup, pass_, built.program, self._logs, self._scratch)
        self._cutoff_seconds = terms.cutoff_seconds.get(pass_.kind)
        self._timeout = self._cutoff_seconds or station.setup.timeout
        tolerance = station.setup.specs[pass_.kind].tolerance
        self.answer = AnswerFile(station, self._launch, point.spec.verification, tolerance, terms.reference)
        self._records = WrittenFile(station.store, "records.file", self._launch.records_file)

        # `run` fills these in.
        self._observers: Sequence[Observer] = ()
        self._output = Output()
        self._started = 0.0
        self._may_overlap = False
        self._exit: Exit | None = None  # known once the whole process has ended
        self._tail: _ProfilersTail | None = None
        self._observations: list[Observation] = []
        self._loaded = Loaded()
        self._held_output: Callable[[], str] = station.watch.held_output

    @property
    def is_profiler_left(self) -> bool:
        """Return whether `run` has left the profiler to finish by itself."""
        return self._tail is not None

    def run(self, *, is_warm: bool, may_overlap: bool) -> None:
        """Run the program, after its warm-up unless the point has had that, and return once it has left the GPU.

        With `may_overlap`, the station is then free for another launch, and any thread may ask for the `outcome`.
        Raise SpoiltLaunch if it has to be made again.
        """
        linked_files = self._station.programs.builds.linked_files
        links_before = linked_files.mend(self._built.copy)
        with self._records.reserved():
            self._run_and_observe(is_warm=is_warm, may_overlap=may_overlap)
        if linked_files.mend(self._built.copy) != links_before:
            self._discard()
            raise SpoiltLaunch

    def _discard(self) -> None:
        """Wait for the profiler, and remove the launch's folders."""
        self.hurry()
        self._ended_process()
        for folder in filter(None, (self._logs, self._scratch)):
            shutil.rmtree(folder, ignore_errors=True)

    def _run_and_observe(self, *, is_warm: bool, may_overlap: bool) -> None:
        station = self._station
        self._started = time.time()
        self._may_overlap = may_overlap
        with self._quiet_host():
            station.watch.begin(station.watched(self._point, self._launch, self._files_in_key, copy=self._built.copy))
            if not is_warm:
                self._warm_up()
            if self._pass.kind.tool:
                station.launcher.begin_logs(self._logs, self._launch.temporary)
            self._observers = station.new_observers(self._point, self._pass, self._launch)
            self._output = Output(listeners=[observer.printed for observer in self._observers])
            if self._ends_before_profiler():
                self._run_until_program_ends()
            else:
                self._exit = self._run(self._output, self._observers)
            if self._exit:
                self._observations = [observer.ended() for observer in self._observers]
        self._loaded = station.watch.loaded()
        if may_overlap:
            held_output = station.watch.held_output()
            self._held_output = lambda: held_output
        if self._tail:
            self._tail.trace.enter_context(station.watch.set_aside())

    def hurry(self) -> None:
        """Let the profiler compete for the cores again, if it is still at work."""
        if self._tail:
            self._tail.process.running.hurry()

    def outcome(self) -> Outcome:
        """Wait for the profiler, and return what came of the launch."""
        station = self._station
        kind = self._pass.kind
        process = self._ended_process()
        seconds = process.exit.seconds
        station.pace.ended(kind, seconds)

        if kind.sanitizes:
            return self._finished(self._sanitized(process), seconds)

        results = read_profiler_results(station, process, self._launch.name) if kind.tool else None
        measured = results.of_command() if results else Readout.of_wall_time(self._launch.name, seconds)
        verdict = judge(self._timeout, process.exit, process.output, measured.diagnosis, self._held_output)
        verdict = cut_off(verdict, self._cutoff_seconds)
        has_failed = verdict.status != Status.OK
        verified = [] if has_failed else [self.answer.observation()]
        observation = merged(verdict, measured.observation, [*verified, *self._observations])
        if results:
            finish_logs(station, results, are_calls_stored=has_all_calls(observation))

        passes_bare = False
        if has_failed:
            raise_unless_points_fault(station, process, measured.diagnosis)
            passes_bare = observation.verdict.status != Status.INVALID and self._passes_bare(process, measured)
        if kind.tool or has_failed:
            observation = with_wall_time(observation, seconds, is_overlapped=self._may_overlap)
        return self._finished(observation, seconds, passes_bare=passes_bare)

    def _sanitized(self, process: EndedProcess) -> Observation:
        of_program = judge(self._timeout, process.exit, process.output, None, self._held_output)
        if of_program.status != Status.OK:
            raise_unless_points_fault(self._station, process, diagnosis=None)
        return sanitized(self._station, process, of_program)

    def _finished(self, observation: Observation, seconds: float, *, passes_bare: bool = False) -> Outcome:
        """Keep what is worth keeping of the launch's files, and return its outcome."""
        is_sound = observation.verdict.status == Status.OK
        kept_answer = self.answer.keep_if_reference(self._id) if is_sound else None
        if not is_sound:  # its scratch folder stays too, for the user to look into
            self._station.keep_output(self._output, self._logs)
        elif self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)
        return Outcome(
            launch_id=self._id,
            observation=observation,
            launch=self._launch,
            started=self._started,
            seconds=seconds,
            loaded=self._loaded,
            passes_bare=passes_bare,
            kept_answer=kept_answer,
        )

    def _quiet_host(self) -> contextlib.AbstractContextManager[None]:
        """Hold other workers' builds back, if the campaign has any and this launch is timed by the host's clock."""
        if self._built.program and not self._pass.kind.tool:
            return self._station.programs.builds.host_turns.timing()
        return contextlib.nullcontext()

    def _warm_up(self) -> None:
        for _ in range(self._station.setup.specs[self._pass.kind].warmup):
            self._run(Output(), is_bare=True)

    def _ends_before_profiler(self) -> bool:
        """Return whether the profiler goes on after the program, and whether the program's end can be told.

        Under a prefix, the program may be anywhere. In a container, it has a process number of the container's own.
        """
        if self._station.setup.container:
            return False
        return self._launch.starts_with_shell and PROFILERS[self._pass.profiler].outlasts_program

    def _may_leave_profiler(self) -> bool:
        """Return whether the profiler may finish beside the next launch.

        With the user's own options, it may hold on to the GPU's counters, or to others that only one session can have.
        """
        spec = setup_for(self._station.setup, self._point.spec).specs[self._pass.kind]
        return self._may_overlap and not spec.args

    def _run(self, output: Output, observers: Sequence[Observer] = (), *, is_bare: bool = False) -> Exit:
        """Run the command to the end of its process. Raise FileChanged if a file in its key is not as planned."""
        station = self._station
        timeout = station.setup.timeout if is_bare else self._timeout  # a warm-up is there to be slow
        self._prepare_process()
        poll = partial(self._poll, observers, time.time())
        try:
            return station.run_process(
                self._point, self._pass, self._launch, output, timeout=timeout, poll=poll, is_bare=is_bare
            )
        finally:  # a change also explains a program that could not start
            station.programs.require_unchanged(self._files_in_key)

    def _run_until_program_ends(self) -> None:
        """Do as `_run` does, but time the profiler's tail apart, and leave it to finish by itself where that may be."""
        station = self._station
        self._prepare_process()
        poll = partial(self._poll, self._observers, time.time())
        end = ProgramEnd(self._logs, station.gpus_for(self._point))
        process = station.start_process(
            self._point,
            self._pass,
            self._launch,
            self._output,
            timeout=self._timeout,
            poll=poll,
            variables=end.variables,
        )
        try:
            is_profiler_left = end.wait(process, may_leave_profiler=self._may_leave_profiler())
            station.programs.require_unchanged(self._files_in_key)
        except Exception:  # no tail will wait for the process
            process.running.hurry()
            futures.wait([process.exit])
            raise
        if not is_profiler_left:
            self._exit = programs_exit(self._pass, process.exit.result())
            return
        self._tail = _ProfilersTail(process, trace=contextlib.ExitStack())
        for observer in self._observers:
            observer.program_ended()

    def _prepare_process(self) -> None:
        """Remove what an earlier process left. Raise FileChanged if a file in the command's key is not as planned."""
        self.answer.remove()
        self._records.remove()
        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)
            Path(self._scratch).mkdir(parents=True)
        self._station.programs.require_unchanged(self._files_in_key)

    def _poll(self, observers: Sequence[Observer], began: float) -> None:
        self._station.pace.running(self._point, self._pass, began)
        if not self._tail:
            for observer in observers:
                observer.running()

    def _ended_process(self) -> EndedProcess:
        """Wait for the profiler if it was left to finish, and return what is left of the whole process."""
        if self._tail:
            with self._tail.trace:
                self._exit = programs_exit(self._pass, self._tail.wait())
            self._observations = [observer.ended() for observer in self._observers]
        assert self._exit
        return EndedProcess(point=self._point, pass_=self._pass, exit=self._exit, output=self._output, logs=self._logs)

    def _passes_bare(self, process: EndedProcess, measured: Readout) -> bool:
        """Return whether a launch that failed may be its profiler's fault, and works without the profiler."""
        if measured.observation.samples:  # so the profiler has worked
            return False
        if not is_worth_a_bare_launch(self._station, self._pass, process.exit, measured.diagnosis):
            return False
        with self._records.reserved():
            ended = self._run(Output(), is_bare=True)
            self._station.watch.loaded()  # so that what it has written is known to be no input
        return ended.code == 0 and not ended.timed_out
