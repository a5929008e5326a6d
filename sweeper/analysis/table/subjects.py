"""Chooses what gets a row of the table, and puts each pooled value on the rows that show it.

A row's subject is a kernel of a point, or its process, a copy, a printed line and so on.
"""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np
import pandas as pd

from sweeper.analysis.table.captured_metrics import columns_of_metrics, marked
from sweeper.analysis.table.measurements import LAUNCHING_PASSES
from sweeper.analysis.table.pooling import SUBJECT
from sweeper.frames import Positions, first_of_each, group_numbers, mapped
from sweeper.model import Goal, RowKind
from sweeper.profilers.vocabulary.metric_names import BENCH_EVENT_TIME


class _Interest(IntEnum):
    """Unless the user asks for certain kinds, a point shows its subjects of the highest interest, and its lines."""

    OTHER = 0
    PROCESS = 1
    PRINTED_LINE = 2
    COMPILED_KERNEL = 3  # only the static pass has seen it
    LAUNCHED_KERNEL = 4


def choose_subjects(
    rows: pd.DataFrame, pooled: pd.DataFrame, point_count: int, kinds: Sequence[str]
) -> tuple[pd.DataFrame, Positions]:
    """Return the subject of each row of the table, and the row of each pooled value, which is -1 if it has none."""
    subject_of_value = group_numbers(pooled, SUBJECT)
    subjects = pooled[SUBJECT].iloc[first_of_each(subject_of_value)].reset_index(drop=True)
    if kinds:
        subjects = subjects[subjects["kind"].isin(kinds)]
    else:
        was_launched = pooled["pass_name"].isin(LAUNCHING_PASSES).groupby(subject_of_value).any()
        subjects = subjects[_is_shown_by_default(subjects, was_launched.reindex(subjects.index))]
    row_of_value = subjects.index.get_indexer(subject_of_value)

    if not kinds and subjects["measurement"].nunique() < point_count:  # a point that failed has no value to pool
        of_failed_points = rows.loc[~rows["measurement"].isin(subjects["measurement"]), SUBJECT]
        subjects = pd.concat([subjects, of_failed_points.drop_duplicates("measurement")])
    return subjects.reset_index(drop=True), row_of_value


def _is_shown_by_default(subjects: pd.DataFrame, was_launched: pd.Series) -> pd.Series:
    is_kernel = subjects["kind"] == RowKind.KERNEL
    is_line = subjects["kind"] == RowKind.LINE
    is_process = subjects["kind"] == RowKind.PROCESS
    levels = np.select(
        [is_kernel & was_launched, is_kernel, is_line, is_process],
        [_Interest.LAUNCHED_KERNEL, _Interest.COMPILED_KERNEL, _Interest.PRINTED_LINE, _Interest.PROCESS],
        _Interest.OTHER,
    )
    interest = pd.Series(levels, subjects.index)
    return is_line | (interest == interest.groupby(subjects["measurement"]).transform("max"))


def values_by_row(
    pooled: pd.DataFrame, subjects: pd.DataFrame, parameters: Sequence[str], goal: Goal
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return the pooled values that each row shows, under their columns, and the column of each pooled metric.

    A row shows its subject's values, and those of its point's process: the wall time and the captured numbers.
    The process's time is the row's `wall_time`, and also its `duration` if nothing else was timed. A time that
    CUDA's events gave is no `wall_time`.
    """
    is_of_process = pooled["kind"] == RowKind.PROCESS
    of_subject = pooled[(pooled["row"] >= 0) & ~is_of_process]
    of_process = _on_every_row_of_the_point(pooled[is_of_process], subjects)

    is_wall_time = of_process["metric"] == "duration"
    is_only_wall_time = is_wall_time & of_process["row"].isin(_rows_timed_by_a_profiler(of_subject, subjects))

    metrics = {*of_subject["metric"].unique(), *of_process["metric"].unique()}

    # The wall time gives way to a user's name only where it would be a mere copy of the duration.
    is_name_wanted = marked("wall_time") in metrics or "wall_time" in (*parameters, *goal.derive)
    wall_times = of_process[is_only_wall_time if is_name_wanted else is_wall_time]
    rows_timed_by_events = of_process.loc[of_process["metric"] == BENCH_EVENT_TIME, "row"]
    wall_times = wall_times[~wall_times["row"].isin(rows_timed_by_events)]
    of_process = of_process[~is_only_wall_time]

    # A stored capture may have the name of a metric that the campaign now derives, which has the better claim.
    later_columns = {"duration", *goal.derived_metrics}
    if len(wall_times):
        later_columns.add("wall_time")
    if "registers" in metrics:
        later_columns.add("compiled_registers")
    columns = columns_of_metrics(metrics, also_taken=later_columns)

    values = pd.concat([of_subject, of_process, wall_times], ignore_index=True)
    metric = mapped(values["metric"], columns.get)
    if "wall_time" not in metric.cat.categories:
        metric = metric.cat.add_categories("wall_time")
    is_from_wall_times = values.index >= len(of_subject) + len(of_process)
    return values.assign(metric=metric.mask(is_from_wall_times, "wall_time")), columns


def _on_every_row_of_the_point(of_process: pd.DataFrame, subjects: pd.DataFrame) -> pd.DataFrame:
    if (subjects["kind"] != RowKind.PROCESS).any():  # or else each point has one row, and its values are on it
        rows_by_point = pd.Series(subjects.index, subjects["measurement"], name="row")
        of_process = of_process.drop(columns="row").join(rows_by_point, on="measurement", how="inner")
    return of_process[of_process["row"] >= 0]


def _rows_timed_by_a_profiler(of_subject: pd.DataFrame, subjects: pd.DataFrame) -> Positions:
    """Return the rows whose subject has a duration, and the printed lines of the same points."""
    durations = of_subject[of_subject["metric"] == "duration"]
    is_line_beside_them = (subjects["kind"] == RowKind.LINE) & subjects["measurement"].isin(durations["measurement"])
    return np.concatenate([durations["row"], subjects.index[is_line_beside_them]])
