"""Side tables, under details/<kind>/: what a launch gave that is not one number for each metric."""

from collections.abc import Sequence

import pandas as pd
import pyarrow as pa

from sweeper.model import Result
from sweeper.store import parquet
from sweeper.store.folder import Store

_COLUMNS = {"launches": {"seconds": pa.float64()}}  # of each kind, besides launch_id


def _schema(kind: str) -> pa.Schema:
    return pa.schema({"launch_id": pa.string(), **_COLUMNS[kind]})


def as_tables(results: Sequence[Result]) -> dict[str, pa.Table]:
    columns: dict[str, dict[str, list[object]]] = {}
    for result in results:
        for kind, given in result.details.items():
            found = columns.setdefault(kind, {name: [] for name in _schema(kind).names})
            found["launch_id"] += [result.launch_id] * len(next(iter(given.values())))
            for name, values in given.items():
                found[name] += values
    return {kind: pa.table(found, _schema(kind)) for kind, found in columns.items()}


def write(store: Store, tables: dict[str, pa.Table]) -> None:
    for kind, table in tables.items():
        parquet.write(store, store.details / kind, table)


def read(store: Store, kind: str) -> pd.DataFrame:
    schema = _schema(kind)
    tables = parquet.read_all(store.details / kind, lambda path: parquet.read(path, schema))
    return parquet.each_launch_once([*tables.values()] or [schema.empty_table()]).to_pandas()


def merge(store: Store) -> None:
    for kind in _COLUMNS:
        if len(paths := parquet.files(store.details / kind)) > 1:
            parquet.merge(store, paths, _schema(kind))
