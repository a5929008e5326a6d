"""Explanations and histories write their numbers and lists in these ways."""

import math
from collections.abc import Sequence


def finite_or_none(value: float) -> float | None:
    """Return a number as JSON can hold it: None in place of NaN or an infinity."""
    return float(value) if math.isfinite(value) else None


def ratio_in_words(ratio: float, digits: int = 3) -> str:
    """Return a ratio to a few significant digits, as "1.29 times" or "7,400 times"."""
    rounded = float(f"{ratio:.{digits}g}")
    return f"{rounded:,g} times"


def joined_with_and(parts: Sequence[str]) -> str:
    """Return a list such as "a, b and c"."""
    if len(parts) < 2:
        return "".join(parts)
    return f"{', '.join(parts[:-1])} and {parts[-1]}"
