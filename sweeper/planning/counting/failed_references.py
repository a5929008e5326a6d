"""This module finds the stored results that no longer fit whether, and why, their point's reference fails."""

from collections.abc import Sequence

import pandas as pd

from sweeper.frames import is_among
from sweeper.measure.answer_file import UNVERIFIABLE_START
from sweeper.model import Result
from sweeper.planning.invocation import Invocation
from sweeper.planning.points import Plan
from sweeper.planning.references import failures_by_point
from sweeper.store.entries import is_launched

OBJECTION = "its reference has another verdict now"


def misfits(invocation: Invocation, plan: Plan, entries: pd.DataFrame, new_readings: Sequence[Result]) -> list[str]:
    """Return the launch_ids that were made although their reference fails, or were left out for a cause that is gone.

    `entries` are those that would count, and `new_readings` have the verdicts that some of them are about to get.
    """
    entries = _with_new_verdicts(entries[entries["is_here"]], new_readings)
    failures = failures_by_point(entries)
    measured = plan.where(is_among(plan.id_column, entries["point_id"]))
    reference_ids = dict(zip(measured.ids, invocation.references_of(measured).ids, strict=True))

    launch_ids = []
    for entry in entries[is_launched(entries)].itertuples():
        reference_id = reference_ids[entry.point_id]
        failure = failures.get(reference_id) if reference_id != entry.point_id else None
        message = str(entry.message)
        was_left_out = message.startswith(UNVERIFIABLE_START)
        fits = was_left_out and message.endswith(str(failure.message)) if failure else not was_left_out
        if not fits:
            launch_ids.append(entry.launch_id)
    return launch_ids


def _with_new_verdicts(entries: pd.DataFrame, readings: Sequence[Result]) -> pd.DataFrame:
    statuses = {reading.launch_id: reading.verdict.status.value for reading in readings}
    messages = {reading.launch_id: reading.verdict.message for reading in readings}
    return entries.assign(
        status=list(map(statuses.get, entries["launch_id"], entries["status"])),
        message=list(map(messages.get, entries["launch_id"], entries["message"])),
    )
