"""This module writes a sheet as an Excel workbook. Its cells hold base units, and each heading names its unit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.comments import Comment
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter

from sweeper.analysis.sheets.sheet import Mark, Sheet
from sweeper.errors import SweeperError
from sweeper.text.display import printable

# These are Excel's limits. The rows include the heading.
_MAX_ROWS = 1_048_576
_MAX_COLUMNS = 16_384
_MOST_KEPT_WHOLE = 10**15  # it keeps 15 digits of a number

# By judgement, these make a sheet's columns readable without hiding the rest.
_ROWS_THAT_SET_WIDTHS = 100
_MAX_COLUMN_CHARACTERS = 60
_NUMBER_CHARACTERS = 11  # a spreadsheet rounds a number with no format to about this many
_PADDING_CHARACTERS = 3
_TIME_DIGITS = 4  # the significant digits that a column's shortest time shows
_PERCENT_DIGITS = 2
_MAX_DECIMALS = 12
_LEAST_IN_THOUSANDS = 1000  # from here, a quantity still shows four digits without its decimals
_MAX_COMMENTS = 2000  # a workbook with many more is slow to open; further marked cells are only coloured

_HIDDEN_FILL = PatternFill("solid", fgColor="F4B6B6")
_FLAGGED_FILL = PatternFill("solid", fgColor="FFE699")
_LEGEND = "A red cell is left empty, since its point has no valid result. A yellow one is flagged. Comments say why."


@dataclass(frozen=True)
class _Column:
    """This is a column of a worksheet."""

    heading: Any  # in a grid it may be a number, so that a chart can use it
    values: Sequence[Any]
    number_format: str | None = None
    marks: dict[int, Mark] | None = None
    displayed_unit: str = ""  # is seen after the heading, but is no part of that cell's value


def write_workbook(sheet: Sheet, path: Path) -> None:
    """Write a worksheet for the results, one for their units, and one for the notes on them if there are any."""
    row_count, column_count = sheet.frame.shape
    if row_count >= _MAX_ROWS:
        raise SweeperError(f"{row_count:,} rows do not fit in a sheet. Write .csv or .parquet, or use --where.")
    if column_count > _MAX_COLUMNS:
        raise SweeperError(f"{column_count:,} columns do not fit in a sheet. Write .csv or .parquet.")

    results = _result_columns(sheet)
    units = {name: unit for name, unit in sheet.units.items() if name in sheet.frame}
    if sheet.grid:
        units = {sheet.grid.title: sheet.grid.unit}
    notes = list(sheet.notes)
    if any(column.marks for column in results):
        notes.insert(0, _LEGEND)

    with path.open("wb") as file:
        book = Workbook(write_only=True)
        _fill(book.create_sheet("results"), results, frozen_columns=len(sheet.grid.down) if sheet.grid else 0)
        _fill(book.create_sheet("units"), [_Column("metric", list(units)), _Column("unit", list(units.values()))])
        if notes:
            _fill(book.create_sheet("notes"), [_Column("note", notes)])
        book.save(file)


def _result_columns(sheet: Sheet) -> list[_Column]:
    headings = _headings(sheet)
    number_formats = _number_formats(sheet)
    return [
        _Column(
            heading=headings[name],
            values=values.astype(object).where(values.notna(), None).tolist(),
            number_format=number_formats.get(name),
            marks=sheet.marks_in(name),
            displayed_unit="" if sheet.is_chosen else sheet.units.get(name, ""),
        )
        for name, values in sheet.frame.items()
    ]


def _headings(sheet: Sheet) -> dict[str, Any]:
    """Return the value of the cell over each column. A grid's corner says what its cells, rows and columns are.

    Programs look up the columns of a whole table by the names that CSV has, so there a unit is only displayed.
    """
    if not sheet.is_chosen:
        return {name: name for name in sheet.frame}
    grid = sheet.grid
    if not grid:
        return {name: _with_unit(name, sheet.units.get(name, "")) for name in sheet.frame}
    headings: dict[str, Any] = {name: name for name in sheet.frame}
    headings |= {name: value for name, value in grid.values_across.items() if value is not None}
    corner = grid.down[-1]
    headings[corner] = f"{corner} \\ {grid.across}: {_with_unit(grid.title, grid.unit)}"
    return headings


def _with_unit(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name


def _number_formats(sheet: Sheet) -> dict[str, str | None]:
    """Return how each column of quantities is displayed. The columns of a grid are all displayed alike."""
    if sheet.grid:
        headings = list(sheet.grid.values_across)
        return dict.fromkeys(headings, _number_format(sheet.frame[headings], sheet.grid.unit))
    return {name: _number_format(sheet.frame[[name]], sheet.units.get(name, "")) for name in sheet.frame}


def _number_format(values: pd.DataFrame, unit: str) -> str | None:
    """Return a format that shows a ratio in percent, a time with no exponent, and a large quantity in thousands."""
    magnitudes = np.abs(values.select_dtypes("number").to_numpy(dtype=float, na_value=np.nan))
    magnitudes = magnitudes[np.isfinite(magnitudes) & (magnitudes > 0)]
    if not unit or not magnitudes.size:
        return None
    least = magnitudes.min()
    if unit == "ratio":
        return _with_decimals(100 * least, _PERCENT_DIGITS) + "%"
    if unit == "s":
        return _with_decimals(least, _TIME_DIGITS)
    return "#,##0" if least >= _LEAST_IN_THOUSANDS else None


def _with_decimals(least: float, digits: int) -> str:
    """Return a format with enough decimals for the least of some numbers to show so many significant digits."""
    decimals = digits - 1 - math.floor(math.log10(least))
    return "0." + "0" * min(max(decimals, 1), _MAX_DECIMALS)


def _fill(worksheet: Any, columns: Sequence[_Column], frozen_columns: int = 0) -> None:
    """Write some columns to a worksheet. Their headings stay in view, and so do the first `frozen_columns`."""
    worksheet.freeze_panes = f"{get_column_letter(frozen_columns + 1)}2"
    for number, column in enumerate(columns, 1):
        worksheet.column_dimensions[get_column_letter(number)].width = _width_of(column)
    worksheet.append([_heading_cell(worksheet, column) for column in columns])

    comment_count = 0
    for row, values in enumerate(zip(*(column.values for column in columns), strict=True)):
        cells = []
        for column, value in zip(columns, values, strict=True):
            mark = column.marks.get(row) if column.marks else None
            cell = _cell(worksheet, value, column.number_format)
            if mark:
                # The cell holds no word, since a chart would draw that as 0, which looks like the fastest point.
                cell.fill = _HIDDEN_FILL if mark.hides_value else _FLAGGED_FILL
                if comment_count < _MAX_COMMENTS:
                    cell.comment = Comment(_legal(f"{mark.word}\n{mark.message}".strip()), author="sweeper")
                    comment_count += 1
            cells.append(cell)
        worksheet.append(cells)


def _heading_cell(worksheet: Any, column: _Column) -> Any:
    cell = _cell(worksheet, column.heading)
    cell.font = Font(name="Calibri", size=11, bold=True)
    if column.displayed_unit:
        cell.number_format = _text_format(_with_unit("", column.displayed_unit))
    if not any(isinstance(value, str) for value in column.values[:_ROWS_THAT_SET_WIDTHS]):
        cell.alignment = Alignment(horizontal="right")  # as its numbers are
    return cell


def _text_format(ending: str) -> str:
    """Return a format that displays a cell's text, which @ stands for, and then an ending."""
    without_quotes = _legal(ending).replace('"', "'")  # a double quote would end the format's own
    return f'@"{without_quotes}"'


