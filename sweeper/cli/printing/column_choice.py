"""This module chooses the columns of the results that people see.

What all rows share is said once above the table. Of the other metrics, those that explain the most come first, and as
many are shown as there is room for.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sweeper.analysis.single_calls.recomputed_rows import is_percentile
from sweeper.analysis.table.headings import free_heading
from sweeper.analysis.table.wide_table import TRAILING_COLUMNS, RankedTable
from sweeper.analysis.why.causes import CAUSES
from sweeper.analysis.why.columns import CAUSE_COLUMN
from sweeper.analysis.why.kernels import Kernels
from sweeper.cli.printing import layout
from sweeper.cli.printing.cells import columns_of
from sweeper.cli.printing.frames import MAX_NAME_WIDTH, with_short_names
from sweeper.gpu import sass
from sweeper.model import NO_PROFILER, RowKind, Status, as_text
from sweeper.profilers.vocabulary.metric_names import BENCH_MEDIAN, BENCH_UNITS, METRICS, OF_TIMELINE
from sweeper.profilers.vocabulary.signals import SIGNALS
from sweeper.text.display import printable, quantity

# All of these numbers are chosen by eye. The widths are in characters.
_MAX_METRICS = 14  # however wide the terminal is
_SAMPLE_ROWS = 2000  # a larger table's columns are judged by this many rows, to save time
_NARROW_TERMINAL_WIDTH = 120
_NARROW_TEXT_WIDTH = 24  # of a name in a narrow terminal, and of any text where it makes room for a metric
_MAX_MESSAGE_WIDTH = 80
_MAX_OTHER_CONSTANTS = 3  # how many of the most interesting metrics may be said above the table, besides those below

_ALWAYS_WORTH_SAYING = ("achieved_occupancy", "theoretical_occupancy", "limiter", "registers")
_MINOR_METRICS = ("block_size", "blocks_per_sm", "stack_bytes", *sass.METRICS)


@dataclass(frozen=True)
class ChosenColumns:
    """This is the part of a table that is printed for people, with what is said of the rest."""

    frame: pd.DataFrame
    units: Mapping[str, str]
    shared: str  # what all rows have in common, in words
    metrics_left_out: int = 0


def choose_columns(
    table: RankedTable, kernels: Kernels, metrics: Sequence[str] | None, *, extremes: bool, width: int | None
) -> ChosenColumns:
    """Return the columns to print: with just these `metrics`, or else with as many as fit in `width`, if it is set."""
    frame = _without_empty_columns(table, metrics, extremes=extremes, width=width)
    optional_metrics = [] if metrics else _by_interest(table, _optional_metrics(table, frame))

    constants = _constants(table, frame, optional_metrics)
    shared = _worth_saying(constants, optional_metrics)
    shared_in_words = _in_words(shared, table.all_units)
    frame = frame.drop(columns=list(constants))
    if metrics:
        return ChosenColumns(frame=frame, units=table.all_units, shared=shared_in_words)

    varying_metrics = [name for name in optional_metrics if _is_worth_a_column(name, frame)][:_MAX_METRICS]
    for name in set(optional_metrics) - set(varying_metrics):
        frame = frame.drop(columns=_with_extremes(table, name), errors="ignore")

    shown_already = [name for name in frame if name in table.measured_units]
    causes = _cause_columns(kernels, table.frame.index).drop(columns=shown_already, errors="ignore")
    units = table.all_units | {free_heading(name, frame): SIGNALS[name].unit for name in causes if name in SIGNALS}
    causes = causes.rename(columns=lambda name: free_heading(name, frame))
    frame = _with_columns_before_trailing(table, frame, causes)
    if width:
        frame = frame[_columns_that_fit(frame, units, _optional_groups(table, list(causes), varying_metrics), width)]

    left_out = set(optional_metrics) - {*frame.columns, *shared}
    return ChosenColumns(frame=frame, units=units, shared=shared_in_words, metrics_left_out=len(left_out))


def _without_empty_columns(
    table: RankedTable, metrics: Sequence[str] | None, *, extremes: bool, width: int | None
) -> pd.DataFrame:
    """Return the table's columns that say something, with long names and messages cut short."""
    is_narrow = width is not None and width < _NARROW_TERMINAL_WIDTH
    frame = table.public(metrics, extremes=extremes)
    frame = with_short_names(frame, _NARROW_TEXT_WIDTH if is_narrow else MAX_NAME_WIDTH)
    was_profiled = table.launched_by_row.to_numpy() & (frame["profiler"] != NO_PROFILER)
    frame["profiler"] = frame["profiler"].where(was_profiled)
    frame["message"] = frame["message"].map(_cut_short, na_action="ignore")

    requested = metrics or ()
    needless = [name for name in frame if frame[name].isna().all() and name not in requested]
    if BENCH_MEDIAN not in requested and _is_median_call_a_copy(table):
        needless.append(BENCH_MEDIAN)
    needless += map(table.summary_column, table.dull_summaries)
    if (frame["status"] == Status.OK).all():
        needless.append("status")
    if table.kernels.point.nunique() > 1 and not table.is_by_shape:  # the parameters tell the points apart
        needless.append("shape")
    return frame.drop(columns=needless, errors="ignore")


