"""`sweeper plan` shows what `run` would do with the same arguments."""

import logging
from argparse import ArgumentParser, Namespace

from sweeper.cli import options
from sweeper.cli.exit_status import ExitStatus
from sweeper.cli.output_format import Format

log = logging.getLogger("sweeper")

SUMMARY = "List a campaign's points, exclusions and exact commands. Launches nothing."
EXAMPLES = ("sweeper plan study.yaml params.n=64,128",)


def add_options(parser: ArgumentParser) -> None:
    options.add_campaign(parser)
    parser.add_argument(
        "--limit", type=int, default=20, metavar="N", help="list this many points; 0 lists all (default: %(default)s)"
    )
    options.add_format(parser)


def handle(arguments: Namespace) -> ExitStatus:
    from sweeper.cli.campaign_arguments import campaign_from, print_composed
    from sweeper.cli.preview import preview_of
    from sweeper.cli.printing.plan import print_plan

    campaign = campaign_from(arguments)
    if arguments.cfg:
        print_composed(campaign)
        return ExitStatus.OK

    preview = preview_of(campaign, arguments.out, max_points=arguments.limit or None)
    for warning in preview.warnings:
        log.warning(warning)
    print_plan(campaign, preview, Format(arguments.format))
    return ExitStatus.OK
