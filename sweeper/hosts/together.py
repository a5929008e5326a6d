"""Several hosts are served at once here, each by a thread, so that a slow or dead one holds up no other."""

import contextlib
import logging
import signal
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent import futures
from typing import Any, TypeVar

from sweeper.errors import SweeperError, as_sentence
from sweeper.hosts.homecoming import Homecoming
from sweeper.hosts.joint_progress import JointProgress
from sweeper.hosts.ssh.process import is_asking
from sweeper.hosts.visit import Visit, how_to_return
from sweeper.process import stop_signals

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


def carry_out(
    visits: Sequence[Visit], homecoming: Homecoming, warn: Callable[[str], None] | None = None
) -> dict[str, Any]:
    """Carry out some visits, and return as `on_each` does. `warn` takes the errors that come while others go on."""
    try:
        with stop_signals.handled_by(signal.default_int_handler), contextlib.closing(JointProgress()) as progress:
            started = {visit.known.name: in_background(visit.carry_out) for visit in visits}
            next_gathering_time = time.monotonic() + _SECONDS_BEFORE_FIRST_GATHERING
            while futures.wait(started.values(), _TICK_SECONDS).not_done:
                answers = {name: future.result() for name, future in started.items() if future.done()}
                if not is_asking():  # a bar would be drawn over the question
                    progress.show({visit.known.name: visit.progress for visit in visits}, answers)
                began = time.monotonic()
                if began >= next_gathering_time:
                    if warn:
                        for error in errors_among(answers):
                            warn(error)
                    homecoming.gather()
                    next_gathering_time = began + (time.monotonic() - began) / _MAX_SHARE_OF_TIME_FOR_GATHERING
    except BaseException:
        for visit in visits:
            visit.leave()
        names = [visit.known.name for visit in visits if visit.known.may_be_at_work]
        if names:
            log.warning(f"The run is still going on at {', '.join(names)}. {how_to_return(homecoming.store)}")
        raise
    return {name: future.result() for name, future in started.items()}


def errors_among(answers: Mapping[str, object]) -> list[str]:
    """Return a line for each host whose answer is an error."""
    return [f"{name}: {answer}" for name, answer in answers.items() if isinstance(answer, SweeperError)]
