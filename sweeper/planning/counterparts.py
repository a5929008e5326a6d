"""A point's counterpart has some given values, and the point's own for all other parameters.

`baseline` and `verify.against` each give such values.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from sweeper.config.schema import Campaign
from sweeper.errors import SweeperError
from sweeper.hashing import identity
from sweeper.model import Point, Value, value_of
from sweeper.planning.points import OUTSIDE, PointColumns
from sweeper.planning.problems import parameters_of_problem
from sweeper.space.space import Indices, beyond_space
from sweeper.text.display import describe


def with_tied_values(campaign: Campaign, values: Mapping[str, Value]) -> dict[str, Value]:
    """Return some values with those in the columns of `points` that follow from them.

    Suppose that each variant has its own program. Then `baseline: {variant: naive}` fixes the program too.
    """
    rows = [{name: value_of(value) for name, value in row.items()} for row in campaign.points]
    named_columns = [name for name in values if rows and name in rows[0]]
    named_rows = [row for row in rows if all(row[name] == values[name] for name in named_columns)]
    if not named_columns or not named_rows:
        return dict(values)

    variants = _count_combinations(rows, named_columns)
    tied = {}
    for column, value in named_rows[0].items():
        follows_from_named = _count_combinations(rows, [*named_columns, column]) == variants
        if follows_from_named and column not in campaign.per:
            tied[column] = value
    return {**values, **tied}


def _count_combinations(rows: Sequence[Mapping[str, Value]], columns: Sequence[str]) -> int:
    return len({tuple(row[column] for column in columns) for row in rows})


class Counterparts:
    """This finds the counterparts of a campaign's points, for one set of values."""

    def __init__(self, campaign: Campaign, values: Mapping[str, Value]) -> None:
        self._campaign = campaign
        self._values = with_tied_values(campaign, values)

    def _has_value(self, name: str, candidate: Value | None) -> bool:
        return identity(name, value_of(candidate)) == identity(name, self._values[name])

    def includes(self, point: Point) -> bool:
        """Return whether a point has the values itself. None has, if there are no values."""
        return bool(self._values) and all(self._has_value(name, point.values[name]) for name in self._values)

    @cached_property
    def indices(self) -> Indices:
        """Return the indices of all the points of the space that have the values."""
        space = self._campaign.space
        positions = space.positions(np.arange(len(space)))
        has_all = np.ones(len(space), dtype=bool)
        for name in self._values:
            has_value = np.array([self._has_value(name, candidate) for candidate in space.parameters[name]])
            has_all &= has_value[positions[name]]
        return np.flatnonzero(has_all)

    def locate(self, points: Sequence[Mapping[str, Value | None]]) -> Indices:
        """Return the index in the space of each point's counterpart, or OUTSIDE."""
        return self._campaign.space.locate([{**point, **self._values} for point in points])

    def as_references(self, points: PointColumns) -> tuple[PointColumns, Indices]:
        """Return each point's reference, with its index in the space or OUTSIDE.

        If the space has a point but lacks its counterpart, the first point of its problem with the values stands in.
        """
        campaign = self._campaign
        rows = points.values()
        indices = self.locate(rows)
        lacking = np.flatnonzero(indices == OUTSIDE)
        for position in lacking[campaign.space.locate([rows[position] for position in lacking]) != OUTSIDE]:
            indices[position] = self._first_in_problem_of(rows[position])

        parameters = {name: np.array(column, dtype=object) for name, column in points.parameters.items()}
        for name in self._values:
            parameters[name][:] = next(
                typed for typed in campaign.written_columns[name] if self._has_value(name, typed)
            )
        is_in_space = indices != OUTSIDE
        for name, column in PointColumns.in_space(campaign, indices[is_in_space]).parameters.items():
            parameters[name][is_in_space] = column

        references = PointColumns(points.size, {name: column.tolist() for name, column in parameters.items()}, {})
        derived, _ = beyond_space(references.plain_parameters, points.size, campaign.space, where=())
        return PointColumns(points.size, references.parameters, derived), indices

    def _first_in_problem_of(self, point: Mapping[str, Value]) -> int:
        index = self._first_by_problem.get(self._problem_of(point))
        if index is None:
            problem = describe({name: point[name] for name in parameters_of_problem(self._campaign)})
            raise SweeperError(
                f"verify.against: no point {f'for {problem} ' if problem else ''}has {describe(self._values)}. "
                "Have params, points and where allow one."
            )
        return index

    def _problem_of(self, point: Mapping[str, Value]) -> tuple[Value, ...]:
        return tuple(point[name] for name in parameters_of_problem(self._campaign) if name not in self._values)

    @cached_property
    def _first_by_problem(self) -> dict[tuple[Value, ...], int]:
        last_first = self.indices[::-1]  # a dictionary keeps the last value of each key
        points = PointColumns.in_space(self._campaign, last_first).values()
        return dict(zip(map(self._problem_of, points), last_first.tolist(), strict=True))
