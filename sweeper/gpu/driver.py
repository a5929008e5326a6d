"""Run as a script, this module prints as JSON the GPUs that a CUDA program would see, in CUDA's order.

NVML knows neither that order nor the SM counts, and an older Jetson has no NVML. This is a process of its own so that
sweeper never holds the CUDA driver open.
"""

import ctypes
import json
import sys
import uuid

LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"

# These are from cuda.h.
_SUCCESS = 0
_ATTRIBUTES = {"sms": 16, "major": 75, "minor": 76}  # of CUdevice_attribute
_UUID_BYTES = 16

_MAX_NAME_BYTES = 256  # a longer name is cut short


def main() -> None:
    cuda = ctypes.CDLL(LIBRARY)
    print(json.dumps([_describe_device(cuda, ordinal) for ordinal in range(_device_count(cuda))]))


def _device_count(cuda: ctypes.CDLL) -> int:
    count = ctypes.c_int()
    if cuda.cuInit(0) != _SUCCESS or cuda.cuDeviceGetCount(ctypes.byref(count)) != _SUCCESS:
        return 0
    return count.value


def _describe_device(cuda: ctypes.CDLL, ordinal: int) -> dict[str, object]:
    device = ctypes.c_int()
    cuda.cuDeviceGet(ctypes.byref(device), ordinal)

    uuid_buffer = ctypes.create_string_buffer(_UUID_BYTES)
    get_uuid = getattr(cuda, "cuDeviceGetUuid_v2", None) or cuda.cuDeviceGetUuid  # _v2 tells MIG instances apart
    get_uuid(uuid_buffer, device)
    name_buffer = ctypes.create_string_buffer(_MAX_NAME_BYTES)
    cuda.cuDeviceGetName(name_buffer, len(name_buffer), device)

    facts: dict[str, object] = {"uuid": str(uuid.UUID(bytes=uuid_buffer.raw)), "model": name_buffer.value.decode()}
    value = ctypes.c_int()
    for name, attribute in _ATTRIBUTES.items():
        cuda.cuDeviceGetAttribute(ctypes.byref(value), attribute, device)
        facts[name] = value.value
    return facts


if __name__ == "__main__":
    main()
