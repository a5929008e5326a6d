"""Finding compilers and NVIDIA's tools, and asking them short questions."""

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
# From the root, or on Windows from Program Files.
_TOOLKITS = ("usr/local/cuda/bin", "usr/local/cuda-*/bin", "opt/cuda/bin", "NVIDIA GPU Computing Toolkit/CUDA/v*/bin")


def _toolkit_folders(patterns: Sequence[str]) -> Iterator[Path]:
    """SWEEPER_TOOL_PATH, if it is set, replaces them all."""
    if (chosen := os.environ.get("SWEEPER_TOOL_PATH")) is not None:
        yield from (Path(folder) for folder in chosen.split(os.pathsep) if folder)
        return
    yield from (Path(os.environ[name], "bin") for name in ("CUDA_HOME", "CUDA_PATH") if os.environ.get(name))
    root = Path(os.environ.get("PROGRAMFILES", "C:/Program Files") if sys.platform == "win32" else "/")
    for pattern in (*_TOOLKITS, *patterns):
        yield from sorted(root.glob(pattern), key=lambda path: [*map(int, re.findall("[0-9]+", str(path)))])[::-1]
    for entry in filter(None, sys.path):
        yield from Path(entry).glob("nvidia/cu[0-9]*/bin")


def find_tool(name: str) -> str | None:
    if name in ("nvcc", "cuobjdump"):
        return find_nvidia_tool(name)
    found = shutil.which(name) or (name == "c++" and (shutil.which("g++") or shutil.which("clang++")))
    return str(Path(found).absolute()) if found else None


def find_nvidia_tool(name: str, folders: Sequence[str] = ()) -> str | None:
    """On PATH, in a CUDA toolkit, or in the folders that these patterns match."""
    if found := shutil.which(name):
        # On Windows, what is on PATH may be a batch file, whose arguments cmd.exe would interpret.
        beside = list(Path(found).parent.glob(f"target/*/{name}.exe")) if found.lower().endswith(".bat") else []
        return str(beside[0] if beside else Path(found).absolute())
    return next(filter(None, (shutil.which(name, path=str(folder)) for folder in _toolkit_folders(folders))), None)


def ask(argv: Sequence[str], timeout: float | None = 60, **env: str) -> str:
    """What a short command prints on success; empty if it fails."""
    try:
        done = subprocess.run(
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
    return done.stdout if done.returncode == 0 else ""


def version_of(tool: str) -> str | None:
    """The line of `tool --version` that holds the version."""
    return next((line.strip() for line in ask([tool, "--version"]).splitlines() if re.search(r"\d\.\d", line)), None)
