"""What `compare` compares: a store, or an earlier run, a device, a profiler or some points within one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from sweeper.analysis.picking import has_value, named_values
from sweeper.analysis.pivot import pivot, ranked_table
from sweeper.analysis.table import RankedTable
from sweeper.errors import SweeperError, did_you_mean
from sweeper.frames import is_among
from sweeper.model import Goal
from sweeper.store.current import Current, current_of, open_current
from sweeper.store.entries import Stored, is_launched, is_timed, places_of
from sweeper.store.folder import Store
from sweeper.store.labelled import under_label
from sweeper.store.layout import column_of
from sweeper.store.runs import Node, Run, RunKind

_SHORTEST_RUN_ID = 8  # characters, so that a label such as 2026 is not taken for one


@dataclass(frozen=True)
class Version:
    """One side of a comparison."""

    label: str
    whole: Current  # by the run that the label chose
    current: Current  # as much of that as the label chose
    rows: pd.DataFrame  # those of it that count, and that have the fixed values
    goal: Goal  # the store's latest, by which both sides are read
    fixed: Sequence[str] = ()  # parameters that the label chose a value of

    def table(self) -> RankedTable:
        parameters = list(self.current.store.layout.parameters)
        return ranked_table(pivot(self.rows, parameters, replace(self.goal, baseline={}), derived=self.current.derived))


def open_version(label: str) -> Version:
    """Open DIR, or DIR@ followed by `previous`, a label, a device, a profiler, a run_id, a revision or name=value."""
    path, _, selector = (label, "", "") if Path(label).exists() or "@" not in label else label.rpartition("@")
    latest = open_current(Store.open(path))
    if selector not in ("current", "previous"):
        labelled = under_label(selector, [latest.stored], latest.stored)
        if labelled:
            return Version(label, labelled, labelled, labelled.live_rows, latest.goal)
    if "=" not in selector:
        current = _chosen_by(selector, latest)
        whole = latest if current.run is latest.run else current_of(latest.stored, current.run)
        return Version(label, whole, current, current.live_rows, latest.goal)

    fixed = named_values(selector)
    parameters = latest.store.layout.parameters
    rows = latest.live_rows
    for name, value in fixed.items():
        if name not in parameters:
            raise SweeperError(f"'{name}' is not a parameter of {path}.{did_you_mean(name, parameters)}")
        rows = rows[has_value(rows[column_of(name)], name, value)]
    return Version(label, latest, latest, rows, latest.goal, list(fixed))


def _chosen_by(selector: str, latest: Current) -> Current:
    stored = latest.stored
    entries = stored.entries
    if selector in ("", "current"):
        return latest
    if selector == "previous":
        return _previous(latest)

    labelled = [
        run for run in stored.runs if run.label == selector and run.kind not in (RunKind.MERGE, RunKind.ADDITION)
    ]
    if labelled:  # imports
        current = current_of(stored, labelled[-1])
        return current.only(current.entries[is_among(current.entries["run_id"], [run.run_id for run in labelled])])
    devices = [device for device in entries["device"].dropna().unique() if selector.lower() in device.lower()]
    devices = [device for device in devices if device.lower() == selector.lower()] or devices
    if len(devices) == 1:
        return _latest_with(latest, lambda counted: counted["device"] == devices[0])
    if selector in entries["profiler"].cat.categories:
        return _latest_with(latest, lambda counted: counted["profiler"] == selector)

    runs = [run for run in stored.runs if run.run_id.startswith(selector) and len(selector) >= _SHORTEST_RUN_ID]
    revisions = [revision for revision in entries["revision"].cat.categories if revision.startswith(selector)]
    if not runs and len(revisions) == 1:  # revisions differ from point to point, so one stands for the run that made it
        made_by = set(entries.loc[(entries["revision"] == revisions[0]) & ~entries["is_later"], "run_id"])
        runs = [run for run in stored.runs if run.run_id in made_by]
    if runs:
        return current_of(stored, stored.run_by_id.get(runs[-1].adds_to or "", runs[-1]))
    known = [
        "previous",
        "current",
        *entries["device"].dropna().unique(),
        *(run.label or run.run_id for run in stored.runs[-5:]),
    ]
    raise SweeperError(
        f"'{selector}' does not name one revision, invocation or device of {stored.store.shown}."
        + did_you_mean(selector, known)
    )


def _earlier_runs(stored: Stored) -> list[Run]:
    """Return the runs that have a record to go back to, the latest first."""
    return [run for run in reversed(stored.runs) if run.kind is not RunKind.ADDITION]


def _latest_with(latest: Current, is_chosen: Callable[[pd.DataFrame], pd.Series]) -> Current:
    """Return the chosen entries of the latest run that counts any."""
    current = latest
    for run in _earlier_runs(latest.stored):
        if is_chosen(current.live_entries).any():
            break
        current = current_of(latest.stored, run)
    return current.only(current.live_entries[is_chosen(current.live_entries)])


def _previous(latest: Current) -> Current:
    """Return, for each point and device, the last results that counted before today's."""
    stored = latest.stored
    place = places_of(stored.entries)
    todays = latest.live_entries[is_launched(latest.live_entries)]
    others = stored.entries[is_launched(stored.entries) & ~is_among(stored.entries["launch_id"], todays["launch_id"])]
    wanted = set(place[others.index]) - set(place[latest.entries.index[latest.entries["stale"]]]).difference(
        place[todays.index]
    )
    parts = []
    newest = None
    for run in _earlier_runs(stored):
        if not wanted:
            break
        current = current_of(stored, run)
        live = current.live_entries
        is_shared = is_among(live["launch_id"], todays["launch_id"]) & (is_timed(live) | ~is_timed(live).any())
        replaced = wanted.intersection(place[live.index]).difference(place[live.index[is_shared]])
        if replaced:
            parts.append(live[place[live.index].isin(replaced)].assign(part=0))
            wanted -= replaced
            newest = newest or current
    if not newest:
        raise SweeperError(
            f"{stored.store.shown} holds one revision only. Give a second folder, or run it again after a change."
        )
    return replace(newest, parts=newest.parts[-1:], entries=pd.concat(parts))


def default_versions(path: str) -> tuple[str, str]:
    devices = open_current(Store.open(path)).live_entries["device"].dropna().unique()
    return (f"{path}@{devices[0]}", f"{path}@{devices[1]}") if len(devices) == 2 else (f"{path}@previous", path)


def _facts(version: Version) -> dict[str, set[str]]:
    launched = version.rows[is_launched(version.rows)]
    store = version.current.store
    records: list[Run | Node] = [*store.runs, *store.nodes()]
    run_ids = set(launched["run_id"].unique())
    devices = set(launched["device"].dropna().unique())
    machines = [r.machine for r in records if r.run_id in run_ids and r.machine.get("device") in devices]
    return {
        "GPU or device": devices,
        "profiler": set(launched["profiler"].unique()),
        "driver": {machine["driver"] for machine in machines if machine.get("driver")},
        "profiler's version": {text for machine in machines for text in machine["profilers"].values() if text},
    }


def differences(a: Version, b: Version) -> list[str]:
    of_b = _facts(b)
    return [
        f"The {what} differs: {', '.join(sorted(of_a))} in A, and {', '.join(sorted(of_b[what]))} in B."
        for what, of_a in _facts(a).items()
        if of_a and of_b[what] and of_a != of_b[what]
    ]
