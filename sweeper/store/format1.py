"""This adapter opens what format 1 stored, with nothing rewritten on disk.

Its runs recorded what they asked for, but not what counted. So this module works out the record that each would have
written. It also serves where a run's record is lost.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from sweeper import passes
from sweeper.frames import Mask, group_numbers, holds_for, is_among
from sweeper.model import Status
from sweeper.store import imports
from sweeper.store.entries import Stored, is_launched, is_timed, places_of, reads_counters
from sweeper.store.folder import Store
from sweeper.store.record import PointRole, Record, listing, no_points, read_table
from sweeper.store.runs import Run, RunKind

# A point outside the latest run's values is stale if its own run differed in one of these, or in a file.
_KEYS_OF_PROGRAM = ("command", "function", "build", "host_build", "env", "prefix", "stdin")
# These count too, unless the store was merged: each of its parts then answers for its own points.
_KEYS_OF_MEASURING = ("cwd", "inputs", "label", "derive", "where", "capture", "check", "fail_if", "kernels", "geometry")


def record_of(stored: Stored, run: Run) -> tuple[Record, pd.DataFrame]:
    """Return the record that a run would have written, and the entries that it lists."""
    runs = _runs_known_to(stored, run)
    is_earlier = holds_for(stored.entries["run_id"], lambda run_id: run_id <= run.run_id)
    is_of_runs = is_among(stored.entries["run_id"], [other.run_id for other in runs])
    entries = stored.entries[(is_earlier | is_of_runs) & ~stored.entries["is_later"]]
    entries = entries[~entries["is_confirmation"]]

    launches = _current_launches(stored.store, entries[~entries["is_imported"]], runs).assign(stale=False)
    points = no_points()
    campaign_run = next((other for other in reversed(runs) if other.goal), None)
    if campaign_run:
        planned_ids = _planned_ids(stored.store, campaign_run, launches)
        has_other_label = _has_other_label(launches, runs, campaign_run)
        is_unplanned = ~is_among(launches["point_id"], planned_ids)
        is_outdated = is_unplanned & _is_of_changed_campaign(launches, runs, campaign_run)
        launches = launches.assign(stale=is_outdated | has_other_label)
        if campaign_run.budget:
            planned_ids = planned_ids[~is_among(planned_ids, launches.loc[has_other_label, "point_id"])]
        if not planned_ids.empty:
            points = pd.DataFrame({"point_id": planned_ids, "role": PointRole.PLANNED.value, "key": ""})

    counted = pd.concat([launches, imports.imported_under(_label_of_last_import(runs), entries, runs)])
    return Record(run=campaign_run or run, points=points, launches=listing(counted)), counted


def first_stored_by(launches: pd.DataFrame) -> pd.Series:
    """Return the run_id that made each launch. Format 1 stored a launch anew, with the same start, to read it again."""
    run_ids = launches["run_id"].astype(object)
    original = group_numbers(launches, ["point_id", "pass_name", "started"])
    first_run_ids = run_ids.sort_values().groupby(original).transform("first")
    return run_ids.where(launches["is_imported"], first_run_ids)


def _runs_known_to(stored: Stored, run: Run) -> list[Run]:
    """Return the runs of format 1 up to one. If that is the last to decide, the additions after it belong too."""
    runs = [other for other in stored.runs if other.format == 1]
    if any(other.run_id > run.run_id and other.kind.decides for other in stored.runs):
        return [other for other in runs if other.run_id <= run.run_id]
    return runs


def _label_of_last_import(runs: Sequence[Run]) -> str:
    last_import = next((run for run in reversed(runs) if run.kind is RunKind.IMPORT), None)
    return imports.label_given(last_import) if last_import else ""


def _planned_revisions(store: Store, run: Run) -> pd.Series:
    """Return the revision that a run planned for each point_id."""
    plan = read_table(store, run.plan)
    if plan is None:
        return pd.Series([], dtype=object, name="revision")
    return plan.set_index("point_id")["revision"]


def _planned_ids(store: Store, run: Run, launches: pd.DataFrame) -> pd.Series:
    """Return the point_ids that a run was asked for. A search planned as it went, so it has only those launched."""
    point_ids = _planned_revisions(store, run).index
    if run.budget:
        chosen_ids = launches.loc[launches["run_id"] == run.run_id, "point_id"].unique().astype(object)
        point_ids = point_ids.union(chosen_ids)
        point_ids = point_ids[point_ids.isin(launches["point_id"].unique())]
    return pd.Series(point_ids, dtype=str)


# ---- Which launches are current ----


def _current_launches(store: Store, launches: pd.DataFrame, runs: Sequence[Run]) -> pd.DataFrame:
    """Return the latest attempt at each repeat, at the revision and with the options that were last asked for.

    The steps use two further columns. A `place` is a point on a device, and a `series` is one pass at a place.
    """
    if launches.empty:
        return launches
    oldest_first = ["order", "started"]  # runs are compared before times, since machines' clocks differ
    by_machine = _by_machine(launches.sort_values(oldest_first), runs)
    as_planned = [_as_planned(store, measured, their_runs) for measured, their_runs in by_machine]
    launches = pd.concat(as_planned).sort_values(oldest_first)
    launches = _with_latest_key(launches.assign(place=places_of(launches)))
    launches = launches.assign(series=group_numbers(launches, ["place", "profiler", "pass_name"]))
    launches = _with_options_last_asked(launches, runs)

    was_tried_again = launches.duplicated(["series", "options", "repeat"], keep="last") & ~reads_counters(launches)
    launches = launches[~was_tried_again]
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
        run_ids = set(measured["run_id"].unique())
        yield measured, [run for run in runs if run.run_id in run_ids or machine in _machines_of(run)]


def _machines_of(run: Run) -> set[str | None]:
    return {run.arch, *(pass_set.device for pass_set in run.pass_sets)}


def _as_planned(store: Store, launches: pd.DataFrame, runs: Sequence[Run]) -> pd.DataFrame:
    """Return the launches without those at another revision than a later run has planned."""
    last_run_of_plan = {run.plan: run for run in runs if run.plan}
    planning_runs = sorted(last_run_of_plan.values(), key=lambda run: run.run_id)
    plans = [_planned_revisions(store, run).to_frame().assign(run_id=run.run_id) for run in planning_runs]
    if all(plan.empty for plan in plans):
        return launches
    planned = pd.concat(plans)
    wanted = planned[~planned.index.duplicated(keep="last")].reindex(launches["point_id"].astype(object))
    wanted_revision = wanted["revision"].to_numpy(dtype=object)
    revision = launches["revision"].astype(object).to_numpy()
    # A run's own launches always count, since a cluster's node may find a newer program than was planned.
    is_earlier = launches["run_id"].astype(object).to_numpy() < wanted["run_id"].fillna("").to_numpy(dtype=object)
    # A login node planned a revision without the part after the dash, which stands for the nodes' compiler.
    without_compiler = np.array([text.partition("-")[0] for text in revision], dtype=object)
    return launches[~is_earlier | (revision == wanted_revision) | (without_compiler == wanted_revision)]


def _with_latest_key(launches: pd.DataFrame) -> pd.DataFrame:
    """Return the launches whose revision starts with the same key as the last one's at their place."""
    if launches.empty:
        return launches
    key = launches["revision"].astype(object).str.partition(".")[0]
    return launches[key == key.groupby(launches["place"]).transform("last")]


