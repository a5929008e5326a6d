"""Text with placeholders, and commands made of it. A value never changes how a command splits into words."""

import re
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from sweeper.errors import SweeperError
from sweeper.model import Value, as_text, as_texts, value_of

BUILT_INS = ("binary", "scratch", "arch", "bundled")
_FIELD = r"\{(\*?)([^\W\d]\w*)(?::([^{}\s'\"]*))?\}"
_SHELL_WORDS = {"|", "||", "&&", ">", ">>", "<", "2>", "&>", "2>&1"}

Values = Mapping[str, Value | None]
Columns = Mapping[str, Sequence[Value] | str]


class FilledText(str):
    """A value that had placeholders. Its `words` are those that it had before they were filled."""

    words: Callable[[], list[str]]

    def __new__(cls, text: str, words: Callable[[], list[str]] = list) -> "FilledText":
        filled = super().__new__(cls, text)
        filled.words = words
        return filled


@dataclass(frozen=True)
class Field:
    name: str
    spec: str
    spliced: bool

    def text_for(self, value: Value | None) -> str:
        if not self.spec:
            return "" if value is None else as_text(value)
        try:
            return format(value_of(value), self.spec)
        except (ValueError, TypeError):
            raise SweeperError(f"{{{self.name}:{self.spec}}} cannot format {value!r}. Remove ':{self.spec}'.") from None


@dataclass(frozen=True)
class Template:
    """Braces that do not hold a name are literal, as is the shell's ${NAME}. In text that has {{, doubling escapes."""

    text: str

    @classmethod
    def literal(cls, text: str) -> "Template":
        """Return a template that has no placeholder, and that gives exactly this text."""
        return cls(text.replace("{", "{{").replace("}", "}}") if "{" in text else text)

    @cached_property
    def parts(self) -> tuple[str | Field, ...]:
        escapes = r"\{\{|\}\}|" if "{{" in self.text else ""
        parts: list[str | Field] = []
        end = 0
        for match in re.finditer(rf"{escapes}(?<!\$){_FIELD}", self.text):
            parts.append(self.text[end : match.start()])
            parts.append(Field(match[2], match[3] or "", bool(match[1])) if match[2] else match[0][0])
            end = match.end()
        return tuple(filter(None, [*parts, self.text[end:]]))

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(part.name for part in self.parts if isinstance(part, Field))

    @cached_property
    def spliced(self) -> bool:
        return any(isinstance(part, Field) and part.spliced for part in self.parts)

    def render(self, values: Values) -> str:
        if len(parts := self.parts) == 1:  # as most words are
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
        """Return the text at each of many points. A name's column may be one value, which all the points have."""
        pieces: list[list[str] | str] = []
        for part in self.parts:
            if isinstance(part, str):
                pieces.append(part)
            elif isinstance(column := columns[part.name], str):
                pieces.append(part.text_for(column))
            else:
                pieces.append(list(map(part.text_for, column)) if part.spec else as_texts(column))
        if all(isinstance(piece, str) for piece in pieces):
            return ["".join(map(str, pieces))] * size
        lists = [[piece] * size if isinstance(piece, str) else piece for piece in pieces]
        return lists[0] if len(lists) == 1 else list(map("".join, zip(*lists, strict=True)))


def words_of(value: Value) -> list[str]:
    """Return the words that {*name} splices in for a value."""
    return value.words() if isinstance(value, FilledText) else split(as_text(value))


def split(text: str) -> list[str]:
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if sys.platform == "win32":
        lexer.escape = ""  # a backslash separates folders
    try:
        return list(lexer)
    except ValueError as error:
        raise SweeperError(f"'{text}' cannot be split into words: {str(error).lower()}.") from None


@dataclass(frozen=True)
class Command:
    words: tuple[Template, ...] = ()

    def __post_init__(self) -> None:
        for word in self.words:
            if word.spliced and len(word.parts) > 1:
                raise SweeperError(f"'{word.text}' has {{*...}} inside a word. It must stand alone.")

    @classmethod
    def parse(cls, written: str | Sequence[str]) -> "Command":
        if isinstance(written, str):
            unquoted = re.sub(rf"'[^']*'|\"(?:\\.|[^\"\\])*\"|\\.|{_FIELD}", "", written)
            words, operators = split(written), re.findall(r"[|<>&]+|;(?=\s|$)", unquoted)
        else:
            words, operators = list(written), [word for word in written if word in _SHELL_WORDS]
        if operators:
            raise SweeperError(
                f"'{written if isinstance(written, str) else ' '.join(written)}' has '{operators[0]}', but nothing "
                "runs through a shell. Use the keys stdin, capture and cwd, a list of build steps, or a script."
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
        used = {name: columns[name] for name in self.names}
        commands = []
        for position in range(size):
            values = {name: column if isinstance(column, str) else column[position] for name, column in used.items()}
            commands.append(tuple(finish(self.render(values))))
        return commands
