"""What a watcher is told of a launch or a build, and what it tells in return."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Copy:
    """A build's private copy of a folder. What is read in the copy stands for the original."""

    folder: str
    original: str
    generated: Collection[str] = ()  # paths within the copy that the build made


class Lookups(NamedTuple):
    """Where a launch looks for things. Two launches with the same trace depend on the same, if these are alike too."""

    search_path: str | None
    library_path: str | None
    cwd: str
    copied_folder: str | None


@dataclass(frozen=True)
class Watched:
    """The launch or the build that is being watched."""

    key: str
    words: Sequence[str]  # of its command, without the profiler's
    cwd: str
    environment: Mapping[str, str]
    declared: Collection[str] = ()  # the files that its key already covers
    tools: Sequence[str] = ()  # whose versions count
    copy: Copy | None = None

    @property
    def lookups(self) -> Lookups:
        return Lookups(
            search_path=self.environment.get("PATH"),
            library_path=self.environment.get("LD_LIBRARY_PATH"),
            cwd=self.cwd,
            copied_folder=self.copy.folder if self.copy else None,
        )


@dataclass(frozen=True)
class Loaded:
    """What a launch or a build depended on."""

    set_ids: tuple[str, ...] = ()
    changed: str | None = None  # a file that is no longer as this run first saw it
    read_back: frozenset[str] = frozenset()  # the files that it both wrote and read
