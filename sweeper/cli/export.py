"""Files for a spreadsheet, in which text stays text."""

import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from sweeper.errors import SweeperError
from sweeper.store.folder import TABLE_SUFFIXES
from sweeper.text.display import printable

_SHEET_ROWS = 1_048_576


def _csv(frame: pd.DataFrame, path: Path, _: Mapping[str, str]) -> None:
    """Excel needs the byte order mark to read UTF-8, and would run a cell that starts like a formula."""

    def guarded(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and re.match(r"[=+@\t\r-]", value) else value

    texts = {name: frame[name].map(guarded) for name in frame if frame[name].dtype.kind not in "ifb"}
    frame.assign(**texts).rename(columns=guarded).to_csv(path, index=False, encoding="utf-8-sig")


def _xlsx(frame: pd.DataFrame, path: Path, units: Mapping[str, str]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.utils import get_column_letter

    if len(frame) >= _SHEET_ROWS:
        raise SweeperError(f"{len(frame):,} rows do not fit in a sheet. Write .csv or .parquet, or use --where.")
    with path.open("wb") as file:
        book = Workbook(write_only=True)
        sheets = {"results": [list(frame), *frame.astype(object).where(frame.notna(), None).to_numpy().tolist()]}
        sheets["units"] = [["metric", "unit"], *([name, unit] for name, unit in units.items() if name in frame)]
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            sheet.freeze_panes = "A2"
            for number, column in enumerate(zip(*rows[:100], strict=True), 1):
                sheet.column_dimensions[get_column_letter(number)].width = min(
                    60, 2 + max(len(str(cell or "")) for cell in column)
                )
            for row in rows:
                cells = list(row)
                for at, value in enumerate(row):
                    if isinstance(value, str):
                        cells[at] = WriteOnlyCell(
                            sheet, ILLEGAL_CHARACTERS_RE.sub(lambda match: printable(match[0]), value)
                        )
                        cells[at].data_type = "s"
                sheet.append(cells)
        book.save(file)


def _parquet(frame: pd.DataFrame, path: Path, _: Mapping[str, str]) -> None:
    frame.to_parquet(path, index=False)


_WRITERS = dict(zip(TABLE_SUFFIXES, (_csv, _xlsx, _parquet), strict=True))


def require_writable(path: Path) -> None:
    """Refuse a file that `export` could not write. Leave everything as it is."""
    if path.suffix.lower() not in _WRITERS:
        raise SweeperError(f"--output '{path}' must end in {', '.join(_WRITERS)}.")
    try:
        if path.exists():
            path.open("ab").close()
        else:
            nearest_folder = next(folder for folder in path.absolute().parents if folder.exists())
            with tempfile.TemporaryDirectory(dir=nearest_folder, prefix=".") as trial:
                Path(trial, path.name).touch()
    except OSError as error:
        raise SweeperError(
            f"--output '{path}' cannot be written: {error.strerror}. Name another file, or close it if it is open."
        ) from None


def export(frame: pd.DataFrame, path: Path, units: Mapping[str, str]) -> None:
    require_writable(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    _WRITERS[path.suffix.lower()](frame, path, units)
