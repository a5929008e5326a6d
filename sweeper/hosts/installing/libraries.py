"""This module chooses the libraries that sweeper needs on a host, by the host's markers and not by home's.

pip cannot do that: it judges markers by the Python that runs it, and takes no source package for another platform.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.tags import Tag
from packaging.utils import canonicalize_name


@dataclass(frozen=True)
class Target:
    """A target is a host's Python, as far as it decides which libraries fit."""

    tags: tuple[Tag, ...]  # of the wheels that it can use, the best first
    markers: dict[str, str]

    @property
    def python_version(self) -> str:
        return self.markers["python_full_version"].rstrip("+")  # a build from git ends in a plus

    def needs(self, lines: Iterable[str], extras: Iterable[str] = ()) -> list[Requirement]:
        """Return those of a package's requirements that apply to this Python."""
        environments: list[Mapping[str, str]] = [{**self.markers, "extra": extra} for extra in ("", *extras)]
        needed = []
        for requirement in map(Requirement, lines):
            marker = requirement.marker
            if marker is None or any(marker.evaluate(dict(environment)) for environment in environments):
                needed.append(requirement)
        return needed


class Library(Protocol):
    """A library is one release of a package, in a form that fits the host."""

    @property
    def version(self) -> str: ...

    @property
    def requirements(self) -> list[str]: ...

    def archive(self) -> bytes:
        """Return the files, laid out as in a wheel."""


def choose(requirements: Iterable[str], target: Target, find: Callable[[str, SpecifierSet], Library]) -> list[Library]:
    """Return all libraries that the requirements lead to. `find` gives one by its name and its allowed versions."""
    allowed: dict[str, SpecifierSet] = {}
    chosen: dict[str, Library] = {}
    followed = set()
    waiting = target.needs(requirements)
    while waiting:
        requirement = waiting.pop(0)
        name = canonicalize_name(requirement.name)
        allowed[name] = allowed.get(name, SpecifierSet()) & requirement.specifier
        if name not in chosen or not allowed[name].contains(chosen[name].version, prereleases=True):
            chosen[name] = find(name, allowed[name])

        library = chosen[name]
        choice = (name, library.version, frozenset(requirement.extras))
        if choice not in followed:
            followed.add(choice)
            waiting += target.needs(library.requirements, requirement.extras)
    return list(chosen.values())
