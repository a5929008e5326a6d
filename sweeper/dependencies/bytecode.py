"""Python takes a module for unchanged if its size and its time, to the second, are. A quick edit can leave both."""

import contextlib
import glob
from collections.abc import Iterable
from pathlib import Path


def remove_outdated_bytecode(sources: Iterable[str]) -> None:
    """Remove what Python has cached of these files before they last changed. It would be timed in their place."""
    for source in map(Path, sources):
        for cached in source.parent.glob(f"__pycache__/{glob.escape(source.stem)}.*.pyc"):
            with contextlib.suppress(OSError):
                if cached.stat().st_mtime_ns < source.stat().st_ctime_ns:
                    cached.unlink()
