"""The stored points that lie outside a run's own values, as today's campaign would have them."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from sweeper.errors import SweeperError
from sweeper.frames import is_among
from sweeper.model import Value, as_text, point_id, value_of
from sweeper.planning.invocation import Invocation
from sweeper.planning.points import OUTSIDE, Plan, PointColumns
from sweeper.space.space import beyond_space
from sweeper.store.current import Current
from sweeper.store.layout import column_of
from sweeper.store.record import PARAMETER
from sweeper.text.numbers import as_typed

FORBIDDEN = "`where` does not allow it"


def stored_points(invocation: Invocation, previous: Current, point_ids: Collection[str]) -> tuple[Plan, dict[str, str]]:
    """Return those of some stored points that the campaign could measure; and for each of the others, why not."""
    campaign = invocation.campaign
    parameters = _parameters_of(previous, point_ids)
    size = len(point_ids)
    unspelt = PointColumns(size, parameters, {})
    indices = campaign.space.locate(unspelt.values())
    plan = invocation.plan(indices[indices != OUTSIDE])

    beyond = unspelt.take(np.flatnonzero(indices == OUTSIDE))
    objections = {}
    if beyond.size:
        try:
            derived, allowed = beyond_space(beyond.plain_parameters, beyond.size, campaign.space, campaign.where)
        except SweeperError as error:  # an expression cannot take such values, as when they are words
            return plan, dict.fromkeys(beyond.ids(), str(error).rstrip("."))
        beyond = PointColumns(beyond.size, beyond.parameters, derived)
        objections = {
            point: FORBIDDEN for point, is_allowed in zip(beyond.ids(), allowed, strict=True) if not is_allowed
        }
        plan += _with_specs(invocation, beyond.take(np.flatnonzero(allowed)), objections)
    return plan, objections


def _with_specs(invocation: Invocation, points: PointColumns, objections: dict[str, str]) -> Plan:
    """Return the points that have a spec. Add to `objections` those that cannot, as when an input file is gone."""
    try:
        return invocation.plan_of(points, np.full(points.size, OUTSIDE))
    except SweeperError as error:
        if points.size == 1:
            objections[points.ids()[0]] = str(error).removeprefix(f"{invocation.campaign.source}: ").partition(". ")[0]
            return invocation.plan(np.arange(0))
    half = points.size // 2
    first = _with_specs(invocation, points.between(0, half), objections)
    return first + _with_specs(invocation, points.between(half, points.size), objections)


def _parameters_of(previous: Current, point_ids: Collection[str]) -> dict[str, list[Value]]:
    """Return the points' parameters as their programs got them, which a record knows better than the rows do."""
    rows = previous.stored.rows
    rows = rows[is_among(rows["point_id"], point_ids)].drop_duplicates("point_id").astype({"point_id": object})
    recorded = pd.concat([part.record.points for part in previous.parts]).drop_duplicates("point_id", keep="last")
    recorded = recorded.set_index("point_id").reindex(rows["point_id"])
    types = previous.store.layout.parameters

    columns: dict[str, list[Value]] = {}
    for name, kind in types.items():
        texts = recorded[PARAMETER + name] if PARAMETER + name in recorded else [None] * len(rows)
        stored_values = rows[column_of(name)].tolist()
        spelt = [
            text if isinstance(text, str) else _as_written(value)
            for text, value in zip(texts, stored_values, strict=True)
        ]
        columns[name] = list(spelt) if kind == "str" else list(map(as_typed, spelt))

    # In a column of numbers and words, 1.10 may have been either. The point's id tells which.
    for position, wanted in enumerate(rows["point_id"] if "mixed" in types.values() else ()):
        if point_id({name: value_of(values[position]) for name, values in columns.items()}) != wanted:
            for name in (name for name, kind in types.items() if kind == "mixed"):
                columns[name][position] = as_text(columns[name][position])
    return columns


def _as_written(value: Value | None) -> str:
    """Return how a stored value was most likely typed. A column of fractions holds 2 as 2.0."""
    if value is None or value != value:
        return ""
    return as_text(int(value) if isinstance(value, float) and value.is_integer() else value)
