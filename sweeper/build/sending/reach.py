"""This module finds the user's own code that a function may run, and the globals that this code reads."""

import argparse
import contextlib
import functools
import pickle
import sys
from collections import deque
from collections.abc import Callable
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

from sweeper.build.sending import kernels
from sweeper.build.sending.introspection import (
    codes_within,
    globals_of,
    is_users_module,
    names_read_as_globals,
    wrapped_by,
)

_PLAIN_DATA = (str, bytes, int, float)
_CONTAINERS = (dict, list, tuple, set, frozenset, deque)


class Global(NamedTuple):
    """A global is known by its module's name and its own."""

    module: str
    name: str


class Reach:
    """A function's reach is found by following every value that it names, so it errs on the side of too much.

    It goes through containers, namespaces and the user's own objects, and into no library's objects but kernels.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.codes: set[CodeType] = set()
        self.globals: set[Global] = set()
        self._modules: set[str] = set()  # the user's modules that the code uses as values
        self._names: set[str] = set()  # all that the code uses, as globals or as attributes
        self._visited: dict[int, Any] = {}  # it holds the values, so that no other one can take their ids

        self._visit(function)
        unvisited = self._module_attributes() - self.globals
        while unvisited:
            for reached in unvisited:
                self._visit_global(reached)
            unvisited = self._module_attributes() - self.globals

    def _module_attributes(self) -> set[Global]:
        """Return the globals that the code may read as `module.name`. Any name that it uses may be of any module."""
        attributes = set()
        for module in self._modules:
            for name in self._names & globals_of(module).keys():
                attributes.add(Global(module, name))
        return attributes

    def _visit_global(self, reached: Global) -> None:
        self.globals.add(reached)
        self._visit(globals_of(reached.module)[reached.name])

    def _visit(self, start: Any) -> None:
        unvisited = [start]  # recursion would overflow on deeply nested data
        while unvisited:
            value = unvisited.pop()
            if id(value) in self._visited or isinstance(value, _PLAIN_DATA):
                continue
            self._visited[id(value)] = value
            if isinstance(value, FunctionType):
                self._visit_function(value)
            elif isinstance(value, ModuleType):
                if is_users_module(value.__name__):
                    self._modules.add(value.__name__)
            else:
                unvisited += _parts_that_may_hold_code(value)

    def _visit_function(self, function: FunctionType) -> None:
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # an empty cell
                self._visit(cell.cell_contents)
        self._visit(wrapped_by(function))
        self._visit(function.__defaults__)
        self._visit(function.__kwdefaults__)
        module = function.__globals__.get("__name__", "")
        if _is_imported_users_module(module):
            for code in codes_within(function.__code__):
                self._visit_code(code, module)

    def _visit_code(self, code: CodeType, module: str) -> None:
        self.codes.add(code)
        self._names.update(code.co_names)
        self._modules.update(filter(_is_imported_users_module, code.co_names))  # the code may import them itself
        for name in names_read_as_globals(code):
            if name in globals_of(module):
                self._visit_global(Global(module, name))


def _is_imported_users_module(name: str) -> bool:
    return name in sys.modules and is_users_module(name)


def _parts_that_may_hold_code(value: Any) -> list[Any]:
    """Return the values within a class, a container or an object through which the user's code may be reached."""
    if isinstance(value, type):
        users_classes = [base for base in value.__mro__ if is_users_module(base.__module__)]
        members = [member for base in users_classes for member in vars(base).values()]
        return [*users_classes, *members]
    if isinstance(value, _CONTAINERS):
        return _members_of(value)
    if isinstance(value, functools.partial):
        return [value.func, *value.args, *value.keywords.values()]
    if is_users_module(type(value).__module__) or isinstance(value, SimpleNamespace | argparse.Namespace):
        return [type(value), *getattr(value, "__dict__", {}).values()]
    of_method_or_property = [getattr(value, name, None) for name in ("__func__", "__self__", "fget")]
    return [wrapped_by(value), *of_method_or_property, *_parts_of_kernel(value)]


def _parts_of_kernel(value: Any) -> list[Any]:
    """Return what a JIT's object was made with, such as an autotuner's hooks and the functions of its heuristics."""
    try:
        recipe = kernels.recipe_for(value)
    except pickle.PicklingError:  # that matters only if it has to be sent
        return []
    return recipe.description if recipe and recipe.description else []


def _members_of(container: Any) -> list[Any]:
    """Return a container's class and members, with a dictionary's values, but without the many that are plain data."""
    members = [*container, *container.values()] if isinstance(container, dict) else container
    return [type(container), *(member for member in members if not isinstance(member, _PLAIN_DATA))]
