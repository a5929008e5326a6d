"""`sweeper show` prints the table of stored results, or writes it to a file."""

import logging
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from sweeper.cli import options, sheet_options
from sweeper.cli.exit_status import ExitStatus
from sweeper.cli.output_format import Format
from sweeper.errors import SweeperError, did_you_mean
from sweeper.model import RowKind

if TYPE_CHECKING:
    import pandas as pd

    from sweeper.analysis.table.wide_table import RankedTable
    from sweeper.store.counted_rows import Current

log = logging.getLogger("sweeper")

SUMMARY = "Print a row for each point and kernel, and a column for each metric."
EXAMPLES = (
    "sweeper show outputs/pi --sort duration --where 'threads >= 64' --top 10",
    "sweeper show outputs/pi --columns blocks,threads,duration,achieved_occupancy --output pi.xlsx",
    "sweeper show outputs/pi --pivot blocks,threads --metric achieved_occupancy",
)

_KINDS = [kind.value for kind in RowKind]
_PERCENTILE = re.compile(r" *p?(?P<number>100|[0-9]{1,2}(?:\.[0-9]+)?)%? *")  # 99, p99 or 99%


def add_options(parser: ArgumentParser) -> None:
    options.add_store(parser)
    options.add_objective(parser)
    parser.add_argument(
        "--metrics",
        "--metric",
        action="append",
        metavar="A,B",
        help="show only these metrics, or `all` of them; with --pivot, the one in the cells (default: the objective)",
    )
    parser.add_argument(
        "--where", "--filter", action="append", metavar="CONDITION", help="keep only the rows where this holds"
    )
    options.add_kernel(parser)
    parser.add_argument("--kind", action="append", help=f"show rows of these kinds: {', '.join(_KINDS)} or all")
    parser.add_argument("--sort", action="append", metavar="COLUMN", help="sort by this column")
    parser.add_argument("--descending", "--reverse", action="store_true", help="put the largest first")
    parser.add_argument("--top", type=int, metavar="N", help="keep only the first N rows")
    parser.add_argument("--minmax", "--min-max", action="store_true", help="add each metric's minimum and maximum")
    parser.add_argument(
        "--percentiles",
        nargs="?",
        const="50,90,99",
        metavar="P,Q",
        help="add these percentiles of the calls' times (without a value: %(const)s)",
    )
    parser.add_argument("--warmup", type=int, metavar="N", help="leave out each kernel's first N calls")
    parser.add_argument(
        "--by-range", nargs="?", type=int, const=0, metavar="DEPTH", help="group kernels by their NVTX range"
    )
    parser.add_argument("--by-shape", action="store_true", help="give each grid and block of a kernel its own row")
    sheet_options.add_sheet_options(parser)
    options.add_format(parser)


def handle(arguments: Namespace) -> ExitStatus:
    from sweeper.analysis.sheets.making import sheet_for
    from sweeper.analysis.sheets.sheet import Sheet
    from sweeper.analysis.table.pivot import table_by_shape, table_of
    from sweeper.analysis.table.selection import kernel_pattern
    from sweeper.cli.printing.results import print_results
    from sweeper.formats.spreadsheets import refuse_among_rows
    from sweeper.store.counted_rows import open_current
    from sweeper.store.folder import Store

    kinds = _kinds(arguments.kind)
    if arguments.by_shape and arguments.by_range is not None:
        raise SweeperError("--by-shape cannot be combined with --by-range, which pools kernels. Remove one.")
    request = sheet_options.sheet_request(
        arguments, options.split_at_commas(arguments.metrics), _sorted_downwards(arguments)
    )
    if request and arguments.minmax:
        log.warning("--minmax adds nothing to --columns or --pivot. Name what you want, such as duration_max.")

    store = Store.open(arguments.directory)
    if arguments.output:
        refuse_among_rows(Path(arguments.output), store)

    current = open_current(store).with_time_as(arguments.objective)
    rows = _rows(current, arguments)
    kernel = kernel_pattern(arguments.kernel)
    whole_table = table_of(current, rows, kinds, kernel)
    table = whole_table
    if arguments.by_shape:
        table = table_by_shape(whole_table, current, rows, kinds, kernel)
        if table.frame["shape"][table.kernels.kind == RowKind.KERNEL].isna().any():
            log.warning("Some rows pool all calls: nvprof gives shapes only in its trace, and never for counters.")

    metrics = None if request else _metrics(table, arguments.metrics)
    selection = _selection(current, table, arguments)
    sheet = None
    if request:
        has_whole_points = not kinds and not arguments.by_shape and _has_all_rows_of_its_points(selection, table)
        sheet = sheet_for(request, current, selection, has_whole_points=has_whole_points)
    if arguments.output:
        written = sheet or Sheet(selection.public(metrics, extremes=arguments.minmax), table.all_units)
        sheet_options.write_output(written, Path(arguments.output), current, selection)
        if any(run.host for run in store.runs):
            from sweeper.hosts.shipping.own_output import note_as_shown

            note_as_shown(store, Path(arguments.output))
    print_results(
        current,
        whole_table,
        Format(arguments.format),
        selection=selection,
        sheet=sheet,
        metrics=metrics,
        extremes=arguments.minmax,
    )
    return ExitStatus.OK


