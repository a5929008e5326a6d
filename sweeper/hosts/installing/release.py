"""This module says what home's sweeper consists of: its files, and the libraries that it needs."""

import functools
import hashlib
import importlib.metadata
import os
from dataclasses import dataclass
from pathlib import Path

from sweeper import bundled
from sweeper.errors import SweeperError
from sweeper.hashing import digest

_DISTRIBUTION = "cuda-sweeper"


@dataclass(frozen=True)
class Release:
    """A release is known by its content, since a checkout changes while its version stays the same."""

    files: dict[str, bytes]  # by their paths in a wheel
    digest: str
    requirements: tuple[str, ...]  # with those of the extras, which have markers

    @property
    def requirements_digest(self) -> str:
        return digest(*sorted(line for line in self.requirements if "extra ==" not in line))


@functools.cache
def this_release() -> Release:
    """Return the release that is running, whether from a checkout or from a wheel."""
    files = {
        **files_under(Path(bundled.__file__).parent, "sweeper"),
        **files_under(bundled.CONF, "sweeper/_data/conf"),
        **files_under(bundled.KERNELS, "sweeper/_data/kernels"),
    }
    hashes = [f"{name} {hashlib.sha256(files[name]).hexdigest()}" for name in sorted(files)]
    try:
        requirements = importlib.metadata.requires(_DISTRIBUTION) or []
    except importlib.metadata.PackageNotFoundError:
        raise SweeperError("sweeper cannot tell which libraries a host needs. Install it here with pip.") from None
    return Release(files, digest(*hashes), tuple(requirements))


def files_under(folder: Path, new_name: str) -> dict[str, bytes]:
    """Return the content of a folder's files, without those that Python or an editor leaves there."""
    files = {}
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = [name for name in subfolders if name != "__pycache__" and not name.startswith(".")]
        new_parent = Path(new_name, Path(parent).relative_to(folder)).as_posix()
        for name in names:
            if not name.startswith((".", "#")) and not name.endswith("~"):
                files[f"{new_parent}/{name}"] = Path(parent, name).read_bytes()
    return files
