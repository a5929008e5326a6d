"""This module keeps compilers off the host while a launch is being timed on it."""

import contextlib
import threading
from collections.abc import Iterator


class HostTurns:
    """Builds and timed launches take turns. Any number of launches share a turn, and a batch of builds has its own."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._is_building = False
        self._timed_launches = 0

    @contextlib.contextmanager
    def timing(self) -> Iterator[None]:
        """Wait for builds to end, and hold new ones back during the block."""
        with self._changed:
            self._changed.wait_for(lambda: not self._is_building)
            self._timed_launches += 1
        try:
            yield
        finally:
            with self._changed:
                self._timed_launches -= 1
                self._changed.notify_all()

    @contextlib.contextmanager
    def building(self) -> Iterator[None]:
        """Wait for other builds and for timed launches to end, and hold new ones back during the block."""
        with self._changed:
            self._changed.wait_for(lambda: not self._is_building)
            self._is_building = True  # already now, or a steady stream of launches would keep the builds waiting
            self._changed.wait_for(lambda: not self._timed_launches)
        try:
            yield
        finally:
            with self._changed:
                self._is_building = False
                self._changed.notify_all()
