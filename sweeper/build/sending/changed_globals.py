"""This module finds the globals that a function uses, and that differ from what importing their module gives.

The function's own process imports those modules afresh, so it has to be sent these values. A global is known to have
changed in one of two ways: the module's text has code that changes it after the import, or its value differs from its
initial value, where that can be worked out again. Both go by the text as it was imported, or an edit to a constant
would be taken for a change that the caller had made, and be undone.
"""

import ast
import inspect
import logging
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum
from pathlib import Path, PurePath
from types import FunctionType, ModuleType
from typing import Any

from sweeper.build.sending.edited_files import content_as_imported
from sweeper.build.sending.initial_values import InitialValues
from sweeper.build.sending.introspection import file_of_module, globals_of, is_users_module
from sweeper.build.sending.reach import Global, Reach
from sweeper.build.sending.scope_writes import (
    DottedName,
    FunctionDefinition,
    Writes,
    writes_of_function,
    writes_of_statement,
)
from sweeper.build.sending.source_text import name_and_line

log = logging.getLogger("sweeper")

_ABSENT = object()
_UNCHANGED_BY_METHODS = (type, FunctionType, ModuleType, str, bytes, int, float, tuple, frozenset, PurePath, Enum)


@dataclass(frozen=True)
class ChangedGlobal:
    """A changed global is a value to send, with the place that it takes in the function's process."""

    module: str
    name: DottedName  # a global, or an attribute of a global class or function
    value: Any
    is_certain: bool  # otherwise one of its methods was called, which may have left it as it was


def changed_globals(function: Callable[..., Any]) -> list[ChangedGlobal]:
    """Return the globals that must be sent along with a function, sorted by their modules and names."""
    reach = Reach(function)
    modules = {"__main__", *(reached.module for reached in reach.globals)}
    texts = {module: _ModuleText(module, reach) for module in modules}

    changes: list[ChangedGlobal] = []
    for text in texts.values():
        changes += text.written_after_import()
    for reached in reach.globals:
        changes += texts[reached.module].differing_from_initial(reached.name)

    used = set(reach.globals)
    if isinstance(function, FunctionType):  # it may read attributes of its own
        used.add(Global(function.__module__, function.__name__))
    changes = [change for change in changes if Global(change.module, change.name[0]) in used]

    # Of two changes to one name, a certain one is sorted last, and so takes the other's place.
    changes.sort(key=lambda change: (change.module, change.name, change.is_certain))
    return list({(change.module, change.name): change for change in changes}.values())


class _ModuleText:
    """This class knows what one module's source does to globals, during its import and afterwards."""

    def __init__(self, module: str, reach: Reach) -> None:
        self._module = module
        self._initial_values = InitialValues(globals_of(module))
        self._writes_on_import: Counter[str] = Counter()  # how many there are to each global
        self._writes_after_import = Writes()  # by code that the swept function does not reach
        self._written_by_swept_function: set[str] = set()

        file = file_of_module(module)
        self._reached_lines = {code.co_firstlineno for code in reach.codes if Path(code.co_filename).resolve() == file}
        self._is_text_lost = False
        if not file:  # as for a notebook
            return
        as_imported = content_as_imported(module, file)
        self._is_text_lost = as_imported is None
        for statement in _statements_in(as_imported or file.read_bytes()):
            self._read_statement(statement)

    def written_after_import(self) -> Iterator[ChangedGlobal]:
        """Yield the values that the module's code may have changed since its import, whichever module they are of."""
        writes = self._writes_after_import
        for names, is_certain in ((writes.called, False), (writes.assigned, True)):
            for name in names:
                change = _value_to_send(self._module, name, is_certain=is_certain)
                if change:
                    yield change

    def differing_from_initial(self, name: str) -> Iterator[ChangedGlobal]:
        """Yield a global, or a class's attributes, that no longer have their initial values, whoever changed them."""
        has_one_initial_value = self._writes_on_import[name] == 1
        if not has_one_initial_value or name in self._written_by_swept_function:
            return
        for dotted, value in self._comparable_values(name).items():
            if inspect.isdatadescriptor(value) or not self._initial_values.has_changed(".".join(dotted), value):
                continue
            if self._is_text_lost:
                log.warning(
                    f"{self._module}.{'.'.join(dotted)} is taken from its file, which has been edited since its "
                    "import. To give it another value, reload the module first."
                )
            else:
                yield ChangedGlobal(module=self._module, name=dotted, value=value, is_certain=True)

    def _comparable_values(self, name: str) -> dict[DottedName, Any]:
        """Return a global's present value; or for an ordinary class, those of the attributes that its body sets."""
        value = globals_of(self._module)[name]
        if not isinstance(value, type) or issubclass(value, Enum | tuple):
            return {(name,): value}
        members = vars(value)
        attributes = self._initial_values.attributes_of(name)
        return {(name, attribute): members[attribute] for attribute in attributes if attribute in members}

    def _read_statement(self, statement: ast.stmt) -> None:
        if not _is_main_guard(statement):
            self._writes_on_import.update(writes_of_statement(statement).global_names())
            self._initial_values.read(statement)
        elif self._module == "__main__":  # in any other module, the guarded code has not run
            self._writes_after_import.add(writes_of_statement(statement))

        for node in ast.walk(statement):
            if isinstance(node, FunctionDefinition):
                self._read_function(node)

    def _read_function(self, definition: FunctionDefinition) -> None:
        writes = writes_of_function(definition)
        _name, first_line = name_and_line(definition)
        if first_line in self._reached_lines:
            self._written_by_swept_function.update(writes.global_names())
        else:
            self._writes_after_import.add(writes)


def _statements_in(content: bytes) -> list[ast.stmt]:
    """Return the statements at the top of a module's file."""
    try:
        return ast.parse(content).body
    except SyntaxError:  # it may have been edited since it was imported
        return []


def _is_main_guard(statement: ast.stmt) -> bool:
    """Return whether a statement is `if __name__ == "__main__":`, in any spelling."""
    return isinstance(statement, ast.If) and "__main__" in ast.dump(statement.test)


def _value_to_send(module: str, name: DottedName, *, is_certain: bool) -> ChangedGlobal | None:
    """Return what to send for a name that was written to. An object goes whole, and a class's attribute alone."""
    value = globals_of(module).get(name[0], _ABSENT)
    if isinstance(value, ModuleType) and len(name) > 1:  # the write is to a global of that other module
        if value.__name__ not in sys.modules or not is_users_module(value.__name__):
            return None
        return _value_to_send(value.__name__, name[1:], is_certain=is_certain)

    depth = 1
    while isinstance(value, type | FunctionType) and depth < len(name):
        value = getattr(value, name[depth], _ABSENT)
        depth += 1
    if value is _ABSENT:
        return None
    if not is_certain and isinstance(value, _UNCHANGED_BY_METHODS):
        return None
    return ChangedGlobal(module=module, name=name[:depth], value=value, is_certain=is_certain)
