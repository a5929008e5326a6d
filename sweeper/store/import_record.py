"""An import writes a record too, which decides what counts as a campaign's run does."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

from sweeper.frames import stacked
from sweeper.model import Goal
from sweeper.store.counted_rows import Current, current_by, left_out, open_current
from sweeper.store.entries import ENTRY_COLUMNS, Stored
from sweeper.store.folder import Store
from sweeper.store.imports import imported_under
from sweeper.store.record import Record, listing, no_points, write_record
from sweeper.store.runs import Run, RunKind

log = logging.getLogger("sweeper")


def record_import(store: Store, run: Run, previous: Current | None, goals: Mapping[str, Goal]) -> None:
    """Make the imports with a run's label count. What a campaign has measured is stale until it is run again.

    Nothing is recorded for a run that stored no rows, unless it changes what counts or how that is ranked. `goals` are
    those of the suites' files that have just been read, by path.
    """
    stored = Stored.read(store, ENTRY_COLUMNS)
    record = _record_of_import(stored, run, previous, goals)
    has_stored_rows = run.run_id in stored.run_by_id
    if has_stored_rows or previous is None or _changes_anything(stored, record, previous):
        write_record(store, record)


def decide_imports_again(store: Store) -> None:
    """After an edit has taken out or put back a suite's file, let the latest of those that are there count."""
    current = open_current(store, ENTRY_COLUMNS)
    latest = current.run
    if latest.kind is RunKind.IMPORT and latest.format > 1:
        run = Run(store.new_run_id(), store.layout, name=latest.name, label=latest.label, kind=RunKind.IMPORT)
        record_import(store, run, current, goals={})


def _record_of_import(stored: Stored, run: Run, previous: Current | None, goals: Mapping[str, Goal]) -> Record:
    imported = imported_under(run.label, stored.entries, stored.runs)
    points = no_points()
    launches = listing(imported)
    if previous:
        measured = previous.entries[~previous.entries["is_imported"]]
        points, stale_launches = left_out(previous, measured)
        launches = stacked(launches, stale_launches)

    per = list(dict.fromkeys(name for other in stored.runs for name in other.per))
    counted_ids = set(imported.loc[~imported["stale"], "run_id"])
    goal = _shared_goal([other for other in stored.runs if other.run_id in counted_ids], goals)
    if goal:
        goal = replace(goal, per=per)
    return Record(run=replace(run, per=per, goal=goal), points=points, launches=launches)


def _shared_goal(runs: Sequence[Run], goals: Mapping[str, Goal]) -> Goal | None:
    """Return what the imports that count were all tuned for. Return None if they are to be ranked by time."""
    goal_of_file = {}
    for run in runs:
        if run.imported:
            path = run.imported[0]
            goal_of_file[path] = goals.get(path, run.goal or Goal())

    file_of_objectives = {tuple(goal.objectives.items()): path for path, goal in goal_of_file.items()}
    if len(file_of_objectives) > 1:
        examples = [f"{path} for {', '.join(goal_of_file[path].objectives)}" for path in file_of_objectives.values()]
        log.warning(
            f"The files were not tuned alike ({'; '.join(examples)}), so all are ranked by time. To rank each by its "
            "own objective, import it into an --out of its own."
        )
        return None
    goal = next(iter(goal_of_file.values()), Goal())
    return None if goal.objectives == Goal().objectives else goal


def _changes_anything(stored: Stored, record: Record, previous: Current) -> bool:
    """Return whether a record ranks the imports by another objective than before, or counts other launches."""
    was_imported = previous.run.config is None
    objectives = (record.run.goal or Goal()).objectives
    if was_imported and previous.goal.objectives != objectives:
        return True
    return _counted_launch_ids(current_by(stored, record)) != _counted_launch_ids(previous)


def _counted_launch_ids(current: Current) -> set[str]:
    return set(current.live_entries["launch_id"])
