"""Says what each value of a winner stands for, so that an export can give it back to the program."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sweeper.analysis.table.wide_table import RankedTable
from sweeper.frames import group_numbers
from sweeper.model import value_of
from sweeper.store.layout import ParameterType
from sweeper.store.runs import Run
from sweeper.text.numbers import as_typed


@dataclass(frozen=True)
class WinnerValue:
    """A winner's value is one of its parameters or derived values."""

    name: str  # the campaign's own name for it, where a record's key may have a prefix
    is_tuned: bool = False  # it is a parameter in which the rivals of some problem differ
    is_mixed: bool = False  # its values have several types, so the store keeps them all as text
    is_whole_if_it_can_be: bool = False  # it is derived or is a record's key, where 2.0 becomes 2
    listed: Sequence[Any] = ()  # the values that the campaign lists for it

    def as_given(self, stored: Any) -> Any:
        """Return a stored value with the type that a function got it in. A column has one type for all values."""
        for value in self.listed:
            if type(value) is type(stored) and value == stored:
                return stored
        if self.is_mixed and isinstance(stored, str):
            return value_of(as_typed(stored))
        is_whole = isinstance(stored, float) and stored.is_integer()  # though its column may have fractions too
        if is_whole and (self.is_whole_if_it_can_be or stored in self.listed):
            return int(stored)
        return stored


def winner_values(table: RankedTable, run: Run) -> dict[str, WinnerValue]:
    """Return, by column, what each parameter and derived value of a whole table stands for."""
    points = table.frame.loc[table.without_stale().first_rows]
    problem = group_numbers(points, [table.parameters[name] for name in table.goal.per])

    values = {column: WinnerValue(name, is_whole_if_it_can_be=True) for name, column in table.derived.items()}
    for name, column in table.parameters.items():
        values[column] = WinnerValue(
            name=name,
            is_tuned=bool((points[column].groupby(problem).nunique() > 1).any()),
            is_mixed=run.layout.parameters.get(name) == ParameterType.MIXED,
            is_whole_if_it_can_be=name in table.record_keys,
            listed=_listed_values(name, run.config or {}),
        )
    return values


def _listed_values(name: str, config: Mapping[str, Any]) -> list[Any]:
    """Return the values that a campaign spells out for a parameter, under `params` or `points`."""
    points = config.get("points")
    if isinstance(points, list) and any(name in point for point in points):
        return [point.get(name) for point in points]
    written = (config.get("params") or {}).get(name)
    return written if isinstance(written, list) else [written]
