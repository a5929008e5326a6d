"""This module declares and reads the keys `build` and `host_build`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sweeper.config import fields
from sweeper.config.fields import key, list_of, read_section, text
from sweeper.config.keys import Syntax
from sweeper.config.template import Command, Template
from sweeper.config.yaml_file import unquoted_placeholder
from sweeper.errors import SweeperError, under

Defines = Mapping[str, Mapping[str, Template]]  # by a source's path, the value of each name in it


def _defines(written: Any) -> Defines:
    defines: dict[str, dict[str, Template]] = {}
    for file, entries in fields.mapping(written).items():
        if not _is_mapping(entries):
            raise SweeperError(f'{file} has no names under it. Write {{FILE: {{NAME: "{{value}}"}}}}.')
        _add_defines(defines, file, entries)
    return defines


def _add_defines(defines: dict[str, dict[str, Template]], file: str, entries: Any) -> None:
    """Add the names under a file. An override such as build.define.app.cu.N=8 has split the file's name at its dots."""
    for name, value in fields.mapping(entries).items():
        if _is_mapping(value):
            _add_defines(defines, f"{file}.{name}", value)
            continue
        with under(file), under(name):
            defines.setdefault(file, {})[name] = fields.template(value)


def _is_mapping(written: Any) -> bool:
    return isinstance(written, dict) and not unquoted_placeholder(written)


@dataclass(frozen=True)
class Build:
    """A build makes the program, by commands that write {binary} or by working in a private copy of a folder."""

    run: tuple[Command, ...] = key(list_of(fields.command), (), description="These commands are the build's steps.")
    copy: Template | None = key(fields.template, None, description="The steps run in a private copy of this folder.")
    within: Template | None = key(
        fields.template,
        None,
        description="The steps, `output` and `define` start from this subfolder of `copy`.",
    )
    output: Template | None = key(fields.template, None, description="This file of the copy is the built program.")
    define: Defines = key(
        _defines,
        {},
        syntax=Syntax.VALUE,
        description='`{FILE: {NAME: "{x}"}}` sets a `#define`, `const` or `constexpr` in the private copy. A name may '
        "be written as `FUNCTION::NAME` or `NAME@LINE`.",
    )

    @property
    def names(self) -> frozenset[str]:
        """Return the names of all its placeholders."""
        defined_values = [value for values in self.define.values() for value in values.values()]
        parts = [part for part in (*self.run, self.copy, self.within, self.output, *defined_values) if part]
        return frozenset().union(*(part.names for part in parts))


def build(written: Any) -> Build:
    if isinstance(written, dict):
        section = read_section(Build, written)
    else:
        steps = written if _is_list_of_commands(written) else [written]
        section = Build(run=tuple(map(fields.command, steps)))

    if not section.run or not all(step.words for step in section.run):
        raise SweeperError("run is missing, or a step is empty. Give it a command, or a list of them.")
    if section.within and not section.copy:
        raise SweeperError("within is a subfolder of copy, which is missing. Add copy, as in copy: .")
    if section.define and not section.copy:
        raise SweeperError("define changes only a private copy of your files, and copy is missing. Add copy: .")
    works_in_copy = section.copy and section.output
    if not works_in_copy and "binary" not in section.names:
        raise SweeperError(
            f"{written!r} does not write to {{binary}}, so two builds would overwrite each other. "
            "Add -o {binary}; or, for make and CMake, write build: {copy: ., run: make, output: app}."
        )
    return section


def _is_list_of_commands(written: Any) -> bool:
    """Tell several commands from the words of one, by whether the first entry has several words."""
    if not isinstance(written, list) or not written:
        return False
    return isinstance(written[0], list) or " " in text(written[0]).strip()
