"""The parameters of imported logs: from a pattern over the command line or the path, or from what varies."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from sweeper.config.template import Field, Template
from sweeper.errors import SweeperError
from sweeper.importer.patterns import Evidence, Pattern, Split
from sweeper.model import Profile, Value
from sweeper.text.display import describe
from sweeper.text.numbers import typed

Found = dict[str, str | None]
_RANK = re.compile(r"(?:^|[._ -])rank[._-]?([0-9]+)", re.IGNORECASE)


def _tails(command: str) -> list[str]:
    """The command from the program's bare name on. Its folder may hold spaces, so there is one for each separator."""
    command = re.sub(r'^"?[A-Za-z]:[/\\][^:]*?([^/\\]+\.exe)(?=["\s]|$)', r"\1", command, flags=re.IGNORECASE)
    starts = [0, *(match.end() for match in re.finditer(r"[/\\]", command))]
    tails = [command[start:].lstrip('"').strip() for start in starts]
    return [
        re.sub(r"^([^\s/\\\"]+?)(?:\.exe)?\"?(?=\s|$)", r"\1", tail, flags=re.IGNORECASE)
        for tail in tails
        if not re.match(r"\S*[/\\]", tail)
    ]


@dataclass(frozen=True)
class Naming:
    command: str | None = None
    path: str | None = None
    fixed: Mapping[str, str] | None = None

    @property
    def names(self) -> list[str]:
        patterns = [Template(pattern).parts for pattern in (self.command, self.path) if pattern]
        found = [part.name for parts in patterns for part in parts if isinstance(part, Field)]
        return [name for name in dict.fromkeys([*found, *(self.fixed or {})]) if name != "rank"]

    @cached_property
    def patterns(self) -> dict[str, Pattern]:
        """Return the pattern of each option that has one."""
        patterns = {}
        if self.command:
            patterns["--command"] = Pattern((_tails(self.command) or [self.command])[0], "--command", r"\s")
        if self.path:
            patterns["--path"] = Pattern(self.path.replace(os.sep, "/").removeprefix("./"), "--path", "/")
        return patterns

    def check(self) -> None:
        """Raise an error for a pattern that names no parameter."""
        _ = self.patterns

    def matches_path(self, path: Path) -> bool:
        return bool(self.path and self.patterns["--path"].splits(_ends_of(path)))


def _ends_of(path: Path) -> list[str]:
    """Return each end of a path that starts at a name, the longest first: as it was given, and then from the root."""
    texts = path.as_posix(), Path(os.path.abspath(path)).as_posix()  # noqa: PTH100
    return [text[match.end() :] for text in texts for match in re.finditer("^|/", text)]


class Namer:
    """Gives the logs of one import their values. Those that can be read in only one way decide for the others."""

    def __init__(self, naming: Naming, logs: Sequence[tuple[Path, str | None]]) -> None:
        """Take each log's path and command."""
        self._naming = naming
        self._splits: dict[tuple[str, Path | str], list[Split]] = {}
        for path, command in logs:
            with suppress(SweeperError):  # `values` raises it again, for that file alone
                for option, source in self._sources(path, command).items():
                    self._splits_of(option, source)
        self._evidence = {
            option: Evidence(splits for (of_option, _), splits in self._splits.items() if of_option == option)
            for option in naming.patterns
        }

    def _sources(self, path: Path, command: str | None) -> dict[str, Path | str]:
        """Return what each option is matched against."""
        sources = {"--command": command, "--path": path}
        return {option: source for option, source in sources.items() if source and option in self._naming.patterns}

    def _splits_of(self, option: str, source: Path | str) -> list[Split]:
        if (option, source) not in self._splits:
            texts = _ends_of(source) if isinstance(source, Path) else _tails(source)
            self._splits[option, source] = self._naming.patterns[option].splits(texts)
        return self._splits[option, source]

    def values(self, path: Path, command: str | None) -> Found:
        """Return None for a parameter whose source the log lacks. Raise an error if it has one that does not match."""
        values: Found = dict.fromkeys(self._naming.names)
        for option, source in self._sources(path, command).items():
            subject = "its path" if isinstance(source, Path) else f"its command '{source[:200]}'"
            pattern = self._naming.path if isinstance(source, Path) else self._naming.command
            splits = self._splits_of(option, source)
            if not splits:
                raise SweeperError(f"{subject} does not match {option} '{pattern}'.")
            likeliest, *others = self._evidence[option].likeliest(splits)
            if others:
                raise SweeperError(
                    f"{subject} is ambiguous: a value holds the text that parts the fields of {option} '{pattern}', so "
                    f"it may be {describe(likeliest)}, or {describe(others[0])}. Write the value out in the pattern "
                    "and give it with --set, or use a separator that no value holds."
                )
            values |= likeliest
        return {**values, **(self._naming.fixed or {})}


