"""Which stored launches make one measurement of a point, and what is known of each run's program and machine."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sweeper.frames import first_of_each, group_numbers, is_among, mapped, positions_in
from sweeper.store import results
from sweeper.store.current import Current
from sweeper.store.entries import Stored, is_launched, is_timed, settings_in
from sweeper.store.folder import Store
from sweeper.store.format1 import first_stored_by
from sweeper.store.layout import Layout
from sweeper.store.parquet import each_entry_once
from sweeper.store.readings import rows_as_read
from sweeper.store.runs import RunKind
from sweeper.store.status import own_points

FACTS = ("label", "commit", "dirty", "driver", "compiler", "gpu", "host")


@dataclass(frozen=True)
class Measurements:
    """A measurement is a point on a device, from its first repeat on. A run that only adds repeats carries one on."""

    table: pd.DataFrame  # oldest first: point_id, revision, device, the `order` of the run that began it, `is_latest`
    rows: pd.DataFrame  # the stored rows, each with the number of its measurement as `run`


def stored_in(stores: Sequence[Store], layout: Layout, last: Stored) -> Stored:
    """Return all that some stores hold. `last` is the last one's."""
    if len(stores) == 1:
        return last
    tables = [results.converted(results.read_table(store), layout) for store in stores]
    rows = each_entry_once(tables).combine_chunks().to_pandas(strings_to_categorical=True)
    return Stored(last.store, [run for store in stores for run in store.runs], rows)


def _facts(machine: Any) -> dict[str, Any]:
    git = machine.get("git") or {}
    gpus = machine.get("gpus") or [{}]
    compilers = "; ".join(filter(None, (machine.get("compilers") or {}).values()))
    facts = {"commit": git.get("commit"), "dirty": git.get("dirty"), "driver": machine.get("driver")}
    facts |= {"compiler": compilers, "gpu": gpus[0].get("uuid"), "host": machine.get("host")}
    return {name: value for name, value in facts.items() if value}


def invocations(stores: Sequence[Store], others: Collection[str]) -> pd.DataFrame:
    """By run_id, in order. `others` have results, but may have lost their records."""
    by_run: dict[str, dict[str, Any]] = {}
    for store in stores:
        on_nodes = {node.run_id: _facts(node.machine) for node in store.nodes() if node.machine}
        for run in store.runs:
            facts = {"label": run.label or None, **_facts(run.machine), **on_nodes.get(run.run_id, {})}
            by_run.setdefault(run.run_id, facts)
    by_run |= {run_id: {} for run_id in others if run_id not in by_run}
    order = sorted(by_run) if len(stores) == 1 else list(by_run)
    return pd.DataFrame([[by_run[run_id].get(name) for name in FACTS] for run_id in order], order, FACTS, dtype=object)


def _parts(stores: Sequence[Store]) -> dict[str, str]:
    """Return, by run_id, the same for runs that may each have measured a part of one sweep."""
    runs = [run for store in stores for run in store.runs if run.plan and run.config and not run.label]
    return {run.run_id: "shards" if (run.config or {}).get("shard") else str(run.plan) for run in runs}


def occasions(stores: Sequence[Store], runs: pd.DataFrame, invoked: pd.DataFrame) -> np.ndarray:
    """For each run, an invocation that stands for all which make up the same sweep.

    Those are the ones with its label or, with no label, its other shards and resumptions. A point that comes again
    begins another occasion.
    """
    runs = runs.assign(label=pd.factorize(invoked["label"])[0][runs["order"]])
    runs["again"] = runs.groupby(group_numbers(runs, ["point_id", "device", "label"])).cumcount()
    first_with_label = runs.groupby(["label", "again"])["order"].transform("min")
    joined = _joined_parts(_parts(stores), runs, invoked)
    return np.asarray(np.where(runs["label"] < 0, joined[runs["order"]], first_with_label))


def _joined_parts(parts: dict[str, str], runs: pd.DataFrame, invoked: pd.DataFrame) -> np.ndarray:
    """Return, for each invocation, the last of those that follow it and measure other points of the same sweep."""
    joined = np.arange(len(invoked))
    if not parts:
        return joined
    places = group_numbers(runs, ["point_id", "device"]).to_numpy()
    later = -1
    measured_later: set[int] = set()
    for order, positions in sorted(runs.groupby("order").indices.items(), reverse=True):
        measured = set(places[positions].tolist())
        part = parts.get(invoked.index[order])
        if measured_later and part and part == parts.get(invoked.index[later]) and measured_later.isdisjoint(measured):
            joined[order] = later
            measured_later |= measured
        else:
            later = order
            measured_later = measured
    return joined


def warm_ups(rows: pd.DataFrame, count: int) -> list[dict[str, int]]:
    """Return, for each of `count` measurements, the keys that decide which launches and calls its times leave out."""
    timed = is_timed(rows)
    codes = np.full(count, -1)
    codes[rows["run"].to_numpy()[timed]] = rows["options"].cat.codes.to_numpy()[timed]
    settings: list[dict[str, Any]] = list(map(settings_in, rows["options"].cat.categories))
    known = [{"warmup": asked.get("warmup", 0), "calls.warmup": asked.get("warmup_calls", 0)} for asked in settings]
    known.append({})
    return [known[code] for code in codes.tolist()]


