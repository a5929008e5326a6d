"""Numba freezes any global into a function, even one from a data file or a variable, so no key could be complete."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path
from types import ModuleType


def use_empty_cache(numba: ModuleType) -> None:
    """Have `cache=True` use a folder of this process's own, which Numba makes only if it needs it."""
    folder = Path(tempfile.gettempdir(), f"sweeper-{os.urandom(8).hex()}")  # a folder with such a name is no input
    numba.config.CACHE_DIR = str(folder)
    os.environ["NUMBA_CACHE_DIR"] = str(folder)  # numba-cuda reads this for itself
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
