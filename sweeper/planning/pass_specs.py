"""From a campaign to the passes that it needs from given profilers, and to the spec of each."""

import re
from collections.abc import Collection, Iterable, Mapping

from sweeper.config.schema import Campaign
from sweeper.config.template import Command, Template
from sweeper.model import NO_PROFILER, Pass
from sweeper.passes import KINDS, PLAIN, STATIC, SUMMARY, TRACE, PassKind, Role
from sweeper.planning.metrics import is_open_ended, needs_timeline, of_process, requested, returned
from sweeper.planning.tools import Tools
from sweeper.space.expression import Expression, names_behind
from sweeper.specs.passes import PassSpec, ReadingSpec, StaticSpec

# A pass has this in place of a setting with placeholders. Each point's own is in its launch's spec, and so in its key.
_BY_POINT = "(by point)"


def _kernels(campaign: Campaign) -> re.Pattern[str] | None:
    return re.compile(_BY_POINT) if isinstance(campaign.kernels, Template) else campaign.kernels


def _args(campaign: Campaign, kind: PassKind) -> tuple[str, ...]:
    args = campaign.profiler_args.get(kind.name, ())
    return (_BY_POINT,) if isinstance(args, Command) else args


def derived_behind(expressions: Iterable[Expression], derive: Mapping[str, Expression]) -> dict[str, Expression]:
    """Return the entries of `derive` that some expressions use, themselves or through others."""
    used = names_behind({name for expression in expressions for name in expression.names}, derive)
    return {name: expression for name, expression in derive.items() if name in used}


def static_spec(campaign: Campaign) -> StaticSpec:
    sizes = [size for shape in campaign.geometry.values() for size in (*shape.grid, *shape.block, shape.shared)]
    derive = derived_behind(sizes, campaign.derived_values)
    return StaticSpec(campaign.geometry, derive, _kernels(campaign), campaign.sms)


def keeps_numbers(kinds: Iterable[PassKind]) -> PassKind | None:
    """Return the one of a point's passes that printed numbers are stored from."""
    return next((kind for kind in kinds if kind.is_timed or kind.reads_counters), None)


def _reading_spec(campaign: Campaign, kind: PassKind, *, keeps: bool) -> ReadingSpec:
    warmup_calls = campaign.calls.warmup if kind.tool is Role.TIMES else 0
    if not (kind.is_timed or keeps):  # the program's answer has been checked in an earlier pass
        of_function = bool(campaign.function and campaign.fail_if)
        return ReadingSpec(fail_if=campaign.fail_if, of_function=of_function, warmup_calls=warmup_calls)

    returned_names = returned(campaign)
    needed = campaign.objective_needs.union(*(check.names for check in campaign.check))
    return ReadingSpec(
        capture=campaign.capture,
        check=campaign.check,
        derive=derived_behind(campaign.check, campaign.derived_values),
        fail_if=campaign.fail_if,
        required=tuple(sorted(needed & {*campaign.capture, *returned_names})),
        returned=tuple(sorted(returned_names)),
        of_function=bool(campaign.function),
        keeps_numbers=keeps and bool(campaign.capture or campaign.function),
        warmup_calls=warmup_calls,
        timeline=kind.tool is Role.TIMES and needs_timeline(campaign),
    )


def pass_specs(campaign: Campaign, kinds: Collection[PassKind], tools: Tools) -> dict[PassKind, PassSpec]:
    """Return the spec of each of a point's passes that launches."""
    specs = {}
    for kind in (kind for kind in kinds if kind.launches):
        counts = kind.reads_counters
        specs[kind] = PassSpec(
            label=campaign.label,
            warmup=campaign.warmup,
            observe=() if kind.tool else campaign.observe,
            kernels=_kernels(campaign) if kind.tool else None,
            ranks=(campaign.profile_ranks or ()) if kind.tool else (),
            args=_args(campaign, kind),
            calls=campaign.calls if counts else None,
            keep_reports=campaign.keep_reports and bool(counts or (kind.tool and tools[kind.tool].reports_timing)),
            metrics=tuple(sorted(filter(is_open_ended, requested(campaign)))) if counts else (),
            reading=_reading_spec(campaign, kind, keeps=kind is keeps_numbers(kinds)),
        )
    return specs


def passes_for(campaign: Campaign, tools: Tools, metrics: Collection[str]) -> list[Pass]:
    """Return the passes in the order in which a point goes through them."""
    wanted = set(campaign.passes)
    timer = tools.get(Role.TIMES)
    if campaign.geometry:
        wanted.add(STATIC)
    if SUMMARY in wanted and (not timer or campaign.observe or campaign.objective_needs & of_process(campaign)):
        wanted.add(PLAIN)
    if SUMMARY in wanted and timer and timer.summary_has_shapes:
        wanted.discard(TRACE)

    def can_run(kind: PassKind) -> bool:
        has_nothing_to_count = kind.reads_counters and not metrics and not campaign.profiler_args.get(kind.name)
        return (not kind.tool or kind.tool in tools) and not has_nothing_to_count

    kinds = [kind for kind in KINDS.values() if kind in wanted and can_run(kind)]
    specs = pass_specs(campaign, kinds, tools)
    return [
        Pass(
            kind,
            profiler=tools[kind.tool].name if kind.tool else NO_PROFILER,
            options=specs[kind].options if kind.launches else static_spec(campaign).options,
            repeats=campaign.repeats.max if kind.is_timed else 1,
            metrics=tuple(metric for metric in metrics if kind.reads_counters and not is_open_ended(metric)),
        )
        for kind in kinds
    ]
