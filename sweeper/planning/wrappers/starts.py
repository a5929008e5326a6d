"""Finds the wrappers that a command line starts, one behind another or within a shell's script."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sweeper.planning.wrappers.retyping import shell_line
from sweeper.planning.wrappers.table import SUBCOMMAND_GROUPS, WRAPPERS, Kind, Wrapper, name_of
from sweeper.specs.interpreters import is_interpreter
from sweeper.specs.launch import Words

PROGRAM = "{binary}"  # stands for a program that is not among the words
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=.*", re.DOTALL)
_SPLICED = re.compile(r"\{\*\w+\}")
_PLAIN_WORDS = re.compile(r"[\w./-]+( [\w @%+=:,./{}-]*)?|\{binary\}")  # a line that needs no shell
_SHELL_KEYWORDS = ("if", "then", "elif", "else", "while", "until", "do", "!", "{")
_SHELL_WORD = r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s;&|()`<>'"\\])+"""
_SHELL_TOKEN = re.compile(
    rf"(?P<comment>#[^\n]*)|(?P<redirection>[0-9&]?[<>]+&?[ \t]*{_SHELL_WORD})|(?P<end>[;&|()`\n])|{_SHELL_WORD}",
    re.DOTALL,
)
_QUOTED_SUBSTITUTION = re.compile(r"""(?<!")'[^']*'|\\.|\$\((?P<command>[^()]*)\)""")  # as in "time: $(./app)"


@dataclass(frozen=True)
class Option:
    """One of a wrapper's options."""

    name: str
    value: str | None
    words: Words  # as it was written


@dataclass(frozen=True)
class Start:
    """One wrapper, where a command line starts it."""

    name: str
    kind: Kind
    subcommand: str
    options: tuple[Option, ...]
    before: Words  # the wrappers that start it
    words: Words  # its own
    after: Words  # the program that it starts, with its arguments
    without: Words  # the whole command line, less its own words
    is_in_script: bool = False
    is_side_step: bool = False  # of a script that also starts its program directly

    @property
    def has_remote_shell(self) -> bool:
        """Whether it hands its program to a shell as one line, as ssh does."""
        return self.kind is Kind.REMOTE and not self.subcommand

    def values_of(self, *names: str) -> list[str]:
        return [option.value or "" for option in self.options if option.name in names]


def starts_in(words: Sequence[str], folder: Path) -> Iterator[Start]:
    """Yield the wrappers in the order in which they start. Relative paths start from `folder`."""
    position = 0
    while True:
        while position < len(words) and (_ASSIGNMENT.fullmatch(words[position]) or words[position] in _SHELL_KEYWORDS):
            position += 1
        start = _start_at(tuple(words), position, folder) if position < len(words) else None
        if not start:
            return
        yield start
        position += len(start.words)
        if start.kind is Kind.SHELL:
            if start.after and any(re.fullmatch("-[A-Za-z]*c[A-Za-z]*", option.words[0]) for option in start.options):
                yield from _starts_in_script(tuple(words), position, folder)
            return


def _start_at(words: Words, first: int, folder: Path) -> Start | None:
    name = name_of(words[first])
    wrapper = WRAPPERS.get(name)
    if not wrapper:
        return None
    subcommand = ""
    options = []
    operands = 0
    end = first + 1
    while end < len(words):
        word = words[end]
        has_operands = 0 < wrapper.operands == operands
        if has_operands and wrapper.kind is not Kind.REMOTE:  # only ssh and kubectl take options after theirs
            break
        if word == "--":
            end += 1
        elif word.startswith("-") or _is_spliced_options(words[end:], folder):
            options.append(_option(wrapper, words[end:], folder))
            end += len(options[-1].words)
        elif wrapper.subcommands and not subcommand:
            if word not in (*wrapper.subcommands, *SUBCOMMAND_GROUPS):
                return None
            subcommand = "" if word in SUBCOMMAND_GROUPS else word
            wrapper = WRAPPERS.get(word, wrapper) if wrapper.kind is Kind.PROFILER else wrapper
            end += 1
        elif operands < wrapper.operands:
            operands += 1
            end += 1
        else:
            break
    if wrapper.subcommands and not subcommand:
        return None
    start = Start(
        name,
        wrapper.kind,
        subcommand,
        tuple(options),
        before=words[:first],
        words=words[first:end],
        after=words[end:],
        without=words[:first] + words[end:],
    )
    if start.has_remote_shell and len(start.after) == 1:
        line = start.after[0]
        command = tuple(line.split()) if _PLAIN_WORDS.fullmatch(line) else ("sh", "-c", line)
        return replace(start, after=command, without=start.before + command)
    return start


