"""The long rows under results/ are written to their partitions, read with their types, and merged here."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa

from sweeper.frames import as_frame
from sweeper.model import Result, RowKind, Sample, Status, Value
from sweeper.store import details, parquet, replacement
from sweeper.store.folder import Store
from sweeper.store.frame_columns import with_frame_names
from sweeper.store.layout import CATEGORY, TEXT, Layout, column_of
from sweeper.store.locks import why_no_lock

log = logging.getLogger("sweeper")

# No file takes this long to write, so a temporary file of this age is a killed writer's.
_ABANDONED_SECONDS = 24 * 3600
# A merge that has waited this long, by judgement, leaves the work to the process that has the lock.
_PATIENCE_SECONDS = 30
_NO_SAMPLE = Sample(kind=RowKind.PROCESS, name="", metric=None)  # gives a launch with no samples a row for its verdict


# ---- Writing ----


def as_table(results: Sequence[Result], run_id: str, layout: Layout) -> pa.Table:
    """Return the rows of some results, one for each sample."""
    rows: list[tuple[object, ...]] = []
    for result in results:
        rows.extend(_rows_of(result, run_id, layout))
    columns = zip(*rows, strict=True) if rows else [()] * len(layout.schema)
    arrays = [pa.array(column, field.type) for column, field in zip(columns, layout.schema, strict=True)]
    return pa.table(arrays, layout.schema)


def _rows_of(result: Result, run_id: str, layout: Layout) -> Iterator[tuple[object, ...]]:
    """Yield a result's rows, each with its values in the order of the layout's schema."""
    point = result.point
    pass_ = result.pass_
    verdict = result.verdict
    parameters = [layout.stored(name, point.values[name]) for name in layout.parameters]
    started_microseconds = round(result.started * 1e6)
    leading_columns = (*parameters, point.id, result.revision, run_id, result.launch_id, started_microseconds)
    flags = ",".join(verdict.flags) if verdict.flags else None

    for sample in result.samples or (_NO_SAMPLE,):
        only_sample_failed = sample.problem and verdict.status == Status.OK
        yield (
            *leading_columns,
            result.device or sample.device,
            result.gpu_uuid,
            sample.arch or result.arch,
            pass_.profiler,
            pass_.name,
            pass_.options,
            result.repeat,
            sample.rank,
            Status.FAILED if only_sample_failed else verdict.status,
            sample.problem if only_sample_failed else verdict.message,
            flags,
            sample.kind,
            sample.name,
            sample.shape,
            sample.metric,
            sample.native_metric,
            sample.unit,
            sample.count,
            sample.mean,
            sample.min,
            sample.max,
            sample.text,
        )


def converted(table: pa.Table, layout: Layout) -> pa.Table:
    """Return rows in another layout, whose parameters have the same names and the same or wider types."""
    for name in layout.parameters:
        field = layout.schema.field(column_of(name))
        if table[field.name].type != field.type:
            values = pa.array([layout.stored(name, value) for value in table[field.name].to_pylist()], field.type)
            table = table.set_column(table.schema.get_field_index(field.name), field, values)
    return table.select(layout.schema.names)


def write(store: Store, layout: Layout, table: pa.Table) -> None:
    """Write one new file in each partition that some of the rows belong to."""
    if not layout.partition_by:
        parquet.write(store, store.results, table)
        return
    key_of_row = zip(*(table[name].to_pylist() for name in layout.key_columns), strict=True)
    rows_by_key: dict[tuple[Value, ...], list[int]] = defaultdict(list)
    for row, key in enumerate(key_of_row):
        rows_by_key[key].append(row)
    without_keys = table.drop_columns(layout.key_columns)
    for key, rows in rows_by_key.items():
        parquet.write(store, store.results / layout.folder(key), without_keys.take(rows))


def write_all(store: Store, layout: Layout, table: pa.Table) -> None:
    """Write the results of a replacement, which needs a file even if a host's store is left with no rows."""
    if len(table) or not layout.partition_by:
        write(store, layout, table)
        return
    any_key = [0] * len(layout.partition_by)  # it names a folder of whole numbers or of words alike
    parquet.write(store, store.results / layout.folder(any_key), table.drop_columns(layout.key_columns))


# ---- Reading ----


def read(store: Store, columns: Collection[str] | None = None, layout: Layout | None = None) -> pd.DataFrame:
    """Return every stored row once, in a frame whose text is categorical. `columns` go by their stored names."""
    layout = layout or store.layout
    return as_frame(with_frame_names(read_table(store, columns, CATEGORY, layout), layout))


