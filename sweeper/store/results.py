"""The long rows under results/: written to their partitions, read with their types, and merged."""

import logging
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa

from sweeper.frames import as_frame
from sweeper.model import Result, Sample, Value
from sweeper.store import details, parquet, replacing
from sweeper.store.folder import Store
from sweeper.store.layout import Layout, column_of
from sweeper.store.locks import why_no_lock

log = logging.getLogger("sweeper")

_ABANDONED = 24 * 3600  # seconds after which a temporary file is taken for a killed writer's
_NOTHING = Sample("process", "", None)
_TEXT, _WORDS = pa.string(), pa.dictionary(pa.int32(), pa.string())


def as_table(results: Sequence[Result], run_id: str, layout: Layout) -> pa.Table:
    rows = []
    for result in results:
        point, pass_, verdict = result.point, result.pass_, result.verdict
        head = *[layout.stored(name, point.values[name]) for name in layout.parameters], point.id, result.revision
        head += run_id, result.launch_id, round(result.started * 1e6)
        flags = ",".join(verdict.flags) or None
        for s in result.samples or (_NOTHING,):
            outcome = (
                ("failed", s.problem) if s.problem and verdict.status == "ok" else (verdict.status, verdict.message)
            )
            where = result.device or s.device, result.gpu_uuid, s.arch or result.arch
            how = pass_.profiler, pass_.name, pass_.options, result.repeat, s.rank, *outcome, flags
            what = s.kind, s.name, s.shape, s.metric, s.native_metric, s.unit, s.count, s.mean, s.min, s.max, s.text
            rows.append((*head, *where, *how, *what))
    columns = zip(*rows, strict=True) if rows else [()] * len(layout.schema)
    arrays = [pa.array(column, field.type) for column, field in zip(columns, layout.schema, strict=True)]
    return pa.table(arrays, layout.schema)


def converted(table: pa.Table, layout: Layout) -> pa.Table:
    """Rows of a store whose parameters have the same names, but perhaps narrower types."""
    for name in layout.parameters:
        field = layout.schema.field(column_of(name))
        if table[field.name].type != field.type:
            values = pa.array([layout.stored(name, value) for value in table[field.name].to_pylist()], field.type)
            table = table.set_column(table.schema.get_field_index(field.name), field, values)
    return table.select(layout.schema.names)


def write(store: Store, layout: Layout, table: pa.Table) -> None:
    """One new file in each partition that the rows belong to."""
    members: dict[tuple[Value, ...], list[int]] = defaultdict(list)
    for index, key in enumerate(zip(*(table[name].to_pylist() for name in layout.key_columns), strict=True)):
        members[key].append(index)
    rest = table.drop_columns(layout.key_columns)
    for key, indices in members.items() if layout.partition_by else [((), [])]:
        parquet.write(store, store.results / layout.folder(key), rest.take(indices) if key else rest)


def _read_file(store: Store, layout: Layout, path: Path, schema: pa.Schema) -> pa.Table:
    """With the values that its folder's name holds."""
    try:
        key = layout.key_of(path.parent.relative_to(store.results))
    except ValueError as error:
        raise parquet.damaged(path, error) from None
    table = parquet.read(path, pa.schema([field for field in schema if field.name not in key]))
    for name in key.keys() & schema.names:
        table = table.append_column(name, pa.repeat(key[name], len(table)).cast(schema.field(name).type))
    return table.select(schema.names)


def read(store: Store, columns: Collection[str] | None = None, layout: Layout | None = None) -> pd.DataFrame:
    """Every stored row, once. Text is categorical."""
    return as_frame(read_table(store, columns, _WORDS, layout))


def read_table(
    store: Store, columns: Collection[str] | None = None, text: pa.DataType = _TEXT, layout: Layout | None = None
) -> pa.Table:
    layout = layout or store.layout
    wanted = [field for field in layout.schema if columns is None or field.name in (*columns, "launch_id", "options")]
    schema = pa.schema([field.with_type(text) if field.type == _TEXT else field for field in wanted])
    tables = parquet.read_all(store.results, lambda path: _read_file(store, layout, path, schema))
    join = parquet.each_entry_once if _untidy(store, layout, tables) else pa.concat_tables
    return join([*tables.values()] or [schema.empty_table()])


def merge(store: Store, patience: float = 30) -> None:
    """Leave one file in each partition, and in each side table."""
    import filelock

    layout = store.layout
    if not _untidy(store, layout, parquet.files(store.results)):
        return
    try:
        cause = why_no_lock(store.path / replacing.LOCK)
        if cause:
            log.warning(
                f"{store.shown} is on a file system without locks ({cause}), so its small files are not merged."
            )
            return
        with filelock.FileLock(store.path / replacing.LOCK, timeout=patience):
            for paths in _untidy(store, layout, parquet.files(store.results)):
                if _is_foreign(store, layout, paths[0].parent):
                    _repartition(store, layout, paths)
            schema = pa.schema([field for field in layout.schema if field.name not in layout.key_columns])
            folders = _untidy(store, layout, parquet.files(store.results))
            with parquet.threads() as pool:
                list(pool.map(lambda paths: parquet.merge(store, paths, schema), folders))
            details.merge(store)
            for path in store.temporary.glob("*.tmp"):
                if path.stat().st_mtime < time.time() - _ABANDONED:
                    path.unlink()
    except (filelock.Timeout, FileNotFoundError):
        pass  # another process is at it
    except OSError as error:
        raise store.cannot_write(error) from None


def _is_foreign(store: Store, layout: Layout, folder: Path) -> bool:
    """Whether it was copied in from a store with other partition keys."""
    return list(layout.key_of(folder.relative_to(store.results))) != layout.key_columns


def _untidy(store: Store, layout: Layout, paths: Iterable[Path]) -> list[list[Path]]:
    """The files of each folder that needs merging."""
    folders = defaultdict(list)
    for path in paths:
        folders[path.parent].append(path)
    return [found for folder, found in folders.items() if len(found) > 1 or _is_foreign(store, layout, folder)]


def _repartition(store: Store, layout: Layout, paths: list[Path]) -> None:
    write(store, layout, parquet.each_entry_once([_read_file(store, layout, path, layout.schema) for path in paths]))
    for path in paths:
        path.unlink()
