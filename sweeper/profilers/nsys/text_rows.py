"""Splits the lines of nsys's text tables into cells: by the rule under the header, or else by the gaps."""

import re

from sweeper.profilers.columns import without_remark
from sweeper.profilers.nsys.tables import Row, Table

RULE = re.compile(r"\s*-{2,}(?: +-{2,}){3,}\s*")


def column_starts(rule: str, header: str) -> list[int]:
    """Return where each column starts. The last may have lost its dashes, as when long names were cropped."""
    starts = [0, *[dashes.start() for dashes in re.finditer("-+", rule)][1:]]
    end = len(rule.rstrip())
    if re.match(r"\s{2,}\S", header[end:]):
        starts.append(end + 1)
    return starts


def by_rule(line: str, starts: list[int]) -> list[str] | None:
    """Return a line's cells, or None if it is not aligned with the rule."""
    if any(start < len(line) and " " not in line[start - 1 : start + 1] for start in starts[1:]):
        return None
    return [line[start:end].strip() for start, end in zip(starts, [*starts[1:], None], strict=True)]


def by_gaps(line: str, most: int = 0) -> list[str]:
    """Return a line's cells. With `most`, the last of that many has the rest of the line."""
    return re.split(r"\s{2,}", line.strip(), maxsplit=max(most - 1, 0))


def text_row(table: Table, line: str, starts: list[int]) -> tuple[Row, bool]:
    """Return a line's cells by column, and whether they fit the table. `starts` is empty if the rule is lost."""
    ruled = by_rule(line, starts) if starts else None
    spaced = by_gaps(line, len(table.columns))
    spaced_row = dict(zip(table.columns, spaced, strict=False))
    # Whoever trims a table by hand moves its cells. Where none is empty, the gaps are the surer guide.
    if len(spaced) == len(table.columns) and table.has_all_numbers(spaced_row):
        row = spaced_row
    elif ruled:
        row = dict(zip(table.columns, ruled, strict=True))
    else:
        return spaced_row, False
    if table.columns[-1] == "name" and table.kind(row) != "nvtx":
        row["name"] = without_remark(row["name"])
    return row, True
