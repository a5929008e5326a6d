"""This module says which values of a series were taken in the same way, since only those can be compared.

`sweeper.bench` chooses its clock anew in each run, and a library's interpreter may have stood in for the GPU.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sweeper.analysis.flags import row_flags
from sweeper.analysis.ranking.objective import depends_on_trace
from sweeper.analysis.table.wide_table import Table
from sweeper.model import Flag
from sweeper.profilers.vocabulary.metric_names import BENCH_EVENT_TIME

INTERPRETERS_TIME = "an interpreter's time"


def clocks_of(table: Table, column: str) -> np.ndarray:
    """Return, by row, the clock behind a column's value in words, or empty text where there is no choice of clock."""
    clocks = pd.Series("", table.frame.index, dtype=object)
    is_of_times = depends_on_trace(table, column)  # with no profiler, the clock gives what a trace would
    if is_of_times and BENCH_EVENT_TIME in table.measured_units:
        clocks = table.clock.astype(object).fillna("")
    clocks = clocks.mask(row_flags.has_any(table, [Flag.INTERPRETED]), INTERPRETERS_TIME)
    return np.asarray(clocks.sort_index())


def timed_like_last(rows: np.ndarray, clocks: np.ndarray) -> np.ndarray:
    """Return the rows of a series that have the same clock as its last."""
    return np.asarray(rows[clocks[rows] == clocks[rows[-1]]])


def chosen_by_bench(rows: np.ndarray, clocks: np.ndarray) -> list[str]:
    """Return the clocks that `bench` has chosen for some rows, each once and in the order of its first use."""
    return [clock for clock in dict.fromkeys(clocks[rows]) if clock not in ("", INTERPRETERS_TIME)]


def notes_on(table: Table, series: Sequence[np.ndarray], clocks: np.ndarray) -> list[str]:
    """Return a sentence if some series has values of an interpreter, and one if some has those of two clocks."""
    if not clocks.any():
        return []
    notes = []
    is_interpreted = clocks == INTERPRETERS_TIME
    if any(is_interpreted[rows].any() for rows in series):
        notes.append(
            f"Some values are flagged {Flag.INTERPRETED}. They are from Triton's interpreter or Numba's simulator, on "
            "the CPU, so their times say nothing about the GPU."
        )
    for rows in series:
        used = chosen_by_bench(rows, clocks)
        if len(used) > 1:
            point = table.point_in_sentence(rows[-1])
            notes.append(
                f"The clock is not the same in every run: at {point}, some have {used[0]} and others {used[1]}. A run "
                "is judged only by the earlier ones that have its clock."
            )
            break
    return notes
