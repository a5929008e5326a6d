"""A run's record: its points, and the stored launches that it counts. Both tables are kept under plans/."""

import hashlib
from dataclasses import dataclass, replace
from enum import Enum

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from sweeper.frames import Mask, is_among
from sweeper.store.folder import Store
from sweeper.store.runs import Part, Run

PARAMETER = "parameter:"  # starts the name of a column with a parameter's value, as the program got it
DERIVED = "derived:"  # starts the name of a column with a derived value, as JSON

_NO_POINTS = pd.DataFrame({name: pd.Series([], dtype=str) for name in ("point_id", "role", "key")})
_NO_LAUNCHES = pd.DataFrame(
    {"launch_id": pd.Series([], dtype=str), "reading": pd.Series([], dtype=str), "stale": pd.Series([], dtype=bool)}
)


class Role(str, Enum):
    """What a point is to a run. The values are stored."""

    PLANNED = "planned"  # the run measures whatever it lacks
    SHARED = "shared"  # it is among the run's values, but another shard or a queued task measures it
    CARRIED = "carried"  # it is outside the run's values, and its stored results still hold
    STALE = "stale"  # it is outside the run's values, and they do not


@dataclass(frozen=True)
class Record:
    """What one run has decided. Besides the launches that are listed, it counts those that it makes itself."""

    run: Run
    points: pd.DataFrame  # point_id, role, the key of its spec, and its parameters and derived values
    launches: pd.DataFrame  # launch_id; `reading`, the options of a later reading or null for the first; `stale`

    def has_role(self, *roles: Role) -> Mask:
        return is_among(self.points["role"], [role.value for role in roles])

    def point_ids(self, *roles: Role) -> pd.Series:
        return self.points.loc[self.has_role(*roles), "point_id"]


def no_points() -> pd.DataFrame:
    return _NO_POINTS.copy()


def no_launches() -> pd.DataFrame:
    return _NO_LAUNCHES.copy()


def listing(entries: pd.DataFrame) -> pd.DataFrame:
    """Return entries as a record lists them. They need the column `stale`."""
    if entries.empty:
        return no_launches()
    launches = entries[["launch_id", "stale"]].assign(reading=entries["options"].where(entries["is_later"]))
    return launches[list(_NO_LAUNCHES)].reset_index(drop=True)


def read_record(store: Store, run: Run, part: Part | None = None) -> Record:
    """Return a run's record, or with `part` the state of it that a merge has kept."""
    part = part or Part(run.run_id, run.plan, run.launches)
    return Record(run, _read(store, part.plan, _NO_POINTS), _read(store, part.launches, _NO_LAUNCHES))


def write_tables(store: Store, record: Record) -> Part:
    """Store a record's two tables, and return their names."""
    return Part(record.run.run_id, write_table(store, record.points), write_table(store, record.launches))


def write_record(store: Store, record: Record) -> Record:
    """Store a record. Its run appears last, so that a reader never finds a run without its tables."""
    part = write_tables(store, record)
    run = replace(record.run, plan=part.plan, launches=part.launches)
    store.record_run(run)
    return replace(record, run=run)


def write_table(store: Store, frame: pd.DataFrame) -> str | None:
    """Store a table under a name that comes from its content, since run after run has the same. Return that name."""
    if frame.empty:
        return None
    table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
    plain = [pa.field(f.name, pa.string()) if pa.types.is_dictionary(f.type) else f for f in table.schema]
    content = pa.BufferOutputStream()
    pq.write_table(table.cast(pa.schema(plain)), content, use_dictionary=["role", "reading"], write_statistics=False)
    written = content.getvalue()
    name = hashlib.sha256(written).hexdigest()[:16]
    path = store.plans / f"{name}.parquet"
    if not path.exists() or path.stat().st_size != written.size:
        with store.writing(path) as temporary:
            temporary.write_bytes(written)
    return name


def read_table(store: Store, name: str | None) -> pd.DataFrame | None:
    """Return a table under plans/, or None if it is lost."""
    path = store.plans / f"{name}.parquet"
    try:
        return pq.ParquetFile(pa.BufferReader(path.read_bytes())).read().to_pandas()
    except FileNotFoundError:
        return None
    except (pa.ArrowException, OSError):
        store.warn_of_damage(path)
        return None


def _read(store: Store, name: str | None, empty: pd.DataFrame) -> pd.DataFrame:
    table = read_table(store, name) if name else None
    return empty.copy() if table is None else table
