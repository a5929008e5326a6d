"""This module finds the placeholders that nothing would fill, so that none reaches a program or a pattern unnoticed."""

import logging
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from sweeper.config import nested_placeholders
from sweeper.config.keys import Holds, Key
from sweeper.config.schema import Campaign, keys_holding
from sweeper.config.service_section import PORT
from sweeper.config.template import BUILT_INS
from sweeper.config.yaml_file import unquoted_placeholder
from sweeper.errors import SweeperError

log = logging.getLogger("sweeper")

# A name within a value is taken for a misspelt parameter if difflib finds them this alike. It is set by judgement.
_MISSPELT_LIKENESS = 0.8
# Keys that hold these are the same at every point. A key's declaration may give advice of its own.
_INSTEAD_OF_PLACEHOLDER = {
    Holds.TEXT: "It is the same at every point, so leave it out.",
    Holds.PATTERNS: "Match the value instead, as \\S+ does. For the braces themselves, write \\{ and \\}.",
    Holds.EXPRESSIONS: "In an expression, write the name with no braces and no quotes.",
}


def check_unfilled(campaign: Campaign) -> None:
    """Refuse a placeholder in a key that takes none, and warn of one within a value that stays as text."""
    for key_name, key in keys_holding(*_INSTEAD_OF_PLACEHOLDER).items():
        if key_name == "derive":  # its texts become values, which are checked as such below
            continue
        if key_name == "root" and campaign.root.is_dir():  # any braces are in a real folder's name
            continue
        _check_key(campaign, key_name, key)

    for owner, texts in campaign.values_with_braces.items():
        for text in texts:
            _check_value(campaign, owner, text)


def _check_key(campaign: Campaign, key_name: str, key: Key) -> None:
    known = {*campaign.value_names, *BUILT_INS}
    for text in _texts_in(campaign.resolved.get(key_name)):
        names = nested_placeholders.names_within(text) & known
        is_compared_with = names and key.holds is Holds.EXPRESSIONS and _quotes_a_value(campaign, text)
        if names and not is_compared_with:
            advice = key.instead_of_placeholder or _INSTEAD_OF_PLACEHOLDER[key.holds]
            raise SweeperError(f"{key_name} has {{{min(names)}}}, but takes no placeholders. {advice}")


def _quotes_a_value(campaign: Campaign, expression: str) -> bool:
    """Return whether an expression's braces belong to a value that it compares with, as in options == '-n {n}'."""
    has_quotes = "'" in expression or '"' in expression
    return has_quotes and any(
        value in expression for values in campaign.values_with_braces.values() for value in values
    )


def _texts_in(written: Any) -> Iterator[str]:
    """Yield every text within what was written for a key, including the keys of its mappings."""
    placeholder = unquoted_placeholder(written)
    if placeholder:
        yield placeholder
    if isinstance(written, dict):
        for name, entry in written.items():
            yield from _texts_in([name, entry])
    elif isinstance(written, list):
        for entry in written:
            yield from _texts_in(entry)
    elif isinstance(written, str):
        yield written


def _check_value(campaign: Campaign, owner: str, text: str) -> None:
    """Check the names in braces within one value of the parameter `owner`."""
    fillable = {*campaign.value_names, nested_placeholders.BUNDLED} - {owner}
    place = f"the value '{text}' of {owner}"
    for name in sorted(nested_placeholders.names_within(text) - fillable):
        close_names = get_close_matches(name, fillable, n=1, cutoff=_MISSPELT_LIKENESS)
        if name == owner:
            log.warning(f"In {place}, {{{name}}} is passed on as text, since a value cannot hold itself.")
        elif name in BUILT_INS:
            raise SweeperError(
                f"{place} has {{{name}}}, which is known only at the launch. Write {{{name}}} in command, build or env "
                f"itself; or, to pass it on as text, {{{{{name}}}}}."
            )
        elif name == PORT and campaign.service:
            raise SweeperError(f"{place} has {{port}}, which is known only at the launch. Write it in command or env.")
        elif close_names:
            log.warning(f"In {place}, {{{name}}} is passed on as text. Did you mean {{{close_names[0]}}}?")
        else:
            log.warning(f"In {place}, {{{name}}} is passed on as text, since no parameter has that name.")
