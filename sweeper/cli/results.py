"""show, output, report, compare and import."""

import dataclasses
import logging
import re
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from sweeper.analysis import flags
from sweeper.analysis.findings import findings
from sweeper.analysis.pivot import table_of
from sweeper.analysis.printed import output_at
from sweeper.analysis.ranking import best_points, in_words, ranked, why_no_best
from sweeper.analysis.selection import select
from sweeper.analysis.table import KINDS, Table
from sweeper.cli import output
from sweeper.cli.export import export
from sweeper.errors import SweeperError, counted, did_you_mean
from sweeper.profilers.vocabulary import METRICS
from sweeper.store.folder import Store
from sweeper.text.display import printable, shorten

log = logging.getLogger("sweeper")

_WIDEST = 14  # metrics on a terminal, unless more are asked for
_BESTS = 20
_DETAIL = ("block_size", "blocks_per_sm", "stack_bytes")


def _listed(options: Sequence[str] | None) -> list[str]:
    return [word.strip() for option in options or () for word in option.split(",")]


def _units(table: Table) -> dict[str, str]:
    extremes = {f"{name}_{end}": unit for name, unit in table.units.items() for end in ("min", "max")}
    summaries = {"spread": "ratio", "calls": "", "objective": table.units.get(table.objective, "")}
    return {table.summary_column(name): unit for name, unit in summaries.items()} | extremes | table.units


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
    own = [name for name in shown if name not in (*table.parameters.values(), *table.units)]
    dull = [
        name
        for name in own
        if shown[name].isna().all() or (name in ("calls", "repeats") and (shown[name].dropna() == 1).all())
    ]
    several = frame["_measurement"].nunique() > 1
    if (shown["status"] == "ok").all():
        dull.append("status")
    if several:
        dull.append("shape")
    # Unless kernels are summed or repeats are trimmed, the objective is in another column already.
    scale = frame["_calls"] if table.objective == "duration" else 1
    ranks = several and frame["_objective"].notna().any()
    if not ranks or not (frame["_objective"] / scale / frame[table.objective] - 1).abs().max() > 1e-6:
        dull.append(table.summary_column("objective"))
    shared = {
        name: values[0] for name in ("device", "profiler", "arch") if len(values := shown[name].dropna().unique()) == 1
    }
    shown = shown.drop(columns=list({*dull, *shared}))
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
    """`shown` is the part of the table to print. The best point is always the whole table's."""
    if table.frame.empty:
        log.info("There are no results yet.")
    bests, shown, cut = best_points(table), shown or table, []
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
        output.print_frame(
            frame, form, {name: unit for name, unit in _units(table).items() if name not in table.parameters.values()}
        )
    answers = [in_words(table, best) for best in bests[:_BESTS]]
    if len(bests) > _BESTS:
        answers.append(f"... and {len(bests) - _BESTS} or more other problems.")
    if why := why_no_best(table):
        answers.append(why)
    output.print_notes([*cut, *notes, *answers, *findings(table, bests), *flags.advice(table.frame)], form)


def show(arguments: Namespace) -> int:
    kinds = _listed(arguments.kind)
    for kind in set(kinds) - {*KINDS, "all"}:
        raise SweeperError(f"--kind '{kind}' is not a kind.{did_you_mean(kind, KINDS)}")
    table = table_of(Store.open(arguments.directory), kinds=KINDS if "all" in kinds else kinds)
    metrics = table.metrics if arguments.metrics == ["all"] else _listed(arguments.metrics) or None
    shown = select(
        table, arguments.where or [], arguments.kernel, _listed(arguments.sort), arguments.descending, arguments.top
    )
    if shown.frame.empty and not table.frame.empty:
        log.warning("No row is left after --where and --kernel.")
    if arguments.output:
        export(shown.public(metrics, extremes=arguments.minmax), Path(arguments.output), _units(table))
        log.info(f"Wrote {arguments.output}.")
    print_results(table, arguments.format, metrics, extremes=arguments.minmax, shown=shown)
    return 0


def output_(arguments: Namespace) -> int:
    print(output_at(Store.open(arguments.directory), arguments.point, arguments.repeat, arguments.pass_name), end="")
    return 0


def report(arguments: Namespace) -> int:
    from sweeper.report.page import page

    store = Store.open(arguments.directory)
    if arguments.output:
        Path(arguments.output).write_text(page(store), encoding="utf-8")
    else:
        store.write_text(store.report_file, page(store))
    print(arguments.output or Path(store.shown, store.report_file.name))
    return 0


def _fraction(text: str) -> float:
    """5% and 0.05 are the same, and so is 5: no one means a threshold of 500%."""
    if not (match := re.fullmatch(r"([0-9]*\.?[0-9]+) ?(%?)", text)):
        raise SweeperError(f"--threshold '{text}' is not a size such as 2% or 0.02.")
    return float(match[1]) / (100 if match[2] or float(match[1]) >= 1 else 1)


def compare(arguments: Namespace) -> int:
    from sweeper.analysis import compare, versions

    labels = (arguments.a, arguments.b) if arguments.b else versions.default_versions(arguments.a)
    found = compare.compare(
        versions.open_version(labels[0]),
        versions.open_version(labels[1]),
        arguments.metric,
        _fraction(arguments.threshold),
    )
    for warning in found.warnings:
        log.warning(warning)
    frame = found.frame
    if arguments.format in ("table", "markdown"):
        frame = frame.assign(name=frame["name"].map(shorten(frame["name"].unique(), 40))).dropna(axis=1, how="all")
    units = {f"{found.metric}_{which}": found.unit for which in "ab"} | dict.fromkeys(
        ("ratio", "ratio_low", "ratio_high"), ""
    )
    output.print_frame(frame, arguments.format, units)
    warnings = found.warnings if arguments.format == "markdown" else []
    output.print_notes([f"A is {labels[0]}, and B is {labels[1]}.", *found.summary, *warnings], arguments.format)
    return int(found.regressed)


def import_(arguments: Namespace) -> int:
    from sweeper.importer import import_logs
    from sweeper.importer.naming import Naming

    for word in arguments.set:
        if "=" not in word or not word.partition("=")[0].isidentifier():
            raise SweeperError(f"--set '{word}' is not key=value.")
    naming = Naming(arguments.command, arguments.path, dict(word.split("=", 1) for word in arguments.set))
    decimal = {"point": ".", "comma": ","}.get(arguments.decimal, arguments.decimal)
    imported = import_logs([Path(name) for name in arguments.logs], arguments.out, naming, decimal)
    print(imported)
    if imported.added:
        log.info(f"See them with: sweeper show {arguments.out}")
    return int(bool(imported.failed))
