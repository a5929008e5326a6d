"""What work the rows that count have completed, for the planner and the reader alike."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeper.frames import Mask, is_among, positions_in
from sweeper.model import IMPORTED, Pass
from sweeper.passes import KINDS, PassKind, Role
from sweeper.store import details
from sweeper.store.entries import Stored
from sweeper.store.folder import Store
from sweeper.store.runs import PassSet, Run

ABSENT, OK, INVALID, FAILED = range(4)


def _is_of(rows: pd.DataFrame, pass_: Pass) -> Mask:
    is_of_pass = (rows["pass_name"] == pass_.name) & (rows["profiler"] == pass_.profiler)
    return np.asarray(is_of_pass & (rows["options"] != IMPORTED))


@dataclass(frozen=True)
class StoredWork:
    """For each pass, a state for each point and slot. A slot is a repeat or, in the metrics pass, a metric."""

    states: dict[PassKind, NDArray[np.int8]]
    least_repeats: int

    @classmethod
    def of(cls, rows: pd.DataFrame, point_ids: Collection[str], run: Run, pass_set: PassSet) -> "StoredWork":
        """`rows` are those that count. Where the device or the architecture is not known, any counts."""
        point = positions_in(rows["point_id"], point_ids)
        state = np.select([rows["status"] == "ok", rows["status"] == "invalid"], [OK, INVALID], FAILED).astype(np.int8)
        states = {}
        for pass_ in pass_set.passes:
            counts = _is_of(rows, pass_) & (point >= 0)
            if pass_.kind.launches and pass_set.device:
                counts &= rows["device"] == pass_set.device
            elif not pass_.kind.launches and run.arch:
                counts &= rows["arch"] == run.arch

            slots = np.zeros((len(point_ids), len(pass_.metrics) or pass_.repeats), dtype=np.int8)
            slot = positions_in(rows["metric"], pass_.metrics) if pass_.metrics else rows["repeat"].to_numpy()
            counts = np.asarray(counts & (slot >= 0) & (slot < slots.shape[1]))
            row_state = state
            if pass_.kind.reads_counters and not pass_.metrics:  # of all that a tool can measure, some never applies
                row_state = np.where(rows["metric"].notna() & (rows["status"] == "failed"), np.int8(OK), state)
            for worse in (OK, INVALID, FAILED):  # a slot's state is that of its worst row
                has_state = counts & (row_state == worse)
                slots[point[has_state], slot[has_state]] = worse
            states[pass_.kind] = slots
        return cls(states, run.least_repeats)

    def _any(self, masks: list[Mask]) -> Mask:
        size = len(next(iter(self.states.values())))
        return np.asarray(np.any([np.zeros(size, dtype=bool), *masks], axis=0))

    @property
    def invalid(self) -> Mask:
        return self._any([(slots == INVALID).any(axis=1) for slots in self.states.values()])

    @property
    def failed(self) -> Mask:
        return self._any([(slots == FAILED).any(axis=1) for slots in self.states.values()])

    @property
    def ended(self) -> Mask:
        """Return the points that get no further launches."""
        essential = [slots for kind, slots in self.states.items() if kind.is_essential]
        return self.invalid | self._any([(slots == FAILED).any(axis=1) for slots in essential])

    @property
    def worked(self) -> list[PassKind]:
        """Return the passes that have a sound result for some point."""
        return [kind for kind, slots in self.states.items() if (slots == OK).any()]

    def lacking(self, kind: PassKind) -> NDArray[np.int64]:
        """Return how many of a pass's slots each point must still fill."""
        slots = self.states[kind][:, : self.least_repeats if kind.is_timed else None]
        return np.asarray((slots == ABSENT).sum(axis=1) * ~self.ended)

    def pending(self, without: Collection[PassKind] = ()) -> Mask:
        """A program with no kernels leaves no static rows, so that pass counts only when it is the only one."""
        kinds = [kind for kind in self.states if kind not in without and (kind.launches or len(self.states) == 1)]
        return self._any([self.lacking(kind) > 0 for kind in kinds])


def without_failures(rows: pd.DataFrame, before: Run) -> pd.DataFrame:
    """For `retry`: return the rows that count, once earlier runs' failures do not."""
    failed = rows[~rows["status"].isin(["ok", "invalid"]) & (rows["run_id"].astype(object) < before.run_id)]
    keys = ["launch_id", "metric"]  # a metric that failed for one kernel is measured again for all
    return rows[~pd.MultiIndex.from_frame(rows[keys]).isin(pd.MultiIndex.from_frame(failed[keys]))]


def launch_seconds(store: Store, rows: pd.DataFrame) -> pd.Series:
    """Return, by launch_id, how long each of these rows' launches took, as far as that is known."""
    wall = rows[(rows["kind"] == "process") & (rows["metric"] == "duration")]
    whole = details.read(store, "launches", rows["launch_id"].unique()).set_index("launch_id")["seconds"]
    seconds = pd.concat([pd.Series(wall["mean"].to_numpy(), wall["launch_id"].astype(object)), whole])
    return seconds[~seconds.index.duplicated(keep="last")]


def seconds_spent(store: Store, rows: pd.DataFrame, device: str | None, wanted: Sequence[Pass]) -> dict[str, float]:
    """Return, by point_id, the time that went into the timed launches that count."""
    counts = np.any([np.zeros(len(rows), dtype=bool), *(_is_of(rows, p) for p in wanted if p.kind.is_timed)], axis=0)
    rows = rows[counts & (rows["device"] == device if device else True)]
    launches = rows.drop_duplicates("launch_id").astype({"launch_id": object, "point_id": object})
    return dict(launches["launch_id"].map(launch_seconds(store, rows)).groupby(launches["point_id"]).sum())


def profilers_used(stored: Stored) -> dict[tuple[str, Role], str]:
    """Return, by device and role, the profiler that made the latest sound result."""
    entries = stored.entries
    sound = entries[is_among(entries["status"], ["ok"]) & ~entries["is_imported"]].sort_values("started")
    latest = sound[["device", "pass_name", "profiler"]].drop_duplicates(keep="last").itertuples(index=False)
    used = {}
    for device, pass_name, profiler in latest:
        role = KINDS[pass_name].tool
        if role:
            used[device, role] = profiler
    return used
