"""From long rows to the wide table."""

import contextlib
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sweeper import passes
from sweeper.analysis import baseline, builds, flags, objective
from sweeper.analysis.activities import activities_of
from sweeper.analysis.calls import is_percentile
from sweeper.analysis.harmonise import harmonise
from sweeper.analysis.measurements import join
from sweeper.analysis.pooling import pool
from sweeper.analysis.table import LEADING, SUMMARIES, TRAILING, Table
from sweeper.errors import SweeperError
from sweeper.frames import group_numbers, without_categories
from sweeper.model import LINE, Goal
from sweeper.profilers.vocabulary import METRICS
from sweeper.space.expression import Expression
from sweeper.store import details
from sweeper.store.folder import Store
from sweeper.store.layout import column_of
from sweeper.store.stored import current_rows, stale_points

_FIRST = ["duration", "wall_time", "achieved_occupancy", "theoretical_occupancy", "limiter", "waves", "registers"]
_FIRST += ["compiled_registers", "static_shared_memory", "dynamic_shared_memory", "spill_bytes"]
_ORDER = {name: at for at, name in enumerate(dict.fromkeys([*_FIRST, *METRICS]))}
_LAUNCHING = passes.names(lambda kind: kind.launches)


def table_of(store: Store, rows: pd.DataFrame | None = None, kinds: Sequence[str] = ()) -> Table:
    """Of a store's current rows, or of these."""
    rows = current_rows(store) if rows is None else rows
    programs = details.read(store, "programs") if store.goal.built_with else None
    return pivot(rows, list(store.layout.parameters), store.goal, kinds, stale_points(store, rows), programs)


def pivot(
    rows: pd.DataFrame,
    parameters: Sequence[str],
    goal: Goal,
    kinds: Sequence[str] = (),
    stale: Collection[str] = (),
    programs: pd.DataFrame | None = None,
    *,
    ranked: bool = True,
) -> Table:
    """With no `kinds`: each measurement's kernels, or else its process, or else whatever it has."""
    measurements, rows = join(_one_unit_each(harmonise(rows)))
    pooled = pool(rows)
    subjects, pooled["row"] = _subjects(rows, pooled, len(measurements), kinds)
    measurements = measurements.iloc[subjects["measurement"]].reset_index(drop=True)
    frame = measurements[["point_id", "device", "profiler", "arch", "_launched"]].assign(
        _measurement=subjects["measurement"], _kind=subjects["kind"], name=subjects["name"]
    )
    repeats, renamed = _with_process_metrics(pooled, frame, parameters)
    values, units = _metric_columns(repeats, len(frame))
    frame = pd.concat([frame, values, _time_columns(repeats, len(frame))], axis=1)
    frame["shape"] = _shapes(repeats)
    _add_compiled_registers(frame, rows, units)
    units = dict(
        sorted(units.items(), key=lambda item: _ORDER.get(item[0], 0.5 if is_percentile(item[0]) else len(_ORDER)))
    )

    columns = {name: f"param_{name}" if name in frame or name[0] == "_" else column_of(name) for name in parameters}
    stored = without_categories(measurements[[*map(column_of, parameters)]])
    for name in stored.columns[stored.isna().any()]:  # pandas makes reals of whole numbers beside a null
        if (
            stored[name].dtype.kind == "f"
            and (stored[name].dropna() % 1 == 0).all()
            and stored[name].abs().max() < 2**53
        ):
            stored[name] = stored[name].astype("Int64")
    frame = pd.concat([frame, stored.set_axis(list(columns.values()), axis=1)], axis=1)
    activities = activities_of(pooled)
    frame["_share"] = activities[activities["row"] >= 0].set_index("row")["share"]
    table = Table(frame, columns, units, repeats, goal, renamed, activities)
    for name in goal.derived_metrics:
        if _is_reserved(name):
            renamed[name] = f"derived_{name}"
        if (derived := pd.Series(table.evaluate(Expression.parse(goal.derive[name]), frame))).notna().any():
            frame[renamed.get(name, name)], units[renamed.get(name, name)] = derived, ""
    _add_derived_values(table)
    order = [*columns.values(), "_measurement", "_total"]
    table.frame = frame.sort_values(order, ascending=[name != "_total" for name in order])
    flags.add(table, rows, stale, builds.add(table, rows, programs))
    if ranked:
        objective.add(table)
        baseline.add(table)
    return table


