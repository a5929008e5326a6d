"""This module chooses which profiler times the kernels, and which reads the counters."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sweeper.config.schema import AUTO, Campaign
from sweeper.errors import SweeperError, did_you_mean
from sweeper.gpu.devices import Gpu
from sweeper.launchers import is_launcher
from sweeper.model import NO_PROFILER
from sweeper.passes import METRICS, SUMMARY, Role
from sweeper.planning import metrics
from sweeper.planning.tool_finder import ToolFinder
from sweeper.profilers import PAIRS, PROFILERS, only_takes_times
from sweeper.profilers.running import Profiler
from sweeper.text.display import listed

Tools = dict[Role, Profiler]

# A user who has set one of these keys has thought about counters, and so gets them even for a parallel launch.
_KEYS_THAT_LIST_METRICS = ("metrics", "optional_metrics")
_KEYS_THAT_IMPLY_COUNTERS = ("passes", "keep_reports")
_COUNTERS_IN_NOTE = 4  # by judgement, so that the note stays one line


@dataclass(frozen=True)
class Experience:
    """This holds what the store and this run's own launches have shown of the profilers on this machine."""

    used: Mapping[tuple[str, Role], str] = field(default_factory=dict)  # by device and role, for the stored results
    ruled_out: set[tuple[str, Role]] = field(default_factory=set)  # a profiler, and what it cannot do here
    lacking: set[str] = field(default_factory=set)  # metrics that the GPU does not have, by the profiler's names
    inaccessible: set[str] = field(default_factory=set)  # metrics that it has, but that may not be read


@dataclass(frozen=True)
class ToolChoice:
    """A choice of tools says which profiler has each role, and what the user should be told about that."""

    tools: Tools
    blocked_roles: tuple[Role, ...] = ()  # their profiler cannot work here, so their passes stay pending
    notes: tuple[str, ...] = ()


def chooses_profiler(campaign: Campaign) -> bool:
    """Return whether sweeper chooses the profilers. A service's client gets none unless the user names one."""
    return campaign.profiler == AUTO and campaign.may_have_profiler


def suitable(role: Role, capability: tuple[int, int]) -> list[Profiler]:
    """Return the profilers that `auto` would use on a GPU of this compute capability, the best first."""
    able = [
        profiler for profiler in PROFILERS.values() if role in profiler.roles and profiler.preference(role, capability)
    ]
    return sorted(able, key=lambda profiler: -profiler.preference(role, capability))


def named_tools(name: str) -> Tools:
    """Return the profilers that a value of the key `profiler` names. `auto` and `none` name none."""
    if name in PAIRS:
        return {role: PROFILERS[member] for role, member in zip(Role, PAIRS[name], strict=True)}
    choices = [AUTO, *(profiler.name for profiler in PROFILERS.values()), *PAIRS, NO_PROFILER]
    if name not in choices:
        raise SweeperError(f"profiler: '{name}' is not a profiler.{did_you_mean(name, choices)}")
    if name not in PROFILERS:
        return {}
    return dict.fromkeys(PROFILERS[name].roles, PROFILERS[name])


def is_parallel(campaign: Campaign) -> bool:
    """Return whether a launch has several GPUs or ranks, whose kernels may wait for each other."""
    if campaign.most_gpus > 1:
        return True
    words = [word.text for word in (*campaign.prefix.words, campaign.command.words[0])]
    has_launcher = any(map(is_launcher, words))
    line = f" {' '.join(words)} "
    has_one_rank = " -n 1 " in line or " -np 1 " in line
    return has_launcher and not has_one_rank


def withholds_counters(campaign: Campaign) -> bool:
    """Return whether `auto` leaves the counters out. Reading them runs one kernel at a time, which can hang ranks."""
    return is_parallel(campaign) and not _asks_for_counters(campaign)


def _asks_for_counters(campaign: Campaign) -> bool:
    """Return whether the user wants counters. The one metric that every campaign has by default is no request."""
    if any(campaign.resolved.get(key) for key in _KEYS_THAT_IMPLY_COUNTERS):
        return True
    return bool(campaign.profiler_args.get(METRICS.name)) or _names_metrics(campaign)


def _names_metrics(campaign: Campaign) -> bool:
    """Return whether the user has listed metrics, or has used a counter in an objective or an expression."""
    if any(campaign.resolved.get(key) for key in _KEYS_THAT_LIST_METRICS):
        return True
    counters = metrics.requested(campaign)
    return len(counters) > 1 or not campaign.objective_needs.isdisjoint(counters)


