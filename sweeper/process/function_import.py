"""This module finds a function in the user's file, and checks that it can be called with a point's arguments."""

import functools
import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any


def import_file(file: Path) -> ModuleType:
    """Import a file under the name that it has within its packages, so that its relative imports work."""
    root = file.parent
    name_parts = [] if file.stem == "__init__" else [file.stem]
    while (root / "__init__.py").exists():
        name_parts.insert(0, root.name)
        root = root.parent
    sys.path.insert(0, str(root))

    package = ".".join(name_parts[:-1])
    if package:
        importlib.import_module(package)
    spec = importlib.util.spec_from_file_location(".".join(name_parts), file)
    assert spec
    module = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module
    exec(compile(file.read_bytes(), file, "exec"), vars(module))  # a cached .pyc misses an edit within the second
    return module


def nested_attribute(owner: Any, names: Sequence[str]) -> Any:
    """Return `owner.a.b` for the names a and b, and the owner itself for no names."""
    return functools.reduce(getattr, names, owner)


def has_yet_to_run(returned: Any) -> bool:
    """Return whether a call has given only the promise of its work, as one with `yield` or `async` does."""
    return inspect.isgenerator(returned) or inspect.isawaitable(returned) or inspect.isasyncgen(returned)


def arguments_to_pass(
    function: Callable[..., Any], names: Collection[str], optional: Collection[str]
) -> dict[str, str]:
    """Return each argument with the name whose value it gets. Optional names that the function lacks are left out.

    Raise TypeError if it does not take one of the others, or if it needs one that is not among them.
    """
    signature = inspect.signature(function)
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in signature.parameters.values())
    passed = {}
    for name in names:
        without_dots = name.replace(".", "_")  # no signature can have model.lr, so model_lr gets its value
        argument = without_dots if without_dots in signature.parameters and without_dots not in names else name
        if takes_any or argument in signature.parameters or name not in optional:
            passed[argument] = name
    arguments = dict.fromkeys(passed)
    signature.bind_partial(**arguments)  # first, so that a misspelt name is reported, and not the one that is missing
    signature.bind(**arguments)
    return passed
