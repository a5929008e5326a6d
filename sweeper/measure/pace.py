"""Says so while a launch runs far longer than its peers, since there is no timeout by default."""

import logging
import time
from collections import deque

from sweeper.model import Pass, Point
from sweeper.passes import PassKind
from sweeper.text.display import describe, quantity

log = logging.getLogger("sweeper")

LEAST, ALONE = 5.0, 300.0  # seconds before anything is said; and before it is said of a launch with no peers
_TIMES_PEERS, _TIMES_OTHER_PASSES = 10, 100


class Pace:
    def __init__(self) -> None:
        self._seconds: dict[PassKind, deque[float]] = {}
        self._told: set[float] = set()

    def ended(self, kind: PassKind, seconds: float) -> None:
        self._seconds.setdefault(kind, deque(maxlen=101)).append(seconds)

    def running(self, point: Point, pass_: Pass, began: float) -> None:
        if (seconds := time.time() - began) < LEAST or began in self._told:
            return
        own = self._seconds.get(pass_.kind)
        peers = sorted(own or [each for others in list(self._seconds.values()) for each in list(others)])
        usual = peers[len(peers) // 2] if peers else None
        if seconds > (ALONE if usual is None else usual * (_TIMES_PEERS if own else _TIMES_OTHER_PASSES)):
            self._told.add(began)
            others = "" if usual is None else f", where others took {quantity(usual, 's')}"
            log.warning(
                f"The {pass_} launch of {describe(point.values) or 'the program'} is still running after "
                f"{seconds:.0f} s{others}. If it has hung, press Ctrl-C and run again with a timeout."
            )
