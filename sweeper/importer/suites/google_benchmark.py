"""Google Benchmark's JSON. Its times are those of one iteration."""

import re
from collections import Counter, defaultdict
from typing import Any

from sweeper.importer.suites.base import (
    BENCHMARK,
    Case,
    Suite,
    as_parameters,
    date_of,
    is_true,
    no_time,
    number_in,
    numbered,
    time_in,
)
from sweeper.model import Sample, Verdict
from sweeper.profilers.units import in_base

CLUE = r'"(real_time|cpu_time|num_cpus)" ?:'
_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
_SETTING = re.compile(r"(min_time|min_warmup_time|iterations|repeats):.*|(real|manual|process)_time")
_AGGREGATE = re.compile(r"(.*?)(?:_(mean|median|stddev|cv|BigO|RMS))?", re.DOTALL)
_NOT_METRICS = ("family_index", "per_family_instance_index", "repetitions", "repetition_index", "threads")
_WORDS = ("name", "run_name", "label")  # which may be all digits

Entry = dict[str, Any]


def _named(entry: Entry) -> tuple[str, str | None]:
    """Its run's name, and which aggregate it is. Older releases have only the suffix to tell."""
    if "run_name" in entry:
        return entry["run_name"], entry.get("aggregate_name")
    match = _AGGREGATE.fullmatch(entry["name"])
    assert match
    return match[1], match[2]


def _parameters(run_name: str, *, with_settings: bool) -> dict[str, str]:
    """BM_gemm/tiled/n:64/8/threads:2 has the axes n, arg2 and threads."""
    first, *parts = run_name.split("/")
    words, axes = [first], dict[str, str]()
    for part in parts:
        argument = None if _SETTING.fullmatch(part) else re.fullmatch(r"(?:([^:]+):)?(-?[0-9]+)([kM]?)", part)
        if argument:
            axes[argument[1] or f"arg{len(axes) + 1}"] = str(int(argument[2]) << {"": 0, "k": 10, "M": 20}[argument[3]])
        elif with_settings or not _SETTING.fullmatch(part):
            words.append(part)
    return as_parameters(axes, **{BENCHMARK: "/".join(words)})


def _failure(entry: Entry) -> Verdict | None:
    is_skipped = is_true(entry.get("skipped"))
    if is_skipped or is_true(entry.get("error_occurred")):
        message = entry.get("error_message") or entry.get("skip_message")
        return Verdict("invalid" if is_skipped else "failed", str(message) if message else None)
    if time_in(entry.get("real_time")) is None:
        return no_time("real_time", entry.get("real_time"))
    return None


def _case(entry: Entry, parameters: dict[str, str]) -> Case:
    name = parameters[BENCHMARK]
    if failure := _failure(entry):
        return Case(parameters, [Sample("process", name, None)], failure)
    samples = []
    for key in entry:
        value = number_in(entry[key])
        if value is None or key in (*_NOT_METRICS, *_WORDS):
            continue
        unit = "B/s" if key == "bytes_per_second" else ""
        if key in ("real_time", "cpu_time"):
            value = in_base(value, _SECONDS[entry.get("time_unit", "ns")])
            unit = "s"
        metric = {"real_time": "duration", "duration": "counter_duration"}.get(key, key)
        samples.append(Sample("process", name, metric, key, unit, 1, value, value, value))
    return Case(parameters, samples)


def _families(entries: list[Entry]) -> list[str]:
    """Return, for each entry, which of the program's benchmarks it is of.

    Releases before family_index show a second benchmark of one name by giving a repetition's number again.
    """
    seen = Counter[tuple[str, str]]()
    families = []
    for entry in entries:
        if "family_index" in entry or "repetition_index" not in entry or (number_in(entry.get("repetitions")) or 0) > 1:
            families.append(str(entry.get("family_index")))
        else:
            repetition = entry["name"], str(entry["repetition_index"])
            seen[repetition] += 1
            families.append(str(seen[repetition]))
    return families


def _kept_apart(points: list[dict[str, str]], families: list[str]) -> list[dict[str, str]]:
    """Return the points with a number after the name of each benchmark that would be pooled with another.

    One function is often registered several times with other arguments, and is then one benchmark.
    """
    families_at = defaultdict(set)
    for point, family in zip(points, families, strict=True):
        families_at[str(point)].add(family)
    shared_names = {point[BENCHMARK] for point in points if len(families_at[str(point)]) > 1}

    numbers: dict[str, dict[str, int]] = {name: {} for name in shared_names}
    apart = []
    for point, family in zip(points, families, strict=True):
        name = point[BENCHMARK]
        if name in shared_names:
            name = numbered(name, numbers[name].setdefault(family, len(numbers[name]) + 1))
        apart.append({**point, BENCHMARK: name})
    return apart


def _repeats(entries: list[Entry]) -> list[Entry]:
    """Return the repetitions, and the mean of each benchmark for which only aggregates were written."""
    whole = {(_named(entry)[0], entry.get("family_index")) for entry in entries if not _named(entry)[1]}
    repeats = []
    for entry in entries:
        name, aggregate = _named(entry)
        if not aggregate or (aggregate == "mean" and (name, entry.get("family_index")) not in whole):
            repeats.append(entry)
    return repeats


def read(document: dict[str, Any]) -> Suite:
    entries = _repeats(document["benchmarks"])
    names = [_named(entry)[0] for entry in entries]
    differ_in_settings = len({str(_parameters(name, with_settings=False)) for name in names}) < len(set(names))
    points = _kept_apart([_parameters(name, with_settings=differ_in_settings) for name in names], _families(entries))
    cases = [_case(entry, point) for entry, point in zip(entries, points, strict=True)]
    context = document.get("context") or {}
    return Suite("google_benchmark", cases, date_of(context.get("date")), {"host": context.get("host_name")})
