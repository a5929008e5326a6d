"""This module finds the files that a campaign names, hashes each of them once, and notices if one changes."""

import glob
import itertools
import os
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from sweeper.dependencies.files import content_hash, stamp_in, status_of
from sweeper.dependencies.folder import CODE_SUFFIXES
from sweeper.errors import SweeperError

_INCLUDE = re.compile(rb"^[ \t]*#?[ \t]*include[ \t]*[\"<']([^\">'\n]+)", re.MULTILINE)  # of C, and of Fortran
_COMPILER = re.compile(r"cc|\+\+|clang|fortran|nvc")  # a part of its name
_SOURCE_FILE = re.compile(r"[^-={][^={]*\.(cu|c|cc|cpp|f90|cuf)")  # no option, assignment or placeholder
_INCLUDE_OPTIONS = ("-I", "-isystem", "-iquote", "--include-path")  # the folder is the next word
_JOINED_INCLUDE_OPTION = re.compile(r"^(-I|--include-path=)")  # the folder is the rest of the word


class FileChanged(Exception):
    """A file is no longer as this run first saw it."""

    def __init__(self, path: Path) -> None:
        self.path = path


class _FileState(NamedTuple):
    """A file was in this state when it was last looked at."""

    stamp: object
    content: str | None  # its hash, or None if it could not be read


def stamps(paths: Iterable[Path]) -> dict[Path, object]:
    """Return a stamp for each file, which changes when it is written to, even if its old content is put back."""
    return {path: _stamp(path) for path in paths}


def _stamp(path: Path) -> object:
    status = status_of(path)
    return stamp_in(status) if status else None


def included_names(source: bytes) -> list[str]:
    """Return the headers that a source includes, as it writes them."""
    return [os.fsdecode(name) for name in _INCLUDE.findall(source)]


