"""A run's record has two tables: its points, and the stored launches that it counts. Both are kept under plans/."""

import hashlib
from dataclasses import dataclass, replace

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from sweeper.frames import Mask, is_among
from sweeper.model import TextEnum
from sweeper.store.folder import Store
from sweeper.store.runs import Part, Run

PARAMETER = "parameter:"  # starts the name of a column with a parameter's value, as the program got it
DERIVED = "derived:"  # starts the name of a column with a derived value, as JSON

_HASH_DIGITS_IN_NAME = 16
_NO_POINTS = pd.DataFrame({name: pd.Series([], dtype=str) for name in ("point_id", "role", "key")})
_NO_LAUNCHES = pd.DataFrame(
    {"launch_id": pd.Series([], dtype=str), "reading": pd.Series([], dtype=str), "stale": pd.Series([], dtype=bool)}
)


class PointRole(TextEnum):
    """A role says what a point is to a run. Its text is stored."""

    PLANNED = "planned"  # the run measures whatever it lacks
    SHARED = "shared"  # it is among the run's values, but another shard or a queued task measures it
    CARRIED = "carried"  # it is outside the run's values, and its stored results still hold
    STALE = "stale"  # it is outside the run's values, and they do not


@dataclass(frozen=True)
class Record:
    """A record is what one run has decided. Besides the launches that it lists, it counts those that the run makes."""

    run: Run
    points: pd.DataFrame  # point_id, role, the key of its spec, and its parameters and derived values
    launches: pd.DataFrame  # launch_id; `reading`, the options of a later reading or null for the first; `stale`

    def has_role(self, *roles: PointRole) -> Mask:
        """Return which of the points have one of some roles."""
        return is_among(self.points["role"], [role.value for role in roles])

    def point_ids(self, *roles: PointRole) -> pd.Series:
        """Return the ids of the points that have one of some roles."""
        return self.points.loc[self.has_role(*roles), "point_id"]


def no_points() -> pd.DataFrame:
    """Return an empty table of points."""
    return _NO_POINTS.copy()


def no_launches() -> pd.DataFrame:
    """Return an empty table of launches."""
    return _NO_LAUNCHES.copy()


def listing(entries: pd.DataFrame) -> pd.DataFrame:
    """Return entries as a record lists them. They need the column `stale`."""
    if entries.empty:
        return no_launches()
    launches = entries[["launch_id", "stale"]].assign(reading=entries["options"].where(entries["is_later"]))
    return launches[list(_NO_LAUNCHES)].reset_index(drop=True)


def read_record(store: Store, run: Run, part: Part | None = None) -> Record:
    """Return a run's record, or with `part` the state of it that a merge has kept. A table that is lost is empty."""
    table_names = run if part is None else part
    points = read_table(store, table_names.plan)
    launches = read_table(store, table_names.launches)
    return Record(
        run=run,
        points=no_points() if points is None else points,
        launches=no_launches() if launches is None else launches,
    )


def write_record(store: Store, record: Record) -> Record:
    """Store a record. Its run appears last, so that a reader never finds a run without its tables."""
    part = write_tables(store, record)
    run = replace(record.run, plan=part.plan, launches=part.launches)
    store.record_run(run)
    return replace(record, run=run)


def write_tables(store: Store, record: Record) -> Part:
    """Store a record's two tables, and return their names."""
    return Part(
        run_id=record.run.run_id,
        plan=write_table(store, record.points),
        launches=write_table(store, record.launches),
        host=record.run.host,
        budget=record.run.budget if record.run.host else None,
    )


def write_table(store: Store, frame: pd.DataFrame) -> str | None:
    """Store a table and return its name, or None if it is empty.

    The name comes from the content, since run after run has the same tables.
    """
    if frame.empty:
        return None
    content = _as_parquet(frame)
    name = hashlib.sha256(content).hexdigest()[:_HASH_DIGITS_IN_NAME]
    path = store.plans / f"{name}.parquet"
    is_there_whole = path.exists() and path.stat().st_size == content.size
    if not is_there_whole:
        with store.writing(path) as temporary:
            temporary.write_bytes(content)
    return name


def _as_parquet(frame: pd.DataFrame) -> pa.Buffer:
    """Return a table as bytes that do not depend on its index, or on the categories that its columns have."""
    table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
    fields = []
    for field in table.schema:
        fields.append(pa.field(field.name, pa.string()) if pa.types.is_dictionary(field.type) else field)
    content = pa.BufferOutputStream()
    pq.write_table(table.cast(pa.schema(fields)), content, use_dictionary=["role", "reading"], write_statistics=False)
    return content.getvalue()


def read_table(store: Store, name: str | None) -> pd.DataFrame | None:
    """Return a table under plans/, or None if it has no name or is lost."""
    if not name:
        return None
    path = store.plans / f"{name}.parquet"
    try:
        return pq.ParquetFile(pa.BufferReader(path.read_bytes())).read().to_pandas()
    except FileNotFoundError:
        return None
    except (pa.ArrowException, OSError):
        store.warn_of_damage(path)
        return None
