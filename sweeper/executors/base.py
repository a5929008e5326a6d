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

Reassign = Callable[[], Assignment]  # decides again, since the store or the invocation's set-up has changed


class Refused(SweeperError):
    """A scheduler refused the work. Nothing was started, so the store is left as it was."""


@dataclass(frozen=True)
class Executed:
    """This is what an executor reports once it has measured the work, or has submitted it."""

    run: Run  # amended, if the profilers had to be changed or a search has chosen points
    has_stored: bool = True  # results or queued tasks may have added to the store since the assignment was made
    queued: bool = False  # the work is left with a scheduler, and is not waited for


@dataclass(frozen=True)
class Queue:
    """This sums up the tasks that one scheduler has for a store."""

    tasks: int = 0  # that are waiting or running
    description: str = ""
    logs: Sequence[Path] = ()  # of the tasks that ended before their points were done


@dataclass(frozen=True)
class NoSettings:
    """These are the settings of an executor that has no keys."""


class Executor:
    """A run calls an executor's `prepare`, `queued_points`, `execute` and `wait`, in that order.

    A subclass needs only `execute`. That of a scheduler writes the work as parts, with the functions in `parts.py`, and
    submits one task for each. If its tasks outlive `execute`, it also defines `queued_points`, `wait`, `queue` and
    `cancel`, as `batch/executor.py` does.
    """

    runs_here: ClassVar[bool] = False  # if not, this machine's GPUs and tools say nothing of the ones that measure
    Settings: ClassVar[type] = NoSettings  # a dataclass that declares the keys under `executor`, with their defaults

    def __init__(self, invocation: Invocation, settings: Any) -> None:
        self.invocation = invocation
        self.campaign = invocation.campaign
        self.store = invocation.store
        self.settings = settings

    def prepare(self, run: Run) -> Run:
        """Return the run's record with what this executor adds. It may refuse, since nothing is written yet."""
        return run

    def queued_points(self) -> Mapping[str, Collection[str]]:
        """Return, by run_id, the point_ids that earlier runs' tasks still have.

        It is asked before the store is read, so that a task which ends in between is not missed by both.
        """
        return {}

    def execute(self, assignment: Assignment, reassign: Reassign) -> Executed:
        """Measure the assignment's pending work, or submit it."""
        raise NotImplementedError

    def wait(self, executed: Executed) -> None:
        """Block until a scheduler has done what `execute` gave it."""

    def script(self) -> str | None:
        """Return the script that would be submitted, for `sweeper plan` to show."""
        return None

    @classmethod
    def queue(cls, store: Store) -> Queue:
        """Return the tasks that this scheduler has for a store, for `sweeper status` to show."""
        return Queue()

    @classmethod
    def cancel(cls, store: Store) -> int:
        """End the tasks that this scheduler has for a store, and return how many there were."""
        return 0
