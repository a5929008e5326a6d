"""This module reads NVBench's --json. Before 2022 it wrote mappings by name where it now writes lists, and no tags."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from sweeper.importer.suites.base import (
    BENCHMARK,
    Case,
    JsonObject,
    Suite,
    as_parameters,
    first_object,
    is_true,
    no_measurement,
    number_in,
    numbered,
    sample_of_one_call,
    time_in,
)
from sweeper.model import RowKind, Sample, Status, Verdict

CLUES = (r'"(benchmarks|devices)" ?:', r'"(sm_version|axis_values)" ?:')

# The first of these that a state has is its duration.
_TIME_TAGS = (
    "nv/cold/time/gpu/mean",
    "Average GPU Time (Cold)",
    "nv/batch/time/gpu/mean",
    "Average GPU Time (Batch)",
    "nv/cpu_only/time/cpu/mean",
)
_UNIT_OF_HINT = {"duration": "s", "bytes": "B", "byte_rate": "B/s", "percentage": "ratio", "frequency": "Hz"}


@dataclass(frozen=True)
class _Summary:
    """A summary is one figure that NVBench gives for a state, which is its word for a point on a device."""

    written: Any
    unit: str


def read(text: str, _better: str | None) -> Suite:
    """Return a case for each state of each benchmark."""
    document = first_object(text)
    devices = {str(device["id"]): device for device in document.get("devices") or ()}
    times_seen = Counter[str]()
    cases = []
    for benchmark in document["benchmarks"] or ():
        written_name = str(benchmark["name"])
        times_seen[written_name] += 1
        name = numbered(written_name, times_seen[written_name])
        for state in _states(benchmark):
            cases.append(_case(name, state, devices.get(str(state.get("device")), {})))
    return Suite(tool="nvbench", cases=cases)


def _states(benchmark: JsonObject) -> list[JsonObject]:
    states = benchmark["states"] or ()
    return list(states.values() if isinstance(states, dict) else states)


def _by_name(entries: Any, key: str = "name") -> dict[str, Any]:
    """Return a list of objects as the mapping that older releases wrote. One that lacks `key` goes by its name."""
    if isinstance(entries, dict):
        return entries
    return {entry.get(key) or entry["name"]: entry for entry in entries or ()}


def _case(name: str, state: JsonObject, device: JsonObject) -> Case:
    axes = {axis: entry["value"] for axis, entry in _by_name(state.get("axis_values")).items()}
    samples, verdict = _outcome(name, state)
    sm_version = number_in(device.get("sm_version"))  # 860 for sm_86
    arch = f"sm_{int(sm_version) // 10}" if sm_version else None
    model = str(device["name"]) if device.get("name") else None
    return Case(
        parameters=as_parameters(axes, leading={BENCHMARK: name}),
        samples=[replace(sample, device=model, arch=arch) for sample in samples],
        verdict=verdict,
    )


def _outcome(name: str, state: JsonObject) -> tuple[list[Sample], Verdict]:
    """Return a state's samples and the verdict on it. One that is not ok gets a single sample with no metric."""
    summaries = _summaries(state)
    time_tag = next((tag for tag in _TIME_TAGS if tag in summaries), None)
    samples = _samples(name, summaries, time_tag)
    unmeasured = [Sample(RowKind.KERNEL, name, None)]

    if is_true(state.get("is_skipped")):
        return unmeasured, _skipped(state)
    if time_tag and time_in(summaries[time_tag].written) is None:
        return unmeasured, no_measurement("time", summaries[time_tag].written)
    if not samples:
        return unmeasured, _skipped(state)
    return samples, Verdict()


def _skipped(state: JsonObject) -> Verdict:
    """Return the verdict on a state with no results. NVBench also calls it skipped if its benchmark threw an error."""
    reason = state.get("skip_reason") or "NVBench measured nothing"
    return Verdict(Status.FAILED if reason.startswith("Unexpected error") else Status.INVALID, reason)


def _summaries(state: JsonObject) -> dict[str, _Summary]:
    """Return a state's numeric summaries by their tags. A time is among them whatever it holds."""
    summaries = {}
    for tag, summary in _by_name(state.get("summaries"), "tag").items():
        fields = _by_name(summary["data"]) if "data" in summary else summary
        value = fields.get("value") or {}
        if value.get("type") in ("float64", "int64") or tag in _TIME_TAGS:
            summaries[tag] = _Summary(written=value.get("value"), unit=_unit_of(summary))
    return summaries


def _unit_of(summary: JsonObject) -> str:
    hint = summary.get("hint") or ""
    if isinstance(hint, dict):  # as older releases wrote it
        hint = hint["value"]
    return _UNIT_OF_HINT.get(hint, "")


def _samples(name: str, summaries: dict[str, _Summary], time_tag: str | None) -> list[Sample]:
    numbers = {tag: number_in(summary.written) for tag, summary in summaries.items()}
    samples = []
    for tag, value in numbers.items():
        if value is None:
            continue
        if tag == time_tag:
            metric = "duration"
            unit = "s"
        else:
            metric = re.sub(r"\W+", "_", tag.removeprefix("nv/").lower()).strip("_")
            unit = summaries[tag].unit
        extremes = (numbers.get(tag.replace("/mean", "/min")), numbers.get(tag.replace("/mean", "/max")))
        samples.append(
            sample_of_one_call(
                RowKind.KERNEL, name, metric=metric, native_metric=tag, unit=unit, mean=value, extremes=extremes
            )
        )
    return samples
