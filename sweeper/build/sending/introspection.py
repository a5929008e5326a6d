"""This module answers simple questions about live modules, functions and their code."""

import contextlib
import dis
import hashlib
import inspect
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from sweeper.dependencies.places import is_installed_code

_WRAPPED_ATTRIBUTES = ("fn", "py_func", "__wrapped__")  # of Triton, of Numba, and of functools.wraps
_MOST_LAYERS = 16  # by judgement; an object that makes up any attribute would have no end


@dataclass(frozen=True)
class KernelBody:
    """In a description, this marks the Python function that a kernel is compiled from."""

    function: FunctionType


def file_of_module(name: str) -> Path | None:
    """Return the source file of a module that has been imported, if it has one."""
    file = getattr(sys.modules.get(name), "__file__", None)
    if file and file.endswith(".py") and Path(file).is_file():
        return Path(file).resolve()
    return None


def hash_of_module(name: str) -> bytes | None:
    """Return a hash of an imported module's source file as that is now, if it has one."""
    file = file_of_module(name)
    return hashlib.sha256(file.read_bytes()).digest() if file else None


def is_users_module(name: str) -> bool:
    """Return whether a module is the script, the notebook or another file of the user's, and no installed one."""
    if name == "__main__":
        return True
    file = file_of_module(name)
    return file is not None and not is_installed_code(str(file))


def globals_of(module: str) -> dict[str, Any]:
    return vars(sys.modules[module])


def codes_within(code: CodeType) -> Iterator[CodeType]:
    """Yield a function's code, and that of each function, class and comprehension that is defined within it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_within(constant)


def names_read_as_globals(code: CodeType) -> Iterator[str]:
    """Yield the names that some code may look up in its module. They include those of built-in functions."""
    if "globals" in code.co_names:  # any of its strings may be the key in globals()["name"]
        yield from (constant for constant in code.co_consts if isinstance(constant, str))
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield instruction.argval


def globals_read_by(function: FunctionType) -> dict[str, Any]:
    """Return the globals that a function reads, in the order of their names."""
    names = {name for code in codes_within(function.__code__) for name in names_read_as_globals(code)}
    return {name: function.__globals__[name] for name in sorted(names & function.__globals__.keys())}


def variables_of(function: FunctionType) -> dict[str, Any]:
    """Return the values that a function has from outside, by name: its globals, its closure and its defaults."""
    variables = globals_read_by(function)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # an empty cell
            variables[name] = cell.cell_contents
    for parameter in inspect.signature(function, follow_wrapped=False).parameters.values():
        if parameter.default is not parameter.empty:
            variables[parameter.name] = parameter.default
    return variables


def wrapped_by(value: Any) -> Any:
    """Return the function within a kernel of Triton's or Numba's, or within a decorator's object; or else None."""
    attribute = _wrapping_attribute(value)
    return getattr(value, attribute) if attribute else None


def layers_of(value: Any) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yield a value and then each that is wrapped within it, with the attributes that lead there."""
    path: tuple[str, ...] = ()
    for _ in range(_MOST_LAYERS):
        yield path, value
        attribute = _wrapping_attribute(value)
        if not attribute:
            return
        path = (*path, attribute)
        value = getattr(value, attribute)


def _wrapping_attribute(value: Any) -> str | None:
    if not hasattr(value, "__dict__"):
        return None
    for attribute in _WRAPPED_ATTRIBUTES:
        inner = getattr(value, attribute, None)
        if callable(inner) or hasattr(inner, "arg_names"):  # Triton's autotune and heuristics cannot be called
            return attribute
    return None
