"""These functions add --columns, --pivot and --output, which `run` and `show` share, and carry them out."""

import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from sweeper.analysis.sheets.request import SheetRequest, request_for
from sweeper.cli.options import split_at_commas

if TYPE_CHECKING:
    from sweeper.analysis.sheets.sheet import Sheet
    from sweeper.analysis.table.wide_table import RankedTable
    from sweeper.store.counted_rows import Current

log = logging.getLogger("sweeper")


def add_sheet_options(parser: ArgumentParser) -> None:
    parser.add_argument("--columns", action="append", metavar="A,B", help="show exactly these columns, in this order")
    parser.add_argument(
        "--pivot", metavar="ROWS,COLUMNS", help="show one metric as a grid, with one parameter down and another across"
    )
    parser.add_argument("--output", metavar="FILE", help="also write the table to a .csv, .xlsx or .parquet file")


def sheet_request(
    arguments: Namespace, metrics: Sequence[str] = (), reversed_names: Collection[str] = ()
) -> SheetRequest | None:
    """Return what --columns or --pivot asks for, or None if neither is given."""
    columns = None if arguments.columns is None else split_at_commas(arguments.columns)
    pivot = None if arguments.pivot is None else split_at_commas([arguments.pivot])
    return request_for(columns, pivot, metrics, reversed_names)


def write_output(sheet: "Sheet", path: Path, current: "Current", table: "RankedTable") -> None:
    """Write a sheet of a table. A workbook is often passed on alone, so it gets the background and the warnings too."""
    from sweeper.analysis.flags import row_flags
    from sweeper.analysis.sheets.background import shared_labels_in_words
    from sweeper.analysis.table.caveats import caveats_of
    from sweeper.formats.spreadsheets import write_spreadsheet

    notes = [*shared_labels_in_words(sheet, table), *sheet.notes, *row_flags.advice(table), *caveats_of(current)]
    write_spreadsheet(replace(sheet, notes=notes), path)
    log.info(f"Wrote {path}.")
