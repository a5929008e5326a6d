"""This module works out which passes a campaign needs from given profilers, and makes the spec of each."""

import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from sweeper.answers.tally import Tolerance
from sweeper.config.schema import Campaign
from sweeper.config.sections import Geometry
from sweeper.config.template import Command, Template
from sweeper.model import NO_PROFILER, Pass
from sweeper.passes import KINDS, PLAIN, STATIC, SUMMARY, TRACE, PassKind, Role
from sweeper.planning import metrics
from sweeper.planning.profiler_choice import Tools
from sweeper.planning.reading_specs import derived_used_by, reading_spec
from sweeper.profilers.vocabulary.kernel_choice import KernelChoice
from sweeper.space.expression import Expression
from sweeper.specs.passes import PassSpec, StaticSpec

# A pass has this in place of a setting with placeholders. Each point's own is in its launch's spec, and so in its key.
_BY_POINT = "(by point)"


def passes_for(campaign: Campaign, tools: Tools, counters: Collection[str]) -> list[Pass]:
    """Return the passes in the order in which a point goes through them. `counters` are the metrics to collect."""
    wanted = _wanted_kinds(campaign, tools)
    kinds = [kind for kind in KINDS.values() if kind in wanted and _can_run(kind, campaign, tools, counters)]
    specs = pass_specs(campaign, kinds, tools)
    named_counters = tuple(metric for metric in counters if not metrics.is_open_ended(metric))
    return [
        Pass(
            kind=kind,
            profiler=tools[kind.tool].name if kind.tool else NO_PROFILER,
            options=specs[kind].options if kind.launches else static_spec(campaign).options,
            repeats=campaign.repeats.most if kind.is_timed else 1,
            metrics=named_counters if kind.reads_counters else (),
        )
        for kind in kinds
    ]


def _wanted_kinds(campaign: Campaign, tools: Tools) -> set[PassKind]:
    """Return the passes that the campaign lists, with those that its other keys imply and without needless ones."""
    wanted = {*campaign.passes, *campaign.sanitize}
    if campaign.has_static_limits:
        wanted.add(STATIC)
    if SUMMARY not in wanted:
        return wanted

    timer = tools.get(Role.TIMES)
    # A profiler would disturb what an observer sees, and what the program measures of itself.
    if not timer or campaign.observe or campaign.objective_needs & metrics.of_process(campaign):
        wanted.add(PLAIN)
    if timer and timer.summary_has_shapes:
        wanted.discard(TRACE)
    return wanted


def _can_run(kind: PassKind, campaign: Campaign, tools: Tools, counters: Collection[str]) -> bool:
    """Return whether a pass has its profiler and, if it reads counters, something to read."""
    if kind.tool and kind.tool not in tools:
        return False
    if kind.reads_counters:
        return bool(counters or campaign.profiler_args.get(kind.name))
    return True


def pass_specs(campaign: Campaign, kinds: Collection[PassKind], tools: Tools) -> dict[PassKind, PassSpec]:
    """Return the spec of each of a point's passes that launches the program."""
    number_keeper = pass_that_keeps_numbers(kinds)
    verify = campaign.verify
    specs = {}
    for kind in kinds:
        if not kind.launches:
            continue
        if kind.sanitizes:  # its report alone judges it
            specs[kind] = PassSpec(label=campaign.label, args=_profiler_args(campaign, kind))
            continue
        specs[kind] = PassSpec(
            label=campaign.label,
            warmup=campaign.warmup,
            observe=() if kind.tool else campaign.observe,
            kernels=_kernels(campaign) if kind.tool else None,
            only_in_range=bool(kind.tool) and not campaign.profile_from_start,
            ranks=tuple(campaign.profile_ranks or ()) if kind.tool else (),
            args=_profiler_args(campaign, kind),
            calls=campaign.calls if kind.reads_counters else None,
            keep_reports=campaign.keep_reports and _writes_report(kind, tools),
            metrics=_open_ended_requests(campaign) if kind.reads_counters else (),
            tolerance=Tolerance(verify.rtol, verify.atol) if verify and kind.is_timed else None,
            reading=reading_spec(campaign, kind, keeps_numbers=kind is number_keeper),
        )
    return specs


def pass_that_keeps_numbers(kinds: Iterable[PassKind]) -> PassKind | None:
    """Return the one of a point's passes that printed numbers are stored from."""
    return next((kind for kind in kinds if kind.is_timed or kind.reads_counters), None)


def _kernels(campaign: Campaign) -> KernelChoice | None:
    if not campaign.kernels:
        return None
    written = campaign.kernels.pattern
    pattern = _BY_POINT if isinstance(written, Template) else written.pattern
    return KernelChoice(pattern, is_full=campaign.kernels.is_full)


def _profiler_args(campaign: Campaign, kind: PassKind) -> tuple[str, ...]:
    args = campaign.profiler_args.get(kind.name, ())
    return (_BY_POINT,) if isinstance(args, Command) else args


def _writes_report(kind: PassKind, tools: Tools) -> bool:
    """Return whether a pass's profiler writes a report that `keep_reports` can keep."""
    if not kind.tool:
        return False
    return kind.reads_counters or tools[kind.tool].reports_timing


def _open_ended_requests(campaign: Campaign) -> tuple[str, ...]:
    return tuple(sorted(filter(metrics.is_open_ended, metrics.requested(campaign))))


def static_spec(campaign: Campaign) -> StaticSpec:
    """Return the spec of the static pass."""
    expressions = [*sizes_in(campaign.geometry), *campaign.static_conditions]
    return StaticSpec(
        geometry=campaign.geometry,
        derive=derived_used_by(expressions, campaign.derived_values | campaign.derived_metrics),
        kernels=_kernels(campaign),
        sms=campaign.sms,
        where=campaign.static_conditions,
        function=_static_function(campaign),
    )


def _static_function(campaign: Campaign) -> str | None:
    """Return the static function in words that are the same on every machine."""
    if not campaign.static:
        return None
    file = Path(os.path.normpath(campaign.root / campaign.static.file))
    if file.suffix == ".pickle":  # its name is made from what the function does
        return f"{file.name}:{campaign.static.name}"
    if file.is_relative_to(campaign.root):
        file = file.relative_to(campaign.root)
    return f"{file.as_posix()}:{campaign.static.name}"


def sizes_in(geometry: Mapping[str | None, Geometry]) -> list[Expression]:
    """Return the expressions for each kernel's grid, block and shared memory."""
    sizes: list[Expression] = []
    for shape in geometry.values():
        sizes += [*shape.grid, *shape.block, shape.shared]
    return sizes
