"""This module works out again what a module's text gives a global, where that is cheap and has no side effect."""

import ast
import dataclasses
import pickle
from collections.abc import Mapping
from types import ModuleType
from typing import Any

_HARMLESS_FUNCTIONS = {
    *("bool", "int", "float", "str", "tuple", "list", "set", "dict", "range", "len", "min", "max", "sum", "sorted"),
    *("defaultdict", "OrderedDict", "Namespace", "SimpleNamespace", "Path", "getenv"),
    *("array", "arange", "full", "ones", "zeros"),
}
_GPU_LIBRARIES = ("torch", "cp", "cupy", "jnp", "jax", "tf")  # even their `zeros` may take up a GPU
_COMMAND_LINE_NAMES = {"argv", "parse_args", "parse_known_args"}  # the function's own process has no arguments
_LARGEST_COMPARED_BYTES = 16 << 20  # by judgement; a comparison makes the array again, and pickles both


class _Unknown(Exception):
    """A value cannot be worked out again."""


class InitialValues:
    """This class knows the assignments at the top of one module, and in the bodies of its classes."""

    def __init__(self, namespace: Mapping[str, Any]) -> None:
        self._namespace = namespace
        self._expressions: dict[str, ast.expr] = {}  # by the dotted name that each is assigned to
        self._from_command_line: set[str] = set()

    def read(self, statement: ast.stmt) -> None:
        """Note what the next statement at the top of the module assigns."""
        if isinstance(statement, ast.ClassDef):
            for target, expression in filter(None, map(_assignment_in, statement.body)):
                self._expressions[f"{statement.name}.{ast.unparse(target)}"] = expression
            return

        assignment = _assignment_in(statement)
        if not assignment:
            return
        target, expression = assignment
        self._expressions[ast.unparse(target)] = expression
        if _names_in(expression) & (_COMMAND_LINE_NAMES | self._from_command_line):
            self._from_command_line |= _names_in(target)

    def attributes_of(self, name: str) -> list[str]:
        """Return the attributes of a global that the module's text assigns to."""
        prefix = f"{name}."
        return [dotted.removeprefix(prefix) for dotted in self._expressions if dotted.startswith(prefix)]

    def has_changed(self, dotted: str, value: Any) -> bool:
        """Return whether a value is known to differ from the one that a new import would give."""
        if dotted in self._from_command_line:
            return True
        if getattr(value, "nbytes", 0) > _LARGEST_COMPARED_BYTES or getattr(value, "is_cuda", False):
            return False
        try:
            initial = self._evaluate(dotted, needed_by=())
            if _is_literal(initial):
                return repr(initial) != repr(value)
            return pickle.dumps(initial) != pickle.dumps(value)
        except Exception:  # besides _Unknown, the user's own expression may raise anything
            return False

    def _evaluate(self, dotted: str, needed_by: tuple[str, ...]) -> Any:
        """Return a name's initial value, or raise _Unknown. `needed_by` has the names that are waiting for it."""
        expression = self._expressions.get(dotted)
        is_circular = dotted in needed_by
        if expression is None or is_circular or not all(map(self._is_harmless, ast.walk(expression))):
            raise _Unknown

        names = {node.id for node in ast.walk(expression) if isinstance(node, ast.Name)}
        inputs = {}
        for name in names & self._namespace.keys():
            if self._is_imported_or_defined(name):
                inputs[name] = self._namespace[name]
            else:
                inputs[name] = self._evaluate(name, (*needed_by, dotted))
        return eval(compile(ast.Expression(expression), "<initial value>", "eval"), inputs)

    def _is_imported_or_defined(self, name: str) -> bool:
        """Return whether a global is a module, a function or a class that no assignment has made."""
        value = self._namespace[name]
        return name not in self._expressions and (isinstance(value, ModuleType) or callable(value))

    def _is_harmless(self, node: ast.AST) -> bool:
        """Return whether a part of an expression may be evaluated a second time."""
        if isinstance(node, ast.Lambda):
            return False
        if not isinstance(node, ast.Call):
            return True
        function = ast.unparse(node.func)
        if dataclasses.is_dataclass(self._namespace.get(function)):
            return True
        parts = function.split(".")
        if parts[0] in _GPU_LIBRARIES:
            return False
        if parts[-1] == "get":  # that of another object may fetch a web page
            return len(parts) == 1 or "environ" in function
        return parts[-1] in _HARMLESS_FUNCTIONS


def _assignment_in(statement: ast.stmt) -> tuple[ast.expr, ast.expr] | None:
    """Return the first target and the expression of a statement that is an assignment."""
    if isinstance(statement, ast.Assign):
        return statement.targets[0], statement.value
    if isinstance(statement, ast.AnnAssign) and statement.value:
        return statement.target, statement.value
    return None


def _names_in(expression: ast.expr) -> set[str]:
    """Return the names of the variables and the attributes in an expression."""
    nodes = list(ast.walk(expression))
    variables = {node.id for node in nodes if isinstance(node, ast.Name)}
    attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    return variables | attributes


def _is_literal(value: Any) -> bool:
    """Return whether a value's text says all about it. Its pickle would also say which of its parts are one object."""
    if isinstance(value, dict):
        return all(map(_is_literal, value.items()))
    if isinstance(value, list | tuple | set):
        return all(map(_is_literal, value))
    return value is None or isinstance(value, str | bytes | int | float)
