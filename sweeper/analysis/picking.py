"""Finds the point that a user names: `best`, `worst`, or enough name=value to pick one."""

import logging
import re

import pandas as pd

from sweeper.analysis.ranking import problem_of
from sweeper.analysis.table import RankedTable
from sweeper.errors import SweeperError, counted, did_you_mean
from sweeper.model import as_text, value_of
from sweeper.text.display import describe, listed
from sweeper.text.numbers import as_typed

log = logging.getLogger("sweeper")

ENDS = ("best", "worst")


def named_values(text: str) -> dict[str, str]:
    """From a=1,block=16,16: a value may have commas of its own."""
    pairs = [part.partition("=") for part in re.split(r"[,\s]+(?=\w+=)", text.strip()) if part]
    for name, equals, _ in pairs:
        if not equals:
            raise SweeperError(f"'{name}' is not a point. Write best, worst, or name=value,name=value.")
    return {name: value for name, _, value in pairs}


def has_value(column: pd.Series, name: str, text: str) -> pd.Series:
    """Refuses a value that no row has."""
    values, wanted = column.dropna().drop_duplicates().tolist(), value_of(as_typed(text))
    exact = [value for value in values if as_text(value) == text]
    if not (same := exact or [value for value in values if value == wanted]):
        known = [as_text(value) for value in values]
        raise SweeperError(f"No point has {name}={text}.{did_you_mean(text, known) if len(known) <= 12 else ''}")
    return column.isin(same)


def pick(table: RankedTable, text: str, *, like: int | None = None) -> int:
    """The point's first row. `best,n=64` is the best of those points; `like` is a row whose problem is preferred."""
    first, _, rest = text.partition(",")
    end = first if first in ENDS else None
    frame, columns = table.frame, {"device": "device", "profiler": "profiler"} | table.parameters
    for name, value in named_values(rest if end else text).items():
        if name not in columns:
            raise SweeperError(f"'{name}' is not a parameter.{did_you_mean(name, table.parameters)}")
        frame = frame[has_value(table.frame[columns[name]], name, value)[frame.index]]
    points = frame.loc[table.leading_rows[table.leading_rows.isin(frame.index)]]
    is_stale = table.by_row(table.points.is_stale)[points.index]
    if end or not is_stale.all():  # a stale point is picked only by its values, and only if no other has them
        points = points[~is_stale]
    elif len(points):
        log.warning(f"{text} is stale: the latest run could not use its results.")
    problems = table.problem_by_row
    if like is not None and (problems[points.index] == problems[like]).any():
        points = points[problems[points.index] == problems[like]]
    if points.empty:
        raise SweeperError(f"No point has {text}." if len(table.frame) else "There are no results yet.")
    if end and len(points) > 1:
        return _at_end(table, points, problems, end)
    if len(points) > 1:
        differing = [name for name, column in columns.items() if points[column].nunique(dropna=False) > 1]
        where = [name for name in differing if name not in table.parameters]
        examples = [
            f"{table.point(row)} {describe(points.loc[row, where].to_dict()) if where else ''}".strip()
            for row in points.index[:3]
        ]
        raise SweeperError(
            f"'{text}' fits {counted(len(points), 'point')}, such as "
            f"{listed(examples, 2)}. "
            f"Add {' and '.join(differing)}, or put `best,` before it."
        )
    return int(points.index[0])


def _at_end(table: RankedTable, points: pd.DataFrame, problems: pd.Series, end: str) -> int:
    if (ranks := table.rank_by_row[points.index].dropna()).empty:
        raise SweeperError(
            f"No point has a value of {table.goal.objective}, so none is the {end}. Name one by its values."
        )
    own = ranks[problems[ranks.index] == problems[ranks.index[-1]]]
    row = int(own.idxmin() if end == "best" else own.idxmax())
    per_call = table.per_call
    if per_call and row in per_call.frame.index:
        call_ranks = per_call.rank_by_row[own.index]
        other = int(call_ranks.idxmin() if end == "best" else call_ranks.idxmax())
        if other != row:
            log.warning(f"{table.point(row)} is the {end} by total time, and {table.point(other)} by time per call.")
    if len(own) < len(ranks):
        choose = ",".join(f"{name}=..." for name in table.goal.per or ["device"])
        log.info(f"This is the {end} {problem_of(table, row)}. For another, write {end},{choose}.")
    return row
