"""A run decides what counts: which stored launches it reuses, which points it carries, and which are stale."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from sweeper.analysis.table.caveats import differences_of
from sweeper.frames import Mask, first_of_each, group_numbers, is_among, stacked
from sweeper.model import Pass, Result
from sweeper.planning.counting import failed_references, outside_points, rereading
from sweeper.planning.counting.earlier_search import earlier_choices
from sweeper.planning.counting.other_parts import outdated_shards, runs_to_await
from sweeper.planning.counting.pass_fit import NOT_ASKED_FOR, is_of_this_device
from sweeper.planning.counting.reuse import Reuse
from sweeper.planning.invocation import Invocation
from sweeper.planning.points import OUTSIDE, Plan
from sweeper.planning.search_budget import budget_of
from sweeper.store import differences
from sweeper.store.counted_rows import Current, current_of, left_out
from sweeper.store.entries import Stored, ends_point, is_launched, is_ruled_out, is_timed
from sweeper.store.record import PointRole, Record, listing
from sweeper.store.runs import PassSet, Run, RunKind

_NO_ROLE = ""  # of a stored point that the run neither asks for nor can carry


@dataclass(frozen=True)
class Decision:
    """This is what a run has decided, before any of it is stored."""

    record: Record
    plan: Plan  # the record's points that are not stale
    roles: np.ndarray  # the value of a PointRole for each point of the plan
    readings: Sequence[Result]  # the later readings that the record lists, and that have not been stored yet
    reused: pd.DataFrame  # the entries of the launches that the record counts
    objections: Mapping[str, str]  # by point_id: why results that counted until now no longer do


@dataclass(frozen=True)
class _Reusable:
    """These are the stored launches that a run can count, each read in the way that the run asks for."""

    launches: pd.DataFrame
    entries: pd.DataFrame  # for each launch, the reading that the record lists: its first or a later one
    new_readings: Sequence[Result]


class Decider:
    """This applies the rule to one store: a stored launch counts only if the run would make the same one today."""

    def __init__(
        self, invocation: Invocation, stored: Stored, run: Run, requested: Plan, queued: Mapping[str, Collection[str]]
    ) -> None:
        """Prepare one decision.

        `requested` has the points of the run's own values, of which a search has none. `queued` has the point_ids that
        the tasks of earlier runs are still to measure, by run_id.
        """
        self._invocation = invocation
        self._stored = stored
        self._run = run
        self._requested = requested
        self._queued = queued
        self._objections: dict[str, str] = {}  # by point_id; the first that is noted for a point stays

    def decide(self) -> Decision:
        """Judge every stored launch, give each point its role, and return the record that says so."""
        plan = self._requested + self._other_stored_points()
        is_in_shard = self._invocation.is_in_own_shard(plan)
        remeasured = plan.where((plan.indices != OUTSIDE) & is_in_shard).ids if self._run.is_fresh else []
        reuse = Reuse(self._invocation, self._stored, self._run, plan, remeasured)
        reusable = self._read_as_asked(reuse, plan)
        if self._invocation.campaign.reference_values and len(reusable.entries):
            reusable = self._fitted_to_references(reuse, plan, reusable)

        lost = self._lost_entries(reuse, reusable.launches)
        self._note_objections(lost)
        has_changed = _has_objection_here(lost, plan.where(is_in_shard))

        run = self._run_with_links(reuse, has_changed=has_changed)
        roles = self._roles(plan, is_in_shard, reusable.launches, run.awaits)
        plan = plan.where(roles != _NO_ROLE)
        roles = roles[roles != _NO_ROLE]
        entries = reusable.entries[is_among(reusable.entries["point_id"], plan.id_column)]
        if run.budget:
            run = replace(run, budget=self._budget(plan.where(roles == PointRole.PLANNED.value), entries))

        merged_in = self._kept_from_other_machines(lost, plan, has_changed=has_changed)
        if len(merged_in) and self._previous:
            run = replace(run, differences=differences_of(self._previous))
            entries = pd.concat([entries, merged_in])

        record = self._record(run, plan, roles, entries)
        return Decision(
            record=record,
            plan=plan,
            roles=roles,
            readings=_listed_in(record, reusable.new_readings),
            reused=entries,
            objections=self._objections,
        )

    @cached_property
    def _previous(self) -> Current | None:
        """Return what counted before this decision, or None if the store has no results of any other run."""
        stored = self._stored
        run_id = self._run.run_id
        if stored.rows.empty or all(run.run_id == run_id for run in stored.runs):
            return None
        # A run that has had to change its profiler decides a second time, and then starts from its own first record.
        return current_of(stored, stored.run_by_id.get(run_id))

    def _other_stored_points(self) -> Plan:
        """Return the measured points that are not among the run's own values, but that its campaign could have."""
        entries = self._stored.entries
        is_other = ~entries["is_imported"] & ~is_among(entries["point_id"], self._requested.id_column)
        if not is_other.any() or not self._previous:
            return self._invocation.empty_plan()
        point_ids = entries.loc[is_other, "point_id"].unique().tolist()
        plan, objections = outside_points.stored_points(self._invocation, self._previous, point_ids)
        self._objections.update(objections)
        return plan

    # ---- The launches ----

    def _read_as_asked(self, reuse: Reuse, plan: Plan) -> _Reusable:
        """Return the launches that count, and read again those that have no stored reading like the run's.

        A launch that has left too little for that is ruled out. Another may then take its place, and need reading too.
        """
        new_readings: dict[str, Result] = {}  # by launch_id
        while True:
            launches = reuse.chosen()
            stored_readings = reuse.later_readings_of(launches)
            without_later_reading = launches[~is_among(launches["launch_id"], stored_readings["launch_id"])]
            to_read_again = without_later_reading[~without_later_reading["is_read_alike"]]
            unread = to_read_again[~is_among(to_read_again["launch_id"], new_readings)]
            if unread.empty:
                break
            options = [reuse.wanted_pass(fit_number).options for fit_number in unread["fit"]]
            for reading in rereading.read_again(self._stored, plan, unread, options):
                new_readings[reading.launch_id] = reading
            unreadable = unread[~is_among(unread["launch_id"], new_readings)]
            reuse.object_to(unreadable, "too little of its output was kept to read it again")

        if to_read_again.empty and stored_readings.empty:
            return _Reusable(launches=launches, entries=launches.assign(stale=False), new_readings=[])

        readings = [new_readings[launch_id] for launch_id in to_read_again["launch_id"]]
        as_first_read = without_later_reading[without_later_reading["is_read_alike"]]
        as_read_now = to_read_again.assign(options=[reading.pass_.options for reading in readings], is_later=True)
        frames = [frame.astype({"options": object}) for frame in (as_first_read, stored_readings, as_read_now)]
        return _Reusable(launches=launches, entries=pd.concat(frames).assign(stale=False), new_readings=readings)

    def _fitted_to_references(self, reuse: Reuse, plan: Plan, reusable: _Reusable) -> _Reusable:
        """Return the launches that count, given that a point is launched only if its reference works."""
        launches = reusable.launches
        misfit_ids = failed_references.misfits(self._invocation, plan, reusable.entries, reusable.new_readings)
        if not misfit_ids:
            return reusable
        reuse.object_to(launches[is_among(launches["launch_id"], misfit_ids)], failed_references.OBJECTION)
        return self._fitted_to_references(reuse, plan, self._read_as_asked(reuse, plan))  # others may take their place

    def _covers_whole_store(self, entries: pd.DataFrame) -> bool:
        """Return whether a frame with one entry for each of some launches has one for every stored launch."""
        all_entries = self._stored.entries
        return bool(len(entries) == len(all_entries) - all_entries["is_later"].sum())

    def _lost_entries(self, reuse: Reuse, reused: pd.DataFrame) -> pd.DataFrame:
        """Return the previous record's entries that are not reused, with the columns `objection` and `is_here`."""
        all_entries = self._stored.entries
        if self._covers_whole_store(reused) or not self._previous:
            return all_entries[:0].assign(stale=False, objection="", is_here=True)

        lost = self._previous.entries
        lost = lost[~is_among(lost["launch_id"], reused["launch_id"])]
        launches = all_entries[~all_entries["is_later"]]
        objection_by_launch = pd.Series(reuse.objections[launches.index], launches["launch_id"].astype(object))
        objections = lost["launch_id"].astype(object).map(objection_by_launch).astype(object)
        objections = objections.mask(lost["is_imported"], "it was imported")
        return lost.assign(objection=objections, is_here=self._are_here(lost))

    def _note_objections(self, lost: pd.DataFrame) -> None:
        """Note the objection that matters most for each point.

        One about this device comes before any other. Then comes one about a timed pass, and then one about any launch.
        """
        lost = lost[lost["objection"].notna() & (lost["objection"] != NOT_ASKED_FOR)]
        best_last = lost.iloc[np.lexsort((is_launched(lost), is_timed(lost), lost["is_here"].to_numpy(dtype=bool)))]
        # A dictionary keeps the last value of each key.
        self._objections = dict(zip(best_last["point_id"], best_last["objection"], strict=True)) | self._objections

    def _are_here(self, entries: pd.DataFrame) -> Mask:
        """Return which entries are of the device that this run measures on."""
        groups = group_numbers(entries, ["pass_name", "device", "arch"])
        examples = entries.iloc[first_of_each(groups)].to_dict("records")
        is_here_by_group = np.array([is_of_this_device(self._invocation, entry) for entry in examples], dtype=bool)
        return np.asarray(is_here_by_group[groups])

    # ---- The points ----

    def _roles(self, plan: Plan, is_in_shard: Mask, reused: pd.DataFrame, awaited_runs: Sequence[str]) -> np.ndarray:
        """Return the value of each point's role, or _NO_ROLE. The plan begins with the requested points."""
        is_requested = np.arange(len(plan)) < len(self._requested)
        # Only a point that is not requested needs to be complete.
        is_complete = is_requested if is_requested.all() else is_among(plan.id_column, self._complete_points(reused))
        if self._invocation.campaign.search:
            chosen_ids = earlier_choices(self._stored, self._run, plan.where(is_complete).ids)
            is_requested = is_among(plan.id_column, chosen_ids)

        is_ours_to_measure = is_requested & is_in_shard
        for run_id in awaited_runs:
            is_ours_to_measure &= ~is_among(plan.id_column, self._queued[run_id])
        return np.select(
            [is_ours_to_measure, is_requested, is_complete],
            [PointRole.PLANNED.value, PointRole.SHARED.value, PointRole.CARRIED.value],
            default=_NO_ROLE,
        )

    def _budget(self, chosen: Plan, entries: pd.DataFrame) -> int | None:
        """Return how many points a search will have in the end, given those that it has chosen so far."""
        ruled_out = entries.loc[entries["is_here"] & is_ruled_out(entries), "point_id"]
        return budget_of(self._invocation.campaign, chosen.indices[is_among(chosen.id_column, ruled_out)].tolist())

    def _complete_points(self, reused: pd.DataFrame) -> list[str]:
        """Return the point_ids that can be carried as they are, and note an objection to the others.

        Such a point has a result of every pass that ranks it, has failed for good, or was measured on another device.
        """
        failed = reused.loc[ends_point(reused), "point_id"]
        measured_elsewhere = reused.loc[~reused["is_here"] & is_launched(reused), "point_id"]
        reused_here = reused[reused["is_here"]]
        ranked = [_points_with_all(_ranking_passes(pass_set), reused_here) for pass_set in self._run.pass_sets]

        complete = list(pd.concat([failed, measured_elsewhere, *ranked]).unique().tolist())
        for point_id in set(reused["point_id"]).difference(complete):
            self._objections.setdefault(point_id, "it lacks a pass that the campaign now needs")
        return complete

    # ---- Other runs ----

    def _run_with_links(self, reuse: Reuse, *, has_changed: bool) -> Run:
        """Return the run with what it takes over from format 1, the shards that it outdates and the runs it awaits."""
        run = replace(self._run, folder_at_upgrade=reuse.folder_at_upgrade)
        if run.shard:
            outdated = outdated_shards(self._stored, self._run, reuse.objections, has_changed=has_changed)
            run = replace(run, outdates=outdated)
        return replace(run, awaits=runs_to_await(self._stored, run, self._queued, has_changed=has_changed))

    def _kept_from_other_machines(self, lost: pd.DataFrame, plan: Plan, *, has_changed: bool) -> pd.DataFrame:
        """Return what a merge brought from other devices and builds. It counts until something changes here."""
        if lost.empty or has_changed or not self._continues_a_merge():
            return lost[:0]
        is_of_other_machine = ~lost["stale"] & ~lost["is_here"] & ~lost["is_imported"]
        return lost[is_of_other_machine & is_among(lost["point_id"], plan.ids)]

    def _continues_a_merge(self) -> bool:
        """Return whether the previous record comes from a merge, and has this campaign's results on this device."""
        previous = self._previous
        if not previous:
            return False
        comes_from_merge = previous.run.kind is RunKind.MERGE or bool(previous.run.differences)
        if not comes_from_merge or differences.changed_keys(previous.run, self._run):
            return False
        launches = previous.live_entries[is_launched(previous.live_entries)]
        return bool(self._are_here(launches).any())

    # ---- The record ----

    def _record(self, run: Run, plan: Plan, roles: np.ndarray, entries: pd.DataFrame) -> Record:
        """Return the record of these points and entries, with whatever else counted until now marked as stale."""
        points = plan.as_table(roles)
        launches = listing(entries)
        if self._covers_whole_store(entries) or not self._previous:
            return Record(run, points, launches)

        # A point that is to be measured again shows nothing meanwhile, rather than its old numbers.
        previous = self._previous.entries
        is_requested = is_among(previous["point_id"], plan.where(roles != PointRole.CARRIED.value).ids)
        is_superseded = is_requested & self._are_here(previous) & ~previous["is_imported"]
        stale = previous[~is_superseded & ~is_among(previous["launch_id"], entries["launch_id"])]
        stale_points, stale_launches = left_out(self._previous, stale, besides=plan.ids)
        return Record(
            run=run,
            points=pd.concat([points, stale_points], ignore_index=True),
            launches=stacked(launches, stale_launches),
        )


