"""This module finds a program's tables in a text, in whichever format they are."""

import re
from collections.abc import Callable, Sequence

from sweeper.errors import did_you_mean
from sweeper.records.aligned_tables import aligned_tables
from sweeper.records.cells import is_number, tells_of_failure
from sweeper.records.delimited_tables import delimited_tables
from sweeper.records.headings import position_of
from sweeper.records.json_documents import documents_in
from sweeper.records.json_tables import json_tables
from sweeper.records.plain_text import as_program_wrote, without_terminal_codes
from sweeper.records.reshaping import in_plain_form
from sweeper.records.tables import FoundTable, Unreadable, Wanted
from sweeper.text.display import listed

_MOST_LISTED_FIELDS = 20  # by judgement, as many as one message can take


def tables_in(text: str, wanted: Wanted, at: str | None, pattern: re.Pattern[str] | None) -> list[FoundTable]:
    """Return the tables that hold the records. Raise Unreadable if there is none, or if one is damaged."""
    text = without_terminal_codes(text)
    if not text.strip():
        raise Unreadable("is empty")
    if pattern:
        return [in_plain_form(_table_of_matches(text, pattern), wanted)]

    text = as_program_wrote(text, wanted.telling_names)
    with_keys: list[FoundTable] = []
    for find in _finders(text, at):
        tables = [table for table in find(wanted) if table.header and wanted.fits(table.headings)]
        tables = [in_plain_form(table, wanted) for table in tables]
        if tables and not wanted.metrics:
            return tables
        if any(wanted.has_any_metric(table.headings) for table in tables):
            return [table for table in tables if wanted.has_any_metric(table.headings) or _is_failed_record(table)]
        with_keys = with_keys or tables
    if not with_keys:
        _, damage = documents_in(text, wanted.telling_names)
        raise damage or Unreadable(_why_no_table(text, wanted, at))
    return with_keys


def _is_failed_record(table: FoundTable) -> bool:
    """Return whether a table is one object such as {"size": 8, "error": "..."}, which stands in place of a result."""
    if len(table.rows) != 1:
        return False
    cells = zip(table.header, table.rows[0], strict=True)
    words = {name: str(cell) for name, cell in cells if cell and not is_number(str(cell))}
    return any(map(tells_of_failure, [*words, *words.values()]))


def _finders(text: str, at: str | None) -> list[Callable[[Wanted], list[FoundTable]]]:
    """Return a function for each format that the text may be in. The format that is hardest to mistake comes first."""
    lines = text.split("\n")

    def in_json(wanted: Wanted) -> list[FoundTable]:
        return json_tables(text, wanted, at)

    if at:
        return [in_json]
    return [in_json, lambda wanted: delimited_tables(lines, wanted), lambda wanted: aligned_tables(lines, wanted)]


def _table_of_matches(text: str, pattern: re.Pattern[str]) -> FoundTable:
    """Return a row for each match, with a cell for each named group."""
    header = list(pattern.groupindex)
    rows = [[(match[name] or "").strip() for name in header] for match in pattern.finditer(text)]
    if not rows:
        raise Unreadable("does not match records.pattern")
    return FoundTable(header, rows)


def _why_no_table(text: str, wanted: Wanted, at: str | None) -> str:
    """Return a clause that names what the text's largest table lacks, if it has any table."""
    tables: list[FoundTable] = []
    for find in _finders(text, at):
        try:
            tables += find(Wanted(keys=(), metrics=()))
        except Unreadable:
            continue
    tables = [table for table in tables if table.header]
    if not tables:
        return "has no table with a header and a row. For any other form, give records.pattern"

    headings = max(tables, key=lambda table: len(table.rows) * len(table.header)).headings
    needed = wanted.telling_names
    lacking = next((name for name in needed if position_of(name, headings) is None), needed[0])
    return lacks_field(lacking, [heading.name for heading in headings])


def lacks_field(name: str, fields: Sequence[str]) -> str:
    """Return a clause which says that the records have some fields, and not this one."""
    advice = did_you_mean(name, fields) or f" Its fields are {listed(fields, _MOST_LISTED_FIELDS)}"
    return f"has no field '{name}'.{advice}"
