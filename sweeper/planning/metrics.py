"""This module works out which metrics a campaign needs, and what one profiler calls them on one chip.

A metric has up to three names: the one that the user asked for it by, the one that it is stored under, and a
profiler's own, which is called native.
"""

import logging
import re
from collections.abc import Collection, Sequence
from difflib import get_close_matches

from sweeper import bundled
from sweeper.config.schema import Campaign
from sweeper.config.sections import OBSERVED
from sweeper.errors import SweeperError, did_you_mean, under
from sweeper.model import TIME_OBJECTIVES
from sweeper.profilers import PROFILERS
from sweeper.profilers.running import Profiler
from sweeper.profilers.vocabulary.metric_names import (
    BENCH_UNITS,
    EVERYTHING,
    IN_EVERY_SUMMARY,
    METRICS,
    OF_TIMELINE,
    STATIC_METRICS,
    WITHOUT_COUNTERS,
)

log = logging.getLogger("sweeper")

# An unknown name that is this like a known one, on difflib's scale of 0 to 1, is taken for a typing mistake. The figure
# is a judgement. It is above difflib's default, since a real metric that sweeper does not list must get through.
_TYPO_SIMILARITY = 0.8


# ---- Names ----


def _stored_name_of_native(name: str) -> str | None:
    """Return the name that a profiler's own metric is stored under, or None if no profiler recognises it."""
    for profiler in PROFILERS.values():
        stored_name = profiler.stored_name(name)
        if stored_name:
            return stored_name
    return None


def section_requests() -> dict[str, str]:
    """Return the request for each of the profilers' own sets of metrics, such as ncu's SpeedOfLight, by its name."""
    return {name: request for profiler in PROFILERS.values() for name, request in profiler.sections.items()}


def canonical(name: str) -> str:
    """Return the name that a requested metric is stored under. Raise if it looks like a typing mistake."""
    stored_name = _stored_name_of_native(name)
    if stored_name:
        return stored_name
    if not re.fullmatch(r"[\w.]+", name):
        raise SweeperError(f"'{name}' is not a metric's name. `sweeper metrics` lists them.")

    known = {*METRICS, *STATIC_METRICS, EVERYTHING}
    for profiler in PROFILERS.values():
        known.update(profiler.reader.native_names.others)
    if name in known:
        return name

    by_lower_case = {
        known_name.lower(): known_name for known_name in (*section_requests(), *known, *bundled.choices("metrics"))
    }
    similar = get_close_matches(name.lower(), by_lower_case, n=1, cutoff=_TYPO_SIMILARITY)
    if similar:
        raise SweeperError(
            f"'{name}' is not a metric. Did you mean {by_lower_case[similar[0]]}? If nvprof does have it, write "
            f"nvprof:{name}, or event:{name} for an event."
        )
    return name


def is_open_ended(name: str) -> bool:
    """Return whether a request stands for metrics of other names, as `all` does."""
    return name == EVERYTHING or any(profiler.is_open_ended(name) for profiler in PROFILERS.values())


# ---- What a campaign needs ----


def unlisted_names(campaign: Campaign) -> set[str]:
    """Return the names that a campaign uses and that nothing else gives, which its function or records must give."""
    if not campaign.function and not campaign.records:
        return set()
    expressions = [*campaign.check, *campaign.derived_metrics.values()]
    in_expressions = {name for expression in expressions for name in expression.names}
    used = {*campaign.objective, *in_expressions}

    given = {*campaign.parameters, *campaign.derive, *campaign.capture, *campaign.observed_metrics, *METRICS}
    measured = {*WITHOUT_COUNTERS, *campaign.required_metrics, *campaign.optional_metrics}
    # total_time and time_per_call are objectives and not columns, so in an expression they can only be the function's.
    measured -= in_expressions.intersection(TIME_OBJECTIVES)
    return {name for name in used - given - measured if not _stored_name_of_native(name)}


def of_process(campaign: Campaign) -> set[str]:
    """Return the metrics of a launch as a whole, which are best taken with no profiler."""
    return {*campaign.capture, *unlisted_names(campaign), *campaign.observed_metrics, "wall_time"}


def needs_timeline(campaign: Campaign) -> bool:
    """Return whether the campaign uses a metric that is worked out from the times of all calls."""
    used = {*campaign.objective_needs, *campaign.required_metrics}
    for expression in campaign.derived_metrics.values():
        used.update(expression.names)
    used -= {*campaign.capture, *campaign.derived_metrics}  # the user may have given one of these the same name
    return not used.isdisjoint(OF_TIMELINE)


