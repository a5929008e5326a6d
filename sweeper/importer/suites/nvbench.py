"""NVBench's --json. Before 2022 it wrote mappings by name where it now writes lists, and no tags."""

import re
from dataclasses import replace
from typing import Any

from sweeper.importer.suites.base import BENCHMARK, Case, Suite, as_parameters, is_number
from sweeper.model import Sample, Verdict

CLUE = r'"(sm_version|axis_values)" ?:'
_TIMES = ("nv/cold/time/gpu/mean", "Average GPU Time (Cold)", "nv/batch/time/gpu/mean", "Average GPU Time (Batch)")
_TIMES_ON_HOST = ("nv/cpu_only/time/cpu/mean",)
_UNITS = {"duration": "s", "bytes": "B", "byte_rate": "B/s", "percentage": "ratio", "frequency": "Hz"}


def _by_name(entries: Any, key: str = "name") -> dict[str, Any]:
    return entries if isinstance(entries, dict) else {each.get(key) or each["name"]: each for each in entries or ()}


def _summaries(state: dict[str, Any]) -> dict[str, tuple[float, str]]:
    found = {}
    for name, summary in _by_name(state.get("summaries"), "tag").items():
        data = _by_name(summary["data"]) if "data" in summary else summary
        value, hint = data.get("value") or {}, summary.get("hint") or ""
        if value.get("type") in ("float64", "int64") and is_number(number := float(value["value"] or "nan")):
            found[name] = number, _UNITS.get(hint["value"] if isinstance(hint, dict) else hint, "")
    return found


def _samples(name: str, summaries: dict[str, tuple[float, str]]) -> list[Sample]:
    timed = next((tag for tag in (*_TIMES, *_TIMES_ON_HOST) if tag in summaries), None)
    found = []
    for tag, (value, unit) in summaries.items():
        metric = re.sub(r"\W+", "_", tag.removeprefix("nv/").lower()).strip("_")
        low, high = (
            summaries.get(tag.replace("/mean", end), (None,))[0] if "/mean" in tag else value
            for end in ("/min", "/max")
        )
        found.append(
            Sample(
                "kernel", name, *(("duration", tag, "s") if tag == timed else (metric, tag, unit)), 1, value, low, high
            )
        )
    return found


def read(document: dict[str, Any]) -> Suite:
    devices, cases = {each["id"]: each for each in document.get("devices") or ()}, []
    for benchmark in document["benchmarks"] or ():
        name, states = benchmark["name"], benchmark["states"] or ()
        for state in states.values() if isinstance(states, dict) else states:
            axes = {axis: each["value"] for axis, each in _by_name(state.get("axis_values")).items()}
            samples, verdict = _samples(name, _summaries(state)), Verdict()
            if state.get("is_skipped") or not samples:
                reason = state.get("skip_reason") or "NVBench measured nothing"
                samples = [Sample("kernel", name, None)]
                verdict = Verdict("failed" if reason.startswith("Unexpected error") else "invalid", reason)
            device = devices.get(state.get("device"), {})
            arch = f"sm_{device['sm_version'] // 10}" if device.get("sm_version") else None
            placed = [replace(sample, device=device.get("name"), arch=arch) for sample in samples]
            cases.append(Case(as_parameters(axes, **{BENCHMARK: name}), placed, verdict))
    return Suite("nvbench", cases)
