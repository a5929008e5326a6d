"""This module reads what a build has made: its kernels, their instructions, and a hash of its machine code."""

import hashlib
import mmap
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sweeper.gpu import sass
from sweeper.gpu.architectures import capability_of
from sweeper.gpu.resources import Resources, from_cuobjdump
from sweeper.gpu.toolkit import find_nvidia_tool, find_tool, output_of
from sweeper.process.container.container import Container

_DEVICE_CODE_SECTION = b".nv_fatb"  # the start of .nv_fatbin; a section's name has eight bytes on Windows
_SHF_ALLOC = 0x2  # the flag of an ELF section that is in memory while the program runs
_SECTIONS_WITHOUT_CODE = ("SHT_NOTE", "SHT_NOBITS")  # notes have the build's id, and the others have no content
_HASH_DIGITS = 16  # as stores have it

# cuobjdump is given up after these times, which are by judgement.
_RESOURCES_TIMEOUT_SECONDS = 600
_DISASSEMBLY_TIMEOUT_SECONDS = 120


def has_device_code(program: str) -> bool:
    """Return whether a file has code for a GPU embedded in it."""
    try:
        with Path(program).open("rb") as file:
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            return content.find(_DEVICE_CODE_SECTION) >= 0
    except (OSError, ValueError):  # an empty file cannot be mapped
        return False


def kernels_of_image(program: str, container: Container) -> tuple[Resources, ...]:
    """Return the kernels in a program that is named as within a container. That takes the image's cuobjdump."""
    cuobjdump = container.survey.programs.get("cuobjdump")
    if not cuobjdump:
        return ()
    script = 'exec "$1" --dump-resource-usage "$(command -v "$2")"'
    return tuple(from_cuobjdump(container.output_of(["/bin/sh", "-c", script, "sh", cuobjdump, program])))


def kernels_in(program: str, container: Container | None = None) -> tuple[Resources, ...]:
    """Return the kernels in a program, with what each uses. There are none if cuobjdump is not installed."""
    if not has_device_code(program):
        return ()
    if container and "cuobjdump" in container.survey.programs:  # this machine's may be too old for the image's code
        return kernels_of_image(program, container)
    cuobjdump = find_tool("cuobjdump")
    if not cuobjdump:
        return ()
    listing = output_of([cuobjdump, "--dump-resource-usage", program], _RESOURCES_TIMEOUT_SECONDS)
    return tuple(from_cuobjdump(listing))


def code_hash(files: Sequence[Path]) -> str:
    """Return a hash that is the same for builds which behave alike.

    Two identical nvcc builds differ in the names of their temporary files, but not in what is loaded to run.
    """
    content = hashlib.sha256()
    for path in files:
        sections = _loaded_sections(path)
        content.update(b"".join(sections) if sections else path.read_bytes())
    return content.hexdigest()[:_HASH_DIGITS]


def _loaded_sections(path: Path) -> list[bytes]:
    """Return the sections of an ELF file that are loaded to run it. Any other file has none."""
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    with path.open("rb") as file:
        try:
            return [
                section.data()
                for section in ELFFile(file).iter_sections()
                if section["sh_flags"] & _SHF_ALLOC and section["sh_type"] not in _SECTIONS_WITHOUT_CODE
            ]
        except ELFError:
            return []


def _disassembly(program: str, container: Container | None) -> str:
    """Return a program's instructions, by the image's tools or else this machine's, or empty text without both."""
    in_image = container.survey.programs if container else {}
    if container and "cuobjdump" in in_image and "nvdisasm" in in_image:
        folder = str(Path(in_image["nvdisasm"]).parent)
        return container.output_of([in_image["cuobjdump"], "-sass", program], NVDISASM_PATH=folder)
    cuobjdump = find_nvidia_tool("cuobjdump")
    nvdisasm = find_nvidia_tool("nvdisasm")
    if not cuobjdump or not nvdisasm:
        return ""
    folder = str(Path(nvdisasm).parent)
    return output_of([cuobjdump, "-sass", program], _DISASSEMBLY_TIMEOUT_SECONDS, NVDISASM_PATH=folder)


def with_instructions(
    kernels: Sequence[Resources], program: str, container: Container | None = None
) -> tuple[Resources, ...]:
    """Return the kernels with counts of their instructions, if both cuobjdump and nvdisasm are installed."""
    listing = _disassembly(program, container) if kernels else ""
    if not listing:
        return tuple(kernels)

    by_arch = sass.counts_in(listing)
    by_capability = {(name, capability_of(arch)): counts for (name, arch), counts in by_arch.items()}

    counted_kernels = []
    for kernel in kernels:
        counts = by_arch.get((kernel.kernel, kernel.arch))
        if not counts:  # the tools of one toolkit do not all print an architecture's suffix
            counts = by_capability.get((kernel.kernel, capability_of(kernel.arch)), {})
        counted_kernels.append(replace(kernel, instructions=counts))
    return tuple(counted_kernels)
