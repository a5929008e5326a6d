"""All the runs with one label are read as one here. They may be shards, narrower resumptions, or on other devices."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from sweeper.frames import is_among
from sweeper.store.counted_rows import Counted, Current, current_of, joined, listed_by
from sweeper.store.entries import Stored
from sweeper.store.record import PointRole
from sweeper.store.runs import Run, RunKind
from sweeper.store.status import own_points


def campaigns_labelled(label: str, runs: Sequence[Run]) -> list[Run]:
    """Return the campaigns' runs with a label, without those that a later one with the same points has replaced."""
    if not label:
        return []
    labelled = [run for run in runs if run.label == label and run.kind is RunKind.CAMPAIGN]
    last_with_same_work = {}
    for run in labelled:
        points = run.plan if run.plan else run.run_id  # a run whose points are not recorded is like no other
        last_with_same_work[points, _devices_of(run)] = run.run_id
    kept_ids = set(last_with_same_work.values())
    return [run for run in labelled if run.run_id in kept_ids]


def under_label(label: str, stores: Sequence[Stored], whole: Stored) -> Current | None:
    """Return each point as the last run with the label to plan it has left it. `whole` has all the stores' rows."""
    parts: list[Counted] = []
    for stored in stores:
        for run in campaigns_labelled(label, stored.runs):
            for part in current_of(stored, run).parts:
                latest = _what_was_asked_for(part, whole)
                parts = [_without_points_of(earlier, latest) for earlier in parts]
                parts.append(latest)
    if not parts:
        return None
    *earlier_parts, last = parts
    not_empty = [part for part in earlier_parts if len(part.record.points) or len(part.entries)]
    return joined(whole, last.record.run, [*not_empty, last])


def _devices_of(run: Run) -> frozenset[tuple[str, str | None]]:
    return frozenset((run.host, pass_set.device) for pass_set in run.pass_sets)


def _what_was_asked_for(part: Counted, whole: Stored) -> Counted:
    """Return a part with only its run's own points and live launches, and with its entries taken from `whole`."""
    asked_for = part.within(own_points(part))
    return listed_by(whole, Counted(asked_for.record, asked_for.live_entries).frozen())


def _without_points_of(earlier: Counted, later: Counted) -> Counted:
    """Return an earlier part without the points that a later one has taken over on the same devices."""
    run = earlier.record.run
    if _devices_of(run) != _devices_of(later.record.run):
        return earlier
    measured_ids = later.entries.loc[~later.is_borrowed, "point_id"]
    taken_ids = pd.concat([later.record.point_ids(PointRole.PLANNED).astype(str), measured_ids.astype(str)])
    point_ids = own_points(earlier)
    rest = earlier.within(point_ids[~is_among(point_ids, taken_ids)])
    if run.budget:  # what is left of its budget has passed to the later run
        points_kept = len(own_points(rest))
        run = replace(run, budget=points_kept if points_kept else None)
    return Counted(replace(rest.record, run=run), rest.entries)
