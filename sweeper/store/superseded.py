"""These rules say which of several stored results for the same thing takes the place of the others.

They work on the entries that records count, each of which is marked `stale` or not. A live entry is one that is not.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd

from sweeper.frames import Mask, group_numbers, is_among, positions_in
from sweeper.model import Status
from sweeper.store import imports
from sweeper.store.entries import Stored, is_launched, is_ruled_out, places_of, reads_counters


def last_attempts(stored: Stored, entries: pd.DataFrame) -> pd.DataFrame:
    """Return the entries with only the last launch of each repeat. There are several after `retry`.

    Launches that read counters, and imported ones, add up instead.
    """
    adds_up = reads_counters(entries) | entries["is_imported"].to_numpy()
    placed = entries.assign(place=places_of(entries))
    repeat = group_numbers(placed, ["place", "stale", "profiler", "pass_name", "repeat"])
    if repeat.is_unique:
        return entries
    attempts = entries.assign(attempt_at=repeat, made=_order_of_making(stored, entries))
    attempts = attempts.sort_values(["made", "started"], kind="stable")
    is_last = ~attempts["attempt_at"].duplicated(keep="last").reindex(entries.index).to_numpy()
    return entries[adds_up | is_last]


def _order_of_making(stored: Stored, entries: pd.DataFrame) -> np.ndarray:
    """Return the order of the run that made each entry's launch, which for a later reading is not its own run."""
    if not entries["is_later"].any():
        return np.asarray(entries["order"])
    launches = stored.entries[~stored.entries["is_later"]]
    return np.asarray(launches["order"].to_numpy()[positions_in(entries["launch_id"], launches["launch_id"])])


def without_launches_of_invalid_points(entries: pd.DataFrame, arch_of_run: str | None) -> pd.DataFrame:
    """Return the entries that remain if the static pass had come first, as it does in an empty folder.

    A launch with no GPU goes by the architecture that its run has built for, if that is known.
    """
    ruled_out = entries[is_ruled_out(entries) & ~entries["stale"]]
    for arch, point_ids in ruled_out.groupby("arch", observed=True)["point_id"]:
        may_be_on_arch = (entries["arch"] == arch) | (entries["arch"].isna() & (arch_of_run in (None, arch)))
        entries = entries[~(is_launched(entries) & may_be_on_arch & is_among(entries["point_id"], point_ids))]
    return entries


def with_overlaps_settled(stored: Stored, entries: pd.DataFrame, part_count: int) -> pd.DataFrame:
    """Return, for each point and device, the entries of the part that measured it last.

    Live ones beat stale ones. Those marked `is_borrowed` lose to any others, since their part does not answer for them.
    """
    source = _sources(stored, entries, part_count)
    is_live = ~entries["stale"].to_numpy()
    rivals = pd.DataFrame(
        {
            "place": places_of(entries).to_numpy(),
            "source": source,
            "made": _order_of_making(stored, entries),
            "is_live": is_live,
            "is_own": ~entries["is_borrowed"].to_numpy(),
        }
    )
    winners = rivals.sort_values(["is_live", "is_own", "made", "source"]).drop_duplicates("place", keep="last")
    winner = winners.set_index("place").loc[rivals["place"]]
    wins = (winner["source"].to_numpy() == source) & (winner["is_live"].to_numpy() == is_live)
    return entries[wins].drop_duplicates("launch_id", keep="last").drop(columns="is_borrowed")


def _sources(stored: Stored, entries: pd.DataFrame, part_count: int) -> np.ndarray:
    """Return a number for each entry, which is the same for those that win or lose together.

    That is the number of its part. But logs that were imported under one label add up, as they do within one store, so
    each such label gets a number of its own.
    """
    source = entries["part"].to_numpy()
    imports_of_logs = [run for run in stored.runs if run.imported and not imports.is_named_after_its_file(run)]
    labels = sorted({run.label for run in imports_of_logs})
    for number, label in enumerate(labels, start=part_count):
        has_label = is_among(entries["run_id"], [run.run_id for run in imports_of_logs if run.label == label])
        source = np.where(has_label, number, source)
    return np.asarray(source)


def without_replaced_stale(entries: pd.DataFrame) -> pd.DataFrame:
    """Return the entries without the stale ones of a point that has something live in their place.

    An entry with no device may stand for any device of its point. A host's static pass goes with its launches.
    """
    is_stale = entries["stale"].to_numpy()
    if not is_stale.any():
        return entries
    live = entries[~is_stale]
    place = places_of(entries).to_numpy()
    point_on_device = group_numbers(entries, ["point_id", "device"]).to_numpy()
    place_is_live = np.isin(place, place[~is_stale])
    place_is_live |= ~is_launched(entries) & np.isin(point_on_device, point_on_device[~is_stale])
    point_is_live = is_among(entries["point_id"], live["point_id"])
    has_no_device = entries["device"].isna().to_numpy()
    live_without_device = live.loc[is_launched(live) & live["device"].isna(), "point_id"]
    is_replaced = place_is_live | (has_no_device & point_is_live) | is_among(entries["point_id"], live_without_device)
    return entries[~(is_stale & is_replaced)]


def with_latest_counters(rows: pd.DataFrame, entries: pd.DataFrame, wanted: Collection[str]) -> pd.DataFrame:
    """Return the rows with one value of each counter. A later launch may have measured only those that were new.

    A failure to read a counter that is no longer among those `wanted` is no failure, and is left out too.
    """
    launches = entries[reads_counters(entries) & ~entries["is_imported"]].sort_values(["order", "started"])
    if launches.empty:
        return rows
    launch_of_row = positions_in(rows["launch_id"], launches["launch_id"])
    is_left_out = _is_measured_again(rows, launches, launch_of_row)
    if wanted:
        is_failed_counter = (launch_of_row >= 0) & rows["metric"].notna() & (rows["status"] == Status.FAILED)
        is_left_out |= is_failed_counter.to_numpy() & ~is_among(rows["metric"], wanted)
    return rows[~is_left_out].reset_index(drop=True) if is_left_out.any() else rows


def _is_measured_again(rows: pd.DataFrame, launches: pd.DataFrame, launch_of_row: np.ndarray) -> Mask:
    """Return which rows have a metric that a later one of some launches has too, at the same point and device.

    A row with no metric is a verdict on its launch, and any later launch takes its place.
    """
    is_superseded = np.zeros(len(rows), dtype=bool)
    series_of_launch = group_numbers(launches, ["point_id", "device", "profiler"])
    if series_of_launch.is_unique:
        return is_superseded

    is_of_launches = launch_of_row >= 0
    launch = launch_of_row[is_of_launches]
    counters = rows.loc[is_of_launches, ["metric"]].assign(launch=launch, series=series_of_launch.to_numpy()[launch])
    last_with_metric = counters.groupby(group_numbers(counters, ["series", "metric"]))["launch"].transform("max")
    last_in_series = counters.groupby("series")["launch"].transform("max")
    last = last_with_metric.where(counters["metric"].notna().to_numpy(), last_in_series)
    is_superseded[is_of_launches] = counters["launch"] < last
    return is_superseded
