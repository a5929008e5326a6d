"""Makes each record of a program's own table a point of its own, whose keys are further parameters.

Such a point also has all that holds for its launches as a whole: their verdicts, flags, captures and wall time. It has
no kernels, since nothing says which calls belong to which record. They stay with a point that has no keys.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sweeper.analysis.table.captured_metrics import marked
from sweeper.analysis.table.evaluation import formulas_of
from sweeper.analysis.table.parameter_columns import with_one_type
from sweeper.analysis.table.record_names import key_name, without_clashing_fields
from sweeper.frames import group_numbers, is_among
from sweeper.model import Flag, Goal, RowKind
from sweeper.records import keys
from sweeper.space.expression import names_behind
from sweeper.store.counted_rows import has_flag
from sweeper.store.frame_columns import parameter_column

NO_RECORD = ""  # the record of a point that stands for whole launches

_VERDICT_COLUMNS = ["measurement", "launch_id", "status", "message", "flags"]


@dataclass(frozen=True)
class RecordPoints:
    """These are a table's measurements and long rows, once each record is a measurement."""

    points: pd.DataFrame  # with `record`, `may_win` and a parameter's column for each key
    rows: pd.DataFrame
    keys: list[str]


def with_record_points(points: pd.DataFrame, rows: pd.DataFrame, parameters: Sequence[str], goal: Goal) -> RecordPoints:
    """Return the measurements and their long rows, numbered anew if any launch has records with keys."""
    is_record = rows["kind"] == RowKind.RECORD
    if is_record.any():
        rows = without_clashing_fields(rows, parameters, goal)
        rows = _as_of_process(rows, (rows["kind"] == RowKind.RECORD) & (rows["shape"] == keys.NO_KEYS))
        is_record = rows["kind"] == RowKind.RECORD

    # A key that the goal names gets its column even if every launch has failed.
    named_keys = [name for name in (*goal.per, *goal.baseline) if name not in parameters]
    keys_by_shape = _keys_by_shape(rows.loc[is_record, "shape"], parameters, named_keys)
    key_names = list(keys_by_shape)
    key_columns = keys_by_shape.rename(columns=parameter_column)
    whole = points.assign(record=NO_RECORD, may_win=True, **dict.fromkeys(key_columns, np.nan))
    if not is_record.any():
        return RecordPoints(whole, rows, key_names)

    own_rows = rows[is_record]
    records, record_number = _records_among(own_rows)
    ranks_records = _are_objectives_of_records(own_rows, key_names, goal)
    kept = _points_beside_records(whole, records, rows, goal, ranks_records=ranks_records)
    of_records = whole.iloc[records["measurement"]].assign(record=records["record"].to_numpy(), may_win=ranks_records)

    # The points that stand for whole launches come first, and then the records.
    new_points = pd.concat([kept, of_records], ignore_index=True)
    shape_by_point = [*[None] * len(kept), *records["shape"]]
    for column, values in key_columns.reindex(shape_by_point).reset_index(drop=True).items():
        new_points[column] = with_one_type(values)

    new_number = pd.Series(range(len(kept)), kept.index)
    of_kept = rows[~is_record & rows["measurement"].isin(kept.index)]
    inherited = _inherited_rows(rows).merge(records[["measurement", "number"]], on="measurement")
    pieces = [
        of_kept.assign(measurement=of_kept["measurement"].map(new_number).astype("int64")),
        own_rows.assign(measurement=record_number + len(kept)),
        inherited.drop(columns="number").assign(measurement=inherited["number"] + len(kept)),
    ]
    new_rows = pd.concat([piece.astype({"metric": inherited["metric"].dtype}) for piece in pieces], ignore_index=True)
    new_rows = _as_of_process(new_rows, new_rows["kind"] == RowKind.RECORD)
    return RecordPoints(new_points.assign(measurement=new_points.index), new_rows, key_names)


