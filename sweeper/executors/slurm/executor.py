"""The Slurm executor decides which points to submit in which arrays, and follows the tasks until they end."""

import logging
import re
import sys
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from sweeper.errors import SweeperError, counted
from sweeper.executors import parts
from sweeper.executors.base import Executed, Executor, Queue, Reassign, Refused
from sweeper.executors.slurm import controller, submission
from sweeper.executors.slurm.controller import Task
from sweeper.executors.slurm.settings import Settings
from sweeper.executors.slurm.submission import Job
from sweeper.hashing import digest
from sweeper.planning.invocation import Invocation
from sweeper.planning.planner import Assignment
from sweeper.planning.points import Plan
from sweeper.planning.progress import Progress
from sweeper.planning.service_specs import has_free_port, service_count
from sweeper.store.counted_rows import current_of
from sweeper.store.entries import STATUS_COLUMNS, Stored
from sweeper.store.folder import Store
from sweeper.store.runs import Run
from sweeper.store.status import completion_of

log = logging.getLogger("sweeper")

# These times are set by judgement.
_MAX_SILENCE_SECONDS = 300  # for which the controller may fail to answer, as it does while it restarts
_MAX_COMPLETING_SECONDS = 60  # that a task is given to leave the state COMPLETING
_COMPLETING_POLL_SECONDS = 0.5
_MAX_POLL_SECONDS = 30  # between two looks at the queue, while following the tasks

# A job's name is a label and a tag. Queued jobs are recognised by the tag, so its length must stay as it is.
_MAX_LABEL_CHARACTERS = 40
_TAG_CHARACTERS = 10


