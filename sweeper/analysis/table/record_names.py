"""Settles the names of records' fields and keys where a parameter, a derived value or a capture has them already."""

from collections.abc import Sequence

import pandas as pd

from sweeper.analysis.table.captured_metrics import marked
from sweeper.model import Goal, RowKind
from sweeper.records.headings import PRINTED
from sweeper.store.frame_columns import parameter_column


def key_name(name: str, parameters: Sequence[str]) -> str:
    """Return what a stored key is called. An earlier campaign's key may be one of today's parameters."""
    return PRINTED + name if name in parameters else name


def without_clashing_fields(rows: pd.DataFrame, parameters: Sequence[str], goal: Goal) -> pd.DataFrame:
    """Return the long rows without the fields that only repeat a parameter, and with other clashing fields renamed."""
    is_record = rows["kind"] == RowKind.RECORD
    fields = set(rows.loc[is_record, "metric"].dropna().unique())
    values_of_point = {*parameters, *goal.derive}.difference(goal.derived_metrics)

    is_renamed = is_record & rows["metric"].isin([marked(name) for name in values_of_point])
    is_capture = (rows["kind"] == RowKind.PROCESS) & rows["metric"].isin(fields)
    if is_capture.any():
        cells = pd.MultiIndex.from_frame(rows[["measurement", "metric"]])
        is_renamed |= is_record & cells.isin(cells[is_capture])
    if not is_renamed.any():
        return rows

    is_echo = pd.Series(False, rows.index)
    for name in parameters:
        is_of_field = is_record & (rows["metric"] == marked(name))
        if is_of_field.any() and _repeats_parameter(rows[is_of_field], name):
            is_echo |= is_of_field

    metric = rows["metric"].astype(object)
    metric[is_renamed] = [marked(PRINTED + name.removeprefix(marked(""))) for name in metric[is_renamed]]
    return rows.assign(
        metric=metric.mask(is_echo).astype("category"), mean=rows["mean"].mask(is_echo), text=rows["text"].mask(is_echo)
    )


def _repeats_parameter(field_rows: pd.DataFrame, name: str) -> bool:
    given = field_rows[parameter_column(name)].astype(object)
    is_same_number = pd.to_numeric(given, errors="coerce") == field_rows["mean"]
    return bool((is_same_number | (given == field_rows["text"].astype(object))).all())
