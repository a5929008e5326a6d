"""This module stores what a run has decided, and tells the user what it reuses, what it measures again, and why."""

import logging
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from sweeper.errors import counted
from sweeper.frames import is_among
from sweeper.planning.counting import rereading
from sweeper.planning.counting.decision import Decision
from sweeper.planning.invocation import Invocation
from sweeper.planning.planner import Assignment
from sweeper.planning.search_budget import budget_of
from sweeper.store.counted_rows import current_by
from sweeper.store.entries import Stored, is_launched
from sweeper.store.record import PointRole, Record, read_record, write_record
from sweeper.store.runs import Run
from sweeper.store.status import states_of
from sweeper.text.display import printable

log = logging.getLogger("sweeper")

_MAX_LINES_OF_REASONS = 5  # the points with other reasons are only counted; the figure is a judgement


def store_decision(invocation: Invocation, stored: Stored, decision: Decision) -> Assignment:
    """Write a run's record and its new readings to the store, and return what is then to be measured."""
    store = invocation.store
    campaign = invocation.campaign
    invocation.watcher.save()
    record = write_record(store, decision.record)
    # Another shard may have made the store meanwhile, with other partitions.
    run = replace(record.run, layout=store.layout_for(campaign.space.parameters, campaign.partition_by))

    rereading.store_readings(store, run, decision.readings)
    stored = Stored.read(store) if decision.readings else stored.with_run(run)
    current = current_by(stored, replace(record, run=run))
    return Assignment(run=run, plan=decision.plan, roles=decision.roles, current=current)


def store_choices(invocation: Invocation, run: Run, indices: Sequence[int], ruled_out: Sequence[int]) -> Run:
    """Add to a search's record the points that it has chosen, by their indices in the space.

    Those of them that are `ruled_out` have cost none of its budget.
    """
    store = invocation.store
    store.refresh()
    record = read_record(store, store.run_named(run.run_id) or run)
    chosen = invocation.plan(np.array(indices, dtype=np.int64)).as_table(PointRole.PLANNED)
    others = record.points[~is_among(record.points["point_id"], chosen["point_id"])]
    points = pd.concat([chosen, others], ignore_index=True)

    run = replace(record.run, budget=budget_of(invocation.campaign, ruled_out))
    if invocation.setup:  # a search meets its programs as it goes, so only now are all their files known
        run = replace(run, machine={**run.machine, "files": invocation.specs.sources.hashes_for_record})
    return write_record(store, Record(run, points, record.launches)).run


def tell_decision(decision: Decision, assignment: Assignment) -> None:
    """Log what a run reuses and reads again, and why it measures some points again or leaves them out."""
    _tell_reused(decision, assignment)
    if decision.readings:
        log.info(f"Read the kept output and calls of {counted(len(decision.readings), 'launch', 'launches')} again.")
    if decision.objections:
        _tell_remeasured(decision, assignment)
        _tell_stale(decision, assignment)


def _tell_reused(decision: Decision, assignment: Assignment) -> None:
    unshared_ids = assignment.plan.where(~assignment.has_role(PointRole.SHARED)).id_column
    reused = decision.reused[is_launched(decision.reused) & is_among(decision.reused["point_id"], unshared_ids)]
    if reused.empty:
        return
    points = counted(reused["point_id"].nunique(), "point")
    launches = counted(len(reused), "launch", "launches")
    first = _local_time(reused["started"].min())
    last = _local_time(reused["started"].max())
    period = f"from {first}" if first == last else f"from {first} to {last}"
    log.info(f"Reused the results of {points} ({launches}), {period}.")


def _local_time(time: pd.Timestamp) -> str:
    return f"{time.to_pydatetime().astimezone():%Y-%m-%d %H:%M}"


def _tell_remeasured(decision: Decision, assignment: Assignment) -> None:
    planned_ids = assignment.plan.where(assignment.has_role(PointRole.PLANNED)).ids
    is_pending = states_of(assignment.current.live_rows, planned_ids, assignment.run).pending
    remeasured = [point_id for point_id in compress(planned_ids, is_pending) if point_id in decision.objections]
    _tell_reasons("Measuring {} again", remeasured, decision.objections)


def _tell_stale(decision: Decision, assignment: Assignment) -> None:
    entries = assignment.current.entries
    stale_ids = entries.loc[entries["stale"], "point_id"].unique()
    heading = "Cannot reuse {}" if assignment.run.budget else "Left out {} as stale"  # a search may choose them again
    _tell_reasons(heading, stale_ids, decision.objections)


def _tell_reasons(heading: str, point_ids: Collection[str], objections: Mapping[str, str]) -> None:
    """Log a line for each of the commonest objections to some points. Their number goes in the heading's braces."""
    reasons = Counter(objections.get(point_id, "it was left out before") for point_id in point_ids).most_common()
    for reason, count in reasons[:_MAX_LINES_OF_REASONS]:
        log.info(f"{heading.format(counted(count, 'point'))}: {printable(reason)}.")
    other_points = sum(count for _, count in reasons[_MAX_LINES_OF_REASONS:])
    if other_points:
        log.info(f"{heading.format(counted(other_points, 'more point'))}, for other reasons.")
