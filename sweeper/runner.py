"""One invocation of a campaign, from its record to its merged results."""

import contextlib
import json
import logging
import shutil
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from sweeper.config.schema import Campaign
from sweeper.config.validate import as_written
from sweeper.config.yaml_file import dump_yaml
from sweeper.errors import SweeperError
from sweeper.executors import executor_for, require_no_tasks
from sweeper.executors.base import Executed, Executor, Refused
from sweeper.executors.local import CannotProfile
from sweeper.planning import provenance, rereading
from sweeper.planning.deciding import Decider
from sweeper.planning.invocation import store_for
from sweeper.planning.planner import Assignment
from sweeper.planning.recording import store_decision, tell_decision
from sweeper.planning.search import budget_of
from sweeper.process import guardian
from sweeper.profilers import PROFILERS
from sweeper.store import differences, results
from sweeper.store.claims import claim
from sweeper.store.current import Current, current_of
from sweeper.store.entries import Stored
from sweeper.store.folder import Store
from sweeper.store.record import Role
from sweeper.store.runs import Node, Run
from sweeper.store.status import Status, status_of

log = logging.getLogger("sweeper")

_REPORTS = 50  # whose places are printed


@dataclass(frozen=True)
class Outcome:
    current: Current
    status: Status  # of the whole sweep
    own_status: Status  # of this shard's points; else the same
    queued: bool


def run_campaign(campaign: Campaign, out: str | Path | None = None, *, fresh: bool = False) -> Outcome:
    try:
        return _Runner(executor_for(campaign, out), fresh=fresh).run()
    except SweeperError:
        _note_refusal(campaign, store_for(campaign, out))
        raise


def _note_refusal(campaign: Campaign, store: Store) -> None:
    with contextlib.suppress(SweeperError, OSError):
        if campaign.label and store.runs and all(run.label != campaign.label for run in store.runs):
            store.record_refusal(campaign.label)


class _Runner:
    def __init__(self, executor: Executor, *, fresh: bool) -> None:
        self._executor = executor
        self._invocation = executor.invocation
        self._campaign = executor.campaign
        self._store = executor.store
        self._queued: Mapping[str, Collection[str]] = {}
        self._own = self._invocation.plan(np.arange(0) if self._campaign.search else None)
        run = replace(
            self._invocation.new_run(), budget=budget_of(self._campaign), is_fresh=fresh, keeps_output_apart=True
        )
        self._run = executor.prepare(run)
        _say_what_differs(self._campaign, self._run)

    def run(self) -> Outcome:
        store = self._store
        executor = self._executor
        made = [folder for folder in (store.path, *store.path.parents) if not folder.exists()]
        with contextlib.ExitStack() as held:
            held.enter_context(claim(store, self._campaign.shard))
            self._clear_the_way()
            before = store.campaign_file.read_text(encoding="utf-8") if store.campaign_file.exists() else None
            try:
                assignment = self._begin()
                executed = executor.execute(assignment, self._decide)
                if not executor.runs_here:
                    held.close()  # anyone may follow the jobs
                executor.wait(executed)
                current = self._finish(assignment, executed)
            except SweeperError as error:
                if made and not isinstance(error, CannotProfile) and not self._campaign.shard:
                    _remove_if_unused(store, made)
                elif isinstance(error, Refused) and before:
                    self._take_back(before)
                raise

        if self._campaign.keep_reports:
            _say_where_reports_are(store, current.live_rows)
        status = status_of(current)
        own_ids = assignment.plan.where(assignment.has_role(Role.PLANNED)).ids if self._campaign.shard else None
        return Outcome(current, status, status if own_ids is None else status_of(current, own_ids), executed.queued)

    def _clear_the_way(self) -> None:
        store = self._store
        store.layout_for(
            self._campaign.space.parameters, self._campaign.partition_by
        )  # an edit may have ended meanwhile
        if self._executor.runs_here:
            require_no_tasks(store)
        if self._executor.runs_here and not self._campaign.shard:
            for folder in store.unfinished.glob("*"):  # of a run that was killed together with its guardian
                guardian.remove_unfinished(folder)
        self._queued = self._executor.queued_points()

    def _begin(self) -> Assignment:
        search = self._search_in_queue()
        if search:
            self._run = search
            return Assignment(search, self._own, np.array([]), current_of(Stored.read(self._store), search))
        assignment = self._decide(tells=True)
        self._store.write_text(self._store.campaign_file, dump_yaml(as_written(self._campaign)))
        return assignment

    def _search_in_queue(self) -> Run | None:
        """Return the run of this very search, if its task is still in the queue. This run then only follows it."""
        earlier = [
            run for run in self._store.runs if run.run_id in self._queued and run.budget and not self._run.is_fresh
        ]
        return next((run for run in earlier if not differences.changed_keys(run, self._run, besides=())), None)

    def _decide(self, *, tells: bool = False) -> Assignment:
        """Decide what counts, by the store and the set-up as they are now, and record it."""
        invocation = self._invocation
        setup = invocation.setup
        if setup and invocation.pass_sets != self._run.pass_sets:
            machine = provenance.describe_machine(invocation.specs, setup)
            self._run = replace(self._run, pass_sets=invocation.pass_sets, machine=machine)
        if setup:
            self._run = replace(self._run, blocked=sorted(kind.name for kind in setup.blocked))
        stored = Stored.read(self._store, layout=self._store.layout if self._store.runs else invocation.layout)
        decision = Decider(invocation, stored, self._run, self._own, self._queued).decide()
        assignment = store_decision(invocation, stored, decision)
        self._run = assignment.run
        if tells:
            tell_decision(decision, assignment)
        return assignment

    def _finish(self, assignment: Assignment, executed: Executed) -> Current:
        """Return what counts now that the work is done."""
        store = self._store
        if self._queued and not executed.queued:  # other runs' tasks may have stored what this run can use
            self._queued = {}
            assignment = self._decide()
        results.merge(store)
        current = assignment.current
        while True:
            if executed.has_stored or self._campaign.shard:
                stored = Stored.read(store)
                current = current_of(stored, stored.run_by_id[self._run.run_id])
            if not self._campaign.capture or not rereading.settle_decimal_marks(
                self._invocation, current, assignment.plan
            ):
                return current
            # A point that failed a check by its misread number may now need its other launches.
            if self._executor.runs_here:
                assignment = self._decide()
                executed = self._executor.execute(assignment, self._decide)
            executed = replace(executed, has_stored=True)
            results.merge(store)

    def _take_back(self, campaign_before: str) -> None:
        """Leave the store as it was, unless this run's readings are in it."""
        if self._run.run_id not in Stored.read(self._store).rows["run_id"].cat.categories:
            self._store.forget_run(self._run.run_id)
            self._store.write_text(self._store.campaign_file, campaign_before)


