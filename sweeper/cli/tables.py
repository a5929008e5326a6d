"""The table of results as people read it, with the answer under it."""

import dataclasses
import logging
from collections.abc import Sequence

import pandas as pd

from sweeper.analysis import baseline, flags
from sweeper.analysis.activities import ON_GPU
from sweeper.analysis.findings import findings
from sweeper.analysis.ranking import Best, best_points, in_words, ranked, unanswered, why_no_best
from sweeper.analysis.table import Table
from sweeper.cli import output
from sweeper.errors import counted
from sweeper.profilers.vocabulary import METRICS
from sweeper.text.display import printable, quantity, shorten

log = logging.getLogger("sweeper")

_WIDEST = 14  # metrics on a terminal, unless more are asked for
_BESTS = 20
_COPIES = 6
_DETAIL = ("block_size", "blocks_per_sm", "stack_bytes")


def _for_people(table: Table, metrics: Sequence[str] | None, *, extremes: bool) -> tuple[pd.DataFrame, list[str]]:
    """Without the columns that say nothing, and with what all rows share said once."""
    notes, frame = [], table.frame
    if metrics is None:
        empty = [
            name
            for name in ("static_shared_memory", "dynamic_shared_memory", "spill_bytes")
            if name in frame and not frame[name].any()
        ]
        wanted = [name for name in table.metrics if name not in (*_DETAIL, *empty) or name == table.objective]
        first = sorted(
            wanted,
            key=lambda name: (name != table.objective, name not in METRICS and ("__" in name or " " in name)),
        )
        metrics = [name for name in wanted if name in first[:_WIDEST]]
        if len(metrics) < len(wanted):
            notes.append(
                f"{counted(len(wanted) - len(metrics), 'more metric')} not shown: choose with --metrics, or use "
                "--format csv."
            )
    shown = table.public(metrics, extremes=extremes)
    shown["profiler"] = shown["profiler"].where(frame["_launched"].to_numpy())
    own = [name for name in shown if name not in (*table.parameters.values(), *table.derived.values(), *table.units)]
    dull = [name for name in own if shown[name].isna().all()]
    several = frame["_measurement"].nunique() > 1
    if (shown["status"] == "ok").all():
        dull.append("status")
    if several:
        dull.append("shape")
    dull += map(table.summary_column, table.dull_summaries)
    shared = {
        name: values[0] for name in ("device", "profiler", "arch") if len(values := shown[name].dropna().unique()) == 1
    }
    shown = shown.drop(columns=list({*dull, *shared}), errors="ignore")
    if "name" in shown:
        shown["name"] = shown["name"].map(shorten(shown["name"].unique(), 40))
    if "message" in shown:
        shown["message"] = shown["message"].map(
            lambda text: text if len(text) <= 80 else f"{text[:77]}...", na_action="ignore"
        )
    if said := ", ".join(f"{name} {printable(value)}" for name, value in shared.items() if value != "none"):
        notes.insert(0, f"All rows: {said}.")
    if (frame["_wall"] & (frame["_kind"] == "kernel")).any():
        notes.append(
            "duration is the whole process's wall time. Registers and occupancy are the compiler's figures for "
            "that arch."
        )
    return shown, notes


def print_results(
    table: Table,
    form: str,
    metrics: Sequence[str] | None = None,
    *,
    extremes: bool = False,
    at_most: int | None = None,
    shown: Table | None = None,
) -> None:
    """`shown` is the part of the table to print. The best point is the best of those."""
    if table.frame.empty:
        log.info("There are no results yet.")
    failed_problems = unanswered(table)[:_BESTS]
    table, shown, cut = table.only(shown.frame["_measurement"]) if shown else table, shown or table, []
    bests = best_points(table)
    if at_most and len(table.frame) > at_most and form == "table":
        best = ranked(table)
        shown = dataclasses.replace(table, frame=(best if len(best) else table.frame)[:_BESTS])
        which = f"{'best' if len(best) else 'first'} {len(shown.frame)} of {len(table.frame):,} rows"
        cut = [f"These are the {which}; `sweeper show` prints them all."]
    if form in ("csv", "json"):
        frame, notes = shown.public(metrics, extremes=extremes), list[str]()
    else:
        frame, notes = _for_people(shown, metrics, extremes=extremes)
    if len(frame) or form in ("csv", "json"):
        output.print_frame(frame, form, table.all_units)
    answers = [in_words(table, best) for best in bests[:_BESTS]]
    if len(bests) > _BESTS:
        answers.append(f"... and {len(bests) - _BESTS} or more other problems.")
    answers += [*failed_problems, *filter(None, [why_no_best(table)]), *baseline.in_words(table)]
    output.print_notes(
        [*cut, *notes, *_copies(table, bests), *answers, *findings(table, bests), *flags.advice(table.frame)], form
    )


def _copies(table: Table, bests: Sequence[Best]) -> list[str]:
    """Where the rest of the GPU's time goes, at one point."""
    if len(bests) != 1 or table.frame["_kind"].isin(ON_GPU[1:]).any():
        return []
    found = table.activities[table.activities["measurement"] == table.frame.at[bests[0].row, "_measurement"]]
    found = found[found["kind"].isin(ON_GPU[1:])].sort_values("total", ascending=False)
    lines = [
        f"  {printable(each.name)}: {counted(round(each.calls), 'call')}, {quantity(each.total, 's')}"
        + (f", {each.share:.1%} of the GPU's time" if pd.notna(each.share) else ", during kernels")
        for each in found[:_COPIES].itertuples()
    ]
    where = " at the best point" if bests[0].rivals > 1 else ""
    return [f"Copies{where} (--kind memcpy,memset has them all):", *lines] if lines else []
