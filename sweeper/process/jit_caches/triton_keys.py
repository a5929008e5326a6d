"""Triton's key has a kernel's text, that of its device functions, and the `tl.constexpr` globals that it names.

It lacks a global or a closure's variable that holds a type or a named tuple, anything that is reached as `module.NAME`,
and the values of defaults. `DependenciesFinder` in triton/runtime/jit.py shows this.
"""

import ast
import hashlib
import inspect
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

_ABSENT = object()


def complete_keys(compiler: ModuleType, _function_file: Path) -> None:
    """Add the values that a kernel names to its hash. A kernel that names none keeps its place in the cache."""
    tritons_hash = compiler.ASTSource.hash

    def complete_hash(source: Any) -> str:
        passed = [constant for constant in getattr(source, "constants", {}).values() if _is_kernel(constant)]
        values = _values_named_by([source.fn, *passed])
        key: str = tritons_hash(source)
        return hashlib.sha256(repr((key, values)).encode()).hexdigest() if values else key

    compiler.ASTSource.hash = complete_hash


def _is_kernel(value: Any) -> bool:
    return hasattr(type(value), "cache_key") and hasattr(value, "fn")


def _values_named_by(kernels: list[Any]) -> list[str]:
    """Return the text of each value that some kernels name, and that the kernels which they call name."""
    texts = []
    visited = set()
    pending = list(kernels)
    while pending:
        kernel = pending.pop()
        if id(kernel) in visited or str(kernel.fn.__module__).startswith("triton."):
            continue
        visited.add(id(kernel))
        for name, value in _outside_values(kernel):
            if type(value).__name__ == "constexpr":
                value = value.value
            methods = getattr(value, "hash_attrs", ()) if isinstance(value, type) else ()  # of an aggregate
            called = [part for part in (value, *methods) if _is_kernel(part)]
            pending += called
            if not called and not callable(value) and not isinstance(value, ModuleType):
                texts.append(f"{name}={value!r}")
    return texts


def _outside_values(kernel: Any) -> Iterator[tuple[str, Any]]:
    """Yield each name or dotted name in a kernel that is not of its own variables or Triton's, with its value."""
    function = kernel.fn
    scope = {**function.__globals__, **inspect.getclosurevars(function).nonlocals}
    definition = ast.parse(kernel.src).body[0]
    assert isinstance(definition, ast.FunctionDef)
    in_defaults = set(ast.walk(definition.args))  # where a parameter's name is still that of a global

    for node in ast.walk(definition):
        if not isinstance(node, ast.Name | ast.Attribute):
            continue
        name = ast.unparse(node)
        first, *attributes = name.split(".")
        if first in function.__code__.co_varnames and node not in in_defaults:
            continue
        value = scope.get(first, _ABSENT)
        if isinstance(value, ModuleType) and value.__name__.partition(".")[0] == "triton":
            continue
        for attribute in attributes:
            value = getattr(value, attribute, _ABSENT)
        if value is not _ABSENT:
            yield name, value
