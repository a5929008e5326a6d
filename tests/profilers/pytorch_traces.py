"""These functions make up traces of PyTorch's profiler, with the fields that Kineto writes. Times are microseconds."""

import gzip
import json
from pathlib import Path

HOST = 4100  # the process, and its main thread
CARD = {"id": 0, "name": "Card X", "computeMajor": 9, "computeMinor": 0, "warpSize": 32}


def event(category, name, start, duration, *, pid=HOST, tid=HOST, **arguments):
    fields = {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid, "ts": start, "dur": duration}
    return {**fields, "args": arguments}


def on_gpu(category, name, start, duration, *, gpu=0, stream=7, **arguments):
    return event(category, name, start, duration, pid=gpu, tid=stream, device=gpu, stream=stream, **arguments)


def kernel(name, start, duration, *, grid=64, **arguments):
    resources = {"registers per thread": 40, "shared memory": 2048, "est. achieved occupancy %": 63}
    return on_gpu("kernel", name, start, duration, grid=[grid, 1, 1], block=[128, 1, 1], **resources, **arguments)


def launched(name, asked, start, duration, *, thread=HOST):
    """Return the API call that asks for a kernel at one time, and the kernel, which starts at another."""
    request = event("cuda_runtime", "cudaLaunchKernel", asked, 2, tid=thread, correlation=asked)
    return [request, kernel(name, start, duration, correlation=asked)]


def trace_text(events, *, rank=None, **header):
    if rank is not None:
        header["distributedInfo"] = {"backend": "nccl", "rank": rank, "world_size": 2}
    return json.dumps({"schemaVersion": 1, "deviceProperties": [CARD], **header, "traceEvents": events}, indent=1)


def write_trace(name, events, **header):
    content = trace_text(events, **header).encode()
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return name
