"""This module explains one point, or the difference between two, as the records that `--format json` prints."""

import math
from collections.abc import Sequence

from sweeper.analysis.json_record import Record
from sweeper.analysis.why.causes import CAUSES, CauseName
from sweeper.analysis.why.kernel import Kernel, signal_in_words
from sweeper.analysis.why.kernels import Kernels
from sweeper.analysis.why.overview import busiest_units, top_stall
from sweeper.analysis.why.pairs import (
    MORE_WORK_RATIO,
    SAME_RATIO,
    Pair,
    causes_of_extra_time,
    extra_dram_traffic,
    factors,
    has_moved,
    is_about_one,
    paired,
    shared_causes,
    work_ratio,
)
from sweeper.analysis.why.remarks import remarks_on
from sweeper.analysis.why.remedies import remedy_for
from sweeper.analysis.wording import finite_or_none, ratio_in_words
from sweeper.gpu import sass
from sweeper.profilers.vocabulary.signals import SIGNALS

# These keep an explanation short enough to read.
_LEAST_SHARE_OF_TIME = 0.03  # a kernel with less of its point's time is left out
_MOST_KERNELS = 33  # as many as can have that share, so that this limits only kernels with no time


def of_point(kernels: Kernels, row: int) -> list[Record]:
    """Return a record for each kernel that matters at a point, which says what holds it back."""
    of_this_point = kernels.of_point(row)
    times = [kernel.time for kernel in of_this_point]
    point_time = sum(time for time in times if time > 0)
    return [
        _kernel_record(kernels, of_this_point[position], point_time)
        for position in _positions_that_matter(times, point_time)
    ]


def of_two(kernels: Kernels, row: int, other: int, *, with_evidence: bool = True) -> list[Record]:
    """Return a record for each pair of kernels that matters, with the causes of the slower one's extra time.

    It is quicker without the evidence, which is the stored metrics behind each cause.
    """
    pairs = paired(*kernels.of_both(row, other))
    times = [pair.slower.time for pair in pairs]
    return [
        _pair_record(kernels, pairs[position], with_evidence=with_evidence)
        for position in _positions_that_matter(times, sum(times))
    ]


def _positions_that_matter(times: Sequence[float], whole_time: float) -> list[int]:
    """Return the positions of the first time, and of each other that is not known to be a small part of the whole."""
    positions = []
    for position, time in enumerate(times):
        is_small = time < _LEAST_SHARE_OF_TIME * whole_time
        if position == 0 or not is_small:
            positions.append(position)
    return positions[:_MOST_KERNELS]


def _kernel_record(kernels: Kernels, kernel: Kernel, point_time: float) -> Record:
    lines = kernels.evidence.lines
    units = busiest_units(kernel.signals)
    return {
        "name": kernel.name,
        "point": kernels.table.values(kernel.row),
        "time": finite_or_none(kernel.time),
        "share": finite_or_none(kernel.time / point_time) if point_time else None,
        "main_shape": _main_shape(kernels, kernel.row),
        "causes": [_cause_record(kernels, kernel, cause, with_evidence=True) for cause in kernel.named_causes],
        "busiest_units": units,
        "has_all_loads": not math.isnan(kernel.signals["memory_busy"] + kernel.signals["compute_busy"]),
        "headroom": 1 / min(units[0]["load"], 1) if units and units[0]["load"] > 0 else None,
        "top_stall": top_stall(kernel.signals),
        "missing": kernel.missing_metrics,
        "not_shown": kernel.unseen_causes,
        "remarks": [*_harmless_waste(kernel), *remarks_on(kernels.evidence, kernel.row)],
        "machine_code": _machine_code(kernels, kernel.row),
        "profilers_advice": _profilers_advice(kernels, kernel.row),
        "lines": lines.loc[lines["row"] == kernel.row, ["file", "line", "source", "share", "stall"]].to_dict("records"),
    }


def _harmless_waste(kernel: Kernel) -> list[str]:
    """Return a clause for each waste of memory that a profiler would warn of, but that weighs too little to name."""
    return [
        f"{kernel.describe(cause)}, but that costs little time here"
        for cause in (CauseName.UNCOALESCED, CauseName.BANK_CONFLICTS)
        if cause in kernel.weights and cause not in kernel.named_causes
    ]


def _main_shape(kernels: Kernels, row: int) -> Record | None:
    """Return the shape that a kernel's figures are of, with its share of the time, or None if the kernel has one."""
    shapes = kernels.evidence.main_shapes
    if row not in shapes.index:
        return None
    return {"shape": shapes.at[row, "shape"], "share": finite_or_none(shapes.at[row, "share_of_time"])}


def _machine_code(kernels: Kernels, row: int) -> Record:
    """Return what the static pass found in a kernel's code, without the counts that are 0."""
    table = kernels.table
    figures = {name: table.frame.at[row, name] for name in sass.METRICS if name in table.measured_units}
    return {name: value for name, value in figures.items() if isinstance(value, str) or (value and value > 0)}


