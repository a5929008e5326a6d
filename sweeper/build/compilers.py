"""This module finds the programs that a campaign's builds run, and their versions."""

import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from sweeper.build.sources import Sources
from sweeper.gpu.toolkit import OTHER_NAMES, find_tool, version_in, version_of
from sweeper.process.container.container import Container

# Only these are asked for their version. Any other program might do its work when it is run.
_KNOWN_COMPILER = re.compile(
    r"(nvcc|nvc|nvc\+\+|nvfortran|pg\w+|pgc\+\+|cc|c\+\+|gcc|g\+\+|gfortran|clang|clang\+\+|mpi\w+|mpic\+\+)(-[0-9.]+)?"
)
_BUILD_SYSTEMS = ("make", "gmake", "cmake", "ninja")
_USUAL_COMPILERS = ("nvcc", "c++")  # a build system's step does not name its compilers, so these stand for them
_HASH_DIGITS = 16  # part of the keys of builds


def names_to_look_for(programs: Iterable[str]) -> set[str]:
    """Return every name under which an image may have a tool of the builds whose steps start these programs."""
    names = {name for name in (*programs, *_USUAL_COMPILERS) if Path(name).name == name}
    return names.union(*(OTHER_NAMES.get(name, ()) for name in names))


def tool_in(container: Container, name: str) -> str | None:
    """Return the path of a build's tool in a container, or None if the image has none."""
    paths = map(container.survey.programs.get, (name, *OTHER_NAMES.get(name, ())))
    return next(filter(None, paths), None)


def tools_of(programs: Iterable[str], container: Container | None) -> dict[str, str | None]:
    """Return where each program is, or None if it is missing. Programs that are given by a path are left out."""
    names = [name for name in programs if Path(name).name == name]
    return {name: tool_in(container, name) if container else find_tool(name) for name in names}


class Compilers:
    """This class finds the compilers that a campaign's builds name, and asks each for its version."""

    def __init__(self, programs: Iterable[str], sources: Sources, container: Container | None) -> None:
        """`programs` are the first words of the builds' steps."""
        self._programs = list(programs)
        self._sources = sources
        self.container = container  # the builds run in this

    @cached_property
    def paths(self) -> dict[str, Path]:
        """Return where each compiler is, for those that are this machine's files."""
        return {} if self.container else self._installed

    @cached_property
    def _installed(self) -> dict[str, Path]:
        names = [name for name in self._programs if name not in _BUILD_SYSTEMS]
        if any(name in _BUILD_SYSTEMS for name in self._programs):
            names += _USUAL_COMPILERS
        return {name: Path(path) for name, path in tools_of(names, self.container).items() if path}

    @cached_property
    def versions(self) -> dict[str, str]:
        """Return each compiler's version, or a hash of its file if it gives none."""
        if self.container:
            return self._versions_in(self.container)
        versions = {}
        for name, path in self.paths.items():
            content_hash = self._sources.hash(path)  # always, so that a change during the run is noticed
            version = version_of(str(path)) if _KNOWN_COMPILER.fullmatch(name) else None
            versions[name] = version or content_hash[:_HASH_DIGITS]
        return versions

    def _versions_in(self, container: Container) -> dict[str, str]:
        """Return the versions of an image's compilers. Its digest stands for those that give none."""
        versions = {}
        for name, path in self._installed.items():
            printed = container.output_of([str(path), "--version"]) if _KNOWN_COMPILER.fullmatch(name) else ""
            versions[name] = version_in(printed) or container.digest
        return versions
