"""`sweeper cancel` ends the tasks that a campaign has with a scheduler."""

from argparse import ArgumentParser, Namespace

from sweeper.cli import options
from sweeper.cli.exit_status import ExitStatus
from sweeper.errors import counted

SUMMARY = "End a campaign's jobs in a scheduler's queue, and no others."
EXAMPLES = ("sweeper cancel outputs/pi",)


def add_options(parser: ArgumentParser) -> None:
    options.add_store(parser)


def handle(arguments: Namespace) -> ExitStatus:
    from sweeper.executors.registry import EXECUTORS
    from sweeper.store.folder import Store

    store = Store.open(arguments.directory)
    cancelled = sum(executor.cancel(store) for executor in EXECUTORS.values())
    if cancelled:
        print(f"Cancelled {counted(cancelled, 'task')}. What they stored is kept.")
    else:
        print("This campaign has no jobs in the queue.")
    return ExitStatus.OK
