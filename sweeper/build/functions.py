"""This module puts a Python function where another process can find it: by its file, or else as a pickle."""

import hashlib
import inspect
import io
import pickle
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType
from typing import Any

from sweeper.build.sending.changed_globals import ChangedGlobal, changed_globals
from sweeper.build.sending.description import PICKLING_ERRORS, describe
from sweeper.build.sending.introspection import file_of_module
from sweeper.build.sending.source_text import NoSource
from sweeper.errors import SweeperError
from sweeper.process.host import SentFunction

_MAIN_GUARD = re.compile(rb"^if __name__ ==", re.MULTILINE)
_HASH_DIGITS = 16  # as stores have it


@dataclass(frozen=True)
class _SentGlobal:
    """A changed global is sent as a pickle, and counts towards the function's key by its description."""

    change: ChangedGlobal
    description: bytes
    pickled: bytes


def name_of(function: Callable[..., Any]) -> str:
    """Return a name for a function that can also name a campaign. A `functools.partial` has its function's."""
    unwrapped = getattr(function, "func", function)
    name = getattr(unwrapped, "__name__", "")
    return name if name.isidentifier() else "function"


def reference_or_pickle(function: Callable[..., Any]) -> tuple[str, bytes | None]:
    """Return "FILE:NAME" and None, if importing that file gives the function just as it is now.

    Otherwise return a hash of what the function does, and a pickle from which its process can restore it.
    """
    file = file_of_module(function.__module__) if _is_importable(function) else None
    sent_globals = _globals_to_send(function, is_imported=file is not None)
    if file and not sent_globals:
        return f"{file}:{function.__qualname__}", None

    if file:
        description = file.read_bytes() + function.__qualname__.encode()
        content = _pickle_with_globals((str(file), function.__qualname__), sent_globals, function.__module__)
    else:
        description, content = _describe_and_pickle(function)
        if sent_globals:
            content = _pickle_with_globals(content, sent_globals, module_of_file=None)

    for sent in sent_globals:
        description += repr((sent.change.module, sent.change.name)).encode() + sent.description
    return hashlib.sha256(description).hexdigest()[:_HASH_DIGITS], content


def _describe_and_pickle(function: Callable[..., Any]) -> tuple[bytes, bytes]:
    from sweeper.build.sending import pickling  # cloudpickle is slow to import

    try:
        return describe(function), pickling.dumps(function)
    except NoSource as error:
        raise SweeperError(f"function: {error}") from None
    except PICKLING_ERRORS as error:
        variable = pickling.variable_at_fault(function) or "something"
        raise SweeperError(
            f"function: {name_of(function)} uses {variable}, which cannot be sent to another process ({error}). Make "
            "it within the function. Or make it in a file, such as shared.py, and have the function use `shared.NAME` "
            "after `import shared`."
        ) from None


def _pickle_with_globals(
    function: bytes | tuple[str, str], sent_globals: list[_SentGlobal], module_of_file: str | None
) -> bytes:
    """Return a pickled `SentFunction`. The module of the function's file goes unnamed, since it may be `__main__`."""
    values = []
    for sent in sent_globals:
        module = None if sent.change.module == module_of_file else sent.change.module
        values.append((module, sent.change.name, sent.pickled))
    return pickle.dumps(SentFunction(function=function, values=values))


def _globals_to_send(function: Callable[..., Any], *, is_imported: bool) -> list[_SentGlobal]:
    """Return the changed globals that a function's process needs. `is_imported` says that it goes by its file."""
    # Only then does the process import the script. A pickled function brings the script's globals along by itself.
    needs_scripts_globals = is_imported and function.__module__ == "__main__"
    sent_globals = []
    for change in changed_globals(function):
        if change.module == "__main__" and not needs_scripts_globals:
            continue
        try:
            description = describe(change.value)
            pickled = _pickle_global(change.value, script_is_imported=is_imported)
        except PICKLING_ERRORS as error:
            if not change.is_certain:  # such as a lock, of which only a method was called
                continue
            raise SweeperError(
                f"function: {name_of(function)} uses {'.'.join(change.name)}, which was set after its file was "
                f"imported and cannot be sent to another process ({error}). Make it within the function, or at the "
                "top of the file."
            ) from None
        sent_globals.append(_SentGlobal(change=change, description=description, pickled=pickled))
    return sent_globals


def _pickle_global(value: Any, *, script_is_imported: bool) -> bytes:
    """Return the pickle of a global's value."""
    from sweeper.build.sending import pickling

    class Pickler(pickling.Pickler):
        """This pickler sends the script's classes and functions by name, to be those that the function sees."""

        def persistent_id(self, part: Any) -> str | None:
            is_defined_by_script = isinstance(part, type | FunctionType) and part.__module__ == "__main__"
            if script_is_imported and is_defined_by_script and _is_importable(part):
                return str(part.__qualname__)
            return None

    content = io.BytesIO()
    Pickler(content).dump(value)
    return content.getvalue()


def _is_importable(definition: Any) -> bool:
    """Return whether another process gets a function or a class by importing its file."""
    file = file_of_module(getattr(definition, "__module__", ""))
    if not file or not _is_found_by_name(definition):
        return False
    if definition.__module__ != "__main__":
        return True
    return _has_main_guard(file) and not _is_under_guard(definition)


def _is_found_by_name(definition: Any) -> bool:
    """Return whether a definition's qualified name leads from its module to that very definition."""
    qualified_name = getattr(definition, "__qualname__", None)
    if not isinstance(qualified_name, str):
        return False
    owner: Any = sys.modules[definition.__module__]
    for name in qualified_name.split("."):
        owner = getattr(owner, name, None)
    return owner is definition


def _has_main_guard(script: Path) -> bool:
    """Return whether a script can be imported. One with no guard would start its sweep again."""
    return bool(_MAIN_GUARD.search(script.read_bytes()))


def _is_under_guard(definition: Any) -> bool:
    """Return whether a definition at the top level of a script is indented, so that an import may not reach it."""
    if not isinstance(definition, FunctionType | type) or "." in definition.__qualname__:
        return False
    try:
        return inspect.getsource(definition)[:1].isspace()
    except OSError:  # it is a class that a call has made, such as a named tuple
        return False
