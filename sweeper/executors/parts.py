"""A part is a share of a run's points that is measured anywhere, through one entry point, and that gives back files.

A scheduler's executor needs no more than these steps:

1. `points_to_submit` says which points are due, and `needs_tasks` says whether to submit anything.
2. `share_count` and `split_into_shares` divide the points, and `write_parts` stores the shares and the campaign.
3. For each share, a task runs `python -m sweeper.executors.parts STORE RUN_ID NUMBER`, with `variables_for_parts` in
   its environment. A task that must handle its scheduler's signals calls `measure_part`, as `batch/task.py` does.
4. Once the tasks have ended, `report_from_nodes` tells the user the errors and warnings that they have recorded. A task
   that was killed or never began has recorded nothing, so the executor's `queue` should name its log.
"""

import json
import logging
import math
import os
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from sweeper.analysis.ranking.loose_ends import loose_ends
from sweeper.analysis.table.pivot import table_of
from sweeper.config.loading import hidden_texts, load_campaign, with_hidden, without_hidden
from sweeper.config.schema import Campaign
from sweeper.config.yaml_file import dump_yaml
from sweeper.errors import SweeperError
from sweeper.executors.local import Local
from sweeper.frames import is_among
from sweeper.model import Status
from sweeper.planning import provenance
from sweeper.planning.counting import outside_points
from sweeper.planning.invocation import Invocation
from sweeper.planning.moved_paths import with_names_at_home
from sweeper.planning.planner import Assignment
from sweeper.planning.points import Plan
from sweeper.planning.service_specs import service_ids
from sweeper.store import results
from sweeper.store.completed_work import without_failures
from sweeper.store.counted_rows import Current, current_of
from sweeper.store.entries import Stored, is_launched, is_sanitized
from sweeper.store.folder import Store, unique_name
from sweeper.store.record import PointRole
from sweeper.store.runs import Node, Run
from sweeper.store.status import completion_of, own_points, states_of

log = logging.getLogger("sweeper")

# This variable carries what a part needs and no file may hold: the hidden values of `env`, and the submitter's other
# variables.
SUBMITTED = "SWEEPER_SUBMITTED"

# A task ends with these exit statuses, which the command line has too.
DONE = 0
WRONG_SETUP = 2
INTERRUPTED = 130

Share = Mapping[str, int]  # a part's point_ids, each with its index in the space


def _campaign_file(store: Store, run_id: str) -> Path:
    return store.jobs / run_id / "campaign.yaml"


def _shares_file(store: Store, run_id: str) -> Path:
    return store.jobs / run_id / "chunks.json"


def points_to_submit(invocation: Invocation, assignment: Assignment, queued_ids: Collection[str] = ()) -> Plan:
    """Return the planned points that still need launches and are in no queued task, in a seeded random order."""
    plan = assignment.plan.where(assignment.has_role(PointRole.PLANNED))
    is_pending = _is_pending(invocation.campaign, assignment.current, plan, assignment.run)
    positions = np.flatnonzero(is_pending & ~is_among(plan.id_column, queued_ids))
    return plan.take(np.random.default_rng(invocation.campaign.seed).permutation(positions))


def _is_pending(campaign: Campaign, current: Current, plan: Plan, run: Run) -> np.ndarray:
    """Return which points of a plan still need launches. Under `retry`, those that failed do."""
    rows = without_failures(current.live_rows, run) if campaign.retry else current.live_rows
    return states_of(rows, plan.ids, run).pending


def needs_tasks(invocation: Invocation, assignment: Assignment, due: Plan, *, has_queued_tasks: bool) -> bool:
    """Return whether there is anything to submit. Even with no points due, a task may have some to choose."""
    if len(due) > 0 and not invocation.campaign.search:
        return True
    if has_queued_tasks:  # a search and the final stage both choose from all the results so far
        return False
    if invocation.campaign.search and (len(due) > 0 or completion_of(assignment.current).pending > 0):
        return True  # its unspent budget counts as pending
    return assignment.run.kind.decides and _has_loose_ends(invocation.campaign, assignment)


def _has_loose_ends(campaign: Campaign, assignment: Assignment) -> bool:
    """Return whether the points that are finished need the static stage or the final one."""
    current = assignment.current
    entries = current.live_entries
    has_static = is_among(entries["point_id"], entries.loc[~is_launched(entries), "point_id"])
    if campaign.is_limited_by_kernels and not has_static.all():
        return True
    if campaign.retry and (is_sanitized(entries) & (entries["status"] != Status.OK)).any():
        return True
    return campaign.has_final_stage and bool(loose_ends(current, table_of(current)))


