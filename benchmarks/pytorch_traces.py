"""This benchmark imports made-up traces of PyTorch's profiler, of 100 MB each, beside `json.load` of the same files."""

import gzip
import json
import random
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.figures import print_time_ratio
from benchmarks.measuring import SWEEPER, python_command, side_by_side

TRACE_BYTES = 100_000_000
TARGET = 3
KERNELS = 150
GRIDS = 4  # that each kernel is launched with
LAYERS_PER_STEP = 24
CALLS_PER_LAYER = 50
MICROSECONDS_PER_CALL = 100
HOST_THREAD = {"pid": 4100, "tid": 4100}
GPU_STREAM = {"pid": 0, "tid": 7}
HEADER = {"schemaVersion": 1, "deviceProperties": [{"id": 0, "name": "Card", "computeMajor": 8, "computeMinor": 0}]}

_Event = dict[str, Any]


def main() -> None:
    _write_trace(Path("training.json"), _training_events())
    _time_import("a trace of training", "training.json", opener="open")

    Path("training.json.gz").write_bytes(gzip.compress(Path("training.json").read_bytes(), compresslevel=6))
    _time_import("the same, gzipped", "training.json.gz", opener="gzip.open")

    _write_trace(Path("kernels.json"), _kernel_events())
    _time_import("a trace of nothing but kernels", "kernels.json", opener="open")


def _time_import(title: str, trace: str, *, opener: str) -> None:
    commands = {
        "sweeper": [*SWEEPER, "import", trace, "--out", "out"],
        "json": python_command(f"import gzip, json; json.load({opener}('{trace}'))"),
    }
    costs = side_by_side(commands, rounds=5, before_each=lambda: shutil.rmtree("out", ignore_errors=True))
    print_time_ratio(f"{title} / json.load", costs["sweeper"], costs["json"], target=TARGET)


def _write_trace(path: Path, events: Iterator[_Event]) -> None:
    """Write events until the file has its full size."""
    with path.open("w") as file:
        size = file.write(json.dumps(HEADER).removesuffix("}") + ',\n"traceEvents": [\n')
        while size < TRACE_BYTES:
            size += file.write(json.dumps(next(events)) + ",\n")
        file.write(json.dumps(next(events)) + "\n]}")


def _kernel_events() -> Iterator[_Event]:
    call = 0
    while True:
        call += 1
        yield _kernel(call)


def _training_events() -> Iterator[_Event]:
    """Yield steps of annotated layers, in which each kernel has an operator, an API call and an arrow between them."""
    calls_per_step = LAYERS_PER_STEP * CALLS_PER_LAYER
    call = 0
    while True:
        start = call * MICROSECONDS_PER_CALL
        if call % calls_per_step == 0:
            yield from _annotation(f"ProfilerStep#{call // calls_per_step}", start, calls_per_step)
        if call % CALLS_PER_LAYER == 0:
            yield from _annotation(f"layer{call % calls_per_step // CALLS_PER_LAYER}", start, CALLS_PER_LAYER)

        call += 1
        inputs = {"External id": call, "Input type": ["float", "float"], "Input Dims": [[64, 512], [512, 512]]}
        yield _event("cpu_op", "aten::mm", HOST_THREAD, start + 1.125, 20.5) | {"args": inputs}
        request = {"External id": call, "cbid": 211, "correlation": call}
        yield _event("cuda_runtime", "cudaLaunchKernel", HOST_THREAD, start + 5.25, 4.75) | {"args": request}
        yield {"ph": "s", "id": call, **HOST_THREAD, "ts": start + 5.25, "cat": "ac2g", "name": "ac2g"}
        yield _kernel(call)
        yield {"ph": "f", "id": call, **GPU_STREAM, "ts": start + 12.5, "cat": "ac2g", "name": "ac2g", "bp": "e"}


def _annotation(name: str, start: float, calls: int) -> Iterator[_Event]:
    yield _event("user_annotation", name, HOST_THREAD, start, calls * MICROSECONDS_PER_CALL)
    yield _event("gpu_user_annotation", name, GPU_STREAM, start, calls * MICROSECONDS_PER_CALL)


def _kernel(call: int) -> _Event:
    name = f"void at::native::elementwise_kernel<128, 2, Functor{call % KERNELS}<float> >(int, float const*, float*)"
    start = (call - 1) * MICROSECONDS_PER_CALL + 12.5
    arguments = {
        "External id": call,
        "queued": 0,
        "device": 0,
        "context": 1,
        "stream": 7,
        "correlation": call,
        "registers per thread": 32,
        "shared memory": 0,
        "blocks per SM": 2.37,
        "warps per SM": 9.48,
        "grid": [256 * random.randint(1, GRIDS), 1, 1],
        "block": [128, 1, 1],
        "est. achieved occupancy %": 15,
    }
    return _event("kernel", name, GPU_STREAM, start, round(random.uniform(2, 80), 3)) | {"args": arguments}


def _event(category: str, name: str, thread: dict[str, int], start: float, duration: float) -> _Event:
    return {"ph": "X", "cat": category, "name": name, **thread, "ts": start, "dur": duration}