def _is_median_call_a_copy(table: RankedTable) -> bool:
    """Return whether the time that `bench` gives is each row's duration too, as when a call has one kernel."""
    if BENCH_MEDIAN not in table.measured_units or table.objective == BENCH_MEDIAN:
        return False
    return bool(table.measured(BENCH_MEDIAN).equals(table.measured("duration")))


def _cut_short(message: str) -> str:
    if len(message) <= _MAX_MESSAGE_WIDTH:
        return message
    return message[: _MAX_MESSAGE_WIDTH - len("...")] + "..."


def _optional_metrics(table: RankedTable, frame: pd.DataFrame) -> list[str]:
    """Return the metrics that may be left out. The objectives may not, nor percentiles, which were asked for."""
    objectives = [table.column_of(name) for name in table.goal.objectives]
    return [name for name in table.metrics if name in frame and name not in objectives and not is_percentile(name)]


def _by_interest(table: RankedTable, metrics: Sequence[str]) -> list[str]:
    """Sort metrics: the program's own numbers, then occupancy, then those that move most with the objective."""
    sample = table.frame[:_SAMPLE_ROWS]
    objective = table.objective_by_row.fillna(table.kernels.total)[:_SAMPLE_ROWS]
    programs_own = _metrics_of_the_program(table)

    def lateness(name: str) -> tuple[bool, bool, bool, bool, float]:
        is_native = name not in METRICS and ("__" in name or " " in name)  # as ncu names its metrics
        movement = 0.0 if is_native else _movement_with(objective, sample[name])
        return name not in programs_own, name != "achieved_occupancy", is_native, name in _MINOR_METRICS, -movement

    return sorted(metrics, key=lateness)


def _metrics_of_the_program(table: RankedTable) -> set[str]:
    """Return the metrics that the program printed, or that its campaign derives."""
    is_of_program = table.repeats["kind"].isin([RowKind.PROCESS, RowKind.LINE])
    printed = set(table.repeats.loc[is_of_program, "metric"].unique()) - {*OF_TIMELINE, *BENCH_UNITS}
    derived = {table.column_of_metric(name) for name in table.goal.derived_metrics}
    return printed | derived


def _movement_with(objective: pd.Series, column: pd.Series) -> float:
    """Return how much a column varies for its size, times how closely its order follows that of the objective."""
    if column.dtype.kind != "f" or column.nunique() < 2:
        return 0.0
    agreement = 1.0  # any two values agree in order, one way or the other
    if objective[column.notna()].nunique() > 2:
        agreement = abs(column.rank().corr(objective.rank()))
    return float(np.nan_to_num(agreement * (column.max() - column.min()) / column.abs().max()))


def _constants(table: RankedTable, frame: pd.DataFrame, metrics: Sequence[str]) -> dict[str, Any]:
    """Return the value of each column that has only one. A point that failed need not have a measured value."""
    columns = {name: frame[name].dropna() for name in ("device", "profiler", "arch") if name in frame}
    if len(frame) > 1:
        naming = [*table.headings.values(), "name"]
        columns |= {name: frame[name] for name in naming if name in frame}
    sound_rows = frame[(table.frame["status"] == Status.OK).to_numpy()]
    if len(sound_rows) > 1:
        undisputed = [name for name in metrics if frame[name].nunique() == 1]  # a wrong point may have another value
        measured = [*undisputed, table.summary_column("repeats"), table.summary_column("calls")]
        columns |= {name: sound_rows[name] for name in measured if name in frame}
    return {name: column[:1].tolist()[0] for name, column in columns.items() if _is_constant(column)}


