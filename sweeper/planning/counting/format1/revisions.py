"""This module works out the revision that format 1 would have given each of today's points.

No byte that goes into a hash here may change, or the stores of that format would be measured again. A new key
that reaches a launch adds to `_surrounding_parts`, but only where it is set.
"""

import json
from pathlib import Path

from sweeper import bundled
from sweeper.config.build_section import Build
from sweeper.config.readers import Function
from sweeper.config.template import Values
from sweeper.hashing import digest
from sweeper.planning.build_specs import NamedSources
from sweeper.planning.invocation import Invocation
from sweeper.planning.launch_specs import function_arguments
from sweeper.planning.placeholders import built_ins_as_written
from sweeper.planning.points import Plan

# A revision is a hash of what the launch was given. With a build, a dash and a hash of the compilers follow.
_LAUNCH_HASH_CHARACTERS = 12
_COMPILERS_HASH_CHARACTERS = 4


class OldRevisions:
    """This computes revisions exactly as format 1 did, and hashes each build and program only once."""

    def __init__(self, invocation: Invocation) -> None:
        self._campaign = invocation.campaign
        self._specs = invocation.specs
        self._sources = invocation.specs.sources
        self._build_hashes: dict[object, str] = {}
        self._program_hashes: dict[str, str] = {}

    @property
    def compilers(self) -> str:
        """Return what follows the dash in a revision with a build."""
        return digest(*self._specs.builds.compilers.versions.values(), length=_COMPILERS_HASH_CHARACTERS)

    def of(self, plan: Plan) -> list[str]:
        """Return each point's revision, without its compilers."""
        return [self._revision(values) for values in plan.columns.program_values()]

    def _revision(self, values: Values) -> str:
        campaign = self._campaign
        if campaign.container:  # format 1 had none, and this machine need not have the image's programs
            return digest("container", length=_LAUNCH_HASH_CHARACTERS)
        placeholders = {**built_ins_as_written(campaign), **values}
        builds = [self._build_hash(build, placeholders) for build in campaign.builds]
        if campaign.function:
            command = self._function_parts(campaign.function, values)
        else:
            command = self._command_parts(values, placeholders)
        text = "\0".join([*command, *self._surrounding_parts(values, placeholders), *builds])
        return digest(self._without_folders(text), length=_LAUNCH_HASH_CHARACTERS)

    def _without_folders(self, text: str) -> str:
        """Return a text without the paths that differ from one machine to the next."""
        for folder in (bundled.KERNELS, self._campaign.root):
            if folder != folder.parent:  # the file system's root is in every path
                text = text.replace(str(folder), "")
        return text

    def _function_parts(self, function: Function, values: Values) -> list[str]:
        file = self._campaign.root / function.file
        content = file.stem if file.suffix == ".pickle" else self._sources.hash(file)
        return [content, function.name, json.dumps(function_arguments(values), sort_keys=True)]

    def _command_parts(self, values: Values, placeholders: Values) -> list[str]:
        """Return the command's words, with hashes in place of its program and its script."""
        campaign = self._campaign
        finder = self._specs.finder
        words = campaign.command.render(placeholders) or [""]
        if words[0] == "{binary}":
            return words

        # Format 1 took no notice of a point's own PATH. What it measured of another program must not be reused.
        program = finder.first_word_at(words[0].replace("{arch}", self._specs.arch), values)
        if self._specs.is_interpreter(program):
            cwd = campaign.root / campaign.cwd.render(placeholders) if campaign.cwd else campaign.root
            script = finder.script_in(words, str(cwd))
            if script:
                words[script.position] = self._sources.hash(script.path)
        if program not in self._program_hashes:
            self._program_hashes[program] = self._sources.hash(Path(finder.locate(program)))
        return [self._program_hashes[program], *words[1:]]

    def _surrounding_parts(self, values: Values, placeholders: Values) -> list[str]:
        """Return what a launch is given besides its command and its builds."""
        campaign = self._campaign
        parts = [f"{name}={template.render(placeholders)}" for name, template in sorted(campaign.env.items())]
        if campaign.prefix.words:
            parts += ["prefix", *campaign.prefix.render(placeholders)]
        if not isinstance(campaign.gpus, int):
            parts += ["gpus", str(campaign.gpus_at(values))]
        if campaign.cwd:
            parts += ["cwd", campaign.cwd.render(placeholders)]
        stdin = campaign.stdin.render(placeholders) if campaign.stdin else ""
        if stdin:
            parts += ["stdin", self._sources.hash(campaign.root / stdin)]
        for pattern in campaign.inputs:
            parts += map(self._name_and_hash, self._sources.matching(pattern.render(placeholders)))
        if campaign.service or (campaign.records and campaign.records.file):
            parts.append("a key that format 1 lacked")  # so that none of its launches matches
        return parts

    def _name_and_hash(self, path: Path) -> str:
        return f"{path.name}={self._sources.hash(path)}"

    def _build_hash(self, build: Build, placeholders: Values) -> str:
        cache_key = (id(build), *(repr(placeholders[name]) for name in build.names))
        if cache_key not in self._build_hashes:
            self._build_hashes[cache_key] = digest(*self._build_parts(build, placeholders))
        return self._build_hashes[cache_key]

    def _build_parts(self, build: Build, placeholders: Values) -> list[str]:
        named = self._specs.builds.named_sources(build, placeholders)
        env = {name: template.render({}) for name, template in self._specs.builds.env.items()}
        parts = [self._without_folders("\0".join(step.render(placeholders))) for step in build.run]
        parts.append(repr(sorted(env.items())))
        parts += self._source_parts(named)
        if build.output:
            parts.append(build.output.render(placeholders))
        if build.within or build.define:  # format 1 had neither, so none of its launches may match
            parts.append("within or define")
        parts += map(self._name_and_hash, named.inputs)
        return parts

    def _source_parts(self, named: NamedSources) -> list[str]:
        """Return a hash of each source, or one hash of all the sources in a folder that is copied."""
        paths = [path for path, _step in named.by_step]
        if not named.copied_folder:
            return [self._sources.hash(path) for path in paths]
        files = [f"{path.relative_to(named.copied_folder).as_posix()}={self._sources.hash(path)}" for path in paths]
        return [digest(*files)]
