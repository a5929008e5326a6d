"""This module chooses the devices, the profilers and the passes with which a machine will measure a campaign."""

import itertools
from collections.abc import Callable, Collection, Sequence

from sweeper.config.readers import Function
from sweeper.config.schema import Campaign
from sweeper.errors import SweeperError, counted
from sweeper.gpu import health
from sweeper.gpu.architectures import DEFAULT_ARCH, capability_of, known_architecture
from sweeper.gpu.devices import Gpu, ask_driver
from sweeper.gpu.toolkit import INSTALL_HINTS
from sweeper.measure.setup import Setup, spans_nodes
from sweeper.model import CPU, Pass
from sweeper.passes import Role
from sweeper.planning import containers, metrics
from sweeper.planning.build_specs import missing_tools
from sweeper.planning.hidden_values import secrets_of
from sweeper.planning.launch_specs import LaunchSpecs
from sweeper.planning.pass_specs import pass_specs, passes_for, static_spec
from sweeper.planning.profiler_choice import (
    Experience,
    ToolChoice,
    Tools,
    choose_tools,
    chooses_profiler,
    is_parallel,
    named_tools,
    notes_on_unread_counters,
    usable,
    withholds_counters,
)
from sweeper.planning.profiler_range import require_passes_within_range
from sweeper.planning.service_specs import has_free_port, service_names
from sweeper.planning.tool_finder import ToolFinder
from sweeper.process.container.container import Container
from sweeper.profilers import PROFILERS, compute_sanitizer
from sweeper.profilers.installation import Installation
from sweeper.store.runs import PassSet

Workers = tuple[tuple[Gpu, ...], ...]  # the GPUs of each worker

_ONE_WORKER_WITHOUT_GPU: Workers = ((),)
_SANITIZER = Installation(
    compute_sanitizer.PROGRAM,
    hint=compute_sanitizer.INSTALL_HINT,
    behind_script=[f"../{compute_sanitizer.PROGRAM}/{compute_sanitizer.PROGRAM}"],
)


def arch_for(campaign: Campaign, gpus: Sequence[Gpu]) -> str:
    """Return the architecture to build for: the campaign's own, or else the first GPU's, or else the default."""
    if campaign.arch:
        return campaign.arch
    return gpus[0].arch if gpus else DEFAULT_ARCH


# ---- This machine ----


def choose_setup(specs: LaunchSpecs, gpus: Sequence[Gpu], experience: Experience, *, strict: bool = True) -> Setup:
    """Return how a machine with these GPUs measures the campaign. With `strict` false, tools may be missing."""
    campaign = specs.campaign
    container = specs.container
    finder = specs.tools
    notes: list[str] = []  # for the user; the steps below add to them
    choice = ToolChoice(named_tools(campaign.profiler))
    _require_tools_for_function(campaign, choice.tools)

    on_host = _runs_on_host(campaign, container, gpus, notes)
    if strict:
        _require_build_tools(campaign, container, on_host=on_host)
    workers = _workers(campaign, gpus, notes) if gpus and not on_host else _ONE_WORKER_WITHOUT_GPU
    gpu = workers[0][0] if workers[0] else None
    if gpu and campaign.launches:
        notes += health.caveats(list(itertools.chain(*workers)))
    if strict and gpu and campaign.launches:
        _require_arch_of_gpu_for_static(campaign, gpu)

    if chooses_profiler(campaign) and campaign.launches:
        if gpu:
            choice = choose_tools(campaign, gpu, experience, finder)
            notes += choice.notes
        elif not notes:  # no other note has said why it runs on the host
            notes.append(
                "No GPU was found, so the program runs on the host (cpu) with no profiler, and times are wall times."
            )

    notes += notes_on_unread_counters(campaign)
    native_metrics = _native_metrics(campaign, choice.tools, _chip_of(gpu.arch if gpu else specs.arch), experience)
    passes = passes_for(campaign, choice.tools, native_metrics)
    if all(pass_.kind.sanitizes for pass_ in passes):
        asked = ", ".join(kind.name for kind in campaign.passes)
        tools = " and ".join(dict.fromkeys(profiler.name for profiler in choice.tools.values())) or "no profiler"
        raise SweeperError(f"passes: none of [{asked}] can run with {tools}. Add summary.")
    if strict:
        require_passes_within_range(campaign, passes)
    if strict and container:
        containers.require_fit(campaign, container, passes)
    if container and container.survey.skips_entrypoint:
        notes.append("The image's entrypoint does not run the command that it is given, so it is left out.")
    paths = _profiler_paths(passes, choice, finder, strict=strict)

    return Setup(
        name=campaign.name,
        folders=specs.folders,
        programs=specs.programs,
        secrets=secrets_of(campaign),
        timeout=campaign.timeout,
        device=_device(gpu, choice.tools),
        arch=specs.arch,
        workers=workers,
        on_host=on_host,
        compiles_for_gpu=bool(campaign.build and not missing_tools(campaign.build, container)),
        passes=tuple(passes),
        specs=pass_specs(campaign, [pass_.kind for pass_ in passes], choice.tools),
        static=static_spec(campaign),
        static_function=_static_function(campaign),
        blocked=frozenset(pass_.kind for pass_ in passes if pass_.kind.tool in choice.blocked_roles),
        tools=paths,
        sanitizer=_sanitizer_path(finder, strict=strict) if campaign.sanitize else "",
        helps={name: finder.help_of(PROFILERS[name].installation, path) for name, path in paths.items()},
        native_metrics=native_metrics,
        optional_metrics={metric for metric in native_metrics if metrics.is_optional(campaign, metric)},
        notes=tuple(notes),
        has_other_timer=_has_other_timer(campaign, gpu, experience, finder),
        service_timeout=campaign.service.timeout if campaign.service else None,
        service_names=service_names(campaign),
        container=container,
    )


