"""show, output, report and import."""

import logging
import mimetypes
import re
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from sweeper.analysis.calls import rows_from_calls
from sweeper.analysis.pivot import table_by_shape, table_of
from sweeper.analysis.printed import output_at
from sweeper.analysis.selection import select
from sweeper.analysis.table import KINDS
from sweeper.cli.export import export
from sweeper.cli.tables import print_results
from sweeper.errors import SweeperError, did_you_mean
from sweeper.store.current import open_current
from sweeper.store.folder import Store

log = logging.getLogger("sweeper")


def _listed(options: Sequence[str] | None) -> list[str]:
    return [word.strip() for option in options or () for word in option.split(",")]


def _percentiles(text: str | None) -> list[float]:
    found = []
    for word in text.lower().replace("median", "50").split(",") if text else ():
        if not (number := re.fullmatch(r" *p?(100|[0-9]{1,2}(?:\.[0-9]+)?)%? *", word)):
            raise SweeperError(f"--percentiles: '{word}' is not a number from 0 to 100.")
        found.append(float(number[1]))
    return list(dict.fromkeys(found))


def show(arguments: Namespace) -> int:
    kinds = _listed(arguments.kind)
    for kind in set(kinds) - {*KINDS, "all"}:
        raise SweeperError(f"--kind '{kind}' is not a kind.{did_you_mean(kind, KINDS)}")
    if arguments.by_shape and (arguments.by_range is not None):
        raise SweeperError("--by-shape cannot be combined with --by-range, which pools kernels. Remove one.")
    current = open_current(Store.open(arguments.directory)).with_time_as(arguments.objective)
    rows = current.rows
    if arguments.percentiles or arguments.warmup is not None or arguments.by_range is not None:
        if min(arguments.warmup or 0, arguments.by_range or 0) < 0:
            raise SweeperError("--warmup and --by-range take a number from 0 up.")
        percentiles = _percentiles(arguments.percentiles)
        rows = rows_from_calls(current, arguments.warmup, percentiles, arguments.by_range, by_shape=arguments.by_shape)
    kinds = list(KINDS) if "all" in kinds else kinds
    whole = table_of(current, rows, kinds)
    table = table_by_shape(whole, current, rows, kinds) if arguments.by_shape else whole
    if arguments.by_shape and table.frame["shape"][table.kernels.kind == "kernel"].isna().any():
        log.warning("Some rows pool all calls: nvprof gives shapes only in its trace, and never for counters.")
    metrics = table.metrics if arguments.metrics == ["all"] else _listed(arguments.metrics) or None
    shown = select(
        table, arguments.where or [], arguments.kernel, _listed(arguments.sort), arguments.descending, arguments.top
    )
    if shown.frame.empty and not table.frame.empty:
        log.warning("No row is left after --where and --kernel.")
    if arguments.output:
        export(shown.public(metrics, extremes=arguments.minmax), Path(arguments.output), table.all_units)
        log.info(f"Wrote {arguments.output}.")
    print_results(current, whole, arguments.format, metrics, extremes=arguments.minmax, shown=shown)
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
        Path(arguments.output).write_text(page(store, arguments.objective), encoding="utf-8")
    else:
        store.write_text(store.report_file, page(store, arguments.objective))
    print(arguments.output or Path(store.shown, store.report_file.name))
    return 0


def import_(arguments: Namespace) -> int:
    from sweeper.importer import import_logs
    from sweeper.importer.naming import Naming

    for word in arguments.set:
        if "=" not in word or not word.partition("=")[0].isidentifier():
            raise SweeperError(f"--set '{word}' is not key=value.")
    naming = Naming(arguments.command, arguments.path, dict(word.split("=", 1) for word in arguments.set))
    decimal = {"point": ".", "comma": ","}.get(arguments.decimal, arguments.decimal)
    paths = [Path(name) for name in arguments.logs]
    imported = import_logs(paths, arguments.out, naming, decimal, arguments.label, arguments.better)
    print(imported)
    if imported.added:
        log.info(f"See them with: sweeper show {arguments.out}")
    return int(bool(imported.failed))
