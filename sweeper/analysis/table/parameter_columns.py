"""Makes the table's columns of parameters, and of the values that a campaign derives from them."""

from collections.abc import Collection, Sequence

import pandas as pd

from sweeper.analysis.table.evaluation import evaluate
from sweeper.analysis.table.headings import Prefix, headings_beside
from sweeper.analysis.table.wide_table import FIXED_COLUMNS, SUMMARIES
from sweeper.errors import SweeperError
from sweeper.frames import positions_in, with_columns, without_categories
from sweeper.model import Goal
from sweeper.space.expression import Expression
from sweeper.store.frame_columns import derived_column, parameter_column
from sweeper.store.layout import column_of

_LARGEST_EXACT_INTEGER = 2**53  # past this, a float cannot hold every whole number


def with_parameters(
    frame: pd.DataFrame, point_of_row: pd.DataFrame, parameters: Sequence[str]
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return the frame with a column for each parameter, and the names of those columns."""
    columns = {name: parameter_column(name) for name in parameters}
    values = without_categories(point_of_row[list(columns.values())])
    for column in values.columns[values.isna().any()]:  # pandas makes floats of whole numbers beside a null
        if _are_whole_floats(values[column].dropna()):
            values[column] = values[column].astype("Int64")
    return pd.concat([frame, values], axis=1), columns


def _are_whole_floats(values: pd.Series) -> bool:
    if values.dtype.kind != "f":
        return False
    return bool((values % 1 == 0).all() and not (values.abs() > _LARGEST_EXACT_INTEGER).any())


def with_derived_values(
    frame: pd.DataFrame, parameters: dict[str, str], goal: Goal, recorded: pd.DataFrame | None
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return the frame with the derived values that each point was measured with, and the column of each.

    They come from the run's record. Where no record has a point, as in format 1, they are computed from its parameters.
    """
    columns: dict[str, str] = {}
    for name, formula in goal.derive.items():
        if name in goal.derived_metrics:
            continue
        values, is_recorded = _recorded_values(name, frame["point_id"], recorded)
        if not is_recorded.all():
            computed = _computed_values(Expression.parse(formula), frame, {**columns, **parameters}, goal)
            if computed is not None:
                values = values.where(is_recorded, computed)
        if values.notna().any() or values.empty:
            columns[name] = derived_column(name)
            frame = with_columns(frame, {columns[name]: with_one_type(values)})
    return frame, columns


def headings_of(parameters: dict[str, str], derived: dict[str, str], metrics: Collection[str]) -> dict[str, str]:
    """Return, by column, the heading that users see over each parameter and derived value."""
    as_stored = {column: column_of(name) for name, column in parameters.items()}
    headings = headings_beside(as_stored, metrics, Prefix.PARAMETER)
    taken = {*FIXED_COLUMNS, *SUMMARIES, *metrics, *headings.values()}
    return headings | headings_beside({column: name for name, column in derived.items()}, taken, Prefix.DERIVED)


def _recorded_values(name: str, point_ids: pd.Series, recorded: pd.DataFrame | None) -> tuple[pd.Series, pd.Series]:
    """Return, by row, a derived value as the record has it, and whether the record has that row's point at all."""
    values = pd.Series(None, point_ids.index, dtype=object)
    if recorded is None or len(recorded) == 0:
        return values, pd.Series(False, point_ids.index)
    positions = positions_in(point_ids, recorded.index)
    is_recorded = pd.Series(positions >= 0, point_ids.index)
    if name in recorded:
        values = values.mask(is_recorded, recorded[name].to_numpy()[positions])
    return values, is_recorded


def _computed_values(
    expression: Expression, frame: pd.DataFrame, columns: dict[str, str], goal: Goal
) -> pd.Series | None:
    """Return, by row, a derived value as its expression gives it, or None if that cannot be evaluated."""
    try:
        values = pd.Series(evaluate(expression, frame, columns, goal), frame.index)
    except SweeperError:  # a parameter that mixes numbers and words is stored as text, which has no arithmetic
        return None
    if _are_whole_floats(values):
        values = values.astype(bool if expression.is_condition else int)
    return values.astype(object)


def with_one_type(values: pd.Series) -> pd.Series:
    """Return the values as numbers, truth values or text. A stale point may have had a value of another type."""
    types = set(map(type, values.dropna()))
    is_mixed = len(types) > 1
    if is_mixed and str in types:
        return values.map(str, na_action="ignore")
    if is_mixed or (types == {bool} and values.isna().any()):  # a column of bool cannot hold a null
        return values.astype(float)
    return values.infer_objects()
