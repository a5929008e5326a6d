"""This module answers simple questions about live modules, functions and their code."""

import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType
from typing import Any

from sweeper.dependencies.places import is_installed_code

_WRAPPED_ATTRIBUTES = ("fn", "py_func", "__wrapped__")  # of Triton, of Numba, and of functools.wraps


def file_of_module(name: str) -> Path | None:
    """Return the source file of a module that has been imported, if it has one."""
    file = getattr(sys.modules.get(name), "__file__", None)
    if file and file.endswith(".py") and Path(file).is_file():
        return Path(file).resolve()
    return None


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


def wrapped_by(value: Any) -> Any:
    """Return the function within a kernel of Triton's or Numba's, or within a decorator's object; or else None."""
    if not hasattr(value, "__dict__"):
        return None
    for attribute in _WRAPPED_ATTRIBUTES:
        inner = getattr(value, attribute, None)
        if callable(inner):
            return inner
    return None
