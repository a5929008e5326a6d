"""Joins stores from other machines, shards or people. Each becomes a part that answers for its own points."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sweeper.analysis.caveats import differences_in_words
from sweeper.editor.holding import held, replacement
from sweeper.editor.parts import counts_the_same, merge_record, parts_to_join
from sweeper.errors import SweeperError, counted
from sweeper.model import IMPORTED
from sweeper.store import details, dropped, results
from sweeper.store.current import Counted, open_current
from sweeper.store.entries import ENTRY_COLUMNS, is_timed
from sweeper.store.folder import Store
from sweeper.store.layout import Layout, column_of
from sweeper.store.parquet import entry_ids
from sweeper.store.record import write_tables
from sweeper.store.runs import Run


@dataclass(frozen=True)
class _Brought:
    """The rows of a source that the stores before it lack."""

    source: Store
    rows: pa.Table

    @property
    def launch_ids(self) -> list[str]:
        return list(self.rows["launch_id"].unique().to_pylist())

    def __str__(self) -> str:
        return f"{self.source.shown}: {counted(len(self.launch_ids), 'new launch', 'new launches')}."


def merge_stores(directories: Sequence[str | Path], out: str | Path) -> list[str]:
    """Return what was done, in words."""
    target = Store.at_out(out)
    sources = [source for source in map(Store.open, directories) if source.path.resolve() != target.path.resolve()]
    if not sources:
        raise SweeperError(f"Name the stores to merge into {target.shown}.")
    if not target.runs:
        target.layout_for({})  # refuses a folder that holds something else
    _layout(target, sources)
    with held(target):
        return _merge(target, sources, _layout(target, sources))


def _layout(target: Store, sources: Sequence[Store]) -> Layout:
    return Layout.joined({store.shown: store.layout for store in (target, *sources) if store.runs})


def _rows(store: Store, layout: Layout) -> pa.Table:
    return results.converted(results.read_table(store), layout) if store.runs else layout.schema.empty_table()


def _merge(target: Store, sources: Sequence[Store], layout: Layout) -> list[str]:
    # What counts is read before the rows, so that a source which is still running lists no launch that is not copied.
    currents = [open_current(store, ENTRY_COLUMNS) for store in (target, *sources) if store.runs]
    drops = [replace(drop, rows=results.converted(drop.rows, layout)) for drop in dropped.read(target)]
    own_rows = _rows(target, layout)
    brought = _new_rows(sources, layout, [own_rows, *(drop.rows for drop in drops)])
    rows = pa.concat_tables([own_rows, *(new.rows for new in brought)])
    if not len(rows):
        raise SweeperError("These stores have no results to merge.")

    runs = _runs(target, brought, dropped_ids={run.run_id for drop in drops for run in drop.runs})
    parts = parts_to_join(currents, runs.keys())
    if len(rows) == len(own_rows) and len(runs) == len(target.runs) and counts_the_same(currents[0], parts):
        return [*map(str, brought), f"{target.shown} has them all already."]
    if layout.refusal({name: rows[column_of(name)].unique().to_pylist() for name in layout.parameters}):
        layout = replace(layout, partition_by=())

    with_campaign = [store for store in (target, *sources) if store.latest_run and store.campaign_file.exists()]
    with replacement(target) as staged:
        results.write(staged, layout, rows)
        for run in runs.values():
            staged.record_run(replace(run, layout=layout))
        if parts:
            tables = [write_tables(staged, part.frozen()) for part in parts]
            staged.record_run(merge_record(parts, tables, Store.run_id_after(max(runs)), layout))
        for drop in drops:
            dropped.write(staged, drop)
        for new in brought:
            details.copy(new.source, staged, beside=target)
            new.source.copy_records(staged, target, new.launch_ids)
            new.source.copy_commands(staged, lambda command: command, beside=target)
        if with_campaign:
            latest = max(with_campaign, key=lambda store: store.latest_run.run_id if store.latest_run else "")
            staged.write_text(staged.campaign_file, latest.campaign_file.read_text(encoding="utf-8"))

    merged = open_current(target, ENTRY_COLUMNS)
    points = counted(merged.live_entries["point_id"].nunique(), "point")
    summary = f"{target.shown} has {points} from {counted(len(parts), 'part')}."
    return [*map(str, brought), summary, *_overlap_in_words(parts), *differences_in_words(merged)]


def _new_rows(sources: Sequence[Store], layout: Layout, known_tables: Sequence[pa.Table]) -> list[_Brought]:
    brought: list[_Brought] = []
    for source in sources:
        known = pa.concat_tables([*known_tables, *(new.rows for new in brought)])
        rows = _rows(source, layout)
        _refuse_conflicts(known, rows, source)
        rows = rows.filter(pc.invert(_is_also_in(rows, known)))
        brought.append(_Brought(source, _with_later_repeats(rows, known)))
    return brought


def _is_also_in(rows: pa.Table, other: pa.Table) -> pa.ChunkedArray:
    return pc.is_in(entry_ids(rows), entry_ids(other).combine_chunks())


def _runs(target: Store, brought: Sequence[_Brought], dropped_ids: Collection[str]) -> dict[str, Run]:
    """Return the runs of the merged store, by run_id. A run that has gone on since an earlier merge is taken anew."""
    own_ids = {run.run_id for run in target.runs if not run.merged}
    runs = {run.run_id: run for run in target.runs}
    for new in brought:
        with_new_rows = set(new.rows["run_id"].unique().to_pylist())
        for run in new.source.runs:
            if run.run_id in with_new_rows or not (run.run_id in runs or run.run_id in dropped_ids):
                runs[run.run_id] = replace(run, merged=run.run_id not in own_ids)
    return {run_id: replace(run, merged=True) if run.format == 1 else run for run_id, run in runs.items()}


def _refuse_conflicts(known: pa.Table, rows: pa.Table, source: Store) -> None:
    """Refuse a launch that differs between two stores. A log that each imported may differ in its repeat."""
    same = ["launch_id", "point_id", "revision", "status", "kind", "name", "metric", "count", "mean"]

    def shared(table: pa.Table, other: pa.Table) -> pd.DataFrame:
        return table.select(same).filter(_is_also_in(table, other)).to_pandas().drop_duplicates()

    differing = pd.concat([shared(known, rows), shared(rows, known)]).drop_duplicates(keep=False)
    points = pa.concat_tables([known, rows]).group_by(["launch_id", "point_id"]).aggregate([]).to_pandas()
    conflicts = [*differing["launch_id"], *points.loc[points["launch_id"].duplicated(), "launch_id"]]
    if conflicts:
        raise SweeperError(
            f"The launch {conflicts[0]} has other parameters or results in {source.shown} than in the stores before "
            "it. One was edited after it was copied. Edit the other alike, or keep them apart."
        )


def _with_later_repeats(rows: pa.Table, known: pa.Table) -> pa.Table:
    """Return the rows with their imported logs numbered after the known ones. Each store numbers its own from 0."""
    keys = ["point_id", "revision", "profiler", "pass_name"]
    before = known.select([*keys, "repeat"]).filter(pc.equal(known["revision"], IMPORTED)).to_pandas()
    taken = rows.select(keys).to_pandas().merge(before.groupby(keys, as_index=False).max(), how="left")["repeat"] + 1
    repeats = pc.add(rows["repeat"], pa.array(taken.fillna(0).astype("int64")))
    return rows.set_column(rows.schema.get_field_index("repeat"), "repeat", repeats)


def _overlap_in_words(parts: Sequence[Counted]) -> list[str]:
    firsts = []
    for part in parts:
        entries = part.entries
        is_first = is_timed(entries) & (entries["repeat"] == 0) & ~entries["stale"] & ~entries["is_imported"]
        firsts.append(entries.loc[is_first, ["point_id", "device", "pass_name", "launch_id"]].astype(object))
    launches = pd.concat(firsts).drop_duplicates() if firsts else pd.DataFrame()
    if launches.empty:
        return []
    count = launches.loc[launches.duplicated(["point_id", "device", "pass_name"]), "point_id"].nunique()
    if not count:
        return []
    return [
        f"Measured more than once on one device: {counted(count, 'point')}. `show` gives the latest run of each, and "
        "`history` gives them all."
    ]
