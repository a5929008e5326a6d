"""Tells the processes of a launch from the others that NVML lists on its GPU.

In a container, NVML gives the host's process numbers, which name no process here. Those can only be counted.
"""

import contextlib
import os

import psutil

from sweeper.gpu import health
from sweeper.gpu.devices import Gpu
from sweeper.process import host
from sweeper.process.launcher import MARKER

_DEVICE_FILES = ("/dev/nvidia", "/dev/dxg")  # the second is WSL's


def _is_launched_here(process: psutil.Process) -> bool:
    """Return whether a process, or one that started it, has a marker of this process's launcher."""
    for relative in (process, *process.parents()):
        with contextlib.suppress(psutil.Error, OSError):
            if relative.environ().get(MARKER, "").startswith(f"{os.getpid()}."):
                return True
    return False


def _is_ending(process: psutil.Process) -> bool:
    """A process loses its command and its environment before the driver has freed its context."""
    return process.status() == psutil.STATUS_ZOMBIE or not process.cmdline()


def _sorted_by_owner(pids: set[int]) -> tuple[set[int], set[int]]:
    """Return the processes that this run may have launched, and those of others. The rest cannot be seen here."""
    launched = set()
    foreign = set()
    for pid in pids:
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if _is_launched_here(process) or _is_ending(process):
                launched.add(pid)
            else:
                foreign.add(pid)
    return launched, foreign


def _function_processes(gpu: Gpu) -> set[psutil.Process]:
    """Return the processes that call a function on this GPU, with all that they have started."""
    processes = set()
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            is_host = host.__name__ in process.cmdline()[:4]  # a profiler has it later in its command
            if not is_host or not _is_launched_here(process):
                continue
            if gpu.selector in process.environ().get("CUDA_VISIBLE_DEVICES", gpu.selector).split(","):
                processes |= {process, *process.children(recursive=True)}
    return processes


def _has_opened_a_gpu(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error, OSError), os.scandir(f"/proc/{process.pid}/fd") as descriptors:
        return any(os.path.realpath(descriptor).startswith(_DEVICE_FILES) for descriptor in descriptors)
    return False


def _most_contexts(gpu: Gpu) -> int:
    """Return how many of NVML's processes a function can account for."""
    processes = _function_processes(gpu)
    return sum(map(_has_opened_a_gpu, processes)) or len(processes) or 1


def beside_command(gpu: Gpu) -> bool:
    """Return whether a stranger can be seen on the GPU while a command runs. Its ends show any others."""
    pids = health.compute_processes(gpu)
    _, foreign = _sorted_by_owner(pids)
    return bool(foreign and foreign & health.compute_processes(gpu))


def beside_function(gpu: Gpu) -> bool:
    """Return whether a stranger is on the GPU, where a function's process keeps its context from point to point."""
    pids = health.compute_processes(gpu)
    if pids & gpu.earlier_processes:
        return True
    launched, foreign = _sorted_by_owner(pids)
    unseen = pids - launched - foreign
    if launched:  # so NVML's numbers are this system's, and one that cannot be seen is hidden as another user's
        foreign |= unseen
    elif len(unseen) > 1:
        most = _most_contexts(gpu)
        if len(unseen & health.compute_processes(gpu)) > most:
            return True
    # A process of the function may have ended since it was listed.
    return bool(foreign and foreign & health.compute_processes(gpu))
