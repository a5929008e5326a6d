"""A trace is the log that the tracer fills while a launch runs. It also gives the variables that put the tracer in."""

import ctypes
import errno
import mmap
import os
import struct
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Mapping
from enum import IntEnum
from pathlib import Path

# This has room for about 400,000 paths. It takes memory only as far as it is filled, but counts against `ulimit -v`.
_CAPACITY_BYTES = 32 << 20
_HEADER = struct.Struct("=16sQQ")  # the token, the capacity and the bytes used, as `struct Log` in tracer.c
_USED = struct.Struct("=Q")
_USED_OFFSET = _HEADER.size - _USED.size
# After the header and the records comes the output that a process still held at its exit.
_HELD_OFFSET = _HEADER.size + _CAPACITY_BYTES
_HELD_BYTES = 4096  # as in tracer.c
_MFD_CLOEXEC = 1  # as in linux/memfd.h


class Access(IntEnum):
    """An access says what a process did. The numbers are those of `enum Access` in tracer.c."""

    READ = 1  # it opened a path to read, which need not exist
    WRITTEN = 2  # it wrote, made or removed a path
    UPDATED = 3  # it opened a path for both, as Fortran and SQLite do even when they only read
    LISTED = 4  # it listed a folder
    LISTED_BY_IMPORT = 5  # Python looked for modules in a folder
    LISTED_BY_MAKE = 6  # make listed a folder, where only the names of sources count
    GLOBBED = 7  # the C library expanded a pattern for it
    EXECUTED = 8  # it tried to start a program, by its path or by a name to look for on PATH
    STARTED = 9  # a program started with the tracer in it
    ARGUMENT = 10  # a word of an executed program's command line
    LIBRARY = 11  # a shared library was loaded, or was asked for by its bare name
    VARIABLE = 12  # it asked for a variable by name
    ASKED = 13  # it asked about a path, as by stat
    RENAMED = 14  # it gave this path to a file or a folder
    WALKED = 15  # the C library went through a whole tree for it
    UNSEEN = 16  # it started a program that the tracer cannot be in
    LAUNCHED = 17  # sweeper itself started a program


Accesses = Mapping[Access, set[str]]


def _shared_memory() -> int:
    """Return the descriptor of a file that exists only in memory.

    The C library is asked directly, since conda's Python is built for an old one and so lacks `os.memfd_create`.
    """
    if sys.platform != "linux":
        raise OSError(errno.ENOSYS, "it is not Linux")
    c_library = ctypes.CDLL(None, use_errno=True)
    if not hasattr(c_library, "memfd_create"):
        raise OSError(errno.ENOSYS, "the C library has no memfd_create")
    descriptor: int = c_library.memfd_create(b"sweeper-trace", _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


class Trace:
    """A trace is one log in shared memory. It serves one launch at a time."""

    def __init__(self, library: Path, *, as_file: bool = False) -> None:
        """A container cannot reach this process's memory, so its trace is a temporary `file`, to be mounted."""
        self._library = str(library)
        self._token = os.urandom(8).hex()
        self.file: str | None = None
        if as_file:
            self._descriptor, self.file = tempfile.mkstemp(prefix="sweeper-trace-")
        else:
            self._descriptor = _shared_memory()
        os.ftruncate(self._descriptor, _HELD_OFFSET + _HELD_BYTES)
        self._memory = mmap.mmap(self._descriptor, 0)
        _HEADER.pack_into(self._memory, 0, self._token.encode(), _CAPACITY_BYTES, 0)
        self._path = self.file or f"/proc/{os.getpid()}/fd/{self._descriptor}"

    def close(self) -> None:
        self._memory.close()
        os.close(self._descriptor)
        if self.file:
            Path(self.file).unlink(missing_ok=True)

    def variables(self, environment: Mapping[str, str], profiler: str = "", program: str = "") -> dict[str, str]:
        """Return what to add to a launch's environment. What runs between the profiler and the program is not heard."""
        # `start` in tracer.c says how this setting is read.
        names = f"{os.path.basename(profiler)}\n{os.path.basename(program)}\n"  # noqa: PTH119
        preloaded = environment.get("LD_PRELOAD")
        return {
            "SWEEPER_TRACE": f"0{self._token}{self._path}\n{names}",
            "LD_PRELOAD": f"{preloaded}:{self._library}" if preloaded else self._library,
            "ASAN_OPTIONS": f"verify_asan_link_order=0:{environment.get('ASAN_OPTIONS', '')}",  # see tracer.c
        }

    @property
    def _used(self) -> int:
        return int(_USED.unpack_from(self._memory, _USED_OFFSET)[0])

    @property
    def has_overflowed(self) -> bool:
        return self._used > _CAPACITY_BYTES

    def records(self) -> bytes:
        """Return all that has been noted since the log was cleared. `accesses_in` reads it."""
        return self._memory[_HEADER.size : _HEADER.size + self._used]

    def held_output(self) -> bytes:
        """Return what C's buffer of stdout still held at the exit of the last process where it held anything."""
        return self._memory[_HELD_OFFSET:].partition(b"\0")[0]

    def forget_held_output(self) -> None:
        self._memory[_HELD_OFFSET] = 0

    def clear(self) -> None:
        """Empty the log. It is zeroed, since a zero is what marks a record as not yet written."""
        used = min(self._used, _CAPACITY_BYTES)
        self._memory[_HEADER.size : _HEADER.size + used] = bytes(used)
        _USED.pack_into(self._memory, _USED_OFFSET, 0)


def as_records(access: Access, paths: Iterable[str]) -> bytes:
    """Return records of what sweeper itself has done for a launch, as the tracer would have written them."""
    return b"".join(bytes([access]) + os.fsencode(path) + b"\0" for path in paths)


def accesses_in(records: bytes) -> Accesses:
    """Return the paths, words or names of each kind of access."""
    accesses: dict[Access, set[str]] = defaultdict(set)
    kinds = {kind.value: kind for kind in Access}
    for record in set(records.split(b"\0")):
        if record and record[0] in kinds:  # a record that is still being written has no kind yet
            accesses[kinds[record[0]]].add(os.fsdecode(record[1:]))
    return accesses
