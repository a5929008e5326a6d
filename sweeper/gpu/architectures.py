"""These are the limits of each compute capability, from NVIDIA's occupancy tools and the CUDA Programming Guide."""

import re
from dataclasses import dataclass

from sweeper.errors import SweeperError, did_you_mean

DEFAULT_ARCH = "sm_80"  # is assumed where there is no GPU

# These limits are the same on every architecture.
WARP = 32  # threads
MAX_THREADS = 1024  # in a block
MAX_BLOCK = (1024, 1024, 64)  # threads along x, y and z
MAX_GRID = (2**31 - 1, 65535, 65535)  # blocks along x, y and z
MAX_REGISTERS = 255  # for each thread
TENSOR_COLUMNS = 512  # of an SM's tensor memory, where it has any
REGISTER_UNIT = 256  # a warp's registers are allotted in multiples of this

RESERVED_SHARED_BYTES = 1024  # from 8.0 on, the driver takes this much more for each block
_USUAL_BLOCK_SHARED_BYTES = 48 * 1024  # from 7.0 on, a program can opt in to more


@dataclass(frozen=True)
class Architecture:
    """An architecture says how much one SM of a compute capability can hold at once."""

    capability: tuple[int, int]
    warps: int
    blocks: int
    shared_kib: int
    chip: str | None = None  # one that ncu knows, to look up metric names
    registers: int = 65536
    block_registers: int = 65536  # the most that one block can have
    partitions: int = 4  # each warp scheduler has its own share of the registers

    @property
    def name(self) -> str:
        return arch_name(self.capability)

    @property
    def reserved_shared(self) -> int:
        """Return the bytes of shared memory that the driver adds to each block's own."""
        return RESERVED_SHARED_BYTES if self.capability >= (8, 0) else 0

    @property
    def shared_unit(self) -> int:
        """Return the number of bytes in whose multiples a block's shared memory is allotted."""
        return 128 if self.capability >= (8, 0) else 256

    @property
    def block_shared(self) -> int:
        """Return the most bytes of shared memory that one block can have, if its program opts in."""
        if self.capability < (7, 0):
            return _USUAL_BLOCK_SHARED_BYTES
        return self.shared_kib * 1024 - self.reserved_shared


def arch_name(capability: tuple[int, int]) -> str:
    return f"sm_{capability[0]}{capability[1]}"


ARCHITECTURES = {
    architecture.name: architecture
    for architecture in (
        Architecture((3, 5), warps=64, blocks=16, shared_kib=48),
        Architecture((3, 7), warps=64, blocks=16, shared_kib=112, registers=131072),
        Architecture((5, 0), warps=64, blocks=32, shared_kib=64),
        Architecture((5, 2), warps=64, blocks=32, shared_kib=96),
        Architecture((5, 3), warps=64, blocks=32, shared_kib=64, block_registers=32768),
        Architecture((6, 0), warps=64, blocks=32, shared_kib=64, partitions=2),
        Architecture((6, 1), warps=64, blocks=32, shared_kib=96),
        Architecture((6, 2), warps=64, blocks=32, shared_kib=64, block_registers=32768),
        Architecture((7, 0), warps=64, blocks=32, shared_kib=96, chip="gv100"),
        Architecture((7, 2), warps=64, blocks=32, shared_kib=96, chip="gv11b"),
        Architecture((7, 5), warps=32, blocks=16, shared_kib=64, chip="tu102"),
        Architecture((8, 0), warps=64, blocks=32, shared_kib=164, chip="ga100"),
        Architecture((8, 6), warps=48, blocks=16, shared_kib=100, chip="ga102"),
        Architecture((8, 7), warps=48, blocks=16, shared_kib=164, chip="ga10b"),
        Architecture((8, 8), warps=48, blocks=16, shared_kib=100),
        Architecture((8, 9), warps=48, blocks=24, shared_kib=100, chip="ad102"),
        Architecture((9, 0), warps=64, blocks=32, shared_kib=228, chip="gh100"),
        Architecture((10, 0), warps=64, blocks=32, shared_kib=228, chip="gb100"),
        Architecture((10, 1), warps=48, blocks=24, shared_kib=228, chip="gb10b"),
        Architecture((10, 3), warps=64, blocks=32, shared_kib=228, chip="gb110"),
        Architecture((11, 0), warps=48, blocks=24, shared_kib=228, chip="gb10b"),
        Architecture((12, 0), warps=48, blocks=24, shared_kib=100, chip="gb202"),
        Architecture((12, 1), warps=48, blocks=24, shared_kib=100, chip="gb20b"),
    )
}


def capability_of(arch: str) -> tuple[int, int] | None:
    """Return (8, 6) for sm_86, compute_86, 86 or 8.6, and None for other text. A suffix, as in sm_90a, is ignored."""
    match = re.fullmatch(r"(?:sm_?|compute_)?([0-9]{1,2})\.?([0-9])[af]?", arch.strip().lower())
    return (int(match[1]), int(match[2])) if match else None


def capability_or_lowest(arch: str) -> tuple[int, int]:
    """Return a capability for sorting, in which a name that cannot be read comes before all the others."""
    return capability_of(arch) or (0, 0)


def is_built_for(code_arch: str, arch: str) -> bool:
    """Return whether code is meant for a GPU: it has that capability, or is a later one of a family such as sm_100f."""
    built = capability_or_lowest(code_arch)
    target = capability_or_lowest(arch)
    if code_arch.endswith("f"):
        return built[0] == target[0] and built <= target
    return built == target


def known_architecture(arch: str) -> Architecture | None:
    capability = capability_of(arch)
    return ARCHITECTURES.get(arch_name(capability)) if capability else None


def architecture(arch: str) -> Architecture:
    """Return the limits of an architecture that the user has named, or raise an error if they are not known."""
    known = known_architecture(arch)
    if not known:
        first, *_, last = ARCHITECTURES
        raise SweeperError(
            f"arch '{arch}' is not a compute capability from {first} to {last}.{did_you_mean(arch, ARCHITECTURES)}"
        )
    return known
