"""Home calls these functions on a login node, to reach the tasks that its scheduler has for a workspace."""

from pathlib import Path
from typing import TypedDict

from sweeper.executors.registry import cancel_tasks, queues_of
from sweeper.hosts.workspace import Workspace
from sweeper.store.folder import Store


class HostQueue(TypedDict):
    """This is a `Queue` as it travels to home."""

    tasks: int
    description: str
    logs: list[str]  # by their paths in the store


def queues(workspace_name: str) -> list[HostQueue]:
    store = Store(Workspace(workspace_name).store)
    return [
        {
            "tasks": queue.tasks,
            "description": queue.description,
            "logs": [Path(path).relative_to(store.path).as_posix() for path in queue.logs],
        }
        for queue in queues_of(store)
    ]


def cancel(workspace_name: str) -> int:
    """End a workspace's tasks, and return how many there were."""
    return cancel_tasks(Store(Workspace(workspace_name).store))
