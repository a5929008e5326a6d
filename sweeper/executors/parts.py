"""A part is a share of a run's points that is measured anywhere, through one entry point, and that gives back files.

A scheduler's executor writes the parts, and has `measure_part` called for each. It needs to know nothing else of them.
"""

import json
import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from sweeper.config.schema import Campaign
from sweeper.config.template import Template
from sweeper.config.validate import as_written, load_campaign
from sweeper.config.yaml_file import dump_yaml
from sweeper.errors import SweeperError
from sweeper.executors.local import Local
from sweeper.frames import is_among
from sweeper.planning import outside, provenance
from sweeper.planning.invocation import Invocation
from sweeper.planning.planner import Assignment
from sweeper.planning.points import Plan
from sweeper.store import results
from sweeper.store.current import Current, current_of
from sweeper.store.entries import Stored
from sweeper.store.folder import Store, unique
from sweeper.store.record import Role
from sweeper.store.runs import Node, Run
from sweeper.store.status import own_points, states_of
from sweeper.store.work import without_failures

log = logging.getLogger("sweeper")

# What a part needs that may not be written down: the hidden values of `env`, and the submitter's other variables.
SUBMITTED = "SWEEPER_SUBMITTED"

Share = Mapping[str, int]  # a part's point_ids, each with its index in the space


def _campaign_file(store: Store, run_id: str) -> Path:
    return store.jobs / run_id / "campaign.yaml"


def write_parts(invocation: Invocation, run: Run, shares: Sequence[Share]) -> None:
    campaign = invocation.campaign
    written = {**as_written(campaign), "executor": "local", "retry": campaign.retry}
    if campaign.hidden:
        written["env"] = {name: value for name, value in written["env"].items() if name not in campaign.hidden}
    invocation.store.write_text(_campaign_file(invocation.store, run.run_id), dump_yaml(written))
    invocation.store.write_text(invocation.store.jobs / run.run_id / "chunks.json", json.dumps(shares))


def variables_for_parts(invocation: Invocation) -> dict[str, str]:
    """Return what must be in the environment of each part."""
    campaign = invocation.campaign
    hidden = {name: campaign.env[name].text for name in campaign.hidden}
    submitted = {"hidden": hidden, "variables": invocation.variables, "settings": invocation.job_settings}
    return {SUBMITTED: json.dumps(submitted)}


def shares_of(store: Store, run_id: str) -> list[Share]:
    path = store.jobs / run_id / "chunks.json"
    return list(json.loads(path.read_bytes())) if path.exists() else []


class _Notes(logging.Handler):
    """Warnings travel through the store to the process that follows the parts."""

    def __init__(self, notes: list[str]) -> None:
        super().__init__(logging.WARNING)
        self._notes = notes

    def emit(self, record: logging.LogRecord) -> None:
        self._notes.append(record.getMessage())


def measure_part(store: Store, run: Run, number: int) -> bool:
    """Measure one part on this machine. Return false if its set-up was wrong, which its record then says."""
    notes: list[str] = []
    node = Node(run.run_id, number, notes=notes)
    name = unique()
    try:
        indices = np.array(list(shares_of(store, run.run_id)[number].values()), dtype=np.int64)
        invocation = _invocation(store, run, indices, notes)
        plan = invocation.plan(indices)
        assignment = _assignment(invocation, run, plan)
        planned = assignment.current.parts[-1].record.points
        if not set(plan.keys) <= set(planned["key"]):
            log.warning("The program has changed since it was submitted. Run again, so that all points have this one.")
        node = replace(node, machine=provenance.describe_machine(invocation.specs, invocation.setup))
        store.record_node(node, name)
        Local(invocation, None).measure(assignment, lambda: _assignment(invocation, run, plan))
    except SweeperError as error:
        log.error(str(error))
        store.record_node(replace(node, error=str(error).removeprefix(f"{_campaign_file(store, run.run_id)}: ")), name)
        return False
    store.record_node(replace(node, finished=True), name)
    results.merge(store, patience=0)
    return True


def _invocation(store: Store, run: Run, indices: np.ndarray, notes: list[str]) -> Invocation:
    submitted = json.loads(os.environ.pop(SUBMITTED, "{}"))
    if run.hidden and not submitted:
        raise SweeperError(f"env.{min(run.hidden)} is not stored, and the job did not get the variable {SUBMITTED}.")
    campaign = _with_hidden(load_campaign(_campaign_file(store, run.run_id)), submitted.get("hidden", {}))
    log.addHandler(_Notes(notes))
    if not campaign.search:
        first = {name: column[0] for name, column in campaign.space.columns(indices[:1]).items()}
        campaign = replace(campaign, task_gpus=campaign.gpus_at(first))
    invocation = Invocation(campaign, store.path)
    # The next run is started from the submitter's environment, so that is the one to compare it with.
    invocation.variables = submitted.get("variables", invocation.variables)
    invocation.job_settings = submitted.get("settings", invocation.job_settings)
    return invocation


def _with_hidden(campaign: Campaign, hidden: Mapping[str, str]) -> Campaign:
    env = {**campaign.env, **{name: Template(text) for name, text in hidden.items()}}
    return replace(campaign, env=env, hidden=tuple(hidden))


def _assignment(invocation: Invocation, run: Run, plan: Plan) -> Assignment:
    stored = Stored.read(invocation.store)
    run = stored.run_by_id[run.run_id]
    current = current_of(stored, run)
    here = replace(run, layout=invocation.layout, arch=invocation.specs.arch)
    if invocation.campaign.search:
        return Assignment(here, *_of_search(invocation, current), current)
    # A requeued part may find itself on another model of GPU, and what it did on the first still counts.
    rows = without_failures(current.live_rows, run) if invocation.campaign.retry else current.live_rows
    plan = plan.where(states_of(rows, plan.ids, run).pending)
    return Assignment(here, plan, np.full(len(plan), Role.PLANNED.value), current)


def _of_search(invocation: Invocation, current: Current) -> tuple[Plan, np.ndarray]:
    """Return the points that have results which count, and the role of each: the search has chosen the planned ones."""
    point_ids = current.live_entries["point_id"].unique().tolist()
    plan, _ = outside.stored_points(invocation, current, point_ids)
    is_chosen = is_among(plan.id_column, own_points(current.parts[-1]))
    return plan, np.where(is_chosen, Role.PLANNED.value, Role.CARRIED.value)
