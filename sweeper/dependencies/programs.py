"""The start of a program's file shows whether it is a script, and whether the tracer can see what it reads."""

import os
import re
import stat
from collections.abc import Collection
from pathlib import Path

from sweeper.dependencies import containers

_SCRIPT_MARK = b"#!"
_ELF_MARK = b"\x7fELF"
_SCRIPT_NAME = re.compile(r".*\.(py|pickle|sh|bash|mk|env|pl|pm|awk|rb|jl|R|lua)|(GNU)?[Mm]akefile")
_GO_NOTE = b"\x04\x00\x00\x00Go\x00\x00"  # Go makes its own system calls, even where it loads the C library
_GLIBC_LOADER = re.compile(rb"/ld-linux-(x86-64|aarch64)")
_PRIVILEGED = stat.S_ISUID | stat.S_ISGID

# These say how much of a file is read. They are judgements: linkers put notes and the loader's name near the start.
_LARGEST_SCRIPT_BYTES = 1 << 20
_GO_NOTE_WITHIN_BYTES = 1 << 16
_LOADER_WITHIN_BYTES = 4096

READS_ONLY_SYSTEM = ("ldconfig", "ldconfig.real", "nvidia-modprobe")  # static or setuid, and run by many libraries
_WORKS_ELSEWHERE = (*containers.ENGINES, "ssh", "rsh")  # a daemon or another machine does the reading


def script_text(path: str) -> str:
    """Return a script's text, or empty text for any other file."""
    if _SCRIPT_NAME.fullmatch(Path(path).name) or _first_bytes(path, len(_SCRIPT_MARK)) == _SCRIPT_MARK:
        return _first_bytes(path, _LARGEST_SCRIPT_BYTES).decode(errors="replace")
    return ""


def unseen_programs(launched: Collection[str], executed: Collection[str], started: Collection[str]) -> set[str]:
    """Return the programs of a launch whose reading the tracer could not see.

    sweeper itself has `launched` some, some process has tried to start those `executed`, and the tracer is known to
    have been in those `started`.
    """
    started_names = {Path(path).name for path in started}
    return {
        path
        for path in {*executed, *started}
        if _is_unseen(path, was_launched=path in launched, had_tracer=Path(path).name in started_names)
    }


def _is_unseen(path: str, *, was_launched: bool, had_tracer: bool) -> bool:
    name = Path(path).name
    start = _first_bytes(path, _GO_NOTE_WITHIN_BYTES)
    can_run = start.startswith((_ELF_MARK, _SCRIPT_MARK)) and os.access(path, os.X_OK)
    if not can_run or name in READS_ONLY_SYSTEM:
        return False
    is_compiled = start.startswith(_ELF_MARK)
    if is_compiled and (name in _WORKS_ELSEWHERE or _GO_NOTE in start):
        return True
    if had_tracer:
        return False
    if was_launched:
        return True
    # A child that would take the tracer may have been sent to the background, and ended before that could start in it.
    return is_compiled and not _takes_tracer(path, start)


def _takes_tracer(program: str, start: bytes) -> bool:
    """Return whether a compiled program is loaded by glibc's loader, and with no privileges of its own."""
    return bool(_GLIBC_LOADER.search(start[:_LOADER_WITHIN_BYTES])) and not Path(program).stat().st_mode & _PRIVILEGED


def _first_bytes(path: str, size: int) -> bytes:
    """Return the start of a regular file, or nothing if it cannot be read."""
    try:
        if not Path(path).is_file():  # opening a pipe would wait for ever
            return b""
        with Path(path).open("rb") as file:
            return file.read(size)
    except OSError:
        return b""
