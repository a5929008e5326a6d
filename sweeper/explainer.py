"""This module opens a store for `explain`, and first measures what the points in question lack if that is asked for."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from sweeper.analysis.flags import row_flags
from sweeper.analysis.table.caveats import warn_of_caveats
from sweeper.analysis.table.pivot import table_of
from sweeper.analysis.table.point_lookup import ENDS, find_point
from sweeper.analysis.why.kernels import Kernels
from sweeper.config.loading import load_campaign
from sweeper.config.schema import AUTO, Campaign
from sweeper.errors import SweeperError
from sweeper.executors.base import Executor
from sweeper.executors.local import Local
from sweeper.executors.registry import executor_for, require_no_tasks
from sweeper.frames import is_among
from sweeper.gpu.devices import visible_gpus
from sweeper.hosts.workspace import Workspace
from sweeper.model import NO_PROFILER, Flag
from sweeper.passes import METRICS
from sweeper.planning.counting import outside_points
from sweeper.planning.counting.reuse import Reuse
from sweeper.planning.invocation import Invocation
from sweeper.planning.planner import Assignment
from sweeper.planning.points import Plan
from sweeper.planning.setups import passes_elsewhere
from sweeper.profilers import only_takes_times
from sweeper.store import record, results
from sweeper.store.claims import claim
from sweeper.store.counted_rows import Current, current_of, open_current
from sweeper.store.entries import Stored, is_timed, reads_counters
from sweeper.store.folder import Store
from sweeper.store.host_devices import hosts_of, is_cpu, model_of
from sweeper.store.runs import PassSet, Run, RunKind

log = logging.getLogger("sweeper")

_METRIC_GROUP = "explain"  # the group that has every metric which the rules use
# A scheduler's task would otherwise time the points again, and go on to settle the winners.
_FOR_A_TASK = (f"passes=[{METRICS.name}]", "repeats=1", "sanitize=null", "cutoff=null", "executor.wait=true")


def explained(
    store: Store, point: str, other: str | None, *, measure: bool = False, objective: str | None = None
) -> tuple[Kernels, list[int]]:
    """Return the store's kernels, and a row of each of the one or two points that the user has named."""
    kernels = kernels_of(store, objective)
    if measure:
        _measure_counters(store, kernels, _explainable_rows(kernels, point, other))
        kernels = kernels_of(store, objective)
    warn_of_caveats(kernels.current)
    for advice in row_flags.advice(kernels.table.without_stale(), [Flag.INTERPRETED]):
        log.warning(advice)
    return kernels, _explainable_rows(kernels, point, other)


def kernels_of(store: Store, objective: str | None = None) -> Kernels:
    """Return the kernels that a store's latest run counts. `objective` says which time `duration` means."""
    current = open_current(store).with_time_as(objective)
    return Kernels(current, table_of(current))


def _explainable_rows(kernels: Kernels, point: str, other: str | None) -> list[int]:
    """Return a row of each point that is named. A stale point is refused."""
    table = kernels.table
    rows = _rows_named(kernels, point, other)
    for row in rows:
        if table.at_row(table.points.is_stale, row):
            raise SweeperError(
                f"{table.point(row)} is stale, so it cannot be explained. Put it in params, and run again."
            )
    return rows


def _rows_named(kernels: Kernels, point: str, other: str | None) -> list[int]:
    """Return a row of each point. `best` or `worst` beside a point that is spelt out means one like that point."""
    table = kernels.table
    if not other:
        kernel_rows = kernels.evidence.kernels.index
        if point == "best" and len(kernel_rows) and table.rank_by_row.isna().all():
            return [int(kernel_rows[0])]  # nothing was timed, so the first point stands in for the best
        return [find_point(table, point)]

    if point in ENDS and other not in ENDS:
        other_row = find_point(table, other)
        return [find_point(table, point, like=other_row), other_row]
    row = find_point(table, point)
    other_row = find_point(table, other, like=row)
    if table.problem_by_row[row] != table.problem_by_row[other_row]:  # the second may have settled the problem
        row = find_point(table, point, like=other_row)
    return [row, other_row]


def _measure_counters(store: Store, kernels: Kernels, rows: list[int]) -> None:
    """Add the counters of some points to the latest run, which stays the one that decides what counts."""
    current = kernels.current
    points = kernels.table.frame.loc[rows, ["point_id", "device", "profiler"]]
    if not current.run.config or not store.campaign_file.exists():
        raise SweeperError(f"--measure: {store.shown} was imported, so there is no program to launch.")
    if current.run.config.get("service"):
        _require_client_with_counters(current.run.config.get("profiler", AUTO))
    if is_cpu(points["device"]).any() or points["profiler"].isin([NO_PROFILER]).any():
        raise SweeperError(
            f"--measure: no profiler timed this. On a GPU, run with profiler=auto metrics={_METRIC_GROUP}."
        )

    for host, on_host in points.assign(host=_hosts_that_timed(current, points)).groupby("host"):
        point_ids = on_host["point_id"].unique().tolist()
        models = [model_of(device) for device in on_host["device"].unique()]
        if host:
            from sweeper.hosts.errands import run_errands

            run_errands(store, add_counters_for_home, {str(host): [point_ids, models]})
        else:
            _add_counters(store, current, point_ids, models)


