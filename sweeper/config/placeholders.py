"""Finds the placeholders that nothing would fill, so that none reaches a program or a pattern unnoticed."""

import logging
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from sweeper.config import nested
from sweeper.config.schema import Campaign
from sweeper.config.template import BUILT_INS
from sweeper.errors import SweeperError

log = logging.getLogger("sweeper")

_MISSPELT_LIKENESS = 0.8  # of a name in a value to a parameter's. Below it, the braces are taken for the user's text
_IN_PATTERN = "Match the value instead, as \\S+ does. For the braces themselves, write \\{ and \\}."
_IN_EXPRESSION = "In an expression, write the name with no braces and no quotes."
# The keys that take text, and have it the same at every point; each with what to do instead of a placeholder.
_FIXED_KEYS = {
    "name": "One folder holds all the points, so leave it out.",
    "label": "A label names the whole run, and each row has its parameters already, so leave it out.",
    "root": "For a folder that differs from point to point, use cwd.",
    "ignore": "Write * in its place.",
    "capture": _IN_PATTERN,
    "fail_if": _IN_PATTERN,
    "where": _IN_EXPRESSION,
    "check": _IN_EXPRESSION,
    "geometry": "Give each kernel's geometry under its own name, or leave out the name and use kernels.",
    "search": "Write the name of one store.",
    "executor": "A job has many points. For its GPUs, use the key gpus; otherwise run once for each value.",
}


def check_unfilled(campaign: Campaign) -> None:
    known = {*campaign.parameters, *campaign.derived_values, *BUILT_INS}
    values = [text for texts in campaign.values_with_braces.values() for text in texts]
    for key, instead in _FIXED_KEYS.items():
        if key == "root" and campaign.root.is_dir():  # the braces are in a real folder's name
            continue
        for text in _texts_in(campaign.resolved.get(key)):
            names = nested.names_within(text) & known
            quotes_a_value = key in ("where", "check") and any(value in text for value in values)
            if names and not quotes_a_value:
                raise SweeperError(f"{key} has {{{min(names)}}}, but takes no placeholders. {instead}")
    for owner, texts in campaign.values_with_braces.items():
        for text in texts:
            _check_value(campaign, owner, text)


def _texts_in(written: Any) -> Iterator[str]:
    if isinstance(written, dict):
        for name, item in written.items():
            if item is None and len(written) == 1:  # YAML reads an unquoted {name} as a mapping
                yield f"{{{name}}}"
            yield from _texts_in([name, item])
    elif isinstance(written, list):
        for item in written:
            yield from _texts_in(item)
    elif isinstance(written, str):
        yield written


def _check_value(campaign: Campaign, owner: str, text: str) -> None:
    others = {*campaign.parameters, *campaign.derived_values, nested.BUNDLED} - {owner}
    where = f"the value '{text}' of {owner}"
    for name in sorted(nested.names_within(text) - others):
        close = get_close_matches(name, others, 1, _MISSPELT_LIKENESS)
        if name == owner:
            log.warning(f"In {where}, {{{name}}} is passed on as text, since a value cannot hold itself.")
        elif name in BUILT_INS:
            raise SweeperError(
                f"{where} has {{{name}}}, which is known only at the launch. Write {{{name}}} in command, build or env "
                f"itself; or, to pass it on as text, {{{{{name}}}}}."
            )
        elif close:
            log.warning(f"In {where}, {{{name}}} is passed on as text. Did you mean {{{close[0]}}}?")
        else:
            log.warning(f"In {where}, {{{name}}} is passed on as text, since no parameter has that name.")
