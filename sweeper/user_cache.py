"""sweeper keeps the libraries that it builds for itself, and what it knows of sent files, in the user's cache."""

import atexit
import functools
import os
import re
import shutil
import tempfile
from pathlib import Path


def usual_cache_folder() -> Path:
    """Return sweeper's folder in the user's cache, which need not exist."""
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "sweeper")  # noqa: PTH111


def cache_folder() -> Path:
    """Return a folder that LD_PRELOAD can name. The home folder comes first, since nodes and containers share it."""
    folder = usual_cache_folder()
    return folder if _make_if_usable(folder) else _folder_of_this_process()


def _make_if_usable(folder: Path) -> bool:
    """Make a folder, and return whether a library can be kept there. LD_PRELOAD splits at spaces and colons."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return folder.is_absolute() and os.access(folder, os.W_OK) and not re.search(r"[\s:]", str(folder))


@functools.cache
def _folder_of_this_process() -> Path:
    folder = tempfile.mkdtemp(prefix="sweeper-", dir="/tmp")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
