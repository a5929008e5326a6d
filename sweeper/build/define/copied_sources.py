"""This module sets the values in a build's private copy, and afterwards checks that the build has used them."""

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sweeper.build.define.definitions import Definition, definitions_in
from sweeper.build.define.editing import Edited, Setting, edited
from sweeper.build.define.tokens import ENCODING, Directive, tokens_and_directives
from sweeper.build.sources import included_names
from sweeper.dependencies.folder import is_source
from sweeper.errors import SweeperError, under
from sweeper.specs.build import Define


@dataclass
class Findings:
    """These are the signs that a build has not used a value everywhere, in words for the user."""

    failures: list[str] = field(default_factory=list)  # the value is known to be missing from the program
    doubts: list[str] = field(default_factory=list)


class DefinedSources:
    """These are the files of one private copy that `build.define` names."""

    def __init__(self, copy_folder: Path, original_folder: Path, defines: Collection[Define]) -> None:
        """Write the values into the files."""
        self._folder = copy_folder.resolve()
        self._original_folder = original_folder
        self._edited: dict[Path, Edited] = {}
        values_by_file: dict[Path, dict[str, str]] = defaultdict(dict)
        with under("build.define"):
            for file, name, value in defines:
                if values_by_file[self._real_path(file)].setdefault(name, value) != value:
                    raise SweeperError(f"{name} has two values, since {file} is listed again through a link.")
            for path, values in values_by_file.items():
                self._edit(path, values)

    def _real_path(self, file: str) -> Path:
        path = (self._folder / file).resolve()
        if not path.is_relative_to(self._folder) or not path.is_file():
            raise SweeperError(f"{file} is among the files that the private copy leaves out.")
        return path

    def _edit(self, path: Path, values: Mapping[str, str]) -> None:
        """Put a new file in the place of the old one, whose content other builds may share."""
        self._edited[path] = edited(path.read_bytes(), values, self._shown(path))
        new_file = path.with_name(f"{path.name}.sweeper")
        new_file.write_bytes(self._edited[path].content)
        shutil.copymode(path, new_file)
        new_file.replace(path)

    def _shown(self, path: Path) -> str:
        return path.relative_to(self._folder).as_posix()

    def findings(self, opened: Collection[str] | None) -> Findings:
        """Judge a finished build by the paths that it opened, which are None if that could not be seen."""
        findings = Findings()
        for path in self._edited:
            findings.failures += self._overwritten(path)
        if opened is None or not self._edited:
            return findings

        real_paths = {Path(os.path.realpath(path)) for path in opened}
        read_files = {path for path in real_paths if path.is_relative_to(self._folder)}
        sources = {path: path.read_bytes() for path in sorted(read_files) if is_source(path.name) and path.is_file()}
        for path, edit in self._edited.items():
            self._note_reading_of_original(path, real_paths, findings)
            for setting in edit.settings:
                place = f"{setting.name} on line {setting.lines[0]} of {self._shown(path)}"
                if path not in read_files:
                    findings.failures.append(f"build.define sets {place}, but the build never read that file")
                elif setting.probe and setting.probe not in opened:
                    findings.failures.append(f"build.define sets {place}, but an #if leaves that line out")
                elif setting.is_macro:
                    self._note_rivals(setting, path, sources, findings)
                elif path in sources and _count_mentions(setting.name, sources.values()) <= len(setting.lines):
                    # Such a constant may still be put into the program, whose machine code then looks changed.
                    findings.doubts.append(f"build.define sets {place}, but no source uses that constant.")
        return findings

    def _note_reading_of_original(self, path: Path, opened: Collection[Path], findings: Findings) -> None:
        """Note if the build has read the user's own file, as it does where a Makefile has the project's full path."""
        original = (self._original_folder / self._shown(path)).resolve()
        if original not in opened:
            return
        message = f"build.define changes a copy of {self._shown(path)}, but the build has read {original} itself"
        if any(program.name == "git" for program in opened):  # that reads a project's files to see if they are edited
            findings.doubts.append(f"{message}. Unless only git has read it, have the build use a relative path.")
        else:
            findings.failures.append(f"{message}. Have it use a relative path")

    def _overwritten(self, path: Path) -> Iterator[str]:
        """Yield a failure for each value that a step has replaced, as one does that generates the file."""
        edit = self._edited[path]
        content = path.read_bytes() if path.is_file() else edit.content
        if content == edit.content:
            return
        for setting in edit.settings:
            written = _values_of(setting.name, edit.content)
            if _values_of(setting.name, content) != written:
                yield f"build.define sets {setting.name} in {self._shown(path)}, but the build wrote over it"

    def _note_rivals(self, setting: Setting, path: Path, sources: Mapping[Path, bytes], findings: Findings) -> None:
        """Note the other sources of the build that define the same macro, and in which it has not been set."""
        for other_path, content in sources.items():
            is_set_there = other_path in self._edited and any(
                other.name == setting.name for other in self._edited[other_path].settings
            )
            rivals = [] if is_set_there else _macros_named(setting.name, content)
            if not rivals:
                continue
            message = (
                f"build.define sets {setting.name} in {self._shown(path)}, but line {rivals[0].name.line} of "
                f"{self._shown(other_path)} defines it too"
            )
            is_taken_back = re.search(rf"undef\s+{setting.name}\b", content[rivals[-1].name.end :].decode(ENCODING))
            is_certain = not is_taken_back and any(not rival.conditions for rival in rivals)
            if is_certain and _files_reaching(path, sources) & _files_reaching(other_path, sources):
                findings.failures.append(f"{message}, and they are compiled together. Set it in both")
            else:
                findings.doubts.append(f"{message}. If they are meant to agree, set it in both.")


def _values_of(name: str, content: bytes) -> list[list[str]]:
    """Return the words of the value in each definition of a name."""
    definitions = [
        definition for definition in definitions_in(content.decode(ENCODING)) if definition.name.text == name
    ]
    return [[token.text for token in definition.value] for definition in definitions]


def _count_mentions(name: str, contents: Iterable[bytes]) -> int:
    """Return how often some sources have a name, outside their comments and strings."""
    count = 0
    for content in contents:
        if name.encode() in content:
            for part in tokens_and_directives(content.decode(ENCODING)):
                count += part.words.count(name) if isinstance(part, Directive) else part.text == name
    return count


def _macros_named(name: str, content: bytes) -> list[Definition]:
    source = content.decode(ENCODING)
    if not re.search(rf"define\s+{name}\b", source):  # this is far quicker than reading every header in full
        return []
    return [definition for definition in definitions_in(source) if definition.is_macro and definition.name.text == name]


def _files_reaching(header: Path, sources: Mapping[Path, bytes]) -> set[Path]:
    """Return a file with those sources that include it, directly or not.

    The compiler's search path is not known, so a name that several of the sources have stands for none of them.
    """
    files = [header]
    for file in files:  # the list grows meanwhile
        if sum(path.name == file.name for path in sources) > 1:
            continue
        for path, content in sources.items():
            if path not in files and any(Path(name).name == file.name for name in included_names(content)):
                files.append(path)
    return set(files)
