"""Side tables, under details/<kind>/, hold what a launch gave that is not one number for each metric."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sweeper.model import Result, TextEnum
from sweeper.store import parquet
from sweeper.store.folder import Store
from sweeper.store.layout import CATEGORY, REAL, TEXT, WHOLE


class SideTable(TextEnum):
    """These are the kinds of side table. The text of each is the name of its folder."""

    LAUNCHES = "launches"
    OUTPUT = "output"
    RECORDS = "records"  # what `records` has read, unless OUTPUT has all of it
    VERDICTS = "verdicts"  # those that `invalid_if` has overruled
    DECIMALS = "decimals"
    ADVICE = "advice"
    LINES = "lines"
    PROGRAMS = "programs"
    CALLS = "calls"
    DEPENDENCIES = "dependencies"  # its launch_id column holds the id of a set of dependencies
    WRITTEN = "written"  # its launch_id column holds the id of a batch of rows that were stored together
    REWRITTEN = "rewritten"  # and so does this one's


_PATH = pa.binary()  # a file's name need not be valid text
# Each table starts with launch_id, and these are its other columns. docs/reference/store.md says what they mean.
_COLUMNS: dict[str, dict[str, pa.DataType]] = {
    SideTable.LAUNCHES: {"seconds": REAL, "overlapped": pa.bool_()},
    SideTable.OUTPUT: {"program": TEXT, "text": pa.large_string(), "left_out": WHOLE},
    SideTable.RECORDS: {"file": TEXT, "text": pa.large_string(), "problem": TEXT},
    SideTable.VERDICTS: {"status": TEXT, "message": TEXT},
    SideTable.DECIMALS: {"capture": TEXT, "shown": TEXT, "guessed": TEXT},
    SideTable.ADVICE: {"name": TEXT, "rule": TEXT, "text": TEXT, "saving": REAL},
    SideTable.LINES: {"name": TEXT, "file": TEXT, "line": WHOLE, "source": TEXT, "share": REAL, "stall": TEXT},
    SideTable.DEPENDENCIES: {"root": _PATH, "kind": TEXT, "name": _PATH, "state": TEXT},
    SideTable.WRITTEN: {"key": TEXT, "path": _PATH, "state": TEXT},
    SideTable.REWRITTEN: {"path": _PATH, "state": TEXT, "origin": TEXT},
    SideTable.PROGRAMS: {"code": TEXT, "given": TEXT},
    SideTable.CALLS: {
        "kind": CATEGORY,
        "name": CATEGORY,
        "shape": CATEGORY,
        "range": CATEGORY,
        "rank": WHOLE,
        "call": WHOLE,
        "stream": WHOLE,
        "start": REAL,
        "duration": REAL,
        "gpu": WHOLE,
        "is_median": pa.bool_(),
    },
}
# A stored file may lack these.
_OPTIONAL_COLUMNS = {(SideTable.CALLS, "gpu"), (SideTable.CALLS, "is_median"), (SideTable.LAUNCHES, "overlapped")}
_ID_ALONE = pa.schema({"launch_id": TEXT})
# A file is read whole, so files are merged only up to this size in memory. The figure is a judgement.
_LARGEST_MERGED_BYTES = 64 << 20


def _schema(kind: str) -> pa.Schema:
    fields = [
        pa.field(name, column_type, metadata=parquet.OPTIONAL if (kind, name) in _OPTIONAL_COLUMNS else None)
        for name, column_type in _COLUMNS[kind].items()
    ]
    return pa.schema([pa.field("launch_id", TEXT), *fields])


def as_tables(results: Sequence[Result]) -> dict[str, pa.Table]:
    """Return the side tables of some results, by kind. A result gives each as lists or, if it is long, as a frame."""
    from_lists: dict[str, dict[str, list[object]]] = {}
    from_frames: dict[str, list[pa.Table]] = {}
    for result in results:
        for kind, given in result.details.items():
            if isinstance(given, pd.DataFrame):
                from_frames.setdefault(kind, []).append(_from_frame(kind, result.launch_id, given))
                continue
            if kind not in from_lists:
                from_lists[kind] = {name: [] for name in _schema(kind).names}
            columns = from_lists[kind]
            row_count = len(next(iter(given.values())))
            columns["launch_id"] += [result.launch_id] * row_count
            for name, values in given.items():
                columns[name] += values
    tables = {kind: pa.table(columns, _schema(kind)) for kind, columns in from_lists.items()}
    return tables | {kind: pa.concat_tables(pieces) for kind, pieces in from_frames.items()}


def from_rows(kind: str, rows: Sequence[tuple[object, ...]]) -> pa.Table:
    """Return a side table from rows that each start with their id."""
    schema = _schema(kind)
    columns = zip(*rows, strict=True)
    return pa.table(dict(zip(schema.names, columns, strict=True)), schema)


def _from_frame(kind: str, launch_id: str, frame: pd.DataFrame) -> pa.Table:
    arrays = [pa.repeat(launch_id, len(frame))]
    for name, column_type in _COLUMNS[kind].items():
        if name not in frame and (kind, name) in _OPTIONAL_COLUMNS:
            arrays.append(pa.nulls(len(frame), column_type))
            continue
        array = pa.array(frame[name], from_pandas=True)
        is_all_null = array.null_count == len(frame)  # its type then says nothing, and may not be one that can be cast
        arrays.append(pa.nulls(len(frame), column_type) if is_all_null else array.cast(column_type))
    return pa.table(arrays, _schema(kind))


def write(store: Store, tables: dict[str, pa.Table]) -> None:
    """Add one file to each of some side tables."""
    for kind, table in tables.items():
        parquet.write(store, store.details / kind, table)


def read(store: Store, kind: str, launches: Collection[str] | None = None) -> pd.DataFrame:
    """Return a side table whole, or only the rows with some ids."""
    schema = _schema(kind)
    wanted_ids = None if launches is None else pa.array(list(launches), TEXT)

    def read_wanted_rows(path: Path) -> pa.Table:
        if wanted_ids is None:
            return parquet.read(path, schema)
        is_wanted = pc.is_in(parquet.read(path, _ID_ALONE)["launch_id"], wanted_ids)
        if not pc.any(is_wanted).as_py():
            return schema.empty_table()
        return parquet.read(path, schema).filter(is_wanted)

    tables = [table for table in parquet.read_all(store.details / kind, read_wanted_rows).values() if len(table)]
    return parquet.each_entry_once(tables or [schema.empty_table()]).to_pandas()


def row_by_launch(store: Store, kind: str, launches: Collection[str]) -> dict[str, dict[str, Any]]:
    """Return the row of each of some launches, from a side table that has at most one for each. A null is None."""
    rows = read(store, kind, launches).set_index("launch_id")
    return dict(rows.astype(object).where(rows.notna(), None).to_dict("index"))


def outputs_containing(store: Store, part: str) -> Iterator[tuple[str, str]]:
    """Yield the launch_id and the kept output of each launch that has printed some text."""

    def read_matching_rows(path: Path) -> pa.Table:
        table = parquet.read(path, _schema(SideTable.OUTPUT))
        return table.filter(pc.match_substring(table["text"], part))

    for table in parquet.read_all(store.details / SideTable.OUTPUT, read_matching_rows).values():
        yield from zip(table["launch_id"].to_pylist(), table["text"].to_pylist(), strict=True)


def copy(source: Store, target: Store, beside: Store) -> None:
    """Write to `target` the rows that `source` has under ids which `beside` lacks."""
    for kind in SideTable:
        known = [parquet.read(path, _ID_ALONE) for path in parquet.files(beside.details / kind)]
        known_ids = pa.concat_tables([_ID_ALONE.empty_table(), *known])["launch_id"].combine_chunks()
        for path in parquet.files(source.details / kind):
            table = parquet.read(path, _schema(kind))
            new_rows = table.filter(pc.invert(pc.is_in(table["launch_id"], known_ids)))
            if len(new_rows):
                parquet.write(target, target.details / kind, new_rows)


def merge(store: Store) -> None:
    """Join the small files of each side table into fewer."""
    for kind in SideTable:
        paths = parquet.files(store.details / kind)
        if len(paths) > 1:
            for batch in _batches_to_merge(paths):
                parquet.merge(store, batch, _schema(kind))


def _batches_to_merge(paths: Sequence[Path]) -> list[list[Path]]:
    """Return groups of small files, each of which will make one file that is not too large."""
    batches: list[list[Path]] = [[]]
    room = _LARGEST_MERGED_BYTES
    for path in paths:
        size = parquet.size_in_memory(path)
        if size > _LARGEST_MERGED_BYTES / 2:  # it is large enough, and would only be rewritten after every run
            continue
        if size > room:
            batches.append([])
            room = _LARGEST_MERGED_BYTES
        batches[-1].append(path)
        room -= size
    return [batch for batch in batches if len(batch) > 1]
