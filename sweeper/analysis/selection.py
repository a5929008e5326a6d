"""Filtering and sorting the table's rows."""

import dataclasses
import re
from collections.abc import Sequence

import numpy as np

from sweeper.analysis.table import LEADING, SUMMARIES, Table
from sweeper.config import fields
from sweeper.errors import SweeperError, did_you_mean, under
from sweeper.space.expression import Expression
from sweeper.text.numbers import typed

_COLUMNS = {name: name for name in LEADING} | {name: f"_{name}" for name in SUMMARIES}


def _condition(text: str) -> Expression:
    """name=value is accepted too, since overrides are written that way."""
    if simple := re.fullmatch(r"(\w+)=([^=\s]\S*)", text):
        return Expression.parse(
            f"{simple[1]} == {typed(simple[2])!r}" if simple[2] not in ("true", "false") else text.replace("=", "==")
        )
    return Expression.parse(text)


def select(
    table: Table, where: Sequence[str], kernel: str | None, sort: Sequence[str], descending: bool, top: int | None
) -> Table:
    frame = table.frame
    known = _COLUMNS | {name: name for name in table.units} | table.parameters
    with under("--where"):
        for condition in map(_condition, where):
            for name in condition.names - known.keys() - table.goal.derive.keys():
                raise SweeperError(f"'{name}' is not a column.{did_you_mean(name, known)}")
            named = frame.assign(
                **{name: frame[column].astype(float) for name, column in known.items() if column[0] == "_"}
            )
            values = dataclasses.replace(table, renamed={}).evaluate(condition, named)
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
        column = frame[known[key]].astype(object) if frame[known[key]].dtype == "category" else frame[known[key]]
        frame = frame.loc[column.sort_values(ascending=descending == name.startswith("-"), kind="stable").index]
    if top is not None and top < 1:
        raise SweeperError(f"--top is {top}. Give the number of rows to keep.")
    return dataclasses.replace(table, frame=frame.iloc[:top])
