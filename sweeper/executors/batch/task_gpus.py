"""This module gives a task GPUs of its own, where the scheduler does not say which of a node's are whose."""

import contextlib
import errno
import logging
import os
import re
import socket
import sys
import time
from collections.abc import Iterator, Sequence

from sweeper.errors import counted
from sweeper.gpu.devices import Gpu, visible_gpus
from sweeper.measure.setup import spans_nodes

log = logging.getLogger("sweeper")

_VISIBLE = "CUDA_VISIBLE_DEVICES"
_RETRY_SECONDS = 1  # by judgement


@contextlib.contextmanager
def own_gpus(count: int, site_variables: Sequence[str]) -> Iterator[None]:
    """Have CUDA_VISIBLE_DEVICES name GPUs that no other task has, for the length of the block."""
    if _VISIBLE in os.environ or not count or spans_nodes() or sys.platform != "linux":
        yield
        return

    granted = _granted_in(site_variables)
    # Where cgroups hide the other GPUs, those that are left are numbered anew, and the site's numbers do not hold.
    gpus = visible_gpus()
    if granted and len(granted) < len(gpus):
        os.environ[_VISIBLE] = ",".join(granted)
        yield
        return

    with contextlib.ExitStack() as claims:
        if gpus:
            os.environ[_VISIBLE] = ",".join(gpu.selector for gpu in _wait_for_gpus(count, claims))
        yield


def _granted_in(site_variables: Sequence[str]) -> list[str]:
    """Return the GPUs that a site's variable names, as in `0 1`, `gpu0 gpu1` or a list of UUIDs."""
    for name in site_variables:
        words = os.environ.get(name, "").replace(",", " ").split()
        matches = [re.fullmatch(r"((?:GPU|MIG)-.{8,})|\D*([0-9]+)", word) for word in words]
        if matches and all(matches):
            return [match[1] or match[2] for match in matches if match]
    return []


def _wait_for_gpus(count: int, claims: contextlib.ExitStack) -> list[Gpu]:
    """Claim some GPUs of one model, once that many are free. A node that has fewer gives all that it has."""
    has_waited = False
    while True:
        by_model: dict[str, list[Gpu]] = {}
        for gpu in sorted(visible_gpus(), key=lambda gpu: bool(gpu.earlier_processes)):  # the idle ones first
            by_model.setdefault(gpu.model, []).append(gpu)
        wanted = min(count, max(map(len, by_model.values()), default=0))
        if not wanted:
            return []

        for gpus in by_model.values():
            with contextlib.ExitStack() as attempt:  # a task that kept too few could block another for ever
                claimed: list[Gpu] = []
                for gpu in gpus:
                    if len(claimed) < wanted and _claim(gpu, attempt):
                        claimed.append(gpu)
                if len(claimed) == wanted:
                    claims.enter_context(attempt.pop_all())
                    return claimed
        if not has_waited:
            log.info(f"Waiting for {counted(wanted, 'GPU')}, since other tasks have those of this node.")
            has_waited = True
        time.sleep(_RETRY_SECONDS)


def _claim(gpu: Gpu, claims: contextlib.ExitStack) -> bool:
    """Take a GPU unless another task has it, whoever's task that is.

    The lock is a name among Linux's abstract sockets, on which nothing listens. It needs no folder that all jobs and
    users share, and it ends with the process.
    """
    if sys.platform == "win32":  # which has no such sockets, and runs no task
        return True
    lock = claims.enter_context(socket.socket(socket.AF_UNIX))
    try:
        lock.bind(f"\0sweeper-{gpu.uuid}")
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        return False
    return True
