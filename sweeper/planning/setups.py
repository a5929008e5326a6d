"""Chooses how a machine will measure a campaign: on which devices, with which profilers, in which passes."""

import itertools
from collections.abc import Callable, Collection, Sequence

from sweeper.config.schema import Campaign
from sweeper.config.secrets import Secrets
from sweeper.errors import SweeperError, counted
from sweeper.gpu import health
from sweeper.gpu.architectures import DEFAULT_ARCH, known_architecture
from sweeper.gpu.devices import Gpu, ask_driver
from sweeper.gpu.toolkit import INSTALL_HINTS
from sweeper.measure.setup import Setup, spans_nodes
from sweeper.model import CPU
from sweeper.passes import Role
from sweeper.planning import metrics
from sweeper.planning.build_specs import missing_tools
from sweeper.planning.launch_specs import LaunchSpecs
from sweeper.planning.pass_specs import pass_specs, passes_for, static_spec
from sweeper.planning.tools import (
    AUTO,
    Experience,
    Tools,
    choose_tools,
    is_parallel,
    named_tools,
    usable,
    withholds_counters,
)
from sweeper.profilers import PROFILERS
from sweeper.store.runs import PassSet


def secrets_of(campaign: Campaign) -> Secrets:
    """Return the fixed text of each hidden value, between its placeholders if it has any."""
    values = []
    for name in campaign.hidden:
        template = campaign.env[name]
        parts = [part for part in template.parts if isinstance(part, str)] if template.names else [template.render({})]
        values += [(name, part) for part in parts]
    return Secrets.among(values)


def _native_metrics(campaign: Campaign, tools: Tools, chip: str | None, past: Experience) -> dict[str, tuple[str, ...]]:
    if Role.COUNTERS not in tools or not any(kind.reads_counters for kind in campaign.passes):
        return {}
    return metrics.resolve(campaign, tools[Role.COUNTERS], chip, past.lacking, past.inaccessible)


def possible_passes(campaign: Campaign) -> list[PassSet]:
    """Return every way in which some node of a cluster might complete a point."""
    return _pass_sets(campaign, lambda tools: _native_metrics(campaign, tools, None, Experience()))


def passes_elsewhere(campaign: Campaign) -> list[PassSet]:
    """Return every way in which another machine may have measured a point, whichever metrics it has."""
    return _pass_sets(campaign, lambda _: metrics.requested(campaign))


def _pass_sets(campaign: Campaign, metrics_by: Callable[[Tools], Collection[str]]) -> list[PassSet]:
    if campaign.profiler != AUTO:
        tools = named_tools(campaign.profiler)
        return [PassSet(None, passes_for(campaign, tools, metrics_by(tools)))]
    pass_sets = []
    for pair in itertools.product(*([tool for tool in PROFILERS.values() if role in tool.roles] for role in Role)):
        tools = dict(zip(Role, pair, strict=True))
        if withholds_counters(campaign):
            del tools[Role.COUNTERS]
        try:
            pass_sets.append(PassSet(None, passes_for(campaign, tools, metrics_by(tools))))
        except SweeperError:  # this one lacks a metric
            continue
    return [*pass_sets, PassSet(CPU, passes_for(campaign, {}, ()))]


def arch_for(campaign: Campaign, gpus: Sequence[Gpu]) -> str:
    return campaign.arch or (gpus[0].arch if gpus else DEFAULT_ARCH)


def _runs_on_host(campaign: Campaign, gpus: Sequence[Gpu], notes: list[str], *, strict: bool) -> bool:
    missing = missing_tools(campaign.build) if campaign.build else []
    on_host = False
    if campaign.host_build and campaign.launches:
        no_gpu = not gpus and not (named_tools(campaign.profiler) and ask_driver())
        on_host = bool(no_gpu or missing or not campaign.build)
        if gpus and missing:
            hint = INSTALL_HINTS.get(missing[0], "")
            notes.append(f"{missing[0]} was not found, so the program runs on the host. {hint}")
        if on_host:
            missing = missing_tools(campaign.host_build)
    if missing and strict:
        raise SweeperError(f"build: '{missing[0]}' was not found. {INSTALL_HINTS.get(missing[0], 'Put it on PATH.')}")
    return on_host


