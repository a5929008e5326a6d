"""This module has what is known of a process while it runs, and lets one give way to the launch that follows it."""

import contextlib
import math
import subprocess
import threading
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

from sweeper.process.container.enclosure import Enclosure
from sweeper.process.killing import marked_processes
from sweeper.process.priority import Priority
from sweeper.process.sessions import sessions_of


@dataclass(eq=False, slots=True)
class RunningProcess:
    """The launcher's watching thread knows this much about a process that has not ended yet."""

    process: "subprocess.Popen[bytes]"
    marker: str  # the value of MARKER in its environment
    began: float  # by `perf_counter`
    timeout: float | None
    poll: Callable[[], None] | None
    is_in_vain: Callable[[], bool] | None = None  # once this is true, the process is killed, but has not timed out
    enclosure: Enclosure | None = None  # the process is the client of this container
    is_killed: bool = False
    _restarted_at: float | None = None  # this and the next two are by `perf_counter` too
    _gave_way_at: float | None = None
    _hurried_at: float | None = None
    _priority: Priority | None = None
    _priority_lock: threading.Lock = field(default_factory=threading.Lock)
    _is_watched: bool = True
    _watch_lock: threading.Lock = field(default_factory=threading.Lock)

    @contextlib.contextmanager
    def looked_at(self) -> Iterator[bool]:
        """Yield whether the process is still watched. If so, it stays so until the block ends."""
        with self._watch_lock:
            yield self._is_watched

    def end_watch(self) -> None:
        """Wait for a look that is under way, and allow no other. What a look reads may then be put away."""
        with self._watch_lock:
            self._is_watched = False

    @property
    def is_giving_way(self) -> bool:
        return self._gave_way_at is not None and self._hurried_at is None

    @property
    def deadline(self) -> float:
        """Return the time by `perf_counter` at which the process is to be killed."""
        if self.enclosure:
            return self.enclosure.deadline(self.timeout)
        if not self.timeout or self.is_giving_way:
            return math.inf
        return (self._restarted_at or self.began) + self.timeout

    def restart_timeout(self) -> None:
        self._restarted_at = time.perf_counter()

    def seconds_given_way(self, seconds: float) -> float:
        """Return how much of the seconds that the process took in all it spent at idle priority."""
        if self._gave_way_at is None:
            return 0.0
        return max(0.0, min(self._hurried_at or math.inf, self.began + seconds) - self._gave_way_at)

    def give_way(self, sessions: Collection[int]) -> None:
        """Put these sessions of the launch at idle priority. Since they may then stand still, the timeout rests."""
        with self._priority_lock:
            self._gave_way_at = time.perf_counter()
            self._priority = Priority()
            self._priority.lower(sessions)

    def hurry(self) -> None:
        """Undo `give_way`, because sweeper is waiting for the process. Its timeout starts anew."""
        with self._priority_lock:
            if not self._priority or not self.is_giving_way:
                return
            if self.process.returncode is None:
                self._priority.restore(sessions_of(marked_processes(self.marker)))
            self.restart_timeout()
            self._hurried_at = time.perf_counter()

    def tick(self) -> None:
        """Bring the last change of priority to whatever it has not reached yet."""
        with self._priority_lock:
            if self._priority:
                self._priority.renew()