def read_table(
    store: Store, columns: Collection[str] | None = None, text_type: pa.DataType = TEXT, layout: Layout | None = None
) -> pa.Table:
    """Return every stored row once. Whichever `columns` are asked for, those that identify an entry come too."""
    layout = layout or store.layout
    fields = list(layout.schema)
    if columns is not None:
        fields = [field for field in fields if field.name in (*columns, "launch_id", "options")]
    schema = pa.schema([field.with_type(text_type) if field.type == TEXT else field for field in fields])

    table_of_file = _read_files(store, lambda path: _read_file(store, layout, path, schema))
    tables = list(table_of_file.values())
    if not tables:
        return schema.empty_table()
    if _files_to_merge(store, layout, table_of_file):  # only then can rows be there twice
        return parquet.each_entry_once(tables)
    return pa.concat_tables(tables)


def _read_files(store: Store, read_one: Callable[[Path], pa.Table]) -> dict[Path, pa.Table]:
    """Read every file of results. A merge or an edit takes the folder away for a moment, so read again after one."""
    table_of_file = parquet.read_all(store.results, read_one)
    replacement.finish(store.path)
    first_file = next(iter(table_of_file), None)
    if first_file and first_file.exists():
        return table_of_file
    return parquet.read_all(store.results, read_one)


def _read_file(store: Store, layout: Layout, path: Path, schema: pa.Schema) -> pa.Table:
    """Return a file's rows, with the values that its folder's name holds."""
    try:
        key = layout.key_of(path.parent.relative_to(store.results))
    except ValueError as error:
        raise parquet.damaged(path, error) from None
    table = parquet.read(path, pa.schema([field for field in schema if field.name not in key]))
    for name in key.keys() & schema.names:
        table = table.append_column(name, pa.repeat(key[name], len(table)).cast(schema.field(name).type))
    return table.select(schema.names)


# ---- Merging ----


def merge(store: Store, patience: float = _PATIENCE_SECONDS) -> None:
    """Leave one file in each partition, and few in each side table. `patience` is the seconds to wait for the lock."""
    import filelock

    layout = store.layout
    if not _files_to_merge(store, layout, parquet.files(store.results)):
        return
    lock_file = store.path / replacement.LOCK
    try:
        cause = why_no_lock(lock_file)
        if cause:
            log.warning(
                f"{store.shown} is on a file system without locks ({cause}), so its small files are not merged."
            )
            return
        with filelock.FileLock(lock_file, timeout=patience):
            _repartition_foreign_folders(store, layout)
            _merge_each_partition(store, layout)
            details.merge(store)
            _remove_abandoned_files(store)
    except (filelock.Timeout, FileNotFoundError):
        pass  # another process is merging them
    except OSError as error:
        raise store.cannot_write(error) from None


def _files_to_merge(store: Store, layout: Layout, paths: Iterable[Path]) -> list[list[Path]]:
    """Return the files of each folder that has several, or that is no partition of this store."""
    files_by_folder = defaultdict(list)
    for path in paths:
        files_by_folder[path.parent].append(path)
    return [files for folder, files in files_by_folder.items() if len(files) > 1 or _is_foreign(store, layout, folder)]


def _is_foreign(store: Store, layout: Layout, folder: Path) -> bool:
    """Return whether a folder of results was copied in from a store with other partition keys."""
    return list(layout.key_of(folder.relative_to(store.results))) != layout.key_columns


def _repartition_foreign_folders(store: Store, layout: Layout) -> None:
    for paths in _files_to_merge(store, layout, parquet.files(store.results)):
        if _is_foreign(store, layout, paths[0].parent):
            tables = [_read_file(store, layout, path, layout.schema) for path in paths]
            write(store, layout, parquet.each_entry_once(tables))
            for path in paths:
                path.unlink()


def _merge_each_partition(store: Store, layout: Layout) -> None:
    schema = pa.schema([field for field in layout.schema if field.name not in layout.key_columns])
    files_of_partitions = _files_to_merge(store, layout, parquet.files(store.results))
    with parquet.threads() as pool:
        # Taking the results is what raises a thread's error here.
        list(pool.map(lambda paths: parquet.merge(store, paths, schema), files_of_partitions))


def _remove_abandoned_files(store: Store) -> None:
    for path in store.temporary.glob("*.tmp"):
        if path.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
            path.unlink()
