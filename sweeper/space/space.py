"""The combinations of a campaign's axes that its conditions allow, held as positions rather than as points."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweeper.errors import SweeperError, under
from sweeper.model import Value, as_text, identity
from sweeper.space.expression import Evaluated, Expression, truth
from sweeper.text.display import describe

MAX_COMBINATIONS = 1_000_000_000
MAX_POINTS = 20_000_000
_BLOCK = 1 << 21  # combinations filtered at a time, which bounds the memory that expressions take

Axis = Mapping[str, Sequence[Value]]  # one parameter, or the columns of `points`, whose values move together
Indices = NDArray[np.int64]


def _array(values: Sequence[Value]) -> NDArray[Any]:
    if any(isinstance(value, str) for value in values):
        return np.array([as_text(value) for value in values])
    return np.array(values)


@dataclass(frozen=True)
class Space:
    axes: tuple[Axis, ...]
    derive: Mapping[str, Expression]
    valid: Indices  # ascending positions within the full product
    excluded_by: Mapping[str, int]  # each exclusion is counted under the first condition that fails

    def __len__(self) -> int:
        return len(self.valid)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return _shape(self.axes)

    @property
    def excluded(self) -> int:
        return math.prod(self.shape) - len(self)

    @property
    def parameters(self) -> dict[str, Sequence[Value]]:
        return {name: values for axis in self.axes for name, values in axis.items()}

    def positions(self, indices: Indices) -> dict[str, Indices]:
        """For each parameter, which of its values these points have."""
        found: dict[str, Indices] = {}
        rest = self.valid[indices]
        for axis, size in zip(reversed(self.axes), reversed(self.shape), strict=True):
            rest, position = np.divmod(rest, size)
            found |= dict.fromkeys(axis, position)
        return {name: found[name] for name in self.parameters}

    def columns(self, indices: Indices) -> dict[str, list[Value]]:
        """The parameters of these points as they were written, then the derived values."""
        parameters, positions = self.parameters, self.positions(indices)
        columns = {name: np.array(parameters[name], dtype=object)[at].tolist() for name, at in positions.items()}
        if self.derive:
            arrays: dict[str, Any] = {name: _array(parameters[name])[at] for name, at in positions.items()}
            columns |= _derived_columns(arrays, self.derive, len(indices))
        return columns

    def locate(self, points: Sequence[Mapping[str, Value]]) -> Indices:
        """Return each point's index, or -1 if it does not belong to this space."""
        flat = np.zeros(len(points), dtype=np.int64)
        known = np.ones(len(points), dtype=bool)
        for axis, size in zip(self.axes, self.shape, strict=True):
            lookup = {tuple(identity(name, axis[name][i]) for name in axis): i for i in range(size)}
            at = [lookup.get(tuple(identity(name, point[name]) for name in axis), -1) for point in points]
            flat, known = flat * size + np.array(at, dtype=np.int64), known & (np.array(at) >= 0)
        nearest = np.searchsorted(self.valid, flat).clip(max=len(self) - 1)
        return np.where(known & (self.valid[nearest] == flat), nearest, -1)


def _derived_columns(arrays: dict[str, Any], derive: Mapping[str, Expression], size: int) -> dict[str, list[Value]]:
    """Return the derived values of points, and add them to the arrays of their parameters."""
    columns = {}
    for name, expression in derive.items():
        arrays[name] = expression.evaluate(arrays)
        values = np.broadcast_to(arrays[name].values, size).tolist()
        columns[name] = [int(v) if isinstance(v, float) and v.is_integer() else v for v in values]
    return columns


def beyond_space(
    parameters: Mapping[str, Sequence[Value]], size: int, space: Space, where: Sequence[Expression]
) -> tuple[dict[str, list[Value]], NDArray[np.bool_]]:
    """Return the derived values of points that need not lie in a space, and which of them its conditions allow."""
    # Joined to the space's own values, a column of numbers is text if that parameter also has words.
    arrays: dict[str, Any] = {
        name: _array([*values, *space.parameters[name]])[:size] for name, values in parameters.items()
    }
    derived = _derived_columns(arrays, space.derive, size)
    allowed = np.ones(size, dtype=bool)
    for name in derived:
        allowed &= ~arrays[name].undefined
    for condition in where:
        result = condition.evaluate(arrays)
        allowed &= truth(result.values) & ~result.undefined
    return derived, allowed


