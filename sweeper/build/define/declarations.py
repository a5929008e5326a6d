"""This module reads just enough of C++'s grammar to find the names and the values in a declaration of constants."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

OPENING_BRACKETS = ("(", "[", "{")
CLOSING_BRACKETS = (")", "]", "}")
_ENDS_OF_DECLARATOR = (",", ";")
_NAMED_SCOPES = ("namespace", "struct", "class", "union")
_ATTRIBUTES = ("__launch_bounds__", "__cluster_dims__", "__maxnreg__", "__attribute__", "__declspec", "decltype")
_STATEMENTS = ("if", "else", "for", "while", "switch", "catch")


class Declarator(NamedTuple):
    """A declarator gives one name its value. These are positions among a source's words."""

    name: int
    value_start: int
    value_end: int  # after its last word


def declarators_after(words: Sequence[str], keyword: int) -> Iterator[Declarator]:
    """Yield each name that gets a value in the declaration whose `const` or `constexpr` is at this position."""
    name = None
    position = keyword + 1
    while position < len(words):
        word = words[position]
        following = position + 1
        if word in (";", ">", ":", *CLOSING_BRACKETS):
            return
        if word == "<":
            following = after_angle_brackets(words, position)
        elif word == "=" and name:
            following = _end_of_value(words, position + 1)
            if _word_at(words, following) in _ENDS_OF_DECLARATOR and following > position + 1:
                yield Declarator(name=name, value_start=position + 1, value_end=following)
        elif word in OPENING_BRACKETS:
            following = after_brackets(words, position)
            is_value = word != "[" and _word_at(words, following) in _ENDS_OF_DECLARATOR  # as in N{4} and block(8, 8)
            if is_value and name and following > position + 2:
                yield Declarator(name=name, value_start=position + 1, value_end=following - 1)
            elif word == "{" and not is_value:  # a function's body
                return
        elif word.isidentifier() and word not in _ATTRIBUTES:
            name = position
        position = following


def _end_of_value(words: Sequence[str], start: int) -> int:
    """Return the position of the sign that ends the value which starts here."""
    position = start
    while position < len(words):
        word = words[position]
        if word in (";", *CLOSING_BRACKETS) or (word == "," and _starts_declarator(words, position + 1)):
            break
        position = after_brackets(words, position) if word in OPENING_BRACKETS else position + 1
    return position


def _starts_declarator(words: Sequence[str], position: int) -> bool:
    """Tell the next constant of a declaration from the next argument of a template, as in `N = max<1, M>()`."""
    while _word_at(words, position) in ("*", "&", "const"):
        position += 1
    if not _word_at(words, position).isidentifier():
        return False
    position += 1
    while _word_at(words, position) in OPENING_BRACKETS:
        position = after_brackets(words, position)
    if _word_at(words, position) == ",":
        return _starts_declarator(words, position + 1)
    return _word_at(words, position) in ("=", ";")


def after_brackets(words: Sequence[str], opening: int) -> int:
    """Return the position after the bracket that closes the one at `opening`."""
    depth = 0
    for position in range(opening, len(words)):
        depth += (words[position] in OPENING_BRACKETS) - (words[position] in CLOSING_BRACKETS)
        if depth == 0:
            return position + 1
    return len(words)


def after_angle_brackets(words: Sequence[str], opening: int) -> int:
    """Return the position after the > that closes the < at `opening`, or that of the statement's end if none does."""
    depth = 0
    position = opening
    while position < len(words) and words[position] != ";":
        word = words[position]
        depth += (word == "<") - (word == ">")
        position = after_brackets(words, position) if word in OPENING_BRACKETS else position + 1
        if depth == 0:
            break
    return position


def _word_at(words: Sequence[str], position: int) -> str:
    return words[position] if position < len(words) else ""


def name_of_scope(heading: Sequence[str]) -> str | None:
    """Return the name of the function, class or namespace whose body follows these words, if it is one of those."""
    if heading and heading[0] in _STATEMENTS:
        return None
    name = None
    position = 0
    while position < len(heading) and heading[position] != "=":
        word = heading[position]
        previous = heading[position - 1] if position else ""
        if word == "(" and previous.isidentifier() and previous not in _ATTRIBUTES:
            return previous
        if previous in _NAMED_SCOPES:
            name = word
        if word == "<":
            position = after_angle_brackets(heading, position)
        else:
            position = after_brackets(heading, position) if word in OPENING_BRACKETS else position + 1
    return name
