"""What a build made: a hash that is the same for programs that behave alike, and each kernel's instructions."""

import contextlib
import hashlib
import mmap
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sweeper.gpu import sass
from sweeper.gpu.architectures import capability_of
from sweeper.gpu.resources import Resources, from_cuobjdump
from sweeper.gpu.toolkit import ask, find_nvidia_tool, find_tool

_LOADED = 0x2  # SHF_ALLOC


def has_device_code(program: str) -> bool:
    with contextlib.suppress(OSError, ValueError), Path(program).open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ).find(b".nv_fatb") >= 0
    return False


def kernels_in(program: str) -> tuple[Resources, ...]:
    cuobjdump = find_tool("cuobjdump") if has_device_code(program) else None
    return tuple(from_cuobjdump(ask([cuobjdump, "--dump-resource-usage", program], 600))) if cuobjdump else ()


def code_hash(files: Sequence[Path]) -> str:
    """Two identical nvcc builds differ in the names of their temporary files, but not in what is loaded to run."""
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    content = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            try:
                sections = ELFFile(file).iter_sections()
                parts = [
                    each.data()
                    for each in sections
                    if each["sh_flags"] & _LOADED and each["sh_type"] not in ("SHT_NOTE", "SHT_NOBITS")
                ]
            except ELFError:
                parts = []
        for part in parts or [path.read_bytes()]:
            content.update(part)
    return content.hexdigest()[:16]


def with_instructions(kernels: Sequence[Resources], program: str) -> tuple[Resources, ...]:
    """As they are, unless both cuobjdump and nvdisasm are installed."""
    cuobjdump, nvdisasm = map(find_nvidia_tool, ("cuobjdump", "nvdisasm"))
    if not (kernels and cuobjdump and nvdisasm):
        return tuple(kernels)
    counts = sass.counts_in(ask([cuobjdump, "-sass", program], 120, NVDISASM_PATH=os.fspath(Path(nvdisasm).parent)))
    # The tools of one toolkit do not all print an architecture's suffix.
    by_capability = {(name, capability_of(arch)): kinds for (name, arch), kinds in counts.items()}

    def counts_of(kernel: Resources) -> sass.Counts:
        exact = counts.get((kernel.kernel, kernel.arch))
        return exact or by_capability.get((kernel.kernel, capability_of(kernel.arch)), {})

    return tuple(replace(kernel, instructions=counts_of(kernel)) for kernel in kernels)
