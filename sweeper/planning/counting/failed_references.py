"""This module finds the stored results that no longer fit whether their point's reference fails."""

from collections.abc import Sequence

import pandas as pd

from sweeper.frames import holds_for, is_among
from sweeper.measure.answer_file import UNVERIFIABLE_START
from sweeper.model import Result, Status
from sweeper.passes import KINDS
from sweeper.planning.invocation import Invocation
from sweeper.planning.points import Plan
from sweeper.store.entries import is_launched

OBJECTION = "its reference has another verdict now"


def misfits(invocation: Invocation, plan: Plan, entries: pd.DataFrame, new_readings: Sequence[Result]) -> pd.Series:
    """Return the launch_ids that were made although their reference fails, or were left out although it does not.

    `entries` are those that would count, whose verdicts some `new_readings` replace.
    """
    entries = entries[entries["is_here"]]
    new_status = {reading.launch_id: reading.verdict.status.value for reading in new_readings}
    status = pd.Series(map(new_status.get, entries["launch_id"], entries["status"]), entries.index, dtype=object)
    is_essential = holds_for(entries["pass_name"], lambda name: KINDS[name].is_essential)
    failed_ids = entries.loc[is_essential & (status != Status.OK), "point_id"].astype(object)

    measured = plan.where(is_among(plan.id_column, entries["point_id"]))
    reference_ids = pd.Series(invocation.references_of(measured).ids if len(measured) else [], measured.ids, object)
    unverifiable_ids = reference_ids.index[reference_ids.isin(failed_ids) & (reference_ids != reference_ids.index)]

    was_left_out = holds_for(entries["message"], lambda message: message.startswith(UNVERIFIABLE_START))
    is_misfit = is_launched(entries) & (was_left_out != is_among(entries["point_id"], unverifiable_ids))
    return entries.loc[is_misfit, "launch_id"]
