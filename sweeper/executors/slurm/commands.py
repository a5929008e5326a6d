"""Slurm: the batch script and its submission through submitit, and questions to the queue."""

import contextlib
import getpass
import io
import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sweeper.config.schema import Campaign
from sweeper.errors import SweeperError
from sweeper.executors.base import Refused
from sweeper.executors.parts import SUBMITTED
from sweeper.executors.slurm.settings import Settings
from sweeper.gpu.toolkit import ask, find_tool

_WARNING = 10  # seconds before its time limit at which a task is told to stop; Slurm may be up to a minute earlier
_DEFAULT_ARRAY_LIMIT = 1001
_GPU_VARIABLES = ("gres", "gpus", "gpus_per_node", "gpus_per_task")
# The SBATCH_* variables that an option clashes with, where those do not simply have its name.
_VARIABLES: dict[str, Sequence[str]] = {"time": ("timelimit",), "mem": ("mem_per_node", "mem_per_cpu", "mem_per_gpu")}
_VARIABLES |= dict.fromkeys(_GPU_VARIABLES, _GPU_VARIABLES)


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
    tasks: range  # their numbers, which no other array of the invocation has
    gpus: int  # for each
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


def _gpu_request(gpus: Any, options: dict[str, Any]) -> dict[str, Any]:
    """--gres counts for each node. --gpus counts for the job, but not every site has it."""
    nodes = str(options.get("nodes", "any" if "ntasks" in options else 1))
    if nodes == "1":
        return {"gres": f"gpu:{gpus}"}
    if nodes.isdigit() and isinstance(gpus, int) and (gpus % int(nodes) == 0 or gpus < int(nodes)):
        return {"gres": f"gpu:{max(1, gpus // int(nodes))}"}
    return {"gpus": gpus}


@contextlib.contextmanager
def _for_sbatch(options: Collection[str], variables: Mapping[str, str]) -> Iterator[None]:
    """Set the job's variables, and hide the SBATCH_* variables that would override the script's own options."""
    taken = {*options, "array_inx", "error", "no_requeue", "open_mode", "wait"}
    taken |= {variable for option, clashing in _VARIABLES.items() if option in taken for variable in clashing}
    hidden = {name: os.environ.pop(name) for each in taken if (name := f"SBATCH_{each.upper()}") in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.update(hidden)
        for name in variables:
            del os.environ[name]


def _parameters(job: Job) -> dict[str, Any]:
    campaign, slurm, folder = job.campaign, job.settings, job.folder
    options = {key.replace("-", "_"): value for key, value in slurm.options.items() if value is not False}
    if "{" in f"{options.get('gpus')}{options.get('gres')}":
        raise SweeperError("executor: its keys take no placeholder. Put the placeholder in the campaign's own gpus.")
    gpus = options.pop("gpus", job.gpus if campaign.launches else 0)
    if gpus and not any(key == "gres" or key.startswith("gpus") for key in options):
        options |= _gpu_request(gpus, options)
    exported = str(options.get("export", os.environ.get("SBATCH_EXPORT", "ALL")))
    if "ALL" not in exported.upper().split(","):  # a task needs that one variable, whatever else it does without
        options["export"] = SUBMITTED if exported.upper() in ("NONE", "NIL") else f"{exported},{SUBMITTED}"
    setup = [f"cd {shlex.quote(str(campaign.root))}", *slurm.setup]
    if "cpus_per_task" in options:  # from 22.05, srun does not inherit it
        setup.insert(1, f"export SRUN_CPUS_PER_TASK={shlex.quote(str(options['cpus_per_task']))}")
    if own := {"array", "output", "error", "chdir", "signal", "wrap"} & options.keys():
        raise SweeperError(f"executor.sbatch: sweeper sets --{own.pop()} itself. Remove it.")
    if re.search(r"[\n\\]", str(folder)):
        raise SweeperError(
            f"Slurm cannot write logs under '{folder}', which has a backslash or a line break. Choose another --out."
        )
    # The batch shell becomes sweeper, so B: sends it the signal. % in a log's path is a pattern.
    options |= {
        "array": f"{job.tasks[0]}-{job.tasks[-1]}%{min(slurm.max_parallel or len(job.tasks), len(job.tasks))}",
        "job_name": job.name,
        "signal": f"B:USR2@{_WARNING}",
        "output": f"{str(folder).replace('%', '%%')}/%A_%a.log",
    }
    return {
        "additional_parameters": {"requeue": True, **options},
        "setup": setup,
        "nodes": None if "ntasks" in options else 1,
        "stderr_to_stdout": True,
        "wckey": None,  # submitit's own would be refused by a site that checks them
        "use_srun": False,  # so that `prefix` can be srun
    }


def batch_script(job: Job) -> str:
    from submitit.slurm.slurm import _make_sbatch_string

    return _make_sbatch_string(f"exec {shlex.join(job.argv)}", job.folder, **_parameters(job))


def submit(job: Job, variables: Mapping[str, str]) -> str:
    """Tasks run a command and not a pickle, which submitit would put in place only after sbatch returns."""
    from submitit import SlurmExecutor
    from submitit.core.utils import FailedJobError, FailedSubmissionError

    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stderr(io.StringIO()):  # it echoes errors
        executor = SlurmExecutor(scratch)
        executor.parameters.update(_parameters(job))
        executor._num_tasks = lambda: 1  # type: ignore[method-assign]  # its own multiplies `nodes`, which may be open
        try:
            with _for_sbatch(executor.parameters["additional_parameters"], variables):
                return executor._submit_command(f"exec {shlex.join(job.argv)}").job_id
        except (FailedJobError, FailedSubmissionError) as error:
            said = " ".join(str(error).split())
            hint = "Check the keys under executor."
            if re.search("MaxSubmit|job submit limit", said):
                hint = (
                    f"Each of its {len(job.tasks):,} tasks counts against the site's limit on jobs (`sacctmgr show "
                    "qos`). Raise executor.chunk, the points for each task; or, for another limit, lower executor.time."
                )
            elif re.search("gres|node config", said):
                hint = "For a partition with no GPUs, set executor.gpus=0."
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
