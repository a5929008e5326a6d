"""In a pool, each worker has a thread and pulls its work from a planner, which sees the results."""

import contextlib
import itertools
import threading
from collections.abc import Sequence
from functools import partial

from sweeper.measure.worker import Work, Worker
from sweeper.planning.planner import Planner
from sweeper.process.launcher import Interrupted, Launcher
from sweeper.specs.launch import PlannedPoint

# An idle worker looks this often for a signal or another worker's error, since neither wakes it.
_IDLE_SECONDS = 0.2


class Pool:
    """A pool keeps workers busy until one planner has no more work. It calls the planner only under its lock."""

    def __init__(self, planner: Planner, launcher: Launcher) -> None:
        self._planner = planner
        self._launcher = launcher
        self._changed = threading.Condition()
        self._busy_workers = 0
        self._workers: Sequence[Worker] = ()
        self._errors: list[Exception] = []

    def run(self, workers: Sequence[Worker]) -> None:
        """Do all the planner's work. If a worker meets an error, the others finish theirs, and then it is raised."""
        self._workers = workers
        if len(workers) == 1:
            self._serve(workers[0])
        else:
            import joblib

            joblib.Parallel(len(workers), backend="threading")(map(joblib.delayed(self._serve), workers))
        if self._errors:
            raise self._errors[0]

    def _serve(self, worker: Worker) -> None:
        try:
            for batch in iter(partial(self._take_batch, worker), []):
                self._work_from(batch, worker)
                with self._changed:
                    self._busy_workers -= 1
                    self._changed.notify_all()
        except Exception as error:
            self._errors.append(error)

    def _work_from(self, batch: list[Work], worker: Worker) -> None:
        """Have a worker do a batch, and then all the work that does not depend on the results of its tails."""
        try:
            with contextlib.suppress(Interrupted):
                while batch:
                    worker.do_all(batch, self._upcoming, self._finished)
                    batch = self._take_ahead() if worker.has_tails else []
                worker.resume(self._upcoming, self._finished)
        finally:
            worker.finish_tails()

    def _take_ahead(self) -> list[Work]:
        with self._changed:
            if self._errors or self._launcher.stopping:
                return []
            work = self._planner.take_ahead()
        return [work] if work else []

    def _take_batch(self, worker: Worker) -> list[Work]:
        """Return a worker's next work, or nothing at the end. While others are busy, their results may bring more."""
        with self._changed:
            while not self._errors and not self._launcher.stopping:
                batch = self._batch_for(worker)
                if batch:
                    self._busy_workers += 1
                    return batch
                if not self._may_get_more_work():
                    break
                self._changed.wait(_IDLE_SECONDS)
        return []

    def _batch_for(self, worker: Worker) -> list[Work]:
        """Return the work that there is for a worker at this moment."""
        size = self._planner.in_one_process(len(self._workers)) if worker.shares_process else 1
        return list(itertools.islice(iter(self._planner.take, None), size))

    def _may_get_more_work(self) -> bool:
        return bool(self._busy_workers)

    def _finished(self, work: Work) -> None:
        with self._changed:
            self._planner.finish(work)

    def _upcoming(self) -> Sequence[PlannedPoint]:
        with self._changed:
            return self._planner.upcoming()
