"""Lists the single calls at the points that a user names."""

from collections.abc import Sequence

import pandas as pd

from sweeper.analysis.single_calls.kept_calls import HOW_TO_GET_CALLS, read_calls
from sweeper.analysis.table import partial_traces
from sweeper.analysis.table.caveats import warn_of_caveats
from sweeper.analysis.table.pivot import table_of
from sweeper.analysis.table.point_lookup import End, find_point
from sweeper.analysis.table.wide_table import Table
from sweeper.errors import SweeperError
from sweeper.frames import group_numbers, with_columns, without_categories
from sweeper.model import Status
from sweeper.profilers.timeline.bench_calls import IS_MEDIAN, are_benched
from sweeper.store.counted_rows import open_current
from sweeper.store.folder import Store

_CALL_COLUMNS = ["name", "kind", "repeat", "rank", "call", "start", "duration", "stream", "shape", "range", "gpu"]


def calls_of(store: Store, rows: pd.DataFrame, table: Table, row: int, *, first_only: bool = False) -> pd.DataFrame:
    """Return the calls at the point of one row of the table, in all its repeats or in the first only.

    `rows` are the long rows that the table was made from. A partial trace is left out if a whole one of the same pass
    and rank is there.
    """
    point = table.frame.loc[row]
    rows = rows[rows["point_id"] == point["point_id"]]
    if pd.notna(point["device"]):
        rows = rows[rows["device"].isna() | (rows["device"] == point["device"])]
    rows = _without_needless_traces(rows)
    repeat_by_launch = rows.drop_duplicates("launch_id").set_index("launch_id")["repeat"]
    if first_only:
        rows = rows[rows["repeat"] == rows.groupby("pass_name", observed=True)["repeat"].transform("min")]

    calls = read_calls(store, rows)
    calls = calls.assign(repeat=calls["launch_id"].map(repeat_by_launch).astype("int64"))
    columns = [*_CALL_COLUMNS, IS_MEDIAN] if are_benched(calls).any() else _CALL_COLUMNS
    calls = calls.sort_values("repeat", kind="stable")[columns]
    return calls.astype(dict.fromkeys(("rank", "stream", "gpu"), "Int64"))


def _without_needless_traces(rows: pd.DataFrame) -> pd.DataFrame:
    is_whole = pd.Series(~partial_traces.are_partial(rows), rows.index)
    is_sound = is_whole & (rows["status"] == Status.OK)
    has_sound_trace = is_sound.groupby(group_numbers(rows, ["pass_name", "rank"])).transform("any")
    return rows[is_whole | ~has_sound_trace]


def calls_at(store: Store, points: Sequence[str], repeat: int | None = None) -> tuple[Table, dict[int, pd.DataFrame]]:
    """Return the store's table, and the calls of each named point by its row. With no points, it takes the best."""
    current = open_current(store)
    warn_of_caveats(current)
    table = table_of(current)
    if not points:
        points = [End.BEST]

    calls_by_row = {}
    for point in points:
        row = find_point(table, point)
        label = table.point(row) or "the point"
        calls = calls_of(store, current.rows, table, row)
        if calls.empty:
            raise SweeperError(f"No single calls are kept of {label}. {HOW_TO_GET_CALLS}")
        if repeat is not None:
            last_repeat = calls["repeat"].max()
            calls = calls[calls["repeat"] == repeat]
            if calls.empty:
                raise SweeperError(f"{label} has no repeat {repeat}. Its last is {last_repeat}.")
        calls_by_row[row] = calls
    return table, calls_by_row


def beside_parameters(table: Table, calls_by_row: dict[int, pd.DataFrame]) -> pd.DataFrame:
    """Return the calls of several points as one frame, whose first columns are each point's parameters."""
    frames = []
    for row, calls in calls_by_row.items():
        values = {table.parameters[name]: value for name, value in table.values(row).items()}
        frames.append(with_columns(without_categories(calls), values)[[*values, *calls.columns]])
    call_columns = {column for calls in calls_by_row.values() for column in calls.columns}
    return pd.concat(frames, ignore_index=True).rename(columns=table.parameter_headings(beside=call_columns))
