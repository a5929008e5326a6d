"""This module chooses the call that speaks for each kernel, since ncu gives its advice on every call apart.

A kernel's main call is the longest call of the shape that takes the most time. Where nothing is timed, it is the first.
"""

from dataclasses import dataclass
from typing import Generic, TypeVar

from sweeper.profilers.ncu.kernel_call import KernelCall

Kept = TypeVar("Kept")


@dataclass
class _Shape(Generic[Kept]):
    """This sums up the calls of a kernel that have one grid and block."""

    total_seconds: float
    longest_seconds: float
    kept: Kept  # what came with the longest call


class MainCalls(Generic[Kept]):
    """This is shown each call with something to keep of it, and gives back what came with each kernel's main call."""

    def __init__(self) -> None:
        self._shapes: dict[str, dict[str | None, _Shape[Kept]]] = {}

    def offer(self, call: KernelCall, kept: Kept) -> None:
        seconds = call.seconds or 0.0
        shapes = self._shapes.setdefault(call.name, {})
        shape = shapes.setdefault(call.whole_shape, _Shape(total_seconds=0.0, longest_seconds=seconds, kept=kept))
        shape.total_seconds += seconds * call.count
        if seconds > shape.longest_seconds:
            shape.longest_seconds = seconds
            shape.kept = kept

    def by_kernel(self) -> dict[str, Kept]:
        """Return what came with each kernel's main call, by the kernel's name."""
        return {
            name: max(shapes.values(), key=lambda shape: shape.total_seconds).kept
            for name, shapes in self._shapes.items()
        }
