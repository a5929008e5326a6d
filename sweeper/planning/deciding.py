"""A run decides what counts: which stored launches it reuses, which points it carries, and which are stale."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from sweeper.analysis.caveats import differences_of
from sweeper.frames import Mask, first_of_each, group_numbers, holds_for, is_among
from sweeper.model import Result
from sweeper.passes import KINDS
from sweeper.planning import outside, rereading
from sweeper.planning.invocation import Invocation
from sweeper.planning.points import OUTSIDE, Plan
from sweeper.planning.reuse import NOT_ASKED_FOR, Reuse
from sweeper.store import differences
from sweeper.store.current import Current, counted_by, current_of, earlier_shards, left_out, other_shards
from sweeper.store.entries import Stored, is_launched, is_timed
from sweeper.store.record import Record, Role, listing, read_record
from sweeper.store.runs import Run, RunKind
from sweeper.store.status import own_points

_NOT_KEPT = "too little of its output was kept to read it again"
_LACKS_A_PASS = "it lacks a pass that the campaign now needs"
_IMPORTED = "it was imported"
# Under other values of these keys, a search would have chosen the same points.
_KEYS_BESIDE_SEARCH = ("repeats", "metrics", "optional_metrics", "timeout", "baseline", "better", "search")


@dataclass(frozen=True)
class Decision:
    """What a run has decided, before any of it is stored."""

    record: Record  # which has not been stored yet
    plan: Plan  # its points that are not stale
    roles: np.ndarray  # of those
    readings: Sequence[Result]  # the later readings that it lists, and that have not been stored yet
    reused: pd.DataFrame  # the entries of the launches that it counts
    objections: Mapping[str, str]  # by point_id: why results that counted until now no longer do


class Decider:
    """Applies the rule to one store: a stored launch counts only if it is the one that this run would make today."""

    def __init__(
        self, invocation: Invocation, stored: Stored, run: Run, own: Plan, queued: Mapping[str, Collection[str]]
    ) -> None:
        """`own` are the run's values, of which a search has none. `queued` are the point_ids of earlier runs' tasks."""
        self._invocation = invocation
        self._campaign = invocation.campaign
        self._stored = stored
        self._run = run
        self._own = own
        self._queued = queued
        self._objections: dict[str, str] = {}

    @cached_property
    def _previous(self) -> Current | None:
        """Return what counted before this run. A run that has had to change its profiler decides a second time."""
        runs = [run for run in self._stored.runs if run.run_id != self._run.run_id]
        if not runs or self._stored.rows.empty:
            return None
        is_again = len(runs) < len(self._stored.runs)
        return current_of(self._stored, self._stored.run_by_id[self._run.run_id] if is_again else None)

    def decide(self) -> Decision:
        plan = self._own + self._outside_points()
        is_own = np.arange(len(plan)) < len(self._own)
        is_mine = self._invocation.is_in_own_shard(plan)
        may_be_measured = (plan.indices != OUTSIDE) & is_mine
        remeasured = plan.where(may_be_measured).ids if self._run.is_fresh else []
        self._reuse = Reuse(self._invocation, self._stored, self._run, plan, remeasured)
        launches, entries, readings = self._launches_with_readings(plan)
        lost = self._lost(launches)
        self._note_objections(lost)

        is_complete = is_own if is_own.all() else is_among(plan.id_column, self._complete_points(launches))
        if self._campaign.search:
            is_own = is_among(plan.id_column, self._earlier_choices(plan.where(is_complete).ids))
        roles = np.select(
            [is_own & is_mine, is_own, is_complete], [Role.PLANNED.value, Role.SHARED.value, Role.CARRIED.value], ""
        )
        run = replace(self._run, folder_at_upgrade=self._reuse.folder_at_upgrade)
        has_changed = self._has_changed(lost, plan.where(is_mine))
        if run.shard:
            run = replace(run, outdates=self._outdated_shards(has_changed))
        run, roles = self._with_queued_tasks(run, plan, roles, has_changed)

        plan = plan.where(roles != "")
        roles = roles[roles != ""]
        entries = entries[is_among(entries["point_id"], plan.id_column)]
        other_machines = self._of_other_machines(lost, plan, has_changed)
        if len(other_machines) and self._previous:
            run = replace(run, differences=differences_of(self._previous))
            entries = pd.concat([entries, other_machines])
        record = self._record(run, plan, roles, entries)
        listed = set(record.launches["launch_id"]) if readings else set()
        return Decision(
            record,
            plan,
            roles,
            [reading for reading in readings if reading.launch_id in listed],
            entries,
            self._objections,
        )

    def _outside_points(self) -> Plan:
        entries = self._stored.entries
        others = entries.loc[~entries["is_imported"] & ~is_among(entries["point_id"], self._own.id_column), "point_id"]
        if others.empty or not self._previous:
            return self._invocation.plan(np.arange(0))
        plan, self._objections = outside.stored_points(self._invocation, self._previous, others.unique().tolist())
        return plan

    # ---- Launches ----

    def _launches_with_readings(self, plan: Plan) -> tuple[pd.DataFrame, pd.DataFrame, list[Result]]:
        """Return the launches that count, the entry that the record lists for each, and the readings that are new."""
        reuse = self._reuse
        readings: dict[str, Result] = {}
        while True:
            launches = reuse.chosen()
            stored_readings = reuse.later_readings_of(launches)
            has_reading = is_among(launches["launch_id"], stored_readings["launch_id"])
            unread = launches[~launches["is_read_alike"] & ~has_reading]
            due = unread[~is_among(unread["launch_id"], readings)]
            if due.empty:
                break
            options = [reuse.wanted_pass(fit).options for fit in due["fit"]]
            readings |= {read.launch_id: read for read in rereading.read_again(self._stored, plan, due, options)}
            reuse.object_to(due[~is_among(due["launch_id"], readings)], _NOT_KEPT)

        if unread.empty and stored_readings.empty:
            return launches, launches.assign(stale=False), []
        new_options = [readings[launch_id].pass_.options for launch_id in unread["launch_id"]]
        as_first_read = launches[launches["is_read_alike"] & ~has_reading]
        entries = [as_first_read, stored_readings, unread.assign(options=new_options, is_later=True)]
        listed = pd.concat([part.astype({"options": object}) for part in entries]).assign(stale=False)
        return launches, listed, [readings[launch_id] for launch_id in unread["launch_id"]]

    def _lost(self, launches: pd.DataFrame) -> pd.DataFrame:
        """Return the entries that have ceased to count, each with its `objection`, and whether it `is_here`."""
        everything = self._stored.entries
        is_all_reused = len(launches) == len(everything) - everything["is_later"].sum()
        if is_all_reused or not self._previous:
            return everything[:0].assign(stale=False, objection="", is_here=True)
        lost = self._previous.entries
        lost = lost[~is_among(lost["launch_id"], launches["launch_id"])]
        first_readings = everything[~everything["is_later"]]
        objections = pd.Series(self._reuse.objections[first_readings.index], first_readings["launch_id"].astype(object))
        objection = lost["launch_id"].astype(object).map(objections).astype(object).mask(lost["is_imported"], _IMPORTED)
        return lost.assign(objection=objection, is_here=self._are_here(lost))

    def _note_objections(self, lost: pd.DataFrame) -> None:
        """Remember one objection for each point: that to its timing, if there is one, and on this device if it can."""
        lost = lost[lost["objection"].notna() & (lost["objection"] != NOT_ASKED_FOR)]
        weight = 4 * lost["is_here"] + 2 * is_timed(lost) + is_launched(lost)
        lost = lost.iloc[np.argsort(weight.to_numpy(), kind="stable")]
        self._objections = dict(zip(lost["point_id"], lost["objection"], strict=True)) | self._objections

    def _complete_points(self, launches: pd.DataFrame) -> Collection[str]:
        """Return the point_ids that have a result of every pass that ranks them, or that have failed for good."""
        essential = holds_for(launches["pass_name"], lambda name: KINDS[name].is_essential)
        complete = [launches.loc[essential & (launches["status"] != "ok"), "point_id"]]
        complete.append(launches.loc[~launches["is_here"] & is_launched(launches), "point_id"])
        for pass_set in self._run.pass_sets:
            launching = [pass_ for pass_ in pass_set.passes if pass_.kind.launches]
            needed = [pass_ for pass_ in launching if pass_.kind.is_timed] or launching or pass_set.passes
            point_ids = launches.loc[launches["is_here"], "point_id"]
            for pass_ in needed:
                has_pass = (
                    launches["is_here"]
                    & (launches["pass_name"] == pass_.name)
                    & (launches["profiler"] == pass_.profiler)
                )
                point_ids = point_ids[is_among(point_ids, launches.loc[has_pass, "point_id"])]
            complete.append(point_ids)
        point_ids = pd.concat(complete).unique().tolist()
        for point_id in set(launches["point_id"]).difference(point_ids):
            self._objections.setdefault(point_id, _LACKS_A_PASS)
        return list(point_ids)

    # ---- A search's own points ----

    def _earlier_choices(self, still_sound: Collection[str]) -> Collection[str]:
        """Return the points that the same search has chosen before, if all their results still hold.

        Otherwise it chooses from the start, as in an empty folder. A stored point that it meets costs no launch.
        """
        sound = set(still_sound)
        for run in reversed([run for run in self._stored.runs if self._is_same_search(run)]):
            chosen = own_points(current_of(self._stored, run).parts[-1])
            measured = chosen[is_among(chosen, self._stored.entries["point_id"].cat.categories)]
            if len(measured) and sound.issuperset(measured):
                return list(measured)
        return []

    def _is_same_search(self, run: Run) -> bool:
        def settings(of: Run) -> dict[str, object]:
            search = dict((of.config or {}).get("search") or {})
            return {"seed": 0, "strategy": "model", **search, "budget": None}

        is_search = bool(run.budget) and run.kind is RunKind.CAMPAIGN
        is_replaced = self._run.is_fresh and run.run_id != self._run.run_id
        changed = differences.changed_keys(run, self._run, besides=_KEYS_BESIDE_SEARCH)
        return is_search and not is_replaced and not changed and settings(run) == settings(self._run)

    # ---- The other parts of a sweep ----

    def _has_changed(self, lost: pd.DataFrame, own: Plan) -> bool:
        """Return whether something that this run's own points were measured with has changed since."""
        lost = lost[~lost["stale"] & lost["is_here"] & lost["objection"].notna()]
        return bool(is_among(lost["point_id"], own.ids).any())

    def _outdated_shards(self, has_changed: bool) -> list[str]:
        """Return the other shards that belong with this shard's previous run, if that has been outdated.

        A shard that runs for the first time outdates none. Each then answers for its own points, since each machine may
        have its own build.
        """
        run = self._run
        predecessor = earlier_shards(self._stored.runs, run).get(run.shard[0])
        if not predecessor:
            return []
        outdated = [*predecessor.outdates, *run.outdates]
        if has_changed or differences.changed_keys(predecessor, run):
            for shard in other_shards(self._stored.runs, run):
                theirs = counted_by(self._stored, read_record(self._stored.store, shard)).entries
                launches = self._stored.entries[
                    is_among(self._stored.entries["launch_id"], theirs.loc[~theirs["stale"], "launch_id"])
                ]
                if differences.changed_keys(shard, run) or self._reuse.objections[launches.index].any():
                    outdated.append(shard.run_id)
        return list(dict.fromkeys(outdated))

    def _with_queued_tasks(self, run: Run, plan: Plan, roles: np.ndarray, has_changed: bool) -> tuple[Run, np.ndarray]:
        """Leave to an earlier run the points that its tasks still have, if it asked for the same."""
        awaited = []
        for run_id, point_ids in self._queued.items():
            earlier = self._stored.run_by_id[run_id]
            is_alike = not differences.changed_keys(earlier, run) and not differences.changed_files([earlier, run])
            if is_alike and not has_changed and not run.is_fresh and earlier.format == run.format:
                awaited.append(run_id)
                is_theirs = is_among(plan.id_column, point_ids) & (roles == Role.PLANNED.value)
                roles = np.where(is_theirs, Role.SHARED.value, roles)
        return replace(run, awaits=awaited), roles

    def _of_other_machines(self, lost: pd.DataFrame, plan: Plan, has_changed: bool) -> pd.DataFrame:
        """Return what a merge brought from other devices and their builds. It counts until something changes here."""
        previous = self._previous if len(lost) else None
        if not previous or not (previous.run.kind is RunKind.MERGE or previous.run.differences):
            return lost[:0]
        kept = lost[~lost["stale"] & ~lost["is_here"] & ~lost["is_imported"] & is_among(lost["point_id"], plan.ids)]
        was_measured_here = self._are_here(previous.live_entries[is_launched(previous.live_entries)]).any()
        if has_changed or not was_measured_here or differences.changed_keys(previous.run, self._run):
            return lost[:0]
        return kept

    # ---- The record ----

    def _record(self, run: Run, plan: Plan, roles: np.ndarray, entries: pd.DataFrame) -> Record:
        points = plan.as_table(roles)
        launches = listing(entries)
        is_all_counted = len(entries) == len(self._stored.entries) - self._stored.entries["is_later"].sum()
        if is_all_counted or not self._previous:
            return Record(run, points, launches)

        # A point that is to be measured again shows nothing meanwhile, rather than its old numbers.
        previous = self._previous.entries
        own_ids = plan.where(roles != Role.CARRIED.value).ids
        is_superseded = is_among(previous["point_id"], own_ids) & self._are_here(previous) & ~previous["is_imported"]
        stale = previous[~is_superseded & ~is_among(previous["launch_id"], entries["launch_id"])]
        stale_points, stale_launches = left_out(self._previous, stale, besides=plan.ids)
        return Record(
            run,
            pd.concat([points, stale_points], ignore_index=True),
            pd.concat([launches, stale_launches], ignore_index=True),
        )

    def _are_here(self, entries: pd.DataFrame) -> Mask:
        place = group_numbers(entries, ["pass_name", "device", "arch"])
        is_here = [self._reuse.is_here(entry) for entry in entries.iloc[first_of_each(place)].to_dict("records")]
        return np.asarray(np.array(is_here, dtype=bool)[place])
