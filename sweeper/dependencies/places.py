"""Paths are sorted here into those that count and those that never do, and into the user's own and the installed."""

import fnmatch
import functools
import os
import re
import shutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

SYSTEM_FOLDERS = (
    "/usr/",
    "/lib/",
    "/lib32/",
    "/lib64/",
    "/bin/",
    "/sbin/",
    "/etc/",
    "/opt/",
    "/var/lib/",
    "/nix/",
    "/snap/",
)
_PACKAGES = re.compile(r"/(site|dist)-packages/")
# These change by themselves, and say nothing of how fast a program is.
_NEVER_INPUTS = re.compile(
    r"^/(proc|sys|run|var/run|var/spool|var/log|dev(?!/shm/.))(/|$)"
    r"|^/etc/(hosts|hostname|resolv\.conf|passwd|group|localtime|machine-id|mtab|ld\.so\.cache)$"
    r"|/__pycache__(/|$)(?!.*\.nbc$)"  # Python asks for the source first, which counts. A .nbc is Numba's code
    r"|/\.nv(/|$)"  # the driver's cache of compiled kernels
    r"|/nvidia/nsight[_-]|/nsight-compute-lock|/NVIDIA Corporation(/|$)"  # what a profiler's parts tell each other
    r"|/sweeper-[0-9a-f]{16}(/|$)"  # a profiler's or Numba's temporary folder, which is gone after its launch
    r"|/sweeper/tracer-\w+\.so$|/libsweeper-\w+\.so$"  # sweeper's own libraries
    r"|/sweeper-preprocess-\w+\.sh$|^/sweeper-probe/"  # its script for ccache, and what build.define has looked for
)
_REMEMBERED_PATHS = 100_000  # by judgement, far more than one launch touches
_OWN_CODE = str(Path(__file__).parents[1]) + os.sep
_STANDARD_LIBRARY = str(Path(os.__file__).resolve().parent) + os.sep


def is_within(path: str, folder: str) -> bool:
    """Return whether a path is a folder or is under it, by their text alone."""
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def is_installed_code(path: str) -> bool:
    """Return whether a Python module is a package's, the standard library's or sweeper's, and so not the user's own."""
    return bool(_PACKAGES.search(path.replace(os.sep, "/"))) or path.startswith((_OWN_CODE, _STANDARD_LIBRARY))


def normalised(path: str) -> str:
    """Return a path without . and .. in it. Links stay links, since one may later be turned elsewhere."""
    before, separator, after = (path + "/").rpartition("/../")
    if separator:
        path = os.path.join(os.path.realpath(before + "/.."), after.lstrip("/"))  # noqa: PTH118
    return os.path.normpath(path).replace("//", "/")


def folders_on(search_path: str, cwd: str | Path) -> list[Path]:
    """Return the folders of a variable such as PATH, as a process that runs in `cwd` takes them."""
    return [Path(cwd, folder) for folder in search_path.split(os.pathsep)]


def program_on(search_path: str, name: str, cwd: str | Path) -> str | None:
    """Return where a value of PATH leads a process that runs in `cwd`, for a program's name."""
    programs = (shutil.which(str(folder / name)) for folder in folders_on(search_path, cwd))
    return next(filter(None, programs), None)


def paths_named_in(words: Iterable[str], cwd: str) -> set[str]:
    """Return the existing files that a word names, whole or as a part such as --data=x or x:/mounted."""
    parts = {part for word in words for part in (word, *re.split(r"[=:,\s]", word)) if part}
    paths = {normalised(str(Path(cwd, part))) for part in parts if "\0" not in part + cwd}
    return {path for path in paths if os.path.isfile(path)}  # noqa: PTH113


class Places:
    """This judges paths by the folders of one run: the campaign's, the store, and those that it ignores."""

    def __init__(self, root: Path, store: Path, ignored: Sequence[str] = ()) -> None:
        self.root = str(root)
        self._store = {str(store), str(store.resolve())}
        self._on_the_way = {str(above) for end in (root, *map(Path, self._store)) for above in (end, *end.parents)}
        self._ignored = ignored
        # A Python program asks about the same few thousand paths at every launch.
        self.counts = functools.lru_cache(_REMEMBERED_PATHS)(self._counts)
        self.links_on = functools.lru_cache(_REMEMBERED_PATHS)(self._links_on)
        self.is_installed = functools.lru_cache(_REMEMBERED_PATHS)(self._is_installed)

    def is_ignored_name(self, name: str) -> bool:
        """Return whether the campaign's `ignore` names a variable or a path."""
        return any(fnmatch.fnmatchcase(name, pattern) or is_within(name, pattern) for pattern in self._ignored)

    def _counts(self, path: str) -> bool:
        """Return whether a path can be an input at all."""
        if _NEVER_INPUTS.search(path) or any(is_within(path, store) for store in self._store):
            return False
        if path.startswith(_OWN_CODE) and "_data" not in path:
            return False
        return not (self._ignored and (self.is_ignored_name(path) or self.is_ignored_name(self.shown(path))))

    def _links_on(self, path: str) -> tuple[str, ...]:
        """Return the symbolic links on the way to a path. A program that resolves them goes on from their far end."""
        if self.holds_campaign(path) or path == os.sep:
            return ()
        return self.links_on(os.path.dirname(path)) + ((path,) if os.path.islink(path) else ())  # noqa: PTH114, PTH120

    def holds_campaign(self, path: str) -> bool:
        """Return whether a folder is on the way to the campaign's folder or its store, and so is bound to exist."""
        return path in self._on_the_way

    def holds_only_store(self, path: str) -> bool:
        """Return whether a folder is on the way to the store alone, as outputs/ is."""
        return self.holds_campaign(path) and not is_within(self.root, path)

    def is_system(self, path: str) -> bool:
        """Return whether a path belongs to one machine, so that another machine has its own."""
        return path.startswith(SYSTEM_FOLDERS) and (self.root == os.sep or not is_within(path, self.root))

    def _is_installed(self, path: str) -> bool:
        """Return whether a package manager put a path there, so that nobody edits it from one second to the next."""
        if self.is_system(path) or _PACKAGES.search(path):
            return True
        return is_within(path, sys.base_prefix) and not is_within(path, self.root)

    def shown(self, path: str) -> str:
        """Return a path as messages give it, which is from the campaign's folder if it is in there."""
        return os.path.relpath(path, self.root) if is_within(path, self.root) else path
