"""How a machine will measure a run's points: on which devices, with which profilers, in which passes."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from sweeper.config.secrets import Secrets
from sweeper.gpu.devices import Gpu
from sweeper.model import Pass
from sweeper.passes import PassKind
from sweeper.specs.passes import PassSpec, StaticSpec
from sweeper.specs.places import Folders


@dataclass(frozen=True)
class Setup:
    name: str  # the campaign's, for a row that has no program to be named after
    folders: Folders
    programs: Mapping[str, str]  # where PATH leads for each program that a spec names
    secrets: Secrets
    timeout: float | None  # it is in no key, since a launch that ended in time is the same under any limit

    device: str | None  # None where a named profiler is tried although NVML shows no GPU
    arch: str
    workers: tuple[tuple[Gpu, ...], ...]  # the GPUs of each
    on_host: bool  # launches use host_build
    compiles_for_gpu: bool  # the campaign has a `build`, and its tools are here

    passes: tuple[Pass, ...]
    specs: Mapping[PassKind, PassSpec]  # of the passes that launch
    static: StaticSpec
    blocked: frozenset[PassKind]  # wanted, but unable to run here

    tools: Mapping[str, str]  # where each profiler's program is
    helps: Mapping[str, str]  # and what it says that it accepts
    native_metrics: Mapping[str, tuple[str, ...]]  # the counting profiler's names for each requested metric
    optional_metrics: Collection[str]  # those that may be missing here
    notes: tuple[str, ...]
    has_other_timer: bool  # `auto` could fall back to it

    @property
    def runnable(self) -> list[Pass]:
        return [pass_ for pass_ in self.passes if pass_.kind not in self.blocked]


def spans_nodes() -> bool:
    """Return whether a launch may have ranks on other machines, whose GPUs are not in sight."""
    return os.environ.get("SLURM_JOB_NUM_NODES", "1") != "1"
