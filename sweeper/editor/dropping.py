"""These edits take points or a run out of a store, and put them back."""

import shlex
from collections.abc import Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sweeper.analysis.table.pivot import table_of
from sweeper.analysis.table.selection import select
from sweeper.editor.store_lock import replacing
from sweeper.errors import SweeperError, counted, did_you_mean
from sweeper.frames import is_among
from sweeper.store import dropped_rows, edit_journal, results
from sweeper.store.counted_rows import Current, open_current
from sweeper.store.entries import ENTRY_COLUMNS, Stored
from sweeper.store.folder import Store
from sweeper.store.format1 import first_stored_by
from sweeper.store.import_record import decide_imports_again
from sweeper.store.parquet import entry_ids
from sweeper.store.runs import Run, RunKind, Standing
from sweeper.text.display import listed, printable

_MOST_NAMED = 5  # points or runs in the description of a drop, so that it fits a line or two
_MOST_SUGGESTED_RUNS = 12  # as many choices as `did_you_mean` will list
_LAST_DROP = "last"  # stands for the name of the latest drop


class Drop:
    """This edit moves some entries' rows, and the records of some runs, to a folder under dropped/."""

    def __init__(self, store: Store, entries: pd.DataFrame, runs: Sequence[Run], in_words: str) -> None:
        self._store = store
        self._runs = runs
        self._entry_ids = entry_ids(pa.Table.from_pandas(entries[["launch_id", "options"]])).combine_chunks()
        dropped, kept = _split(results.read_table(store, ["point_id", "run_id"]), self._entry_ids)
        if not len(kept):
            raise SweeperError(f"That would leave nothing in {store.shown}. Move the folder away instead.")
        self.description = [f"Drop {_amount(dropped)}: {printable(in_words)}."]

    def apply(self) -> list[str]:
        """Change the store, and return the lines to tell the user."""
        store = self._store
        name = store.new_run_id()
        move_to_dropped(store, name, self._entry_ids, self._runs)
        decide_imports_again(store)
        return [f"Done. To put it back: sweeper edit {printable(shlex.quote(store.shown))} --restore {name}"]


def move_to_dropped(store: Store, name: str, dropped_ids: pa.Array, runs: Sequence[Run]) -> None:
    """Move the rows of some entries, and the records of some runs, to the drop with a name."""
    with replacing(store, removed=[store.run_file(run.run_id) for run in runs]) as staged:
        dropped, kept = _split(results.read_table(store), dropped_ids)
        results.write_all(staged, store.layout, kept)
        dropped_rows.write(staged, dropped_rows.Dropped(name=name, rows=dropped, runs=runs))
        edit_journal.note_edit(store, staged)


def _split(rows: pa.Table, dropped_ids: pa.Array) -> tuple[pa.Table, pa.Table]:
    """Return the rows that are dropped, and those that are kept."""
    is_dropped = pc.is_in(entry_ids(rows), dropped_ids)
    return rows.filter(is_dropped), rows.filter(pc.invert(is_dropped))


class Restore:
    """This edit puts back what one drop took out. It goes by the name that the drop printed, or by `last`."""

    def __init__(self, store: Store, name: str) -> None:
        self._store = store
        drops = {drop.name: drop for drop in dropped_rows.read(store)}
        if not drops:
            raise SweeperError(f"Nothing has been dropped from {store.shown}.")
        if name == _LAST_DROP:
            name = max(drops)
        if name not in drops:
            raise SweeperError(f"--restore: nothing was dropped under the name '{name}'.{did_you_mean(name, drops)}")
        self._dropped = drops[name]
        self.description = [f"Put back {_amount(self._dropped.rows)}."]

    def apply(self) -> list[str]:
        """Change the store, and return the lines to tell the user."""
        store = self._store
        restored = self._dropped.rows
        with replacing(store, removed=[store.dropped / self._dropped.name]) as staged:
            rows = results.read_table(store)
            was_imported_again = pc.is_in(entry_ids(rows), entry_ids(restored).combine_chunks())
            other_rows = rows.filter(pc.invert(was_imported_again))
            results.write_all(staged, store.layout, pa.concat_tables([other_rows, restored]))
            for run in self._dropped.runs:
                staged.record_run(run)
        decide_imports_again(store)
        return ["Done."]


def _amount(rows: pa.Table) -> str:
    """Return words such as "6 launches of 2 points"."""
    launches = counted(len(rows["launch_id"].unique()), "launch", "launches")
    points = counted(len(rows["point_id"].unique()), "point")
    return f"{launches} of {points}"


# ---- Choosing points ----


