"""This module tells what a module's file held when it was imported. Python keeps no record of that."""

import contextlib
import marshal
import sys
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import ModuleType
from weakref import WeakKeyDictionary

_BYTECODE_HEADER_BYTES = 16  # PEP 552


@dataclass(frozen=True)
class _Import:
    """This is one import of a module. A reload is another, and has a new spec."""

    spec: ModuleSpec | None
    content: bytes | None


_latest_imports: WeakKeyDictionary[ModuleType, _Import] = WeakKeyDictionary()


def content_as_imported(name: str, file: Path) -> bytes | None:
    """Return what a module's file held when sweeper first met this import, or None if it had been edited by then."""
    module = sys.modules[name]
    known = _latest_imports.get(module)
    if not known or known.spec is not module.__spec__:
        content = None if _differs_from_bytecode(module, file) else file.read_bytes()
        _latest_imports[module] = _Import(spec=module.__spec__, content=content)
    return _latest_imports[module].content


def _differs_from_bytecode(module: ModuleType, file: Path) -> bool:
    """Compare a file with the bytecode that its import has left. That lasts only until another process imports it."""
    cached = getattr(module, "__cached__", None)
    writes_bytecode = isinstance(module.__loader__, SourceFileLoader) and not sys.dont_write_bytecode
    if cached and writes_bytecode:
        with contextlib.suppress(OSError, EOFError, ValueError, SyntaxError):
            imported = marshal.loads(Path(cached).read_bytes()[_BYTECODE_HEADER_BYTES:])
            return bool(imported != compile(file.read_bytes(), file, "exec", dont_inherit=True))
    return False
