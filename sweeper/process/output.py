"""What a process prints. Listeners get all of it as it streams past; only its two ends are kept."""

import re
from collections.abc import Callable, Sequence

KEPT = 1 << 20  # bytes at each end
GAP = re.compile(r"\n\[[0-9,]+ bytes left out\]\n")


class Output:
    def __init__(self, listeners: Sequence[Callable[[bytes], None]] = (), kept: int = KEPT) -> None:
        self._listeners, self._kept = listeners, kept
        self._head, self._tail, self.left_out = bytearray(), bytearray(), 0

    def feed(self, data: bytes) -> None:
        room = self._kept - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        if len(self._tail) > self._kept:
            self.left_out += len(self._tail) - self._kept
            del self._tail[: -self._kept]
        for listener in self._listeners:
            listener(data)

    @property
    def text(self) -> str:
        gap = f"\n[{self.left_out:,} bytes left out]\n".encode() if self.left_out else b""
        return (self._head + gap + self._tail).decode(errors="replace")

    @property
    def last_line(self) -> str:
        return next((line.strip()[:300] for line in reversed(self.text[-4096:].splitlines()) if line.strip()), "")