class Sources:
    """This class knows the named files of one run as they were when the run first looked at them."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._first_hashes: dict[Path, str] = {}  # keys are made of these
        self._latest_states: dict[Path, _FileState] = {}
        self._included_names: dict[Path, list[str]] = {}
        self._files_by_pattern: dict[str, list[Path]] = {}
        self.hashes_for_record: dict[
            str, str
        ] = {}  # the first hashes by the paths that users see, for the run's record

    def hash(self, path: Path) -> str:
        """Return the hash of a file's content, as this run first saw it."""
        if path not in self._first_hashes:
            try:
                stamp = _stamp(path)
                content = content_hash(path)
            except OSError as error:
                raise SweeperError(f"{path}: {error.strerror}.") from None
            self._latest_states[path] = _FileState(stamp, content)
            self._first_hashes[path] = content
            self.hashes_for_record[self.shown(path)] = content
        return self._first_hashes[path]

    def shown(self, path: Path) -> str:
        """Return a path as users see it, which is from the campaign's folder if it lies within that."""
        return str(path.relative_to(self._root) if path.is_relative_to(self._root) else path)

    def require_unchanged(self, paths: Iterable[Path]) -> None:
        """Raise FileChanged unless each file has the content that this run first saw."""
        for path in paths:
            first_hash = self._first_hashes.get(path) or self.hash(path)
            if self._present_hash(path) != first_hash:
                raise FileChanged(path)

    def _present_hash(self, path: Path) -> str | None:
        """Return the hash that a file has now. It is read again only if its stamp has changed."""
        state = self._latest_states[path]
        stamp = _stamp(path)
        if stamp != state.stamp:
            try:
                state = _FileState(stamp, content_hash(path))
            except OSError:
                state = _FileState(stamp, None)
            self._latest_states[path] = state
        return state.content

    def require(self, argv: Sequence[str]) -> None:
        """Raise SweeperError if a build step gives a compiler a source file that does not exist."""
        if not _COMPILER.search(argv[0]):
            return
        for previous, word in itertools.pairwise(argv):
            is_source = _SOURCE_FILE.fullmatch(word) and previous != "-o"
            if is_source and not (self._root / word).exists():
                raise SweeperError(f"build: '{word}' does not exist in {self._root}.")

    def named_in(self, argv: Sequence[str]) -> list[Path]:
        """Return the files that a build step names, and the headers that those include."""
        include_folders = []
        files = []
        for previous, word in itertools.pairwise(["", *argv]):
            if previous in _INCLUDE_OPTIONS or _JOINED_INCLUDE_OPTION.match(word):
                folders = _JOINED_INCLUDE_OPTION.sub("", word).split(",")  # nvcc takes a list
                include_folders += [self._root / folder for folder in folders]
                continue
            is_output = previous == "-o"
            is_program_on_path = not previous and "/" not in word
            path = self._root / word.lstrip("@")  # @FILE names a file of further options
            # Path.is_file would raise an error for a word that is too long to be a path.
            if not is_output and not is_program_on_path and os.path.isfile(path):  # noqa: PTH113
                files.append(path)
        return self._with_headers([*files, *self._static_libraries(argv)], include_folders)

    def _static_libraries(self, argv: Sequence[str]) -> list[Path]:
        """Return the archives that a step's -l options find in those of its -L folders that are relative paths."""
        folders = [word.removeprefix("-L") for word in argv if word.startswith("-L")]
        relative_folders = [self._root / folder for folder in folders if not Path(folder).is_absolute()]
        names = [word.removeprefix("-l") for word in argv if word.startswith("-l")]
        archives = [folder / f"lib{name}.a" for name, folder in itertools.product(names, relative_folders)]
        return [archive for archive in archives if archive.is_file()]

    def _with_headers(self, files: Iterable[Path], include_folders: Collection[Path]) -> list[Path]:
        """Return the files, followed by the headers that they include, directly or not. Each comes once.

        Links stay links, since a compiler looks for headers beside a linked file, and a link may be changed.
        """
        sources: list[Path] = []
        real_places: set[Path] = set()

        def add(path: Path) -> None:
            real_place = path.parent.resolve() / path.name
            if real_place in real_places:
                return
            real_places.add(real_place)
            is_behind_link = str(real_place) != os.path.normpath(path)
            sources.append(path if is_behind_link else real_place)

        for file in files:
            add(file)
        for source in sources:  # the list grows meanwhile, so the headers' own headers are found too
            for name in self._names_included_by(source):
                header = _find_header(name, (source.parent, *include_folders))
                if header:
                    add(header)
        return sources

    def _names_included_by(self, path: Path) -> list[str]:
        if path not in self._included_names:
            text = path.read_bytes() if path.suffix.lower() in CODE_SUFFIXES else b""
            self._included_names[path] = included_names(text)
        return self._included_names[path]

    def matching(self, pattern: str) -> list[Path]:
        """Return the files that an entry of `inputs` stands for. It may be a file, a folder or a glob."""
        if pattern not in self._files_by_pattern:
            self._files_by_pattern[pattern] = self._find_matching(pattern)
        return self._files_by_pattern[pattern]

    def _find_matching(self, pattern: str) -> list[Path]:
        if os.path.exists(self._root / pattern):  # noqa: PTH110
            names = [pattern]  # even if it has characters that mean something in a glob
        else:
            names = glob.glob(pattern, root_dir=self._root, recursive=True)  # noqa: PTH207
        files = []
        for name in sorted(names):
            files += _files_under(self._root / name, folders_above=set())
        if not files:
            raise SweeperError(f"inputs: '{pattern}' matches no file in {self._root}.")
        return list(dict.fromkeys(files))


def _find_header(name: str, folders: Iterable[Path]) -> Path | None:
    """Return the header in the first of the folders that has it."""
    for folder in folders:
        if (folder / name).is_file():
            return folder / name
    return None


def _files_under(path: Path, folders_above: set[Path]) -> list[Path]:
    """Return a file itself, or all the files within a folder. Links are followed, unless they lead in a circle."""
    if path.is_file():
        return [path]
    if not path.is_dir() or path.resolve() in folders_above:
        return []
    files = []
    for entry in sorted(path.iterdir()):
        files += _files_under(entry, folders_above | {path.resolve()})
    return files
