"""`sweeper output` prints the stored output of one launch."""

from argparse import ArgumentParser, Namespace

from sweeper.cli import options
from sweeper.cli.exit_status import ExitStatus

SUMMARY = "Print what the program printed at a point."
EXAMPLES = (
    "sweeper output outputs/pi",
    "sweeper output outputs/pi blocks=1024,threads=64 --repeat 2",
)


def add_options(parser: ArgumentParser) -> None:
    options.add_store(parser)
    parser.add_argument("point", nargs="?", default="best", metavar="POINT", help=options.POINT_HELP)
    parser.add_argument(
        "--repeat", type=int, metavar="N", help="which repeat, from 0 (default: one that failed, or else the first)"
    )
    parser.add_argument("--pass", dest="pass_name", metavar="NAME", help="which pass: plain, summary, trace or metrics")


def handle(arguments: Namespace) -> ExitStatus:
    from sweeper.analysis.table.printed_output import output_at
    from sweeper.store.folder import Store

    store = Store.open(arguments.directory)
    print(output_at(store, arguments.point, arguments.repeat, arguments.pass_name), end="")
    return ExitStatus.OK
