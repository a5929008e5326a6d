"""This module prints a sheet, which holds the columns or the grid that a user has asked for."""

from dataclasses import replace

import pandas as pd

from sweeper.analysis.sheets.sheet import Grid, Sheet
from sweeper.cli.output_format import Format
from sweeper.cli.printing.cells import columns_of, escaped, measurement_cells
from sweeper.cli.printing.frames import print_columns, print_frame, with_short_names
from sweeper.cli.printing.layout import Column
from sweeper.cli.printing.sentences import print_lines
from sweeper.text.display import joined_by_and, printable

_FLAG_SIGN = "!"  # Markdown would take a * for emphasis


def print_sheet(sheet: Sheet, output_format: Format) -> list[str]:
    """Print a sheet, and return the notes on it. People see each mark in its cell; in CSV and JSON there is none."""
    if not output_format.is_for_people:
        print_frame(sheet.frame, output_format)
        return [_grid_in_words(sheet.grid, sheet.grid.unit), *sheet.notes] if sheet.grid else list(sheet.notes)
    if sheet.frame.empty:
        return list(sheet.notes)

    is_markdown = output_format is Format.MARKDOWN
    if sheet.grid:
        unit, columns = _grid_columns(sheet, sheet.grid, markdown=is_markdown)
        print_lines([_grid_in_words(sheet.grid, unit), ""], output_format)
    else:
        columns = columns_of(_with_short_kernel_names(sheet.frame), sheet.units, markdown=is_markdown)
    marked_columns = [_with_marks(column, sheet, name) for name, column in zip(sheet.frame, columns, strict=True)]
    print_columns(marked_columns, output_format, label_count=len(sheet.grid.down) if sheet.grid else 0)

    has_flags = any(_has_flagged_value(sheet, name) for name in sheet.frame)
    return [f"A number with {_FLAG_SIGN} is flagged.", *sheet.notes] if has_flags else list(sheet.notes)


def _has_flagged_value(sheet: Sheet, name: str) -> bool:
    """Return whether a column shows any value with a mark. A hidden value is null."""
    return bool(sheet.frame[name].iloc[list(sheet.marks_in(name))].notna().any())


def _grid_in_words(grid: Grid, unit: str) -> str:
    """Return a sentence such as "The cells hold duration (ms), with blocks down and threads across."."""
    title = f"{grid.title} ({unit})" if unit else grid.title
    return printable(f"The cells hold {title}, with {joined_by_and(grid.down)} down and {grid.across} across.")


def _with_short_kernel_names(frame: pd.DataFrame) -> pd.DataFrame:
    return with_short_names(frame) if "name" in frame else frame


def _grid_columns(sheet: Sheet, grid: Grid, *, markdown: bool) -> tuple[str, list[Column]]:
    """Return a grid's columns, whose cells all have one unit and as many decimals, and that unit."""
    columns = columns_of(_with_short_kernel_names(sheet.frame[list(grid.down)]), {}, markdown=markdown)
    values = sheet.frame[list(grid.values_across)]
    if not sheet.units or values.select_dtypes("number").empty:
        return "", columns + columns_of(values, {}, markdown=markdown)

    column_after_column = pd.Series(values.to_numpy().ravel(order="F"))
    unit, cells = measurement_cells(column_after_column, grid.unit, values)
    row_count = len(values)
    for number, name in enumerate(values):
        own_cells = cells[number * row_count : (number + 1) * row_count]
        columns.append(Column(heading=escaped(name, markdown=markdown), cells=own_cells, is_number=True))
    return unit, columns


def _with_marks(column: Column, sheet: Sheet, name: str) -> Column:
    """Return a column with the reason in place of each hidden value, and a sign before each flagged one."""
    cells = list(column.cells)
    for row, mark in sheet.marks_in(name).items():
        if mark.hides_value:
            cells[row] = mark.word
        elif cells[row]:
            cells[row] = f"{_FLAG_SIGN}{cells[row]}"
    return replace(column, cells=cells)
