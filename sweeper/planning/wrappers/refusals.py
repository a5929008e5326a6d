"""This module stops a request whose command or prefix would have sweeper measure something other than the program."""

from collections.abc import Iterator
from dataclasses import replace

from sweeper.planning.wrappers import clients, nesting
from sweeper.planning.wrappers.clients import Circumstances
from sweeper.planning.wrappers.detection import starts_in
from sweeper.planning.wrappers.known_wrappers import WrapperKind
from sweeper.planning.wrappers.typed_request import Request
from sweeper.planning.wrappers.use import Use
from sweeper.planning.wrappers.wrapper_words import PROGRAM
from sweeper.specs.values import Words


def refusal_of(request: Request, circumstances: Circumstances) -> str | None:
    """Return what is wrong with a request's wrappers and what to type instead, or None if nothing is."""
    for use in uses_in(request, circumstances):
        if use.start.kind is WrapperKind.PROFILER and use.has_program and circumstances.may_profile:
            return nesting.refusal(use)
        refusal = clients.refusal(use, circumstances)
        if refusal:
            return refusal
    return None


def uses_in(request: Request, circumstances: Circumstances) -> Iterator[Use]:
    """Yield the wrappers of a request's prefix, and then those of its command."""
    # A prefix is read as it will be run, with a program after it. That stand-in is then taken off again.
    for start in starts_in((*request.prefix, PROGRAM), circumstances.folder):
        start_in_prefix = replace(
            start,
            words=_without_stand_in(start.words),
            after=_without_stand_in(start.after),
            line_without=_without_stand_in(start.line_without),
        )
        yield Use(start=start_in_prefix, in_prefix=True, request=request)
    for start in starts_in(request.command, circumstances.folder):
        yield Use(start=start, in_prefix=False, request=request)


def _without_stand_in(words: Words) -> Words:
    return words[:-1] if words[-1:] == (PROGRAM,) else words
