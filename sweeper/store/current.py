"""What counts: a run's record, joined to the stored rows. Every reader starts from here."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from sweeper.errors import SweeperError
from sweeper.frames import group_numbers, holds_for, is_among, mapped, positions_in
from sweeper.model import STALE, TIME_OBJECTIVES, Goal
from sweeper.store import format1, imports
from sweeper.store.entries import Stored, is_launched, places_of, reads_counters, settings_in
from sweeper.store.folder import Store
from sweeper.store.readings import rows_as_read
from sweeper.store.record import DERIVED, Record, Role, listing, read_record
from sweeper.store.runs import Run, RunKind

# The flag of a launch that read a file which had changed since its run began. Its own run does not count it, but a
# later one may.
SAW_CHANGE = "saw_change"
DECIMALS = "decimals"  # the option of a reading that has taken its decimal marks from other launches


@dataclass(frozen=True)
class Counted:
    """One record, and the entries that it counts, each marked `stale` or not."""

    record: Record
    entries: pd.DataFrame

    def frozen(self) -> Record:
        """Return the record with all its launches listed, its own too."""
        return replace(self.record, launches=listing(self.entries))


@dataclass(frozen=True)
class Current:
    """A store as one run has left it."""

    stored: Stored
    run: Run
    parts: Sequence[Counted]  # several for shards, queued tasks and merged stores; the latest comes last
    entries: pd.DataFrame  # one for each launch that counts or is stale, with the number of its `part`

    @property
    def store(self) -> Store:
        return self.stored.store

    @property
    def goal(self) -> Goal:
        return self.run.goal or Goal(per=self.run.per)

    @property
    def live_entries(self) -> pd.DataFrame:
        return self.entries[~self.entries["stale"]]

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Return the rows that count, and those of stale points, which have that flag."""
        wanted_metrics = {metric for part in self.parts for pass_ in part.record.run.passes for metric in pass_.metrics}
        rows = _with_latest_counters(rows_as_read(self.stored, self.entries), self.entries, wanted_metrics)
        if any(SAW_CHANGE in flags for flags in rows["flags"].cat.categories):
            rows = rows.assign(flags=mapped(rows["flags"], lambda flags: without_flag(flags, SAW_CHANGE)))
        if self.entries["stale"].any():
            is_stale = is_among(rows["launch_id"], self.entries.loc[self.entries["stale"], "launch_id"])
            marked = mapped(rows["flags"], lambda flags: f"{flags},{STALE}" if flags else STALE).astype(object)
            rows = rows.assign(flags=marked.where(is_stale, rows["flags"].astype(object)).astype("category"))
        return rows

    @cached_property
    def live_rows(self) -> pd.DataFrame:
        """Return the rows that count."""
        if not self.entries["stale"].any():
            return self.rows
        return self.rows[~has_flag(self.rows, STALE)].reset_index(drop=True)

    @cached_property
    def derived(self) -> pd.DataFrame:
        """Return, by point_id, the derived values that each point was measured with, as far as they are recorded."""
        tables = []
        for number, part in enumerate(self.parts):
            points = part.record.points
            columns = [column for column in points if column.startswith(DERIVED)]
            if columns and len(self.parts) > 1:
                points = points[
                    is_among(points["point_id"], self.entries.loc[self.entries["part"] == number, "point_id"])
                ]
            if columns:
                tables.append(points.set_index("point_id")[columns].rename(columns=lambda c: c.removeprefix(DERIVED)))
        derived = pd.concat(tables) if tables else pd.DataFrame()
        derived = derived[~derived.index.duplicated(keep="last")] if len(tables) > 1 else derived
        return pd.DataFrame({name: _from_json(derived[name]) for name in derived})

    def only(self, entries: pd.DataFrame) -> "Current":
        return replace(self, entries=entries)

    def with_time_as(self, meaning: str | None) -> "Current":
        """Return the same results, ranked by what a reader says that `duration` means, if they do."""
        if meaning is None:
            return self
        if meaning not in TIME_OBJECTIVES:
            raise SweeperError(f"objective must be {' or '.join(TIME_OBJECTIVES)} here, not {meaning!r}.")
        goal = self.goal.with_time_as(meaning)
        if meaning not in goal.objectives:
            raise SweeperError(
                f"--objective says which kernel time counts, but these results are ranked by {goal.objective}. "
                f"Run the campaign with objective={meaning}."
            )
        return replace(self, run=replace(self.run, goal=goal))


