"""This module writes the winners as assignments that a shell can source."""

import shlex
from collections.abc import Mapping
from typing import Any

from sweeper.analysis.ranking.winners import Winners
from sweeper.formats.identifiers import identifiers
from sweeper.model import as_text


def shell_variables(winners: Winners, prefix: str | None) -> str:
    """Return lines such as BEST_THREADS=64. Several winners are counted, and numbered from 1: BEST_1_THREADS=64."""
    prefix = identifiers([prefix or "best"])[0].upper()
    if len(winners.records) == 1:
        return "\n".join(_assignments(prefix, winners.records[0]))

    lines = [f"{prefix}_COUNT={len(winners.records)}"]
    for number, record in enumerate(winners.records, 1):
        lines += _assignments(f"{prefix}_{number}", record)
    return "\n".join(lines)


def _assignments(prefix: str, record: Mapping[str, Any]) -> list[str]:
    lines = []
    for name, value in zip(identifiers(record), record.values(), strict=True):
        text = "" if value is None else as_text(value)
        lines.append(f"{prefix}_{name.upper()}={shlex.quote(text)}")
    return lines
