"""Puts a Python function where another process can find it: by its file, or else as a pickle."""

import functools
import hashlib
import inspect
import io
import pickle
import re
import sys
from collections.abc import Callable
from types import CodeType, FunctionType, ModuleType
from typing import Any

from sweeper.build.function_state import (
    ChangedGlobal,
    changed_globals,
    codes_within,
    file_of_module,
    is_users_module,
    wrapped_by,
)
from sweeper.errors import SweeperError
from sweeper.process.host import SentFunction

_CANNOT_PICKLE = (pickle.PicklingError, TypeError, AttributeError, ValueError)
_OPTIONS_OF_KERNELS = ("targetoptions", "configs")  # of Numba's jit, and of Triton's autotune


def name_of(function: Callable[..., Any]) -> str:
    name = getattr(getattr(function, "func", function), "__name__", "")
    return name if name.isidentifier() else "function"


def _is_importable(value: Any) -> bool:
    """Return whether importing its file gives a function or a class. A script with no guard would sweep again."""
    file = file_of_module(getattr(value, "__module__", ""))
    name = getattr(value, "__qualname__", None)
    if not file or not isinstance(name, str):
        return False
    module: Any = sys.modules[value.__module__]
    if functools.reduce(lambda owner, part: getattr(owner, part, None), name.split("."), module) is not value:
        return False
    if value.__module__ != "__main__":
        return True
    return bool(re.search(rb"^if __name__ ==", file.read_bytes(), re.MULTILINE)) and not _is_under_guard(value)


def _is_under_guard(value: Any) -> bool:
    if not isinstance(value, FunctionType | type) or "." in value.__qualname__:
        return False
    try:
        return inspect.getsource(value)[:1].isspace()
    except OSError:  # a class that a call has made, such as a named tuple
        return False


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
        if isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        if isinstance(value, property):
            return [accessor for accessor in (value.fget, value.fset) if accessor]
        if isinstance(value, functools.cached_property):
            return [value.func]
        if isinstance(value, FunctionType | type):
            return self._definition(value)
        inner = None if is_users_module(type(value).__module__) else wrapped_by(value)
        return inner and [inner, *_options_of(value)]

    def _definition(self, value: FunctionType | type) -> Any:
        is_own = value.__module__ == "__main__" or "<" in value.__qualname__
        if id(value) in self._seen or not is_own:
            file = file_of_module(value.__module__) if not is_own and isinstance(value, FunctionType) else None
            return value.__qualname__, file and hashlib.sha256(file.read_bytes()).digest()
        self._seen.add(id(value))
        if isinstance(value, type):
            members = [(name, member) for name, member in vars(value).items() if not _is_bookkeeping(name, member)]
            return members + [kin for kin in (*value.__bases__, type(value)) if kin not in (object, type)]
        names = {name for code in codes_within(value.__code__) for name in code.co_names}
        used = [value.__globals__[name] for name in sorted(names & value.__globals__.keys())]
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return value.__code__, value.__defaults__, value.__kwdefaults__, cells, used, *vars(value).items()


def _is_bookkeeping(name: str, member: Any) -> bool:
    """Return whether Python itself has put a member in a class."""
    is_special = name.startswith("__") and name.endswith("__")
    return name == "_abc_impl" or (is_special and not isinstance(member, FunctionType | staticmethod | classmethod))


def _options_of(kernel: Any) -> list[str]:
    options = [vars(kernel)[name] for name in _OPTIONS_OF_KERNELS if name in vars(kernel)]
    return [str(item) for listed in options for item in (listed.items() if isinstance(listed, dict) else listed)]


def _description(value: Any) -> bytes:
    description = io.BytesIO()
    _Describer(description).dump(value)
    return description.getvalue()


def _pickled_value(value: Any, *, script_is_imported: bool) -> bytes:
    """Return a global's pickle. A class of the script goes by its name, to be the one that the function sees."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, value: Any) -> str | None:
            is_of_script = isinstance(value, type | FunctionType) and value.__module__ == "__main__"
            return value.__qualname__ if script_is_imported and is_of_script and _is_importable(value) else None

    content = io.BytesIO()
    Pickler(content).dump(value)
    return content.getvalue()


def _globals_to_send(function: Callable[..., Any], *, is_imported: bool) -> list[tuple[ChangedGlobal, bytes, bytes]]:
    """Return each changed global with its description and its pickle. A pickled function brings those of its script."""
    sent = []
    for change in changed_globals(function):
        if change.module == "__main__" and not (is_imported and function.__module__ == "__main__"):
            continue
        try:
            sent.append(
                (change, _description(change.value), _pickled_value(change.value, script_is_imported=is_imported))
            )
        except _CANNOT_PICKLE as error:
            if change.is_certain:
                raise SweeperError(
                    f"function: {name_of(function)} uses {'.'.join(change.name)}, which was set after its file was "
                    f"imported and cannot be sent to another process ({error}). Make it within the function, or at the "
                    "top of the file."
                ) from None
    return sent


def reference_or_pickle(function: Callable[..., Any]) -> tuple[str, bytes | None]:
    """Return the function as the key `function` has it; or else a hash of what it does, and its pickle."""
    import cloudpickle

    file = file_of_module(function.__module__) if _is_importable(function) else None
    sent = _globals_to_send(function, is_imported=bool(file))
    if file and not sent:
        return f"{file}:{function.__qualname__}", None
    try:
        description = file.read_bytes() + function.__qualname__.encode() if file else _description(function)
        content = b"" if file else cloudpickle.dumps(function)
    except _CANNOT_PICKLE as error:
        raise SweeperError(
            f"function: {name_of(function)} uses something that cannot be sent to another process ({error}). Make that "
            "within the function, or put the function in a file of its own and import it."
        ) from None
    if sent:
        description += b"".join(repr((change.module, change.name)).encode() + value for change, value, _ in sent)
        own_module = function.__module__ if file else None
        values = [
            (None if change.module == own_module else change.module, change.name, value) for change, _, value in sent
        ]
        content = pickle.dumps(SentFunction(content or (str(file), function.__qualname__), values))
    return hashlib.sha256(description).hexdigest()[:16], content
