"""The log that the tracer fills while a launch runs, and the variables that put the tracer into the launch."""

import errno
import mmap
import os
import struct
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping
from enum import IntEnum
from pathlib import Path

# This has room for about 400,000 paths. It takes memory only as far as it is filled, but counts against `ulimit -v`.
_CAPACITY_BYTES = 32 << 20
_HEADER = struct.Struct("=16sQQ")  # the token, the capacity and the bytes used, as `struct Log` in tracer.c
_USED = struct.Struct("=Q")
_USED_AT = _HEADER.size - _USED.size
_HELD_AT = _HEADER.size + _CAPACITY_BYTES
_HELD_BYTES = 4096  # as in tracer.c


class Access(IntEnum):
    """What a process did, as `enum Access` in tracer.c."""

    READ = 1  # it opened a path to read, which need not exist
    WRITTEN = 2  # it wrote, made or removed a path
    UPDATED = 3  # it opened a path for both, as Fortran and SQLite do even when they only read
    LISTED = 4
    LISTED_BY_IMPORT = 5  # Python looked for modules in a folder
    LISTED_BY_MAKE = 6
    GLOBBED = 7
    EXECUTED = 8  # it tried to start a program, by its path or by a name to look for on PATH
    STARTED = 9  # a program started with the tracer in it
    ARGUMENT = 10  # a word of an executed program's command line
    LIBRARY = 11  # a shared library was loaded, or was asked for by its bare name
    VARIABLE = 12
    ASKED = 13  # it asked about a path, as by stat
    RENAMED = 14  # it gave this path to a file or a folder
    WALKED = 15  # the C library went through a whole tree for it
    UNSEEN = 16  # it started a program that the tracer cannot be in
    LAUNCHED = 17  # sweeper itself started a program


Accesses = Mapping[Access, set[str]]


def _shared_memory() -> int:
    if sys.platform == "linux":
        return os.memfd_create("sweeper-trace")
    raise OSError(errno.ENOSYS, "it is not Linux")


class Trace:
    """One log in shared memory. It serves one launch at a time, and leaves nothing behind if sweeper is killed."""

    def __init__(self, library: Path) -> None:
        self._library = str(library)
        self._token = os.urandom(8).hex()
        self._descriptor = _shared_memory()
        os.ftruncate(self._descriptor, _HELD_AT + _HELD_BYTES)
        self._memory = mmap.mmap(self._descriptor, 0)
        _HEADER.pack_into(self._memory, 0, self._token.encode(), _CAPACITY_BYTES, 0)
        self._path = f"/proc/{os.getpid()}/fd/{self._descriptor}"

    def close(self) -> None:
        self._memory.close()
        os.close(self._descriptor)

    def variables(self, environment: Mapping[str, str], profiler: str = "", program: str = "") -> dict[str, str]:
        """Return what to add to a launch's environment. What runs between the profiler and the program is not heard."""
        names = f"{os.path.basename(profiler)}\n{os.path.basename(program)}\n"  # noqa: PTH119
        preloaded = environment.get("LD_PRELOAD")
        return {
            "SWEEPER_TRACE": f"0{self._token}{self._path}\n{names}",
            "LD_PRELOAD": f"{preloaded}:{self._library}" if preloaded else self._library,
            "ASAN_OPTIONS": f"verify_asan_link_order=0:{environment.get('ASAN_OPTIONS', '')}",  # see tracer.c
        }

    @property
    def _used(self) -> int:
        return int(_USED.unpack_from(self._memory, _USED_AT)[0])

    @property
    def has_overflowed(self) -> bool:
        return self._used > _CAPACITY_BYTES

    def records(self) -> bytes:
        return self._memory[_HEADER.size : _HEADER.size + self._used]

    def held_output(self) -> bytes:
        """Return what the last process to exit with some had printed to stdout, and C had not yet written."""
        return self._memory[_HELD_AT:].partition(b"\0")[0]

    def forget_held_output(self) -> None:
        self._memory[_HELD_AT] = 0

    def clear(self) -> None:
        used = min(self._used, _CAPACITY_BYTES)
        self._memory[_HEADER.size : _HEADER.size + used] = bytes(used)
        _USED.pack_into(self._memory, _USED_AT, 0)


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
