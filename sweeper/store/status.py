"""How far a run has come: which of its points are done, have failed (and why), or are pending."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from sweeper.errors import counted
from sweeper.frames import Mask, is_among, positions_in, without_categories
from sweeper.passes import KINDS
from sweeper.store.current import Counted, Current
from sweeper.store.entries import is_launched
from sweeper.store.record import Role
from sweeper.store.runs import Run
from sweeper.store.work import StoredWork


@dataclass(frozen=True)
class Status:
    """How many of a run's points are in each state."""

    points: int
    done: int
    failed: int
    invalid: int
    pending: int
    stale: int  # points that the run left out, on one device at least
    problems: pd.DataFrame  # a stored row for each point that failed or is invalid

    def __str__(self) -> str:
        counts = {"done": self.done, "failed": self.failed, "invalid": self.invalid, "pending": self.pending}
        listed = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count or name != "invalid")
        return f"{counted(self.points, 'point')}: {listed}."


class States(NamedTuple):
    """For each of some points, whether it is in a state. One that has failed may lack launches too."""

    pending: Mask
    failed: Mask
    invalid: Mask


def states_of(rows: pd.DataFrame, point_ids: Collection[str], run: Run) -> States:
    """Return the points' states by the rows that count. A point is complete if any one of the run's pass sets is."""
    if not run.pass_sets:  # an import, whose points are as complete as they will be
        failures = rows[(rows["status"] != "ok") & rows["metric"].isna()]
        nothing = np.zeros(len(point_ids), dtype=bool)
        return States(nothing, is_among(pd.Series(point_ids, dtype=str), failures["point_id"]), nothing)

    # In a search, only the best few points get counters.
    optional = [kind for kind in KINDS.values() if run.budget and not run.blocked and not kind.is_essential]
    works = [StoredWork.of(rows, point_ids, run, pass_set) for pass_set in run.pass_sets]
    pending = [work.pending(without=optional) for work in works]
    invalid = np.any([work.invalid for work in works], axis=0)
    sound = np.any([~lacks & ~work.failed for work, lacks in zip(works, pending, strict=True)], axis=0)
    failed = np.any([work.failed for work in works], axis=0) & ~sound & ~invalid
    return States(np.all(pending, axis=0), failed, invalid)


def own_points(part: Counted) -> pd.Series:
    """Return the point_ids that a part's run was asked for, as far as it has chosen them."""
    run = part.record.run
    point_ids = part.record.point_ids(Role.PLANNED, Role.SHARED)
    live = part.entries[~part.entries["stale"]]
    if run.budget:  # a search lists the points that it has chosen only when it ends
        chosen = live.loc[(live["run_id"] == run.run_id) & ~live["is_later"] & is_launched(live), "point_id"]
    elif point_ids.empty:  # an import, or a run whose record is lost
        chosen = live["point_id"]
    else:
        return point_ids
    return pd.concat([point_ids.astype(str), chosen.astype(str)]).drop_duplicates()


def status_of(current: Current, only: Collection[str] | None = None) -> Status:
    """`only` are the point_ids to count, in place of all the run's."""
    rows = current.live_rows
    by_part = [own_points(part) for part in current.parts]
    point_ids = pd.concat(by_part).drop_duplicates() if len(by_part) > 1 else by_part[0]
    if only is not None:
        point_ids = point_ids[is_among(point_ids, only)]

    # Where parts overlap, a point is as far as the part that is furthest with it.
    pending = np.ones(len(point_ids), dtype=bool)
    failed = np.zeros(len(point_ids), dtype=bool)
    invalid = np.zeros(len(point_ids), dtype=bool)
    done = np.zeros(len(point_ids), dtype=bool)
    unchosen = 0
    for part, asked_for in zip(current.parts, by_part, strict=True):
        run = part.record.run
        is_own = positions_in(point_ids, asked_for) >= 0 if len(by_part) > 1 else np.ones(len(point_ids), dtype=bool)
        states = states_of(rows, point_ids, run)
        pending &= states.pending | ~is_own
        failed |= states.failed & is_own
        invalid |= states.invalid & is_own
        done |= is_own & ~(states.pending | states.failed | states.invalid)
        unchosen += max(0, (run.budget or 0) - len(asked_for))
    invalid &= ~done
    failed &= ~done & ~invalid

    bad = rows[rows["status"] != "ok"]
    problems = bad[is_among(bad["point_id"], point_ids[failed | invalid])].drop_duplicates("point_id")
    return Status(
        points=len(point_ids) + unchosen,
        done=int(done.sum()),
        failed=int(failed.sum()),
        invalid=int(invalid.sum()),
        pending=int((pending & ~failed & ~invalid).sum()) + unchosen,
        stale=current.entries.loc[current.entries["stale"], "point_id"].nunique(),
        problems=without_categories(problems),
    )
