"""Opens what `compare` compares: a store, or an earlier run, a device, a profiler or some points within one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from sweeper.analysis.table.pivot import pivot, ranked_table
from sweeper.analysis.table.point_lookup import has_value, named_values
from sweeper.analysis.table.wide_table import GPU_TIME, WALL_TIME, RankedTable
from sweeper.errors import SweeperError, did_you_mean
from sweeper.frames import is_among
from sweeper.model import NO_PROFILER, Goal, RowKind
from sweeper.profilers.vocabulary.metric_names import BENCH_EVENT_TIME
from sweeper.records import keys
from sweeper.store.counted_rows import Current, current_of, open_current
from sweeper.store.entries import Stored, is_launched, is_timed, places_of
from sweeper.store.folder import Store
from sweeper.store.frame_columns import parameter_column
from sweeper.store.host_devices import model_of
from sweeper.store.labelled_runs import under_label
from sweeper.store.merge_runs import is_emptied_merge
from sweeper.store.runs import Node, Run, RunKind

_CURRENT = "current"
_PREVIOUS = "previous"
_MIN_RUN_ID_CHARACTERS = 8  # so that a label such as 2026 is not taken for the start of a run's id
_MAX_SUGGESTED_RUNS = 5  # the latest ones, which a user most likely means


@dataclass(frozen=True)
class Version:
    """A version is the results that one argument of `compare` names."""

    label: str  # that argument
    whole: Current  # all the results of the run that the label chose
    current: Current  # as many of those as the label chose
    rows: pd.DataFrame  # their long rows that count, and that have the fixed values
    goal: Goal  # the store's latest goal, by which both versions are read
    fixed: Sequence[str] = ()  # the parameters that the label chose a value of

    def table(self) -> RankedTable:
        """Return the version's table. It has no speedups, since the label may have left out the baseline."""
        parameters = list(self.current.store.layout.parameters)
        goal = replace(self.goal, baseline={})
        return ranked_table(pivot(self.rows, parameters, goal, derived=self.current.derived))


def default_versions(path: str) -> tuple[str, str]:
    """Return what to compare in a single store: its two devices if it has two, or else its last two results."""
    devices = open_current(Store.open(path)).live_entries["device"].dropna().unique()
    if len(devices) == 2:
        return f"{path}@{devices[0]}", f"{path}@{devices[1]}"
    return f"{path}@{_PREVIOUS}", path


def open_version(label: str) -> Version:
    """Open DIR, or DIR@ followed by `previous`, a label, a device, a profiler, a run_id, a revision or name=value."""
    path, selector = _split_label(label)
    latest = open_current(Store.open(path))
    if selector not in (_CURRENT, _PREVIOUS):
        labelled = under_label(selector, [latest.stored], latest.stored)
        if labelled:
            return Version(label=label, whole=labelled, current=labelled, rows=labelled.live_rows, goal=latest.goal)

    if "=" in selector:
        fixed = named_values(selector)
        rows = _rows_with_values(latest, fixed, path)
        return Version(label=label, whole=latest, current=latest, rows=rows, goal=latest.goal, fixed=list(fixed))

    chosen = _results_named(selector, latest)
    whole = latest if chosen.run is latest.run else current_of(latest.stored, chosen.run)
    return Version(label=label, whole=whole, current=chosen, rows=chosen.live_rows, goal=latest.goal)


def _split_label(label: str) -> tuple[str, str]:
    """Return the folder in a label, and what follows its @. A folder may have an @ in its own name."""
    if "@" not in label or Path(label).exists():
        return label, ""
    path, _, selector = label.rpartition("@")
    before_user, _, user = path.rpartition("@")
    if before_user and not Path(path).exists() and Path(before_user).exists():  # a host may be called user@name
        return before_user, f"{user}@{selector}"
    return path, selector


def _rows_with_values(latest: Current, values: dict[str, str], path: str) -> pd.DataFrame:
    parameters = latest.store.layout.parameters
    rows = latest.live_rows
    for name, value in values.items():
        if name in parameters:
            rows = rows[has_value(rows[parameter_column(name)], name, value)]
            continue
        is_record = rows["kind"] == RowKind.RECORD
        shapes = rows.loc[is_record, "shape"].unique().tolist()
        keys_by_shape = pd.DataFrame(map(keys.from_stored, shapes), index=shapes, dtype=object)
        if name not in keys_by_shape:
            advice = did_you_mean(name, [*parameters, *keys_by_shape])
            raise SweeperError(f"'{name}' is not a parameter of {path}.{advice}")
        chosen_shapes = keys_by_shape.index[has_value(keys_by_shape[name], name, value)]
        rows = rows[~is_record | is_among(rows["shape"], chosen_shapes)]
    return rows