def rank_in(path: Path) -> int | None:
    match = _RANK.search(path.stem)
    return int(match[1][:9]) if match else None


def _arguments(command: str) -> dict[str, str]:
    """By name: an option's for its value, and arg1, arg2 and so on for the others."""
    program, *words = (_tails(command) or [command])[0].split() or [""]
    found, option, position = {"program": program}, None, 0
    for word in words:
        if named := re.fullmatch(r"--?([A-Za-z][\w-]*)(?:=(.*))?", word):
            key = named[1].replace("-", "_")
            found[key], option = "true" if named[2] is None else named[2], key if named[2] is None else None
        elif option:
            found[option], option = word, None
        else:
            position += 1
            found[f"arg{position}"] = word
    return found


def origin_of(path: Path, command: str | None) -> str:
    """What two runs of one point have in common: their command, or for want of one their folder."""
    return " ".join((_tails(command) or [command])[0].split()) if command else f"in {path.absolute().parent.name}"


def _labels(logs: Sequence[tuple[Path, Profile]]) -> dict[Path, str]:
    """Each file's name, with as much of its folder as tells it from the others."""
    labels = {path: _RANK.sub("", path.stem) or path.stem for path, _ in logs}
    folders = {path: Path(os.path.abspath(path)).parent for path in labels}  # noqa: PTH100
    if len({(folders[path], label) for path, label in labels.items()}) > len(set(labels.values())):
        common = os.path.commonpath(list(folders.values()))
        return {path: (folders[path].relative_to(common) / label).as_posix() for path, label in labels.items()}
    # One command's summary log and metrics log are one point. Two timings of it are probably of two versions.
    commands = {profile.command and origin_of(path, profile.command) for path, profile in logs}
    timings = {labels[path] for path, profile in logs if profile.kind.is_timed}
    if len(commands) == 1 and None not in commands and len(timings) == 1:
        return dict.fromkeys(labels, timings.pop())
    return labels


def guessed(logs: Sequence[tuple[Path, Profile]], known: list[str] | None) -> list[Found]:
    """The arguments that vary, or else the file's name. `known` are the parameters of the store, if there is one."""
    arguments = [_arguments(profile.command) if profile.command else {} for _, profile in logs]
    keys = dict.fromkeys(key for each in arguments for key in each)
    varying = [key for key in keys if len({each.get(key) for each in arguments if each}) > 1]
    names = list({name.lower(): name for name in varying}.values())
    if known is not None and {*names} <= {*known} <= {*keys, "file"}:
        names = known
    elif not names or not all(arguments):
        names.append("file")
    labels = _labels(logs)
    # A log with arguments of its own needs no label, unless there is nothing else to go by.
    by_file = [
        {} if each and names != ["file"] else {"file": labels[path]}
        for (path, _), each in zip(logs, arguments, strict=True)
    ]
    return [
        {name: {**label, **each}.get(name) for name in names} for label, each in zip(by_file, arguments, strict=True)
    ]


def with_all_names(found: Sequence[Mapping[str, str | None]], known: Sequence[str] = ()) -> list[Found]:
    """A suite's benchmarks each have their own axes. Names that differ only in letter case are one."""
    names: dict[str, str] = {}
    for name in (*known, *(name for each in found for name in each)):
        names.setdefault(name.lower(), name)
    return [dict.fromkeys(names.values()) | {names[k.lower()]: v for k, v in each.items()} for each in found]


def with_types(found: Sequence[Found], text: Sequence[str] = ()) -> list[dict[str, Value | None]]:
    """Values that look like numbers are numbers, unless their parameter also has words or is among `text`."""
    words = {
        *text,
        *(
            name
            for each in found
            for name, value in each.items()
            if value is not None and isinstance(typed(value), str)
        ),
    }
    return [
        {name: value if value is None or name in words else typed(value) for name, value in each.items()}
        for each in found
    ]
