"""This module takes one point at a time through its passes, and hands each result on to be stored."""

import contextlib
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from sweeper.build.linked_files import SpoiltLaunch
from sweeper.build.sources import FileChanged
from sweeper.build.steps import Built
from sweeper.dependencies.trace_session import Watch
from sweeper.gpu.devices import Gpu
from sweeper.measure.command import request_for
from sweeper.measure.command_launch import CommandLaunch
from sweeper.measure.observers import OBSERVERS
from sweeper.measure.observers.base import Observation
from sweeper.measure.outcome import Outcome
from sweeper.measure.profiler_trial import Trial
from sweeper.measure.programs import Programs, Upcoming
from sweeper.measure.slow_launch_notice import Pace
from sweeper.measure.static_result import StaticResults
from sweeper.measure.station import Station
from sweeper.measure.tails import Tail, Tails
from sweeper.measure.terms import NO_TERMS, Terms
from sweeper.model import Pass, Result, Status
from sweeper.process.launcher import Launcher
from sweeper.specs.launch import PlannedPoint
from sweeper.store.folder import Store, unique_name

Passes = Sequence[tuple[Pass, int]]  # each with the number of its repeat


@dataclass(slots=True)
class Work:
    """A piece of work is some passes of one point. A planner hands it out, and a worker fills in what came of it."""

    point: PlannedPoint
    passes: Passes
    is_warm: bool = False  # the point's warm-up launches have been made
    results: list[Result] = field(default_factory=list)
    seconds: float = 0.0  # spent in timed launches
    changed_file: Path | None = None  # a file that is no longer as the run first saw it, which stopped the work
    has_region: bool = False  # the point's function has been seen to mark one
    keeps_caches: bool = False  # it has been seen to ask `bench` not to flush them
    terms: Terms = NO_TERMS
    launch_count: int = 0  # not every result has taken a launch
    service_seconds: float = 0.0  # that its service took to get ready, if that was started for this work

    @property
    def goes_on(self) -> bool:
        """Return whether the point may have further launches, which a changed file or a failure rules out."""
        if self.changed_file:
            return False
        if not self.results:
            return True
        latest = self.results[-1]
        has_failed_sanitizer = latest.pass_.kind.sanitizes and latest.verdict.status == Status.WRONG
        return not latest.ends_point and not has_failed_sanitizer


Finished = Callable[[Work], None]


class _Rest(NamedTuple):
    """This is what is left of a piece of work once the GPU is free again."""

    tail: Tail | None = None  # of its last launch so far
    passes: Passes = ()  # whether these are launched depends on that launch's result


class _Paused(NamedTuple):
    """This is a piece of work whose further passes wait for a tail, while the next piece has the GPU."""

    work: Work
    passes: Passes
    is_tail_stored: threading.Event  # it stays clear if the launch is interrupted


@dataclass(frozen=True)
class Crew:
    """The crew holds what all the workers of one run share."""

    store: Store
    programs: Programs
    launcher: Launcher
    trial: Trial
    pace: Pace
    overlaps: bool  # the tail of a launch may be done beside the next launch


