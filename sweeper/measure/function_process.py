"""This module runs one process that calls a function at several points, and gives each point its outcome."""

import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from sweeper.answers.tally import Tolerance
from sweeper.build.sources import FileChanged
from sweeper.dependencies.watch_records import Loaded
from sweeper.errors import SweeperError
from sweeper.measure import bench_samples
from sweeper.measure.answer_file import AnswerFile
from sweeper.measure.blame import is_worth_a_bare_launch, raise_unless_points_fault
from sweeper.measure.command import Launch, launch_for
from sweeper.measure.function_blame import (
    may_have_lost_turns,
    raise_if_function_is_unusable,
    raise_if_profiler_is_broken,
)
from sweeper.measure.function_job import job_for, with_job
from sweeper.measure.function_output import Follower, Turn
from sweeper.measure.judge import combined, cut_off, how_it_ended, verdict_on_complaint
from sweeper.measure.observers.base import Observation, Observer
from sweeper.measure.outcome import Outcome, merged, with_wall_time
from sweeper.measure.profiler_files import finish_logs, has_all_calls, read_profiler_results
from sweeper.measure.profiler_samples import Readout
from sweeper.measure.sanitizing import sanitized
from sweeper.measure.station import EndedProcess, Station
from sweeper.measure.task_line import TaskLine
from sweeper.measure.terms import Terms
from sweeper.measure.written_file import WrittenFile
from sweeper.model import Diagnosis, Flag, Pass, Status, Verdict
from sweeper.process.launcher import Exit
from sweeper.process.output import Output
from sweeper.specs.launch import PlannedPoint
from sweeper.store.folder import unique_name


