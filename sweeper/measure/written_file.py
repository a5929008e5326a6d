"""This module looks after a file that a launch writes and sweeper then reads, so that it can only be that launch's."""

import contextlib
import logging
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from sweeper.errors import SweeperError
from sweeper.hashing import digest
from sweeper.store.folder import Store, unique_name
from sweeper.store.locks import exclusive
from sweeper.user_cache import cache_folder

log = logging.getLogger("sweeper")


class WrittenFile:
    """This is such a file, whose launch runs within `reserved`. With no path, it does nothing."""

    def __init__(self, store: Store, key_name: str, path: Path | None) -> None:
        """`key_name` is the campaign's key that has named the file."""
        self._store = store
        self._key_name = key_name
        self.path = path

    @contextlib.contextmanager
    def reserved(self) -> Iterator[None]:
        """Keep other launches from the file, in other processes too, and remove it afterwards."""
        with contextlib.ExitStack() as stack:
            if self.path and not self.path.is_relative_to(self._store.path):  # within it, each has its own
                name = digest(os.fsdecode(self.path.parent.resolve() / self.path.name))
                stack.enter_context(exclusive(cache_folder() / f"written-{name}.lock"))
                self._move_aside(self.path)
            stack.callback(self.remove)
            yield

    def _move_aside(self, path: Path) -> None:
        """Move into the store a file that is there already. No launch leaves one, so it may be the user's."""
        if not os.path.lexists(path):
            return
        if not path.is_file() or path.is_symlink():
            raise SweeperError(f"{self._key_name}: {path} is not an ordinary file. Name one that the program writes.")
        folder = self._store.displaced / unique_name()
        folder.mkdir(parents=True)
        shutil.move(path, folder)
        log.warning(f"{path} was there before the launch that is to write it, so it was moved to {folder}.")

    def remove(self) -> None:
        """Remove what an earlier process wrote, so that it cannot pass for the work of the next."""
        if self.path and not self.path.is_dir():
            self.path.unlink(missing_ok=True)
