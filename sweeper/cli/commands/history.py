"""`sweeper history` shows results over all their runs, and can judge the latest run by the earlier ones."""

from argparse import ArgumentParser, Namespace
from functools import partial

from sweeper.cli import options
from sweeper.cli.exit_status import ExitStatus
from sweeper.cli.output_format import Format
from sweeper.errors import SweeperError

SUMMARY = "Follow each point over its runs, and find where it changed."
EXAMPLES = (
    "sweeper history outputs/nightly",
    "sweeper history outputs/nightly --check --confirm",
    "sweeper history outputs/2025 outputs/nightly --check --format markdown",
)


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("directories", nargs="+", metavar="DIR", help="a folder of results, or several, oldest first")
    parser.add_argument(
        "--check", action="store_true", help="exit 1 if the latest run is worse than its history allows, or incomplete"
    )
    parser.add_argument(
        "--confirm", action="store_true", help="with --check, measure the suspect points again before judging them"
    )
    parser.add_argument("--label", help="with --check, also exit 1 unless the latest run has this label")
    parser.add_argument("--where", action="append", metavar="CONDITION", help="keep only the points where this holds")
    options.add_kernel(parser)
    options.add_verdict_options(parser)


def handle(arguments: Namespace) -> ExitStatus:
    from sweeper.analysis.history.series import history_of
    from sweeper.cli.printing.history import print_history

    if arguments.confirm and not arguments.check:
        raise SweeperError("--confirm measures the suspects of a check again. Add --check.")
    read_history = partial(
        history_of,
        arguments.directories,
        metric=arguments.metric,
        threshold=options.threshold_fraction(arguments.threshold),
        where=arguments.where or [],
        kernel=arguments.kernel,
        better=arguments.better,
        label=arguments.label,
    )
    if arguments.confirm:
        from sweeper.confirmer import confirmed_history

        history = confirmed_history(read_history)
    else:
        history = read_history()
    print_history(history, Format(arguments.format), checked=arguments.check)
    return ExitStatus.NOT_ALL_WELL if arguments.check and history.regressed else ExitStatus.OK
