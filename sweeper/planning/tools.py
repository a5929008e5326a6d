"""Which profiler times the kernels, and which reads the counters."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sweeper.config.schema import Campaign
from sweeper.errors import SweeperError, did_you_mean
from sweeper.model import LAUNCHERS, NO_PROFILER
from sweeper.passes import SUMMARY, Role
from sweeper.planning import metrics
from sweeper.profilers import PAIRS, PROFILERS
from sweeper.profilers.base import Profiler

AUTO = "auto"
Tools = dict[Role, Profiler]


@dataclass(frozen=True)
class Experience:
    """What the store and this run's own launches have shown of the profilers on this machine."""

    used: Mapping[tuple[str, Role], str] = field(default_factory=dict)  # by device and role, for the stored results
    ruled_out: set[tuple[str, Role]] = field(default_factory=set)  # a profiler, and what it cannot do here
    lacking: set[str] = field(default_factory=set)  # metrics that the GPU does not have, by the profiler's names
    inaccessible: set[str] = field(default_factory=set)  # and those that it has, but may not be read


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


def is_parallel(campaign: Campaign) -> bool:
    """Whether a launch has several GPUs or ranks, whose kernels may wait for each other."""
    words = [word.text for word in (*campaign.prefix.words, campaign.command.words[0])]
    one_rank = any(f" {option} 1 " in f" {' '.join(words)} " for option in ("-n", "-np"))
    return campaign.most_gpus > 1 or (
        not one_rank and any(Path(word).name.partition(".")[0] in LAUNCHERS for word in words)
    )


def withholds_counters(campaign: Campaign) -> bool:
    """Counting runs one kernel at a time, which hangs a parallel launch. The default metric alone is no request."""
    written = any(campaign.resolved.get(key) for key in ("passes", "metrics", "optional_metrics", "keep_reports"))
    needed = campaign.objective_needs & metrics.requested(campaign).keys() or len(metrics.requested(campaign)) > 1
    return is_parallel(campaign) and not (written or needed or campaign.profiler_args.get("metrics"))


def usable(campaign: Campaign, role: Role, model: str, capability: tuple[int, int], past: Experience) -> list[Profiler]:
    """For `auto`, the best first. The one that made the stored results comes before all, so that a store resumes."""
    before = past.used.get((model, role))
    found = [each for each in suitable(role, capability) if (each.name, role) not in past.ruled_out and each.find()]
    found = [each for each in found if each.tells_parts or not campaign.function]
    if role is Role.TIMES and is_parallel(campaign):
        found = [each for each in found if not each.serialises or each.name == before]
    own_options = role is Role.TIMES and campaign.profiler_args.get(SUMMARY.name)
    # Options for the summary are taken to be for the tool that reads the counters too, if that one can time.
    return sorted(found, key=lambda each: (each.name != before, bool(own_options) and Role.COUNTERS not in each.roles))


def choose_tools(
    campaign: Campaign, model: str, capability: tuple[int, int], past: Experience, notes: list[str]
) -> tuple[Tools, list[Role]]:
    """For `auto`; and the roles that are out of reach, whose passes must stay pending."""
    tools = {role: found[0] for role in Role if (found := usable(campaign, role, model, capability, past))}
    if Role.TIMES not in tools:
        why = " without running them one at a time; name profiler=ncu to allow that" if is_parallel(campaign) else ""
        notes.append(f"No profiler can time kernels here{why}. Times are the whole process's.")
    if withholds_counters(campaign) and (model, Role.COUNTERS) not in past.used:
        tools.pop(Role.COUNTERS, None)
        notes.append(
            "Counters are not read, since that runs one kernel at a time, which can hang a launch on several GPUs or "
            "ranks. To have them, name the metrics, and choose kernels that do not communicate."
        )
    elif campaign.function and not any(each.tells_parts for each in suitable(Role.COUNTERS, capability)):
        notes.append("No profiler can read this GPU's counters for a function.")
    elif Role.COUNTERS not in tools:
        counters = [each for each in suitable(Role.COUNTERS, capability) if each.tells_parts or not campaign.function]
        tools[Role.COUNTERS] = counter = next((each for each in counters if each.find()), counters[-1])
        if not counter.find():
            notes.append(f"{counter.name} was not found, so the metrics pass stays pending. {counter.install_hint}")
        return tools, [Role.COUNTERS]
    return tools, []
