"""`status` and `cancel` reach a store's hosts through this module. Neither needs the run that started the jobs."""

import contextlib
import logging
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

from sweeper.errors import SweeperError
from sweeper.executors.base import Queue
from sweeper.hosts import jobs, queued_tasks, together
from sweeper.hosts.connecting import connect
from sweeper.hosts.homecoming import Homecoming
from sweeper.hosts.known_hosts import KnownHost, known_hosts
from sweeper.hosts.link import Link
from sweeper.hosts.mirroring import Mirroring
from sweeper.hosts.queued_tasks import HostQueue
from sweeper.store.claims import InUse, claim
from sweeper.store.folder import Store
from sweeper.text.display import printable

log = logging.getLogger("sweeper")

T = TypeVar("T")


def queues_on_hosts(store: Store) -> list[Queue]:
    """Fetch the results of the hosts that may be at work, and return what each is doing."""
    answers = _ask_hosts_at_work(store, _report)
    queues = []
    for name, answer in answers.items():
        if isinstance(answer, SweeperError):
            log.warning(f"{name} has not sent its latest results: {answer}")
        else:
            queues += answer
    return queues


def cancel_on_hosts(store: Store) -> tuple[list[str], list[str]]:
    """End the hosts' runs and their queued tasks. Return the hosts that had some, and a line for each that failed."""
    answers = _ask_hosts_at_work(store, _cancel)
    names = [name for name, answer in answers.items() if answer is True]
    return names, together.errors_among(answers)


def _ask_hosts_at_work(store: Store, ask: Callable[[KnownHost, Homecoming | None], T]) -> dict[str, T | SweeperError]:
    hosts = [known for known in known_hosts(store) if known.may_be_at_work]
    if not hosts:
        return {}
    with _homecoming_unless_in_use(store) as homecoming:
        return together.on_each({known.name: partial(ask, known, homecoming) for known in hosts})


@contextlib.contextmanager
def _homecoming_unless_in_use(store: Store) -> Iterator[Homecoming | None]:
    """Claim the store, and gather what has come by the end. A run that has the store is fetching the results itself."""
    with contextlib.ExitStack() as claimed:
        try:
            claimed.enter_context(claim(store, None, "a command that fetches the hosts' results"))
        except SweeperError as error:
            if not isinstance(error, InUse):
                log.warning(f"The hosts' latest results are not fetched. {error}")
            yield None
            return
        yield claimed.enter_context(contextlib.closing(Homecoming(store)))


def _report(known: KnownHost, homecoming: Homecoming | None) -> list[Queue]:
    with connect(known.host) as link:
        return _look_and_fetch(link, known, homecoming)


def _cancel(known: KnownHost, homecoming: Homecoming | None) -> bool:
    """End a host's job and its tasks, and return whether it had any."""
    with connect(known.host) as link:
        was_running = link.call(jobs.stop, known.workspace)
        cancelled_tasks = link.call(queued_tasks.cancel, known.workspace)
        try:
            _look_and_fetch(link, known, homecoming)
        except SweeperError as error:
            log.warning(f"{known.name}: its last results could not be fetched: {error}")
    return was_running or cancelled_tasks > 0


def _look_and_fetch(link: Link, known: KnownHost, homecoming: Homecoming | None) -> list[Queue]:
    """Return what a host is doing. With `homecoming`, also fetch its results and note whether it is done."""
    sight = link.call(jobs.look, known.workspace)
    queues = [_queue_at_home(known, queue) for queue in link.call(queued_tasks.queues, known.workspace)]
    if sight["is_running"] and not any(queue.tasks for queue in queues):
        queues.append(Queue(tasks=1, description=f"{known.name} is measuring."))
    error = (sight["ending"] or {}).get("error")
    if error:
        log.warning(f"{known.name}: Its latest run has failed: {printable(error)}")

    if homecoming:
        Mirroring(link, known, homecoming.changing).update()
        if not any(queue.tasks for queue in queues):
            known.note_ending()
            known.note_at_rest()
    return queues


def _queue_at_home(known: KnownHost, queue: HostQueue) -> Queue:
    logs = [known.mirror / name for name in queue["logs"]]
    return Queue(tasks=queue["tasks"], description=f"{known.name}: {printable(queue['description'])}", logs=logs)
