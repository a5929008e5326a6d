"""The rows that count show what work is complete. The planner and the readers both learn it from here."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeper.frames import Mask, is_among, positions_in
from sweeper.model import IMPORTED, WITHOUT_FAULT, Pass, RowKind, Status
from sweeper.passes import KINDS, PassKind, Role
from sweeper.store import details
from sweeper.store.details import SideTable
from sweeper.store.entries import Stored, settings_in
from sweeper.store.folder import Store
from sweeper.store.host_devices import on_host
from sweeper.store.runs import PassSet, Run

# These are the states of a slot, from the best to the worst. They are plain numbers, since they fill large arrays.
EMPTY_SLOT = 0
OK = 1
CUT = 2
INVALID = 3
FAILED = 4
_STATE_OF_STATUS = {Status.OK: OK, Status.CUT: CUT, Status.INVALID: INVALID}  # any other is a failure


@dataclass(frozen=True)
class StoredWork:
    """This holds the state of every piece of work that some points need.

    Each pass has an array with a row for each point and a column for each slot. A slot is a repeat or, in a pass that
    asks for metrics by name, a metric.
    """

    states: dict[PassKind, NDArray[np.int8]]
    least_repeats: int
    needs_static: bool  # no point is complete without the static pass, since `where` or `static` may rule it out

    @classmethod
    def of(cls, rows: pd.DataFrame, point_ids: Collection[str], run: Run, pass_set: PassSet) -> "StoredWork":
        """Return how far the rows that count have taken some points through a set of passes."""
        point_of_row = positions_in(rows["point_id"], point_ids)
        has_status = [rows["status"] == status for status in _STATE_OF_STATUS]
        state_of_row = np.select(has_status, list(_STATE_OF_STATUS.values()), FAILED).astype(np.int8)

        states = {}
        for pass_ in pass_set.passes:
            slot_count = len(pass_.metrics) or pass_.repeats
            slot_of_row = positions_in(rows["metric"], pass_.metrics) if pass_.metrics else rows["repeat"].to_numpy()
            has_slot = (point_of_row >= 0) & (slot_of_row >= 0) & (slot_of_row < slot_count)
            counts = has_slot & _is_of_pass(rows, pass_) & _is_of_hardware(rows, pass_, pass_set.device, run)
            state_in_pass = _with_inapplicable_metrics_ok(state_of_row, rows, pass_)

            slots = np.full((len(point_ids), slot_count), EMPTY_SLOT, dtype=np.int8)
            for state in (OK, CUT, INVALID, FAILED):  # in this order, so that a slot ends with its worst row's state
                has_state = counts & (state_in_pass == state)
                slots[point_of_row[has_state], slot_of_row[has_state]] = state
            states[pass_.kind] = slots
        needs_static = any(settings_in(pass_.options).keys() & {"where", "function"} for pass_ in pass_set.passes)
        return cls(states, run.least_repeats, needs_static)

    def take(self, positions: NDArray[np.int64]) -> "StoredWork":
        """Return the work of the points at these positions."""
        return replace(self, states={kind: slots[positions] for kind, slots in self.states.items()})

    @property
    def begun(self) -> Mask:
        """Return which points have any result."""
        return self._in_any([(slots != EMPTY_SLOT).any(axis=1) for slots in self.states.values()])

    @property
    def invalid(self) -> Mask:
        """Return which points some pass has found to be invalid."""
        return self._in_any([(slots == INVALID).any(axis=1) for slots in self.states.values()])

    @property
    def cut(self) -> Mask:
        """Return which points have had a launch ended by `cutoff`."""
        return self._in_any([(slots == CUT).any(axis=1) for slots in self.states.values()])

    @property
    def failed(self) -> Mask:
        """Return which points have failed in some pass."""
        return self._in_any([(slots == FAILED).any(axis=1) for slots in self.states.values()])

    @property
    def ended(self) -> Mask:
        """Return which points get no further launches."""
        essential = [slots for kind, slots in self.states.items() if kind.is_essential]
        return self.invalid | self.cut | self._in_any([(slots == FAILED).any(axis=1) for slots in essential])

    @property
    def worked(self) -> list[PassKind]:
        """Return the passes that have a sound result for some point."""
        return [kind for kind, slots in self.states.items() if (slots == OK).any()]

    def lacking(self, kind: PassKind) -> NDArray[np.int64]:
        """Return how many of a pass's slots each point must still fill."""
        slots = self.states[kind]
        if kind.is_timed:  # further repeats are optional
            slots = slots[:, : self.least_repeats]
        return np.asarray((slots == EMPTY_SLOT).sum(axis=1) * ~self.ended)

    def pending(self, without: Collection[PassKind] = ()) -> Mask:
        """Return which points lack something, in any pass but those in `without`.

        A program with no kernels leaves no static rows, so that pass counts only when it is the only one, or is needed.
        A sanitizer's pass never does, since only a winner needs it.
        """
        counts_static = self.needs_static or len(self.states) == 1
        kinds = [kind for kind in self.states if kind not in without and (kind.launches or counts_static)]
        kinds = [kind for kind in kinds if not kind.sanitizes]
        return self._in_any([self.lacking(kind) > 0 for kind in kinds])

    def _in_any(self, masks: Sequence[Mask]) -> Mask:
        point_count = len(next(iter(self.states.values())))
        return _union(masks, point_count)


