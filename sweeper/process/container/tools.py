"""This module finds a profiler for a container: the image's own, or else this machine's, which is then mounted."""

import os
from pathlib import Path

from sweeper.dependencies.places import SYSTEM_FOLDERS
from sweeper.process.container.container import Container

# A toolkit's bin/ has only a script for these tools. From its folder, these patterns lead to the programs themselves.
_PROGRAMS_BEHIND_SCRIPTS = {
    "ncu": ("../nsight-compute*/ncu", "../../../../opt/nvidia/nsight-compute/*/ncu"),
    "nsys": ("../nsight-systems*/bin/nsys", "../../../../opt/nvidia/nsight-systems/*/bin/nsys"),
    "compute-sanitizer": ("../compute-sanitizer/compute-sanitizer",),
}
_CODES_OF_NO_START = (None, 126, 127)
_NEEDS_NEWER_LIBRARY = "GLIBC"  # the loader names the version that it has not found


def brought_in(container: Container, path: str, needed_files: tuple[str, ...] = ()) -> str | None:
    """Mount a tool of this machine's, and return its path. Return None if it cannot start in the container."""
    program = _program_itself(Path(path))
    container.bring_in([str(_installation_of(program)), *needed_files])
    answer = container.ask([str(program), "--version"])
    if answer.code in _CODES_OF_NO_START or (answer.code and _NEEDS_NEWER_LIBRARY in answer.printed):
        return None
    return str(program)


def _program_itself(path: Path) -> Path:
    folder = Path(os.path.realpath(path.parent))
    if not path.is_symlink():
        for pattern in _PROGRAMS_BEHIND_SCRIPTS.get(path.name, ()):
            programs = sorted(folder.glob(pattern))
            if programs and (folder / "nvcc").exists():
                return programs[-1].resolve()
    return path.resolve()


def _installation_of(program: Path) -> Path:
    """Return what to mount for a program. That is never a whole toolkit or /usr/bin, which would hide the image's."""
    for folder in program.parents:
        is_own_folder = folder.name.startswith(("nsight-", "compute-sanitizer")) or folder.name[:4].isdigit()
        if is_own_folder:
            return folder
    return program if str(program).startswith(SYSTEM_FOLDERS) else program.parent
