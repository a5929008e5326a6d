"""This module lists the paths that a campaign names, so that none of them is silently missing on a host."""

import itertools
import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sweeper.build.sources import Sources
from sweeper.config import fields
from sweeper.config.build_section import Build
from sweeper.config.schema import Campaign
from sweeper.config.secrets import is_secret_name
from sweeper.config.template import Command, Template, Values
from sweeper.dependencies.folder import is_code
from sweeper.hosts.shipping.home_paths import is_of_one_machine
from sweeper.model import TextEnum
from sweeper.planning.moved_paths import HomePaths
from sweeper.planning.placeholders import built_ins_as_written
from sweeper.planning.points import PointColumns
from sweeper.planning.program_finder import is_bare_name

# By judgement, no campaign has more different texts under one key that are paths. The host still checks the others.
_MOST_TEXTS_CHECKED = 2_000
_FROM_ROOT = "\0"  # stands for the campaign's folder at the start of an absolute path
_SEPARATORS = re.compile(r"""[=:,;\s'"<>]""")
_JOINED_OPTION = re.compile(r"^(-[IL]|@)")  # what follows is a path
_OUTPUT_OPTION = re.compile(r"-o|--?(out|output|log|save)([-_]?(file|dir|path|to))?")
_OF_THE_LAUNCH = ("{binary}", "{scratch}")


class Use(TextEnum):
    """This says how sure it is that the campaign needs a path."""

    NEEDED = "needed"  # its key takes nothing but a path
    MENTIONED = "mentioned"  # it is a word, or a part of one, and matters only if there is such a file
    WRITTEN = "written"  # the program makes it, and needs only its folder


@dataclass(frozen=True)
class NamedPath:
    """This is a path that a key names."""

    key: str
    path: str  # from the campaign's folder, with forward slashes. It starts with .. if it leaves that
    use: Use

    @property
    def leaves_folder(self) -> bool:
        return self.path.partition("/")[0] == ".."


