"""A later reading of a launch is put in the place of its first here.

A later reading stores only its verdict and what it has read anew. The launch's other rows are those of its first.
"""

from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np
import pandas as pd

from sweeper.config.sections import OBSERVED
from sweeper.frames import Mask, Positions, holds_for, is_among, positions_in
from sweeper.model import NO_PROFILER, RowKind, Status
from sweeper.profilers.vocabulary.metric_names import BENCH_UNITS, TIMELINE_UNITS
from sweeper.store.entries import RETIMED, Stored, settings_in


def is_captured(rows: pd.DataFrame) -> Mask:
    """Return which rows have something that the program printed or returned."""
    is_measured = (
        is_among(rows["metric"], ["duration"]) | _is_from_timeline(rows) | _is_among_figures(rows, BENCH_UNITS)
    )
    for observer in OBSERVED:
        is_measured = is_measured | _is_from_observer(rows, observer)
    is_captured_for_process = (rows["kind"] == RowKind.PROCESS) & ~is_measured & _has_value(rows)
    return np.asarray(is_among(rows["kind"], [RowKind.LINE, RowKind.RECORD]) | is_captured_for_process)


def _is_from_timeline(rows: pd.DataFrame) -> Mask:
    """Return which rows have a figure of a profiler's timeline, and not a capture that has the same name."""
    return np.asarray(_is_among_figures(rows, TIMELINE_UNITS) & (rows["profiler"] != NO_PROFILER))


def _is_among_figures(rows: pd.DataFrame, units: Mapping[str, str]) -> Mask:
    """Return which rows have one of some metrics, in its own unit."""
    has_figure = np.zeros(len(rows), dtype=bool)
    for metric, unit in units.items():
        has_unit = rows["unit"] == unit if "unit" in rows else True  # the units are not always read from the store
        has_figure |= np.asarray((rows["metric"] == metric) & has_unit)
    return has_figure


def _is_from_observer(rows: pd.DataFrame, observer: str) -> Mask:
    """Return which rows have one of an observer's metrics, from a launch that it watched."""
    was_watched = holds_for(rows["options"], lambda options: observer in _observers_in(options))
    return was_watched & is_among(rows["metric"], OBSERVED[observer])


def _observers_in(options: str) -> Sequence[str]:
    return cast("Sequence[str]", settings_in(options).get("observe", ()))


def _has_value(rows: pd.DataFrame) -> Mask:
    """Return which rows have a value. If the values were not read from the store, a metric is taken for one."""
    if "mean" not in rows:
        return np.asarray(rows["metric"].notna())
    return np.asarray(rows["mean"].notna() | rows["text"].notna())


def rows_as_read(stored: Stored, entries: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of some entries, of which each launch has one. A later reading brings its launch's rows along."""
    is_chosen = stored.rows_of(entries)
    later_readings = entries[entries["is_later"]]
    if later_readings.empty:
        return stored.rows if is_chosen.all() else stored.rows[is_chosen].reset_index(drop=True)

    was_read_again = is_among(stored.entries["launch_id"], later_readings["launch_id"])
    first_readings = stored.entries[was_read_again & ~stored.entries["is_later"]]
    is_of_first_reading = stored.rows_of(first_readings)
    is_chosen |= is_of_first_reading
    rows = stored.rows[is_chosen].reset_index(drop=True)
    is_first = is_of_first_reading[is_chosen]
    reading_of_row = positions_in(rows["launch_id"], later_readings["launch_id"])
    is_later = (reading_of_row >= 0) & ~is_first

    is_retimed = holds_for(later_readings["options"], lambda options: settings_in(options).get(RETIMED))[reading_of_row]
    is_read_anew = is_captured(rows) | (is_retimed & (rows["kind"] == RowKind.KERNEL).to_numpy())
    is_replaced = is_first & is_read_anew
    # A reading with no values has one row for its verdict, which is needed only if the launch has no other.
    has_other_rows = is_among(rows["launch_id"], rows.loc[is_first & ~is_replaced, "launch_id"])
    is_needless = is_later & rows["metric"].isna().to_numpy() & has_other_rows

    has_failed_as_a_whole = is_among(rows["launch_id"], first_readings.loc[~first_readings["is_sound"], "launch_id"])
    lacks_its_metric = (rows["status"] == Status.FAILED).to_numpy() & ~has_failed_as_a_whole
    _take_over_verdicts(rows, is_first, is_later, lacks_its_metric)
    # The run that made a launch stays its run, whichever one has read it since.
    first_reading_of_row = positions_in(rows["launch_id"], first_readings["launch_id"])
    rows["run_id"] = _with_values(rows["run_id"], is_later, first_readings["run_id"], first_reading_of_row)
    return rows[~is_replaced & ~is_needless].reset_index(drop=True)


def _take_over_verdicts(rows: pd.DataFrame, is_first: Mask, is_later: Mask, lacks_its_metric: Mask) -> None:
    """Give the rows of each first reading the verdict and the options of the later one, in place.

    A row for whose metric the profiler gave no value keeps its own verdict, since that stays true.
    """
    verdicts = rows[is_later].drop_duplicates("launch_id")
    verdict_of_row = positions_in(rows["launch_id"], verdicts["launch_id"])
    for column in ("status", "message"):
        rows[column] = _with_values(rows[column], is_first & ~lacks_its_metric, verdicts[column], verdict_of_row)
    for column in ("flags", "options"):
        rows[column] = _with_values(rows[column], is_first, verdicts[column], verdict_of_row)


def _with_values(column: pd.Series, where: Mask, source: pd.Series, positions: Positions) -> pd.Series:
    """Return a categorical column in which some values are taken from another with the same categories."""
    codes = np.where(where, source.cat.codes.to_numpy()[positions], column.cat.codes)
    return pd.Series(pd.Categorical.from_codes(codes, dtype=column.dtype), column.index)
