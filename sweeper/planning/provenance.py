"""This module records facts about the machine and the program, so that a result can be repeated and compared."""

import os
import platform
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sweeper.gpu import health
from sweeper.gpu.toolkit import find_tool, output_of, version_in
from sweeper.measure.command import request_for
from sweeper.measure.setup import Setup
from sweeper.planning.launch_specs import LaunchSpecs
from sweeper.profilers import PROFILERS
from sweeper.store.differences import compared_facts
from sweeper.version import __version__

# These two lists have the only variables that are recorded here, since any other may hold a secret.
ENVIRONMENT = (
    "CUDA_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "CUDA_MODULE_LOADING",
    "CUDA_LAUNCH_BLOCKING",
    "CUDA_HOME",
    "CUDA_FORCE_PTX_JIT",
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
    "OMP_NUM_THREADS",
    "LOADEDMODULES",
)
SCHEDULER = (
    "SLURM_JOB_ID",
    "SLURM_ARRAY_JOB_ID",
    "SLURM_ARRAY_TASK_ID",
    "SLURM_JOB_PARTITION",
    "SLURM_RESTART_COUNT",
    "PBS_JOBID",
    "PBS_ARRAY_INDEX",
    "LSB_JOBID",
    "LSB_JOBINDEX",
    "JOB_ID",
    "SGE_TASK_ID",
)


def describe_machine(specs: LaunchSpecs, setup: Setup | None) -> dict[str, Any]:
    """Return the facts that are recorded with a run. With no set-up, they are only those that a login node knows."""
    facts: dict[str, Any] = {
        "sweeper": __version__,
        "python": platform.python_version(),
        "host": platform.node(),
        "system": f"{platform.system()} {platform.release()}",
        "cpu": _cpu_model(),
        "git": git_state(specs.campaign.root),
        "files": specs.sources.hashes_for_record,
        "environment": _variables_among(ENVIRONMENT),
        "scheduler": _variables_among(SCHEDULER),
        **specs.campaign.facts_from_home,
    }
    if specs.container:
        facts["container"] = specs.container.facts
    if setup:
        facts |= {
            "device": setup.device,
            "gpus": [health.settings(gpu) for gpus in setup.workers for gpu in gpus],
            "driver": health.driver_version(),
            "compilers": specs.builds.compilers.versions,
            "profilers": {name: _version_of(path, setup) for name, path in setup.tools.items()},
            "modes": _profiler_modes(setup),
        }
    return facts


def _version_of(tool: str, setup: Setup) -> str | None:
    """Return the version of a tool, where the launches run it."""
    ask = setup.container.output_of if setup.container else output_of
    return version_in(ask([tool, "--version"]))


def _cpu_model() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    if cpuinfo.exists():
        match = re.search(r"^model name\s*: (.*)", cpuinfo.read_text(), re.MULTILINE)
        if match:
            return match[1]
    return platform.processor() or platform.machine()


def git_state(root: Path) -> dict[str, Any] | None:
    """Return the commit that a folder is at and whether tracked files differ from it, or None if it has no commit."""
    git = find_tool("git")
    is_in_repository = any((folder / ".git").exists() for folder in (root, *root.parents))
    if not git or not is_in_repository:
        return None
    commit = output_of([git, "-C", str(root), "rev-parse", "HEAD"]).strip()
    if not commit:
        return None
    changes = output_of([git, "-C", str(root), "--no-optional-locks", "status", "--porcelain", "--untracked-files=no"])
    return {"commit": commit, "dirty": bool(changes.strip())}


def _variables_among(names: Sequence[str]) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}


def _profiler_modes(setup: Setup) -> dict[str, Any]:
    """Return, by pass, the profiler's settings that bear on its numbers, such as those for clocks and caches."""
    modes_by_pass = {}
    for pass_ in setup.passes:
        if not pass_.kind.tool:
            continue
        modes = PROFILERS[pass_.profiler].modes(request_for(setup, pass_, ""))
        if modes:
            modes_by_pass[pass_.name] = modes
    return modes_by_pass


def differences(then: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """Return a phrase for each fact in which two results of `describe_machine` differ."""
    before = compared_facts(then)
    after = compared_facts(now)
    phrases = []
    for name in before | after:
        if before.get(name) == after.get(name):
            continue
        if name.startswith("files "):  # its two hashes would tell nobody anything
            phrases.append(f"{name.removeprefix('files ')} has changed")
        else:
            phrases.append(f"{name} was {before.get(name, 'absent')}, and is {after.get(name, 'absent')}")
    return phrases
