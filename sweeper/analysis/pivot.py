"""From long rows to the wide table."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sweeper import passes
from sweeper.analysis import baseline, builds, flags, loops, objective, shapes
from sweeper.analysis.activities import activities_of
from sweeper.analysis.calls import is_percentile
from sweeper.analysis.harmonise import harmonise
from sweeper.analysis.measurements import join
from sweeper.analysis.pooling import SUBJECT, pool
from sweeper.analysis.records import KernelRecords, PointRecords
from sweeper.analysis.table import LEADING, SUMMARIES, TRAILING, RankedTable, Table, evaluate, problem_columns
from sweeper.errors import SweeperError
from sweeper.frames import first_of_each, group_numbers, positions_in, without_categories
from sweeper.model import LINE, STALE, TIME_PER_CALL, Goal
from sweeper.profilers.vocabulary import METRICS
from sweeper.space.expression import Expression
from sweeper.store import details
from sweeper.store.current import Current, has_flag, without_flag
from sweeper.store.layout import column_of

_FIRST = ["duration", "wall_time", "achieved_occupancy", "theoretical_occupancy", "limiter", "waves", "registers"]
_FIRST += ["compiled_registers", "static_shared_memory", "dynamic_shared_memory", "spill_bytes"]
_ORDER = {name: at for at, name in enumerate(dict.fromkeys([*_FIRST, *METRICS]))}
_LAUNCHING = passes.names(lambda kind: kind.launches)


def table_of(current: Current, rows: pd.DataFrame | None = None, kinds: Sequence[str] = ()) -> RankedTable:
    """Return the table of what counts and what is stale. `rows` are to be used in place of the stored ones."""
    return ranked_table(_pivot_of(current, current.rows if rows is None else rows, kinds))


def table_by_shape(whole: RankedTable, current: Current, rows: pd.DataFrame, kinds: Sequence[str]) -> RankedTable:
    """Return a table with a row for each grid and block. Its points keep the ranks and flags of the `whole`."""
    table = _pivot_of(current, rows, kinds, by_shape=True)
    point_flags = whole.frame["flags"].groupby(whole.kernels.point).first()
    point_flags = point_flags.map(lambda text: without_flag(text, flags.MIXED_SHAPES), "ignore")
    table = replace(table, frame=table.frame.assign(flags=table.kernels.point.map(point_flags)), points=whole.points)
    ranked = ranked_table(table)
    ranking = replace(whole.ranking, leading_row=ranked.ranking.leading_row)
    return replace(ranked, ranking=ranking, speedups=whole.speedups, whole_per_call=None)


def _pivot_of(current: Current, rows: pd.DataFrame, kinds: Sequence[str], *, by_shape: bool = False) -> Table:
    store = current.store
    programs = details.read(store, "programs") if current.goal.built_with else None
    parameters = list(store.layout.parameters)
    return pivot(rows, parameters, current.goal, kinds, programs, current.derived, by_shape=by_shape)


def ranked_table(table: Table) -> RankedTable:
    per_call = None
    if table.goal.leaves_time_open and table.points.has_unexplained_calls.any():
        per_call = ranked_table(replace(table, goal=table.goal.with_time_as(TIME_PER_CALL)))
    ranking = objective.ranking_of(table)
    return RankedTable(
        **{name: value for name, value in vars(table).items() if name in Table.__dataclass_fields__},
        ranking=ranking,
        spread=objective.spread_of(table),
        speedups=baseline.speedups_of(table, ranking) if table.goal.baseline else None,
        whole_per_call=per_call,
    )


def pivot(
    rows: pd.DataFrame,
    parameters: Sequence[str],
    goal: Goal,
    kinds: Sequence[str] = (),
    programs: pd.DataFrame | None = None,
    derived: pd.DataFrame | None = None,
    *,
    by_shape: bool = False,
) -> Table:
    """With no `kinds`: each point's kernels, or else its process, or else whatever it has.

    `programs` is that side table. `derived` has, by point_id, the derived values that a record holds.
    """
    points, rows = join(_one_unit_each(harmonise(rows)))
    rows = shapes.by_shape(rows) if by_shape else rows.assign(part=0)
    pooled = loops.with_loops(pool(rows))
    subjects, pooled["row"] = _subjects(rows, pooled, len(points), kinds)
    of_rows = points.iloc[subjects["measurement"]].reset_index(drop=True)
    repeats, renamed = _with_process_metrics(pooled, subjects, parameters)
    activities = activities_of(pooled)
    kernels = _kernel_records(subjects, repeats, activities)

    values, units = _metric_columns(repeats, len(subjects))
    frame = pd.concat([of_rows[["point_id", "device", "profiler", "arch"]], subjects["name"], values], axis=1)
    frame["shape"] = _shapes(repeats)
    _add_compiled_registers(frame, kernels, rows, units)
    units = dict(sorted(units.items(), key=lambda item: _place_of(item[0])))
    columns = {name: f"param_{name}" if name in frame or name[0] == "_" else column_of(name) for name in parameters}
    frame = pd.concat([frame, _parameter_columns(of_rows, columns)], axis=1)
    derived_columns = _add_derived_values(frame, columns, goal, derived)
    for name in goal.derived_metrics:
        if _is_reserved(name):
            renamed[name] = f"derived_{name}"
        named = {**renamed, **derived_columns, **columns}
        metric = pd.Series(evaluate(Expression.parse(goal.derive[name]), frame, named, goal))
        if metric.notna().any():
            frame[renamed.get(name, name)] = metric
            units[renamed.get(name, name)] = ""

    keys = (
        frame[list(columns.values())]
        .set_axis(range(len(columns)), axis=1)
        .assign(point=kernels.point, time=-kernels.total)
    )
    order = keys.sort_values(list(keys)).index
    frame = frame.loc[order]
    kernels = kernels.take(order)
    problem = group_numbers(frame, problem_columns(columns, goal)).groupby(kernels.point).first()
    is_stale = pd.Series(points.index.isin(rows.loc[has_flag(rows, STALE) & rows["own"], "measurement"]))
    code, twin = builds.machine_code(rows, programs if goal.built_with else None, len(points))
    records = PointRecords(
        problem=problem.reindex(points.index, fill_value=-1),
        was_launched=points["launched"],
        is_stale=is_stale,
        is_comparable=~is_stale,
        has_unexplained_calls=pd.Series(False, points.index),
        code=code,
        twin=twin,
    )
    table = Table(
        frame, kernels, records, columns, derived_columns, units, renamed, repeats, activities, goal, by_shape
    )
    return flags.judged(table, rows)


def _place_of(metric: str) -> float:
    """Return where a metric's column goes. Percentiles follow the duration."""
    return _ORDER.get(metric, 0.5 if is_percentile(metric) else len(_ORDER))