def _sorted_downwards(arguments: Namespace) -> list[str]:
    """Return the columns that --sort puts in falling order."""
    keys = options.split_at_commas(arguments.sort)
    return [key.lstrip("-") for key in keys if key.startswith("-") != arguments.descending]


def _has_all_rows_of_its_points(selection: "RankedTable", table: "RankedTable") -> bool:
    return len(selection.frame) == len(table.only(selection.kernels.point).frame)


def _kinds(values: Sequence[str] | None) -> list[str]:
    kinds = options.split_at_commas(values)
    for kind in kinds:
        if kind not in (*_KINDS, "all"):
            raise SweeperError(f"--kind '{kind}' is not a kind.{did_you_mean(kind, _KINDS)}")
    return _KINDS if "all" in kinds else kinds


def _metrics(table: "RankedTable", values: Sequence[str] | None) -> Sequence[str] | None:
    """Return the metrics that --metrics names, or None if the choice is left to sweeper."""
    if not values:
        return None
    return table.metrics if values == ["all"] else options.split_at_commas(values)


def _percentiles(text: str | None) -> list[float]:
    if not text:
        return []
    percentiles = []
    for word in text.lower().replace("median", "50").split(","):
        match = _PERCENTILE.fullmatch(word)
        if not match:
            raise SweeperError(f"--percentiles: '{word}' is not a number from 0 to 100.")
        percentiles.append(float(match["number"]))
    return list(dict.fromkeys(percentiles))


def _rows(current: "Current", arguments: Namespace) -> "pd.DataFrame":
    """Return the stored rows, or rows that are made anew from the single calls if an option needs those."""
    from sweeper.analysis.single_calls.recomputed_rows import rows_from_calls

    counts = [count for count in (arguments.warmup, arguments.by_range) if count is not None]
    if not counts and not arguments.percentiles:
        return current.rows
    if any(count < 0 for count in counts):
        raise SweeperError("--warmup and --by-range take a number from 0 up.")
    percentiles = _percentiles(arguments.percentiles)
    return rows_from_calls(current, arguments.warmup, percentiles, arguments.by_range, by_shape=arguments.by_shape)


def _selection(current: "Current", table: "RankedTable", arguments: Namespace) -> "RankedTable":
    """Return the rows that --where, --kernel and --top leave, in the order of --sort."""
    from sweeper.analysis.table.selection import select
    from sweeper.analysis.why.columns import CAUSE_COLUMN, LIMITER_COLUMN, explained_operands
    from sweeper.analysis.why.kernels import Kernels

    where = arguments.where or []
    sort = options.split_at_commas(arguments.sort)
    needs_causes = any(name in text for name in (CAUSE_COLUMN, LIMITER_COLUMN) for text in (*where, *sort))
    further = explained_operands(Kernels(current, table)) if needs_causes else None  # they take time to work out
    selection = select(
        table,
        where,
        arguments.kernel,
        sort,
        arguments.descending,
        arguments.top,
        further=further,
        keeps_failures=arguments.pivot is not None,  # an empty cell would say that there is no such point
    )
    if selection.frame.empty and not table.frame.empty:
        log.warning("No row is left after --where and --kernel.")
    return selection
