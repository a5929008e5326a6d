"""How far a store's latest campaign has come: done, failed (and why), pending."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sweeper.errors import counted
from sweeper.frames import without_categories
from sweeper.passes import KINDS
from sweeper.store.folder import Store
from sweeper.store.plans import read_plan
from sweeper.store.records import Run
from sweeper.store.stored import Mask, StoredWork


@dataclass(frozen=True)
class Status:
    points: int
    done: int
    failed: int
    invalid: int
    pending: int
    problems: pd.DataFrame  # a stored row for each point that failed or is invalid

    def __str__(self) -> str:
        counts = {"done": self.done, "failed": self.failed, "invalid": self.invalid, "pending": self.pending}
        said = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count or name != "invalid")
        return f"{counted(self.points, 'point')}: {said}."


def states_of(rows: pd.DataFrame, point_ids: Sequence[str], run: Run) -> tuple[Mask, Mask, Mask]:
    """Which points are pending, failed and invalid. A point is complete if any one of the run's pass sets is."""
    # In a search, only the best few points get counters.
    optional = [kind for kind in KINDS.values() if run.budget and not run.blocked and not kind.is_essential]
    stored = [StoredWork.of(rows, point_ids, run, each) for each in run.pass_sets]
    pending = [each.pending(without=optional) for each in stored]
    invalid = np.any([each.invalid for each in stored], axis=0)
    sound = np.any([~waiting & ~each.failed for each, waiting in zip(stored, pending, strict=True)], axis=0)
    return np.all(pending, axis=0), np.any([each.failed for each in stored], axis=0) & ~sound & ~invalid, invalid


def status_of(store: Store, rows: pd.DataFrame, run: Run | None = None, only: Sequence[str] | None = None) -> Status:
    """`rows` are the current ones."""
    run, bad = run or store.latest_run, rows[rows["status"] != "ok"]
    if run:
        ids = read_plan(store, run).index if only is None else pd.Index(only)
        if run.budget:  # a search plans as it goes
            ids = ids.union(rows.loc[rows["run_id"] == run.run_id, "point_id"].unique().astype(object))
            ids = ids[ids.isin(rows["point_id"].unique())]
        if only is None and not run.budget and ids.empty:  # its plan is lost
            ids = pd.Index(rows["point_id"].unique().astype(object))
        pending, failed, invalid = states_of(rows, ids, run)
    else:
        ids = pd.Index(rows["point_id"].unique().astype(object))
        failed = ids.isin(bad.loc[bad["metric"].isna(), "point_id"])
        pending = invalid = np.zeros(len(ids), dtype=bool)
    problems = without_categories(bad[bad["point_id"].isin(ids[failed | invalid])].drop_duplicates("point_id"))
    unchosen = max(0, run.budget - len(ids)) if run and run.budget else 0
    counts = [int(mask.sum()) for mask in (~(pending | failed | invalid), failed, invalid, pending & ~failed)]
    return Status(len(ids) + unchosen, counts[0], counts[1], counts[2], counts[3] + unchosen, problems)