def _is_spliced_options(words: Words, folder: Path) -> bool:
    """Return whether the first word is a placeholder for more options, as it is if the program is still to come."""
    return bool(_SPLICED.fullmatch(words[0])) and any(_is_program(word, folder) for word in words[1:])


def _option(wrapper: Wrapper, words: Words, folder: Path) -> Option:
    """Return the option that some words begin with."""
    word = words[0]
    name, equals, value = word.partition("=")
    if equals:
        return Option(name, value, words[:1])
    if _SPLICED.fullmatch(word) or len(words) == 1:
        return Option(word, None, words[:1])

    is_valued = re.fullmatch(wrapper.valued, word)
    has_value_attached = not word.startswith("--") and len(word) > 2 and re.fullmatch(wrapper.valued, word[:2])
    if has_value_attached and not (is_valued and wrapper.has_more_options):  # mpirun's -np is one option
        return Option(word[:2], word[2:], words[:1])
    if word in ("--mca", "-mca", "--gmca", "-genv", "-env") and wrapper.kind is Kind.MPI:  # each has a name and a value
        return Option(word, None, words[:3])
    if is_valued or (wrapper.has_more_options and not words[1].startswith("-") and not _is_program(words[1], folder)):
        return Option(word, words[1], words[:2])
    return Option(word, None, words[:1])


def _is_program(word: str, folder: Path) -> bool:
    path = os.path.join(folder, word) if Path(word).name != word else word  # noqa: PTH118
    return word == PROGRAM or name_of(word) in WRAPPERS or bool(shutil.which(path))


# ---- Within sh -c ----


def _starts_in_script(words: Words, position: int, folder: Path) -> Iterator[Start]:
    """Yield the wrappers that the script at a position starts."""
    script = words[position]
    commands = _simple_commands(script, 0, len(script))
    spelt = [["".join(shlex.split(token[0])) for token in tokens] for tokens in commands]
    local_programs = {_first_word(command) for command in spelt if not any(starts_in(command, folder))}
    for tokens, command in zip(commands, spelt, strict=True):
        for start in starts_in(command, folder):
            changed = _with_command(script, tokens, command, start.without)
            yield replace(
                start,
                without=(*words[:position], changed, *words[position + 1 :]),
                is_in_script=True,
                is_side_step=_is_side_step(_first_word(start.after), local_programs),
            )


def _first_word(command: Sequence[str]) -> str:
    return next((word for word in command if word not in _SHELL_KEYWORDS and not _ASSIGNMENT.fullmatch(word)), "")


def _is_side_step(wrapped: str, local_programs: set[str]) -> bool:
    """Return whether a script's own program starts with no wrapper, and a wrapper has the same or only a utility."""
    own_programs = set(filter(_is_users_own, local_programs))
    return wrapped in own_programs or (bool(own_programs) and not _is_users_own(wrapped))


def _is_users_own(program: str) -> bool:
    return "/" in program or program == PROGRAM or is_interpreter(Path(program))


def _simple_commands(script: str, first: int, end: int) -> list[list[re.Match[str]]]:
    """Return the words of each command in a part of a script, without its redirections."""
    commands: list[list[re.Match[str]]] = [[]]
    substituted = []
    for token in _SHELL_TOKEN.finditer(script, first, end):
        if token["end"]:
            commands.append([])
        elif not token["comment"] and not token["redirection"]:
            commands[-1].append(token)
            for match in _QUOTED_SUBSTITUTION.finditer(script, *token.span()):
                substituted += _simple_commands(script, *match.span("command")) if match["command"] else []
    return [*filter(None, commands), *substituted]


def _with_command(script: str, tokens: Sequence[re.Match[str]], old: Sequence[str], new: Words) -> str:
    """Return a script with other words for one command. Those that stay keep their quotes and their variables."""
    same_first = _common_length(old, new)
    same_last = _common_length(old[same_first:][::-1], new[same_first:][::-1])
    changed = tokens[same_first : len(old) - same_last]
    replacement = shell_line(new[same_first : len(new) - same_last])
    rest = script[changed[-1].end() :]
    return script[: changed[0].start()] + replacement + (rest if replacement else rest.lstrip(" "))


def _common_length(first: Sequence[str], second: Sequence[str]) -> int:
    """Return how many words two lists begin with alike."""
    differences = (position for position, pair in enumerate(zip(first, second, strict=False)) if pair[0] != pair[1])
    return next(differences, min(len(first), len(second)))
