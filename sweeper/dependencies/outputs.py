"""The files that a campaign's own launches and builds write are no inputs, so they are kept track of here."""

import os
from collections import defaultdict
from collections.abc import Container
from functools import cached_property

from sweeper.config.secrets import Secrets
from sweeper.dependencies.files import size_and_time
from sweeper.store import details
from sweeper.store.details import SideTable
from sweeper.store.folder import Store

ANY_KEY = ""  # for a build's files, and those whose writer is not known


class Outputs:
    """This remembers how each output was left. One that has since been edited by hand is an input again."""

    def __init__(self, store: Store, secrets: Secrets) -> None:
        self._secrets = secrets
        self._store = store
        self._keys: Container[str] | None = None
        self._written_now: dict[str, str] = {}  # by path: the state that this run has left it in
        self.unsaved: dict[str, tuple[str, str]] = {}  # by path: the writer's key, and the state that it left

    def limit_to(self, keys: Container[str]) -> None:
        """Go only by the launches with these keys. What another program wrote is an input of today's program."""
        self._keys = keys

    @cached_property
    def _stored(self) -> dict[str, list[tuple[str, str]]]:
        """Return, by path, each writer's key and the state that it left, from earlier runs."""
        stored = defaultdict(list)
        for row in details.read(self._store, SideTable.WRITTEN).itertuples():
            stored[self._secrets.revealed(os.fsdecode(row.path))].append((row.key, row.state))
        return stored

    def add(self, key: str, path: str, status: os.stat_result | None) -> None:
        """Remember how the launch with some key has left a file, which it may have removed."""
        state = size_and_time(status)
        if status and self._written_now.get(path) != state:
            self.unsaved[path] = (key, state)
        self._written_now[path] = state

    def is_as_left(self, path: str, status: os.stat_result | None) -> bool:
        """Return whether a file is just as one of the campaign's launches left it."""
        state = size_and_time(status)
        if self._written_now.get(path) == state:
            return True
        return any(left_state == state and self._is_own_key(key) for key, left_state in self._stored.get(path, ()))

    def _is_own_key(self, key: str) -> bool:
        if key == ANY_KEY or self._keys is None:
            return True
        return key in self._keys

    def was_ever_written(self, path: str) -> bool:
        """Return whether any launch has written a path, whatever has become of it since."""
        return path in self._written_now or path in self._stored
