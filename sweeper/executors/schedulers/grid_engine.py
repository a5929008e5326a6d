"""This module describes Grid Engine, by its manuals qsub(1), qstat(1), sge_qstat(5) and complex(5)."""

import math
import re
from collections.abc import Iterator, Sequence
from xml.etree import ElementTree

from sweeper.errors import SweeperError
from sweeper.executors.batch import client, resources
from sweeper.executors.batch.scheduler import REQUEUE_STATUS, Job, Options, Query, Scheduler, Task
from sweeper.executors.batch.settings import Settings

_RESERVED = ("-C", "-N", "-S", "-V", "-b", "-clear", "-e", "-j", "-notify", "-o", "-sync", "-t", "-tc")
_MEMORY = "mem_free"  # h_vmem would limit the address space, of which CUDA reserves far more than it uses
# A state has several letters. The first of these that it has decides.
_STATES = {"E": "in error", "d": "completing", "[sST]": "suspended", "[rt]": "running", "h": "held", "": "pending"}


def _options_of(job: Job) -> Options:
    needed = [f"-N {job.name}", f"-t {job.indices[0]}-{job.indices[-1]}"]
    if job.is_throttled:
        needed.append(f"-tc {job.at_once}")
    output = f"{job.folder}/$JOB_ID_$TASK_ID.log" if resources.is_plain_path(job.folder) else "/dev/null"
    # With -notify, SIGUSR2 comes some time before the SIGKILL that ends a job.
    needed += ["-S /bin/bash", "-V", "-notify", "-j y", f"-o {output}"]
    return Options(needed, _requested(job))


def _requested(job: Job) -> list[str]:
    settings = job.settings
    users_options = list(resources.own_options("qsub", settings.qsub, _RESERVED))
    own_resources = ",".join(value or "" for name, value in users_options if name == "-l")
    if re.search("(^|,)h_rt=", own_resources):
        raise SweeperError("executor.qsub: give h_rt as executor.time.")

    requested = ["-r y"]  # so that a task is started again if its node dies
    if settings.queue_name is not None:
        requested.append(f"-q {resources.plain_word('queue', settings.queue_name)}")
    if settings.account is not None:
        requested.append(f"-A {resources.plain_word('account', settings.account)}")
    seconds = resources.seconds_of(settings)
    if seconds:
        requested.append(f"-l h_rt={resources.as_clock(seconds)}")

    own_environment = next((value or "" for name, value in users_options if name == "-pe"), None)
    slots = _slots(settings, own_environment)
    if slots > 1 and own_environment is None:
        requested.append(f"-pe smp {slots}")
    per_slot = _resources_per_slot() if slots > 1 else set()

    megabytes = resources.megabytes_of(settings)
    if megabytes:
        requested.append(f"-l {_MEMORY}={math.ceil(megabytes / slots) if _MEMORY in per_slot else megabytes}M")

    gpu = _gpu_resource(settings)
    if re.search(f"(^|,){gpu}=", own_resources):
        resources.refuse_keys_beside(f"{gpu} under executor.qsub", settings, "gpus", "gres")
    elif resources.gpus_of(job):
        requested.append(f"-l {gpu}={_gpu_amount(job, slots if gpu in per_slot else 1)}")
    return [*requested, *(_own_option(name, value) for name, value in users_options)]


def _gpu_resource(settings: Settings) -> str:
    return settings.gpu_resource or "gpu"


def _slots(settings: Settings, own_environment: str | None) -> int:
    """Return the least number of slots that a task gets."""
    if own_environment is None:
        return resources.cpus_of(settings) or 1
    resources.refuse_keys_beside("executor.qsub.pe", settings, "cpus_per_task")
    least = re.search(r"\s([1-9][0-9]*)", own_environment)
    return int(least[1]) if least else 1


def _resources_per_slot() -> set[str]:
    """Return the names and shortcuts of the resources whose requests the site multiplies by a job's slots."""
    names = set()
    for line in client.optional_output_of(["qconf", "-sc"]).splitlines():
        match line.split():
            case [name, shortcut, _type, _relation, _requestable, "YES", *_]:
                names |= {name, shortcut}
    return names


def _gpu_amount(job: Job, multiplier: int) -> int:
    gpus = resources.gpus_of(job)
    if gpus % multiplier:
        raise SweeperError(
            f"executor: this site counts {_gpu_resource(job.settings)} for each slot, so {multiplier} slots cannot "
            f"have {gpus} in all. Ask for fewer slots, or give your site's own request under executor.qsub.l."
        )
    return gpus // multiplier


