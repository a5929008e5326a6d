"""An executor takes what a run has decided, and gets it measured: here and now, or through a scheduler."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from sweeper.errors import SweeperError
from sweeper.planning.invocation import Invocation
from sweeper.planning.planner import Assignment
from sweeper.store.folder import Store
from sweeper.store.runs import Run

Reassign = Callable[[], Assignment]  # looks at the store again, and at the invocation's set-up, which may have changed


class Refused(SweeperError):
    """Nothing was started, so the store is left as it was."""


@dataclass(frozen=True)
class Executed:
    run: Run  # amended, if the profilers had to be changed or a search has chosen points
    has_stored: bool = True  # if not, the assignment still shows all that counts
    queued: bool = False  # the work is left with a scheduler, and is not waited for


@dataclass(frozen=True)
class Queue:
    """A store's tasks with one scheduler."""

    tasks: int = 0
    description: str = ""
    logs: Sequence[Path] = ()  # of those that ended before their points were done


class Executor:
    runs_here: ClassVar[bool] = False  # if not, this machine's GPUs and tools say nothing of the ones that measure
    Settings: ClassVar[type]  # a dataclass of the keys under `executor`

    def __init__(self, invocation: Invocation, settings: Any) -> None:
        self.invocation = invocation
        self.campaign = invocation.campaign
        self.store = invocation.store
        self.settings = settings

    def prepare(self, run: Run) -> Run:
        """Before anything is written: may refuse, and may add to the record."""
        return run

    def queued_points(self) -> Mapping[str, Collection[str]]:
        """Return, by run_id, the point_ids that earlier runs' tasks still have. Ask before reading the store."""
        return {}

    def execute(self, assignment: Assignment, reassign: Reassign) -> Executed:
        raise NotImplementedError

    def wait(self, executed: Executed) -> None:
        """Until a scheduler has done what `execute` gave it."""

    def script(self) -> str | None:
        """What it would submit, for `plan`."""
        return None

    @staticmethod
    def queue(store: Store) -> Queue:
        return Queue()

    @staticmethod
    def cancel(store: Store) -> int:
        """Returns the number of tasks."""
        return 0
