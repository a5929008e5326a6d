"""From the metrics that a campaign asks for to the names that one profiler has for them on one chip."""

import logging
import re
from collections.abc import Collection
from difflib import get_close_matches

from sweeper import bundled
from sweeper.config.schema import Campaign
from sweeper.config.sections import OBSERVED
from sweeper.errors import SweeperError, did_you_mean, under
from sweeper.model import TIME_OBJECTIVES
from sweeper.profilers import PROFILERS
from sweeper.profilers.base import Profiler
from sweeper.profilers.vocabulary import (
    EVERYTHING,
    IN_EVERY_SUMMARY,
    METRICS,
    OF_TIMELINE,
    STATIC_METRICS,
    WITHOUT_COUNTERS,
)

log = logging.getLogger("sweeper")


def _native(name: str) -> str | None:
    return next(filter(None, (profiler.stored_name(name) for profiler in PROFILERS.values())), None)


def canonical(name: str) -> str:
    """The name that a requested metric is stored under. Refuses what looks like a slip of the finger."""
    if stored := _native(name):
        return stored
    if not re.fullmatch(r"[\w.]+", name):
        raise SweeperError(f"'{name}' is not a metric's name. `sweeper metrics` lists them.")
    known = {*METRICS, *STATIC_METRICS, EVERYTHING}.union(*(each.native_names.others for each in PROFILERS.values()))
    if name not in known and (close := get_close_matches(name.lower(), [*known, *bundled.choices("metrics")], 1, 0.8)):
        raise SweeperError(
            f"'{name}' is not a metric. Did you mean {close[0]}? If nvprof does have it, write nvprof:{name}, "
            f"or event:{name} for an event."
        )
    return name


def returned(campaign: Campaign) -> set[str]:
    """The names that a campaign uses and that nothing else gives, which its function must then return."""
    if not campaign.function:
        return set()
    expressions = *campaign.check, *campaign.derived_metrics.values()
    used = {*campaign.objective, *(name for each in expressions for name in each.names)}
    given = {*campaign.parameters, *campaign.derive, *campaign.capture, *campaign.observed_metrics, *METRICS}
    asked = {*WITHOUT_COUNTERS, *campaign.required_metrics, *campaign.optional_metrics}
    asked -= {name for expression in expressions for name in expression.names if name in TIME_OBJECTIVES}
    return {name for name in used - given - asked if not _native(name)}


def of_process(campaign: Campaign) -> set[str]:
    """The metrics that are best taken with no profiler."""
    return {*campaign.capture, *returned(campaign), *campaign.observed_metrics, "wall_time"}


def needs_timeline(campaign: Campaign) -> bool:
    derived = [name for expression in campaign.derived_metrics.values() for name in expression.names]
    used = {*campaign.objective_needs, *campaign.required_metrics, *derived}
    return not (used - {*campaign.capture, *campaign.derived_metrics}).isdisjoint(OF_TIMELINE)


def is_open_ended(name: str) -> bool:
    """Whether a request stands for metrics of other names."""
    return name == EVERYTHING or any(profiler.is_open_ended(name) for profiler in PROFILERS.values())


def requested(campaign: Campaign) -> dict[str, str]:
    """For each counter that the campaign needs, by its stored name, the name that it was asked for by."""
    values = {*campaign.parameters, *campaign.derived_values}
    own = {*of_process(campaign), *campaign.derived_metrics, *OF_TIMELINE}
    objectives = frozenset(campaign.objective) - {*TIME_OBJECTIVES}
    found: dict[str, str] = {}
    with under("metrics"):
        for name in (*campaign.required_metrics, *campaign.optional_metrics):
            if (name in METRICS or name not in own) and canonical(name) not in (*IN_EVERY_SUMMARY, *STATIC_METRICS):
                found.setdefault(canonical(name), name)
    for name in (values - METRICS.keys()).intersection(campaign.objective):
        raise SweeperError(f"objective: '{name}' is a parameter. Name a metric, such as duration.")
    uses = {f"derive.{name}": expression.names - values for name, expression in campaign.derived_metrics.items()}
    for key, names in {"objective": objectives, **uses}.items():
        with under(key):
            for name in sorted(names - own):
                for choice in (choice for choice, given in OBSERVED.items() if name in given):
                    raise SweeperError(f"'{name}' is measured only with observe: [{choice}]. Add that.")
                if (stored := canonical(name)) not in (*METRICS, *STATIC_METRICS, *found) and not _native(name):
                    close = did_you_mean(
                        name, [*values, *own, *METRICS, *(TIME_OBJECTIVES if key == "objective" else ())]
                    )
                    raise SweeperError(f"'{name}' is neither a parameter nor a metric.{close}")
                if stored not in WITHOUT_COUNTERS:
                    found.setdefault(stored, name)
    return found


def is_optional(campaign: Campaign, metric: str) -> bool:
    name = requested(campaign)[metric]
    return name in campaign.optional_metrics and name not in campaign.required_metrics


def resolve(
    campaign: Campaign, profiler: Profiler, chip: str | None, lacking: Collection[str], inaccessible: Collection[str]
) -> dict[str, tuple[str, ...]]:
    """The profiler's own names for each requested metric that it has. One that this GPU cannot give has none."""
    asked = requested(campaign)
    spellings = {
        stored: [[EVERYTHING]] if stored == EVERYTHING else profiler.spellings(stored, name)
        for stored, name in asked.items()
    }
    every_name = [name for each in spellings.values() for names in each for name in names]
    not_on_chip, similar = profiler.on_chip(every_name, chip) if chip else (set(), set())
    absent, found = {*not_on_chip, *lacking, *inaccessible}, dict[str, tuple[str, ...]]()
    for stored, each in spellings.items():
        if usable := next((names for names in each if absent.isdisjoint(names)), None):
            found[stored] = tuple(usable)
            continue
        problem = f"{profiler.name} has no '{asked[stored]}'"
        if is_barred := any(name in inaccessible for names in each for name in names):
            problem = f"{profiler.name} may not read '{asked[stored]}' here, as on a MIG instance"
        elif each:
            problem += f" on the chip {chip}" if chip else " on this GPU"
        if not is_barred and not is_optional(campaign, stored):
            close = did_you_mean(asked[stored], similar if each else METRICS.keys() - {stored})
            raise SweeperError(f"metrics: {problem}.{close} `sweeper metrics` lists the names that both tools take.")
        if each or asked[stored] in METRICS:  # a group may list other tools' own names too
            log.warning(f"{problem}, so it is left out.")
        if each:  # it stays in the pass, and gets a row with no value, so that the point is complete on any machine
            found[stored] = ()
    return found
