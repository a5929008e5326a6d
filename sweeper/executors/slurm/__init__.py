"""A campaign as a Slurm array: which points to submit, in which chunks, and following them."""

import logging
import math
import re
import sys
import time
from collections import Counter
from dataclasses import replace

import numpy as np

from sweeper.errors import SweeperError, counted
from sweeper.executors import parts
from sweeper.executors.base import Executed, Executor, Queue, Reassign, Refused
from sweeper.executors.slurm import commands
from sweeper.executors.slurm.commands import Job, Task
from sweeper.executors.slurm.settings import Settings
from sweeper.frames import is_among
from sweeper.model import digest
from sweeper.planning.planner import Assignment
from sweeper.planning.points import Plan
from sweeper.planning.progress import Progress
from sweeper.store.current import current_of
from sweeper.store.entries import STATUS_COLUMNS, Stored
from sweeper.store.folder import Store
from sweeper.store.record import Role
from sweeper.store.runs import Run
from sweeper.store.status import states_of, status_of
from sweeper.store.work import without_failures

log = logging.getLogger("sweeper")

_SILENCE = 300  # seconds for which the controller may fail to answer


def _tag(store: Store, run_id: str) -> str:
    return digest(str(store.path.resolve()), run_id, length=10)


def _submissions(store: Store) -> dict[str, Run]:
    """By job name; a copy of a store does not own the original's jobs."""
    return {run.job_name: run for run in store.runs if run.job_name and run.job_name.endswith(_tag(store, run.run_id))}


def _queued(store: Store) -> list[Task]:
    return commands.queue(_submissions(store))


def _describe(tasks: list[Task]) -> str:
    states = Counter(
        task.state.lower() + (f" ({task.reason})" if task.state == "PENDING" and task.reason != "None" else "")
        for task in tasks
    )
    return "tasks: " + ", ".join(f"{count:,} {state}" for state, count in states.items())