def _profilers_advice(kernels: Kernels, row: int) -> list[Record]:
    """Return the profiler's own rules that estimate a saving for a kernel, the greatest saving first."""
    advice = kernels.evidence.advice
    advice = advice[advice["row"] == row].dropna(subset="saving").sort_values("saving", ascending=False)
    return [
        {"rule": entry.rule if isinstance(entry.rule, str) else None, "text": entry.text, "saving": entry.saving}
        for entry in advice.itertuples()
    ]


def _cause_record(kernels: Kernels, kernel: Kernel, cause: str, *, with_evidence: bool) -> Record:
    weight = kernel.weights.get(cause, math.nan)
    return {
        "cause": cause,
        "says": kernel.describe(cause),
        "weight": finite_or_none(weight),
        "gain": None if math.isnan(weight) else finite_or_none(kernel.gains[cause]),
        "figures": _figures(cause, kernel, None),
        "evidence": kernels.metrics_behind(kernel, cause) if with_evidence else {},
        "advice": remedy_for(cause, kernel.signals, is_triton=kernel.name in kernels.evidence.triton_kernels),
    }


def _figures(cause: str, kernel: Kernel, counterpart: Kernel | None) -> dict[str, str]:
    """Return the signals that show a cause, in words. Against a counterpart, those that are alike are left out."""
    figures = {}
    for signal in CAUSES[cause].signals:
        value = kernel.signals[signal]
        other_value = counterpart.signals[signal] if counterpart else math.nan
        if not value > 0:
            continue
        if math.isnan(other_value):
            figures[SIGNALS[signal].meaning] = signal_in_words(signal, value)
        elif has_moved(signal, other_value, value):
            figures[SIGNALS[signal].meaning] = _one_against_other(signal, value, other_value)
    return figures


def _pair_record(kernels: Kernels, pair: Pair, *, with_evidence: bool) -> Record:
    first = pair.first
    second = pair.second
    causes = [
        _extra_time_record(kernels, pair, cause, cost, with_evidence=with_evidence)
        for cause, cost in causes_of_extra_time(pair).items()
    ]
    known_factors = factors(first, second) if first and second else {}
    is_explained = any(cause["weight"] for cause in causes) or is_about_one(pair.ratio or 1)
    return {
        "name": first.name if first else pair.slower.name,
        "other_name": second.name if second else None,
        "time": finite_or_none(first.time) if first else 0.0,
        "other_time": finite_or_none(second.time) if second else 0.0,
        "ratio": finite_or_none(pair.ratio),
        "factors": {factor.value: value for factor, value in known_factors.items()},
        "changes": pair.changes,
        "causes": causes,
        "slower": "first" if pair.slower is first else "second",
        "shared_causes": shared_causes(pair),
        "missing": [] if is_explained else _missing_from_either(pair),
        "not_shown": [] if is_explained else pair.slower.unseen_causes,
    }


def _missing_from_either(pair: Pair) -> list[str]:
    metrics = [*pair.slower.missing_metrics, *(pair.faster.missing_metrics if pair.faster else [])]
    return list(dict.fromkeys(metrics))


def _extra_time_record(kernels: Kernels, pair: Pair, cause: str, cost: float, *, with_evidence: bool) -> Record:
    """Return the record of a cause that costs the slower kernel `cost` seconds. Its weight is of the extra time."""
    record = _cause_record(kernels, pair.slower, cause, with_evidence=with_evidence)
    has_weight = pair.extra_time > (1 - 1 / SAME_RATIO) * pair.slower.time and not math.isnan(cost)
    record["weight"] = finite_or_none(min(cost / pair.extra_time, 1)) if has_weight else None
    record["figures"] = _figures(cause, pair.slower, pair.faster)
    if cause == CauseName.MORE_WORK:
        record |= _more_work(pair)
        record["evidence"]["calls"] = finite_or_none(pair.slower.calls)
    record["other_evidence"] = kernels.metrics_behind(pair.faster, cause) if pair.faster and with_evidence else {}
    return record


def _more_work(pair: Pair) -> Record:
    """Return the figures of which the slower kernel has more, and other words if the extra work is all DRAM's."""
    slower = pair.slower
    faster = pair.faster
    if not faster:
        return {}
    figures = {}
    for signal in CAUSES[CauseName.MORE_WORK].signals:
        value = slower.signals_of_all_calls[signal]
        other_value = faster.signals_of_all_calls[signal]
        if value > other_value and has_moved(signal, other_value, value):
            figures[SIGNALS[signal].meaning] = _one_against_other(signal, value, other_value)
    if work_ratio(factors(faster, slower)) > MORE_WORK_RATIO:
        return {"figures": figures}
    return {
        "figures": figures,
        "says": f"it moves {ratio_in_words(extra_dram_traffic(pair))} as many bytes through DRAM, which limits both",
        "advice": "Have neighbouring threads touch neighbouring addresses, and reuse data while the caches have it.",
    }


def _one_against_other(signal: str, value: float, other_value: float) -> str:
    return f"{signal_in_words(signal, value)} against {signal_in_words(signal, other_value)}"