def _results_named(selector: str, latest: Current) -> Current:
    """Return what a selector names. It is tried as an import's label, a host, a device, a profiler and a run."""
    stored = latest.stored
    if selector in ("", _CURRENT):
        return latest
    if selector == _PREVIOUS:
        return _previous_results(latest)

    imported = _imports_under_label(selector, stored)
    if imported is not None:
        return imported
    device = _device_of_host(selector, stored) or _device_named(selector, stored)
    if device is not None:
        return _latest_results_with(latest, "device", device)
    if selector in stored.entries["profiler"].cat.categories:
        return _latest_results_with(latest, "profiler", selector)
    run = _run_named(selector, stored)
    if run is not None:
        return current_of(stored, run)

    devices = stored.entries["device"].dropna().unique()
    recent_runs = [run.label or run.run_id for run in _runs_with_results(stored)[-_MAX_SUGGESTED_RUNS:]]
    raise SweeperError(
        f"'{selector}' does not name one revision, run or device of {stored.store.shown}."
        + did_you_mean(selector, [_PREVIOUS, _CURRENT, *devices, *recent_runs])
    )


def _imports_under_label(label: str, stored: Stored) -> Current | None:
    """Return the results that runs with this label stored themselves, or None if no run has it."""
    runs = [run for run in stored.runs if run.label == label and run.kind is not RunKind.ADDITION]
    if not runs:
        return None
    results = current_of(stored, runs[-1])
    return results.only(results.entries[is_among(results.entries["run_id"], [run.run_id for run in runs])])


def _device_of_host(host: str, stored: Stored) -> str | None:
    """Return the device that a host has launched on last, or None if there is no such host."""
    run_ids = [run.run_id for run in stored.runs if run.host == host]
    entries = stored.entries
    launches = entries[is_among(entries["run_id"], run_ids) & is_launched(entries)]
    devices = launches.sort_values("order")["device"].dropna()
    return str(devices.iloc[-1]) if len(devices) else None


def _device_named(selector: str, stored: Stored) -> str | None:
    """Return the one device whose name is the selector, or else contains it, in any case."""
    wanted = selector.lower()
    devices: list[str] = list(stored.entries["device"].dropna().unique())
    matching = [device for device in devices if device.lower() == wanted]
    if not matching:
        matching = [device for device in devices if wanted in device.lower()]
    return matching[0] if len(matching) == 1 else None


def _run_named(selector: str, stored: Stored) -> Run | None:
    """Return the latest run whose id starts with the selector, or else the run that made a revision which does."""
    runs = []
    if len(selector) >= _MIN_RUN_ID_CHARACTERS:
        runs = [run for run in _runs_with_results(stored) if run.run_id.startswith(selector)]
    if not runs:
        runs = _runs_that_made_revision(selector, stored)
    if not runs:
        return None
    run = runs[-1]
    if run.adds_to:  # an addition has no record of its own
        return next((other for other in _runs_with_results(stored) if other.run_id == run.adds_to), run)
    return run


def _runs_that_made_revision(prefix: str, stored: Stored) -> list[Run]:
    """Return the runs that launched the one revision with this prefix.

    Revisions differ from point to point, so one stands for the whole run that made it.
    """
    entries = stored.entries
    revisions = [revision for revision in entries["revision"].cat.categories if revision.startswith(prefix)]
    if len(revisions) != 1:
        return []
    run_ids = set(entries.loc[(entries["revision"] == revisions[0]) & ~entries["is_later"], "run_id"])
    return [run for run in stored.runs if run.run_id in run_ids and not run.confirms]


def _runs_with_results(stored: Stored) -> list[Run]:
    """Return the runs, oldest first, without the merges that edits have left with nothing."""
    return [run for run in stored.runs if not is_emptied_merge(run, stored.run_by_id)]


def _runs_with_records(stored: Stored) -> list[Run]:
    """Return the runs that have a record to go back to, the latest first."""
    return [run for run in reversed(_runs_with_results(stored)) if run.kind is not RunKind.ADDITION]