def _static_function(campaign: Campaign) -> Function | None:
    if not campaign.static:
        return None
    return Function(file=str(campaign.root / campaign.static.file), name=campaign.static.name)


def _require_arch_of_gpu_for_static(campaign: Campaign, gpu: Gpu) -> None:
    """Raise if the static function would judge other kernels than the launches get. A JIT compiles for its own GPU."""
    if campaign.static and campaign.arch and capability_of(campaign.arch) != capability_of(gpu.arch):
        raise SweeperError(
            f"static would compile for arch {campaign.arch}, but the launches for this GPU, which is {gpu.arch}. "
            f"Remove arch to measure here, or add passes=[static] to study {campaign.arch}."
        )


def _require_tools_for_function(campaign: Campaign, tools: Tools) -> None:
    """Raise if a function, whose points share a process, is to be measured by a profiler that cannot separate them."""
    unfit = [profiler.name for profiler in tools.values() if not profiler.tells_parts]
    if campaign.function and unfit:
        raise SweeperError(
            f"profiler: {unfit[0]} cannot tell a function's points apart. Use auto, or a script and command."
        )


def _runs_on_host(campaign: Campaign, container: Container | None, gpus: Sequence[Gpu], notes: list[str]) -> bool:
    """Return whether `host_build` is used in place of `build`, for lack of that, of its compiler or of a GPU."""
    if not campaign.host_build or not campaign.launches:
        return False
    if not campaign.build:
        return True
    missing = missing_tools(campaign.build, container)
    if missing:
        if gpus:
            hint = INSTALL_HINTS.get(missing[0], "")
            notes.append(f"{missing[0]} was not found, so the program runs on the host (cpu). {hint}")
        return True
    if gpus:
        return False
    # A profiler that the user has named is trusted to find a GPU, as long as the driver tells of one.
    return not (named_tools(campaign.profiler) and ask_driver())


def _require_build_tools(campaign: Campaign, container: Container | None, *, on_host: bool) -> None:
    build = campaign.host_build if on_host else campaign.build
    missing = missing_tools(build, container) if build else []
    if missing and container:
        raise SweeperError(f"build: '{missing[0]}' is not in the image. Use one that has it, such as a devel image.")
    if missing:
        raise SweeperError(f"build: '{missing[0]}' was not found. {INSTALL_HINTS.get(missing[0], 'Put it on PATH.')}")


