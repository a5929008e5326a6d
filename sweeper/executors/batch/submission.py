"""These functions hand a job's script to a scheduler."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from sweeper.errors import SweeperError
from sweeper.executors import parts
from sweeper.executors.base import Refused
from sweeper.executors.batch import client, handover
from sweeper.executors.batch.scheduler import Job, Scheduler
from sweeper.gpu.toolkit import find_tool
from sweeper.planning.hidden_values import secrets_of
from sweeper.planning.invocation import Invocation
from sweeper.store.folder import Store
from sweeper.store.runs import Run


def require(scheduler: Scheduler) -> None:
    """Raise an error unless this machine can submit to a scheduler."""
    for tool in (scheduler.submit, *scheduler.tools):
        if not find_tool(tool):
            raise SweeperError(
                f"executor: {scheduler.name} needs {tool}, which is not on PATH. Run this on the cluster's login node."
            )
    why_foreign = scheduler.why_foreign()
    if why_foreign:
        raise SweeperError(f"executor: {scheduler.name} needs {scheduler.title}, but {why_foreign}")


def array_limit(scheduler: Scheduler) -> int:
    """Return the most tasks that the site allows in one array."""
    query = scheduler.array_limit
    limits = map(int, re.findall(query.pattern, client.optional_output_of(query.argv)))
    return max(1, min(limits, default=scheduler.default_array_limit))


def environment_for(scheduler: Scheduler, invocation: Invocation, folder: Path) -> dict[str, str]:
    """Return the variables with which to submit a run's jobs, whose scripts are in this folder."""
    environment = {**os.environ, **parts.variables_for_parts(invocation)}
    if not scheduler.job_id_in_script:
        return environment
    with invocation.store.writing(folder / handover.FILE_NAME) as path:
        return handover.seal(environment, path, secrets_of(invocation.campaign).values)


def remove_environments(store: Store, runs: Iterable[Run]) -> None:
    """Remove the masked variables of some runs that have no task left."""
    for run in runs:
        (store.jobs / run.run_id / handover.FILE_NAME).unlink(missing_ok=True)


def submit(scheduler: Scheduler, job: Job, script: Path, environment: Mapping[str, str]) -> str:
    """Submit a job, and return its id."""
    # From within another job, the variables that name its GPUs would pass for this one's.
    clashing = {*scheduler.clashing_variables(job), *scheduler.gpu_variables(job.settings)}
    env = {name: value for name, value in environment.items() if name not in clashing}
    if scheduler.submits_from_stdin:
        process = client.run_command([scheduler.submit], env=env, stdin=script.read_text("utf-8", "surrogateescape"))
    else:
        process = client.run_command([scheduler.submit, str(script)], env=env)

    reason = client.complaint_of(process).removesuffix(" Exiting.").rstrip(".")
    if process.returncode:
        raise Refused(f"{scheduler.title} refused the job: {reason}. {_advice_after(reason, scheduler, job)}")
    job_id = re.search(scheduler.job_id_pattern, process.stdout)
    if not job_id:  # this is no `Refused`, since the job may be in the queue
        raise SweeperError(
            f"{scheduler.submit} did not print the id of a job, but '{reason}'. `sweeper status` shows whether there "
            "is one."
        )
    return job_id[1]


def _advice_after(refusal: str, scheduler: Scheduler, job: Job) -> str:
    for pattern, advice in scheduler.advice.items():
        if re.search(pattern, refusal):
            return advice.format(tasks=f"{len(job.indices):,}")
    return "Check the keys under executor."
