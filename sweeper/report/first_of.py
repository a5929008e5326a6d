"""This module writes a list that the page has cut short, so that it says how much is missing."""

from collections.abc import Sequence


def first_of(shown: Sequence[str], count: int, separator: str = "; ") -> str:
    """Return a text such as "a; b; and 3 more", from the items that are shown and the number of all the items."""
    if count > len(shown):
        return separator.join([*shown, f"and {count - len(shown):,} more"])
    return separator.join(shown)