def share_count(campaign: Campaign, points: int, most_in_share: int) -> int:
    """Return how many shares some points need. A search is always one."""
    return 1 if campaign.search else max(1, math.ceil(points / most_in_share))


def split_into_shares(campaign: Campaign, plan: Plan, count: int) -> list[Share]:
    """Return a plan's points as `count` shares of nearly equal size, or as fewer if they have fewer services."""
    if campaign.service and len(plan):
        chunks = _chunks_by_service(service_ids(campaign, plan.columns), count)
    else:
        chunks = [chunk.tolist() for chunk in np.array_split(np.arange(len(plan)), count)]
    return [{plan.ids[position]: int(plan.indices[position]) for position in chunk} for chunk in chunks]


def _chunks_by_service(ids: Sequence[str], most_chunks: int) -> list[list[int]]:
    """Return the positions of some points in chunks, such that each service is in only one."""
    positions_by_service: dict[str, list[int]] = {}
    for position, service_id in enumerate(ids):
        positions_by_service.setdefault(service_id, []).append(position)
    chunks: list[list[int]] = [[] for _ in range(min(most_chunks, len(positions_by_service)))]
    for positions in sorted(positions_by_service.values(), key=len, reverse=True):
        min(chunks, key=len).extend(positions)
    return chunks


def write_parts(invocation: Invocation, run: Run, shares: Sequence[Share]) -> None:
    """Store the shares, and the campaign as each task is to run it on its own machine."""
    campaign = invocation.campaign
    store = invocation.store
    written = {**without_hidden(campaign), "executor": "local", "retry": campaign.retry}
    store.write_text(_campaign_file(store, run.run_id), dump_yaml(written))
    store.write_text(_shares_file(store, run.run_id), json.dumps(shares))


def variables_for_parts(invocation: Invocation) -> dict[str, str]:
    """Return what must be in the environment of each part."""
    campaign = invocation.campaign
    hidden = hidden_texts(campaign)
    submitted = {"hidden": hidden, "variables": invocation.variables, "settings": invocation.job_settings}
    return {SUBMITTED: json.dumps(submitted)}


def shares_of(store: Store, run_id: str) -> list[Share]:
    """Return the shares that were written for a run, in the order of their numbers."""
    path = _shares_file(store, run_id)
    return list(json.loads(path.read_bytes())) if path.exists() else []


def report_from_nodes(store: Store, run: Run) -> None:
    """Raise the first error that a run's parts have recorded, or else repeat each of their warnings once."""
    nodes = [node for node in store.nodes() if node.run_id == run.run_id]
    errors = [node.error for node in nodes if node.error]
    if errors:
        raise SweeperError(f"On a compute node: {errors[0]}")
    for note in dict.fromkeys(note for node in nodes for note in node.notes):
        log.warning(f"On a compute node: {note}")


class _NoteCollector(logging.Handler):
    """This handler collects a part's warnings, which travel through the store to whoever follows the parts."""

    def __init__(self, notes: list[str]) -> None:
        super().__init__(logging.WARNING)
        self._notes = notes

    def emit(self, record: logging.LogRecord) -> None:
        self._notes.append(record.getMessage())


def open_run(folder: str, run_id: str) -> tuple[Store, Run]:
    """Return the store and the run that a task's arguments name, and send the task's messages to its log."""
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)
    store = Store.open(folder)
    return store, next(run for run in store.runs if run.run_id == run_id)


def measure_part(store: Store, run: Run, number: int) -> bool:
    """Measure one part on this machine. Return false if its set-up was wrong, which its record then says."""
    notes: list[str] = []
    node = Node(run.run_id, number, notes=notes)
    record_name = unique_name()
    try:
        share = shares_of(store, run.run_id)[number]
        indices = np.array(list(share.values()), dtype=np.int64)
        invocation = _invocation(store, run, indices, notes)
        _require_submitted_image(invocation, run)
        plan = invocation.plan(indices)
        assignment = _assignment(invocation, run, plan, number)
        submitted_points = assignment.current.parts[-1].record.points
        if not set(plan.keys) <= set(submitted_points["key"]):
            log.warning("The program has changed since it was submitted. Run again, so that all points have this one.")
        node = replace(node, machine=provenance.describe_machine(invocation.specs, invocation.setup))
        store.record_node(node, record_name)
        Local(invocation, None).measure(assignment, lambda: _assignment(invocation, run, plan, number))
    except SweeperError as error:
        log.error(str(error))
        message = str(error).removeprefix(f"{_campaign_file(store, run.run_id)}: ")  # the user never named that file
        store.record_node(replace(node, error=message), record_name)
        return False
    store.record_node(replace(node, finished=True), record_name)
    results.merge(store, patience=0)
    return True


