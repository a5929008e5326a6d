"""A stand-in for the commands of PBS Professional and of LSF, after their manuals. It runs the tasks on this machine.

It is started as `batch_system.py FOLDER COMMAND ARGUMENTS...`, and keeps its jobs in FOLDER. It refuses any option that
it does not know. Its node has two GPUs, and its arrays may have four tasks. As PBS without its cgroups hook, it counts
GPUs but does not name them. As LSF, it sets CUDA_VISIBLE_DEVICES.
"""

import contextlib
import fcntl
import getpass
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

FOLDER = Path(sys.argv[1])
QUEUE = "main"
GPUS = 2
SLOTS = 4
MOST_TASKS = 4
SECONDS_BETWEEN_SIGNALS = 5
POLL_SECONDS = 0.05

PBS_FLAGS = {"-V", "-h"}
PBS_OPTIONS = {"-A", "-J", "-M", "-N", "-S", "-W", "-j", "-l", "-m", "-o", "-q", "-r"}
LSF_FLAGS = {"-H", "-x"}
LSF_OPTIONS = {"-J", "-M", "-P", "-Q", "-R", "-W", "-gpu", "-m", "-n", "-o", "-q"}
PBS_STATES = {"waiting": "Q", "held": "H", "running": "R", "ended": "X"}
LSF_STATES = {"waiting": "PEND", "held": "PSUSP", "running": "RUN"}


def fail(message, status):
    print(message, file=sys.stderr)
    raise SystemExit(status)


