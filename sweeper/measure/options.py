"""The passes that a campaign needs from given profilers, and the options that tell their results from others."""

import json
from collections.abc import Collection, Sequence
from typing import Any

from sweeper.config.schema import Campaign
from sweeper.measure.tools import Tools
from sweeper.model import NO_PROFILER, Pass
from sweeper.passes import KINDS, PLAIN, STATIC, SUMMARY, TRACE, PassKind, Role
from sweeper.profilers.metrics import is_open_ended, needs_timeline, of_process, requested, returned

_OF_OUTPUT = ("capture", "check", "fail_if")
OF_CALLS = ("warmup_calls", "timeline")
_READING = (*_OF_OUTPUT, "returned", *OF_CALLS)  # these change how a launch is read, and not what is launched


def options_of(campaign: Campaign, kind: PassKind) -> str:
    """The settings that change what a pass measures. A result with other options does not count."""
    written = campaign.resolved
    options: dict[str, Any] = {}
    if kind.launches:
        options["label"] = campaign.label
        options["gpus"] = campaign.gpus if isinstance(campaign.gpus, int) and campaign.gpus > 1 else None
    else:
        options |= {key: written.get(key) for key in ("geometry", "kernels", "sms")}
    if kind.is_timed:
        options |= {"warmup": campaign.warmup, "observe": None if kind.tool else campaign.observe}
    if kind.is_timed or (kind.reads_counters and not any(each.is_timed for each in campaign.passes)):
        options |= {key: written.get(key) for key in _OF_OUTPUT} | {"returned": sorted(returned(campaign))}
    if kind.tool:
        options |= {"kernels": written.get("kernels"), "ranks": campaign.profile_ranks}
        options["args"] = campaign.profiler_args.get(kind.name)
    if kind.tool is Role.TIMES:
        options |= {"warmup_calls": campaign.calls.warmup, "timeline": kind.is_timed and needs_timeline(campaign)}
    if kind.reads_counters:
        options |= {"calls": [campaign.calls.skip, campaign.calls.count], "keep_reports": campaign.keep_reports}
        options["metrics"] = sorted(filter(is_open_ended, requested(campaign)))
    return json.dumps({key: value for key, value in options.items() if value}, sort_keys=True, default=str)


def launch_alike(options: str, others: str) -> bool:
    """Whether two passes' options differ at most in how a launch's output and calls are read."""
    first, second = ({k: v for k, v in json.loads(each).items() if k not in _READING} for each in (options, others))
    return first == second


def speaks_for_process(passes: Sequence[Pass]) -> PassKind | None:
    """The one that captured numbers are stored from."""
    return next((each.kind for each in passes if each.kind.is_timed or each.kind.reads_counters), None)


def passes_for(campaign: Campaign, tools: Tools, metrics: Collection[str]) -> list[Pass]:
    """In the order in which a point goes through them."""
    wanted, timer = set(campaign.passes), tools.get(Role.TIMES)
    if campaign.geometry:
        wanted.add(STATIC)
    if SUMMARY in wanted and (not timer or campaign.observe or campaign.objective_needs & of_process(campaign)):
        wanted.add(PLAIN)
    if SUMMARY in wanted and timer and timer.summary_has_shapes:
        wanted.discard(TRACE)
    found = []
    for kind in filter(wanted.__contains__, KINDS.values()):
        nothing_to_count = kind.reads_counters and not metrics and not campaign.profiler_args.get(kind.name)
        if (kind.tool and kind.tool not in tools) or nothing_to_count:
            continue
        profiler = tools[kind.tool].name if kind.tool else NO_PROFILER
        named = tuple(metric for metric in metrics if kind.reads_counters and not is_open_ended(metric))
        found.append(
            Pass(kind, profiler, options_of(campaign, kind), campaign.repeats.max if kind.is_timed else 1, named)
        )
    return found
