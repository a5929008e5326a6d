"""`sweeper best` prints the winning point of each problem and device."""

import logging
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from sweeper.cli import options
from sweeper.cli.exit_status import ExitStatus
from sweeper.cli.output_format import Format
from sweeper.errors import SweeperError

if TYPE_CHECKING:
    from sweeper.analysis.ranking.winners import Winners

log = logging.getLogger("sweeper")

SUMMARY = "Give the winning parameters, for a build or a program to use."
EXAMPLES = (
    "sweeper best outputs/matmul --format json",
    "sweeper best outputs/matmul --format header > tuned.h",
    "sweeper best outputs/triton_matmul --format triton > tuned.py",
)


def add_options(parser: ArgumentParser) -> None:
    options.add_store(parser)
    options.add_objective(parser)
    parser.add_argument(
        "--where", action="append", metavar="CONDITION", help="choose among the points where this holds"
    )
    parser.add_argument(
        "--name",
        help="the header's namespace (default: CAMPAIGN_best), the variables' prefix (default: BEST), or a prefix "
        "for the names in Triton's module",
    )
    parser.add_argument(
        "--kwargs", metavar="A,B", help="the values that Triton's configs give to the kernel (default: the tuned ones)"
    )
    options.add_format(parser, Format.HEADER, Format.TRITON, Format.ENV)


def handle(arguments: Namespace) -> ExitStatus:
    from sweeper.analysis.ranking.winners import winners_of
    from sweeper.cli.printing.frames import frame_of, print_frame, print_json
    from sweeper.formats.cpp_header import cpp_header
    from sweeper.formats.shell_variables import shell_variables
    from sweeper.store.counted_rows import open_current
    from sweeper.store.folder import Store

    output_format = Format(arguments.format)
    if arguments.kwargs is not None and output_format is not Format.TRITON:
        raise SweeperError("--kwargs is for Triton's configs. Add --format triton.")
    current = open_current(Store.open(arguments.directory)).with_time_as(arguments.objective)
    winners = winners_of(current, arguments.where or [])
    for warning in winners.warnings:
        log.warning(warning)

    if output_format is Format.HEADER:
        print(cpp_header(winners, arguments.name))
    elif output_format is Format.TRITON:
        _print_triton_module(winners, arguments)
    elif output_format is Format.ENV:
        print(shell_variables(winners, arguments.name))
    elif output_format is Format.JSON:
        print_json(winners.records)
    else:
        print_frame(frame_of(winners.records), output_format, winners.units)
    return ExitStatus.OK


def _print_triton_module(winners: "Winners", arguments: Namespace) -> None:
    """Print the module, and name the values that it leaves out unless the user has chosen them."""
    from sweeper.formats.triton_configs import config_keys
    from sweeper.formats.triton_module import triton_module

    asked_kwargs = None if arguments.kwargs is None else arguments.kwargs.replace(",", " ").split()
    keys = config_keys(winners, asked_kwargs)
    print(triton_module(winners, keys, arguments.name))
    if keys.left_out and asked_kwargs is None:
        names = ", ".join(winners.values[key].name for key in keys.left_out)
        log.warning(
            f"Not tuned, and so in no config: {names}. The module's autotune gives the kernel those that it takes. "
            "Otherwise pass them yourself, or list all of a config's values under --kwargs."
        )
