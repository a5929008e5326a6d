"""These functions find the tasks that a store has in the schedulers' queues. They need no accounting."""

import time
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from sweeper.errors import SweeperError
from sweeper.executors import parts
from sweeper.executors.batch import client
from sweeper.executors.batch.scheduler import Scheduler, Task
from sweeper.executors.schedulers import SCHEDULERS, name_of_scheduler, scheduler_of
from sweeper.gpu.toolkit import find_tool
from sweeper.hashing import digest
from sweeper.store.folder import Store
from sweeper.store.runs import Run

JOB_IDS = "job_id"  # this file, beside a run's scripts, has the ids of its arrays

_TAG_CHARACTERS = 10  # queued jobs are recognised by the tag, so its length must stay as it is
# These times are set by judgement.
_MAX_COMPLETING_SECONDS = 60  # that a task is given to finish completing
_COMPLETING_POLL_SECONDS = 0.5


def tag(store: Store, run_id: str) -> str:
    """Return the end of a job's name. It depends on the store's path, so a copy does not own the original's jobs."""
    return digest(str(store.path.resolve()), run_id, length=_TAG_CHARACTERS)


def runs_by_job_name(store: Store) -> dict[str, Run]:
    """Return the runs that were submitted from this very store."""
    return {run.job_name: run for run in store.runs if run.job_name and run.job_name.endswith(tag(store, run.run_id))}


def runs_with(scheduler: Scheduler, store: Store) -> dict[str, Run]:
    """Return the runs that have given jobs to one scheduler, by the name of those jobs."""
    return {
        job_name: run
        for job_name, run in runs_by_job_name(store).items()
        if name_of_scheduler(run) == scheduler.name and (store.jobs / run.run_id).exists()
    }


def have_all_ended(store: Store, run: Run) -> bool:
    """Return whether each of a run's tasks has recorded its end. One that was killed has not."""
    ended = {node.task for node in store.nodes() if node.run_id == run.run_id and (node.finished or node.error)}
    return len(ended) >= len(parts.shares_of(store, run.run_id))


def why_out_of_sight(scheduler: Scheduler, store: Store) -> str | None:
    """Return a sentence if a store's latest jobs may be in a queue that this machine cannot read."""
    runs = list(runs_with(scheduler, store).values())
    if not runs or have_all_ended(store, runs[-1]):
        return None
    latest = store.runs[-1]
    if not latest.job_name or name_of_scheduler(latest) != scheduler.name:  # the user has moved on from those jobs
        return None
    tool = scheduler.tools[0]
    if find_tool(tool) and not scheduler.why_foreign():
        return None
    return (
        f"{store.shown} may have tasks in the queue of {scheduler.title}, whose {tool} is not on PATH. To see or "
        "cancel them, use the cluster's login node."
    )


def tasks_with(scheduler: Scheduler, store: Store) -> list[Task]:
    """Return a store's waiting and running tasks. A scheduler that it has submitted nothing to is not asked."""
    runs = runs_with(scheduler, store)
    if not runs or not find_tool(scheduler.tools[0]):
        return []
    try:
        tasks = scheduler.list_tasks(_job_ids(store, runs.values()))
    except SweeperError:
        if scheduler.why_foreign():  # so this machine lacks the scheduler
            return []
        raise
    return [task for task in tasks if task.job_name in runs]


def _job_ids(store: Store, runs: Collection[Run]) -> list[str]:
    """Return the ids of all the runs' arrays, or none if sweeper may have been killed before it wrote one down."""
    job_ids = []
    for run in runs:
        folder = store.jobs / run.run_id
        recorded = (folder / JOB_IDS).read_text("utf-8").split(",") if (folder / JOB_IDS).exists() else []
        if len(recorded) < len(list(folder.glob("job*.sh"))):
            return []
        job_ids += recorded
    return job_ids


def all_tasks(store: Store) -> list[Task]:
    return [task for scheduler in SCHEDULERS.values() for task in tasks_with(scheduler, store)]


def settled_tasks(store: Store) -> list[Task]:
    """Return a store's tasks once none is completing. Such a task may be about to go, or to be queued again."""
    deadline = time.monotonic() + _MAX_COMPLETING_SECONDS
    while True:
        tasks = all_tasks(store)
        if not any(task.is_completing for task in tasks) or time.monotonic() > deadline:
            return tasks
        time.sleep(_COMPLETING_POLL_SECONDS)


def cancel(scheduler: Scheduler, tasks: Collection[Task]) -> None:
    """Cancel the whole of each array that has one of these tasks."""
    client.output_of([scheduler.cancel, *sorted({task.job_id for task in tasks})], harmless=scheduler.already_ended)


def logs_of_dead_tasks(scheduler: Scheduler, store: Store, queued: Sequence[Task]) -> list[Path]:
    """Return the logs of the latest submission's tasks that have left a scheduler's queue without finishing."""
    run = next((run for run in reversed(store.runs) if (store.jobs / run.run_id).exists()), None)
    if not run or name_of_scheduler(run) != scheduler.name:
        return []
    finished = {node.task for node in store.nodes() if node.run_id == run.run_id and node.finished}
    still_queued = {task.index for task in queued if task.job_name == run.job_name}
    logs = []
    for path in sorted((store.jobs / run.run_id).glob("*_*.log")):
        index = path.stem.partition("_")[2]  # a log is named JOB_INDEX.log
        if index.isdecimal() and int(index) - scheduler.first_index not in finished and int(index) not in still_queued:
            logs.append(path)
    return logs


def describe(tasks: Sequence[Task]) -> str:
    """Return a phrase such as "tasks: 2 running, 5 pending (Resources)"."""
    states = Counter(task.state for task in tasks)
    return "tasks: " + ", ".join(f"{count:,} {state}" for state, count in states.items())


def why_stuck(store: Store, tasks: Sequence[Task]) -> str:
    """Return what the scheduler says of the first task that it could not start, or nothing if there is none."""
    stuck = next((task for task in tasks if task.is_stuck), None)
    if not stuck:
        return ""
    return scheduler_of(runs_by_job_name(store)[stuck.job_name]).why_stuck(stuck)