def _own_option(name: str, value: str | None) -> str:
    """Return an option as it was written, since some take several words, as in `-pe smp 4`."""
    if value is None:
        return name
    if "#" in value:
        raise SweeperError(f"executor.qsub: the value of {name} has a #, at which Grid Engine would cut it off.")
    return f"{name} {value}"


def _list_tasks(_job_ids: Sequence[str]) -> list[Task]:
    """Read qstat's XML, since its table cuts names to ten characters."""
    # A file sge_qstat may give other defaults for -u and -s, which would leave out the waiting tasks.
    listing = client.output_of(["qstat", "-xml", "-u", client.user_name(), "-s", "prs"])
    try:
        queue = ElementTree.fromstring(listing)
    except ElementTree.ParseError:
        queue = None
    if queue is None or queue.tag != "job_info":
        raise client.unreadable_listing("qstat -xml", listing)

    tasks = []
    for job in queue.iter("job_list"):
        letters = job.findtext("state", "")
        state = next(word for pattern, word in _STATES.items() if re.search(pattern, letters))
        for index in _indices_in(job.findtext("tasks", "")):
            tasks.append(
                Task(
                    job_id=job.findtext("JB_job_number", ""),
                    job_name=job.findtext("JB_name", ""),
                    index=index,
                    state=state,
                    is_completing="d" in letters,
                    is_stuck="E" in letters,
                )
            )
    return list(dict.fromkeys(tasks))  # a site's defaults may list a task once for each of its queues


def _indices_in(ranges: str) -> Iterator[int]:
    """Yield the numbers in a text such as 1,3-9:2."""
    for first, last, step in re.findall(r"([0-9]+)(?:-([0-9]+)(?::([0-9]+))?)?", ranges):
        yield from range(int(first), int(last or first) + 1, int(step or 1))


def _why_stuck(task: Task) -> str:
    details = client.optional_output_of(["qstat", "-j", task.job_id])
    reason = re.search(r"(?m)^error reason +[0-9]*: *(.*)", details)
    cause = f"It says: {reason[1].strip()}." if reason else f"`qstat -j {task.job_id}` says why."
    return f"{cause} Once that is mended, `qmod -cj {task.job_id}` starts them again."


def _why_unsuitable(job_id: str) -> str | None:
    """Return a warning if a job could not start even on an empty cluster. Grid Engine would keep it waiting."""
    verdict = client.optional_output_of(["qalter", "-w", "v", job_id])  # this changes nothing
    if "no suitable queues" not in verdict:
        return None
    reasons = re.findall(r"(?m)^Job [0-9]+ (.*)", verdict)
    if any(_MEMORY in reason for reason in reasons):  # the check leaves out what the nodes report, such as this
        return None
    cause = f" It says: {reasons[0].strip()}." if reasons else ""
    return (
        f"Grid Engine knows no queue that suits job {job_id}, so it may wait for ever.{cause} `qalter -w v {job_id}` "
        "gives every reason."
    )


GRID_ENGINE = Scheduler(
    name="sge",
    title="Grid Engine",
    tools=("qstat", "qsub", "qdel"),
    own_keys=("qsub", "gpu_resource", "requeues"),
    options_key="qsub",
    prefix="#$",
    options_of=_options_of,
    tracking_options=("-N", "-t", "-clear"),
    first_index=1,
    index_variable="SGE_TASK_ID",
    array_limit=Query(["qconf", "-sconf"], r"max_aj_tasks +([1-9][0-9]*)"),  # 0 stands for no limit
    default_array_limit=75_000,
    submit="qsub",
    job_id_pattern=r"(?m)^(?:Your job(?:-array)? )?([0-9]+)(?:\.[0-9]+-|\s|$)",  # with -terse, it prints only the id
    advice={
        "unknown resource": "`qconf -sc` lists your site's resources. Set executor.gpu_resource to its name for GPUs, "
        "or executor.gpus=0 if it has none.",
        "parallel environment": "`qconf -spl` lists your site's. In place of executor.cpus_per_task, name one as in "
        "'executor.qsub.pe=NAME 4'.",
        "jobs are allowed|tasks": "The site does not allow its {tasks} tasks. Raise executor.chunk, the points for "
        "each task.",
    },
    job_id_in_script="${JOB_ID}",
    list_tasks=_list_tasks,
    cancel="qdel",
    already_ended="does not exist|has deleted|for deletion|already in deletion",  # it prints all of these together
    why_unsuitable=_why_unsuitable,
    why_stuck=_why_stuck,
    why_foreign=lambda: client.why_qsub_is_not("Grid Engine"),
    warning_signal="SIGUSR1",
    needs_timer=True,
    requeue=lambda: REQUEUE_STATUS,
    gpu_variables=lambda settings: (f"SGE_HGR_{_gpu_resource(settings)}", "SGE_GPU"),
)
