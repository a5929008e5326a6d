"""Launches both read and write some files, such as a database with a log in it, or a source that a build patches.

Their content changes with every launch, so it cannot tell an edit. Each has an origin instead, which stays the same
for as long as only the campaign's own launches write it. After anyone else's edit, it is the edited content.
"""

import os
from collections import defaultdict
from functools import cached_property

from sweeper.config.secrets import Secrets
from sweeper.dependencies.files import FileStates, size_and_time, status_of
from sweeper.store import details
from sweeper.store.details import SideTable
from sweeper.store.folder import Store

FIRST = "first"  # the origin of a file that nobody has edited since a launch first wrote it, or that is not there


class RewrittenFiles:
    """This knows the origin of each such file, from the states that launches have left it in."""

    def __init__(self, store: Store, files: FileStates, secrets: Secrets) -> None:
        self._secrets = secrets
        self._store = store
        self._files = files
        self._origins: dict[str, str] = {}  # as this run has found them
        self._noted: dict[str, str] = {}  # the size and time that each was last noted with
        self.unsaved: dict[str, tuple[str, str]] = {}  # by path: a state that it was left in, and its origin

    @cached_property
    def _stored(self) -> dict[str, dict[str, str]]:
        """Return, for each path, the origin of each state that it was left in."""
        stored: dict[str, dict[str, str]] = defaultdict(dict)
        for row in details.read(self._store, SideTable.REWRITTEN).itertuples():
            stored[self._secrets.revealed(os.fsdecode(row.path))][row.state] = row.origin
        return stored

    def origin(self, path: str) -> str:
        """Return a file's origin as this run first found it."""
        if path not in self._origins:
            self._origins[path] = self._find_origin(path)
        return self._origins[path]

    def _find_origin(self, path: str) -> str:
        status = status_of(path)
        origin_of_state = self._stored.get(path)
        if not status or not origin_of_state:
            return FIRST
        if size_and_time(status) in origin_of_state:
            return origin_of_state[size_and_time(status)]
        content = self._files.state(path, status)
        if content in origin_of_state:  # it has only been copied or touched
            return origin_of_state[content]
        return content

    def look_before_launching(self) -> None:
        """Find the origin of each known file now, since a launch that writes it would hide an edit."""
        for path in list(self._stored):
            self.origin(path)

    def note(self, path: str) -> None:
        """Remember how a launch has left a file."""
        state = size_and_time(status_of(path))
        if self._noted.get(path) != state:
            self._noted[path] = state
            self.unsaved[path] = (state, self.origin(path))

    def note_contents(self) -> None:
        """Remember the last content of each, by which it is still known after it has been copied or touched."""
        for path in self._noted:
            self.unsaved[path] = (self._files.state(path, status_of(path)), self.origin(path))
