"""One invocation of a campaign, from its record to its merged results."""

import contextlib
import json
import logging
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from sweeper.config.schema import Campaign
from sweeper.config.validate import as_written
from sweeper.config.yaml_file import dump_yaml
from sweeper.errors import SweeperError
from sweeper.executors import executor_for, require_no_tasks
from sweeper.executors.base import Executed, Executor, Refused
from sweeper.executors.local import CannotProfile
from sweeper.measure import provenance
from sweeper.planning import rereading
from sweeper.planning.invocation import Invocation, Plan
from sweeper.planning.search import problems_of, searched_before
from sweeper.planning.status import Status, status_of
from sweeper.profilers import PROFILERS
from sweeper.store import results
from sweeper.store.claims import claim
from sweeper.store.folder import Store
from sweeper.store.plans import write_plan
from sweeper.store.records import Node, Run
from sweeper.store.stored import current_rows

log = logging.getLogger("sweeper")

_REPORTS = 50  # whose places are printed


@dataclass(frozen=True)
class Outcome:
    store: Store
    rows: pd.DataFrame  # the current ones
    status: Status
    queued: bool


def run_campaign(campaign: Campaign, out: str | Path | None = None) -> Outcome:
    executor = executor_for(campaign, out)
    invocation, store = executor.invocation, executor.store
    plan = searched_before(invocation) if campaign.search else invocation.plan()
    run = executor.prepare(invocation.record(plan))
    if campaign.search:
        run = replace(run, budget=sum(min(campaign.search.budget, len(each)) for each in problems_of(campaign)))
    _say_what_differs(campaign, run)

    made = [folder for folder in (store.path, *store.path.parents) if not folder.exists()]
    share = invocation.own_share(plan)
    with contextlib.ExitStack() as held:
        held.enter_context(claim(store, campaign.shard))
        if executor.runs_here:
            require_no_tasks(store)
        before = store.campaign_file.read_text(encoding="utf-8") if store.campaign_file.exists() else None
        run = _record(invocation, run, plan)
        try:
            rereading.after_changed_keys(invocation, run, share)
            executed = executor.execute(run, share)
            if not executor.runs_here:
                held.close()  # anyone may follow the jobs
            executor.wait(executed)
            executed = _with_decimal_marks_settled(executor, executed, share)
        except SweeperError as error:
            if made and not isinstance(error, CannotProfile) and not campaign.shard:
                _remove_if_unused(store, made)
            elif isinstance(error, Refused) and before:
                store.forget_run(run.run_id)
                store.write_text(store.campaign_file, before)
            raise

    results.merge(store)
    store.refresh()
    rows = current_rows(store) if executed.rows is None else executed.rows
    if campaign.keep_reports:
        _say_where_reports_are(store, rows)
    status = status_of(store, rows, executed.run, share.ids if campaign.shard else None)
    return Outcome(store, rows, status, executed.queued)


def _record(invocation: Invocation, run: Run, plan: Plan) -> Run:
    campaign, store = invocation.campaign, invocation.store
    store.layout_for(campaign.space.parameters, campaign.partition_by)  # an edit may have ended meanwhile
    store.record_run(run)
    write_plan(store, plan.ids, plan.revisions)
    store.write_text(store.campaign_file, dump_yaml(as_written(campaign)))
    # Another shard may have made the store meanwhile, with other partitions.
    return replace(run, layout=store.layout_for(campaign.space.parameters, campaign.partition_by))


def _with_decimal_marks_settled(executor: Executor, executed: Executed, plan: Plan) -> Executed:
    invocation = executor.invocation
    while invocation.campaign.capture:
        plan = searched_before(invocation) if invocation.campaign.search else plan
        rows = current_rows(invocation.store) if executed.rows is None else executed.rows
        if not rereading.settle_decimal_marks(invocation, executed.run, plan, rows):
            return replace(executed, rows=rows)
        # A point that failed a check by its misread number may now need its other launches.
        executed = executor.execute(executed.run, plan) if executor.runs_here else replace(executed, rows=None)
    return executed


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
