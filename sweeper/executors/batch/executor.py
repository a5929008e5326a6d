"""The batch executor decides which points to submit in which arrays, and follows the tasks until they end."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from sweeper.errors import SweeperError, counted
from sweeper.executors import parts
from sweeper.executors.base import Executed, Executor, Queue, Reassign, Refused
from sweeper.executors.batch import following, queued, submission
from sweeper.executors.batch.scheduler import Job, Scheduler, Task
from sweeper.executors.batch.script import batch_script
from sweeper.executors.batch.settings import Settings
from sweeper.executors.schedulers import SCHEDULERS, scheduler_of
from sweeper.planning.invocation import Invocation
from sweeper.planning.planner import Assignment
from sweeper.planning.points import Plan
from sweeper.planning.service_specs import has_free_port, service_count
from sweeper.store.folder import Store
from sweeper.store.runs import Run

log = logging.getLogger("sweeper")

_MAX_LABEL_CHARACTERS = 40  # of a job's name, before its tag


class Batch(Executor):
    """This executor submits a run's points as job arrays, in which each task measures one part."""

    Settings = Settings
    scheduler: ClassVar[Scheduler]

    def __init__(self, invocation: Invocation, settings: Any) -> None:
        super().__init__(invocation, settings)
        self._earlier_tasks: list[Task] = []  # that were in the queue when this run began
        self._queued_ids: list[str] = []  # of those tasks' points
        self._runs_followed: list[Run] = []  # once the queue is empty, these are known to have no task left
        self._refuse_keys_of_others()

    @classmethod
    def for_scheduler(cls, scheduler: Scheduler) -> "type[Batch]":
        """Return the executor that submits to one scheduler."""
        return type(f"{cls.__name__}_{scheduler.name}", (cls,), {"scheduler": scheduler})

    def _refuse_keys_of_others(self) -> None:
        """Raise an error if a key is set that this scheduler cannot honour."""
        scheduler = self.scheduler
        for other in SCHEDULERS.values():
            refused = [key for key in other.own_keys if key not in scheduler.own_keys and getattr(self.settings, key)]
            if refused:
                key = refused[0]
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
            following.wait_until_listed(self.scheduler, self.store, assignment.run)
        elif not self._earlier_tasks:
            log.info("Nothing was left to submit.")
        self._runs_followed = list(queued.runs_with(self.scheduler, self.store).values())
        has_jobs = submits or bool(self._earlier_tasks)
        return Executed(assignment.run, has_stored=has_jobs, queued=not self.settings.wait)

    def wait(self, executed: Executed) -> None:
        if not executed.has_stored:  # there are no jobs
            submission.remove_environments(self.store, self._runs_followed)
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
            following.follow(self.campaign, self.store, executed.run)
        except KeyboardInterrupt:
            log.warning(f"The jobs are still running. {how_to_return}")
            raise
        submission.remove_environments(self.store, self._runs_followed)
        parts.report_from_nodes(self.store, executed.run)

    @classmethod
    def queue(cls, store: Store) -> Queue:
        tasks = queued.tasks_with(cls.scheduler, store)
        why_unseen = None if tasks else queued.why_out_of_sight(cls.scheduler, store)
        if why_unseen:
            log.warning(why_unseen)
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
        if not tasks:
            why_unseen = queued.why_out_of_sight(cls.scheduler, store)
            if why_unseen:
                raise SweeperError(why_unseen)
            return 0
        queued.cancel(cls.scheduler, tasks)
        runs = queued.runs_with(cls.scheduler, store)
        submission.remove_environments(store, [runs[name] for name in {task.job_name for task in tasks}])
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
        for warning in filter(None, map(self.scheduler.why_unsuitable, job_ids)):
            log.warning(warning)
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
