"""This module lists the runs of some stores with what is known of each, and says which of them make up one sweep."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sweeper.frames import group_numbers
from sweeper.store.folder import Store
from sweeper.store.host_order import times_at_home

FACTS = ("label", "commit", "dirty", "driver", "compiler", "gpu", "host")


def runs_in(stores: Sequence[Store], run_ids_with_results: Collection[str]) -> pd.DataFrame:
    """Return the FACTS of each run, by run_id and oldest first. A run that has lost its record has no facts."""
    facts_by_run: dict[str, dict[str, Any]] = {}
    times: dict[str, str] = {}
    for store in stores:
        times |= times_at_home(store.runs)
        on_nodes = {node.run_id: _machine_facts(node.machine) for node in store.nodes() if node.machine}
        for run in sorted(store.runs, key=lambda run: times[run.run_id]):
            # What a cluster's node saw counts for more than what the machine that submitted the run saw.
            facts = {"label": run.label or None, **_machine_facts(run.machine), **on_nodes.get(run.run_id, {})}
            if run.host:
                facts["host"] = run.host
            facts_by_run.setdefault(run.run_id, facts)
    for run_id in run_ids_with_results:
        facts_by_run.setdefault(run_id, {})

    # A run_id begins with its time. Several stores keep the order in which the user gave them.
    run_ids = list(facts_by_run)
    if len(stores) == 1:
        run_ids.sort(key=lambda run_id: times.get(run_id, run_id))
    cells = [[facts_by_run[run_id].get(name) for name in FACTS] for run_id in run_ids]
    return pd.DataFrame(cells, run_ids, FACTS, dtype=object)


def _machine_facts(machine: Any) -> dict[str, Any]:
    """Return those of the FACTS that the record of a machine has."""
    git = machine.get("git") or {}
    gpus = machine.get("gpus") or [{}]
    compilers = machine.get("compilers") or {}
    facts = {
        "commit": git.get("commit"),
        "dirty": git.get("dirty"),
        "driver": machine.get("driver"),
        "compiler": "; ".join(filter(None, compilers.values())),
        "gpu": gpus[0].get("uuid"),
        "host": machine.get("host"),
    }
    return {name: value for name, value in facts.items() if value}


def label_numbers(runs: pd.DataFrame, positions: pd.Series) -> np.ndarray:
    """Return a number for the label of the run at each position, or -1 where it has none."""
    numbers, _ = pd.factorize(runs["label"])
    return np.asarray(numbers[positions])


def occasions(stores: Sequence[Store], visits: pd.DataFrame, runs: pd.DataFrame) -> np.ndarray:
    """Return each visit's occasion, which is the position of a run that stands for all those of one sweep.

    Those are the runs with its label or, with no label, its other shards and resumptions. A point that comes again
    begins another occasion.
    """
    visits = visits.assign(label=label_numbers(runs, visits["order"]))
    same_point = group_numbers(visits, ["point_id", "device", "label"])
    visits["times_before"] = visits.groupby(same_point).cumcount()
    first_with_label = visits.groupby(["label", "times_before"])["order"].transform("min")
    last_of_sweep = _last_runs_of_sweeps(_sweep_keys(stores), visits, runs)[visits["order"]]
    return np.asarray(np.where(visits["label"] < 0, last_of_sweep, first_with_label))


def _sweep_keys(stores: Sequence[Store]) -> dict[str, str]:
    """Return, by run_id, a key that unlabelled runs share if each may have measured a part of one sweep."""
    keys = {}
    for store in stores:
        for run in store.runs:
            if run.plan and run.config and not run.label:
                keys[run.run_id] = "shards" if run.config.get("shard") else str(run.plan)
    return keys


def _last_runs_of_sweeps(sweep_keys: dict[str, str], visits: pd.DataFrame, runs: pd.DataFrame) -> np.ndarray:
    """Return, for each run, the position of the last that follows on from it with other points of the same sweep."""
    last_runs = np.arange(len(runs))
    if not sweep_keys:
        return last_runs

    point_numbers = group_numbers(visits, ["point_id", "device"]).to_numpy()
    # Going back in time, these describe the sweep that is being gathered.
    last_run = -1
    key_of_sweep = None
    points_of_sweep: set[int] = set()
    for position, measured in sorted(visits.groupby("order").indices.items(), reverse=True):
        points = set(point_numbers[measured].tolist())
        key = sweep_keys.get(runs.index[position])
        if key and key == key_of_sweep and points_of_sweep.isdisjoint(points):
            last_runs[position] = last_run
            points_of_sweep |= points
        else:
            last_run = position
            key_of_sweep = key
            points_of_sweep = points
    return last_runs
