"""The tracer is built on first use, and kept in the user's cache."""

import ctypes
import functools
import platform
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from sweeper.gpu.toolkit import output_of
from sweeper.hashing import digest
from sweeper.user_cache import cache_folder

_SOURCE = Path(__file__).with_name("tracer.c")
_COMPILERS = ("cc", "gcc", "clang")
_OPTIONS = (
    *("-shared", "-fPIC", "-O2", "-std=gnu11", "-fvisibility=hidden"),
    *("-nostdlib", "-ffreestanding", "-fno-builtin", "-fno-stack-protector"),
    "-Wl,-z,noseparate-code,-z,norelro",  # fewer mappings, each of which adds to the start of every process
)
_OPTIONS_OF_MACHINE = {
    "x86_64": (),
    "aarch64": ("-mno-outline-atomics",),  # those would need libgcc
}
_LIBRARIES = ("-Wl,--no-as-needed", "-l:libdl.so.2")  # before glibc 2.34, dlsym is in there


class NoTracer(Exception):
    """This machine cannot observe what a program reads. The message says why."""


@functools.cache
def tracer_library() -> Path:
    """Return the built tracer. Raise NoTracer if there can be none."""
    return preloadable_library(_SOURCE, "tracer")


def preloadable_library(source: Path, name: str) -> Path:
    """Return a C file as a library that any process can preload. Raise NoTracer if there can be none."""
    machine = platform.machine()
    if sys.platform != "linux" or machine not in _OPTIONS_OF_MACHINE:
        raise NoTracer("that needs Linux on x86-64 or AArch64")
    options = (*_OPTIONS, *_OPTIONS_OF_MACHINE[machine])
    version = digest(source.read_text(encoding="utf-8"), machine, *options)
    library = cache_folder() / f"{name}-{version}.so"
    if not library.exists():
        _build(source, library, options)
    try:
        ctypes.CDLL(str(library))
    except OSError as error:
        raise NoTracer(f"its library cannot be loaded: {error}") from None
    return library


def _build(source: Path, library: Path, options: Sequence[str]) -> None:
    """Compile a library. It appears whole, since other processes may be building or loading it too."""
    compiler = next(filter(None, map(shutil.which, _COMPILERS)), None)
    if not compiler:
        raise NoTracer("that needs a C compiler, once")
    with tempfile.TemporaryDirectory(dir=library.parent) as folder:
        built = Path(folder, library.name)
        output_of([compiler, *options, str(source), "-o", str(built), *_LIBRARIES])
        if not built.exists():
            raise NoTracer(f"{compiler} cannot build its library")
        built.replace(library)
