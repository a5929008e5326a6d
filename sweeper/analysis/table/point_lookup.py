"""Finds the point that a user names: `best`, `worst`, or enough name=value to pick one."""

import logging
import re

import pandas as pd

from sweeper.analysis.ranking.best_points import problem_of
from sweeper.analysis.table.wide_table import RankedTable
from sweeper.errors import SweeperError, counted, did_you_mean
from sweeper.model import TextEnum, as_text, value_of
from sweeper.text.display import describe, listed
from sweeper.text.numbers import as_typed

log = logging.getLogger("sweeper")

_MAX_SUGGESTED_VALUES = 12  # with more than this, a value that merely looks alike is a poor guess
_MAX_EXAMPLES = 2  # of the points that an ambiguous name fits


class End(TextEnum):
    """An end of the ranking is a way to name a point without its values."""

    BEST = "best"
    WORST = "worst"


ENDS = tuple(end.value for end in End)


def named_values(text: str) -> dict[str, str]:
    """Return the names and values in a text such as "a=1,block=16,16". A value may have commas of its own."""
    values = {}
    for pair in re.split(r"[,\s]+(?=[\w.]+=)", text.strip()):
        if not pair:
            continue
        name, equals_sign, value = pair.partition("=")
        if not equals_sign:
            raise SweeperError(f"'{name}' is not a point. Write best, worst, or name=value,name=value.")
        values[name] = value
    return values


def has_value(column: pd.Series, name: str, text: str) -> pd.Series:
    """Return which rows of a parameter's column have the value that a user typed. Raise an error if none has."""
    values = column.dropna().drop_duplicates().tolist()
    wanted = value_of(as_typed(text))
    matching = [value for value in values if as_text(value) == text]
    if not matching:  # another spelling of the number will do, such as 1e3 for 1000
        matching = [value for value in values if value == wanted]
    if not matching:
        hint = did_you_mean(text, map(as_text, values)) if len(values) <= _MAX_SUGGESTED_VALUES else ""
        raise SweeperError(f"No point has {name}={text}.{hint}")
    return column.isin(matching)


def find_point(table: RankedTable, text: str, *, like: int | None = None, of_launch: bool = False) -> int:
    """Return the row that stands for the point which `text` names.

    "best,n=64" is the best of the points with n=64. `like` is a row whose problem is preferred to the others. With
    `of_launch`, any record of the point's launches will do.
    """
    first_word, _, rest = text.partition(",")
    end = End(first_word) if first_word in ENDS else None
    rows = _points_with(table, named_values(rest if end else text))

    is_stale = table.by_row(table.points.is_stale)[rows].to_numpy()
    if end or not is_stale.all():  # a stale point is picked only by its values, and only if no other has them
        rows = rows[~is_stale]
    elif len(rows):
        log.warning(f"{text} is stale: the latest run could not use its results.")
    if like is not None:
        has_same_problem = (table.problem_by_row[rows] == table.problem_by_row[like]).to_numpy()
        if has_same_problem.any():
            rows = rows[has_same_problem]

    if of_launch and not end:
        rows = table.frame.loc[rows].drop_duplicates(["point_id", "device", "profiler"]).index

    if rows.empty:
        raise SweeperError(f"No point has {text}." if len(table.frame) else "There are no results yet.")
    if len(rows) == 1:
        return int(rows[0])
    if end:
        return _point_at_end(table, rows, end)
    raise SweeperError(_describe_ambiguity(table, rows, text))


def _naming_columns(table: RankedTable) -> dict[str, str]:
    """Return the column of each name that a point can be picked by."""
    return {"device": "device", "profiler": "profiler", **table.parameters}


def _points_with(table: RankedTable, values: dict[str, str]) -> pd.Index:
    """Return one row for each point that has all these values."""
    columns = _naming_columns(table)
    has_all = pd.Series(True, table.frame.index)
    for name, value in values.items():
        if name not in columns:
            raise SweeperError(f"'{name}' is not a parameter.{did_you_mean(name, table.parameters)}")
        has_all &= has_value(table.frame[columns[name]], name, value)
    return table.leading_rows[has_all[table.leading_rows].to_numpy(dtype=bool)]


def _describe_ambiguity(table: RankedTable, rows: pd.Index, text: str) -> str:
    """Return a message that says what to add to a text which fits all these points."""
    points = table.frame.loc[rows]
    differing = [name for name, column in _naming_columns(table).items() if points[column].nunique(dropna=False) > 1]
    beyond_parameters = [name for name in differing if name not in table.parameters]
    examples = []
    for row in rows[:_MAX_EXAMPLES]:
        example = table.point(row)
        if beyond_parameters:
            example += f" {describe(points.loc[row, beyond_parameters].to_dict())}"
        examples.append(example.strip())
    return (
        f"'{text}' fits {counted(len(rows), 'point')}, such as {listed(examples, _MAX_EXAMPLES, count=len(rows))}. "
        f"Add {' and '.join(differing)}, or put `best,` before it."
    )


def _point_at_end(table: RankedTable, rows: pd.Index, end: End) -> int:
    """Return the best or the worst of these points. If they are of several problems, it is that of the last."""
    ranks = table.rank_by_row[rows].dropna()
    if ranks.empty:
        raise SweeperError(
            f"No point is ranked by {table.goal.objective}, so none is the {end}. Name one by its values."
        )
    problems = table.problem_by_row[ranks.index]
    rivals = ranks[problems == problems.iloc[-1]]
    row = _row_at_end(rivals, end)

    per_call = table.per_call
    if per_call and row in per_call.frame.index:
        by_call = _row_at_end(per_call.rank_by_row[rivals.index], end)
        if by_call != row:
            log.warning(f"{table.point(row)} is the {end} by total time, and {table.point(by_call)} by time per call.")
    if len(rivals) < len(ranks):
        problem_names = table.goal.per if table.goal.per else ["device"]
        placeholders = ",".join(f"{name}=..." for name in problem_names)
        log.info(f"This is the {end} {problem_of(table, row)}. For another, write {end},{placeholders}.")
    return row


def _row_at_end(ranks: pd.Series, end: End) -> int:
    return int(ranks.idxmin() if end is End.BEST else ranks.idxmax())
