"""Arithmetic over whole arrays. Python's parser reads the text; nothing is ever executed."""

import ast
import functools
import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sweeper.errors import SweeperError, did_you_mean

MAX_LENGTH = 2000
MAX_DEPTH = 100
_INT_LIMIT = 2.0**63


@dataclass(frozen=True)
class Evaluated:
    """Values, and where they are undefined. Those count as errors only at points that nothing else excludes."""

    values: Any
    undefined: Any = np.False_


def _bound(array: Any) -> float:
    return max(abs(float(array.min())), abs(float(array.max()))) if array.size else 0.0


def _widening(operation: Callable[[Any, Any], Any], worst: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Whole numbers stay exact while they fit in 64 bits, and never wrap round."""

    def apply(left: Any, right: Any) -> Any:
        whole = left.dtype.kind == right.dtype.kind == "i"
        if whole and worst(np.float64(_bound(left)), _bound(right)) >= _INT_LIMIT:
            left = left.astype(float)
        return operation(left, right)

    return apply


_multiply = _widening(operator.mul, operator.mul)


def _power(base: Any, exponent: Any) -> Any:
    return _widening(np.power, np.power)(base.astype(float) if (exponent < 0).any() else base, exponent)


def _whole(rounding: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def apply(array: Any) -> Any:
        if array.dtype.kind == "i":
            return array
        rounded = rounding(array)
        return rounded.astype(np.int64) if _bound(rounded) < _INT_LIMIT else rounded

    return apply


_BINARY: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: _widening(operator.add, operator.add),
    ast.Sub: _widening(operator.sub, operator.add),
    ast.Mult: _multiply,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.LShift: lambda left, right: _multiply(left, _power(np.asarray(2), right)),
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
}
_COMPARE: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": np.abs,
    "ceil": _whole(np.ceil),
    "floor": _whole(np.floor),
    "int": _whole(np.trunc),
    "round": _whole(np.round),
    "sqrt": np.sqrt,
    "log2": np.log2,
    "log": np.log,
    "min": lambda *arrays: functools.reduce(np.minimum, arrays),
    "max": lambda *arrays: functools.reduce(np.maximum, arrays),
}
_CONSTANTS = {"true": True, "false": False}
_SYNTAX = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Call, ast.Name, ast.Constant)


@dataclass(frozen=True)
class Expression:
    text: str
    names: frozenset[str] = field(compare=False)
    tree: ast.expr = field(compare=False, repr=False)

    @classmethod
    def parse(cls, text: str) -> "Expression":
        text = text.strip()
        if len(text) > MAX_LENGTH:
            raise SweeperError(f"'{text[:40]}...' is longer than the limit of {MAX_LENGTH} characters.")
        try:
            tree = ast.parse(text.replace("\n", " "), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise SweeperError(
                f"'{text}' is not arithmetic. Write it like 'x * y <= 1024 and x % 32 == 0', with ==, and, or, not."
            ) from None
        return cls(text, frozenset(_names(tree, text, 0)), tree)

    @property
    def is_condition(self) -> bool:
        negated = isinstance(self.tree, ast.UnaryOp) and isinstance(self.tree.op, ast.Not)
        return negated or isinstance(self.tree, ast.Compare | ast.BoolOp)

    def evaluate(self, columns: Mapping[str, Any]) -> Evaluated:
        """Evaluate over arrays that broadcast together, or over single values."""
        try:
            with np.errstate(all="ignore"):
                return _evaluate(self.tree, columns)
        except TypeError:
            raise SweeperError(
                f"'{self.text}' applies arithmetic to values of the wrong kind, such as text. "
                "Text can only be compared with text in quotes, as in way == 'tiled' or size == '1'."
            ) from None

    def value(self, values: Mapping[str, Any]) -> Any:
        """The value at one point; None where it is undefined."""
        result = self.evaluate(values)
        return None if result.undefined else result.values.item()


def names_behind(names: Iterable[str], derive: Mapping[str, Expression]) -> set[str]:
    """Return these names, and all that those of them which are derived are worked out from."""
    behind = set(names)
    for name in behind & derive.keys():
        behind |= names_behind(derive[name].names, derive)
    return behind


def _names(node: ast.AST, text: str, depth: int) -> set[str]:
    """The names that a node uses. Refuses all that is not arithmetic."""
    if depth > MAX_DEPTH:
        raise SweeperError(f"'{text[:40]}...' is nested deeper than the limit of {MAX_DEPTH}.")
    children = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
    allowed = isinstance(node, _SYNTAX)
    match node:
        case ast.Name(id=name):
            return set() if name in _CONSTANTS else {name}
        case ast.Constant(value=value):
            allowed = isinstance(value, float | str) or (isinstance(value, int) and value < 1e300)
        case ast.BinOp(op=ast.BitXor()):
            raise SweeperError(f"'{text}' uses ^. Write ** for a power.")
        case ast.BinOp(op=op):
            allowed = type(op) in _BINARY
        case ast.UnaryOp(op=ast.Invert()):
            allowed = False
        case ast.Call(func=ast.Name(id=name), args=children, keywords=[]):
            if name not in _FUNCTIONS:
                raise SweeperError(f"'{text}' calls {name}, which is not arithmetic.{did_you_mean(name, _FUNCTIONS)}")
            allowed = len(children) >= 2 if name in ("min", "max") else len(children) == 1
        case ast.Call():
            allowed = False
        case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[ast.List(elts=items) | ast.Tuple(elts=items)]):
            children = [node.left, *items]
        case ast.Compare(ops=ops):
            allowed = all(type(op) in _COMPARE for op in ops)
    if not allowed:
        raise SweeperError(
            f"'{text}' is not arithmetic. Use numbers, names without braces, + - * / // % **, comparisons, "
            f"and, or, not, and {', '.join(_FUNCTIONS)}."
        )
    return set().union(*(_names(child, text, depth + 1) for child in children))


def _number(array: Any) -> Any:
    if array.dtype.kind not in "bif":
        raise TypeError
    return array.astype(np.int64) if array.dtype.kind == "b" else array


def truth(array: Any) -> Any:
    return array if array.dtype.kind == "b" else _number(array) != 0


def _arithmetic(function: Callable[..., Any], *operands: Evaluated) -> Evaluated:
    values = np.asarray(function(*(_number(operand.values) for operand in operands)))
    undefined = functools.reduce(operator.or_, (operand.undefined for operand in operands))
    if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
        return Evaluated(np.where(finite, values, 0.0), undefined | ~finite)
    return Evaluated(values, undefined)


def _compare(op: ast.cmpop, left: Evaluated, right: Evaluated) -> Evaluated:
    if (left.values.dtype.kind == "U") != (right.values.dtype.kind == "U"):
        raise TypeError
    return Evaluated(np.asarray(_COMPARE[type(op)](left.values, right.values)), left.undefined | right.undefined)


def _join(parts: list[Evaluated], *, every: bool) -> Evaluated:
    """`and` or `or`. As in Python, a later part matters only where the earlier ones leave the answer open."""
    values, undefined = truth(parts[0].values), parts[0].undefined
    for part in parts[1:]:
        if part.undefined.any():
            undefined = undefined | (part.undefined & (values if every else ~values))
        values = values & truth(part.values) if every else values | truth(part.values)
    return Evaluated(np.asarray(values), undefined)


def _evaluate(node: ast.expr, columns: Mapping[str, Any]) -> Evaluated:
    def of(child: ast.expr) -> Evaluated:
        return _evaluate(child, columns)

    match node:
        case ast.Constant(value=value):
            return Evaluated(np.asarray(float(value) if isinstance(value, int) and value >= _INT_LIMIT else value))
        case ast.Name(id=name):
            column = _CONSTANTS[name] if name in _CONSTANTS else columns[name]
            return column if isinstance(column, Evaluated) else Evaluated(np.asarray(column))
        case ast.BinOp(left=left, op=op, right=right):
            divisor = of(right)
            result = _arithmetic(_BINARY[type(op)], of(left), divisor)
            if isinstance(op, ast.FloorDiv | ast.Mod) and (zero := divisor.values == 0).any():
                return Evaluated(result.values, result.undefined | zero)
            return result
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            inner = of(operand)
            return Evaluated(np.asarray(~truth(inner.values)), inner.undefined)
        case ast.UnaryOp(op=op, operand=operand):
            return _arithmetic(operator.neg if isinstance(op, ast.USub) else operator.pos, of(operand))
        case ast.BoolOp(op=op, values=parts):
            return _join([of(part) for part in parts], every=isinstance(op, ast.And))
        case ast.Compare(left=left, ops=[op], comparators=[ast.List(elts=items) | ast.Tuple(elts=items)]):
            needle, absent = of(left), isinstance(op, ast.NotIn)
            tests = [_compare(ast.NotEq() if absent else ast.Eq(), needle, of(item)) for item in items]
            return _join([Evaluated(np.asarray(absent)), *tests], every=absent)
        case ast.Compare(left=left, ops=ops, comparators=others):
            terms = [of(term) for term in (left, *others)]
            return _join([_compare(op, terms[i], terms[i + 1]) for i, op in enumerate(ops)], every=True)
        case ast.IfExp(test=test, body=body, orelse=orelse):
            condition, yes, no = of(test), of(body), of(orelse)
            chosen = truth(condition.values)
            undefined = condition.undefined | np.where(chosen, yes.undefined, no.undefined)
            return Evaluated(np.where(chosen, yes.values, no.values), undefined)
    assert isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
    return _arithmetic(_FUNCTIONS[node.func.id], *(of(argument) for argument in node.args))