def _parameter_columns(points: pd.DataFrame, columns: dict[str, str]) -> pd.DataFrame:
    stored = without_categories(points[[*map(column_of, columns)]])
    for name in stored.columns[stored.isna().any()]:  # pandas makes reals of whole numbers beside a null
        if _are_whole(stored[name].dropna()):
            stored[name] = stored[name].astype("Int64")
    return stored.set_axis(list(columns.values()), axis=1)


def _are_whole(values: pd.Series) -> bool:
    return bool(values.dtype.kind == "f" and (values % 1 == 0).all() and not (values.abs() > 2**53).any())


def _add_derived_values(
    frame: pd.DataFrame, parameters: dict[str, str], goal: Goal, recorded: pd.DataFrame | None
) -> dict[str, str]:
    """Add the values that each point was measured with, and return the column of each.

    Where no record has a point, as in format 1, they are worked out from its parameters.
    """
    columns: dict[str, str] = {}
    for name in (name for name in goal.derive if name not in goal.derived_metrics):
        expression = Expression.parse(goal.derive[name])
        values = pd.Series(None, frame.index, dtype=object)
        is_recorded = np.zeros(len(frame), dtype=bool)
        if recorded is not None and len(recorded):
            position = positions_in(frame["point_id"], recorded.index)
            is_recorded = position >= 0
            if name in recorded:
                values = values.mask(is_recorded, recorded[name].to_numpy()[position])
        if not is_recorded.all():
            with contextlib.suppress(SweeperError):  # a parameter of numbers and words is stored as text
                worked_out = pd.Series(evaluate(expression, frame, {**columns, **parameters}, goal), frame.index)
                if _are_whole(worked_out):
                    worked_out = worked_out.astype(bool if expression.is_condition else int)
                values = values.where(is_recorded, worked_out.astype(object))
        if values.notna().any() or values.empty:
            is_taken = name in (*frame, *SUMMARIES) or _is_reserved(name)
            columns[name] = f"derived_{name}" if is_taken else name
            frame[columns[name]] = _with_one_type(values)
    return columns


def _with_one_type(values: pd.Series) -> pd.Series:
    """Return the values as numbers, truth values or text. A stale point may have had a value of another kind."""
    kinds = set(map(type, values.dropna()))
    if str in kinds and len(kinds) > 1:
        return values.map(str, na_action="ignore")
    return (
        values.astype(float) if len(kinds) > 1 or (kinds == {bool} and values.isna().any()) else values.infer_objects()
    )


def _is_reserved(name: str) -> bool:
    return name in (*LEADING, *TRAILING, "point_id") or name.startswith("_")


def _one_unit_each(rows: pd.DataFrame) -> pd.DataFrame:
    """One tool gives a level where another gives a percentage. Such values must not share a column."""
    described = rows[["metric", "unit"]].assign(stale=has_flag(rows, STALE))
    pairs = described.iloc[first_of_each(group_numbers(described, list(described)))].dropna().astype(object)
    pairs = pairs.sort_values(["stale", "unit"], ascending=[True, False]).drop_duplicates(["metric", "unit"])
    for metric, unit, _ in pairs[pairs.duplicated("metric")].itertuples(index=False):
        other = (rows["metric"] == metric) & (rows["unit"] == unit)
        rows = rows.assign(metric=rows["metric"].astype(object).mask(other, f"{metric} [{unit or 'count'}]"))
    return rows.astype({"metric": "category"})


