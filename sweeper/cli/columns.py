"""Chooses the columns of the table for people: what all rows share is said once, and what explains most comes first."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sweeper.analysis.calls import is_percentile
from sweeper.analysis.table import TRAILING, RankedTable
from sweeper.analysis.why.causes import CAUSES
from sweeper.analysis.why.kernels import Kernels
from sweeper.cli import layout, output
from sweeper.gpu import sass
from sweeper.model import LINE, NO_PROFILER, as_text
from sweeper.profilers.signals import SIGNALS
from sweeper.profilers.vocabulary import METRICS, OF_TIMELINE
from sweeper.text.display import printable, quantity, shorten

_MOST = 14  # metrics, however wide the terminal
_SAMPLE = 2000  # rows, by which a large table's columns are judged
_CAUSE = "held_back_by"
_DETAIL = ("block_size", "blocks_per_sm", "stack_bytes", *sass.METRICS)
_SAID_ONCE = ("achieved_occupancy", "theoretical_occupancy", "limiter", "registers")  # even if they are constant


@dataclass(frozen=True)
class Chosen:
    frame: pd.DataFrame
    units: dict[str, str]
    shared: str  # what all rows have in common
    left_out: int  # metrics


def _by_interest(table: RankedTable, names: Sequence[str]) -> list[str]:
    """The program's own numbers, occupancy, and then the metrics that move most with the objective."""
    frame = table.frame[:_SAMPLE]
    own = set(table.repeats.loc[table.repeats["kind"].isin(["process", LINE]), "metric"].unique())
    own -= {*OF_TIMELINE}
    own |= {table.renamed.get(name, name) for name in table.goal.derived_metrics}
    goal = table.objective_by_row.fillna(table.kernels.total)[:_SAMPLE]

    def movement(column: pd.Series) -> float:
        if column.dtype.kind != "f" or column.nunique() < 2:
            return 0.0
        agreement = abs(column.rank().corr(goal.rank())) if goal[column.notna()].nunique() > 2 else 1
        return float(np.nan_to_num(agreement * (column.max() - column.min()) / column.abs().max()))

    def interest(name: str) -> tuple[bool, bool, bool, bool, float]:
        is_native = name not in METRICS and ("__" in name or " " in name)
        moves = 0.0 if is_native else movement(frame[name])
        return name not in own, name != "achieved_occupancy", is_native, name in _DETAIL, -moves

    return sorted(names, key=interest)


def _causes(kernels: Kernels, rows: pd.Index) -> pd.DataFrame:
    """The leading cause, and for each the signal that shows it, unless a metric with a shared name does."""
    leading, signals = kernels.leading.reindex(rows), []
    for cause in leading.value_counts().index:
        signal, row = CAUSES[cause].signals[0], leading.index[leading == cause][0]
        if signal not in signals and not kernels.evidence.metrics_behind(row, signal).keys() <= METRICS.keys():
            signals.append(signal)
    found = pd.concat([leading.rename(_CAUSE), kernels.evidence.signals[signals].reindex(rows)], axis=1)
    return found.reset_index(drop=True).dropna(axis=1, how="all")


def _worth_showing(
    table: RankedTable, metrics: Sequence[str] | None, width: int | None, *, extremes: bool
) -> pd.DataFrame:
    frame = table.public(metrics, extremes=extremes)
    frame["profiler"] = frame["profiler"].where(table.launched_by_row.to_numpy() & (frame["profiler"] != NO_PROFILER))
    frame["name"] = frame["name"].map(shorten(frame["name"].unique(), 24 if width and width < 120 else 40))
    frame["message"] = frame["message"].map(lambda t: t if len(t) <= 80 else f"{t[:77]}...", na_action="ignore")
    dull = [name for name in frame if frame[name].isna().all() and name not in (metrics or ())]
    dull += map(table.summary_column, table.dull_summaries)
    if (frame["status"] == "ok").all():
        dull.append("status")
    if table.kernels.point.nunique() > 1 and not table.is_by_shape:
        dull.append("shape")
    return frame.drop(columns=dull, errors="ignore")


