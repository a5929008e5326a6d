"""This module splits a shell's script into its commands, and writes words as a shell would need them.

It knows enough of the shell's grammar to find which programs a script starts, and no more.
"""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from sweeper.specs.values import Words

_NEEDS_NO_QUOTES = re.compile(r"([\w@%+=:,./-]|\{[\w.]+\})+")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=.*", re.DOTALL)
_KEYWORDS_BEFORE_COMMAND = ("if", "then", "elif", "else", "while", "until", "do", "!", "{")

# A word is made of parts in single quotes, parts in double quotes, escaped characters and ordinary characters.
_WORD = r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s;&|()`<>'"\\])+"""
_TOKEN = re.compile(
    rf"(?P<comment>#[^\n]*)|(?P<redirection>[0-9&]?[<>]+&?[ \t]*{_WORD})|(?P<end>[;&|()`\n])|{_WORD}",
    re.DOTALL,
)
# This finds the command in a word such as "time: $(./app)". It also matches what hides one, so as to pass over that.
_SUBSTITUTION_IN_WORD = re.compile(r"""(?<!")'[^']*'|\\.|\$\((?P<command>[^()]*)\)""")


def shell_line(words: Sequence[str]) -> str:
    """Return words as one would type them. A placeholder means nothing to a shell, and so gets no quotes."""
    return " ".join(word if _NEEDS_NO_QUOTES.fullmatch(word) else shlex.quote(word) for word in words)


def precedes_program(word: str) -> bool:
    """Return whether a word may stand in front of a command's program, as `NAME=value` and `then` do."""
    return word in _KEYWORDS_BEFORE_COMMAND or bool(_ASSIGNMENT.fullmatch(word))


def program_of(words: Sequence[str]) -> str:
    """Return the word of a command that names its program, or an empty text if it has none."""
    return next((word for word in words if not precedes_program(word)), "")


@dataclass(frozen=True)
class ScriptCommand:
    """This is one simple command within a script, without its redirections."""

    script: str
    tokens: Sequence[re.Match[str]]  # where each of its words is in the script

    @property
    def words(self) -> Words:
        """Return the command's words without their quotes."""
        return tuple("".join(shlex.split(token[0])) for token in self.tokens)

    def script_with(self, new_words: Words) -> str:
        """Return the whole script with other words for this command. Those that stay are left as they were typed."""
        old_words = self.words
        same_at_start = _count_common_start(old_words, new_words)
        same_at_end = _count_common_start(old_words[same_at_start:][::-1], new_words[same_at_start:][::-1])
        replaced = self.tokens[same_at_start : len(old_words) - same_at_end]
        replacement = shell_line(new_words[same_at_start : len(new_words) - same_at_end])

        before = self.script[: replaced[0].start()]
        after = self.script[replaced[-1].end() :]
        if not replacement:
            return before + after.lstrip(" ")
        return before + replacement + after


def commands_in(script: str) -> list[ScriptCommand]:
    """Return a script's simple commands in order, and after them those that are substituted within quotes."""
    return _commands_between(script, 0, len(script))


def _commands_between(script: str, start: int, end: int) -> list[ScriptCommand]:
    tokens_by_command: list[list[re.Match[str]]] = [[]]
    substituted = []
    for token in _TOKEN.finditer(script, start, end):
        if token["end"]:
            tokens_by_command.append([])
        elif not token["comment"] and not token["redirection"]:
            tokens_by_command[-1].append(token)
            for match in _SUBSTITUTION_IN_WORD.finditer(script, *token.span()):
                if match["command"]:
                    substituted += _commands_between(script, *match.span("command"))
    return [ScriptCommand(script, tokens) for tokens in tokens_by_command if tokens] + substituted


def _count_common_start(first: Sequence[str], second: Sequence[str]) -> int:
    """Return how many words two lists begin with alike."""
    for position, (word, other_word) in enumerate(zip(first, second, strict=False)):
        if word != other_word:
            return position
    return min(len(first), len(second))
