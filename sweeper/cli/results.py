"""show, output, report, compare and import."""

import logging
import mimetypes
import re
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from sweeper.analysis.pivot import table_of
from sweeper.analysis.printed import output_at
from sweeper.analysis.selection import select
from sweeper.analysis.table import KINDS
from sweeper.cli import output
from sweeper.cli.export import export
from sweeper.cli.tables import print_results
from sweeper.errors import SweeperError, did_you_mean
from sweeper.store.folder import Store
from sweeper.store.stored import current_rows
from sweeper.text.display import shorten

log = logging.getLogger("sweeper")


def _listed(options: Sequence[str] | None) -> list[str]:
    return [word.strip() for option in options or () for word in option.split(",")]


def show(arguments: Namespace) -> int:
    kinds = _listed(arguments.kind)
    for kind in set(kinds) - {*KINDS, "all"}:
        raise SweeperError(f"--kind '{kind}' is not a kind.{did_you_mean(kind, KINDS)}")
    store = Store.open(arguments.directory)
    rows = current_rows(store)
    table = table_of(store, rows, kinds=KINDS if "all" in kinds else kinds)
    metrics = table.metrics if arguments.metrics == ["all"] else _listed(arguments.metrics) or None
    shown = select(
        table, arguments.where or [], arguments.kernel, _listed(arguments.sort), arguments.descending, arguments.top
    )
    if shown.frame.empty and not table.frame.empty:
        log.warning("No row is left after --where and --kernel.")
    if arguments.output:
        export(shown.public(metrics, extremes=arguments.minmax), Path(arguments.output), table.all_units)
        log.info(f"Wrote {arguments.output}.")
    print_results(store, rows, table, arguments.format, metrics, extremes=arguments.minmax, shown=shown)
    return 0


def output_(arguments: Namespace) -> int:
    print(output_at(Store.open(arguments.directory), arguments.point, arguments.repeat, arguments.pass_name), end="")
    return 0


def report(arguments: Namespace) -> int:
    from sweeper.report.page import page

    if mimetypes.guess_type(arguments.output or "")[0] not in (
        None,
        "text/html",
        "text/plain",
        "application/xhtml+xml",
    ):
        raise SweeperError(
            f"--output '{arguments.output}': a report is a web page, so end its name in .html. For a picture, use a "
            "chart's PNG or SVG button; for a PDF, print the page; for a spreadsheet, use `sweeper show --output`."
        )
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
    output.print_frame(frame, arguments.format, units, [name for name in list(units)[:2] if name in frame])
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
