"""This module finds compilers and NVIDIA's tools, and asks them short questions."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

INSTALL_HINTS = {
    "c++": "Install a C++ compiler, such as g++ or clang++.",
    "nvcc": "Install the CUDA toolkit, or sweeper's extra [cuda].",
    "cuobjdump": "Install the CUDA toolkit, or sweeper's extra [cuda].",
}
# A toolkit is usually in one of these folders, below the root or on Windows below Program Files.
_TOOLKITS = ("usr/local/cuda/bin", "usr/local/cuda-*/bin", "opt/cuda/bin", "NVIDIA GPU Computing Toolkit/CUDA/v*/bin")
OTHER_NAMES = {"c++": ("g++", "clang++")}
_ANSWER_SECONDS = 60  # by judgement, a tool that has not answered a short question by then has hung


def find_tool(name: str) -> str | None:
    """Return the absolute path of a program, or None if it is not installed."""
    if name in ("nvcc", "cuobjdump"):
        return find_nvidia_tool(name)
    for candidate in (name, *OTHER_NAMES.get(name, ())):
        path = shutil.which(candidate)
        if path:
            return str(Path(path).absolute())
    return None


def find_nvidia_tool(name: str, folders: Sequence[str] = ()) -> str | None:
    """Return the path of a tool that is on PATH, in a CUDA toolkit, or in a folder that one of these globs matches."""
    on_path = shutil.which(name)
    if on_path:
        return str(_without_batch_file(Path(on_path), name))
    for folder in toolkit_folders(folders):
        in_folder = shutil.which(name, path=str(folder))
        if in_folder:
            return in_folder
    return None


def _without_batch_file(path: Path, name: str) -> Path:
    """Return the program itself, where Windows has a batch file for it whose arguments cmd.exe would interpret."""
    if path.suffix.lower() == ".bat":
        return next(path.parent.glob(f"target/*/{name}.exe"), path.absolute())
    return path.absolute()


def toolkit_folders(globs: Sequence[str] = ()) -> Iterator[Path]:
    """Yield the folders that may hold NVIDIA's tools, in the order to try them. SWEEPER_TOOL_PATH replaces them all."""
    chosen = os.environ.get("SWEEPER_TOOL_PATH")
    if chosen is not None:
        yield from (Path(folder) for folder in chosen.split(os.pathsep) if folder)
        return
    yield from (Path(os.environ[name], "bin") for name in ("CUDA_HOME", "CUDA_PATH") if os.environ.get(name))
    root = Path(os.environ.get("PROGRAMFILES", "C:/Program Files") if sys.platform == "win32" else "/")
    for pattern in (*_TOOLKITS, *globs):
        yield from sorted(root.glob(pattern), key=_numbers_in)[::-1]  # the newest first
    for packages in filter(None, sys.path):  # the extra [cuda] installs a toolkit beside sweeper
        yield from Path(packages).glob("nvidia/cu[0-9]*/bin")


def _numbers_in(path: Path) -> list[int]:
    return [int(number) for number in re.findall("[0-9]+", str(path))]


def output_of(argv: Sequence[str], timeout: float | None = _ANSWER_SECONDS, **env: str) -> str:
    """Return what a short command prints, or empty text if it fails. The keywords are variables for it."""
    try:
        process = subprocess.run(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=timeout,
            env={**os.environ, "LC_ALL": "C", **env},
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return process.stdout if process.returncode == 0 else ""


def version_of(tool: str) -> str | None:
    """Return the line of `tool --version` that holds the version."""
    return version_in(output_of([tool, "--version"]))


def version_in(printed: str) -> str | None:
    """Return the line that holds the version, of what a tool has printed."""
    return next((line.strip() for line in printed.splitlines() if re.search(r"\d\.\d", line)), None)
