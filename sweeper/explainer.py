"""Opens a store for `explain`, after measuring what the points in question lack if that is asked for."""

from dataclasses import replace

import numpy as np

from sweeper.analysis.why.explain import kernels_of, rows_named
from sweeper.analysis.why.kernels import Kernels
from sweeper.config.validate import load_campaign
from sweeper.errors import SweeperError
from sweeper.executors.local import Local
from sweeper.measure.tools import AUTO, named_tools
from sweeper.model import CPU, NO_PROFILER
from sweeper.passes import METRICS, Role
from sweeper.planning.invocation import Invocation
from sweeper.store import results
from sweeper.store.claims import claim
from sweeper.store.folder import Store
from sweeper.store.stored import current_rows

GROUP = "explain"


def explained(store: Store, point: str, other: str | None, *, measure: bool = False) -> tuple[Kernels, list[int]]:
    """The store's kernels, and a row of each point."""
    kernels = kernels_of(store)
    if measure:
        _measure(store, kernels, rows_named(kernels, point, other))
        kernels = kernels_of(store)
    return kernels, rows_named(kernels, point, other)


def _measure(store: Store, kernels: Kernels, rows: list[int]) -> None:
    """Its record has no goal and no plan, so the campaign's own run stays the latest."""
    frame = kernels.table.frame.loc[rows]
    if not store.latest_run or not store.campaign_file.exists():
        raise SweeperError(f"--measure: {store.shown} was imported, so there is no program to launch.")
    if frame["device"].isin([CPU]).any() or frame["profiler"].isin([NO_PROFILER]).any():
        raise SweeperError(f"--measure: no profiler timed this. On a GPU, run with profiler=auto metrics={GROUP}.")
    campaign = load_campaign(store.campaign_file, [f"metrics={GROUP}", "search=null"])
    can_count = campaign.profiler == AUTO or Role.COUNTERS in named_tools(campaign.profiler)
    campaign = replace(
        campaign,
        profiler=campaign.profiler if can_count else AUTO,
        passes=(*campaign.passes, METRICS),
        repeats=replace(campaign.repeats, min=1, max=1),
    )
    invocation = Invocation(campaign, store.shown)
    if not invocation.setup or (invocation.setup.device and not frame["device"].isin([invocation.setup.device]).all()):
        raise SweeperError(
            f"--measure needs the GPU that timed this ({frame['device'].iloc[0]}). On a cluster, put srun before it."
        )
    plan = invocation.plan(
        np.unique(np.array(campaign.space.locate([*map(kernels.table.values, rows)]), dtype=np.int64))
    )
    stored = current_rows(store)
    if len(plan) < frame["point_id"].nunique() or set(plan.revisions) - set(stored["revision"]):
        raise SweeperError(
            "--measure: the program or the campaign has changed since this was timed. Run it again first."
        )
    run = invocation.record(plan)
    run = replace(run, goal=None, config=None, plan=None, options={METRICS.name: run.options[METRICS.name]})
    with claim(store, None):
        store.record_run(run)
        Local(invocation, None).measure(replace(run, goal=store.goal), plan)
    results.merge(store)
