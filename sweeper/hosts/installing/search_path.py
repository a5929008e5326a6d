"""Each start of an installation's Python runs a copy of this module, which decides where packages come from.

sweeper's own processes prefer the libraries that were installed for it, since the host's may be too old. Any other
process, such as a swept function's, prefers the host's, since PyTorch and the like were built against those. Both
see both. This module can use only the standard library.
"""

import os
import site
import sys

_FUNCTION_MODULE = "sweeper.process.host"


def arrange(libraries: str, host_folders: list[str], used_file: str) -> None:
    """Complete sys.path. `libraries` is the name of a folder beside this installation."""
    libraries = os.path.join(os.path.dirname(sys.prefix), libraries, "site-packages")  # noqa: PTH118, PTH120
    if libraries in sys.path:  # in a virtual environment, Python reads each .pth file twice
        return
    if _is_sweeper_itself(sys.orig_argv):
        _hold(os.path.join(sys.prefix, used_file))  # noqa: PTH118
        sys.path.append(libraries)
    for folder in host_folders:
        if os.path.isdir(folder):  # noqa: PTH112
            site.addsitedir(folder)
    if libraries not in sys.path:
        sys.path.append(libraries)

    # This folder has nothing but sweeper, and no other release on PYTHONPATH may hide that.
    own_folder = os.path.dirname(__file__)  # noqa: PTH120
    sys.path[:] = [own_folder, *(folder for folder in sys.path if folder != own_folder)]


def _is_sweeper_itself(argv: list[str]) -> bool:
    if "-m" not in argv[:-1]:
        return False
    module = argv[argv.index("-m") + 1]
    return module.partition(".")[0] == "sweeper" and module != _FUNCTION_MODULE


def _hold(used_file: str) -> None:
    """Keep the installation from being pruned for as long as this process runs, if the disk has locks."""
    if sys.platform != "win32":
        import fcntl

        try:  # noqa: SIM105
            fcntl.flock(os.open(used_file, os.O_RDONLY), fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError:
            pass
