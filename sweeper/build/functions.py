"""Puts a Python function where another process can find it: by its file, or else as a pickle."""

import functools
import hashlib
import inspect
import io
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from sweeper.errors import SweeperError


def name_of(function: Callable[..., Any]) -> str:
    name = getattr(getattr(function, "func", function), "__name__", "")
    return name if name.isidentifier() else "function"


def _file_of(value: Any) -> Path | None:
    file = getattr(sys.modules.get(getattr(value, "__module__", "")), "__file__", None)
    return Path(file).resolve() if file and file.endswith(".py") and Path(file).is_file() else None


def _is_importable(value: Any) -> bool:
    """Importing a script that has no guard would run its sweep again."""
    if not (file := _file_of(value)) or not isinstance(name := getattr(value, "__qualname__", None), str):
        return False
    module: Any = sys.modules[value.__module__]
    is_safe = value.__module__ != "__main__" or re.search(rb"^if __name__ ==", file.read_bytes(), re.MULTILINE)
    is_indented = isinstance(value, FunctionType) and value.__module__ == "__main__" and _is_under_guard(value)
    found = functools.reduce(lambda owner, part: getattr(owner, part, None), name.split("."), module)
    return bool(is_safe) and not is_indented and found is value


def _is_under_guard(function: FunctionType) -> bool:
    return "." not in function.__qualname__ and inspect.getsource(function)[:1].isspace()


def by_file(function: Callable[..., Any]) -> str | None:
    """As the key `function` has it."""
    return f"{_file_of(function)}:{function.__qualname__}" if _is_importable(function) else None


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for each in code.co_consts:
        yield from _codes(each) if isinstance(each, CodeType) else ()


class _Describer(pickle.Pickler):
    """Writes what a function does and the values that it uses, without where or when it was defined."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=4)
        self._seen: set[int] = set()

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, str):  # pickle would write a string that comes twice by its identity
            return value.encode(errors="surrogatepass")
        if isinstance(value, ModuleType):
            return value.__name__, None
        if isinstance(value, set | frozenset):
            return sorted(map(repr, value))
        if isinstance(value, CodeType):
            return value.co_code, value.co_consts, value.co_names, value.co_varnames
        if isinstance(value, staticmethod | classmethod | property):
            return [getattr(value, "__func__", None) or getattr(value, "fget", None)]
        if isinstance(value, FunctionType | type):
            return self._definition(value)
        inner = (getattr(value, name, None) for name in ("fn", "py_func", "__wrapped__"))  # Triton, Numba, a decorator
        return next(([each] for each in inner if callable(each)), None) if hasattr(value, "__dict__") else None

    def _definition(self, value: FunctionType | type) -> Any:
        is_own = value.__module__ == "__main__" or "<" in value.__qualname__
        if id(value) in self._seen or not is_own:
            file = _file_of(value) if not is_own and isinstance(value, FunctionType) else None
            return value.__qualname__, file and hashlib.sha256(file.read_bytes()).digest()
        self._seen.add(id(value))
        if isinstance(value, type):
            return [(k, v) for k, v in vars(value).items() if not k.startswith("_") or isinstance(v, FunctionType)]
        used = sorted({name for code in _codes(value.__code__) for name in code.co_names} & value.__globals__.keys())
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return value.__code__, value.__defaults__, value.__kwdefaults__, cells, [value.__globals__[k] for k in used]


def pickled(function: Callable[..., Any]) -> tuple[str, bytes]:
    """A name that changes with what it does, and its pickle."""
    import cloudpickle

    try:
        content = cloudpickle.dumps(function)
        _Describer(description := io.BytesIO()).dump(function)
    except (pickle.PicklingError, TypeError, AttributeError, ValueError) as error:
        raise SweeperError(
            f"function: {name_of(function)} uses something that cannot be sent to another process ({error}). Make that "
            "within the function, or put the function in a file of its own and import it."
        ) from None
    return hashlib.sha256(description.getvalue()).hexdigest()[:16], content
