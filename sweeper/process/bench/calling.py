"""This module makes the calls of `sweeper.bench`."""

from collections.abc import Callable
from typing import TypeVar

from sweeper.process import host

Returned = TypeVar("Returned")


def bench(call: Callable[[], Returned], *, flush: bool = True) -> Returned:
    """Warm `call` up and time it, so that the point's duration is that of one call. Return its first result."""
    returned = call()
    if host.is_hosting():
        with host.region():
            call()
    return returned
