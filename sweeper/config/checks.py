"""These checks find the mistakes that involve more than one key of a campaign, before anything is launched."""

import logging
from collections.abc import Callable, Collection, Mapping
from typing import Any

from sweeper import passes
from sweeper.config import fields
from sweeper.config.keys import Holds, Names
from sweeper.config.placeholders import check_unfilled
from sweeper.config.records_checks import check_records
from sweeper.config.schema import Campaign, keys_holding
from sweeper.config.template import BUILT_INS, Template
from sweeper.errors import SweeperError, did_you_mean, under
from sweeper.gpu import static_figures
from sweeper.hashing import identity
from sweeper.model import TIME_OBJECTIVES, Value, as_text, fits_a_float, value_of
from sweeper.space.expression import names_behind
from sweeper.space.names import SPELLING_ADVICE, is_parameter_name

log = logging.getLogger("sweeper")

_SWEEPERS_COLUMNS = ("duration", "name", "device", "profiler", "status", "message", "flags")
_BUILT_IN_PLACEHOLDERS = {
    Names.BEFORE_LAUNCH: tuple(name for name in BUILT_INS if name != "scratch"),
    Names.AT_LAUNCH: BUILT_INS,
}
# These are formats that show a name in a message as it is written in a key.
_BARE = "{}"
_IN_BRACES = "{{{}}}"


def check_campaign(campaign: Campaign) -> None:
    """Raise an error for the first mistake in a campaign, and warn of what is allowed but probably not meant."""
    _check_spelling(campaign)
    check_unfilled(campaign)
    check_records(campaign)
    _check_expressions(campaign)
    _check_parameter_names(campaign)
    _check_exactness(campaign)
    _check_templates(campaign)
    # The checks from here on enumerate the points, for which the names must be known.
    _warn_of_unused_parameters(campaign)
    _warn_of_time_over_several_gpus(campaign)
    _check_objectives(campaign)
    _check_passes_and_search(campaign)
    _check_static_pass(campaign)
    _check_baseline(campaign)
    _check_verify(campaign)


def _check_spelling(campaign: Campaign) -> None:
    """Check that each name which the campaign defines can be a column of its own."""
    metrics = [*campaign.derived_metrics, *campaign.capture]
    by_folded_name: dict[str, str] = {}
    for name in (*campaign.value_names, *metrics):
        is_allowed = name.isidentifier() if name in campaign.capture else is_parameter_name(name)
        if not is_allowed:
            advice = "Use letters, digits and _." if name in campaign.capture else SPELLING_ADVICE
            raise SweeperError(f"'{name}' cannot name a parameter or a metric. {advice}")
        if name.casefold() in by_folded_name:
            raise SweeperError(
                f"'{by_folded_name[name.casefold()]}' and '{name}' clash: params, points, derive and capture share "
                "one set of names, in any letter case. Rename one."
            )
        if name in metrics and name in _SWEEPERS_COLUMNS:
            raise SweeperError(f"'{name}' is a column of sweeper's own. Give the metric another name.")
        by_folded_name[name.casefold()] = name


def _known_names(campaign: Campaign, allowed: Names) -> list[str] | None:
    """Return the names that a key may use, or None if they are known only after a launch."""
    if allowed is Names.OF_TABLE:
        return None
    if allowed is Names.OF_BUILD:
        return _names_known_after_build(campaign)
    if allowed is Names.OF_OUTPUT:
        if campaign.function or campaign.records:  # either may give any name
            return None
        return [*campaign.value_names, *campaign.capture]
    names = [*campaign.value_names, *_BUILT_IN_PLACEHOLDERS.get(allowed, ())]
    if allowed is Names.AT_LAUNCH and campaign.service:
        names.append("port")
    return names


def _names_known_after_build(campaign: Campaign) -> list[str]:
    """Return a point's values, the static figures, and the entries of `derive` that need only those."""
    names = [*campaign.value_names, *(name for name in static_figures.NAMES if name not in campaign.capture)]
    for name, expression in campaign.derived_metrics.items():
        if expression.names <= set(names):
            names.append(name)
    return names


def _require_known(place: str, names: Collection[str], known: Collection[str] | None, shape: str) -> None:
    if known is None:
        return
    unknown = set(names).difference(known)
    if unknown:
        name = min(unknown)
        advice = did_you_mean(name, known, shape) or f" Add params.{name}."
        raise SweeperError(f"{place} uses {shape.format(name)}, which is not a parameter.{advice}")


