"""A recipe says how to make a kernel again from what its author wrote, without its locks and its compiled code."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

Reduction = tuple[Any, ...]  # as `__reduce__` returns it


class FirstForm(Enum):
    """This says how a value counts in a description of the first form, which `description.py` explains."""

    BY_RECIPE = auto()
    BY_OWN_PICKLE = auto()
    NEVER = auto()  # a function that uses it has the exact form


@dataclass(frozen=True)
class Recipe:
    """This is one kernel, as it is pickled and as it counts towards a function's key."""

    reduction: Reduction | None  # with None, its own pickle will do
    description: list[Any] | None = None  # with None, the reduction describes it too
    first_form: FirstForm = FirstForm.BY_RECIPE


def in_two_steps(
    make_blank: Callable[[Any], Any], kind: Any, fill: Callable[[Any, dict[str, Any]], None], parts: dict[str, Any]
) -> Reduction:
    """Return a reduction that calls `make_blank(kind)`, then loads the parts, and then calls `fill(blank, parts)`.

    The parts may lead back to the kernel, as when it calls itself. Made in one step, it would get them half loaded.
    """
    return make_blank, (kind,), parts, None, None, fill


def blank(class_: Any) -> Any:
    """Return an object whose `__init__` has yet to be called."""
    return class_.__new__(class_)


def is_a(value: Any, *class_names: str) -> bool:
    """Return whether a value has one of these classes. Their modules differ from one release to the next."""
    return any(class_.__name__ in class_names for class_ in type(value).__mro__)
