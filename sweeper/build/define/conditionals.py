"""This module describes a source's #if lines, and says what follows from them whichever way they are decided."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sweeper.build.define.tokens import Directive, Token

OPENING_KEYWORDS = ("if", "ifdef", "ifndef")
BRANCHING_KEYWORDS = ("elif", "elifdef", "elifndef", "else")
_IF_UNDEFINED = re.compile(r"(?:ifndef|if ! defined(?: \()?) (?P<name>\w+)(?: \))?")


@dataclass(eq=False)
class Conditional:
    """A conditional runs from an #if to its #endif."""

    openings: list[Directive]  # the first line of each branch
    content: list[Token | Directive] = field(default_factory=list)  # of all its branches, without what is nested deeper
    closing: Directive | None = None
    spans_file: bool = False

    @property
    def guarded_name(self) -> str | None:
        """Return NAME if this is #ifndef NAME, however that is spelt, and has no other branch."""
        condition = _IF_UNDEFINED.fullmatch(" ".join(self.openings[0].words))
        return condition["name"] if condition and len(self.openings) == 1 else None

    @property
    def is_include_guard(self) -> bool:
        """Return whether this only keeps a header from being read twice."""
        if not self.spans_file or len(self.content) < 2 or not isinstance(self.content[0], Directive):
            return False
        return self.content[0].words == ["define", self.guarded_name]

    def gives_default_of(self, name: str) -> bool:
        """Return whether this does nothing but define macros where the one with this name is not defined yet."""
        only_defines = all(isinstance(part, Directive) and part.keyword == "define" for part in self.content)
        return self.guarded_name == name and only_defines and self.closing is not None


class Branch(NamedTuple):
    """A branch is the part of a conditional that follows its #if, an #elif or its #else."""

    conditional: Conditional
    number: int

    @property
    def opening(self) -> Directive:
        return self.conditional.openings[self.number]

    @property
    def is_switched_off(self) -> bool:
        return self.opening.words[1:] in (["0"], ["(", "0", ")"])


Nesting = tuple[Branch, ...]  # the branches that a line lies in, from the outermost


def exclude_each_other(first: Nesting, second: Nesting) -> bool:
    """Return whether two lines lie in different branches of one conditional, so that only one of them is compiled."""
    number_by_conditional = dict(first)
    return any(number_by_conditional.get(conditional, number) != number for conditional, number in second)


def one_is_always_compiled(nestings: Sequence[Nesting]) -> bool:
    """Return whether at least one of some lines is compiled, however their conditionals are decided."""
    if not all(nestings):
        return True
    inner_nestings: dict[Branch, list[Nesting]] = defaultdict(list)
    for outermost, *inner in nestings:
        inner_nestings[outermost].append(tuple(inner))

    for conditional in {branch.conditional for branch in inner_nestings}:
        has_else = conditional.openings[-1].keyword == "else"
        branches = [Branch(conditional, number) for number in range(len(conditional.openings))]
        covered = [branch.is_switched_off or one_is_always_compiled(inner_nestings[branch]) for branch in branches]
        if has_else and all(covered):
            return True
    return False
