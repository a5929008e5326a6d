"""`sweeper status` says how far a campaign has come."""

from argparse import ArgumentParser, Namespace

from sweeper.cli import options
from sweeper.cli.exit_status import ExitStatus
from sweeper.cli.output_format import Format

SUMMARY = "Count the points that are done, failed (and why) and pending."
EXAMPLES = ("sweeper status outputs/pi",)


def add_options(parser: ArgumentParser) -> None:
    options.add_store(parser)
    options.add_format(parser)


def handle(arguments: Namespace) -> ExitStatus:
    from sweeper.analysis.ranking.loose_ends import asks_more_of_winners, loose_ends
    from sweeper.analysis.table.pivot import table_of
    from sweeper.cli.printing.progress import print_status
    from sweeper.executors.registry import queues_of
    from sweeper.hosts.supervising import queues_on_hosts
    from sweeper.store.counted_rows import open_current
    from sweeper.store.entries import STATUS_COLUMNS
    from sweeper.store.folder import Store
    from sweeper.store.layout import column_of

    # The queues are asked first, so that a task that ends meanwhile has its results in what is read.
    queues = queues_on_hosts(Store(arguments.directory))  # a store's first results may come only now
    store = Store.open(arguments.directory)
    queues += queues_of(store)
    current = open_current(store, [*STATUS_COLUMNS, *map(column_of, store.layout.parameters)])
    unfinished = []
    if asks_more_of_winners(current.goal):  # only then is it worth reading every column, to rank the points
        current = open_current(store)
        unfinished = loose_ends(current, table_of(current))
    print_status(current, queues, unfinished, Format(arguments.format))
    return ExitStatus.OK
