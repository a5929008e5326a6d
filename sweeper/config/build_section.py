"""This module declares and reads the keys `build` and `host_build`."""

from dataclasses import dataclass
from typing import Any

from sweeper.config import fields
from sweeper.config.fields import key, list_of, read_section, text
from sweeper.config.template import Command, Template
from sweeper.errors import SweeperError


@dataclass(frozen=True)
class Build:
    """A build makes the program, by commands that write {binary} or by working in a private copy of a folder."""

    run: tuple[Command, ...] = key(list_of(fields.command), (), description="These commands are the build's steps.")
    copy: Template | None = key(fields.template, None, description="The steps run in a private copy of this folder.")
    output: Template | None = key(fields.template, None, description="This file of the copy is the built program.")

    @property
    def names(self) -> frozenset[str]:
        """Return the names of all its placeholders."""
        parts = [part for part in (*self.run, self.copy, self.output) if part]
        return frozenset().union(*(part.names for part in parts))


def build(written: Any) -> Build:
    if isinstance(written, dict):
        section = read_section(Build, written)
    else:
        steps = written if _is_list_of_commands(written) else [written]
        section = Build(run=tuple(map(fields.command, steps)))

    if not section.run or not all(step.words for step in section.run):
        raise SweeperError("run is missing, or a step is empty. Give it a command, or a list of them.")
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