def _check_expressions(campaign: Campaign) -> None:
    for key_name, key in keys_holding(Holds.EXPRESSIONS).items():
        for place, names in campaign.names_used_by(key_name).items():
            _require_known(place, names, _known_names(campaign, key.may_use), _BARE)


def _check_templates(campaign: Campaign) -> None:
    for key_name, key in keys_holding(Holds.TEMPLATES).items():
        known = _known_names(campaign, key.may_use)
        for place, names in campaign.names_used_by(key_name).items():
            # A misspelt name makes an entry of `derive` look like a metric. The mistake is there, so name that entry.
            for name in sorted(names & campaign.derived_metrics.keys()):
                _require_known(f"derive.{name}", campaign.derived_metrics[name].names, campaign.value_names, _BARE)
            uses_build = "binary" in names.difference(campaign.value_names) and key.may_use in _BUILT_IN_PLACEHOLDERS
            if uses_build and not campaign.builds:
                raise SweeperError(f"{place} uses {{binary}}, but there is no build. Add build, or name the program.")
            _require_known(place, names, known, _IN_BRACES)


def _check_parameter_names(campaign: Campaign) -> None:
    for key_name in keys_holding(Holds.PARAMETER_NAMES):
        if campaign.resolved.get(key_name) is not None:
            read_name = _reader_of_ranking_name(campaign) if key_name == "per" else _reader_of_parameter(campaign)
            with under(key_name):
                fields.list_of(read_name)(campaign.resolved[key_name])


def _reader_of_parameter(campaign: Campaign) -> Callable[[Any], str]:
    return fields.one_of(campaign.parameters, "a parameter")


def _reader_of_ranking_name(campaign: Campaign) -> Callable[[Any], str]:
    """Return a reader of the names that tell results apart, which the keys of `records` do as well."""
    if not campaign.records:
        return _reader_of_parameter(campaign)
    return fields.one_of([*campaign.parameters, *campaign.records.keys], "a parameter, or among records.keys")


def _check_baseline(campaign: Campaign) -> None:
    with under("baseline"):
        names = list(map(_reader_of_ranking_name(campaign), campaign.baseline))
    of_parameters = {name: campaign.baseline[name] for name in names if name in campaign.parameters}
    _check_values_of_point(campaign, "baseline", of_parameters)


def _check_exactness(campaign: Campaign) -> None:
    """Refuse arithmetic on a parameter whose values have no exact array: fractions make them all floats."""
    for expression in (*campaign.value_conditions, *campaign.derived_values.values()):
        for name, column in campaign.written_columns.items():
            if name not in expression.names:
                continue
            values = list(map(value_of, column))
            if any(isinstance(value, float) for value in values) and not all(map(fits_a_float, values)):
                raise SweeperError(
                    f"'{expression.text}' cannot be exact: {name} has fractions beside whole numbers past 2 ** 53."
                )


def _warn_of_unused_parameters(campaign: Campaign) -> None:
    parameters = campaign.space.parameters
    if campaign.function:  # it is called with the parameters
        return
    used = campaign.names_behind(campaign.placeholders)
    if _rows_of_points_differ_in(used, campaign):  # any other column of `points` is then a name for its row
        used |= campaign.points[0].keys()
    for name, values in parameters.items():
        if name not in used and len(values) > 1:
            log.warning(
                f"The parameter '{name}' is unused: its values all run the same thing. Add {{{name}}} to command."
            )


def _rows_of_points_differ_in(names: set[str], campaign: Campaign) -> bool:
    """Return whether there are rows under `points`, and these columns alone tell all of them apart."""
    rows = {frozenset((name, value) for name, value in row.items() if name in names) for row in campaign.points}
    return len(rows) == len(campaign.points) > 0


def _warn_of_time_over_several_gpus(campaign: Campaign) -> None:
    sweeps_gpus = isinstance(campaign.gpus, Template) and campaign.most_gpus > 1
    ranks_kernel_time = not {"duration", *TIME_OBJECTIVES}.isdisjoint(campaign.objective)
    if sweeps_gpus and ranks_kernel_time and campaign.may_have_profiler:
        log.warning(
            "duration adds up one process's kernels on all its GPUs, so more GPUs may not lower it. To see "
            "scaling, use objective=wall_time or a time that the program prints."
        )


