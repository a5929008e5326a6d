"""These functions watch a store's tasks, from when they are submitted until none is left in the queue."""

import logging
import time
from collections.abc import Sequence

from sweeper.config.schema import Campaign
from sweeper.errors import SweeperError, counted
from sweeper.executors.batch import queued
from sweeper.executors.batch.scheduler import Scheduler, Task
from sweeper.planning.progress import Progress
from sweeper.store.counted_rows import current_of
from sweeper.store.entries import STATUS_COLUMNS, Stored
from sweeper.store.folder import Store
from sweeper.store.runs import Run
from sweeper.store.status import completion_of

log = logging.getLogger("sweeper")

# These times are set by judgement.
_MAX_SILENCE_SECONDS = 300  # for which the controller may fail to answer, as it does while it restarts
_MAX_UNLISTED_SECONDS = 15  # for which a new job may be missing from a list that the scheduler has cached, as LSF does
_MIN_POLL_SECONDS = 1  # between two looks at the queue
_MAX_POLL_SECONDS = 30


def wait_until_listed(scheduler: Scheduler, store: Store, run: Run) -> None:
    """Wait until a new job shows in the queue, lest it be taken for one that has ended."""
    deadline = time.monotonic() + _MAX_UNLISTED_SECONDS
    while not queued.have_all_ended(store, run):
        try:
            tasks = queued.tasks_with(scheduler, store)
        except SweeperError:  # whoever reads the queue next will report this
            return
        if any(task.job_name == run.job_name for task in tasks):
            return
        if time.monotonic() > deadline:
            log.warning(
                f"{scheduler.tools[0]} lists no job named {run.job_name}. Either it has ended at once, or the site has "
                "renamed it, and sweeper can then neither follow nor cancel it."
            )
            return
        time.sleep(_MIN_POLL_SECONDS)


def follow(campaign: Campaign, store: Store, run: Run) -> None:
    """Show a run's progress until its store has no task in the queue."""
    progress = Progress(campaign)
    began = time.monotonic()
    try:
        while True:
            tasks = _tasks_once_readable(store)
            if not tasks:
                return
            _raise_if_stuck(store, tasks)
            status = completion_of(current_of(Stored.read(store, STATUS_COLUMNS), run))
            progress.total = status.points
            progress.show(status.points - status.pending, status.failed, queued.describe(tasks))
            _pause(began)
    finally:
        progress.close()


def _tasks_once_readable(store: Store) -> list[Task]:
    """Return a store's tasks, and bear for a while with a scheduler that does not list them."""
    began = time.monotonic()
    has_warned = False
    while True:
        try:
            return queued.all_tasks(store)
        except SweeperError as error:
            complaint = str(error).removesuffix(".")
        if time.monotonic() - began >= _MAX_SILENCE_SECONDS:
            raise SweeperError(f"{complaint}. The jobs may still be running. Follow them with the same command.")
        if not has_warned:
            log.warning(f"{complaint}. sweeper asks again for {_MAX_SILENCE_SECONDS // 60} minutes.")
            has_warned = True
        _pause(began)


def _pause(began: float) -> None:
    """Sleep between two looks. To spare the controller, the pause grows by a second for each minute of waiting."""
    minutes_waited = (time.monotonic() - began) / 60
    time.sleep(min(_MIN_POLL_SECONDS + minutes_waited, _MAX_POLL_SECONDS))


def _raise_if_stuck(store: Store, tasks: Sequence[Task]) -> None:
    """Raise an error if no task is left that could start, since following them would never end."""
    if all(task.is_stuck for task in tasks):
        raise SweeperError(
            f"{counted(len(tasks), 'task')} could not be started. {queued.why_stuck(store, tasks)} To give them up, "
            f"run `sweeper cancel {store.shown}`."
        )
