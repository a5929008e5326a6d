"""This module reads what a compiled kernel uses, from the output of ptxas, nvlink and cuobjdump."""

import re
from dataclasses import dataclass, field, replace

from sweeper.gpu.architectures import RESERVED_SHARED_BYTES, capability_or_lowest, is_built_for

_ENTRY_FUNCTION = re.compile(r"Compiling entry function '(?P<kernel>.+)' for '(?P<arch>\w+)'")
_LINKED_FUNCTION = re.compile(r"nvlink info.*Function properties for '(?P<kernel>.+)':(?: \(target: (?P<arch>\w+)\))?")
_ANY_FUNCTION = re.compile(r"Function properties for (?P<function>\S+)")
_COMPILED_REGISTERS = re.compile(r"Used ([0-9]+) registers")
_LINKED_REGISTERS = re.compile(r"used ([0-9]+) registers")
_CUOBJDUMP_ENTRY = re.compile(
    r"arch = (?P<arch>sm_\w+)"
    r"|Function (?P<function>[^\s:]+):\s+REG:(?P<registers>[0-9]+) STACK:(?P<stack>\w+) SHARED:(?P<shared>[0-9]+)"
    r"(?P<rest>.*)"
)
_SUFFIXES = ("a", "f")  # of code for one architecture alone, as in sm_90a, or for one family, as in sm_100f


