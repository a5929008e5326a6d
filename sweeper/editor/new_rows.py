"""What each source brings to a merge is worked out here: the rows that the stores before it lack."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sweeper.errors import SweeperError, counted
from sweeper.model import IMPORTED
from sweeper.store import results
from sweeper.store.folder import Store
from sweeper.store.layout import Layout
from sweeper.store.parquet import entry_ids

# Two copies of a launch must agree in these. A log that two stores have each imported may differ in its repeat.
_COMPARED_COLUMNS = ["launch_id", "point_id", "revision", "status", "kind", "name", "metric", "count", "mean"]


@dataclass(frozen=True)
class NewRows:
    """These are the rows of a source that the stores before it lack."""

    source: Store
    rows: pa.Table

    @property
    def launch_ids(self) -> list[str]:
        return list(self.rows["launch_id"].unique().to_pylist())

    def __str__(self) -> str:
        return f"{self.source.shown}: {counted(len(self.launch_ids), 'new launch', 'new launches')}."


def rows_of(store: Store, layout: Layout) -> pa.Table:
    """Return a store's rows in the layout of the merged store. It may not have been made yet."""
    if not store.runs:
        return layout.schema.empty_table()
    return results.converted(results.read_table(store), layout)


def new_rows(sources: Sequence[Store], layout: Layout, known_tables: Sequence[pa.Table]) -> list[NewRows]:
    """Return what each source adds to the known rows, and to those of the sources before it."""
    known = pa.concat_tables(known_tables)
    brought = []
    for source in sources:
        rows = rows_of(source, layout)
        _refuse_conflicts(known, rows, source)
        unknown = rows.filter(pc.invert(_is_also_in(rows, known)))
        renumbered = _with_later_repeats(unknown, known)
        brought.append(NewRows(source, renumbered))
        known = pa.concat_tables([known, renumbered])
    return brought


def _is_also_in(rows: pa.Table, other: pa.Table) -> pa.ChunkedArray:
    """Return which rows are of an entry that another table has too."""
    return pc.is_in(entry_ids(rows), entry_ids(other).combine_chunks())


def _refuse_conflicts(known: pa.Table, rows: pa.Table, source: Store) -> None:
    """Refuse a source that has one of the known launches with other results, or at another point."""
    both_copies = pd.concat([_shared_rows(known, rows), _shared_rows(rows, known)])
    with_other_results = both_copies.drop_duplicates(keep=False)["launch_id"]
    points = pa.concat_tables([known, rows]).group_by(["launch_id", "point_id"]).aggregate([]).to_pandas()
    at_other_points = points.loc[points["launch_id"].duplicated(), "launch_id"]
    conflicts = [*with_other_results, *at_other_points]
    if conflicts:
        raise SweeperError(
            f"The launch {conflicts[0]} has other parameters or results in {source.shown} than in the stores before "
            "it. One was edited after it was copied. Edit the other alike, or keep them apart."
        )


def _shared_rows(rows: pa.Table, other: pa.Table) -> pd.DataFrame:
    return rows.select(_COMPARED_COLUMNS).filter(_is_also_in(rows, other)).to_pandas().drop_duplicates()


def _with_later_repeats(rows: pa.Table, known: pa.Table) -> pa.Table:
    """Return the rows with their imported logs numbered after the known ones. Each store numbers its own from 0."""
    keys = ["point_id", "revision", "profiler", "pass_name"]
    known_imports = known.select([*keys, "repeat"]).filter(pc.equal(known["revision"], IMPORTED)).to_pandas()
    last_repeats = known_imports.groupby(keys, as_index=False).max()
    last_known_repeat = rows.select(keys).to_pandas().merge(last_repeats, how="left")["repeat"]
    repeats_taken = (last_known_repeat + 1).fillna(0).astype("int64")
    repeats = pc.add(rows["repeat"], pa.array(repeats_taken))
    return rows.set_column(rows.schema.get_field_index("repeat"), "repeat", repeats)
