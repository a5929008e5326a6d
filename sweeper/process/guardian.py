"""This script runs beside sweeper. If sweeper is killed, it ends the launches and removes their profilers' files.

A launch has a session of its own, so nothing else would end it. And until sweeper has read a profiler's files, they
hold the launch's whole environment.

Its arguments are the variable that marks a launch, what that variable's values start with, and the folder of unfinished
logs. sweeper holds the other end of its input, and writes orders to it, one to a line.
"""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

DONE = b"done"  # sweeper ends in good order
# These two come with a service's pid. Its marker is not enough, since a server that sets its title overwrites that.
WATCH = b"watch"
FORGET = b"forget"
# These two come with a container, as JSON. Its processes may be out of reach, so its engine is asked to end them.
WATCH_CONTAINER = b"watch-container"
FORGET_CONTAINER = b"forget-container"

# A dying launch may still start a process or write a file, so the guardian looks again, for a second by judgement.
_MOST_ROUNDS = 20
_PAUSE_SECONDS = 0.05
_TERMINATION_SECONDS = 0.5  # for a service to end by itself; by judgement
_REMOVAL_SECONDS = 60  # by judgement, an engine that has not answered by then has hung


def temporary_name(launch_id: str) -> str:
    """Return the name of the folder for the temporary files of a launch's profiler."""
    return f"sweeper-{launch_id}"


def remove_temporary(mark: Path) -> None:
    """Remove the temporary folder whose path a launch's mark holds, if it holds one."""
    with contextlib.suppress(OSError):
        folder = Path(os.fsdecode(mark.read_bytes()))
        if folder.name == temporary_name(mark.name):  # a store may come from anyone, and must not name just any folder
            shutil.rmtree(folder, ignore_errors=True)


def remove_unfinished(folder: Path) -> None:
    """Remove a folder of unfinished logs. It has a mark for each: a file named as that launch's folder in logs/."""
    store = folder.parents[2]  # the folder is STORE/.tmp/unfinished/NAME
    logs = store / "logs"
    for mark in folder.glob("*"):
        remove_temporary(mark)
        shutil.rmtree(logs / mark.name, ignore_errors=True)
    shutil.rmtree(folder, ignore_errors=True)


def _kill_launches(variable: str, prefix: str) -> bool:
    """Kill the processes whose variable starts with the prefix, with their children. Return whether there were any."""
    import psutil

    marked = []
    for process in psutil.process_iter(["environ"]):
        environment = process.info["environ"] or {}  # it is None where it may not be read
        if environment.get(variable, "").startswith(prefix):
            marked.append(process)
    children = []
    for process in marked:
        with contextlib.suppress(psutil.Error):
            children += process.children(recursive=True)  # those may have cleared their environment
    for process in (*marked, *children):
        with contextlib.suppress(psutil.Error):
            process.kill()
    return bool(marked)


def _kill_service(pid: int) -> None:
    """Kill a service, its descendants and its process group. It is asked first, so that it can end a container."""
    import psutil

    processes = []
    with contextlib.suppress(psutil.Error):
        service = psutil.Process(pid)
        processes = [service, *service.children(recursive=True)]
        service.terminate()
        service.wait(_TERMINATION_SECONDS)
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.kill()
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.killpg(pid, signal.SIGKILL)


def remove_container(removal: Sequence[Sequence[str]]) -> None:
    """Run the commands that end a container. It may have ended already, or never have been made."""
    for argv in removal:
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(
                argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=_REMOVAL_SECONDS, start_new_session=True
            )


def main(variable: str, prefix: str, unfinished: str) -> None:
    """Wait until sweeper has ended, and clean up after it unless it ended in good order."""
    os.write(sys.stdout.fileno(), b"ready")
    service_pids = set()
    containers = set()
    trace_files = set()
    for line in sys.stdin.buffer:
        order, _, subject = line.partition(b" ")
        if order == DONE:
            return
        if order == WATCH:
            service_pids.add(int(subject))
        elif order == FORGET:
            service_pids.discard(int(subject))
        elif order == WATCH_CONTAINER:
            containers.add(subject)
            trace_files.add(json.loads(subject)["trace_file"])
        else:
            containers.discard(subject)

    for service_pid in service_pids:
        _kill_service(service_pid)
    for _ in range(_MOST_ROUNDS):
        if not _kill_launches(variable, prefix):
            break
        time.sleep(_PAUSE_SECONDS)
    for container in map(json.loads, containers):
        shutil.rmtree(container["notes"], ignore_errors=True)  # first, so that one which is starting runs nothing
        remove_container(container["removal"])
    for trace_file in filter(None, trace_files):
        Path(trace_file).unlink(missing_ok=True)
    remove_unfinished(Path(unfinished))


if __name__ == "__main__":
    main(*sys.argv[1:])
