"""Reads earlier runs' output by today's captures, so that the numbers which are compared mean the same."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from sweeper.config.sections import Capture
from sweeper.errors import counted
from sweeper.frames import holds_for, is_among
from sweeper.measure.mixed_output import could_mislead
from sweeper.measure.printed import matches_in_kept
from sweeper.model import Goal
from sweeper.profilers import PROFILERS
from sweeper.space.expression import Expression, names_behind
from sweeper.specs.passes import ReadingSpec
from sweeper.store import details
from sweeper.store.entries import settings_in
from sweeper.store.folder import Store
from sweeper.store.readings import is_captured
from sweeper.store.runs import Run

_OF_SAMPLE = ("kind", "name", "metric", "unit", "count", "mean", "min", "max", "text")


@dataclass(frozen=True)
class Recaptured:
    """Rows as today's captures read them."""

    rows: pd.DataFrame
    notes: Sequence[str] = ()
    unread: int = 0  # launches for which they give no number


def captures_behind(metric: str, goal: Goal, runs: Sequence[Run]) -> dict[str, Capture]:
    """Return the captures that a metric is made from, each as the latest of these runs to have it wrote it."""
    derive = {name: Expression.parse(text) for name, text in goal.derive.items()}
    names = names_behind({metric, metric.removeprefix("captured_"), metric.removeprefix("derived_")}, derive)
    written: dict[str, Any] = {}
    for run in runs:
        written |= {name: value for name, value in ((run.config or {}).get("capture") or {}).items() if name in names}
    return dict(ReadingSpec.from_settings({"capture": written}).capture)


def recaptured(rows: pd.DataFrame, captures: Mapping[str, Capture], stores: Collection[Store]) -> Recaptured:
    """Return the rows as these captures read them. A launch whose output they cannot read loses those metrics."""

    def is_read_otherwise(options: str) -> bool:
        then = ReadingSpec.from_settings({"capture": settings_in(options).get("capture")}).capture
        return any(name in then and then[name] != capture for name, capture in captures.items())

    if not captures:
        return Recaptured(rows)
    is_outdated = holds_for(rows["options"], is_read_otherwise) & is_among(rows["metric"], captures)
    if not is_outdated.any():
        return Recaptured(rows)
    is_outdated &= is_captured(rows)
    launches = rows[is_outdated].drop_duplicates([column for column in ("launch_id", "run") if column in rows])
    kept = pd.concat([details.read(store, "output", launches["launch_id"]) for store in stores])

    spec = ReadingSpec(capture=captures)
    profilers = dict(zip(launches["launch_id"], launches["profiler"], strict=True))
    samples = []
    for output in kept.drop_duplicates("launch_id").itertuples():
        profiler = PROFILERS.get(profilers[output.launch_id])
        if profiler and could_mislead(spec, profiler, output.text, output.left_out):
            continue
        matches = matches_in_kept(spec, output.text, output.left_out)
        if not matches:
            continue
        for sample in matches.read().samples(output.program):
            samples.append([output.launch_id, *(getattr(sample, column) for column in _OF_SAMPLE)])
    read = pd.DataFrame(samples, columns=["launch_id", *_OF_SAMPLE]).astype(
        dict.fromkeys(("count", "mean", "min", "max"), float)
    )
    read = (
        launches.drop(columns=list(_OF_SAMPLE)).astype({"launch_id": object}).merge(read.astype({"launch_id": object}))
    )
    text_columns = [column for column in rows if rows[column].dtype == "category"]
    joined = pd.concat(
        [part.astype(dict.fromkeys(text_columns, object)) for part in (rows[~is_outdated], read)], ignore_index=True
    )

    names = ", ".join(f"capture.{name}" for name in captures)
    earlier = counted(len(launches), "earlier launch", "earlier launches")
    note = f"{names} has changed, so the kept output of {earlier} was read by today's."
    unread = launches["launch_id"].nunique() - read["launch_id"].nunique()
    if unread:
        note += f" It gives no number for {unread:,} of them, which are left out."
    return Recaptured(joined.astype(dict.fromkeys(text_columns, "category")), [note], unread)
