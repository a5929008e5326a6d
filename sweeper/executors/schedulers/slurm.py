"""This module describes Slurm, by its manuals sbatch(1) and squeue(1)."""

import os
import shlex
from collections.abc import Sequence
from typing import Any

from sweeper.errors import SweeperError
from sweeper.executors.batch import client
from sweeper.executors.batch.scheduler import Job, Options, Query, Scheduler, Task
from sweeper.executors.batch.settings import Settings
from sweeper.executors.parts import INTERRUPTED, SUBMITTED

_ByName = dict[str, Any]  # sbatch's long options, with _ for each dash

_KEYS_THAT_ARE_OPTIONS = ("account", "qos", "time", "gpus", "gres", "constraint", "mem", "cpus_per_task")
_SQUEUE_FIELDS = ("%F", "%K", "%T", "%r", "%j")  # the name is last, since it may hold a |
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


def _options_of(job: Job) -> Options:
    requested = _requested(job)
    needed = _export_option(requested) | _array_options(job)
    exports = {}
    if "cpus_per_task" in requested:  # from Slurm 22.05, srun does not inherit it
        exports["SRUN_CPUS_PER_TASK"] = str(requested["cpus_per_task"])
    others = {name: value for name, value in requested.items() if name not in needed}
    return Options(_spelt(needed), _spelt(others), exports)


def _requested(job: Job) -> _ByName:
    options = _with_gpus(_users_options(job.settings), job)
    return options if "ntasks" in options else {"nodes": 1, **options}


def _spelt(options: _ByName) -> list[str]:
    words = []
    for name, value in options.items():
        option = f"--{name.replace('_', '-')}"
        words.append(option if value is True else f"{option}={shlex.quote(str(value))}")
    return words


def _users_options(settings: Settings) -> _ByName:
    """Return the options that the campaign sets. One that is false is a flag that is left out."""
    written = {name: getattr(settings, name) for name in _KEYS_THAT_ARE_OPTIONS}
    written["partition"] = settings.queue if settings.partition is None else settings.partition
    written |= {name.lstrip("-").replace("-", "_"): value for name, value in settings.sbatch.items()}
    options = {name: value for name, value in written.items() if value is not None and value is not False}
    if "{" in f"{options.get('gpus')}{options.get('gres')}":
        raise SweeperError("executor: its keys take no placeholder. Put the placeholder in the campaign's own gpus.")
    reserved = _SWEEPERS_OPTIONS & options.keys()
    if reserved:
        raise SweeperError(f"executor.sbatch: sweeper sets --{min(reserved)} itself. Remove it.")
    return options


def _with_gpus(users_options: _ByName, job: Job) -> _ByName:
    """Return the options with a request for GPUs in place of the key `gpus`, unless they have one of their own."""
    options = dict(users_options)
    needed = job.launch_gpus if job.campaign.launches else 0
    gpus = options.pop("gpus", needed)
    has_request = any(name == "gres" or name.startswith("gpus") for name in options)
    if not gpus or has_request:
        return options
    return options | _gpu_request(gpus, options)


def _gpu_request(gpus: Any, options: _ByName) -> _ByName:
    """Ask with --gres, which counts for each node, where that can be done. Not every site has --gpus."""
    nodes = str(options.get("nodes", "any" if "ntasks" in options else 1))
    if nodes == "1":
        return {"gres": f"gpu:{gpus}"}
    if nodes.isdigit() and isinstance(gpus, int) and (gpus % int(nodes) == 0 or gpus < int(nodes)):
        return {"gres": f"gpu:{max(1, gpus // int(nodes))}"}
    return {"gpus": gpus}


def _export_option(options: _ByName) -> _ByName:
    """Return an --export with the one variable that a task needs, if the user's own would leave it out."""
    exported = str(options.get("export", os.environ.get("SBATCH_EXPORT", "ALL")))
    if "ALL" in exported.upper().split(","):
        return {}
    if exported.upper() in ("NONE", "NIL"):
        return {"export": SUBMITTED}
    return {"export": f"{exported},{SUBMITTED}"}


