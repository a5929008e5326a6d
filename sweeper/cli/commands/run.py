"""`sweeper run` measures the points of a campaign that are still missing, and prints the table."""

import logging
import shlex
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from sweeper.cli import options, sheet_options
from sweeper.cli.exit_status import ExitStatus
from sweeper.cli.output_format import Format
from sweeper.errors import SweeperError

if TYPE_CHECKING:
    from sweeper.analysis.sheets.request import SheetRequest
    from sweeper.analysis.sheets.sheet import Sheet
    from sweeper.analysis.table.wide_table import RankedTable
    from sweeper.config.schema import Campaign
    from sweeper.runner import Outcome
    from sweeper.store.counted_rows import Current

log = logging.getLogger("sweeper")

SUMMARY = "Run a campaign, or resume it. With no arguments, run the sample monte_carlo_pi."
EXAMPLES = (
    "sweeper run",
    "sweeper run --columns blocks,threads,duration,achieved_occupancy --output pi.xlsx",
    "sweeper run reduction profiler=ncu",
    "sweeper run study.yaml executor=slurm 'params.threads=range(32,1025,32)'",
    "sweeper run study.yaml 'hosts=[a100box,h100box]'",
    "sweeper run params.blocks=1024,4096 params.threads=32,64 -- ./pi {blocks} 8192 {threads}",
)

_MAX_PRINTED_ROWS = 200  # by judgement, nobody reads a longer table in a terminal, so only its best rows are printed


def add_options(parser: ArgumentParser) -> None:
    options.add_campaign(parser)
    parser.add_argument("--fresh", action="store_true", help="build and measure again, whatever is stored")
    sheet_options.add_sheet_options(parser)
    parser.add_argument("--metric", metavar="NAME", help="with --pivot, what the cells hold (default: the objective)")
    options.add_format(parser)


def handle(arguments: Namespace) -> ExitStatus:
    from sweeper.analysis.table.pivot import table_of
    from sweeper.cli.campaign_arguments import campaign_from, print_composed
    from sweeper.cli.printing.progress import log_how_it_went
    from sweeper.cli.printing.results import print_results
    from sweeper.runner import run_campaign

    campaign = campaign_from(arguments)
    if arguments.cfg:
        print_composed(campaign)
        return ExitStatus.OK
    campaign = _with_typed_options(campaign, arguments)
    request = _sheet_request(arguments)
    file = None if arguments.output is None else Path(arguments.output)
    if file:
        _check_output_file(file, campaign, arguments.out)

    outcome = run_campaign(campaign, arguments.out, fresh=arguments.fresh)
    store = outcome.current.store
    show = shlex.join(["sweeper", "show", store.shown, *_typed_sheet_options(arguments)])
    if outcome.queued and outcome.own_status.pending:
        if file:
            log.info(f"{file} was not written, since the jobs have not ended. When they have: {show}")
        return ExitStatus.OK

    table = table_of(outcome.current)
    try:
        sheet = _sheet(request, outcome.current, table)
        if file:
            _write_output_file(file, sheet, table, campaign, outcome.current)
    except SweeperError as error:
        log_how_it_went(store, outcome.own_status, is_shard=bool(campaign.shard))
        raise SweeperError(f"{error}\nThe results are stored. To try again: {show}") from None
    if outcome.queued:  # the user has asked not to wait for a table
        return ExitStatus.OK
    print_results(
        outcome.current, table, Format(arguments.format), sheet=sheet, max_rows=_MAX_PRINTED_ROWS, status=outcome.status
    )
    log_how_it_went(store, outcome.own_status, is_shard=bool(campaign.shard))
    return _exit_status(campaign, outcome, table)


def _sheet_request(arguments: Namespace) -> "SheetRequest | None":
    if arguments.metric is None:
        return sheet_options.sheet_request(arguments)
    if arguments.pivot is None:
        raise SweeperError("--metric says what the cells of a --pivot hold. To measure a metric, use metrics=NAME.")
    return sheet_options.sheet_request(arguments, options.split_at_commas([arguments.metric]))


def _typed_sheet_options(arguments: Namespace) -> list[str]:
    """Return the words that ask for the same columns or grid, and the same file, again."""
    words = []
    if arguments.columns:
        words += ["--columns", ",".join(arguments.columns)]
    if arguments.pivot:
        words += ["--pivot", arguments.pivot]
    if arguments.metric:
        words += ["--metric", arguments.metric]
    if arguments.output:
        words += ["--output", arguments.output]
    return words


def _with_typed_options(campaign: "Campaign", arguments: Namespace) -> "Campaign":
    """Return the campaign with the options, besides --out, that a message must repeat when it corrects the command."""
    words = ["--fresh"] if arguments.fresh else []
    words += _typed_sheet_options(arguments)
    if arguments.format != Format.TABLE:
        words += ["--format", arguments.format]
    if not words:  # a copy would have to enumerate the points again
        return campaign
    return replace(campaign, typed=(*campaign.typed, *words))


def _check_output_file(file: Path, campaign: "Campaign", out: str | None) -> None:
    """Refuse, before anything is launched, a file that cannot be written or that the campaign reads."""
    from sweeper.formats.spreadsheets import refuse_among_rows, require_writable
    from sweeper.planning import output_file
    from sweeper.planning.invocation import store_for

    require_writable(file)
    store = store_for(campaign, out)
    refuse_among_rows(file, store)
    output_file.refuse_if_an_input(campaign, file)


def _sheet(request: "SheetRequest | None", current: "Current", table: "RankedTable") -> "Sheet | None":
    """Return the columns or the grid that were asked for, if any were."""
    from sweeper.analysis.sheets.making import sheet_for

    return sheet_for(request, current, table) if request else None


def _write_output_file(
    file: Path, sheet: "Sheet | None", table: "RankedTable", campaign: "Campaign", current: "Current"
) -> None:
    """Write a sheet or else the whole table, and note the file as sweeper's own, so that no run measures again."""
    from sweeper.analysis.sheets.sheet import Sheet
    from sweeper.planning import output_file

    new_folders = [folder for folder in file.absolute().parents if not folder.exists()]
    try:
        sheet_options.write_output(sheet or Sheet(table.public(), table.all_units), file, current, table)
    except (SweeperError, OSError) as error:
        raise SweeperError(f"{file} was not written: {error}") from None
    output_file.note_as_outputs(campaign, current.store, [file, *new_folders])


def _exit_status(campaign: "Campaign", outcome: "Outcome", table: "RankedTable") -> ExitStatus:
    """Return OK if every point is done and one is the best. With no GPU and no profiler asked for, none need be."""
    from sweeper.analysis.ranking.best_points import awaits_objective, why_no_best
    from sweeper.planning.profiler_choice import chooses_profiler
    from sweeper.store.host_devices import is_cpu

    if outcome.own_status.failed or outcome.own_status.pending or outcome.has_host_failed:
        return ExitStatus.NOT_ALL_WELL
    devices = outcome.current.live_entries["device"].dropna()
    if chooses_profiler(campaign) and is_cpu(devices).all():
        return ExitStatus.OK
    return ExitStatus.NOT_ALL_WELL if why_no_best(table) and not awaits_objective(table) else ExitStatus.OK
