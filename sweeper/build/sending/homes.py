"""This module finds where an import gives a function or a kernel, even one that is inside another."""

import importlib
import sys
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from sweeper.build.sending.introspection import globals_of, is_users_module, layers_of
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

    def has(self, value: Any) -> bool:
        """Return whether this is still the very value that is there, which it is not after a reload."""
        return imported(self.module, self.path) is value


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
    layers = [layer for _, layer in layers_of(outermost)]
    if is_users_module(module) and _may_be_wrapped_since_import(layers):
        return None
    for attributes, layer in layers_of(outermost):
        if layer is value:
            return Home(module=module, path=(*names, *attributes))
    if _is_left_from_earlier_import(value, functions[0].__qualname__, present_layers=layers):
        return Home(module=module, path=tuple(names))
    return None


def _is_left_from_earlier_import(kernel: Any, name: str, present_layers: list[Any]) -> bool:
    """Return whether the notebook has a kernel by `from module import name`, and the module has since been reloaded.

    %autoreload updates a function where it is, but not a kernel. One under another name was kept on purpose.
    """
    notebooks_layers = [layer for _, layer in layers_of(globals_of("__main__").get(name))]
    if isinstance(kernel, FunctionType) or notebooks_layers[-1] is present_layers[-1]:
        return False
    from_file = notebooks_layers[-len(present_layers) :]  # any further wrappers are the notebook's own
    return from_file[0] is kernel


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
