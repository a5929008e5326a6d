"""This module brings a found table into its plain form, with a row for each record and a column for each field."""

import re
from collections.abc import Sequence
from dataclasses import replace

from sweeper.model import as_text
from sweeper.records.cells import is_number
from sweeper.records.headings import position_of
from sweeper.records.tables import Cell, FoundTable, Wanted

_NAME_OF_UNIT_COLUMN = re.compile(r"(.+)_unit")
_COUNTER = re.compile(r"(?<!\S)([^\s=]+)=(\S+)")  # Google Benchmark ends a row with items_per_second=1.2G/s
_SUMMARIES = {"total", "sum", "overall", "mean", "average", "avg", "geomean", "median", "min", "max"}
_LEFT_OUT_COLUMNS = "..."  # pandas prints it as a heading in place of the middle of a wide table


def in_plain_form(table: FoundTable, wanted: Wanted) -> FoundTable:
    table = _without_columns(table, [place for place, name in enumerate(table.header) if name == _LEFT_OUT_COLUMNS])
    table = _with_counters_as_columns(table, wanted)
    table = _with_units_in_cells(table, wanted)
    return _without_summaries(table, wanted)


def _without_columns(table: FoundTable, positions: Sequence[int]) -> FoundTable:
    if not positions:
        return table
    kept = [position for position in range(len(table.header)) if position not in positions]
    return replace(
        table,
        header=[table.header[position] for position in kept],
        rows=[[row[position] for position in kept] for row in table.rows],
    )


def _with_counters_as_columns(table: FoundTable, wanted: Wanted) -> FoundTable:
    """Return a table with a column for each name=number in its last column, unless the campaign names that itself."""
    last = len(table.header) - 1
    if any(position_of(name, table.headings) == last for name in (*wanted.keys, *wanted.metrics)):
        return table
    counters_by_row = [_counters_in(row[last]) for row in table.rows]
    names = list(dict.fromkeys(name for counters in counters_by_row for name in counters))
    if not names:
        return table

    rows: list[list[Cell]] = []
    for row, counters in zip(table.rows, counters_by_row, strict=True):
        has_only_counters = counters and len(counters) == len(str(row[last]).split())
        rows.append([*row[:last], None if has_only_counters else row[last], *map(counters.get, names)])
    return replace(table, header=[*table.header, *names], rows=rows)


def _counters_in(cell: Cell) -> dict[str, str]:
    if not isinstance(cell, str):
        return {}
    return {name: value for name, value in _COUNTER.findall(cell) if is_number(value)}


def _with_units_in_cells(table: FoundTable, wanted: Wanted) -> FoundTable:
    """Return a table in which a column such as time_unit has given its unit to time, real_time and the like."""
    units_by_position: dict[int, int] = {}  # the position of the units, by that of the numbers
    for position in range(len(table.header)):
        units_by_position |= dict.fromkeys(_columns_with_unit_in(position, table), position)
    if not units_by_position:
        return table

    rows = [list(row) for row in table.rows]
    for row in rows:
        for position, unit_position in units_by_position.items():
            if row[unit_position] and _is_bare_number(row[position]):
                row[position] = f"{row[position]} {row[unit_position]}"
    named = {position_of(name, table.headings) for name in (*wanted.keys, *wanted.metrics)}
    return _without_columns(replace(table, rows=rows), list(set(units_by_position.values()) - named))


def _columns_with_unit_in(unit_position: int, table: FoundTable) -> list[int]:
    match = _NAME_OF_UNIT_COLUMN.fullmatch(table.headings[unit_position].name.casefold())
    if not match or any(_is_bare_number(row[unit_position]) for row in table.rows):
        return []
    names = [heading.name.casefold() for heading in table.headings]
    return [position for position, name in enumerate(names) if name == match[1] or name.endswith(f"_{match[1]}")]


def _is_bare_number(cell: Cell) -> bool:
    return cell is not None and as_text(cell)[-1:].isdigit() and is_number(as_text(cell))


def _without_summaries(table: FoundTable, wanted: Wanted) -> FoundTable:
    """Return a table without a row that has a word such as Total where all the others have a number as their key."""
    rows = table.rows
    for position in wanted.key_positions(table.headings):
        others = [row for row in rows if str(row[position]).strip(":").casefold() not in _SUMMARIES]
        if 0 < len(others) < len(rows) and all(is_number(str(row[position])) for row in others):
            rows = others
    return table if rows is table.rows else replace(table, rows=rows)
