"""Works out again what a module's own text gives a global, where that is cheap and can have no side effect."""

import ast
import dataclasses
import pickle
from collections.abc import Mapping
from types import ModuleType
from typing import Any

_HARMLESS_CALLS = {
    *("bool", "int", "float", "str", "tuple", "list", "set", "dict", "range", "len", "min", "max", "sum", "sorted"),
    *("defaultdict", "OrderedDict", "Namespace", "SimpleNamespace", "Path", "get", "getenv"),
    *("array", "arange", "full", "ones", "zeros"),
}
_OF_COMMAND_LINE = {"argv", "parse_args", "parse_known_args"}  # the function's own process has no arguments
_LARGEST_COMPARED_BYTES = 16 << 20


class _Unknown(Exception):
    """A value cannot be worked out again."""


class InitialValues:
    """Knows the assignments at the top of one module, and in its classes."""

    def __init__(self, namespace: Mapping[str, Any]) -> None:
        self._namespace = namespace
        self._expressions: dict[str, ast.expr] = {}  # by dotted name
        self._from_command_line: set[str] = set()

    def read(self, statement: ast.stmt, within: str = "") -> None:
        if isinstance(statement, ast.ClassDef) and not within:
            for member in statement.body:
                self.read(member, f"{statement.name}.")
        elif isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
            target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
            self._expressions[within + ast.unparse(target)] = statement.value
            if not within and _names_in(statement.value) & (_OF_COMMAND_LINE | self._from_command_line):
                self._from_command_line |= _names_in(target)

    def attributes_of(self, name: str) -> list[str]:
        return [dotted.partition(".")[2] for dotted in self._expressions if dotted.startswith(f"{name}.")]

    def has_changed(self, dotted: str, value: Any) -> bool:
        """Return whether a value is known to differ from the one that a new import would give."""
        if dotted in self._from_command_line:
            return True
        if getattr(value, "nbytes", 0) > _LARGEST_COMPARED_BYTES or getattr(value, "is_cuda", False):
            return False
        try:
            initial = self._evaluated(dotted, ())
            return (
                repr(initial) != repr(value) if _is_literal(initial) else pickle.dumps(initial) != pickle.dumps(value)
            )
        except Exception:  # the user's own expression may raise anything
            return False

    def _evaluated(self, dotted: str, users: tuple[str, ...]) -> Any:
        expression = self._expressions.get(dotted)
        if expression is None or dotted in users or not all(map(self._is_harmless, ast.walk(expression))):
            raise _Unknown
        used = {}
        for name in {node.id for node in ast.walk(expression) if isinstance(node, ast.Name)} & self._namespace.keys():
            value = self._namespace[name]
            is_imported = name not in self._expressions and (isinstance(value, ModuleType) or callable(value))
            used[name] = value if is_imported else self._evaluated(name, (*users, dotted))
        return eval(compile(ast.Expression(expression), "<initial value>", "eval"), used)

    def _is_harmless(self, node: ast.AST) -> bool:
        if not isinstance(node, ast.Call):
            return not isinstance(node, ast.Lambda)
        name = ast.unparse(node.func)
        is_request = name.endswith(".get") and "environ" not in name
        is_known = name.rpartition(".")[2] in _HARMLESS_CALLS and not is_request
        is_on_host = name.partition(".")[0] not in ("torch", "cp", "cupy", "jnp", "jax", "tf")
        return (is_known and is_on_host) or dataclasses.is_dataclass(self._namespace.get(name))


def _names_in(node: ast.AST) -> set[str]:
    parts = list(ast.walk(node))
    names = {part.id for part in parts if isinstance(part, ast.Name)}
    return names | {part.attr for part in parts if isinstance(part, ast.Attribute)}


def _is_literal(value: Any) -> bool:
    """Return whether a value's text says all about it. Its pickle would also say which of its parts are one object."""
    if isinstance(value, dict):
        return all(map(_is_literal, value.items()))
    if isinstance(value, list | tuple | set):
        return all(map(_is_literal, value))
    return value is None or isinstance(value, str | bytes | int | float)
