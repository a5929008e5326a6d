"""What a compiled kernel uses, from the output of ptxas, nvlink and cuobjdump."""

import re
from dataclasses import dataclass, field, replace

from sweeper.gpu.architectures import capability_of, is_built_for


@dataclass(frozen=True)
class Resources:
    kernel: str  # mangled
    arch: str
    registers: int
    shared: int
    stack: int
    spills: int | None = None  # bytes stored plus bytes loaded; only ptxas tells
    instructions: dict[str, float | str] = field(default_factory=dict)


def _amount(text: str, what: str) -> int:
    """The bytes of `what` in a line. Old toolkits print a sum, as in '16+16 bytes smem'."""
    match = re.search(rf"([0-9]+(?:\+[0-9]+)*)(?: bytes)? {what}", text)
    return sum(map(int, match[1].split("+"))) if match else 0


def from_build_log(log: str, default_arch: str) -> list[Resources]:
    found: dict[tuple[str, str], Resources] = {}
    kernel = described = linked = None
    arch, frame = default_arch, ""
    for line in log.splitlines():
        if match := re.search(r"Compiling entry function '(.+)' for '(\w+)'", line):
            kernel, arch, frame = match[1], match[2], ""
        elif match := re.search(r"nvlink info.*Function properties for '(.+)':(?: \(target: (\w+)\))?", line):
            linked, arch = match[1], match[2] or arch
        elif match := re.search(r"Function properties for (\S+)", line):
            described = match[1]
        elif "bytes stack frame" in line and described == kernel:
            frame = line
        elif kernel and (match := re.search(r"Used ([0-9]+) registers", line)):
            stack = _amount(line, "cumulative stack size") or _amount(frame, "stack frame")
            spills = _amount(frame, "spill stores") + _amount(frame, "spill loads")
            found[kernel, arch] = Resources(kernel, arch, int(match[1]), _amount(line, "smem"), stack, spills)
            kernel = None
        elif linked and (match := re.search(r"used ([0-9]+) registers", line)):
            # With separate compilation the linker's figures are the final ones.
            final = Resources(linked, arch, int(match[1]), _amount(line, "smem"), _amount(line, "stack"))
            final = _without_reserve(final)
            found[linked, arch] = replace(final, spills=found.get((linked, arch), final).spills)
            linked = None
    return list(found.values())


def from_cuobjdump(output: str) -> list[Resources]:
    found, arch = {}, ""
    pattern = r"arch = (sm_\w+)|Function ([^\s:]+):\s+REG:([0-9]+) STACK:(\w+) SHARED:([0-9]+)(.*)"
    for match in re.finditer(pattern, output):
        if match[1]:
            arch = match[1]
        elif "CONSTANT[0]" in match[6]:  # the bank that holds a kernel's arguments; device functions have none
            stack = int(match[4]) if match[4].isdigit() else 0
            found[match[2], arch] = _without_reserve(Resources(match[2], arch, int(match[3]), int(match[5]), stack))
    return list(found.values())


def _without_reserve(kernel: Resources) -> Resources:
    """From sm_90 on, a linked binary's figure includes the 1,024 bytes that the driver reserves."""
    if (capability_of(kernel.arch) or (0, 0)) >= (9, 0) and kernel.shared >= 1024:
        return replace(kernel, shared=kernel.shared - 1024)
    return kernel


def _can_serve(code_arch: str, arch: str) -> bool:
    """Code with a suffix runs only where it is meant to. Other code can be compiled again for any later GPU."""
    if code_arch.endswith(("a", "f")):
        return is_built_for(code_arch, arch)
    return (capability_of(code_arch) or (0, 0)) <= (capability_of(arch) or (0, 0))


def for_arch(kernels: list[Resources], arch: str) -> list[Resources]:
    """Return the code that a GPU of this architecture would use: the newest that can serve it, or else the oldest."""

    def capability(kernel: Resources) -> tuple[int, int]:
        return capability_of(kernel.arch) or (0, 0)

    def specificity(kernel: Resources) -> tuple[bool, bool, bool]:
        has_suffix_asked_for = kernel.arch == arch and arch.endswith(("a", "f"))
        return has_suffix_asked_for, kernel.arch.endswith("a"), kernel.arch.endswith("f")

    usable = [kernel for kernel in kernels if _can_serve(kernel.arch, arch)]
    chosen = max(map(capability, usable)) if usable else min(map(capability, kernels), default=None)
    candidates = [kernel for kernel in usable or kernels if capability(kernel) == chosen]
    return list({kernel.kernel: kernel for kernel in sorted(candidates, key=specificity)}.values())
