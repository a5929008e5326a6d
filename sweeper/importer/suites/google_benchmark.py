"""Google Benchmark's JSON. Its times are those of one iteration."""

import re
from typing import Any

from sweeper.importer.suites.base import BENCHMARK, Case, Suite, as_parameters, date_of, is_number
from sweeper.model import Sample, Verdict

CLUE = r'"(real_time|cpu_time|num_cpus)" ?:'
_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
_SETTING = re.compile(r"(min_time|min_warmup_time|iterations|repeats):.*|(real|manual|process)_time")
_AGGREGATE = re.compile(r"(.*?)(?:_(mean|median|stddev|cv|BigO|RMS))?", re.DOTALL)
_NOT_METRICS = ("family_index", "per_family_instance_index", "repetitions", "repetition_index", "threads")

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


def _case(entry: Entry, parameters: dict[str, str]) -> Case:
    name, samples = parameters[BENCHMARK], []
    if entry.get("error_occurred") or entry.get("skipped"):
        said = entry.get("error_message") or entry.get("skip_message")
        return Case(
            parameters, [Sample("process", name, None)], Verdict("invalid" if entry.get("skipped") else "failed", said)
        )
    for key, value in entry.items():
        if is_number(value) and key not in _NOT_METRICS:
            is_time = key in ("real_time", "cpu_time")
            number = float(f"{value * _SECONDS[entry.get('time_unit', 'ns')]:.15g}") if is_time else value
            unit = "s" if is_time else "B/s" if key == "bytes_per_second" else ""
            metric = {"real_time": "duration", "duration": "counter_duration"}.get(key, key)
            samples.append(Sample("process", name, metric, key, unit, 1, number, number, number))
    return Case(parameters, samples)


def read(document: dict[str, Any]) -> Suite:
    """Each repetition is a repeat. Their mean is used where only aggregates were written."""
    entries = [(*_named(entry), entry) for entry in document["benchmarks"]]
    whole = {name for name, aggregate, _ in entries if not aggregate}
    entries = [each for each in entries if not each[1] or (each[1] == "mean" and each[0] not in whole)]
    names = {name for name, *_ in entries}
    differ_in_settings = len({str(_parameters(name, with_settings=False)) for name in names}) < len(names)
    cases = [_case(entry, _parameters(name, with_settings=differ_in_settings)) for name, _, entry in entries]
    context = document.get("context") or {}
    return Suite("google_benchmark", cases, date_of(context.get("date")), {"host": context.get("host_name")})
