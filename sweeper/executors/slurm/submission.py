"""This module writes a job's batch script and submits it, both through submitit."""

import contextlib
import io
import os
import re
import shlex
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

Options = dict[str, Any]  # sbatch's long options, with _ for each dash as submitit takes them

_NOTICE_SECONDS = 10  # before its time limit, a task is told to stop. Slurm may tell it up to a minute earlier
_SWEEPERS_OPTIONS = {"array", "output", "error", "chdir", "signal", "wrap"}  # a user may set none of these

# An SBATCH_* variable overrides the script. Most have the name of their option, and these are the exceptions.
_GPU_OPTIONS = ("gres", "gpus", "gpus_per_node", "gpus_per_task")
_CLASHING_VARIABLES: dict[str, Sequence[str]] = {
    "time": ("timelimit",),
    "mem": ("mem_per_node", "mem_per_cpu", "mem_per_gpu"),
    **dict.fromkeys(_GPU_OPTIONS, _GPU_OPTIONS),
}
_ALWAYS_CLASHING_VARIABLES = ("array_inx", "error", "no_requeue", "open_mode", "wait")


@dataclass(frozen=True)
class Job:
    """A job is one array that is to be submitted."""

    campaign: Campaign
    settings: Settings
    name: str
    folder: Path  # for its script and its logs
    tasks: range  # their numbers, which no other array of the run has
    gpus: int  # for each task
    argv: Sequence[str]  # what each task runs

    @property
    def command(self) -> str:
        """Return the script's last line. With exec, the batch shell becomes sweeper, which then gets its signals."""
        return f"exec {shlex.join(self.argv)}"


def batch_script(job: Job) -> str:
    from submitit.slurm.slurm import _make_sbatch_string

    return _make_sbatch_string(job.command, job.folder, **_submitit_parameters(job))


def submit(job: Job, variables: Mapping[str, str]) -> str:
    """Submit a job with some variables in its environment, and return its id.

    Its tasks run a command and not a pickle, which submitit would put in place only after sbatch returns.
    """
    from submitit import SlurmExecutor
    from submitit.core.utils import FailedJobError, FailedSubmissionError

    # submitit echoes sbatch's errors, which the refusal below quotes anyway.
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stderr(io.StringIO()):
        executor = SlurmExecutor(scratch)
        executor.parameters.update(_submitit_parameters(job))
        executor._num_tasks = lambda: 1  # type: ignore[method-assign]  # its own multiplies `nodes`, which may be None
        try:
            with _environment_for_sbatch(executor.parameters["additional_parameters"], variables):
                return executor._submit_command(job.command).job_id
        except (FailedJobError, FailedSubmissionError) as error:
            reason = " ".join(str(error).split())
            raise Refused(f"Slurm refused the job: {reason.rstrip('.')}. {_advice_after(reason, job)}") from None


def _advice_after(refusal: str, job: Job) -> str:
    if re.search("MaxSubmit|job submit limit", refusal):
        return (
            f"Each of its {len(job.tasks):,} tasks counts against the site's limit on jobs (`sacctmgr show qos`). "
            "Raise executor.chunk, the points for each task; or, for another limit, lower executor.time."
        )
    if re.search("gres|node config", refusal):
        return "For a partition with no GPUs, set executor.gpus=0."
    return "Check the keys under executor."


