"""Each module here describes one scheduler to `executors/batch/`, as a `Scheduler`."""

from sweeper.executors.batch.scheduler import Scheduler
from sweeper.executors.schedulers.grid_engine import GRID_ENGINE
from sweeper.executors.schedulers.lsf import LSF
from sweeper.executors.schedulers.pbs import PBS
from sweeper.executors.schedulers.slurm import SLURM
from sweeper.store.runs import Run

SCHEDULERS = {scheduler.name: scheduler for scheduler in (SLURM, PBS, LSF, GRID_ENGINE)}


def name_of_scheduler(run: Run) -> str:
    """Return the name of the scheduler that a run was submitted to. A record that names none is of a Slurm job."""
    return run.scheduler or SLURM.name


def scheduler_of(run: Run) -> Scheduler:
    return SCHEDULERS[name_of_scheduler(run)]
