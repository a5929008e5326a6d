"""This module tells whether a function's file has been edited since its import. Python keeps no record of that."""

import contextlib
import linecache
import marshal
import sys
from pathlib import Path
from types import FunctionType
from weakref import WeakKeyDictionary

from sweeper.build.sending.introspection import file_of_module, is_users_module

_BYTECODE_HEADER_BYTES = 16  # PEP 552
# The signs of an edit do not last, so each file is judged once. It has None here if it had been edited by then.
_content_as_imported: WeakKeyDictionary[FunctionType, bytes | None] = WeakKeyDictionary()


def was_edited_since_import(function: FunctionType, text_as_imported: str) -> bool:
    """Return whether the user's file of a function is known to have changed. The text is any part of it, or empty."""
    file = file_of_module(function.__module__)
    if not file or not is_users_module(function.__module__):
        return False
    content = file.read_bytes()
    if function not in _content_as_imported:
        is_edited = _differs_from_text_read(function, file, text_as_imported) or _differs_from_bytecode(function, file)
        _content_as_imported[function] = None if is_edited else content
    return content != _content_as_imported[function]


def _differs_from_text_read(function: FunctionType, file: Path, text_as_imported: str) -> bool:
    """Compare a file with what `inspect` has read of it. Any traceback since the edit has had it read again."""
    text = file.read_text(encoding="utf-8-sig", errors="replace")
    remembered = "".join(linecache.getlines(function.__code__.co_filename))
    return remembered.rstrip() != text.rstrip() or text_as_imported.rstrip() not in text


def _differs_from_bytecode(function: FunctionType, file: Path) -> bool:
    """Compare a file with the bytecode that its import has left. Another process's import would replace that."""
    cached = getattr(sys.modules[function.__module__], "__cached__", None)
    if cached and not sys.dont_write_bytecode:
        with contextlib.suppress(OSError, EOFError, ValueError, SyntaxError):
            imported = marshal.loads(Path(cached).read_bytes()[_BYTECODE_HEADER_BYTES:])
            return bool(imported != compile(file.read_bytes(), file, "exec", dont_inherit=True))
    return False
