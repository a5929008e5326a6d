"""This module describes what a function does and the values that it uses, without where or when it was defined.

A hash of the description is the function's key. So every tuple and list here is part of the store's format: with a
change to their shapes, functions that were measured before would be measured again.
"""

import functools
import hashlib
import io
import pickle
from types import CodeType, FunctionType, ModuleType
from typing import Any

from sweeper.build.sending.introspection import codes_within, file_of_module, is_users_module, wrapped_by

_PROTOCOL = 4  # fixed, since pickle's default changes with Python's version
_KERNEL_OPTIONS = ("targetoptions", "configs")  # of Numba's jit, and of Triton's autotune


def describe(value: Any) -> bytes:
    """Return bytes that are the same for two functions, or other values, if they behave alike."""
    description = io.BytesIO()
    _Describer(description).dump(value)
    return description.getvalue()


class _Describer(pickle.Pickler):
    """This pickler writes a stand-in for each value whose own pickle would say too much or too little."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=_PROTOCOL)
        self._described: set[int] = set()  # the ids of definitions, which may refer to one another in a circle

    def persistent_id(self, value: Any) -> Any:
        """Return the stand-in for a value, or None to have it pickled as usual."""
        if isinstance(value, str):  # pickle would write a string that comes twice by its identity
            return value.encode(errors="surrogatepass")
        if isinstance(value, ModuleType):
            return value.__name__, None
        if isinstance(value, set | frozenset):  # their order differs from one process to the next
            return sorted(map(repr, value))
        if isinstance(value, CodeType):  # without its file and its lines
            return value.co_code, value.co_consts, value.co_names, value.co_varnames
        if isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        if isinstance(value, property):
            return [accessor for accessor in (value.fget, value.fset) if accessor]
        if isinstance(value, functools.cached_property):
            return [value.func]
        if isinstance(value, FunctionType | type):
            return self._definition(value)
        return _wrapped_function(value)

    def _definition(self, definition: FunctionType | type) -> Any:
        """Return the stand-in for a function or a class: its content, or its name if an import can give it."""
        is_local_or_lambda = "<" in definition.__qualname__
        if definition.__module__ != "__main__" and not is_local_or_lambda:
            return definition.__qualname__, _hash_of_file(definition)
        if id(definition) in self._described:
            return definition.__qualname__, None
        self._described.add(id(definition))
        if isinstance(definition, type):
            return _class_content(definition)
        return _function_content(definition)


def _hash_of_file(definition: FunctionType | type) -> bytes | None:
    """Return a hash of the file that an imported function is from. A class goes by its name alone."""
    if isinstance(definition, type):
        return None
    file = file_of_module(definition.__module__)
    return hashlib.sha256(file.read_bytes()).digest() if file else None


def _class_content(class_: type) -> list[Any]:
    """Return a class's members with their names, followed by its bases and its metaclass."""
    members = [(name, member) for name, member in vars(class_).items() if not _is_bookkeeping(name, member)]
    ancestors = [ancestor for ancestor in (*class_.__bases__, type(class_)) if ancestor not in (object, type)]
    return [*members, *ancestors]


def _is_bookkeeping(name: str, member: Any) -> bool:
    """Return whether Python itself has put a member in a class."""
    is_special = name.startswith("__") and name.endswith("__")
    is_method = isinstance(member, FunctionType | staticmethod | classmethod)
    return name == "_abc_impl" or (is_special and not is_method)


def _function_content(function: FunctionType) -> tuple[Any, ...]:
    """Return a function's code and defaults, with the values of its closure, its globals and its attributes."""
    names = {name for code in codes_within(function.__code__) for name in code.co_names}
    used_globals = [function.__globals__[name] for name in sorted(names & function.__globals__.keys())]
    closure = [cell.cell_contents for cell in function.__closure__ or ()]
    attributes = vars(function).items()
    return function.__code__, function.__defaults__, function.__kwdefaults__, closure, used_globals, *attributes


def _wrapped_function(value: Any) -> list[Any] | None:
    """Return the function within a library's object, such as a compiled kernel, followed by the kernel's options."""
    if is_users_module(type(value).__module__):
        return None
    function = wrapped_by(value)
    if function is None:
        return None
    options: list[str] = []
    for name in _KERNEL_OPTIONS:
        settings = vars(value).get(name, ())
        options += map(str, settings.items() if isinstance(settings, dict) else settings)
    return [function, *options]