@contextlib.contextmanager
def all_jobs():
    """Yield the jobs by their numbers, under a lock, and then save them."""
    with (FOLDER / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        path = FOLDER / "jobs.json"
        jobs = json.loads(path.read_text()) if path.exists() else {}
        yield jobs
        path.write_text(json.dumps(jobs))


def is_finished(job):
    return all(task["state"] == "ended" for task in job["tasks"].values())


def options_in(script, prefix, flags, with_values):
    """Return each option's values, from the lines before the script's first command."""
    options = {}
    for line in script.splitlines():
        if line.strip() and not line.startswith("#"):
            break
        if line.startswith(f"{prefix} "):
            name, *values = shlex.split(line.removeprefix(prefix))
            if (name, len(values)) not in [(flag, 0) for flag in flags] + [(option, 1) for option in with_values]:
                fail(f"invalid option: {line}", 2)
            options.setdefault(name, []).extend(values)
    return options


def enqueue(script, indices, is_held, **job):
    with all_jobs() as jobs:
        number = str(len(jobs) + 1)
        tasks = {str(index): {"state": "held" if is_held else "waiting"} for index in indices}
        jobs[number] = {**job, "tasks": tasks, "folder": str(Path.cwd())}
        (FOLDER / f"{number}.sh").write_text(script)
    silent = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    subprocess.Popen([sys.executable, "-S", __file__, FOLDER, "serve", number], start_new_session=True, **silent)
    return number


def delete(job, index=None):
    for key, task in job["tasks"].items():
        if index in (None, key):
            task["state" if task["state"] != "running" else "order"] = "ended"


# ---- PBS ----


def qsub(path):
    script = Path(path).read_text()
    options = options_in(script, "#PBS", PBS_FLAGS, PBS_OPTIONS)
    name = options["-N"][-1]
    if not re.fullmatch(r"[A-Za-z0-9][\w+.-]{0,235}", name):
        fail("qsub: illegal -N value", 2)
    if options.get("-q", [QUEUE]) != [QUEUE]:
        fail("qsub: Unknown queue", 170)
    indices = [""]
    if "-J" in options:
        first, last = map(int, options["-J"][-1].split("-"))
        if first >= last:
            fail("qsub: illegal -J value", 2)
        if options.get("-r") != ["y"]:
            fail("qsub: cannot submit non-rerunable Array Job", 1)
        indices = range(first, last + 1)
    if len(indices) > MOST_TASKS:
        fail("qsub: Array job exceeds server or queue size limit", 231)

    requests = dict(request.split("=", 1) for request in options.get("-l", []))
    chunk = dict(part.split("=") for part in requests.get("select", "1").split(":")[1:])
    for resource in chunk.keys() - {"ncpus", "ngpus", "mem"}:
        fail(f"qsub: Unknown resource: {resource}", 188)
    hours, minutes, seconds = map(int, requests.get("walltime", "1:00:00").split(":"))
    attributes = dict(attribute.split("=", 1) for attribute in options.get("-W", []))
    number = enqueue(
        script,
        indices,
        "-h" in options,
        system="pbs",
        name=name,
        gpus=int(chunk.get("ngpus", 0)),
        seconds=3600 * hours + 60 * minutes + seconds,
        at_once=int(attributes.get("max_run_subjobs", SLOTS)),
        output=options["-o"][-1],
        variables=dict(os.environ) if "-V" in options else {},
    )
    print(f"{number}{'[]' if '-J' in options else ''}.server")


def describe_for_pbs(job_id, job, state):
    variables = ",".join(f"{name}={value}" for name, value in job["variables"].items())
    attributes = {"Job_Name": job["name"], "job_state": state, "queue": QUEUE, "Variable_List": variables}
    print(f"Job Id: {job_id}.server")
    for name, value in attributes.items():
        line = f"    {name} = {value}"
        print("\n\t".join(line[start : start + 78] for start in range(0, len(line), 78)))
    print()


def pbs_jobs_named(command, job_ids, jobs):
    """Yield the number and the index in each id, and complain afterwards of those that are no longer in the queue."""
    complaints = []
    for job_id in job_ids:
        number, index = re.fullmatch(r"([0-9]+)(?:\[([0-9]*)\])?\.server", job_id).groups()
        if number not in jobs or (index is None) != ("" in jobs[number]["tasks"]):
            complaints.append(f"{command}: Unknown Job Id {job_id}")
        elif is_finished(jobs[number]):
            complaints.append(
                f"{command}: {job_id} Job has finished, use -x or -H to obtain historical job information"
            )
        else:
            yield number, index or None
    if complaints:
        fail("\n".join(complaints), 35)


def qstat(*words):
    if words == ("--version",):
        print("pbs_version = 23.06.06")
    elif words == ("-B", "-f"):
        print(f"Server: server\n    server_state = Active\n    max_array_size = {MOST_TASKS}")
    elif words[:2] == ("-f", "-t"):
        with all_jobs() as jobs:
            pass
        unfinished = [(number, None) for number, job in jobs.items() if not is_finished(job)]
        for number, _ in pbs_jobs_named("qstat", words[2:], jobs) if words[2:] else unfinished:
            job = jobs[number]
            if "" not in job["tasks"]:
                describe_for_pbs(f"{number}[]", job, "B")
            for index, task in job["tasks"].items():
                describe_for_pbs(f"{number}[{index}]" if index else number, job, PBS_STATES[task["state"]])
    else:
        fail("qstat: conflicting options.", 2)


def qdel(*job_ids):
    with all_jobs() as jobs:
        pass
    for number, index in pbs_jobs_named("qdel", job_ids, jobs):
        with all_jobs() as current:
            delete(current[number], index)


# ---- LSF ----


def bsub():
    script = sys.stdin.read()
    options = options_in(script, "#BSUB", LSF_FLAGS, LSF_OPTIONS)
    if options.get("-q", [QUEUE]) != [QUEUE]:
        fail(f"{options['-q'][0]}: No such queue. Job not submitted.", 255)
    name, first, last, at_once = re.fullmatch(r"(.+)\[([0-9]+)-([0-9]+)\](?:%([0-9]+))?", options["-J"][-1]).groups()
    if int(first) < 1:
        fail("Bad job name. Job not submitted.", 255)
    if int(last) > MOST_TASKS:
        fail("Job array index too large. Job not submitted.", 255)
    hours, _, minutes = options.get("-W", ["60"])[-1].rpartition(":")
    number = enqueue(
        script,
        range(int(first), int(last) + 1),
        "-H" in options,
        system="lsf",
        name=name,
        gpus=int(re.match("num=([0-9]+)", options.get("-gpu", ["num=0"])[-1])[1]),
        seconds=3600 * int(hours or 0) + 60 * int(minutes),
        at_once=int(at_once or SLOTS),
        output=options["-o"][-1],
        variables=dict(os.environ),
        requeue_statuses=list(map(int, options.get("-Q", [""])[-1].split())),
    )
    print(f"Job <{number}> is submitted to default queue <{QUEUE}>.")


def bjobs(option):
    assert option == "-w"
    lines = []
    with all_jobs() as jobs:
        for number, job in jobs.items():
            for index, task in job["tasks"].items():
                if task["state"] != "ended":
                    host = "node" if task["state"] == "running" else "   - "
                    columns = f"{number:7} {getpass.getuser():7} {LSF_STATES[task['state']]:5} {QUEUE:10} login"
                    lines.append(f"{columns}       {host:11} {job['name']}[{index}] Jan 27 09:33")
    if not lines:
        fail("No unfinished job found", 255)
    print("JOBID   USER    STAT  QUEUE      FROM_HOST   EXEC_HOST   JOB_NAME   SUBMIT_TIME", *lines, sep="\n")


def bkill(*job_ids):
    for job_id in job_ids:
        number, index = re.fullmatch(r"([0-9]+)(?:\[([0-9]+)\])?", job_id).groups()
        with all_jobs() as jobs:
            if is_finished(jobs[number]):
                fail(f"Job <{job_id}>: Job has already finished", 255)
            delete(jobs[number], index)
        print(f"Job <{job_id}> is being terminated")


def bparams(_option):
    print(f"\tMAX_JOB_ARRAY_SIZE = {MOST_TASKS}")


# ---- The node ----


def release(*_job_ids):
    with all_jobs() as jobs:
        for job in jobs.values():
            for task in job["tasks"].values():
                if task["state"] == "held":
                    task["state"] = "waiting"


def start(number, index, job, gpus):
    variables = dict(job["variables"])
    if job["system"] == "pbs":  # it starts a login shell at home, and spools the output until the end
        variables |= {
            "PBS_JOBID": f"{number}[{index}].server" if index else f"{number}.server",
            "PATH": "/usr/bin:/bin",
        }
        variables |= {"PBS_ARRAY_INDEX": index} if index else {}
        folder = FOLDER
        output = FOLDER / f"{number}-{index}.OU"
    else:
        variables |= {"LSB_JOBID": number, "LSB_JOBINDEX": index}
        variables |= {"CUDA_VISIBLE_DEVICES": ",".join(map(str, gpus))} if gpus else {}
        folder = job["folder"]
        output = Path(job["output"].replace("%J", number).replace("%I", index))
    with output.open("a") as log:
        argv = ["/bin/bash", FOLDER / f"{number}.sh"]
        return subprocess.Popen(argv, env=variables, cwd=folder, stdout=log, stderr=log, start_new_session=True)


def start_what_fits(number, jobs, processes):
    job = jobs[number]
    for index, task in job["tasks"].items():
        running = [other for one in jobs.values() for other in one["tasks"].values() if other["state"] == "running"]
        free_gpus = sorted(set(range(GPUS)).difference(*(other["gpus"] for other in running)))
        has_room = len(running) < SLOTS and len(processes) < job["at_once"] and len(free_gpus) >= job["gpus"]
        if task["state"] == "waiting" and has_room:
            gpus = free_gpus[: job["gpus"]]
            job["tasks"][index] = {"state": "running", "gpus": gpus, "began": time.time(), "signals": []}
            processes[index] = start(number, index, job, gpus)


def send_signals(job, task, process):
    """Send the next signal that is due to a task which was deleted, or whose time is up."""
    is_late = time.time() - task["began"] > job["seconds"]
    if not (task.get("order") or is_late) or time.time() - max(task["signals"], default=0) < SECONDS_BETWEEN_SIGNALS:
        return
    sequence = [signal.SIGTERM, signal.SIGKILL]
    if job["system"] == "lsf":
        sequence.insert(0, signal.SIGUSR2 if is_late else signal.SIGINT)
    os.killpg(process.pid, sequence[min(len(task["signals"]), len(sequence) - 1)])
    task["signals"].append(time.time())


def serve(number):
    """Run a job's tasks until all have ended."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # so that the tasks do not inherit one that is ignored
    processes = {}
    while True:
        with all_jobs() as jobs:
            job = jobs[number]
            for index, process in list(processes.items()):
                task = job["tasks"][index]
                if process.poll() is None:
                    send_signals(job, task, process)
                    continue
                del processes[index]
                is_requeued = process.returncode in job.get("requeue_statuses", ()) and not task["signals"]
                task["state"] = "waiting" if is_requeued else "ended"
                if job["system"] == "pbs":
                    shutil.copyfile(FOLDER / f"{number}-{index}.OU", job["output"].replace("^array_index^", index))
            start_what_fits(number, jobs, processes)
        if is_finished(job):
            return
        time.sleep(POLL_SECONDS)


COMMANDS = {
    **{command.__name__: command for command in (qsub, qstat, qdel, bsub, bjobs, bkill, bparams, serve)},
    "qrls": release,
    "bresume": release,
}

if __name__ == "__main__":
    COMMANDS[sys.argv[2]](*sys.argv[3:])
