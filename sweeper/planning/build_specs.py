"""From a campaign to the spec of each point's build."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sweeper import bundled
from sweeper.build import tree
from sweeper.build.compilers import Compilers, tools_of
from sweeper.build.sources import Sources
from sweeper.config import secrets
from sweeper.config.schema import Campaign
from sweeper.config.sections import Build
from sweeper.config.template import Template, Values
from sweeper.errors import SweeperError
from sweeper.planning.points import PointColumns
from sweeper.specs import places
from sweeper.specs.launch import BuildSpec, HashedFile, Hidden, Source
from sweeper.specs.places import Folders


def built_ins(campaign: Campaign) -> dict[str, str]:
    """Return what the built-in placeholders stand for in a spec."""
    arch = campaign.arch or places.ARCH
    return {"binary": places.BINARY, "scratch": places.SCRATCH, "arch": arch, "bundled": str(bundled.KERNELS)}


def open_built_ins(campaign: Campaign) -> dict[str, str]:
    """Return the built-in placeholders as a person would read them, each standing for itself until it is known."""
    return {**built_ins(campaign), "binary": "{binary}", "scratch": "{scratch}", "arch": campaign.arch or "{arch}"}


def hidden_value(name: str, template: Template, values: Values) -> Hidden:
    """Return a hidden variable at one point. Only its template needs the slow fingerprint."""
    placeholders = [f"{placeholder}={values[placeholder]!a}" for placeholder in sorted(template.names)]
    return Hidden(template.render(values), " ".join([secrets.fingerprint(name, template.text), *placeholders]))


def programs_of(build: Build) -> list[str]:
    """Return the programs of a build's steps, as far as they are the same at every point."""
    return [step.words[0].text for step in build.run if not step.words[0].names]


def missing_tools(build: Build) -> list[str]:
    return [name for name, path in tools_of(programs_of(build)).items() if not path]


@dataclass(frozen=True)
class NamedSources:
    """The files that a build's words name, as opposed to those that it is seen to read."""

    by_step: Sequence[tuple[Path, int]]  # each with a step that reads it
    inputs: Sequence[Path]
    copied_folder: Path | None


class BuildSpecs:
    """Makes the spec of each point's builds."""

    def __init__(self, campaign: Campaign, folders: Folders, sources: Sources, *, strict: bool) -> None:
        """Unless `strict`, a source need not be there."""
        self._campaign = campaign
        self._folders = folders
        self._sources = sources
        self._strict = strict
        self._specs: dict[object, BuildSpec] = {}
        self._sources_in = functools.cache(tree.sources_in)
        self.compilers = Compilers([name for build in campaign.builds for name in programs_of(build)], sources)
        # Variables that hold a placeholder are for launches; they would make each point a build of its own.
        self.env = {name: value for name, value in sorted(campaign.env.items()) if not value.names}

    def of(self, build: Build | None, points: PointColumns) -> Sequence[BuildSpec | None]:
        if not build:
            return [None] * points.size
        columns = {name: values for name, values in points.spelt.items() if name in build.names}
        specs = []
        rows = zip(*columns.values(), strict=True) if columns else [()] * points.size
        for row in rows:
            distinct = id(build), repr(row)
            if distinct not in self._specs:
                self._specs[distinct] = self._spec(build, dict(zip(columns, row, strict=True)))
            specs.append(self._specs[distinct])
        return specs

    def _spec(self, build: Build, values: Values) -> BuildSpec:
        portable = self._folders.portable
        known = {**built_ins(self._campaign), **values}
        named = self.named_sources(build, {**open_built_ins(self._campaign), **values})
        files = [*((path, 0) for path in named.inputs), *named.by_step]
        return BuildSpec(
            steps=tuple(tuple(map(portable, step.render(known))) for step in build.run),
            env=tuple(
                (name, hidden_value(name, value, {}) if name in self._campaign.hidden else portable(value.render({})))
                for name, value in self.env.items()
            ),
            sources=tuple(
                Source(HashedFile(portable(str(path)), self._sources.hash(path)), step) for path, step in files
            ),
            copy=portable(str(named.copied_folder)) if named.copied_folder else None,
            output=build.output.render(known) if build.output else None,
        )

    def named_sources(self, build: Build, known: Values) -> NamedSources:
        campaign = self._campaign
        # What `inputs` names may be read by the build too, unless it changes from point to point.
        patterns = [pattern.render(known) for pattern in campaign.inputs if pattern.names <= build.names]
        inputs = [path for pattern in patterns for path in self._sources.matching(pattern)]
        if build.copy:
            folder = campaign.root / build.copy.render(known)
            if not folder.is_dir():
                raise SweeperError(f"build.copy: '{folder}' is not a folder.")
            return NamedSources([(folder / path, 0) for path in self._sources_in(folder)], inputs, folder)

        steps = [step.render(known) for step in build.run]
        if self._strict:
            self._sources.require(steps[0])  # a later step may use what an earlier one makes
        made = {campaign.root / word for argv in steps for before, word in itertools.pairwise(argv) if before == "-o"}
        named = [(path, number) for number, argv in enumerate(steps) for path in self._sources.named_in(argv)]
        return NamedSources([(path, number) for path, number in named if path not in made], inputs, None)
