"""Run as a script beside sweeper: if sweeper is killed, end its launches and remove what their profilers have left.

A launch has a session of its own, so nothing else would end it. And until sweeper has read a profiler's files, they
hold the launch's whole environment.

Arguments: the variable that marks a launch, what its values start with, and the folder of unfinished logs. sweeper
holds the other end of the input, and writes to it only when it ends in good order.
"""

import contextlib
import os
import shutil
import sys
import time
from pathlib import Path

_ROUNDS = 20  # a dying launch may still start a process or write a file
_PAUSE_SECONDS = 0.05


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
    logs = folder.parents[2] / "logs"
    for mark in folder.glob("*"):
        remove_temporary(mark)
        shutil.rmtree(logs / mark.name, ignore_errors=True)
    shutil.rmtree(folder, ignore_errors=True)


def _kill_launches(variable: str, prefix: str) -> bool:
    """Return whether there were any."""
    import psutil

    processes = psutil.process_iter(["environ"])
    marked = [process for process in processes if (process.info["environ"] or {}).get(variable, "").startswith(prefix)]
    children = []
    for process in marked:
        with contextlib.suppress(psutil.Error):
            children += process.children(recursive=True)  # those may have cleared their environment
    for process in (*marked, *children):
        with contextlib.suppress(psutil.Error):
            process.kill()
    return bool(marked)


def main(variable: str, prefix: str, unfinished: str) -> None:
    os.write(1, b"ready")
    if os.read(0, 1):
        return
    for _ in range(_ROUNDS):
        if not _kill_launches(variable, prefix):
            break
        time.sleep(_PAUSE_SECONDS)
    remove_unfinished(Path(unfinished))


if __name__ == "__main__":
    main(*sys.argv[1:])
