"""This module assembles the numbers that the page's scripts draw. In them, a row is a position in the table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from sweeper.analysis.ranking.best_points import Best
from sweeper.analysis.table.wide_table import RankedTable
from sweeper.analysis.why.kernels import Kernels
from sweeper.model import RowKind
from sweeper.profilers.vocabulary.kernel_names import bare_name
from sweeper.report import columns
from sweeper.report.columns import as_numbers, column_of_values, word_column
from sweeper.report.explanations import explanations_data
from sweeper.report.filter_names import filter_data
from sweeper.report.importance import importance_data
from sweeper.report.roofline import roofline
from sweeper.report.speedups import speedups_data
from sweeper.report.time_spent import time_spent_data
from sweeper.text.short_names import shorten

_NAME_CHARACTERS = 48


def chart_data(kernels: Kernels, bests: Sequence[Best]) -> dict[str, Any]:
    """Return all that the table and the charts of one run need. A chart that has nothing to draw gets None."""
    table = kernels.table
    frame = table.frame
    metrics, left_out_metrics = columns.numeric_metrics(table)
    words = columns.word_columns(table)
    families = word_column(_kernel_families(table, metrics))
    parameters = [column_of_values(name, frame[column]) for name, column in table.parameters.items()]
    derived = [column_of_values(table.headings[column], frame[column]) for column in table.derived.values()]
    numbers = columns.number_columns(table, metrics)
    keys_on_page = {column["key"] for column in (*parameters, *derived, *words.values(), *numbers)}
    rivals = table.leads.groupby(table.problem_by_row).transform("sum")
    return {
        # The campaign.
        "objective": table.objective,
        "maximize": table.goal.maximize,
        "per": list(table.goal.per),
        # The columns, which each have a value for every row.
        "rows": len(frame),
        "parameters": parameters,
        "derived": derived,
        "words": words,
        "shortNames": _shortened(words["name"]["levels"]),
        "metrics": numbers,
        "kernel": {**families, "short": _shortened(families["levels"])},
        "device": word_column(_devices(table)),
        "limiter": word_column(kernels.evidence.limiter.reindex(frame.index)),
        "cause": word_column(kernels.leading_cause.reindex(frame.index)),
        "block": as_numbers(kernels.evidence.signals["block_size"].reindex(frame.index)),
        "rank": as_numbers(table.rank_by_row),
        "relative": as_numbers(_times_worse_than_best(table)) if table.goal.per else None,
        "leads": _as_flags(columns.leading_row_by_row(table) == frame.index),
        "longest": _as_flags(~table.kernels.point.duplicated()),
        # The rows of the best and the worst point of each problem that has more than one.
        "best": np.flatnonzero((table.rank_by_row == 1) & (rivals > 1)).tolist(),
        "worst": np.flatnonzero((table.rank_by_row == rivals) & (rivals > 1)).tolist(),
        # What the table's filter needs to read a condition.
        "filter": filter_data(table, keys_on_page, left_out_metrics),
        # The charts and texts that need more than the columns.
        "speedups": speedups_data(table),
        "front": _front_data(table),
        "explanations": explanations_data(kernels, bests),
        "importance": importance_data(table),
        "time": time_spent_data(table),
        "roofline": _roofline_data(kernels),
    }


def _shortened(names: list[str]) -> list[str]:
    return list(shorten(names, _NAME_CHARACTERS).values())


def _as_flags(booleans: pd.Series) -> list[int]:
    """Return booleans as 0 and 1, which are shorter in JSON."""
    flags: list[int] = booleans.astype(int).tolist()
    return flags


def _kernel_families(table: RankedTable, metrics: list[str]) -> pd.Series:
    """Return the name by which the charts know each row's kernel. A row with no numbers has none.

    A template's instances are one kernel to the charts, unless a point runs several of them.
    """
    names = table.frame["name"].astype(object)
    families = names.map(lambda name: bare_name(name) or name).where(table.kernels.kind == RowKind.KERNEL, names)
    is_repeated_in_point = pd.DataFrame({"point": table.kernels.point, "family": families}).duplicated()
    families = families.mask(families.isin(families[is_repeated_in_point]), names)
    return families.where(table.frame[metrics].notna().any(axis=1))


def _devices(table: RankedTable) -> pd.Series:
    """Return what each row was measured on. The charts show one of these at a time."""
    frame = table.frame
    was_launched = table.launched_by_row
    devices = frame["device"].astype(object)
    if not was_launched.any():  # the static pass knows only an architecture
        return devices.fillna(frame["arch"].astype(object))
    if frame.loc[was_launched, "profiler"].nunique() > 1:
        return (devices.fillna("unnamed GPU") + ", " + frame["profiler"].astype(object)).where(was_launched)
    return devices


def _times_worse_than_best(table: RankedTable) -> pd.Series:
    """Return, by row, how many times worse its point is than the best of its problem."""
    values = table.objective_by_row.where(table.objective_by_row > 0)
    by_problem = values.groupby(table.problem_by_row)
    if table.goal.maximize:
        return by_problem.transform("max") / values
    return values / by_problem.transform("min")


def _front_data(table: RankedTable) -> dict[str, Any] | None:
    """Return the objectives and which rows are on the Pareto front, or None if there is one objective."""
    if not table.goal.others:
        return None
    objectives = []
    for name, maximize in table.goal.objectives.items():
        column = columns.number_column(name, table.by_row(table.ranking.objectives[name]), table.unit_of(name))
        objectives.append(column | {"maximize": maximize})
    return {"objectives": objectives, "isOnFront": _as_flags(table.summaries["pareto"])}


def _roofline_data(kernels: Kernels) -> dict[str, list[float | None]] | None:
    figures = roofline(kernels.evidence)
    if figures is None:
        return None
    return {name: as_numbers(values) for name, values in figures.items()}
