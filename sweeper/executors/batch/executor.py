"""The batch executor decides which points to submit in which arrays, and follows the tasks until they end."""

import contextlib
import logging
import re
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from sweeper.errors import SweeperError, counted
from sweeper.executors import parts
from sweeper.executors.base import Executed, Executor, Queue, Reassign, Refused
from sweeper.executors.batch import queued, submission
from sweeper.executors.batch.scheduler import Job, Scheduler, Task
from sweeper.executors.batch.script import batch_script
from sweeper.executors.batch.settings import Settings
from sweeper.executors.schedulers import SCHEDULERS, scheduler_of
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
_MAX_UNLISTED_SECONDS = 15  # for which a new job may be missing from a list that the scheduler has cached, as LSF does
_MAX_POLL_SECONDS = 30  # between two looks at the queue, while following the tasks

_MAX_LABEL_CHARACTERS = 40  # of a job's name, before its tag


class Batch(Executor):
    """This executor submits a run's points as job arrays, in which each task measures one part."""

    Settings = Settings
    scheduler: ClassVar[Scheduler]

    def __init__(self, invocation: Invocation, settings: Any) -> None:
        super().__init__(invocation, settings)
        self._earlier_tasks: list[Task] = []  # that were in the queue when this run began
        self._queued_ids: list[str] = []  # of those tasks' points
        self._has_submitted = False
        self._refuse_keys_of_others()

    @classmethod
    def for_scheduler(cls, scheduler: Scheduler) -> "type[Batch]":
        """Return the executor that submits to one scheduler."""
        return type(f"{cls.__name__}_{scheduler.name}", (cls,), {"scheduler": scheduler})

    def _refuse_keys_of_others(self) -> None:
        """Raise an error if a key is set that this scheduler cannot honour."""
        scheduler = self.scheduler
        for other in SCHEDULERS.values():
            for key in other.own_keys:
                if key in scheduler.own_keys or not getattr(self.settings, key):
                    continue
                raise SweeperError(
                    f"executor.{key} is for {other.title}, and {scheduler.title} cannot honour it. Set "
                    f"executor.{key}=null. The options of {scheduler.title} go under executor.{scheduler.options_key}."
                )

    def prepare(self, run: Run) -> Run:
        submission.require(self.scheduler)
        batch_script(self.scheduler, self._job(run.run_id, range(1), self.campaign.most_gpus))  # to find any mistake
        return replace(
            run,
            job_name=self._job_name(run.run_id),
            scheduler=self.scheduler.name,
            requeues=self.settings.most_requeues,
        )

    def script(self) -> str:
        count = self._task_count(len(self.campaign.space))
        if self.campaign.service:
            count = min(count, service_count(self.campaign))
        return batch_script(self.scheduler, self._job("RUN_ID", range(count), self.campaign.most_gpus))

    def queued_points(self) -> dict[str, list[str]]:
        self._earlier_tasks = queued.settled_tasks(self.store)
        runs = queued.runs_by_job_name(self.store)
        job_names = {task.job_name for task in self._earlier_tasks}
        shares = {name: parts.shares_of(self.store, runs[name].run_id) for name in job_names}

        ids_by_run: dict[str, list[str]] = {}
        for task in self._earlier_tasks:
            run = runs[task.job_name]
            share = shares[task.job_name][task.index - scheduler_of(run).first_index]
            ids_by_run.setdefault(run.run_id, []).extend(share)
        self._queued_ids = [point_id for point_ids in ids_by_run.values() for point_id in point_ids]
        return ids_by_run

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
            self._has_submitted = True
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
            if self._has_submitted:
                self._wait_until_listed(executed.run)
            self._follow(executed.run)
        except KeyboardInterrupt:
            log.warning(f"The jobs are still running. {how_to_return}")
            raise
        parts.report_from_nodes(self.store, executed.run)

    @classmethod
    def queue(cls, store: Store) -> Queue:
        tasks = queued.tasks_with(cls.scheduler, store)
        description = f"{cls.scheduler.title} {queued.describe(tasks)}." if tasks else ""
        stuck = queued.why_stuck(store, tasks)
        return Queue(
            tasks=len(tasks),
            description=f"{description} {stuck}" if stuck else description,
            logs=queued.logs_of_dead_tasks(cls.scheduler, store, tasks),
        )

    @classmethod
    def cancel(cls, store: Store) -> int:
        tasks = queued.tasks_with(cls.scheduler, store)
        if tasks:
            queued.cancel(cls.scheduler, tasks)
        return len(tasks)

    def _job_name(self, run_id: str) -> str:
        """Return the name of a run's arrays. It identifies them even if sweeper is killed before it has their ids."""
        options = {name.lstrip("-").replace("_", "-"): value for name, value in self.settings.sbatch.items()}
        label = re.sub(r"[^\w.-]", "_", str(options.get("job-name", self.campaign.name)), flags=re.ASCII)
        if not label[:1].isalpha():  # which PBS or Grid Engine would refuse
            label = f"job{label}"
        return f"{label[:_MAX_LABEL_CHARACTERS]}-{queued.tag(self.store, run_id)}"

    def _task_count(self, points: int, arrays: int = 1) -> int:
        """Return the size of one array. All of a run's arrays share the site's limit, since their numbers follow on."""
        count = parts.share_count(self.campaign, points, self.settings.chunk)
        if count == 1:  # the scheduler need not be asked
            return count
        return min(count, max(1, submission.array_limit(self.scheduler) // arrays))

    def _job(self, run_id: str, numbers: range, gpus: int) -> Job:
        """Return the array that measures the parts which have these numbers."""
        first_index = self.scheduler.first_index
        return Job(
            campaign=self.campaign,
            settings=replace(self.settings, max_parallel=1) if self._must_take_turns() else self.settings,
            name=self._job_name(run_id),
            store=self.store.path,
            run_id=run_id,
            folder=self.store.jobs / run_id,
            indices=range(numbers.start + first_index, numbers.stop + first_index),
            launch_gpus=gpus,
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
        job_ids = self._hand_to_scheduler(jobs)
        work = counted(len(plan), "point") if len(plan) else "what is left to do for the finished points"
        if self.campaign.search:
            work = "a search"
        log.info(f"Submitted {work} as job {', '.join(job_ids)}, in {counted(len(shares), 'task')}.")
        if len(shares) > 1 and self._must_take_turns():
            log.info(
                "One task runs at a time, since two services on one node might take the same port. Give them {port}, "
                "a free one, or set executor.max_parallel if each task has its own node."
            )

    def _hand_to_scheduler(self, jobs: Sequence[Job]) -> list[str]:
        """Submit each job, keep its script and its id in the store, and return the ids."""
        scripts = {}
        for job in jobs:
            path = job.folder / ("job.sh" if len(jobs) == 1 else f"job-{job.launch_gpus}.sh")
            self.store.write_text(path, batch_script(self.scheduler, job))
            scripts[path] = job

        environment = submission.environment_for(self.scheduler, self.invocation, jobs[0].folder)
        job_ids: list[str] = []
        for path, job in scripts.items():
            try:
                job_ids.append(submission.submit(self.scheduler, job, path, environment))
            except Refused as error:
                if not job_ids:
                    raise
                # This is no `Refused`, which would have the run taken out of the store that a queued job needs.
                raise SweeperError(f"{error} Job {', '.join(job_ids)} is in the queue.") from None
            self.store.write_text(job.folder / queued.JOB_IDS, ",".join(job_ids))
        return job_ids

    def _wait_until_listed(self, run: Run) -> None:
        """Wait until a new job shows in the queue or has begun a log, lest it be taken for one that has ended."""
        deadline = time.monotonic() + _MAX_UNLISTED_SECONDS
        with contextlib.suppress(SweeperError):  # `_follow` knows how long to bear with a silent scheduler
            while time.monotonic() < deadline and not any((self.store.jobs / run.run_id).glob("*.log")):
                if any(task.job_name == run.job_name for task in queued.tasks_with(self.scheduler, self.store)):
                    return
                time.sleep(1)

    def _follow(self, run: Run) -> None:
        """Show the run's progress until the store has no task in the queue."""
        progress = Progress(self.campaign)
        began = time.monotonic()
        last_answer = began
        try:
            while True:
                try:
                    tasks = queued.all_tasks(self.store)
                except SweeperError:
                    if time.monotonic() - last_answer > _MAX_SILENCE_SECONDS:
                        raise
                else:
                    last_answer = time.monotonic()
                    if not tasks:
                        return
                    self._raise_if_stuck(tasks)
                    status = completion_of(current_of(Stored.read(self.store, STATUS_COLUMNS), run))
                    progress.total = status.points
                    progress.show(status.points - status.pending, status.failed, queued.describe(tasks))
                # To spare the controller, the pause grows by a second for each minute of waiting.
                minutes_waited = (time.monotonic() - began) / 60
                time.sleep(min(1 + minutes_waited, _MAX_POLL_SECONDS))
        finally:
            progress.close()

    def _raise_if_stuck(self, tasks: Sequence[Task]) -> None:
        """Raise an error if no task is left that could start, since following them would never end."""
        if all(task.is_stuck for task in tasks):
            raise SweeperError(
                f"{counted(len(tasks), 'task')} could not be started. {queued.why_stuck(self.store, tasks)} To give "
                f"them up, run `sweeper cancel {self.store.shown}`."
            )