def _shape(axes: Sequence[Axis]) -> tuple[int, ...]:
    return tuple(len(next(iter(axis.values()))) for axis in axes)


def _blocks(shape: Sequence[int]) -> Iterator[tuple[slice, ...]]:
    """Consecutive boxes that tile the product in order."""
    if math.prod(shape) <= _BLOCK:
        yield tuple(slice(0, size) for size in shape)
        return
    step = max(1, _BLOCK // math.prod(shape[1:]))
    for start in range(0, shape[0], step):
        for rest in _blocks(shape[1:]):
            yield slice(start, min(start + step, shape[0])), *rest


def enumerate_space(axes: Sequence[Axis], derive: Mapping[str, Expression], where: Sequence[Expression]) -> Space:
    """Each axis lies along its own dimension, so a condition costs only the product of the axes that it names."""
    sizes = _shape(axes)
    if (total := math.prod(sizes)) > MAX_COMBINATIONS:
        raise SweeperError(
            f"params has {total:,} combinations, past the limit of {MAX_COMBINATIONS:,}. "
            "Use coarser steps, such as pow2(first, last), or list values that move together under points."
        )
    arrays = [{name: _array(values) for name, values in axis.items()} for axis in axes]
    varying = [axis for axis, size in zip(arrays, sizes, strict=True) if size > 1]
    fixed = {name: a[0] for axis, size in zip(arrays, sizes, strict=True) if size == 1 for name, a in axis.items()}
    excluded_by = dict.fromkeys((condition.text for condition in where), 0)
    kept, offset, count = [], 0, 0
    for box in _blocks([size for size in sizes if size > 1]):
        columns: dict[str, Any] = dict(fixed)
        for dimension, (axis, part) in enumerate(zip(varying, box, strict=True)):
            along = [-1 if other == dimension else 1 for other in range(len(box))]
            columns |= {name: array[part].reshape(along) for name, array in axis.items()}
        mask = _filter(columns, tuple(part.stop - part.start for part in box), derive, where, excluded_by)
        kept.append(np.flatnonzero(mask) + offset)
        offset, count = offset + mask.size, count + len(kept[-1])
        if count > MAX_POINTS:
            raise SweeperError(
                f"params has {total:,} combinations, and more of them are valid than the limit of {MAX_POINTS:,} "
                "points. Narrow the ranges, or add conditions under where."
            )
    if not count:
        culprit = max(excluded_by, key=lambda text: excluded_by[text])
        raise SweeperError(
            f"where excludes every point: '{culprit}' removes {excluded_by[culprit]:,} of {total:,}. "
            "Loosen it, or widen params."
        )
    return Space(tuple(axes), derive, np.concatenate(kept), excluded_by)


def _filter(
    parameters: dict[str, Any],
    shape: tuple[int, ...],
    derive: Mapping[str, Expression],
    where: Sequence[Expression],
    excluded_by: dict[str, int],
) -> NDArray[np.bool_]:
    columns, size = dict(parameters), math.prod(shape)
    results: list[tuple[str, Expression, Evaluated]] = []
    for name, expression in derive.items():
        columns[name] = _evaluate(f"derive.{name}", expression, columns)
        results.append((f"derive.{name}", expression, columns[name]))
    mask, left = np.asarray(True), size
    for condition in where:
        result = _evaluate("where", condition, columns)
        if result.values.dtype.kind == "U":
            raise SweeperError(f"where: '{condition.text}' is text, not a condition.")
        results.append(("where", condition, result))
        mask = mask & (truth(result.values) | result.undefined)
        remaining = int(np.count_nonzero(mask)) * (size // mask.size)
        excluded_by[condition.text] += left - remaining
        left = remaining
    for key, expression, result in results:
        if result.undefined.any() and (bad := np.broadcast_to(mask & result.undefined, shape)).any():
            at = np.unravel_index(bad.argmax(), shape)
            point = describe({name: np.broadcast_to(a, shape)[at].item() for name, a in parameters.items()})
            raise SweeperError(
                f"{key}: '{expression.text}' divides by zero or is too large{' at ' + point if point else ''}. "
                "Correct it, or exclude such points with a condition under where."
            )
    return np.broadcast_to(mask, shape)


def _evaluate(key: str, expression: Expression, columns: Mapping[str, Any]) -> Evaluated:
    with under(key):
        return expression.evaluate(columns)
