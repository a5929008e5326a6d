"""The winning points of a store, for a build or a program to use."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sweeper.analysis import flags
from sweeper.analysis.caveats import caveats_of
from sweeper.analysis.pivot import table_of
from sweeper.analysis.ranking import front, require_one_meaning, unanswered, why_no_best
from sweeper.analysis.selection import select
from sweeper.errors import SweeperError, counted
from sweeper.frames import is_among
from sweeper.model import CPU
from sweeper.store.current import Current
from sweeper.store.entries import is_launched, is_timed
from sweeper.store.format1 import first_stored_by
from sweeper.store.status import status_of


@dataclass(frozen=True)
class Winners:
    """The best points, with what an export needs to say of them."""

    name: str  # the campaign's
    records: list[dict[str, Any]]
    values: list[str]  # the keys of the parameters and the derived values
    per: list[str]  # those of them that define the problem
    units: dict[str, str]  # of the objectives
    warnings: list[str]


def _plain(value: Any) -> Any:
    return None if pd.isna(value) else np.asarray(value).item()


def winners_of(current: Current, where: Sequence[str] = ()) -> Winners:
    table = table_of(current)
    table = table.only(select(table, where, None, [], False, None).kernels.point)
    rows = front(table)
    status = status_of(current)
    caveats = caveats_of(current, status)
    left_out = flags.advice(table, flags.OF_UNTIMED_WORK)
    if rows.empty:
        chosen = " among those chosen" if where else ""
        reason = why_no_best(table) or f"{current.store.shown} has no sound point{chosen}. `sweeper status` says why."
        raise SweeperError(" ".join([reason, *left_out, *caveats]))
    require_one_meaning(table)

    objectives = table.ranking.objectives
    columns = (*table.parameters.values(), *table.derived.values())
    keys = {f"param_{column}" if column in objectives else column: column for column in columns}
    points = table.frame.loc[rows]
    launches = _launches_of(current, points["point_id"])
    records = []
    for row, point in points.iterrows():
        record = {key: _plain(points.at[row, column]) for key, column in keys.items()}
        record |= {name: _plain(table.at_row(values, row)) for name, values in objectives.items()}
        device = _plain(point["device"])
        made = launches[launches["point_id"] == point["point_id"]]
        made = made[made["device"] == device] if (made["device"] == device).any() else made
        record |= {"device": device, "arch": None if device == CPU else _plain(point["arch"])}
        records.append(record | {"run_id": made["run_id"].iloc[-1] if len(made) else current.run.run_id})

    warnings = [*caveats, *left_out, *unanswered(table)]
    if status.failed:
        warnings.append(f"{counted(status.failed, 'point')} failed, and cannot win. `sweeper status` says why.")
    if (points["device"] == CPU).any():
        warnings.append("These were timed on the host, with no GPU, so they say nothing of one.")
    if (table.kernels.repeats[rows].fillna(1) < 2).any():
        warnings.append("This is provisional, from one repeat: settle it with repeats=5 or repeats=auto.")
    units = {name: table.unit_of(name) for name in objectives}
    per = [key for key, column in keys.items() if column in map(table.parameters.get, table.goal.per)]
    return Winners(current.run.name, records, list(keys), per, units, warnings)


def _launches_of(current: Current, point_ids: pd.Series) -> pd.DataFrame:
    """Return the launches that count at these points, each with the run that made it. The timed ones come last."""
    entries = current.stored.entries
    entries = entries[is_among(entries["point_id"], point_ids) & ~entries["is_later"] & is_launched(entries)]
    entries = entries.assign(run_id=first_stored_by(entries), timed=is_timed(entries))
    return entries[is_among(entries["launch_id"], current.live_entries["launch_id"])].sort_values(["timed", "run_id"])
