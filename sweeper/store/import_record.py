"""The record of an import, which decides what counts as a campaign's run does."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from sweeper.model import Goal
from sweeper.store.current import Current, current_by, left_out, open_current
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
    points = no_points()
    imported = imported_under(run.label, stored.entries, stored.runs)
    launches = listing(imported)
    if previous:
        points, measured = left_out(previous, previous.entries[~previous.entries["is_imported"]])
        launches = pd.concat([launches, measured], ignore_index=True)
    per = list(dict.fromkeys(name for other in stored.runs for name in other.per))
    counted_ids = set(imported.loc[~imported["stale"], "run_id"])
    goal = _shared_goal([other for other in stored.runs if other.run_id in counted_ids], goals)
    record = Record(replace(run, per=per, goal=goal and replace(goal, per=per)), points, launches)
    if run.run_id in stored.run_by_id or not previous:
        write_record(store, record)
        return
    was_imported = previous.run.config is None
    is_ranked_otherwise = was_imported and previous.goal.objectives != (goal or Goal()).objectives
    if is_ranked_otherwise or _counted(current_by(stored, record)) != _counted(previous):
        write_record(store, record)


def _shared_goal(runs: Sequence[Run], goals: Mapping[str, Goal]) -> Goal | None:
    """Return what the imports that count were all tuned for. Return None if they are to be ranked by time."""
    by_file = {}
    for run in runs:
        for path in run.imported[:1]:
            by_file[path] = goals.get(path) or run.goal or Goal()
    examples = {tuple(goal.objectives.items()): path for path, goal in by_file.items()}
    if len(examples) > 1:
        objectives = "; ".join(f"{path} for {', '.join(by_file[path].objectives)}" for path in examples.values())
        log.warning(
            f"The files were not tuned alike ({objectives}), so all are ranked by time. To rank each by its own "
            "objective, import it into an --out of its own."
        )
        return None
    goal = next(iter(by_file.values()), Goal())
    return None if goal.objectives == Goal().objectives else goal


def _counted(current: Current) -> set[str]:
    return set(current.live_entries["launch_id"])


def decide_imports_again(store: Store) -> None:
    """After an edit has taken out or put back a suite's file, let the latest of those that are there count."""
    current = open_current(store, ENTRY_COLUMNS)
    if current.run.kind is RunKind.IMPORT and current.run.format > 1:
        run = Run(store.new_run_id(), store.layout, current.run.name, current.run.label, kind=RunKind.IMPORT)
        record_import(store, run, current, {})
