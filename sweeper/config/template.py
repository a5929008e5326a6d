"""A template is text with placeholders, and a command is a list of them. A value never changes how one splits."""

import re
import shlex
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from sweeper.errors import SweeperError
from sweeper.model import Value, as_text, as_texts, value_of
from sweeper.space.names import NAME

BUILT_INS = ("binary", "scratch", "arch", "bundled")  # the placeholders that sweeper itself fills
_FIELD = rf"\{{(?P<spliced>\*?)(?P<name>{NAME})(?::(?P<spec>[^{{}}\s'\"]*))?\}}"
_SHELL_WORDS = {"|", "||", "&&", ">", ">>", "<", "2>", "&>", "2>&1"}

Values = Mapping[str, Value | None]  # of one point
Columns = Mapping[str, Sequence[Value] | str]  # of many points. A single text is the value that they all have


class FilledText(str):
    """This is a value whose placeholders have been filled. Its `words` split where it did before that."""

    words: Callable[[], list[str]]

    def __new__(cls, text: str, words: Callable[[], list[str]] = list) -> "FilledText":
        filled = super().__new__(cls, text)
        filled.words = words
        return filled


@dataclass(frozen=True)
class Field:
    """A field is one placeholder of a template, such as {n}, {n:04d} or {*flags}."""

    name: str
    spec: str  # Python's format for the value, or empty
    spliced: bool  # it has a *, and so becomes any number of words

    @property
    def as_written(self) -> str:
        star = "*" if self.spliced else ""
        spec = f":{self.spec}" if self.spec else ""
        return f"{{{star}{self.name}{spec}}}"

    def text_for(self, value: Value | None) -> str:
        if not self.spec:
            return "" if value is None else as_text(value)
        try:
            return format(value_of(value), self.spec)
        except (ValueError, TypeError):
            raise SweeperError(f"{{{self.name}:{self.spec}}} cannot format {value!r}. Remove ':{self.spec}'.") from None


@dataclass(frozen=True)
class Template:
    """A template is text with placeholders.

    Braces that do not hold a name are plain text, and so is the shell's ${NAME}. Doubled braces stand for single ones,
    but only in text that has {{, so that JSON's }} needs no escape.
    """

    text: str

    @classmethod
    def literal(cls, text: str) -> "Template":
        """Return a template that has no placeholder, and that gives exactly this text."""
        return cls(text.replace("{", "{{").replace("}", "}}") if "{" in text else text)

    @cached_property
    def parts(self) -> tuple[str | Field, ...]:
        """Return the pieces of plain text and the fields, in order."""
        escapes = r"\{\{|\}\}|" if "{{" in self.text else ""
        parts: list[str | Field] = []
        end = 0
        for match in re.finditer(rf"{escapes}(?<!\$){_FIELD}", self.text):
            parts.append(self.text[end : match.start()])
            if match["name"]:
                parts.append(Field(name=match["name"], spec=match["spec"] or "", spliced=bool(match["spliced"])))
            else:  # a doubled brace
                parts.append(match[0][0])
            end = match.end()
        parts.append(self.text[end:])
        return tuple(filter(None, parts))

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(part.name for part in self.parts if isinstance(part, Field))

    @cached_property
    def spliced(self) -> bool:
        return any(isinstance(part, Field) and part.spliced for part in self.parts)

    def with_text_for(self, names: Collection[str]) -> "Template":
        """Return the template in which the placeholders of these names are plain text."""
        if not names:
            return self
        pieces = []
        for part in self.parts:
            written = part if isinstance(part, str) else part.as_written
            is_text = isinstance(part, str) or part.name in names
            pieces.append(written.replace("{", "{{").replace("}", "}}") if is_text else written)
        return Template("".join(pieces))

    def render(self, values: Values) -> str:
        parts = self.parts
        if len(parts) == 1:  # most words have one part, and this way is quicker
            return parts[0] if isinstance(parts[0], str) else parts[0].text_for(values[parts[0].name])
        return "".join([part if isinstance(part, str) else part.text_for(values[part.name]) for part in parts])

    def render_as_pattern(self, values: Values) -> str:
        """Return the text as a regular expression, in which each value matches only itself."""
        pieces = [part if isinstance(part, str) else re.escape(part.text_for(values[part.name])) for part in self.parts]
        return "".join(pieces)

    def words(self, values: Values) -> list[str]:
        """Return the words that this word of a command becomes."""
        if not self.spliced:
            return [self.render(values)]
        (name,) = self.names
        value = values[name]
        return value.words() if isinstance(value, FilledText) else split(self.render(values))

    def render_all(self, columns: Columns, size: int) -> list[str]:
        """Return the text at each of `size` points."""
        pieces = [_texts_of_part(part, columns) for part in self.parts]
        if all(isinstance(piece, str) for piece in pieces):
            return ["".join(map(str, pieces))] * size
        texts_by_part = [[piece] * size if isinstance(piece, str) else piece for piece in pieces]
        if len(texts_by_part) == 1:
            return texts_by_part[0]
        return list(map("".join, zip(*texts_by_part, strict=True)))


