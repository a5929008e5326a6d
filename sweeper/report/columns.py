"""This module turns a table's columns into the JSON that the page's scripts read.

A column of words has its distinct `levels`, and for each row a position among them in `codes`, or -1 if it has no
value. A column of numbers has its values `packed` in base units, which are divided by `factor` to give its `unit`.
"""

import base64
from typing import Any

import numpy as np
import pandas as pd

from sweeper.analysis.ranking import objective
from sweeper.analysis.ranking.best_points import what_is_ranked
from sweeper.analysis.table.wide_table import LEADING_COLUMNS, SUMMARIES, TRAILING_COLUMNS, RankedTable, Table
from sweeper.model import as_text
from sweeper.text.display import scale_for

Column = dict[str, Any]

_MOST_CELLS = 700_000  # values of metrics, which bounds the page's size
_FEWEST_METRICS = 12  # that a page keeps, however many rows it has
_LARGEST_EXACT_WHOLE = 2**53  # that a float can hold
_DEVICE_ATTRIBUTE = "device__"  # ncu's metrics with this prefix describe the GPU, and not a kernel
_SUMMARIES_IN_WORDS = ("verdict", "pareto")
_CHARTED_SUMMARIES = ("objective", "speedup", "total", "share")


def as_numbers(values: Any) -> list[float | None]:
    """Return numbers as JSON can hold them, to seven digits so that the page stays small."""
    return [float(f"{value:.7g}") if np.isfinite(value) else None for value in np.asarray(values, dtype=float).tolist()]


def packed(values: Any) -> str:
    """Return numbers as the base64 of their doubles. That is exact, as the filter needs, and shorter than digits."""
    return base64.b64encode(np.asarray(values, dtype="<f8").tobytes()).decode("ascii")


def word_column(values: pd.Series, *, in_order: bool = False) -> Column:
    """Return a column as levels and codes. The levels are sorted if `in_order`, and else come as they first appear."""
    codes, levels = pd.factorize(values.astype(object), sort=in_order)
    return {"levels": [as_text(level) for level in levels.tolist()], "codes": codes.tolist()}


def column_of_values(name: str, values: pd.Series) -> Column:
    """Return the column of a parameter or a derived value. Whole numbers are written without a decimal point."""
    is_numeric = values.dtype.kind in "if"
    if is_numeric and (values.dropna() % 1 == 0).all() and values.abs().max() < _LARGEST_EXACT_WHOLE:
        values = values.astype("Int64")
    return {"name": name, "key": values.name, "numeric": is_numeric, **word_column(values, in_order=True)}


def number_column(name: str, values: pd.Series, base_unit: str) -> Column:
    """Return a column of numbers, with a unit that suits its typical value."""
    values = values.astype(float)
    factor, unit = scale_for(values.abs().median(), base_unit)
    return {
        "name": name,
        "key": name,
        "label": name,
        "unit": unit,
        "factor": factor,
        "chart": True,  # it is offered for the charts, as well as shown in the table
        "packed": packed(values),
    }


def numeric_metrics(table: Table) -> tuple[list[str], list[str]]:
    """Return the kernels' metrics that the page has room for, the objective's first, and all that it leaves out."""
    frame = table.frame
    names = [name for name in table.metrics if frame[name].dtype.kind == "f" and not _describes_device(table, name)]
    names.sort(key=lambda name: name != table.objective)
    room = max(_FEWEST_METRICS, _MOST_CELLS // max(1, len(frame)))
    of_device = [name for name in table.metrics if _describes_device(table, name)]  # only the filter uses these
    return names[:room], [*names, *of_device][room:]


def _describes_device(table: Table, name: str) -> bool:
    return name.startswith(_DEVICE_ATTRIBUTE) and name in table.measured_units


def leading_row_by_row(table: RankedTable) -> pd.Series:
    """Return, for each row, the row that its point goes by."""
    return table.kernels.point.map(pd.Series(table.leading_rows, table.kernels.point[table.leading_rows]))


def number_columns(table: RankedTable, metrics: list[str]) -> list[Column]:
    """Return the metrics and the summaries. The scripts rely on the objective being first, and the speedup next."""
    summaries = _summary_columns(table)
    headline = [summaries.pop(name) for name in ("objective", "speedup") if name in summaries]
    measured = [_metric_column(table, name) for name in metrics]
    return [*headline, *measured[:1], *summaries.values(), *measured[1:]]


def word_columns(table: RankedTable) -> dict[str, Column]:
    """Return, by name, the columns that hold words and are not parameters."""
    frame = table.frame
    text_metrics = [name for name in table.units if frame[name].dtype.kind != "f"]
    columns = {name: frame[name] for name in (*LEADING_COLUMNS, *TRAILING_COLUMNS, *text_metrics)}
    for name in _SUMMARIES_IN_WORDS:
        if name in table.summaries:
            columns[table.summary_column(name)] = table.summaries[name]
    return {
        name: {"key": name, **word_column(values)}
        for name, values in columns.items()
        if not _describes_device(table, name)
    }


def _metric_column(table: Table, name: str) -> Column:
    frame = table.frame
    column = number_column(name, frame[name], table.units[name])
    column |= _intervals(table, objective.by_repeat(table, name), frame.index.to_numpy())
    if name == "duration" and table.kernels.is_wall[frame[name].notna()].all():
        column["label"] = " or ".join(table.clock[frame[name].notna()].unique()) or "wall time"
    return column


def _summary_columns(table: RankedTable) -> dict[str, Column]:
    """Return the summaries that have numbers. One that is `ofPoint` is the same on each of a point's rows."""
    dull = table.dull_summaries
    columns = {}
    for name in SUMMARIES:
        values = table.summaries.get(name)
        if name in _SUMMARIES_IN_WORDS or values is None or values.isna().all():
            continue
        heading = table.summary_column(name)
        columns[name] = number_column(heading, values, table.all_units[heading])
        columns[name] |= {"dull": name in dull, "chart": name in _CHARTED_SUMMARIES}

    if "objective" in columns:
        columns["objective"] |= {"label": _objective_label(table), "ofPoint": True}
        columns["objective"] |= _intervals(table, objective.of_points(table), leading_row_by_row(table).to_numpy())
    if "speedup" in columns:
        columns["speedup"]["ofPoint"] = True
        if table.summaries["speedup_low"].notna().any():
            columns["speedup"]["low"] = as_numbers(table.summaries["speedup_low"])
            columns["speedup"]["high"] = as_numbers(table.summaries["speedup_high"])
    return columns


def _objective_label(table: RankedTable) -> str:
    """Return what the objective is, in words. It may be wall time at some points and kernel time at others."""
    one_row_of_each_kind = table.clock[table.leads].drop_duplicates().index
    return " or ".join(sorted({what_is_ranked(table, row) for row in one_row_of_each_kind}))


def _intervals(table: Table, by_repeat: pd.DataFrame, rows: np.ndarray) -> dict[str, list[float | None]]:
    """Return the `low` and `high` ends of the estimate at each of `rows`, or nothing if no point was repeated."""
    if not (by_repeat["repeat"] > 0).any():
        return {}
    estimates = objective.estimates(table, by_repeat)[rows]
    margin = estimates.margin()
    return {"low": as_numbers(estimates.value - margin), "high": as_numbers(estimates.value + margin)}
