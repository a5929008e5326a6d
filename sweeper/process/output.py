"""This module holds what a process prints, in a bounded amount of memory."""

import re
from collections.abc import Callable, Sequence

KEPT_BYTES = 1 << 20  # at each end; by judgement, more than anyone reads of a log
GAP = re.compile(r"\n\[[0-9,]+ bytes left out\]\n")  # finds the note that stands for the middle of a long output
LONGEST_QUOTE_CHARACTERS = 300  # of a line that a message quotes; by judgement, what a terminal still shows well
_LAST_LINE_WINDOW_CHARACTERS = 4096  # only this much is split into lines, so that a long output costs nothing


class Output:
    """An output keeps the two ends of what a process prints, and passes all of it to listeners as it streams past."""

    def __init__(self, listeners: Sequence[Callable[[bytes], None]] = (), kept_bytes: int = KEPT_BYTES) -> None:
        self._listeners = listeners
        self._kept_bytes = kept_bytes
        self._head = bytearray()
        self._tail = bytearray()
        self.left_out = 0  # the number of bytes between the head and the tail

    def feed(self, data: bytes) -> None:
        """Take the next part of what the process has printed."""
        room = self._kept_bytes - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        excess = len(self._tail) - self._kept_bytes
        if excess > 0:
            self.left_out += excess
            del self._tail[:excess]
        for listener in self._listeners:
            listener(data)

    @property
    def text(self) -> str:
        """Return the two ends, with a note between them if anything was left out."""
        gap = f"\n[{self.left_out:,} bytes left out]\n".encode() if self.left_out else b""
        return (self._head + gap + self._tail).decode(errors="replace")

    @property
    def last_line(self) -> str:
        """Return the last line that is not blank, or empty text if there is none."""
        lines = self.text[-_LAST_LINE_WINDOW_CHARACTERS:].splitlines()
        for line in reversed(lines):
            if line.strip():
                return line.strip()[:LONGEST_QUOTE_CHARACTERS]
        return ""
