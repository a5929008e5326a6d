"""This module sends what `register_jitable` and `overload` have told Numba, which is kept apart from the function."""

import importlib
import sys
from collections.abc import Iterator
from types import FunctionType
from typing import Any, NamedTuple

from sweeper.build.sending.homes import home_of
from sweeper.build.sending.introspection import variables_of

# For each module with an `overload`, this has the module whose registry it fills.
_REGISTRIES = {
    "numba.core.extending": "numba.core.typing.templates",
    "numba.cuda.extending": "numba.cuda.typing.templates",
}


class Overload(NamedTuple):
    """This is one use of `overload`. Stores hold pickles of this class, so its fields are part of their format."""

    module: str
    function: Any
    implementation: FunctionType
    options: dict[str, Any]

    def register(self) -> None:
        """Tell Numba of the overload, unless another function that calls it has done so."""
        is_known = any(
            known.implementation is self.implementation for known in _overloads_of(self.function, self.module)
        )
        if not is_known:
            importlib.import_module(self.module).overload(self.function, **self.options)(self.implementation)


def overloads_used_by(start: FunctionType) -> list[Overload]:
    """Return the overloads that compiling a function may need, and that no import would register."""
    overloads: list[Overload] = []
    reached = [start]
    for function in reached:  # the list grows meanwhile
        of_function = [overload for module in _REGISTRIES for overload in _overloads_of(function, module)]
        overloads += of_function
        for value in (*variables_of(function).values(), *(overload.implementation for overload in of_function)):
            if isinstance(value, FunctionType) and value not in reached and not home_of(value):
                reached.append(value)
    return overloads


def _overloads_of(function: FunctionType, module: str) -> Iterator[Overload]:
    registry = getattr(sys.modules.get(_REGISTRIES[module]), "builtin_registry", None)
    for value, type_ in getattr(registry, "globals", ()):
        if value is not function:
            continue
        for template in getattr(type_, "templates", ()):
            if hasattr(template, "_overload_func"):
                yield Overload(module, function, template._overload_func, _options_of(template))


def _options_of(template: Any) -> dict[str, Any]:
    return {
        "jit_options": {name: value for name, value in template._jit_options.items() if name != "inline"},
        "strict": template._strict,
        "inline": template._inline.value,
        "prefer_literal": template.prefer_literal,
        **template.metadata,
    }
