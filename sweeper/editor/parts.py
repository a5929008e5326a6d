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
            is_further = run.run_id not in parts or len(part.entries) >= len(parts[run.run_id].entries)
            if run.run_id in run_ids and is_further and not is_superseded:
                parts[run.run_id] = part
    return [parts[run_id] for run_id in sorted(parts)]


def _has_moved_on(current: Current, run: Run) -> bool:
    """Return whether a run was made in this store, and a later one has since taken its place there."""
    own = current.stored.run_by_id.get(run.run_id)
    return bool(own and not own.merged and all(part.record.run.run_id != run.run_id for part in current.parts))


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
