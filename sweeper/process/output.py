"""What a process prints. Listeners get all of it as it streams past; only its two ends are kept."""

import re
from collections.abc import Callable, Sequence

KEPT = 1 << 20  # bytes at each end
_KEPT_OF_STDERR = 1 << 14  # bytes at its end, which is enough to find why a launch failed
GAP = re.compile(r"\n\[[0-9,]+ bytes left out\]\n")


class Output:
    def __init__(self, listeners: Sequence[Callable[[bytes], None]] = (), kept: int = KEPT) -> None:
        self._listeners, self._kept = listeners, kept
        self._head, self._tail, self.left_out = bytearray(), bytearray(), 0
        self._end_of_stderr = b""

    def feed(self, data: bytes) -> None:
        room = self._kept - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        if len(self._tail) > self._kept:
            self.left_out += len(self._tail) - self._kept
            del self._tail[: -self._kept]
        for listener in self._listeners:
            listener(data)

    def feed_stderr(self, data: bytes) -> None:
        """Take a part of the output that is known to have been written to stderr."""
        self._end_of_stderr = (self._end_of_stderr + data)[-_KEPT_OF_STDERR:]
        self.feed(data)

    @property
    def stderr_text(self) -> str:
        """Return the end of stderr, which is empty unless the two streams were read apart."""
        return self._end_of_stderr.decode(errors="replace")

    @property
    def text(self) -> str:
        gap = f"\n[{self.left_out:,} bytes left out]\n".encode() if self.left_out else b""
        return (self._head + gap + self._tail).decode(errors="replace")

    @property
    def last_line(self) -> str:
        return next((line.strip()[:300] for line in reversed(self.text[-4096:].splitlines()) if line.strip()), "")
