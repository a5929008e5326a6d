"""`status` and `cancel` reach a store's hosts through this module. Neither needs the run that started the jobs."""

import contextlib
import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from sweeper.errors import SweeperError
from sweeper.executors.base import Queue
from sweeper.executors.registry import cancel_tasks, queues_of
from sweeper.hosts import jobs, together
from sweeper.hosts.connecting import connect
from sweeper.hosts.homecoming import Homecoming
from sweeper.hosts.known_hosts import KnownHost, known_hosts
from sweeper.hosts.mirroring import Mirroring
from sweeper.hosts.workspace import Workspace
from sweeper.store.claims import claim
from sweeper.store.folder import Store
from sweeper.text.display import printable

log = logging.getLogger("sweeper")


def queues_on_hosts(store: Store) -> list[Queue]:
    """Fetch the results of the hosts that may be at work, and return what each is doing."""
    answers = _ask_hosts_at_work(store, cancels=False)
    queues = []
    for name, answer in answers.items():
        if isinstance(answer, SweeperError):
            log.warning(f"{name} could not be asked, so this has only what it had sent before: {answer}")
        else:
            queues += answer.queues
    return queues


def cancel_on_hosts(store: Store) -> tuple[list[str], list[str]]:
    """End the hosts' runs and their queued tasks. Return the hosts that had some, and a line for each that failed."""
    answers = _ask_hosts_at_work(store, cancels=True)
    names = [name for name, answer in answers.items() if isinstance(answer, _State) and answer.was_cancelled]
    return names, together.errors_among(answers)


class _State:
    """This is what a host was found to be doing."""

    def __init__(self) -> None:
        self.queues: list[Queue] = []
        self.was_cancelled = False


def _ask_hosts_at_work(store: Store, *, cancels: bool) -> dict[str, _State | SweeperError]:
    hosts = [known for known in known_hosts(store) if known.may_be_at_work]
    if not hosts:
        return {}
    with _homecoming_unless_in_use(store) as homecoming:
        return together.on_each({known.name: partial(_ask, known, homecoming, cancels=cancels) for known in hosts})


@contextlib.contextmanager
def _homecoming_unless_in_use(store: Store) -> Iterator[Homecoming | None]:
    """Claim the store, and gather what has come by the end. A run that has the store is fetching the results itself."""
    with contextlib.ExitStack() as claimed:
        try:
            claimed.enter_context(claim(store, None, "a command that fetches the hosts' results"))
        except SweeperError:
            yield None
            return
        yield claimed.enter_context(contextlib.closing(Homecoming(store)))


def _ask(known: KnownHost, homecoming: Homecoming | None, *, cancels: bool) -> _State:
    state = _State()
    with connect(known.host) as link:
        if cancels:
            was_running = link.call(jobs.stop, known.workspace)
            cancelled_tasks = link.call(cancel_tasks_in_workspace, known.workspace)
            state.was_cancelled = was_running or cancelled_tasks > 0
        sight = link.call(jobs.look, known.workspace)
        state.queues = [_queue_at_home(known, queue) for queue in link.call(queues_in_workspace, known.workspace)]
        if sight["is_running"] and not any(queue.tasks for queue in state.queues):
            state.queues.append(Queue(tasks=1, description=f"{known.name} is measuring."))
        error = (sight["ending"] or {}).get("error")
        if error and not cancels:
            log.warning(f"{known.name}: {printable(error)}")

        if homecoming:
            Mirroring(link, known, homecoming.changing).update()
            if not any(queue.tasks for queue in state.queues):
                known.note_at_rest()
    return state


def _queue_at_home(known: KnownHost, queue: dict[str, Any]) -> Queue:
    logs = [known.mirror / name for name in queue["logs"]]
    return Queue(tasks=queue["tasks"], description=f"{known.name}: {printable(queue['description'])}", logs=logs)


# ---- On the host ----


def queues_in_workspace(workspace_name: str) -> list[dict[str, Any]]:
    store = Store(Workspace(workspace_name).store)
    return [
        {
            "tasks": queue.tasks,
            "description": queue.description,
            "logs": [Path(path).relative_to(store.path).as_posix() for path in queue.logs],
        }
        for queue in queues_of(store)
    ]


def cancel_tasks_in_workspace(workspace_name: str) -> int:
    return cancel_tasks(Store(Workspace(workspace_name).store))
