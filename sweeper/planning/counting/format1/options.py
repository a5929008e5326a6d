"""This module translates the options of a launch that format 1 stored into the form that they would have today.

What that format left out of the options is taken from the record of the launch's run, unless that has been lost.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sweeper.config import sections
from sweeper.passes import PassKind
from sweeper.planning.pass_specs import pass_that_keeps_numbers, sizes_in
from sweeper.planning.reading_specs import derived_used_by
from sweeper.profilers import PROFILERS
from sweeper.profilers.vocabulary.kernel_choice import KernelChoice
from sweeper.space.expression import Expression, names_behind
from sweeper.specs.passes import READING_SETTINGS, ReadingSpec, StaticSpec, as_options
from sweeper.store.entries import settings_in
from sweeper.store.runs import Run


def options_today(options: str, kind: PassKind, profiler: str, run: Run | None, todays_gpus: int) -> str:
    """Return a launch's options in today's form. `todays_gpus` is the fixed number that the campaign now asks for."""
    settings: dict[str, Any] = dict(settings_in(options))
    if not kind.launches:
        return _static_spec(settings, run).options

    # Today the number of GPUs is part of the key. It is kept here only if it has changed, so that the options differ.
    gpus_then = settings.pop("gpus", 1)
    if gpus_then != todays_gpus:
        settings["gpus"] = gpus_then

    config = _config_of(run)
    settings.setdefault("warmup", config.get("warmup"))
    if kind.tool and PROFILERS[profiler].reports_timing:
        settings["keep_reports"] = config.get("keep_reports")
    launch_settings = {name: value for name, value in settings.items() if name not in READING_SETTINGS}
    return as_options({**launch_settings, **_reading_spec(settings, kind, run).settings})


def _config_of(run: Run | None) -> Mapping[str, Any]:
    if not run or not run.config:
        return {}
    return run.config


def _derive_of(run: Run | None) -> dict[str, Expression]:
    if not run or not run.goal:
        return {}
    return {name: Expression.parse(text) for name, text in run.goal.derive.items()}


def _static_spec(settings: Mapping[str, Any], run: Run | None) -> StaticSpec:
    geometry = sections.geometry(settings["geometry"]) if settings.get("geometry") else {}
    return StaticSpec(
        geometry=geometry,
        derive=derived_used_by(sizes_in(geometry), _derive_of(run)),
        kernels=KernelChoice(settings["kernels"]) if settings.get("kernels") else None,
        sms=settings.get("sms"),
    )


def _reading_spec(settings: Mapping[str, Any], kind: PassKind, run: Run | None) -> ReadingSpec:
    """Return the spec that planning/pass_specs.py would have made from the campaign of that run."""
    config = _config_of(run)
    reading = ReadingSpec.from_settings({"fail_if": config.get("fail_if"), **settings})
    is_function = bool(config.get("function"))
    keeps_numbers = _kept_numbers(kind, run)
    if not kind.is_timed and not keeps_numbers:
        return replace(reading, of_function=is_function and bool(reading.fail_if))

    derive = _derive_of(run)
    objectives = run.goal.objectives if run and run.goal else ()
    needed = names_behind(objectives, derive).union(*(check.names for check in reading.check))
    return replace(
        reading,
        derive=derived_used_by(reading.check, derive),
        required=tuple(sorted(needed & {*reading.capture, *reading.returned})),
        of_function=is_function,
        keeps_numbers=keeps_numbers and (is_function or bool(reading.capture)),
    )


def _kept_numbers(kind: PassKind, run: Run | None) -> bool:
    """Return whether a run stored the printed numbers from this pass. Without its record, any timed pass did."""
    if not run or not run.goal or not run.pass_sets:
        return kind.is_timed
    kinds_by_set = [[pass_.kind for pass_ in pass_set.passes] for pass_set in run.pass_sets]
    return any(pass_that_keeps_numbers(kinds) is kind for kinds in kinds_by_set)