class FunctionProcess:
    """This is one process that takes some points of a function through one pass.

    With no profiler, each point's outcome is delivered as its turn ends, so that an interruption loses little. A
    profiler writes its files only as the process ends, so the outcomes then come all at once.
    """

    def __init__(
        self,
        station: Station,
        points: Sequence[PlannedPoint],
        pass_: Pass,
        deliver: Callable[[int, Outcome], None],
        *,
        terms: Sequence[Terms],
        tolerance: Tolerance | None,
        only_regions: bool,
        keeps_caches: bool,
        tools: Sequence[str],
    ) -> None:
        """`deliver` is given a point's position and its outcome. `tools` name what else the process depends on.

        `terms` has each point's. A process that verifies, within `tolerance`, or that is sanitized has only one point.
        With `keeps_caches`, a profiler that reads counters does not flush them.
        """
        self._station = station
        self._points = points
        self._pass = pass_
        self._deliver = deliver
        self._tools = tools
        self._keeps_caches = keeps_caches
        self._verifies = tolerance is not None
        self.wrongly_flushed: list[int] = []  # the positions that have no outcome, since they need `keeps_caches`
        self._id = unique_name()
        self._logs = station.logs_for(self._id)
        self._scratch = station.scratch_for(points[0], self._id)
        self._launch = self._launch_of(points[0], only_regions=only_regions)
        if station.setup.container:  # each point's arguments may name further folders
            mounts = frozenset().union(*(self._launch_of(point).mounts for point in points))
            self._launch = replace(self._launch, mounts=mounts)
        self._cutoffs = [point_terms.cutoff_seconds.get(pass_.kind) for point_terms in terms]
        self._answer = AnswerFile(station, self._launch, points[0].spec.verification, tolerance, terms[0].reference)
        self._records = WrittenFile(station.store, "records.file", self._launch.records_file)
        # A profiler's files, a sanitizer's report and an answer are whole only once the process has ended.
        self._delivers_at_once = not (pass_.kind.tool or pass_.kind.sanitizes or tolerance)
        self._files_by_point = [set(station.programs.files_of(point.spec)) for point in points]
        self._files_in_any_key = list(set.union(*self._files_by_point))
        self._follower = Follower(self._observers_at, self._on_turn_end)
        self._turns: list[Turn] = []  # those that have ended
        # Observers are told of an event as it is read, so the thread that reads must never be busy with storing.
        self._after_turns = TaskLine()
        self._file_change: FileChanged | None = None

    def run(self) -> int:
        """Run the process, deliver its outcomes, and return how many of the points it reached.

        Raise FileChanged if a file in one of their keys is not as planned.
        """
        with self._answer.reserved(), self._records.reserved():
            self._run_and_deliver()
        if self._scratch and all(turn.has_worked for turn in self._turns):
            shutil.rmtree(self._scratch, ignore_errors=True)
        return len(self._points) if self._pass.kind.sanitizes else len(self._turns)

    def _run_and_deliver(self) -> None:
        self._prepare()
        output = Output(listeners=[self._follower.printed])
        with self._after_turns:
            ended = self._run_job(self._points, output, poll=self._poll)
            process = EndedProcess(point=self._points[0], pass_=self._pass, exit=ended, output=output, logs=self._logs)
            if self._follower.current:
                ended_at = time.time()
                self._after_turns.wait()
                raise_unless_points_fault(self._station, process, diagnosis=None)
                timeout = self._cutoff_of(self._follower.current) or self._station.setup.timeout
                self._follower.cut_short(ended.code, timeout, ended_at)

        if self._file_change:
            raise self._file_change
        if self._pass.kind.sanitizes:
            self._deliver_sanitized(process)
            return
        raise_if_function_is_unusable(self._station, process, self._follower, self._launch.name)
        if self._pass.kind.tool:
            self._deliver_profiled_turns(process)
        elif not self._turns:
            raise SweeperError(f"function: Python {how_it_ended(ended.code)} before it began: {output.last_line}")
        elif not self._delivers_at_once:
            self._deliver_unprofiled(self._turns[0])

    def _cutoff_of(self, turn: Turn) -> float | None:
        """Return the seconds that a turn has in place of the timeout. A warm-up has none, since it is to be slow."""
        is_warm_up = turn.earlier_calls < self._station.setup.specs[self._pass.kind].warmup
        return None if is_warm_up or turn.warm_up_began is not None else self._cutoffs[turn.position]

    def _launch_of(self, point: PlannedPoint, *, only_regions: bool = False) -> Launch:
        """Return the launch that would call the function at this point alone."""
        return launch_for(
            point.spec,
            self._station.setup,
            self._pass,
            binary="",
            logs=self._logs,
            scratch=self._scratch,
            only_regions=only_regions,
            keeps_caches=self._keeps_caches,
        )

    def _prepare(self) -> None:
        """Make the process's folders, and begin to watch what it reads."""
        station = self._station
        if self._pass.kind.tool:
            station.launcher.begin_logs(self._logs, self._launch.temporary)
        if self._scratch:
            Path(self._scratch).mkdir(parents=True)
        files_in_every_key = list(set.intersection(*self._files_by_point))
        watched = station.watched(
            self._points[0], self._launch, files_in_every_key, tools=self._tools, calls_function=True
        )
        station.watch.begin(watched)
        station.programs.require_unchanged(self._files_in_any_key)

    def _run_job(
        self,
        points: Sequence[PlannedPoint],
        output: Output,
        *,
        poll: Callable[[], None] | None = None,
        is_bare: bool = False,
    ) -> Exit:
        """Start a process that calls the function at each of these points, and wait for its end."""
        station = self._station
        job = replace(
            job_for(station, points, self._pass),
            cutoffs=() if is_bare else self._cutoffs,
            profiled=bool(self._pass.kind.tool) and not is_bare,
            answer_file=str(self._answer.path) if self._answer.is_returned else None,
            verified_file=str(self._answer.path) if self._verifies else None,
        )
        # Another worker may be about to compile, so this one takes its turn.
        with with_job(station, self._launch, job) as launch, station.programs.builds.host_turns.timing():
            return station.run_process(points[0], self._pass, launch, output, poll=poll, is_bare=is_bare)

    def _observers_at(self, position: int) -> list[Observer]:
        return self._station.new_observers(self._points[position], self._pass, self._launch)

    def _poll(self) -> None:
        self._after_turns.raise_any_error()  # which ends the process, since its results could not be kept
        turn = self._follower.current
        if turn:
            self._station.pace.running(self._points[turn.position], self._pass, turn.started)
            for observer in turn.observers:
                observer.running()

    def _on_turn_end(self, turn: Turn) -> None:
        turn.verdict = cut_off(turn.verdict, self._cutoff_of(turn))
        self._turns.append(turn)
        self._station.pace.ended(self._pass.kind, time.time() - turn.started if turn.benches else turn.seconds)
        self._after_turns.add(partial(self._finish_turn, turn))

    def _finish_turn(self, turn: Turn) -> None:
        """Check that a turn had the files that were planned, and deliver it if there is nothing to wait for."""
        if self._file_change:
            return
        try:
            self._station.programs.require_unchanged(self._files_in_any_key)
        except FileChanged as change:  # `run` raises it once the process has ended
            self._file_change = change
            return
        if self._delivers_at_once:
            self._deliver_unprofiled(turn)

    def _deliver_unprofiled(self, turn: Turn) -> None:
        measured = Readout.of_wall_time(self._launch.name, turn.seconds)
        if turn.benches:
            measured = Readout(bench_samples.by_own_clock(turn.benches, turn.region_seconds, self._launch.name))
        self._deliver_turn(turn, measured, self._station.watch.loaded())

    def _deliver_sanitized(self, process: EndedProcess) -> None:
        """Deliver the sanitizer's verdict on the one point of the process."""
        never_called = Verdict(Status.FAILED, f"Python {how_it_ended(process.exit.code)} before it called the function")
        observation = sanitized(self._station, process, self._turns[0].verdict if self._turns else never_called)
        if observation.verdict.status != Status.OK:
            self._station.keep_output(process.output, self._logs)
        outcome = Outcome(
            launch_id=self._id,
            observation=observation,
            launch=self._launch,
            started=time.time() - process.exit.seconds,
            loaded=self._station.watch.loaded(),
        )
        self._deliver(0, outcome)

    def _deliver_profiled_turns(self, process: EndedProcess) -> None:
        """Read the profiler's files, and deliver the outcome of each turn that they can be trusted for."""
        loaded = self._station.watch.loaded()
        results = read_profiler_results(self._station, process, self._launch.name)
        has_lost_turns = may_have_lost_turns(self._follower, self._turns, results.diagnosis)
        turns = [turn for turn in self._turns if not (has_lost_turns and turn.has_worked)]
        if self._pass.kind.reads_counters and not self._keeps_caches:
            self.wrongly_flushed = [turn.position for turn in turns if turn.keeps_caches]
            turns = [turn for turn in turns if not turn.keeps_caches]
        readouts = [results.of_function_in(turn, has_gpu=bool(self._station.gpus)) for turn in turns]
        has_ended_well = bool(turns) and not has_lost_turns
        are_calls_stored = has_ended_well and all(map(has_all_calls, map(_observation_of, turns, readouts)))
        finish_logs(self._station, results, are_calls_stored=are_calls_stored)
        raise_if_profiler_is_broken(self._station, process, results, has_reached_a_point=bool(self._turns))

        has_profiler_worked = any(measured.observation.samples for measured in readouts)
        for turn, measured in zip(turns, readouts, strict=True):
            passes_bare = not has_profiler_worked and self._passes_bare(turn, measured.diagnosis)
            self._deliver_turn(turn, measured, loaded, passes_bare=passes_bare)

    def _passes_bare(self, turn: Turn, diagnosis: Diagnosis | None) -> bool:
        """Return whether a turn of which nothing was measured may be the profiler's fault, and works without it."""
        if turn.has_worked and not diagnosis:
            return False
        if turn.verdict.status == Status.INVALID or any(observation.why_invalid for observation in turn.observations):
            return False
        timed_out = turn.verdict.status in (Status.TIMEOUT, Status.CUT)
        ended = Exit(code=0 if turn.has_worked else 1, seconds=turn.seconds, timed_out=timed_out)
        if not is_worth_a_bare_launch(self._station, self._pass, ended, diagnosis):
            return False
        if turn.has_worked:  # the function itself has said so, which saves trying it
            return True

        bare_turns: list[Turn] = []
        follower = Follower(observers_at=lambda _position: [], on_end=bare_turns.append)
        self._run_job([self._points[turn.position]], Output(listeners=[follower.printed]), is_bare=True)
        self._station.watch.loaded()  # so that what it has written is known to be no input
        return any(bare_turn.has_worked for bare_turn in bare_turns)

    def _deliver_turn(self, turn: Turn, measured: Readout, loaded: Loaded, *, passes_bare: bool = False) -> None:
        """Deliver a turn as a launch of its own.

        `loaded` is all that the process has read so far, since a point may use what an earlier one read.
        """
        station = self._station
        launch_id = unique_name()
        if turn.has_worked:
            turn.observations = [self._answer.observation(), *turn.observations]
        if turn.is_interpreted and station.gpus:
            turn.observations = [*turn.observations, Observation(verdict=Verdict(flags=(Flag.INTERPRETED,)))]
        observation = _observation_of(turn, measured)
        kept_answer = None
        if observation.verdict.status == Status.OK:
            kept_answer = self._answer.keep_if_reference(launch_id)
            station.store.share_logs(self._id, launch_id)
        else:
            station.keep_output(turn.output, station.logs_for(launch_id))
        outcome = Outcome(
            launch_id=launch_id,
            observation=observation,
            launch=self._launch_of(self._points[turn.position]),
            started=turn.started,
            seconds=turn.seconds,
            loaded=loaded,
            passes_bare=passes_bare,
            has_region=turn.has_region,
            keeps_caches=turn.keeps_caches,
            kept_answer=kept_answer,
        )
        self._deliver(turn.position, outcome)


def _observation_of(turn: Turn, measured: Readout) -> Observation:
    """Return all that is known of a turn. The function's own failure comes before any that the profiler has found."""
    verdict = turn.verdict
    if turn.has_worked:
        verdict = combined(verdict_on_complaint(measured.diagnosis), measured.observation.verdict)
    without_verdict = replace(measured.observation, verdict=Verdict())  # or its flags would count twice
    observation = merged(verdict, without_verdict, turn.observations)
    return with_wall_time(observation, turn.whole_seconds)
