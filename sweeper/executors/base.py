"""An executor takes a planned invocation, and gets it measured: here and now, or through a scheduler."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from sweeper.errors import SweeperError
from sweeper.planning.invocation import Invocation, Plan
from sweeper.store.folder import Store
from sweeper.store.records import Run


class Refused(SweeperError):
    """Nothing was started, so the store is left as it was."""


@dataclass(frozen=True)
class Executed:
    run: Run  # amended, if the profilers had to be changed
    rows: pd.DataFrame | None = None  # the current ones, if there was nothing to add to them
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
        self.invocation, self.campaign, self.store = invocation, invocation.campaign, invocation.store
        self.settings = settings

    def prepare(self, run: Run) -> Run:
        """Before anything is written: may refuse, and may add to the record."""
        return run

    def execute(self, run: Run, plan: Plan) -> Executed:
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