def _constants(table: RankedTable, frame: pd.DataFrame, metrics: Sequence[str]) -> dict[str, Any]:
    """The columns that have one value. A point that failed has no say in those that are measured."""
    labels = ["device", "profiler", "arch"]
    sound = frame[(table.frame["status"] == "ok").to_numpy()]
    columns = {name: frame[name].dropna() for name in labels if name in frame}
    if len(frame) > 1:
        names: tuple[str, ...] = (*table.parameters.values(), *table.derived.values(), "name")
        columns |= {name: frame[name] for name in names if name in frame}
    if len(sound) > 1:
        names = (*metrics, *map(table.summary_column, ("repeats", "calls")))
        columns |= {name: sound[name] for name in names if name in frame}
    return {
        name: each[:1].tolist()[0]
        for name, each in columns.items()
        if each.count() == len(each) and each.nunique() == 1
    }


def _in_words(values: dict[str, Any], units: dict[str, str]) -> str:
    texts = {k: quantity(v, units[k]) if k in units and isinstance(v, float) else as_text(v) for k, v in values.items()}
    return printable(", ".join(f"{name} {text}" for name, text in texts.items()))


def _that_fit(
    frame: pd.DataFrame, units: dict[str, str], optional: Sequence[list[str]], width: int | None
) -> list[str]:
    """Each group of optional columns is taken if there is still room for it."""
    groups = [[name for name in group if name in frame] for group in optional]
    kept = [name for name in frame if not any(name in group for group in groups)]
    sample = frame if len(frame) <= _SAMPLE else frame.sample(_SAMPLE, random_state=0)
    columns = dict(zip(frame, output.columns_of(sample, units), strict=True))
    for group in groups:
        if not width or layout.fits([columns[name] for name in (*kept, *group)], width, 24):
            kept += group
    return [name for name in frame if name in kept]


def choose(
    table: RankedTable, kernels: Kernels, metrics: Sequence[str] | None, *, extremes: bool, width: int | None
) -> Chosen:
    """With `metrics`, just those. With a `width`, as many others as fit in it."""
    frame, units = _worth_showing(table, metrics, width, extremes=extremes), table.all_units
    objectives = [table.column_of(name) for name in table.goal.objectives]
    others = _by_interest(
        table,
        [
            name
            for name in table.metrics
            if name in frame and name not in objectives and not metrics and not is_percentile(name)
        ],
    )
    constants = _constants(table, frame, others)
    told = [name for name in others[:3] if name not in _DETAIL and "__" not in name]
    shared = {k: v for k, v in constants.items() if k not in others or (v and k in (*told, *_SAID_ONCE))}
    frame = frame.drop(columns=list(constants))
    if metrics:
        return Chosen(frame, units, _in_words(shared, units), 0)

    varying = [name for name in others if name in frame and (name not in _DETAIL or len(frame) > 1)]
    varying = [name for name in varying if frame[name].dtype.kind != "f" or frame[name].any()][:_MOST]
    with_ends = {name: [name, f"{name}_min", f"{name}_max"] for name in others}
    frame = frame.drop(columns=[c for name in others if name not in varying for c in with_ends[name]], errors="ignore")
    causes = _causes(kernels, table.frame.index).drop(columns=list(frame), errors="ignore")
    units |= {name: SIGNALS[name].unit for name in causes if name != _CAUSE}
    last = [name for name in TRAILING if name in frame and not (name == "shape" and table.is_by_shape)]
    frame = pd.concat([frame.drop(columns=last), causes, frame[last]], axis=1)
    first = ["message", *map(table.summary_column, ("calls", "total", "share", "spread")), *causes]
    optional = [*([name] for name in first), *map(with_ends.__getitem__, varying)]
    kept = _that_fit(frame, units, optional if table.is_by_shape else [*optional, ["shape"]], width)
    return Chosen(frame[kept], units, _in_words(shared, units), len({*others} - {*kept, *shared}))
