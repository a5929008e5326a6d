"""A run's record is joined to the stored rows here, which gives the rows that count. Every reader starts from them."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from sweeper.errors import SweeperError
from sweeper.frames import Mask, holds_for, is_among, mapped, positions_in
from sweeper.model import TIME_OBJECTIVES, Flag, Goal
from sweeper.store import format1, merge_runs, superseded
from sweeper.store.entries import DECIMALS, Stored, settings_in
from sweeper.store.folder import Store
from sweeper.store.gathered_parts import parts_of_gathering
from sweeper.store.readings import rows_as_read
from sweeper.store.record import DERIVED, PointRole, Record, listing, read_record
from sweeper.store.runs import Run, RunKind

# The flag of a launch that read a file which had changed since its run began. Its own run does not count it, but a
# later one may.
SAW_CHANGE = "saw_change"


@dataclass(frozen=True)
class Counted:
    """This is one run's record with the entries that it counts, each marked `stale` or not."""

    record: Record
    entries: pd.DataFrame

    @property
    def live_entries(self) -> pd.DataFrame:
        """Return the entries that are not stale."""
        return self.entries[~self.entries["stale"]]

    @property
    def is_borrowed(self) -> Mask:
        """Return which entries are of another shard's point, as those of a reference for `verify` may be."""
        return is_among(self.entries["point_id"], self.record.point_ids(PointRole.SHARED))

    def frozen(self) -> Record:
        """Return the record with all its launches listed, its own too."""
        return replace(self.record, launches=listing(self.entries))

    def within(self, point_ids: pd.Series) -> "Counted":
        """Return the same record and entries, at only some of the points."""
        points = self.record.points
        record = replace(self.record, points=points[is_among(points["point_id"], point_ids)])
        return Counted(record, self.entries[is_among(self.entries["point_id"], point_ids)])


@dataclass(frozen=True)
class Current:
    """This is what counts in a store, as one run has left it."""

    stored: Stored
    run: Run
    parts: Sequence[Counted]  # several for shards, queued tasks, hosts and merged stores; the latest comes last
    entries: pd.DataFrame  # one for each launch that counts or is stale, with the number of its `part`

    @property
    def store(self) -> Store:
        return self.stored.store

    @property
    def goal(self) -> Goal:
        """Return how the results are ranked. An import may have no goal, and is then ranked by time."""
        return self.run.goal or Goal(per=self.run.per)

    @property
    def live_entries(self) -> pd.DataFrame:
        """Return the entries that are not stale."""
        return self.entries[~self.entries["stale"]]

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Return the rows that count, and those of stale points, which have that flag."""
        passes = [pass_ for part in self.parts for pass_ in part.record.run.passes]
        wanted_metrics = {metric for pass_ in passes for metric in pass_.metrics}
        rows = rows_as_read(self.stored, self.entries)
        rows = superseded.with_latest_counters(rows, self.entries, wanted_metrics)
        if any(SAW_CHANGE in flags for flags in rows["flags"].cat.categories):
            rows = rows.assign(flags=mapped(rows["flags"], lambda flags: without_flag(flags, SAW_CHANGE)))
        if self.entries["stale"].any():
            rows = _flagged_as_stale(rows, self.entries.loc[self.entries["stale"], "launch_id"])
        return rows

    @cached_property
    def live_rows(self) -> pd.DataFrame:
        """Return the rows that count."""
        if not self.entries["stale"].any():
            return self.rows
        return self.rows[~has_flag(self.rows, Flag.STALE)].reset_index(drop=True)

    @cached_property
    def derived(self) -> pd.DataFrame:
        """Return, by point_id, the derived values that each point was measured with, as far as they are recorded."""
        tables = []
        for number, part in enumerate(self.parts):
            points = part.record.points
            names = {column: column.removeprefix(DERIVED) for column in points if column.startswith(DERIVED)}
            if not names:
                continue
            if len(self.parts) > 1:  # a part speaks only for the points where its entries have won
                won_ids = self.entries.loc[self.entries["part"] == number, "point_id"]
                points = points[is_among(points["point_id"], won_ids)]
            tables.append(points.set_index("point_id")[list(names)].rename(columns=names))

        texts = pd.concat(tables) if tables else pd.DataFrame()
        if len(tables) > 1:
            texts = texts[~texts.index.duplicated(keep="last")]
        return pd.DataFrame({name: _from_json(texts[name]) for name in texts})

    def only(self, entries: pd.DataFrame) -> "Current":
        """Return the same run's results, with these entries in place of its own."""
        return replace(self, entries=entries)

    def with_time_as(self, meaning: str | None) -> "Current":
        """Return the same results, ranked by one of TIME_OBJECTIVES in place of `duration`. None changes nothing."""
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


