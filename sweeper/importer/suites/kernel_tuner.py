"""This module reads Kernel Tuner's cache files, whose times are in milliseconds."""

import logging
import re
from dataclasses import replace
from typing import Any

from sweeper.importer.suites.base import (
    PROBLEM_SIZE,
    Case,
    JsonObject,
    Suite,
    as_parameters,
    date_of,
    first_object,
    is_true,
    no_measurement,
    number_in,
    sample_of_one_call,
    time_in,
)
from sweeper.importer.suites.objectives import is_maximised
from sweeper.model import Goal, RowKind, Sample, Status, Verdict

log = logging.getLogger("sweeper")

TUNER = "kernel_tuner"  # the `profiler` of its rows
CLUES = (r'"tune_params_keys" ?:',)

# Kernel Tuner writes one of these words in place of a failed configuration's time or objective.
_ERRORS = {
    "InvalidConfig": Verdict(Status.INVALID, "Kernel Tuner found the configuration invalid"),
    "CompilationFailedConfig": Verdict(Status.FAILED, "it did not compile"),
    "RuntimeFailedConfig": Verdict(Status.FAILED, "it failed to launch or to run"),
    "ErrorConfig": Verdict(Status.FAILED, "Kernel Tuner reported an error"),
}
_FAILURE_MILLISECONDS = 1e20  # the time that early releases gave to a failure
_MILLISECONDS_PER_SECOND = 1e3
_BOOKKEEPING = re.compile(r"(compile|verification|benchmark|strategy|framework)_time|timestamp")


def read(text: str, better: str | None) -> Suite:
    """Return a case for each configuration in a cache. `better` is the objective's direction, if the user gave it."""
    document = first_object(_closed(text))
    kernel = str(document["kernel_name"])
    device = str(document["device_name"])
    tunables = document["tune_params_keys"]
    problem = _problem(document)
    objectives = _objectives(document)
    entries = list(document["cache"].values())

    cases = []
    sound_entries = []
    for entry in entries:
        failure = _failure(entry, tunables, objectives)
        if failure:
            samples = [Sample(RowKind.KERNEL, kernel, None)]
        else:
            samples = _samples(kernel, entry, tunables, objectives)
            sound_entries.append(entry)
        cases.append(
            Case(
                parameters=as_parameters({name: entry[name] for name in tunables}, leading=problem),
                samples=[replace(sample, device=device) for sample in samples],
                verdict=failure or Verdict(),
            )
        )
    return Suite(
        tool=TUNER,
        cases=cases,
        date=date_of(entries[0].get("timestamp")) if entries else None,
        goal=_goal(document, objectives, sound_entries, better),
    )


def _closed(text: str) -> str:
    """Return a cache's text with the ending that it lacks while Kernel Tuner is tuning, or if that was killed.

    Kernel Tuner closes an open cache in the same way. A finished one gains two spare braces, which are not read.
    """
    return text.rstrip().removesuffix(",") + "}}"


def _as_list(setting: Any) -> list[Any]:
    """Return a setting that may be absent, a single value or a list as a list."""
    if setting is None:
        return []
    return setting if isinstance(setting, list) else [setting]


def _problem(document: JsonObject) -> dict[str, str]:
    """Return the problem's size as a parameter such as problem_size=8x4, if the cache states one."""
    size = "x".join(map(str, _as_list(document.get("problem_size"))))
    if size in ("", "callable"):  # the latter stands for a size that a function works out
        return {}
    return {PROBLEM_SIZE: size}


def _objectives(document: JsonObject) -> list[str]:
    """Return what was tuned for. It is the time if the cache lacks the objective, as a metric worked out later."""
    if not document.get("objective"):
        return ["time"]
    objectives = [str(name) for name in _as_list(document["objective"])]
    for name in objectives:
        if name != "time" and not _is_cached_metric(name, document):
            kernel = document["kernel_name"]
            log.warning(f"{kernel} was tuned for '{name}', which its cache lacks. It is ranked by time.")
            return ["time"]
    return objectives


def _is_cached_metric(name: str, document: JsonObject) -> bool:
    if name in document["tune_params_keys"] or name == "duration":  # the store's `duration` is the cache's time
        return False
    return any(name in entry for entry in document["cache"].values())


def _measured(entry: JsonObject, key: str) -> float | None:
    """Return an entry's time or objective, or None if it is no measurement. Neither a time nor an energy can be 0."""
    if key == "time" and _has_time_of_failure(entry):
        return None
    if key.endswith(("time", "energy")):
        return time_in(entry.get(key))
    return number_in(entry.get(key))


def _has_time_of_failure(entry: JsonObject) -> bool:
    milliseconds = number_in(entry.get("time"))
    return milliseconds is not None and milliseconds >= _FAILURE_MILLISECONDS


def _failure(entry: JsonObject, tunables: list[str], objectives: list[str]) -> Verdict | None:
    """Return the verdict on a configuration that failed or lacks a measurement. Return None for a sound one."""
    for key, value in entry.items():
        if key not in tunables and isinstance(value, str) and value in _ERRORS:
            return _ERRORS[value]
    if entry.get("__error__") or _has_time_of_failure(entry):
        return _ERRORS["ErrorConfig"]
    required = ["time", *objectives] if "time" in entry else objectives
    for key in required:
        if _measured(entry, key) is None:
            return no_measurement(key, entry.get(key))
    return None


def _samples(kernel: str, entry: JsonObject, tunables: list[str], objectives: list[str]) -> list[Sample]:
    """Return a configuration's duration, and then each of its other numbers that is a metric."""
    milliseconds = _measured(entry, "time")
    samples = [_duration(kernel, milliseconds, entry)] if milliseconds else []
    for key, written in entry.items():
        value = number_in(written)
        if value is None or key in (*tunables, "time", "duration"):
            continue
        if key in objectives or not _BOOKKEEPING.fullmatch(key):
            samples.append(
                sample_of_one_call(
                    RowKind.KERNEL, kernel, metric=key, native_metric=key, unit="", mean=value, extremes=(value, value)
                )
            )
    return samples


def _duration(kernel: str, mean_milliseconds: float, entry: JsonObject) -> Sample:
    call_milliseconds = map(time_in, entry.get("times") or ())
    call_seconds = [milliseconds / _MILLISECONDS_PER_SECOND for milliseconds in call_milliseconds if milliseconds]
    return sample_of_one_call(
        RowKind.KERNEL,
        kernel,
        metric="duration",
        native_metric="time",
        unit="s",
        mean=mean_milliseconds / _MILLISECONDS_PER_SECOND,
        extremes=(min(call_seconds, default=None), max(call_seconds, default=None)),
    )


def _goal(document: JsonObject, objectives: list[str], sound_entries: list[JsonObject], better: str | None) -> Goal:
    """Return the objectives as a goal, each in the direction that the cache states or that can be worked out."""
    stated = dict(zip(objectives, _as_list(document.get("objective_higher_is_better")), strict=False))
    directions = {}
    for name in objectives:
        if stated.get(name) is not None:
            maximize = is_true(stated[name])
        elif name == "time":
            maximize = False
        else:
            maximize = is_maximised(name, _timed_values(name, sound_entries), better)
        directions["duration" if name == "time" else name] = maximize
    (first, maximize), *others = directions.items()
    return Goal(objective=first, maximize=maximize, others=dict(others))


def _timed_values(objective: str, entries: list[JsonObject]) -> list[tuple[float, float]]:
    """Return the time and the objective of each configuration that has both."""
    pairs = [(_measured(entry, "time"), _measured(entry, objective)) for entry in entries]
    return [(time, value) for time, value in pairs if time is not None and value is not None]
