"""What `compare` compares: a store, or a revision, an invocation, a device or some points within one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from sweeper import passes
from sweeper.analysis.picking import has_value, named_values
from sweeper.analysis.pivot import pivot
from sweeper.analysis.table import Table
from sweeper.errors import SweeperError, did_you_mean
from sweeper.store import results
from sweeper.store.folder import Store
from sweeper.store.layout import column_of
from sweeper.store.records import Node, Run
from sweeper.store.stored import current_rows, stale_points


@dataclass(frozen=True)
class Version:
    label: str
    store: Store
    rows: pd.DataFrame
    table: Table
    fixed: Sequence[str] = ()  # parameters that the label chose a value of


def open_version(label: str) -> Version:
    """DIR, or DIR@ followed by `previous`, a label, a device, a profiler, a run_id, a revision or name=value."""
    path, _, selector = (label, "", "") if Path(label).exists() or "@" not in label else label.rpartition("@")
    store = Store.open(path)
    stored = results.read(store)
    rows, until, fixed = current_rows(store, stored), None, named_values(selector) if "=" in selector else {}
    runs = [run.run_id for run in store.runs if selector and run.run_id.startswith(selector)]
    devices = [device for device in rows["device"].dropna().unique() if selector.lower() in device.lower()]
    devices = [device for device in devices if device.lower() == selector.lower()] or devices
    revisions = [revision for revision in stored["revision"].cat.categories if revision.startswith(selector)]
    if fixed:
        for name, value in fixed.items():
            if name not in store.layout.parameters:
                raise SweeperError(
                    f"'{name}' is not a parameter of {path}.{did_you_mean(name, store.layout.parameters)}"
                )
            rows = rows[has_value(rows[column_of(name)], name, value)]
    elif selector == "previous":
        earlier = stored[~_versions(store, stored).isin(_versions(store, rows))]
        rows = current_rows(store, earlier, plan=pd.Series([], dtype=object))
        if rows.empty:
            raise SweeperError(f"{path} holds one revision only. Give a second folder, or run it again after a change.")
    elif selector in ("", "current"):
        pass
    elif labelled := [run.run_id for run in store.runs if run.label == selector]:
        stored = stored[stored["run_id"].isin(labelled)]
        until = labelled[-1]
    elif len(devices) == 1:
        rows = rows[rows["device"] == devices[0]]
    elif selector in rows["profiler"].cat.categories:
        rows = rows[rows["profiler"] == selector]
    elif runs and len(selector) >= 8:
        until = runs[-1]
    elif len(revisions) == 1:  # the revisions of a program differ from point to point, so it stands for its invocation
        until = max(stored.loc[stored["revision"] == revisions[0], "run_id"].unique())
    else:
        known = ["previous", "current", *rows["device"].dropna().unique()]
        known += [run.label or run.run_id for run in store.runs[-5:]]
        raise SweeperError(
            f"'{selector}' does not name one revision, invocation or device of {path}.{did_you_mean(selector, known)}"
        )
    asked = [run for run in store.runs if not until or run.run_id <= until]
    if until:
        rows = current_rows(store, stored[stored["run_id"].isin([run.run_id for run in asked])], asked)
    stale = set() if selector == "previous" else stale_points(store, rows, asked)
    goal = replace(store.goal, baseline={})
    return Version(label, store, rows, pivot(rows, list(store.layout.parameters), goal, (), stale), list(fixed))


def _versions(store: Store, rows: pd.DataFrame) -> pd.MultiIndex:
    labels = rows["run_id"].map({run.run_id: run.label for run in store.runs}).astype(object)
    return pd.MultiIndex.from_arrays([rows["point_id"], rows["revision"], labels])


def default_versions(path: str) -> tuple[str, str]:
    devices = current_rows(Store.open(path))["device"].dropna().unique()
    return (f"{path}@{devices[0]}", f"{path}@{devices[1]}") if len(devices) == 2 else (f"{path}@previous", path)


def differences(a: Version, b: Version) -> list[str]:
    facts = []
    for version in (a, b):
        launched = version.rows[version.rows["pass_name"].isin(passes.names(lambda kind: kind.launches))]
        records: list[Run | Node] = [*version.store.runs, *version.store.nodes()]
        run_ids, devices = set(launched["run_id"].unique()), set(launched["device"].dropna().unique())
        machines = [r.machine for r in records if r.run_id in run_ids and r.machine.get("device") in devices]
        facts.append(
            {
                "GPU or device": devices,
                "profiler": set(launched["profiler"].unique()),
                "driver": {machine["driver"] for machine in machines if machine.get("driver")},
                "profiler's version": {each for machine in machines for each in machine["profilers"].values() if each},
            }
        )
    return [
        f"The {what} differs: {', '.join(sorted(left))} in A, and {', '.join(sorted(facts[1][what]))} in B."
        for what, left in facts[0].items()
        if left and facts[1][what] and left != facts[1][what]
    ]
