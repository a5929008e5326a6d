"""Which stored launches make one run of a point, and what is known of each run's program and machine."""

import json
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sweeper import passes
from sweeper.frames import group_numbers
from sweeper.model import IMPORTED
from sweeper.store import results
from sweeper.store.folder import Store
from sweeper.store.layout import Layout
from sweeper.store.parquet import each_launch_once

FACTS = ("label", "commit", "dirty", "driver", "compiler", "gpu", "host")
_LAUNCH = ["launch_id", "point_id", "revision", "run_id", "started", "device", "profiler", "pass_name", "repeat"]
_TIMED, _LAUNCHING = passes.names(lambda kind: kind.is_timed), passes.names(lambda kind: kind.launches)


def stored_rows(stores: Sequence[Store], layout: Layout) -> pd.DataFrame:
    if len(stores) == 1:
        return results.read(stores[0])
    tables = [results.converted(results.read_table(store), layout) for store in stores]
    rows: pa.Table = each_launch_once(tables).combine_chunks()
    return rows.to_pandas(strings_to_categorical=True)


def _facts(machine: Any) -> dict[str, Any]:
    git, gpus = machine.get("git") or {}, machine.get("gpus") or [{}]
    compilers = "; ".join(filter(None, (machine.get("compilers") or {}).values()))
    found = {"commit": git.get("commit"), "dirty": git.get("dirty"), "driver": machine.get("driver")}
    found |= {"compiler": compilers, "gpu": gpus[0].get("uuid"), "host": machine.get("host")}
    return {name: value for name, value in found.items() if value}


def invocations(stores: Sequence[Store], others: Collection[str]) -> pd.DataFrame:
    """By run_id, in order. `others` have results, but may have lost their records."""
    found: dict[str, dict[str, Any]] = {}
    for store in stores:
        on_nodes = {node.run_id: _facts(node.machine) for node in store.nodes() if node.machine}
        for run in store.runs:
            facts = {"label": run.label or None, **_facts(run.machine), **on_nodes.get(run.run_id, {})}
            found.setdefault(run.run_id, facts)
    found |= {run_id: {} for run_id in others if run_id not in found}
    order = sorted(found) if len(stores) == 1 else list(found)
    return pd.DataFrame([[found[run_id].get(name) for name in FACTS] for run_id in order], order, FACTS, dtype=object)


def _parts(stores: Sequence[Store]) -> dict[str, str]:
    """By run_id: the same for invocations that may each have measured a part of one sweep."""
    runs = [run for store in stores for run in store.runs if run.plan and not run.label]
    return {run.run_id: "shards" if (run.config or {}).get("shard") else str(run.plan) for run in runs}


def occasions(stores: Sequence[Store], runs: pd.DataFrame, invoked: pd.DataFrame) -> np.ndarray:
    """For each run, an invocation that stands for all which make up the same sweep.

    Those are the ones with its label or, with no label, its other shards and resumptions. A point that comes again
    begins another occasion.
    """
    runs = runs.assign(label=pd.factorize(invoked["label"])[0][runs["order"]])
    runs["again"] = runs.groupby(group_numbers(runs, ["point_id", "device", "label"])).cumcount()
    first, joined = runs.groupby(["label", "again"])["order"].transform("min"), np.arange(len(invoked))
    if parts := _parts(stores):
        places, later, seen = group_numbers(runs, ["point_id", "device"]).to_numpy(), -1, set[int]()
        for order, at in sorted(runs.groupby("order").indices.items(), reverse=True):
            own, part = set(places[at].tolist()), parts.get(invoked.index[order])
            if seen and part and part == parts.get(invoked.index[later]) and seen.isdisjoint(own):
                joined[order], seen = later, seen | own
            else:
                later, seen = order, own
    return np.asarray(np.where(runs["label"] < 0, joined[runs["order"]], first))


def warm_ups(rows: pd.DataFrame, count: int) -> list[dict[str, int]]:
    """For each of `count` runs, the keys that decide which launches and calls its times leave out."""
    timed, codes = rows["pass_name"].isin(_TIMED).to_numpy(), np.full(count, -1)
    codes[rows["run"].to_numpy()[timed]] = rows["options"].cat.codes.to_numpy()[timed]
    options = [json.loads(each if each.startswith("{") else "{}") for each in rows["options"].cat.categories]
    known = [{"warmup": each.get("warmup", 0), "calls.warmup": each.get("warmup_calls", 0)} for each in options]
    known.append({})
    return [known[code] for code in codes.tolist()]


def in_runs(rows: pd.DataFrame, invoked: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each run of a point on a device, oldest first; and the rows, with that `run`.

    An invocation that takes a point's first repeat begins a run. One that only adds repeats or metrics carries it on.
    """
    rows = rows[rows["pass_name"].isin(_LAUNCHING) | ~rows["status"].isin(["ok", "invalid"])]
    launch = rows["launch_id"].cat.codes.to_numpy()
    launches = rows.loc[~pd.Series(launch).duplicated().to_numpy(), _LAUNCH]
    launches["order"] = invoked.index.get_indexer(launches["run_id"].cat.categories)[launches["run_id"].cat.codes]
    launches = launches.sort_values(["order", "started"])
    is_live = (launches["revision"] != IMPORTED).to_numpy()

    # A launch whose output was read again is stored twice, with one start. It belongs to the run that made it.
    again = group_numbers(launches, ["point_id", "pass_name", "started"])
    if again[is_live].duplicated().any():
        launches["order"] = launches["order"].mask(is_live, launches["order"].groupby(again).transform("min"))
        launches = launches[~(again.duplicated(keep="last") & is_live)].sort_values("order", kind="stable")
        is_live = (launches["revision"] != IMPORTED).to_numpy()

    launches["label"] = pd.factorize(invoked["label"])[0][launches["order"]]
    launches["place"] = group_numbers(launches, ["point_id", "device", "revision", "label"])
    is_first = launches["pass_name"].isin(_TIMED) & (launches["repeat"] == 0)
    begins = launches["order"].where(is_first | ~is_live | ~launches["pass_name"].isin(_LAUNCHING))
    if begins.isna().any():
        begins = begins.groupby(group_numbers(launches, ["place", "order"])).transform("max")
        begins = begins.groupby(launches["place"]).ffill().fillna(launches["order"])
    launches["order"] = begins.astype(int)
    launches = launches.sort_values("order", kind="stable") if not begins.is_monotonic_increasing else launches
    launches["run"] = group_numbers(launches, ["place", "order"])
    retried = launches.duplicated(["run", "profiler", "pass_name", "repeat"], keep="last")
    launches = launches[~(retried & launches["pass_name"].isin(_TIMED) & (launches["revision"] != IMPORTED))]

    run_of = np.full(launch.max(initial=0) + 1, -1)
    run_of[launches["launch_id"].cat.codes] = launches["run"]
    runs = launches.drop_duplicates("run").set_index("run")[["point_id", "revision", "device", "order"]].sort_index()
    return runs, rows.assign(run=run_of[launch])[run_of[launch] >= 0]
