"""NVBench's --json. Before 2022 it wrote mappings by name where it now writes lists, and no tags."""

import re
from collections import Counter
from dataclasses import replace
from typing import Any

from sweeper.importer.suites.base import (
    BENCHMARK,
    Case,
    Suite,
    as_parameters,
    is_true,
    no_time,
    number_in,
    numbered,
    time_in,
)
from sweeper.model import Sample, Verdict

CLUE = r'"(sm_version|axis_values)" ?:'
_TIMES = (  # the first that a state has is its duration
    "nv/cold/time/gpu/mean",
    "Average GPU Time (Cold)",
    "nv/batch/time/gpu/mean",
    "Average GPU Time (Batch)",
    "nv/cpu_only/time/cpu/mean",
)
_UNITS = {"duration": "s", "bytes": "B", "byte_rate": "B/s", "percentage": "ratio", "frequency": "Hz"}


def _by_name(entries: Any, key: str = "name") -> dict[str, Any]:
    return entries if isinstance(entries, dict) else {each.get(key) or each["name"]: each for each in entries or ()}


def _summaries(state: dict[str, Any]) -> dict[str, tuple[Any, str]]:
    """Return each figure as it is written, with its unit. A time is among them whatever it holds."""
    summaries = {}
    for tag, summary in _by_name(state.get("summaries"), "tag").items():
        data = _by_name(summary["data"]) if "data" in summary else summary
        value = data.get("value") or {}
        hint = summary.get("hint") or ""
        if value.get("type") in ("float64", "int64") or tag in _TIMES:
            summaries[tag] = value.get("value"), _UNITS.get(hint["value"] if isinstance(hint, dict) else hint, "")
    return summaries


def _samples(name: str, summaries: dict[str, tuple[Any, str]], timed: str | None) -> list[Sample]:
    numbers = {tag: number_in(written) for tag, (written, _) in summaries.items()}
    samples = []
    for tag, value in numbers.items():
        if value is None:
            continue
        low, high = (numbers.get(tag.replace("/mean", end)) for end in ("/min", "/max"))
        if tag == timed:
            samples.append(Sample("kernel", name, "duration", tag, "s", 1, value, low, high))
        else:
            metric = re.sub(r"\W+", "_", tag.removeprefix("nv/").lower()).strip("_")
            samples.append(Sample("kernel", name, metric, tag, summaries[tag][1], 1, value, low, high))
    return samples


def _outcome(name: str, state: dict[str, Any]) -> tuple[list[Sample], Verdict]:
    summaries = _summaries(state)
    timed = next((tag for tag in _TIMES if tag in summaries), None)
    samples = _samples(name, summaries, timed)
    unmeasured = [Sample("kernel", name, None)]
    is_skipped = is_true(state.get("is_skipped"))
    if timed and not is_skipped and time_in(summaries[timed][0]) is None:
        return unmeasured, no_time("time", summaries[timed][0])
    if is_skipped or not samples:
        reason = state.get("skip_reason") or "NVBench measured nothing"
        return unmeasured, Verdict("failed" if reason.startswith("Unexpected error") else "invalid", reason)
    return samples, Verdict()


def read(document: dict[str, Any]) -> Suite:
    devices = {str(device["id"]): device for device in document.get("devices") or ()}
    namesakes = Counter[str]()
    cases = []
    for benchmark in document["benchmarks"] or ():
        written = str(benchmark["name"])
        namesakes[written] += 1
        name = numbered(written, namesakes[written])
        states = benchmark["states"] or ()
        for state in states.values() if isinstance(states, dict) else states:
            axes = {axis: entry["value"] for axis, entry in _by_name(state.get("axis_values")).items()}
            samples, verdict = _outcome(name, state)
            device = devices.get(str(state.get("device")), {})
            version = number_in(device.get("sm_version"))
            arch = f"sm_{int(version) // 10}" if version else None
            model = str(device["name"]) if device.get("name") else None
            placed = [replace(sample, device=model, arch=arch) for sample in samples]
            cases.append(Case(as_parameters(axes, **{BENCHMARK: name}), placed, verdict))
    return Suite("nvbench", cases)
