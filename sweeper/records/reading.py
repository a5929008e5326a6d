"""This module turns a text into records, each with its typed keys and its metrics."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from sweeper.model import Value, as_text
from sweeper.records.cells import Amount, has_no_value, read_amount, starts_as_number, with_unit
from sweeper.records.finding import tables_in
from sweeper.records.headings import PRINTED, Heading, position_of
from sweeper.records.keys import Keys, as_stored, typed_keys
from sweeper.records.tables import ROW_KEY, TITLE_KEY, Cell, FoundTable, Unreadable, Wanted, title_of_each
from sweeper.text.display import describe, listed
from sweeper.text.numbers import Numbers

PLUS_MINUS_SUFFIX = "_plus_minus"

_MOST_RECORDS = 100_000  # of one launch, by judgement, since each field of each becomes a stored row
_MOST_SUGGESTED_KEYS = 4

Metrics = dict[str, Amount | str]


@dataclass(frozen=True)
class Record:
    """A record is one row of a program's table. A cell with no value has no entry among its metrics."""

    keys: Keys
    metrics: Metrics

    def __str__(self) -> str:
        return describe(self.keys)

    def value_of(self, name: str) -> Value | None:
        """Return a key or a metric, as an expression takes it."""
        value = self.keys.get(name, self.metrics.get(name))
        return value.value if isinstance(value, Amount) else value


def read_records(
    text: str,
    wanted: Wanted,
    *,
    at: str | None = None,
    pattern: re.Pattern[str] | None = None,
    decimal: str | None = None,
) -> list[Record]:
    """Return the records in a text, or raise Unreadable. A field that the campaign names gets that spelling."""
    tables = tables_in(text, wanted, at, pattern)
    if sum(len(table.rows) for table in tables) > _MOST_RECORDS:
        raise Unreadable(f"has more than {_MOST_RECORDS:,} records")
    decimal = decimal or _decimal_mark_of(tables, wanted)

    key_columns = {key: typed_keys(_cells_of_key(key, tables), decimal) for key in wanted.keys}
    all_metrics = [metrics for table in tables for metrics in _metrics_by_row(table, wanted, Numbers(decimal))]
    records = [
        Record({key: column[number] for key, column in key_columns.items()}, metrics)
        for number, metrics in enumerate(all_metrics)
    ]
    _require_distinct_keys(records, has_several_titles=len(set(title_of_each(tables))) > 1)
    return records


def _cells_of_key(key: str, tables: Sequence[FoundTable]) -> list[Cell]:
    cells: list[Cell] = []
    for table, title in zip(tables, title_of_each(tables), strict=True):
        position = position_of(key, table.headings)
        if position is not None:
            cells += [row[position] for row in table.rows]
        elif key == TITLE_KEY:
            cells += [title] * len(table.rows)
        else:
            cells += range(len(cells) + 1, len(cells) + len(table.rows) + 1)
    return cells


def _metric_positions(table: FoundTable, wanted: Wanted) -> list[int]:
    """Return which columns are metrics. One with no heading only numbers the rows, unless it has something else."""
    key_positions = wanted.key_positions(table.headings)
    positions = []
    for position, heading in enumerate(table.headings):
        only_numbers_rows = not heading.written and all(str(row[position] or 0).isdecimal() for row in table.rows)
        if position not in key_positions and not only_numbers_rows:
            positions.append(position)
    return positions


def _decimal_mark_of(tables: Sequence[FoundTable], wanted: Wanted) -> str:
    """Return the decimal mark that the metrics show. Programs write a point unless their numbers say otherwise."""
    evidence = Numbers()
    for table in tables:
        for position in _metric_positions(table, wanted):
            for cell in (row[position] for row in table.rows):
                if isinstance(cell, str) and ("," in cell or "." in cell):
                    read_amount(cell, evidence)
    mark = evidence.verdict()
    with_comma = next((cell for cell in evidence.ambiguous if "," in cell), None)
    if with_comma and not mark:
        raise Unreadable(
            f"has the number {with_comma}, and nothing shows whether its comma is the decimal mark. Add "
            "records.decimal=comma or records.decimal=point"
        )
    return mark or "."