@dataclass(frozen=True)
class Resources:
    """These are the registers and the memory that one kernel uses, as it is compiled for one architecture."""

    kernel: str  # mangled
    arch: str
    registers: int  # for each thread
    shared: int  # static bytes for each block
    stack: int  # bytes for each thread
    spills: int | None = None  # bytes stored plus bytes loaded; only ptxas tells
    instructions: dict[str, float | str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class JitResources(Resources):
    """A compiler such as Triton's also settles what a kernel is launched with, apart from its grid."""

    threads: int  # in a block
    dynamic_shared: int = 0  # bytes for each block
    blocks_per_program: int = 1  # each point of the grid is a cluster of this many blocks
    tensor_columns: int = 0  # of tensor memory, for each block


def from_build_log(log: str, default_arch: str) -> list[Resources]:
    """Return the kernels that ptxas and nvlink describe in a verbose build's output."""
    reader = _BuildLogReader(default_arch)
    for line in log.splitlines():
        reader.read(line)
    return list(reader.kernels.values())


class _BuildLogReader:
    """This reader follows a build's output, in which one line names a kernel and later lines give its figures."""

    def __init__(self, default_arch: str) -> None:
        self.kernels: dict[tuple[str, str], Resources] = {}  # by name and architecture
        self._arch = default_arch
        self._compiled: str | None = None  # the kernel whose figures ptxas is about to give
        self._linked: str | None = None  # the kernel whose figures nvlink is about to give
        self._described: str | None = None  # the function that ptxas named last, which may be a device function
        self._frame_line = ""  # what ptxas said of the compiled kernel's own stack frame

    def read(self, line: str) -> None:
        entry_function = _ENTRY_FUNCTION.search(line)
        linked_function = _LINKED_FUNCTION.search(line)
        any_function = _ANY_FUNCTION.search(line)
        if entry_function:
            self._compiled = entry_function["kernel"]
            self._arch = entry_function["arch"]
            self._frame_line = ""
        elif linked_function:
            self._linked = linked_function["kernel"]
            self._arch = linked_function["arch"] or self._arch
        elif any_function:
            self._described = any_function["function"]
        elif "bytes stack frame" in line and self._described == self._compiled:
            self._frame_line = line
        else:
            self._read_figures_of_ptxas(line)
            self._read_figures_of_nvlink(line)

    def _read_figures_of_ptxas(self, line: str) -> None:
        registers = _COMPILED_REGISTERS.search(line)
        if not self._compiled or not registers:
            return
        stack_with_callees = _bytes_of("cumulative stack size", line)
        self.kernels[self._compiled, self._arch] = Resources(
            kernel=self._compiled,
            arch=self._arch,
            registers=int(registers[1]),
            shared=_bytes_of("smem", line),
            stack=stack_with_callees if stack_with_callees else _bytes_of("stack frame", self._frame_line),
            spills=_bytes_of("spill stores", self._frame_line) + _bytes_of("spill loads", self._frame_line),
        )
        self._compiled = None

    def _read_figures_of_nvlink(self, line: str) -> None:
        """With separate compilation the linker's figures are the final ones, but it says nothing of spills."""
        registers = _LINKED_REGISTERS.search(line)
        if not self._linked or not registers:
            return
        before_linking = self.kernels.get((self._linked, self._arch))
        linked = Resources(
            kernel=self._linked,
            arch=self._arch,
            registers=int(registers[1]),
            shared=_bytes_of("smem", line),
            stack=_bytes_of("stack", line),
            spills=before_linking.spills if before_linking else None,
        )
        self.kernels[self._linked, self._arch] = _without_reserve(linked)
        self._linked = None


def _bytes_of(what: str, line: str) -> int:
    """Return the bytes that a line gives for something, or 0. Old toolkits print a sum, as in '16+16 bytes smem'."""
    match = re.search(rf"([0-9]+(?:\+[0-9]+)*)(?: bytes)? {what}", line)
    return sum(map(int, match[1].split("+"))) if match else 0


def from_cuobjdump(output: str) -> list[Resources]:
    """Return the kernels in cuobjdump's listing of the resources that a program's functions use."""
    kernels = {}
    arch = ""
    for entry in _CUOBJDUMP_ENTRY.finditer(output):
        if entry["arch"]:
            arch = entry["arch"]
        elif "CONSTANT[0]" in entry["rest"]:  # the bank that holds a kernel's arguments; device functions have none
            kernel = Resources(
                kernel=entry["function"],
                arch=arch,
                registers=int(entry["registers"]),
                shared=int(entry["shared"]),
                stack=int(entry["stack"]) if entry["stack"].isdigit() else 0,
            )
            kernels[kernel.kernel, arch] = _without_reserve(kernel)
    return list(kernels.values())


def _without_reserve(kernel: Resources) -> Resources:
    """Take off the shared memory that the driver reserves, which a linked binary's figure includes from sm_90 on."""
    if capability_or_lowest(kernel.arch) >= (9, 0) and kernel.shared >= RESERVED_SHARED_BYTES:
        return replace(kernel, shared=kernel.shared - RESERVED_SHARED_BYTES)
    return kernel


def for_arch(kernels: list[Resources], arch: str) -> list[Resources]:
    """Return the code that a GPU of this architecture would use: the newest that can serve it, or else the oldest."""

    def capability(kernel: Resources) -> tuple[int, int]:
        return capability_or_lowest(kernel.arch)

    def specificity(kernel: Resources) -> tuple[bool, bool, bool]:
        has_suffix_asked_for = kernel.arch == arch and arch.endswith(_SUFFIXES)
        return has_suffix_asked_for, kernel.arch.endswith("a"), kernel.arch.endswith("f")

    usable = [kernel for kernel in kernels if _can_serve(kernel.arch, arch)]
    if usable:
        newest = max(map(capability, usable))
        candidates = [kernel for kernel in usable if capability(kernel) == newest]
    else:
        oldest = min(map(capability, kernels), default=None)
        candidates = [kernel for kernel in kernels if capability(kernel) == oldest]
    # Of one kernel's versions for that capability, the most specific comes last and so is kept.
    return list({kernel.kernel: kernel for kernel in sorted(candidates, key=specificity)}.values())


def _can_serve(code_arch: str, arch: str) -> bool:
    """Return whether a GPU can use some code. Code with no suffix can be compiled again for any later GPU."""
    if code_arch.endswith(_SUFFIXES):
        return is_built_for(code_arch, arch)
    return capability_or_lowest(code_arch) <= capability_or_lowest(arch)