def _add_derived_values(table: Table) -> None:
    frame, goal = table.frame, table.goal
    for name in (name for name in goal.derive if name not in goal.derived_metrics):
        with contextlib.suppress(SweeperError):  # a parameter of numbers and words is stored as text
            expression = Expression.parse(goal.derive[name])
            values = pd.Series(table.evaluate(expression, frame), frame.index)
            if values.dtype.kind == "f" and (values % 1 == 0).all() and not (values.abs() > 2**53).any():
                values = values.astype(bool if expression.is_condition else int)
            table.derived[name] = f"derived_{name}" if name in (*frame, *SUMMARIES) or _is_reserved(name) else name
            frame[table.derived[name]] = values


def _is_reserved(name: str) -> bool:
    return name in (*LEADING, *TRAILING, "point_id") or name.startswith("_")


def _one_unit_each(rows: pd.DataFrame) -> pd.DataFrame:
    """One tool gives a level where another gives a percentage. Such values must not share a column."""
    pairs = rows[["metric", "unit"]].drop_duplicates().dropna().astype(object).sort_values("unit", ascending=False)
    for metric, unit in pairs[pairs.duplicated("metric")].itertuples(index=False):
        other = (rows["metric"] == metric) & (rows["unit"] == unit)
        rows = rows.assign(metric=rows["metric"].astype(object).mask(other, f"{metric} [{unit or 'count'}]"))
    return rows.astype({"metric": "category"})


def _subjects(rows: pd.DataFrame, pooled: pd.DataFrame, count: int, kinds: Sequence[str]) -> tuple[pd.DataFrame, Any]:
    """The table's rows, and for each pooled value its row, or -1."""
    keys = ["measurement", "kind", "name"]
    subject = group_numbers(pooled, keys)
    found = pooled.loc[~subject.duplicated(), keys].set_index(subject.unique())
    if kinds:
        found = found[found["kind"].isin(kinds)]
    else:  # a kernel that was compiled, but that the profiler never saw, is left out
        ran = pooled["pass_name"].isin(_LAUNCHING).groupby(subject).any().reindex(found.index)
        kernel, process = found["kind"] == "kernel", found["kind"] == "process"
        interest = pd.Series(np.select([kernel & ran, kernel, process], [3, 2, 1], 0), found.index)
        interest = interest.mask(found["kind"] == LINE, 1.5)
        found = found[(interest == interest.groupby(found["measurement"]).transform("max")) | (found["kind"] == LINE)]
    row = found.index.get_indexer(subject)
    if not kinds and found["measurement"].nunique() < count:  # a launch that failed has no value
        failed = rows.loc[~rows["measurement"].isin(found["measurement"]), keys].drop_duplicates("measurement")
        found = pd.concat([found, failed])
    return found.reset_index(drop=True), row


