"""What one task of a Slurm array runs: its part of the run, until it is done or Slurm says that time is up."""

import logging
import os
import signal
import sys

from sweeper.executors.local import Stopped
from sweeper.executors.parts import measure_part
from sweeper.executors.slurm import commands
from sweeper.store.folder import Store

log = logging.getLogger("sweeper")


def _out_of_time(number: int, _: object) -> None:
    raise Stopped(number)


def main(folder: str, run_id: str) -> int:
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)
    store = Store.open(folder)
    run = next(run for run in store.runs if run.run_id == run_id)
    try:
        if sys.platform != "win32":
            signal.signal(signal.SIGUSR2, _out_of_time)
        return 0 if measure_part(store, run, int(os.environ["SLURM_ARRAY_TASK_ID"])) else 2
    except Stopped as stopped:
        out_of_time = stopped.signal == getattr(signal, "SIGUSR2", None)
        if out_of_time and int(os.environ.get("SLURM_RESTART_COUNT", 0)) < (run.requeues or 0):
            log.info("The time limit is near, so this task requeues itself.")
            commands.requeue_self()
        else:
            log.info("Stopped. The launch in flight counts as not yet run.")
        return 130


if __name__ == "__main__":
    raise SystemExit(main(*sys.argv[1:]))
