"""Stores what a run has decided, and tells the user what it reuses, what it measures again, and why."""

import logging
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from sweeper.errors import counted
from sweeper.frames import is_among
from sweeper.planning import rereading
from sweeper.planning.deciding import Decision
from sweeper.planning.invocation import Invocation
from sweeper.planning.planner import Assignment
from sweeper.store.current import current_by
from sweeper.store.entries import Stored, is_launched
from sweeper.store.record import Record, Role, read_record, write_record
from sweeper.store.runs import Run
from sweeper.store.status import states_of
from sweeper.text.display import printable

log = logging.getLogger("sweeper")

_REASONS = 5  # that are told; the rest are counted


def store_decision(invocation: Invocation, stored: Stored, decision: Decision) -> Assignment:
    store = invocation.store
    invocation.watcher.save()
    record = write_record(store, decision.record)
    # Another shard may have made the store meanwhile, with other partitions.
    run = replace(
        record.run, layout=store.layout_for(invocation.campaign.space.parameters, invocation.campaign.partition_by)
    )
    rereading.store_readings(store, run, decision.readings)
    stored = Stored.read(store) if decision.readings else stored.with_run(run)
    return Assignment(run, decision.plan, decision.roles, current_by(stored, replace(record, run=run)))


def store_choices(invocation: Invocation, run: Run, indices: Sequence[int]) -> Run:
    """Add to a search's record the points that it has chosen, by their indices in the space."""
    store = invocation.store
    store.refresh()
    record = read_record(store, store.run_named(run.run_id) or run)
    chosen = invocation.plan(np.array(indices, dtype=np.int64)).as_table(Role.PLANNED)
    others = record.points[~is_among(record.points["point_id"], chosen["point_id"])]
    # A search meets its programs as it goes.
    machine = {**record.run.machine, "files": invocation.specs.sources.seen} if invocation.setup else record.run.machine
    points = pd.concat([chosen, others], ignore_index=True)
    return write_record(store, Record(replace(record.run, machine=machine), points, record.launches)).run


def tell_decision(decision: Decision, assignment: Assignment) -> None:
    current = assignment.current
    answered_here = assignment.plan.where(~assignment.has_role(Role.SHARED)).id_column
    reused = decision.reused[is_launched(decision.reused) & is_among(decision.reused["point_id"], answered_here)]
    if len(reused):
        launches = counted(len(reused), "launch", "launches")
        log.info(
            f"Reused the results of {counted(reused['point_id'].nunique(), 'point')} ({launches}), {_when(reused)}."
        )
    if decision.readings:
        log.info(f"Read the kept output and calls of {counted(len(decision.readings), 'launch', 'launches')} again.")
    if not decision.objections:
        return

    planned = assignment.plan.where(assignment.has_role(Role.PLANNED)).ids
    is_pending = states_of(current.live_rows, planned, assignment.run).pending
    again = [
        point for point, pending in zip(planned, is_pending, strict=True) if pending and point in decision.objections
    ]
    _tell_reasons("Measuring {} again", again, decision.objections)
    stale = current.entries.loc[current.entries["stale"], "point_id"].unique()
    heading = "Cannot reuse {}" if assignment.run.budget else "Left out {} as stale"  # a search may choose them again
    _tell_reasons(heading, stale, decision.objections)


def _when(entries: pd.DataFrame) -> str:
    first, last = (
        f"{time.to_pydatetime().astimezone():%Y-%m-%d %H:%M}"
        for time in (entries["started"].min(), entries["started"].max())
    )
    return f"from {first}" if first == last else f"from {first} to {last}"


def _tell_reasons(heading: str, point_ids: Collection[str], objections: Mapping[str, str]) -> None:
    reasons = Counter(objections.get(point_id, "it was left out before") for point_id in point_ids).most_common()
    for reason, count in reasons[:_REASONS]:
        log.info(f"{heading.format(counted(count, 'point'))}: {printable(reason)}.")
    others = sum(count for _, count in reasons[_REASONS:])
    if others:
        log.info(f"{heading.format(counted(others, 'more point'))}, for other reasons.")