def _with_process_metrics(
    pooled: pd.DataFrame, frame: pd.DataFrame, parameters: Sequence[str]
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Puts a point's wall time and captured numbers on each of its rows. A kernel's own metric keeps its name."""
    of_process = pooled["kind"] == "process"
    own = pooled[(pooled["row"] >= 0) & ~of_process]
    shared = pooled[of_process]
    if (frame["_kind"] != "process").any():
        rows = pd.Series(frame.index, frame["_measurement"], name="row")
        shared = shared.drop(columns="row").join(rows, on="measurement", how="inner")
    shared = shared[shared["row"] >= 0]
    captured, taken = set(shared["metric"].unique()) - {"duration"}, set(own["metric"].unique())
    renamed = {name: f"captured_{name}" for name in captured if name in taken or _is_reserved(name)}
    is_wall = shared["metric"] == "duration"
    timed = own[own["metric"] == "duration"]
    beside_kernels = frame.index[(frame["_kind"] == LINE) & frame["_measurement"].isin(timed["measurement"])]
    has_own_time = shared["row"].isin(timed["row"]) | shared["row"].isin(beside_kernels)
    wall = shared[is_wall & has_own_time] if "wall_time" in (*captured, *parameters) else shared[is_wall]
    names = pd.CategoricalDtype(list(dict.fromkeys([*pooled["metric"].cat.categories, *renamed.values(), "wall_time"])))
    own, shared, wall = (part.astype({"metric": names}) for part in (own, shared[~(is_wall & has_own_time)], wall))
    for name, column in renamed.items():
        shared.loc[shared["metric"] == name, "metric"] = column
    wall.loc[:, "metric"] = "wall_time"
    return pd.concat([own, shared, wall], ignore_index=True), renamed


def _metric_columns(repeats: pd.DataFrame, length: int) -> tuple[pd.DataFrame, dict[str, str]]:
    columns: dict[str, Any] = {}
    units = {}
    row, mean = repeats["row"].to_numpy(), repeats["mean"].to_numpy()
    for metric, at in repeats.groupby("metric", observed=True).indices.items():
        units[metric] = "" if pd.isna(unit := repeats["unit"].iloc[at[0]]) else unit
        if np.isnan(mean[at]).all():
            columns[metric] = np.full(length, None, dtype=object)
            columns[metric][row[at]] = repeats["text"].iloc[at].to_numpy(dtype=object)
        else:
            with np.errstate(invalid="ignore"):
                columns[metric] = np.bincount(row[at], mean[at], length) / np.bincount(row[at], minlength=length)
    return pd.DataFrame(columns, range(length)), units


def _time_columns(repeats: pd.DataFrame, length: int) -> pd.DataFrame:
    timed = repeats.loc[repeats["metric"] == "duration", ["row", "kind", "mean", "count"]]
    by = timed.assign(total=timed["mean"] * timed["count"]).groupby("row")
    times = pd.DataFrame({"_spread": by["mean"].std() / by["mean"].mean(), "_repeats": by.size()})
    times = times.assign(_calls=by["count"].mean(), _total=by["total"].mean()).reindex(range(length))
    return times.astype({"_repeats": "Int64"}).assign(_wall=times.index.isin(timed["row"][timed["kind"] == "process"]))


def _shapes(repeats: pd.DataFrame) -> pd.Series:
    """By row: as launched, or else as predicted."""
    shaped = repeats.loc[repeats["shape"].notna(), ["row", "shape", "mixed", "pass_name"]]
    launched = shaped["pass_name"].isin(_LAUNCHING)
    by = shaped[launched == launched.groupby(shaped["row"]).transform("any")].groupby("row")
    return by["shape"].first().astype(object).mask(by["mixed"].any() | (by["shape"].nunique() > 1), "mixed")


def _add_compiled_registers(frame: pd.DataFrame, rows: pd.DataFrame, units: dict[str, str]) -> None:
    static = rows[(rows["metric"] == "registers") & ~rows["pass_name"].isin(_LAUNCHING)]
    if len(static) and "registers" in frame:
        by_kernel = static.drop_duplicates(["measurement", "name"]).set_index(["measurement", "name"])["mean"]
        compiled = by_kernel.reindex(pd.MultiIndex.from_frame(frame[["_measurement", "name"]])).to_numpy()
        if ((compiled != frame["registers"]) & ~np.isnan(compiled)).any():
            frame["compiled_registers"], units["compiled_registers"] = compiled, ""
