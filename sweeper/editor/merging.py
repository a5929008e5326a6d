"""Joins stores from other machines, shards or people."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sweeper import passes
from sweeper.editor.holding import held, replacement
from sweeper.errors import SweeperError, counted
from sweeper.model import IMPORTED
from sweeper.store import details, dropped, results
from sweeper.store.folder import Store
from sweeper.store.layout import Layout, column_of


def merge_stores(directories: Sequence[str | Path], out: str | Path) -> list[str]:
    """Returns what it did, in words."""
    target = Store(out)
    sources = [each for each in map(Store.open, directories) if each.path.resolve() != target.path.resolve()]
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
    from_before = dropped.read(target) if target.runs else []
    taken_out = [replace(each, rows=results.converted(each.rows, layout)) for each in from_before]
    runs, gone = {run.run_id: run for run in target.runs}, {run.run_id for each in taken_out for run in each.runs}
    parts, said = [_rows(target, layout)], []
    with_source: list[tuple[Store, list[str]]] = []
    for source in sources:
        known = pa.concat_tables([*parts, *(each.rows for each in taken_out)])
        rows = _rows(source, layout)
        _refuse_conflicts(known, rows, source)
        rows = rows.filter(pc.invert(pc.is_in(rows["launch_id"], known["launch_id"].combine_chunks())))
        parts.append(_with_later_repeats(rows, known))
        with_source.append((source, rows["launch_id"].unique().to_pylist()))
        used = set(rows["run_id"].unique().to_pylist())
        runs |= {
            run.run_id: run
            for run in source.runs
            if run.run_id in used or (run.goal and run.run_id not in {*gone, *runs})
        }
        said.append(f"{source.shown}: {counted(len(with_source[-1][1]), 'new launch', 'new launches')}.")
    if not len(rows := pa.concat_tables(parts)):
        raise SweeperError("These stores have no results to merge.")
    if len(rows) == len(parts[0]):
        return [*said, f"{target.shown} has them all already."]
    if layout.refusal({name: rows[column_of(name)].unique().to_pylist() for name in layout.parameters}):
        layout = replace(layout, partition_by=())
    latest = max((store for store in (target, *sources) if store.latest_run), key=_last_run, default=target)
    with replacement(target) as staged:
        results.write(staged, layout, rows)
        for run in runs.values():
            staged.record_run(replace(run, layout=layout, merged=True))
        for each in taken_out:
            dropped.write(staged, each)
        for source, launches in with_source:
            details.copy(source, staged, launches)
            source.copy_records(staged, target, launches)
        if latest.campaign_file.exists():
            staged.write_text(staged.campaign_file, latest.campaign_file.read_text(encoding="utf-8"))
    points = counted(len(rows["point_id"].unique()), "point")
    return [*said, f"{target.shown} has {points} from {counted(len(runs), 'run')}.", *_overlap(parts)]


def _last_run(store: Store) -> str:
    return store.latest_run.run_id if store.latest_run else ""


def _refuse_conflicts(known: pa.Table, rows: pa.Table, source: Store) -> None:
    """A launch that two stores have must be the same in both. A log that each imported may differ in its repeat."""
    same = ["launch_id", "point_id", "revision", "status", "kind", "name", "metric", "count", "mean"]

    def shared(table: pa.Table, other: pa.Table) -> pd.DataFrame:
        chosen = pc.is_in(table["launch_id"], other["launch_id"].combine_chunks())
        return table.select(same).filter(chosen).to_pandas().drop_duplicates()

    for launch in pd.concat([shared(known, rows), shared(rows, known)]).drop_duplicates(keep=False)["launch_id"][:1]:
        raise SweeperError(
            f"The launch {launch} has other parameters or results in {source.shown} than in the stores before it. One "
            "was edited after it was copied. Edit the other alike, or keep them apart."
        )


def _with_later_repeats(rows: pa.Table, known: pa.Table) -> pa.Table:
    """Each store numbers its imported logs of a point from 0."""
    keys = ["point_id", "revision", "profiler", "pass_name"]
    before = known.select([*keys, "repeat"]).filter(pc.equal(known["revision"], IMPORTED)).to_pandas()
    taken = rows.select(keys).to_pandas().merge(before.groupby(keys, as_index=False).max(), how="left")["repeat"] + 1
    repeats = pc.add(rows["repeat"], pa.array(taken.fillna(0).astype("int64")))
    return rows.set_column(rows.schema.get_field_index("repeat"), "repeat", repeats)


def _overlap(parts: Sequence[pa.Table]) -> list[str]:
    def measured(rows: pa.Table) -> pd.DataFrame:
        frame = rows.select(["point_id", "device", "pass_name", "revision"]).to_pandas()
        is_live = frame["pass_name"].isin(passes.names(lambda kind: kind.is_timed)) & (frame["revision"] != IMPORTED)
        return frame.loc[is_live, ["point_id", "device"]].drop_duplicates()

    places = pd.concat(map(measured, parts))
    if not (count := places.loc[places.duplicated(), "point_id"].nunique()):
        return []
    return [
        f"Measured more than once on one device: {counted(count, 'point')}. `show` gives the latest run of each, and "
        "`history` gives them all."
    ]
