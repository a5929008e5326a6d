"""In a function's process, what a JIT keeps on disk follows from the sources, which count. So its cache is no input.

process/jit_caches sees to that. A `command` runs unmodified, and may get old code from a cache, so for it they count.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass

from sweeper.dependencies.places import is_within, normalised
from sweeper.dependencies.trace import Access, Accesses

# These only say where a cache is. Importing a part of PyTorch sets the last in a notebook's own environment.
LOCATION_VARIABLES = ("TRITON_CACHE_DIR", "CUPY_CACHE_DIR", "NUMBA_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR")

# A cache may share its folder with the user's files, so only the names that its library gives are passed over.
# Triton's is a SHA-256 in base 32. An autotuner's stored choice does not follow from the sources, and so it counts.
_TRITON_ENTRY = r"[A-Z2-7]{52}(?!.*\.autotune\.json$)(/.*)?"
_CUPY_ENTRY = r"[0-9a-f]{32,}(_2)?\.(cubin|ltoir|hsaco)(\.cu|\.cpp)?"
_LOOKING = (Access.READ, Access.ASKED, Access.LIBRARY, Access.UPDATED)


@dataclass(frozen=True)
class JitCache:
    """A cache is a folder, and a pattern for the paths of its entries from there."""

    folder: str
    entry: str

    def has(self, path: str) -> bool:
        """Return whether a path is an entry, or a folder that the library makes if it is missing."""
        if is_within(self.folder, path):
            return True
        return is_within(path, self.folder) and bool(re.fullmatch(self.entry, os.path.relpath(path, self.folder)))


def caches_of(environment: Mapping[str, str], cwd: str) -> tuple[JitCache, ...]:
    """Return the caches that a process with this environment would use."""
    home = environment.get("HOME") or os.path.expanduser("~")  # noqa: PTH111
    triton_home = environment.get("TRITON_HOME") or home
    entries_by_folder = [
        (environment.get("TRITON_CACHE_DIR") or f"{triton_home}/.triton/cache", _TRITON_ENTRY),
        (environment.get("CUPY_CACHE_DIR") or f"{home}/.cupy/kernel_cache", _CUPY_ENTRY),
    ]
    return tuple(
        JitCache(folder=normalised(os.path.join(cwd, folder)), entry=entry)  # noqa: PTH118
        for folder, entry in entries_by_folder
    )


def without_caches(accesses: Accesses, caches: tuple[JitCache, ...]) -> Accesses:
    """Return what a launch did, apart from looking in its caches. What it wrote there is still its output."""
    if not caches:  # as for every command
        return accesses
    kept = dict(accesses)
    for kind in _LOOKING:
        paths = accesses.get(kind, set())
        kept[kind] = {path for path in paths if not any(cache.has(os.path.normpath(path)) for cache in caches)}
    return kept