def _array_options(job: Job) -> _ByName:
    """Return the options that sweeper sets itself."""
    if "\\" in str(job.folder):
        raise SweeperError(
            f"Slurm cannot write logs under '{job.folder}', which has a backslash. Choose another --out."
        )
    escaped_folder = str(job.folder).replace("%", "%%")  # in a log's path, % starts a pattern
    options: _ByName = {
        "array": f"{job.indices[0]}-{job.indices[-1]}%{job.at_once}",
        "job_name": job.name,
        "signal": f"B:USR2@{_NOTICE_SECONDS}",  # B: sends it to the batch shell, which has become sweeper
        "output": f"{escaped_folder}/%A_%a.log",
        "open_mode": "append",
    }
    return options if "no_requeue" in _users_options(job.settings) else {**options, "requeue": True}


def _clashing_variables(job: Job) -> list[str]:
    """Return the SBATCH_* variables that would override the script's own options."""
    requested = _with_gpus(_users_options(job.settings), job)
    options = [*requested, *_export_option(requested), *_array_options(job)]
    clashing = {*options, *_ALWAYS_CLASHING_VARIABLES}
    for option in options:
        clashing.update(_CLASHING_VARIABLES.get(option, ()))
    return [f"SBATCH_{name.upper()}" for name in clashing]


def _list_tasks(_job_ids: Sequence[str]) -> list[Task]:
    options = ["--noheader", "--array", "--all", f"--user={client.user_name()}", f"--format={'|'.join(_SQUEUE_FIELDS)}"]
    listing = client.output_of(["squeue", *options])
    if listing.strip() and "|" not in listing:
        raise client.unreadable_listing("squeue", listing)

    tasks = []
    for line in listing.splitlines():
        match line.split("|", len(_SQUEUE_FIELDS) - 1):
            case [job_id, index, state, reason, job_name] if index.isdigit():
                has_reason = state == "PENDING" and reason != "None"
                task = Task(
                    job_id=job_id,
                    job_name=job_name,
                    index=int(index),
                    state=f"pending ({reason})" if has_reason else state.lower(),
                    is_completing=state == "COMPLETING",
                )
                tasks.append(task)
    return tasks


def _requeue() -> int:
    client.output_of(["scontrol", "requeue", f"{os.environ['SLURM_ARRAY_JOB_ID']}_{os.environ['SLURM_ARRAY_TASK_ID']}"])
    return INTERRUPTED


SLURM = Scheduler(
    name="slurm",
    title="Slurm",
    tools=("squeue", "sbatch", "srun"),
    own_keys=("sbatch", "qos", "constraint", "requeues"),
    options_key="sbatch",
    prefix="#SBATCH",
    options_of=_options_of,
    sorts_options=True,
    tracking_options=("-J", "--job-name", "-a", "--array", "-o", "--output"),
    first_index=0,
    index_variable="SLURM_ARRAY_TASK_ID",
    task_module="sweeper.executors.slurm.task",
    array_limit=Query(["scontrol", "show", "config"], r"(?:MaxArraySize\s*= |max_array_tasks=)([0-9]+)"),
    default_array_limit=1001,
    submit="sbatch",
    job_id_pattern=r"(?m)(?:job |^(?=[0-9]+(?:;|$)))([0-9]+)",  # with --parsable, it prints only the id
    clashing_variables=_clashing_variables,
    advice={
        "MaxSubmit|job submit limit": "Each of its {tasks} tasks counts against the site's limit on jobs (`sacctmgr "
        "show qos`). Raise executor.chunk, the points for each task; or, for another limit, lower executor.time.",
        "gres|node config": "For a partition with no GPUs, set executor.gpus=0.",
    },
    list_tasks=_list_tasks,
    cancel="scancel",
    warning_signal="SIGUSR2",
    requeue=_requeue,
    always_names_gpus=True,
)
