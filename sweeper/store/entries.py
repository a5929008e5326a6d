"""A store's rows, grouped into entries. An entry is a launch with its first reading, or a later reading of one."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from sweeper import passes
from sweeper.frames import Mask, Positions, first_of_each, group_numbers, holds_for, is_among, positions_in
from sweeper.model import IMPORTED
from sweeper.store import results
from sweeper.store.folder import Store
from sweeper.store.layout import Layout
from sweeper.store.runs import Run

LATER_READING = "later"  # the option that marks one
ENTRY_COLUMNS = [
    *("launch_id", "options", "point_id", "revision", "run_id", "started"),
    *("device", "gpu_uuid", "arch", "profiler", "pass_name", "repeat", "status", "message", "flags"),
]
STATUS_COLUMNS = [*ENTRY_COLUMNS, "kind", "metric"]  # enough to tell how far a run has come
KEY_LENGTH = 16  # the characters at the start of a revision that are its spec's key


def settings_in(options: str) -> dict[str, object]:
    """Return the settings that an entry's options hold. An import has none."""
    return dict(json.loads(options)) if options.startswith("{") else {}


def is_launched(rows: pd.DataFrame) -> Mask:
    """Return which rows or entries are of a launch, and not of the static pass."""
    return holds_for(rows["pass_name"], lambda name: passes.KINDS[name].launches)


def is_timed(rows: pd.DataFrame) -> Mask:
    return holds_for(rows["pass_name"], lambda name: passes.KINDS[name].is_timed)


def reads_counters(rows: pd.DataFrame) -> Mask:
    return holds_for(rows["pass_name"], lambda name: passes.KINDS[name].reads_counters)


def places_of(entries: pd.DataFrame) -> pd.Series:
    """Number the entries by their point and device. The static pass has no device, and goes by its architecture."""
    launched = is_launched(entries)
    located = entries[["point_id", "device"]].assign(arch=entries["arch"].where(~launched), launched=launched)
    return group_numbers(located, list(located))


@dataclass(frozen=True)
class Stored:
    """Everything that a store holds, whether it counts or not."""

    store: Store
    runs: Sequence[Run]  # oldest first
    rows: pd.DataFrame

    @classmethod
    def read(cls, store: Store, columns: Collection[str] | None = None, layout: Layout | None = None) -> "Stored":
        """`layout` is for a store that may not have been made yet."""
        rows = results.read(store, columns, layout)
        store.refresh()  # after the rows, so that each row's run is known even if it has only just begun
        return cls(store, store.runs, rows)

    def with_run(self, run: Run) -> "Stored":
        """Return the same rows, beside a run that has just been recorded and has none yet."""
        runs = sorted([*(other for other in self.runs if other.run_id != run.run_id), run], key=lambda r: r.run_id)
        stored = Stored(self.store, runs, self.rows)
        if stored.run_ids[: len(self.run_ids)] == self.run_ids:  # so each entry keeps its order
            vars(stored).update(entry_of_row=self.entry_of_row, entries=self.entries)
        return stored

    @cached_property
    def entry_of_row(self) -> Positions:
        return np.asarray(group_numbers(self.rows, ["launch_id", "options"]))

    @cached_property
    def entries(self) -> pd.DataFrame:
        """Return the first row of each entry, by its number, and its run's `order` among all runs.

        `is_later` marks a later reading. `is_sound` is false for a launch that failed, and not just one of its metrics.
        """
        entries = self.rows[ENTRY_COLUMNS].iloc[first_of_each(self.entry_of_row)].reset_index(drop=True)
        sound_rows = is_among(self.rows["status"], ["ok", "wrong"])
        return entries.assign(
            order=positions_in(entries["run_id"], self.run_ids),
            is_later=holds_for(entries["options"], lambda options: LATER_READING in settings_in(options)),
            is_imported=(entries["options"] == IMPORTED).to_numpy(),
            is_sound=np.bincount(self.entry_of_row, sound_rows, len(entries)) > 0,
        )

    @cached_property
    def run_ids(self) -> list[str]:
        """Return the ids of all runs in order, those whose records are lost too."""
        return sorted({*self.rows["run_id"].cat.categories, *self.run_by_id})

    @cached_property
    def run_by_id(self) -> dict[str, Run]:
        return {run.run_id: run for run in self.runs}

    def rows_of(self, entries: pd.DataFrame) -> Mask:
        """Return which rows belong to some of the entries."""
        is_chosen = np.zeros(len(self.entries), dtype=bool)
        is_chosen[entries.index] = True
        return np.asarray(is_chosen[self.entry_of_row])
