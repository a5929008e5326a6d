"""This module finds records in JSON and JSON Lines, which may stand among other output."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from sweeper.records.headings import headings_of
from sweeper.records.json_documents import documents_in
from sweeper.records.tables import Cell, FoundTable, Unreadable, Wanted

_STEP_OF_PATH = re.compile(r"[^./\[\]$*]+")  # so results.runs, $.results[0].runs and /results/runs all serve

Object = Mapping[str, Any]


def json_tables(text: str, wanted: Wanted, at: str | None) -> list[FoundTable]:
    """Return a table for each list of objects that may be the records, and for each object that stands alone."""
    documents, damage = documents_in(text, wanted.telling_names)
    tables: list[FoundTable] = []
    for document in documents:
        if at:
            tables += _tables_at(document, _STEP_OF_PATH.findall(at), wanted, inherited={})
        else:
            tables += _tables_within(document, wanted, inherited={})

    has_records = any(wanted.fits(table.headings) for table in tables)
    if damage and (has_records or at):
        raise damage
    if at and not tables:
        names = dict.fromkeys(name for document in documents if isinstance(document, dict) for name in document)
        raise Unreadable(f"has no records at {at}. Its JSON has {', '.join(names)}" if names else "has no JSON object")
    return tables


def _tables_at(value: Any, path: list[str], wanted: Wanted, inherited: Object) -> Iterator[FoundTable]:
    """Yield the tables at the end of a path. A list on the way is entered at an index, or else at every member."""
    if not path:
        if _objects_in(value):
            yield from _tables_in_other_form(value, wanted, inherited) or [_table_of(value, wanted, inherited)]
    elif isinstance(value, dict):
        if path[0] in value:
            yield from _tables_at(value[path[0]], path[1:], wanted, _keys_handed_down(value, wanted, inherited))
    elif isinstance(value, list):
        if not path[0].isdecimal():
            for member in value:
                yield from _tables_at(member, path, wanted, inherited)
        elif int(path[0]) < len(value):
            yield from _tables_at(value[int(path[0])], path[1:], wanted, inherited)


def _tables_within(value: Any, wanted: Wanted, inherited: Object) -> list[FoundTable]:
    """Return a value as a table if it has what is wanted. Otherwise, add the tables within it."""
    table = _table_of(value, wanted, inherited)
    in_other_form = _tables_in_other_form(value, wanted, inherited)
    if in_other_form or _has_all(table, wanted):
        return in_other_form or [table]

    tables = [table]
    for member in _objects_in(value):
        keys = _keys_handed_down(member, wanted, inherited)
        for field in _flattened(member).values():
            if _objects_in(field):
                tables += _tables_within(field, wanted, keys)
    if isinstance(value, dict) and not any(_has_all(table, wanted) for table in tables):
        keys = _keys_handed_down(value, wanted, inherited)
        tables += [table for field in value.values() for table in _tables_in_other_form(field, wanted, keys)]
    return tables


def _tables_in_other_form(value: Any, wanted: Wanted, inherited: Object) -> list[FoundTable]:
    """Return the wanted tables in an object that has a list for each column, or an object for each record."""
    if not isinstance(value, dict) or not value or not wanted.telling_names:
        return []
    of_columns = _table_of(_records_of_columns(value), wanted, inherited)
    if _has_all(of_columns, wanted):
        return [of_columns]
    if not all(isinstance(member, dict) for member in value.values()) or _has_all(_table_of(value, wanted, {}), wanted):
        return []
    by_name = [_table_of(member, wanted, inherited, title=name) for name, member in value.items()]
    return by_name if any(_has_all(table, wanted) for table in by_name) else []


def _records_of_columns(source: Object) -> list[Object]:
    """Return a record for each place in an object's lists, if it has nothing else. pandas numbers the places."""
    columns = {}
    for name, column in source.items():
        if isinstance(column, dict) and all(map(str.isdecimal, column)):
            columns[name] = list(column.values())
        elif isinstance(column, list):
            columns[name] = column
    if len(columns) < len(source) or len({len(column) for column in columns.values()}) != 1:
        return []
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def _has_all(table: FoundTable, wanted: Wanted) -> bool:
    has_metric = not wanted.metrics or wanted.has_any_metric(table.headings)
    return bool(table.header) and wanted.fits(table.headings) and has_metric


def _keys_handed_down(source: Object, wanted: Wanted, inherited: Object) -> Object:
    """Return the keys that hold for all the records within an object: its own, and those of the objects around it."""
    fields = {name: value for name, value in _flattened(source).items() if not _objects_in(value)}
    names = list(fields)
    own_keys = [names[position] for position in wanted.key_positions(headings_of(names))]
    return {**inherited, **{name: fields[name] for name in own_keys}}


def _objects_in(value: Any) -> list[Object]:
    """Return an object as a list of one, or the objects in a list or in lists of lists."""
    if isinstance(value, list):
        return [nested for member in value for nested in _objects_in(member)]
    return [value] if isinstance(value, dict) else []


def _flattened(source: Object, prefix: str = "") -> dict[str, Any]:
    """Return an object's fields, with those of the objects within it under names such as config.size."""
    fields: dict[str, Any] = {}
    for name, value in source.items():
        if isinstance(value, dict):
            fields |= _flattened(value, f"{prefix}{name}.")
        else:
            fields[prefix + name] = value
    return fields


def _table_of(value: Any, wanted: Wanted, inherited: Object, title: str = "") -> FoundTable:
    """Return a table with a row for each object. A list has no place in it, unless it is a key, such as a shape."""
    records = [{**inherited, **_flattened(member)} for member in _objects_in(value)]
    names = list(dict.fromkeys(name for record in records for name in record))
    keys = {names[position] for position in wanted.key_positions(headings_of(names))}
    cells_by_row = [_cells_of(record, keys) for record in records]
    header = list(dict.fromkeys(name for cells in cells_by_row for name in cells))
    return FoundTable(header, [[cells.get(name) for name in header] for cells in cells_by_row], titles=[title])


def _cells_of(record: Object, keys: set[str]) -> dict[str, Cell]:
    cells = {}
    for name, value in record.items():
        if not isinstance(value, list):
            cells[name] = value
        elif name in keys and not _objects_in(value):
            cells[name] = json.dumps(value, ensure_ascii=False)
    return cells
