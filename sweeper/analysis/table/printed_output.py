"""Finds what the program printed at a point."""

from collections.abc import Sequence

import pandas as pd

from sweeper import passes
from sweeper.analysis.table.caveats import warn_of_caveats
from sweeper.analysis.table.measurements import LAUNCHING_PASSES
from sweeper.analysis.table.pivot import table_of
from sweeper.analysis.table.point_lookup import find_point
from sweeper.errors import SweeperError
from sweeper.model import Status
from sweeper.store import details
from sweeper.store.counted_rows import open_current
from sweeper.store.folder import Store


def outputs(store: Store, launches: Sequence[str]) -> dict[str, str]:
    """Return the kept output of these launches, by launch_id.

    A store from before the side table of outputs has it in a file, and only for launches that failed.
    """
    texts = {}
    for launch_id in launches:
        file = store.logs / launch_id / "output.txt"
        if file.exists():
            texts[launch_id] = file.read_text("utf-8", "replace")
    kept = details.read(store, "output", launches)
    texts.update(zip(kept["launch_id"], kept["text"], strict=True))
    return texts


def launches_of(rows: pd.DataFrame, point: pd.Series) -> pd.DataFrame:
    """Return one long row for each launch of a point, which is given as a row of the table.

    A launch that failed comes first, and then the first repeat of the pass with the least profiling.
    """
    launches = rows[rows["point_id"] == point["point_id"]].drop_duplicates("launch_id")
    launches = launches[launches["pass_name"].isin(LAUNCHING_PASSES)]
    if pd.notna(point["device"]):
        launches = launches[launches["device"] == point["device"]]
    pass_order = launches["pass_name"].astype(object).map(list(passes.KINDS).index)
    return launches.assign(ok=launches["status"] == Status.OK, order=pass_order).sort_values(["ok", "order", "repeat"])


def output_at(store: Store, point: str, repeat: int | None = None, pass_name: str | None = None) -> str:
    """Return what one launch of the point that a user names printed."""
    current = open_current(store)
    warn_of_caveats(current)
    table = table_of(current)
    row = find_point(table, point, of_launch=True)
    label = table.point(row, table.of_launches(table.varying)) or "The point"

    launches = launches_of(current.rows, table.frame.loc[row])
    if launches.empty:
        of_compiler = _output_of_static_function(store, current.rows, table.frame.loc[row])
        if of_compiler:
            return of_compiler
        reason = table.frame["message"].fillna("")[row]
        raise SweeperError(f"{label} was never launched. {reason}".strip())
    if repeat is not None:
        launches = _launches_with(launches, "repeat", repeat, f"{label} has no repeat {repeat}.")
    if pass_name is not None:
        launches = _launches_with(launches, "pass_name", pass_name, f"{label} has no pass {pass_name}.")

    launch_id = launches["launch_id"].iloc[0]
    texts = outputs(store, [launch_id])
    if launch_id not in texts:
        raise SweeperError(f"No output is kept for {label}: it was imported, or measured by a release that kept none.")
    return texts[launch_id]


def _output_of_static_function(store: Store, rows: pd.DataFrame, point: pd.Series) -> str | None:
    """Return what a point's static function printed, which is kept if that has failed."""
    launch_ids = rows.loc[rows["point_id"] == point["point_id"], "launch_id"].unique()
    return next(iter(outputs(store, list(launch_ids)).values()), None)


def _launches_with(launches: pd.DataFrame, column: str, wanted: int | str, complaint: str) -> pd.DataFrame:
    """Return the launches with a value in a column. If there are none, raise the complaint and list the values."""
    chosen = launches[launches[column] == wanted]
    if chosen.empty:
        known = ", ".join(map(str, sorted(set(launches[column]))))
        raise SweeperError(f"{complaint} It has {known}.")
    return chosen
