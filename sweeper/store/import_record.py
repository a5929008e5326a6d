"""The record of an import, which decides what counts as a campaign's run does."""

from dataclasses import replace

import pandas as pd

from sweeper.store.current import Current, current_by, left_out, open_current
from sweeper.store.entries import ENTRY_COLUMNS, Stored
from sweeper.store.folder import Store
from sweeper.store.imports import imported_under
from sweeper.store.record import Record, listing, no_points, write_record
from sweeper.store.runs import Run, RunKind


def record_import(store: Store, run: Run, previous: Current | None) -> None:
    """Make the imports with a run's label count. What a campaign has measured is stale until it is run again.

    Nothing is recorded for a run that stored no rows, unless it changes what counts.
    """
    stored = Stored.read(store, ENTRY_COLUMNS)
    points = no_points()
    launches = listing(imported_under(run.label, stored.entries, stored.runs))
    if previous:
        points, measured = left_out(previous, previous.entries[~previous.entries["is_imported"]])
        launches = pd.concat([launches, measured], ignore_index=True)
    per = dict.fromkeys(name for other in stored.runs for name in other.per)
    record = Record(replace(run, per=list(per)), points, launches)
    if run.run_id in stored.run_by_id or not previous or _counted(current_by(stored, record)) != _counted(previous):
        write_record(store, record)


def _counted(current: Current) -> set[str]:
    return set(current.live_entries["launch_id"])


def decide_imports_again(store: Store) -> None:
    """After an edit has taken out or put back a suite's file, let the latest of those that are there count."""
    current = open_current(store, ENTRY_COLUMNS)
    if current.run.kind is RunKind.IMPORT and current.run.format > 1:
        run = Run(store.new_run_id(), store.layout, current.run.name, current.run.label, kind=RunKind.IMPORT)
        record_import(store, run, current)
