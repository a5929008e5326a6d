"""Kernel Tuner's cache files. Their times are in milliseconds."""

import logging
import re
from dataclasses import replace
from typing import Any

from sweeper.importer.suites.base import Case, Suite, as_parameters, date_of, is_true, no_time, number_in, time_in
from sweeper.importer.suites.objectives import is_maximised
from sweeper.model import Goal, Sample, Verdict

log = logging.getLogger("sweeper")

TUNER = "kernel_tuner"  # as the `profiler` of its rows
CLUE = r'"tune_params_keys" ?:'
_ERRORS = {
    "InvalidConfig": Verdict("invalid", "Kernel Tuner found the configuration invalid"),
    "CompilationFailedConfig": Verdict("failed", "it did not compile"),
    "RuntimeFailedConfig": Verdict("failed", "it failed to launch or to run"),
    "ErrorConfig": Verdict("failed", "Kernel Tuner reported an error"),
}
_NOT_METRICS = re.compile(r"(compile|verification|benchmark|strategy|framework)_time|timestamp")
_FAILED = 1e20  # the time that early releases gave to a failure

Entry = dict[str, Any]


def closed(text: str) -> str:
    """While it tunes, and if it is killed, the file lacks its last two braces. Any that are spare are not read."""
    return text.rstrip().removesuffix(",") + "}}"


def _measured(entry: Entry, key: str) -> float | None:
    """Return an entry's time or objective, or None if it is no measurement. Neither a time nor an energy can be 0."""
    value = time_in(entry.get(key)) if key.endswith(("time", "energy")) else number_in(entry.get(key))
    return None if value is None or (key == "time" and value >= _FAILED) else value


def _failure(entry: Entry, keys: list[str], objectives: list[str]) -> Verdict | None:
    for key, value in entry.items():
        if key not in keys and isinstance(value, str) and value in _ERRORS:
            return _ERRORS[value]
    if entry.get("__error__") or (number_in(entry.get("time")) or 0) >= _FAILED:
        return _ERRORS["ErrorConfig"]
    needed = ["time", *objectives] if "time" in entry else objectives
    for key in needed:
        if _measured(entry, key) is None:
            return no_time(key, entry.get(key))
    return None


def _samples(name: str, entry: Entry, keys: list[str], objectives: list[str]) -> list[Sample]:
    samples = []
    if time := _measured(entry, "time"):
        times = [call / 1e3 for call in map(time_in, entry.get("times") or ()) if call]
        extremes = min(times, default=None), max(times, default=None)
        samples.append(Sample("kernel", name, "duration", "time", "s", 1, time / 1e3, *extremes))
    for key in entry:
        value = number_in(entry[key])
        is_metric = key in objectives or not _NOT_METRICS.fullmatch(key)
        if value is not None and is_metric and key not in (*keys, "time", "duration"):
            samples.append(Sample("kernel", name, key, key, "", 1, value, value, value))
    return samples


def _as_list(value: Any) -> list[Any]:
    """Return a setting that newer releases write as a list, with one item for each objective."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _objectives(document: dict[str, Any]) -> list[str]:
    """Return what was tuned for. It is the time if the cache lacks the objective, as a metric worked out later."""
    objectives = [str(name) for name in _as_list(document.get("objective") or None)] or ["time"]
    entries = document["cache"].values()
    for name in objectives:
        is_metric = name not in (*document["tune_params_keys"], "duration") and any(name in entry for entry in entries)
        if name != "time" and not is_metric:
            log.warning(
                f"{document['kernel_name']} was tuned for '{name}', which its cache lacks. It is ranked by time."
            )
            return ["time"]
    return objectives


def _goal(document: dict[str, Any], objectives: list[str], sound: list[Entry], better: str | None) -> Goal:
    stated = dict(zip(objectives, _as_list(document.get("objective_higher_is_better")), strict=False))
    directions = {}
    for name in objectives:
        if stated.get(name) is not None:
            maximize = is_true(stated[name])
        elif name == "time":
            maximize = False
        else:
            pairs = [(_measured(entry, "time"), _measured(entry, name)) for entry in sound]
            maximize = is_maximised(name, [(time, value or 0) for time, value in pairs if time], better)
        directions["duration" if name == "time" else name] = maximize
    (first, maximize), *others = directions.items()
    return Goal(first, maximize, others=dict(others))


def read(document: dict[str, Any], better: str | None = None) -> Suite:
    name = str(document["kernel_name"])
    device = str(document["device_name"])
    keys = document["tune_params_keys"]
    size = "x".join(map(str, _as_list(document.get("problem_size"))))
    problem = {"problem_size": size} if size not in ("", "callable") else {}
    objectives = _objectives(document)

    cases = []
    sound = []
    for entry in document["cache"].values():
        failure = _failure(entry, keys, objectives)
        if failure:
            samples = [Sample("kernel", name, None)]
        else:
            samples = _samples(name, entry, keys, objectives)
            sound.append(entry)
        parameters = as_parameters({key: entry[key] for key in keys}, **problem)
        cases.append(Case(parameters, [replace(sample, device=device) for sample in samples], failure or Verdict()))
    first: Entry = next(iter(document["cache"].values()), {})
    return Suite(TUNER, cases, date_of(first.get("timestamp")), goal=_goal(document, objectives, sound, better))
