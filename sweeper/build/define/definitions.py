"""This module finds every macro and constant that a source defines, and where the value of each stands."""

from dataclasses import dataclass

from sweeper.build.define import declarations
from sweeper.build.define.conditionals import BRANCHING_KEYWORDS, OPENING_KEYWORDS, Branch, Conditional, Nesting
from sweeper.build.define.declarations import CLOSING_BRACKETS, OPENING_BRACKETS
from sweeper.build.define.tokens import Directive, Token, tokens_and_directives

_CONSTANT_KEYWORDS = ("const", "constexpr")


@dataclass(frozen=True)
class Definition:
    """A definition gives a macro or a constant its value."""

    name: Token
    value: tuple[Token, ...]  # empty for a macro that has none
    is_macro: bool
    scopes: tuple[str, ...]  # the namespaces, classes and functions around it, from the outermost
    nesting: Nesting
    obstacle: str | None = None  # why its value cannot be replaced, in words that follow its name

    @property
    def default_guard(self) -> Conditional | None:
        """Return the #ifndef around a macro that lets a definition elsewhere, such as the option -D, take its place."""
        if self.is_macro and self.nesting and self.nesting[-1].conditional.gives_default_of(self.name.text):
            return self.nesting[-1].conditional
        return None

    @property
    def conditions(self) -> Nesting:
        """Return the branches that decide whether it is compiled. An include guard decides nothing."""
        return tuple(branch for branch in self.nesting if not branch.conditional.is_include_guard)


@dataclass(frozen=True)
class _Bracket:
    """A bracket is open at some place in a source."""

    sign: str
    scope: str | None  # the name of what it is the body of


@dataclass(frozen=True)
class _Place:
    """A place holds what surrounds a token."""

    brackets: tuple[_Bracket, ...]
    nesting: Nesting

    @property
    def scopes(self) -> tuple[str, ...]:
        return tuple(bracket.scope for bracket in self.brackets if bracket.scope)


def definitions_in(source: str) -> list[Definition]:
    """Return a source's definitions in order, without those in comments, in strings and under #if 0."""
    reader = _Reader()
    parts = list(tokens_and_directives(source))
    for part in parts:
        reader.read(part)
    for conditional in reader.conditionals:
        conditional.spans_file = conditional.openings[0] is parts[0] and conditional.closing is parts[-1]
    return sorted([*reader.macros, *reader.constants()], key=lambda definition: definition.name.start)


class _Reader:
    """This reader goes through a source once, and notes its macros and the place of each token of its code."""

    def __init__(self) -> None:
        self.macros: list[Definition] = []
        self.conditionals: list[Conditional] = []
        self._tokens: list[Token] = []
        self._places: list[_Place] = []  # of each of the tokens
        self._heading: list[str] = []  # the words since the last statement ended
        self._brackets: tuple[_Bracket, ...] = ()
        self._nesting: Nesting = ()
        self._brackets_before: dict[Conditional, tuple[_Bracket, ...]] = {}

    def read(self, part: Token | Directive) -> None:
        if isinstance(part, Directive) and part.keyword in (*BRANCHING_KEYWORDS, "endif"):
            self._end_branch(part)
            return
        if self._nesting:
            self._nesting[-1].conditional.content.append(part)
        is_switched_off = any(branch.is_switched_off for branch in self._nesting)

        if isinstance(part, Token):
            if not is_switched_off:
                self._read_token(part)
        elif part.keyword in OPENING_KEYWORDS:
            conditional = Conditional(openings=[part])
            self.conditionals.append(conditional)
            self._brackets_before[conditional] = self._brackets
            self._nesting += (Branch(conditional, 0),)
        elif part.keyword == "define" and len(part.tokens) > 1 and not is_switched_off:
            self._read_macro(part)

    def _end_branch(self, directive: Directive) -> None:
        if not self._nesting:
            return
        conditional = self._nesting[-1].conditional
        self._nesting = self._nesting[:-1]
        if directive.keyword == "endif":
            conditional.closing = directive
            return
        self._nesting += (Branch(conditional, len(conditional.openings)),)
        conditional.openings.append(directive)
        self._brackets = self._brackets_before[conditional]  # each branch may open the same function in its own way

    def _read_macro(self, directive: Directive) -> None:
        name = directive.tokens[1]
        value = directive.tokens[2:]
        takes_arguments = bool(value) and value[0].text == "(" and value[0].start == name.end
        macro = Definition(
            name=name,
            value=value,
            is_macro=True,
            scopes=_Place(self._brackets, self._nesting).scopes,
            nesting=self._nesting,
            obstacle="is a macro that takes arguments" if takes_arguments else None,
        )
        self.macros.append(macro)

    def _read_token(self, token: Token) -> None:
        self._tokens.append(token)
        self._places.append(_Place(self._brackets, self._nesting))
        if token.text in OPENING_BRACKETS:
            scope = declarations.name_of_scope(self._heading) if token.text == "{" else None
            self._brackets += (_Bracket(sign=token.text, scope=scope),)
        elif token.text in CLOSING_BRACKETS:
            self._brackets = self._brackets[:-1]

        if token.text in (";", "{", "}"):
            self._heading = []
        else:
            self._heading.append(token.text)

    def constants(self) -> list[Definition]:
        """Return the constants of all that has been read. The parameters of functions and templates are none."""
        words = [token.text for token in self._tokens]
        by_position = {}  # a declaration may have both keywords, and is then read twice
        end_of_template = 0
        for position, word in enumerate(words):
            if word == "template" and words[position + 1 : position + 2] == ["<"]:
                end_of_template = max(end_of_template, declarations.after_angle_brackets(words, position + 1))
            brackets = self._places[position].brackets
            is_among_statements = position >= end_of_template and (not brackets or brackets[-1].sign == "{")
            if word in _CONSTANT_KEYWORDS and is_among_statements:
                for declarator in declarations.declarators_after(words, position):
                    by_position[declarator.name] = self._constant(declarator)
        return list(by_position.values())

    def _constant(self, declarator: declarations.Declarator) -> Definition:
        place = self._places[declarator.name]
        places_to_end = self._places[declarator.name : declarator.value_end + 1]
        is_divided = any(other.nesting != place.nesting for other in places_to_end)
        return Definition(
            name=self._tokens[declarator.name],
            value=tuple(self._tokens[declarator.value_start : declarator.value_end]),
            is_macro=False,
            scopes=place.scopes,
            nesting=place.nesting,
            obstacle="has an #if within its value" if is_divided else None,
        )