def _check_objectives(campaign: Campaign) -> None:
    if isinstance(campaign.maximize, tuple):
        with under("maximize"):
            fields.list_of(fields.one_of(campaign.objective, "an objective"))(list(campaign.maximize))

    clashing = campaign.observed_metrics & {*campaign.capture, *campaign.derived_metrics}
    if clashing:
        raise SweeperError(f"'{min(clashing)}' is one of the metrics that observe gives. Give your own another name.")

    if "gpu_span" in campaign.capture and campaign.may_have_profiler:  # the two would be stored alike
        raise SweeperError(
            "'gpu_span' is a metric that a profiler gives. Give your capture another name, or set profiler=none."
        )

    for name, direction in campaign.better.items():
        if name in campaign.objective and (direction == "higher") != campaign.is_maximised(name):
            raise SweeperError(f"better: '{name}' is an objective, and maximize says the opposite. Correct one.")


def _check_passes_and_search(campaign: Campaign) -> None:
    if not campaign.passes:
        raise SweeperError(f"passes is empty. Choose from {', '.join(passes.MEASURING_KINDS)}.")
    if campaign.shard and campaign.search:
        raise SweeperError("shard cannot be combined with search, which chooses its own points. Remove one.")
    if campaign.search and not campaign.launches:
        raise SweeperError("search needs something to measure, and passes is [static]. Remove one.")
    # With passes=[static] there is no answer to verify and no launch to cut, so a campaign may keep those two keys.
    keys_that_need_timing = ("verify", "sanitize", "cutoff") if campaign.launches else ("sanitize",)
    for key_name in keys_that_need_timing:
        if getattr(campaign, key_name) and not any(kind.is_timed for kind in campaign.passes):
            raise SweeperError(f"{key_name} needs a timed launch. Add summary or plain to passes.")
    if len(campaign.objective) > 1 and (campaign.repeats.is_race or campaign.cutoff):
        key_name = "cutoff" if campaign.cutoff else "repeats=race"
        raise SweeperError(f"{key_name} needs one best point, and several objectives have a front. Remove one.")


def _check_static_pass(campaign: Campaign) -> None:
    if campaign.static:
        return
    if not all(geometry.block for geometry in campaign.geometry.values()):
        raise SweeperError("geometry: it needs a block, as in geometry: {grid: blocks, block: threads}.")
    for condition in campaign.static_conditions:
        predicted = names_behind(condition.names, campaign.derive).intersection(static_figures.PREDICTED)
        predicted -= {*campaign.parameters, *campaign.derive}
        if predicted and not campaign.geometry:
            raise SweeperError(
                f"where uses {min(predicted)}, which depends on the kernel's launch. Add geometry, as in "
                "geometry: {grid: blocks, block: threads}."
            )


def _check_verify(campaign: Campaign) -> None:
    if not campaign.verify:
        return
    if not campaign.launches:  # its reference need not be among the points then
        with under("verify.against"):
            fields.list_of(_reader_of_parameter(campaign))(list(campaign.verify.against))
        return
    _check_values_of_point(campaign, "verify.against", campaign.verify.against)
    tuned = [name for name, values in campaign.params.items() if len(values) > 1 and name not in campaign.per]
    unnamed = [name for name in tuned if name not in campaign.verify.against]
    has_other_values = any(len(set(campaign.space.parameters[name])) > 1 for name in campaign.verify.against)
    if campaign.verify.against and not has_other_values:
        log.warning("Every point has the values of verify.against, so each is compared only with itself.")
    elif campaign.verify.against and campaign.per and unnamed:
        log.warning(
            f"verify.against does not name {unnamed[0]}, so each of its values has its own reference, and a fault "
            "that comes with one may go unseen. Add it there."
        )
    if not campaign.verify.file and not campaign.function:
        raise SweeperError('verify: file is missing. Name the file that the program writes, as in "{scratch}/out.bin".')


def _check_values_of_point(campaign: Campaign, key_name: str, chosen_values: Mapping[str, Value]) -> None:
    """Check that a key which picks out some points names only parameters, and only values that they have."""
    read_parameter = _reader_of_parameter(campaign)
    with under(key_name):
        for name, chosen in chosen_values.items():
            values = campaign.space.parameters[read_parameter(name)]
            if identity(name, chosen) not in {identity(name, value) for value in values}:
                advice = did_you_mean(as_text(chosen), map(as_text, values))
                raise SweeperError(f"{as_text(chosen)} is not among the values of {name}.{advice}")
