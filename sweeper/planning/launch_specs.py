"""This module makes the spec of each point's launches. A campaign's key reaches a launch in no other way.

A plan may have millions of points. So each field of the spec is made as a column for all of them, and whatever needs
the file system is done once for each distinct text.
"""

import functools
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from sweeper.build.sources import Sources
from sweeper.config.readers import Function
from sweeper.config.schema import Campaign
from sweeper.config.template import Columns, Command, Values
from sweeper.errors import SweeperError
from sweeper.model import AsTyped, Value, value_of
from sweeper.planning import containers
from sweeper.planning.build_specs import BuildSpecs, programs_of_builds
from sweeper.planning.counterparts import Counterparts
from sweeper.planning.hidden_values import hidden_value
from sweeper.planning.moved_paths import with_paths_moved
from sweeper.planning.placeholders import built_ins_as_marks, without_marks
from sweeper.planning.points import PointColumns
from sweeper.planning.profiling_specs import profiling_of
from sweeper.planning.program_finder import ProgramFinder, is_bare_name
from sweeper.planning.service_specs import SERVICE_COMMAND, service_spec
from sweeper.planning.tool_finder import ON_THIS_MACHINE, ContainerToolFinder
from sweeper.planning.verifications import Verifications
from sweeper.planning.written_files import WrittenFiles
from sweeper.process.container.python import PYTHON
from sweeper.specs import interpreters, places
from sweeper.specs.launch import FunctionCall, LaunchSpec, keys_of
from sweeper.specs.places import Folders
from sweeper.specs.values import HashedFile, Hidden, Variables, Words

# By judgement, an error shows this much of a name for stdin. A long one is most likely the input itself.
_SHOWN_STDIN_CHARACTERS = 200

Files = tuple[HashedFile, ...]


@dataclass(frozen=True)
class _Program:
    """This is what a command's first word stands for."""

    word: str  # as the spec has it
    name: str
    files: Files  # the program itself, if its content is part of the key
    is_interpreter: bool


@dataclass(frozen=True)
class _Commands:
    """These columns have an entry for each point's command, once its program has been found."""

    argvs: list[Words]
    names: list[str]
    files: list[Files]  # the program and its script


def function_arguments(program_values: Values) -> dict[str, Value | None]:
    """Return the arguments of a function at a point. One that was typed as 100.0 stays a real number."""
    return {
        name: float(str(value)) if isinstance(value, AsTyped) and "." in value else value_of(value)
        for name, value in program_values.items()
    }


def _reference_values_in_keys(campaign: Campaign) -> Mapping[str, Value]:
    """Return the values of the reference that each point's key depends on.

    With passes=[static], no reference is needed. If there is one, a later run that launches should have the same keys.
    """
    if campaign.launches or not campaign.verify:
        return campaign.reference_values
    against = campaign.verify.against
    return against if len(Counterparts(campaign, against).indices) else {}


