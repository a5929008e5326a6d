"""Gives each column that users see a heading of its own, whatever names they have chosen.

A user's name is kept wherever it is free. Otherwise it gets a prefix, and then underscores until it is free.
"""

from collections.abc import Collection, Mapping

from sweeper.model import TextEnum


class Prefix(TextEnum):
    """A prefix says whose column it is, where the plain name belongs to another."""

    PARAMETER = "param_"
    DERIVED = "derived_"
    CAPTURED = "captured_"


def without_prefix(heading: str) -> str:
    """Return the name of the capture or derived metric that a heading may stand for."""
    return heading.removeprefix(Prefix.CAPTURED).removeprefix(Prefix.DERIVED)


def free_heading(wanted: str, taken: Collection[str]) -> str:
    """Return a heading with as many underscores after it as it needs to differ from those that are taken."""
    while wanted in taken:
        wanted += "_"
    return wanted


def headings_beside(wanted: Mapping[str, str], taken: Collection[str], prefix: Prefix) -> dict[str, str]:
    """Return the wanted headings under the same keys, with a prefix on each one that is taken."""
    used = {*taken, *wanted.values()}
    headings = dict(wanted)
    for key, heading in wanted.items():
        if heading in taken:
            headings[key] = free_heading(prefix + heading, used)
            used.add(headings[key])
    return headings
