"""A line of tasks is worked off by a thread of its own, so that whoever adds a task need not wait for it."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor


class TaskLine:
    """A line does its tasks in the order in which they were added, and does no more once one has raised an error.

    It must be used in a `with` block, whose end waits for them.
    """

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._last: Future[None] | None = None
        self._error: BaseException | None = None

    def __enter__(self) -> "TaskLine":
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown()
        self.raise_any_error()

    def add(self, task: Callable[[], None]) -> None:
        self._last = self._thread.submit(self._do, task)

    def wait(self) -> None:
        """Wait for all the tasks that have been added, and raise the error of one that has failed."""
        if self._last:
            self._last.result()
        self.raise_any_error()

    def raise_any_error(self) -> None:
        """Raise the error of a task that has failed by now."""
        if self._error:
            raise self._error

    def _do(self, task: Callable[[], None]) -> None:
        if self._error:
            return
        try:
            task()
        except BaseException as error:
            self._error = error
