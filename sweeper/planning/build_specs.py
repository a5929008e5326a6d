"""This module makes the spec of each point's build from a campaign."""

import functools
import itertools
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sweeper.build import tree
from sweeper.build.compilers import Compilers, tools_of
from sweeper.build.define.choosing import chosen_definitions
from sweeper.build.define.editing import require_one_line
from sweeper.build.define.tokens import ENCODING
from sweeper.build.sources import Sources
from sweeper.config.build_section import Build
from sweeper.config.schema import Campaign
from sweeper.config.template import Values
from sweeper.errors import SweeperError, did_you_mean, under
from sweeper.planning import containers
from sweeper.planning.hidden_values import hidden_value
from sweeper.planning.placeholders import built_ins_as_marks, built_ins_as_written
from sweeper.planning.points import PointColumns
from sweeper.process.container.container import Container
from sweeper.process.container.mounts import is_images_own
from sweeper.specs.build import BuildSpec, Define, Source
from sweeper.specs.container import ContainerSpec
from sweeper.specs.places import Folders
from sweeper.specs.values import HashedFile, Hidden, Variables


def _programs_of(build: Build) -> list[str]:
    """Return the programs that a build's steps start, leaving out any whose name has a placeholder."""
    first_words = [step.words[0] for step in build.run]
    return [word.text for word in first_words if not word.names]


def programs_of_builds(campaign: Campaign) -> list[str]:
    return [name for build in campaign.builds for name in _programs_of(build)]


def missing_tools(build: Build, container: Container | None) -> list[str]:
    """Return the tools that a build needs and that its container, or else this machine, does not have."""
    return [name for name, path in tools_of(_programs_of(build), container).items() if not path]


def _may_be_in_image(word: str) -> bool:
    """Return whether a word of a build in a container is a path that need not mean a file of this machine."""
    return word.startswith(os.sep) and (is_images_own(word, ()) or not os.path.lexists(word))


def _path_in_copy(folder: Path, path: Path) -> Path:
    """Return the shortest way from a copied folder to a path. Raise SweeperError if that leads out of the folder."""
    shortest = Path(os.path.relpath(folder / path, folder))
    if shortest.parts[:1] == (os.pardir,):
        raise SweeperError(f"'{path}' lies outside {folder}. Set build.copy to a folder that holds it.")
    return shortest


def _subfolder(folder: Path, written: str) -> Path:
    """Return the subfolder that `build.within` names."""
    with under("build.within"):
        within = _path_in_copy(folder, Path(written))
        if not (folder / within).is_dir():
            raise SweeperError(f"'{written}' is not a folder in {folder}. It starts from build.copy.")
    return within


@dataclass(frozen=True)
class NamedSources:
    """These are the files that a build's words name, as opposed to those that it is seen to read."""

    by_step: Sequence[tuple[Path, int]]  # each file, with the number of a step that reads it
    inputs: Sequence[Path]
    copied_folder: Path | None
    within: Path = Path()  # the subfolder of the copied one that the steps start from


