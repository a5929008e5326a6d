"""This module splits a source into tokens and directives. It expands no macro, so any one file can be read alone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

# In this encoding each byte is one character, so a file in any encoding that contains ASCII is written back unchanged.
ENCODING = "latin-1"

_TOKEN = re.compile(
    r"""
      (?P<line_end> \r\n | \n | \r )
    | (?P<ignored> [ \t\f\v]+ | \A\xef\xbb\xbf  # the second is UTF-8's byte order mark
        | \\[ \t]*\r?\n
        | /\*.*?(?:\*/|\Z)
        | //(?:\\[ \t]*\r?\n|[^\r\n])* )
    | (?:u8|[uUL])?R"(?P<delimiter>[^\s()\\]{0,16})\(.*?\)(?P=delimiter)"  # a raw string
    | "(?:\\\r\n|\\.|[^"\\\r\n])*"
    | '(?:\\\r\n|\\.|[^'\\\r\n])*'
    | \.?[0-9](?:[eEpP][+-]|'\w|[\w.])*  # a number, which may be written as 1'000
    | [\w$\x80-\xff]+
    | [=!<>]= | ::
    | .
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)


@dataclass(frozen=True)
class Token:
    """A token is a name, a number, a string or a sign, with its place in the source."""

    text: str
    start: int
    line: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


@dataclass(frozen=True)
class Directive:
    """A directive is a line that starts with #, with the lines that continue it."""

    start: int
    line: int
    tokens: tuple[Token, ...]  # after the #
    next_start: int  # where the following line starts

    @property
    def words(self) -> list[str]:
        return [token.text for token in self.tokens]

    @property
    def keyword(self) -> str:
        return self.tokens[0].text if self.tokens else ""


def tokens_and_directives(source: str) -> Iterator[Token | Directive]:
    """Yield a source's directives and the tokens between them, in order and without comments."""
    for tokens, next_start in _logical_lines(source):
        first = tokens[0]
        if first.text == "#":
            yield Directive(start=first.start, line=first.line, tokens=tuple(tokens[1:]), next_start=next_start)
        else:
            yield from tokens


def _logical_lines(source: str) -> Iterator[tuple[list[Token], int]]:
    """Yield the tokens of each line that has any, with the start of the next line."""
    tokens: list[Token] = []
    line = 1
    for match in _TOKEN.finditer(source):
        if match["line_end"] and tokens:
            yield tokens, match.end()
            tokens = []
        elif not match["line_end"] and not match["ignored"]:
            tokens.append(Token(text=match[0], start=match.start(), line=line))
        line += match[0].count("\n")
    if tokens:
        yield tokens, len(source)
