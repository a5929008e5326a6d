"""This module turns what a function returns into named numbers and texts."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

LONGEST_TEXT_CHARACTERS = 1000  # of a metric that is text; by judgement, since it becomes a cell of the table
_UNNAMED = "result"


def as_metrics(returned: Any) -> dict[str, float | str]:
    """Return the numbers and texts in a value. Arrays are left out."""
    metrics: dict[str, float | str] = {}
    for name, value in named_leaves(returned):
        is_array = bool(getattr(value, "shape", ()))
        if isinstance(value, str):
            metrics[name] = value[:LONGEST_TEXT_CHARACTERS]
        elif not is_array:
            with contextlib.suppress(TypeError, ValueError, OverflowError):
                metrics[name] = float(value)
    return metrics


def named_leaves(returned: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each value within the mappings and tuples that a function returned, with its name.

    A lone value is called `result`, and those of a tuple `result_0`, `result_1` and so on. A mapping or a named tuple
    gives its own names, and nested names are joined by underscores.
    """
    parts = _named_parts(returned, is_nested=bool(name))
    if parts is None:
        yield name or _UNNAMED, returned
        return
    for key, part in parts.items():
        yield from named_leaves(part, f"{name}_{key}" if name else str(key))


def _named_parts(returned: Any, *, is_nested: bool) -> Mapping[Any, Any] | None:
    """Return the values within a mapping or a tuple by their names, or None for any other value."""
    if hasattr(returned, "_asdict"):
        return dict(returned._asdict())
    if isinstance(returned, tuple):
        prefix = "" if is_nested else f"{_UNNAMED}_"
        return {f"{prefix}{position}": part for position, part in enumerate(returned)}
    return returned if isinstance(returned, Mapping) else None
