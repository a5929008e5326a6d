"""`sweeper import` stores results that were measured without sweeper."""

import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from sweeper.cli import options
from sweeper.cli.exit_status import ExitStatus
from sweeper.errors import SweeperError
from sweeper.space.names import is_parameter_name

log = logging.getLogger("sweeper")

SUMMARY = "Store what a profiler, NVBench, Google Benchmark or Kernel Tuner has written."
EXAMPLES = (
    "sweeper import logs/ --out outputs/old --command 'pi {blocks} {samples} {threads}'",
    "sweeper import runs/ --out outputs/old --path 'runs/{gpu}/b{blocks}_t{threads}.csv'",
)

_DECIMAL_MARKS = {"point": ".", "comma": ","}


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("logs", nargs="+", metavar="LOG", help="the files to import, or folders of them")
    parser.add_argument(
        "--out", default="outputs/imported", metavar="DIR", help="the folder for the results (default: %(default)s)"
    )
    parser.add_argument("--command", metavar="PATTERN", help="take parameters from the logged command line")
    parser.add_argument(
        "--path", metavar="PATTERN", help="take parameters from the file's path; {rank} is the MPI rank"
    )
    parser.add_argument("--label", default="", help="give this import a name, which `history` shows")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="give every log this parameter")
    options.add_better(parser, "the direction of a tuner's objective, if it is not known")
    parser.add_argument("--decimal", choices=list(_DECIMAL_MARKS), help="the decimal mark, where a file leaves it open")


def handle(arguments: Namespace) -> ExitStatus:
    from sweeper.importer.importing import import_logs
    from sweeper.importer.naming import Naming

    tally = import_logs(
        [Path(name) for name in arguments.logs],
        arguments.out,
        Naming(command=arguments.command, path=arguments.path, fixed=_fixed_values(arguments.set)),
        decimal=_DECIMAL_MARKS.get(arguments.decimal),
        label=arguments.label,
        better=arguments.better,
    )
    print(tally)
    if tally.added:
        log.info(f"See them with: sweeper show {arguments.out}")
    return ExitStatus.NOT_ALL_WELL if tally.failed else ExitStatus.OK


def _fixed_values(words: Sequence[str]) -> dict[str, str]:
    """Return the parameters that --set gives every log."""
    values = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not equals or not is_parameter_name(name):
            raise SweeperError(f"--set '{word}' is not key=value.")
        values[name] = value
    return values
