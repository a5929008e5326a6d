"""Run as a script: print, as JSON, the GPUs that a CUDA program would see, in its order.

NVML knows neither that order nor the SM counts, and an older Jetson has no NVML. This is a process of its own so that
sweeper never holds the CUDA driver open.
"""

import ctypes
import json
import sys
import uuid

LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_ATTRIBUTES = {"sms": 16, "major": 75, "minor": 76}  # of CUdevice_attribute, in cuda.h


def main() -> None:
    cuda, count, found = ctypes.CDLL(LIBRARY), ctypes.c_int(), []
    if cuda.cuInit(0) == 0 and cuda.cuDeviceGetCount(ctypes.byref(count)) == 0:
        get_uuid = getattr(cuda, "cuDeviceGetUuid_v2", None) or cuda.cuDeviceGetUuid  # _v2 tells MIG instances apart
        for ordinal in range(count.value):
            device, value = ctypes.c_int(), ctypes.c_int()
            raw, name = ctypes.create_string_buffer(16), ctypes.create_string_buffer(256)
            cuda.cuDeviceGet(ctypes.byref(device), ordinal)
            get_uuid(raw, device)
            cuda.cuDeviceGetName(name, len(name), device)
            facts: dict[str, object] = {"uuid": str(uuid.UUID(bytes=raw.raw)), "model": name.value.decode()}
            for key, attribute in _ATTRIBUTES.items():
                cuda.cuDeviceGetAttribute(ctypes.byref(value), attribute, device)
                facts[key] = value.value
            found.append(facts)
    print(json.dumps(found))


if __name__ == "__main__":
    main()
