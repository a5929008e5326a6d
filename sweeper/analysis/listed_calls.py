"""The calls of the points that a user names."""

from collections.abc import Sequence

import pandas as pd

from sweeper.analysis.calls import NONE_KEPT, current_calls
from sweeper.analysis.caveats import warn_of_caveats
from sweeper.analysis.picking import pick
from sweeper.analysis.pivot import table_of
from sweeper.analysis.table import Table
from sweeper.errors import SweeperError
from sweeper.frames import without_categories
from sweeper.store.current import open_current
from sweeper.store.folder import Store

COLUMNS = ["name", "kind", "repeat", "rank", "call", "start", "duration", "stream", "shape", "range"]


def calls_of(store: Store, rows: pd.DataFrame, table: Table, row: int, *, first_only: bool = False) -> pd.DataFrame:
    """At the point of one of the table's rows, by repeat."""
    point = table.frame.loc[row]
    own = rows[rows["point_id"] == point["point_id"]]
    own = own[own["device"].isna() | (own["device"] == point["device"])] if pd.notna(point["device"]) else own
    repeats = own.drop_duplicates("launch_id").set_index("launch_id")["repeat"]
    calls = current_calls(store, own[own["repeat"] == 0] if first_only else own)
    calls = calls.assign(repeat=calls["launch_id"].map(repeats).astype("int64"))
    return calls.sort_values("repeat", kind="stable")[COLUMNS].astype({"rank": "Int64", "stream": "Int64"})


def calls_at(store: Store, points: Sequence[str], repeat: int | None = None) -> tuple[Table, dict[int, pd.DataFrame]]:
    """By each point's row of the table."""
    current = open_current(store)
    warn_of_caveats(current)
    rows = current.rows
    table = table_of(current)
    found = {}
    for row in (pick(table, point) for point in points or ["best"]):
        where = table.point(row) or "the point"
        if (calls := calls_of(store, rows, table, row)).empty:
            raise SweeperError(f"No single calls are kept of {where}. {NONE_KEPT}")
        found[row] = calls if repeat is None else calls[calls["repeat"] == repeat]
        if found[row].empty:
            raise SweeperError(f"{where} has no repeat {repeat}. Its last is {calls['repeat'].max()}.")
    return table, found


def beside_parameters(table: Table, calls: dict[int, pd.DataFrame]) -> pd.DataFrame:
    parts = []
    for row, own in calls.items():
        values = {f"param_{k}" if k in COLUMNS else table.parameters[k]: v for k, v in table.values(row).items()}
        parts.append(without_categories(own).assign(**values)[[*values, *COLUMNS]])
    return pd.concat(parts, ignore_index=True)
