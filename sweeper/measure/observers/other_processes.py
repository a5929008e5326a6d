"""This module tells the processes of a launch from the strangers that NVML lists on its GPU.

In a container, NVML gives the host's process numbers, which name no process here. Those can only be counted.
"""

import contextlib
import os
from collections.abc import Callable
from dataclasses import dataclass, field

import psutil

from sweeper.gpu import health
from sweeper.gpu.devices import Gpu
from sweeper.process import descriptors, host
from sweeper.process.container.container import is_own_container
from sweeper.process.killing import MARKER
from sweeper.process.service_process import ServiceProcess

_DEVICE_FILES = ("/dev/nvidia", "/dev/dxg")  # the second is WSL's
_HOST_COMMAND_WORDS = 4  # python -u -m MODULE; a profiler of that process has the module later in its command


@dataclass
class _Owners:
    """The process numbers that NVML lists are sorted into these three sets."""

    launched: set[int] = field(default_factory=set)  # this run may have launched them
    strangers: set[int] = field(default_factory=set)
    unseen: set[int] = field(default_factory=set)  # they name no process that can be looked at from here


def beside_command(gpu: Gpu) -> bool:
    """Return whether a stranger can be seen on the GPU while a command runs.

    One that cannot be seen is noticed before or after the launch, when the GPU should have no process at all.
    """
    owners = _sort_by_owner(health.compute_processes(gpu))
    return bool(_still_listed(owners.strangers, gpu))


def beside_function(gpu: Gpu) -> bool:
    """Return whether a stranger is on the GPU, where a function's process keeps its context from point to point."""
    return _beside_lasting(gpu, _function_processes)


def beside_service(gpu: Gpu, service: ServiceProcess) -> bool:
    """Return whether a stranger is on the GPU, where a service keeps its context, and its launches may have theirs."""
    return _beside_lasting(gpu, lambda gpu: service.family() | _launched_processes(gpu), service)


def _beside_lasting(
    gpu: Gpu, own_processes: Callable[[Gpu], set[psutil.Process]], service: ServiceProcess | None = None
) -> bool:
    """Return whether a stranger is on a GPU on which this run's own processes stay between launches."""
    pids = health.compute_processes(gpu)
    if pids & gpu.earlier_processes:
        return True
    owners = _sort_by_owner(pids, service)
    if owners.launched:  # so NVML's numbers are this system's, and one that cannot be seen is hidden as another user's
        return bool(_still_listed(owners.strangers | owners.unseen, gpu))
    if len(owners.unseen) > 1:
        accounted_for = _most_contexts_of(own_processes(gpu))
        if len(_still_listed(owners.unseen, gpu)) > accounted_for:
            return True
    return bool(_still_listed(owners.strangers, gpu))


def _still_listed(pids: set[int], gpu: Gpu) -> set[int]:
    """Ask NVML again, since a process of the launch that has just ended would look like a stranger."""
    return pids & health.compute_processes(gpu) if pids else set()


def _sort_by_owner(pids: set[int], service: ServiceProcess | None = None) -> _Owners:
    owners = _Owners()
    for pid in pids:
        try:
            process = psutil.Process(pid)
            if _is_launched_here(process) or _is_ending(process) or (service and service.includes(process)):
                owners.launched.add(pid)
            else:
                owners.strangers.add(pid)
        except (psutil.Error, OSError):
            owners.unseen.add(pid)
    return owners


def _is_launched_here(process: psutil.Process) -> bool:
    """Return whether a process, or one that started it, has a marker of this process's launcher."""
    for relative in (process, *process.parents()):
        with contextlib.suppress(psutil.Error, OSError):
            if is_own_container(relative.cmdline()) or _has_own_marker(relative):
                return True
    return False


def _has_own_marker(process: psutil.Process) -> bool:
    return process.environ().get(MARKER, "").startswith(f"{os.getpid()}.")


def _is_ending(process: psutil.Process) -> bool:
    """Return whether a process has lost its command and its marker, as it does before the driver frees its context."""
    return process.status() == psutil.STATUS_ZOMBIE or not process.cmdline()


def _most_contexts_of(processes: set[psutil.Process]) -> int:
    """Return how many of NVML's processes some of this run's own can account for."""
    with_gpu_open = sum(map(_has_opened_a_gpu, processes))
    if with_gpu_open:
        return with_gpu_open
    return max(len(processes), 1)  # their descriptors tell nothing, so any of them may have a context


def _function_processes(gpu: Gpu) -> set[psutil.Process]:
    """Return the processes that call a function on this GPU, with all that they have started."""
    processes = set()
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            is_host = host.__name__ in process.cmdline()[:_HOST_COMMAND_WORDS]
            if is_host and _is_launched_here(process) and _may_use(process, gpu):
                processes |= {process, *process.children(recursive=True)}
    return processes


def _launched_processes(gpu: Gpu) -> set[psutil.Process]:
    """Return all the processes that this run has started for a GPU."""
    processes = set()
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if _has_own_marker(process) and _may_use(process, gpu):
                processes.add(process)
    return processes


def _may_use(process: psutil.Process, gpu: Gpu) -> bool:
    visible = process.environ().get("CUDA_VISIBLE_DEVICES")
    return visible is None or gpu.selector in visible.split(",")


def _has_opened_a_gpu(process: psutil.Process) -> bool:
    return any(target.startswith(_DEVICE_FILES) for target in descriptors.open_in(process.pid))
