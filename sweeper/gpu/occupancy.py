"""Theoretical occupancy: how many blocks of a kernel one SM can hold, and what stops it holding more."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass

from sweeper.errors import SweeperError
from sweeper.gpu.architectures import (
    MAX_BLOCK,
    MAX_GRID,
    MAX_REGISTERS,
    MAX_THREADS,
    REGISTER_UNIT,
    WARP,
    Architecture,
    architecture,
)

BLOCK_SIZES = range(WARP, MAX_THREADS + 1, WARP)
TIE = "+"  # joins the names of limits that allow equally few blocks


@dataclass(frozen=True)
class Occupancy:
    blocks_per_sm: int
    occupancy: float  # resident warps over the SM's maximum, from 0 to 1
    limiter: str  # warps, blocks, registers or shared_memory; or all that tie, as in registers+shared_memory


def _round_up(number: int, unit: int) -> int:
    return -(-number // unit) * unit


def theoretical_occupancy(arch: str, threads: int, registers: int = 0, shared_bytes: int = 0) -> Occupancy:
    """Occupancy for `threads` per block, `registers` per thread, and static plus dynamic `shared_bytes` per block.

    A kernel that cannot launch has 0 blocks per SM.
    """
    for name, value, least in (("threads", threads, 1), ("registers", registers, 0), ("shared bytes", shared_bytes, 0)):
        if not hasattr(value, "__index__") or value < least:
            raise SweeperError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return occupancy_on(architecture(str(arch)), *map(operator.index, (threads, registers, shared_bytes)))


def occupancy_on(gpu: Architecture, threads: int, registers: int, shared_bytes: int) -> Occupancy:
    warps = _round_up(threads, WARP) // WARP
    limits = {"warps": gpu.warps // warps if threads <= MAX_THREADS else 0, "blocks": gpu.blocks}
    if registers:
        per_warp = _round_up(registers * WARP, REGISTER_UNIT)
        # The launch check assumes four partitions even on 6.0, so that a kernel runs on every Pascal chip or on none.
        fits = registers <= MAX_REGISTERS and per_warp * _round_up(warps, 4) <= gpu.block_registers
        limits["registers"] = gpu.registers // gpu.partitions // per_warp * gpu.partitions // warps if fits else 0
    if allotted := _round_up(shared_bytes + gpu.reserved_shared, gpu.shared_unit):
        limits["shared_memory"] = gpu.shared_kib * 1024 // allotted if shared_bytes <= gpu.block_shared else 0
    blocks = min(limits.values())
    limiter = TIE.join(name for name, allowed in limits.items() if allowed == blocks)
    return Occupancy(blocks, blocks * warps / gpu.warps, limiter)


def next_step(gpu: Architecture, threads: int, registers: int, shared_bytes: int) -> str | None:
    """Return the smallest change that raises occupancy, as a phrase. It is of two things only where one will not do."""
    now = occupancy_on(gpu, threads, registers, shared_bytes).occupancy

    def is_higher(threads: int, registers: int, shared_bytes: int) -> bool:
        return occupancy_on(gpu, threads, registers, shared_bytes).occupancy > now

    def gives(change: str, threads: int, registers: int, shared_bytes: int) -> str:
        return f"{change} gives {occupancy_on(gpu, threads, registers, shared_bytes).occupancy:.0%}"

    # The most of each that would allow more, if the other set no limit.
    most_shared = min(shared_bytes - 1, gpu.block_shared) // gpu.shared_unit * gpu.shared_unit
    fewer = next((n for n in range(min(registers - 1, MAX_REGISTERS), 0, -1) if is_higher(threads, n, 0)), None)
    less = next((n for n in range(most_shared, -1, -gpu.shared_unit) if is_higher(threads, 0, n)), None)

    if fewer is not None and is_higher(threads, fewer, shared_bytes):
        return gives(f"at most {fewer} registers", threads, fewer, shared_bytes)
    if less is not None and is_higher(threads, registers, less):
        return gives(f"at most {less:,} bytes of shared memory", threads, registers, less)
    for size in sorted(BLOCK_SIZES, key=lambda size: abs(size - threads)):
        if is_higher(size, registers, shared_bytes):
            return gives(f"a block of {size} threads", size, registers, shared_bytes)
    if fewer is not None and less is not None:
        return gives(
            f"at most {fewer} registers together with at most {less:,} bytes of shared memory", threads, fewer, less
        )
    return None


def why_invalid(
    gpu: Architecture, grid: Sequence[int], block: Sequence[int], registers: int, shared: int
) -> str | None:
    """Why the driver would refuse this launch, if it would."""
    threads = math.prod(block)
    if threads > MAX_THREADS:
        return f"{threads} threads per block, past the limit of {MAX_THREADS}"
    for what, sizes, limits in (("block", block, MAX_BLOCK), ("grid", grid, MAX_GRID)):
        for axis, size, limit in zip("xyz", sizes, limits, strict=False):
            if not 1 <= size <= limit:
                return f"{what}.{axis} is {size}, outside the limits of 1 to {limit}"
    if not 0 <= shared <= gpu.block_shared:
        return f"{shared} bytes of shared memory per block, past the limit of {gpu.block_shared} on {gpu.name}"
    if not occupancy_on(gpu, threads, registers, shared).blocks_per_sm:
        return f"{registers} registers for each of {threads} threads, past the {gpu.block_registers} that a block has"
    return None
