"""Each of a store's Parquet files is written whole under a name of its own, and is later merged with its neighbours."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sweeper.errors import SweeperError
from sweeper.store.folder import Store, unique_name

# Until Arrow holds this much memory, a process keeps the tables that it writes, so that a merge need not read them
# back. This figure and the next are judgements.
_MOST_REMEMBERED_BYTES = 64 << 20
_MOST_THREADS = 4

OPTIONAL = {b"optional": b"true"}  # the metadata of a column that a file may lack, and that is then read as null


def threads() -> ThreadPoolExecutor:
    """Return a pool to read or write files with. Threads help, since Arrow works without Python's lock."""
    return ThreadPoolExecutor(min(_MOST_THREADS, pa.cpu_count()))


def files(folder: Path) -> list[Path]:
    """Return the Parquet files anywhere under a folder, without the hidden ones that other readers skip too."""
    return sorted(folder.rglob("[!._]*.parquet"))


def write(store: Store, folder: Path, table: pa.Table, name: str | None = None) -> None:
    """Write a table as one file in a folder, by default under a new name."""
    if name is None:
        name = f"part-{unique_name()}"
    path = folder / f"{name}.parquet"
    # Without a dictionary, a long text counts in `size_in_memory` each time that it comes.
    with_dictionary = [field.name for field in table.schema if field.type not in (pa.large_string(), pa.float64())]
    with store.writing(path) as temporary, temporary.open("wb") as file:
        content = pa.BufferOutputStream()
        pq.write_table(table, content, compression="zstd", use_dictionary=with_dictionary)
        file.write(content.getvalue())
    if pa.total_allocated_bytes() < _MOST_REMEMBERED_BYTES:
        store.written_tables[path] = table


def damaged(path: Path, error: Exception) -> SweeperError:
    """Return the error to show for a file that cannot be read."""
    return SweeperError(
        f"{path} is damaged, or is not this store's ({str(error).splitlines()[0]}). The other files are intact. "
        "Move it out of the folder, and the next run will measure again what it held."
    )


def read(path: Path, schema: pa.Schema) -> pa.Table:
    """Return the columns of a file that a schema has. Raise FileNotFoundError if a merge has just replaced the file."""
    content = pa.BufferReader(path.read_bytes())
    categorical = [field.name for field in schema if pa.types.is_dictionary(field.type)]
    try:
        file = pq.ParquetFile(content, read_dictionary=categorical)
        absent = [field for field in schema if field.metadata == OPTIONAL and field.name not in file.schema_arrow.names]
        table = file.read([field.name for field in schema if field not in absent], use_threads=False)
        for field in absent:
            table = table.append_column(field, pa.nulls(len(table), field.type))
        table = table.select(schema.names)
        return table if table.schema == schema else table.cast(schema)
    except (pa.ArrowException, OSError, KeyError) as error:
        raise damaged(path, error) from None


def size_in_memory(path: Path) -> int:
    """Return about how many bytes a file's rows take once they are read."""
    try:
        with path.open("rb") as file:
            metadata = pq.read_metadata(file)
    except pa.ArrowException as error:
        raise damaged(path, error) from None
    return sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))


def read_all(folder: Path, read_one: Callable[[Path], pa.Table]) -> dict[Path, pa.Table]:
    """Read each file under a folder. It is listed again until no merge has moved rows to a new file meanwhile."""

    def read_unless_merged(path: Path) -> pa.Table | None:
        try:
            return read_one(path)
        except FileNotFoundError:
            return None

    tables: dict[Path, pa.Table | None] = {}
    with threads() as pool:
        while unread := [path for path in files(folder) if path not in tables]:
            tables.update(zip(unread, pool.map(read_unless_merged, unread), strict=True))
    return {path: table for path, table in tables.items() if table is not None}


def entry_ids(table: pa.Table) -> pa.ChunkedArray:
    """Return what the rows that were stored together have in common: their launch and, in the results, its reading."""
    launch_ids = table["launch_id"].cast(pa.string())
    if "options" not in table.schema.names:
        return launch_ids
    return pc.binary_join_element_wise(launch_ids, table["options"].cast(pa.string()), " ")


def each_entry_once(tables: Sequence[pa.Table]) -> pa.Table:
    """Join tables, taking each entry's rows from the first that has them.

    An entry's rows are all in one file, but after a merge that was cut short they are in two.
    """
    joined = pa.concat_tables(tables)
    if len(tables) == 1:
        return joined
    entry_of_row = entry_ids(joined).combine_chunks().dictionary_encode().indices.to_numpy()
    table_of_row = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    _, first_row_of_entry = np.unique(entry_of_row, return_index=True)
    first_table_of_entry = table_of_row[first_row_of_entry]
    is_kept = table_of_row == first_table_of_entry[entry_of_row]
    return joined if is_kept.all() else joined.filter(is_kept)


def merge(store: Store, paths: Sequence[Path], schema: pa.Schema) -> None:
    """Replace some files of one folder with a single file. Each row is always in some file, so a kill loses none."""
    remembered = store.written_tables
    tables = [remembered.pop(path) if path in remembered else read(path, schema) for path in paths]
    write(store, paths[0].parent, each_entry_once(tables))
    for path in paths:
        path.unlink()
