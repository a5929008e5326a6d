"""This module makes the spec by which the launches of a pass are read."""

from collections.abc import Iterable, Mapping

from sweeper.config.schema import Campaign
from sweeper.passes import PassKind, Role
from sweeper.planning import metrics
from sweeper.space.expression import Expression, names_behind
from sweeper.specs.passes import ReadingSpec


def reading_spec(campaign: Campaign, kind: PassKind, *, keeps_numbers: bool) -> ReadingSpec:
    """Return how a pass's launches are read. With `keeps_numbers`, what they print is stored as metrics."""
    times_kernels = kind.tool is Role.TIMES
    warmup_calls = campaign.calls.warmup if times_kernels else 0
    if not kind.is_timed and not keeps_numbers:  # the program's answer has been checked in an earlier pass
        of_function = bool(campaign.function and campaign.fail_if)
        return ReadingSpec(fail_if=campaign.fail_if, of_function=of_function, warmup_calls=warmup_calls)

    returned = metrics.unlisted_names(campaign)
    in_checks = {name for check in campaign.check for name in check.names}
    needed = campaign.objective_needs | in_checks
    if campaign.records:
        returned |= in_checks - {*campaign.value_names, *campaign.capture}  # even one that a profiler has too
        returned -= {*campaign.records.keys}
    return ReadingSpec(
        capture=campaign.capture,
        check=campaign.check,
        derive=derived_used_by(campaign.check, campaign.derived_values),
        fail_if=campaign.fail_if,
        invalid_if=campaign.invalid_if,
        required=tuple(sorted(needed & {*campaign.capture, *returned})),
        returned=tuple(sorted(returned)),
        of_function=bool(campaign.function),
        keeps_numbers=keeps_numbers and bool(campaign.capture or campaign.function or campaign.records),
        warmup_calls=warmup_calls,
        timeline=times_kernels and metrics.needs_timeline(campaign),
        records=campaign.records,
    )


def derived_used_by(expressions: Iterable[Expression], derive: Mapping[str, Expression]) -> dict[str, Expression]:
    """Return the entries of `derive` that some expressions use, themselves or through other entries."""
    used_directly = {name for expression in expressions for name in expression.names}
    used = names_behind(used_directly, derive)
    return {name: expression for name, expression in derive.items() if name in used}