def requested(campaign: Campaign) -> dict[str, str]:
    """Return the counters that a campaign needs: for each stored name, the name that it was asked for by.

    They are those that it lists, and those that its objectives and derived metrics use. Raise if a name means nothing.
    """
    point_values = {*campaign.parameters, *campaign.derived_values}
    not_counters = {*of_process(campaign), *campaign.derived_metrics, *OF_TIMELINE}
    if campaign.function:
        not_counters.update(BENCH_UNITS)
    with under("metrics"):
        counters = _listed_counters(campaign, not_counters)

    for name in campaign.objective:
        if name in point_values and name not in METRICS:
            raise SweeperError(f"objective: '{name}' is a parameter. Name a metric, such as duration.")

    names_by_key = {"objective": frozenset(campaign.objective).difference(TIME_OBJECTIVES)}
    for name, expression in campaign.derived_metrics.items():
        names_by_key[f"derive.{name}"] = expression.names - point_values

    for key, names in names_by_key.items():
        suggestions = [*point_values, *not_counters, *METRICS]
        if key == "objective":
            suggestions += TIME_OBJECTIVES
        for name in sorted(names - not_counters):
            with under(key):
                stored_name = _stored_name_of_used(name, counters, suggestions)
                if stored_name != name and key != "objective":  # the two may differ in their units, too
                    raise SweeperError(f"'{name}' is the column {stored_name} here. Use that name.")
            if stored_name not in WITHOUT_COUNTERS:
                counters.setdefault(stored_name, name)
    return counters


def _listed_counters(campaign: Campaign, not_counters: Collection[str]) -> dict[str, str]:
    """Return the counters under `metrics` and `optional_metrics`, in the form that `requested` has."""
    counters: dict[str, str] = {}
    for name in (*campaign.required_metrics, *campaign.optional_metrics):
        if name in not_counters and name not in METRICS:
            continue
        stored_name = section_requests().get(name) or canonical(name)
        if stored_name not in IN_EVERY_SUMMARY and stored_name not in STATIC_METRICS:
            counters.setdefault(stored_name, name)
    return counters


def _stored_name_of_used(name: str, counters: Collection[str], suggestions: Sequence[str]) -> str:
    """Return the stored name of a metric that an objective or an expression uses. Raise if nothing measures it."""
    for observer, observed_metrics in OBSERVED.items():
        if name in observed_metrics:
            raise SweeperError(f"'{name}' is measured only with observe: [{observer}]. Add that.")
    if name in section_requests():
        raise SweeperError(f"'{name}' is a section, which has many metrics. Name one of them.")
    stored_name = canonical(name)
    if stored_name not in (*METRICS, *STATIC_METRICS, *counters) and not _stored_name_of_native(name):
        raise SweeperError(f"'{name}' is neither a parameter nor a metric.{did_you_mean(name, suggestions)}")
    return stored_name


def is_optional(campaign: Campaign, metric: str) -> bool:
    """Return whether a counter, given by its stored name, may be left out where it cannot be had."""
    name = requested(campaign)[metric]
    return name in campaign.optional_metrics and name not in campaign.required_metrics


# ---- What a profiler can give ----


def resolve(
    campaign: Campaign, profiler: Profiler, chip: str | None, lacking: Collection[str], inaccessible: Collection[str]
) -> dict[str, tuple[str, ...]]:
    """Return the native names of each requested metric that the profiler knows, by its stored name.

    `lacking` and `inaccessible` are native names that this GPU has been seen not to have, or not to let us read. A
    metric that this GPU cannot give has no native names. It stays in the pass, and gets a row with no value, so that
    the point is complete on any machine.
    """
    asked_names = requested(campaign)
    # A spelling is a list of native names that together give the metric. The first that is available is used.
    spellings_by_metric = {
        metric: [[EVERYTHING]] if metric == EVERYTHING else profiler.spellings(metric, asked_name)
        for metric, asked_name in asked_names.items()
    }
    unavailable = {*lacking, *inaccessible}
    similar_on_chip: Collection[str] = ()
    if chip:
        native_names = [name for spellings in spellings_by_metric.values() for name in _names_in(spellings)]
        not_on_chip, similar_on_chip = profiler.on_chip(native_names, chip)
        unavailable.update(not_on_chip)

    resolved: dict[str, tuple[str, ...]] = {}
    for metric, spellings in spellings_by_metric.items():
        available = next((spelling for spelling in spellings if unavailable.isdisjoint(spelling)), None)
        if available:
            resolved[metric] = tuple(available)
            continue

        asked_name = asked_names[metric]
        is_barred = any(name in inaccessible for name in _names_in(spellings))
        problem = _why_unavailable(profiler, asked_name, chip, is_known=bool(spellings), is_barred=is_barred)
        if not is_barred and not is_optional(campaign, metric):
            if asked_name in section_requests():
                raise SweeperError(f"metrics: {problem}, which is a section of ncu. Name single metrics, or a group.")
            hint = did_you_mean(asked_name, similar_on_chip if spellings else METRICS.keys() - {metric})
            raise SweeperError(f"metrics: {problem}.{hint} `sweeper metrics` lists the names that both tools take.")
        if spellings or asked_name in METRICS:  # a group may list other tools' own names too, which need no warning
            log.warning(f"{problem}, so it is left out.")
        if spellings:
            resolved[metric] = ()
    return resolved


def _names_in(spellings: Sequence[Sequence[str]]) -> list[str]:
    return [name for spelling in spellings for name in spelling]


def _why_unavailable(profiler: Profiler, name: str, chip: str | None, *, is_known: bool, is_barred: bool) -> str:
    """Return a phrase such as "ncu has no 'ipc' on this GPU". `is_known` says that the profiler has it on some GPU."""
    if is_barred:
        return f"{profiler.name} may not read '{name}' here, as on a MIG instance"
    if not is_known:
        return f"{profiler.name} has no '{name}'"
    where = f"the chip {chip}" if chip else "this GPU"
    return f"{profiler.name} has no '{name}' on {where}"
