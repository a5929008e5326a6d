"""`sweeper calls` lists the single calls of some points, where `show` has only their averages."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from sweeper.cli import options
from sweeper.cli.exit_status import ExitStatus
from sweeper.cli.output_format import Format
from sweeper.errors import SweeperError

if TYPE_CHECKING:
    import pandas as pd

    from sweeper.analysis.table.wide_table import Table

log = logging.getLogger("sweeper")

SUMMARY = "Print every call at some points, or write a trace that Perfetto opens."
EXAMPLES = (
    "sweeper calls outputs/streams",
    "sweeper calls outputs/streams best worst --output trace.json",
)


def add_options(parser: ArgumentParser) -> None:
    options.add_store(parser)
    parser.add_argument("points", nargs="*", default=[], metavar="POINT", help=options.POINT_HELP)
    parser.add_argument(
        "--repeat", type=int, metavar="N", help="which repeat, from 0 (default: all; in a trace, the first)"
    )
    parser.add_argument("--output", metavar="FILE", help="write a .json trace, or a .csv, .xlsx or .parquet table")
    options.add_format(parser)


def handle(arguments: Namespace) -> ExitStatus:
    from sweeper.analysis.sheets.sheet import Sheet
    from sweeper.analysis.single_calls.listing import beside_parameters, calls_at
    from sweeper.cli.printing.call_list import CALL_UNITS, print_calls, warn_of_missing_calls
    from sweeper.formats.perfetto import write_trace
    from sweeper.formats.spreadsheets import is_spreadsheet, refuse_among_rows, write_spreadsheet
    from sweeper.store.folder import Store

    path = Path(arguments.output) if arguments.output else None
    if path and not is_spreadsheet(path) and path.suffix.lower() != ".json":
        raise SweeperError(f"--output '{path}' must end in .json for Perfetto, or in .csv, .xlsx or .parquet.")

    store = Store.open(arguments.directory)
    if path:
        refuse_among_rows(path, store)

    table, calls_by_row = calls_at(store, arguments.points, arguments.repeat)
    warn_of_missing_calls(table, calls_by_row)
    if not path:
        print_calls(table, calls_by_row, Format(arguments.format))
    elif is_spreadsheet(path):
        write_spreadsheet(Sheet(beside_parameters(table, calls_by_row), CALL_UNITS), path)
        log.info(f"Wrote {path}.")
    else:
        write_trace(path, _first_repeats_by_title(table, calls_by_row))
        log.info(f"Wrote {path}. Open it in Perfetto.")
    return ExitStatus.OK


def _first_repeats_by_title(table: "Table", calls_by_row: "dict[int, pd.DataFrame]") -> "dict[str, pd.DataFrame]":
    """Return the calls of each point's first repeat, under a title that has its device too if there are several."""
    devices = table.frame.loc[list(calls_by_row), "device"]
    calls_by_title = {}
    for row, calls in calls_by_row.items():
        title = table.point(row)
        if devices.nunique() > 1:
            title += f" on {devices[row]}"
        calls_by_title[title] = calls[calls["repeat"] == calls["repeat"].min()]
    return calls_by_title