class Worker:
    """A worker launches commands one after another, on GPUs that are its alone."""

    shares_process = False  # whether it is worth giving it many points at once

    def __init__(self, crew: Crew, gpus: Sequence[Gpu], watch: Watch) -> None:
        self._overlaps = crew.overlaps
        self._tails = Tails()
        self._paused: _Paused | None = None
        self._static_results = StaticResults(crew.programs, gpus)
        self._station = Station(
            store=crew.store,
            programs=crew.programs,
            launcher=crew.launcher,
            trial=crew.trial,
            pace=crew.pace,
            gpus=gpus,
            watch=watch,
            observers=OBSERVERS,
        )

    @property
    def has_tails(self) -> bool:
        """Return whether some work that `do_all` has returned from may not have been passed to `finished` yet."""
        return bool(self._tails)

    def do_all(self, works: Sequence[Work], upcoming: Upcoming, finished: Finished) -> None:
        """Do each piece of work, and pass it to `finished` as soon as it is done, in the same order.

        This returns once the GPUs are free. The last piece may then be paused until `resume`, and another thread may
        still be at the tails until `finish_tails`.
        """
        for work in works:
            self._tails.make_room()
            rest = self._do(work, work.passes, upcoming)
            try:
                self.resume(upcoming, finished)
            finally:  # a profiler that is still at work must be waited for in any case
                self._put_off(work, rest, finished)

    def resume(self, upcoming: Upcoming, finished: Finished) -> None:
        """Launch the further passes of the piece of work that is paused, if there is one."""
        while self._paused:
            paused = self._paused
            self.finish_tails()
            if paused.is_tail_stored.is_set():
                self._put_off(paused.work, self._do(paused.work, paused.passes, upcoming), finished)

    def finish_tails(self) -> None:
        """Wait for all tails. Work that is still paused is given up, so its further passes stay pending."""
        self._paused = None
        self._tails.finish_all()

    def close(self) -> None:
        """End whatever the worker has kept running between its launches."""

    def _put_off(self, work: Work, rest: _Rest, finished: Finished) -> None:
        """Have the rest of a piece of work done after that of the earlier pieces."""
        if rest.passes:
            self._paused = _Paused(work, rest.passes, is_tail_stored=threading.Event())
            self._tails.add(rest.tail, then=self._paused.is_tail_stored.set)
        else:
            self._tails.add(rest.tail, then=partial(finished, work))

    def _do(self, work: Work, passes: Passes, upcoming: Upcoming) -> _Rest:
        """Take a point through some passes, until one of them leaves a tail or stops the point."""
        try:
            for done_count, (pass_, repeat) in enumerate(passes, start=1):
                if not work.goes_on:
                    break
                if not pass_.kind.launches:
                    self._analyse(work, pass_, upcoming)
                    continue
                tail = self._measure(work, pass_, repeat, upcoming, is_last=done_count == len(passes))
                if tail:
                    return _Rest(tail, passes[done_count:])
        except FileChanged as change:
            work.changed_file = change.path
        return _Rest()

    def _may_overlap(self, pass_: Pass) -> bool:
        """Return whether a launch may leave a tail. While its pass is on trial, a bare launch may follow it."""
        return self._overlaps and not pass_.kind.sanitizes and self._station.trial.has_passed(pass_.kind)

    def _analyse(self, work: Work, pass_: Pass, upcoming: Upcoming) -> None:
        """Do the static pass of a point, and store its result if it has one."""
        result = self._static_results.result_for(work.point, pass_, upcoming)
        if result:
            work.results.append(result)
            self._station.trial.add(result, command=None, passes_bare=False)

    def _measure(self, work: Work, pass_: Pass, repeat: int, upcoming: Upcoming, *, is_last: bool) -> Tail | None:
        """Build a point's program if it needs that, launch it for one pass, and store the result or return the tail."""
        if self._store_if_unverifiable(work, pass_, repeat):
            return None
        built = self._station.programs.runnable(work.point, upcoming)
        if built.verdict.status == Status.OK and not self._has_nothing_to_count(pass_):
            while True:  # this ends, since each spoilt launch leaves the build with fewer shared files
                with contextlib.suppress(SpoiltLaunch):
                    return self._launch(work, pass_, repeat, built, is_last=is_last)
        outcome = Outcome(launch_id=unique_name(), observation=Observation(verdict=built.verdict))
        outcome.add_build(built, work.point)
        self._store(work, pass_, repeat, outcome)
        return None

    def _launch(self, work: Work, pass_: Pass, repeat: int, built: Built, *, is_last: bool) -> Tail | None:
        """Launch a point's program for one pass, and store the result or return the tail."""

        def store(outcome: Outcome) -> None:
            outcome.add_build(built, work.point)
            self._store(work, pass_, repeat, outcome)

        launch = CommandLaunch(self._station, work.point, pass_, built, work.terms)
        may_overlap = self._may_overlap(pass_)
        with launch.answer.reserved():
            launch.run(is_warm=work.is_warm, may_overlap=may_overlap)
            work.is_warm = True
            # Only a profiler's own tail is long enough to be worth putting off the point's further passes.
            if may_overlap and (is_last or launch.is_profiler_left):
                return Tail(finish=lambda: store(launch.outcome()), hurry=launch.hurry)
            store(launch.outcome())
        return None

    def _store_if_unverifiable(self, work: Work, pass_: Pass, repeat: int) -> bool:
        """Fail a point with no launch if its reference has failed, and return whether that was so."""
        reference = work.terms.reference
        if not reference or not reference.failure:
            return False
        self._store(work, pass_, repeat, Outcome(unique_name(), Observation(verdict=reference.verdict_on_others)))
        return True

    def _has_nothing_to_count(self, pass_: Pass) -> bool:
        """Return whether a pass asks for counters of which the profiler can read none here."""
        return bool(pass_.metrics) and not request_for(self._station.setup, pass_, logs="").metrics

    def _store(self, work: Work, pass_: Pass, repeat: int, outcome: Outcome) -> None:
        """Note an outcome in its piece of work, and hand its result on to be stored."""
        station = self._station
        reference = work.terms.reference
        if reference and outcome.kept_answer:  # the point's further passes are compared with it too
            reference = replace(reference, answer=outcome.kept_answer, set_ids=outcome.loaded.set_ids)
            work.terms = replace(work.terms, reference=reference)
        elif reference and pass_.kind.is_timed:  # its verdict holds only as long as the reference's answer does
            outcome.add_dependencies(reference.set_ids)

        result = outcome.as_result(station.setup, work.point, pass_, repeat, station.gpus_for(work.point))
        if work.terms.device:
            result = replace(result, device=work.terms.device)
        work.results.append(result)
        work.launch_count += bool(outcome.launch)
        if pass_.kind.is_timed:
            work.seconds += outcome.seconds
        if outcome.loaded.changed_file:
            work.changed_file = Path(outcome.loaded.changed_file)
        command = outcome.launch.for_log() if outcome.launch else None
        station.trial.add(result, command, passes_bare=outcome.passes_bare)
