"""Finds a report of compute-sanitizer in a launch's output. Its errors make the launch wrong."""

from sweeper.measure.observers.base import Observation, Observed, Observer
from sweeper.model import Verdict
from sweeper.process.output import Output
from sweeper.profilers import sanitizer

_MARK = sanitizer.MARK.encode()
_LONGEST_LINE = 1024  # bytes that are carried over from one part of the output to the next


class SanitizerReport(Observer):
    """Keeps the sanitizer's lines as the output streams past, since they may be in the part that is not kept."""

    def __init__(self, launch: Observed) -> None:
        super().__init__(launch)
        self._report = Output()
        self._unfinished_line = b""

    def printed(self, data: bytes) -> None:
        whole_lines, _, rest = (self._unfinished_line + data).rpartition(b"\n")
        self._unfinished_line = rest[-_LONGEST_LINE:]
        if _MARK in whole_lines:
            self._report.feed(b"".join(line + b"\n" for line in whole_lines.split(b"\n") if _MARK in line))

    def ended(self) -> Observation:
        self.printed(b"\n")
        return Observation(verdict=verdict_on(self._report.text))


def verdict_on(text: str) -> Verdict:
    """Judge a launch by the sanitizer's reports in its output."""
    errors = sanitizer.errors_in(text)
    return Verdict("wrong", errors) if errors else Verdict()
