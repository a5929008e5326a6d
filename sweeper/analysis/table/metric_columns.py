"""Makes the table's columns of measured and derived metrics."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from sweeper.analysis.single_calls.recomputed_rows import is_percentile
from sweeper.analysis.table.evaluation import evaluate
from sweeper.analysis.table.headings import Prefix, headings_beside
from sweeper.analysis.table.measurements import LAUNCHING_PASSES
from sweeper.analysis.table.shapes import shape_by_row
from sweeper.analysis.table.wide_table import is_reserved
from sweeper.frames import first_of_each, group_numbers, with_columns
from sweeper.model import Flag, Goal
from sweeper.profilers.vocabulary.metric_names import BENCH_UNITS, METRICS
from sweeper.space.expression import Expression
from sweeper.store.counted_rows import has_flag

_FIRST_METRICS = (
    "duration",
    "wall_time",
    *BENCH_UNITS,
    "achieved_occupancy",
    "theoretical_occupancy",
    "limiter",
    "waves",
    "registers",
    "compiled_registers",
    "static_shared_memory",
    "dynamic_shared_memory",
    "spill_bytes",
)
_POSITIONS = {name: position for position, name in enumerate(dict.fromkeys([*_FIRST_METRICS, *METRICS]))}


def with_units_apart(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows with a metric renamed to "metric [unit]" wherever it has a second unit.

    One tool gives a level where another gives a percentage, and such values must not share a column. The plain name
    goes to a unit of the rows that count, and not to one that only stale rows have.
    """
    quantities = rows[["metric", "unit"]].assign(stale=has_flag(rows, Flag.STALE))
    quantities = quantities.iloc[first_of_each(group_numbers(quantities, list(quantities)))].dropna().astype(object)
    quantities = quantities.sort_values(["stale", "unit"], ascending=[True, False]).drop_duplicates(["metric", "unit"])
    in_second_unit = quantities.loc[quantities.duplicated("metric"), ["metric", "unit"]]
    for metric, unit in in_second_unit.itertuples(index=False):
        is_renamed = (rows["metric"] == metric) & (rows["unit"] == unit)
        rows = rows.assign(metric=rows["metric"].astype(object).mask(is_renamed, f"{metric} [{unit or 'count'}]"))
    return rows.astype({"metric": "category"})


def columns_in_other_units(metric: str, columns: Collection[str]) -> list[str]:
    """Return those of some columns that `with_units_apart` has split from a metric."""
    return [column for column in columns if column.startswith(f"{metric} [")]


def with_metrics(
    frame: pd.DataFrame, repeats: pd.DataFrame, rows: pd.DataFrame, point: pd.Series
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return the frame with its shapes and a column for each metric, and the metrics' units in the order of display.

    `repeats` are the values of the frame's rows, `rows` are the long rows, and `point` is the point of each row.
    """
    means, units = _means_over_repeats(repeats, len(frame))
    frame = pd.concat([frame, means], axis=1)
    frame["shape"] = shape_by_row(repeats)
    compiled_registers = _compiled_registers(frame, point, rows)
    if compiled_registers is not None:
        frame["compiled_registers"] = compiled_registers
        units["compiled_registers"] = ""
    return frame, {metric: units[metric] for metric in sorted(units, key=_position_of)}


def _position_of(metric: str) -> float:
    """Return where a metric's column goes. Percentiles follow the duration, and unknown metrics come last."""
    if metric in _POSITIONS:
        return _POSITIONS[metric]
    if is_percentile(metric):
        return _POSITIONS["duration"] + 0.5
    return len(_POSITIONS)


def _means_over_repeats(repeats: pd.DataFrame, row_count: int) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return a column for each metric, and its unit. A metric that is a word has the word of its last repeat."""
    all_rows = repeats["row"].to_numpy()
    all_values = repeats["mean"].to_numpy()
    columns: dict[str, Any] = {}
    units = {}
    for metric, positions in repeats.groupby("metric", observed=True).indices.items():
        unit = repeats["unit"].iloc[positions[0]]
        units[metric] = "" if pd.isna(unit) else unit
        rows = all_rows[positions]
        values = all_values[positions]
        if np.isnan(values).all():
            columns[metric] = np.full(row_count, None, dtype=object)
            columns[metric][rows] = repeats["text"].iloc[positions].to_numpy(dtype=object)
        else:
            with np.errstate(invalid="ignore"):  # a row with no value gets 0 / 0, which is NaN
                columns[metric] = np.bincount(rows, values, row_count) / np.bincount(rows, minlength=row_count)
    return pd.DataFrame(columns, range(row_count)), units


def _compiled_registers(frame: pd.DataFrame, point: pd.Series, rows: pd.DataFrame) -> np.ndarray | None:
    """Return each row's registers according to the static pass, or None if they never differ from the profiler's."""
    static_rows = rows[(rows["metric"] == "registers") & ~rows["pass_name"].isin(LAUNCHING_PASSES)]
    if static_rows.empty or "registers" not in frame:
        return None
    by_kernel = static_rows.drop_duplicates(["measurement", "name"]).set_index(["measurement", "name"])["mean"]
    compiled = by_kernel.reindex(pd.MultiIndex.from_arrays([point, frame["name"]])).to_numpy()
    differs = (compiled != frame["registers"]) & ~np.isnan(compiled)
    return compiled if differs.any() else None


def with_derived_metrics(
    frame: pd.DataFrame, metrics: Collection[str], inputs: dict[str, str], goal: Goal
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return the frame with each derived metric that has a value, and the column of every derived metric.

    `metrics` are the columns that have metrics already. `inputs` has the column of each name that differs from it.
    """
    reserved = filter(is_reserved, goal.derived_metrics)
    columns = headings_beside({name: name for name in goal.derived_metrics}, {*metrics, *reserved}, Prefix.DERIVED)
    added = {}
    for name, column in columns.items():
        values = pd.Series(evaluate(Expression.parse(goal.derive[name]), frame, inputs, goal))
        if values.notna().any():
            added[column] = values
    return with_columns(frame, added), columns
