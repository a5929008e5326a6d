"""A merge joins stores from other machines, shards or people. Each becomes a part that answers for its own points."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa

from sweeper.analysis.table.caveats import differences_in_words
from sweeper.editor.merged_parts import counts_the_same, merge_run, parts_to_join
from sweeper.editor.new_rows import NewRows, new_rows, rows_of
from sweeper.editor.store_lock import held, replacing
from sweeper.errors import SweeperError, counted
from sweeper.frames import is_among
from sweeper.store import copying, details, dropped_rows, results
from sweeper.store.counted_rows import Counted, open_current
from sweeper.store.entries import ENTRY_COLUMNS, Stored, is_timed
from sweeper.store.folder import Store
from sweeper.store.layout import Layout, column_of
from sweeper.store.record import write_tables
from sweeper.store.runs import Run, RunKind


def merge_stores(directories: Sequence[str | Path], out: str | Path) -> list[str]:
    """Merge some stores into another, which may be new. Return the lines that say what was done."""
    target = Store.at_out(out)
    sources = [source for source in map(Store.open, directories) if source.path.resolve() != target.path.resolve()]
    if not sources:
        raise SweeperError(f"Name the stores to merge into {target.shown}.")
    # Holding the target makes its folder, so what can be refused is refused first.
    if not target.runs:
        target.layout_for({})  # refuses a folder that holds something else
    _joined_layout(target, sources)  # refuses stores with different parameters
    with held(target):
        return _merge(target, sources)


def _joined_layout(target: Store, sources: Sequence[Store]) -> Layout:
    return Layout.joined({store.shown: store.layout for store in (target, *sources) if store.runs})


def _merge(target: Store, sources: Sequence[Store]) -> list[str]:
    layout = _joined_layout(target, sources)
    # What counts is read before the rows, so that a source which is still running lists no launch that is not copied.
    currents = [open_current(store, ENTRY_COLUMNS) for store in (target, *sources) if store.runs]
    drops = [replace(drop, rows=results.converted(drop.rows, layout)) for drop in dropped_rows.read(target)]
    target_rows = rows_of(target, layout)
    brought = new_rows(sources, layout, known_tables=[target_rows, *(drop.rows for drop in drops)])
    rows = pa.concat_tables([target_rows, *(new.rows for new in brought)])
    if not len(rows):
        raise SweeperError("These stores have no results to merge.")

    runs = _merged_runs(target, brought, dropped_ids={run.run_id for drop in drops for run in drop.runs})
    parts = parts_to_join(currents, runs.keys())
    lines = [str(new) for new in brought]
    if len(rows) == len(target_rows) and len(runs) == len(target.runs) and counts_the_same(currents[0], parts):
        return [*lines, f"{target.shown} has them all already."]

    layout = _with_usable_partitions(layout, rows)
    campaign_file = _latest_campaign_file([target, *sources])
    with replacing(target) as staged:
        results.write(staged, layout, rows)
        _write_records(staged, layout, runs, parts)
        for drop in drops:
            dropped_rows.write(staged, drop)
        for new in brought:
            _copy_other_files(new, staged, beside=target)
        if campaign_file:
            staged.write_text(staged.campaign_file, campaign_file.read_text(encoding="utf-8"))
    return [*lines, *_outcome_in_words(target, parts)]


def _merged_runs(target: Store, brought: Sequence[NewRows], dropped_ids: Collection[str]) -> dict[str, Run]:
    """Return the runs of the merged store, by run_id. A run that has gone on since an earlier merge is taken anew."""
    made_in_target = {run.run_id for run in target.runs if not run.merged}
    runs = {run.run_id: run for run in target.runs}
    for new in brought:
        ids_with_new_rows = set(new.rows["run_id"].unique().to_pylist())
        for run in new.source.runs:
            is_known = run.run_id in runs or run.run_id in dropped_ids
            if run.run_id in ids_with_new_rows or not is_known:
                runs[run.run_id] = replace(run, merged=run.run_id not in made_in_target)
    # In format 1, `merged` marks every run of a store that a merge has touched.
    return {run_id: replace(run, merged=True) if run.format == 1 else run for run_id, run in runs.items()}


def _with_usable_partitions(layout: Layout, rows: pa.Table) -> Layout:
    """Return the layout, but with no partitions if a source has brought a value that cannot name a folder."""
    values = {name: rows[column_of(name)].unique().to_pylist() for name in layout.parameters}
    if layout.refusal(values):
        return replace(layout, partition_by=())
    return layout


def _latest_campaign_file(stores: Sequence[Store]) -> Path | None:
    """Return the campaign.yaml of the store where a campaign was run last, if any has one."""
    file_of_run: dict[str, Path] = {}
    for store in stores:
        if store.latest_run and store.campaign_file.exists():
            file_of_run.setdefault(store.latest_run.run_id, store.campaign_file)
    return file_of_run[max(file_of_run)] if file_of_run else None


def _write_records(staged: Store, layout: Layout, runs: Mapping[str, Run], parts: Sequence[Counted]) -> None:
    """Write all the runs, and after them the merge's own."""
    for run in runs.values():
        staged.record_run(replace(run, layout=layout))
    if parts:
        tables = [write_tables(staged, part.frozen()) for part in parts]
        staged.record_run(merge_run(parts, tables, Store.run_id_after(max(runs)), layout))


def _copy_other_files(new: NewRows, staged: Store, beside: Store) -> None:
    details.copy(new.source, staged, beside)
    copying.copy_plans_and_nodes(new.source, staged, beside)
    copying.copy_logs(new.source, staged, new.launch_ids)
    copying.copy_commands(new.source, staged, beside)


def _outcome_in_words(target: Store, parts: Sequence[Counted]) -> list[str]:
    """Return what a merged store now has, and how its parts overlap and differ."""
    merged = open_current(target, ENTRY_COLUMNS)
    points = counted(merged.live_entries["point_id"].nunique(), "point")
    parts = [part for part in parts if part.record.run.kind is not RunKind.GATHERING]  # that has measured nothing
    lines = [f"{target.shown} has {points} from {counted(len(parts), 'part')}."]
    overlap = _count_overlapping_points(parts, merged.stored)
    if overlap:
        lines.append(
            f"Measured more than once on one device: {counted(overlap, 'point')}. `show` gives the latest run of each, "
            "and `history` gives them all."
        )
    return [*lines, *differences_in_words(merged)]


def _count_overlapping_points(parts: Sequence[Counted], merged: Stored) -> int:
    """Return how many points have been timed on the same device by several parts, each with a launch of its own."""
    if not parts:
        return 0
    series = ["point_id", "device", "pass_name"]
    first_repeats = []
    for part in parts:
        counted_ids = part.entries.loc[~part.entries["stale"] & ~part.is_borrowed, "launch_id"]
        # Only the merged store knows which hosts share a model, and so what each device is called.
        entries = merged.entries[is_among(merged.entries["launch_id"], counted_ids)]
        is_first_repeat = is_timed(entries) & (entries["repeat"] == 0) & ~entries["is_imported"]
        first_repeats.append(entries.loc[is_first_repeat, [*series, "launch_id"]].astype(object))
    launches = pd.concat(first_repeats).drop_duplicates()
    return int(launches.loc[launches.duplicated(series), "point_id"].nunique())
