"""Opens what format 1 stored, with nothing rewritten on disk.

Its runs recorded what they asked for, but not what counted. So this module works out the record that each would have
written. It also serves where a run's record is lost.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from sweeper import passes
from sweeper.frames import group_numbers, holds_for, is_among, positions_in
from sweeper.store import imports
from sweeper.store.entries import Stored, is_launched, is_timed, places_of, reads_counters
from sweeper.store.folder import Store
from sweeper.store.record import Record, Role, listing, no_points, read_table
from sweeper.store.runs import Run, RunKind

# A point outside the latest run's values is stale if its own run differed in one of these, or in a file.
_KEYS_OF_PROGRAM = ("command", "function", "build", "host_build", "env", "prefix", "stdin")
# These count too, unless the store was merged: each of its parts then answers for its own points.
_KEYS_OF_MEASURING = ("cwd", "inputs", "label", "derive", "where", "capture", "check", "fail_if", "kernels", "geometry")


def record_of(stored: Stored, run: Run) -> tuple[Record, pd.DataFrame]:
    """Return the record that a run would have written, and the entries that it lists."""
    is_latest = not any(other.run_id > run.run_id and other.kind.decides for other in stored.runs)
    runs = [other for other in stored.runs if other.format == 1 and (is_latest or other.run_id <= run.run_id)]
    is_earlier = holds_for(stored.entries["run_id"], lambda run_id: run_id <= run.run_id)
    entries = stored.entries[(is_earlier | is_among(stored.entries["run_id"], [r.run_id for r in runs]))]
    entries = entries[~entries["is_later"]]

    campaign_run = next((other for other in reversed(runs) if other.goal), None)
    launches = _current_launches(stored.store, entries[~entries["is_imported"]], runs)
    planned = _planned(stored.store, campaign_run, launches)
    has_other_label = _has_other_label(launches, runs, campaign_run)
    launches = launches.assign(stale=_is_stale(launches, runs, campaign_run, planned) | has_other_label)
    if campaign_run and campaign_run.budget:
        planned = planned[~is_among(planned, launches.loc[has_other_label, "point_id"])]

    last_import = next((other for other in reversed(runs) if other.kind is RunKind.IMPORT), None)
    imported = imports.imported_under(imports.label_given(last_import) if last_import else "", entries, runs)
    counted = pd.concat([launches, imported])
    points = (
        no_points() if planned.empty else pd.DataFrame({"point_id": planned, "role": Role.PLANNED.value, "key": ""})
    )
    return Record(campaign_run or run, points, listing(counted)), counted


def first_stored_by(launches: pd.DataFrame) -> pd.Series:
    """Return the run_id that made each launch. Format 1 stored a launch anew, with the same start, to read it again."""
    run_ids = launches["run_id"].astype(object)
    copies = group_numbers(launches, ["point_id", "pass_name", "started"])
    return run_ids.where(launches["is_imported"], run_ids.sort_values().groupby(copies).transform("first"))


def planned_revisions(store: Store, run: Run) -> pd.Series:
    """Return the revision that a run planned for each point_id."""
    plan = read_table(store, run.plan) if run.plan else None
    if plan is None:
        return pd.Series([], dtype=object, name="revision")
    return plan.set_index("point_id")["revision"]


def _planned(store: Store, run: Run | None, launches: pd.DataFrame) -> pd.Series:
    if not run:
        return pd.Series([], dtype=str)
    point_ids = planned_revisions(store, run).index
    if run.budget:  # a search planned as it went
        chosen = launches.loc[launches["run_id"] == run.run_id, "point_id"].unique().astype(object)
        point_ids = point_ids.union(chosen)
        point_ids = point_ids[point_ids.isin(launches["point_id"].unique())]
    return pd.Series(point_ids, dtype=str)


def _current_launches(store: Store, launches: pd.DataFrame, runs: Sequence[Run]) -> pd.DataFrame:
    """Return the latest attempt at each repeat, at the revision and with the options that were last asked for."""
    if launches.empty:
        return launches
    # Runs are compared before times, since machines' clocks differ.
    launches = launches.sort_values(["order", "started"])
    by_machine = [_as_planned(store, measured, askers) for measured, askers in _by_machine(launches, runs)]
    launches = pd.concat(by_machine).sort_values(["order", "started"])
    launches = launches.assign(place=places_of(launches))

    key = launches["revision"].astype(object).str.partition(".")[0] if len(launches) else launches["revision"]
    launches = launches[key == key.groupby(launches["place"]).transform("last")]
    launches = _with_options_last_asked(launches, runs)
    is_superseded = launches.duplicated(["series", "options", "repeat"], keep="last") & ~reads_counters(launches)
    launches = launches[~is_superseded]
    if any(run.merged for run in runs):
        launches = _without_repeats_of_replaced_parts(launches)
    return _without_outlived_failures(launches, runs).drop(columns=["place", "series"])


def _by_machine(launches: pd.DataFrame, runs: Sequence[Run]) -> Iterator[tuple[pd.DataFrame, Sequence[Run]]]:
    """Yield launches, and the runs that can outdate them. Merged machines each have their own build of a program."""
    if not any(run.merged for run in runs):
        yield launches, runs
        return
    machines = launches["device"].astype(object).fillna(launches["arch"].astype(object))
    for machine, measured in launches.groupby(machines, dropna=False):
        measured_there = set(measured["run_id"].unique())
        yield measured, [run for run in runs if run.run_id in measured_there or machine in _machines_of(run)]


def _machines_of(run: Run) -> set[str | None]:
    return {run.arch, *(pass_set.device for pass_set in run.pass_sets)}


def _as_planned(store: Store, launches: pd.DataFrame, runs: Sequence[Run]) -> pd.DataFrame:
    """Return the launches without those at another revision than a later run has planned."""
    last_with_plan = sorted({run.plan: run for run in runs if run.plan}.values(), key=lambda run: run.run_id)
    plans = [planned_revisions(store, run).to_frame().assign(run_id=run.run_id) for run in last_with_plan]
    if not any(map(len, plans)):
        return launches
    planned = pd.concat(plans)
    planned = planned[~planned.index.duplicated(keep="last")]
    wanted = planned.reindex(launches["point_id"].astype(object))
    revision = launches["revision"].astype(object).to_numpy()
    # A run's own launches always count, since a cluster's node may find a newer program than was planned.
    is_earlier = launches["run_id"].astype(object).to_numpy() < wanted["run_id"].fillna("").to_numpy(dtype=object)
    # A login node planned a revision without the part after the dash, which stands for the nodes' compiler.
    without_compiler = np.array([text.partition("-")[0] for text in revision], dtype=object)
    wanted_revision = wanted["revision"].to_numpy(dtype=object)
    return launches[~is_earlier | (revision == wanted_revision) | (without_compiler == wanted_revision)]


def _with_options_last_asked(launches: pd.DataFrame, runs: Sequence[Run]) -> pd.DataFrame:
    last_asked = {pair: run.run_id for run in runs for pair in run.options.items()}
    # A run whose record is lost asked for its own launches' options.
    asked = [
        max(run_id, last_asked.get((pass_name, options), ""))
        for run_id, pass_name, options in zip(
            launches["run_id"], launches["pass_name"], launches["options"], strict=True
        )
    ]
    turn = pd.Series(pd.factorize(np.array(asked, dtype=object), sort=True)[0], launches.index)
    launches = launches.assign(series=group_numbers(launches, ["place", "profiler", "pass_name"]))
    return launches[turn == turn.groupby(launches["series"]).transform("max")]


def _without_repeats_of_replaced_parts(launches: pd.DataFrame) -> pd.DataFrame:
    """Return the launches without the further repeats of a point whose first repeats another store measured later."""
    began = launches["started"].where(launches["repeat"] == 0).groupby(launches["series"]).transform("max")
    return launches[~(is_timed(launches) & (launches["started"] < began))]


def _without_outlived_failures(launches: pd.DataFrame, runs: Sequence[Run]) -> pd.DataFrame:
    """Return the launches without failures that the latest run would not try again, where a point has a sound time."""
    wanted_passes = next((run.passes for run in reversed(runs) if run.pass_sets), ())
    if not wanted_passes:
        return launches
    is_outlived = (launches["status"] != "ok") & holds_for(
        launches["pass_name"], lambda n: passes.KINDS[n].is_essential
    )
    for pass_ in wanted_passes:
        is_of_pass = (launches["pass_name"] == pass_.name) & (launches["profiler"] == pass_.profiler)
        is_outlived &= ~(is_of_pass & (launches["options"] == pass_.options) & (launches["repeat"] < pass_.repeats))
    timed = launches[(launches["status"] == "ok") & is_timed(launches)]
    point_has_time = is_among(launches["point_id"], timed["point_id"])
    has_time = launches["place"].isin(timed["place"]) | (~is_launched(launches) & point_has_time)
    return launches[~(is_outlived & has_time)]


def _has_other_label(launches: pd.DataFrame, runs: Sequence[Run], latest: Run | None) -> np.ndarray:
    """Return which launches are of a point that was measured, but never under the latest run's label."""
    if not latest or latest.merged:
        return np.zeros(len(launches), dtype=bool)
    measured = launches[is_launched(launches)]
    others = [run.run_id for run in runs if run.goal and run.label != latest.label]
    has_label = is_among(launches["point_id"], measured.loc[~is_among(measured["run_id"], others), "point_id"])
    return np.asarray(is_among(launches["point_id"], measured["point_id"]) & ~has_label)


def _is_stale(launches: pd.DataFrame, runs: Sequence[Run], latest: Run | None, planned: pd.Series) -> np.ndarray:
    if not latest:
        return np.zeros(len(launches), dtype=bool)
    keys = _KEYS_OF_PROGRAM if latest.merged else (*_KEYS_OF_PROGRAM, *_KEYS_OF_MEASURING)

    def campaign_of(run: Run) -> dict[str, object]:
        return {**{key: (run.config or {}).get(key) for key in keys}, **run.machine.get("files", {})}

    today = campaign_of(latest)
    changed = [
        run.run_id
        for run in runs
        if run.config and any(today.get(name, value) != value for name, value in campaign_of(run).items())
    ]
    of_changed_run = is_among(launches["point_id"], launches.loc[is_among(launches["run_id"], changed), "point_id"])
    return np.asarray(of_changed_run & (positions_in(launches["point_id"], planned) < 0))
