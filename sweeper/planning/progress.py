"""This module shows how far a run has come: as a bar on a terminal or in a notebook, and as lines in a batch log."""

import logging
import sys
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple

from sweeper.config.schema import Campaign
from sweeper.measure.worker import Work
from sweeper.model import TIME_OBJECTIVES, WITHOUT_FAULT, Point
from sweeper.planning.scores import Scores
from sweeper.text.display import describe, quantity

log = logging.getLogger("sweeper")

# These four figures are judgements.
_SECONDS_BETWEEN_BARS = 0.1
_SECONDS_BETWEEN_LINES = 10.0  # a log keeps every line
_SECONDS_BEFORE_FIRST_RANKING = 3.0  # a short run need not pay for one
_MAX_SHARE_OF_TIME_FOR_RANKING = 1 / 50

_OBJECTIVES_IN_SECONDS = ("duration", "wall_time", *TIME_OBJECTIVES)


class Counts(NamedTuple):
    """These say how far a run has come."""

    done: int
    total: int
    failed: int
    remarks: str


# A run on a host has no terminal and no log. It sets this to a function that takes the counts in their place.
relay: ContextVar[Callable[[Counts], None] | None] = ContextVar("relay", default=None)


class _BestSoFar:
    """This follows the best point of a run. Ranking is slow, so it does that only now and then."""

    def __init__(self, campaign: Campaign, scores: Scores) -> None:
        self._campaign = campaign
        self._scores = scores
        self._candidates: dict[str, Point] = {}  # the best so far, and the points that have finished since
        self._next_ranking_time = time.monotonic() + _SECONDS_BEFORE_FIRST_RANKING
        self._phrase = ""

    def consider(self, point: Point) -> None:
        self._candidates[point.id] = point

    def phrase(self) -> str:
        """Return words such as "best 3 ms at n=4", or nothing if no point has been ranked yet."""
        began = time.monotonic()
        if began >= self._next_ranking_time:
            self._rank()
            seconds_taken = time.monotonic() - began
            self._next_ranking_time = began + seconds_taken / _MAX_SHARE_OF_TIME_FOR_RANKING
        return self._phrase

    def _rank(self) -> None:
        values = self._scores.first_objective(list(self._candidates))
        if values.empty:
            return
        objective = self._campaign.objective[0]
        best = self._candidates[values.idxmax() if self._campaign.is_maximised(objective) else values.idxmin()]
        self._candidates = {best.id: best}

        value = quantity(values[best.id], "s" if objective in _OBJECTIVES_IN_SECONDS else "")
        parameters = describe({name: best.values[name] for name in self._campaign.parameters})
        self._phrase = f"best {value} at {parameters}"


class Progress:
    """This counts finished work, and shows that with the failures, the best point so far and the time that is left."""

    def __init__(self, campaign: Campaign | None = None, scores: Scores | None = None, *, done: int = 0) -> None:
        """Begin to count. `done` is the work that was finished earlier, and so says nothing of the pace."""
        self.done = done  # pieces of work
        self._done_earlier = done
        self.total = 0  # planners raise and lower this as they learn more
        self.launches = 0
        self._failed_points: set[str] = set()

        is_in_notebook = "ipykernel" in sys.modules
        self._has_bar = is_in_notebook or sys.stderr.isatty()
        self._is_shown = is_in_notebook or log.isEnabledFor(logging.INFO)
        self._seconds_between_updates = _SECONDS_BETWEEN_BARS if self._has_bar else _SECONDS_BETWEEN_LINES
        self._relay = relay.get()
        self._start_time = time.monotonic()
        self._last_update_time = self._start_time
        self._bar: Any = None

        self._best: _BestSoFar | None = None
        if campaign and scores and self._is_shown and not campaign.per:  # several problems have no one best point
            self._best = _BestSoFar(campaign, scores)

    def finished(self, work: Work) -> None:
        """Count one piece of work as done."""
        self.launches += work.launch_count
        for result in work.results:
            if result.verdict.status not in WITHOUT_FAULT:
                self._failed_points.add(work.point.id)
        if self._best:
            self._best.consider(work.point)
        self.show(self.done + 1, len(self._failed_points))

    def show(self, done: int, failed: int, note: str = "") -> None:
        """Show these counts, unless the last update was too recent."""
        self.done = done
        total = max(self.total, done)
        if self._relay:
            self._relay(Counts(done, total, failed, ", ".join(self._further_remarks(note))))
            return
        now = time.monotonic()
        if not self._is_shown or now - self._last_update_time < self._seconds_between_updates:
            return
        self._last_update_time = now

        remarks = ", ".join([f"{failed:,} failed", *self._further_remarks(note)])
        if self._has_bar:
            self._draw_bar(total, remarks)
        else:
            self._log_line(total, remarks, elapsed_seconds=now - self._start_time)

    def _further_remarks(self, note: str) -> list[str]:
        best = self._best.phrase() if self._best else ""
        return [remark for remark in (note, best) if remark]

    def _log_line(self, total: int, remarks: str, elapsed_seconds: float) -> None:
        from tqdm import tqdm  # a short run never needs it

        time_left = "?"
        done_since_start = self.done - self._done_earlier
        if done_since_start > 0:
            time_left = tqdm.format_interval(elapsed_seconds * (total - self.done) / done_since_start)
        log.info(f"{self.done:,}/{total:,}, {time_left} left, {remarks}")

    def _draw_bar(self, total: int, remarks: str) -> None:
        from tqdm import tqdm  # a short run never needs it

        if self._bar is None:
            self._bar = tqdm(
                total=total,
                initial=self.done,
                leave=not sys.stderr.isatty(),
                dynamic_ncols=True,
                bar_format="{bar:10} {n}/{total}, {remaining} left{postfix}",
            )
            log.addFilter(self._clear_line)
        self._bar.total = total
        self._bar.n = self.done
        self._bar.set_postfix_str(remarks)

    def _clear_line(self, _record: logging.LogRecord) -> bool:
        """Wipe the bar before a message, which would else begin at its end. The next update draws it again."""
        bar = self._bar  # another thread may be closing it
        if bar is not None and sys.stderr.isatty():
            bar.clear()
        return True

    def close(self) -> None:
        if self._bar is not None:
            log.removeFilter(self._clear_line)
            self._bar.n = self.done
            self._bar.close()
            self._bar = None