class NamedPaths:
    """This collects what a campaign names, at all its points. Absolute paths elsewhere are the host's, and left out."""

    def __init__(self, campaign: Campaign, home_paths: HomePaths) -> None:
        self._campaign = campaign
        self._home_paths = home_paths
        self._points = PointColumns.in_space(campaign, np.arange(len(campaign.space)))
        self._sources = Sources(campaign.root)
        self._paths: dict[NamedPath, None] = {}

    def input_patterns(self) -> list[str]:
        """Return the entries of `inputs` at every point, each from the campaign's folder."""
        patterns = []
        for template in self._campaign.inputs:
            for values in self._values_for([template], most=None):
                any_arch = self._campaign.arch or "*"  # only a host knows its own
                patterns.append(self._from_root(template.render({**values, "arch": any_arch})))
        return [pattern for pattern in dict.fromkeys(patterns) if pattern]

    def collect(self) -> list[NamedPath]:
        campaign = self._campaign
        self._add_launches()
        for key, template in (
            ("stdin", campaign.stdin),
            ("verify.expected", campaign.verify and campaign.verify.expected),
        ):
            if template:
                for values in self._values_for([template]):
                    self._add(key, template.render(values), Use.NEEDED)
        for key, build in (("build", campaign.build), ("host_build", campaign.host_build)):
            if build:
                self._add_build(key, build)
        for key, function in campaign.functions.items():
            self._add(key, function.file, Use.NEEDED)
        self._add_settings()
        return list(self._paths)

    def _values_for(
        self, parts: Iterable[Template | Command | Build | None], most: int | None = _MOST_TEXTS_CHECKED
    ) -> Iterator[Values]:
        """Yield each combination of values that some templates are filled with."""
        columns = self._points.program_columns
        names = sorted({name for part in parts if part for name in part.names} & columns.keys())
        combinations = dict.fromkeys(zip(*(columns[name] for name in names), strict=True)) if names else [()]
        built_ins = built_ins_as_written(self._campaign)
        for combination in itertools.islice(combinations, most):
            yield {**built_ins, **dict(zip(names, combination, strict=True))}

    # ---- What launches are given ----

    def _add_launches(self) -> None:
        campaign = self._campaign
        commands = {"prefix": campaign.prefix}
        if campaign.service:
            commands["service.command"] = campaign.service.command
        if not campaign.function:
            commands["command"] = campaign.command
        for key, command in commands.items():
            for values in self._values_for([command, campaign.cwd]):
                self._add_command(key, command.render(values), self._cwd(values))

        # A secret is left out, since a message would show it.
        texts = [(f"env.{name}", text) for name, text in campaign.env.items() if not is_secret_name(name)]
        if campaign.function:  # it gets every value as an argument
            texts += [(f"params.{name}", Template(f"{{{name}}}")) for name in campaign.parameters]
        for key, template in texts:
            for values in self._values_for([template, campaign.cwd]):
                self._add_words(key, [template.render(values)], self._cwd(values))

        for key, section in (("verify.file", campaign.verify), ("records.file", campaign.records)):
            if section and section.file:
                for values in self._values_for([section.file, campaign.cwd]):
                    self._add(key, section.file.render(values), Use.WRITTEN, self._cwd(values))

    def _cwd(self, values: Values) -> str | None:
        """Note the folder that a launch runs in, and return it. Return None if it is not among the campaign's."""
        if not self._campaign.cwd:
            return "."
        text = self._campaign.cwd.render(values)
        self._add("cwd", text, Use.NEEDED)
        return self._from_root(text)

    def _add_command(self, key: str, words: Sequence[str], cwd: str | None) -> None:
        if words and not is_bare_name(words[0]):
            self._add(key, words[0], Use.NEEDED)
        self._add_words(key, words[1:], cwd)
        if cwd != ".":  # a script may be beside the campaign, and not in that folder
            self._add_words(key, [word for word in words[1:] if is_code(word) and not word.startswith("..")], ".")

    def _add_words(self, key: str, words: Sequence[str], cwd: str | None) -> None:
        for previous, word in itertools.pairwise(["", *words]):
            is_written = _OUTPUT_OPTION.fullmatch(previous) or _OUTPUT_OPTION.fullmatch(word.partition("=")[0])
            for text in self._possible_paths(word):
                self._add(key, text, Use.WRITTEN if is_written else Use.MENTIONED, cwd)

    def _possible_paths(self, word: str) -> list[str]:
        """Return a word, and the parts of it that may be paths, as in --data=x, -Ix and x:y."""
        word = self._home_paths.moved(word, _FROM_ROOT)
        # Within a line for a shell, .. follows a cd, and so does not start from the launch's folder.
        parts = [part for part in _SEPARATORS.split(word) if part.strip("./")]
        return [_JOINED_OPTION.sub("", text) for text in dict.fromkeys([word, word.partition("=")[2], *parts])]

    # ---- What builds are given ----

    def _add_build(self, key: str, build: Build) -> None:
        for values in self._values_for([build]):
            steps = [step.render(values) for step in build.run]
            if build.copy:
                self._add_private_copy(key, build, build.copy.render(values), values)
                continue
            for words in filter(None, steps):
                self._add_words(key, words[1:] if is_bare_name(words[0]) else words, ".")
                self._add_headers(key, words)

    def _add_headers(self, key: str, words: Sequence[str]) -> None:
        """Note the headers that a step's sources include, apart from those found by absolute paths elsewhere."""
        moved_words = [self._home_paths.moved(word, ".") for word in words]
        own_words = [word for word in moved_words if not Path(_JOINED_OPTION.sub("", word)).is_absolute()]
        for source in self._sources.named_in(own_words):
            if source.anchor == self._campaign.root.anchor and not is_of_one_machine(str(source), self._campaign.root):
                self._add(key, os.path.relpath(source, self._campaign.root), Use.MENTIONED)

    def _add_private_copy(self, key: str, build: Build, folder: str, values: Values) -> None:
        """Note a copied folder, and the code that its steps name. Other words are often targets, as in make app."""
        self._add(f"{key}.copy", folder, Use.NEEDED)
        within = posixpath.join(folder, build.within.render(values) if build.within else ".")
        self._add(f"{key}.within", within, Use.NEEDED)
        cwd = self._from_root(within)
        for file in build.define:
            self._add(f"{key}.define", file, Use.NEEDED, cwd)
        for step in build.run:
            words = step.render(values)
            self._add_words(key, [word for word in words if is_code(word) or self._home_paths.occur_in(word)], cwd)

    # ---- What sweeper itself reads ----

    def _add_settings(self) -> None:
        campaign = self._campaign
        if campaign.executor.get("name", "local") != "local":  # a scheduler's keys may stay while it is not used
            self._add("executor.template", str(campaign.executor.get("template") or ""), Use.NEEDED)
            self._add_words("executor.setup", fields.list_of(fields.text)(campaign.executor.get("setup") or []), ".")
        if campaign.container:
            self._add_words("container.args", campaign.container.args, ".")
        if campaign.container and campaign.container.is_file:
            self._add("container", campaign.container.image, Use.NEEDED)

    def _add(self, key: str, text: str, use: Use, cwd: str | None = ".") -> None:
        path = self._from_root(text, cwd)
        if path:
            self._paths[NamedPath(key, path, use)] = None

    def _from_root(self, text: str, cwd: str | None = ".") -> str | None:
        """Return a path from the campaign's folder, or None if the text cannot be one."""
        text = self._home_paths.moved(text, _FROM_ROOT).replace(os.sep, "/")
        if text.startswith(_FROM_ROOT):
            cwd = "."
            text = "." + text.removeprefix(_FROM_ROOT)
        is_elsewhere = Path(text).is_absolute() or text.startswith(("/", "~/", *_OF_THE_LAUNCH))
        if not text or cwd is None or is_elsewhere or _FROM_ROOT in text:
            return None
        return posixpath.normpath(posixpath.join(cwd, text))