def _remove_if_unused(store: Store, made: list[Path]) -> None:
    """A mistake that shows only after the store was made leaves no folder behind either."""
    store.refresh()
    if len(store.runs) == 1 and not store.results.exists() and not any(store.jobs.glob("*/job_id")):
        shutil.rmtree(store.path, ignore_errors=True)
        with contextlib.suppress(OSError):
            for folder in made[1:]:
                folder.rmdir()


def _say_what_differs(campaign: Campaign, run: Run) -> None:
    """When a store's own campaign.yaml is run again."""
    source, now = Path(campaign.source), json.loads(json.dumps(run.machine))
    folder = source if source.is_dir() else source.parent
    if campaign.source and (source.is_dir() or source.name == "campaign.yaml") and (recorded := Store(folder)).runs:
        records: list[Run | Node] = [*recorded.runs, *recorded.nodes()]
        machines = [record.machine for record in reversed(records) if record.machine]
        then = max(machines, key=lambda machine: ("device" in machine) == ("device" in now), default=None)
        if then and (changes := provenance.differences(then, now)):
            log.warning("\n  ".join([f"Today differs from the record in {folder}:", *changes]))
        elif then:
            log.info(f"The program and the machine are as recorded in {folder}.")


def _say_where_reports_are(store: Store, rows: pd.DataFrame) -> None:
    suffixes = {profiler.report_suffix for profiler in PROFILERS.values()}
    folders = (store.logs / launch for launch in rows["launch_id"].unique())
    reports = [path for folder in folders for path in folder.glob("*") if path.suffix in suffixes]
    by_launch = rows.drop_duplicates("launch_id").set_index("launch_id")[list(rows)[: len(store.layout.parameters)]]
    for path in reports[:_REPORTS]:
        point = " ".join(f"{name}={value}" for name, value in by_launch.loc[path.parent.name].items())
        log.info(f"Report{' for ' + point if point else ''}: {path}")
    if len(reports) > _REPORTS:
        log.info(f"The other {len(reports) - _REPORTS:,} are under {store.logs}, in folders named by their launch_id.")
