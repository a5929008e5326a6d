"""This module describes PBS Professional and OpenPBS, by their manuals qsub(1B), qstat(1B) and pbs_resources(7B)."""

import re
from collections.abc import Sequence

from sweeper.errors import SweeperError
from sweeper.executors.batch import client, resources
from sweeper.executors.batch.scheduler import Job, Options, Query, Scheduler, Task

_INDEX_VARIABLE = "PBS_ARRAY_INDEX"
_RESERVED = ("-C", "-I", "-J", "-N", "-S", "-V", "-e", "-j", "-o", "-r", "-z")
_JOB_IS_GONE = "Unknown Job Id|Job has finished"
_STATES = {
    "Q": "pending",
    "W": "pending",
    "T": "pending",
    "M": "moved",
    "H": "held",
    "R": "running",
    "E": "completing",
    "S": "suspended",
    "U": "suspended",
}
_ENDED_STATES = ("F", "X")


def _options_of(job: Job) -> Options:
    first = job.indices[0]
    exports = {}
    if len(job.indices) > 1:
        needed = [f"-N {job.name}", f"-J {first}-{job.indices[-1]}"]
        index_in_path = "^array_index^"
    else:  # PBS refuses an array of one. So this is a plain job, whose name and script say which task it is
        needed = [f"-N {job.name}.{first}"]
        index_in_path = str(first)
        exports[_INDEX_VARIABLE] = str(first)
    if job.is_throttled:
        needed.append(f"-W max_run_subjobs={job.at_once}")

    # PBS copies its own file over whatever has that name once the task has ended, so that cannot be the task's log.
    output = f"{job.folder}/{index_in_path}.out" if resources.is_plain_path(job.folder) else "/dev/null"
    needed += ["-r y", "-S /bin/bash", "-V", "-j oe", f"-o {output}"]  # an array must be rerunnable
    return Options(needed, _requested(job), exports)


def _requested(job: Job) -> list[str]:
    settings = job.settings
    users_options = list(resources.own_options("qsub", settings.qsub, _RESERVED))
    own_resources = ",".join(value or "" for name, value in users_options if name == "-l")

    requested = []
    if settings.queue_name is not None:
        requested.append(f"-q {resources.plain_word('queue', settings.queue_name)}")
    if settings.account is not None:
        requested.append(f"-A {resources.plain_word('account', settings.account)}")
    if re.search("(^|,)walltime=", own_resources):
        raise SweeperError("executor.qsub: give the walltime as executor.time.")
    seconds = resources.seconds_of(settings)
    if seconds:
        requested.append(f"-l walltime={resources.as_clock(seconds)}")
    if re.search("(^|,)select=", own_resources):
        keys = ("gpus", "gres", "gpu_resource", "mem", "cpus_per_task")
        resources.refuse_keys_beside("a select under executor.qsub", settings, *keys)
    else:
        requested.append(f"-l select={_one_chunk(job)}")
    return [*requested, *(resources.quoted_option("qsub", name, value) for name, value in users_options)]


def _one_chunk(job: Job) -> str:
    """Return a request for all that a task needs, on one node."""
    chunk = f"1:ncpus={resources.cpus_of(job.settings) or 1}"
    gpus = resources.gpus_of(job)
    if gpus:
        chunk += f":{job.settings.gpu_resource or 'ngpus'}={gpus}"
    megabytes = resources.megabytes_of(job.settings)
    if megabytes:
        chunk += f":mem={megabytes}mb"
    return chunk


def _list_tasks(job_ids: Sequence[str]) -> list[Task]:
    """Read qstat's long format, since the short ones cut names, and its JSON breaks on some jobs' variables."""
    long_format = ["qstat", "-f", "-t"]
    try:  # without ids, it describes the jobs of every user
        listing = client.output_of([*long_format, *job_ids], harmless=_JOB_IS_GONE)
    except SweeperError:
        if not job_ids:
            raise
        listing = client.output_of(long_format)

    unwrapped = listing.replace("\n\t", "")
    descriptions = re.split(r"(?m)^Job Id: *", unwrapped)[1:]
    if listing.strip() and not descriptions:
        raise client.unreadable_listing("qstat -f -t", listing)
    for job_id in job_ids:
        if _lacks_subjobs(job_id, unwrapped):
            raise SweeperError(f"The queue cannot be read, since `qstat -f -t` lists {job_id} without its subjobs.")
    return [task for task in map(_task_in, descriptions) if task]


def _lacks_subjobs(job_id: str, listing: str) -> bool:
    """Return whether a listing has a waiting or running array, but none of its tasks."""
    number = re.escape(job_id.partition("[")[0])
    array = re.search(rf"(?ms)^Job Id: *{number}\[\].*?^\s+job_state = (\S+)", listing)
    if not array or array[1] in _ENDED_STATES:
        return False
    return not re.search(rf"(?m)^Job Id: *{number}\[[0-9]", listing)


def _task_in(description: str) -> Task | None:
    """Return the task that qstat describes, or None for a whole array and for a job that has ended."""
    job_id = description.partition("\n")[0].strip()
    name = _attribute("Job_Name", description)
    state = _attribute("job_state", description)
    if not name or not state:
        raise SweeperError(f"The queue cannot be read, since `qstat -f -t` gives {job_id} no Job_Name or job_state.")
    subjob = re.search(r"\[([0-9]+)\]", job_id)
    if subjob:
        job_id = job_id.replace(subjob[0], "[]")
        index = subjob[1]
    else:
        name, _, index = name.rpartition(".")
    if state in _ENDED_STATES or not index.isdecimal():
        return None
    return Task(
        job_id=job_id, job_name=name, index=int(index), state=_STATES.get(state, state), is_completing=state == "E"
    )


def _attribute(name: str, description: str) -> str:
    match = re.search(rf"(?m)^\s+{name} = (\S+)", description)
    return match[1] if match else ""


PBS = Scheduler(
    name="pbs",
    title="PBS",
    tools=("qstat", "qsub", "qdel"),
    own_keys=("qsub", "gpu_resource"),
    options_key="qsub",
    prefix="#PBS",
    options_of=_options_of,
    tracking_options=("-N", "-J"),
    first_index=0,
    index_variable=_INDEX_VARIABLE,
    array_limit=Query(["qstat", "-B", "-f"], r"max_array_size = ([0-9]+)"),
    default_array_limit=10_000,
    submit="qsub",
    job_id_pattern=r"(?m)^([0-9]+(?:\[\])?(?:\.\S+)?)\s*$",
    clashing_variables=lambda _job: ["PBS_DPREFIX"],  # it would replace the prefix
    advice={
        "max_run_subjobs|-W value|[Uu]ndefined attribute": "An older PBS cannot limit how many tasks run at once. "
        "Remove executor.max_parallel, or raise executor.chunk until there are that few tasks.",
        "[Uu]nknown resource": "Set executor.gpu_resource to your site's name for GPUs, or executor.gpus=0 if it has "
        "none.",
        "would exceed|[Mm]aximum number of jobs": "Each of its {tasks} tasks counts against the site's limit on jobs. "
        "Raise executor.chunk, the points for each task.",
    },
    job_id_in_script="${PBS_JOBID%%[!0-9]*}",
    list_tasks=_list_tasks,
    cancel="qdel",
    already_ended=_JOB_IS_GONE,
    why_foreign=lambda: client.why_qsub_is_not("PBS"),
)
