"""This module finds the launches that a shard has made at another shard's point, to get an answer for `verify`.

They are no part of that point's history. With a value from every shard, one slow sweep would look like a lasting step.
"""

from collections.abc import Sequence

import pandas as pd

from sweeper.frames import is_among
from sweeper.store.entries import Stored
from sweeper.store.folder import Store
from sweeper.store.record import PointRole, read_record


def borrowed_launch_ids(stores: Sequence[Store], stored: Stored) -> set[str]:
    """Return those of the launches that no run has since reused for a point of its own. `stored` has all the stores."""
    verifying_runs = [(store, run) for store in stores for run in store.runs if run.goal and run.goal.verifies]
    if not any(run.shard or run.awaits for _, run in verifying_runs):
        return set()

    records = [read_record(store, run) for store, run in verifying_runs]
    launches = stored.entries.loc[~stored.entries["is_later"], ["launch_id", "point_id", "run_id"]]
    borrowed_by_run = []
    for record in records:
        of_run = launches[launches["run_id"] == record.run.run_id]
        borrowed_by_run.append(of_run[is_among(of_run["point_id"], record.point_ids(PointRole.SHARED))])

    borrowed = pd.concat(borrowed_by_run)
    for record in records:
        is_reused = is_among(borrowed["launch_id"], record.launches.loc[~record.launches["stale"], "launch_id"])
        is_at_own_point = is_among(borrowed["point_id"], record.point_ids(PointRole.PLANNED, PointRole.CARRIED))
        borrowed = borrowed[~(is_reused & is_at_own_point)]
    return set(borrowed["launch_id"])
