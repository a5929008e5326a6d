"""`sweeper explain` gives the causes of a point's time, from its metrics."""

from argparse import ArgumentParser, Namespace

from sweeper.cli import options
from sweeper.cli.exit_status import ExitStatus
from sweeper.cli.output_format import Format

SUMMARY = "Say what holds each kernel back; with two points, why one is slower."
EXAMPLES = (
    "sweeper explain outputs/transpose",
    "sweeper explain outputs/transpose best way=naive,rows=8 --measure",
)


def add_options(parser: ArgumentParser) -> None:
    options.add_store(parser)
    parser.add_argument("point", nargs="?", metavar="POINT", help=options.POINT_HELP)
    parser.add_argument("other", nargs="?", metavar="OTHER", help="a second point, to set against the first")
    options.add_objective(parser)
    parser.add_argument("--measure", action="store_true", help="first collect metrics=explain at just these points")
    parser.add_argument("--parameters", action="store_true", help="only say what each parameter does")
    options.add_format(parser)


def handle(arguments: Namespace) -> ExitStatus:
    from sweeper.cli.printing.explanations import print_causes, print_effects
    from sweeper.explainer import explained
    from sweeper.store.folder import Store

    kernels, rows = explained(
        Store.open(arguments.directory),
        arguments.point or "best",
        arguments.other,
        measure=arguments.measure,
        objective=arguments.objective,
    )
    if arguments.parameters:
        print_effects(kernels, rows[0], Format(arguments.format))
    else:
        print_causes(kernels, rows, Format(arguments.format), with_effects=not arguments.point)
    return ExitStatus.OK
