"""This module holds many points at once. It keeps them as columns, since a plan may have millions."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sweeper.config import nested_placeholders
from sweeper.config.schema import Campaign
from sweeper.hashing import point_ids
from sweeper.model import AsTyped, Value, as_texts, value_of
from sweeper.space.space import Indices
from sweeper.store.frame_columns import derived_column, parameter_column
from sweeper.store.record import PointRole

OUTSIDE = -1  # the index of a point that does not lie in the campaign's space


@dataclass(frozen=True)
class PointColumns:
    """These columns hold the values of some points, with a list for each parameter and each derived value."""

    size: int
    parameters: Mapping[str, list[Value]]  # as they were typed, so that 1.10 keeps its zero
    derived: Mapping[str, list[Value]]

    @classmethod
    def in_space(cls, campaign: Campaign, indices: Indices) -> "PointColumns":
        """Return the points that have these indices in a campaign's space."""
        typed_values = {name: values for axis in campaign.axes for name, values in axis.items()}
        parameters = {
            name: np.array(typed_values[name], dtype=object)[positions].tolist()
            for name, positions in campaign.space.positions(indices).items()
        }
        columns = campaign.space.columns(indices) if campaign.derived_values else {}
        derived = {name: columns[name] for name in campaign.derived_values}
        return cls(len(indices), parameters, derived)

    @cached_property
    def plain_parameters(self) -> dict[str, list[Value]]:
        """Return the parameters' values, without the way in which they were typed."""
        plain = dict(self.parameters)
        for name, values in self.parameters.items():
            if AsTyped in set(map(type, values)):
                plain[name] = list(map(value_of, values))
        return plain

    @cached_property
    def program_columns(self) -> dict[str, list[Value]]:
        """Return the values as a program gets them: as they were typed, and with their own placeholders filled."""
        columns = {**self.parameters, **self.derived}
        names_to_fill = [name for name, values in columns.items() if nested_placeholders.texts_with_braces(values)]
        if not names_to_fill:
            return columns
        unfilled_points = as_rows(columns, self.size)
        for name in names_to_fill:
            columns[name] = [nested_placeholders.filled(name, point) for point in unfilled_points]
        return columns

    def ids(self) -> list[str]:
        return point_ids(self.plain_parameters, self.size)

    def values(self) -> list[dict[str, Value]]:
        """Return each point's parameters and derived values, as an expression gets them."""
        return as_rows({**self.plain_parameters, **self.derived}, self.size)

    def program_values(self) -> list[dict[str, Value]]:
        """Return each point's parameters and derived values, as a program gets them."""
        return as_rows(self.program_columns, self.size)

    def take(self, positions: Iterable[int]) -> "PointColumns":
        """Return the points at these positions."""
        chosen = list(positions)

        def chosen_from(values: list[Value]) -> list[Value]:
            return [values[position] for position in chosen]

        parameters = {name: chosen_from(values) for name, values in self.parameters.items()}
        derived = {name: chosen_from(values) for name, values in self.derived.items()}
        return PointColumns(len(chosen), parameters, derived)

    def between(self, start: int, stop: int) -> "PointColumns":
        """Return the points from one position up to another, which may lie past the end."""
        parameters = {name: values[start:stop] for name, values in self.parameters.items()}
        derived = {name: values[start:stop] for name, values in self.derived.items()}
        return PointColumns(min(stop, self.size) - start, parameters, derived)

    def __add__(self, other: "PointColumns") -> "PointColumns":
        parameters = {name: values + other.parameters[name] for name, values in self.parameters.items()}
        derived = {name: values + other.derived[name] for name, values in self.derived.items()}
        return PointColumns(self.size + other.size, parameters, derived)


def as_rows(columns: Mapping[str, Sequence[Value]], size: int) -> list[dict[str, Value]]:
    """Return a dictionary for each of `size` points, which is empty if there are no columns."""
    if not columns:
        return [{} for _ in range(size)]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


@dataclass(frozen=True)
class Plan:
    """A plan is a list of points, each with its id and the key of its spec."""

    columns: PointColumns
    indices: Indices  # in the campaign's space, or OUTSIDE
    ids: list[str]
    keys: list[str]

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def id_column(self) -> pd.Series:
        return pd.Series(self.ids, dtype=str)

    def take(self, positions: Indices) -> "Plan":
        """Return the points at these positions in the plan."""
        chosen = positions.tolist()
        return Plan(
            columns=self.columns.take(chosen),
            indices=self.indices[positions],
            ids=[self.ids[position] for position in chosen],
            keys=[self.keys[position] for position in chosen],
        )

    def where(self, is_chosen: Any) -> "Plan":
        """Return the points for which a mask is true."""
        if np.all(is_chosen):
            return self
        return self.take(np.flatnonzero(is_chosen))

    def __add__(self, other: "Plan") -> "Plan":
        if not len(other):
            return self
        return Plan(
            columns=self.columns + other.columns,
            indices=np.concatenate([self.indices, other.indices]),
            ids=self.ids + other.ids,
            keys=self.keys + other.keys,
        )

    def as_table(self, roles: PointRole | Sequence[str] | np.ndarray) -> pd.DataFrame:
        """Return the points as a run's record has them. `roles` is one role for all of them, or one for each."""
        table = {
            "point_id": self.id_column,
            "role": roles.value if isinstance(roles, PointRole) else roles,
            "key": self.keys,
        }
        for name, values in self.columns.parameters.items():
            table[parameter_column(name)] = as_texts(values)
        for name, values in self.columns.derived.items():
            table[derived_column(name)] = list(map(json.dumps, values))
        return pd.DataFrame(table, dtype=str)