def _workers(campaign: Campaign, gpus: Sequence[Gpu], notes: list[str]) -> Workers:
    """Share out the GPUs of the first one's model, so that each worker has as many as a launch may need."""
    model = gpus[0].model
    alike = [gpu for gpu in gpus if gpu.model == model]
    needed = campaign.task_gpus or campaign.most_gpus
    if len(alike) < len(gpus):
        notes.append(f"Only the {model} is used. Choose another model with CUDA_VISIBLE_DEVICES.")
    if spans_nodes() and is_parallel(campaign):  # the launch has the whole job, and its other GPUs are on other nodes
        return (tuple(alike),)

    if len(alike) < needed:
        raise SweeperError(f"gpus: a launch needs {needed}, and this machine shows {counted(len(alike), model)}.")
    if "CUDA_VISIBLE_DEVICES" in campaign.env:
        raise SweeperError(
            "env: sweeper sets CUDA_VISIBLE_DEVICES for each launch. Set it before sweeper starts instead."
        )
    workers = tuple(tuple(alike[first : first + needed]) for first in range(0, len(alike) - needed + 1, needed))
    if len(workers) > 1 and campaign.service and not has_free_port(campaign):
        notes.append("One worker is used, since two services might take the same port. Give them {port}, a free one.")
        return workers[:1]
    return workers


def _chip_of(arch: str) -> str | None:
    architecture = known_architecture(arch)
    return architecture.chip if architecture else None


def _native_metrics(
    campaign: Campaign, tools: Tools, chip: str | None, experience: Experience
) -> dict[str, tuple[str, ...]]:
    """Return the profiler's own names for each counter that is to be read."""
    if Role.COUNTERS not in tools or not any(kind.reads_counters for kind in campaign.passes):
        return {}
    return metrics.resolve(campaign, tools[Role.COUNTERS], chip, experience.lacking, experience.inaccessible)


def _profiler_paths(passes: Sequence[Pass], choice: ToolChoice, finder: ToolFinder, *, strict: bool) -> dict[str, str]:
    """Return the path of each profiler that will be started, by its name. A missing one's name stands for its path."""
    paths = {}
    for pass_ in passes:
        role = pass_.kind.tool
        if not role or role in choice.blocked_roles:
            continue
        profiler = choice.tools[role]
        path = finder.find(profiler.installation)
        if not path and strict:
            raise SweeperError(f"profiler: {profiler.name} was not found. {finder.hint(profiler.installation)}")
        if strict:
            finder.prepare(profiler.installation)
        paths[profiler.name] = path or profiler.name
    return paths


def _sanitizer_path(finder: ToolFinder, *, strict: bool) -> str:
    path = finder.find(_SANITIZER)
    if not path and strict:
        raise SweeperError(f"sanitize: {compute_sanitizer.PROGRAM} was not found. {finder.hint(_SANITIZER)}")
    return path or compute_sanitizer.PROGRAM


def _device(gpu: Gpu | None, tools: Tools) -> str | None:
    """Return the device that results are stored under, or None if only the profiler will be able to tell."""
    if gpu:
        return gpu.model
    return None if tools else CPU


def _has_other_timer(campaign: Campaign, gpu: Gpu | None, experience: Experience, finder: ToolFinder) -> bool:
    """Return whether `auto` has a second way to take times, should its first profiler see no kernels."""
    if not gpu or not chooses_profiler(campaign):
        return False
    timers = usable(campaign, Role.TIMES, gpu, experience, finder)
    return len(timers) > 1 or any(timer.yields_to_wall_time for timer in timers)


# ---- Other machines ----


def possible_passes(campaign: Campaign) -> list[PassSet]:
    """Return every way in which some node of a cluster might complete a point."""
    return _pass_sets(campaign, lambda tools: _native_metrics(campaign, tools, None, Experience()))


def passes_elsewhere(campaign: Campaign) -> list[PassSet]:
    """Return every way in which another machine may have measured a point, whichever metrics it has."""
    return _pass_sets(campaign, lambda _: metrics.requested(campaign))


def _pass_sets(campaign: Campaign, counters_of: Callable[[Tools], Collection[str]]) -> list[PassSet]:
    """Return the passes under each choice of profilers that the campaign allows, on any device."""
    if not chooses_profiler(campaign):
        tools = named_tools(campaign.profiler)
        return [PassSet(None, passes_for(campaign, tools, counters_of(tools)))]

    timers = [profiler for profiler in PROFILERS.values() if Role.TIMES in profiler.roles]
    counters = [profiler for profiler in PROFILERS.values() if Role.COUNTERS in profiler.roles]
    pass_sets = []
    for timer, counter in itertools.product(timers, counters):
        tools = {Role.TIMES: timer}
        if not withholds_counters(campaign):
            tools[Role.COUNTERS] = counter
        try:
            pass_sets.append(PassSet(None, passes_for(campaign, tools, counters_of(tools))))
        except SweeperError:  # this profiler lacks a metric
            continue
    without_gpu = PassSet(CPU, passes_for(campaign, {}, ()))
    return [*pass_sets, without_gpu]
