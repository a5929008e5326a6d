"""This module waits for the GPU work that a function has queued, through CUDA's driver and so for any framework."""

import ctypes
import functools

from sweeper.gpu.driver import LIBRARY

# These are values of CUresult, from cuda.h.
_SUCCESS = 0
_NOTHING_WAS_LAUNCHED = (
    3,  # CUDA_ERROR_NOT_INITIALIZED
    34,  # CUDA_ERROR_STUB_LIBRARY
    100,  # CUDA_ERROR_NO_DEVICE
    201,  # CUDA_ERROR_INVALID_CONTEXT
    709,  # CUDA_ERROR_CONTEXT_IS_DESTROYED
)


class BrokenContext(Exception):
    """CUDA has met an error after which it refuses all further work in this process."""


@functools.cache
def load_driver() -> ctypes.CDLL | None:
    """Return the library of CUDA's driver, or None if this machine has none."""
    try:
        return ctypes.CDLL(LIBRARY)
    except OSError:
        return None


def wait_for_gpus() -> None:
    """Wait for the thread's own context, and for each other GPU that the process has used."""
    driver = load_driver()
    if not driver:
        return
    results = [driver.cuCtxSynchronize()]
    device_count = ctypes.c_int()
    driver.cuDeviceGetCount(ctypes.byref(device_count))  # it stays 0 until the function has started CUDA
    if device_count.value > 1:
        results += [_wait_for_device(driver, ordinal) for ordinal in range(device_count.value)]
    for result in results:
        if result != _SUCCESS and result not in _NOTHING_WAS_LAUNCHED:
            raise BrokenContext(f"CUDA error {result}")


def _wait_for_device(driver: ctypes.CDLL, ordinal: int) -> int:
    """Wait for a GPU's primary context, which the runtime and the frameworks share. Return the CUresult."""
    device = ctypes.c_int()
    flags = ctypes.c_uint()
    is_active = ctypes.c_int()
    driver.cuDeviceGet(ctypes.byref(device), ordinal)
    driver.cuDevicePrimaryCtxGetState(device, ctypes.byref(flags), ctypes.byref(is_active))
    if not is_active.value:  # retaining the context would make one
        return _SUCCESS

    context = ctypes.c_void_p()
    result = int(driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device))
    if result != _SUCCESS:
        return result
    result = int(driver.cuCtxPushCurrent_v2(context))
    if result == _SUCCESS:
        result = int(driver.cuCtxSynchronize())
        driver.cuCtxPopCurrent_v2(ctypes.byref(context))
    driver.cuDevicePrimaryCtxRelease(device)
    return result
