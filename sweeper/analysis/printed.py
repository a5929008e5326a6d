"""Finds what the program printed at a point."""

from collections.abc import Sequence

import pandas as pd

from sweeper import passes
from sweeper.analysis.caveats import warn_of_caveats
from sweeper.analysis.picking import pick
from sweeper.analysis.pivot import table_of
from sweeper.errors import SweeperError
from sweeper.store import details
from sweeper.store.current import open_current
from sweeper.store.folder import Store


def outputs(store: Store, launches: Sequence[str]) -> dict[str, str]:
    """By launch_id. A store from before output was kept has it only for launches that failed."""
    kept = details.read(store, "output", launches)
    files = {launch: store.logs / launch / "output.txt" for launch in launches}
    older = {launch: path.read_text("utf-8", "replace") for launch, path in files.items() if path.exists()}
    return older | dict(zip(kept["launch_id"], kept["text"], strict=True))


def launches_of(rows: pd.DataFrame, point: pd.Series) -> pd.DataFrame:
    """For a row of the table. One that failed comes first, and then the first repeat with the least profiling."""
    own = rows[rows["point_id"] == point["point_id"]].drop_duplicates("launch_id")
    own = own[own["pass_name"].isin(passes.names(lambda kind: kind.launches))]
    own = own[own["device"] == point["device"]] if pd.notna(point["device"]) else own
    order = own["pass_name"].astype(object).map(list(passes.KINDS).index)
    return own.assign(ok=own["status"] == "ok", order=order).sort_values(["ok", "order", "repeat"])


def output_at(store: Store, point: str, repeat: int | None = None, pass_name: str | None = None) -> str:
    current = open_current(store)
    warn_of_caveats(current)
    rows = current.rows
    table = table_of(current)
    row = pick(table, point)
    launches, where = launches_of(rows, table.frame.loc[row]), table.point(row) or "The point"
    if launches.empty:
        raise SweeperError(f"{where} was never launched. {table.frame['message'].fillna('')[row]}".strip())
    for column, wanted in (("repeat", repeat), ("pass_name", pass_name)):
        if wanted is not None and not (launches[column] == wanted).any():
            known = ", ".join(map(str, sorted(set(launches[column]))))
            raise SweeperError(f"{where} has no {column.removesuffix('_name')} {wanted}. It has {known}.")
        launches = launches if wanted is None else launches[launches[column] == wanted]
    for text in outputs(store, [launches["launch_id"].iloc[0]]).values():
        return text
    raise SweeperError(f"No output is kept for {where}: it was imported, or measured by a release that kept none.")