class Slurm(Executor):
    """This executor submits a run's points as job arrays, in which each task measures one part."""

    Settings = Settings

    def __init__(self, invocation: Invocation, settings: object) -> None:
        super().__init__(invocation, settings)
        self._earlier_tasks: list[Task] = []  # that were in the queue when this run began
        self._queued_ids: list[str] = []  # of those tasks' points

    def prepare(self, run: Run) -> Run:
        controller.require_slurm()
        return replace(run, job_name=self._job_name(run.run_id), requeues=self.settings.requeues)

    def script(self) -> str:
        count = self._task_count(len(self.campaign.space))
        if self.campaign.service:
            count = min(count, service_count(self.campaign))
        return submission.batch_script(self._job("RUN_ID", range(count), self.campaign.most_gpus))

    def queued_points(self) -> dict[str, list[str]]:
        self._earlier_tasks = _settled_tasks(self.store)
        runs = _runs_by_job_name(self.store)
        job_names = {task.job_name for task in self._earlier_tasks}
        shares = {name: parts.shares_of(self.store, runs[name].run_id) for name in job_names}

        queued: dict[str, list[str]] = {}
        for task in self._earlier_tasks:
            queued.setdefault(runs[task.job_name].run_id, []).extend(shares[task.job_name][task.index])
        self._queued_ids = [point_id for point_ids in queued.values() for point_id in point_ids]
        return queued

    def execute(self, assignment: Assignment, reassign: Reassign) -> Executed:
        due = parts.points_to_submit(self.invocation, assignment, self._queued_ids)
        if self._earlier_tasks:
            log.info(
                f"This campaign has {counted(len(self._earlier_tasks), 'task')} still in the queue, whose points are "
                "not submitted again. Those keep the settings that they were submitted with. For more, run again "
                "afterwards."
            )
        submits = parts.needs_tasks(self.invocation, assignment, due, has_queued_tasks=bool(self._earlier_tasks))
        if submits:
            self._submit(assignment.run, due)
        elif not self._earlier_tasks:
            log.info("Nothing was left to submit.")
        has_jobs = submits or bool(self._earlier_tasks)
        return Executed(assignment.run, has_stored=has_jobs, queued=not self.settings.wait)

    def wait(self, executed: Executed) -> None:
        if not executed.has_stored:  # there are no jobs
            return
        folder = self.store.shown
        how_to_return = (
            f"Follow them with the same command, see them with `sweeper status {folder}`, or end them with "
            f"`sweeper cancel {folder}`."
        )
        if not self.settings.wait:
            log.info(f"The jobs are in the queue. {how_to_return}")
            return
        try:
            self._follow(executed.run)
        except KeyboardInterrupt:
            log.warning(f"The jobs are still running. {how_to_return}")
            raise
        parts.report_from_nodes(self.store, executed.run)

    @staticmethod
    def queue(store: Store) -> Queue:
        tasks = _queued_tasks(store)
        description = f"Slurm {_describe(tasks)}." if tasks else ""
        return Queue(tasks=len(tasks), description=description, logs=_logs_of_dead_tasks(store, tasks))

    @staticmethod
    def cancel(store: Store) -> int:
        tasks = _queued_tasks(store)
        if tasks:
            controller.cancel(tasks)
        return len(tasks)

    def _job_name(self, run_id: str) -> str:
        """Return the name of a run's arrays. It identifies them even if sweeper is killed before sbatch answers."""
        label = str(self.settings.options.get("job-name", self.campaign.name))
        plain_label = re.sub(r"[^\w.-]", "_", label, flags=re.ASCII)
        return f"{plain_label[:_MAX_LABEL_CHARACTERS]}-{_tag(self.store, run_id)}"

    def _task_count(self, points: int, arrays: int = 1) -> int:
        """Return the size of one array. All of a run's arrays share the site's limit, since their numbers follow on."""
        limit = max(1, controller.array_limit() // arrays)
        return min(parts.share_count(self.campaign, points, self.settings.chunk), limit)

    def _job(self, run_id: str, tasks: range, gpus: int) -> Job:
        return Job(
            campaign=self.campaign,
            settings=replace(self.settings, max_parallel=1) if self._must_take_turns() else self.settings,
            name=self._job_name(run_id),
            folder=self.store.jobs / run_id,
            tasks=tasks,
            gpus=gpus,
            argv=[sys.executable, "-u", "-m", "sweeper.executors.slurm.task", str(self.store.path), run_id],
        )

    def _must_take_turns(self) -> bool:
        """Return whether two tasks on one node might want the same port, and the user has not ruled that out."""
        return bool(self.campaign.service) and not has_free_port(self.campaign) and not self.settings.max_parallel

    def _points_by_gpus(self, plan: Plan) -> dict[int, Plan]:
        """Return the points by how many GPUs they need. The most come first, since they are likeliest to be refused."""
        if isinstance(self.campaign.gpus, int) or self.campaign.search or not len(plan):
            return {self.campaign.most_gpus: plan}
        counts = np.array([self.campaign.gpus_at(values) for values in plan.columns.values()])
        return {int(count): plan.take(np.flatnonzero(counts == count)) for count in np.unique(counts)[::-1]}

    def _submit(self, run: Run, plan: Plan) -> None:
        """Submit the points as one array for each number of GPUs that they need."""
        points_by_gpus = self._points_by_gpus(plan)
        jobs = []
        shares: list[parts.Share] = []
        for gpus, points in points_by_gpus.items():
            first_task = len(shares)
            shares += parts.split_into_shares(self.campaign, points, self._task_count(len(points), len(points_by_gpus)))
            jobs.append(self._job(run.run_id, range(first_task, len(shares)), gpus))

        parts.write_parts(self.invocation, run, shares)
        job_ids = self._hand_to_sbatch(jobs)
        work = counted(len(plan), "point") if len(plan) else "what is left to do for the finished points"
        if self.campaign.search:
            work = "a search"
        log.info(f"Submitted {work} as job {', '.join(job_ids)}, in {counted(len(shares), 'task')}.")
        if len(shares) > 1 and self._must_take_turns():
            log.info(
                "One task runs at a time, since two services on one node might take the same port. Give them {port}, "
                "a free one, or set executor.max_parallel if each task has its own node."
            )

    def _hand_to_sbatch(self, jobs: Sequence[Job]) -> list[str]:
        """Submit each job, keep its script and its id in the store, and return the ids."""
        job_ids: list[str] = []
        for job in jobs:
            script_name = "job.sh" if len(jobs) == 1 else f"job-{job.gpus}.sh"
            self.store.write_text(job.folder / script_name, submission.batch_script(job))
            try:
                job_ids.append(submission.submit(job, parts.variables_for_parts(self.invocation)))
            except Refused as error:
                if not job_ids:
                    raise
                # This is no `Refused`, which would have the run taken out of the store that a queued job needs.
                raise SweeperError(f"{error} Job {', '.join(job_ids)} is in the queue.") from None
            self.store.write_text(job.folder / "job_id", ",".join(job_ids))
        return job_ids

    def _follow(self, run: Run) -> None:
        """Show the run's progress until the store has no task in the queue."""
        progress = Progress(self.campaign)
        began = time.monotonic()
        last_answer = began
        try:
            while True:
                try:
                    tasks = _queued_tasks(self.store)
                except SweeperError:
                    if time.monotonic() - last_answer > _MAX_SILENCE_SECONDS:
                        raise
                else:
                    last_answer = time.monotonic()
                    if not tasks:
                        return
                    status = completion_of(current_of(Stored.read(self.store, STATUS_COLUMNS), run))
                    progress.total = status.points
                    progress.show(status.points - status.pending, status.failed, _describe(tasks))
                # To spare the controller, the pause grows by a second for each minute of waiting.
                minutes_waited = (time.monotonic() - began) / 60
                time.sleep(min(1 + minutes_waited, _MAX_POLL_SECONDS))
        finally:
            progress.close()


def _tag(store: Store, run_id: str) -> str:
    """Return the end of a job's name. It depends on the store's path, so a copy does not own the original's jobs."""
    return digest(str(store.path.resolve()), run_id, length=_TAG_CHARACTERS)


def _runs_by_job_name(store: Store) -> dict[str, Run]:
    """Return the runs that were submitted from this very store."""
    return {run.job_name: run for run in store.runs if run.job_name and run.job_name.endswith(_tag(store, run.run_id))}


def _queued_tasks(store: Store) -> list[Task]:
    return controller.unfinished_tasks(_runs_by_job_name(store))


def _settled_tasks(store: Store) -> list[Task]:
    """Return a store's tasks once none is completing. Such a task may be about to go, or to be queued again."""
    deadline = time.monotonic() + _MAX_COMPLETING_SECONDS
    while True:
        tasks = _queued_tasks(store)
        if not any(task.is_completing for task in tasks) or time.monotonic() > deadline:
            return tasks
        time.sleep(_COMPLETING_POLL_SECONDS)


def _logs_of_dead_tasks(store: Store, queued: Sequence[Task]) -> list[Path]:
    """Return the logs of the latest submission's tasks that have left the queue without finishing."""
    run = next((run for run in reversed(store.runs) if (store.jobs / run.run_id).exists()), None)
    if not run:
        return []
    finished = {node.task for node in store.nodes() if node.run_id == run.run_id and node.finished}
    still_queued = {task.index for task in queued if task.job_name == run.job_name}
    logs = []
    for path in sorted((store.jobs / run.run_id).glob("*_*.log")):
        index = int(path.stem.partition("_")[2])  # a log is named JOB_INDEX.log
        if index not in finished and index not in still_queued:
            logs.append(path)
    return logs


def _describe(tasks: Sequence[Task]) -> str:
    """Return a phrase such as "tasks: 2 running, 5 pending (Resources)"."""
    states = Counter(task.shown_state for task in tasks)
    return "tasks: " + ", ".join(f"{count:,} {state}" for state, count in states.items())
