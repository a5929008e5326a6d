"""What each point's build consists of, and the key that it is cached under."""

import functools
import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from sweeper import bundled
from sweeper.build import tree
from sweeper.build.sources import FileChanged, Sources
from sweeper.config.schema import Campaign
from sweeper.config.sections import Build
from sweeper.config.template import Values
from sweeper.errors import SweeperError
from sweeper.gpu.toolkit import find_tool, version_of
from sweeper.model import digest

_COMPILER = re.compile(
    r"(nvcc|nvc|nvc\+\+|nvfortran|pg\w+|pgc\+\+|cc|c\+\+|gcc|g\+\+|gfortran|clang|clang\+\+|mpi\w+|mpic\+\+)(-[0-9.]+)?"
)
_DRIVERS = ("make", "gmake", "cmake", "ninja")


@dataclass(frozen=True)
class BuildSpec:
    build: Build
    values: Values  # of the first point that needs it
    sources: str  # a hash of its steps and files, which is the same on every machine
    files: Mapping[Path, int]  # each with the first step that reads it
    copied: Path | None


class BuildSpecs:
    def __init__(self, campaign: Campaign, arch: str, *, strict: bool = True) -> None:
        self.campaign, self.arch, self._strict = campaign, arch, strict
        self.sources = Sources(campaign.root)
        # Variables that hold a placeholder are for launches; they would make each point a build of its own.
        self.env = {name: value.render({}) for name, value in campaign.env.items() if not value.names}
        self._specs: dict[object, BuildSpec] = {}
        self._sources_in = functools.cache(tree.sources_in)

    def portable(self, text: str) -> str:
        """Without the paths that differ from one machine to the next."""
        for path in (bundled.KERNELS, self.campaign.root):
            text = text.replace(str(path), "") if path != path.parent else text
        return text

    def of(self, build: Build, values: Values) -> BuildSpec:
        known = self.campaign.placeholders(values)
        distinct = id(build), *(repr(known[name]) for name in build.names)
        if distinct not in self._specs:
            self._specs[distinct] = BuildSpec(build, values, *self._hash(build, known))
        return self._specs[distinct]

    def _hash(self, build: Build, known: Values) -> tuple[str, dict[Path, int], Path | None]:
        steps, sources = [step.render(known) for step in build.run], self.sources
        parts = [self.portable("\0".join(argv)) for argv in steps] + [repr(sorted(self.env.items()))]
        folder = self.campaign.root / build.copy.render(known) if build.copy else None
        if folder:
            if not folder.is_dir():
                raise SweeperError(f"build.copy: '{folder}' is not a folder.")
            files = {folder / path: 0 for path in self._sources_in(folder)}
            parts.append(digest(*(f"{path.relative_to(folder).as_posix()}={sources.hash(path)}" for path in files)))
        else:
            if self._strict:
                sources.require(steps[0])  # a later step may use what an earlier one makes
            made = {self.campaign.root / b for argv in steps for a, b in itertools.pairwise(argv) if a == "-o"}
            named = [(path, at) for at, argv in enumerate(steps) for path in sources.named_in(argv) if path not in made]
            parts += [sources.hash(path) for path, _ in named]
            files = dict(reversed(named))
        if build.output:
            parts.append(build.output.render(known))
        # What `inputs` names may be read by the build too, unless it changes from point to point.
        fixed = [pattern.render(known) for pattern in self.campaign.inputs if pattern.names <= build.names]
        inputs = [path for pattern in fixed for path in sources.matching(pattern)]
        parts += [f"{path.name}={sources.hash(path)}" for path in inputs]
        return digest(*parts), files | dict.fromkeys(inputs, 0), folder

    def require_no_new_sources(self, spec: BuildSpec) -> None:
        """A makefile may compile whatever it finds."""
        if spec.copied and spec.copied.is_dir():
            for path in set(tree.sources_in(spec.copied)) - set(self._sources_in(spec.copied)):
                raise FileChanged(spec.copied / path)

    def key(self, spec: BuildSpec) -> str:
        return digest(spec.sources, self.arch if "arch" in spec.build.names else "", *self.compilers.values())

    def tools(self, build: Build) -> dict[str, str | None]:
        """Where each step's program is, for those that are looked for by name."""
        names = [step.words[0].text for step in build.run if not step.words[0].names]
        return {name: find_tool(name) for name in names if Path(name).name == name}

    @functools.cached_property
    def compiler_paths(self) -> dict[str, Path]:
        tools = {name: path for build in self.campaign.builds for name, path in self.tools(build).items()}
        if any(name in _DRIVERS for name in tools):
            tools = {name: find_tool(name) for name in (*tools, "nvcc", "c++") if name not in _DRIVERS}
        return {name: Path(path) for name, path in tools.items() if path}

    @functools.cached_property
    def compilers(self) -> dict[str, str]:
        """A version, or else a hash, for each program that the builds run."""
        hashes = {name: self.sources.hash(path)[:16] for name, path in self.compiler_paths.items()}
        versions = {
            name: version_of(str(path)) for name, path in self.compiler_paths.items() if _COMPILER.fullmatch(name)
        }
        return {name: versions.get(name) or hashes[name] for name in hashes}
