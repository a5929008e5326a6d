"""Side tables, under details/<kind>/: what a launch gave that is not one number for each metric."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sweeper.model import Result
from sweeper.store import parquet
from sweeper.store.folder import Store

_TEXT, _WORDS = pa.string(), pa.dictionary(pa.int32(), pa.string())
_PATH = pa.binary()  # a file's name need not be valid text
_COLUMNS = {  # of each kind, besides launch_id
    "launches": {"seconds": pa.float64()},
    "output": {"program": _TEXT, "text": pa.large_string(), "left_out": pa.int64()},
    "decimals": {"capture": _TEXT, "shown": _TEXT, "guessed": _TEXT},
    "advice": {"name": _TEXT, "rule": _TEXT, "text": _TEXT, "saving": pa.float64()},
    "lines": {"name": _TEXT, "file": _TEXT, "line": pa.int64(), "source": _TEXT, "share": pa.float64(), "stall": _TEXT},
    "dependencies": {"root": _PATH, "kind": _TEXT, "name": _PATH, "state": _TEXT},  # by the set's id
    "written": {"key": _TEXT, "path": _PATH, "state": _TEXT},  # by an id of the batch
    "rewritten": {"path": _PATH, "state": _TEXT, "origin": _TEXT},  # likewise
    "programs": {"code": _TEXT, "given": _TEXT},
    "calls": {
        **dict.fromkeys(("kind", "name", "shape", "range"), _WORDS),
        **dict.fromkeys(("rank", "call", "stream"), pa.int64()),
        **dict.fromkeys(("start", "duration"), pa.float64()),
    },
}
_MERGED = 64 << 20  # bytes in memory, at most


def _schema(kind: str) -> pa.Schema:
    return pa.schema({"launch_id": pa.string(), **_COLUMNS[kind]})


def as_tables(results: Sequence[Result]) -> dict[str, pa.Table]:
    columns: dict[str, dict[str, list[object]]] = {}
    large: dict[str, list[pa.Table]] = {}
    for result in results:
        for kind, given in result.details.items():
            if isinstance(given, pd.DataFrame):
                large.setdefault(kind, []).append(_from_frame(kind, result.launch_id, given))
                continue
            found = columns.setdefault(kind, {name: [] for name in _schema(kind).names})
            found["launch_id"] += [result.launch_id] * len(next(iter(given.values())))
            for name, values in given.items():
                found[name] += values
    tables = {kind: pa.table(found, _schema(kind)) for kind, found in columns.items()}
    return tables | {kind: pa.concat_tables(each) for kind, each in large.items()}


def from_rows(kind: str, rows: Sequence[tuple[object, ...]]) -> pa.Table:
    """Return a side table from rows that each start with their id."""
    schema = _schema(kind)
    return pa.table(dict(zip(schema.names, zip(*rows, strict=True), strict=True)), schema)


def _from_frame(kind: str, launch_id: str, frame: pd.DataFrame) -> pa.Table:
    arrays = [pa.array(frame[name], from_pandas=True) for name in _COLUMNS[kind]]
    arrays = [
        pa.nulls(len(frame), wanted) if array.null_count == len(frame) else array.cast(wanted)
        for array, wanted in zip(arrays, _COLUMNS[kind].values(), strict=True)
    ]
    return pa.table([pa.repeat(launch_id, len(frame)), *arrays], _schema(kind))


def write(store: Store, tables: dict[str, pa.Table]) -> None:
    for kind, table in tables.items():
        parquet.write(store, store.details / kind, table)


def read(store: Store, kind: str, launches: Collection[str] | None = None) -> pd.DataFrame:
    schema, wanted = _schema(kind), None if launches is None else pa.array(list(launches), _TEXT)

    def read_one(path: Path) -> pa.Table:
        if wanted is None:
            return parquet.read(path, schema)
        chosen = pc.is_in(parquet.read(path, pa.schema([schema.field("launch_id")]))["launch_id"], wanted)
        return parquet.read(path, schema).filter(chosen) if pc.any(chosen).as_py() else schema.empty_table()

    tables = [table for table in parquet.read_all(store.details / kind, read_one).values() if len(table)]
    return parquet.each_entry_once(tables or [schema.empty_table()]).to_pandas()


def outputs_containing(store: Store, part: str) -> Iterator[tuple[str, str]]:
    """Yield the launch_id and the kept output of each launch that has printed some text."""

    def read_one(path: Path) -> pa.Table:
        table = parquet.read(path, _schema("output"))
        return table.filter(pc.match_substring(table["text"], part))

    for table in parquet.read_all(store.details / "output", read_one).values():
        yield from zip(table["launch_id"].to_pylist(), table["text"].to_pylist(), strict=True)


def copy(source: Store, target: Store, beside: Store) -> None:
    """Write to `target` the rows that `source` has under ids which `beside` lacks."""
    for kind in _COLUMNS:
        ids_alone = pa.schema([_schema(kind).field("launch_id")])
        known = [parquet.read(path, ids_alone) for path in parquet.files(beside.details / kind)]
        known_ids = pa.concat_tables([ids_alone.empty_table(), *known])["launch_id"].combine_chunks()
        for path in parquet.files(source.details / kind):
            table = parquet.read(path, _schema(kind))
            new_rows = table.filter(pc.invert(pc.is_in(table["launch_id"], known_ids)))
            if len(new_rows):
                parquet.write(target, target.details / kind, new_rows)


def merge(store: Store) -> None:
    for kind in _COLUMNS:
        batches, room = list[list[Path]](), 0
        for path in paths if len(paths := parquet.files(store.details / kind)) > 1 else ():
            if (size := parquet.size_in_memory(path)) > _MERGED / 2:
                continue
            if size > room:
                batches.append([])
                room = _MERGED
            batches[-1].append(path)
            room -= size
        for batch in (batch for batch in batches if len(batch) > 1):
            parquet.merge(store, batch, _schema(kind))
