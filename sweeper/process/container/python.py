"""This module lets an image's Python import the part of sweeper that calls a function, which needs no other package."""

import contextlib
import functools

from sweeper.hashing import digest
from sweeper.process.container.container import PACKAGE_FOLDER, Container
from sweeper.user_cache import cache_folder

PYTHON = "python3"


def python_path(container: Container, campaigns_own: str | None) -> str:
    """Return the PYTHONPATH of a function's process: sweeper, and then the campaign's folders or else the image's.

    The folder that it names for sweeper is mounted from now on.
    """
    rest = container.survey.variables.get("PYTHONPATH") if campaigns_own is None else campaigns_own
    folder = _folder_with_only_sweeper()
    container.bring_in([folder])
    return ":".join(filter(None, [folder, rest]))


@functools.cache
def _folder_with_only_sweeper() -> str:
    """Return a folder with a link to the package. Its own folder has others too, which would hide the image's."""
    folder = cache_folder() / f"python-{digest(PACKAGE_FOLDER)}"
    folder.mkdir(exist_ok=True)
    with contextlib.suppress(FileExistsError):
        (folder / "sweeper").symlink_to(PACKAGE_FOLDER)
    return str(folder)
