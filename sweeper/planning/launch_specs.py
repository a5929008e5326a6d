"""From a campaign to the spec of each point's launches. This is the only way in which a key reaches a launch."""

import functools
import json
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sweeper.build.sources import Sources
from sweeper.config import fields
from sweeper.config.schema import Campaign
from sweeper.config.template import Columns, Command, Template, Values
from sweeper.dependencies.places import folders_on, program_on
from sweeper.errors import SweeperError, did_you_mean, under
from sweeper.model import AsTyped, Value, value_of
from sweeper.planning.build_specs import BuildSpecs, built_ins, hidden_value
from sweeper.planning.points import PointColumns
from sweeper.specs import interpreters, places
from sweeper.specs.launch import FunctionCall, HashedFile, Hidden, LaunchSpec, Profiling, Variables, Words
from sweeper.specs.places import Folders
from sweeper.text.display import describe

_SCRIPT = re.compile(r"[^=-][^=]*\.(py|sh|pl|rb|jl|js|R|lua)")

Files = tuple[HashedFile, ...]


class _Program(NamedTuple):
    """What a command's first word stands for."""

    word: str  # as the spec has it
    name: str
    files: Files
    is_interpreter: bool


class _Command(NamedTuple):
    """A command with its program located, and the files that are hashed for it."""

    argv: Words
    name: str
    files: Files


def arguments_of(spelt: Values) -> dict[str, Value | None]:
    """Return the arguments of a function at a point. One that was typed as 100.0 stays a real number."""
    return {
        name: float(str(value)) if isinstance(value, AsTyped) and "." in value else value_of(value)
        for name, value in spelt.items()
    }


