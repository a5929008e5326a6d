"""A gathering is home's record of a run with `hosts`. This module gives its parts.

It names the latest run of each host, and copies nothing of it. So results count as they arrive, and so do additions.
Its own tables have the points that were asked for, and as stale whatever counted before it.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import pandas as pd

from sweeper.frames import is_among
from sweeper.store.entries import Stored
from sweeper.store.host_devices import hosts_of
from sweeper.store.record import PointRole, no_launches
from sweeper.store.runs import Run, RunKind, Standing

if TYPE_CHECKING:
    from sweeper.store.counted_rows import Counted


def parts_of_gathering(
    stored: Stored, listed: "Counted", parts_of: Callable[[Run], Sequence["Counted"]]
) -> list["Counted"]:
    """Return all the parts of a gathering. `listed` is what its tables list, and `parts_of` gives a host's parts."""
    gathering = listed.record.run
    earlier = _from_before(listed)
    parts: list[Counted] = []
    answering_hosts = []
    for host, run_id in gathering.host_runs.items():
        if run_id not in stored.run_by_id:  # an edit has dropped it
            continue
        hosts_parts = parts_of(stored.run_by_id[run_id])
        standing = Standing(gathering.standings[host])
        if standing is Standing.STALE:
            parts += map(_as_stale, hosts_parts)
            continue
        earlier = _without_points_of(earlier, hosts_parts, stored)
        if standing is Standing.CARRIED:
            parts += [_as_carried(part, gathering) for part in hosts_parts]
        else:
            parts += hosts_parts
            answering_hosts.append(host)
    awaited = [_awaited_from(host, listed) for host in gathering.asked_hosts if host not in answering_hosts]
    return [earlier, *awaited, *parts]


def is_awaited(part: "Counted") -> bool:
    """Return whether a part stands for a host that was asked, and that has not answered."""
    return part.record.run.kind is RunKind.GATHERING and bool(part.record.run.host)


def _from_before(listed: "Counted") -> "Counted":
    """Return the part that has what counted before the gathering. It asks for no points."""
    record = listed.record
    points = record.points.assign(role=PointRole.STALE.value)
    return replace(listed, record=replace(record, run=replace(record.run, budget=None), points=points))


def _without_points_of(earlier: "Counted", hosts_parts: Sequence["Counted"], stored: Stored) -> "Counted":
    """Return what counted before, without a host's results at the points that its own record speaks for."""
    entries = earlier.entries
    if entries.empty:
        return earlier
    point_ids = pd.concat([part.record.points["point_id"] for part in hosts_parts])
    is_of_host = hosts_of(entries, stored.runs) == hosts_parts[-1].record.run.host
    return replace(earlier, entries=entries[~(is_of_host & is_among(entries["point_id"], point_ids))])


def _awaited_from(host: str, listed: "Counted") -> "Counted":
    """Return a part that has all the points that were asked for, and no results."""
    record = listed.record
    points = record.points[~record.has_role(PointRole.STALE)]
    record = replace(record, run=replace(record.run, host=host), points=points, launches=no_launches())
    return replace(listed, record=record, entries=listed.entries[:0])


def _as_carried(part: "Counted", gathering: Run) -> "Counted":
    """Return a part whose results still count. It is asked for no points, unless it is another shard of this sweep."""
    record = part.record
    kept_roles = [PointRole.STALE]
    if _are_shards_of_one_split(record.run, gathering):
        kept_roles.append(PointRole.PLANNED)
    return _with_roles(part, record.points["role"].where(record.has_role(*kept_roles), PointRole.CARRIED.value))


def _are_shards_of_one_split(run: Run, other: Run) -> bool:
    if not run.shard or not other.shard:
        return False
    number, count = run.shard
    other_number, other_count = other.shard
    return count == other_count and number != other_number


def _as_stale(part: "Counted") -> "Counted":
    return replace(_with_roles(part, PointRole.STALE.value), entries=part.entries.assign(stale=True))


def _with_roles(part: "Counted", roles: pd.Series | str) -> "Counted":
    """Return a part whose points have other roles. If it is a search, what is left of its budget is not asked for."""
    record = part.record
    run = replace(record.run, budget=None)
    return replace(part, record=replace(record, run=run, points=record.points.assign(role=roles)))
