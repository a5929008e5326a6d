"""The globals that a function uses, and that are no longer as importing their module would leave them.

The function's own process imports those modules afresh, so it has to be sent these values.
"""

import ast
import contextlib
import dis
import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

from sweeper.build.initial_values import InitialValues
from sweeper.dependencies.places import is_installed_code

DottedName = tuple[str, ...]
_ABSENT = object()
_UNCHANGED_BY_CALLS = (type, FunctionType, ModuleType, str, bytes, int, float, tuple, frozenset, PurePath, Enum)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


@dataclass(frozen=True)
class ChangedGlobal:
    """A value to send, and where in the function's process it goes."""

    module: str
    name: DottedName  # a global, or an attribute of a global class or function
    value: Any
    is_certain: bool  # otherwise one of its methods was called, which may have left it as it was


def file_of_module(name: str) -> Path | None:
    file = getattr(sys.modules.get(name), "__file__", None)
    return Path(file).resolve() if file and file.endswith(".py") and Path(file).is_file() else None


def is_users_module(name: str) -> bool:
    file = file_of_module(name)
    return name == "__main__" or bool(file and not is_installed_code(str(file)))


def codes_within(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_within(constant)


def wrapped_by(value: Any) -> Any:
    """Return the function within a kernel of Triton's or Numba's, or within a decorator's object; or None."""
    inner = (getattr(value, name, None) for name in ("fn", "py_func", "__wrapped__"))
    return next(filter(callable, inner), None) if hasattr(value, "__dict__") else None


class _Reach:
    """The user's own code that a call can reach, and the globals that it reads."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.codes: set[CodeType] = set()
        self.globals: set[tuple[str, str]] = set()  # each is a module's name and its own
        self._modules: set[str] = set()  # that are used as values
        self._attributes: set[str] = set()
        self._seen: dict[int, Any] = {}
        self._visit(function)
        while unvisited := self._module_attributes() - self.globals:
            for module, name in unvisited:
                self._visit_global(module, name)

    def _module_attributes(self) -> set[tuple[str, str]]:
        return {
            (module, name) for module in self._modules for name in self._attributes & vars(sys.modules[module]).keys()
        }

    def _visit_global(self, module: str, name: str) -> None:
        self.globals.add((module, name))
        self._visit(vars(sys.modules[module])[name])

    def _visit(self, value: Any) -> None:
        if id(value) in self._seen or isinstance(value, str | bytes | int | float):
            return
        self._seen[id(value)] = value
        if isinstance(value, FunctionType):
            self._visit_function(value)
        elif isinstance(value, ModuleType):
            self._modules.update(filter(is_users_module, [value.__name__]))
        else:
            for part in _parts_of(value):
                self._visit(part)

    def _visit_function(self, function: FunctionType) -> None:
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # an empty cell
                self._visit(cell.cell_contents)
        self._visit(wrapped_by(function))
        module = function.__globals__.get("__name__", "")
        if module not in sys.modules or not is_users_module(module):
            return
        for code in codes_within(function.__code__):
            self.codes.add(code)
            self._attributes.update(code.co_names)
            self._modules.update(name for name in code.co_names if name in sys.modules and is_users_module(name))
            if "globals" in code.co_names:
                for name in vars(sys.modules[module]).keys() & set(filter(_is_text, code.co_consts)):
                    self._visit_global(module, name)
            for instruction in dis.get_instructions(code):
                if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME") and instruction.argval in vars(
                    sys.modules[module]
                ):
                    self._visit_global(module, instruction.argval)


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _parts_of(value: Any) -> list[Any]:
    """Return the values within one that may hold code."""
    if isinstance(value, type):
        own_classes = [base for base in value.__mro__ if is_users_module(base.__module__)]
        return [*own_classes, *(member for base in own_classes for member in vars(base).values())]
    if isinstance(value, dict | list | tuple):
        return list(filter(callable, value.values() if isinstance(value, dict) else value))
    if isinstance(value, functools.partial):
        return [value.func, *value.args, *value.keywords.values()]
    if is_users_module(type(value).__module__):
        return [type(value), *getattr(value, "__dict__", {}).values()]
    return [wrapped_by(value), *(getattr(value, name, None) for name in ("__func__", "__self__", "fget"))]


class _Source:
    """What one module's text does to globals after it has been imported."""

    def __init__(self, module: str, reach: _Reach) -> None:
        self._module = module
        file = file_of_module(module)
        self._reached_lines = {code.co_firstlineno for code in reach.codes if Path(code.co_filename).resolve() == file}
        self.assigned: set[DottedName] = set()  # by code that the swept function does not reach
        self.called: set[DottedName] = set()  # whose methods that code calls
        self.touched_on_import: list[str] = []
        self.touched_by_function: set[str] = set()
        self._initial = InitialValues(vars(sys.modules[module]))
        with contextlib.suppress(SyntaxError, OSError):  # it may have been edited since it was imported
            for statement in ast.parse(file.read_bytes() if file else "").body:
                self._read(statement)

    def _read(self, statement: ast.stmt) -> None:
        if isinstance(statement, ast.If) and "__main__" in ast.dump(statement.test):
            if self._module == "__main__":
                self._note_changes(statement, rebinds=None)
        else:
            assigned, called = _changes_in(statement, rebinds=None)
            self.touched_on_import += [name[0] for name in (*assigned, *called)]
            self._initial.read(statement)
        for definition in (node for node in ast.walk(statement) if isinstance(node, _DEFINITIONS)):
            self._read_definition(definition)

    def _read_definition(self, definition: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> None:
        rebinds = {name for node in ast.walk(definition) if isinstance(node, ast.Global) for name in node.names}
        first_line = min(node.lineno for node in (definition, *getattr(definition, "decorator_list", ())))
        if first_line in self._reached_lines:
            self.touched_by_function.update(name[0] for names in _changes_in(definition, rebinds) for name in names)
        else:
            self._note_changes(definition, rebinds)

    def _note_changes(self, node: ast.AST, rebinds: set[str] | None) -> None:
        assigned, called = _changes_in(node, rebinds)
        self.assigned |= assigned
        self.called |= called

    def changes_to(self, name: str) -> Iterator[ChangedGlobal]:
        """Yield a global, or a class's attributes, that no longer have their initial values, whoever changed them."""
        if self.touched_on_import.count(name) != 1 or name in self.touched_by_function:
            return
        value = vars(sys.modules[self._module])[name]
        values: dict[DottedName, Any] = {(name,): value}
        if isinstance(value, type) and not issubclass(value, Enum | tuple):
            values = {
                (name, part): vars(value)[part] for part in self._initial.attributes_of(name) if part in vars(value)
            }
        for dotted, current in values.items():
            if not inspect.isdatadescriptor(current) and self._initial.has_changed(".".join(dotted), current):
                yield ChangedGlobal(self._module, dotted, current, is_certain=True)


def _changes_in(scope: ast.AST, rebinds: set[str] | None) -> tuple[set[DottedName], set[DottedName]]:
    """Return what a scope's own statements assign to, and what they call methods of.

    `rebinds` are the names that a function declares global. At the top of a module, where all are, it is None.
    """
    assigned: set[DottedName] = set()
    called: set[DottedName] = set()
    bound: set[str] = set()
    pending = [scope]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            bound.add(node.id)
        elif isinstance(node, ast.alias):
            bound.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.arg):
            bound.add(node.arg)
        elif isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            assigned.add(_dotted(node))
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            called.add(_dotted(node.func.value))
        if isinstance(node, (*_DEFINITIONS, ast.ClassDef)) and (node is not scope or rebinds is None):
            bound.add(getattr(node, "name", ""))
        else:
            pending += ast.iter_child_nodes(node)

    local = set() if rebinds is None else bound - rebinds
    assigned |= {(name,) for name in bound}

    def of_globals(names: set[DottedName]) -> set[DottedName]:
        return {name for name in names if name and name[0] not in local}

    return of_globals(assigned), of_globals(called)


def _dotted(node: ast.expr) -> DottedName:
    """Return ('a', 'b') for a.b, and for a.b[0].c too."""
    parts: list[str] = []
    while isinstance(node, ast.Attribute | ast.Subscript):
        parts = [node.attr, *parts] if isinstance(node, ast.Attribute) else []
        node = node.value
    return (node.id, *parts) if isinstance(node, ast.Name) else ()


def _resolved(module: str, name: DottedName, *, is_certain: bool) -> ChangedGlobal | None:
    """Return what to send for a name that was changed. An object goes whole, and a class's attribute alone."""
    value = vars(sys.modules[module]).get(name[0], _ABSENT)
    if isinstance(value, ModuleType) and name[1:]:
        is_known = value.__name__ in sys.modules and is_users_module(value.__name__)
        return _resolved(value.__name__, name[1:], is_certain=is_certain) if is_known else None
    length = 1
    while isinstance(value, type | FunctionType) and name[length:]:
        value = getattr(value, name[length], _ABSENT)
        length += 1
    if value is _ABSENT or (not is_certain and isinstance(value, _UNCHANGED_BY_CALLS)):
        return None
    return ChangedGlobal(module, name[:length], value, is_certain)


def changed_globals(function: Callable[..., Any]) -> list[ChangedGlobal]:
    reach = _Reach(function)
    used = set(reach.globals)
    if isinstance(function, FunctionType):  # for its own attributes
        used.add((function.__module__, function.__name__))
    sources = {module: _Source(module, reach) for module in {"__main__", *(module for module, _ in reach.globals)}}

    candidates = []
    for module, source in sources.items():
        candidates += [_resolved(module, name, is_certain=False) for name in source.called]
        candidates += [_resolved(module, name, is_certain=True) for name in source.assigned]
    for module, name in reach.globals:
        candidates += sources[module].changes_to(name)

    changes = sorted(filter(None, candidates), key=lambda change: (change.module, change.name, change.is_certain))
    by_name = {(change.module, change.name): change for change in changes if (change.module, change.name[0]) in used}
    return list(by_name.values())
