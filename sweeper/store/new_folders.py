"""A run that comes to nothing takes away the folders that it has made for a new store."""

import contextlib
import shutil
from collections.abc import Sequence
from pathlib import Path

from sweeper.store.folder import Store


def folders_to_make(store: Store) -> list[Path]:
    """Return the store's own folder and then those above it, as far as they do not exist yet."""
    return [folder for folder in (store.path, *store.path.parents) if not folder.exists()]


def remove_new_store(new_folders: Sequence[Path]) -> None:
    """Remove a store that was new, and the folders that were made above it unless something else is in them now."""
    store_folder, *parents = new_folders
    shutil.rmtree(store_folder, ignore_errors=True)
    with contextlib.suppress(OSError):
        for parent in parents:
            parent.rmdir()
