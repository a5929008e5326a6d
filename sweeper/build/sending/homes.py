"""This module finds where an import gives a function or a kernel, even one that is inside another."""

import hashlib
import importlib
import sys
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from sweeper.build.sending.introspection import file_of_module, is_users_module, layers_of
from sweeper.build.sending.source_text import number_of_decorators, source_of
from sweeper.process.function_import import nested_attribute


@dataclass(frozen=True)
class Home:
    """A value's home is a module, and the attributes that lead from there to the value."""

    module: str
    path: tuple[str, ...]

    def reduction(self) -> tuple[Any, ...]:
        """Return how a pickle refers to the value."""
        return imported, (self.module, self.path)

    def hash_of_file(self) -> bytes | None:
        file = file_of_module(self.module)
        return hashlib.sha256(file.read_bytes()).digest() if file else None


def home_of(value: Any) -> Home | None:
    """Return where another process finds a function, or a wrapper of one. A notebook's or a script's has no home."""
    functions = [layer for _, layer in layers_of(value) if isinstance(layer, FunctionType)]
    if not functions:
        return None
    module = functions[0].__module__
    if module == "__main__" or module not in sys.modules:
        return None

    names = functions[0].__qualname__.split(".")
    try:
        outermost = nested_attribute(sys.modules[module], names)
    except AttributeError:
        return None
    layers = list(layers_of(outermost))
    if is_users_module(module) and _may_be_wrapped_since_import([layer for _, layer in layers]):
        return None
    for attributes, layer in layers:
        if layer is value:
            return Home(module=module, path=(*names, *attributes))
    return None


def _may_be_wrapped_since_import(layers: list[Any]) -> bool:
    """Return whether a function has more wrappers than decorators, as after `module.f = njit(module.f)`."""
    *wrappers, function = layers
    if not isinstance(function, FunctionType) or all(isinstance(wrapper, FunctionType) for wrapper in wrappers):
        return False
    source = source_of(function.__code__)
    return source is not None and len(wrappers) > number_of_decorators(source.text)


def imported(module: str, path: tuple[str, ...]) -> Any:
    """Return the value that has this home. Pickles in stores name this function."""
    return nested_attribute(importlib.import_module(module), path)
