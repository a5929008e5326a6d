"""The count, failures, best so far and time left: a bar on a terminal or in a notebook, and lines in a batch log."""

import logging
import sys
import time
from typing import Any

from sweeper.config.schema import Campaign
from sweeper.measure.worker import Work
from sweeper.model import TIME_OBJECTIVES, Point
from sweeper.planning.scores import Scores
from sweeper.text.display import describe, quantity

log = logging.getLogger("sweeper")

_LINE_EVERY = 10.0  # seconds


class Progress:
    def __init__(self, campaign: Campaign, scores: Scores | None = None) -> None:
        self._campaign, self._scores = campaign, None if campaign.per else scores
        self.done = self.total = self.launches = 0
        self._failed: set[str] = set()
        self._recent: dict[str, Point] = {}  # the best so far, and the points that have finished since
        in_notebook = "ipykernel" in sys.modules
        self._has_bar, self._is_shown = (
            in_notebook or sys.stderr.isatty(),
            in_notebook or log.isEnabledFor(logging.INFO),
        )
        self._best, self._every = "", 0.1 if self._has_bar else _LINE_EVERY
        self._began = self._shown = time.monotonic()
        self._rank_at = self._began + 3
        self._bar: Any = None

    def finished(self, work: Work) -> None:
        for result in work.results:
            self.launches += result.pass_.kind.launches
            if result.verdict.status not in ("ok", "invalid"):
                self._failed.add(work.point.id)
        if self._scores and self._is_shown:
            self._recent[work.point.id] = work.point
        self.show(self.done + 1, len(self._failed))

    def _best_so_far(self) -> str:
        """Ranking is kept to a fiftieth of the time."""
        if self._scores and (began := time.monotonic()) >= self._rank_at:
            values = self._scores.all()["value"].reindex(list(self._recent)).dropna()
            if len(values):
                objective = self._campaign.objective[0]
                best = self._recent[values.idxmax() if self._campaign.is_maximised(objective) else values.idxmin()]
                value = quantity(
                    values[best.id], "s" if objective in ("duration", "wall_time", *TIME_OBJECTIVES) else ""
                )
                point = describe({name: best.values[name] for name in self._campaign.parameters})
                self._best, self._recent = f"best {value} at {point}", {best.id: best}
            self._rank_at = began + 50 * (time.monotonic() - began)
        return self._best

    def show(self, done: int, failed: int, note: str = "") -> None:
        self.done, now = done, time.monotonic()
        if now - self._shown < self._every or not self._is_shown:
            return
        self._shown, total = now, max(self.total, done)
        note = ", ".join(filter(None, [f"{failed:,} failed", note, self._best_so_far()]))
        from tqdm import tqdm

        if not self._has_bar:
            left = tqdm.format_interval((now - self._began) * (total - done) / done) if done else "?"
            log.info(f"{done:,}/{total:,}, {left} left, {note}")
            return
        if self._bar is None:
            self._bar = tqdm(
                total=total,
                initial=done,
                leave=not sys.stderr.isatty(),
                dynamic_ncols=True,
                bar_format="{bar:10} {n}/{total}, {remaining} left{postfix}",
            )
        self._bar.total, self._bar.n = total, done
        self._bar.set_postfix_str(note)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.n = self.done
            self._bar.close()
            self._bar = None