@contextlib.contextmanager
def _environment_for_sbatch(options: Collection[str], variables: Mapping[str, str]) -> Iterator[None]:
    """Set the job's variables, and hide the SBATCH_* variables that would override the script's own options."""
    clashing = {*options, *_ALWAYS_CLASHING_VARIABLES}
    for option in options:
        clashing.update(_CLASHING_VARIABLES.get(option, ()))
    clashing_names = {f"SBATCH_{name.upper()}" for name in clashing}
    hidden = {name: os.environ.pop(name) for name in clashing_names if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.update(hidden)
        for name in variables:
            del os.environ[name]


def _submitit_parameters(job: Job) -> dict[str, Any]:
    options = _with_gpus(_users_options(job.settings), job)
    options |= _export_option(options)
    options |= _array_options(job)
    return {
        "additional_parameters": {"requeue": True, **options},
        "setup": _setup_lines(job, options),
        "nodes": None if "ntasks" in options else 1,
        "stderr_to_stdout": True,
        "time": None,  # submitit would otherwise ask for five minutes where the campaign leaves the limit to the site
        "wckey": None,  # submitit's own would be refused by a site that checks them
        "use_srun": False,  # so that `prefix` can be srun
    }


def _users_options(settings: Settings) -> Options:
    """Return the options that the campaign sets. One that is false is a flag that is left out."""
    options = {name.replace("-", "_"): value for name, value in settings.options.items() if value is not False}
    if "{" in f"{options.get('gpus')}{options.get('gres')}":
        raise SweeperError("executor: its keys take no placeholder. Put the placeholder in the campaign's own gpus.")
    reserved = _SWEEPERS_OPTIONS & options.keys()
    if reserved:
        raise SweeperError(f"executor.sbatch: sweeper sets --{min(reserved)} itself. Remove it.")
    return options


def _with_gpus(users_options: Options, job: Job) -> Options:
    """Return the options with a request for GPUs in place of the key `gpus`, unless they have one of their own."""
    options = dict(users_options)
    needed = job.gpus if job.campaign.launches else 0
    gpus = options.pop("gpus", needed)
    has_request = any(name == "gres" or name.startswith("gpus") for name in options)
    if not gpus or has_request:
        return options
    return options | _gpu_request(gpus, options)


def _gpu_request(gpus: Any, options: Options) -> Options:
    """Ask with --gres, which counts for each node, where that can be done. Not every site has --gpus."""
    nodes = str(options.get("nodes", "any" if "ntasks" in options else 1))
    if nodes == "1":
        return {"gres": f"gpu:{gpus}"}
    if nodes.isdigit() and isinstance(gpus, int) and (gpus % int(nodes) == 0 or gpus < int(nodes)):
        return {"gres": f"gpu:{max(1, gpus // int(nodes))}"}
    return {"gpus": gpus}


def _export_option(options: Options) -> Options:
    """Return an --export with the one variable that a task needs, if the user's own would leave it out."""
    exported = str(options.get("export", os.environ.get("SBATCH_EXPORT", "ALL")))
    if "ALL" in exported.upper().split(","):
        return {}
    if exported.upper() in ("NONE", "NIL"):
        return {"export": SUBMITTED}
    return {"export": f"{exported},{SUBMITTED}"}


def _array_options(job: Job) -> Options:
    """Return the options that sweeper sets itself."""
    if re.search(r"[\n\\]", str(job.folder)):
        raise SweeperError(
            f"Slurm cannot write logs under '{job.folder}', which has a backslash or a line break. "
            "Choose another --out."
        )
    at_once = min(job.settings.max_parallel or len(job.tasks), len(job.tasks))
    escaped_folder = str(job.folder).replace("%", "%%")  # in a log's path, % starts a pattern
    return {
        "array": f"{job.tasks[0]}-{job.tasks[-1]}%{at_once}",
        "job_name": job.name,
        "signal": f"B:USR2@{_NOTICE_SECONDS}",  # B: sends it to the batch shell, which has become sweeper
        "output": f"{escaped_folder}/%A_%a.log",
    }


def _setup_lines(job: Job, options: Options) -> list[str]:
    """Return the shell lines that a task runs before sweeper."""
    lines = [f"cd {shlex.quote(str(job.campaign.root))}"]
    if "cpus_per_task" in options:  # from Slurm 22.05, srun does not inherit it
        lines.append(f"export SRUN_CPUS_PER_TASK={shlex.quote(str(options['cpus_per_task']))}")
    return [*lines, *job.settings.setup]
