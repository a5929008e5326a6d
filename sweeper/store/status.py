"""How far a run has come is worked out here: which of its points are done, have failed (and why), or are pending."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sweeper.errors import counted
from sweeper.frames import Mask, is_among, stacked, without_categories
from sweeper.model import Status
from sweeper.passes import KINDS, PassKind
from sweeper.store.completed_work import StoredWork
from sweeper.store.counted_rows import Counted, Current
from sweeper.store.entries import is_launched
from sweeper.store.record import PointRole
from sweeper.store.runs import Run, RunKind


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
    problems: pd.DataFrame  # a stored row for each point that failed, is invalid or was cut off, on each `host`
    pending_hosts: Sequence[str] = ()  # those that lack some of their points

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
    if run.kind is RunKind.GATHERING:  # it stands for a host that has not answered
        no_points = np.zeros(len(point_ids), dtype=bool)
        return States(pending=~no_points, failed=no_points, invalid=no_points, cut=no_points)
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
    if not run.budget and (run.host or not listed_ids.empty):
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

    hosts = dict.fromkeys(part.record.run.host for part in current.parts)
    shares = [_share_of(host, current, ids_by_part, point_ids) for host in hosts]
    states = _states_over_hosts(shares) if any(hosts) else shares[0].states
    unchosen = max(share.unchosen for share in shares)
    return Completion(
        points=len(point_ids) + unchosen,
        done=int(states.done.sum()),
        failed=int(states.failed.sum()),
        invalid=int(states.invalid.sum()),
        cut=int(states.cut.sum()),
        pending=int(states.pending.sum()) + unchosen,
        stale=current.entries.loc[current.entries["stale"], "point_id"].nunique(),
        problems=_problems_of(shares),
        pending_hosts=[share.host for share in shares if share.host and share.lacks_points],
    )


@dataclass(frozen=True)
class _Share:
    """This says how far one host has come with some points. All the parts that are no host's count as one host."""

    host: str
    states: States
    is_asked: Mask  # the point is for this host to measure, and not for another shard
    unchosen: int  # the points that its searches have yet to choose
    problems: pd.DataFrame

    @property
    def lacks_points(self) -> bool:
        return bool(self.unchosen or (self.states.pending & self.is_asked).any())


def _share_of(host: str, current: Current, ids_by_part: Sequence[pd.Series], point_ids: pd.Series) -> _Share:
    rows = current.live_rows
    has_hosts = any(part.record.run.host for part in current.parts)
    if has_hosts:  # where a merge has let another part's rows replace this host's, those stand for them
        rows = rows[_is_of_no_other_host(rows, host, current.stored.runs)]
    numbers = [number for number, part in enumerate(current.parts) if part.record.run.host == host]
    parts = [current.parts[number] for number in numbers]
    own_ids_by_part = [ids_by_part[number] for number in numbers]
    states = _states_over_parts(rows, parts, own_ids_by_part if len(current.parts) > 1 else None, point_ids)

    is_asked = np.zeros(len(point_ids), dtype=bool)
    unchosen = 0
    for part, part_ids in zip(parts, own_ids_by_part, strict=True):
        if has_hosts:
            is_asked |= is_among(point_ids, part_ids) & ~is_among(point_ids, part.record.point_ids(PointRole.SHARED))
        if part.record.run.budget:
            unchosen += max(0, part.record.run.budget - len(part_ids))

    not_ok = rows[rows["status"] != Status.OK]
    problems = not_ok[is_among(not_ok["point_id"], point_ids[states.failed | states.invalid | states.cut])]
    return _Share(
        host=host,
        states=states,
        is_asked=is_asked,
        unchosen=unchosen,
        problems=without_categories(problems.drop_duplicates("point_id")).assign(host=host),
    )


def _is_of_no_other_host(rows: pd.DataFrame, host: str, runs: Sequence[Run]) -> Mask:
    if not host:
        return np.ones(len(rows), dtype=bool)
    return ~is_among(rows["run_id"], [run.run_id for run in runs if run.host not in ("", host)])


def _problems_of(shares: Sequence[_Share]) -> pd.DataFrame:
    """Return the problems of all the hosts, each with a message that says on which."""
    problems = shares[0].problems[:0]
    for share in shares:
        if share.host and len(share.problems):
            messages = f"on {share.host}: " + share.problems["message"].fillna("")
            problems = stacked(problems, share.problems.assign(message=messages))
        else:
            problems = stacked(problems, share.problems)
    return problems


def _states_over_hosts(shares: Sequence[_Share]) -> States:
    """Return one state for each point. It is done only if every host that was asked for it has it."""
    is_asked = np.array([share.is_asked for share in shares])
    is_pending = np.array([share.states.pending for share in shares])
    failed = np.any([share.states.failed for share in shares], axis=0)
    # A point of a shard that nobody has run is pending, unless some host has it from an earlier run.
    pending = np.where(is_asked.any(axis=0), (is_pending & is_asked).any(axis=0), is_pending.all(axis=0)) & ~failed
    invalid = np.any([share.states.invalid for share in shares], axis=0) & ~failed & ~pending
    cut = np.any([share.states.cut for share in shares], axis=0) & ~failed & ~pending & ~invalid
    return States(pending=pending, failed=failed, invalid=invalid, cut=cut)


def _states_over_parts(
    rows: pd.DataFrame, parts: Sequence[Counted], ids_by_part: Sequence[pd.Series] | None, point_ids: pd.Series
) -> States:
    """Return one state for each point. Where parts overlap, it is as far as the part that is furthest with it.

    `ids_by_part` has each part's own points, and is None if there is only one part, which has them all.
    """
    done = np.zeros(len(point_ids), dtype=bool)
    invalid = np.zeros(len(point_ids), dtype=bool)
    failed = np.zeros(len(point_ids), dtype=bool)
    cut = np.zeros(len(point_ids), dtype=bool)
    for number, part in enumerate(parts):
        is_in_part = is_among(point_ids, ids_by_part[number]) if ids_by_part else np.ones(len(point_ids), dtype=bool)
        states = states_of(rows, point_ids, part.record.run)
        done |= states.done & is_in_part
        invalid |= states.invalid & is_in_part
        failed |= states.failed & is_in_part
        cut |= states.cut & is_in_part
    invalid &= ~done
    failed &= ~done & ~invalid
    cut &= ~done & ~invalid & ~failed
    return States(pending=~(done | invalid | failed | cut), failed=failed, invalid=invalid, cut=cut)
