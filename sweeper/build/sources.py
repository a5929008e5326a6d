"""Finds the files that a campaign names for a build or a launch, hashes each once, and notices if one changes."""

import glob
import itertools
import os
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from sweeper.dependencies.files import content_hash, stamp_in, status_of
from sweeper.dependencies.folder import CODE_SUFFIXES
from sweeper.errors import SweeperError

_INCLUDE = re.compile(rb"^[ \t]*#?[ \t]*include[ \t]*[\"<']([^\">'\n]+)", re.MULTILINE)
_COMPILED = re.compile(r"[^-={][^={]*\.(cu|c|cc|cpp|f90|cuf)")


class FileChanged(Exception):
    """A file is no longer as this run first saw it."""

    def __init__(self, path: Path) -> None:
        self.path = path


def _stamp(path: Path) -> object:
    status = status_of(path)
    return stamp_in(status) if status else None


def stamps(paths: Iterable[Path]) -> dict[Path, object]:
    """These differ once a file has been written to, even if its old content has been put back."""
    return {path: _stamp(path) for path in paths}


class Sources:
    """The named files of one run, as they were when it first looked at them."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._hashes: dict[Path, str] = {}  # as first seen, which is what keys are made of
        self._latest: dict[Path, tuple[object, str | None]] = {}  # the stamp and the hash when last looked at
        self._includes: dict[Path, list[str]] = {}
        self._globs: dict[str, list[Path]] = {}
        self.seen: dict[str, str] = {}  # for the record

    def hash(self, path: Path) -> str:
        if path not in self._hashes:
            try:
                self._latest[path] = _, self._hashes[path] = _stamp(path), content_hash(path)
            except OSError as error:
                raise SweeperError(f"{path}: {error.strerror}.") from None
            self.seen[self.shown(path)] = self._hashes[path]
        return self._hashes[path]

    def shown(self, path: Path) -> str:
        return str(path.relative_to(self._root) if path.is_relative_to(self._root) else path)

    def require_unchanged(self, paths: Iterable[Path]) -> None:
        for path in paths:
            first = self._hashes.get(path) or self.hash(path)
            last_stamp, content = self._latest[path]
            stamp = _stamp(path)
            if stamp != last_stamp:
                try:
                    content = content_hash(path)
                except OSError:
                    content = None
                self._latest[path] = stamp, content
            if content != first:
                raise FileChanged(path)

    def require(self, argv: Sequence[str]) -> None:
        for before, word in itertools.pairwise(argv) if re.search(r"cc|\+\+|clang|fortran|nvc", argv[0]) else ():
            if _COMPILED.fullmatch(word) and before != "-o" and not (self._root / word).exists():
                raise SweeperError(f"build: '{word}' does not exist in {self._root}.")

    def named_in(self, argv: Sequence[str]) -> list[Path]:
        """The files that a build step names, and the headers that those include."""
        folders, files = [], []
        for before, word in itertools.pairwise(["", *argv]):
            if before in ("-I", "-isystem", "-iquote", "--include-path") or word.startswith(("-I", "--include-path=")):
                folders += [self._root / part for part in re.sub(r"^(-I|--include-path=)", "", word).split(",")]
            elif before != "-o" and (before or "/" in word) and os.path.isfile(self._root / word.lstrip("@")):  # noqa: PTH113
                files.append(self._root / word.lstrip("@"))
        libraries = [self._root / w[2:] for w in argv if w.startswith("-L") and not Path(w[2:]).is_absolute()]
        archives = [folder / f"lib{word[2:]}.a" for word in argv if word.startswith("-l") for folder in libraries]
        return self._with_headers([*files, *filter(Path.is_file, archives)], folders)

    def _with_headers(self, files: Iterable[Path], folders: Collection[Path]) -> list[Path]:
        """Links stay links: a compiler looks for headers beside a linked file, and a link may be changed."""
        found: list[Path] = []
        places: set[Path] = set()

        def add(path: Path) -> None:
            if (place := path.parent.resolve() / path.name) not in places:
                places.add(place)
                found.append(place if str(place) == os.path.normpath(path) else path)

        for path in files:
            add(path)
        for path in found:  # grows as it goes
            if path not in self._includes:
                text = path.read_bytes() if path.suffix.lower() in CODE_SUFFIXES else b""
                self._includes[path] = [os.fsdecode(name) for name in _INCLUDE.findall(text)]
            for name in self._includes[path]:
                if header := next((f / name for f in (path.parent, *folders) if (f / name).is_file()), None):
                    add(header)
        return found

    def matching(self, pattern: str) -> list[Path]:
        if pattern not in self._globs:
            literal = os.path.exists(self._root / pattern)  # noqa: PTH110
            names = [pattern] if literal else glob.glob(pattern, root_dir=self._root, recursive=True)  # noqa: PTH207
            files = [file for name in sorted(names) for file in _files_under(self._root / name, set())]
            if not files:
                raise SweeperError(f"inputs: '{pattern}' matches no file in {self._root}.")
            self._globs[pattern] = list(dict.fromkeys(files))
        return self._globs[pattern]


def _files_under(path: Path, above: set[Path]) -> list[Path]:
    if not path.is_dir() or path.resolve() in above:
        return [path] if path.is_file() else []
    return [file for entry in sorted(path.iterdir()) for file in _files_under(entry, above | {path.resolve()})]
