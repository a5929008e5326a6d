"""A space is the combinations of a campaign's axes that its conditions allow. It holds positions, and not points."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweeper.errors import SweeperError, under
from sweeper.hashing import identity
from sweeper.model import Value, as_text
from sweeper.space.arithmetic import is_text, truth
from sweeper.space.expression import Evaluated, Expression
from sweeper.text.display import describe

# These limits are set by judgement. The first bounds the time to enumerate, and the second the memory of the result.
MAX_COMBINATIONS = 1_000_000_000
MAX_POINTS = 20_000_000
_BOX_COMBINATIONS = 1 << 21  # are filtered at a time, which bounds the memory that expressions take

Axis = Mapping[str, Sequence[Value]]  # one parameter, or the columns of `points`, whose values move together
Indices = NDArray[np.int64]
Box = tuple[slice, ...]  # a range of each axis


@dataclass(frozen=True)
class Space:
    """A space numbers its points from 0, in the order of the axes' product. That number is a point's index."""

    axes: tuple[Axis, ...]
    derive: Mapping[str, Expression]
    valid: Indices  # for each point, its position within the full product. They ascend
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
        """Return, for each parameter, which of its values these points have."""
        positions: dict[str, Indices] = {}
        rest = self.valid[indices]
        for axis, size in zip(reversed(self.axes), reversed(self.shape), strict=True):
            rest, position = np.divmod(rest, size)
            positions |= dict.fromkeys(axis, position)
        return {name: positions[name] for name in self.parameters}

    def columns(self, indices: Indices) -> dict[str, list[Value]]:
        """Return the parameters of these points as they were written, and then the derived values."""
        parameters = self.parameters
        positions = self.positions(indices)
        columns = {name: np.array(parameters[name], dtype=object)[positions[name]].tolist() for name in parameters}
        if self.derive:
            arrays: dict[str, Any] = {name: _array(parameters[name])[positions[name]] for name in parameters}
            columns |= _derived_columns(arrays, self.derive, len(indices))
        return columns

    def locate(self, points: Sequence[Mapping[str, Value | None]]) -> Indices:
        """Return each point's index, or -1 if it does not belong to this space."""
        in_product = np.zeros(len(points), dtype=np.int64)
        has_known_values = np.ones(len(points), dtype=bool)
        for axis, size in zip(self.axes, self.shape, strict=True):
            on_axis = _positions_on(axis, size, points)
            in_product = in_product * size + on_axis
            has_known_values &= on_axis >= 0
        nearest = np.searchsorted(self.valid, in_product).clip(max=len(self) - 1)
        return np.where(has_known_values & (self.valid[nearest] == in_product), nearest, -1)


def _positions_on(axis: Axis, size: int, points: Sequence[Mapping[str, Value | None]]) -> Indices:
    """Return where each point lies on one axis, or -1 if its values are not there."""
    position_of = {tuple(identity(name, axis[name][position]) for name in axis): position for position in range(size)}
    positions = [position_of.get(tuple(identity(name, point[name]) for name in axis), -1) for point in points]
    return np.array(positions, dtype=np.int64)


def _shape(axes: Sequence[Axis]) -> tuple[int, ...]:
    return tuple(len(next(iter(axis.values()))) for axis in axes)


def _array(values: Sequence[Value]) -> NDArray[Any]:
    """Return a parameter's values for expressions to use. One word among them makes them all text."""
    if any(isinstance(value, str) for value in values):
        return np.array([as_text(value) for value in values])
    return np.array(values)


def _derived_columns(arrays: dict[str, Any], derive: Mapping[str, Expression], size: int) -> dict[str, list[Value]]:
    """Return the derived values of points, and add them to the arrays of their parameters."""
    columns = {}
    for name, expression in derive.items():
        arrays[name] = expression.evaluate(arrays)
        values = np.broadcast_to(arrays[name].values, size).tolist()
        # A program that is given n / 2 expects 512, and not 512.0.
        columns[name] = [int(value) if isinstance(value, float) and value.is_integer() else value for value in values]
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


def enumerate_space(axes: Sequence[Axis], derive: Mapping[str, Expression], where: Sequence[Expression]) -> Space:
    """Return the space of the combinations that meet all the conditions."""
    combinations = math.prod(_shape(axes))
    if combinations > MAX_COMBINATIONS:
        raise SweeperError(
            f"params has {combinations:,} combinations, past the limit of {MAX_COMBINATIONS:,}. "
            "Use coarser steps, such as pow2(first, last), or list values that move together under points."
        )

    box_filter = _BoxFilter(derive, where)
    valid_by_box = []
    first_of_box = 0
    points = 0
    for columns, shape in _columns_by_box(axes):
        is_allowed = box_filter.allowed(columns, shape)
        valid_by_box.append(np.flatnonzero(is_allowed) + first_of_box)
        first_of_box += is_allowed.size
        points += len(valid_by_box[-1])
        if points > MAX_POINTS:
            raise SweeperError(
                f"params has {combinations:,} combinations, and more of them are valid than the limit of "
                f"{MAX_POINTS:,} points. Narrow the ranges, or add conditions under where."
            )

    excluded_by = box_filter.excluded_by
    if not points:
        strictest = max(excluded_by, key=lambda condition: excluded_by[condition])
        raise SweeperError(
            f"where excludes every point: '{strictest}' removes {excluded_by[strictest]:,} of {combinations:,}. "
            "Loosen it, or widen params."
        )
    return Space(axes=tuple(axes), derive=derive, valid=np.concatenate(valid_by_box), excluded_by=excluded_by)


