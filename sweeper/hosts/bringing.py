"""This module adds to home's store whatever a mirror has that is new. It decides nothing about what counts."""

import contextlib
import functools
import logging
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from sweeper.editor.following import follow_parameters
from sweeper.errors import SweeperError
from sweeper.store import build_logs, copying, details, dropped_rows, edit_journal, results
from sweeper.store.folder import Store, unique_name
from sweeper.store.parquet import entry_ids
from sweeper.store.runs import Json

log = logging.getLogger("sweeper")

_ID_COLUMNS = ["launch_id", "options", "run_id"]


@functools.cache
def _warn_once(message: str) -> None:
    log.warning(message)


class Bringer:
    """A bringer copies from the mirrors of one store. What an edit has dropped at home is never brought again."""

    def __init__(self, store: Store, git_by_run: Mapping[str, Json | None]) -> None:
        """Prepare to bring. `git_by_run` has the commit that home's files were at, for the runs where that is known."""
        self._store = store
        self._git_by_run = git_by_run
        self._layout = store.layout
        self._changes = edit_journal.read(store)
        drops = dropped_rows.read(store)
        self._dropped_run_ids = [run.run_id for drop in drops for run in drop.runs]
        at_home = results.read_table(store, _ID_COLUMNS).select(_ID_COLUMNS)
        self._known = pa.concat_tables([at_home, *(drop.rows.select(_ID_COLUMNS) for drop in drops)])
        self._has_brought_rows = False

    def bring(self, host: str, mirror: Store) -> None:
        """Copy a mirror's new runs and rows."""
        if len(edit_journal.read(mirror)) >= len(self._changes):
            self._copy_from(host, mirror)
        elif self._has_new_launches_or_runs(mirror):
            with self._with_todays_parameters(mirror) as edited:
                self._copy_from(host, edited)

    def finish(self) -> None:
        if self._has_brought_rows:
            results.merge(self._store)

    def _copy_from(self, host: str, mirror: Store) -> None:
        """Copy what a row refers to before the row, so that a reader, or the next call after a kill, finds it."""
        store = self._store
        if mirror.runs and mirror.layout.parameters.keys() != self._layout.parameters.keys():
            _warn_once(f"{host}: its results have other parameters than {store.shown}, and are left out.")
            return
        copying.copy_plans_and_nodes(mirror, store, beside=store)
        copying.copy_commands(mirror, store, beside=store)
        copying.relink_shared_logs(mirror, store)
        self._copy_runs(host, mirror)
        rows = self._new_rows(host, mirror)
        if not len(rows):
            return
        details.copy(mirror, store, beside=store)
        copying.link_logs(mirror, store, rows["launch_id"].unique().to_pylist())
        results.write(store, self._layout, self._with_build_logs_here(rows, mirror))
        self._has_brought_rows = True

    def _with_build_logs_here(self, rows: pa.Table, mirror: Store) -> pa.Table:
        """Copy the logs of the builds that have failed, and return the rows with messages that name the copies."""
        renamed = {}
        for message in rows["message"].drop_null().unique().to_pylist():
            log_there = build_logs.log_named_in(message, mirror)
            log_here = build_logs.log_named_in(message, self._store)
            if log_there and log_here and log_there.is_file():
                log_here.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(log_there, log_here)
                renamed[message] = build_logs.naming(message, log_here)
        if not renamed:
            return rows
        column = rows.schema.field("message")
        messages = pa.array([renamed.get(message, message) for message in rows["message"].to_pylist()], column.type)
        return rows.set_column(rows.schema.get_field_index("message"), column, messages)

    def _new_rows(self, host: str, mirror: Store) -> pa.Table:
        """Return a mirror's new rows. A damaged file leaves that host's points pending, and stops no other host."""
        try:
            if len(self._new_among(results.read_table(mirror, _ID_COLUMNS))):
                return results.converted(self._new_among(results.read_table(mirror)), self._layout)
        except SweeperError as error:
            _warn_once(f"{host}: its results cannot be read. {error}")
        return self._layout.schema.empty_table()

    def _copy_runs(self, host: str, mirror: Store) -> None:
        known_by_id = {run.run_id: run for run in self._store.runs}
        for run in mirror.runs:
            if not Store.is_run_id(run.run_id):  # it would name a file here
                _warn_once(f"{host}: the record of a run is damaged, and is left out.")
                continue
            known = known_by_id.get(run.run_id)
            git = known.machine.get("git") if known else self._git_by_run.get(run.run_id)
            # Its jobs are in the queue of the host's scheduler, so home's must not be asked for them.
            at_home = replace(run, layout=self._layout, host=host, job_name=None, machine={**run.machine, "git": git})
            if run.run_id not in self._dropped_run_ids and (not known or at_home.to_json() != known.to_json()):
                self._store.record_run(at_home)

    def _new_among(self, rows: pa.Table) -> pa.Table:
        is_known = pc.is_in(entry_ids(rows), entry_ids(self._known).combine_chunks())
        # A row whose run has no record here is of a dropped run, or its record is damaged. Nothing would mark its host.
        has_run = pc.is_in(rows["run_id"], pa.array([run.run_id for run in self._store.runs], pa.string()))
        return rows.filter(pc.and_not(has_run, is_known))

    # ---- A mirror from before an edit ----

    def _has_new_launches_or_runs(self, mirror: Store) -> bool:
        """Return whether a mirror has anything new, going only by the ids that no edit changes."""
        known_run_ids = {*self._dropped_run_ids, *(run.run_id for run in self._store.runs)}
        if any(run.run_id not in known_run_ids for run in mirror.runs):
            return True
        launch_ids = results.read_table(mirror, columns=[])["launch_id"].unique()
        return not set(launch_ids.to_pylist()).issubset(self._known["launch_id"].unique().to_pylist())

    @contextlib.contextmanager
    def _with_todays_parameters(self, mirror: Store) -> Iterator[Store]:
        """Yield an edited copy of a mirror, which itself must stay as the host's store is."""
        copy = Store(self._store.temporary / unique_name())
        try:
            copying.link_store(mirror, copy)
            follow_parameters(copy, self._changes)
            yield copy
        finally:
            shutil.rmtree(copy.path, ignore_errors=True)
