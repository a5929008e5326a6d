"""How a machine will measure a campaign: on which devices, with which profilers, in which passes."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from sweeper.build.specs import BuildSpecs
from sweeper.config.schema import Campaign
from sweeper.errors import SweeperError, counted, did_you_mean
from sweeper.gpu.architectures import DEFAULT_ARCH, known_architecture
from sweeper.gpu.devices import Gpu, ask_driver
from sweeper.gpu.toolkit import INSTALL_HINTS
from sweeper.measure.options import Tools, passes_for
from sweeper.model import CPU, NO_PROFILER, Pass
from sweeper.passes import PassKind, Role
from sweeper.profilers import PAIRS, PROFILERS, metrics
from sweeper.profilers.base import Profiler
from sweeper.store.records import PassSet

AUTO = "auto"
RuledOut = Collection[tuple[str, Role]]  # a profiler, and what it has proved unable to do


@dataclass(frozen=True)
class Setup:
    device: str | None  # None where a named profiler is tried although NVML shows no GPU
    arch: str
    workers: tuple[tuple[Gpu, ...], ...]  # the GPUs of each
    on_host: bool  # launches use host_build
    passes: tuple[Pass, ...]
    blocked: frozenset[PassKind]  # wanted, but unable to run here
    tools: Mapping[str, str]  # where each profiler's program is
    native_metrics: Mapping[str, tuple[str, ...]]  # the counting profiler's names for each requested metric
    notes: tuple[str, ...]

    @property
    def runnable(self) -> list[Pass]:
        return [each for each in self.passes if each.kind not in self.blocked]


def suitable(role: Role, capability: tuple[int, int]) -> list[Profiler]:
    """The profilers that `auto` would use on such a GPU, the best first."""
    able = [each for each in PROFILERS.values() if role in each.roles and each.preference(role, capability)]
    return sorted(able, key=lambda profiler: -profiler.preference(role, capability))


def named_tools(name: str) -> Tools:
    """Empty for `auto` and `none`."""
    if name in PAIRS:
        return {role: PROFILERS[each] for role, each in zip(Role, PAIRS[name], strict=True)}
    choices = [AUTO, *(each.name for each in PROFILERS.values() if each.roles), *PAIRS, NO_PROFILER]
    if name not in choices:
        raise SweeperError(f"profiler: '{name}' is not a profiler.{did_you_mean(name, choices)}")
    return dict.fromkeys(PROFILERS[name].roles, PROFILERS[name]) if name in PROFILERS else {}


def _native_metrics(campaign: Campaign, tools: Tools, chip: str | None) -> dict[str, tuple[str, ...]]:
    counts = Role.COUNTERS in tools and any(kind.reads_counters for kind in campaign.passes)
    return metrics.resolve(campaign, tools[Role.COUNTERS], chip) if counts else {}


def possible_passes(campaign: Campaign) -> list[PassSet]:
    """Every way in which some node of a cluster might complete a point."""
    if campaign.profiler != AUTO:
        tools = named_tools(campaign.profiler)
        return [PassSet(None, passes_for(campaign, tools, _native_metrics(campaign, tools, None)))]
    found = []
    for pair in itertools.product(*([each for each in PROFILERS.values() if role in each.roles] for role in Role)):
        tools = dict(zip(Role, pair, strict=True))
        try:
            found.append(PassSet(None, passes_for(campaign, tools, _native_metrics(campaign, tools, None))))
        except SweeperError:  # this one lacks a metric
            continue
    return [*found, PassSet(CPU, passes_for(campaign, {}, ()))]


def arch_for(campaign: Campaign, gpus: Sequence[Gpu]) -> str:
    return campaign.arch or (gpus[0].arch if gpus else DEFAULT_ARCH)


def _runs_on_host(specs: BuildSpecs, gpus: Sequence[Gpu], notes: list[str], *, strict: bool) -> bool:
    campaign = specs.campaign
    missing = [name for name, path in specs.tools(campaign.build).items() if not path] if campaign.build else []
    on_host = False
    if campaign.host_build and campaign.launches:
        no_gpu = not gpus and not (named_tools(campaign.profiler) and ask_driver())
        on_host = bool(no_gpu or missing or not campaign.build)
        if gpus and missing:
            hint = INSTALL_HINTS.get(missing[0], "")
            notes.append(f"{missing[0]} was not found, so the program runs on the host. {hint}")
        if on_host:
            missing = [name for name, path in specs.tools(campaign.host_build).items() if not path]
    if missing and strict:
        raise SweeperError(f"build: '{missing[0]}' was not found. {INSTALL_HINTS.get(missing[0], 'Put it on PATH.')}")
    return on_host


def _workers(campaign: Campaign, gpus: Sequence[Gpu], notes: list[str]) -> tuple[tuple[Gpu, ...], ...]:
    alike, each = [gpu for gpu in gpus if gpu.model == gpus[0].model], campaign.gpus
    if len(alike) < len(gpus):
        notes.append(f"Only the {gpus[0].model} is used. Choose another model with CUDA_VISIBLE_DEVICES.")
    if len(alike) < each:
        raise SweeperError(
            f"gpus: a launch needs {each}, and this machine shows {counted(len(alike), alike[0].model)}."
        )
    if "CUDA_VISIBLE_DEVICES" in campaign.env:
        raise SweeperError(
            "env: sweeper sets CUDA_VISIBLE_DEVICES for each launch. Set it before sweeper starts instead."
        )
    return tuple(tuple(alike[at : at + each]) for at in range(0, len(alike) - each + 1, each))


def _choose_tools(gpu: Gpu, ruled_out: RuledOut, notes: list[str]) -> tuple[Tools, bool]:
    """For `auto`; and whether the counters are out of reach, so that their pass must stay pending."""
    tools = {}
    for role in Role:
        usable = (each for each in suitable(role, gpu.capability) if (each.name, role) not in ruled_out and each.find())
        if profiler := next(usable, None):
            tools[role] = profiler
    if blocked := Role.COUNTERS not in tools:
        counters = suitable(Role.COUNTERS, gpu.capability)
        tools[Role.COUNTERS] = counter = next((each for each in counters if each.find()), counters[-1])
        if not counter.find():
            notes.append(f"{counter.name} was not found, so the metrics pass stays pending. {counter.install_hint}")
    if Role.TIMES not in tools:
        notes.append("No profiler can time kernels here, so times are the whole process's.")
    return tools, blocked


def choose_setup(specs: BuildSpecs, gpus: Sequence[Gpu], ruled_out: RuledOut = (), *, strict: bool = True) -> Setup:
    """Unless `strict`, tools may be missing."""
    campaign, notes = specs.campaign, list[str]()
    tools, no_counters = named_tools(campaign.profiler), False
    on_host = _runs_on_host(specs, gpus, notes, strict=strict)
    workers = _workers(campaign, gpus, notes) if gpus and not on_host else ((),)
    gpu = workers[0][0] if workers[0] else None
    if campaign.profiler == AUTO and campaign.launches and gpu:
        tools, no_counters = _choose_tools(gpu, ruled_out, notes)
    elif campaign.profiler == AUTO and campaign.launches and not notes:
        notes.append(
            "No GPU was found, so the program runs on the host (cpu) with no profiler, and times are wall times."
        )

    native = _native_metrics(
        campaign, tools, getattr(known_architecture(gpu.arch if gpu else specs.arch), "chip", None)
    )
    if not (passes := passes_for(campaign, tools, native)):
        asked = ", ".join(kind.name for kind in campaign.passes)
        raise SweeperError(f"passes: none of [{asked}] can run with no profiler. Add summary.")
    blocked = frozenset(each.kind for each in passes if each.kind.reads_counters and no_counters)
    paths = {}
    for profiler in (tools[each.kind.tool] for each in passes if each.kind.tool and each.kind not in blocked):
        if not profiler.find() and strict:
            raise SweeperError(f"profiler: {profiler.name} was not found. {profiler.install_hint}")
        paths[profiler.name] = profiler.find() or profiler.name
    device = gpu.model if gpu else None if tools else CPU
    return Setup(device, specs.arch, workers, on_host, tuple(passes), blocked, paths, native, tuple(notes))
