"""This module makes Triton compile for a named architecture, whichever GPU there is and with none.

Triton is set up as it is imported, and no sooner, so that the user's imports and variables keep their order.
"""

import contextlib
import importlib.abc
import importlib.util
import os
import sys
from collections.abc import Callable
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from sweeper.gpu.architectures import WARP, capability_or_lowest

_INTERPRET = "TRITON_INTERPRET"


def aim_at(arch: str) -> None:
    """Have Triton take the GPU to be of an architecture, once it has been imported."""
    actions: dict[str, Callable[[Any], None]] = {
        "triton.knobs": _turn_interpreter_off,
        "triton": partial(_use_named_gpu, arch=arch),
    }
    for name, action in actions.items():
        if name in sys.modules:
            action(sys.modules[name])
        else:
            sys.meta_path.insert(0, _AfterImport(name, action))


def hash_installation() -> None:
    """Have Triton hash its own files now, if it has been imported. Each forked process would do that again."""
    with contextlib.suppress(KeyError, AttributeError):
        sys.modules["triton.runtime.cache"].triton_key()


def _turn_interpreter_off(knobs: Any) -> None:
    """Make `triton.jit` give real kernels. The variable stays as it was, since the user's file may go by it."""
    before = os.environ.get(_INTERPRET)
    knobs.runtime.interpret = False  # this outranks the variable, but sets it too
    os.environ.pop(_INTERPRET, None)
    if before is not None:
        os.environ[_INTERPRET] = before


def _use_named_gpu(triton: Any, arch: str) -> None:
    from triton.backends.compiler import GPUTarget

    major, minor = capability_or_lowest(arch)
    drivers = triton.runtime.driver
    drivers.set_active(_NamedGpu(GPUTarget("cuda", 10 * major + minor, WARP), drivers))


class _NamedGpu:
    """This stands in for Triton's driver in all that compiling asks of one. Anything else is the real one's matter."""

    def __init__(self, target: Any, drivers: Any) -> None:
        self._target = target
        self._drivers = drivers

    def get_current_target(self) -> Any:
        return self._target

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, _device: int | None = None) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        """Return a device that needs no GPU. Triton's tutorials ask for one as they are imported."""
        return importlib.import_module("torch").device("cpu")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._drivers.default, name)


class _AfterImport(importlib.abc.MetaPathFinder):
    """This finder leaves a module to the others, and does something to it as soon as it has been executed."""

    def __init__(self, name: str, action: Callable[[Any], None]) -> None:
        self._name = name
        self._action = action
        self._is_asking_others = False

    def find_spec(self, fullname: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if fullname != self._name or self._is_asking_others:
            return None
        self._is_asking_others = True
        try:
            spec = importlib.util.find_spec(fullname)
        finally:
            self._is_asking_others = False
        if not spec or not spec.loader:
            return spec
        execute = spec.loader.exec_module

        def execute_and_act(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == self._name:  # one loader may serve many modules
                self._action(module)

        spec.loader.exec_module = execute_and_act  # type: ignore[method-assign]
        return spec
