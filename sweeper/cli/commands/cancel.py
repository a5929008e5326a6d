"""`sweeper cancel` ends a campaign's runs on hosts, and the tasks that it has with a scheduler."""

import logging
from argparse import ArgumentParser, Namespace

from sweeper.cli import options
from sweeper.cli.exit_status import ExitStatus
from sweeper.errors import counted

log = logging.getLogger("sweeper")

SUMMARY = "End a campaign's jobs on hosts or in a scheduler's queue, and no others."
EXAMPLES = ("sweeper cancel outputs/pi",)


def add_options(parser: ArgumentParser) -> None:
    options.add_store(parser)


def handle(arguments: Namespace) -> ExitStatus:
    from sweeper.executors.registry import cancel_tasks
    from sweeper.hosts.known_hosts import known_hosts
    from sweeper.hosts.supervising import cancel_on_hosts
    from sweeper.store.folder import Store

    store = Store(arguments.directory)
    if not known_hosts(store):  # a host may be at work for a store that has no run yet
        store = Store.open(arguments.directory)
    host_names, errors = cancel_on_hosts(store)
    cancelled = cancel_tasks(store)

    if host_names:
        print(f"Cancelled the run on {', '.join(host_names)}. What it stored is kept.")
    if cancelled:
        print(f"Cancelled {counted(cancelled, 'task')}. What they stored is kept.")
    for error in errors:
        log.error(f"Nothing was cancelled on {error}")
    if not (host_names or cancelled or errors):
        print("This campaign has no jobs in the queue.")
    return ExitStatus.NOT_ALL_WELL if errors else ExitStatus.OK
