"""This module decides which stored launches make one visit to a point, which gives one value in its history.

A visit is one time that a point was measured on a device, from its first repeat on. A run that only adds repeats or
metrics carries it on. In the frames here, `order` is the position of a run among all the runs, oldest first.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sweeper.analysis.comparing.todays_captures import VISIT_COLUMN
from sweeper.analysis.history.runs import label_numbers
from sweeper.frames import first_of_each, group_numbers, is_among, mapped, positions_in
from sweeper.model import WITHOUT_FAULT
from sweeper.store import results
from sweeper.store.counted_rows import Current
from sweeper.store.entries import Stored, is_launched, is_timed, settings_in
from sweeper.store.folder import Store
from sweeper.store.format1 import first_stored_by
from sweeper.store.frame_columns import with_frame_names
from sweeper.store.host_devices import has_several_hosts, hosts_of, with_hosts_apart
from sweeper.store.layout import Layout
from sweeper.store.parquet import each_entry_once
from sweeper.store.readings import rows_as_read
from sweeper.store.runs import RunKind
from sweeper.store.status import own_points


@dataclass(frozen=True)
class Visits:
    """These are all the visits in some stores, numbered from the oldest, with their rows."""

    table: pd.DataFrame  # by number: point_id, revision, device, host, the `order` of its first run, and `is_latest`
    rows: pd.DataFrame  # the stored rows, each with its visit in VISIT_COLUMN


def stored_in(stores: Sequence[Store], layout: Layout, last: Stored) -> Stored:
    """Return all that some stores hold. `last` is what the last of them holds, which has been read already."""
    if len(stores) == 1:
        return last
    tables = [results.converted(results.read_table(store), layout) for store in stores]
    rows = with_frame_names(each_entry_once(tables), layout).combine_chunks().to_pandas(strings_to_categorical=True)
    runs = [run for store in stores for run in store.runs]
    return Stored(last.store, runs, with_hosts_apart(rows, runs))


def visits_in(stored: Stored, runs: pd.DataFrame, latest: Current, borrowed_ids: set[str]) -> Visits:
    """Return every visit that is stored. Those that the latest run counts are as its record has them.

    The launches in `borrowed_ids` are left out, unless the latest run counts them for want of the point's own shard.
    """
    counted = _counted_by_latest(latest)
    launches = _launches_in_order(stored, runs)
    if borrowed_ids:
        launches = launches[~is_among(launches["launch_id"], borrowed_ids.difference(counted["launch_id"]))]
    launches = _with_visits(launches, runs)
    is_counted = is_among(launches["launch_id"], counted["launch_id"])

    first_launches = launches.iloc[first_of_each(launches["visit"])]
    # The only host of a store carries on what was measured at home, as a GPU does that has replaced another.
    hosts = hosts_of(first_launches, stored.runs) if has_several_hosts(stored.runs) else ""
    first_launches = first_launches.assign(host=hosts)
    table = first_launches[["point_id", "revision", "device", "host", "order"]].reset_index(drop=True)
    is_in_latest = table.index.isin(launches.loc[is_counted & launches["begins"], "visit"])
    is_newest_of_point = ~group_numbers(table, ["point_id", "device"]).duplicated(keep="last")
    table["is_latest"] = is_in_latest & is_newest_of_point

    is_of_latest = table["is_latest"].to_numpy()[launches["visit"]]
    launches = launches[is_counted | ~is_of_latest]
    rows = rows_as_read(stored, readings_of(stored, launches, counted))
    numbers = launches["visit"].to_numpy()[positions_in(rows["launch_id"], launches["launch_id"])]
    visits = Visits(table, rows.assign(**{VISIT_COLUMN: numbers}))

    returned_to = table.index[is_in_latest & ~is_newest_of_point]
    if returned_to.empty:
        return visits
    return _with_copies_as_latest(visits, returned_to, counted, runs.index.get_loc(latest.run.run_id))


def _with_copies_as_latest(visits: Visits, numbers: pd.Index, counted: pd.DataFrame, latest_order: int) -> Visits:
    """Return the visits with a copy of some earlier ones at the end.

    A run that goes back to an earlier state launches nothing, but its numbers are the latest all the same.
    """
    table = visits.table
    rows = visits.rows
    copied_rows = rows[rows[VISIT_COLUMN].isin(numbers) & is_among(rows["launch_id"], counted["launch_id"])]
    new_numbers = len(table) + numbers.get_indexer(copied_rows[VISIT_COLUMN])
    copies = table.loc[numbers].assign(order=latest_order, is_latest=True)
    return Visits(
        table=pd.concat([table, copies], ignore_index=True),
        rows=pd.concat([rows, copied_rows.assign(**{VISIT_COLUMN: new_numbers})], ignore_index=True),
    )


def _counted_by_latest(latest: Current) -> pd.DataFrame:
    """Return the entries of the latest run's own points. Each import is a run of its own here, so that has none."""
    entries = latest.live_entries[~latest.live_entries["is_imported"]]
    entries = entries[is_among(entries["point_id"], pd.concat([own_points(part) for part in latest.parts]))]

    devices = [pass_set.device for pass_set in latest.run.pass_sets]
    are_devices_known = bool(devices) and None not in devices
    is_on_one_machine = latest.run.kind is RunKind.CAMPAIGN and len(latest.parts) == 1 and are_devices_known
    if is_on_one_machine and not latest.run.label:  # it has only carried what other devices measured
        return entries[is_among(entries["device"], list(filter(None, devices))) | entries["device"].isna()]
    return entries


