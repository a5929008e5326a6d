"""Evaluates a campaign's expressions over the rows of a table."""

from typing import Any

import numpy as np
import pandas as pd

from sweeper.model import Goal
from sweeper.profilers.vocabulary.metric_names import BENCH_MEDIAN, BENCH_UNITS
from sweeper.space.expression import Evaluated, Expression, names_behind


def formulas_of(goal: Goal) -> dict[str, Expression]:
    """Return the expression of each name that a goal derives."""
    return {name: Expression.parse(text) for name, text in goal.derive.items()}


def evaluate(expression: Expression, frame: pd.DataFrame, columns: dict[str, str], goal: Goal) -> Any:
    """Return an array with the expression's value at each row. A number is NaN where one of its inputs is missing.

    `columns` gives the column of a name. A name that it lacks is looked for in the column of that name.
    """
    inputs: dict[str, Any] = {}
    for name in expression.names:
        values = _values_of(name, frame, columns, goal)
        if name == "duration" and _is_of_whole_call(expression, frame, columns, goal):
            values = frame[BENCH_MEDIAN].fillna(frame["duration"]).to_numpy()
        is_text = values.dtype == object
        inputs[name] = Evaluated(values.astype(str) if is_text else values, pd.isna(values))

    result = expression.evaluate(inputs)
    values = np.broadcast_to(result.values, len(frame))
    if values.dtype.kind == "U":
        return values
    return np.where(result.undefined, np.nan, values)


def _is_of_whole_call(expression: Expression, frame: pd.DataFrame, columns: dict[str, str], goal: Goal) -> bool:
    """Return whether `duration` means all of a call that `bench` has timed, and not one of its kernels.

    It does in a derived metric that uses nothing else that is measured of a kernel, as operations per second do not.
    """
    users_names = {*columns, *goal.derive}
    if not goal.derive or BENCH_MEDIAN not in frame or not users_names.isdisjoint((BENCH_MEDIAN, "duration")):
        return False
    of_point = {"duration", *BENCH_UNITS, *users_names}
    return "duration" in frame and names_behind(expression.names, formulas_of(goal)) <= of_point


def _values_of(name: str, frame: pd.DataFrame, columns: dict[str, str], goal: Goal) -> Any:
    """Return an array with a name's value at each row.

    A derived value is read from its column if it has one. A derived metric is always computed anew, since the frame
    may hold one repeat's values of the metrics behind it.
    """
    has_recorded_column = name in columns and name not in goal.derived_metrics
    if name in goal.derive and not has_recorded_column:
        return evaluate(Expression.parse(goal.derive[name]), frame, columns, goal)
    column = columns.get(name, name)
    if column not in frame:
        return np.full(len(frame), np.nan)
    return frame[column].to_numpy()
