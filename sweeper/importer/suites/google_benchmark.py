"""This module reads Google Benchmark's JSON, whose times are those of one iteration."""

import re
from collections import Counter, defaultdict

from sweeper.errors import SweeperError
from sweeper.importer.suites.base import (
    BENCHMARK,
    Case,
    JsonObject,
    Suite,
    as_parameters,
    date_of,
    first_object,
    is_true,
    no_measurement,
    number_in,
    numbered,
    quoted,
    sample_of_one_call,
    time_in,
)
from sweeper.model import RowKind, Sample, Status, Verdict
from sweeper.profilers.parsing.units import in_base

CLUES = (r'"benchmarks" ?:', r'"(real_time|cpu_time|num_cpus)" ?:')

_SECONDS_PER_UNIT = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}

# These are the parts of a name such as BM_gemm/n:64/8k/manual_time_mean.
_ARGUMENT = re.compile(r"(?:(?P<axis>[^:]+):)?(?P<number>-?[0-9]+)(?P<suffix>[kM]?)")
_SETTING = re.compile(r"(min_time|min_warmup_time|iterations|repeats):.*|(real|manual|process)_time")
_AGGREGATE_SUFFIX = re.compile(r"_(mean|median|stddev|cv|BigO|RMS)\Z")
_SUFFIX_FACTORS = {"": 1, "k": 2**10, "M": 2**20}

_NOT_METRICS = (
    *("family_index", "per_family_instance_index", "repetitions", "repetition_index", "threads"),
    *("name", "run_name", "label"),  # these are text, even where they are all digits
)
_METRIC_NAMES = {"real_time": "duration", "duration": "counter_duration"}  # a user's counter may be called duration


def read(text: str, _better: str | None) -> Suite:
    """Return a case for each repetition of each benchmark."""
    document = first_object(text)

    entries = _repetitions(document["benchmarks"])
    names = [_full_name(entry) for entry in entries]
    with_settings = _differ_only_in_settings(names)
    points = _kept_apart([_parameters(name, with_settings=with_settings) for name in names], _families(entries))
    context = document.get("context") or {}
    return Suite(
        tool="google_benchmark",
        cases=[_case(entry, point) for entry, point in zip(entries, points, strict=True)],
        date=date_of(context.get("date")),
        machine={"host": context.get("host_name")},
    )


def _name_under(key: str, entry: JsonObject) -> str:
    name = entry[key]
    if not isinstance(name, str):
        raise SweeperError(f"one benchmark's {key} is {quoted(name)}, which is not a name.")
    return name


def _full_name(entry: JsonObject) -> str:
    """Return the name of an entry's benchmark with its arguments, which its repetitions and aggregates all share."""
    if "run_name" in entry:
        return _name_under("run_name", entry)
    return _AGGREGATE_SUFFIX.sub("", _name_under("name", entry))


def _aggregate(entry: JsonObject) -> str | None:
    """Return which aggregate an entry is, such as "mean", or None. Older releases show it only by the name's suffix."""
    if "run_name" in entry:
        return entry.get("aggregate_name")
    suffix = _AGGREGATE_SUFFIX.search(_name_under("name", entry))
    return suffix[1] if suffix else None


def _repetitions(entries: list[JsonObject]) -> list[JsonObject]:
    """Return the entries that are repetitions, and the mean of each benchmark that has only aggregates."""

    def benchmark_of(entry: JsonObject) -> tuple[str, object]:
        return _full_name(entry), entry.get("family_index")

    with_repetitions = {benchmark_of(entry) for entry in entries if not _aggregate(entry)}
    repetitions = []
    for entry in entries:
        aggregate = _aggregate(entry)
        if not aggregate or (aggregate == "mean" and benchmark_of(entry) not in with_repetitions):
            repetitions.append(entry)
    return repetitions


def _differ_only_in_settings(full_names: list[str]) -> bool:
    """Return whether two benchmarks would be one point if settings such as min_time:2 were left out."""
    points = {str(_parameters(name, with_settings=False)) for name in full_names}
    return len(points) < len(set(full_names))


