"""This module reads one wrapper's own words, to find where they end and where the wrapped program begins."""

import os
import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from sweeper.planning.program_finder import is_bare_name
from sweeper.planning.wrappers.known_wrappers import SUBCOMMAND_GROUPS, WRAPPERS, Wrapper, WrapperKind, name_of
from sweeper.specs.values import Words

PROGRAM = "{binary}"  # stands for a program that is not among the words

_SPLICED_PLACEHOLDER = re.compile(r"\{\*[\w.]+\}")
_LINE_THAT_NEEDS_NO_SHELL = re.compile(r"[\w./-]+( [\w @%+=:,./{}-]*)?|\{binary\}")
_MPI_OPTIONS_WITH_NAME_AND_VALUE = ("--mca", "-mca", "--gmca", "-genv", "-env")


@dataclass(frozen=True)
class Option:
    """This is one of a wrapper's options."""

    name: str
    value: str | None
    words: Words  # as it was written


@dataclass(frozen=True)
class Start:
    """A start is one place at which a command line starts a wrapper."""

    name: str
    kind: WrapperKind
    subcommand: str
    options: tuple[Option, ...]
    before: Words  # the wrappers that start it
    words: Words  # its own
    after: Words  # the program that it starts, with its arguments
    line_without: Words  # the whole command line, less its own words
    is_in_script: bool = False  # it is within the script of `sh -c`
    is_incidental: bool = False  # that script also starts the user's program directly

    @property
    def has_remote_shell(self) -> bool:
        """Return whether the wrapper hands its program to a shell as one line, as ssh does."""
        return self.kind is WrapperKind.REMOTE and not self.subcommand

    def values_of(self, *names: str) -> list[str]:
        """Return the value of each option that has one of these names."""
        return [option.value or "" for option in self.options if option.name in names]


def start_at(words: Words, position: int, folder: Path) -> Start | None:
    """Return the wrapper that the word at a position starts, or None if it is none or starts no program.

    Relative paths start from `folder`.
    """
    name = name_of(words[position])
    wrapper = WRAPPERS.get(name)
    if not wrapper:
        return None

    subcommand = ""
    options = []
    operands = 0
    end = position + 1
    while end < len(words) and not _ends_after(operands, wrapper):
        word = words[end]
        if word == "--":
            end += 1
        elif word.startswith("-") or _stands_for_options(words[end:], folder):
            option = _first_option(wrapper, words[end:], folder)
            options.append(option)
            end += len(option.words)
        elif wrapper.subcommands and not subcommand:
            if word in wrapper.subcommands:
                subcommand = word
                wrapper = _wrapper_under(subcommand, wrapper)
            elif word not in SUBCOMMAND_GROUPS:
                return None
            end += 1
        elif operands < wrapper.operands:
            operands += 1
            end += 1
        else:
            break
    if wrapper.subcommands and not subcommand:
        return None

    start = Start(
        name=name,
        kind=wrapper.kind,
        subcommand=subcommand,
        options=tuple(options),
        before=words[:position],
        words=words[position:end],
        after=words[end:],
        line_without=words[:position] + words[end:],
    )
    return _with_remote_line_split(start)


def _ends_after(operands: int, wrapper: Wrapper) -> bool:
    """Return whether a wrapper's own words are over once it has this many operands."""
    if wrapper.kind is WrapperKind.REMOTE:  # ssh and kubectl take options after their operand too
        return False
    return wrapper.operands > 0 and operands == wrapper.operands


def _wrapper_under(subcommand: str, wrapper: Wrapper) -> Wrapper:
    """Return the wrapper whose options follow a subcommand. In `nsys nvprof`, they are another profiler's."""
    if wrapper.kind is WrapperKind.PROFILER:
        return WRAPPERS.get(subcommand, wrapper)
    return wrapper


def _with_remote_line_split(start: Start) -> Start:
    """Return the start with a quoted remote command, as in `ssh node "./app 4"`, turned into words to run here."""
    if not start.has_remote_shell or len(start.after) != 1:
        return start
    line = start.after[0]
    command = tuple(line.split()) if _LINE_THAT_NEEDS_NO_SHELL.fullmatch(line) else ("sh", "-c", line)
    return replace(start, after=command, line_without=start.before + command)


def _stands_for_options(words: Words, folder: Path) -> bool:
    """Return whether the first word is a placeholder for more options, as it is if the program is still to come."""
    return bool(_SPLICED_PLACEHOLDER.fullmatch(words[0])) and any(_is_program(word, folder) for word in words[1:])


def _first_option(wrapper: Wrapper, words: Words, folder: Path) -> Option:
    """Return the option that some words begin with."""
    word = words[0]
    name, equals, value = word.partition("=")
    if equals:
        return Option(name=name, value=value, words=words[:1])
    if _SPLICED_PLACEHOLDER.fullmatch(word) or len(words) == 1:
        return Option(name=word, value=None, words=words[:1])
    if _has_value_attached(word, wrapper):
        return Option(name=word[:2], value=word[2:], words=words[:1])
    if wrapper.kind is WrapperKind.MPI and word in _MPI_OPTIONS_WITH_NAME_AND_VALUE:
        return Option(name=word, value=None, words=words[:3])
    if _takes_next_word(word, words[1], wrapper, folder):
        return Option(name=word, value=words[1], words=words[:2])
    return Option(name=word, value=None, words=words[:1])


def _has_value_attached(word: str, wrapper: Wrapper) -> bool:
    """Return whether a word is an option of one letter with its value, as -n4 is."""
    if word.startswith("--") or not word[2:]:
        return False
    if wrapper.has_unlisted_options and wrapper.takes_value(word):  # mpirun's -np is one option
        return False
    return wrapper.takes_value(word[:2])


def _takes_next_word(option: str, next_word: str, wrapper: Wrapper, folder: Path) -> bool:
    if wrapper.takes_value(option):
        return True
    return wrapper.has_unlisted_options and not next_word.startswith("-") and not _is_program(next_word, folder)


def _is_program(word: str, folder: Path) -> bool:
    if word == PROGRAM or name_of(word) in WRAPPERS:
        return True
    # Joining with a Path would turn ./app in the current folder into a bare name.
    path = word if is_bare_name(word) else os.path.join(folder, word)  # noqa: PTH118
    return bool(shutil.which(path))