def _launches_in_order(stored: Stored, runs: pd.DataFrame) -> pd.DataFrame:
    """Return the launches and the static results that have failed, oldest first, each with its run's `order`."""
    entries = stored.entries
    has_failed = ~is_among(entries["status"], [status.value for status in WITHOUT_FAULT])
    launches = entries[~entries["is_later"] & ~entries["is_confirmation"] & (is_launched(entries) | has_failed)]
    launches = launches.assign(order=positions_in(launches["run_id"], runs.index))

    if any(run.format == 1 for run in stored.runs):
        # Format 1 copied a launch that it read again. The last copy counts, in the run that first stored the launch.
        is_superseded = launches.sort_values("order").duplicated(["point_id", "pass_name", "started"], keep="last")
        launches = launches.assign(order=positions_in(first_stored_by(launches), runs.index))
        launches = launches[~is_superseded.reindex(launches.index) | launches["is_imported"]]
    return launches.sort_values(["order", "started"], kind="stable")


def _with_visits(launches: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """Return the launches in order, each with the number of its `visit` and whether it `begins` that."""
    # Only launches with the same subject can share a visit.
    spec_key = mapped(launches["revision"], spec_key_of)
    labelled = launches.assign(label=label_numbers(runs, launches["order"]), spec_key=spec_key)
    launches = launches.assign(subject=group_numbers(labelled, ["point_id", "device", "spec_key", "label"]))

    launches = _in_the_runs_that_began_them(launches)
    if not launches["order"].is_monotonic_increasing:
        launches = launches.sort_values("order", kind="stable")
    launches = launches.assign(visit=group_numbers(launches, ["subject", "order"]))
    return _without_retried(launches)


def spec_key_of(revision: str | None) -> str | None:
    """Return the part of a revision that is the key of its launch's spec."""
    return revision.partition(".")[0] if revision else revision


def _in_the_runs_that_began_them(launches: pd.DataFrame) -> pd.DataFrame:
    """Return launches with the `order` of the run that began their visit, and whether each `begins` it."""
    is_first_repeat = is_timed(launches) & (launches["repeat"] == 0)
    begins = is_first_repeat | launches["is_imported"] | ~is_launched(launches)
    began_in = launches["order"].where(begins)
    if began_in.isna().any():
        # A launch belongs with a beginning in its own run. Failing that, a further repeat belongs with the last one
        # that read the same files. Other passes read other files, so they belong with the last one of any kind.
        began_in = began_in.groupby(group_numbers(launches, ["subject", "order"])).transform("max")
        began_in = began_in.groupby(group_numbers(launches, ["subject", "revision"])).ffill()
        began_in = began_in.groupby(launches["subject"]).ffill()
        begins |= began_in.isna()
    return launches.assign(order=began_in.fillna(launches["order"]).astype(int), begins=begins)


def _without_retried(launches: pd.DataFrame) -> pd.DataFrame:
    """Return the launches with only the last attempt at each timed repeat, and no gap in the visits' numbers."""
    repeat = group_numbers(launches, ["visit", "profiler", "pass_name", "repeat"])
    was_retried = repeat.duplicated(keep="last") & is_timed(launches) & ~launches["is_imported"]
    if not was_retried.any():
        return launches
    launches = launches[~was_retried]
    return launches.assign(visit=group_numbers(launches, ["visit"]))


def readings_of(stored: Stored, launches: pd.DataFrame, counted: pd.DataFrame) -> pd.DataFrame:
    """Return an entry for each launch: the reading that the latest run counts, or else the last that was made."""
    entries = stored.entries
    if not entries["is_later"].any():
        return launches
    entries = entries[is_among(entries["launch_id"], launches["launch_id"])]
    reading = ["launch_id", "options"]
    is_counted = pd.MultiIndex.from_frame(entries[reading]).isin(pd.MultiIndex.from_frame(counted[reading]))
    in_order = entries.assign(is_counted=is_counted).sort_values(["is_counted", "order", "is_later"], kind="stable")
    return in_order.drop_duplicates("launch_id", keep="last")


def warm_ups(rows: pd.DataFrame, visit_count: int) -> list[dict[str, int]]:
    """Return, for each visit, the config keys that decide which launches and calls its times leave out."""
    keys_by_code: dict[int, dict[str, int]] = {-1: {}}  # for a visit with no timed launch
    for code, options in enumerate(rows["options"].cat.categories):
        settings: dict[str, Any] = settings_in(options)
        keys_by_code[code] = {"warmup": settings.get("warmup", 0), "calls.warmup": settings.get("warmup_calls", 0)}

    is_timed_row = is_timed(rows)
    codes = np.full(visit_count, -1)
    codes[rows[VISIT_COLUMN].to_numpy()[is_timed_row]] = rows["options"].cat.codes.to_numpy()[is_timed_row]
    return [keys_by_code[code] for code in codes.tolist()]
