"""This module holds what a parser has gathered about one launch, before its metrics get their shared names."""

from dataclasses import dataclass, field
from typing import Any

from sweeper.model import Diagnosis
from sweeper.passes import PassKind
from sweeper.profilers.parsing.sums import CallSums
from sweeper.profilers.timeline.point_ranges import Part


@dataclass
class LoggedLaunch:
    """A logged launch is one execution of a program, as a log or a report tells of it. A parser fills it in."""

    pid: str | None = None
    command: str | None = None
    messages: list[str] = field(default_factory=list)  # the tool's own lines, which may be complaints
    diagnosis: Diagnosis | None = None  # what the parser itself has found wrong
    passes: dict[PassKind, CallSums] = field(default_factory=dict)
    details: dict[str, dict[str, list[Any]]] = field(default_factory=dict)  # the columns of each side table
    process: int | None = None  # from 0, where one file tells of several processes that ran side by side
    part: Part | None = None  # which point this is, where one process measured many
    seen: set[object] = field(default_factory=set)  # the tables so far, so that a parser can tell a repeat

    def sums(self, kind: PassKind) -> CallSums:
        """Return the sums of one pass, which are empty at first."""
        if kind not in self.passes:
            self.passes[kind] = CallSums()
        return self.passes[kind]

    def add_detail(self, table: str, **row: Any) -> None:
        """Add a row to a side table."""
        columns = self.details.setdefault(table, {})
        for column, value in row.items():
            columns.setdefault(column, []).append(value)
