"""The table of results as people read it, with the answer under it."""

import logging
import shlex
from collections.abc import Sequence

import pandas as pd

from sweeper.analysis import baseline, flags
from sweeper.analysis.caveats import caveats_of
from sweeper.analysis.ranking import Best, best_points, front_in_words, in_words, ranked, unanswered, why_no_best
from sweeper.analysis.table import RankedTable
from sweeper.analysis.why.findings import findings
from sweeper.analysis.why.kernels import Kernels
from sweeper.cli import output
from sweeper.cli.columns import choose
from sweeper.errors import counted
from sweeper.profilers.timeline import ON_GPU
from sweeper.profilers.unified_memory import is_fault
from sweeper.store.current import Current
from sweeper.store.status import Status
from sweeper.text.display import printable, quantity

log = logging.getLogger("sweeper")

_BESTS = 20
_COPIES = 6


def _print_for_people(
    table: RankedTable, kernels: Kernels, form: str, metrics: Sequence[str] | None, *, extremes: bool
) -> list[str]:
    """Returns notes on the table."""
    chosen = choose(table, kernels, metrics, extremes=extremes, width=output.table_width() if form == "table" else None)
    if chosen.shared:
        output.print_lines([f"All rows: {chosen.shared}.", ""], form)
    output.print_frame(chosen.frame, form, chosen.units)
    notes = []
    if chosen.left_out:
        notes.append(f"{counted(chosen.left_out, 'more metric')}: choose with --metrics, or use --format csv.")
    if (table.kernels.is_wall & (table.kernels.kind == "kernel")).any():
        notes.append(
            "duration is the whole process's wall time. Registers and occupancy are the compiler's figures for that "
            "arch."
        )
    return notes


def print_results(
    current: Current,
    table: RankedTable,
    form: str,
    metrics: Sequence[str] | None = None,
    *,
    extremes: bool = False,
    at_most: int | None = None,
    shown: RankedTable | None = None,
    status: Status | None = None,
) -> None:
    """`shown` is the part of the table to print. The best point is the best of those."""
    if table.frame.empty:
        log.info("There are no results yet.")
    failed_problems, notes = unanswered(table)[:_BESTS], []
    table, shown = table.only(shown.kernels.point) if shown else table, shown or table
    bests, kernels = best_points(table), Kernels(current, table)
    if at_most and len(table.frame) > at_most and form == "table":
        best = ranked(table).index
        shown = table.with_rows((best if len(best) else table.frame.index)[:_BESTS])
        which = f"{'best' if len(best) else 'first'} {len(shown.frame)} of {len(table.frame):,} rows"
        notes.append(f"These are the {which}; `sweeper show` prints them all.")
    if form in ("csv", "json"):
        output.print_frame(shown.public(metrics, extremes=extremes), form)
    elif len(shown.frame):
        of_rows = Kernels(current, shown) if shown.is_by_shape else kernels
        notes += _print_for_people(shown, of_rows, form, metrics, extremes=extremes)
    notes += [*_copies(table, bests), *(in_words(table, best) for best in bests[:_BESTS])]
    if len(bests) > _BESTS:
        notes.append(f"... and {len(bests) - _BESTS} or more other problems.")
    notes += [
        *front_in_words(table),
        *failed_problems,
        *filter(None, [why_no_best(table)]),
        *baseline.in_words(table),
        *findings(kernels, bests),
    ]
    if len(kernels.leading):
        notes.append(
            f"For the evidence and what to change: sweeper explain {printable(shlex.quote(current.store.shown))}"
        )
    output.print_notes(
        [*notes, *flags.advice(shown if shown.is_by_shape else table), *caveats_of(current, status)], form
    )


def _copies(table: RankedTable, bests: Sequence[Best]) -> list[str]:
    """Where the rest of the GPU's time goes, at one point."""
    if len(bests) != 1 or table.kernels.kind.isin(ON_GPU[1:]).any():
        return []
    found = table.activities[table.activities["measurement"] == table.kernels.point[bests[0].row]]
    found = found[found["kind"].isin(ON_GPU[1:])].sort_values("total", ascending=False)
    lines = [
        f"  {printable(each.name)}: {counted(round(each.calls), 'call')}, {quantity(each.total, 's')}"
        + (f", {each.share:.1%} of the GPU's time" if pd.notna(each.share) else ", during kernels")
        for each in found[:_COPIES].itertuples()
    ]
    where = " at the best point" if bests[0].rivals > 1 else ""
    what = "Copies and page faults" if found["name"][:_COPIES].astype(object).map(is_fault).any() else "Copies"
    return [f"{what}{where} (--kind memcpy,memset has them all):", *lines] if lines else []
