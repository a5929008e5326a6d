"""This module makes Triton compile for a named architecture, whichever GPU there is and with none.

Triton is set up as it is imported, and no sooner, so that the user's imports and variables keep their order.
"""

import contextlib
import importlib
import os
import sys
from functools import partial
from typing import Any

from sweeper.gpu.architectures import WARP, capability_or_lowest
from sweeper.process.import_hooks import act_after_import

_INTERPRET = "TRITON_INTERPRET"


def aim_at(arch: str) -> None:
    """Have Triton take the GPU to be of an architecture, once it has been imported."""
    act_after_import({"triton.knobs": _turn_interpreter_off, "triton": partial(_use_named_gpu, arch=arch)})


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
