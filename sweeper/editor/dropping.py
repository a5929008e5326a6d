"""Takes points or a run out of a store, and puts them back."""

import shlex

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sweeper.analysis.pivot import table_of
from sweeper.analysis.selection import select
from sweeper.editor.holding import replacement
from sweeper.errors import SweeperError, counted, did_you_mean
from sweeper.frames import is_among
from sweeper.store import dropped, results
from sweeper.store.current import Current, open_current
from sweeper.store.entries import ENTRY_COLUMNS, Stored
from sweeper.store.folder import Store
from sweeper.store.format1 import first_stored_by
from sweeper.store.import_record import decide_imports_again
from sweeper.store.parquet import entry_ids
from sweeper.store.runs import Run, RunKind
from sweeper.text.display import listed, printable

_NAMED = 5  # points or runs, in the description of a drop


def _amount(rows: pa.Table) -> str:
    launches = counted(len(rows["launch_id"].unique()), "launch", "launches")
    return f"{launches} of {counted(len(rows['point_id'].unique()), 'point')}"


def _with_unshown_points(current: Current) -> Current:
    """Return what counts and, as stale, the last results of the points that have nothing in `show`."""
    launches = current.stored.entries[~current.stored.entries["is_later"]]
    unshown = launches[~is_among(launches["point_id"], current.entries["point_id"])]
    last = unshown[unshown["order"] == unshown.groupby("point_id", observed=True)["order"].transform("max")]
    return current.only(pd.concat([current.entries, last.assign(stale=True, part=0)]))


def _entries_where(store: Store, condition: str) -> tuple[pd.DataFrame, list[str]]:
    """Return the entries of all runs at the points that have such a row in `show`; and those points, in words."""
    current = _with_unshown_points(open_current(store))
    table = table_of(current)
    selected = select(table, [condition], None, [], False, None, option="--drop")
    if selected.frame.empty:
        raise SweeperError(f"--drop: no point has {condition}.")
    chosen = selected.frame
    kept = table.frame[~table.kernels.point.isin(selected.kernels.point)]

    def places(rows: pd.DataFrame) -> pd.Series:
        return rows["point_id"].astype(object) + rows["device"].astype(object).fillna("")

    entries = current.stored.entries
    on_every_device = is_among(entries["point_id"], set(chosen["point_id"]) - set(kept["point_id"]))
    named = [table.point(row) for row in chosen.drop_duplicates("point_id").index[: _NAMED + 1]]
    return entries[on_every_device | places(entries).isin(places(chosen))], named


def _entries_of(store: Store, run_ids: list[str]) -> pd.DataFrame:
    """Return what some runs stored, and the later readings of their launches."""
    entries = Stored.read(store, ENTRY_COLUMNS).entries
    launches = entries[~entries["is_later"]]
    theirs = launches[is_among(launches["run_id"], run_ids) | first_stored_by(launches).isin(run_ids).to_numpy()]
    return entries[is_among(entries["run_id"], run_ids) | is_among(entries["launch_id"], theirs["launch_id"])]


def _runs_named(store: Store, name: str) -> list[Run]:
    labelled = [run for run in store.runs if run.label and run.label == name and run.kind is not RunKind.MERGE]
    if labelled:
        return labelled
    matching = [run for run in store.runs if name and run.run_id.startswith(name)]
    if len(matching) != 1:
        known = [run.label or run.run_id for run in (matching or store.runs)[-12:]]
        raise SweeperError(
            f"--drop-run: '{name}' is not a label, or the start of one run_id.{did_you_mean(name, known)}"
        )
    return matching


class Drop:
    def __init__(self, store: Store, condition: str | None, run: str | None) -> None:
        self._store = store
        self._runs = [] if run is None else _runs_named(store, run)
        if condition is None:
            run_ids = [named.run_id for named in self._runs]
            entries = _entries_of(store, run_ids)
            what = f"the run {listed(run_ids, _NAMED)}"
        else:
            entries, points = _entries_where(store, condition)
            what = listed(points, _NAMED)
        self._entry_ids = entry_ids(pa.Table.from_pandas(entries[["launch_id", "options"]])).combine_chunks()
        chosen, kept = self._split(results.read_table(store, ["point_id", "run_id"]))
        if not len(kept):
            raise SweeperError(f"That would leave nothing in {store.shown}. Move the folder away instead.")
        self.description = [f"Drop {_amount(chosen)}: {printable(what)}."]

    def _split(self, rows: pa.Table) -> tuple[pa.Table, pa.Table]:
        chosen = pc.is_in(entry_ids(rows), self._entry_ids)
        return rows.filter(chosen), rows.filter(pc.invert(chosen))

    def apply(self) -> list[str]:
        store = self._store
        name = store.new_run_id()
        with replacement(store, [store.run_file(run.run_id) for run in self._runs]) as staged:
            chosen, kept = self._split(results.read_table(store))
            results.write(staged, store.layout, kept)
            dropped.write(staged, dropped.Dropped(name, chosen, self._runs))
        decide_imports_again(store)
        return [f"Done. To put it back: sweeper edit {printable(shlex.quote(store.shown))} --restore {name}"]


class Restore:
    def __init__(self, store: Store, name: str) -> None:
        """`name` is one that a drop printed, or `last`."""
        self._store = store
        known = {drop.name: drop for drop in dropped.read(store)}
        if not known:
            raise SweeperError(f"Nothing has been dropped from {store.shown}.")
        if name not in (*known, "last"):
            raise SweeperError(f"--restore: nothing was dropped under the name '{name}'.{did_you_mean(name, known)}")
        self._dropped = known.get(name) or known[max(known)]
        self.description = [f"Put back {_amount(self._dropped.rows)}."]

    def apply(self) -> list[str]:
        store = self._store
        back = self._dropped.rows
        with replacement(store, [store.dropped / self._dropped.name]) as staged:
            rows = results.read_table(store)
            imported_again = pc.is_in(entry_ids(rows), entry_ids(back).combine_chunks())
            results.write(staged, store.layout, pa.concat_tables([rows.filter(pc.invert(imported_again)), back]))
            for run in self._dropped.runs:
                staged.record_run(run)
        decide_imports_again(store)
        return ["Done."]
