"""Makes the wide table from a store's long rows. `pivot` lists the steps, and the modules beside it carry them out."""

import re
from collections.abc import Sequence
from dataclasses import fields, replace

import pandas as pd

from sweeper.analysis.flags import call_loops, identical_builds
from sweeper.analysis.flags.judging import with_statuses_and_flags
from sweeper.analysis.ranking import baseline, objective
from sweeper.analysis.table import (
    captured_metrics,
    compiled_kernels,
    metric_columns,
    parameter_columns,
    partial_traces,
    race_repeats,
    shapes,
)
from sweeper.analysis.table.imported_names import with_one_spelling
from sweeper.analysis.table.measurements import group_into_measurements
from sweeper.analysis.table.passed_checks import passed_checks
from sweeper.analysis.table.pooling import pool
from sweeper.analysis.table.record_points import NO_RECORD, with_record_points
from sweeper.analysis.table.records import KernelRecords, PointRecords
from sweeper.analysis.table.subjects import choose_subjects, values_by_row
from sweeper.analysis.table.time_shares import activities_of
from sweeper.analysis.table.wide_table import RankedTable, Table, problem_columns
from sweeper.frames import group_numbers
from sweeper.model import TIME_PER_CALL, Flag, Goal, RowKind
from sweeper.store import details
from sweeper.store.counted_rows import Current, has_flag, without_flag
from sweeper.store.entries import is_of_static_function


def table_of(
    current: Current, rows: pd.DataFrame | None = None, kinds: Sequence[str] = (), kernel: re.Pattern[str] | None = None
) -> RankedTable:
    """Return the table of the results that count and of the stale ones. Any `rows` replace the stored rows."""
    if rows is None:
        rows = current.rows
    return ranked_table(_pivot_of(current, rows, kinds, kernel))


def table_by_shape(
    whole: RankedTable,
    current: Current,
    rows: pd.DataFrame,
    kinds: Sequence[str],
    kernel: re.Pattern[str] | None = None,
) -> RankedTable:
    """Return a table with a row for each grid and block. Its points keep the ranks and flags of the `whole`."""
    table = _pivot_of(current, rows, kinds, kernel, by_shape=True)
    flags_by_point = whole.frame["flags"].groupby(whole.kernels.point).first()
    flags_by_point = flags_by_point.map(lambda flags: without_flag(flags, Flag.MIXED_SHAPES), na_action="ignore")
    frame = table.frame.assign(flags=table.kernels.point.map(flags_by_point))

    ranked = ranked_table(replace(table, frame=frame, points=whole.points))
    ranking = replace(whole.ranking, leading_row=ranked.ranking.leading_row)  # the rows are numbered anew
    return replace(ranked, ranking=ranking, speedups=whole.speedups, whole_per_call=None)


def _pivot_of(
    current: Current,
    rows: pd.DataFrame,
    kinds: Sequence[str],
    kernel: re.Pattern[str] | None,
    *,
    by_shape: bool = False,
) -> Table:
    store = current.store
    has_code = bool(current.goal.built_with) or is_of_static_function(rows).any()
    return pivot(
        rows,
        parameters=list(store.layout.parameters),
        goal=current.goal,
        kinds=kinds,
        programs=details.read(store, "programs") if has_code else None,
        derived=current.derived,
        by_shape=by_shape,
        kernel=kernel,
    )