def _metrics_by_row(table: FoundTable, wanted: Wanted, numbers: Numbers) -> list[Metrics]:
    by_row: list[Metrics] = [{} for _ in table.rows]
    for position in _metric_positions(table, wanted):
        heading = table.headings[position]
        names = _names_of(position, table.headings, wanted)
        cells = [row[position] for row in table.rows]
        values = _values_of(cells, heading, numbers, is_used=names[0] in wanted.metrics)
        for name in names:
            for metrics, value in zip(by_row, values, strict=True):
                if value is not None:
                    metrics[name] = value
                if isinstance(value, Amount) and value.plus_minus is not None:
                    metrics[name + PLUS_MINUS_SUFFIX] = Amount(value.plus_minus, value.unit)
    return by_row


def _names_of(position: int, headings: Sequence[Heading], wanted: Wanted) -> list[str]:
    """Return what a column is called: as the campaign spells it, or else after its heading."""
    own_name = headings[position].name
    names = [name for name in wanted.metrics if position_of(name, headings) == position] or [own_name]
    # Without the prefix, this name always means the time that sweeper measures.
    return [PRINTED + "duration" if name in ("duration", "Duration") else name for name in names]


def _values_of(
    cells: Sequence[Cell], heading: Heading, numbers: Numbers, *, is_used: bool
) -> Sequence[Amount | str | None]:
    """Return a column as amounts if it has any, where a word such as OOM is then no value. Otherwise, it is text.

    A cell such as 0.5* would be lost among amounts. It makes the column text, unless the campaign uses that.
    """
    amounts = [_amount_in(cell, heading.unit, numbers) for cell in cells]
    unread = [cell for cell, amount in zip(cells, amounts, strict=True) if isinstance(cell, str) and not amount]
    lost = next(filter(starts_as_number, unread), None)
    if any(amounts) and not lost:
        return amounts
    if any(amounts) and is_used:
        raise Unreadable(f"has '{lost}' among the numbers of {heading.name}. Pick them out with records.pattern")
    texts = ["" if cell is None else as_text(cell) for cell in cells]
    return [None if has_no_value(text) else text for text in texts]


def _amount_in(cell: Cell, unit: str, numbers: Numbers) -> Amount | None:
    if isinstance(cell, str):
        return read_amount(cell, numbers, unit)
    if cell is None:
        return None
    try:
        return with_unit(float(cell), unit) if math.isfinite(cell) else None  # true is 1, as a function's is
    except OverflowError:
        return None


def _require_distinct_keys(records: Sequence[Record], *, has_several_titles: bool) -> None:
    """Raise Unreadable if two records have the same keys, and say what would tell them apart."""
    by_keys: dict[str, Record] = {}
    for record in records:
        earlier = by_keys.setdefault(as_stored(record.keys), record)
        if earlier is not record:
            which = f"two records with {record}" if record.keys else f"{len(records):,} records"
            raise Unreadable(
                f"has {which}. {_how_to_tell_apart(earlier, record, has_several_titles=has_several_titles)}"
            )


def _how_to_tell_apart(earlier: Record, later: Record, *, has_several_titles: bool) -> str:
    differing = [name for name, value in later.metrics.items() if earlier.metrics.get(name) != value]
    like_keys = [name for name in differing if _is_like_a_key(later.metrics[name])]
    candidates = [*like_keys, *([TITLE_KEY] if has_several_titles else [])][:_MOST_SUGGESTED_KEYS]
    such_as = f"such as {listed(candidates, _MOST_SUGGESTED_KEYS)}, " if candidates else ""
    return f"Add to records.keys what tells them apart, {such_as}or {ROW_KEY} to number them"


def _is_like_a_key(value: Amount | str) -> bool:
    return isinstance(value, str) or (value.value.is_integer() and value.unit in ("", "B"))
