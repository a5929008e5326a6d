"""Each task of a Slurm array runs this module. It measures its part until that is done, or time is up.

Jobs that are already in a queue run it as `python -m sweeper.executors.slurm.task STORE RUN_ID`, so its name and its
arguments must stay as they are.
"""

import logging
import os
import signal
import sys

from sweeper.executors.local import Stopped
from sweeper.executors.parts import DONE, INTERRUPTED, WRONG_SETUP, measure_part, open_run
from sweeper.executors.slurm import controller
from sweeper.store.runs import Run

log = logging.getLogger("sweeper")


def main(folder: str, run_id: str) -> int:
    store, run = open_run(folder, run_id)
    try:
        if sys.platform != "win32":
            signal.signal(signal.SIGUSR2, _stop)  # the batch script asks for it shortly before the time limit
        is_measured = measure_part(store, run, int(os.environ["SLURM_ARRAY_TASK_ID"]))
    except Stopped as stopped:
        if _should_requeue(stopped, run):
            log.info("The time limit is near, so this task requeues itself.")
            controller.requeue_self()
        else:
            log.info("Stopped. The launch in flight counts as not yet run.")
        return INTERRUPTED
    return DONE if is_measured else WRONG_SETUP


def _stop(signal_number: int, _frame: object) -> None:
    raise Stopped(signal_number)


def _should_requeue(stopped: Stopped, run: Run) -> bool:
    is_out_of_time = stopped.signal == getattr(signal, "SIGUSR2", None)
    restarts = int(os.environ.get("SLURM_RESTART_COUNT", 0))
    return is_out_of_time and restarts < (run.requeues or 0)


if __name__ == "__main__":
    raise SystemExit(main(*sys.argv[1:]))
