"""An expression is arithmetic over whole arrays. Python's parser reads its text, but nothing is ever executed."""

import ast
import functools
import itertools
import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sweeper.errors import SweeperError, did_you_mean
from sweeper.space.arithmetic import BINARY_OPERATORS, COMPARISONS, FUNCTIONS, INT_LIMIT, as_numbers, is_text, truth
from sweeper.space.names import DOTTED_NAME

# By judgement, no real expression comes near these limits. They keep the parser and the recursion below in bounds.
MAX_CHARACTERS = 2000
MAX_DEPTH = 100

_QUOTED_CHARACTERS = 40  # of an expression that is too long to quote whole
_MAX_CONSTANT = 1e300  # a whole number past this is near to having no float at all
_CONSTANTS = {"true": True, "false": False}
_QUOTED_OR_DOTTED_NAME = re.compile(rf"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|(?<![\w.])(?P<name>{DOTTED_NAME})""")
_DOT_FOR_PARSER = "\N{MIDDLE DOT}"  # Python allows this within a name
_SYNTAX = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Call, ast.Name, ast.Constant)


@dataclass(frozen=True)
class Evaluated:
    """These are an expression's values, with a mask of where they are undefined, as after a division by zero.

    An undefined value is no error in itself, since a condition may exclude its point.
    """

    values: Any
    undefined: Any = np.False_


@dataclass(frozen=True)
class Expression:
    """An expression is a text that has been checked to be only arithmetic. Two are equal if their texts are."""

    text: str
    names: frozenset[str] = field(compare=False)
    tree: ast.expr = field(compare=False, repr=False)

    @classmethod
    def parse(cls, text: str) -> "Expression":
        text = text.strip()
        if len(text) > MAX_CHARACTERS:
            raise SweeperError(
                f"'{text[:_QUOTED_CHARACTERS]}...' is longer than the limit of {MAX_CHARACTERS} characters."
            )
        try:
            tree = _tree_of(text.replace("\n", " "))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise SweeperError(
                f"'{text}' is not arithmetic. Write it like 'x * y <= 1024 and x % 32 == 0', with ==, and, or, not."
            ) from None
        return cls(text=text, names=frozenset(_checked_names(tree, text)), tree=tree)

    @property
    def is_condition(self) -> bool:
        """Return whether the value is true or false, and not a number."""
        is_negation = isinstance(self.tree, ast.UnaryOp) and isinstance(self.tree.op, ast.Not)
        return is_negation or isinstance(self.tree, ast.Compare | ast.BoolOp)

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
        """Return the value at one point, or None if it is undefined there."""
        result = self.evaluate(values)
        return None if result.undefined else result.values.item()


def names_behind(names: Iterable[str], derive: Mapping[str, Expression]) -> set[str]:
    """Return these names, and all that those of them which are derived are worked out from."""
    behind = set(names)
    for name in behind & derive.keys():
        behind |= names_behind(derive[name].names, derive)
    return behind


def _tree_of(text: str) -> ast.expr:
    """Parse a text in which a name with dots is one name. Python itself would refuse loss.lambda and layers.0."""
    names_by_stand_in = {}

    def stand_in(match: re.Match[str]) -> str:
        if not match["name"]:
            return match[0]
        without_dots = match["name"].replace(".", _DOT_FOR_PARSER)
        names_by_stand_in[without_dots] = match["name"]
        return without_dots

    tree = ast.parse(_QUOTED_OR_DOTTED_NAME.sub(stand_in, text), mode="eval").body
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = names_by_stand_in.get(node.id, node.id)
    return tree


def _checked_names(node: ast.expr, text: str, depth: int = 0) -> set[str]:
    """Return the names that a node of the expression `text` uses. Refuse whatever is not arithmetic."""
    if depth > MAX_DEPTH:
        raise SweeperError(f"'{text[:_QUOTED_CHARACTERS]}...' is nested deeper than the limit of {MAX_DEPTH}.")
    match node:
        case ast.Name(id=name):
            return set() if name in _CONSTANTS else {name}
        case ast.BinOp(op=ast.BitXor()):
            raise SweeperError(f"'{text}' uses ^. Write ** for a power.")
        case ast.Call(func=ast.Name(id=name), keywords=[]) if name not in FUNCTIONS:
            raise SweeperError(f"'{text}' calls {name}, which is not arithmetic.{did_you_mean(name, FUNCTIONS)}")

    operands = _operands(node)
    if operands is None:
        raise SweeperError(
            f"'{text}' is not arithmetic. Use numbers, names without braces, + - * / // % **, comparisons, "
            f"and, or, not, and {', '.join(FUNCTIONS)}."
        )
    return set().union(*(_checked_names(operand, text, depth + 1) for operand in operands))


def _operands(node: ast.expr) -> Sequence[ast.expr] | None:
    """Return what a node works on, or None if it is not one of the forms that are allowed."""
    match node:
        case ast.Constant(value=float() | str()):
            return []
        case ast.Constant(value=int(number)) if number < _MAX_CONSTANT:
            return []
        case ast.BinOp() if type(node.op) in BINARY_OPERATORS:
            return [node.left, node.right]
        case ast.UnaryOp(op=ast.UAdd() | ast.USub() | ast.Not()):
            return [node.operand]
        case ast.BoolOp():
            return node.values
        case ast.IfExp():
            return [node.test, node.body, node.orelse]
        case ast.Call(func=ast.Name(id="min" | "max"), keywords=[]):
            return node.args if len(node.args) >= 2 else None
        case ast.Call(func=ast.Name(), args=[argument], keywords=[]):
            return [argument]
        case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[ast.List(elts=listed) | ast.Tuple(elts=listed)]):
            return [node.left, *listed]
        case ast.Compare() if all(type(comparison) in COMPARISONS for comparison in node.ops):
            return [node.left, *node.comparators]
    return None


