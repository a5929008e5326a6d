"""This module reads what a compiled Triton kernel uses, with the tools that come with Triton."""

import contextlib
import io
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from triton import knobs
from triton.runtime.cache import get_cache_manager

from sweeper.errors import SweeperError
from sweeper.gpu import sass
from sweeper.gpu.architectures import WARP
from sweeper.gpu.resources import JitResources, from_build_log, from_cuobjdump
from sweeper.gpu.toolkit import output_of


def compile_and_describe(compile_kernel: Callable[[], Any]) -> tuple[Any, JitResources]:
    """Return the kernel that a function compiles, and what that uses."""
    compiled, log = _with_log_of_ptxas(compile_kernel, uses_cache=True)
    arch = f"sm_{compiled.metadata.target.arch}"
    usage, listing = _dumps_of(compiled.asm["cubin"])
    dumped = from_cuobjdump(f"arch = {arch}\n{usage}")  # the dump of a bare cubin has no such heading
    if not dumped:
        raise SweeperError(f"compile_triton: {knobs.nvidia.cuobjdump.path} cannot read the code for {arch}.")

    spills: int | None = 0  # spills go to the stack, so a kernel with none has none
    if dumped[0].stack:
        log = _kept_log(compiled, log if from_build_log(log, arch) else None, compile_kernel)
        spills = next((kernel.spills for kernel in from_build_log(log, arch)), None)

    metadata = compiled.metadata
    return compiled, JitResources(
        kernel=compiled.name,
        arch=arch,
        registers=dumped[0].registers,
        shared=dumped[0].shared,
        stack=dumped[0].stack,
        spills=spills,
        instructions=next(iter(sass.counts_in(listing).values()), {}),
        threads=metadata.num_warps * WARP,  # this includes the warps that warp specialisation has added
        dynamic_shared=metadata.shared,
        blocks_per_program=metadata.num_ctas,
        tensor_columns=metadata.tmem_size or 0,
    )


def _kept_log(compiled: Any, new_log: str | None, compile_kernel: Callable[[], Any]) -> str:
    """Return what ptxas has said of a kernel. Triton's cache has no word of spills, so that is kept in its entry."""
    entry = get_cache_manager(compiled.hash)
    name = f"{compiled.name}.ptxas.log"
    kept = entry.get_file(name)
    if kept and new_log is None:
        return Path(kept).read_text(encoding="utf-8")
    log = new_log
    if log is None:  # a launch has put the kernel in the cache
        _, log = _with_log_of_ptxas(compile_kernel, uses_cache=False)
    entry.put(log.encode(), name)
    return log


def _with_log_of_ptxas(compile_kernel: Callable[[], Any], *, uses_cache: bool) -> tuple[Any, str]:
    """Return a compiled kernel, and what ptxas has said if it was run."""
    printed = io.StringIO()
    try:
        with knobs.nvidia.scope(), knobs.compilation.scope(), contextlib.redirect_stdout(printed):
            knobs.nvidia.dump_ptxas_log = True
            if not uses_cache:
                knobs.compilation.always_compile = True
            return compile_kernel(), printed.getvalue()
    finally:
        print(printed.getvalue(), end="")


def _dumps_of(cubin: bytes) -> tuple[str, str]:
    """Return what cuobjdump says of a kernel's resources, and its instructions."""
    cuobjdump = knobs.nvidia.cuobjdump.path
    folder_of_nvdisasm = str(Path(knobs.nvidia.nvdisasm.path).parent)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "kernel.cubin")
        file.write_bytes(cubin)
        usage = output_of([cuobjdump, "--dump-resource-usage", str(file)], timeout=None)
        listing = output_of([cuobjdump, "-sass", str(file)], timeout=None, NVDISASM_PATH=folder_of_nvdisasm)
    return usage, listing
