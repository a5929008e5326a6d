"""This module finds a profiler for a container: the image's own, or else this machine's, which is then mounted."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path

from sweeper.dependencies.places import SYSTEM_FOLDERS
from sweeper.errors import SweeperError
from sweeper.process.container.container import Container
from sweeper.process.container.enclosure import why_not_started
from sweeper.profilers.installation import Installation

_OWN_FOLDER = re.compile(r"nsight-.*|compute-sanitizer|20[0-9]{2}\.[0-9.]+")  # the last is a release of Nsight
_CODES_OF_NO_START = (None, 126, 127)
_NEEDS_NEWER_LIBRARY = "GLIBC"  # the loader names the version that it has not found


def brought_in(container: Container, installation: Installation, path: str) -> str:
    """Mount a tool of this machine's, and return its path. Raise SweeperError if it cannot start in the container."""
    program = _program_itself(Path(path), installation.behind_script)
    container.bring_in([str(_installation_of(program)), *installation.needed_files()])
    answer = container.ask([str(program), "--version"])
    if answer.code in _CODES_OF_NO_START or (answer.code and _NEEDS_NEWER_LIBRARY in answer.printed):
        raise SweeperError(
            f"This machine's does not start in the image: {why_not_started(answer.printed)}. "
            "Use an image that has what it needs, or that has its own."
        )
    return str(program)


def _program_itself(path: Path, patterns: Sequence[str]) -> Path:
    """Return the program that a link leads to, or that a script in a toolkit's bin/ would start."""
    path = path.resolve()
    if path.with_name("nvcc").exists():
        for pattern in patterns:
            programs = sorted(glob.glob(os.path.join(glob.escape(str(path.parent)), pattern)))  # noqa: PTH118, PTH207
            if programs:
                return Path(programs[-1]).resolve()
    return path


def _installation_of(program: Path) -> Path:
    """Return what to mount for a program. That is never a whole toolkit or /usr/bin, which would hide the image's."""
    for folder in program.parents:
        if _OWN_FOLDER.fullmatch(folder.name):
            return folder
    return program if str(program).startswith(SYSTEM_FOLDERS) else program.parent
