"""Sets apart the two uses of a race's repeats: the first ones choose a winner, and the final ones say its time.

The repeats that make a point the best of many are likely to have been lucky ones. New repeats are not.
"""

import numpy as np
import pandas as pd

from sweeper.frames import Mask, group_numbers, is_among
from sweeper.model import Goal, Status
from sweeper.store.entries import is_timed


def is_final_repeat(rows: pd.DataFrame, goal: Goal) -> Mask:
    """Return which long rows have a measurement from a final repeat. A failure counts in any repeat, and is not one."""
    is_late = rows["repeat"] >= (goal.race_repeats or np.inf)
    return np.asarray(is_late & (rows["status"] == Status.OK))


def split(rows: pd.DataFrame, goal: Goal) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Return the long rows to show, and the rows that chose the points which have final repeats, if any has."""
    if not goal.race_repeats:
        return rows, None
    is_final = is_final_repeat(rows, goal)
    if not is_final.any():
        return rows, None

    series = group_numbers(rows, ["point_id", "device", "profiler"])
    is_replaced = series.isin(series[is_final]) & is_timed(rows) & (rows["status"] == Status.OK) & ~is_final
    shown = rows.assign(repeat=rows["repeat"] - goal.race_repeats * is_final)[~is_replaced]
    choosing = rows[is_among(rows["point_id"], rows.loc[is_final, "point_id"].unique()) & ~is_final]
    return shown.reset_index(drop=True), choosing.reset_index(drop=True) if len(choosing) else None
