"""Many points at once, held as columns, since a plan may have millions."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sweeper.config import nested
from sweeper.config.schema import Campaign
from sweeper.model import AsTyped, Value, as_texts, point_ids, value_of
from sweeper.space.space import Indices
from sweeper.store.record import DERIVED, PARAMETER, Role

OUTSIDE = -1  # the index of a point that does not lie in the campaign's space


@dataclass(frozen=True)
class PointColumns:
    """The values of some points, with a list for each name."""

    size: int
    parameters: Mapping[str, list[Value]]  # as they were typed, which is how a program gets them
    derived: Mapping[str, list[Value]]

    @classmethod
    def in_space(cls, campaign: Campaign, indices: Indices) -> "PointColumns":
        typed = {name: values for axis in campaign.axes for name, values in axis.items()}
        positions = campaign.space.positions(indices)
        parameters = {
            name: np.array(typed[name], dtype=object)[position].tolist() for name, position in positions.items()
        }
        columns = campaign.space.columns(indices) if campaign.derived_values else {}
        return cls(len(indices), parameters, {name: columns[name] for name in campaign.derived_values})

    @cached_property
    def plain_parameters(self) -> dict[str, list[Value]]:
        """Return the parameters' values, without their spelling."""
        return {
            name: list(map(value_of, values)) if AsTyped in set(map(type, values)) else values
            for name, values in self.parameters.items()
        }

    @cached_property
    def spelt(self) -> dict[str, list[Value]]:
        """Return the values as a program gets them: as they were typed, and with their own placeholders filled."""
        columns = {**self.parameters, **self.derived}
        to_fill = [name for name, values in columns.items() if nested.texts_with_braces(values)]
        points = _as_rows(columns, self.size) if to_fill else []
        return columns | {name: [nested.filled(name, point) for point in points] for name in to_fill}

    def ids(self) -> list[str]:
        return point_ids(self.plain_parameters, self.size)

    def values(self) -> list[dict[str, Value]]:
        """Return each point's parameters and derived values."""
        return _as_rows({**self.plain_parameters, **self.derived}, self.size)

    def spelt_values(self) -> list[dict[str, Value]]:
        return _as_rows(self.spelt, self.size)

    def take(self, positions: Iterable[int]) -> "PointColumns":
        chosen = list(positions)
        parameters = {name: [values[position] for position in chosen] for name, values in self.parameters.items()}
        derived = {name: [values[position] for position in chosen] for name, values in self.derived.items()}
        return PointColumns(len(chosen), parameters, derived)

    def between(self, start: int, stop: int) -> "PointColumns":
        parameters = {name: values[start:stop] for name, values in self.parameters.items()}
        derived = {name: values[start:stop] for name, values in self.derived.items()}
        return PointColumns(min(stop, self.size) - start, parameters, derived)

    def __add__(self, other: "PointColumns") -> "PointColumns":
        parameters = {name: values + other.parameters[name] for name, values in self.parameters.items()}
        derived = {name: values + other.derived[name] for name, values in self.derived.items()}
        return PointColumns(self.size + other.size, parameters, derived)


def _as_rows(columns: Mapping[str, Sequence[Value]], size: int) -> list[dict[str, Value]]:
    rows = zip(*columns.values(), strict=True) if columns else [()] * size
    return [dict(zip(columns, row, strict=True)) for row in rows]


@dataclass(frozen=True)
class Plan:
    """Some points, each with its id and the key of its spec."""

    columns: PointColumns
    indices: Indices  # in the campaign's space
    ids: list[str]
    keys: list[str]

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def id_column(self) -> pd.Series:
        return pd.Series(self.ids, dtype=str)

    def take(self, positions: Indices) -> "Plan":
        chosen = positions.tolist()
        ids = [self.ids[position] for position in chosen]
        keys = [self.keys[position] for position in chosen]
        return Plan(self.columns.take(chosen), self.indices[positions], ids, keys)

    def where(self, is_chosen: Any) -> "Plan":
        return self if np.all(is_chosen) else self.take(np.flatnonzero(is_chosen))

    def __add__(self, other: "Plan") -> "Plan":
        if not len(other):
            return self
        indices = np.concatenate([self.indices, other.indices])
        return Plan(self.columns + other.columns, indices, self.ids + other.ids, self.keys + other.keys)

    def as_table(self, roles: Role | Sequence[str] | np.ndarray) -> pd.DataFrame:
        """Return the points as a run's record has them."""
        table = {
            "point_id": self.id_column,
            "role": roles.value if isinstance(roles, Role) else roles,
            "key": self.keys,
        }
        table |= {PARAMETER + name: as_texts(values) for name, values in self.columns.parameters.items()}
        table |= {DERIVED + name: list(map(json.dumps, values)) for name, values in self.columns.derived.items()}
        return pd.DataFrame(table, dtype=str)
