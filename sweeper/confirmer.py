"""This module gets the suspects of a history's latest run measured again, as that run measured them.

What it stores is a confirmation, which only `history` reads. The latest run stays the one that decides what counts.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from sweeper.analysis.history import gate
from sweeper.analysis.history.series import History
from sweeper.errors import SweeperError, counted, under
from sweeper.executors.registry import executor_for, require_no_tasks
from sweeper.frames import is_among
from sweeper.hosts.workspace import Workspace
from sweeper.planning.counting import decimal_marks, outside_points
from sweeper.planning.counting.reuse import Reuse
from sweeper.planning.planner import Assignment
from sweeper.planning.recorded_campaign import campaign_to_repeat
from sweeper.store import results
from sweeper.store.claims import claim
from sweeper.store.counted_rows import current_of
from sweeper.store.entries import Stored
from sweeper.store.folder import Store
from sweeper.store.record import PointRole, Record, no_launches, write_record
from sweeper.store.runs import Run, RunKind
from sweeper.text.display import describe, printable

log = logging.getLogger("sweeper")

_CANNOT_CONFIRM = "--confirm cannot measure what the latest run measured"

Share = tuple[Store, Run, pd.DataFrame]  # the doubted launches that one run counts, with that run's store


def confirmed_history(read_history: Callable[[], History]) -> History:
    """Read a history, measure its suspects again unless that has been done, and return it with what they gave."""
    history = read_history()
    history.require_direction()
    if gate.wrong_label(history):  # the run that was to be judged is not there, and the check says so
        return history
    launches = gate.launches_to_confirm(history)
    if launches.empty:
        log.info("No suspect is left to measure again, so nothing was launched.")
        return history

    with under(_CANNOT_CONFIRM):
        shares = _by_run(history, launches)
        # Making each of these checks it, so that nothing is launched unless all can be.
        confirmations = [_Confirmation(store, run, doubted) for store, run, doubted in shares if not run.host]
    log.info(f"Measuring {counted(launches['point_id'].nunique(), 'suspect point')} again.")
    for confirmation in confirmations:
        confirmation.measure()
    _confirm_on_hosts([share for share in shares if share[1].host])

    history = read_history()
    left = gate.launches_to_confirm(history)
    left = left[is_among(left["launch_id"], launches["launch_id"])]
    if len(left):
        raise SweeperError(
            f"--confirm: {counted(left['point_id'].nunique(), 'point')} could not be measured in full with the same "
            "files, device and profiler as before. Try again, or check without --confirm."
        )
    return history


def _confirm_on_hosts(shares: Sequence[Share]) -> None:
    """Have each host measure the suspects that came from it."""
    from sweeper.hosts.errands import run_errands

    stores = {store.path: store for store, _, _ in shares}
    for path, store in stores.items():
        launch_ids_by_host: dict[str, dict[str, list[str]]] = defaultdict(dict)
        for store_of_run, run, doubted in shares:
            if store_of_run.path == path:
                launch_ids_by_host[run.host][run.run_id] = doubted["launch_id"].tolist()
        run_errands(store, confirm_for_home, {host: [by_run] for host, by_run in launch_ids_by_host.items()})


def confirm_for_home(workspace: Workspace, launch_ids_by_run: Mapping[str, list[str]]) -> None:
    """Make again, on a host, the launches that another machine doubts."""
    store = Store(workspace.store)
    for run_id, launch_ids in launch_ids_by_run.items():
        with under(_CANNOT_CONFIRM):
            run = store.run_named(run_id)
            if not run:
                raise SweeperError("this host no longer has that run. Run the campaign again.")
            entries = Stored.read(store).entries
            confirmation = _Confirmation(store, run, entries[is_among(entries["launch_id"], launch_ids)])
        confirmation.measure()


def _by_run(history: History, launches: pd.DataFrame) -> list[Share]:
    """Return some launches by the run that counts them, with its store. Shards and merged parts each have their own."""
    latest = history.latest
    entries = latest.live_entries
    part_by_launch = dict(zip(entries["launch_id"], entries["part"], strict=True))
    if not launches["launch_id"].astype(object).isin(part_by_launch).any() or launches["is_imported"].any():
        raise SweeperError("it was imported, so there is no program to launch. Check without --confirm.")

    ids_by_part: dict[int, list[str]] = defaultdict(list)
    for _, of_visit in launches.groupby("visit"):
        launch_ids = of_visit["launch_id"].tolist()
        parts = [part_by_launch[launch_id] for launch_id in launch_ids if launch_id in part_by_launch]
        ids_by_part[max(parts, default=len(latest.parts) - 1)] += launch_ids

    shares = []
    for part, launch_ids in ids_by_part.items():
        run = latest.parts[part].record.run
        stores = [store for store in history.stores if store.run_named(run.run_id)]
        if not stores or not run.config:
            raise SweeperError(f"the record of the run {run.run_id} has no campaign. Check without --confirm.")
        shares.append((stores[-1], run, launches[is_among(launches["launch_id"], launch_ids)]))
    return shares


class _Confirmation:
    """A confirmation measures some points of one run again. Making one writes and launches nothing."""

    def __init__(self, store: Store, run: Run, doubted: pd.DataFrame) -> None:
        """Raise unless `doubted`, which are launches that the run counts, would be made in just the same way today."""
        self._executor = executor_for(campaign_to_repeat(run), store.shown)
        self._invocation = self._executor.invocation
        self._store = self._executor.store  # which then knows of the record that is written through it
        stored = Stored.read(self._store)
        self._current = current_of(stored, run)

        point_ids = doubted["point_id"].unique().tolist()
        self._plan, objections = outside_points.stored_points(self._invocation, self._current, point_ids)
        if objections:
            raise SweeperError(f"{next(iter(objections.values()))}.")

        todays_run = self._invocation.new_run()
        entries = stored.entries
        launches = entries[is_among(entries["launch_id"], doubted["launch_id"]) & ~entries["is_later"]]
        self._require_unchanged(Reuse(self._invocation, stored, todays_run, self._plan, ()), launches)
        confirms = sorted(launches["launch_id"])
        self._run = self._executor.prepare(replace(todays_run, kind=RunKind.ADDITION, confirms=confirms, config=None))

    def _require_unchanged(self, reuse: Reuse, launches: pd.DataFrame) -> None:
        values_by_point = dict(zip(self._plan.ids, self._plan.columns.values(), strict=True))
        for launch, objection in zip(launches.to_dict("records"), reuse.objections[launches.index], strict=True):
            point = printable(describe(values_by_point[launch["point_id"]]) or "the only point")
            if not reuse.is_here(launch):
                raise SweeperError(
                    f"{point} ran on {launch['device'] if pd.notna(launch['device']) else launch['arch']}, which this "
                    "machine does not offer. Confirm it there, and choose each machine's points with --where."
                )
            if objection:
                raise SweeperError(
                    f"since {point} was measured, {printable(objection)}. Put that back, or run the campaign again."
                )

    def measure(self) -> None:
        """Have the points measured by the run's own executor, and wait for that."""
        with claim(self._store, None, "a confirmation"):
            require_no_tasks(self._store)
            assignment = self._assign()
            self._executor.wait(self._executor.execute(assignment, self._assign))
            results.merge(self._store)
            if self._invocation.campaign.capture:
                stored = Stored.read(self._store)
                measured = current_of(stored, stored.run_by_id[self._run.run_id])
                decimal_marks.settle_decimal_marks(self._invocation, measured, self._plan, self._current.live_entries)

    def _assign(self) -> Assignment:
        """Record the confirmation, which counts no stored launch, and return its work."""
        self._invocation.watcher.save()
        run = replace(self._run, pass_sets=self._invocation.pass_sets, keeps_output_apart=True)
        record = write_record(self._store, Record(run, self._plan.as_table(PointRole.PLANNED), no_launches()))
        roles = np.full(len(self._plan), PointRole.PLANNED.value)
        return Assignment(record.run, self._plan, roles, current_of(Stored.read(self._store), record.run))