def _from_json(texts: pd.Series) -> pd.Series:
    """Return the values of a column of JSON. Each distinct text is parsed once."""
    codes, distinct_texts = pd.factorize(texts)
    distinct_values = json.loads(f"[{','.join(distinct_texts)}]")
    values = np.array([*distinct_values, None], dtype=object)  # a null has the code -1, and so gets the None
    return pd.Series(values[codes], texts.index, dtype=object)


def has_flag(rows: pd.DataFrame, flag: str) -> Mask:
    """Return which rows or entries have a flag."""
    return holds_for(rows["flags"], lambda flags: flag in flags.split(","))


def without_flag(flags: str | None, unwanted: str) -> str | None:
    """Return a row's flags without one of them, or None if none is left."""
    kept = [flag for flag in (flags or "").split(",") if flag != unwanted]
    return ",".join(kept) or None


def _flagged_as_stale(rows: pd.DataFrame, launch_ids: pd.Series) -> pd.DataFrame:
    is_stale = is_among(rows["launch_id"], launch_ids)
    with_flag = mapped(rows["flags"], lambda flags: f"{flags},{Flag.STALE}" if flags else Flag.STALE.value).astype(
        object
    )
    return rows.assign(flags=with_flag.where(is_stale, rows["flags"].astype(object)).astype("category"))


