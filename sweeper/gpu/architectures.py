"""The limits of each compute capability, from NVIDIA's occupancy tools and the CUDA C++ Programming Guide."""

import re
from dataclasses import dataclass

from sweeper.errors import SweeperError, did_you_mean

DEFAULT_ARCH = "sm_80"
WARP = 32
MAX_THREADS = 1024
MAX_BLOCK = (1024, 1024, 64)
MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_REGISTERS = 255
REGISTER_UNIT = 256


@dataclass(frozen=True)
class Architecture:
    capability: tuple[int, int]
    warps: int  # per SM, as are the next two
    blocks: int
    shared_kib: int
    chip: str | None = None  # one that ncu knows, to look up metric names
    registers: int = 65536
    block_registers: int = 65536
    partitions: int = 4  # each warp scheduler has its own share of the registers

    @property
    def name(self) -> str:
        return arch_name(self.capability)

    @property
    def reserved_shared(self) -> int:
        return 1024 if self.capability >= (8, 0) else 0

    @property
    def shared_unit(self) -> int:
        return 128 if self.capability >= (8, 0) else 256

    @property
    def block_shared(self) -> int:
        """The most that one block can have. Past 48 KiB, the program must opt in."""
        return self.shared_kib * 1024 - self.reserved_shared if self.capability >= (7, 0) else 48 * 1024


def arch_name(capability: tuple[int, int]) -> str:
    return f"sm_{capability[0]}{capability[1]}"


ARCHITECTURES = {
    architecture.name: architecture
    for architecture in (
        Architecture((3, 5), 64, 16, 48),
        Architecture((3, 7), 64, 16, 112, registers=131072),
        Architecture((5, 0), 64, 32, 64),
        Architecture((5, 2), 64, 32, 96),
        Architecture((5, 3), 64, 32, 64, block_registers=32768),
        Architecture((6, 0), 64, 32, 64, partitions=2),
        Architecture((6, 1), 64, 32, 96),
        Architecture((6, 2), 64, 32, 64, block_registers=32768),
        Architecture((7, 0), 64, 32, 96, "gv100"),
        Architecture((7, 2), 64, 32, 96, "gv11b"),
        Architecture((7, 5), 32, 16, 64, "tu102"),
        Architecture((8, 0), 64, 32, 164, "ga100"),
        Architecture((8, 6), 48, 16, 100, "ga102"),
        Architecture((8, 7), 48, 16, 164, "ga10b"),
        Architecture((8, 8), 48, 16, 100),
        Architecture((8, 9), 48, 24, 100, "ad102"),
        Architecture((9, 0), 64, 32, 228, "gh100"),
        Architecture((10, 0), 64, 32, 228, "gb100"),
        Architecture((10, 1), 48, 24, 228, "gb10b"),
        Architecture((10, 3), 64, 32, 228, "gb110"),
        Architecture((11, 0), 48, 24, 228, "gb10b"),
        Architecture((12, 0), 48, 24, 100, "gb202"),
        Architecture((12, 1), 48, 24, 100, "gb20b"),
    )
}


def capability_of(arch: str) -> tuple[int, int] | None:
    """(8, 6) from sm_86, compute_86, 86 or 8.6. A suffix as in sm_90a changes no limit."""
    match = re.fullmatch(r"(?:sm_?|compute_)?([0-9]{1,2})\.?([0-9])[af]?", arch.strip().lower())
    return (int(match[1]), int(match[2])) if match else None


def is_built_for(code_arch: str, arch: str) -> bool:
    """Return whether code is meant for a GPU: it has that capability, or is a later one of a family such as sm_100f."""
    built = capability_of(code_arch) or (0, 0)
    target = capability_of(arch) or (0, 0)
    if code_arch.endswith("f"):
        return built[0] == target[0] and built <= target
    return built == target


def known_architecture(arch: str) -> Architecture | None:
    capability = capability_of(arch)
    return ARCHITECTURES.get(arch_name(capability)) if capability else None


def architecture(arch: str) -> Architecture:
    if found := known_architecture(arch):
        return found
    raise SweeperError(
        f"arch '{arch}' is not a compute capability from sm_35 to sm_121.{did_you_mean(arch, ARCHITECTURES)}"
    )
