"""This module finds records in JSON and JSON Lines, which may stand among other output."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from sweeper.records.tables import Cell, FoundTable, Unreadable, Wanted

# This is an object, or a list of them. A line such as "[0] NCCL INFO" is neither.
_START_OF_DOCUMENT = re.compile(r'(?:\[\s*)*\{\s*(?:"|\Z)')
_STEP_OF_PATH = re.compile(r"[^./\[\]$*]+")  # so results.runs, $.results[0].runs and /results/runs all serve

Object = Mapping[str, Any]


def json_tables(text: str, wanted: Wanted, at: str | None) -> list[FoundTable]:
    """Return a table for each list of objects that may be the records, and for each object that stands alone."""
    documents, damage = _documents_in(text)
    tables = []
    for document in documents:
        if at:
            tables += [_table_of(objects) for objects in _lists_at(document, _STEP_OF_PATH.findall(at))]
        else:
            tables += _tables_within(document, wanted)

    has_records = any(wanted.fits(table.headings) for table in tables)
    if damage and (has_records or at):
        raise _unreadable(damage)
    if at and not tables:
        names = dict.fromkeys(name for document in documents if isinstance(document, dict) for name in document)
        raise Unreadable(f"has no records at {at}. Its JSON has {', '.join(names)}" if names else "has no JSON object")
    return tables


def raise_if_damaged(text: str) -> None:
    """Raise Unreadable if a text has something that starts as JSON and is none."""
    _, damage = _documents_in(text)
    if damage:
        raise _unreadable(damage)


def _unreadable(damage: json.JSONDecodeError) -> Unreadable:
    return Unreadable(f"has JSON that is cut off or damaged in line {damage.lineno} ({damage.msg})")


def _documents_in(text: str) -> tuple[list[Any], json.JSONDecodeError | None]:
    """Return each document of JSON in a text, and the error in the first that has one."""
    decoder = json.JSONDecoder()
    documents = []
    damage = None
    start = _START_OF_DOCUMENT.search(text)
    while start:
        try:
            document, end = decoder.raw_decode(text, start.start())
            documents.append(document)
        except json.JSONDecodeError as error:
            damage = damage or error
            end = start.end()
        start = _START_OF_DOCUMENT.search(text, end) if end < len(text) else None
    return documents, damage


def _lists_at(value: Any, path: list[str]) -> Iterator[list[Object]]:
    """Yield the objects at the end of a path. A list on the way is entered at an index, or else at every member."""
    if not path:
        objects = _objects_in(value)
        if objects:
            yield objects
    elif isinstance(value, dict):
        if path[0] in value:
            yield from _lists_at(value[path[0]], path[1:])
    elif isinstance(value, list):
        if not path[0].isdecimal():
            for member in value:
                yield from _lists_at(member, path)
        elif int(path[0]) < len(value):
            yield from _lists_at(value[int(path[0])], path[1:])


def _objects_in(value: Any) -> list[Object]:
    """Return an object as a list of one, or the objects in a list or in lists of lists."""
    if isinstance(value, list):
        return [found for member in value for found in _objects_in(member)]
    return [value] if isinstance(value, dict) else []


def _tables_within(document: Any, wanted: Wanted) -> list[FoundTable]:
    """Return the document as a table if it has what is wanted. Otherwise, add the lists of objects within it."""
    objects = _objects_in(document)
    table = _table_of(objects)
    has_metric = not wanted.metrics or wanted.has_any_metric(table.headings)
    if table.header and wanted.fits(table.headings) and has_metric:
        return [table]
    tables = [table]
    for member in objects:
        for value in _flattened(member).values():
            if _objects_in(value):
                tables += _tables_within(value, wanted)
    return tables


def _flattened(source: Object, prefix: str = "") -> dict[str, Any]:
    """Return an object's fields, with those of the objects within it under names such as config.size."""
    fields: dict[str, Any] = {}
    for name, value in source.items():
        if isinstance(value, dict):
            fields |= _flattened(value, f"{prefix}{name}.")
        else:
            fields[prefix + name] = value
    return fields


def _table_of(objects: list[Object]) -> FoundTable:
    """Return a table with a row for each object. A field that is a list has no place in it."""
    records: list[dict[str, Cell]] = [
        {name: value for name, value in _flattened(member).items() if not isinstance(value, list)} for member in objects
    ]
    header = list(dict.fromkeys(name for record in records for name in record))
    return FoundTable(header, [[record.get(name) for name in header] for record in records])
