"""What an edit takes out is kept under dropped/<name>/, so it can be restored. Its logs and details stay in place."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from sweeper.store import parquet
from sweeper.store.folder import Store
from sweeper.store.layout import FORMAT
from sweeper.store.runs import Run


@dataclass(frozen=True)
class Dropped:
    """These are the rows and the runs that one edit took out, under a name that sorts by time."""

    name: str
    rows: pa.Table
    runs: Sequence[Run]


def names(store: Store) -> list[str]:
    """Return the names of a store's drops, oldest first."""
    return sorted(folder.name for folder in store.dropped.glob("*"))


def read(store: Store) -> list[Dropped]:
    """Return all that has been dropped from a store, oldest first."""
    drops = []
    for name in names(store):
        folder = store.dropped / name
        records = json.loads((folder / "runs.json").read_bytes())["runs"]
        runs = [replace(Run.from_json(record), layout=store.layout) for record in records]
        rows = parquet.read(folder / "rows.parquet", store.layout.schema)
        drops.append(Dropped(name=name, rows=rows, runs=runs))
    return drops


def write(store: Store, dropped: Dropped) -> None:
    folder = store.dropped / dropped.name
    records = [{"sweeper": run.sweeper, **run.to_json()} for run in dropped.runs]
    store.write_text(folder / "runs.json", json.dumps({"format": FORMAT, "runs": records}))
    parquet.write(store, folder, dropped.rows, name="rows")
