"""These functions talk to Slurm's controller, through squeue, scancel and scontrol."""

import getpass
import os
import re
import subprocess
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sweeper.errors import SweeperError
from sweeper.gpu.toolkit import find_tool, output_of

_DEFAULT_ARRAY_LIMIT = 1001  # Slurm's own default for MaxArraySize
_ANSWER_SECONDS = 120  # by judgement, long enough for a busy controller
_SQUEUE_FIELDS = ("%F", "%K", "%T", "%r", "%j")  # those of `Task`. The name is last, since it may hold a |


@dataclass(frozen=True)
class Task:
    """A task is one element of a job array, as squeue lists it."""

    job_id: str  # of the whole array
    index: int
    state: str  # in Slurm's words, such as PENDING
    reason: str  # why it is pending, or the word None
    job_name: str

    @property
    def is_completing(self) -> bool:
        return self.state == "COMPLETING"

    @property
    def shown_state(self) -> str:
        if self.state == "PENDING" and self.reason != "None":
            return f"pending ({self.reason})"
        return self.state.lower()


def require_slurm() -> None:
    for tool in ("sbatch", "squeue", "srun"):
        if not find_tool(tool):
            raise SweeperError(
                f"executor: slurm needs {tool}, which is not on PATH. Run this on the cluster's login node."
            )


def array_limit() -> int:
    """Return the most tasks that the site allows in one array."""
    config = output_of(["scontrol", "show", "config"]) if find_tool("scontrol") else ""
    limits = map(int, re.findall(r"(?:MaxArraySize\s*= |max_array_tasks=)([0-9]+)", config))
    return max(1, min(limits, default=_DEFAULT_ARRAY_LIMIT))


def unfinished_tasks(job_names: Collection[str]) -> list[Task]:
    """Return this user's waiting and running tasks that have these job names. It needs no accounting."""
    if not job_names or not find_tool("squeue"):
        return []
    options = ["--noheader", "--array", "--all", f"--user={getpass.getuser()}", f"--format={'|'.join(_SQUEUE_FIELDS)}"]
    tasks = []
    for line in _output_of(["squeue", *options]).splitlines():
        match line.split("|", len(_SQUEUE_FIELDS) - 1):
            case [job_id, index, state, reason, job_name] if job_name in job_names and index.isdigit():
                tasks.append(Task(job_id=job_id, index=int(index), state=state, reason=reason, job_name=job_name))
    return tasks


def cancel(tasks: Collection[Task]) -> None:
    """Cancel the whole of each array that has one of these tasks."""
    _output_of(["scancel", *sorted({task.job_id for task in tasks})])


def requeue_self() -> None:
    """Put the task that this process belongs to back into the queue."""
    _output_of(["scontrol", "requeue", f"{os.environ['SLURM_ARRAY_JOB_ID']}_{os.environ['SLURM_ARRAY_TASK_ID']}"])


def _output_of(argv: Sequence[str]) -> str:
    """Run one of Slurm's commands and return what it prints. Raise an error if it fails."""
    # SQUEUE_* and SCANCEL_* variables would filter the jobs.
    env = {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SCANCEL_"))}
    try:
        process = subprocess.run(
            argv, capture_output=True, text=True, errors="replace", env=env, timeout=_ANSWER_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SweeperError(f"{argv[0]} did not answer: {error}.") from None
    if process.returncode:
        raise SweeperError(f"{argv[0]} failed: {' '.join(process.stderr.split())}")
    return process.stdout
