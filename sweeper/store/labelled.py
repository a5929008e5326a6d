"""All the runs with one label, as one. They may be shards, narrower resumptions, or runs on other devices."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from sweeper.frames import is_among
from sweeper.store.current import Counted, Current, current_of, joined, listed_by, within
from sweeper.store.entries import Stored
from sweeper.store.record import Role
from sweeper.store.runs import Run, RunKind
from sweeper.store.status import own_points


def campaigns_labelled(label: str, runs: Sequence[Run]) -> list[Run]:
    """Return the campaigns' runs with a label, without those that a later one with the same points has replaced."""
    labelled = [run for run in runs if label and run.label == label and run.kind is RunKind.CAMPAIGN]
    last = {(run.plan or run.run_id, _devices_of(run)): run.run_id for run in labelled}
    not_replaced = set(last.values())
    return [run for run in labelled if run.run_id in not_replaced]


def _devices_of(run: Run) -> frozenset[str | None]:
    return frozenset(pass_set.device for pass_set in run.pass_sets)


def under_label(label: str, stores: Sequence[Stored], whole: Stored) -> Current | None:
    """Return each point as the last run with the label to plan it has left it. `whole` has all the stores' rows."""
    parts: list[Counted] = []
    for stored in stores:
        for run in campaigns_labelled(label, stored.runs):
            for part in current_of(stored, run).parts:
                latest = listed_by(whole, _without_stale(within(part, own_points(part))).frozen())
                parts = [*(_without_points_of(earlier, latest) for earlier in parts), latest]
    parts = [part for part in parts[:-1] if len(part.record.points) or len(part.entries)] + parts[-1:]
    return joined(whole, parts[-1].record.run, parts) if parts else None


def _without_stale(part: Counted) -> Counted:
    return Counted(part.record, part.entries[~part.entries["stale"]])


def _without_points_of(earlier: Counted, later: Counted) -> Counted:
    if _devices_of(earlier.record.run) != _devices_of(later.record.run):
        return earlier
    taken = pd.concat([later.record.point_ids(Role.PLANNED).astype(str), later.entries["point_id"].astype(str)])
    point_ids = own_points(earlier)
    rest = within(earlier, point_ids[~is_among(point_ids, taken)])
    run = earlier.record.run
    if run.budget:  # what is left of its budget has passed to the later run
        run = replace(run, budget=len(own_points(rest)) or None)
    return Counted(replace(rest.record, run=run), rest.entries)