def _latest_results_with(latest: Current, column: str, value: str) -> Current:
    """Return the results with a certain device or profiler, from the latest run that counts any."""
    results = latest
    for run in _runs_with_records(latest.stored):
        if (results.live_entries[column] == value).any():
            break
        results = current_of(latest.stored, run)
    return results.only(results.live_entries[results.live_entries[column] == value])


def _previous_results(latest: Current) -> Current:
    """Return, for each place, the last results that counted before today's. A place is a point on a device."""
    stored = latest.stored
    place = places_of(stored.entries)
    todays = latest.live_entries[is_launched(latest.live_entries)]
    wanted_places = _places_with_earlier_results(latest, todays, place)

    chosen_entries = []
    newest = None  # the results of the latest run that has any of them
    for run in _runs_with_records(stored):
        if not wanted_places:
            break
        results = current_of(stored, run)
        entries = results.live_entries
        places = wanted_places & _places_measured_otherwise(entries, todays, place)
        if not places:
            continue
        chosen_entries.append(entries[place[entries.index].isin(places)].assign(part=0))
        wanted_places -= places
        if newest is None:
            newest = results

    if newest is None:
        raise SweeperError(
            f"{stored.store.shown} holds one revision only. Give a second folder, or run it again after a change."
        )
    return replace(newest, parts=newest.parts[-1:], entries=pd.concat(chosen_entries))


def _places_with_earlier_results(latest: Current, todays: pd.DataFrame, place: pd.Series) -> set[int]:
    """Return the places that have a launch besides today's, except those where today's run has only stale results."""
    entries = latest.stored.entries
    other_launches = entries[is_launched(entries) & ~is_among(entries["launch_id"], todays["launch_id"])]
    stale_places = set(place[latest.entries.index[latest.entries["stale"]]]) - set(place[todays.index])
    return set(place[other_launches.index]) - stale_places


def _places_measured_otherwise(entries: pd.DataFrame, todays: pd.DataFrame, place: pd.Series) -> set[int]:
    """Return the places where a run's entries share no timed launch with today's. If none is timed, any one counts."""
    is_shared = is_among(entries["launch_id"], todays["launch_id"])
    if is_timed(entries).any():
        is_shared &= is_timed(entries)
    return set(place[entries.index]) - set(place[entries.index[is_shared]])


def machine_differences(first: Version, second: Version) -> list[str]:
    """Return a sentence on each way in which two versions were measured with different hardware or tools."""
    facts_b = _machine_facts(second)
    sentences = []
    for subject, values_a in _machine_facts(first).items():
        values_b = facts_b[subject]
        if values_a and values_b and values_a != values_b:
            sentences.append(
                f"The {subject} differs: {', '.join(sorted(values_a))} in A, and {', '.join(sorted(values_b))} in B."
            )
    return sentences


def _machine_facts(version: Version) -> dict[str, set[str]]:
    """Return the devices, tools and drivers that a version's launches used, under the words that messages use."""
    launched = version.rows[is_launched(version.rows)]
    run_ids = set(launched["run_id"].unique())
    devices = set(launched["device"].dropna().unique())
    models = set(map(model_of, devices))
    store = version.current.store
    records: list[Run | Node] = [*store.runs, *store.nodes()]

    drivers = set()
    profiler_versions: set[str] = set()
    for record in records:
        if record.run_id not in run_ids or record.machine.get("device") not in models:
            continue
        if record.machine.get("driver"):
            drivers.add(record.machine["driver"])
        profiler_versions.update(text for text in record.machine["profilers"].values() if text)
    return {
        "GPU or device": devices,
        "profiler": set(launched["profiler"].unique()),
        "driver": drivers,
        "profiler's version": profiler_versions,
        "clock": _clocks_of(launched),
    }


def _clocks_of(launched: pd.DataFrame) -> set[str]:
    """Return the clocks by which the launches that had no profiler were timed."""
    unprofiled = launched[launched["profiler"] == NO_PROFILER]
    timed = set(unprofiled.loc[unprofiled["metric"] == "duration", "launch_id"])
    by_events = set(unprofiled.loc[unprofiled["metric"] == BENCH_EVENT_TIME, "launch_id"])
    return {GPU_TIME if launch_id in by_events else WALL_TIME for launch_id in timed}
