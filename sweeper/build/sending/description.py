"""This module describes what a function does and the values that it uses, without where or when it was defined.

A hash of the description is the function's key. So every tuple and list here is part of the store's format: with a
change to their shapes, functions that were measured before would be measured again.

A description has one of two forms. The first takes in any global that shares its name with an attribute, such as an
array `x` for `threadIdx.x`, and is what stores have for most functions. The exact form takes in only the globals that
are read. It serves wherever no store can have a key of the first form, as for a function that uses a Triton kernel.
"""

import functools
import io
import pickle
from types import CodeType, FunctionType, ModuleType
from typing import Any

from sweeper.build.sending import kernels
from sweeper.build.sending.homes import home_of
from sweeper.build.sending.introspection import (
    KernelBody,
    codes_within,
    globals_read_by,
    hash_of_module,
    is_users_module,
    wrapped_by,
)
from sweeper.build.sending.kernels.recipe import FirstForm, Recipe
from sweeper.build.sending.source_text import globals_named_in, source_with_kernels, without_layout

_PROTOCOL = 4  # fixed, since pickle's default changes with Python's version
PICKLING_ERRORS = (pickle.PicklingError, TypeError, AttributeError, ValueError, RuntimeError)
_KERNEL_OPTIONS = ("targetoptions", "configs")  # of a wrapper that has no recipe


class _NeedsExactForm(Exception):
    """A value has been met that no key of the first form can hold."""


def describe(value: Any) -> bytes:
    """Return bytes that are the same for two functions, or other values, if they behave alike."""
    try:
        return _description(value, is_exact=False)
    except (_NeedsExactForm, *PICKLING_ERRORS):  # the fault may be in a global that is never read
        return _description(value, is_exact=True)


def _description(value: Any, *, is_exact: bool) -> bytes:
    description = io.BytesIO()
    _Describer(description, is_exact=is_exact).dump(value)
    return description.getvalue()


class _Describer(pickle.Pickler):
    """This pickler writes a stand-in for each value whose own pickle would say too much or too little."""

    def __init__(self, file: io.BytesIO, *, is_exact: bool) -> None:
        super().__init__(file, protocol=_PROTOCOL)
        self._is_exact = is_exact
        # These may refer to one another in a circle, so each is described once. A factory makes many of one name.
        self._definitions_by_name: dict[str, list[Any]] = {}
        self._kernels: list[Any] = []

    def reducer_override(self, value: Any) -> Any:
        recipe = kernels.recipe_for(value)
        return recipe.reduction if recipe and recipe.reduction and not recipe.description else NotImplemented

    def persistent_id(self, value: Any) -> Any:
        """Return the stand-in for a value, or None to have it pickled as usual."""
        if isinstance(value, str):  # pickle would write a string that comes twice by its identity
            return value.encode(errors="surrogatepass")
        if isinstance(value, ModuleType):
            return value.__name__, None
        if isinstance(value, set | frozenset):  # their order differs from one process to the next
            return sorted(map(repr, value))
        if isinstance(value, CodeType):  # without its file and its lines
            return value.co_code, value.co_consts, value.co_names, value.co_varnames
        if isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        if isinstance(value, property):
            return [accessor for accessor in (value.fget, value.fset) if accessor]
        if isinstance(value, functools.cached_property):
            return [value.func]
        if isinstance(value, FunctionType | type):
            return self._definition(value)
        if isinstance(value, KernelBody):
            return self._definition(value.function, is_kernel=True)
        recipe = kernels.recipe_for(value)
        return self._kernel(value, recipe) if recipe else _wrapped_function(value)

    def _kernel(self, kernel: Any, recipe: Recipe) -> Any:
        """Return the stand-in for a JIT library's object."""
        if recipe.first_form is FirstForm.BY_RECIPE:
            return recipe.description
        if recipe.first_form is FirstForm.BY_OWN_PICKLE:
            return recipe.description if self._is_exact else None
        if not self._is_exact:
            raise _NeedsExactForm
        position = _position_among(self._kernels, kernel)
        return recipe.description if position is None else ("kernel", position)

    def _definition(self, definition: FunctionType | type, *, is_kernel: bool = False) -> Any:
        """Return the stand-in for a function or a class: its content, or its name if an import can give it."""
        name = definition.__qualname__
        if _comes_by_import(definition):
            return name, _hash_of_file(definition)
        position = _position_among(self._definitions_by_name.setdefault(name, []), definition)
        if position is not None:
            return name, position or None
        if isinstance(definition, type):
            return _class_content(definition)

        source = source_with_kernels(definition)
        if source and not self._is_exact:
            raise _NeedsExactForm
        content = _function_content(definition, is_exact=self._is_exact or is_kernel)
        if source:
            return *content, without_layout(source.text), globals_named_in(source.text, definition)
        return content


def _position_among(seen: list[Any], value: Any) -> int | None:
    """Return where a value is among those that have been seen. If it is new, add it and return None."""
    for position, other in enumerate(seen):
        if other is value:
            return position
    seen.append(value)
    return None


def _comes_by_import(definition: FunctionType | type) -> bool:
    """Return whether the function's process gets a definition from its file, as that is now."""
    is_local_or_lambda = "<" in definition.__qualname__
    if definition.__module__ == "__main__" or is_local_or_lambda:
        return False
    if isinstance(definition, type) or not is_users_module(definition.__module__):
        return True
    return home_of(definition) is not None  # one from before its module was reloaded has none


def _hash_of_file(definition: FunctionType | type) -> bytes | None:
    """Return a hash of the file that an imported function is from. A class goes by its name alone."""
    if isinstance(definition, type):
        return None
    return hash_of_module(definition.__module__)


def _class_content(class_: type) -> list[Any]:
    """Return a class's members with their names, followed by its bases and its metaclass."""
    members = [(name, member) for name, member in vars(class_).items() if not _is_bookkeeping(name, member)]
    ancestors = [ancestor for ancestor in (*class_.__bases__, type(class_)) if ancestor not in (object, type)]
    return [*members, *ancestors]


def _is_bookkeeping(name: str, member: Any) -> bool:
    """Return whether Python itself has put a member in a class."""
    is_special = name.startswith("__") and name.endswith("__")
    is_method = isinstance(member, FunctionType | staticmethod | classmethod)
    return name == "_abc_impl" or (is_special and not is_method)


def _function_content(function: FunctionType, *, is_exact: bool) -> tuple[Any, ...]:
    """Return a function's code and defaults, with the values of its closure, its globals and its attributes."""
    if is_exact:
        used_globals = list(globals_read_by(function).values())
    else:
        names = {name for code in codes_within(function.__code__) for name in code.co_names}
        used_globals = [function.__globals__[name] for name in sorted(names & function.__globals__.keys())]
    closure = [cell.cell_contents for cell in function.__closure__ or ()]
    attributes = vars(function).items()
    return function.__code__, function.__defaults__, function.__kwdefaults__, closure, used_globals, *attributes


def _wrapped_function(value: Any) -> list[Any] | None:
    """Return the function within a library's object, such as a compiled kernel, followed by the kernel's options."""
    if is_users_module(type(value).__module__):
        return None
    function = wrapped_by(value)
    if function is None:
        return None
    options: list[str] = []
    for name in _KERNEL_OPTIONS:
        settings = vars(value).get(name, ())
        options += map(str, settings.items() if isinstance(settings, dict) else settings)
    return [function, *options]
