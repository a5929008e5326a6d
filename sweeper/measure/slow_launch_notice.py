"""This module warns while a launch runs far longer than its peers, since there is no timeout by default."""

import logging
import statistics
import time
from collections import deque

from sweeper.model import Pass, Point
from sweeper.passes import PassKind
from sweeper.text.display import describe, quantity

log = logging.getLogger("sweeper")

# These are all by judgement. A needless warning costs a line, and a missing one may cost a night.
_EARLIEST_WARNING_SECONDS = 5.0
_LIMIT_WITHOUT_PEERS_SECONDS = 300.0
_TIMES_SAME_PASS = 10  # a launch is slow at this multiple of the median of its own pass
_TIMES_OTHER_PASSES = 100  # or else of the other passes', since counters alone may slow a program that much
_REMEMBERED_LAUNCHES = 101  # of each pass


class Pace:
    """The pace of a run is how long its recent launches took. All its workers share it."""

    def __init__(self) -> None:
        self._recent_seconds: dict[PassKind, deque[float]] = {}
        self._warned_of: set[float] = set()  # launches, by the times at which they began

    def ended(self, kind: PassKind, seconds: float) -> None:
        """Note how long a launch took."""
        self._recent_seconds.setdefault(kind, deque(maxlen=_REMEMBERED_LAUNCHES)).append(seconds)

    def running(self, point: Point, pass_: Pass, began: float) -> None:
        """Warn, once, if a launch that is still running has taken far longer than is usual."""
        seconds = time.time() - began
        if seconds < _EARLIEST_WARNING_SECONDS or began in self._warned_of:
            return
        usual, limit = self._usual_and_limit(pass_.kind)
        if seconds <= limit:
            return
        self._warned_of.add(began)
        comparison = "" if usual is None else f", where others took {quantity(usual, 's')}"
        log.warning(
            f"The {pass_} launch of {describe(point.values) or 'the program'} is still running after "
            f"{seconds:.0f} s{comparison}. If it has hung, press Ctrl-C and run again with a timeout."
        )

    def _usual_and_limit(self, kind: PassKind) -> tuple[float | None, float]:
        """Return the seconds that a launch's peers usually take, if it has any, and those past which it is slow."""
        of_same_pass = self._recent_seconds.get(kind)
        if of_same_pass:
            usual = statistics.median_high(of_same_pass)
            return usual, usual * _TIMES_SAME_PASS

        of_other_passes: list[float] = []
        for recent in list(self._recent_seconds.values()):  # a copy, since other threads may add a pass
            of_other_passes += recent
        if of_other_passes:
            usual = statistics.median_high(of_other_passes)
            return usual, usual * _TIMES_OTHER_PASSES
        return None, _LIMIT_WITHOUT_PEERS_SECONDS
