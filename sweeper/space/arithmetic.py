"""These are the operators and functions that an expression may use. Each works on whole NumPy arrays."""

import ast
import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

Operator = Callable[[Any, Any], Any]

INT_LIMIT = 2.0**63  # the least size that a 64-bit whole number cannot have


def _largest_size(array: Any) -> float:
    return max(abs(float(array.min())), abs(float(array.max()))) if array.size else 0.0


def _without_overflow(operation: Operator, largest_result: Operator) -> Operator:
    """Return an operation in which whole numbers stay exact while they fit in 64 bits, and become floats past that.

    NumPy would let them wrap round. `largest_result` bounds the result's size, given those of the operands.
    """

    def apply(left: Any, right: Any) -> Any:
        are_whole = left.dtype.kind == right.dtype.kind == "i"
        if are_whole and largest_result(np.float64(_largest_size(left)), _largest_size(right)) >= INT_LIMIT:
            left = left.astype(float)
        return operation(left, right)

    return apply


_multiply = _without_overflow(operator.mul, operator.mul)


def _power(base: Any, exponent: Any) -> Any:
    if (exponent < 0).any():  # NumPy refuses a negative power of a whole number
        base = base.astype(float)
    return _without_overflow(np.power, np.power)(base, exponent)


def _shift_left(number: Any, bits: Any) -> Any:
    return _multiply(number, _power(np.asarray(2), bits))


def _giving_whole_numbers(rounding: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Return a way of rounding whose results are integers wherever they fit, and not floats as NumPy's are."""

    def apply(array: Any) -> Any:
        if array.dtype.kind == "i":
            return array
        rounded = rounding(array)
        return rounded.astype(np.int64) if _largest_size(rounded) < INT_LIMIT else rounded

    return apply


BINARY_OPERATORS: dict[type, Operator] = {
    ast.Add: _without_overflow(operator.add, operator.add),
    ast.Sub: _without_overflow(operator.sub, operator.add),
    ast.Mult: _multiply,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.LShift: _shift_left,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
}
COMPARISONS: dict[type, Operator] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": np.abs,
    "ceil": _giving_whole_numbers(np.ceil),
    "floor": _giving_whole_numbers(np.floor),
    "int": _giving_whole_numbers(np.trunc),
    "round": _giving_whole_numbers(np.round),
    "sqrt": np.sqrt,
    "log2": np.log2,
    "log": np.log,
    "min": lambda *arrays: functools.reduce(np.minimum, arrays),
    "max": lambda *arrays: functools.reduce(np.maximum, arrays),
}


def as_numbers(array: Any) -> Any:
    """Return an array that arithmetic can be done on, with 0 and 1 for false and true. Text raises a TypeError."""
    if array.dtype.kind not in "bif":
        raise TypeError
    return array.astype(np.int64) if array.dtype.kind == "b" else array


def truth(array: Any) -> Any:
    """Return where an array is true, which a number is unless it is 0."""
    return array if array.dtype.kind == "b" else as_numbers(array) != 0


def is_text(array: Any) -> bool:
    return bool(array.dtype.kind == "U")
