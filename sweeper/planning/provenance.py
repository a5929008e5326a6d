"""What is recorded about the machine and the program, so that a result can be repeated and compared."""

import os
import platform
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sweeper.gpu import health
from sweeper.gpu.toolkit import ask, find_tool, version_of
from sweeper.measure.command import request_for
from sweeper.measure.setup import Setup
from sweeper.planning.launch_specs import LaunchSpecs
from sweeper.profilers import PROFILERS
from sweeper.version import __version__

# No other variable is ever recorded.
ENVIRONMENT = (
    *("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "CUDA_MODULE_LOADING", "CUDA_LAUNCH_BLOCKING", "CUDA_HOME"),
    *("CUDA_FORCE_PTX_JIT", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "OMP_NUM_THREADS", "LOADEDMODULES"),
)
SCHEDULER = (
    *("SLURM_JOB_ID", "SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID", "SLURM_JOB_PARTITION", "SLURM_RESTART_COUNT"),
    *("PBS_JOBID", "LSB_JOBID", "SGE_TASK_ID"),
)


def _cpu() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"^model name\s*: (.*)", info.read_text(), re.MULTILINE) if info.exists() else None
    return named[1] if named else platform.processor() or platform.machine()


def _git(root: Path) -> dict[str, Any] | None:
    if not (git := find_tool("git")) or not any((folder / ".git").exists() for folder in (root, *root.parents)):
        return None
    commit = ask([git, "-C", str(root), "rev-parse", "HEAD"]).strip()
    changes = ask([git, "-C", str(root), "--no-optional-locks", "status", "--porcelain", "--untracked-files=no"])
    return {"commit": commit, "dirty": bool(changes.strip())} if commit else None


def describe_machine(specs: LaunchSpecs, setup: Setup | None) -> dict[str, Any]:
    """With no set-up, only what a login node knows."""
    facts: dict[str, Any] = {
        "sweeper": __version__,
        "python": platform.python_version(),
        "host": platform.node(),
        "system": f"{platform.system()} {platform.release()}",
        "cpu": _cpu(),
        "git": _git(specs.campaign.root),
        "files": specs.sources.seen,
        "environment": {name: os.environ[name] for name in ENVIRONMENT if name in os.environ},
        "scheduler": {name: os.environ[name] for name in SCHEDULER if name in os.environ},
    }
    if setup:
        profiled = [(each, request_for(setup, each, "")) for each in setup.passes if each.kind.tool]
        modes = {each.name: PROFILERS[each.profiler].modes(request) for each, request in profiled}
        facts |= {
            "device": setup.device,
            "gpus": [health.settings(gpu) for gpus in setup.workers for gpu in gpus],
            "driver": health.driver_version(),
            "compilers": specs.builds.compilers.versions,
            "profilers": {name: version_of(path) for name, path in setup.tools.items()},
            "modes": {name: found for name, found in modes.items() if found},
        }
    return facts


def _flat(facts: Mapping[str, Any]) -> dict[str, Any]:
    found = {key: facts[key] for key in ("sweeper", "host", "cpu", "device", "driver") if key in facts}
    for key in ("git", "files", "compilers", "profilers", "environment"):
        found |= {f"{key} {name}": value for name, value in (facts.get(key) or {}).items()}
    for gpu in facts.get("gpus", [])[:1]:
        found |= {key: gpu[key] for key in ("max_sm_clock_mhz", "power_limit_w", "ecc")}
    return found


def differences(then: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    before, after = _flat(then), _flat(now)
    changed = [key for key in {**before, **after} if before.get(key) != after.get(key)]
    return [
        f"{key.removeprefix('files ')} has changed"
        if key.startswith("files ")
        else f"{key} was {before.get(key, 'absent')}, and is {after.get(key, 'absent')}"
        for key in changed
    ]