def _subjects(rows: pd.DataFrame, pooled: pd.DataFrame, count: int, kinds: Sequence[str]) -> tuple[pd.DataFrame, Any]:
    """The table's rows, and for each pooled value its row, or -1."""
    subject = group_numbers(pooled, SUBJECT)
    subjects = pooled[SUBJECT].iloc[first_of_each(subject)].reset_index(drop=True)
    if kinds:
        subjects = subjects[subjects["kind"].isin(kinds)]
    else:  # a kernel that was compiled, but that the profiler never saw, is left out
        ran = pooled["pass_name"].isin(_LAUNCHING).groupby(subject).any().reindex(subjects.index)
        kernel, process = subjects["kind"] == "kernel", subjects["kind"] == "process"
        interest = pd.Series(np.select([kernel & ran, kernel, process], [3, 2, 1], 0), subjects.index)
        interest = interest.mask(subjects["kind"] == LINE, 1.5)
        subjects = subjects[
            (interest == interest.groupby(subjects["measurement"]).transform("max")) | (subjects["kind"] == LINE)
        ]
    row = subjects.index.get_indexer(subject)
    if not kinds and subjects["measurement"].nunique() < count:  # a launch that failed has no value
        failed = rows.loc[~rows["measurement"].isin(subjects["measurement"]), SUBJECT].drop_duplicates("measurement")
        subjects = pd.concat([subjects, failed])
    return subjects.reset_index(drop=True), row


def _with_process_metrics(
    pooled: pd.DataFrame, subjects: pd.DataFrame, parameters: Sequence[str]
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Puts a point's wall time and captured numbers on each of its rows. A kernel's own metric keeps its name."""
    of_process = pooled["kind"] == "process"
    own = pooled[(pooled["row"] >= 0) & ~of_process]
    shared = pooled[of_process]
    if (subjects["kind"] != "process").any():
        rows = pd.Series(subjects.index, subjects["measurement"], name="row")
        shared = shared.drop(columns="row").join(rows, on="measurement", how="inner")
    shared = shared[shared["row"] >= 0]
    captured, taken = set(shared["metric"].unique()) - {"duration"}, set(own["metric"].unique())
    renamed = {name: f"captured_{name}" for name in captured if name in taken or _is_reserved(name)}
    is_wall = shared["metric"] == "duration"
    timed = own[own["metric"] == "duration"]
    beside_kernels = subjects.index[(subjects["kind"] == LINE) & subjects["measurement"].isin(timed["measurement"])]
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


def _kernel_records(subjects: pd.DataFrame, repeats: pd.DataFrame, activities: pd.DataFrame) -> KernelRecords:
    rows = subjects.index
    columns = ["row", "kind", "mean", "count", "all_calls", "loop_calls", "total", "time_per_call"]
    timed = repeats.loc[repeats["metric"] == "duration", columns]
    by_row = timed.groupby("row")
    return KernelRecords(
        point=subjects["measurement"],
        kind=subjects["kind"],
        is_wall=pd.Series(rows.isin(timed["row"][timed["kind"] == "process"]), rows),
        total=by_row["total"].mean().reindex(rows),
        calls=by_row["count"].mean().reindex(rows),
        all_calls=by_row["all_calls"].mean().reindex(rows),
        loop_calls=by_row["loop_calls"].mean().reindex(rows),
        time_per_call=by_row["time_per_call"].mean().reindex(rows),
        repeats=by_row.size().reindex(rows).astype("Int64"),
        spread=(by_row["mean"].std() / by_row["mean"].mean()).reindex(rows),
        share=activities[activities["row"] >= 0].set_index("row")["share"].reindex(rows),
    )


def _shapes(repeats: pd.DataFrame) -> pd.Series:
    """By row: as launched, or else as predicted."""
    shaped = repeats.loc[repeats["shape"].notna(), ["row", "shape", "mixed", "pass_name"]]
    launched = shaped["pass_name"].isin(_LAUNCHING)
    by = shaped[launched == launched.groupby(shaped["row"]).transform("any")].groupby("row")
    return by["shape"].first().astype(object).mask(by["mixed"].any() | (by["shape"].nunique() > 1), "mixed")


def _add_compiled_registers(
    frame: pd.DataFrame, kernels: KernelRecords, rows: pd.DataFrame, units: dict[str, str]
) -> None:
    static = rows[(rows["metric"] == "registers") & ~rows["pass_name"].isin(_LAUNCHING)]
    if len(static) and "registers" in frame:
        by_kernel = static.drop_duplicates(["measurement", "name"]).set_index(["measurement", "name"])["mean"]
        compiled = by_kernel.reindex(pd.MultiIndex.from_arrays([kernels.point, frame["name"]])).to_numpy()
        if ((compiled != frame["registers"]) & ~np.isnan(compiled)).any():
            frame["compiled_registers"], units["compiled_registers"] = compiled, ""
