"""The parts of a merge: the record of each store as it stands, and the run that lists them."""

from collections.abc import Collection, Sequence

from sweeper.store import old_secrets
from sweeper.store.current import Counted, Current
from sweeper.store.layout import Layout
from sweeper.store.runs import Part, Run, RunKind


def parts_to_join(currents: Sequence[Current], run_ids: Collection[str]) -> list[Counted]:
    """Return the parts of some stores, oldest first. `run_ids` are the runs that the merged store has."""
    parts: dict[str, Counted] = {}
    for current in currents:
        for part in current.parts:
            run = part.record.run
            is_superseded = run.merged and any(_has_moved_on(other, run) for other in currents if other is not current)
            known = parts.get(run.run_id)
            is_preferred = not known or _standing(part) >= _standing(known)
            if run.run_id in run_ids and is_preferred and not is_superseded:
                parts[run.run_id] = part
    return [parts[run_id] for run_id in sorted(parts)]


def _standing(part: Counted) -> tuple[bool, int]:
    """Return what decides between two states of one run: the store that made it, and then the one that has more."""
    return not part.record.run.merged, len(part.entries)


def _has_moved_on(current: Current, run: Run) -> bool:
    """Return whether a later run has taken a run's place, in the store that made it or in a merge of that store."""
    there = current.stored.run_by_id.get(run.run_id)
    if not there or any(part.record.run.run_id == run.run_id for part in current.parts):
        return False
    return not there.merged or current.run.kind is RunKind.MERGE


def counts_the_same(current: Current, parts: Sequence[Counted]) -> bool:
    """Return whether each of a merged store's parts would still have all its launches."""
    launches = {part.record.run.run_id: set(part.entries["launch_id"]) for part in parts}
    return all(set(part.entries["launch_id"]) <= launches.get(part.record.run.run_id, set()) for part in current.parts)


def merge_record(parts: Sequence[Counted], tables: Sequence[Part], run_id: str, layout: Layout) -> Run:
    """Return the run that makes the parts count. The latest campaign among them says how they are read."""
    runs = [part.record.run for part in parts]
    latest = next((run for run in reversed(runs) if run.goal), runs[-1])
    return Run(
        run_id,
        layout,
        latest.name,
        label=runs[-1].label,
        kind=RunKind.MERGE,
        parts=tables,
        config=old_secrets.config_to_show(latest) or None,
        hidden=latest.hidden,
        goal=latest.goal,
        per=latest.per,
    )
