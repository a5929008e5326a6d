"""This module finds the CUDA contexts that a process is using, and calls the driver within them."""

import contextlib
import ctypes
from collections.abc import Iterator
from typing import Any

from sweeper.process.gpu_waiting import SUCCESS, devices_in_use, load_driver


class DriverError(Exception):
    """CUDA's driver has refused what `bench` asked of it."""

    def __init__(self, function: str, result: int) -> None:
        super().__init__(f"{function} gave CUDA error {result} within sweeper.bench")
        self.result = result  # a CUresult


def ask(function: str, *arguments: Any) -> None:
    """Call one of the driver's functions, and raise an error if it fails."""
    result = getattr(load_driver(), function)(*arguments)
    if result != SUCCESS:
        raise DriverError(function, result)


def give_back(function: str, *arguments: Any) -> None:
    """Have the driver free something. That fails once a kernel has broken the context, whose error says more."""
    with contextlib.suppress(DriverError):
        ask(function, *arguments)


@contextlib.contextmanager
def contexts_in_use() -> Iterator[list[ctypes.c_void_p]]:
    """Give the thread's own context, and then the primary context of each GPU that the process has used."""
    driver = load_driver()
    if not driver:
        yield []
        return
    current = ctypes.c_void_p()
    driver.cuCtxGetCurrent(ctypes.byref(current))  # it stays null until the thread has started CUDA
    contexts: dict[int | None, ctypes.c_void_p] = {current.value: current} if current.value else {}
    with contextlib.ExitStack() as retained:
        for device in devices_in_use(driver):
            primary = ctypes.c_void_p()
            ask("cuDevicePrimaryCtxRetain", ctypes.byref(primary), device)
            retained.callback(give_back, "cuDevicePrimaryCtxRelease", device)
            contexts.setdefault(primary.value, primary)
        yield list(contexts.values())


@contextlib.contextmanager
def within(context: ctypes.c_void_p) -> Iterator[None]:
    """Make a context the thread's own for the time of the block."""
    ask("cuCtxPushCurrent_v2", context)
    try:
        yield
    finally:
        give_back("cuCtxPopCurrent_v2", ctypes.byref(ctypes.c_void_p()))