def _has_objection_here(lost: pd.DataFrame, plan: Plan) -> bool:
    """Return whether something has changed that a plan's points were measured with on this device."""
    newly_lost = lost[~lost["stale"] & lost["is_here"] & lost["objection"].notna()]
    return bool(is_among(newly_lost["point_id"], plan.ids).any())


def _ranking_passes(pass_set: PassSet) -> Sequence[Pass]:
    """Return the passes that a point needs to be ranked: the timed ones, or else those that launch, or else all."""
    timed = [pass_ for pass_ in pass_set.passes if pass_.kind.is_timed]
    if timed:
        return timed
    launching = [pass_ for pass_ in pass_set.passes if pass_.kind.launches]
    if launching:
        return launching
    return pass_set.passes


def _points_with_all(passes: Sequence[Pass], launches: pd.DataFrame) -> pd.Series:
    """Return the point_ids that have a launch of every one of the passes."""
    point_ids = launches["point_id"]
    for pass_ in passes:
        is_of_pass = (launches["pass_name"] == pass_.name) & (launches["profiler"] == pass_.profiler)
        point_ids = point_ids[is_among(point_ids, launches.loc[is_of_pass, "point_id"])]
    return point_ids


def _listed_in(record: Record, readings: Sequence[Result]) -> list[Result]:
    """Return the readings of those launches that a record counts. One of a stale launch would bring that back."""
    if not readings:
        return []
    listed_ids = set(record.launches.loc[~record.launches["stale"], "launch_id"])
    return [reading for reading in readings if reading.launch_id in listed_ids]
