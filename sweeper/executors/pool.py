"""Workers that pull their work from a planner, which sees the results."""

import contextlib
import itertools
import threading
from collections.abc import Sequence

from sweeper.measure.worker import Work, Worker
from sweeper.planning.planner import Planner
from sweeper.process.launcher import Interrupted, Launcher
from sweeper.specs.launch import PlannedPoint


class Pool:
    def __init__(self, planner: Planner, launcher: Launcher) -> None:
        self._planner, self._launcher = planner, launcher
        self._changed = threading.Condition()
        self._busy, self._at_once = 0, 1
        self._errors: list[Exception] = []

    def run(self, workers: Sequence[Worker]) -> None:
        self._at_once = self._planner.in_one_process(len(workers)) if workers[0].shares_process else 1
        if len(workers) == 1:
            self._serve(workers[0])
        else:
            import joblib

            joblib.Parallel(len(workers), backend="threading")(map(joblib.delayed(self._serve), workers))
        if self._errors:
            raise self._errors[0]

    def _take(self) -> list[Work]:
        with self._changed:
            while not self._errors and not self._launcher.stopping:
                if works := list(itertools.islice(iter(self._planner.take, None), self._at_once)):
                    self._busy += 1
                    return works
                if not self._busy:
                    break
                self._changed.wait(0.2)
        return []

    def _finished(self, work: Work) -> None:
        with self._changed:
            self._planner.finish(work)

    def _upcoming(self) -> Sequence[PlannedPoint]:
        with self._changed:
            return self._planner.upcoming()

    def _serve(self, worker: Worker) -> None:
        try:
            while works := self._take():
                with contextlib.suppress(Interrupted):
                    worker.do_all(works, self._upcoming, self._finished)
                with self._changed:
                    self._busy -= 1
                    self._changed.notify_all()
        except Exception as error:  # the other workers finish what they are doing, and then it is raised
            self._errors.append(error)
