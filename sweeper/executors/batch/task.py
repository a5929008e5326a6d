"""Each task of an array runs this module. It measures its part until that is done, or time is up.

Jobs that are already in a queue name this module and its arguments, so those must stay as they are.
"""

import argparse
import logging
import os
import signal
import sys
import time

import psutil

from sweeper.errors import SweeperError
from sweeper.executors.batch.scheduler import Scheduler
from sweeper.executors.batch.task_gpus import own_gpus
from sweeper.executors.local import Stopped
from sweeper.executors.parts import DONE, INTERRUPTED, WRONG_SETUP, measure_part, open_run
from sweeper.executors.schedulers import scheduler_of
from sweeper.store.folder import Store
from sweeper.store.runs import Run

log = logging.getLogger("sweeper")

# By judgement, a task that watches the clock stops this long before its limit, or this share of it if that is less.
_NOTICE_SECONDS = 30
_NOTICE_SHARE = 0.25


class _Stops:
    """This turns the signals that end a task into `Stopped`, and remembers whether one said that time was up."""

    def __init__(self, scheduler: Scheduler, limit_seconds: int | None) -> None:
        self._warning = getattr(signal, scheduler.warning_signal or "", None)
        self._has_relayed_warning = False
        self._limit_seconds = limit_seconds

    def watch(self) -> None:
        if sys.platform == "win32":
            return
        # While launches run, the launcher has these three. It hears of the others as SIGUSR2.
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR2):
            signal.signal(number, self._stop)
        if self._warning and self._warning != signal.SIGUSR2:
            signal.signal(self._warning, self._relay)
        if self._limit_seconds:
            signal.signal(signal.SIGALRM, self._relay)
            used = time.time() - psutil.Process().create_time()  # this process has been the job's shell
            notice = min(_NOTICE_SECONDS, self._limit_seconds * _NOTICE_SHARE)
            signal.alarm(max(1, int(self._limit_seconds - notice - used)))

    def end(self) -> None:
        """Let no further signal interrupt a task that is already on its way out."""
        if sys.platform != "win32":
            for number in (signal.SIGALRM, signal.SIGUSR1, signal.SIGUSR2):
                signal.signal(number, signal.SIG_IGN)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def is_out_of_time(self, stopped: Stopped) -> bool:
        return self._has_relayed_warning or stopped.signal == self._warning

    def _stop(self, number: int, _frame: object) -> None:
        raise Stopped(number)

    def _relay(self, _number: int, _frame: object) -> None:
        if sys.platform != "win32":
            self._has_relayed_warning = True
            signal.raise_signal(signal.SIGUSR2)


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("store")
    parser.add_argument("run_id")
    parser.add_argument("--seconds", type=int, help="the time limit, if the scheduler gives no warning of it")
    parser.add_argument("--gpus", type=int, default=0, help="how many to claim, if the scheduler names none")
    parser.add_argument("--gpus-in", action="append", default=[], help="a variable in which the site may name them")
    arguments = parser.parse_args()

    store, run = open_run(arguments.store, arguments.run_id)
    scheduler = scheduler_of(run)
    number = int(os.environ[scheduler.index_variable]) - scheduler.first_index
    stops = _Stops(scheduler, arguments.seconds)
    try:
        stops.watch()
        with own_gpus(arguments.gpus, arguments.gpus_in):
            is_measured = measure_part(store, run, number)
        stops.end()
    except Stopped as stopped:
        stops.end()
        if scheduler.requeue and stops.is_out_of_time(stopped) and _take_a_requeue(store, run, number):
            log.info("The time limit is near, so this task requeues itself.")
            try:
                return scheduler.requeue()
            except SweeperError as error:  # the site or the job may forbid it
                log.warning(str(error))
        log.info("Stopped. The launch in flight counts as not yet run.")
        return INTERRUPTED
    return DONE if is_measured else WRONG_SETUP


def _take_a_requeue(store: Store, run: Run, number: int) -> bool:
    """Return whether a task may requeue itself once more, and count it. Not every scheduler keeps that count."""
    path = store.jobs / run.run_id / f"requeues-{number}"
    used = int(path.read_bytes()) if path.exists() else 0
    if used >= (run.requeues or 0):
        return False
    store.write_text(path, str(used + 1))
    return True


if __name__ == "__main__":
    raise SystemExit(main())
