"""This module splits the lines of nsys's text tables: by the rule of dashes under the header, or else by the gaps."""

import re

from sweeper.model import RowKind
from sweeper.profilers.nsys.tables import Table
from sweeper.profilers.parsing.cells import Row, without_remark

RULE = re.compile(r"\s*-{2,}(?: +-{2,}){3,}\s*")


def column_starts(rule: str, header: str) -> list[int]:
    """Return where each column starts. The last may have lost its dashes, as when long names were cropped."""
    starts = [dashes.start() for dashes in re.finditer("-+", rule)]
    starts[0] = 0
    end_of_rule = len(rule.rstrip())
    has_further_heading = re.match(r"\s{2,}\S", header[end_of_rule:])
    if has_further_heading:
        starts.append(end_of_rule + 1)
    return starts


def split_by_rule(line: str, starts: list[int]) -> list[str] | None:
    """Return a line's cells, or None if it is not aligned with the rule."""
    cuts_a_word = any(start < len(line) and " " not in line[start - 1 : start + 1] for start in starts[1:])
    if cuts_a_word:
        return None
    ends = [*starts[1:], None]
    return [line[start:end].strip() for start, end in zip(starts, ends, strict=True)]


def split_by_gaps(line: str, max_cells: int = 0) -> list[str]:
    """Return a line's cells. With `max_cells`, the last of that many has the rest of the line."""
    return re.split(r"\s{2,}", line.strip(), maxsplit=max(max_cells - 1, 0))


def text_row(table: Table, line: str, starts: list[int]) -> tuple[Row, bool]:
    """Return a line's cells by column, and whether they fit the table. `starts` is empty if the rule is lost."""
    by_gaps = split_by_gaps(line, len(table.columns))
    row = dict(zip(table.columns, by_gaps, strict=False))
    # Whoever trims a table by hand moves its cells. Where none is empty, the gaps are the surer guide.
    gaps_fit = len(by_gaps) == len(table.columns) and table.has_all_numbers(row)
    if not gaps_fit:
        by_rule = split_by_rule(line, starts) if starts else None
        if not by_rule:
            return row, False
        row = dict(zip(table.columns, by_rule, strict=True))

    if table.columns[-1] == "name" and table.kind_of(row) is not RowKind.NVTX:  # a range's name may hold anything
        row["name"] = without_remark(row["name"])
    return row, True