def _with_options_last_asked(launches: pd.DataFrame, runs: Sequence[Run]) -> pd.DataFrame:
    """Return the launches of each series that have the options which a run has asked for most recently."""
    last_to_ask = {}
    for run in runs:
        for pass_name, options in run.options.items():
            last_to_ask[pass_name, options] = run.run_id

    asked_by = []
    for run_id, pass_name, options in zip(launches["run_id"], launches["pass_name"], launches["options"], strict=True):
        # A run whose record is lost asked for its own launches' options.
        asked_by.append(max(run_id, last_to_ask.get((pass_name, options), "")))
    order_of_asking = pd.Series(pd.factorize(np.array(asked_by, dtype=object), sort=True)[0], launches.index)
    return launches[order_of_asking == order_of_asking.groupby(launches["series"]).transform("max")]


def _without_repeats_of_replaced_parts(launches: pd.DataFrame) -> pd.DataFrame:
    """Return the launches without the further repeats of a point whose first repeats another store measured later."""
    series_began = launches["started"].where(launches["repeat"] == 0).groupby(launches["series"]).transform("max")
    return launches[~(is_timed(launches) & (launches["started"] < series_began))]


def _without_outlived_failures(launches: pd.DataFrame, runs: Sequence[Run]) -> pd.DataFrame:
    """Return the launches without failures that the latest run would not try again, where a point has a sound time."""
    wanted_passes = next((run.passes for run in reversed(runs) if run.pass_sets), ())
    if not wanted_passes:
        return launches
    is_ok = launches["status"] == Status.OK
    is_outlived = ~is_ok & holds_for(launches["pass_name"], lambda name: passes.KINDS[name].is_essential)
    for pass_ in wanted_passes:
        is_of_pass = (launches["pass_name"] == pass_.name) & (launches["profiler"] == pass_.profiler)
        is_still_wanted = is_of_pass & (launches["options"] == pass_.options) & (launches["repeat"] < pass_.repeats)
        is_outlived &= ~is_still_wanted

    timed = launches[is_ok & is_timed(launches)]
    point_has_time = is_among(launches["point_id"], timed["point_id"])
    has_time = launches["place"].isin(timed["place"]) | (~is_launched(launches) & point_has_time)
    return launches[~(is_outlived & has_time)]


# ---- Which launches are stale ----


def _has_other_label(launches: pd.DataFrame, runs: Sequence[Run], latest: Run) -> Mask:
    """Return which launches are of a point that was measured, but never under the latest run's label."""
    if latest.merged:
        return np.zeros(len(launches), dtype=bool)
    measured = launches[is_launched(launches)]
    ids_with_other_label = [run.run_id for run in runs if run.goal and run.label != latest.label]
    under_label = measured[~is_among(measured["run_id"], ids_with_other_label)]
    was_measured = is_among(launches["point_id"], measured["point_id"])
    return was_measured & ~is_among(launches["point_id"], under_label["point_id"])


def _is_of_changed_campaign(launches: pd.DataFrame, runs: Sequence[Run], latest: Run) -> Mask:
    """Return which launches are of a point that was measured with other keys or files than the latest run had."""
    keys = _KEYS_OF_PROGRAM if latest.merged else (*_KEYS_OF_PROGRAM, *_KEYS_OF_MEASURING)
    latest_inputs = _keys_and_files(latest, keys)
    changed_ids = []
    for run in runs:
        inputs = _keys_and_files(run, keys)
        if run.config and any(inputs[name] != latest_inputs[name] for name in inputs.keys() & latest_inputs.keys()):
            changed_ids.append(run.run_id)
    return is_among(launches["point_id"], launches.loc[is_among(launches["run_id"], changed_ids), "point_id"])


def _keys_and_files(run: Run, keys: Sequence[str]) -> dict[str, object]:
    """Return the values of some keys in a run's campaign, and the hashes of its program's files."""
    config = run.config or {}
    return {**{key: config.get(key) for key in keys}, **run.machine.get("files", {})}