def _workers(campaign: Campaign, gpus: Sequence[Gpu], notes: list[str]) -> tuple[tuple[Gpu, ...], ...]:
    alike = [gpu for gpu in gpus if gpu.model == gpus[0].model]
    needed = campaign.task_gpus or campaign.most_gpus
    if len(alike) < len(gpus):
        notes.append(f"Only the {gpus[0].model} is used. Choose another model with CUDA_VISIBLE_DEVICES.")
    if spans_nodes() and is_parallel(campaign):
        return (tuple(alike),)
    if len(alike) < needed:
        raise SweeperError(
            f"gpus: a launch needs {needed}, and this machine shows {counted(len(alike), alike[0].model)}."
        )
    if "CUDA_VISIBLE_DEVICES" in campaign.env:
        raise SweeperError(
            "env: sweeper sets CUDA_VISIBLE_DEVICES for each launch. Set it before sweeper starts instead."
        )
    return tuple(tuple(alike[first : first + needed]) for first in range(0, len(alike) - needed + 1, needed))


def choose_setup(specs: LaunchSpecs, gpus: Sequence[Gpu], past: Experience, *, strict: bool = True) -> Setup:
    """Unless `strict`, tools may be missing."""
    campaign = specs.campaign
    notes: list[str] = []
    tools = named_tools(campaign.profiler)
    out_of_reach: list[Role] = []
    unfit = [profiler.name for profiler in tools.values() if not profiler.tells_parts]
    if campaign.function and unfit:
        raise SweeperError(
            f"profiler: {unfit[0]} cannot tell a function's points apart. Use auto, or a script and command."
        )
    on_host = _runs_on_host(campaign, gpus, notes, strict=strict)
    workers = _workers(campaign, gpus, notes) if gpus and not on_host else ((),)
    gpu = workers[0][0] if workers[0] else None
    if gpu and campaign.launches:
        notes += health.caveats(list(itertools.chain(*workers)))
    if campaign.profiler == AUTO and campaign.launches and gpu:
        tools, out_of_reach = choose_tools(campaign, gpu.model, gpu.capability, past, notes)
    elif campaign.profiler == AUTO and campaign.launches and not notes:
        notes.append(
            "No GPU was found, so the program runs on the host (cpu) with no profiler, and times are wall times."
        )

    chip = getattr(known_architecture(gpu.arch if gpu else specs.arch), "chip", None)
    native = _native_metrics(campaign, tools, chip, past)
    passes = passes_for(campaign, tools, native)
    if not passes:
        asked = ", ".join(kind.name for kind in campaign.passes)
        raise SweeperError(f"passes: none of [{asked}] can run with no profiler. Add summary.")
    blocked = frozenset(pass_.kind for pass_ in passes if pass_.kind.tool in out_of_reach)
    paths = {}
    for profiler in (tools[pass_.kind.tool] for pass_ in passes if pass_.kind.tool and pass_.kind not in blocked):
        if not profiler.find() and strict:
            raise SweeperError(f"profiler: {profiler.name} was not found. {profiler.install_hint}")
        paths[profiler.name] = profiler.find() or profiler.name
    device_without_gpu = None if tools else CPU
    helps = {name: PROFILERS[name].help_of(path) for name, path in paths.items()}
    timers = usable(campaign, Role.TIMES, gpu.model, gpu.capability, past) if gpu and campaign.profiler == AUTO else []
    return Setup(
        name=campaign.name,
        folders=specs.folders,
        programs=specs.programs,
        secrets=secrets_of(campaign),
        timeout=campaign.timeout,
        device=gpu.model if gpu else device_without_gpu,
        arch=specs.arch,
        workers=workers,
        on_host=on_host,
        compiles_for_gpu=bool(campaign.build and not missing_tools(campaign.build)),
        passes=tuple(passes),
        specs=pass_specs(campaign, [pass_.kind for pass_ in passes], tools),
        static=static_spec(campaign),
        blocked=blocked,
        tools=paths,
        helps=helps,
        native_metrics=native,
        optional_metrics={metric for metric in native if metrics.is_optional(campaign, metric)},
        notes=tuple(notes),
        has_other_timer=len(timers) > 1,
    )
