"""The parts of a merge are chosen here. Each is a run's record as it stands, and the merge's own run lists them."""

from collections.abc import Collection, Sequence

from sweeper.store.counted_rows import Counted, Current
from sweeper.store.layout import Layout
from sweeper.store.merge_runs import with_campaign_of
from sweeper.store.runs import Part, Run, RunKind


def parts_to_join(currents: Sequence[Current], run_ids: Collection[str]) -> list[Counted]:
    """Return the parts of some stores, oldest first. `run_ids` are the runs that the merged store has."""
    part_of_run: dict[tuple[str, str], Counted] = {}
    for current in currents:
        other_stores = [other for other in currents if other is not current]
        for part in current.parts:
            run = part.record.run
            if run.run_id not in run_ids:
                continue
            if run.merged and any(_has_moved_on(other, run) for other in other_stores):
                continue
            rival = part_of_run.get(_identity(run))
            if rival is None or _standing(part) >= _standing(rival):
                part_of_run[_identity(run)] = part
    return [part_of_run[identity] for identity in sorted(part_of_run)]


def _identity(run: Run) -> tuple[str, str]:
    """Return what tells a part from others. A gathering is the run of one part for each host that it awaits."""
    return run.run_id, run.host


def _standing(part: Counted) -> tuple[bool, int]:
    """Return what decides between two states of one run: the store that made it, and then the one that has more."""
    return not part.record.run.merged, len(part.entries)


def _has_moved_on(current: Current, run: Run) -> bool:
    """Return whether a later run has taken a run's place, in the store that made it or in a merge of that store."""
    run_in_store = current.stored.run_by_id.get(run.run_id)
    if run_in_store is None:
        return False
    if any(_identity(part.record.run) == _identity(run) for part in current.parts):
        return False
    return not run_in_store.merged or current.run.kind is RunKind.MERGE


def counts_the_same(current: Current, parts: Sequence[Counted]) -> bool:
    """Return whether each of a merged store's parts would still have all its launches among some new parts."""
    launches_of_run = {_identity(part.record.run): set(part.entries["launch_id"]) for part in parts}
    for part in current.parts:
        if not set(part.entries["launch_id"]) <= launches_of_run.get(_identity(part.record.run), set()):
            return False
    return True


def merge_run(parts: Sequence[Counted], tables: Sequence[Part], run_id: str, layout: Layout) -> Run:
    """Return the run that makes the parts count. The latest campaign among them says how they are read."""
    merge = Run(run_id=run_id, layout=layout, kind=RunKind.MERGE, parts=tables)
    return with_campaign_of(merge, [part.record.run for part in parts])
