"""How far a run has come is worked out here: which of its points are done, have failed (and why), or are pending."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sweeper.errors import counted
from sweeper.frames import Mask, is_among, without_categories
from sweeper.model import Status
from sweeper.passes import KINDS, PassKind
from sweeper.store.completed_work import StoredWork
from sweeper.store.counted_rows import Counted, Current
from sweeper.store.entries import is_launched
from sweeper.store.record import PointRole
from sweeper.store.runs import Run


@dataclass(frozen=True)
class Completion:
    """This says how many of a run's points are in each state."""

    points: int
    done: int
    failed: int
    invalid: int
    cut: int
    pending: int
    stale: int  # points that the run left out, on one device at least
    problems: pd.DataFrame  # a stored row for each point that failed, is invalid or was cut off

    def __str__(self) -> str:
        counts = [f"{self.done:,} done", f"{self.failed:,} failed"]
        if self.invalid:
            counts.append(f"{self.invalid:,} invalid")
        if self.cut:
            counts.append(f"{self.cut:,} cut off")
        counts.append(f"{self.pending:,} pending")
        return f"{counted(self.points, 'point')}: {', '.join(counts)}."


@dataclass(frozen=True)
class States:
    """This says which of some points are in each state. One that has failed may lack launches, and be pending too."""

    pending: Mask
    failed: Mask
    invalid: Mask
    cut: Mask

    @property
    def done(self) -> Mask:
        return ~(self.pending | self.failed | self.invalid | self.cut)


def states_of(rows: pd.DataFrame, point_ids: Collection[str], run: Run) -> States:
    """Return the points' states by the rows that count. A point is complete if any one of the run's pass sets is."""
    if not run.pass_sets:
        return _states_of_import(rows, point_ids)

    pending = np.ones(len(point_ids), dtype=bool)
    invalid = np.zeros(len(point_ids), dtype=bool)
    cut = np.zeros(len(point_ids), dtype=bool)
    has_failure = np.zeros(len(point_ids), dtype=bool)
    is_complete = np.zeros(len(point_ids), dtype=bool)
    for pass_set in run.pass_sets:
        work = StoredWork.of(rows, point_ids, run, pass_set)
        lacks_work = work.pending(without=_optional_passes(run))
        pending &= lacks_work
        invalid |= work.invalid
        cut |= work.cut
        has_failure |= work.failed
        is_complete |= ~lacks_work & ~work.failed
    failed = has_failure & ~is_complete & ~invalid
    return States(pending=pending, failed=failed, invalid=invalid, cut=cut & ~failed & ~invalid)


def _states_of_import(rows: pd.DataFrame, point_ids: Collection[str]) -> States:
    """Return the states of imported points, which are as complete as they will ever be."""
    failed_launches = rows[(rows["status"] != Status.OK) & rows["metric"].isna()]
    failed = is_among(pd.Series(point_ids, dtype=str), failed_launches["point_id"])
    no_points = np.zeros(len(point_ids), dtype=bool)
    return States(pending=no_points, failed=failed, invalid=no_points, cut=no_points)


def _optional_passes(run: Run) -> list[PassKind]:
    """Return the passes that a point is complete without. In a search, only the best few points get counters."""
    if run.budget and not run.blocked:
        return [kind for kind in KINDS.values() if not kind.is_essential]
    return []


def own_points(part: Counted) -> pd.Series:
    """Return the point_ids that a part's run was asked for, as far as it has chosen them."""
    run = part.record.run
    listed_ids = part.record.point_ids(PointRole.PLANNED, PointRole.SHARED)
    if not run.budget and not listed_ids.empty:
        return listed_ids

    live = part.live_entries
    if run.budget:  # a search lists the points that it has chosen only when it ends
        chosen_ids = live.loc[(live["run_id"] == run.run_id) & ~live["is_later"] & is_launched(live), "point_id"]
    else:  # it is an import, or a run whose record is lost
        chosen_ids = live["point_id"]
    return pd.concat([listed_ids.astype(str), chosen_ids.astype(str)]).drop_duplicates()


def completion_of(current: Current, only: Collection[str] | None = None) -> Completion:
    """Return how far a run has come with all its points, or with `only` some point_ids."""
    ids_by_part = [own_points(part) for part in current.parts]
    point_ids = pd.concat(ids_by_part).drop_duplicates() if len(ids_by_part) > 1 else ids_by_part[0]
    if only is not None:
        point_ids = point_ids[is_among(point_ids, only)]
    states = _states_over_parts(current, ids_by_part, point_ids)

    unchosen = 0  # the points that searches have yet to choose
    for part, part_ids in zip(current.parts, ids_by_part, strict=True):
        if part.record.run.budget:
            unchosen += max(0, part.record.run.budget - len(part_ids))

    rows = current.live_rows
    not_ok = rows[rows["status"] != Status.OK]
    problems = not_ok[is_among(not_ok["point_id"], point_ids[states.failed | states.invalid | states.cut])]
    return Completion(
        points=len(point_ids) + unchosen,
        done=int(states.done.sum()),
        failed=int(states.failed.sum()),
        invalid=int(states.invalid.sum()),
        cut=int(states.cut.sum()),
        pending=int(states.pending.sum()) + unchosen,
        stale=current.entries.loc[current.entries["stale"], "point_id"].nunique(),
        problems=without_categories(problems.drop_duplicates("point_id")),
    )


def _states_over_parts(current: Current, ids_by_part: list[pd.Series], point_ids: pd.Series) -> States:
    """Return one state for each point. Where parts overlap, it is as far as the part that is furthest with it."""
    done = np.zeros(len(point_ids), dtype=bool)
    invalid = np.zeros(len(point_ids), dtype=bool)
    failed = np.zeros(len(point_ids), dtype=bool)
    cut = np.zeros(len(point_ids), dtype=bool)
    for part, part_ids in zip(current.parts, ids_by_part, strict=True):
        is_in_part = is_among(point_ids, part_ids) if len(ids_by_part) > 1 else np.ones(len(point_ids), dtype=bool)
        states = states_of(current.live_rows, point_ids, part.record.run)
        done |= states.done & is_in_part
        invalid |= states.invalid & is_in_part
        failed |= states.failed & is_in_part
        cut |= states.cut & is_in_part
    invalid &= ~done
    failed &= ~done & ~invalid
    cut &= ~done & ~invalid & ~failed
    return States(pending=~(done | invalid | failed | cut), failed=failed, invalid=invalid, cut=cut)
