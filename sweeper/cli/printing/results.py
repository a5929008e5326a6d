"""This module prints the table of results for `run` and `show`, with the best point and advice under it."""

import logging
import shlex
from collections.abc import Sequence
from typing import Any

import pandas as pd

from sweeper.analysis.flags import row_flags
from sweeper.analysis.ranking import baseline
from sweeper.analysis.ranking.best_points import (
    Best,
    best_points,
    front_in_words,
    in_words,
    scores_best_first,
    unanswered,
    why_no_best,
)
from sweeper.analysis.ranking.loose_ends import loose_ends
from sweeper.analysis.sheets.background import wall_time_in_words
from sweeper.analysis.sheets.sheet import Sheet
from sweeper.analysis.table.caveats import caveats_of
from sweeper.analysis.table.wide_table import RankedTable
from sweeper.analysis.why.findings import findings
from sweeper.analysis.why.kernels import Kernels
from sweeper.cli.output_format import Format
from sweeper.cli.printing.column_choice import choose_columns
from sweeper.cli.printing.frames import print_frame, table_width
from sweeper.cli.printing.sentences import print_lines, print_notes
from sweeper.cli.printing.sheets import print_sheet
from sweeper.errors import counted
from sweeper.model import RowKind
from sweeper.profilers.vocabulary.unified_memory import is_fault
from sweeper.store.counted_rows import Current
from sweeper.store.status import Completion
from sweeper.text.display import printable, quantity

log = logging.getLogger("sweeper")

# By judgement, these keep what is printed to about a screen.
_MAX_PROBLEMS = 20
_ROWS_OF_A_LONG_TABLE = 20
_MAX_COPIES = 6

_COPY_KINDS = (RowKind.MEMCPY, RowKind.MEMSET)


def print_results(
    current: Current,
    table: RankedTable,
    output_format: Format,
    *,
    selection: RankedTable | None = None,
    sheet: Sheet | None = None,
    metrics: Sequence[str] | None = None,
    extremes: bool = False,
    max_rows: int | None = None,
    status: Completion | None = None,
) -> None:
    """Print a table and the notes on it.

    `selection` is the part of the table to print, and the best point is then the best of its points. Of a table with
    more than `max_rows`, people see only the best few rows. A `sheet` is printed in place of the table, and a grid is
    never cut.
    """
    if table.frame.empty:
        log.info("There are no results yet.")
    problems_without_winner = unanswered(table)[:_MAX_PROBLEMS]
    printed = table
    if selection:
        printed = selection
        table = table.only(selection.kernels.point)
    kernels = Kernels(current, table)

    notes = []
    is_too_long = max_rows and len(table.frame) > max_rows and output_format is Format.TABLE
    if is_too_long and not (sheet and sheet.grid):
        printed, note = _best_rows(table)
        notes.append(note)
        if sheet:
            sheet = sheet.take(table.frame.index.get_indexer(printed.frame.index))
    if sheet:
        notes += print_sheet(sheet, output_format)
    elif not output_format.is_for_people:
        print_frame(printed.public(metrics, extremes=extremes), output_format)
    elif len(printed.frame):
        printed_kernels = Kernels(current, printed) if printed.is_by_shape else kernels
        notes += _print_for_people(printed, printed_kernels, output_format, metrics, extremes=extremes)

    notes += _answer(table, kernels, problems_without_winner)
    notes += loose_ends(current, table)
    if len(kernels.leading_cause):
        folder = printable(shlex.quote(current.store.shown))
        notes.append(f"For the evidence and what to change: sweeper explain {folder}")
    notes += row_flags.advice(printed if printed.is_by_shape else table)
    notes += caveats_of(current, status)
    print_notes(notes, output_format)


def _best_rows(table: RankedTable) -> tuple[RankedTable, str]:
    """Return the best few rows of a long table, or the first few if none is ranked, and a note that says so."""
    rows = scores_best_first(table).index
    which = "best"
    if rows.empty:
        rows = table.frame.index
        which = "first"
    few = table.with_rows(rows[:_ROWS_OF_A_LONG_TABLE])
    return few, f"These are the {which} {len(few.frame)} of {len(table.frame):,} rows; `sweeper show` prints them all."


def _print_for_people(
    table: RankedTable, kernels: Kernels, output_format: Format, metrics: Sequence[str] | None, *, extremes: bool
) -> list[str]:
    """Print the columns that say the most, and return notes on them."""
    width = table_width() if output_format is Format.TABLE else None
    chosen = choose_columns(table, kernels, metrics, extremes=extremes, width=width)
    if chosen.shared:
        print_lines([f"All rows: {chosen.shared}.", ""], output_format)
    print_frame(chosen.frame, output_format, chosen.units)

    notes = []
    if chosen.metrics_left_out:
        notes.append(f"{counted(chosen.metrics_left_out, 'more metric')}: choose with --metrics, or use --format csv.")
    return notes + wall_time_in_words(table)


def _answer(table: RankedTable, kernels: Kernels, problems_without_winner: Sequence[str]) -> list[str]:
    """Return the sentences that say which points are the best, or why none is, and what holds them back."""
    bests = best_points(table)
    notes = _copies_in_words(table, bests)
    notes += [in_words(table, best) for best in bests[:_MAX_PROBLEMS]]
    if len(bests) > _MAX_PROBLEMS:
        notes.append(f"... and {len(bests) - _MAX_PROBLEMS} or more other problems.")
    notes += front_in_words(table)
    notes += problems_without_winner
    reason_for_no_best = why_no_best(table)
    if reason_for_no_best:
        notes.append(reason_for_no_best)
    notes += baseline.in_words(table)
    notes += findings(kernels, bests)
    return notes


def _copies_in_words(table: RankedTable, bests: Sequence[Best]) -> list[str]:
    """Return lines on the longest copies at the best point, if there is one such point and the table omits them."""
    if len(bests) != 1 or table.kernels.kind.isin(_COPY_KINDS).any():
        return []
    best = bests[0]
    activities = table.activities[table.activities["measurement"] == table.kernels.point[best.row]]
    copies = activities[activities["kind"].isin(_COPY_KINDS)].sort_values("total", ascending=False)[:_MAX_COPIES]
    if copies.empty:
        return []

    what = "Copies and page faults" if any(map(is_fault, copies["name"])) else "Copies"
    where = " at the best point" if best.rivals > 1 else ""
    return [f"{what}{where} (--kind memcpy,memset has them all):", *map(_copy_in_words, copies.itertuples())]


def _copy_in_words(copy: Any) -> str:
    share = f"{copy.share:.1%} of the GPU's time" if pd.notna(copy.share) else "during kernels"
    return f"  {printable(copy.name)}: {counted(round(copy.calls), 'call')}, {quantity(copy.total, 's')}, {share}"
