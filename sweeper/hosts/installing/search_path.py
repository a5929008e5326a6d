"""Each start of an installation's Python runs a copy of this module, which decides where packages come from.

sweeper's own processes import only the libraries that were installed for them. The host's may be too old, or be built
for another numpy, and pandas would import some of those unasked. Any other process, such as a swept function's,
prefers the host's packages, since PyTorch and the like were built against those. This module stands alone, and does
without pathlib, which would slow every start.
"""

import os
import site
import sys

TYPE_CHECKING = False  # importing it from typing would slow every start too
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec

_FUNCTION_MODULES = ("sweeper.process.host", "sweeper.process.compiling.host")  # these import the user's code


class _NoModules:
    """This stands for a folder on sys.path from which nothing is to be imported."""

    def find_spec(self, fullname: str, target: object = None) -> None:
        return None


class _OnePackage:
    """This finder takes one package from a folder, wherever that comes on sys.path."""

    def __init__(self, name: str, folder: str) -> None:
        self._name = name
        self._folder = folder

    def find_spec(self, fullname: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        if fullname != self._name:
            return None
        from importlib.machinery import PathFinder

        return PathFinder.find_spec(fullname, [self._folder])


def arrange(libraries_name: str, host_folders: list[str], used_file: str) -> None:
    """Complete sys.path, with the libraries that are beside this installation and the host's folders of packages."""
    libraries = f"{sys.prefix.rpartition('/')[0]}/{libraries_name}/site-packages"
    if libraries in sys.path:  # in a virtual environment, Python reads each .pth file twice
        return
    existing = [folder for folder in host_folders if os.access(folder, os.R_OK)]
    if _is_sweeper_itself(sys.orig_argv):
        _hold(f"{sys.prefix}/{used_file}")
        sys.path.append(libraries)
        for folder in existing:  # sweeper looks along sys.path for NVIDIA's tools, which its extras install
            sys.path.append(folder)
            sys.path_importer_cache[folder] = _NoModules()
    else:
        for folder in existing:
            site.addsitedir(folder)
        sys.path.append(libraries)
        # A function that was given in Python comes as a pickle, which an older cloudpickle cannot load.
        sys.meta_path.insert(0, _OnePackage("cloudpickle", libraries))

    # This folder has nothing but sweeper, and no other release on PYTHONPATH may hide that.
    own_folder = __file__.rpartition("/")[0]
    sys.path[:] = [own_folder, *(folder for folder in sys.path if folder != own_folder)]


def _is_sweeper_itself(argv: list[str]) -> bool:
    if "-m" not in argv[:-1]:
        return False
    module = argv[argv.index("-m") + 1]
    return module.partition(".")[0] == "sweeper" and module not in _FUNCTION_MODULES


def _hold(used_file: str) -> None:
    """Keep the installation from being pruned for as long as this process runs, if the disk has locks."""
    if sys.platform != "win32":
        import contextlib
        import fcntl

        with contextlib.suppress(OSError):
            fcntl.flock(os.open(used_file, os.O_RDONLY), fcntl.LOCK_SH | fcntl.LOCK_NB)
