"""The pipes that bring a process's stdout and stderr to its `Output`."""

import os
import select
import sys
import time
from collections.abc import Callable

from sweeper.process.output import Output

_READ_BYTES = 1 << 16


class Pipes:
    """One pipe for both streams, which keeps their order exactly."""

    def __init__(self, output: Output) -> None:
        self._output = output
        self._pipe, self.stdout = os.pipe()
        self.stderr = self.stdout

    def close_writing_ends(self) -> None:
        for descriptor in {self.stdout, self.stderr}:
            os.close(descriptor)

    def close(self) -> None:
        os.close(self._pipe)

    def read_until(self, deadline: float) -> bool:
        """Return whether the output has ended by then. Windows cannot wait for a pipe with a time limit."""
        if sys.platform != "win32":
            ready = select.poll()
            ready.register(self._pipe, select.POLLIN)
            while (left := deadline - time.perf_counter()) > 0 and ready.poll(left * 1000):
                if not _pass_on(self._pipe, self._output.feed):
                    return True
        return False

    def read_to_end(self) -> None:
        while _pass_on(self._pipe, self._output.feed):
            pass


def _pass_on(pipe: int, feed: Callable[[bytes], None]) -> bool:
    """Read once from a pipe, and return whether it may have more."""
    data = os.read(pipe, _READ_BYTES)
    if data:
        feed(data)
    return bool(data)


if sys.platform == "linux":

    class SeparatePipes(Pipes):
        """A pipe for each stream, which tells which one a line was written to.

        epoll lists the pipes in the order in which they were filled. So lines change places only where a process
        writes to one stream, the other and the first again before any of it has been read.
        """

        def __init__(self, output: Output) -> None:
            super().__init__(output)
            self._stderr_pipe, self.stderr = os.pipe()
            self._unfinished = {self._pipe: output.feed, self._stderr_pipe: output.feed_stderr}
            self._ready = select.epoll()
            for pipe in self._unfinished:
                self._ready.register(pipe, select.EPOLLIN)

        def close(self) -> None:
            super().close()
            os.close(self._stderr_pipe)
            self._ready.close()

        def read_until(self, deadline: float) -> bool:
            while self._unfinished and (left := deadline - time.perf_counter()) > 0:
                self._read_ready(left)
            return not self._unfinished

        def read_to_end(self) -> None:
            while self._unfinished:
                self._read_ready(None)

        def _read_ready(self, timeout: float | None) -> None:
            for pipe, _ in self._ready.poll(timeout, len(self._unfinished)):
                if not _pass_on(pipe, self._unfinished[pipe]):
                    self._ready.unregister(pipe)
                    del self._unfinished[pipe]

else:
    SeparatePipes = Pipes
