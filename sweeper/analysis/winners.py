"""The winning points of a store, for a build or a program to use."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sweeper import passes
from sweeper.analysis import objective
from sweeper.analysis.pivot import table_of
from sweeper.analysis.ranking import front, unanswered, why_no_best
from sweeper.analysis.selection import select
from sweeper.errors import SweeperError
from sweeper.model import CPU
from sweeper.store import results
from sweeper.store.folder import Store
from sweeper.store.stored import current_rows, measured_by


@dataclass(frozen=True)
class Winners:
    name: str  # the campaign's
    records: list[dict[str, Any]]
    values: list[str]  # the keys of the parameters and the derived values
    per: list[str]  # those of them that define the problem
    units: dict[str, str]  # of the objectives
    warnings: list[str]


def _plain(value: Any) -> Any:
    return None if pd.isna(value) else np.asarray(value).item()


def winners_of(store: Store, where: Sequence[str] = ()) -> Winners:
    stored = results.read(store)
    rows = current_rows(store, stored)
    table = table_of(store, rows)
    table = table.only(select(table, where, None, [], False, None).frame["_measurement"])
    if (points := front(table)).empty:
        chosen = " among those chosen" if where else ""
        raise SweeperError(
            why_no_best(table) or f"{store.shown} has no sound point{chosen}. `sweeper status` says why."
        )
    objectives = {name: objective.column_of(table, name) for name in table.goal.objectives}
    keys = {
        f"param_{column}" if column in objectives else column: column
        for column in (*table.parameters.values(), *table.derived.values())
    }
    launched = rows[
        rows["pass_name"].isin(passes.names(lambda kind: kind.launches)) & rows["point_id"].isin(points["point_id"])
    ]
    launched = launched[["point_id", "device", "launch_id"]].drop_duplicates().astype(object)
    made = measured_by(stored[stored["point_id"].isin(points["point_id"])])
    launched = launched.assign(run_id=launched["launch_id"].map(made)).sort_values("run_id")
    records = []
    for row, point in points.iterrows():
        record = {key: _plain(points.at[row, column]) for key, column in (keys | objectives).items()}
        own = launched[launched["point_id"] == point["point_id"]]
        own = own[own["device"] == point["device"]] if (own["device"] == point["device"]).any() else own
        record |= {
            "device": _plain(point["device"]),
            "arch": None if _plain(point["device"]) == CPU else _plain(point["arch"]),
        }
        records.append(record | {"run_id": own["run_id"].iloc[-1] if len(own) else store.runs[-1].run_id})
    warnings = unanswered(table)
    if (points["device"] == CPU).any():
        warnings.append("These were timed on the host, with no GPU, so they say nothing of one.")
    if (points["_repeats"].fillna(1) < 2).any():
        warnings.append("This is provisional, from one repeat: settle it with repeats=5 or repeats=auto.")
    units = {name: table.unit_of(name) for name in objectives}
    per = [key for key, column in keys.items() if column in map(table.parameters.get, table.goal.per)]
    return Winners(store.runs[-1].name, records, list(keys), per, units, warnings)
