"""Stops a request whose command or prefix would have sweeper measure something other than the program."""

from collections.abc import Iterator
from dataclasses import replace

from sweeper.planning.wrappers import clients, nesting
from sweeper.planning.wrappers.clients import Circumstances, Use
from sweeper.planning.wrappers.retyping import Request
from sweeper.planning.wrappers.starts import PROGRAM, starts_in
from sweeper.planning.wrappers.table import Kind
from sweeper.specs.launch import Words


def uses_in(request: Request, circumstances: Circumstances) -> Iterator[Use]:
    """Yield the wrappers of a request's prefix, and then those of its command."""
    for start in starts_in((*request.prefix, PROGRAM), circumstances.folder):
        in_prefix = replace(start, words=_less_program(start.words), after=_less_program(start.after))
        yield Use(replace(in_prefix, without=_less_program(start.without)), in_prefix=True, request=request)
    for start in starts_in(request.command, circumstances.folder):
        yield Use(start, in_prefix=False, request=request)


def _less_program(words: Words) -> Words:
    return words[:-1] if words[-1:] == (PROGRAM,) else words


def refusal_of(request: Request, circumstances: Circumstances) -> str | None:
    """Return what is wrong with a request's wrappers, and what to type instead."""
    for use in uses_in(request, circumstances):
        start = use.start
        if start.kind is Kind.PROFILER and use.has_program and circumstances.may_profile:
            return nesting.refusal(start, use.request_with(start.without), in_prefix=use.in_prefix)
        refusal = clients.refusal(use, circumstances)
        if refusal:
            return refusal
    return None
