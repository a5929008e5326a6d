"""This module gives imported logs the parameters that the user has named with --command, --path and --set."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from sweeper.errors import SweeperError
from sweeper.importer.command_lines import bare_command, bare_commands
from sweeper.importer.file_names import from_root
from sweeper.importer.parameter_texts import Texts
from sweeper.importer.patterns import MAX_QUOTED_CHARACTERS, Evidence, Pattern, Split, field_names
from sweeper.model import TextEnum
from sweeper.text.display import describe

RANK = "rank"  # the field of a pattern that holds the MPI rank, which is no parameter


class PatternOption(TextEnum):
    """These are the options of `import` that take a pattern."""

    COMMAND = "--command"
    PATH = "--path"


Subject = Path | str  # what a pattern is matched against: a log's path, or its command


class Naming:
    """A naming is what the user has said about where the parameters of imported logs come from."""

    def __init__(
        self, command: str | None = None, path: str | None = None, fixed: Mapping[str, str] | None = None
    ) -> None:
        """Take the texts of --command and --path, and the values of --set. Refuse a pattern that has no field."""
        self.command = command
        self.path = path
        self.fixed = fixed or {}
        self.patterns: dict[PatternOption, Pattern] = {}
        if command:
            self.patterns[PatternOption.COMMAND] = Pattern(bare_command(command), PatternOption.COMMAND, boundary=r"\s")
        if path:
            posix_path = path.replace(os.sep, "/").removeprefix("./")
            self.patterns[PatternOption.PATH] = Pattern(posix_path, PatternOption.PATH, boundary="/")

        names = dict.fromkeys([*field_names(command or ""), *field_names(path or ""), *self.fixed])
        self.names = [name for name in names if name != RANK]  # of the parameters

    def matches_path(self, path: Path) -> bool:
        """Return whether there is a --path, and it matches this path."""
        return bool(self.path and self.patterns[PatternOption.PATH].splits(_endings_of(path)))


def _endings_of(path: Path) -> list[str]:
    """Return each ending of a path that starts at a name, the longest first: as given, then as an absolute path."""
    endings = []
    for text in (path.as_posix(), from_root(path).as_posix()):
        endings += [text[start.end() :] for start in re.finditer("^|/", text)]
    return endings


class Namer:
    """A namer gives the logs of one import their values. Those that can be read in one way only decide for the rest."""

    def __init__(self, naming: Naming, logs: Sequence[tuple[Path, str | None]]) -> None:
        """Take the path and the command of every log in the import."""
        self._naming = naming
        self._splits: dict[PatternOption, dict[Subject, list[Split]]] = {option: {} for option in naming.patterns}
        for path, command in logs:
            with suppress(SweeperError):  # `values` raises it again, for that file alone
                for option, subject in self._subjects(path, command).items():
                    self._splits_of(option, subject)
        self._evidence = {option: Evidence(splits.values()) for option, splits in self._splits.items()}

    def values(self, path: Path, command: str | None) -> Texts:
        """Return a log's parameters. Those of --command are None if the log records no command.

        Raise an error if the log does not match a pattern, or matches it in several ways.
        """
        values: Texts = dict.fromkeys(self._naming.names)
        for option, subject in self._subjects(path, command).items():
            values.update(self._values_in(option, subject))
        values.update(self._naming.fixed)
        return values

    def _subjects(self, path: Path, command: str | None) -> dict[PatternOption, Subject]:
        """Return what each of the user's patterns is to be matched against, leaving out a command that is missing."""
        subjects: dict[PatternOption, Subject] = {}
        if self._naming.command and command:
            subjects[PatternOption.COMMAND] = command
        if self._naming.path:
            subjects[PatternOption.PATH] = path
        return subjects

    def _splits_of(self, option: PatternOption, subject: Subject) -> list[Split]:
        known_splits = self._splits[option]
        if subject not in known_splits:
            texts = _endings_of(subject) if isinstance(subject, Path) else bare_commands(subject)
            known_splits[subject] = self._naming.patterns[option].splits(texts)
        return known_splits[subject]

    def _values_in(self, option: PatternOption, subject: Subject) -> Mapping[str, str]:
        if isinstance(subject, Path):
            its_subject = "its path"
            pattern = self._naming.path
        else:
            its_subject = f"its command '{subject[:MAX_QUOTED_CHARACTERS]}'"
            pattern = self._naming.command

        splits = self._splits_of(option, subject)
        if not splits:
            raise SweeperError(f"{its_subject} does not match {option} '{pattern}'.")
        likeliest, *as_likely = self._evidence[option].likeliest(splits)
        if as_likely:
            raise SweeperError(
                f"{its_subject} is ambiguous: a value holds the text that separates the fields of {option} "
                f"'{pattern}', so it may be {describe(likeliest)}, or {describe(as_likely[0])}. Write the value out "
                "in the pattern and give it with --set, or use a separator that no value holds."
            )
        return likeliest
