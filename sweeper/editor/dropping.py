"""Takes points or a run out of a store, and puts them back."""

import shlex

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sweeper.analysis.pivot import table_of
from sweeper.analysis.selection import select
from sweeper.editor.holding import replacement
from sweeper.errors import SweeperError, counted, did_you_mean
from sweeper.store import dropped, results
from sweeper.store.folder import Store
from sweeper.store.records import Run
from sweeper.store.stored import STATUS_COLUMNS, current_rows, measured_by
from sweeper.text.display import listed, printable


def _amount(rows: pa.Table) -> str:
    launches, points = (len(rows[name].unique()) for name in ("launch_id", "point_id"))
    return f"{counted(launches, 'launch', 'launches')} of {counted(points, 'point')}"


def _launches_where(store: Store, condition: str) -> tuple[pd.Series, list[str]]:
    """Of all runs, at the points that have such a row in `show`; and those points, in words."""
    stored = results.read(store)
    now = current_rows(store, stored)
    last = current_rows(store, stored, plan=pd.Series([], dtype=object))
    unshown = last.loc[~last["point_id"].isin(now["point_id"]), "launch_id"]
    table = table_of(store, pd.concat([now, stored[stored["launch_id"].isin(unshown)]], ignore_index=True))
    chosen = select(table, [condition], None, [], False, None, option="--drop").frame
    if chosen.empty:
        raise SweeperError(f"--drop: no point has {condition}.")
    kept = table.frame[~table.frame["_measurement"].isin(chosen["_measurement"])]

    def places(rows: pd.DataFrame) -> pd.Series:
        return rows["point_id"].astype(object) + rows["device"].astype(object).fillna("")

    whole = stored["point_id"].isin(set(chosen["point_id"]) - set(kept["point_id"]))
    named = [table.point(row) for row in chosen.drop_duplicates("point_id").index[:6]]
    return stored.loc[whole | places(stored).isin(places(chosen)), "launch_id"], named


def _launches_of(store: Store, run_ids: list[str]) -> pd.Series:
    rows = results.read(store, STATUS_COLUMNS)
    made = measured_by(rows)
    return rows.loc[rows["run_id"].isin(run_ids) | rows["launch_id"].isin(made.index[made.isin(run_ids)]), "launch_id"]


def _runs_named(store: Store, name: str) -> list[Run]:
    if labelled := [run for run in store.runs if run.label and run.label == name]:
        return labelled
    if len(found := [run for run in store.runs if name and run.run_id.startswith(name)]) != 1:
        known = [run.label or run.run_id for run in (found or store.runs)[-12:]]
        raise SweeperError(
            f"--drop-run: '{name}' is not a label, or the start of one run_id.{did_you_mean(name, known)}"
        )
    return found


class Drop:
    def __init__(self, store: Store, condition: str | None, run: str | None) -> None:
        self._store, self._runs = store, [] if run is None else _runs_named(store, run)
        if condition is None:
            run_ids = [each.run_id for each in self._runs]
            launches, what = _launches_of(store, run_ids), f"the run {listed(run_ids, 5)}"
        else:
            launches, points = _launches_where(store, condition)
            what = listed(points, 5)
        self._launches = pa.array(launches.unique().tolist(), pa.string())
        chosen, kept = self._split(results.read_table(store, ["point_id", "run_id"]))
        if not len(kept):
            raise SweeperError(f"That would leave nothing in {store.shown}. Move the folder away instead.")
        self.description = [f"Drop {_amount(chosen)}: {printable(what)}."]

    def _split(self, rows: pa.Table) -> tuple[pa.Table, pa.Table]:
        chosen = pc.is_in(rows["launch_id"], self._launches)
        return rows.filter(chosen), rows.filter(pc.invert(chosen))

    def apply(self) -> list[str]:
        store, name = self._store, self._store.new_run_id()
        with replacement(store, [store.run_file(run.run_id) for run in self._runs]) as staged:
            chosen, kept = self._split(results.read_table(store))
            results.write(staged, store.layout, kept)
            dropped.write(staged, dropped.Dropped(name, chosen, self._runs))
        return [f"Done. To put it back: sweeper edit {printable(shlex.quote(store.shown))} --restore {name}"]


class Restore:
    def __init__(self, store: Store, name: str) -> None:
        """`name` is one that a drop printed, or `last`."""
        self._store, known = store, {each.name: each for each in dropped.read(store)}
        if not known:
            raise SweeperError(f"Nothing has been dropped from {store.shown}.")
        if name not in (*known, "last"):
            raise SweeperError(f"--restore: nothing was dropped under the name '{name}'.{did_you_mean(name, known)}")
        self._dropped = known.get(name) or known[max(known)]
        self.description = [f"Put back {_amount(self._dropped.rows)}."]

    def apply(self) -> list[str]:
        store, back = self._store, self._dropped.rows
        with replacement(store, [store.dropped / self._dropped.name]) as staged:
            rows = results.read_table(store)
            imported_again = pc.is_in(rows["launch_id"], back["launch_id"].combine_chunks())
            results.write(staged, store.layout, pa.concat_tables([rows.filter(pc.invert(imported_again)), back]))
            for run in self._dropped.runs:
                staged.record_run(run)
        return ["Done."]
