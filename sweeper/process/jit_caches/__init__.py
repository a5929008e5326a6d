"""This package keeps a JIT's cache on disk from giving a function's process the code from before an edit.

Each library leaves something out of its cache's keys. sweeper would measure again after an edit to that, and time the
old code. So the rest is added to the keys, in this process only, as soon as the library has been imported.
"""

import importlib
import importlib.abc
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

# For each library's module that makes keys, this names the module here whose `complete_keys` is called with it.
_COMPLETERS = {
    "triton.compiler.compiler": "triton_keys",
    "numba.core.caching": "numba_keys",
    "numba.cuda.core.caching": "numba_keys",
    "cupy.cuda.compiler": "cupy_keys",
}


def complete_keys_on_import(function_file: Path) -> None:
    """Have each JIT's keys completed once it is imported. The file is the function's source or its pickle."""
    sys.meta_path.insert(0, _Finder(function_file))


class _Finder(importlib.abc.MetaPathFinder):
    """This finder leaves the finding to the others, and only adds a step to the loading of the JITs' modules."""

    def __init__(self, function_file: Path) -> None:
        self._function_file = function_file

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _COMPLETERS:
            return None
        others = [
            finder for finder in sys.meta_path if hasattr(finder, "find_spec") and not isinstance(finder, _Finder)
        ]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader, self._function_file)  # type: ignore[assignment]
        return spec


class _Loader:
    """This loader is another one in every respect, and then completes the module's keys."""

    def __init__(self, loader: importlib.abc.Loader, function_file: Path) -> None:
        self._loader = loader
        self._function_file = function_file

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        completer = importlib.import_module(f"{__name__}.{_COMPLETERS[module.__name__]}")
        completer.complete_keys(module, self._function_file)
