"""Kernel Tuner's cache files. Their times are in milliseconds."""

import re
from dataclasses import replace
from typing import Any

from sweeper.importer.suites.base import Case, Suite, as_parameters, date_of, is_number
from sweeper.model import Sample, Verdict

TUNER = "kernel_tuner"  # as the `profiler` of its rows
CLUE = r'"tune_params_keys" ?:'
_ERRORS = {
    "InvalidConfig": Verdict("invalid", "Kernel Tuner found the configuration invalid"),
    "CompilationFailedConfig": Verdict("failed", "it did not compile"),
    "RuntimeFailedConfig": Verdict("failed", "it failed to launch or to run"),
    "ErrorConfig": Verdict("failed", "Kernel Tuner reported an error"),
}
_OWN_TIMES = re.compile(r"(compile|verification|benchmark|strategy|framework)_time")
_FAILED = 1e20  # the time that early releases gave to a failure


def closed(text: str) -> str:
    """While it tunes, and if it is killed, the file lacks its last two braces. Any that are spare are not read."""
    return text.rstrip().removesuffix(",") + "}}"


def _case(name: str, entry: dict[str, Any], parameters: dict[str, str], keys: list[str]) -> Case:
    verdict = next(
        (_ERRORS[v] for k, v in entry.items() if k not in keys and isinstance(v, str) and v in _ERRORS), None
    )
    if verdict or not is_number(entry.get("time")) or entry["time"] >= _FAILED:
        return Case(parameters, [Sample("kernel", name, None)], verdict or _ERRORS["ErrorConfig"])
    times = [each / 1e3 for each in entry.get("times") or () if is_number(each)]
    extremes = min(times, default=None), max(times, default=None)
    samples = [Sample("kernel", name, "duration", "time", "s", 1, entry["time"] / 1e3, *extremes)]
    for key, value in entry.items():
        if is_number(value) and key not in (*keys, "time", "duration") and not _OWN_TIMES.fullmatch(key):
            samples.append(Sample("kernel", name, key, key, "", 1, value, value, value))
    return Case(parameters, samples)


def read(document: dict[str, Any]) -> Suite:
    keys, size, cases = document["tune_params_keys"], document.get("problem_size"), []
    size = "x".join(map(str, size)) if isinstance(size, list) else size
    own = {"problem_size": str(size)} if size not in (None, "callable") else {}
    for entry in document["cache"].values():
        case = _case(document["kernel_name"], entry, as_parameters({key: entry[key] for key in keys}, **own), keys)
        cases.append(replace(case, samples=[replace(each, device=document["device_name"]) for each in case.samples]))
    first: dict[str, Any] = next(iter(document["cache"].values()), {})
    return Suite(TUNER, cases, date_of(first.get("timestamp")))
