"""This module writes a sheet to a .csv, .xlsx or .parquet file, in which text stays text."""

import tempfile
from pathlib import Path
from typing import Any

from sweeper.analysis.sheets.sheet import Sheet
from sweeper.errors import SweeperError
from sweeper.store.folder import Store

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")  # a spreadsheet would evaluate a CSV cell that starts so


def _write_csv(sheet: Sheet, path: Path) -> None:
    frame = sheet.frame.copy()
    for name in frame:
        if frame[name].dtype.kind not in "ifb":
            frame[name] = frame[name].map(_not_a_formula)
    values_across = sheet.grid.values_across if sheet.grid else {}
    numbers = {name for name, value in values_across.items() if isinstance(value, int | float)}
    headings = [name if name in numbers else _not_a_formula(name) for name in frame]
    frame.to_csv(path, index=False, header=headings, encoding="utf-8-sig")  # Excel needs the byte order mark


def _not_a_formula(value: Any) -> Any:
    """Return a cell's value, behind an apostrophe if it is text that starts like a formula."""
    if isinstance(value, str) and value.startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value


def _write_xlsx(sheet: Sheet, path: Path) -> None:
    from sweeper.formats.workbook import write_workbook  # openpyxl is slow to import, and is seldom needed

    write_workbook(sheet, path)


def _write_parquet(sheet: Sheet, path: Path) -> None:
    sheet.frame.to_parquet(path, index=False)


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


def refuse_among_rows(path: Path, store: Store) -> None:
    """Raise an error if a file would lie in a folder whose files are all read as the store's own."""
    for folder in (store.results, store.details):
        if path.resolve().is_relative_to(folder.resolve()):
            raise SweeperError(
                f"--output '{path}' would lie among the store's own rows. Name a file outside {folder.name}/."
            )


def write_spreadsheet(sheet: Sheet, path: Path) -> None:
    """Write a sheet in the format that the file's name ends in, making its folder if need be."""
    require_writable(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    _WRITERS[path.suffix.lower()](sheet, path)