def _hosts_that_timed(current: Current, points: pd.DataFrame) -> list[str]:
    """Return the host that has timed each of some rows of the table, or empty text if none has."""
    entries = current.live_entries
    timed_points = zip(entries["point_id"], entries["device"], strict=True)
    host_by_point = dict(zip(timed_points, hosts_of(entries, current.stored.runs), strict=True))
    return [host_by_point.get(point, "") for point in zip(points["point_id"], points["device"], strict=True)]


def add_counters_for_home(workspace: Workspace, point_ids: list[str], models: list[str]) -> None:
    """Add, on a host, the counters that another machine has asked for."""
    store = Store.open(workspace.store)
    _add_counters(store, open_current(store), point_ids, models)


def _add_counters(store: Store, current: Current, point_ids: list[str], models: list[str]) -> None:
    """Read the counters of some points that were timed on some models of GPU, here or else through the scheduler."""
    campaign = _campaign_with_counters(store)
    executor = _executor_for_counters(store, campaign, current.run, models)
    invocation = executor.invocation
    plan, _ = outside_points.stored_points(invocation, current, point_ids)
    addition = replace(invocation.new_run(), kind=RunKind.ADDITION, adds_to=current.run.run_id, config=None, hidden={})
    if len(plan) < len(point_ids) or not _is_timing_current(invocation, campaign, current, plan):
        raise SweeperError(
            "--measure: the program or the campaign has changed since this was timed. Run it again first."
        )

    def assign() -> Assignment:
        return _record_addition(invocation, addition, plan)

    if not executor.runs_here:
        addition = executor.prepare(addition)
    with claim(store, None):
        if isinstance(executor, Local):
            executor.measure(assign(), assign)
        else:
            require_no_tasks(store)
            executor.wait(executor.execute(assign(), assign))
    results.merge(store)


def _require_client_with_counters(profiler: str) -> None:
    """Raise SweeperError unless a service's client has a profiler that reads counters, since none is chosen for it."""
    if profiler == AUTO or only_takes_times(profiler):
        raise SweeperError(
            "--measure: a service is never profiled. If its client has kernels of its own, name a profiler that reads "
            f"counters, and run with profiler=ncu metrics={_METRIC_GROUP}."
        )


def _campaign_with_counters(store: Store, *further_overrides: str) -> Campaign:
    """Return the store's campaign, changed so that it also reads counters, with another profiler if it must."""
    overrides = [f"metrics={_METRIC_GROUP}", "search=null", *further_overrides]
    campaign = load_campaign(store.campaign_file, overrides)
    if only_takes_times(campaign.profiler):
        campaign = load_campaign(store.campaign_file, [*overrides, f"profiler={AUTO}"])
    return replace(campaign, passes=tuple(dict.fromkeys([*campaign.passes, METRICS])))


def _executor_for_counters(store: Store, campaign: Campaign, timed_by: Run, models: list[str]) -> Executor:
    """Return an executor that has the GPU which timed some points: this machine, or else the run's scheduler."""
    if timed_by.job_name and not set(models) <= {gpu.model for gpu in visible_gpus()}:
        return executor_for(_campaign_with_counters(store, *_FOR_A_TASK), store.shown)
    invocation = Invocation(campaign, store.shown)
    assert invocation.setup
    if invocation.setup.device and set(models) != {invocation.setup.device}:
        raise SweeperError(f"--measure needs the GPU that timed this ({models[0]}).")
    return Local(invocation, None)


def _is_timing_current(invocation: Invocation, campaign: Campaign, current: Current, plan: Plan) -> bool:
    """Return whether the program and all that it reads are as they were when the plan's points were timed."""
    timed_launch_ids = current.live_entries.loc[is_timed(current.live_entries), "launch_id"]
    entries = current.stored.entries
    launches = entries[is_among(entries["launch_id"], timed_launch_ids) & ~entries["is_later"]]
    launches = launches[is_among(launches["point_id"], plan.ids)]

    run = replace(invocation.new_run(), pass_sets=passes_elsewhere(campaign))
    reuse = Reuse(invocation, current.stored, run, plan, ())
    is_here = [reuse.is_here(launch) for launch in launches.to_dict("records")]
    return not reuse.objections[launches.index[is_here]].any()


def _record_addition(invocation: Invocation, addition: Run, plan: Plan) -> Assignment:
    """Record an addition that has only the counters' pass, with the launches that it can reuse, and return its work."""
    store = invocation.store
    pass_sets = []
    for pass_set in invocation.pass_sets:
        counting_passes = tuple(pass_ for pass_ in pass_set.passes if pass_.kind.reads_counters)
        if counting_passes:
            pass_sets.append(PassSet(pass_set.device, counting_passes))
    if not pass_sets:
        raise SweeperError("--measure: no profiler can read counters here. `sweeper doctor` says why.")
    if invocation.setup:
        invocation.setup = replace(invocation.setup, passes=tuple(pass_sets[0].passes))
    addition = replace(addition, pass_sets=pass_sets)

    stored = Stored.read(store)
    launches = Reuse(invocation, stored, addition, plan, ()).chosen()
    reusable = launches[reads_counters(launches) & launches["is_read_alike"] & launches["is_here"]].assign(stale=False)
    invocation.watcher.save()

    planned_points = plan.as_table(record.PointRole.PLANNED)
    addition = record.write_record(store, record.Record(addition, planned_points, record.listing(reusable))).run
    roles = np.full(len(plan), record.PointRole.PLANNED.value)
    return Assignment(addition, plan, roles, current_of(stored.with_run(addition), addition))
