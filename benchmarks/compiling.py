"""This benchmark compiles 16 tiles of a Triton matrix product for the static pass, each time with a cold cache.

It compares the whole machine with one core, and with a Python process for each tile. It needs Triton and PyTorch.
"""

import importlib.util
import itertools
import os
import shutil
import sys
from pathlib import Path

from benchmarks.figures import print_time_ratio
from benchmarks.measuring import SWEEPER, side_by_side
from sweeper.process.cores import usable_cores

TILES = {"rows": (32, 64), "columns": (32, 64), "stages": (2, 3), "warps": (2, 4)}

PROGRAM = """
import torch, triton, triton.language as tl
import sweeper

@triton.jit
def matmul(a, b, c, N, K, BM: tl.constexpr, BN: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    columns = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, 64):
        inner = start + tl.arange(0, 64)
        total += tl.dot(tl.load(a + rows * K + inner[None, :]), tl.load(b + inner[:, None] * N + columns))
    tl.store(c + rows * N + columns, total)

def compile(rows, columns, stages, warps):
    signature = {"a": "*fp16", "b": "*fp16", "c": "*fp32", "N": "i32", "K": "i32"}
    sweeper.compile_triton(matmul, signature, BM=rows, BN=columns, num_stages=stages, num_warps=warps)
"""


def main() -> None:
    if not importlib.util.find_spec("triton") or not importlib.util.find_spec("torch"):
        print("This needs Triton and PyTorch, as the environment of `make test-jit` has them.")
        return
    if sys.platform != "linux":
        return
    Path("bench.py").write_text(PROGRAM)
    params = [f"params.{name}={','.join(map(str, values))}" for name, values in TILES.items()]
    study = [*SWEEPER, "run", "function=bench.py:compile", "static=bench.py:compile", "passes=[static]", *params]
    study += ["env.TRITON_CACHE_DIR=cache", "--out", "out"]
    one_core = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    # Points share a process only if they have the same variables.
    own_variable = "env.TILE=tile" + "-".join(f"{{{name}}}" for name in TILES)
    commands = {"all cores": study, "one core": [*one_core, *study], "a process for each": [*study, own_variable]}

    def empty_folders() -> None:
        shutil.rmtree("out", ignore_errors=True)
        shutil.rmtree("cache", ignore_errors=True)

    costs = side_by_side(commands, rounds=1, before_each=empty_folders)
    tile_count = len(list(itertools.product(*TILES.values())))
    title = f"{tile_count} tiles on {usable_cores():g} cores"
    print_time_ratio(f"{title} / on one", costs["all cores"], costs["one core"], target=0.8)
    print_time_ratio(f"{title} / a process for each", costs["all cores"], costs["a process for each"], target=0.3)