def _cell(worksheet: Any, value: Any, number_format: str | None = None) -> Any:
    """Return a cell that holds a value unchanged."""
    if isinstance(value, int) and abs(value) >= _MOST_KEPT_WHOLE:  # such as a seed
        value = str(value)
    if isinstance(value, float) and math.isinf(value):  # a workbook has no such number, and would leave a gap
        value = str(value)
    if isinstance(value, str):
        cell = WriteOnlyCell(worksheet, _legal(value))
        cell.data_type = "s"  # or openpyxl would store a text that starts with = as a formula
        return cell
    cell = WriteOnlyCell(worksheet, value)
    if number_format:
        cell.number_format = number_format
    return cell


def _legal(text: str) -> str:
    """Return a text with those control characters escaped that a workbook cannot hold."""
    return ILLEGAL_CHARACTERS_RE.sub(lambda match: printable(match[0]), text)


def _width_of(column: _Column) -> int:
    lengths = [len(_with_unit(str(column.heading), column.displayed_unit))]
    for value in column.values[:_ROWS_THAT_SET_WIDTHS]:
        lengths.append(_NUMBER_CHARACTERS if isinstance(value, float) else len(str(value or "")))
    if column.number_format:  # a number that does not fit its format shows as ###
        largest = max((abs(value) for value in column.values if isinstance(value, float)), default=0.0)
        lengths.append(len(f"{largest:,.0f}") + len(column.number_format))
    return min(max(lengths) + _PADDING_CHARACTERS, _MAX_COLUMN_CHARACTERS)