def _union(masks: Sequence[Mask], size: int) -> Mask:
    """Return where any of some masks is true. There may be no masks at all."""
    union = np.zeros(size, dtype=bool)
    for mask in masks:
        union |= mask
    return union


def _is_of_pass(rows: pd.DataFrame, pass_: Pass) -> Mask:
    is_of_pass = (rows["pass_name"] == pass_.name) & (rows["profiler"] == pass_.profiler)
    return np.asarray(is_of_pass & (rows["options"] != IMPORTED))


def _is_of_hardware(rows: pd.DataFrame, pass_: Pass, device: str | None, run: Run) -> Mask:
    """Return which rows are of the device or, in the static pass, of the architecture. If it is unknown, all are."""
    if pass_.kind.launches and device:
        return np.asarray((rows["device"] == device) | (rows["device"] == on_host(device, run.host)))
    if not pass_.kind.launches and run.arch:
        return np.asarray(rows["arch"] == run.arch)
    return np.ones(len(rows), dtype=bool)


def _with_inapplicable_metrics_ok(states: NDArray[np.int8], rows: pd.DataFrame, pass_: Pass) -> NDArray[np.int8]:
    """Return the rows' states, without failures of single metrics if the pass asks for all that its tool can measure.

    Some of those never apply to a given kernel.
    """
    asks_for_everything = pass_.kind.reads_counters and not pass_.metrics
    if not asks_for_everything:
        return states
    return np.where(rows["metric"].notna() & (rows["status"] == Status.FAILED), np.int8(OK), states)


def without_failures(rows: pd.DataFrame, before: Run) -> pd.DataFrame:
    """Return the rows without the failures of the runs before one, so that `retry` measures those again."""
    has_failed = ~rows["status"].isin(WITHOUT_FAULT)
    failures = rows[has_failed & (rows["run_id"].astype(object) < before.run_id)]
    keys = ["launch_id", "metric"]  # a metric that failed for one kernel is measured again for all
    return rows[~pd.MultiIndex.from_frame(rows[keys]).isin(pd.MultiIndex.from_frame(failures[keys]))]


def launch_seconds(store: Store, rows: pd.DataFrame) -> pd.Series:
    """Return, by launch_id, how long each of these rows' launches took, as far as that is known."""
    wall_rows = rows[(rows["kind"] == RowKind.PROCESS) & (rows["metric"] == "duration")]
    wall_time = pd.Series(wall_rows["mean"].to_numpy(), wall_rows["launch_id"].astype(object))
    noted = details.read(store, SideTable.LAUNCHES, rows["launch_id"].unique())
    time_with_profiler = noted.set_index("launch_id")["seconds"]
    seconds = pd.concat([wall_time, time_with_profiler])
    return seconds[~seconds.index.duplicated(keep="last")]


def seconds_spent(store: Store, rows: pd.DataFrame, device: str | None, wanted: Sequence[Pass]) -> dict[str, float]:
    """Return, by point_id, the time that went into the launches of the timed passes among those wanted."""
    counts = _union([_is_of_pass(rows, pass_) for pass_ in wanted if pass_.kind.is_timed], len(rows))
    if device:
        counts &= np.asarray(rows["device"] == device)
    rows = rows[counts]
    launches = rows.drop_duplicates("launch_id").astype({"launch_id": object, "point_id": object})
    seconds = launches["launch_id"].map(launch_seconds(store, rows))
    return dict(seconds.groupby(launches["point_id"]).sum())


def profilers_used(stored: Stored) -> dict[tuple[str, Role], str]:
    """Return, by device and role, the profiler that made the latest sound result."""
    entries = stored.entries
    sound = entries[is_among(entries["status"], [Status.OK]) & ~entries["is_imported"]].sort_values("started")
    latest = sound[["device", "pass_name", "profiler"]].drop_duplicates(keep="last")
    profilers = {}
    for device, pass_name, profiler in latest.itertuples(index=False):
        role = KINDS[pass_name].tool
        if role:
            profilers[device, role] = profiler
    return profilers
