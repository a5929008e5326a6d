"""This module takes many points of a Python function through each pass together.

They then share a process, so that Python, the function's libraries and the profiler are started only once.
"""

import sys
from collections import defaultdict, deque
from collections.abc import Sequence
from pathlib import Path

from sweeper.answers.tally import Tolerance
from sweeper.build.sources import FileChanged
from sweeper.measure.function_process import FunctionProcess
from sweeper.measure.observers.base import Observation
from sweeper.measure.outcome import Outcome
from sweeper.measure.programs import Upcoming
from sweeper.measure.worker import Finished, Work, Worker
from sweeper.model import Pass
from sweeper.passes import PassKind
from sweeper.specs.launch import LaunchSpec
from sweeper.store.folder import unique_name

SEARCH_PATH = "sys.path"  # the name under which the folders that a function's process imports from are a dependency


def search_path_in_words() -> str:
    """Return the folders that the caller has added to sys.path, as the text that the dependency SEARCH_PATH has."""
    folders = list(sys.path)
    if folders and _is_set_by_start(folders[0]):
        del folders[0]
    of_python = (sys.prefix, sys.base_prefix)
    return ascii([folder for folder in folders if not folder.startswith(of_python)])


def _is_set_by_start(first_folder: str) -> bool:
    """Return whether Python itself has put a folder first in sys.path. That differs with how sweeper was started."""
    return first_folder in ("", str(Path.cwd()), str(Path(sys.argv[0]).resolve().parent))


class FunctionWorker(Worker):
    """This worker measures a Python function. It goes pass by pass, where a command's worker goes point by point."""

    shares_process = True

    def do_all(self, works: Sequence[Work], upcoming: Upcoming, finished: Finished) -> None:
        for pass_ in self._station.setup.passes:
            self._do_pass(works, pass_.kind, upcoming, finished)

    def _do_pass(self, works: Sequence[Work], kind: PassKind, upcoming: Upcoming, finished: Finished) -> None:
        """Do one kind of pass for all the works that need it, in as few processes as can be."""
        works_by_process: dict[tuple[Pass, LaunchSpec | str, bool], list[Work]] = defaultdict(list)
        for work in works:
            pass_ = _due_pass(work, kind)
            if not pass_:
                continue
            if not kind.launches:
                self._analyse(work, pass_, upcoming)
                _finish_if_done(work, pass_, finished)
            elif self._store_if_unverifiable(work, pass_, dict(work.passes)[pass_]):
                _finish_if_done(work, pass_, finished)
            elif self._has_nothing_to_count(pass_):
                self._store(work, pass_, repeat=0, outcome=Outcome(launch_id=unique_name(), observation=Observation()))
                _finish_if_done(work, pass_, finished)
            elif self._needs_own_process(work, pass_):
                works_by_process[pass_, work.point.id, work.keeps_caches].append(work)
            else:
                # Points share a process if they differ only in the function's arguments and in the files that it reads.
                spec_of_process = work.point.spec._replace(function=None, files=(), verification=None)
                works_by_process[pass_, spec_of_process, pass_.kind.reads_counters and work.keeps_caches].append(work)

        for (pass_, _, _), sharing in works_by_process.items():
            self._measure_together(sharing, pass_, finished)

    def _needs_own_process(self, work: Work, pass_: Pass) -> bool:
        """Return whether a point must be alone, so that a report, a file or an answer can only be its own."""
        verification = work.point.spec.verification
        writes_file = bool((verification and verification.file) or work.point.spec.records_file)
        return pass_.kind.sanitizes or writes_file or self._tolerance_of(work, pass_) is not None

    def _tolerance_of(self, work: Work, pass_: Pass) -> Tolerance | None:
        """Return the tolerance if a launch is verified.

        In a shared process, memory that a point fails to write may still hold the answer of the point before. So what a
        function returns is verified at its first repeat, in a new process, and its further repeats may share one.
        """
        verification = work.point.spec.verification
        is_later_repeat = dict(work.passes)[pass_] > 0
        if not verification or (is_later_repeat and not verification.file):
            return None
        return self._station.setup.specs[pass_.kind].tolerance

    def _measure_together(self, works: list[Work], pass_: Pass, finished: Finished) -> None:
        """Measure some points in one process. Further processes take up those that it has left with no result."""
        batches = deque([works])
        while batches:
            batch = batches.popleft()
            keeps_caches = batch[0].keeps_caches
            try:
                reached = self._run_process(batch, pass_, finished)
            except FileChanged as change:
                for work in _without_result(batch, pass_):
                    work.changed_file = change.path
                    finished(work)
                continue
            # A profiler may lose what came before a crash. Those points get a process that no untried one can crash.
            lost = _without_result(batch[:reached], pass_)
            untried = batch[reached:]
            if pass_.kind.reads_counters and not keeps_caches and any(work.keeps_caches for work in lost):
                batches.append([work for work in lost if work.keeps_caches])  # the profiler has flushed what they keep
                lost = [work for work in lost if not work.keeps_caches]
            if len(lost) == len(batch) > 1:
                # Some point spoils the trace of all. The halves go first, so that a profiler's trial soon has a result.
                half = len(lost) // 2
                batches.extendleft([lost[half:], lost[:half]])
            elif lost:
                batches.append(lost)
            if untried:
                batches.append(untried)

    def _run_process(self, works: Sequence[Work], pass_: Pass, finished: Finished) -> int:
        """Start one process for some points, store their results, and return how many of them it reached."""

        def deliver(position: int, outcome: Outcome) -> None:
            work = works[position]
            work.has_region = outcome.has_region
            work.keeps_caches = outcome.keeps_caches
            repeat = dict(work.passes)[pass_]
            self._store(work, pass_, repeat, outcome)
            _finish_if_done(work, pass_, finished)

        process = FunctionProcess(
            self._station,
            [work.point for work in works],
            pass_,
            deliver,
            terms=[work.terms for work in works],
            tolerance=self._tolerance_of(works[0], pass_),
            only_regions=all(work.has_region for work in works),
            keeps_caches=works[0].keeps_caches,
            tools=[SEARCH_PATH],
        )
        reached = process.run()
        for position in process.wrongly_flushed:
            works[position].keeps_caches = True
        return reached


def _due_pass(work: Work, kind: PassKind) -> Pass | None:
    """Return a work's pass of this kind, unless it has none or has been stopped."""
    if not work.goes_on:
        return None
    for pass_, _repeat in work.passes:
        if pass_.kind is kind:
            return pass_
    return None


def _finish_if_done(work: Work, pass_: Pass, finished: Finished) -> None:
    """Pass a work to `finished` if the pass that it has just had was its last, or has stopped it."""
    last_pass, _repeat = work.passes[-1]
    if pass_.kind is last_pass.kind or not work.goes_on:
        finished(work)


def _without_result(works: Sequence[Work], pass_: Pass) -> list[Work]:
    return [work for work in works if not any(result.pass_ == pass_ for result in work.results)]
