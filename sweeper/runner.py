"""This module carries out one run of a campaign, from deciding what counts to merging the results."""

import contextlib
import json
import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sweeper.config.loading import as_written
from sweeper.config.schema import Campaign
from sweeper.config.yaml_file import dump_yaml
from sweeper.errors import SweeperError
from sweeper.executors.base import Executed, Executor, Refused
from sweeper.executors.local import CannotProfile
from sweeper.executors.registry import executor_for, require_no_tasks
from sweeper.hosts.workspace import Workspace
from sweeper.planning import provenance
from sweeper.planning.counting import decimal_marks
from sweeper.planning.counting.decision import Decider
from sweeper.planning.counting.recording import store_decision, tell_decision
from sweeper.planning.invocation import store_for
from sweeper.planning.planner import Assignment
from sweeper.planning.search_budget import budget_of
from sweeper.process import guardian
from sweeper.profilers import PROFILERS
from sweeper.store import differences, kept_answers, results
from sweeper.store.claims import claim
from sweeper.store.counted_rows import Current, current_of, open_current
from sweeper.store.entries import Stored
from sweeper.store.folder import Store
from sweeper.store.frame_columns import parameter_column
from sweeper.store.host_marks import require_no_host_at_work
from sweeper.store.new_folders import folders_to_make, remove_new_store
from sweeper.store.record import PointRole
from sweeper.store.runs import Node, Run
from sweeper.store.status import Completion, completion_of

if TYPE_CHECKING:
    from sweeper.hosts.running import Answer

log = logging.getLogger("sweeper")

_MAX_LISTED_REPORTS = 50  # by judgement, more paths than this would bury the table


@dataclass(frozen=True)
class Outcome:
    """An outcome says what counts after a run, and how many points are done, have failed or are pending."""

    current: Current
    status: Completion  # of the whole sweep
    own_status: Completion  # of this shard's points; with no shard, the same as `status`
    queued: bool  # the work was left with a scheduler, and was not waited for
    has_host_failed: bool = False  # it could not be reached, or its run ended in an error


def run_campaign(campaign: Campaign, out: str | Path | None = None, *, fresh: bool = False) -> Outcome:
    """Measure what the store lacks of a campaign, or with `fresh` all of it."""
    try:
        if campaign.hosts:
            return _run_on_hosts(campaign, store_for(campaign, out), fresh=fresh)
        return _Runner(executor_for(campaign, out), fresh=fresh).run()
    except SweeperError:
        _note_refusal(campaign, store_for(campaign, out))
        raise


def _run_on_hosts(campaign: Campaign, store: Store, *, fresh: bool) -> Outcome:
    from sweeper.hosts.gathering import own_point_ids  # a run on this machine need not pay for these imports
    from sweeper.hosts.running import run_on_hosts

    gathered = run_on_hosts(campaign, store, run_for_home, fresh=fresh)
    current = open_current(store)
    status = completion_of(current)
    return Outcome(
        current=current,
        status=status,
        own_status=completion_of(current, own_point_ids(current)) if campaign.shard else status,
        queued=gathered.queued,
        has_host_failed=gathered.has_host_failed,
    )


def run_for_home(workspace: Workspace, message: Mapping[str, Any], fresh: bool) -> "Answer":
    """Run, on a host, the campaign that another machine has sent."""
    from sweeper.hosts.running import answer_for_home
    from sweeper.hosts.shipping.campaigns import load_on_host

    outcome = run_campaign(load_on_host(message, workspace), workspace.store, fresh=fresh)
    return answer_for_home(outcome.current, outcome.own_status, queued=outcome.queued)


def _note_refusal(campaign: Campaign, store: Store) -> None:
    """Record that a new label got no run, so that the run before is not taken for its result."""
    with contextlib.suppress(SweeperError, OSError):
        if campaign.label and store.runs and all(run.label != campaign.label for run in store.runs):
            store.record_refusal(campaign.label)