def ranked_table(table: Table) -> RankedTable:
    """Return the table with its points ranked, and ranked again by time per call if the goal leaves that open."""
    per_call = None
    if table.goal.leaves_time_open and table.points.has_unexplained_calls.any():
        per_call = ranked_table(replace(table, goal=table.goal.with_time_as(TIME_PER_CALL)))
    ranking = objective.ranking_of(table)
    return RankedTable(
        **{field.name: getattr(table, field.name) for field in fields(Table)},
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
    kernel: re.Pattern[str] | None = None,
) -> Table:
    """Return the wide table of some long rows, with its statuses and flags but no ranks.

    `kinds` are the kinds of row to show. With none, a point shows its kernels, or else whatever it has.
    `programs` is the side table of that name. `derived` has, by point_id, the derived values that a run recorded.
    `kernel` finds the names of compiled kernels that are wanted although they are not known to have run.
    """
    rows, race_rows = race_repeats.split(rows, goal)
    race = None
    if race_rows is not None:
        race = pivot(race_rows, parameters, replace(goal, race_repeats=None), derived=derived)

    # Reduce the long rows to one value for each row of the table, metric and repeat.
    rows = metric_columns.with_units_apart(captured_metrics.with_captures_marked(with_one_spelling(rows)))
    points, all_rows = group_into_measurements(rows)
    by_record = with_record_points(points, all_rows, parameters, goal)
    points = by_record.points
    all_rows = by_record.rows
    parameters = [*parameters, *by_record.keys]
    rows = partial_traces.without_needless_times(all_rows)
    rows = shapes.by_shape(rows) if by_shape else rows.assign(part=0)
    shown_rows = rows if kinds else compiled_kernels.without_idle_kernels(rows, goal, kernel)
    pooled = call_loops.with_loops(pool(shown_rows))
    subjects, row_of_value = choose_subjects(shown_rows, pooled, len(points), kinds)
    pooled["row"] = row_of_value
    repeats, column_of_metric = values_by_row(pooled, subjects, parameters, goal)
    activities = activities_of(pooled)
    kernels = _kernel_records(subjects, repeats, activities, record_points=points.index[points["record"] != NO_RECORD])

    # Make the columns. Each step may need the names or the values of those before it.
    point_of_row = points.iloc[subjects["measurement"]].reset_index(drop=True)
    labels = point_of_row[["point_id", "device", "profiler", "arch"]].assign(name=subjects["name"])
    frame, units = metric_columns.with_metrics(labels, repeats, rows, kernels.point)
    frame, parameter_names = parameter_columns.with_parameters(frame, point_of_row, parameters)
    frame, derived_names = parameter_columns.with_derived_values(frame, parameter_names, goal, derived)
    users_metrics = captured_metrics.columns_by_users_name(column_of_metric)
    inputs = {**users_metrics, **derived_names, **parameter_names}
    frame, derived_metrics = metric_columns.with_derived_metrics(frame, units, inputs, goal)
    units |= {column: "" for column in derived_metrics.values() if column in frame}

    order = _row_order(frame[list(parameter_names.values())], kernels)
    frame = frame.loc[order]
    kernels = kernels.take(order)
    problem = group_numbers(frame, problem_columns(parameter_names, goal)).groupby(kernels.point).first()
    table = Table(
        frame=frame,
        kernels=kernels,
        points=_point_records(points, problem, rows, goal, programs),
        parameters=parameter_names,
        record_keys=by_record.keys,
        derived=derived_names,
        units=units,
        headings=parameter_columns.headings_of(parameter_names, derived_names, units),
        users_metrics=users_metrics | derived_metrics,
        repeats=repeats,
        activities=activities,
        goal=goal,
        is_by_shape=by_shape,
        race=race,
    )
    return with_statuses_and_flags(table, all_rows)


def _row_order(parameters: pd.DataFrame, kernels: KernelRecords) -> pd.Index:
    """Return the rows in the order of their parameters, with each point's longest kernel first."""
    keys = parameters.assign(point=kernels.point, time=-kernels.total)
    return keys.sort_values(list(keys)).index


def _kernel_records(
    subjects: pd.DataFrame, repeats: pd.DataFrame, activities: pd.DataFrame, record_points: pd.Index
) -> KernelRecords:
    """Return each row's calls and times, averaged over its repeats."""
    rows = subjects.index
    columns = ["row", "kind", "mean", "count", "all_calls", "loop_calls", "total", "time_per_call"]
    durations = repeats.loc[repeats["metric"] == "duration", columns]
    wall_timed_rows = durations["row"][durations["kind"] == RowKind.PROCESS]
    by_row = durations.groupby("row")
    of_records = repeats[repeats["measurement"].isin(record_points)]  # which have no duration
    repeats_of_records = of_records.groupby("row")["repeat"].nunique()
    return KernelRecords(
        point=subjects["measurement"],
        kind=subjects["kind"],
        is_wall=pd.Series(rows.isin(wall_timed_rows), rows),
        total=by_row["total"].mean().reindex(rows),
        calls=by_row["count"].mean().reindex(rows),
        all_calls=by_row["all_calls"].mean().reindex(rows),
        loop_calls=by_row["loop_calls"].mean().reindex(rows),
        time_per_call=by_row["time_per_call"].mean().reindex(rows),
        repeats=by_row.size().reindex(rows).fillna(repeats_of_records).astype("Int64"),
        spread=(by_row["mean"].std() / by_row["mean"].mean()).reindex(rows),
        share=activities[activities["row"] >= 0].set_index("row")["share"].reindex(rows),
    )


def _point_records(
    points: pd.DataFrame, problem: pd.Series, rows: pd.DataFrame, goal: Goal, programs: pd.DataFrame | None
) -> PointRecords:
    """Return what is known of each point before it is judged, which settles the rest."""
    stale_points = rows.loc[has_flag(rows, Flag.STALE) & rows["by_lead_profiler"], "measurement"]
    is_stale = pd.Series(points.index.isin(stale_points))
    code, twin = identical_builds.machine_code(rows, programs, len(points))
    return PointRecords(
        problem=problem.reindex(points.index, fill_value=-1),
        record=points["record"],
        may_win=points["may_win"],
        was_launched=points["launched"],
        is_stale=is_stale,
        is_comparable=~is_stale,
        has_unexplained_calls=pd.Series(False, points.index),
        code=code,
        compiled_from=identical_builds.compiled_from(rows, programs, len(points)),
        twin=twin,
        passed=passed_checks(rows, goal, points.index),
    )
