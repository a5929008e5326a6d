"""Triton's key has a kernel's text, that of its device functions, and the `tl.constexpr` globals that it names.

It lacks a global or a closure's variable that holds a type or a named tuple, anything that is reached as `module.NAME`,
the values of defaults, and the files that override a kernel's code. `DependenciesFinder` in triton/runtime/jit.py and
`compile` in triton/compiler/compiler.py show this.
"""

import ast
import inspect
import os
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

_ABSENT = object()


def complete_keys(triton: ModuleType) -> None:
    """Add what Triton leaves out to each kernel's key. A kernel with nothing of the kind keeps its place in the cache.

    The hash of a kernel's source stays as it is, since that names its folders for TRITON_KERNEL_DUMP and for overrides.
    """
    compiler = sys.modules.get("triton.compiler.compiler")
    tritons_key = getattr(compiler, "get_cache_key", None)
    if not tritons_key:  # as before Triton 3.5
        os.environ["TRITON_ALWAYS_COMPILE"] = "1"
        return

    def complete_key(*arguments: Any, **keywords: Any) -> str:
        key: str = tritons_key(*arguments, **keywords)
        try:
            source, _backend, options, *_ = arguments
            left_out = [*_values_named_by(_kernels_in(source)), *_overriding_code(triton, options)]
        except Exception:  # this release differs, so the kernel gets a key that no cache has
            left_out = [uuid.uuid4().hex]
        return f"{key}-{left_out}" if left_out else key

    vars(compiler)["get_cache_key"] = complete_key


def _kernels_in(source: Any) -> list[Any]:
    """Return the kernel that is being compiled, and those that it is given as constants."""
    if type(source).__name__ == "IRSource":  # its key has its whole text
        return []
    return [source.fn, *filter(_is_kernel, source.constants.values())]


def _overriding_code(triton: ModuleType, options: Any) -> list[tuple[str, bytes]]:
    """Return the name and the content of each file that Triton may use in place of the code that it generates."""
    files = []
    if getattr(options, "ir_override", None):
        files.append(Path(options.ir_override))
    if triton.knobs.compilation.override:
        files += sorted(Path(triton.knobs.cache.override_dir).glob("*/*"))
    return [(str(file), file.read_bytes()) for file in files if file.is_file()]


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