def left_out(
    previous: Current, entries: pd.DataFrame, besides: Collection[str] = ()
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the points and launches that a new record lists as stale. `besides` are the point_ids that it has itself.

    The points are all those that have results, so that their spelling is known if a later run takes them up again.
    """
    points = pd.concat([part.record.points for part in previous.parts]).drop_duplicates("point_id", keep="last")
    has_results = is_among(points["point_id"], previous.stored.entries["point_id"].cat.categories)
    points = points[has_results & ~is_among(points["point_id"], besides)]
    return points.assign(role=PointRole.STALE.value), listing(entries.assign(stale=True))


# ---- A whole store ----


def open_current(store: Store, columns: Collection[str] | None = None) -> Current:
    """Read a store, or some of its columns, and return what counts in it now."""
    return current_of(Stored.read(store, columns))


def current_of(stored: Stored, run: Run | None = None) -> Current:
    """Return what counts by one run's record; by default, by the latest's."""
    run = run or _deciding_run(stored)
    if run.format > 1:
        return current_by(stored, read_record(stored.store, run))
    record, entries = format1.record_of(stored, run)
    return joined(stored, record.run, _with_additions(stored, record.run, [Counted(record, entries)]))


def current_by(stored: Stored, record: Record) -> Current:
    """Return what counts by a record that is at hand."""
    if record.run.kind is RunKind.MERGE:
        run = merge_runs.as_it_stands(record.run, stored.run_by_id)
        parts = _parts_of_merge(stored, run)
    elif record.run.kind is RunKind.GATHERING:
        run = record.run
        parts = parts_of_gathering(stored, listed_by(stored, record), lambda of_host: _parts_of_host(stored, of_host))
    else:
        run = record.run
        parts = _with_parts_of_others(stored, counted_by(stored, record))
    return joined(stored, run, _with_additions(stored, run, parts))


def joined(stored: Stored, run: Run, parts: Sequence[Counted]) -> Current:
    """Return what counts by several parts together."""
    tables = [part.entries.assign(part=number) for number, part in enumerate(parts)]
    entries = tables[0]
    if len(parts) > 1:
        is_borrowed = np.concatenate([part.is_borrowed for part in parts])
        entries = superseded.with_overlaps_settled(
            stored, pd.concat(tables).assign(is_borrowed=is_borrowed), len(parts)
        )
    return Current(stored=stored, run=run, parts=parts, entries=superseded.without_replaced_stale(entries))


def _deciding_run(stored: Stored) -> Run:
    """Return the run that says what counts in a store now."""
    latest_first = stored.runs[::-1]
    last_id = stored.run_ids[-1]
    if last_id not in stored.run_by_id:
        # Its record is lost. So what counts is worked out from the launches, as it is for format 1.
        last_known = next((run for run in latest_first if run.decides), latest_first[0])
        last_known = merge_runs.as_it_stands(last_known, stored.run_by_id)
        return replace(last_known, run_id=last_id, format=1, plan=None, pass_sets=(), budget=None)
    return next((run for run in latest_first if _still_decides(stored, run)), latest_first[0])


def _still_decides(stored: Stored, run: Run) -> bool:
    """Return false for a merge whose parts an edit has all dropped, and for a run that never decides."""
    return run.decides and not merge_runs.is_emptied_merge(run, stored.run_by_id)


# ---- One record ----


def listed_by(stored: Stored, record: Record) -> Counted:
    """Return the entries that a record lists. Of each launch, that is the one reading that it names."""
    position = positions_in(stored.entries["launch_id"], record.launches["launch_id"])
    entries = stored.entries[position >= 0]
    listed = record.launches.iloc[position[position >= 0]]
    wants_first_reading = listed["reading"].isna().to_numpy()
    is_wanted = wants_first_reading & ~entries["is_later"].to_numpy()
    if not wants_first_reading.all():
        is_wanted |= entries["options"].astype(object).to_numpy() == listed["reading"].astype(object).to_numpy()
    entries = entries.assign(stale=listed["stale"].to_numpy())[is_wanted]
    return Counted(record, _without_readings_of_lost_launches(stored, entries))


def _without_readings_of_lost_launches(stored: Stored, entries: pd.DataFrame) -> pd.DataFrame:
    """Return the entries without later readings of a launch that is gone, as when its file was damaged."""
    if not entries["is_later"].any():
        return entries
    launch_ids = stored.entries.loc[~stored.entries["is_later"], "launch_id"]
    return entries[~entries["is_later"] | is_among(entries["launch_id"], launch_ids)]


def counted_by(stored: Stored, record: Record) -> Counted:
    """Return the entries that one record lists, with those that its run has stored since."""
    entries = listed_by(stored, record).entries
    added = _added_by(stored, record.run, listed=entries)
    if len(added):
        entries = pd.concat([entries, added[~added.index.isin(entries.index)]])
        entries = superseded.last_attempts(stored, _last_readings(entries))
    return Counted(record, superseded.without_launches_of_invalid_points(entries, record.run.arch))


def _added_by(stored: Stored, run: Run, listed: pd.DataFrame) -> pd.DataFrame:
    """Return the entries that a run has stored itself, and that it counts."""
    added = stored.entries[stored.entries["run_id"] == run.run_id].assign(stale=False)
    if added.empty or not run.pass_sets:
        return added
    # `auto` may have given up a profiler after some launches.
    planned_passes = pd.MultiIndex.from_tuples([(pass_.name, pass_.profiler) for pass_ in run.passes])
    is_planned = pd.MultiIndex.from_frame(added[["pass_name", "profiler"]]).isin(planned_passes)
    launch_is_listed = is_among(added["launch_id"], listed["launch_id"])
    launch_is_new = is_among(added["launch_id"], added.loc[~added["is_later"], "launch_id"])
    return added[is_planned & (launch_is_listed | launch_is_new) & ~has_flag(added, SAW_CHANGE)]


def _last_readings(entries: pd.DataFrame) -> pd.DataFrame:
    """Return each launch's last reading. Within a run, the one that settles its decimal marks is the last."""
    if not entries["is_later"].any():
        return entries
    settles_decimals = holds_for(entries["options"], lambda options: DECIMALS in settings_in(options))
    in_order = entries.assign(settles=settles_decimals).sort_values(["order", "settles", "is_later"], kind="stable")
    return in_order.drop_duplicates("launch_id", keep="last").drop(columns="settles")


# ---- Several records ----


def earlier_shards(runs: Sequence[Run], run: Run) -> dict[int, Run]:
    """Return, by its number, the latest run of each shard of the same sweep before this one, on the same host."""
    of_same_host = [other for other in runs if other.host == run.host]
    earlier_runs = [other for other in of_same_host if other.run_id < run.run_id and other.kind.decides]
    latest: dict[int, Run] = {}
    for earlier in reversed(earlier_runs):
        has_same_shard_count = list(earlier.shard[1:]) == list(run.shard[1:])
        if not has_same_shard_count or earlier.label != run.label or earlier.kind is RunKind.GATHERING:
            break
        latest.setdefault(earlier.shard[0], earlier)
    return latest


def other_shards(runs: Sequence[Run], run: Run) -> list[Run]:
    """Return the runs that answer for the other shards' points, oldest first."""
    latest = {**earlier_shards(runs, run), run.shard[0]: run}.values()
    outdated_ids = {run_id for shard in latest for run_id in shard.outdates}
    others = [shard for shard in latest if shard is not run and shard.run_id not in outdated_ids]
    return sorted(others, key=lambda shard: shard.run_id)


def _parts_of_merge(stored: Stored, merge: Run) -> list[Counted]:
    """Return the parts that a merge lists, without those whose runs an edit has dropped."""
    parts = []
    for part in merge.parts:
        if part.run_id in stored.run_by_id:
            run = merge_runs.run_of_part(part, stored.run_by_id)
            parts.append(listed_by(stored, read_record(stored.store, run, part)))
    return parts


def _parts_of_host(stored: Stored, run: Run) -> list[Counted]:
    """Return the parts that count by a host's run, as they do on that host."""
    parts = _with_parts_of_others(stored, counted_by(stored, read_record(stored.store, run)))
    return _with_additions(stored, run, parts)


def _with_parts_of_others(stored: Stored, latest: Counted) -> list[Counted]:
    """Return a run's part, after those of the shards or the queued tasks that answer for some of its points."""
    run = latest.record.run
    if run.shard:
        other_runs = other_shards(stored.runs, run)
    else:
        other_runs = [stored.run_by_id[run_id] for run_id in run.awaits if run_id in stored.run_by_id]
    if not other_runs:
        return [latest]

    shared_ids = latest.record.point_ids(PointRole.SHARED)
    parts = []
    for other_run in other_runs:
        other = counted_by(stored, read_record(stored.store, other_run))
        planned_ids = other.record.point_ids(PointRole.PLANNED)
        parts.append(other.within(planned_ids[is_among(planned_ids, shared_ids)]))
    answered_ids = pd.concat([part.record.points["point_id"] for part in parts])
    point_ids = latest.record.points["point_id"]
    return [*parts, latest.within(point_ids[~is_among(point_ids, answered_ids)])]


def _with_additions(stored: Stored, run: Run, parts: list[Counted]) -> list[Counted]:
    """Return the parts with the counters that `explain --measure` has added to their points."""
    additions = [other for other in stored.runs if other.adds_to == run.run_id]
    for addition in additions:
        added = counted_by(stored, read_record(stored.store, addition)).live_entries
        parts = [_with_entries_at_its_points(part, added) for part in parts]
    return parts


def _with_entries_at_its_points(part: Counted, added: pd.DataFrame) -> Counted:
    live = part.live_entries
    is_new = is_among(added["point_id"], live["point_id"]) & ~is_among(added["launch_id"], live["launch_id"])
    return Counted(part.record, pd.concat([part.entries, added[is_new]]))
