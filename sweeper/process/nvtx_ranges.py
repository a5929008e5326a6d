"""This module marks the NVTX ranges by which a profiler tells the points of one process apart."""

import contextlib
import functools
import importlib
import importlib.util
import os
from collections.abc import Iterator
from types import ModuleType


@contextlib.contextmanager
def nvtx_range(name: str) -> Iterator[None]:
    """Mark the block with a range of the kind that spans all threads, since a framework may launch from its own."""
    nvtx = _enabled_nvtx()
    range_id = nvtx.start_range(name)
    try:
        yield
    finally:
        nvtx.end_range(range_id)


@functools.cache
def _enabled_nvtx() -> ModuleType:
    """Return the package nvtx.

    Where NVTX_DISABLE has turned it off, return a private copy that is on. The function's own ranges stay off.
    """
    package = importlib.import_module("nvtx")
    users_setting = os.environ.pop("NVTX_DISABLE", None)
    if users_setting is None:
        return package
    spec = importlib.util.find_spec(package.start_range.__module__)
    assert spec and spec.loader
    private_copy = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(private_copy)
    os.environ["NVTX_DISABLE"] = users_setting
    return private_copy
