"""This module declares and reads the keys under `records`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sweeper.config import fields, sections
from sweeper.config.fields import key, list_of, read_section, text
from sweeper.config.keys import Syntax
from sweeper.config.template import Template
from sweeper.errors import SweeperError, did_you_mean
from sweeper.records.headings import headings_of, position_of
from sweeper.records.tables import Wanted


@dataclass(frozen=True)
class Records:
    """This section says where a program's own table of results is, and which of its columns tell the rows apart."""

    file: Template | None = key(
        fields.template,
        None,
        syntax=Syntax.TEXT,
        default_text="the program's output",
        description="Each launch writes its table to this file, whose path starts from the launch's folder.",
    )
    at: str | None = key(
        text,
        None,
        syntax=Syntax.TEXT,
        description="This is the path to the list of records within JSON, such as `results.runs`.",
    )
    pattern: re.Pattern[str] | None = key(
        fields.pattern,
        None,
        syntax=Syntax.PATTERN,
        default_text="JSON, JSON Lines, CSV, Markdown or aligned columns",
        description="Each match of this regular expression is a record, and each named group is one of its fields.",
    )
    keys: tuple[str, ...] = key(
        list_of(text),
        (),
        syntax=Syntax.LIST,
        description="These fields tell the records apart, and work as parameters do. The other fields are metrics.",
    )
    decimal: str | None = key(
        sections.decimal_mark,
        None,
        default_text="as the numbers show",
        description="The decimal mark is a `point` or a `comma`.",
    )

    def as_written(self) -> dict[str, Any]:
        """Return the section in the form that a campaign would write it in."""
        return {
            "file": self.file.text if self.file else None,
            "at": self.at,
            "pattern": self.pattern.pattern if self.pattern else None,
            "keys": list(self.keys),
            "decimal": sections.name_of_decimal_mark(self.decimal),
        }


def records(written: Any) -> Records:
    section = read_section(Records, written)
    if section.pattern and section.at:
        raise SweeperError("it has both pattern and at, which is for JSON. Remove one.")
    if len(set(section.keys)) < len(section.keys):
        raise SweeperError("keys names a field twice.")
    if section.pattern:
        _check_groups(list(section.pattern.groupindex), section.keys)
    return section


def _check_groups(groups: Sequence[str], keys: Sequence[str]) -> None:
    if not groups:
        raise SweeperError("its pattern has no named group. Write each field as (?P<name>...).")
    for name in Wanted(keys, metrics=()).written_keys:
        if position_of(name, headings_of(groups)) is None:
            raise SweeperError(f"keys has '{name}', which is no group of its pattern.{did_you_mean(name, groups)}")