class LaunchSpecs:
    """Makes the spec of each point's launches, and hashes each file once."""

    def __init__(self, campaign: Campaign, folders: Folders, arch: str, *, strict: bool = True) -> None:
        self.campaign = campaign
        self.folders = folders
        self.arch = arch
        self.sources = Sources(campaign.root)
        self.builds = BuildSpecs(campaign, folders, self.sources, strict=strict)
        self.programs: dict[str, str] = {}  # from a command's first word to an absolute path
        self.search_path: str | None = None  # the PATH that env gives every point, if it does
        fixed_path = self.builds.env.get("PATH")
        if fixed_path:
            self.search_path = os.pathsep.join(map(str, folders_on(fixed_path.render({}), campaign.root)))
        # Placeholders may lead each point to another program. So may a relative folder, which starts from `cwd`.
        self._path_by_point = campaign.env.get("PATH") if campaign.cwd or not fixed_path else None
        self._program_on = functools.cache(program_on)
        self._program = functools.cache(self._find_program)
        self._hashed = functools.cache(self._hash)
        self._is_file = functools.cache(os.path.isfile)

    def of(self, points: PointColumns) -> list[LaunchSpec]:
        campaign = self.campaign
        size = points.size
        columns: Columns = {**built_ins(campaign), **points.spelt}
        cwds = self._cwds(columns, size)
        stdins = self._stdins(columns, size)
        calls = self._calls(points)
        written = campaign.command.render_all(columns, size, self.folders.all_portable)
        commands = self._commands(self._on_points_paths(written, points), cwds)
        argvs, names, files = map(list, zip(*commands, strict=True)) if size else ([], [], [])
        for further_files in self._further_files(columns, size, stdins):
            files = [known + further for known, further in zip(files, further_files, strict=True)]
        return list(
            map(
                LaunchSpec._make,
                zip(
                    argvs,
                    names,
                    self._prefixes(columns, size),
                    self._variables(columns, points),
                    cwds,
                    stdins,
                    self._gpus(points),
                    files,
                    self.builds.of(campaign.build, points),
                    self.builds.of(campaign.host_build, points),
                    calls,
                    self._profiling(points),
                    strict=True,
                ),
            )
        )

    # ---- The program ----

    def locate(self, word: str, key: str = "command") -> str:
        """Return where a program is. A path is relative to the campaign's file; a bare name is looked for on PATH."""
        root = self.campaign.root
        is_path = Path(word).name != word
        path = root / Path(word).expanduser()
        program = shutil.which(str(path) if is_path else word, path=self.search_path)
        if program:
            return str(Path(program).absolute())
        if is_path and path.is_file():
            raise SweeperError(f"{key}: '{word}' is not executable. Run chmod +x on it, or name its interpreter first.")
        if is_path:
            programs = [other.name for other in path.parent.glob("*") if other.is_file() and os.access(other, os.X_OK)]
            fix = did_you_mean(path.name, programs) or " Build it first."
            raise SweeperError(f"{key}: the program '{word}' does not exist in {root}.{fix}")
        fix = f"Did you mean ./{word}?" if path.is_file() else "Install it, or give its path."
        raise SweeperError(f"{key}: the program '{word}' is not on PATH. {fix}")

    def on_points_path(self, word: str, values: Values) -> str:
        """Return a command's first word, or its path if the point has a PATH of its own that leads elsewhere."""
        campaign = self.campaign
        name = self._in_words(word)
        if not self._path_by_point or word == places.BINARY or Path(name).name != name:
            return word
        known = {**built_ins(campaign), **values}
        cwd = campaign.root / self._in_words(campaign.cwd.render(known)) if campaign.cwd else campaign.root
        program = self._program_on(self._in_words(self._path_by_point.render(known)), name, cwd)
        if not program:
            raise SweeperError(
                f"command: the program '{name}' is not on the PATH that env gives for {describe(values)}."
            )
        common_path = self.search_path or os.environ.get("PATH", os.defpath)
        return word if program == self._program_on(common_path, name, Path.cwd()) else program

    def _on_points_paths(self, argvs: Sequence[Words], points: PointColumns) -> Sequence[Words]:
        if not self._path_by_point or self.campaign.function:
            return argvs
        return [
            (self.on_points_path(argv[0], values), *argv[1:]) if argv else argv
            for argv, values in zip(argvs, points.spelt_values(), strict=True)
        ]

    def _in_words(self, text: str) -> str:
        return self.folders.filled(
            text, {places.ARCH: self.arch, places.BINARY: "{binary}", places.SCRATCH: "{scratch}"}
        )

    def _hash(self, path: Path) -> HashedFile:
        return HashedFile(self.folders.portable(str(path)), self.sources.hash(path))

    def _find_program(self, word: str) -> _Program:
        if word == places.BINARY:
            return _Program(word, "", (), is_interpreter=False)
        written = self._in_words(word)
        path = Path(self.locate(written))
        is_interpreter = interpreters.is_interpreter(path)
        if Path(written).name == written:  # a cluster's nodes may have another of this name, so it is observed instead
            self.programs[written] = str(path)
            return _Program(written, written, (), is_interpreter)
        self.programs[str(path)] = str(path)
        return _Program(self.folders.portable(str(path)), path.name, (self._hashed(path),), is_interpreter)

    def _commands(self, argvs: Sequence[Words], cwds: Sequence[str]) -> Sequence[tuple[Words, str, Files]]:
        function = self.campaign.function
        if function:
            file = self.campaign.root / function.file
            if not file.is_file():
                raise SweeperError(f"function: the file '{function.file}' does not exist in {self.campaign.root}.")
            files: Files = (
                () if file.suffix == ".pickle" else (self._hashed(file),)
            )  # a pickle is named by what it does
            return [_Command(argv, function.name, files) for argv in argvs]

        commands: list[tuple[Words, str, Files]] = []
        for argv, cwd in zip(argvs, cwds, strict=True):
            word, name, files, is_interpreter = self._program(argv[0] if argv else "")
            located = argv if word == argv[0] else (word, *argv[1:])
            commands.append(
                self._with_script(_Command(located, name, files), cwd) if is_interpreter else (located, name, files)
            )
        return commands

    def _with_script(self, command: _Command, cwd: str) -> _Command:
        script = self.script([self.folders.filled(word) for word in command.argv], self.folders.filled(cwd))
        if not script:
            return command
        position, path = script
        argv = list(command.argv)
        if self.campaign.cwd:  # the script may be beside the campaign, and not in that folder
            argv[position] = self.folders.portable(str(path))
        return _Command(tuple(argv), path.name, (*command.files, self._hashed(path)))

    def script(self, argv: Sequence[str], cwd: str) -> tuple[int, Path] | None:
        """Return which of an interpreter's words is its script, and where that is."""
        for position, word in enumerate(argv[1:], 1):
            if word in ("-c", "-m"):
                break
            for folder in (cwd, self.campaign.root):
                if self._is_file(os.path.join(folder, word)):  # noqa: PTH118
                    return position, Path(folder, word)
            if _SCRIPT.fullmatch(word):
                raise SweeperError(
                    f"command: the script '{self._in_words(word)}' does not exist in {self.campaign.root}."
                )
        return None

    def is_interpreter(self, word: str) -> bool:
        return self._program(word).is_interpreter

    def _calls(self, points: PointColumns) -> Sequence[FunctionCall | None]:
        function = self.campaign.function
        if not function:
            return [None] * points.size
        file = self.folders.portable(str(self.campaign.root / function.file))
        optional = tuple(self.campaign.optional_arguments)
        return [
            FunctionCall(file, function.name, json.dumps(arguments_of(values), sort_keys=True), optional)
            for values in points.spelt_values()
        ]

    # ---- What it is given ----

    def _prefixes(self, columns: Columns, size: int) -> Sequence[Words]:
        prefixes = self.campaign.prefix.render_all(columns, size, self.folders.all_portable)
        located = {}
        for word in {prefix[0] for prefix in prefixes if prefix and Path(prefix[0]).name != prefix[0]}:
            located[word] = self.folders.portable(self.locate(self._in_words(word), "prefix"))
        if not located:
            return prefixes
        return [(located.get(prefix[0], prefix[0]), *prefix[1:]) if prefix else () for prefix in prefixes]

    def _variables(self, columns: Columns, points: PointColumns) -> Sequence[Variables]:
        by_name = []
        for name, template in sorted(self.campaign.env.items()):
            values: Sequence[str | Hidden]
            if name in self.campaign.hidden:
                fixed = built_ins(self.campaign)
                values = [hidden_value(name, template, {**fixed, **known}) for known in points.spelt_values()]
            else:
                values = self.folders.all_portable(template.render_all(columns, points.size))
            by_name.append([(name, value) for value in values])
        return list(zip(*by_name, strict=True)) if by_name else [()] * points.size

    def _profiling(self, points: PointColumns) -> Sequence[Profiling | None]:
        if not self.campaign.profiling_placeholders:
            return [None] * points.size
        return list(map(self._profiling_at, points.spelt_values()))

    def _profiling_at(self, values: Values) -> Profiling:
        campaign = self.campaign
        kernels = None
        if isinstance(campaign.kernels, Template):
            with under("kernels"):
                kernels = fields.pattern(campaign.kernels.render_as_pattern(values)).pattern
        args = [
            (name, tuple(options.render(values)))
            for name, options in sorted(campaign.profiler_args.items())
            if isinstance(options, Command)
        ]
        return Profiling(kernels, tuple(args))

    def _gpus(self, points: PointColumns) -> Sequence[int]:
        if isinstance(self.campaign.gpus, int):
            return [self.campaign.gpus] * points.size
        return list(map(self.campaign.gpus_at, points.values()))

    def _cwds(self, columns: Columns, size: int) -> Sequence[str]:
        campaign = self.campaign
        if not campaign.cwd:
            return [places.ROOT] * size
        written = campaign.cwd.render_all(columns, size)
        folders = {}
        for text in dict.fromkeys(written):
            if places.SCRATCH not in text and not (campaign.root / self._in_words(text)).is_dir():
                raise SweeperError(f"cwd: '{self._in_words(text)}' is not a folder in {campaign.root}.")
            folders[text] = (
                text if text.startswith(places.SCRATCH) else self.folders.portable(str(campaign.root / text))
            )
        return [folders[text] for text in written]

    def _stdins(self, columns: Columns, size: int) -> Sequence[str | None]:
        campaign = self.campaign
        if not campaign.stdin:
            return [None] * size
        written = campaign.stdin.render_all(columns, size)
        files: dict[str, str | None] = {"": None}
        for text in filter(None, dict.fromkeys(written)):
            name = self._in_words(text)
            if not self._is_file(campaign.root / name):
                raise SweeperError(f"stdin: '{name[:200]}' is not a file in {campaign.root}. Give the name of one.")
            files[text] = self.folders.portable(str(campaign.root / name))
        return [files[text] for text in written]

    def _further_files(self, columns: Columns, size: int, stdins: Sequence[str | None]) -> list[list[Files]]:
        """Return each point's hashed files, for stdin and then for each pattern of `inputs`."""
        further: list[list[Files]] = []
        if self.campaign.stdin:
            further.append([(self._hashed(Path(self.folders.filled(file))),) if file else () for file in stdins])
        for pattern in self.campaign.inputs:
            written = pattern.render_all(columns, size)
            matching = {
                text: tuple(map(self._hashed, self.sources.matching(self._in_words(text))))
                for text in dict.fromkeys(written)
            }
            further.append([matching[text] for text in written])
        return further