def left_out(
    previous: Current, entries: pd.DataFrame, besides: Collection[str] = ()
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the points and launches that a new record lists as stale. `besides` are the point_ids that it has itself.

    The points are all those that have results, so that their spelling is known if a later run takes them up again.
    """
    points = pd.concat([part.record.points for part in previous.parts]).drop_duplicates("point_id", keep="last")
    has_results = is_among(points["point_id"], previous.stored.entries["point_id"].cat.categories)
    points = points[has_results & ~is_among(points["point_id"], besides)]
    return points.assign(role=Role.STALE.value), listing(entries.assign(stale=True))


def has_flag(rows: pd.DataFrame, flag: str) -> np.ndarray:
    return holds_for(rows["flags"], lambda flags: flag in flags.split(","))


def _from_json(texts: pd.Series) -> pd.Series:
    codes, distinct = pd.factorize(texts)
    values = np.array([*json.loads(f"[{','.join(distinct)}]"), None], dtype=object)
    return pd.Series(values[codes], texts.index, dtype=object)


def without_flag(flags: str | None, unwanted: str) -> str | None:
    return ",".join(flag for flag in (flags or "").split(",") if flag != unwanted) or None


def open_current(store: Store, columns: Collection[str] | None = None) -> Current:
    return current_of(Stored.read(store, columns))


def current_of(stored: Stored, run: Run | None = None) -> Current:
    """Return what counts by one run's record; by default, by the latest's."""
    run = run or _latest_decision(stored)
    if run.format == 1:
        record, entries = format1.record_of(stored, run)
        return joined(stored, record.run, _with_additions(stored, record.run, [Counted(record, entries)]))
    return current_by(stored, read_record(stored.store, run))


def current_by(stored: Stored, record: Record) -> Current:
    """Return what counts by a record that is at hand."""
    run = record.run
    if run.kind is RunKind.MERGE:
        merged = [(stored.run_by_id[part.run_id], part) for part in run.parts if part.run_id in stored.run_by_id]
        parts = [listed_by(stored, read_record(stored.store, part_run, part)) for part_run, part in merged]
    else:
        parts = _with_others(stored, counted_by(stored, record))
    return joined(stored, run, _with_additions(stored, run, parts))


def _latest_decision(stored: Stored) -> Run:
    last_id = stored.run_ids[-1]
    if last_id not in stored.run_by_id:  # its record is lost, and so its launches have to speak for themselves
        known = next((run for run in reversed(stored.runs) if run.kind.decides), stored.runs[-1])
        return replace(known, run_id=last_id, format=1, plan=None, pass_sets=(), budget=None)
    return next((run for run in reversed(stored.runs) if _still_decides(stored, run)), stored.runs[-1])


def _still_decides(stored: Stored, run: Run) -> bool:
    """Return false for a merge whose parts an edit has all dropped, and for a run that never decides."""
    if run.kind is RunKind.MERGE:
        return any(part.run_id in stored.run_by_id for part in run.parts)
    return run.kind.decides


# ---- One record ----


def listed_by(stored: Stored, record: Record) -> Counted:
    """Return the entries that a record lists."""
    entries = stored.entries
    listed_at = positions_in(entries["launch_id"], record.launches["launch_id"])
    entries = entries[listed_at >= 0]
    listed = record.launches.iloc[listed_at[listed_at >= 0]]
    is_first = listed["reading"].isna().to_numpy()
    is_wanted = is_first & ~entries["is_later"].to_numpy()
    if not is_first.all():
        is_wanted |= entries["options"].astype(object).to_numpy() == listed["reading"].astype(object).to_numpy()
    return Counted(record, _with_launch_present(stored, entries.assign(stale=listed["stale"].to_numpy())[is_wanted]))


def _with_launch_present(stored: Stored, entries: pd.DataFrame) -> pd.DataFrame:
    """Return the entries without later readings of a launch that is gone, as when its file was damaged."""
    if not entries["is_later"].any():
        return entries
    launches = stored.entries.loc[~stored.entries["is_later"], "launch_id"]
    return entries[~entries["is_later"] | is_among(entries["launch_id"], launches)]


def counted_by(stored: Stored, record: Record) -> Counted:
    """Return the entries that one record lists, with those that its run has stored since."""
    run = record.run
    entries = listed_by(stored, record).entries
    added = stored.entries[stored.entries["run_id"] == run.run_id].assign(stale=False)
    if len(added) and run.pass_sets:
        # `auto` may have given up a profiler after some launches.
        planned_passes = pd.MultiIndex.from_tuples([(pass_.name, pass_.profiler) for pass_ in run.passes])
        is_planned = pd.MultiIndex.from_frame(added[["pass_name", "profiler"]]).isin(planned_passes)
        is_counted = is_among(added["launch_id"], entries["launch_id"]) | is_among(
            added["launch_id"], added.loc[~added["is_later"], "launch_id"]
        )
        added = added[is_planned & is_counted & ~has_flag(added, SAW_CHANGE)]
    if len(added):
        entries = _latest_attempts(stored, pd.concat([entries, added[~added.index.isin(entries.index)]]))
    return Counted(record, _without_launches_of_invalid_points(entries))


def _latest_attempts(stored: Stored, entries: pd.DataFrame) -> pd.DataFrame:
    """Return each launch's last reading, and each repeat's last launch. There are several after `retry`."""
    if entries["is_later"].any():
        settles_decimals = holds_for(entries["options"], lambda options: DECIMALS in settings_in(options))
        entries = entries.assign(settles=settles_decimals).sort_values(["order", "settles", "is_later"], kind="stable")
        entries = entries.drop_duplicates("launch_id", keep="last").drop(columns="settles")
    adds_up = reads_counters(entries) | entries["is_imported"].to_numpy()
    slot = group_numbers(
        entries.assign(place=places_of(entries)), ["place", "stale", "profiler", "pass_name", "repeat"]
    )
    if slot.is_unique:
        return entries
    in_order = entries.assign(slot=slot, made=made_in(stored, entries)).sort_values(["made", "started"], kind="stable")
    return entries[adds_up | ~in_order["slot"].duplicated(keep="last").reindex(entries.index).to_numpy()]


def made_in(stored: Stored, entries: pd.DataFrame) -> np.ndarray:
    """Return the order of the run that made each entry's launch, which for a later reading is not its own run."""
    if not entries["is_later"].any():
        return np.asarray(entries["order"])
    launches = stored.entries[~stored.entries["is_later"]]
    return np.asarray(launches["order"].to_numpy()[positions_in(entries["launch_id"], launches["launch_id"])])


def _without_launches_of_invalid_points(entries: pd.DataFrame) -> pd.DataFrame:
    """Return the entries that remain if the static pass had come first, as it does in an empty folder."""
    launched = is_launched(entries)
    ruled_out = entries[~launched & (entries["status"] == "invalid") & ~entries["stale"]]
    for arch, points in ruled_out.groupby("arch", observed=True)["point_id"]:
        is_there = (entries["arch"] == arch) | entries["arch"].isna()
        entries = entries[~(is_launched(entries) & is_there & is_among(entries["point_id"], points))]
    return entries


# ---- Several records ----


def earlier_shards(runs: Sequence[Run], run: Run) -> dict[int, Run]:
    """Return, by its number, the latest run of each shard of the same sweep before this one."""
    latest: dict[int, Run] = {}
    for earlier in reversed([other for other in runs if other.run_id < run.run_id and other.kind.decides]):
        if list(earlier.shard[1:]) != list(run.shard[1:]) or earlier.label != run.label:
            break
        latest.setdefault(earlier.shard[0], earlier)
    return latest


def other_shards(runs: Sequence[Run], run: Run) -> list[Run]:
    """Return the runs that answer for the other shards' points, oldest first."""
    latest = {**earlier_shards(runs, run), run.shard[0]: run}.values()
    outdated = {run_id for shard in latest for run_id in shard.outdates}
    others = [shard for shard in latest if shard is not run and shard.run_id not in outdated]
    return sorted(others, key=lambda shard: shard.run_id)


def _with_others(stored: Stored, own: Counted) -> list[Counted]:
    """Return a run's part, after those of the shards or the queued tasks that answer for some of its points."""
    run = own.record.run
    awaited = [stored.run_by_id[run_id] for run_id in run.awaits if run_id in stored.run_by_id]
    shared = own.record.point_ids(Role.SHARED)
    parts = []
    others = other_shards(stored.runs, run) if run.shard else awaited
    for other in others:
        theirs = counted_by(stored, read_record(stored.store, other))
        planned = theirs.record.point_ids(Role.PLANNED)
        parts.append(within(theirs, planned[is_among(planned, shared)]))
    if not parts:
        return [own]
    answered = pd.concat([part.record.points["point_id"] for part in parts])
    point_ids = own.record.points["point_id"]
    return [*parts, within(own, point_ids[~is_among(point_ids, answered)])]


def within(part: Counted, point_ids: pd.Series) -> Counted:
    points = part.record.points
    record = replace(part.record, points=points[is_among(points["point_id"], point_ids)])
    return Counted(record, part.entries[is_among(part.entries["point_id"], point_ids)])


def _with_additions(stored: Stored, run: Run, parts: Sequence[Counted]) -> list[Counted]:
    """Return the parts with the counters that `explain --measure` has added to their points."""
    parts = list(parts)
    for addition in (other for other in stored.runs if other.adds_to == run.run_id):
        added = counted_by(stored, read_record(stored.store, addition)).entries
        for number, part in enumerate(parts):
            live = part.entries[~part.entries["stale"]]
            is_new = is_among(added["point_id"], live["point_id"]) & ~is_among(added["launch_id"], live["launch_id"])
            parts[number] = Counted(part.record, pd.concat([part.entries, added[is_new & ~added["stale"]]]))
    return parts


def joined(stored: Stored, run: Run, parts: Sequence[Counted]) -> Current:
    tables = [part.entries.assign(part=number) for number, part in enumerate(parts)]
    entries = pd.concat(tables) if len(tables) > 1 else tables[0]
    if len(parts) > 1:
        entries = _with_overlaps_settled(stored, entries, parts)
    return Current(stored, run, parts, _without_needless_stale(entries))


def _with_overlaps_settled(stored: Stored, entries: pd.DataFrame, parts: Sequence[Counted]) -> pd.DataFrame:
    """Return, for each point and device, the entries of the part that measured it last.

    Logs that were imported under one label add up, as they do within one store.
    """
    source = entries["part"].to_numpy()
    imports_of_logs = [run for run in stored.runs if run.imported and not imports.is_named_after_its_file(run)]
    labels = sorted({run.label for run in imports_of_logs})
    for number, label in enumerate(labels):
        has_label = is_among(entries["run_id"], [run.run_id for run in imports_of_logs if run.label == label])
        source = np.where(has_label, len(parts) + number, source)
    claims = pd.DataFrame({"place": places_of(entries).to_numpy(), "source": source, "made": made_in(stored, entries)})
    claims["is_live"] = ~entries["stale"].to_numpy()
    winners = claims.sort_values(["is_live", "made", "source"]).drop_duplicates("place", keep="last").set_index("place")
    winner = winners.loc[claims["place"]]
    wins = (winner["source"].to_numpy() == source) & (winner["is_live"].to_numpy() == claims["is_live"].to_numpy())
    return entries[wins].drop_duplicates("launch_id", keep="last")


def _without_needless_stale(entries: pd.DataFrame) -> pd.DataFrame:
    """Return the entries without the stale ones of a point that has something newer in their place."""
    is_stale = entries["stale"].to_numpy()
    if not is_stale.any():
        return entries
    live = entries[~is_stale]
    place = places_of(entries).to_numpy()
    has_live_point = is_among(entries["point_id"], live["point_id"])
    has_unplaced_launch = is_among(entries["point_id"], live.loc[is_launched(live) & live["device"].isna(), "point_id"])
    is_unplaced = entries["device"].isna().to_numpy()
    is_replaced = np.isin(place, place[~is_stale]) | (is_unplaced & has_live_point) | has_unplaced_launch
    return entries[~(is_stale & is_replaced)]


def _with_latest_counters(rows: pd.DataFrame, entries: pd.DataFrame, wanted: Collection[str]) -> pd.DataFrame:
    """Return the rows with one value of each counter. A later launch may have measured only those that were new."""
    counting = entries[reads_counters(entries) & ~entries["is_imported"]].sort_values(["order", "started"])
    if counting.empty:
        return rows
    launch = positions_in(rows["launch_id"], counting["launch_id"])
    slot = group_numbers(counting, ["point_id", "device", "profiler"]).to_numpy()
    has_metric = rows["metric"].notna().to_numpy()
    is_superseded = np.zeros(len(rows), dtype=bool)
    if len(set(slot)) < len(slot):
        counters = rows.loc[launch >= 0, ["metric"]].assign(launch=launch[launch >= 0], slot=slot[launch[launch >= 0]])
        last_of_metric = counters.groupby(group_numbers(counters, ["slot", "metric"]))["launch"].transform("max")
        last_of_slot = counters.groupby("slot")["launch"].transform("max")
        is_superseded[launch >= 0] = counters["launch"] < last_of_metric.where(has_metric[launch >= 0], last_of_slot)
    if wanted:  # a failure to read a counter that is no longer asked for is no failure
        is_superseded |= (launch >= 0) & has_metric & (rows["status"] == "failed") & ~is_among(rows["metric"], wanted)
    return rows[~is_superseded].reset_index(drop=True) if is_superseded.any() else rows
