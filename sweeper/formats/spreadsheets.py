"""This module writes a table to a .csv, .xlsx or .parquet file, in which text stays text."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from sweeper.errors import SweeperError
from sweeper.text.display import printable

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")  # a spreadsheet would evaluate a CSV cell that starts so
_MAX_SHEET_ROWS = 1_048_576  # Excel's limit, which includes the heading

# By judgement, these make a sheet's columns readable without hiding the rest.
_ROWS_THAT_SET_WIDTHS = 100
_MAX_COLUMN_CHARACTERS = 60
_PADDING_CHARACTERS = 2


def _write_csv(frame: pd.DataFrame, path: Path, _units: Mapping[str, str]) -> None:
    frame = frame.rename(columns=_not_a_formula)
    for name in frame:
        if frame[name].dtype.kind not in "ifb":
            frame[name] = frame[name].map(_not_a_formula)
    frame.to_csv(path, index=False, encoding="utf-8-sig")  # Excel needs the byte order mark to read UTF-8


def _not_a_formula(value: Any) -> Any:
    """Return a cell's value, behind an apostrophe if it is text that starts like a formula."""
    if isinstance(value, str) and value.startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value


def _write_xlsx(frame: pd.DataFrame, path: Path, units: Mapping[str, str]) -> None:
    """Write a workbook with one sheet for the table, and one for the units of its columns."""
    from openpyxl import Workbook  # it is slow to import, and most commands write no workbook

    if len(frame) >= _MAX_SHEET_ROWS:
        raise SweeperError(f"{len(frame):,} rows do not fit in a sheet. Write .csv or .parquet, or use --where.")
    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    unit_rows = [[name, unit] for name, unit in units.items() if name in frame]
    with path.open("wb") as file:
        book = Workbook(write_only=True)
        _fill_sheet(book.create_sheet("results"), [list(frame), *rows])
        _fill_sheet(book.create_sheet("units"), [["metric", "unit"], *unit_rows])
        book.save(file)


def _fill_sheet(sheet: Any, rows: Sequence[Sequence[Any]]) -> None:
    """Write some rows to a sheet. The first is the heading, which stays in view."""
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.utils import get_column_letter

    def text_cell(text: str) -> Any:
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(lambda match: printable(match[0]), text))
        cell.data_type = "s"  # or openpyxl would store a text that starts with = as a formula
        return cell

    sheet.freeze_panes = "A2"
    for number, column in enumerate(zip(*rows[:_ROWS_THAT_SET_WIDTHS], strict=True), 1):
        width = max(len(str(value or "")) for value in column) + _PADDING_CHARACTERS
        sheet.column_dimensions[get_column_letter(number)].width = min(width, _MAX_COLUMN_CHARACTERS)
    for row in rows:
        sheet.append([text_cell(value) if isinstance(value, str) else value for value in row])


def _write_parquet(frame: pd.DataFrame, path: Path, _units: Mapping[str, str]) -> None:
    frame.to_parquet(path, index=False)


_WRITERS = {".csv": _write_csv, ".xlsx": _write_xlsx, ".parquet": _write_parquet}


def is_spreadsheet(path: Path) -> bool:
    """Return whether a file's name has an ending that `write_spreadsheet` knows."""
    return path.suffix.lower() in _WRITERS


def require_writable(path: Path) -> None:
    """Refuse a file that `write_spreadsheet` could not write. Leave everything as it is."""
    if not is_spreadsheet(path):
        raise SweeperError(f"--output '{path}' must end in {', '.join(_WRITERS)}.")
    try:
        if path.exists():
            path.open("ab").close()
        else:
            nearest_folder = next(folder for folder in path.absolute().parents if folder.exists())
            with tempfile.TemporaryDirectory(dir=nearest_folder, prefix=".") as trial_folder:
                Path(trial_folder, path.name).touch()
    except OSError as error:
        raise SweeperError(
            f"--output '{path}' cannot be written: {error.strerror}. Name another file, or close it if it is open."
        ) from None


def write_spreadsheet(frame: pd.DataFrame, path: Path, units: Mapping[str, str]) -> None:
    """Write a table in the format that the file's name ends in, making its folder if need be."""
    require_writable(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    _WRITERS[path.suffix.lower()](frame, path, units)
