"""Workers that pull their work from a planner, which sees the results."""

import contextlib
import threading
from collections.abc import Sequence

from sweeper.measure.worker import Work, Worker
from sweeper.model import Point
from sweeper.planning.planner import Planner
from sweeper.process.launcher import Interrupted, Launcher


class Pool:
    def __init__(self, planner: Planner, launcher: Launcher) -> None:
        self._planner, self._launcher = planner, launcher
        self._changed = threading.Condition()
        self._busy = 0
        self._errors: list[Exception] = []

    def run(self, workers: Sequence[Worker]) -> None:
        if len(workers) == 1:
            self._serve(workers[0])
        else:
            import joblib

            joblib.Parallel(len(workers), backend="threading")(map(joblib.delayed(self._serve), workers))
        if self._errors:
            raise self._errors[0]

    def _take(self) -> Work | None:
        with self._changed:
            while not self._errors and not self._launcher.stopping:
                if work := self._planner.take():
                    self._busy += 1
                    return work
                if not self._busy:
                    break
                self._changed.wait(0.2)
        return None

    def _upcoming(self) -> Sequence[Point]:
        with self._changed:
            return self._planner.upcoming()

    def _serve(self, worker: Worker) -> None:
        try:
            while work := self._take():
                with contextlib.suppress(Interrupted):
                    worker.do(work, self._upcoming)
                    with self._changed:
                        self._planner.finish(work)
                with self._changed:
                    self._busy -= 1
                    self._changed.notify_all()
        except Exception as error:  # the other workers finish what they are doing, and then it is raised
            self._errors.append(error)