def _columns_by_box(axes: Sequence[Axis]) -> Iterator[tuple[dict[str, Any], tuple[int, ...]]]:
    """Yield the parameters' values in each box of the product, with the box's shape.

    Each axis lies along a dimension of its own, so a condition costs only the product of the axes that it names. An
    axis with one value takes none, since NumPy allows only so many.
    """
    fixed: dict[str, Any] = {}
    varying = []
    sizes = []
    for axis, size in zip(axes, _shape(axes), strict=True):
        if size == 1:
            fixed |= {name: _array(values)[0] for name, values in axis.items()}
        else:
            varying.append({name: _array(values) for name, values in axis.items()})
            sizes.append(size)

    for box in _boxes(sizes):
        columns = dict(fixed)
        for dimension, (arrays, part) in enumerate(zip(varying, box, strict=True)):
            along_dimension = [-1 if other == dimension else 1 for other in range(len(box))]
            columns |= {name: array[part].reshape(along_dimension) for name, array in arrays.items()}
        yield columns, tuple(part.stop - part.start for part in box)


def _boxes(shape: Sequence[int]) -> Iterator[Box]:
    """Yield boxes that cover a product in its own order, and that are each small enough to filter at once."""
    if math.prod(shape) <= _BOX_COMBINATIONS:
        yield tuple(slice(0, size) for size in shape)
        return
    step = max(1, _BOX_COMBINATIONS // math.prod(shape[1:]))
    for start in range(0, shape[0], step):
        for rest in _boxes(shape[1:]):
            yield slice(start, min(start + step, shape[0])), *rest


@dataclass(frozen=True)
class _KeyResult:
    """This is one expression's values over a box, with the key that a message should name for it."""

    key: str
    expression: Expression
    evaluated: Evaluated


class _BoxFilter:
    """This filter applies the conditions to one box after another, and counts what each of them excludes."""

    def __init__(self, derive: Mapping[str, Expression], where: Sequence[Expression]) -> None:
        self._derive = derive
        self._where = where
        self.excluded_by = {condition.text: 0 for condition in where}

    def allowed(self, parameters: dict[str, Any], shape: tuple[int, ...]) -> NDArray[np.bool_]:
        """Return which combinations of a box are points. Refuse a point at which an expression is undefined."""
        columns = dict(parameters)
        results = []
        for name, expression in self._derive.items():
            results.append(_evaluate(f"derive.{name}", expression, columns))
            columns[name] = results[-1].evaluated

        size = math.prod(shape)
        is_allowed = np.asarray(True)  # it gains only the dimensions that the conditions name
        allowed_before = size
        for condition in self._where:
            results.append(_evaluate("where", condition, columns))
            evaluated = results[-1].evaluated
            if is_text(evaluated.values):
                raise SweeperError(f"where: '{condition.text}' is text, not a condition.")
            # Where it is undefined, another condition may yet exclude the point.
            is_allowed = is_allowed & (truth(evaluated.values) | evaluated.undefined)
            allowed_now = int(np.count_nonzero(is_allowed)) * (size // is_allowed.size)
            self.excluded_by[condition.text] += allowed_before - allowed_now
            allowed_before = allowed_now

        for result in results:
            if result.evaluated.undefined.any():
                _refuse_undefined(result, np.broadcast_to(is_allowed & result.evaluated.undefined, shape), parameters)
        return np.broadcast_to(is_allowed, shape)


def _evaluate(key: str, expression: Expression, columns: Mapping[str, Any]) -> _KeyResult:
    with under(key):
        return _KeyResult(key=key, expression=expression, evaluated=expression.evaluate(columns))


def _refuse_undefined(result: _KeyResult, is_undefined: NDArray[np.bool_], parameters: Mapping[str, Any]) -> None:
    """Raise an error that names the first point of a box at which an expression is undefined, if there is one."""
    if not is_undefined.any():
        return
    shape = is_undefined.shape
    first = np.unravel_index(is_undefined.argmax(), shape)
    point = describe({name: np.broadcast_to(array, shape)[first].item() for name, array in parameters.items()})
    place = f" at {point}" if point else ""
    raise SweeperError(
        f"{result.key}: '{result.expression.text}' divides by zero or is too large{place}. "
        "Correct it, or exclude such points with a condition under where."
    )