class BuildSpecs:
    """This makes the spec of each point's builds. Points that give a build the same values share one spec."""

    def __init__(
        self, campaign: Campaign, folders: Folders, sources: Sources, container: Container | None, *, strict: bool
    ) -> None:
        """With `strict` false, a source that the build names need not exist."""
        self._campaign = campaign
        self._folders = folders
        self._sources = sources
        self._strict = strict
        self._container = container
        self._made_specs: dict[tuple[int, str], BuildSpec] = {}
        self._sources_in = functools.cache(tree.sources_in)
        self._require_definitions = functools.cache(self._require_definitions_in)
        self.compilers = Compilers(programs_of_builds(campaign), sources, container)
        # Variables that hold a placeholder are for launches; they would make each point a build of its own.
        self.env = {name: template for name, template in sorted(campaign.env.items()) if not template.names}

    @functools.cached_property
    def container_spec(self) -> ContainerSpec | None:
        """Return what the campaign's container adds to the key of each build and each launch."""
        if not self._container:
            return None
        return containers.container_spec(self._campaign, self._container, self._folders, self._sources)

    def of(self, build: Build | None, points: PointColumns) -> Sequence[BuildSpec | None]:
        """Return the spec of a build at each of the points, or None for each if there is no build."""
        if not build:
            return [None] * points.size
        columns = {name: values for name, values in points.program_columns.items() if name in build.names}
        rows = zip(*columns.values(), strict=True) if columns else [()] * points.size

        specs = []
        for row in rows:
            cache_key = (id(build), repr(row))  # 1, 1.0 and True are equal, but they give different commands
            if cache_key not in self._made_specs:
                self._made_specs[cache_key] = self._make_spec(build, dict(zip(columns, row, strict=True)))
            specs.append(self._made_specs[cache_key])
        return specs

    def _make_spec(self, build: Build, values: Values) -> BuildSpec:
        portable = self._folders.portable
        placeholders = {**built_ins_as_marks(self._campaign), **values}
        named = self.named_sources(build, {**built_ins_as_written(self._campaign), **values})
        return BuildSpec(
            steps=tuple(tuple(map(portable, step.render(placeholders))) for step in build.run),
            env=self._variables(),
            sources=self._hashed_sources(named),
            copy=portable(str(named.copied_folder)) if named.copied_folder else None,
            output=build.output.render(placeholders) if build.output else None,
            within=named.within.as_posix() if named.within.parts else None,
            defines=self._defines(build, named, placeholders),
            container=self.container_spec,
        )

    def _defines(self, build: Build, named: NamedSources, placeholders: Values) -> tuple[Define, ...]:
        """Return what a build sets in its copy. Raise SweeperError if a name does not mean just one definition."""
        if not named.copied_folder:
            return ()
        values_by_file: dict[Path, dict[str, str]] = {}
        with under("build.define"):
            for written_file, templates in build.define.items():
                file = _path_in_copy(named.copied_folder, named.within / written_file)
                for name, template in templates.items():
                    value = self._folders.portable(template.render(placeholders))
                    require_one_line(name, value)
                    values_by_file.setdefault(file, {})[name] = value
            for file, values in values_by_file.items():
                self._require_definitions(named.copied_folder / file, tuple(values))

        defines = []
        for file, values in values_by_file.items():
            defines += [Define(file=file.as_posix(), name=name, value=value) for name, value in values.items()]
        return tuple(sorted(defines))

    def _require_definitions_in(self, file: Path, names: tuple[str, ...]) -> None:
        chosen_definitions(file.read_bytes().decode(ENCODING), names, self._sources.shown(file))

    def _variables(self) -> Variables:
        variables: list[tuple[str, str | Hidden]] = []
        for name, template in self.env.items():
            if name in self._campaign.hidden:
                variables.append((name, hidden_value(name, template, {})))
            else:
                variables.append((name, self._folders.portable(template.render({}))))
        return tuple(variables)

    def _hashed_sources(self, named: NamedSources) -> tuple[Source, ...]:
        inputs_by_step = [(path, 0) for path in named.inputs]  # any step may read them, so they count from the first
        sources = []
        for path, step in [*inputs_by_step, *named.by_step]:
            file = HashedFile(self._folders.portable(str(path)), self._sources.hash(path))
            sources.append(Source(file, step))
        return tuple(sources)

    def named_sources(self, build: Build, placeholders: Values) -> NamedSources:
        """Return the files that a build names, once its placeholders have these values."""
        campaign = self._campaign
        # What `inputs` names may be read by the build too, unless it changes among the points that share the build.
        patterns = [pattern.render(placeholders) for pattern in campaign.inputs if pattern.names <= build.names]
        inputs = [path for pattern in patterns for path in self._sources.matching(pattern)]
        if not build.copy:
            return NamedSources(by_step=self._named_by_steps(build, placeholders), inputs=inputs, copied_folder=None)

        folder = campaign.root / build.copy.render(placeholders)
        if not folder.is_dir():
            raise SweeperError(f"build.copy: '{folder}' is not a folder.")
        within = _subfolder(folder, build.within.render(placeholders)) if build.within else Path()
        # Of the files outside that subfolder, only those count that the build is seen to read.
        files = [folder / within / path for path in self._sources_in(folder / within)]
        with under("build.define"):
            files += [self._file_to_define_in(folder, within, written) for written in build.define]
        by_step = [(file, 0) for file in dict.fromkeys(files)]
        return NamedSources(by_step=by_step, inputs=inputs, copied_folder=folder, within=within)

    def _file_to_define_in(self, folder: Path, within: Path, written: str) -> Path:
        file = folder / _path_in_copy(folder, within / written)
        if not file.is_file():
            sources = [path.as_posix() for path in self._sources_in(folder / within)]
            same_name = [source for source in sources if Path(source).name == file.name]
            advice = f" Did you mean {same_name[0]}?" if same_name else did_you_mean(written, sources)
            raise SweeperError(f"'{written}' is not a file in {folder / within}.{advice}")
        return file

    def _named_by_steps(self, build: Build, placeholders: Values) -> list[tuple[Path, int]]:
        """Return each file that a step names, with the step's number. A file that some step writes is no source."""
        steps = [step.render(placeholders) for step in build.run]
        if self._container:  # what such a step reads of this machine is seen as it runs
            steps = [["" if _may_be_in_image(word) else word for word in argv] for argv in steps]
        if self._strict:
            self._sources.require(steps[0])  # a later step may use what an earlier one makes

        outputs = set()
        for argv in steps:
            outputs |= {self._campaign.root / word for option, word in itertools.pairwise(argv) if option == "-o"}

        sources = []
        for number, argv in enumerate(steps):
            sources += [(path, number) for path in self._sources.named_in(argv) if path not in outputs]
        return sources
