"""`sweeper best` prints the winning point of each problem and device."""

import logging
from argparse import ArgumentParser, Namespace

from sweeper.cli import options
from sweeper.cli.exit_status import ExitStatus
from sweeper.cli.output_format import Format

log = logging.getLogger("sweeper")

SUMMARY = "Give the winning parameters, for a build or a program to use."
EXAMPLES = (
    "sweeper best outputs/matmul --format json",
    "sweeper best outputs/matmul --format header > tuned.h",
)


def add_options(parser: ArgumentParser) -> None:
    options.add_store(parser)
    options.add_objective(parser)
    parser.add_argument(
        "--where", action="append", metavar="CONDITION", help="choose among the points where this holds"
    )
    parser.add_argument(
        "--name", help="the header's namespace (default: CAMPAIGN_best), or the variables' prefix (default: BEST)"
    )
    options.add_format(parser, Format.HEADER, Format.ENV)


def handle(arguments: Namespace) -> ExitStatus:
    from sweeper.analysis.ranking.winners import winners_of
    from sweeper.cli.printing.frames import frame_of, print_frame, print_json
    from sweeper.formats.cpp_header import cpp_header
    from sweeper.formats.shell_variables import shell_variables
    from sweeper.store.counted_rows import open_current
    from sweeper.store.folder import Store

    current = open_current(Store.open(arguments.directory)).with_time_as(arguments.objective)
    winners = winners_of(current, arguments.where or [])
    for warning in winners.warnings:
        log.warning(warning)

    output_format = Format(arguments.format)
    if output_format is Format.HEADER:
        print(cpp_header(winners, arguments.name))
    elif output_format is Format.ENV:
        print(shell_variables(winners, arguments.name))
    elif output_format is Format.JSON:
        print_json(winners.records)
    else:
        print_frame(frame_of(winners.records), output_format, winners.units)
    return ExitStatus.OK
