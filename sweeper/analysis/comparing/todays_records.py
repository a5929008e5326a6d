"""Reads earlier runs' tables by today's `records`, so that the same keys and fields are compared."""

from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from sweeper.analysis.comparing.todays_captures import Recaptured, rows_with_samples, with_new_rows
from sweeper.errors import counted
from sweeper.frames import holds_for, is_among
from sweeper.measure import printed_records
from sweeper.measure.records_source import kept_source
from sweeper.model import IMPORTED, Pass, RowKind, Sample, Status
from sweeper.records.tables import Unreadable
from sweeper.specs.passes import ReadingSpec
from sweeper.store import details
from sweeper.store.counted_rows import Current
from sweeper.store.details import SideTable
from sweeper.store.entries import settings_in
from sweeper.store.folder import Store
from sweeper.store.readings import is_captured


def with_todays_records(rows: pd.DataFrame, today: Current, stores: Collection[Store]) -> Recaptured:
    """Return the rows as today's `records` reads them. A launch whose table it cannot read loses its records."""
    todays_pass = _pass_with_records(today)
    if not todays_pass:
        return Recaptured(rows)
    settings = settings_in(todays_pass.options)
    is_record = (rows["kind"] == RowKind.RECORD).to_numpy()
    has_other_section = holds_for(rows["options"], lambda text: _differs(text, settings, "records"))
    has_other_names = holds_for(rows["options"], lambda text: _differs(text, settings, "returned"))
    is_readable = (is_record | (rows["pass_name"] == todays_pass.name)) & (rows["status"] == Status.OK)
    is_outdated = (has_other_section | has_other_names) & is_readable & (rows["options"] != IMPORTED)
    if not is_outdated.any():
        return Recaptured(rows)

    launch_ids = rows.loc[is_outdated, "launch_id"].unique().tolist()
    samples = _read_kept_sources(launch_ids, ReadingSpec.from_settings(settings), stores)
    new_rows = rows_with_samples(rows[is_outdated], samples)
    # What was then a capture may now be a field.
    is_replaced_capture = is_among(rows["launch_id"], list(samples)) & is_among(rows["metric"], new_rows["metric"])
    is_replaced = is_outdated & (is_record | (is_replaced_capture & is_captured(rows)))

    changed_ids = set(rows.loc[is_outdated & has_other_section, "launch_id"])
    unread = len(changed_ids - samples.keys())
    notes = [_describe_rereading(len(changed_ids), unread)] if changed_ids else []
    return Recaptured(rows=with_new_rows(rows[~is_replaced], new_rows), notes=notes, unread=unread)


def _pass_with_records(current: Current) -> Pass | None:
    """Return the pass that a run's records are stored from, or None if its campaign has no `records`."""
    for part in reversed(current.parts):
        for pass_ in part.record.run.passes:
            settings = settings_in(pass_.options)
            if settings.get("records") and settings.get("keeps_numbers"):
                return pass_
    return None


def _differs(options: str, settings: Mapping[str, Any], name: str) -> bool:
    return bool(settings_in(options).get(name) != settings.get(name))


def _read_kept_sources(launch_ids: list[str], spec: ReadingSpec, stores: Collection[Store]) -> dict[str, list[Sample]]:
    """Return the samples of each launch whose records can be read."""
    samples = {}
    for store in stores:
        kept = details.row_by_launch(store, SideTable.RECORDS, launch_ids)
        for launch_id, output in details.row_by_launch(store, SideTable.OUTPUT, launch_ids).items():
            source = kept_source(kept.get(launch_id), output)
            if not source:
                continue
            try:
                records = printed_records.records_in(source, spec)
            except Unreadable:
                continue
            samples[launch_id] = printed_records.samples_of(records, output["program"])
    return samples


def _describe_rereading(launch_count: int, unread: int) -> str:
    launches = counted(launch_count, "earlier launch", "earlier launches")
    note = f"records has changed, so what was kept of {launches} was read by today's."
    if unread:
        note += f" It finds no records for {unread:,} of them, which are left out."
    return note
