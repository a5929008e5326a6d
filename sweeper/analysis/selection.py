"""Filtering and sorting the table's rows."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from sweeper.analysis.table import LEADING, TRAILING, SomeTable, Table, evaluate
from sweeper.config import fields
from sweeper.errors import SweeperError, did_you_mean, under
from sweeper.space.expression import Expression
from sweeper.text.quantities import UNITS

_AMOUNT = r"((?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)( ?%(?! ?[\w(])| ?%(?= (?:and|or) )| ?[^\W\d]+(?:/s\b)?)?"
_TOKEN = re.compile(rf"""'[^']*'|"[^"]*"|[^\W\d]\w*|[<>!=]=|=|{_AMOUNT}""")


def columns_of(table: Table) -> dict[str, pd.Series]:
    """Return the names that a condition may use, each with its values by row."""
    summaries = {table.summary_column(name): values for name, values in table.summaries.items()}
    columns = {name: name for name in (*LEADING, *TRAILING, *table.units)} | table.derived | table.parameters
    return summaries | {name: table.frame[column] for name, column in columns.items()}


def _condition(text: str, table: Table) -> Expression:
    """Besides the campaign's expressions: = for ==, a number with a unit, and a word without its quotes."""
    known = columns_of(table)
    if (simple := re.fullmatch(r"\s*(\w+)\s*(!=|==?)\s*([^=\s'\"][^\s'\"]*)\s*", text)) and simple[1] in known:
        is_text = known[simple[1]].dtype.kind not in "ifb"
        if is_text and simple[3] not in known:
            return Expression.parse(f"{simple[1]} {'!=' if simple[2] == '!=' else '=='} {simple[3]!r}")
    # 50% is 0.5 for a ratio, and 50 for a column that is in percent.
    is_percent = any(table.units.get(name) == "%" for name in re.findall(r"\w+", text))

    def plain(token: re.Match[str]) -> str:
        unit = (token[2] or "").strip()
        if unit not in UNITS:
            return "==" if token[0] == "=" else token[0]
        return f"{float(token[1]) * (0.01 if unit == '%' and not is_percent else UNITS[unit][0]):.15g}"

    return Expression.parse(_TOKEN.sub(plain, text))


def _plain(column: pd.Series) -> pd.Series:
    """Text that is absent is empty, so that flags != 'outlier' holds where there are no flags."""
    if column.dtype.kind in "ifb":
        return column.astype(float) if column.dtype == "Int64" else column
    return column.astype(object).fillna("")


def select(
    table: SomeTable,
    where: Sequence[str],
    kernel: str | None,
    sort: Sequence[str],
    descending: bool,
    top: int | None,
    *,
    option: str = "--where",
) -> SomeTable:
    frame = table.frame
    known = columns_of(table)
    with under(option):
        for condition in (_condition(text, table) for text in where):
            for name in condition.names - known.keys() - table.goal.derive.keys():
                raise SweeperError(f"'{name}' is not a column.{did_you_mean(name, known)}")
            named = frame.assign(**{name: _plain(known[name][frame.index]) for name in condition.names & known.keys()})
            values = evaluate(condition, named, {**table.derived, **table.parameters}, table.goal)
            if values.dtype.kind == "U":
                raise SweeperError(f"'{condition.text}' is text, not a condition.")
            frame = frame[np.nan_to_num(values) != 0]
    if kernel:
        with under("--kernel"):
            pattern = fields.pattern(kernel)
        frame = frame[np.array([bool(pattern.search(name)) for name in frame["name"]], dtype=bool)]
    for name in reversed(sort):
        if (key := name.lstrip("-")) not in known:
            raise SweeperError(f"--sort: '{key}' is not a column.{did_you_mean(key, known)}")
        column = known[key][frame.index]
        column = column.astype(object) if column.dtype == "category" else column
        frame = frame.loc[column.sort_values(ascending=descending == name.startswith("-"), kind="stable").index]
    if top is not None and top < 1:
        raise SweeperError(f"--top is {top}. Give the number of rows to keep.")
    return table.with_rows(frame.index[:top])