def notes_on_unread_counters(campaign: Campaign) -> list[str]:
    """Return what to tell a user who has named both counters and a tool that reads none."""
    is_only_timer = campaign.profiler in PROFILERS and only_takes_times(campaign.profiler)
    is_unprofiled_client = campaign.profiler == AUTO and bool(campaign.service)
    if not (is_only_timer or is_unprofiled_client) or METRICS not in campaign.passes or not _names_metrics(campaign):
        return []
    counters = listed(list(metrics.requested(campaign)), _COUNTERS_IN_NOTE, separator=", ")
    if not counters:
        return []
    if is_unprofiled_client:
        return [
            f"A service's client is not profiled unless you name a profiler, so these are not collected: {counters}."
        ]
    remedy = "Name a profiler that does, such as ncu." if campaign.service else "Use profiler=auto."
    return [f"{campaign.profiler} reads no counters, so these are not collected: {counters}. {remedy}"]


def _suitable_for(campaign: Campaign, role: Role, gpu: Gpu) -> list[Profiler]:
    """Return the profilers that suit both the GPU and the campaign, installed or not, the best first."""
    profilers = suitable(role, gpu.capability)
    if campaign.function:  # many of its points share one process
        return [profiler for profiler in profilers if profiler.tells_parts]
    return profilers


def usable(campaign: Campaign, role: Role, gpu: Gpu, experience: Experience, finder: ToolFinder) -> list[Profiler]:
    """Return the installed profilers that `auto` may use for a role, the best first.

    The one that made the stored results comes before all others, so that a store resumes.
    """
    used_before = experience.used.get((gpu.model, role))
    profilers = [
        profiler
        for profiler in _suitable_for(campaign, role, gpu)
        if (profiler.name, role) not in experience.ruled_out and finder.find(profiler.installation)
    ]
    if role is Role.TIMES and is_parallel(campaign):
        profilers = [profiler for profiler in profilers if not profiler.serialises or profiler.name == used_before]
    if role is Role.TIMES and campaign.profiler_args.get(SUMMARY.name):
        # Options for the summary are taken to be for the tool that reads the counters too, if that one can time.
        profilers.sort(key=lambda profiler: Role.COUNTERS not in profiler.roles)
    return sorted(profilers, key=lambda profiler: profiler.name != used_before)


def choose_tools(campaign: Campaign, gpu: Gpu, experience: Experience, finder: ToolFinder) -> ToolChoice:
    """Return the profilers that `auto` stands for on a GPU."""
    timer = _choose_timer(campaign, gpu, experience, finder)
    counter = _choose_counter(campaign, gpu, experience, finder)
    return ToolChoice(
        tools=timer.tools | counter.tools,
        blocked_roles=counter.blocked_roles,
        notes=timer.notes + counter.notes,
    )


def _choose_timer(campaign: Campaign, gpu: Gpu, experience: Experience, finder: ToolFinder) -> ToolChoice:
    notes = []
    for timer in usable(campaign, Role.TIMES, gpu, experience, finder):
        try:
            finder.prepare(timer.installation)
        except SweeperError as error:
            notes.append(str(error))
            experience.ruled_out.add((timer.name, Role.TIMES))
        else:
            return ToolChoice({Role.TIMES: timer}, notes=tuple(notes))
    reason = " without running them one at a time; name profiler=ncu to allow that" if is_parallel(campaign) else ""
    notes.append(f"No profiler can time kernels here{reason}. Times are the whole process's.")
    return ToolChoice({}, notes=tuple(notes))


def _choose_counter(campaign: Campaign, gpu: Gpu, experience: Experience, finder: ToolFinder) -> ToolChoice:
    if withholds_counters(campaign) and (gpu.model, Role.COUNTERS) not in experience.used:
        note = (
            "Counters are not read, since that runs one kernel at a time, which can hang a launch on several GPUs or "
            "ranks. To have them, name the metrics, and choose kernels that do not communicate."
        )
        return ToolChoice({}, notes=(note,))

    candidates = _suitable_for(campaign, Role.COUNTERS, gpu)
    if campaign.function and not candidates:
        return ToolChoice({}, notes=("No profiler can read this GPU's counters for a function.",))
    counters = usable(campaign, Role.COUNTERS, gpu, experience, finder)
    if counters:
        return ToolChoice({Role.COUNTERS: counters[0]})

    # None works here. The pass is still planned, with a profiler that could run it, so that it stays pending.
    installed = [profiler for profiler in candidates if finder.find(profiler.installation)]
    if installed:
        return ToolChoice({Role.COUNTERS: installed[0]}, blocked_roles=(Role.COUNTERS,))
    missing = candidates[-1]
    note = f"{missing.name} was not found, so the metrics pass stays pending. {finder.hint(missing.installation)}"
    return ToolChoice({Role.COUNTERS: missing}, blocked_roles=(Role.COUNTERS,), notes=(note,))
