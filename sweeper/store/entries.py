"""A store's rows are grouped into entries. An entry is a launch with its first reading, or a later reading of one."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from sweeper import passes
from sweeper.frames import Mask, Positions, first_of_each, group_numbers, holds_for, is_among, positions_in
from sweeper.model import IMPORTED, Status
from sweeper.store import results
from sweeper.store.folder import Store
from sweeper.store.host_devices import with_hosts_apart
from sweeper.store.layout import Layout
from sweeper.store.runs import Run

LATER_READING = "later"  # the option that marks an entry as a later reading
RETIMED = "retimed"  # the option of a later reading that has kernels' rows of its own, as after a change of warm-up
DECIMALS = "decimals"  # the option of a reading that has taken its decimal marks from other launches
CONFIRMATION = "confirmation"  # the option of a launch that `history --confirm` made, and that no run counts
KEY_LENGTH = 16  # the characters at the start of a revision that are its spec's key

# These columns describe an entry as a whole, and are taken from its first row.
ENTRY_COLUMNS = [
    "launch_id",
    "options",
    "point_id",
    "revision",
    "run_id",
    "started",
    "device",
    "gpu_uuid",
    "arch",
    "profiler",
    "pass_name",
    "repeat",
    "status",
    "message",
    "flags",
]
STATUS_COLUMNS = [*ENTRY_COLUMNS, "kind", "metric"]  # enough to tell how far a run has come


def settings_in(options: str) -> dict[str, object]:
    """Return the settings that an entry's options hold. An import has none."""
    return dict(json.loads(options)) if options.startswith("{") else {}


def requested_settings(options: str) -> dict[str, object]:
    """Return the settings that a campaign asked for, without the marks that sweeper has put beside them."""
    marks = (LATER_READING, RETIMED, DECIMALS, CONFIRMATION)
    return {name: value for name, value in settings_in(options).items() if name not in marks}


def marked_as_confirmation(options: str) -> str:
    """Return the options that a confirmation stores for a pass with these."""
    return json.dumps({**settings_in(options), CONFIRMATION: True}, sort_keys=True)


def set_ids_in(revision: str) -> tuple[str, ...]:
    """Return the sets that a launch depended on. Its revision has a key, and then a dot before the id of each."""
    return tuple(revision[KEY_LENGTH:].split(".")[1:])


def is_launched(rows: pd.DataFrame) -> Mask:
    """Return which rows or entries are of a launch, and not of the static pass."""
    return holds_for(rows["pass_name"], lambda name: passes.KINDS[name].launches)


def is_of_static_function(rows: pd.DataFrame) -> Mask:
    """Return which rows or entries are of kernels that a campaign's `static` function has compiled."""
    is_static = ~is_launched(rows)
    if not is_static.any():
        return is_static
    return is_static & holds_for(rows["options"], lambda options: "function" in settings_in(options))


def is_ruled_out(rows: pd.DataFrame) -> Mask:
    """Return which rows or entries are of a static pass that has found its point invalid."""
    return np.asarray(~is_launched(rows) & (rows["status"] == Status.INVALID))


def ends_point(rows: pd.DataFrame) -> Mask:
    """Return which rows or entries are not `ok` in a pass without which their point has no result."""
    is_essential = holds_for(rows["pass_name"], lambda name: passes.KINDS[name].is_essential)
    return np.asarray(is_essential & (rows["status"] != Status.OK))


def is_sanitized(rows: pd.DataFrame) -> Mask:
    """Return which rows or entries are of a launch under the sanitizer."""
    return holds_for(rows["pass_name"], lambda name: passes.KINDS[name].sanitizes)


def is_timed(rows: pd.DataFrame) -> Mask:
    """Return which rows or entries are of a pass whose times count."""
    return holds_for(rows["pass_name"], lambda name: passes.KINDS[name].is_timed)


def reads_counters(rows: pd.DataFrame) -> Mask:
    """Return which rows or entries are of a pass that reads the GPU's counters."""
    return holds_for(rows["pass_name"], lambda name: passes.KINDS[name].reads_counters)


def places_of(entries: pd.DataFrame) -> pd.Series:
    """Return a number for each entry's place, which is its point on its device.

    The static pass has no device, and goes by its architecture.
    """
    launched = is_launched(entries)
    places = entries[["point_id", "device"]].assign(arch=entries["arch"].where(~launched), launched=launched)
    return group_numbers(places, list(places))


@dataclass(frozen=True)
class Stored:
    """This is everything that a store holds, whether it counts or not."""

    store: Store
    runs: Sequence[Run]  # oldest first
    rows: pd.DataFrame

    @classmethod
    def read(cls, store: Store, columns: Collection[str] | None = None, layout: Layout | None = None) -> "Stored":
        """Read a store's runs and rows. A store that may not have been made yet needs a `layout`."""
        rows = results.read(store, columns, layout)
        store.refresh()  # after the rows, so that each row's run is known even if it has only just begun
        return cls(store=store, runs=store.runs, rows=with_hosts_apart(rows, store.runs))

    def with_run(self, run: Run) -> "Stored":
        """Return the same rows, beside a run that has just been recorded and has none yet."""
        run_by_id = {**self.run_by_id, run.run_id: run}
        extended = Stored(store=self.store, runs=[run_by_id[run_id] for run_id in sorted(run_by_id)], rows=self.rows)
        entries_keep_their_order = extended.run_ids[: len(self.run_ids)] == self.run_ids
        if entries_keep_their_order:  # then fill the cached properties, which are slow to work out for a large store
            vars(extended).update(entry_of_row=self.entry_of_row, entries=self.entries)
        return extended

    @cached_property
    def entry_of_row(self) -> Positions:
        """Return the number of each row's entry."""
        return np.asarray(group_numbers(self.rows, ["launch_id", "options"]))

    @cached_property
    def entries(self) -> pd.DataFrame:
        """Return a row for each entry, by its number. It has ENTRY_COLUMNS and five more.

        `order` is the position of its run among all runs. `is_later` marks a later reading, and `is_imported` a user's
        own log. `is_sound` is false for a launch that failed as a whole, and not just in one of its metrics.
        `is_confirmation` marks what `history --confirm` has measured.
        """
        entries = self.rows[ENTRY_COLUMNS].iloc[first_of_each(self.entry_of_row)].reset_index(drop=True)
        is_sound_row = is_among(self.rows["status"], [Status.OK, Status.WRONG])
        return entries.assign(
            order=positions_in(entries["run_id"], self.run_ids),
            is_later=holds_for(entries["options"], lambda options: LATER_READING in settings_in(options)),
            is_confirmation=holds_for(entries["options"], lambda options: CONFIRMATION in settings_in(options)),
            is_imported=(entries["options"] == IMPORTED).to_numpy(),
            is_sound=np.bincount(self.entry_of_row, weights=is_sound_row, minlength=len(entries)) > 0,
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
