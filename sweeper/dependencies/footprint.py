"""From the records of a trace to the paths, programs and variables that the launch depended on."""

import functools
import os
import re
import stat
import tempfile
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from sweeper.dependencies import containers, variables
from sweeper.dependencies.dependency import Kind
from sweeper.dependencies.places import Places, folders_on, is_within, normalised, program_on
from sweeper.dependencies.trace import Access, Accesses
from sweeper.dependencies.watched import Lookups

_LARGEST_SCRIPT_BYTES = 1 << 20
_SCRIPT_NAME = re.compile(r".*\.(py|pickle|sh|bash|mk|env|pl|pm|awk|rb|jl|R|lua)|(GNU)?[Mm]akefile")
_IMPORT = re.compile(r"^[ \t]*(?:from[ \t]+\.*([\w.]*)[ \t]+)?import[ \t]+\(?([\w., \t]+)", re.MULTILINE)
_GO_NOTE = b"\x04\x00\x00\x00Go\x00\x00"  # Go makes its own system calls, even where it loads the C library
_GO_NOTE_WITHIN_BYTES = 1 << 16
_OWN_LOADER = re.compile(rb"/ld-linux-(x86-64|aarch64)")
_LOADER_WITHIN_BYTES = 4096
_PRIVILEGED = stat.S_ISUID | stat.S_ISGID
_READS_ONLY_SYSTEM = ("ldconfig", "ldconfig.real", "nvidia-modprobe")  # static or setuid, and run by many libraries
_WORK_ELSEWHERE = (*containers.ENGINES, "ssh", "rsh")


@dataclass(frozen=True)
class Footprint:
    """What one launch touched. Paths are absolute, and those that can never be inputs are left out."""

    installed: frozenset[tuple[Kind, str]]  # what is the same for most launches, and changes seldom
    not_installed: frozenset[tuple[Kind, str]]
    opened: frozenset[str]  # whose content it read, and did not only ask about
    written: frozenset[str]
    renamed: frozenset[str]
    updated: frozenset[str]  # these are inputs, unless they turn out to have been written
    started: frozenset[str]  # the names of the programs that the tracer was in
    unseen: tuple[str, ...]  # the programs whose reading could not be seen
    words: frozenset[str]  # of the commands that it executed

    @functools.cached_property
    def is_all_installed(self) -> bool:
        has_more = self.not_installed or self.written or self.updated or self.unseen
        return not has_more and self.started.isdisjoint(containers.ENGINES)


def footprint_of(accesses: Accesses, places: Places, lookups: Lookups) -> Footprint:
    def paths(*kinds: Access) -> set[str]:
        return {normalised(path) for kind in kinds for path in accesses.get(kind, ()) if path.startswith("/")}

    search_path = lookups.search_path or os.defpath
    program_words = {*accesses.get(Access.LAUNCHED, ()), *accesses.get(Access.EXECUTED, ())}
    launched = _located(accesses.get(Access.LAUNCHED, ()), search_path, lookups.cwd)
    executed = _located(program_words, search_path, lookups.cwd)
    started = paths(Access.STARTED)
    opened = paths(Access.READ, Access.LIBRARY) | executed | started
    walked_folders, walked_files = _trees(paths(Access.WALKED), places)
    read = opened | paths(Access.ASKED) | walked_files
    read |= _library_candidates(accesses.get(Access.LIBRARY, ()), started, lookups)
    read |= _program_candidates(program_words, search_path, lookups.cwd)

    scripts = [_script_text(path) for path in read if _may_be_own_script(path, places, lookups)]
    import_folders = [folder for folder in paths(Access.LISTED_BY_IMPORT) if not places.is_installed(folder + "/")]
    read |= _module_candidates(scripts, import_folders)

    by_path = {(Kind.FILE, path) for path in read if not places.holds_campaign(path)}
    listed = paths(Access.LISTED) | walked_folders
    if any(Path(path).name == "nvcc" for path in started):  # it lists that folder only to remove its own files
        listed -= {"/tmp", normalised(tempfile.gettempdir())}
    by_path |= {(Kind.LISTING, path) for path in listed}
    by_path |= {(Kind.SOURCE_LISTING, path) for path in paths(Access.LISTED_BY_MAKE)}
    by_path |= {(Kind.GLOB, pattern) for pattern in paths(Access.GLOBBED)}
    installed = {(kind, path) for kind, path in by_path if places.is_installed(path) and places.counts(path)}
    not_installed = {(kind, path) for kind, path in by_path if not places.is_installed(path)}

    names = set(accesses.get(Access.VARIABLE, ())).union(*map(variables.mentioned_in, scripts))
    installed |= {(Kind.VARIABLE, name) for name in names if variables.can_matter(name) and not variables.steers(name)}
    installed |= {(Kind.COMMAND, name) for name in _found_on_path(started | executed, search_path)}
    return Footprint(
        installed=frozenset(installed),
        not_installed=frozenset(not_installed),
        opened=frozenset(opened | paths(Access.UPDATED)),
        written=frozenset(paths(Access.WRITTEN, Access.RENAMED)),
        renamed=frozenset(paths(Access.RENAMED)),
        updated=frozenset(paths(Access.UPDATED)),
        started=frozenset(map(os.path.basename, started)),
        unseen=tuple(sorted(_unseen(launched, executed, started) | paths(Access.UNSEEN))),
        words=frozenset(accesses.get(Access.ARGUMENT, ())),
    )


