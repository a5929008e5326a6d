"""This module finds a report of compute-sanitizer in a launch's output. Its errors make the launch wrong."""

from sweeper.measure.observers.base import Observation, Observed, Observer
from sweeper.model import Status, Verdict
from sweeper.process.output import Output
from sweeper.profilers import compute_sanitizer

_MARK = compute_sanitizer.MARK.encode()
_LONGEST_LINE_BYTES = 1024  # carried over from one part of the output to the next; by judgement


class SanitizerReport(Observer):
    """This observer collects the sanitizer's lines as they stream past, since the kept output may lack them."""

    def __init__(self, launch: Observed) -> None:
        super().__init__(launch)
        self._report = Output()
        self._unfinished_line = b""

    def printed(self, data: bytes) -> None:
        whole_lines, _, rest = (self._unfinished_line + data).rpartition(b"\n")
        self._unfinished_line = rest[-_LONGEST_LINE_BYTES:]
        if _MARK not in whole_lines:  # as for nearly all output, which then need not be split into lines
            return
        for line in whole_lines.split(b"\n"):
            if _MARK in line:
                self._report.feed(line + b"\n")

    def ended(self) -> Observation:
        self.printed(b"\n")  # the last line may have no end
        return Observation(verdict=verdict_on(self._report.text))


def verdict_on(text: str) -> Verdict:
    """Judge a launch by the sanitizer's reports in its output."""
    errors = compute_sanitizer.errors_in(text)
    return Verdict(Status.WRONG, errors) if errors else Verdict()
