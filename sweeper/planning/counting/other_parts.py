"""A sweep may be shared among shards, or among the queued tasks of several runs. This module says which still count."""

from collections.abc import Iterable

import numpy as np

from sweeper.frames import is_among
from sweeper.store import differences
from sweeper.store.counted_rows import counted_by, earlier_shards, other_shards
from sweeper.store.entries import Stored
from sweeper.store.record import read_record
from sweeper.store.runs import Run


def outdated_shards(stored: Stored, run: Run, objections: np.ndarray, *, has_changed: bool) -> list[str]:
    """Return the ids of the other shards that belong with this shard's previous run, if that has been outdated.

    A shard that runs for the first time outdates none. Each then answers for its own points, since each machine may
    have its own build. `objections` has one for each stored entry, or None. `has_changed` says that something which
    this shard's own points were measured with has changed.
    """
    shard_number = run.shard[0]
    predecessor = earlier_shards(stored.runs, run).get(shard_number)
    if not predecessor:
        return []

    outdated = [*predecessor.outdates, *run.outdates]
    if has_changed or differences.changed_keys(predecessor, run):
        for shard in other_shards(stored.runs, run):
            if differences.changed_keys(shard, run) or _has_objection(stored, shard, objections):
                outdated.append(shard.run_id)
    return list(dict.fromkeys(outdated))


def _has_objection(stored: Stored, shard: Run, objections: np.ndarray) -> bool:
    """Return whether there is now an objection to some launch that a shard counted."""
    shards_entries = counted_by(stored, read_record(stored.store, shard)).entries
    counted_ids = shards_entries.loc[~shards_entries["stale"], "launch_id"]
    return bool(objections[is_among(stored.entries["launch_id"], counted_ids)].any())


def runs_to_await(stored: Stored, run: Run, queued_run_ids: Iterable[str], *, has_changed: bool) -> list[str]:
    """Return the ids of the earlier runs whose queued tasks will measure just what this run would."""
    if has_changed or run.is_fresh:
        return []
    return [run_id for run_id in queued_run_ids if _asks_for_the_same(stored.run_by_id[run_id], run)]


def _asks_for_the_same(earlier: Run, run: Run) -> bool:
    if earlier.format != run.format or earlier.confirms:
        return False
    return not differences.changed_keys(earlier, run) and not differences.changed_files([earlier, run])
