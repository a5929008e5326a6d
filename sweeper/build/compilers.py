"""The programs that a campaign's builds run, and their versions."""

import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from sweeper.build.sources import Sources
from sweeper.gpu.toolkit import find_tool, version_of

_COMPILER = re.compile(
    r"(nvcc|nvc|nvc\+\+|nvfortran|pg\w+|pgc\+\+|cc|c\+\+|gcc|g\+\+|gfortran|clang|clang\+\+|mpi\w+|mpic\+\+)(-[0-9.]+)?"
)
_DRIVERS = ("make", "gmake", "cmake", "ninja")


def tools_of(programs: Iterable[str]) -> dict[str, str | None]:
    """Return where each of the steps' programs is, for those that are looked for by name."""
    return {name: find_tool(name) for name in programs if Path(name).name == name}


class Compilers:
    """Finds the compilers that a campaign's builds name, and asks each for its version."""

    def __init__(self, programs: Iterable[str], sources: Sources) -> None:
        """`programs` are the first words of the builds' steps."""
        self._programs = list(programs)
        self._sources = sources

    @cached_property
    def paths(self) -> dict[str, Path]:
        tools = tools_of(self._programs)
        if any(name in _DRIVERS for name in tools):
            tools = tools_of(name for name in (*tools, "nvcc", "c++") if name not in _DRIVERS)
        return {name: Path(path) for name, path in tools.items() if path}

    @cached_property
    def versions(self) -> dict[str, str]:
        """Return a version, or else a hash, for each of them."""
        versions = {}
        for name, path in self.paths.items():
            content = self._sources.hash(path)[:16]
            versions[name] = (version_of(str(path)) if _COMPILER.fullmatch(name) else None) or content
        return versions
