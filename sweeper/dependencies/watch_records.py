"""These records hold what a watcher is told of a launch or a build, and what it tells in return."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from sweeper.dependencies.container_view import ContainerView
from sweeper.dependencies.jit_caches import JitCache, caches_of
from sweeper.dependencies.places import is_within


@dataclass(frozen=True)
class Copy:
    """This is a build's private copy of a folder. What is read in the copy stands for the original."""

    folder: str
    original: str
    generated: Collection[str] = ()  # paths within the copy that the build made

    def original_of(self, path: str) -> str:
        """Return the path that one in the copy stands for. Any other path stands for itself."""
        if not is_within(path, self.folder) or os.path.relpath(path, self.folder) in self.generated:
            return path
        return self.original + path.removeprefix(self.folder)


@dataclass(frozen=True)
class Lookups:
    """This says where a launch looks for files. Launches that agree in this and in their traces have one footprint."""

    search_path: str | None
    library_path: str | None
    cwd: str
    copied_folder: str | None
    jit_caches: tuple[JitCache, ...]


@dataclass(frozen=True)
class Watched:
    """This describes the launch or the build that is being watched."""

    key: str
    words: Sequence[str]  # of its command, without the profiler's
    cwd: str
    environment: Mapping[str, str]
    declared: Collection[str] = ()  # the files that its key already covers
    tools: Sequence[str] = ()  # whose versions count
    copy: Copy | None = None
    container: ContainerView | None = None
    calls_function: bool = False

    @property
    def lookups(self) -> Lookups:
        return Lookups(
            search_path=self.environment.get("PATH"),
            library_path=self.environment.get("LD_LIBRARY_PATH"),
            cwd=self.cwd,
            copied_folder=self.copy.folder if self.copy else None,
            jit_caches=caches_of(self.environment, self.cwd) if self.calls_function else (),
        )


@dataclass(frozen=True)
class Loaded:
    """This says what a launch or a build depended on."""

    set_ids: tuple[str, ...] = ()  # of its sets of dependencies
    changed_file: str | None = None  # a file that is no longer as this run first saw it
    read_back: frozenset[str] = frozenset()  # the files that it both wrote and read
    written: frozenset[str] = frozenset()  # the paths that it was seen to write
    opened: frozenset[str] | None = None  # every path that it tried to read, if all its processes could be seen
