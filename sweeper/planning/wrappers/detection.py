"""This module finds the wrappers that a command line starts, one behind another or within a shell's script."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from sweeper.planning.wrappers.known_wrappers import WrapperKind
from sweeper.planning.wrappers.shell_words import commands_in, precedes_program, program_of
from sweeper.planning.wrappers.wrapper_words import PROGRAM, Start, start_at
from sweeper.specs.interpreters import is_interpreter
from sweeper.specs.values import Words

_OPTION_FOR_SCRIPT = re.compile("-[A-Za-z]*c[A-Za-z]*")  # a shell's -c, alone or among other letters


def starts_in(command_line: Sequence[str], folder: Path) -> Iterator[Start]:
    """Yield the wrappers in the order in which they start. Relative paths start from `folder`."""
    words = tuple(command_line)
    position = 0
    while position < len(words):
        if precedes_program(words[position]):
            position += 1
            continue
        start = start_at(words, position, folder)
        if not start:
            return
        yield start
        position += len(start.words)
        if start.kind is WrapperKind.SHELL:
            if _is_given_script(start):
                yield from _starts_in_script(words, position, folder)
            return


def _is_given_script(shell: Start) -> bool:
    """Return whether the word after a shell's options is a script, and not the name of a file."""
    return bool(shell.after) and any(_OPTION_FOR_SCRIPT.fullmatch(option.words[0]) for option in shell.options)


def _starts_in_script(words: Words, position: int, folder: Path) -> Iterator[Start]:
    """Yield the wrappers that the script at a position starts."""
    commands = commands_in(words[position])
    unwrapped_programs = {
        program_of(command.words) for command in commands if not any(starts_in(command.words, folder))
    }
    for command in commands:
        for start in starts_in(command.words, folder):
            script_without = command.script_with(start.line_without)
            yield replace(
                start,
                line_without=(*words[:position], script_without, *words[position + 1 :]),
                is_in_script=True,
                is_incidental=_is_incidental(program_of(start.after), unwrapped_programs),
            )


def _is_incidental(wrapped_program: str, unwrapped_programs: set[str]) -> bool:
    """Return whether a wrapper in a script is beside the point, as ssh is in `./app; ssh host date`.

    That is so if the script starts the user's program directly, and the wrapper starts only a utility or the same one.
    """
    users_programs = set(filter(_is_users_program, unwrapped_programs))
    if not users_programs:
        return False
    return wrapped_program in users_programs or not _is_users_program(wrapped_program)


def _is_users_program(program: str) -> bool:
    return "/" in program or program == PROGRAM or is_interpreter(Path(program))