def _parameters(full_name: str, *, with_settings: bool) -> dict[str, str]:
    """Return the parameters in a name: BM_gemm/tiled/n:64/8 has benchmark=BM_gemm/tiled, n=64 and arg2=8."""
    function, *parts = full_name.split("/")
    words = [function]
    axes: dict[str, int] = {}
    for part in parts:
        argument = _ARGUMENT.fullmatch(part)
        if _SETTING.fullmatch(part):
            if with_settings:
                words.append(part)
        elif argument:
            axis = argument["axis"] or f"arg{len(axes) + 1}"
            axes[axis] = int(argument["number"]) * _SUFFIX_FACTORS[argument["suffix"]]
        else:
            words.append(part)
    return as_parameters(axes, leading={BENCHMARK: "/".join(words)})


def _families(entries: list[JsonObject]) -> list[str]:
    """Return, for each entry, which of the program's registered benchmarks it is of.

    Releases before family_index show a second benchmark of one name by giving a repetition's number again.
    """
    times_seen = Counter[tuple[str, str]]()
    families = []
    for entry in entries:
        has_several_repetitions = (number_in(entry.get("repetitions")) or 0) > 1
        if "family_index" in entry or "repetition_index" not in entry or has_several_repetitions:
            families.append(str(entry.get("family_index")))
        else:
            repetition = (entry["name"], str(entry["repetition_index"]))
            times_seen[repetition] += 1
            families.append(str(times_seen[repetition]))
    return families


def _kept_apart(points: list[dict[str, str]], families: list[str]) -> list[dict[str, str]]:
    """Return the points with a number after the name of each benchmark that would be pooled with another.

    One function is often registered several times with other arguments, and is then one benchmark.
    """
    families_by_point = defaultdict(set)
    for point, family in zip(points, families, strict=True):
        families_by_point[str(point)].add(family)
    shared_names = {point[BENCHMARK] for point in points if len(families_by_point[str(point)]) > 1}

    family_numbers: dict[str, dict[str, int]] = {name: {} for name in shared_names}
    distinct_points = []
    for point, family in zip(points, families, strict=True):
        name = point[BENCHMARK]
        if name in shared_names:
            number = family_numbers[name].setdefault(family, len(family_numbers[name]) + 1)
            name = numbered(name, number)
        distinct_points.append({**point, BENCHMARK: name})
    return distinct_points


def _case(entry: JsonObject, parameters: dict[str, str]) -> Case:
    name = parameters[BENCHMARK]
    failure = _failure(entry)
    if failure:
        return Case(parameters, [Sample(RowKind.PROCESS, name, None)], failure)

    samples = []
    for key, written in entry.items():
        value = number_in(written)
        if value is None or key in _NOT_METRICS:
            continue
        unit = "B/s" if key == "bytes_per_second" else ""
        if key in ("real_time", "cpu_time"):
            value = in_base(value, _seconds_per_unit(entry))
            unit = "s"
        metric = _METRIC_NAMES.get(key, key)
        samples.append(
            sample_of_one_call(
                RowKind.PROCESS, name, metric=metric, native_metric=key, unit=unit, mean=value, extremes=(value, value)
            )
        )
    return Case(parameters, samples)


def _failure(entry: JsonObject) -> Verdict | None:
    """Return the verdict on an entry that was skipped, had an error or has no time. Return None for a sound one."""
    written_message = entry.get("error_message") or entry.get("skip_message")
    message = str(written_message) if written_message else None
    if is_true(entry.get("skipped")):
        return Verdict(Status.INVALID, message)
    if is_true(entry.get("error_occurred")):
        return Verdict(Status.FAILED, message)
    if time_in(entry.get("real_time")) is None:
        return no_measurement("real_time", entry.get("real_time"))
    return None


def _seconds_per_unit(entry: JsonObject) -> float:
    unit = entry.get("time_unit", "ns")  # the earliest releases have no such key, and count in nanoseconds
    if str(unit) not in _SECONDS_PER_UNIT:
        raise SweeperError(
            f"the time_unit of {quoted(_full_name(entry))} is {quoted(unit)}, so its times cannot be read. "
            f"It must be one of {', '.join(_SECONDS_PER_UNIT)}."
        )
    return _SECONDS_PER_UNIT[unit]