class _Runner:
    """A runner claims the store, decides which stored launches count, and has an executor measure the rest."""

    def __init__(self, executor: Executor, *, fresh: bool) -> None:
        self._executor = executor
        self._invocation = executor.invocation
        self._campaign = executor.campaign
        self._store = executor.store
        self._queued: Mapping[str, Collection[str]] = {}  # by run_id, the points that earlier runs' tasks still have
        no_points = np.arange(0)  # a search starts with these, and chooses its own
        self._plan = self._invocation.plan(no_points if self._campaign.search else None)
        run = replace(
            self._invocation.new_run(), budget=budget_of(self._campaign), is_fresh=fresh, keeps_output_apart=True
        )
        self._run = executor.prepare(run)
        _compare_with_record(self._campaign, self._run)

    def run(self) -> Outcome:
        store = self._store
        executor = self._executor
        new_folders = folders_to_make(store)
        with contextlib.ExitStack() as claimed:
            claimed.enter_context(claim(store, self._campaign.shard))
            self._clear_the_way()
            campaign_before = store.campaign_file.read_text(encoding="utf-8") if store.campaign_file.exists() else None
            try:
                assignment = self._begin()
                executed = executor.execute(assignment, self._decide)
                if not executor.runs_here:
                    claimed.close()  # anyone may follow the jobs
                executor.wait(executed)
                current = self._finish(assignment, executed)
            except SweeperError as error:
                self._undo_after(error, new_folders, campaign_before)
                raise

        if self._campaign.keep_reports:
            _list_reports(store, current.live_rows)
        return self._outcome(assignment, current, queued=executed.queued)

    def _clear_the_way(self) -> None:
        """Check that the claimed store can take this run, and see what earlier runs have left in progress."""
        store = self._store
        campaign = self._campaign
        # This raises if the parameters do not fit. It is asked again, since an edit may have ended before the claim.
        store.layout_for(campaign.space.parameters, campaign.partition_by)
        require_no_host_at_work(store)
        if self._executor.runs_here:
            require_no_tasks(store)
        if self._executor.runs_here and not campaign.shard:
            for folder in store.unfinished.glob("*"):  # of a run that was killed together with its guardian
                guardian.remove_unfinished(folder)
        self._queued = self._executor.queued_points()

    def _begin(self) -> Assignment:
        """Record this run and its campaign, and return its work. If its search is already queued, take that run."""
        queued_search = self._search_in_queue()
        if queued_search:
            self._run = queued_search
            current = current_of(Stored.read(self._store), queued_search)
            return Assignment(queued_search, self._plan, np.array([]), current)
        assignment = self._decide(tells=True)
        self._store.write_text(self._store.campaign_file, dump_yaml(as_written(self._campaign)))
        return assignment

    def _search_in_queue(self) -> Run | None:
        """Return the run of this very search, if its task is still in the queue. This run then only follows it."""
        if self._run.is_fresh:
            return None
        for run in self._store.runs:
            is_queued_search = run.run_id in self._queued and run.budget
            if is_queued_search and not differences.changed_keys(run, self._run, besides=()):
                return run
        return None

    def _decide(self, *, tells: bool = False) -> Assignment:
        """Decide what counts, by the store and the set-up as they are now, and record it."""
        invocation = self._invocation
        self._take_in_setup()
        stored = Stored.read(self._store, layout=self._store.layout if self._store.runs else invocation.layout)
        decision = Decider(invocation, stored, self._run, self._plan, self._queued).decide()
        assignment = store_decision(invocation, stored, decision)
        self._run = assignment.run
        if tells:
            tell_decision(decision, assignment)
        return assignment

    def _take_in_setup(self) -> None:
        """Bring the run's record up to date with the set-up, which changes when a profiler falls back to another."""
        invocation = self._invocation
        setup = invocation.setup
        if not setup:  # a scheduler's tasks choose their own
            return
        if invocation.pass_sets != self._run.pass_sets:
            machine = provenance.describe_machine(invocation.specs, setup)
            self._run = replace(self._run, pass_sets=invocation.pass_sets, machine=machine)
        self._run = replace(self._run, blocked=sorted(kind.name for kind in setup.blocked))

    def _finish(self, assignment: Assignment, executed: Executed) -> Current:
        """Merge the results, and return what counts now that the work is done."""
        if self._queued and not executed.queued:  # other runs' tasks may have stored what this run can use
            self._queued = {}
            assignment = self._decide()
        results.merge(self._store)
        may_have_changed = executed.has_stored or self._campaign.shard  # other shards write to the same store
        current = self._read_current() if may_have_changed else assignment.current

        # A launch's output may show the decimal mark that earlier ones left open. Those are then read again.
        while self._campaign.capture and decimal_marks.settle_decimal_marks(self._invocation, current, assignment.plan):
            if self._executor.runs_here:  # a point that failed a check by its misread number now needs its launches
                assignment = self._decide()
                self._executor.execute(assignment, self._decide)
            results.merge(self._store)
            current = self._read_current()

        if not self._campaign.shard and not executed.queued:  # so no other process is using the store
            kept_answers.remove_all_but(self._store, current.live_entries["launch_id"])
        return current

    def _read_current(self) -> Current:
        stored = Stored.read(self._store)
        return current_of(stored, stored.run_by_id[self._run.run_id])

    def _outcome(self, assignment: Assignment, current: Current, *, queued: bool) -> Outcome:
        status = completion_of(current)
        own_status = status
        if self._campaign.shard:
            own_status = completion_of(current, assignment.plan.where(assignment.has_role(PointRole.PLANNED)).ids)
        return Outcome(current=current, status=status, own_status=own_status, queued=queued)

    def _undo_after(self, error: SweeperError, new_folders: list[Path], campaign_before: str | None) -> None:
        """Take away what a run has left after an error, unless it has measured something."""
        # A profiler's failure points to logs in the store, and other shards may be using it.
        must_keep_store = isinstance(error, CannotProfile) or self._campaign.shard
        if self._store.jobs.exists() and not isinstance(error, Refused):  # a scheduler may have tasks that need it
            must_keep_store = True
        if new_folders and not must_keep_store:
            _remove_if_unused(self._store, new_folders)
        elif isinstance(error, Refused) and campaign_before:
            self._take_back(campaign_before)

    def _take_back(self, campaign_before: str) -> None:
        """Leave the store as it was, unless this run's readings are in it."""
        if self._run.run_id not in Stored.read(self._store).rows["run_id"].cat.categories:
            self._store.forget_run(self._run.run_id)
            self._store.write_text(self._store.campaign_file, campaign_before)


