"""A store's Parquet files: each is written whole under a name of its own, and is later merged with its neighbours."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sweeper.errors import SweeperError
from sweeper.store.folder import Store, unique

_REMEMBERED = 64 << 20  # bytes of this process's own files, which a merge then need not read back


def threads() -> ThreadPoolExecutor:
    """Arrow reads and writes without Python's lock."""
    return ThreadPoolExecutor(min(4, pa.cpu_count()))


def files(folder: Path) -> list[Path]:
    return sorted(folder.rglob("[!._]*.parquet"))


def write(store: Store, folder: Path, table: pa.Table, name: str = "") -> None:
    path = folder / f"{name or 'part-' + unique()}.parquet"
    with store.writing(path) as temporary, temporary.open("wb") as file:
        content = pa.BufferOutputStream()
        # Without a dictionary, a long text counts in its file's size each time that it comes.
        repeated = [field.name for field in table.schema if field.type not in (pa.large_string(), pa.float64())]
        pq.write_table(table, content, compression="zstd", use_dictionary=repeated)
        file.write(content.getvalue())
    if pa.total_allocated_bytes() < _REMEMBERED:
        store.written[path] = table


def damaged(path: Path, error: Exception) -> SweeperError:
    return SweeperError(
        f"{path} is damaged, or is not this store's ({str(error).splitlines()[0]}). The other files are intact. "
        "Move it out of the folder, and the next run will measure again what it held."
    )


def read(path: Path, schema: pa.Schema) -> pa.Table:
    """Raises FileNotFoundError if a merge has just replaced it."""
    content = pa.BufferReader(path.read_bytes())
    words = [field.name for field in schema if pa.types.is_dictionary(field.type)]
    try:
        table = (
            pq.ParquetFile(content, read_dictionary=words).read(schema.names, use_threads=False).select(schema.names)
        )
        return table if table.schema == schema else table.cast(schema)
    except (pa.ArrowException, OSError, KeyError) as error:
        raise damaged(path, error) from None


def size_in_memory(path: Path) -> int:
    try:
        with path.open("rb") as file:
            facts = pq.read_metadata(file)
    except pa.ArrowException as error:
        raise damaged(path, error) from None
    return sum(facts.row_group(at).total_byte_size for at in range(facts.num_row_groups))


def read_all(folder: Path, read_one: Callable[[Path], pa.Table]) -> dict[Path, pa.Table]:
    """Lists the folder again until no merge has moved rows meanwhile."""

    def unless_merged(path: Path) -> pa.Table | None:
        with suppress(FileNotFoundError):
            return read_one(path)
        return None

    tables: dict[Path, pa.Table | None] = {}
    with threads() as pool:
        while unread := [path for path in files(folder) if path not in tables]:
            tables.update(zip(unread, pool.map(unless_merged, unread), strict=True))
    return {path: table for path, table in tables.items() if table is not None}


def entry_ids(table: pa.Table) -> pa.ChunkedArray:
    """Return what the rows that were stored together have in common: their launch and, in the results, its reading."""
    launches = table["launch_id"].cast(pa.string())
    if "options" not in table.schema.names:
        return launches
    return pc.binary_join_element_wise(launches, table["options"].cast(pa.string()), " ")


def each_entry_once(tables: Sequence[pa.Table]) -> pa.Table:
    """Join tables. An entry's rows are all in one file, but after a merge that was cut short they are in two."""
    table = pa.concat_tables(tables)
    if len(tables) == 1:
        return table
    entry = entry_ids(table).combine_chunks().dictionary_encode().indices.to_numpy()
    source = np.repeat(np.arange(len(tables)), [len(part) for part in tables])
    first_source = source[np.unique(entry, return_index=True)[1]]
    keep = source == first_source[entry]
    return table if keep.all() else table.filter(keep)


def merge(store: Store, paths: Sequence[Path], schema: pa.Schema) -> None:
    """Rows are always in some file, so this may be killed at any moment."""
    tables = [store.written.pop(path) if path in store.written else read(path, schema) for path in paths]
    write(store, paths[0].parent, each_entry_once(tables))
    for path in paths:
        path.unlink()
