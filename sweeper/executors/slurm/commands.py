"""Slurm: the batch script and its submission through submitit, and questions to the queue."""

import contextlib
import getpass
import io
import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sweeper.config.schema import Campaign
from sweeper.errors import SweeperError
from sweeper.executors.base import Refused
from sweeper.executors.slurm.settings import Settings
from sweeper.gpu.toolkit import ask, find_tool

_WARNING = 10  # seconds before its time limit at which a task is told to stop; Slurm may be up to a minute earlier
_DEFAULT_ARRAY_LIMIT = 1001


@dataclass(frozen=True)
class Task:
    job: str  # the array's id
    index: int
    state: str
    reason: str
    name: str


@dataclass(frozen=True)
class Job:
    """An array that is to be submitted."""

    campaign: Campaign
    settings: Settings
    name: str
    folder: Path
    tasks: int
    argv: Sequence[str]  # what each task runs


def require_slurm() -> None:
    for tool in ("sbatch", "squeue", "srun"):
        if not find_tool(tool):
            raise SweeperError(
                f"executor: slurm needs {tool}, which is not on PATH. Run this on the cluster's login node."
            )


def array_limit() -> int:
    config = ask(["scontrol", "show", "config"]) if find_tool("scontrol") else ""
    limits = [int(n) for n in re.findall(r"(?:MaxArraySize\s*= |max_array_tasks=)([0-9]+)", config)]
    return max(1, min(limits, default=_DEFAULT_ARRAY_LIMIT))


def _parameters(job: Job) -> dict[str, Any]:
    campaign, slurm, folder = job.campaign, job.settings, job.folder
    options = {key.replace("-", "_"): value for key, value in slurm.options.items() if value is not False}
    gpus = options.pop("gpus", campaign.gpus if campaign.launches else 0)
    if gpus and not any(key == "gres" or key.startswith("gpus") for key in options):
        options["gres"] = f"gpu:{gpus}"
    if own := {"array", "output", "error", "chdir", "signal", "wrap"} & options.keys():
        raise SweeperError(f"executor.sbatch: sweeper sets --{own.pop()} itself. Remove it.")
    if re.search(r"[\n\\]", str(folder)):
        raise SweeperError(
            f"Slurm cannot write logs under '{folder}', which has a backslash or a line break. Choose another --out."
        )
    # The batch shell becomes sweeper, so B: sends it the signal. % in a log's path is a pattern.
    options |= {
        "job_name": job.name,
        "signal": f"B:USR2@{_WARNING}",
        "output": f"{str(folder).replace('%', '%%')}/%A_%a.log",
    }
    return {
        "additional_parameters": {"requeue": True, **options},
        "array_parallelism": slurm.max_parallel or job.tasks,
        "map_count": job.tasks,
        "setup": [f"cd {shlex.quote(str(campaign.root))}", *slurm.setup],
        "stderr_to_stdout": True,
        "wckey": None,  # submitit's own would be refused by a site that checks them
        "use_srun": False,  # so that `prefix` can be srun
    }


def batch_script(job: Job) -> str:
    from submitit.slurm.slurm import _make_sbatch_string

    return _make_sbatch_string(f"exec {shlex.join(job.argv)}", job.folder, **_parameters(job))


def submit(job: Job) -> str:
    """Tasks run a command and not a pickle, which submitit would put in place only after sbatch returns."""
    from submitit import SlurmExecutor
    from submitit.core.utils import FailedJobError, FailedSubmissionError

    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stderr(io.StringIO()):  # it echoes errors
        executor = SlurmExecutor(scratch)
        executor.parameters.update(_parameters(job))
        try:
            return executor._submit_command(f"exec {shlex.join(job.argv)}").job_id
        except (FailedJobError, FailedSubmissionError) as error:
            said = " ".join(str(error).split())
            hint = (
                "For a partition with no GPUs, set executor.gpus=0."
                if re.search("gres|node config", said)
                else "Check the keys under executor."
            )
            raise Refused(f"Slurm refused the job: {said.rstrip('.')}. {hint}") from None


def _call(argv: Sequence[str]) -> str:
    # SQUEUE_* and SCANCEL_* variables would filter the jobs.
    env = {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SCANCEL_"))}
    try:
        done = subprocess.run(argv, capture_output=True, text=True, errors="replace", env=env, timeout=120)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SweeperError(f"{argv[0]} did not answer: {error}.") from None
    if done.returncode:
        raise SweeperError(f"{argv[0]} failed: {' '.join(done.stderr.split())}")
    return done.stdout


def queue(names: Collection[str]) -> list[Task]:
    """This user's unfinished tasks with these job names. It needs no accounting."""
    if not names or not find_tool("squeue"):
        return []
    printed = _call(
        ["squeue", "--noheader", "--array", "--all", f"--user={getpass.getuser()}", "--format=%F|%K|%T|%r|%j"]
    )
    rows = [line.split("|", 4) for line in printed.splitlines()]
    return [
        Task(row[0], int(row[1]), *row[2:]) for row in rows if len(row) == 5 and row[4] in names and row[1].isdigit()
    ]


def cancel(tasks: Collection[Task]) -> None:
    _call(["scancel", *sorted({task.job for task in tasks})])


def requeue_self() -> None:
    _call(["scontrol", "requeue", f"{os.environ['SLURM_ARRAY_JOB_ID']}_{os.environ['SLURM_ARRAY_TASK_ID']}"])