class LaunchSpecs:
    """This makes the spec of each point's launches, and hashes each file only once."""

    def __init__(self, campaign: Campaign, folders: Folders, arch: str, *, strict: bool = True) -> None:
        """With `strict` false, a source that a build names need not exist."""
        self.campaign = campaign
        self.folders = folders
        self.arch = arch
        self.sources = Sources(campaign.root)
        self.finder = ProgramFinder(campaign, folders, arch)
        self.container = containers.container_of(
            campaign, folders, programs_of_builds(campaign), self.finder.search_path, strict=strict
        )
        self.tools = ContainerToolFinder(self.container) if self.container else ON_THIS_MACHINE
        self.builds = BuildSpecs(campaign, folders, self.sources, self.container, strict=strict)
        self.programs: dict[str, str] = {}  # the absolute path for each first word of a command so far
        self._program = functools.cache(self._find_program)
        self._hashed = functools.cache(self._hash_file)
        self._is_file = functools.cache(os.path.isfile)
        self._reference_values = _reference_values_in_keys(campaign)
        self.references = Counterparts(campaign, self._reference_values)
        self._written_files = WrittenFiles(folders, arch)
        self._verifications = Verifications(campaign.verify, folders, self.sources, arch) if campaign.verify else None

    def of(self, points: PointColumns) -> list[LaunchSpec]:
        """Return the spec of each point."""
        moved_points = with_paths_moved(points, self.campaign)
        specs = self._without_verification(moved_points)
        if not self._verifications or not specs:
            return specs
        reference_keys = None
        if self._reference_values:
            references, _ = self.references.as_references(points)
            reference_keys = keys_of(self._without_verification(with_paths_moved(references, self.campaign)))
        return self._verifications.added_to(specs, self._placeholders(moved_points), reference_keys)

    def _placeholders(self, points: PointColumns) -> Columns:
        return {**built_ins_as_marks(self.campaign), **points.program_columns}

    def _without_verification(self, points: PointColumns) -> list[LaunchSpec]:
        campaign = self.campaign
        size = points.size
        placeholders = self._placeholders(points)
        cwds = self._cwds(placeholders, size)
        stdins = self._stdins(placeholders, size)
        commands = self._commands_of_launches(placeholders, points, cwds)
        files = self._with_input_files(commands.files, placeholders, stdins)

        columns_by_field: dict[str, Sequence[object]] = {
            "argv": commands.argvs,
            "name": commands.names,
            "prefix": self._prefixes(placeholders, size),
            "env": self._variables(placeholders, points),
            "cwd": cwds,
            "stdin": stdins,
            "gpus": self._gpus(points),
            "files": files,
            "build": self.builds.of(campaign.build, points),
            "host_build": self.builds.of(campaign.host_build, points),
            "function": self._function_calls(points),
            "profiling": profiling_of(campaign, points),
            "verification": [None] * size,
            "records_file": self._written_files.of_records(campaign.records, placeholders, cwds, files),
            "service": [None] * size,
            "container": [self.builds.container_spec] * size,
        }
        columns = [columns_by_field[name] for name in LaunchSpec._fields]
        specs = list(map(LaunchSpec._make, zip(*columns, strict=True)))
        return self._with_services(specs, placeholders, points)

    def _with_services(self, specs: list[LaunchSpec], placeholders: Columns, points: PointColumns) -> list[LaunchSpec]:
        """Return each spec with that of its service, if the campaign has one."""
        service = self.campaign.service
        if not service:
            return specs
        cwds = [spec.cwd for spec in specs]
        commands = self._commands(service.command, SERVICE_COMMAND, placeholders, points, cwds)
        served = []
        for spec, argv, files, values in zip(
            specs, commands.argvs, commands.files, points.program_values(), strict=True
        ):
            # The launch's own files include the service's, so that a change to one during the run stops the point.
            its_service = service_spec(self.campaign, spec, argv, files, values)
            served.append(spec._replace(files=(*spec.files, *files), service=its_service))
        return served

    def is_interpreter(self, word: str) -> bool:
        """Return whether a command's first word leads to an interpreter."""
        return self._program(word, "command").is_interpreter

    def _without_marks(self, text: str) -> str:
        return without_marks(text, self.folders, self.arch)

    def _hash_file(self, path: Path) -> HashedFile:
        return HashedFile(self.folders.portable(str(path)), self.sources.hash(path))

    # ---- The program ----

    def _commands_of_launches(self, placeholders: Columns, points: PointColumns, cwds: Sequence[str]) -> _Commands:
        campaign = self.campaign
        if not campaign.function:
            return self._commands(campaign.command, "command", placeholders, points, cwds)
        argvs = campaign.command.render_all(placeholders, points.size, self.folders.all_portable)
        if self.container:
            argvs = [(PYTHON,)] * points.size
        return self._commands_of_function(campaign.function, argvs)

    def _commands(
        self, command: Command, key: str, placeholders: Columns, points: PointColumns, cwds: Sequence[str]
    ) -> _Commands:
        """Return a command at each point. `key` is the campaign's key that holds it, for an error."""
        argvs = command.render_all(placeholders, points.size, self.folders.all_portable)
        if self.finder.depends_on_point:
            argvs = [
                (self.finder.first_word_at(argv[0], values, key), *argv[1:]) if argv else argv
                for argv, values in zip(argvs, points.program_values(), strict=True)
            ]

        commands = _Commands(argvs=[], names=[], files=[])
        for argv, cwd in zip(argvs, cwds, strict=True):
            program = self._program(argv[0] if argv else "", key)
            commands.argvs.append(argv if program.word == argv[0] else (program.word, *argv[1:]))
            commands.names.append(program.name)
            commands.files.append(program.files)
            if program.is_interpreter:
                self._add_script_to_last(commands, cwd, key)
        return commands

    def _find_program(self, word: str, key: str) -> _Program:
        if word == places.BINARY:  # the build's spec stands for it
            return _Program(word=word, name="", files=(), is_interpreter=False)

        written = self._without_marks(word)
        if self.finder.is_found_elsewhere(written):  # an image's digest stands for it, and a host makes its own specs
            is_interpreter = interpreters.is_interpreter(Path(written))
            return _Program(word=word, name=Path(written).name, files=(), is_interpreter=is_interpreter)

        path = Path(self.finder.locate(written, key))
        is_interpreter = interpreters.is_interpreter(path)
        if is_bare_name(written):  # a cluster's nodes may have another of this name, so it is observed and not hashed
            self.programs[written] = str(path)
            return _Program(word=written, name=written, files=(), is_interpreter=is_interpreter)

        self.programs[str(path)] = str(path)
        return _Program(
            word=self.folders.portable(str(path)),
            name=path.name,
            files=(self._hashed(path),),
            is_interpreter=is_interpreter,
        )

    def _add_script_to_last(self, commands: _Commands, cwd: str, key: str) -> None:
        """Name the last command after its script, if it has one, and make the script's content part of the key."""
        argv = list(commands.argvs[-1])
        script = self.finder.script_in([self.folders.filled(word) for word in argv], self.folders.filled(cwd), key)
        if not script:
            return
        if self.campaign.cwd:  # the script may be beside the campaign, and not in that folder
            argv[script.position] = self.folders.portable(str(script.path))
        commands.argvs[-1] = tuple(argv)
        commands.names[-1] = script.path.name
        commands.files[-1] += (self._hashed(script.path),)

    def _commands_of_function(self, function: Function, argvs: Sequence[Words]) -> _Commands:
        root = self.campaign.root
        for key, named in self.campaign.functions.items():
            if not (root / named.file).is_file():
                raise SweeperError(f"{key}: the file '{named.file}' does not exist in {root}.")
        file = root / function.file
        # A pickle's name is made from what the function does, so its content need not be hashed.
        files: Files = () if file.suffix == ".pickle" else (self._hashed(file),)
        return _Commands(argvs=list(argvs), names=[function.name] * len(argvs), files=[files] * len(argvs))

    def _function_calls(self, points: PointColumns) -> Sequence[FunctionCall | None]:
        function = self.campaign.function
        if not function:
            return [None] * points.size
        file = self.folders.portable(str(self.campaign.root / function.file))
        optional = tuple(self.campaign.optional_arguments)
        calls = []
        for values in points.program_values():
            arguments = json.dumps(function_arguments(values), sort_keys=True)
            calls.append(FunctionCall(file=file, name=function.name, arguments=arguments, optional=optional))
        return calls

    # ---- What the program is given ----

    def _prefixes(self, placeholders: Columns, size: int) -> Sequence[Words]:
        """Return each point's prefix. A program that it names by a path is located; a bare name is left as it is."""
        prefixes = self.campaign.prefix.render_all(placeholders, size, self.folders.all_portable)
        located = {}
        for word in {prefix[0] for prefix in prefixes if prefix}:
            if not is_bare_name(word) and not self.finder.is_found_elsewhere(self._without_marks(word)):
                located[word] = self.folders.portable(self.finder.locate(self._without_marks(word), "prefix"))
        if not located:
            return prefixes
        return [(located.get(prefix[0], prefix[0]), *prefix[1:]) if prefix else () for prefix in prefixes]

    def _variables(self, placeholders: Columns, points: PointColumns) -> Sequence[Variables]:
        campaign = self.campaign
        if not campaign.env:
            return [()] * points.size

        built_ins = built_ins_as_marks(campaign)
        columns = []
        for name, template in sorted(campaign.env.items()):
            values: Sequence[str | Hidden]
            if name in campaign.hidden:
                values = [hidden_value(name, template, {**built_ins, **point}) for point in points.program_values()]
            else:
                values = self.folders.all_portable(template.render_all(placeholders, points.size))
            columns.append([(name, value) for value in values])
        return list(zip(*columns, strict=True))

    def _gpus(self, points: PointColumns) -> Sequence[int]:
        if isinstance(self.campaign.gpus, int):
            return [self.campaign.gpus] * points.size
        return list(map(self.campaign.gpus_at, points.values()))

    def _cwds(self, placeholders: Columns, size: int) -> Sequence[str]:
        if not self.campaign.cwd:
            return [places.ROOT] * size
        texts = self.campaign.cwd.render_all(placeholders, size)
        folder_by_text = {text: self._cwd(text) for text in dict.fromkeys(texts)}
        return [folder_by_text[text] for text in texts]

    def _cwd(self, text: str) -> str:
        """Return the spec's form of one value of `cwd`. A scratch folder does not exist yet, but any other must."""
        root = self.campaign.root
        if text.startswith(places.SCRATCH):
            return text
        name = self._without_marks(text)
        if places.SCRATCH not in text and not (root / name).is_dir() and not self.finder.is_left_to_hosts(name):
            raise SweeperError(f"cwd: '{name}' is not a folder in {root}.")
        return self.folders.portable(str(root / text))

    def _stdins(self, placeholders: Columns, size: int) -> Sequence[str | None]:
        if not self.campaign.stdin:
            return [None] * size
        texts = self.campaign.stdin.render_all(placeholders, size)
        file_by_text = {text: self._stdin(text) for text in dict.fromkeys(texts)}
        return [file_by_text[text] for text in texts]

    def _stdin(self, text: str) -> str | None:
        """Return the spec's form of one value of `stdin`. An empty value gives that point no input."""
        if not text:
            return None
        root = self.campaign.root
        name = self._without_marks(text)
        if not self._is_file(root / name) and not self.finder.is_left_to_hosts(name):
            shown = name[:_SHOWN_STDIN_CHARACTERS]
            raise SweeperError(f"stdin: '{shown}' is not a file in {root}. Give the name of one.")
        return self.folders.portable(str(root / name))

    def _with_input_files(self, files: list[Files], placeholders: Columns, stdins: Sequence[str | None]) -> list[Files]:
        """Return each point's files, followed by its stdin and then by the matches of each pattern of `inputs`."""
        if self.campaign.stdin:
            files = [earlier + self._hashed_stdin(stdin) for earlier, stdin in zip(files, stdins, strict=True)]
        for template in self.campaign.inputs:
            patterns = template.render_all(placeholders, len(files))
            matches = {pattern: self._hashed_matches(pattern) for pattern in dict.fromkeys(patterns)}
            files = [earlier + matches[pattern] for earlier, pattern in zip(files, patterns, strict=True)]
        return files

    def _hashed_stdin(self, stdin: str | None) -> Files:
        if not stdin or self.finder.is_left_to_hosts(self.folders.filled(stdin)):
            return ()
        return (self._hashed(Path(self.folders.filled(stdin))),)

    def _hashed_matches(self, pattern: str) -> Files:
        if self.finder.is_left_to_hosts(self._without_marks(pattern)):
            return ()
        return tuple(map(self._hashed, self.sources.matching(self._without_marks(pattern))))