class Slurm(Executor):
    Settings = Settings

    def prepare(self, run: Run) -> Run:
        commands.require_slurm()
        return replace(run, job_name=self._job_name(run.run_id), requeues=self.settings.requeues)

    def script(self) -> str:
        tasks = range(self._task_count(len(self.campaign.space)))
        return commands.batch_script(self._job("RUN_ID", tasks, self.campaign.most_gpus))

    def queued_points(self) -> dict[str, list[str]]:
        self._active = self._settled_queue()
        run_ids = {name: run.run_id for name, run in _submissions(self.store).items()}
        shares = {run_ids[name]: parts.shares_of(self.store, run_ids[name]) for name in {t.name for t in self._active}}
        queued: dict[str, list[str]] = {}
        for task in self._active:
            queued.setdefault(run_ids[task.name], []).extend(shares[run_ids[task.name]][task.index])
        self._taken = [point_id for point_ids in queued.values() for point_id in point_ids]
        return queued

    def execute(self, assignment: Assignment, reassign: Reassign) -> Executed:
        run = assignment.run
        active = self._active
        plan = assignment.plan.where(assignment.has_role(Role.PLANNED))
        rows = assignment.current.live_rows
        pending = states_of(without_failures(rows, run) if self.campaign.retry else rows, plan.ids, run).pending
        due = np.flatnonzero(pending & ~is_among(plan.id_column, self._taken))
        if active:
            log.info(
                f"This campaign has {counted(len(active), 'task')} still in the queue, whose points are not submitted "
                "again. Those keep the settings that they were submitted with. For more, run again afterwards."
            )
        submits = len(due) > 0
        if self.campaign.search:
            submits = not active and (submits or status_of(assignment.current).pending > 0)
        if submits:
            order = np.random.default_rng(self.campaign.seed).permutation(due)
            self._submit(run, plan.take(order))
        elif not active:
            log.info("Nothing was left to submit.")
        self._has_jobs = bool(active) or submits
        return Executed(run, has_stored=self._has_jobs, queued=not self.settings.wait)

    def wait(self, executed: Executed) -> None:
        store, run = self.store, executed.run
        if not self._has_jobs:
            return
        come_back = (
            f"Follow them with the same command, see them with `sweeper status {store.shown}`, or end them with "
            f"`sweeper cancel {store.shown}`."
        )
        if not self.settings.wait:
            log.info(f"The jobs are in the queue. {come_back}")
            return
        try:
            self._follow(run)
        except KeyboardInterrupt:
            log.warning(f"The jobs are still running. {come_back}")
            raise
        nodes = [node for node in store.nodes() if node.run_id == run.run_id]
        for error in filter(None, (node.error for node in nodes)):
            raise SweeperError(f"On a compute node: {error}")
        for note in dict.fromkeys(note for node in nodes for note in node.notes):
            log.warning(f"On a compute node: {note}")

    @staticmethod
    def queue(store: Store) -> Queue:
        active, logs = _queued(store), []
        if run := next((run for run in reversed(store.runs) if (store.jobs / run.run_id).exists()), None):
            settled = {node.task for node in store.nodes() if node.run_id == run.run_id and node.finished}
            settled |= {task.index for task in active if task.name == run.job_name}
            written = sorted((store.jobs / run.run_id).glob("*_*.log"))
            logs = [path for path in written if int(path.stem.partition("_")[2]) not in settled]
        return Queue(len(active), f"Slurm {_describe(active)}." if active else "", logs)

    @staticmethod
    def cancel(store: Store) -> int:
        if tasks := _queued(store):
            commands.cancel(tasks)
        return len(tasks)

    def _job_name(self, run_id: str) -> str:
        """It identifies the array even if sweeper is killed before sbatch answers."""
        label = re.sub(r"[^\w.-]", "_", str(self.settings.options.get("job-name", self.campaign.name)), flags=re.ASCII)
        return f"{label[:40]}-{_tag(self.store, run_id)}"

    def _task_count(self, points: int, arrays: int = 1) -> int:
        most = max(1, commands.array_limit() // arrays)
        return 1 if self.campaign.search else min(math.ceil(points / self.settings.chunk), most)

    def _job(self, run_id: str, tasks: range, gpus: int) -> Job:
        argv = [sys.executable, "-u", "-m", "sweeper.executors.slurm.task", str(self.store.path), run_id]
        return Job(self.campaign, self.settings, self._job_name(run_id), self.store.jobs / run_id, tasks, gpus, argv)

    def _settled_queue(self) -> list[Task]:
        """A task that is completing may be gone in a moment, or may be on its way back into the queue."""
        deadline = time.monotonic() + 60
        while True:
            tasks = _queued(self.store)
            if all(task.state != "COMPLETING" for task in tasks) or time.monotonic() > deadline:
                return tasks
            time.sleep(0.5)

    def _by_gpus(self, plan: Plan) -> dict[int, Plan]:
        """The largest request first, since it is the likeliest to be refused."""
        if isinstance(self.campaign.gpus, int) or self.campaign.search:
            return {self.campaign.most_gpus: plan}
        counts = np.array([self.campaign.gpus_at(values) for values in plan.columns.values()])
        return {int(count): plan.take(np.flatnonzero(counts == count)) for count in np.unique(counts)[::-1]}

    def _submit(self, run: Run, plan: Plan) -> None:
        """An array for each number of GPUs."""
        campaign, store, folder = self.campaign, self.store, self.store.jobs / run.run_id
        jobs = []
        shares: list[parts.Share] = []
        arrays = self._by_gpus(plan)
        for gpus, points in arrays.items():
            chunks = np.array_split(np.arange(len(points)), self._task_count(len(points), len(arrays)))
            jobs.append(self._job(run.run_id, range(len(shares), len(shares) + len(chunks)), gpus))
            shares += [{points.ids[position]: int(points.indices[position]) for position in chunk} for chunk in chunks]
        parts.write_parts(self.invocation, run, shares)
        ids: list[str] = []
        for job in jobs:
            store.write_text(
                folder / ("job.sh" if len(jobs) == 1 else f"job-{job.gpus}.sh"), commands.batch_script(job)
            )
            try:
                ids.append(commands.submit(job, parts.variables_for_parts(self.invocation)))
            except Refused as error:
                raise SweeperError(f"{error} Job {', '.join(ids)} is in the queue.") if ids else error from None
            store.write_text(folder / "job_id", ",".join(ids))
        what = "a search" if campaign.search else counted(len(plan), "point")
        log.info(f"Submitted {what} as job {', '.join(ids)}, in {counted(len(shares), 'task')}.")

    def _follow(self, run: Run) -> None:
        store, progress = self.store, Progress(self.campaign)
        began = answered = time.monotonic()
        try:
            while True:
                try:
                    tasks, answered = _queued(store), time.monotonic()
                except SweeperError:
                    if time.monotonic() - answered > _SILENCE:
                        raise
                else:
                    if not tasks:
                        return
                    status = status_of(current_of(Stored.read(store, STATUS_COLUMNS), run))
                    progress.total = status.points
                    progress.show(status.points - status.pending, status.failed, _describe(tasks))
                time.sleep(min(1 + (time.monotonic() - began) / 60, 30))  # a long wait asks the controller less often
        finally:
            progress.close()
