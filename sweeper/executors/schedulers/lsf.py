"""This module describes IBM Spectrum LSF 10.1, by its command reference for bsub, bjobs and bkill."""

import math
import re
from collections.abc import Sequence

from sweeper.errors import SweeperError
from sweeper.executors.batch import client, resources
from sweeper.executors.batch.scheduler import REQUEUE_STATUS, Job, Options, Query, Scheduler, Task
from sweeper.executors.batch.settings import Settings

_RESERVED = ("-I", "-Ip", "-Is", "-J", "-K", "-L", "-Q", "-e", "-env", "-eo", "-o", "-oo")
_STATES = {
    "PEND": "pending",
    "PROV": "pending",
    "WAIT": "pending",
    "PSUSP": "held",
    "RUN": "running",
    "USUSP": "suspended",
    "SSUSP": "suspended",
    "UNKWN": "out of reach",
}
_ENDED_STATES = ("DONE", "EXIT", "ZOMBI")
_NO_JOBS = r"(?m)^No (unfinished )?job found"
_HEADER = r"(?m)^JOBID +USER +STAT "
# `bjobs -w` cuts no name. A waiting task may have nothing in the column of its host, so columns are not counted.
_TASK_LINE = re.compile(
    r"^(?P<job_id>[0-9]+)\S* +\S+ +(?P<state>[A-Z]+) .* (?P<name>\S+)\[(?P<index>[0-9]+)\]", re.MULTILINE
)


def _options_of(job: Job) -> Options:
    throttle = f"%{job.at_once}" if job.is_throttled else ""
    # Without -o, LSF mails its report on each task. With it, the report is appended to the file.
    output = f"{job.folder}/%J_%I.log" if resources.is_plain_path(job.folder) else "/dev/null"
    needed = [f'-J "{job.name}[{job.indices[0]}-{job.indices[-1]}]{throttle}"', f"-o {output}"]
    if job.settings.most_requeues:
        needed.append(f'-Q "{REQUEUE_STATUS}"')
    return Options(needed, _requested(job))


def _requested(job: Job) -> list[str]:
    settings = job.settings
    users_options = list(resources.own_options("bsub", settings.bsub, _RESERVED))
    own_names = {name for name, _ in users_options}
    if "-W" in own_names:
        raise SweeperError("executor.bsub: give the run limit as executor.time.")

    requested = []
    if settings.queue_name is not None:
        requested.append(resources.quoted_option("queue", "-q", str(settings.queue_name)))
    if settings.account is not None:
        requested.append(resources.quoted_option("account", "-P", str(settings.account)))
    requested += _run_limit(settings)

    cpus = resources.cpus_of(settings)
    if "-n" in own_names:
        resources.refuse_keys_beside("executor.bsub.n", settings, "cpus_per_task")
    elif cpus:
        requested += [f"-n {cpus}", '-R "span[hosts=1]"']

    megabytes = resources.megabytes_of(settings)
    if megabytes:
        # Some sites reserve memory for each slot, unless the request says otherwise.
        scope = "/host" if "-n" in own_names or (cpus or 1) > 1 else ""
        requested += [f"-M {megabytes}MB", f'-R "rusage[mem={megabytes}MB{scope}]"']

    if "-gpu" in own_names:
        resources.refuse_keys_beside("executor.bsub.gpu", settings, "gpus", "gres")
    elif resources.gpus_of(job):
        requested.append(f'-gpu "num={resources.gpus_of(job)}:j_exclusive=yes"')  # by default, jobs share a GPU
    return [*requested, *(resources.quoted_option("bsub", name, value) for name, value in users_options)]


def _run_limit(settings: Settings) -> list[str]:
    if re.fullmatch("[0-9]+:[0-9]+", str(settings.time)):
        raise SweeperError(
            f"executor.time: '{settings.time}' would be hours and minutes to LSF, but minutes and seconds to the other "
            "schedulers. Write minutes, or HOURS:MINUTES:SECONDS."
        )
    seconds = resources.seconds_of(settings)
    if not seconds:
        return []
    minutes = math.ceil(seconds / 60)
    return [f"-W {minutes // 60}:{minutes % 60:02}"]


def _list_tasks(_job_ids: Sequence[str]) -> list[Task]:
    process = client.run_command(["bjobs", "-w"])
    listing = process.stdout
    all_printed = listing + process.stderr
    has_table = re.search(_HEADER, listing) or _TASK_LINE.search(listing)
    if not has_table and re.search(_NO_JOBS, all_printed):  # the exit status does not tell this from a failure
        return []
    if process.returncode:
        raise SweeperError(f"bjobs failed: {client.complaint_of(process)}")
    if not has_table and all_printed.strip():
        raise client.unreadable_listing("bjobs -w", all_printed)
    return [
        Task(
            job_id=line["job_id"],
            job_name=line["name"],
            index=int(line["index"]),
            state=_STATES.get(line["state"], line["state"]),
        )
        for line in _TASK_LINE.finditer(listing)
        if line["state"] not in _ENDED_STATES
    ]


LSF = Scheduler(
    name="lsf",
    title="LSF",
    tools=("bjobs", "bsub", "bkill"),
    own_keys=("bsub", "requeues"),
    options_key="bsub",
    prefix="#BSUB",
    options_of=_options_of,
    tracking_options=("-J",),
    first_index=1,
    index_variable="LSB_JOBINDEX",
    array_limit=Query(["bparams", "-a"], r"MAX_JOB_ARRAY_SIZE *= *([0-9]+)"),
    default_array_limit=1000,
    submit="bsub",
    submits_from_stdin=True,  # by default, bsub reads the options only of a script that comes that way
    job_id_pattern=r"Job <([0-9]+)>",
    advice={
        "(?i)gpu": "For a queue with no GPUs, set executor.gpus=0. If your site asks for them in other words, give "
        "those under executor.bsub too.",
        "(?i)job array index too large|pending job threshold": "The site does not allow its {tasks} tasks. Raise "
        "executor.chunk, the points for each task.",
    },
    job_id_in_script="${LSB_JOBID}",
    list_tasks=_list_tasks,
    cancel="bkill",
    already_ended="already finished|No matching job",
    needs_timer=True,
    requeue=lambda: REQUEUE_STATUS,
)
