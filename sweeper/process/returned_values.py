"""This module turns what a function returns into named numbers and texts."""

from collections.abc import Mapping
from typing import Any

LONGEST_TEXT_CHARACTERS = 1000  # of a metric that is text; by judgement, since it becomes a cell of the table
_UNNAMED = "result"


def as_metrics(returned: Any, name: str = "") -> dict[str, float | str]:
    """Return the numbers and texts in a value. Arrays are left out.

    A lone value is called `result`, and those of a tuple `result_0`, `result_1` and so on. A mapping or a named tuple
    gives its own names, and nested names are joined by underscores.
    """
    parts = _named_parts(returned, is_nested=bool(name))
    if parts is not None:
        metrics: dict[str, float | str] = {}
        for key, part in parts.items():
            metrics |= as_metrics(part, f"{name}_{key}" if name else str(key))
        return metrics

    name = name or _UNNAMED
    if isinstance(returned, str):
        return {name: returned[:LONGEST_TEXT_CHARACTERS]}
    is_array = bool(getattr(returned, "shape", ()))
    if is_array:
        return {}
    try:
        return {name: float(returned)}
    except (TypeError, ValueError, OverflowError):
        return {}


def _named_parts(returned: Any, *, is_nested: bool) -> Mapping[Any, Any] | None:
    """Return the values within a mapping or a tuple by their names, or None for any other value."""
    if hasattr(returned, "_asdict"):
        return dict(returned._asdict())
    if isinstance(returned, tuple):
        prefix = "" if is_nested else f"{_UNNAMED}_"
        return {f"{prefix}{position}": part for position, part in enumerate(returned)}
    return returned if isinstance(returned, Mapping) else None
