"""This module empties the L2 cache of each GPU in use, by writing over a buffer that is larger than the cache."""

import contextlib
import ctypes
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from sweeper.process.bench.contexts import DriverError, ask, give_back, within

# These are from cuda.h.
_L2_CACHE_SIZE = 38  # a CUdevice_attribute
_OUT_OF_MEMORY = 2  # a CUresult

# NVBench writes as much as the cache holds. By judgement, more is safer, since a cache need not evict its oldest line.
_BUFFER_TIMES_CACHE = 2


class _Buffer(NamedTuple):
    """A buffer is the memory on one GPU that a flush writes over."""

    context: ctypes.c_void_p
    address: ctypes.c_uint64
    size: ctypes.c_size_t


@contextlib.contextmanager
def l2_flush(contexts: Sequence[ctypes.c_void_p]) -> Iterator[Callable[[], None]]:
    """Give a function that flushes in each of these contexts, and waits. Its buffers are freed after the block."""
    buffers: list[_Buffer] = []

    def flush() -> None:
        for buffer in buffers:
            with within(buffer.context):
                ask("cuMemsetD8Async", buffer.address, ctypes.c_ubyte(0), buffer.size, None)
                ask("cuCtxSynchronize")

    with contextlib.ExitStack() as allocated:
        for context in contexts:
            buffers.append(_new_buffer(context))
            allocated.callback(_free, buffers[-1])
        yield flush


def _new_buffer(context: ctypes.c_void_p) -> _Buffer:
    device = ctypes.c_int()
    cache_bytes = ctypes.c_int()
    address = ctypes.c_uint64()
    with within(context):
        ask("cuCtxGetDevice", ctypes.byref(device))
        ask("cuDeviceGetAttribute", ctypes.byref(cache_bytes), _L2_CACHE_SIZE, device)
        size = ctypes.c_size_t(_BUFFER_TIMES_CACHE * cache_bytes.value)
        try:
            ask("cuMemAlloc_v2", ctypes.byref(address), size)
        except DriverError as error:
            if error.result != _OUT_OF_MEMORY:
                raise
            raise MemoryError(
                f"GPU {device.value} has no room for the {size.value:,} B with which sweeper.bench flushes its cache. "
                "Free some memory first, or pass flush=False"
            ) from None
    return _Buffer(context=context, address=address, size=size)


def _free(buffer: _Buffer) -> None:
    with contextlib.suppress(DriverError), within(buffer.context):
        give_back("cuMemFree_v2", buffer.address)
