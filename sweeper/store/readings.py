"""Puts a later reading of a launch in the place of its first."""

import numpy as np
import pandas as pd

from sweeper.frames import Mask, holds_for, is_among, positions_in
from sweeper.model import LINE
from sweeper.store.entries import Stored, settings_in

RETIMED = "retimed"  # the option of a later reading that has kernels' rows of its own, as after a change of warm-up
_OF_LAUNCH = ("duration", "gpu_span", "gpu_busy", "copy_overlap")  # the process's metrics that are never captured
_OBSERVED = ("energy", "power", "sm_clock", "temperature")


def is_captured(rows: pd.DataFrame) -> Mask:
    """Return which rows have something that the program printed or returned."""
    was_observed = holds_for(rows["options"], lambda options: settings_in(options).get("observe"))
    is_measured = is_among(rows["metric"], _OF_LAUNCH) | (was_observed & is_among(rows["metric"], _OBSERVED))
    has_value = (rows["mean"].notna() | rows["text"].notna()).to_numpy() if "mean" in rows else rows["metric"].notna()
    return np.asarray((rows["kind"] == LINE) | ((rows["kind"] == "process") & ~is_measured & has_value))


def rows_as_read(stored: Stored, entries: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of some entries, of which each launch has one. A later reading brings its launch's rows along."""
    later = entries[entries["is_later"]]
    if later.empty:
        chosen = stored.rows_of(entries)
        return stored.rows if chosen.all() else stored.rows[chosen].reset_index(drop=True)

    everything = stored.entries
    first = everything[~everything["is_later"] & is_among(everything["launch_id"], later["launch_id"])]
    chosen = stored.rows_of(entries) | stored.rows_of(first)
    rows = stored.rows[chosen].reset_index(drop=True)
    is_first = stored.rows_of(first)[chosen]
    reading = positions_in(rows["launch_id"], later["launch_id"])
    is_reading = (reading >= 0) & ~is_first

    is_retimed = holds_for(later["options"], lambda options: settings_in(options).get(RETIMED))[reading]
    replaced = is_first & (is_captured(rows) | (is_retimed & (rows["kind"] == "kernel").to_numpy()))
    # A reading with no values has one row for its verdict, which is needed only if the launch has no other.
    has_other_rows = is_among(rows["launch_id"], rows.loc[is_first & ~replaced, "launch_id"])
    placeholder = is_reading & rows["metric"].isna().to_numpy() & has_other_rows

    verdicts = rows[is_reading].drop_duplicates("launch_id")
    verdict = positions_in(rows["launch_id"], verdicts["launch_id"])
    has_own_problem = (rows["status"] == "failed").to_numpy()  # the profiler gave no value for that one metric
    for column in ("status", "message", "flags", "options"):
        takes_over = is_first & (~has_own_problem | (column in ("flags", "options")))
        rows[column] = _with_values(rows[column], takes_over, verdicts[column], verdict)
    # The run that made a launch stays its run, whichever one has read it since.
    rows["run_id"] = _with_values(
        rows["run_id"], is_reading, first["run_id"], positions_in(rows["launch_id"], first["launch_id"])
    )
    return rows[~replaced & ~placeholder].reset_index(drop=True)


def _with_values(column: pd.Series, where: Mask, source: pd.Series, positions: np.ndarray) -> pd.Series:
    """Return a categorical column in which some values are taken from another with the same categories."""
    codes = np.where(where, source.cat.codes.to_numpy()[positions], column.cat.codes)
    return pd.Series(pd.Categorical.from_codes(codes, dtype=column.dtype), column.index)