def _texts_of_part(part: str | Field, columns: Columns) -> list[str] | str:
    """Return one part of a template at each of many points, or as one text if it is the same at all of them."""
    if isinstance(part, str):
        return part
    column = columns[part.name]
    if isinstance(column, str):
        return part.text_for(column)
    return list(map(part.text_for, column)) if part.spec else as_texts(column)


def words_of(value: Value) -> list[str]:
    """Return the words that {*name} splices in for a value."""
    return value.words() if isinstance(value, FilledText) else split(as_text(value))


def split(text: str) -> list[str]:
    """Return a text's words as a shell would split them, except that # starts no comment."""
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    if sys.platform == "win32":
        lexer.escape = ""  # a backslash separates folders
    try:
        return list(lexer)
    except ValueError as error:
        raise SweeperError(f"'{text}' cannot be split into words: {str(error).lower()}.") from None


def _shell_operators(line: str) -> list[str]:
    """Return the pipes, redirections and separators that a line has outside its quotes and placeholders."""
    unquoted = re.sub(rf"'[^']*'|\"(?:\\.|[^\"\\])*\"|\\.|{_FIELD}", "", line)
    return re.findall(r"[|<>&]+|;(?=\s|$)", unquoted)


@dataclass(frozen=True)
class Command:
    """A command is a program and its arguments, each a template. It is split into words before they are filled."""

    words: tuple[Template, ...] = ()

    def __post_init__(self) -> None:
        for word in self.words:
            if word.spliced and len(word.parts) > 1:
                raise SweeperError(f"'{word.text}' has {{*...}} inside a word. It must stand alone.")

    @classmethod
    def parse(cls, written: str | Sequence[str]) -> "Command":
        """Return the command of a line or of a list of words. Refuse one that only a shell could run."""
        if isinstance(written, str):
            line = written
            words = split(written)
            operators = _shell_operators(written)
        else:
            line = " ".join(written)
            words = list(written)
            operators = [word for word in written if word in _SHELL_WORDS]
        if operators:
            raise SweeperError(
                f"'{line}' has '{operators[0]}', but nothing runs through a shell. "
                "Use the keys stdin, capture and cwd, a list of build steps, or a script."
            )
        if words and re.match(r"[A-Za-z_]\w*=", words[0]):
            raise SweeperError(f"'{words[0]}' sets a variable, but nothing runs through a shell. Put it under env.")
        return cls(tuple(map(Template, words)))

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset().union(*(word.names for word in self.words))

    def render(self, values: Values) -> list[str]:
        return [text for word in self.words for text in word.words(values)]

    def render_all(
        self, columns: Columns, size: int, finish: Callable[[list[str]], list[str]]
    ) -> list[tuple[str, ...]]:
        """Return the words at each of many points. `finish` changes one word's texts at all of them."""
        if not any(word.spliced for word in self.words):
            by_word = [finish(word.render_all(columns, size)) for word in self.words]
            return list(zip(*by_word, strict=True)) if by_word else [()] * size

        # A splice gives each point its own number of words, so the points are filled one at a time.
        used = {name: columns[name] for name in self.names}
        commands = []
        for position in range(size):
            values = {name: column if isinstance(column, str) else column[position] for name, column in used.items()}
            commands.append(tuple(finish(self.render(values))))
        return commands
