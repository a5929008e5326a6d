"""This module pickles a function with its kernels and its text, and says which variable is at fault if it cannot."""

import contextlib
import functools
import io
import pickle
import re
from types import FunctionType
from typing import Any

import cloudpickle

from sweeper.build.sending import kernels
from sweeper.build.sending.description import PICKLING_ERRORS
from sweeper.build.sending.homes import home_of
from sweeper.build.sending.introspection import is_users_module, variables_of
from sweeper.build.sending.source_text import SourceText, globals_named_in, source_of, source_with_kernels

_SCRIPTS_MODULE = re.compile(rb"__(mp_)?main__")  # multiprocessing gives it the second name
_CACHED_FUNCTION = type(functools.cache(print))


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """This pickler adds to cloudpickle what a notebook's kernels need."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.functions: list[FunctionType] = []  # those that have gone by their content

    def reducer_override(self, value: Any) -> Any:
        recipe = kernels.recipe_for(value)
        if recipe and recipe.reduction:
            return recipe.reduction
        if isinstance(value, FunctionType):
            return self._reduce_function(value)
        if isinstance(value, _CACHED_FUNCTION) and not home_of(value):  # its own pickle is its name
            return cached, (value.__wrapped__, value.cache_parameters())
        _refuse_homeless_ufunc(value)
        return super().reducer_override(value)

    def _reduce_function(self, function: FunctionType) -> Any:
        reduction = super().reducer_override(function)
        if reduction is NotImplemented:  # it goes by its name
            return reduction
        home = home_of(function)
        if home and is_users_module(home.module):  # its key has the file's hash, so it must come from the file
            return home.reduction()

        self.functions.append(function)
        source = source_with_kernels(function)
        named_globals = globals_named_in(source.text, function) if source else {}
        if not source and is_users_module(function.__module__):
            source = source_of(function.__code__)  # only for tracebacks
        if not source:
            return reduction
        make, arguments, state, _, _, set_state = reduction
        return make, arguments, (set_state, state, source, named_globals), None, None, finish_function


def finish_function(function: FunctionType, parts: tuple[Any, Any, SourceText, dict[str, Any]]) -> None:
    """Give a function its state as cloudpickle does, and then its text. Pickles in stores name this function."""
    set_state, state, source, named_globals = parts
    set_state(function, state)
    function.__code__ = source.attach_to(function.__code__)
    function.__globals__.update(named_globals)


def cached(function: FunctionType, parameters: dict[str, Any]) -> Any:
    """Return a function with an empty `functools.lru_cache`. Pickles in stores name this function."""
    return functools.lru_cache(**parameters)(function)


def _refuse_homeless_ufunc(value: Any) -> None:
    """Refuse a ufunc that was compiled here. Its pickle is only its name, and it has not kept its function."""
    if type(value).__name__ == "ufunc" and _SCRIPTS_MODULE.search(pickle.dumps(value)):
        raise pickle.PicklingError("this ufunc has only machine code")


def dumps(value: Any) -> bytes:
    content = io.BytesIO()
    Pickler(content).dump(value)
    return content.getvalue()


class _ShallowPickler(Pickler):
    """This pickler stops at functions, so that a failure is that of the value itself."""

    def persistent_id(self, value: Any) -> str | None:
        return "function" if isinstance(value, FunctionType) else None


def variable_at_fault(function: Any) -> str | None:
    """Return the name of a variable that keeps a function from being pickled, as in "lock (in helper)"."""
    pickler = Pickler(io.BytesIO())
    with contextlib.suppress(*PICKLING_ERRORS):
        pickler.dump(function)
    users_functions = [sent for sent in pickler.functions if is_users_module(sent.__module__)]
    for user in reversed(users_functions):
        for name, value in variables_of(user).items():
            try:
                _ShallowPickler(io.BytesIO()).dump(value)
            except PICKLING_ERRORS:
                return name if user is function else f"{name} (in {user.__name__})"
    return None
