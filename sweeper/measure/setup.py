"""This module records how a machine will measure a run's points."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from sweeper.config.readers import Function
from sweeper.config.secrets import Secrets
from sweeper.gpu.devices import Gpu
from sweeper.model import Pass
from sweeper.passes import PassKind
from sweeper.process.container.container import Container
from sweeper.specs.passes import PassSpec, StaticSpec
from sweeper.specs.places import Folders


@dataclass(frozen=True)
class Setup:
    """A set-up says on which devices, with which profilers and in which passes this machine measures."""

    name: str  # the campaign's, for a row that has no program to be named after
    folders: Folders
    programs: Mapping[str, str]  # where PATH leads for each program that a spec names
    secrets: Secrets
    timeout: float | None  # it is in no key, since a launch that ended in time is the same under any limit

    device: str | None  # None where a named profiler is tried although NVML shows no GPU
    arch: str
    workers: tuple[tuple[Gpu, ...], ...]  # the GPUs of each worker
    on_host: bool  # launches use host_build
    compiles_for_gpu: bool  # the campaign has a `build`, and its tools are here

    passes: tuple[Pass, ...]
    specs: Mapping[PassKind, PassSpec]  # of the passes that launch
    static: StaticSpec
    static_function: Function | None  # with the path that its file has on this machine
    blocked: frozenset[PassKind]  # wanted, but unable to run here

    tools: Mapping[str, str]  # where each profiler's program is
    sanitizer: str  # where compute-sanitizer is, if a pass needs it
    helps: Mapping[str, str]  # each profiler's help text, which says what options it accepts
    native_metrics: Mapping[str, tuple[str, ...]]  # the counting profiler's names for each requested metric
    optional_metrics: Collection[str]  # the requested metrics that may be missing here
    notes: tuple[str, ...]  # warnings about this set-up, for the user
    has_other_timer: bool  # `auto` has another way to take times here, should its profiler see no kernels

    service_timeout: float | None  # for a service to get ready
    service_names: tuple[str, ...]  # the values that tell one service from another, for a message
    port: str = "{port}"  # a worker's own set-up has the number that its running service was given
    container: Container | None = None  # the builds and the launches run in this

    @property
    def runnable(self) -> list[Pass]:
        """Return the passes that can run on this machine."""
        return [pass_ for pass_ in self.passes if pass_.kind not in self.blocked]


def spans_nodes() -> bool:
    """Return whether a launch may have ranks on other machines, whose GPUs are not in sight."""
    if any(os.environ.get(count, "1") != "1" for count in ("SLURM_JOB_NUM_NODES", "NHOSTS")):  # NHOSTS is Grid Engine's
        return True
    hosts = os.environ.get("LSB_MCPU_HOSTS", "").split()[::2]  # LSF follows each host with its number of slots
    node_file = Path(os.environ.get("PBS_NODEFILE", ""))
    if node_file.is_file():
        hosts = node_file.read_text("utf-8").split()
    return len(set(hosts)) > 1
