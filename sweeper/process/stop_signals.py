"""The signals that ask sweeper to stop are taken over here, so that each has the effect of Ctrl-C."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from types import FrameType

_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR2")  # by name, since Windows lacks some


@contextlib.contextmanager
def handled_by(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    """Give the signals that ask for a stop to a handler, and afterwards back to the handlers that they had."""
    with contextlib.ExitStack() as restoring:
        if threading.current_thread() is threading.main_thread():  # Python lets no other thread set a handler
            for name in _STOP_SIGNALS:
                number = getattr(signal, name, None)
                if number is not None and _may_take_over(number):
                    earlier_handler = signal.signal(number, handler)
                    restoring.callback(signal.signal, number, earlier_handler)
        yield


def _may_take_over(number: int) -> bool:
    """Return whether sweeper may handle a signal. One that is ignored, as under nohup, stays so, except SIGTERM."""
    handler = signal.getsignal(number)
    if handler is None:  # it was not set from Python, so it could not be put back
        return False
    return handler != signal.SIG_IGN or number == signal.SIGTERM
