"""This module plans the stored points that lie outside a run's own values, as today's campaign would have them."""

import math
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from sweeper.errors import SweeperError
from sweeper.frames import is_among
from sweeper.hashing import point_id
from sweeper.model import Value, as_text, value_of
from sweeper.planning.invocation import Invocation
from sweeper.planning.points import OUTSIDE, Plan, PointColumns
from sweeper.space.space import beyond_space
from sweeper.store.counted_rows import Current
from sweeper.store.frame_columns import parameter_column
from sweeper.text.numbers import as_typed


def stored_points(invocation: Invocation, previous: Current, point_ids: Collection[str]) -> tuple[Plan, dict[str, str]]:
    """Return a plan of those stored points that the campaign could measure, and an objection to each of the others."""
    points = PointColumns(len(point_ids), _parameters_of(previous, point_ids), {})
    indices = invocation.campaign.space.locate(points.values())
    in_space = invocation.plan(indices[indices != OUTSIDE])
    beyond = points.take(np.flatnonzero(indices == OUTSIDE))
    if not beyond.size:
        return in_space, {}
    plan_beyond, objections = _plan_beyond_space(invocation, beyond)
    return in_space + plan_beyond, objections


def _plan_beyond_space(invocation: Invocation, points: PointColumns) -> tuple[Plan, dict[str, str]]:
    """Apply `derive` and `where` to points that the campaign's space does not have, and plan those that are left."""
    campaign = invocation.campaign
    try:
        conditions = campaign.value_conditions
        derived, allowed = beyond_space(points.plain_parameters, points.size, campaign.space, conditions)
    except SweeperError as error:  # an expression cannot take such values, as when they are words
        return invocation.empty_plan(), dict.fromkeys(points.ids(), str(error).rstrip("."))

    forbidden_ids = [id_ for id_, is_allowed in zip(points.ids(), allowed, strict=True) if not is_allowed]
    allowed_points = PointColumns(points.size, points.parameters, derived).take(np.flatnonzero(allowed))
    plan, objections = _plan_those_with_specs(invocation, allowed_points)
    return plan, dict.fromkeys(forbidden_ids, "`where` does not allow it") | objections


def _plan_those_with_specs(invocation: Invocation, points: PointColumns) -> tuple[Plan, dict[str, str]]:
    """Plan the points whose spec can be made, and object to the others, such as one whose input file is gone.

    Specs are made for many points at once, so the points at fault are found by halving.
    """
    try:
        return invocation.plan_of(points, np.full(points.size, OUTSIDE)), {}
    except SweeperError as error:
        if points.size == 1:
            message = str(error).removeprefix(f"{invocation.campaign.source}: ")
            first_sentence = message.partition(". ")[0]
            return invocation.empty_plan(), {points.ids()[0]: first_sentence}

    half = points.size // 2
    first_plan, first_objections = _plan_those_with_specs(invocation, points.between(0, half))
    second_plan, second_objections = _plan_those_with_specs(invocation, points.between(half, points.size))
    return first_plan + second_plan, first_objections | second_objections


def _parameters_of(previous: Current, point_ids: Collection[str]) -> dict[str, list[Value]]:
    """Return the points' parameters as their programs got them, which a record knows better than the rows do."""
    rows = previous.stored.rows
    rows = rows[is_among(rows["point_id"], point_ids)].drop_duplicates("point_id").astype({"point_id": object})
    recorded = pd.concat([part.record.points for part in previous.parts]).drop_duplicates("point_id", keep="last")
    recorded = recorded.set_index("point_id").reindex(rows["point_id"])
    type_by_name = previous.store.layout.parameters

    columns: dict[str, list[Value]] = {}
    for name, type_name in type_by_name.items():
        recorded_texts = recorded.get(parameter_column(name), [None] * len(rows))
        texts = [
            text if isinstance(text, str) else _likely_text(value)
            for text, value in zip(recorded_texts, rows[parameter_column(name)].tolist(), strict=True)
        ]
        columns[name] = list(texts) if type_name == "str" else list(map(as_typed, texts))

    mixed_names = [name for name, type_name in type_by_name.items() if type_name == "mixed"]
    if mixed_names:
        _restore_words(columns, mixed_names, rows["point_id"].tolist())
    return columns


def _restore_words(columns: Mapping[str, list[Value]], mixed_names: list[str], point_ids: list[str]) -> None:
    """Turn back into words the values that were wrongly read as numbers.

    In a column of numbers and words, 1.10 may have been either. The point's id tells which.
    """
    for position, stored_id in enumerate(point_ids):
        values = {name: value_of(column[position]) for name, column in columns.items()}
        if point_id(values) == stored_id:
            continue
        for name in mixed_names:
            columns[name][position] = as_text(columns[name][position])


def _likely_text(value: Value | None) -> str:
    """Return how a stored value was most likely typed. A column of fractions holds 2 as 2.0."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and value.is_integer():
        return as_text(int(value))
    return as_text(value)
