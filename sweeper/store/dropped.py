"""What an edit took out, under dropped/<name>/, from where it can be restored. Its logs and details stay in place."""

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
    name: str
    rows: pa.Table
    runs: Sequence[Run]


def read(store: Store) -> list[Dropped]:
    """Oldest first."""
    found = []
    for folder in sorted(store.dropped.glob("*")):
        runs = [Run.from_json(each) for each in json.loads((folder / "runs.json").read_bytes())["runs"]]
        rows = parquet.read(folder / "rows.parquet", store.layout.schema)
        found.append(Dropped(folder.name, rows, [replace(run, layout=store.layout) for run in runs]))
    return found


def write(store: Store, dropped: Dropped) -> None:
    runs = [{"sweeper": run.sweeper, **run.to_json()} for run in dropped.runs]
    store.write_text(store.dropped / dropped.name / "runs.json", json.dumps({"format": FORMAT, "runs": runs}))
    parquet.write(store, store.dropped / dropped.name, dropped.rows, "rows")