def drop_points(store: Store, condition: str) -> Drop:
    """Return the edit that drops what all runs have stored at the points whose rows in `show` meet a condition."""
    current = _with_unshown_points(open_current(store))
    table = table_of(current)
    selected = select(table, [condition], option="--drop")
    chosen = selected.frame
    if chosen.empty:
        raise SweeperError(f"--drop: no point has {condition}.")
    kept = table.frame[~table.kernels.point.isin(selected.kernels.point)]
    partly_chosen = kept.index[_point_and_device(kept).isin(_point_and_device(chosen))]
    if table.record_keys and len(partly_chosen):
        raise SweeperError(
            f"--drop: a launch goes with all its records, and {condition} does not hold for "
            f"{table.point(partly_chosen[0])}. Name only parameters, or leave records out with show's --where."
        )

    entries = current.stored.entries
    # A point that is kept on no device goes whole, with its entries that have no device.
    goes_whole = is_among(entries["point_id"], set(chosen["point_id"]) - set(kept["point_id"]))
    goes_on_its_device = _point_and_device(entries).isin(_point_and_device(chosen))
    first_rows = chosen.drop_duplicates("point_id").index
    names = table.of_launches(table.varying) if table.record_keys else None
    points = [table.point(row, names) for row in first_rows[:_MOST_NAMED]]
    in_words = listed(points, _MOST_NAMED, count=len(first_rows))
    return Drop(store, entries[goes_whole | goes_on_its_device], runs=[], in_words=in_words)


def _with_unshown_points(current: Current) -> Current:
    """Return what counts and, as stale, the last results of the points that have nothing in `show`."""
    launches = current.stored.entries[~current.stored.entries["is_later"]]
    unshown = launches[~is_among(launches["point_id"], current.entries["point_id"])]
    is_of_last_run = unshown["order"] == unshown.groupby("point_id", observed=True)["order"].transform("max")
    return current.only(pd.concat([current.entries, unshown[is_of_last_run].assign(stale=True, part=0)]))


def _point_and_device(rows: pd.DataFrame) -> pd.Series:
    return rows["point_id"].astype(object) + rows["device"].astype(object).fillna("")


# ---- Choosing runs ----


def drop_runs(store: Store, name: str) -> Drop:
    """Return the edit that drops the runs with a label, or the one run whose id starts with some text."""
    runs = _runs_named(store, name)
    run_ids = [run.run_id for run in runs]
    return Drop(store, _entries_of(store, run_ids), runs=runs, in_words=f"the run {listed(run_ids, _MOST_NAMED)}")


def _runs_named(store: Store, name: str) -> list[Run]:
    matching = []
    if name:
        labelled = [run for run in store.runs if run.label == name]
        if labelled:
            return labelled
        matching = [run for run in store.runs if run.run_id.startswith(name)]
    if len(matching) == 1 and matching[0].kind is RunKind.GATHERING:
        return _with_its_answers(matching[0], store.runs)
    if len(matching) == 1:
        return _with_rest_of_its_label(matching[0], store.runs)
    candidates = matching if matching else store.runs
    choices = [run.label or run.run_id for run in candidates[-_MOST_SUGGESTED_RUNS:]]
    raise SweeperError(f"--drop-run: '{name}' is not a label, or the start of one run_id.{did_you_mean(name, choices)}")


def _with_its_answers(gathering: Run, runs: Sequence[Run]) -> list[Run]:
    """Return a gathering, and the runs that its hosts have made for it."""
    answer_ids = [
        run_id for host, run_id in gathering.host_runs.items() if gathering.standings[host] == Standing.CURRENT
    ]
    return [gathering, *(run for run in runs if run.run_id in answer_ids)]


def _with_rest_of_its_label(run: Run, runs: Sequence[Run]) -> list[Run]:
    """Return a run, and all the others with its label if none of those has measured or imported anything of its own.

    Such a run is a confirmation, or the record that made an import count. Left behind, it would keep the label alive.
    """
    if not run.label:
        return [run]
    others = [other for other in runs if other.label == run.label and other.run_id != run.run_id]
    if any(other.kind is RunKind.CAMPAIGN or other.imported for other in others):
        return [run]
    return [run, *others]


def _entries_of(store: Store, run_ids: list[str]) -> pd.DataFrame:
    """Return what some runs stored, and the later readings of their launches."""
    entries = Stored.read(store, ENTRY_COLUMNS).entries
    launches = entries[~entries["is_later"]]
    is_theirs = is_among(launches["run_id"], run_ids) | first_stored_by(launches).isin(run_ids).to_numpy()
    is_of_their_launch = is_among(entries["launch_id"], launches.loc[is_theirs, "launch_id"])
    return entries[is_among(entries["run_id"], run_ids) | is_of_their_launch]
