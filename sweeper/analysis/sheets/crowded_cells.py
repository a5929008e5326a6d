"""Explains why a grid was refused: what the rows that would share a cell differ in, and how to part them."""

import shlex
from typing import Any

import pandas as pd

from sweeper.analysis.sheets.named_columns import NamedColumns
from sweeper.analysis.sheets.request import GridRequest
from sweeper.frames import plain_value
from sweeper.model import as_text
from sweeper.text.display import describe, joined_by_and, listed, printable

_MAX_LISTED_VALUES = 4  # by judgement, enough to show what kind of values they are


def crowding_in_words(named: NamedColumns, request: GridRequest, cell_of_row: pd.Series) -> str:
    """Return the message for some rows, each of which shares its cell with another."""
    first_row = cell_of_row.index[0]
    row_count = (cell_of_row == cell_of_row[first_row]).sum()
    place = {name: _values(named, name, pd.Index([first_row]))[0] for name in (*request.down, request.across)}
    problem = f"{row_count} rows would share the cell {describe(place)}"

    differing = {name: _values(named, name, cell_of_row.index) for name in named.labels_that_differ(cell_of_row)}
    if not differing:
        return f"{problem}. Keep one kind of row with show's --kind, or use --columns."

    differences = [f"{name} ({_values_in_words(values)})" for name, values in differing.items()]
    pivot = f"{'+'.join([*differing, *request.down])},{request.across}"
    return printable(
        f"{problem}, since the rows also differ in {joined_by_and(differences)}. "
        f"Choose with show's {_options_that_choose(differing)}, or see them all with --pivot {shlex.quote(pivot)}"
    )


def _values(named: NamedColumns, name: str, rows: pd.Index) -> list[Any]:
    """Return the distinct values that a label has in some rows."""
    return [plain_value(value) for value in named.table.frame.loc[rows, named.labels[name]].drop_duplicates()]


def _values_in_words(values: list[Any]) -> str:
    return listed(["null" if value is None else as_text(value) for value in values], _MAX_LISTED_VALUES)


def _options_that_choose(values_by_name: dict[str, list[Any]]) -> str:
    """Return options that keep the first value of each label. A kernel's whole name would be too long to type."""
    options = []
    for name, values in values_by_name.items():
        if name == "name":
            options.append("--kernel REGEX")
            continue
        first_value = next(value for value in values if value is not None)
        literal = repr(first_value)
        if isinstance(first_value, str) and '"' not in literal:  # double quotes read better within the shell's
            literal = f'"{literal[1:-1]}"'
        options.append(f"--where {shlex.quote(f'{name} == {literal}')}")
    return " ".join(options)
