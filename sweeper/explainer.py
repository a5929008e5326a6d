"""Opens a store for `explain`, after measuring what the points in question lack if that is asked for."""

from dataclasses import replace

import numpy as np

from sweeper.analysis.caveats import warn_of_caveats
from sweeper.analysis.why.explain import kernels_of, rows_named
from sweeper.analysis.why.kernels import Kernels
from sweeper.config.validate import load_campaign
from sweeper.errors import SweeperError
from sweeper.executors.local import Local
from sweeper.frames import is_among
from sweeper.model import CPU, NO_PROFILER
from sweeper.passes import METRICS, Role
from sweeper.planning import outside
from sweeper.planning.invocation import Invocation
from sweeper.planning.planner import Assignment
from sweeper.planning.points import Plan
from sweeper.planning.reuse import Reuse
from sweeper.planning.setups import passes_elsewhere
from sweeper.planning.tools import AUTO, named_tools
from sweeper.store import record, results
from sweeper.store.claims import claim
from sweeper.store.current import Current, current_of
from sweeper.store.entries import Stored, is_timed, reads_counters
from sweeper.store.folder import Store
from sweeper.store.runs import PassSet, Run, RunKind

GROUP = "explain"


def explained(
    store: Store, point: str, other: str | None, *, measure: bool = False, objective: str | None = None
) -> tuple[Kernels, list[int]]:
    """The store's kernels, and a row of each point."""
    kernels = kernels_of(store, objective)
    if measure:
        _measure(store, kernels, rows_named(kernels, point, other))
        kernels = kernels_of(store, objective)
    warn_of_caveats(kernels.current)
    return kernels, rows_named(kernels, point, other)


def _measure(store: Store, kernels: Kernels, rows: list[int]) -> None:
    """Add counters to the latest run, which stays the one that decides."""
    current = kernels.current
    frame = kernels.table.frame.loc[rows]
    if not current.run.config or not store.campaign_file.exists():
        raise SweeperError(f"--measure: {store.shown} was imported, so there is no program to launch.")
    if frame["device"].isin([CPU]).any() or frame["profiler"].isin([NO_PROFILER]).any():
        raise SweeperError(f"--measure: no profiler timed this. On a GPU, run with profiler=auto metrics={GROUP}.")
    invocation = _invocation(store)
    if not invocation.setup or (invocation.setup.device and not frame["device"].isin([invocation.setup.device]).all()):
        raise SweeperError(
            f"--measure needs the GPU that timed this ({frame['device'].iloc[0]}). On a cluster, put srun before it."
        )

    point_ids = frame["point_id"].unique().tolist()
    plan, _ = outside.stored_points(invocation, current, point_ids)
    run = replace(invocation.new_run(), kind=RunKind.ADDITION, adds_to=current.run.run_id, config=None, hidden={})
    if len(plan) < len(point_ids) or not _is_timing_current(invocation, current, plan):
        raise SweeperError(
            "--measure: the program or the campaign has changed since this was timed. Run it again first."
        )
    with claim(store, None):
        Local(invocation, None).measure(_assign(invocation, run, plan), lambda: _assign(invocation, run, plan))
    results.merge(store)


def _invocation(store: Store) -> Invocation:
    campaign = load_campaign(store.campaign_file, [f"metrics={GROUP}", "search=null"])
    can_count = campaign.profiler == AUTO or Role.COUNTERS in named_tools(campaign.profiler)
    profiler = campaign.profiler if can_count else AUTO
    return Invocation(replace(campaign, profiler=profiler, passes=(*campaign.passes, METRICS)), store.shown)


def _is_timing_current(invocation: Invocation, current: Current, plan: Plan) -> bool:
    """Return whether the program and all that it reads are as they were when the points were timed."""
    live = current.live_entries
    entries = current.stored.entries
    launches = entries[is_among(entries["launch_id"], live.loc[is_timed(live), "launch_id"]) & ~entries["is_later"]]
    run = replace(invocation.new_run(), pass_sets=passes_elsewhere(invocation.campaign))
    reuse = Reuse(invocation, current.stored, run, plan, ())
    is_here = [
        reuse.is_here(launch) for launch in launches[is_among(launches["point_id"], plan.ids)].to_dict("records")
    ]
    return not reuse.objections[launches.index[is_among(launches["point_id"], plan.ids)][is_here]].any()


def _assign(invocation: Invocation, run: Run, plan: Plan) -> Assignment:
    """Record an addition that has the counters' pass alone, and that lists the launches which it can reuse."""
    store = invocation.store
    assert invocation.setup
    passes = tuple(pass_ for pass_ in invocation.setup.passes if pass_.kind.reads_counters)
    if not passes:
        raise SweeperError("--measure: no profiler can read counters here. `sweeper doctor` says why.")
    invocation.setup = replace(invocation.setup, passes=passes)
    run = replace(run, pass_sets=[PassSet(invocation.setup.device, passes)])
    stored = Stored.read(store)
    launches = Reuse(invocation, stored, run, plan, ()).chosen()
    launches = launches[reads_counters(launches) & launches["is_read_alike"] & launches["is_here"]].assign(stale=False)
    invocation.watcher.save()
    run = record.write_record(
        store, record.Record(run, plan.as_table(record.Role.PLANNED), record.listing(launches))
    ).run
    return Assignment(run, plan, np.full(len(plan), record.Role.PLANNED.value), current_of(stored.with_run(run), run))