def _records_among(record_rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    """Return a row for each record of each measurement, in the order of its `number`, and that number by long row."""
    identity_by_shape = {shape: keys.identity(shape) for shape in record_rows["shape"].unique()}
    rows = record_rows[["measurement", "shape"]].assign(
        record=record_rows["shape"].astype(object).map(identity_by_shape)
    )
    number = group_numbers(rows, ["measurement", "record"])
    records = rows[~number.duplicated()].assign(number=number)
    return records.sort_values("number").reset_index(drop=True), number


def _points_beside_records(
    whole: pd.DataFrame, records: pd.DataFrame, rows: pd.DataFrame, goal: Goal, *, ranks_records: bool
) -> pd.DataFrame:
    """Return the measurements that stay points, since they have no records, or have kernels or the objective."""
    has_records = whole.index.isin(records["measurement"])
    # Without a word from the campaign, the wall time of a program that times itself is not what the user is after.
    ranks_launches = not ranks_records and goal.objective != "duration"
    is_kept = ~has_records | whole.index.isin(_with_more_than_a_process(rows)) | ranks_launches
    return whole.assign(may_win=~has_records | (not ranks_records))[is_kept]


def _as_of_process(rows: pd.DataFrame, is_chosen: pd.Series) -> pd.DataFrame:
    """Return the rows with some made rows of their process, so that their values are treated as captures are."""
    kind = _with_category(rows["kind"], RowKind.PROCESS.value)
    return rows.assign(kind=kind.mask(is_chosen, RowKind.PROCESS.value), shape=rows["shape"].mask(is_chosen))


def _with_category(column: pd.Series, value: str) -> pd.Series:
    column = column.astype("category")
    return column if value in column.cat.categories else column.cat.add_categories(value)


def _keys_by_shape(shapes: pd.Series, parameters: Sequence[str], named_keys: Sequence[str]) -> pd.DataFrame:
    """Return a column for each key, with a row for each of the texts that the store has keys in."""
    keys_by_shape = {
        shape: {key_name(name, parameters): value for name, value in keys.from_stored(shape).items()}
        for shape in shapes.unique()
    }
    names = dict.fromkeys([*(name for of_shape in keys_by_shape.values() for name in of_shape), *named_keys])
    columns = {name: [of_shape.get(name) for of_shape in keys_by_shape.values()] for name in names}
    return pd.DataFrame(columns, index=list(keys_by_shape), dtype=object)


def _are_objectives_of_records(record_rows: pd.DataFrame, key_names: Sequence[str], goal: Goal) -> bool:
    """Return whether an objective differs from record to record. If none does, a launch's records are no rivals."""
    formulas = formulas_of(goal)
    needed = names_behind(goal.objectives, formulas)
    is_live = ~has_flag(record_rows, Flag.STALE)
    has_needed_field = is_live & is_among(record_rows["metric"], [marked(name) for name in needed])
    return bool(has_needed_field.any()) or not needed.isdisjoint(key_names)


def _with_more_than_a_process(rows: pd.DataFrame) -> pd.Series:
    """Return the measurements that have kernels, printed lines or anything else with a row of its own."""
    return rows.loc[~is_among(rows["kind"], [RowKind.PROCESS, RowKind.RECORD]), "measurement"]


def _inherited_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that each record of a measurement gets too: those of its process, and one for each verdict."""
    is_of_process = rows["kind"] == RowKind.PROCESS
    is_first_with_verdict = ~group_numbers(rows, _VERDICT_COLUMNS).duplicated()
    rows = rows[is_of_process | is_first_with_verdict]
    has_no_value = ~is_of_process[rows.index]

    metric = _with_category(rows["metric"], "wall_time")
    metric = metric.mask(metric == "duration", "wall_time")  # which is not the duration of any one record
    rows = rows.assign(
        metric=metric.mask(has_no_value), mean=rows["mean"].mask(has_no_value), text=rows["text"].mask(has_no_value)
    )
    return _as_of_process(rows, has_no_value)
