"""What this machine can measure, and how to fix what it cannot."""

import os
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sweeper.config.validate import load_campaign
from sweeper.dependencies.library import NoTracer, tracer_library
from sweeper.errors import SweeperError
from sweeper.gpu import health
from sweeper.gpu.devices import Gpu, visible_gpus
from sweeper.gpu.toolkit import INSTALL_HINTS, find_tool, version_of
from sweeper.passes import METRICS, SUMMARY, Role
from sweeper.planning.tools import suitable
from sweeper.profilers import PROFILERS
from sweeper.runner import run_campaign


@dataclass(frozen=True)
class Check:
    what: str
    ok: bool
    found: str
    remedy: str = ""


def _trial(profiler: str, passes: str) -> str | None:
    """Profile one point of the bundled sample. Returns what went wrong, if anything did."""
    one_point = f"params.blocks=64 params.threads=64 timeout=120 profiler={profiler} passes=[{passes}]".split()
    with tempfile.TemporaryDirectory() as folder:
        try:
            status = run_campaign(load_campaign(None, one_point), Path(folder, "trial")).status
        except SweeperError as error:
            return str(error)
    return str(status.problems["message"].iloc[0]) if status.failed else None


def _profiling(gpu: Gpu) -> Iterator[Check]:
    for role, kind in ((Role.TIMES, SUMMARY), (Role.COUNTERS, METRICS)):
        able = suitable(role, gpu.capability)
        if not (installed := [profiler for profiler in able if profiler.find()]):
            yield Check(role.value, False, f"needs {' or '.join(each.name for each in able)}", able[0].install_hint)
        for profiler in installed:
            what = f"{role.value} by {profiler.name}"
            if not find_tool("nvcc"):
                yield Check(what, False, "not tried", f"The trial needs nvcc. {INSTALL_HINTS['nvcc']}")
            elif problem := _trial(profiler.name, kind.name):
                yield Check(what, False, "a trial failed", problem)
            else:
                yield Check(what, True, "a trial worked")


def _watching() -> Check:
    what = "seeing what programs read"
    try:
        return Check(what, True, str(tracer_library()))
    except NoTracer as reason:
        return Check(what, False, str(reason), "Until then, any change under a campaign's folder measures again.")


def examine() -> Iterator[Check]:
    gpus = visible_gpus()
    for gpu in gpus:
        yield Check("GPU", True, f"{gpu.model}, {gpu.arch}, {gpu.uuid}, driver {health.driver_version()}")
        if busy := health.compute_processes(gpu):
            yield Check(
                "GPU is idle", False, f"in use by process {min(busy)}", "Choose a free GPU with CUDA_VISIBLE_DEVICES."
            )
    if not gpus:
        hidden = os.environ.get("CUDA_VISIBLE_DEVICES") is not None
        fix = "Check CUDA_VISIBLE_DEVICES." if hidden else "On a cluster, try `srun --gres=gpu:1 sweeper doctor`."
        yield Check("GPU", False, "none", f"Wall times, the static pass and import still work. {fix}")
    tools = [(name, find_tool(name), hint) for name, hint in INSTALL_HINTS.items()]
    tools += [(each.name, each.find(), each.install_hint) for each in PROFILERS.values() if each.roles]
    for name, path, hint in tools:
        yield Check(name, True, f"{path} ({version_of(path)})") if path else Check(name, False, "not found", hint)
    yield _watching()
    driver = Path("/proc/driver/nvidia/params")
    if driver.exists() and re.search(r"RmProfilingAdminOnly: 1", driver.read_text()):
        fix = (
            "Unless you are root, have the driver loaded with NVreg_RestrictProfilingToAdminUsers=0. nsys needs "
            "no rights."
        )
        yield Check("counters for every user", False, "restricted to admins", fix)
    if gpus:
        yield from _profiling(gpus[0])
    if sbatch := find_tool("sbatch"):
        yield Check("Slurm", True, sbatch)
