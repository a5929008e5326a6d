"""This module prints the single calls of some points for `sweeper calls`. Points go by their rows of the table."""

import logging
from collections.abc import Iterable

import pandas as pd

from sweeper.analysis.single_calls.listing import beside_parameters
from sweeper.analysis.table.wide_table import Table
from sweeper.cli.output_format import Format
from sweeper.cli.printing.frames import print_frame, with_short_names
from sweeper.cli.printing.sentences import print_lines, print_notes
from sweeper.model import Flag
from sweeper.profilers.timeline.gpu_activity import MAX_STORED_CALLS

log = logging.getLogger("sweeper")

CALL_UNITS = {"start": "s", "duration": "s"}
_MAX_ROWS_FOR_PEOPLE = 1000  # by judgement, more are of use only to a program


def warn_of_missing_calls(table: Table, rows: Iterable[int]) -> None:
    """Warn of each point that made more calls than a store keeps."""
    for row in rows:
        if Flag.CALLS_CAPPED in str(table.frame.at[row, "flags"]):
            point = table.point(row) or "It"
            log.warning(
                f"{point} made more calls than are kept, which is at most {MAX_STORED_CALLS:,}. These are the first."
            )


def print_calls(table: Table, calls_by_row: dict[int, pd.DataFrame], output_format: Format) -> None:
    """Print every call for a program. For people, print each point's first calls, in the columns that vary."""
    if not output_format.is_for_people:
        print_frame(beside_parameters(table, calls_by_row), output_format)
        return

    calls_per_point = _MAX_ROWS_FOR_PEOPLE // len(calls_by_row)
    frame = beside_parameters(table, {row: calls[:calls_per_point] for row, calls in calls_by_row.items()})
    parameter_columns = list(frame)[: len(table.parameters)]
    constant = [name for name in (*parameter_columns, "repeat", "gpu") if frame[name].nunique() < 2]
    frame = with_short_names(frame).drop(columns=constant).dropna(axis=1, how="all")

    print_lines([f"At {'; '.join(map(table.point, calls_by_row))}:", ""], output_format)
    print_frame(frame, output_format, CALL_UNITS)
    call_count = sum(map(len, calls_by_row.values()))
    if len(frame) < call_count:
        print_notes([f"These are {len(frame):,} of {call_count:,}. Use --format csv, or --output."], output_format)