def measurements_in(stored: Stored, invoked: pd.DataFrame, latest: Current) -> Measurements:
    """Return every measurement that is stored. Those that the latest run counts are as its record has them."""
    launches = _numbered(_launches(stored, invoked), invoked)
    counted = _counted_by_latest(latest)
    is_counted = is_among(launches["launch_id"], counted["launch_id"])
    table = launches.iloc[first_of_each(launches["run"])][["point_id", "revision", "device", "order"]].reset_index(
        drop=True
    )
    table["is_latest"] = table.index.isin(launches.loc[is_counted & launches["begins"], "run"])

    # A run that goes back to an earlier state launches nothing, but its numbers are the latest all the same.
    is_last = ~group_numbers(table, ["point_id", "device"]).duplicated(keep="last")
    returned_to = table.index[table["is_latest"] & ~is_last]
    table["is_latest"] &= is_last
    launches = launches[is_counted | ~table["is_latest"].to_numpy()[launches["run"]]]
    rows = rows_as_read(stored, _readings_of(stored, launches, counted))
    rows = rows.assign(run=launches["run"].to_numpy()[positions_in(rows["launch_id"], launches["launch_id"])])
    if len(returned_to):
        again = rows[rows["run"].isin(returned_to) & is_among(rows["launch_id"], counted["launch_id"])]
        rows = pd.concat(
            [rows, again.assign(run=len(table) + returned_to.get_indexer(again["run"]))], ignore_index=True
        )
        order = invoked.index.get_loc(latest.run.run_id)
        table = pd.concat([table, table.loc[returned_to].assign(order=order, is_latest=True)], ignore_index=True)
    return Measurements(table, rows)


def _counted_by_latest(latest: Current) -> pd.DataFrame:
    """Return the entries of the latest run's own points. Each import is a run of its own here, so that has none."""
    live = latest.live_entries[~latest.live_entries["is_imported"]]
    live = live[is_among(live["point_id"], pd.concat([own_points(part) for part in latest.parts]))]
    devices = {way.device for way in latest.run.pass_sets}
    is_one_machine = latest.run.kind is RunKind.CAMPAIGN and len(latest.parts) == 1 and devices and None not in devices
    if is_one_machine and not latest.run.label:  # it has only carried what other devices measured
        live = live[is_among(live["device"], list(filter(None, devices))) | live["device"].isna()]
    return live


def _launches(stored: Stored, invoked: pd.DataFrame) -> pd.DataFrame:
    """Return the launches, and the static results that have failed, in order."""
    entries = stored.entries
    launches = entries[~entries["is_later"] & (is_launched(entries) | ~is_among(entries["status"], ["ok", "invalid"]))]
    launches = launches.assign(order=positions_in(launches["run_id"], invoked.index))
    if any(run.format == 1 for run in stored.runs):
        is_copied = launches.sort_values("order").duplicated(["point_id", "pass_name", "started"], keep="last")
        launches = launches.assign(order=positions_in(first_stored_by(launches), invoked.index))
        launches = launches[~is_copied.reindex(launches.index) | launches["is_imported"]]
    return launches.sort_values(["order", "started"], kind="stable")


def _numbered(launches: pd.DataFrame, invoked: pd.DataFrame) -> pd.DataFrame:
    """Return the launches in order, each with the number of its measurement as `run`, and whether it `begins` one."""
    label = pd.factorize(invoked["label"])[0][launches["order"]]
    key = mapped(launches["revision"], lambda revision: revision and revision.partition(".")[0])
    launches = launches.assign(
        place=group_numbers(launches.assign(label=label, key=key), ["point_id", "device", "key", "label"])
    )
    begins = (is_timed(launches) & (launches["repeat"] == 0)) | launches["is_imported"] | ~is_launched(launches)
    began = launches["order"].where(begins)
    if began.isna().any():
        began = began.groupby(group_numbers(launches, ["place", "order"])).transform("max")
        # Further repeats belong with those that read the same files. Other passes read other files, too.
        began = began.groupby(group_numbers(launches, ["place", "revision"])).ffill()
        began = began.groupby(launches["place"]).ffill()
        begins |= began.isna()
    launches = launches.assign(order=began.fillna(launches["order"]).astype(int), begins=begins)
    if not launches["order"].is_monotonic_increasing:
        launches = launches.sort_values("order", kind="stable")
    launches = launches.assign(run=group_numbers(launches, ["place", "order"]))
    attempt = group_numbers(launches, ["run", "profiler", "pass_name", "repeat"])
    is_retried = attempt.duplicated(keep="last") & is_timed(launches) & ~launches["is_imported"]
    launches = launches[~is_retried]
    return launches.assign(run=group_numbers(launches, ["run"])) if is_retried.any() else launches


def _readings_of(stored: Stored, launches: pd.DataFrame, counted: pd.DataFrame) -> pd.DataFrame:
    """Return an entry for each launch: the reading that the latest run counts, or else the last that was made."""
    entries = stored.entries
    if not entries["is_later"].any():
        return launches
    entries = entries[is_among(entries["launch_id"], launches["launch_id"])]
    readings = ["launch_id", "options"]
    is_counted = pd.MultiIndex.from_frame(entries[readings]).isin(pd.MultiIndex.from_frame(counted[readings]))
    in_order = entries.assign(is_counted=is_counted).sort_values(["is_counted", "order", "is_later"], kind="stable")
    return in_order.drop_duplicates("launch_id", keep="last")
