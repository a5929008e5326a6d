"""The doctor finds out what this machine can measure, and says how to fix what it cannot."""

import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sweeper.config.loading import load_campaign
from sweeper.dependencies.tracer_library import NoTracer, tracer_library
from sweeper.errors import SweeperError
from sweeper.executors.schedulers import SCHEDULERS
from sweeper.gpu import health
from sweeper.gpu.devices import Gpu, visible_gpus
from sweeper.gpu.toolkit import INSTALL_HINTS, find_nvidia_tool, find_tool, version_of
from sweeper.passes import METRICS, SUMMARY, PassKind, Role
from sweeper.planning.profiler_choice import suitable
from sweeper.profilers import PROFILERS, compute_sanitizer
from sweeper.profilers.running import Profiler
from sweeper.runner import run_campaign

_DRIVER_SETTINGS = Path("/proc/driver/nvidia/params")
_TRIAL_TIMEOUT_SECONDS = 120  # by judgement, ample for one small kernel under a profiler that is slow to start


@dataclass(frozen=True)
class Check:
    """A check tells of one thing that was examined. Its fields are the columns of `doctor --format csv`."""

    what: str
    ok: bool
    found: str
    remedy: str = ""


def _passed(what: str, finding: str) -> Check:
    return Check(what=what, ok=True, found=finding)


def _failed(what: str, finding: str, *, remedy: str) -> Check:
    return Check(what=what, ok=False, found=finding, remedy=remedy)


def examine() -> Iterator[Check]:
    """Yield every check of this machine, in the order in which they are printed."""
    gpus = visible_gpus()
    if not gpus:
        yield _no_gpu()
    for gpu in gpus:
        yield from _check_gpu(gpu)

    for name, hint in INSTALL_HINTS.items():
        yield _check_tool(name, find_tool(name), hint)
    for profiler in PROFILERS.values():
        yield _check_installation(profiler)
    yield _check_sanitizer()
    yield _check_tracer()

    yield from _check_rights_to_counters()
    if gpus:
        yield from _check_profilers(gpus[0], Role.TIMES, SUMMARY)
        yield from _check_profilers(gpus[0], Role.COUNTERS, METRICS)

    yield from _find_schedulers()


def _find_schedulers() -> Iterator[Check]:
    """Yield each command on PATH that submits jobs, under the names of the schedulers that have one of that name."""
    titles_by_command: dict[str, list[str]] = {}
    for scheduler in SCHEDULERS.values():
        titles_by_command.setdefault(scheduler.submit, []).append(scheduler.title)
    for command, titles in titles_by_command.items():
        path = find_tool(command)
        if path:
            yield _passed(" or ".join(titles), path)


def _no_gpu() -> Check:
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        advice = "Check CUDA_VISIBLE_DEVICES."
    else:
        advice = "On a cluster, run this in a job, as `srun --gres=gpu:1 sweeper doctor` does."
    return _failed("GPU", "none", remedy=f"Wall times, the static pass and import still work. {advice}")


def _check_gpu(gpu: Gpu) -> Iterator[Check]:
    yield _passed("GPU", f"{gpu.model}, {gpu.arch}, {gpu.uuid}, driver {health.driver_version()}")
    process_ids = health.compute_processes(gpu)
    if process_ids:
        finding = f"in use by process {min(process_ids)}"
        yield _failed("GPU is idle", finding, remedy="Choose a free GPU with CUDA_VISIBLE_DEVICES.")


def _check_tool(name: str, path: str | None, install_hint: str) -> Check:
    if not path:
        return _failed(name, "not found", remedy=install_hint)
    return _passed(name, f"{path} ({version_of(path)})")


def _check_installation(profiler: Profiler) -> Check:
    installation = profiler.installation
    path = installation.find()
    if path:
        try:
            installation.prepare()
        except SweeperError as error:
            return _failed(profiler.name, "not built", remedy=str(error))
    return _check_tool(profiler.name, path, installation.hint)


def _check_sanitizer() -> Check:
    name = compute_sanitizer.PROGRAM
    return _check_tool(name, find_nvidia_tool(name), compute_sanitizer.INSTALL_HINT)


def _check_tracer() -> Check:
    what = "seeing what programs read"
    try:
        return _passed(what, str(tracer_library()))
    except NoTracer as reason:
        return _failed(what, str(reason), remedy="Until then, any change under a campaign's folder measures again.")


def _check_rights_to_counters() -> Iterator[Check]:
    """Yield a failed check if the driver keeps the counters for administrators, and otherwise nothing."""
    if _DRIVER_SETTINGS.exists() and "RmProfilingAdminOnly: 1" in _DRIVER_SETTINGS.read_text():
        remedy = (
            "Unless you are root, have the driver loaded with NVreg_RestrictProfilingToAdminUsers=0. "
            "Kernel times need no rights."
        )
        yield _failed("counters for every user", "restricted to admins", remedy=remedy)


def _check_profilers(gpu: Gpu, role: Role, pass_kind: PassKind) -> Iterator[Check]:
    """Try each installed profiler that can fill a role on this GPU, or say which one to install."""
    candidates = suitable(role, gpu.capability)
    installed = [profiler for profiler in candidates if profiler.installation.find()]
    if not installed:
        names = " or ".join(profiler.name for profiler in candidates)
        remedies = [f"For {profiler.name}: {profiler.installation.hint}" for profiler in candidates]
        yield _failed(role.value, f"needs {names}", remedy=" ".join(remedies))
    for profiler in installed:
        yield _try_profiler(f"{role.value} by {profiler.name}", profiler.name, pass_kind)


def _try_profiler(what: str, profiler: str, pass_kind: PassKind) -> Check:
    """Profile one point of the bundled sample in a temporary folder, and return how that went."""
    if not find_tool("nvcc"):
        return _failed(what, "not tried", remedy=f"The trial needs nvcc. {INSTALL_HINTS['nvcc']}")

    overrides = [
        "params.blocks=64",
        "params.threads=64",
        f"timeout={_TRIAL_TIMEOUT_SECONDS}",
        f"profiler={profiler}",
        f"passes=[{pass_kind.name}]",
    ]
    with tempfile.TemporaryDirectory() as folder:
        try:
            status = run_campaign(load_campaign(None, overrides), Path(folder, "trial")).status
        except SweeperError as error:
            return _failed(what, "a trial failed", remedy=str(error))
    if status.failed:
        return _failed(what, "a trial failed", remedy=str(status.problems["message"].iloc[0]))
    return _passed(what, "a trial worked")
