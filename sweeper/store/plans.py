"""The points that each invocation planned, with their revisions."""

from collections.abc import Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from sweeper.model import digest
from sweeper.store.folder import Store
from sweeper.store.records import Run


def plan_name(point_ids: Sequence[str], revisions: Sequence[str]) -> str:
    return digest("".join(point_ids), "".join(revisions))


def write_plan(store: Store, point_ids: Sequence[str], revisions: Sequence[str]) -> None:
    path = store.plans / f"{plan_name(point_ids, revisions)}.parquet"
    if not path.exists():
        table = pa.table({"point_id": pa.array(point_ids, pa.string()), "revision": pa.array(revisions, pa.string())})
        with store.writing(path) as temporary, temporary.open("wb") as file:
            pq.write_table(table, file)


def read_plan(store: Store, run: Run) -> pd.Series:
    """Each point_id's revision. Empty if the invocation was killed before it wrote its plan."""
    path = store.plans / f"{run.plan}.parquet"
    try:
        return pq.ParquetFile(pa.BufferReader(path.read_bytes())).read().to_pandas().set_index("point_id")["revision"]
    except FileNotFoundError:
        pass
    except (pa.ArrowException, OSError, KeyError):
        store.warn_of_damage(path)
    return pd.Series([], dtype=object, name="revision")


def latest_planned(store: Store, runs: Sequence[Run]) -> pd.DataFrame:
    """By point_id, the revision and the run_id of the last of these invocations that planned it."""
    last = sorted({run.plan: run for run in runs if run.plan}.values(), key=lambda run: run.run_id)
    plans = [read_plan(store, run).to_frame().assign(run_id=run.run_id) for run in last]
    planned = pd.concat(plans) if plans else pd.DataFrame(columns=["revision", "run_id"])
    return planned[~planned.index.duplicated(keep="last")] if len(plans) > 1 else planned
