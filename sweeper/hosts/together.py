"""Several hosts are served at once here, each by a thread, so that a slow or dead one holds up no other."""

import logging
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent import futures
from typing import Any, TypeVar

from sweeper.errors import SweeperError, as_sentence
from sweeper.hosts.ssh.process import is_asking
from sweeper.hosts.visit import Visit
from sweeper.planning.progress import Progress

log = logging.getLogger("sweeper")

T = TypeVar("T")

# These figures are set by judgement.
_TICK_SECONDS = 0.25
_SECONDS_BEFORE_FIRST_GATHERING = 2.0  # a short run is gathered only once, at its end
_MAX_SHARE_OF_TIME_FOR_GATHERING = 1 / 4


def in_background(work: Callable[[], T]) -> "futures.Future[T | SweeperError]":
    """Start some work, whose result is its answer or its error. Unlike a pool's, its thread never delays an exit."""
    future: futures.Future[T | SweeperError] = futures.Future()

    def do_work() -> None:
        try:
            future.set_result(work())
        except SweeperError as error:
            future.set_result(error)
        except OSError as error:
            future.set_result(SweeperError(as_sentence(error)))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=do_work, daemon=True).start()
    return future


def on_each(works: Mapping[str, Callable[[], T]]) -> dict[str, T | SweeperError]:
    """Do each host's work, and return its answer or its error by the host's name."""
    started = {name: in_background(work) for name, work in works.items()}
    return {name: future.result() for name, future in started.items()}


def carry_out(visits: Sequence[Visit], gather: Callable[[], None]) -> dict[str, Any]:
    """Carry out some visits, showing their progress and calling `gather` now and then. Return as `on_each` does."""
    started = {visit.known.name: in_background(visit.carry_out) for visit in visits}
    progress = Progress()
    next_gathering_time = time.monotonic() + _SECONDS_BEFORE_FIRST_GATHERING
    ended_names: set[str] = set()
    try:
        while futures.wait(started.values(), _TICK_SECONDS).not_done:
            if not is_asking():  # a bar would be drawn over the question
                _show(progress, visits)
            began = time.monotonic()
            if began < next_gathering_time:
                continue
            for name, future in started.items():
                if future.done() and name not in ended_names and isinstance(future.result(), SweeperError):
                    log.warning(f"{name}: {future.result()}\nThe other hosts go on.")
                    ended_names.add(name)
            gather()
            next_gathering_time = began + (time.monotonic() - began) / _MAX_SHARE_OF_TIME_FOR_GATHERING
    finally:
        progress.close()
        for visit in visits:
            visit.leave()
    return {name: future.result() for name, future in started.items()}


def _show(progress: Progress, visits: Sequence[Visit]) -> None:
    counts_by_host = {visit.known.name: visit.progress for visit in visits if visit.progress}
    if not counts_by_host:
        return
    progress.total = 0
    all_done = 0
    all_failed = 0
    notes = []
    for name, (done, total, failed, remarks) in counts_by_host.items():
        progress.total += total
        all_done += done
        all_failed += failed
        notes.append(f"{name} {done:,}/{total:,}" + (f" ({remarks})" if remarks else ""))
    progress.show(all_done, all_failed, ", ".join(notes))


def errors_among(answers: Mapping[str, object]) -> list[str]:
    """Return a line for each host whose answer is an error."""
    return [f"{name}: {answer}" for name, answer in answers.items() if isinstance(answer, SweeperError)]
