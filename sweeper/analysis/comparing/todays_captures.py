"""Reads earlier runs' output by today's captures, so that the numbers which are compared mean the same."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from sweeper.analysis.table.evaluation import formulas_of
from sweeper.analysis.table.headings import without_prefix
from sweeper.config.sections import Capture
from sweeper.errors import counted
from sweeper.frames import holds_for, is_among
from sweeper.measure.mixed_output import could_mislead
from sweeper.measure.printed_values import matches_in_kept
from sweeper.model import Goal, RowKind, Sample
from sweeper.profilers import readers
from sweeper.space.expression import names_behind
from sweeper.specs.passes import ReadingSpec
from sweeper.store import details
from sweeper.store.entries import settings_in
from sweeper.store.folder import Store
from sweeper.store.readings import is_captured
from sweeper.store.runs import Run

VISIT_COLUMN = "visit"  # in the rows of a history, it says which visit each belongs to
_NUMERIC_COLUMNS = ("count", "mean", "min", "max")
_SAMPLE_COLUMNS = ("kind", "name", "shape", "metric", "unit", *_NUMERIC_COLUMNS, "text")  # the others are the launch's


@dataclass(frozen=True)
class Recaptured:
    """These are long rows as today's captures read them, with what the user should be told of that."""

    rows: pd.DataFrame
    notes: Sequence[str] = ()
    unread: int = 0  # the number of launches in whose output today's captures find nothing


def captures_behind(metric: str, goal: Goal, runs: Sequence[Run]) -> dict[str, Capture]:
    """Return the captures that a metric is made from, each as written by the latest of these runs that has it."""
    formulas = formulas_of(goal)
    # A metric's column has a prefix if its name was taken.
    possible_names = {metric, without_prefix(metric)}
    needed = names_behind(possible_names, formulas)

    written: dict[str, Any] = {}
    for run in runs:
        if run.config and run.config.get("capture"):
            written |= {name: capture for name, capture in run.config["capture"].items() if name in needed}
    return dict(ReadingSpec.from_settings({"capture": written}).capture)


def recaptured(rows: pd.DataFrame, captures: Mapping[str, Capture], stores: Collection[Store]) -> Recaptured:
    """Return the rows as these captures read them. A launch whose output they cannot read loses those metrics."""
    if not captures:
        return Recaptured(rows)
    is_outdated = holds_for(rows["options"], lambda options: _has_other_captures(options, captures))
    is_outdated &= is_among(rows["metric"], captures)
    if not is_outdated.any():
        return Recaptured(rows)
    is_outdated &= is_captured(rows) & (rows["kind"] != RowKind.RECORD).to_numpy()

    launches = _one_row_of_each_launch(rows[is_outdated])
    new_rows = rows_with_samples(launches, _read_kept_output(launches, ReadingSpec(capture=captures), stores))
    unread = launches["launch_id"].nunique() - new_rows["launch_id"].nunique()
    return Recaptured(
        rows=with_new_rows(rows[~is_outdated], new_rows),
        notes=[_describe_rereading(captures, len(launches), unread)],
        unread=unread,
    )


def _one_row_of_each_launch(rows: pd.DataFrame) -> pd.DataFrame:
    """Return one row of each launch. In a history, a launch appears once for each run that counts it."""
    return rows.drop_duplicates(["launch_id", VISIT_COLUMN] if VISIT_COLUMN in rows else ["launch_id"])


def rows_with_samples(rows: pd.DataFrame, samples_by_launch: Mapping[str, Sequence[Sample]]) -> pd.DataFrame:
    """Return a long row for each sample, with all else as in some rows of its launch."""
    values = [
        [launch_id, *(getattr(sample, column) for column in _SAMPLE_COLUMNS)]
        for launch_id, samples in samples_by_launch.items()
        for sample in samples
    ]
    samples = pd.DataFrame(values, columns=["launch_id", *_SAMPLE_COLUMNS])
    samples = samples.astype({"launch_id": object, **dict.fromkeys(_NUMERIC_COLUMNS, float)})
    launches = _one_row_of_each_launch(rows).drop(columns=list(_SAMPLE_COLUMNS))
    return launches.astype({"launch_id": object}).merge(samples)


def _has_other_captures(options: str, captures: Mapping[str, Capture]) -> bool:
    """Return whether a row with these options was read by another version of any of these captures."""
    used = ReadingSpec.from_settings({"capture": settings_in(options).get("capture")}).capture
    return any(name in used and used[name] != capture for name, capture in captures.items())


def _read_kept_output(launches: pd.DataFrame, spec: ReadingSpec, stores: Collection[Store]) -> dict[str, list[Sample]]:
    """Return what the spec's captures find in the kept output of each of these launches."""
    outputs = pd.concat([details.read(store, "output", launches["launch_id"]) for store in stores])
    profiler_by_launch = dict(zip(launches["launch_id"], launches["profiler"], strict=True))
    samples = {}
    for output in outputs.drop_duplicates("launch_id").itertuples():
        profiler = readers().get(profiler_by_launch[output.launch_id])
        if profiler and could_mislead(spec, profiler, output.text, output.left_out):
            continue
        matches = matches_in_kept(spec, output.text, output.left_out)
        if matches:
            samples[output.launch_id] = matches.read().samples(output.program)
    return samples


def with_new_rows(rows: pd.DataFrame, new_rows: pd.DataFrame) -> pd.DataFrame:
    """Return two frames of long rows as one, which is categorical in the same columns as the first."""
    text_columns = [column for column in rows if rows[column].dtype == "category"]
    as_objects = dict.fromkeys(text_columns, object)
    joined = pd.concat([rows.astype(as_objects), new_rows.astype(as_objects)], ignore_index=True)
    return joined.astype(dict.fromkeys(text_columns, "category"))


def _describe_rereading(captures: Collection[str], launch_count: int, unread: int) -> str:
    keys = ", ".join(f"capture.{name}" for name in captures)
    launches = counted(launch_count, "earlier launch", "earlier launches")
    note = f"{keys} has changed, so the kept output of {launches} was read by today's."
    if unread:
        note += f" It gives no number for {unread:,} of them, which are left out."
    return note