def _is_constant(column: pd.Series) -> bool:
    return bool(column.notna().all() and column.nunique() == 1)


def _worth_saying(constants: Mapping[str, Any], metrics_by_interest: Sequence[str]) -> dict[str, Any]:
    """Return the constants to say above the table: all that are no metrics, and the notable metrics that are not 0."""
    most_interesting = metrics_by_interest[:_MAX_OTHER_CONSTANTS]
    notable = {name for name in most_interesting if name not in _MINOR_METRICS and "__" not in name}
    notable.update(_ALWAYS_WORTH_SAYING)
    return {
        name: value
        for name, value in constants.items()
        if name not in metrics_by_interest or (value and name in notable)
    }


def _in_words(values: Mapping[str, Any], units: Mapping[str, str]) -> str:
    """Return a text such as "device Card, registers 32"."""
    phrases = []
    for name, value in values.items():
        text = quantity(value, units[name]) if name in units and isinstance(value, float) else as_text(value)
        phrases.append(f"{name} {text}")
    return printable(", ".join(phrases))


def _is_worth_a_column(metric: str, frame: pd.DataFrame) -> bool:
    """Return whether a metric is still in the frame, is not all zeros, and is not a minor one of a lone row."""
    if metric not in frame:
        return False
    if metric in _MINOR_METRICS and len(frame) <= 1:
        return False
    return bool(frame[metric].dtype.kind != "f" or frame[metric].any())


def _with_extremes(table: RankedTable, metric: str) -> list[str]:
    return [metric, *table.extreme_columns(metric)]


def _cause_columns(kernels: Kernels, rows: pd.Index) -> pd.DataFrame:
    """Return each row's leading cause, and the signal that shows each cause unless metrics with shared names do."""
    leading = kernels.leading_cause.reindex(rows)
    signals = []
    for cause in leading.value_counts().index:
        signal = CAUSES[cause].signals[0]
        first_row = leading.index[leading == cause][0]
        has_shared_names = kernels.evidence.metrics_behind(first_row, signal).keys() <= METRICS.keys()
        if signal not in signals and not has_shared_names:
            signals.append(signal)
    columns = pd.concat([leading.rename(CAUSE_COLUMN), kernels.evidence.signals[signals].reindex(rows)], axis=1)
    return columns.reset_index(drop=True).dropna(axis=1, how="all")


def _with_columns_before_trailing(table: RankedTable, frame: pd.DataFrame, added: pd.DataFrame) -> pd.DataFrame:
    """Return a frame with some columns added before its flags and messages."""
    trailing = [name for name in TRAILING_COLUMNS if name in frame]
    if table.is_by_shape and "shape" in trailing:  # it then names the row, and stays at the front
        trailing.remove("shape")
    return pd.concat([frame.drop(columns=trailing), added, frame[trailing]], axis=1)


def _optional_groups(table: RankedTable, cause_columns: Sequence[str], metrics: Sequence[str]) -> list[list[str]]:
    """Return the columns that may be left out for want of room, the most useful first. A group stays together."""
    summaries = [table.summary_column(name) for name in ("calls", "total", "share", "spread")]
    groups = [[name] for name in ("message", *summaries, *cause_columns)]
    groups += [_with_extremes(table, metric) for metric in metrics]
    if not table.is_by_shape:
        groups.append(["shape"])
    return groups


def _columns_that_fit(
    frame: pd.DataFrame, units: Mapping[str, str], optional_groups: Sequence[list[str]], width: int
) -> list[str]:
    """Return the columns that are not optional, and each optional group for which there is still room in its turn."""
    sample = frame if len(frame) <= _SAMPLE_ROWS else frame.sample(_SAMPLE_ROWS, random_state=0)
    columns = dict(zip(frame, columns_of(sample, units), strict=True))
    kept = [name for name in frame if not any(name in group for group in optional_groups)]
    for group in optional_groups:
        with_group = kept + [name for name in group if name in frame]
        if layout.fits([columns[name] for name in with_group], width, _NARROW_TEXT_WIDTH):
            kept = with_group
    return [name for name in frame if name in kept]