def _located(programs: Iterable[str], search_path: str, cwd: str) -> set[str]:
    paths = (name if Path(name).is_absolute() else program_on(search_path, name, cwd) for name in programs)
    return {normalised(os.path.abspath(path)) for path in paths if path}  # noqa: PTH100


def _program_candidates(programs: Iterable[str], search_path: str, cwd: str) -> set[str]:
    """Return where each program that was started by its bare name would have been found first, had it been there.

    The C library searches PATH out of the tracer's sight, and a point may have a PATH of its own.
    """
    candidates = set()
    for name in programs:
        if Path(name).name != name:
            continue
        located = program_on(search_path, name, cwd)
        for folder in folders_on(search_path, cwd):
            if str(folder / name) == located:
                break
            candidates.add(normalised(str(folder / name)))
    return candidates


def _found_on_path(programs: Iterable[str], search_path: str) -> set[str]:
    """Return the names of the programs that PATH leads to, so that another PATH might lead to others."""
    folders = {os.path.normpath(folder) for folder in search_path.split(os.pathsep)}
    return {Path(path).name for path in programs if str(Path(path).parent) in folders}


def _trees(tops: Iterable[str], places: Places) -> tuple[set[str], set[str]]:
    """Return the folders and the files under some folders."""
    folders = set()
    files: set[str] = set()
    for top in filter(places.counts, tops):
        folders.add(top)
        for folder, _, names in os.walk(top):
            folders.add(folder)
            files.update(f"{folder}/{name}" for name in names)
    return folders, files


def _may_be_own_script(path: str, places: Places, lookups: Lookups) -> bool:
    """Return whether a file is the user's. A build's copy and a pickled function are, though in the store."""
    if path.endswith(".pickle") or (lookups.copied_folder and is_within(path, lookups.copied_folder)):
        return True
    return places.counts(path) and not places.is_installed(path)


def _unseen(launched: Collection[str], executed: Collection[str], started: Collection[str]) -> set[str]:
    started_names = {Path(path).name for path in started}
    unseen = set()
    for path in {*executed, *started}:
        name = Path(path).name
        start = _start_of(path)
        if name in _READS_ONLY_SYSTEM or not start.startswith((b"\x7fELF", b"#!")) or not os.access(path, os.X_OK):
            continue
        is_compiled = start.startswith(b"\x7fELF")
        # A child that was sent to the background may have been ended before the tracer could start in it.
        is_too_late = path not in launched and (not is_compiled or _takes_tracer(path, start))
        is_missing = name not in started_names and not is_too_late
        if is_missing or (is_compiled and (name in _WORK_ELSEWHERE or _GO_NOTE in start)):
            unseen.add(path)
    return unseen


def _takes_tracer(program: str, start: bytes) -> bool:
    """Return whether a compiled program is loaded by glibc's loader, and with no privileges of its own."""
    return bool(_OWN_LOADER.search(start[:_LOADER_WITHIN_BYTES])) and not Path(program).stat().st_mode & _PRIVILEGED


def _start_of(path: str, size: int = _GO_NOTE_WITHIN_BYTES) -> bytes:
    try:
        if not Path(path).is_file():  # opening a pipe would wait for ever
            return b""
        with Path(path).open("rb") as file:
            return file.read(size)
    except OSError:
        return b""


def _script_text(path: str) -> str:
    """Return a script's text, or empty text for any other file."""
    if _SCRIPT_NAME.fullmatch(Path(path).name) or _start_of(path, 2) == b"#!":
        return _start_of(path, _LARGEST_SCRIPT_BYTES).decode(errors="replace")
    return ""


def _library_candidates(libraries: Collection[str], programs: Collection[str], lookups: Lookups) -> set[str]:
    """Return where the loader would have found each library first, had it been there."""
    searched = folders_on(lookups.library_path, lookups.cwd) if lookups.library_path else []
    candidates = {f"{folder}/{Path(library).name}" for library in libraries for folder in searched}
    # After a crash, a library that was asked for by its bare name is never told by its path.
    loaded = {Path(library).name for library in libraries if library.startswith("/")}
    for name in {library for library in libraries if not library.startswith("/")} - loaded:
        for program in programs:
            candidates |= {f"{Path(program).parent}/{folder}{name}" for folder in ("", "lib/", "../lib/")}
    return set(map(normalised, candidates))


def _module_candidates(scripts: Iterable[str], folders: Collection[str]) -> set[str]:
    """Return where Python would have found each module that the scripts import, had it been there."""
    if not folders:
        return set()
    modules = set().union(*map(_imported_names, scripts))
    return {f"{folder}/{module}{suffix}" for folder in folders for module in modules for suffix in (".py", "")}


@functools.lru_cache(1000)
def _imported_names(script: str) -> set[str]:
    return {name for package, names in _IMPORT.findall(script) for name in re.findall(r"\w+", f"{package} {names}")}