def _remove_if_unused(store: Store, new_folders: list[Path]) -> None:
    """Remove a new store that has no results, with the folders above it that were made for it."""
    store.refresh()
    if len(store.runs) == 1 and not store.results.exists():
        remove_new_store(new_folders)


def _compare_with_record(campaign: Campaign, run: Run) -> None:
    """If the campaign is a store's own campaign.yaml, say how today's program and machine differ from its record."""
    source = Path(campaign.source)
    if not campaign.source or not (source.is_dir() or source.name == "campaign.yaml"):
        return
    folder = source if source.is_dir() else source.parent
    today = json.loads(json.dumps(run.machine))  # in the form that a record is read back in
    recorded = _recorded_machine(Store(folder), with_device="device" in today)
    if not recorded:
        return
    changes = provenance.differences(recorded, today)
    if changes:
        log.warning("\n  ".join([f"Today differs from the record in {folder}:", *changes]))
    else:
        log.info(f"The program and the machine are as recorded in {folder}.")


def _recorded_machine(store: Store, *, with_device: bool) -> Mapping[str, Any] | None:
    """Return a store's last description of a machine, if possible of the same sort: a login node's has no device."""
    if not store.runs:
        return None
    records: list[Run | Node] = [*store.runs, *store.nodes()]
    machines = [record.machine for record in records if record.machine]
    alike = [machine for machine in machines if ("device" in machine) == with_device]
    if alike:
        return alike[-1]
    return machines[-1] if machines else None


def _list_reports(store: Store, rows: pd.DataFrame) -> None:
    """Say where the profilers' own reports of these rows' launches are."""
    suffixes = {profiler.report_suffix for profiler in PROFILERS.values()}
    folders = (store.logs / launch_id for launch_id in rows["launch_id"].unique())
    reports = [path for folder in folders for path in folder.glob("*") if path.suffix in suffixes]
    names = list(store.layout.parameters)
    launches = rows.drop_duplicates("launch_id").set_index("launch_id")
    values_by_launch = launches[[parameter_column(name) for name in names]].set_axis(names, axis=1)

    for path in reports[:_MAX_LISTED_REPORTS]:
        point = " ".join(f"{name}={value}" for name, value in values_by_launch.loc[path.parent.name].items())
        log.info(f"Report for {point}: {path}" if point else f"Report: {path}")
    unlisted = len(reports) - _MAX_LISTED_REPORTS
    if unlisted > 0:
        log.info(f"The other {unlisted:,} are under {store.logs}, in folders named by their launch_id.")
