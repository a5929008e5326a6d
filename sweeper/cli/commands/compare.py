"""`sweeper compare` sets two versions of some results against each other."""

import logging
from argparse import ArgumentParser, Namespace

from sweeper.cli import options
from sweeper.cli.exit_status import ExitStatus
from sweeper.cli.output_format import Format

log = logging.getLogger("sweeper")

SUMMARY = "Say whether B is better or worse than A, point by point. Exits 1 on any `worse`."
EXAMPLES = (
    "sweeper compare outputs/before outputs/after --format markdown",
    "sweeper compare outputs/pi@previous outputs/pi",
    "sweeper compare outputs/pi@A100 outputs/pi@H100",
    "sweeper compare outputs/fit@solver=old outputs/fit@solver=new",
)


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "a",
        metavar="A",
        help="DIR, or DIR@ and then previous, a label, a device, a profiler, a run_id, a revision or name=value",
    )
    parser.add_argument(
        "b", metavar="B", nargs="?", help="written as A is; without it, A's two devices or last two revisions are used"
    )
    options.add_verdict_options(parser)


def handle(arguments: Namespace) -> ExitStatus:
    from sweeper.analysis.comparing.comparison import compare
    from sweeper.analysis.comparing.versions import default_versions, open_version
    from sweeper.cli.printing.comparison import print_comparison

    name_a, name_b = (arguments.a, arguments.b) if arguments.b else default_versions(arguments.a)
    version_a = open_version(name_a)
    version_b = open_version(name_b)
    threshold = options.threshold_fraction(arguments.threshold)
    comparison = compare(version_a, version_b, arguments.metric, threshold, arguments.better)

    for warning in comparison.warnings:
        log.warning(warning)
    print_comparison(comparison, name_a, name_b, Format(arguments.format))
    return ExitStatus.NOT_ALL_WELL if comparison.regressed else ExitStatus.OK
