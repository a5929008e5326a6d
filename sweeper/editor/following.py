"""These functions give a host's store the edits that home's store has had."""

import shutil
from collections.abc import Sequence

import pyarrow as pa

from sweeper.editor.dropping import Restore, move_to_dropped
from sweeper.editor.parameters import ParameterEdit
from sweeper.store import dropped_rows, edit_journal, results
from sweeper.store.folder import Store
from sweeper.store.runs import Json


def follow_parameters(store: Store, changes: Sequence[Json]) -> None:
    """Make those of home's changes to the parameters that a store has not had."""
    if not store.edits_file.exists():
        edit_journal.write(store, [])
    lacking = changes[len(edit_journal.read(store)) :]
    if lacking and not (store.runs and len(results.read_table(store, columns=[]))):
        _start_anew(store)
        edit_journal.write(store, changes)
        return
    for change in lacking:
        ParameterEdit(store, edit_journal.added_by(change), change["rename"]).apply()


def _start_anew(store: Store) -> None:
    """Make a store that has no results forget its parameters. Home has whatever was dropped from it."""
    for folder in (store.dropped, store.results):
        shutil.rmtree(folder, ignore_errors=True)
    for run in store.runs:
        store.run_file(run.run_id).unlink(missing_ok=True)
    store.refresh()


def follow_drops(store: Store, all_names: Sequence[str], lacking: Sequence[Json]) -> None:
    """Put back the drops that are not among home's, and make those that the store lacks under the same names."""
    if not store.runs:
        return
    for name in dropped_rows.names(store):
        if name not in all_names:
            Restore(store, name).apply()
    for drop in lacking:
        runs = [run for run in store.runs if run.run_id in drop["run_ids"]]
        if len(runs) == len(store.runs):  # a store is read by its runs, so one stays without its launches
            runs = runs[:-1]
        move_to_dropped(store, drop["name"], pa.array(drop["entry_ids"], pa.string()), runs)