def _require_submitted_image(invocation: Invocation, run: Run) -> None:
    """Raise SweeperError if the image's name means another image here than where the run was submitted."""
    container = invocation.specs.container
    if container and container.digest != run.machine["container"]["digest"]:
        raise SweeperError(
            f"container: '{container.section.image}' is {container.digest} on the node, but was "
            f"{run.machine['container']['digest']} when the run was submitted. Give both machines the same image, "
            "and run again."
        )


def _invocation(store: Store, run: Run, indices: np.ndarray, notes: list[str]) -> Invocation:
    """Return the submitted campaign, set up for the machine that this part finds itself on."""
    submitted = json.loads(os.environ.pop(SUBMITTED, "{}"))
    if run.hidden and not submitted:
        raise SweeperError(f"env.{min(run.hidden)} is not stored, and the job did not get the variable {SUBMITTED}.")
    campaign = with_hidden(load_campaign(_campaign_file(store, run.run_id)), submitted.get("hidden", {}))
    campaign = with_names_at_home(campaign, run)
    log.addHandler(_NoteCollector(notes))
    if not campaign.search and len(indices):  # all the points of a share need the same number of GPUs
        first_point = {name: column[0] for name, column in campaign.space.columns(indices[:1]).items()}
        campaign = replace(campaign, task_gpus=campaign.gpus_at(first_point))
    invocation = Invocation(campaign, store.path)
    # The next run is started from the submitter's environment, so that is the one to compare it with.
    invocation.variables = submitted.get("variables", invocation.variables)
    invocation.job_settings = submitted.get("settings", invocation.job_settings)
    return invocation


def _assignment(invocation: Invocation, run: Run, plan: Plan, number: int) -> Assignment:
    """Return what is left to do of a part's plan. The submitter has already decided which launches count."""
    stored = Stored.read(invocation.store)
    run = stored.run_by_id[run.run_id]
    current = current_of(stored, run)
    run_here = replace(run, layout=invocation.layout, arch=invocation.specs.arch)
    if invocation.campaign.search:
        plan, roles = _points_of_search(invocation, current)
    else:
        # A requeued part may find itself on another model of GPU, and what it did on the first still counts.
        is_pending = _is_pending(invocation.campaign, current, plan, run)
        if number == 0 and (invocation.campaign.has_final_stage or invocation.campaign.is_limited_by_kernels):
            plan += _points_of_no_share(invocation, current)
        roles = np.full(len(plan), PointRole.CARRIED.value)
        roles[np.flatnonzero(is_pending)] = PointRole.PLANNED.value
    return Assignment(run_here, plan, roles, current)


def _points_of_no_share(invocation: Invocation, current: Current) -> Plan:
    """Return the points that were finished before the run. The first part sees to them, since one of them may win."""
    record = current.parts[-1].record
    shared_ids = [point_id for share in shares_of(invocation.store, record.run.run_id) for point_id in share]
    point_ids = record.point_ids(PointRole.PLANNED, PointRole.CARRIED)
    point_ids = point_ids[~is_among(point_ids, shared_ids) & is_among(point_ids, current.live_entries["point_id"])]
    if point_ids.empty:
        return invocation.empty_plan()
    plan, _ = outside_points.stored_points(invocation, current, point_ids.tolist())
    return plan


def _points_of_search(invocation: Invocation, current: Current) -> tuple[Plan, np.ndarray]:
    """Return the points that have results which count, and the role of each: the search has chosen the planned ones."""
    point_ids = current.live_entries["point_id"].unique().tolist()
    plan, _ = outside_points.stored_points(invocation, current, point_ids)
    is_chosen = is_among(plan.id_column, own_points(current.parts[-1]))
    return plan, np.where(is_chosen, PointRole.PLANNED.value, PointRole.CARRIED.value)


def main(folder: str, run_id: str, number: str) -> int:
    """Measure one part, and return the task's exit status."""
    store, run = open_run(folder, run_id)
    return DONE if measure_part(store, run, int(number)) else WRONG_SETUP


if __name__ == "__main__":
    raise SystemExit(main(*sys.argv[1:]))
