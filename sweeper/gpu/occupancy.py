"""This module works out how many blocks of a kernel one SM can hold, and what stops it from holding more."""

import math
import operator
from collections.abc import Iterator, Sequence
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
from sweeper.model import TextEnum

BLOCK_SIZES = range(WARP, MAX_THREADS + 1, WARP)
TIE = "+"  # joins the names of limits that allow equally few blocks

# The launch check assumes this many partitions even on 6.0, so that a kernel runs on every Pascal chip or on none.
_PARTITIONS_AT_LAUNCH = 4


class Limit(TextEnum):
    """A limit is something of which an SM has only so much, and which each resident block takes a share of."""

    WARPS = "warps"
    BLOCKS = "blocks"
    REGISTERS = "registers"
    SHARED_MEMORY = "shared_memory"


@dataclass(frozen=True)
class Occupancy:
    """An occupancy says how full a kernel can keep an SM, and what limits that."""

    blocks_per_sm: int
    occupancy: float  # resident warps over the SM's maximum, from 0 to 1
    limiter: str  # warps, blocks, registers or shared_memory; or all that tie, as in registers+shared_memory


def _round_up(number: int, unit: int) -> int:
    return (number + unit - 1) // unit * unit


def theoretical_occupancy(arch: str, threads: int, registers: int = 0, shared_bytes: int = 0) -> Occupancy:
    """Return the occupancy for `threads` per block, `registers` per thread and `shared_bytes` per block.

    `shared_bytes` is static and dynamic shared memory together. A kernel that cannot launch has 0 blocks per SM.
    """
    threads = _whole_number("threads", threads, least=1)
    registers = _whole_number("registers", registers, least=0)
    shared_bytes = _whole_number("shared bytes", shared_bytes, least=0)
    return occupancy_on(architecture(str(arch)), threads, registers, shared_bytes)


def _whole_number(name: str, value: int, *, least: int) -> int:
    """Return a caller's number as an int. It may be one of NumPy's."""
    if not hasattr(value, "__index__") or value < least:
        raise SweeperError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return operator.index(value)


def occupancy_on(gpu: Architecture, threads: int, registers: int, shared_bytes: int) -> Occupancy:
    """Return a kernel's occupancy. With 0 registers, they are taken to set no limit."""
    warps = _round_up(threads, WARP) // WARP
    blocks_allowed_by = {Limit.WARPS: gpu.warps // warps if threads <= MAX_THREADS else 0, Limit.BLOCKS: gpu.blocks}
    if registers:
        blocks_allowed_by[Limit.REGISTERS] = _blocks_by_registers(gpu, warps, registers)
    allotted_bytes = _round_up(shared_bytes + gpu.reserved_shared, gpu.shared_unit)
    if allotted_bytes:
        can_launch = shared_bytes <= gpu.block_shared
        blocks_allowed_by[Limit.SHARED_MEMORY] = gpu.shared_kib * 1024 // allotted_bytes if can_launch else 0

    blocks = min(blocks_allowed_by.values())
    limiter = TIE.join(limit.value for limit, allowed in blocks_allowed_by.items() if allowed == blocks)
    return Occupancy(blocks_per_sm=blocks, occupancy=blocks * warps / gpu.warps, limiter=limiter)


def _blocks_by_registers(gpu: Architecture, warps: int, registers: int) -> int:
    """Return how many blocks of this many warps an SM's registers can hold.

    An SM's registers are divided among its partitions, one for each warp scheduler, and a warp's must all be in one.
    """
    per_warp = _round_up(registers * WARP, REGISTER_UNIT)
    if registers > MAX_REGISTERS or per_warp * _round_up(warps, _PARTITIONS_AT_LAUNCH) > gpu.block_registers:
        return 0
    warps_per_partition = gpu.registers // gpu.partitions // per_warp
    return warps_per_partition * gpu.partitions // warps


def next_step(gpu: Architecture, threads: int, registers: int, shared_bytes: int) -> str | None:
    """Return the smallest change that raises occupancy, as a phrase. It is of two things only where one will not do."""
    present = occupancy_on(gpu, threads, registers, shared_bytes).occupancy

    def occupancy_with(threads: int = threads, registers: int = registers, shared_bytes: int = shared_bytes) -> float:
        return occupancy_on(gpu, threads, registers, shared_bytes).occupancy

    # Find the most registers, and the most shared memory, that would allow more if the other set no limit.
    register_counts = range(min(registers - 1, MAX_REGISTERS), 0, -1)
    most_shared = min(shared_bytes - 1, gpu.block_shared) // gpu.shared_unit * gpu.shared_unit
    shared_sizes = range(most_shared, -1, -gpu.shared_unit)
    fewer = next(
        (count for count in register_counts if occupancy_with(registers=count, shared_bytes=0) > present), None
    )
    less = next((size for size in shared_sizes if occupancy_with(registers=0, shared_bytes=size) > present), None)

    def changes() -> Iterator[tuple[str, float]]:
        """Yield each change with the occupancy that it gives, the one to prefer first."""
        if fewer is not None:
            yield f"at most {fewer} registers", occupancy_with(registers=fewer)
        if less is not None:
            yield f"at most {less:,} bytes of shared memory", occupancy_with(shared_bytes=less)
        for size in sorted(BLOCK_SIZES, key=lambda size: abs(size - threads)):
            yield f"a block of {size} threads", occupancy_with(threads=size)
        if fewer is not None and less is not None:
            both = f"at most {fewer} registers together with at most {less:,} bytes of shared memory"
            yield both, occupancy_with(registers=fewer, shared_bytes=less)

    for change, occupancy in changes():
        if occupancy > present:
            return f"{change} gives {occupancy:.0%}"
    return None


def why_invalid(
    gpu: Architecture, grid: Sequence[int], block: Sequence[int], registers: int, shared: int
) -> str | None:
    """Return why the driver would refuse to call a kernel in this shape, or None if it would not."""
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
