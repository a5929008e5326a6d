"""With `cache=True`, Numba notices an edit only to the function's own file, as its manual says under "Caching"."""

import hashlib
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from sweeper.dependencies.places import is_installed_code


def complete_keys(caching: ModuleType, function_file: Path) -> None:
    """Add all the user's code to the key of each of the user's functions. An installed one keeps its key."""
    numbas_key = getattr(caching.Cache, "_index_key", None)
    if not numbas_key:
        return

    def complete_key(cache: Any, *arguments: Any) -> Any:
        key = numbas_key(cache, *arguments)
        if is_installed_code(cache._py_func.__code__.co_filename):
            return key
        return (*key, _hash_of_users_code(function_file))

    caching.Cache._index_key = complete_key


def _hash_of_users_code(function_file: Path) -> str:
    """Return a hash of the user's modules that have been imported. A pickle's name is a hash of what it sends."""
    files = {getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())}
    content = hashlib.sha256(function_file.name.encode())
    for file in sorted(file for file in files if isinstance(file, str) and not is_installed_code(file)):
        if file.endswith(".py") and Path(file).is_file():
            content.update(Path(file).read_bytes())
    return content.hexdigest()
