"""This package keeps a JIT's cache on disk from giving a function's process the code from before an edit.

Each library leaves something out of its cache's keys. sweeper would measure again after an edit to that, and time the
old code. So the rest is added to the keys, in this process only, as soon as the library has been imported.
"""

import importlib
from pathlib import Path
from types import ModuleType

from sweeper.process.import_hooks import act_after_import

# For each library's module that makes keys, this names the module here whose `complete_keys` is called with it.
_COMPLETERS = {
    "triton.compiler.compiler": "triton_keys",
    "numba.core.caching": "numba_keys",
    "numba.cuda.core.caching": "numba_keys",
    "cupy.cuda.compiler": "cupy_keys",
}


def complete_keys_on_import(function_file: Path) -> None:
    """Have each JIT's keys completed once it is imported. The file is the function's source or its pickle."""

    def complete_keys(module: ModuleType) -> None:
        completer = importlib.import_module(f"{__name__}.{_COMPLETERS[module.__name__]}")
        completer.complete_keys(module, function_file)

    act_after_import(dict.fromkeys(_COMPLETERS, complete_keys))
