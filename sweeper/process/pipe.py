"""The pipe that brings a process's stdout and stderr to its `Output`."""

import os
import select
import sys
import time

from sweeper.process.output import Output

_READ_BYTES = 1 << 16


class Pipe:
    """One pipe for both streams, which keeps their order exactly."""

    def __init__(self, output: Output) -> None:
        self._output = output
        self._pipe, self.writing_end = os.pipe()

    def close(self) -> None:
        os.close(self._pipe)

    def read_until(self, deadline: float) -> bool:
        """Return whether the output has ended by then. Windows cannot wait for a pipe with a time limit."""
        if sys.platform != "win32":
            ready = select.poll()
            ready.register(self._pipe, select.POLLIN)
            left = deadline - time.perf_counter()
            while left > 0 and ready.poll(left * 1000):
                if not self._pass_on():
                    return True
                left = deadline - time.perf_counter()
        return False

    def read_to_end(self) -> None:
        while self._pass_on():
            pass

    def _pass_on(self) -> bool:
        """Read once, and return whether there may be more."""
        data = os.read(self._pipe, _READ_BYTES)
        if data:
            self._output.feed(data)
        return bool(data)
