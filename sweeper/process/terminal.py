"""This module brings what a service prints to its `Output`, as soon as it is printed."""

import errno
import os
import select
import struct
import sys
import threading

from sweeper.process.output import Output

_READ_BYTES = 1 << 16
_LOOK_SECONDS = 0.05  # how soon the reader notices that the service has been ended; by judgement
# Some programs wrap their lines at the terminal's width, which would split what `ready` is to match.
_ROWS = 24
_COLUMNS = 500


class Terminal:
    """A service writes both of its streams to a pseudo-terminal, since C and Python would hold them back from a pipe.

    Where the system has none to give, a pipe stands in.
    """

    def __init__(self, output: Output) -> None:
        self._output = output
        self._is_finished = threading.Event()
        self._reading_end, self.writing_end = _open_terminal()

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        if not self._is_finished.is_set():
            os.close(self.writing_end)
        os.close(self._reading_end)

    def finish(self) -> None:
        """Have `read_to_end` return once it has read what is left, even if a stray process still holds the terminal."""
        os.close(self.writing_end)
        self._is_finished.set()

    def read_to_end(self) -> None:
        """Pass on all that is printed, until `finish` has been called."""
        while True:
            was_finished = self._is_finished.is_set()
            if not self._has_more():
                if was_finished:
                    return
                continue
            try:
                data = os.read(self._reading_end, _READ_BYTES)
            except OSError as error:
                if error.errno != errno.EIO:  # Linux reports this once nobody holds the terminal
                    raise
                return
            if not data:
                return
            self._output.feed(data)

    def _has_more(self) -> bool:
        """Wait a little for something to read. Windows cannot, so there the read itself waits."""
        if sys.platform == "win32":
            return True
        else:  # noqa: RET505, since mypy would otherwise look at these lines for Windows too
            readable, _, _ = select.select([self._reading_end], [], [], _LOOK_SECONDS)
            return bool(readable)


def _open_terminal() -> tuple[int, int]:
    """Return the reading and the writing end of a terminal that passes bytes on unchanged, or else of a pipe."""
    if sys.platform != "win32":
        import fcntl
        import termios
        import tty

        try:
            reading_end, writing_end = os.openpty()
        except OSError:
            return os.pipe()
        tty.setraw(writing_end)
        fcntl.ioctl(writing_end, termios.TIOCSWINSZ, struct.pack("4H", _ROWS, _COLUMNS, 0, 0))
        return reading_end, writing_end
    return os.pipe()