def _evaluate(node: ast.expr, columns: Mapping[str, Any]) -> Evaluated:
    """Evaluate a node that `_checked_names` has allowed."""

    def evaluate(child: ast.expr) -> Evaluated:
        return _evaluate(child, columns)

    match node:
        case ast.Constant(value=value):
            is_past_64_bits = isinstance(value, int) and value >= INT_LIMIT
            return Evaluated(np.asarray(value, dtype=float if is_past_64_bits else None))
        case ast.Name(id=name):
            column = _CONSTANTS[name] if name in _CONSTANTS else columns[name]
            return column if isinstance(column, Evaluated) else Evaluated(np.asarray(column))
        case ast.BinOp():
            return _binary(node.op, evaluate(node.left), evaluate(node.right))
        case ast.UnaryOp(op=ast.Not()):
            operand = evaluate(node.operand)
            return Evaluated(np.asarray(~truth(operand.values)), operand.undefined)
        case ast.UnaryOp():
            sign = operator.neg if isinstance(node.op, ast.USub) else operator.pos
            return _arithmetic(sign, evaluate(node.operand))
        case ast.BoolOp():
            return _join(list(map(evaluate, node.values)), needs_all=isinstance(node.op, ast.And))
        case ast.Compare(ops=[comparison], comparators=[ast.List(elts=listed) | ast.Tuple(elts=listed)]):
            choices = list(map(evaluate, listed))
            return _membership(evaluate(node.left), choices, negated=isinstance(comparison, ast.NotIn))
        case ast.Compare():
            return _chained_comparison(node.ops, [evaluate(term) for term in (node.left, *node.comparators)])
        case ast.IfExp():
            return _choice(evaluate(node.test), evaluate(node.body), evaluate(node.orelse))
    assert isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
    return _arithmetic(FUNCTIONS[node.func.id], *map(evaluate, node.args))


def _arithmetic(function: Callable[..., Any], *operands: Evaluated) -> Evaluated:
    """Apply a function of numbers. Its result is undefined where an operand is, and where it is not finite."""
    values = np.asarray(function(*(as_numbers(operand.values) for operand in operands)))
    undefined = functools.reduce(operator.or_, (operand.undefined for operand in operands))
    if values.dtype.kind == "f":
        is_finite = np.isfinite(values)
        if not is_finite.all():
            return Evaluated(np.where(is_finite, values, 0.0), undefined | ~is_finite)
    return Evaluated(values, undefined)


def _binary(operation: ast.operator, left: Evaluated, right: Evaluated) -> Evaluated:
    result = _arithmetic(BINARY_OPERATORS[type(operation)], left, right)
    if isinstance(operation, ast.FloorDiv | ast.Mod):  # for whole numbers, NumPy divides by zero and gives 0
        is_zero = right.values == 0
        if is_zero.any():
            return Evaluated(result.values, result.undefined | is_zero)
    return result


def _compare(comparison: ast.cmpop, left: Evaluated, right: Evaluated) -> Evaluated:
    if is_text(left.values) != is_text(right.values):
        raise TypeError
    values = COMPARISONS[type(comparison)](left.values, right.values)
    return Evaluated(np.asarray(values), left.undefined | right.undefined)


def _chained_comparison(comparisons: Sequence[ast.cmpop], terms: Sequence[Evaluated]) -> Evaluated:
    """Evaluate a < b <= c as a < b and b <= c."""
    links = zip(comparisons, itertools.pairwise(terms), strict=True)
    return _join([_compare(comparison, left, right) for comparison, (left, right) in links], needs_all=True)


def _membership(value: Evaluated, choices: Sequence[Evaluated], *, negated: bool) -> Evaluated:
    """Evaluate x in [a, b] as x == a or x == b, and x not in [a, b] as x != a and x != b."""
    comparison = ast.NotEq() if negated else ast.Eq()
    for_no_choices = Evaluated(np.asarray(negated))
    return _join([for_no_choices, *(_compare(comparison, value, choice) for choice in choices)], needs_all=negated)


def _join(parts: Sequence[Evaluated], *, needs_all: bool) -> Evaluated:
    """Evaluate `and` or `or`. As in Python, a later part matters only where the earlier ones leave the answer open."""
    values = truth(parts[0].values)
    undefined = parts[0].undefined
    for part in parts[1:]:
        if part.undefined.any():
            is_open = values if needs_all else ~values
            undefined = undefined | (part.undefined & is_open)
        values = values & truth(part.values) if needs_all else values | truth(part.values)
    return Evaluated(np.asarray(values), undefined)


def _choice(condition: Evaluated, if_true: Evaluated, if_false: Evaluated) -> Evaluated:
    """Evaluate a if c else b. The branch that is not taken may be undefined."""
    holds = truth(condition.values)
    undefined = condition.undefined | np.where(holds, if_true.undefined, if_false.undefined)
    return Evaluated(np.where(holds, if_true.values, if_false.values), undefined)
