"""This benchmark counts the points of the matrix product that the static pass rules out, by a real compiler's word."""

import sweeper
from benchmarks.figures import print_figure
from sweeper.gpu.toolkit import find_tool
from sweeper.model import Status

OVERRIDES = ["passes=[static]", "arch=sm_80", "params.block=8,16,24,32,48", "params.work=1,2,4,6,8,12"]


def main() -> None:
    if not find_tool("nvcc"):
        print("nvcc is not installed")
        return
    table = sweeper.run("matmul", OVERRIDES, out="store")
    invalid = table[table["status"] == Status.INVALID]
    short_of_registers = invalid["message"].str.contains("registers").sum()
    detail = f"{len(invalid)} of {len(table)} points, {short_of_registers} of them for their registers"
    print_figure("share of points that are never launched", len(invalid) / len(table), detail=detail)
