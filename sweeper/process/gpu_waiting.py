"""This module waits for the GPU work that a function has queued, through CUDA's driver and so for any framework."""

import ctypes
import functools

from sweeper.gpu.driver import LIBRARY

# These are values of CUresult, from cuda.h.
SUCCESS = 0
_NO_CONTEXT = 201  # CUDA_ERROR_INVALID_CONTEXT
_NOTHING_WAS_LAUNCHED = (
    3,  # CUDA_ERROR_NOT_INITIALIZED
    34,  # CUDA_ERROR_STUB_LIBRARY
    100,  # CUDA_ERROR_NO_DEVICE
    _NO_CONTEXT,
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
    has_no_context = results[0] == _NO_CONTEXT  # another thread may still have queued work
    if has_no_context or _device_count(driver) > 1:
        results += [_wait_for_device(driver, device) for device in devices_in_use(driver)]
    for result in results:
        if result != SUCCESS and result not in _NOTHING_WAS_LAUNCHED:
            raise BrokenContext(f"CUDA error {result}")


def devices_in_use(driver: ctypes.CDLL) -> list[ctypes.c_int]:
    """Return the GPUs that have a primary context. To retain that of any other would make one."""
    devices = []
    for ordinal in range(_device_count(driver)):
        device = ctypes.c_int()
        flags = ctypes.c_uint()
        is_active = ctypes.c_int()
        driver.cuDeviceGet(ctypes.byref(device), ordinal)
        driver.cuDevicePrimaryCtxGetState(device, ctypes.byref(flags), ctypes.byref(is_active))
        if is_active.value:
            devices.append(device)
    return devices


def _device_count(driver: ctypes.CDLL) -> int:
    count = ctypes.c_int()
    driver.cuDeviceGetCount(ctypes.byref(count))  # it stays 0 until the function has started CUDA
    return count.value


def _wait_for_device(driver: ctypes.CDLL, device: ctypes.c_int) -> int:
    """Wait for a GPU's primary context, which the runtime and the frameworks share. Return the CUresult."""
    context = ctypes.c_void_p()
    result = int(driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device))
    if result != SUCCESS:
        return result
    result = int(driver.cuCtxPushCurrent_v2(context))
    if result == SUCCESS:
        result = int(driver.cuCtxSynchronize())
        driver.cuCtxPopCurrent_v2(ctypes.byref(context))
    driver.cuDevicePrimaryCtxRelease(device)
    return result
