"""This module queries the SQLite files that nvprof and nsys export, in which any table or column may be absent."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from sweeper.errors import SweeperError

SQLITE_MAGIC = b"SQLite format 3"
ABSENT = -1  # stands for a null, or for a missing column, among whole numbers
_ROWS_PER_FETCH = 100_000  # bounds the rows held as Python objects at once; the size is a judgement


class Database:
    """A database is an open export. A table that it lacks reads as empty, since exports often leave empty ones out."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self.tables = {name for (name,) in connection.execute("select name from sqlite_master")}

    def columns(self, table: str) -> set[str]:
        return {column["name"] for column in self._query(f"pragma table_info({table})")}

    def select(self, columns: str, table: str, clauses: str = "") -> list[sqlite3.Row]:
        """Return the rows of a query, whose cells can be read by name. `clauses` follow the table's name."""
        if table not in self.tables:
            return []
        return self._query(f"select {columns} from {table} {clauses}")

    def has_rows(self, table: str, condition: str = "") -> bool:
        """Return whether a table has any row, or any that meets a `where` clause."""
        return bool(self.select("1", table, f"{condition} limit 1"))

    def whole_numbers(self, columns: Mapping[str, str], table: str, clauses: str = "") -> pd.DataFrame:
        """Return integer columns of a table that may be long. `columns` maps the frame's names to the table's."""
        present = self.columns(table)
        selected = [f"coalesce({name}, {ABSENT})" if name in present else str(ABSENT) for name in columns.values()]
        chunks = [np.empty((0, len(columns)), dtype=np.int64)]
        if table in self.tables:
            cursor = self._connection.execute(f"select {', '.join(selected)} from {table} {clauses}")
            while rows := cursor.fetchmany(_ROWS_PER_FETCH):
                chunks.append(np.array(rows, dtype=np.int64))
        return pd.DataFrame(np.concatenate(chunks), columns=list(columns))

    @contextmanager
    def only_rows(self, conditions: Mapping[str, str]) -> Iterator[None]:
        """Hide the rows of some tables that fail their conditions, behind views that have the tables' names."""
        for table, condition in conditions.items():
            self._connection.execute(f"create temp view {table} as select * from main.{table} where {condition}")
        try:
            yield
        finally:
            for table in conditions:
                self._connection.execute(f"drop view temp.{table}")

    def _query(self, sql: str) -> list[sqlite3.Row]:
        cursor = self._connection.cursor()
        cursor.row_factory = sqlite3.Row
        return cursor.execute(sql).fetchall()


@contextmanager
def open_database(path: Path) -> Iterator[Database]:
    """Open an export without changing it. Whatever goes wrong while it is read is reported as damage to the file."""
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as connection:
            connection.text_factory = lambda data: data.decode(errors="replace")
            yield Database(connection)
    except (sqlite3.Error, TypeError, ValueError, OverflowError) as error:  # a damaged row has values of any type
        raise SweeperError(f"this SQLite file is damaged or cut short ({error}). Export it again.") from None
