"""This module chooses the launches that depend on who is winning: for `cutoff`, `repeats: race` and `sanitize`."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

from sweeper.analysis.ranking.race import contenders
from sweeper.analysis.ranking.statistics import Estimate
from sweeper.frames import is_among
from sweeper.measure.worker import Passes
from sweeper.model import Status
from sweeper.passes import PassKind
from sweeper.planning.ledger import Ledger
from sweeper.planning.one_round import OneRound
from sweeper.planning.pending_launches import PendingLaunches
from sweeper.store.entries import is_sanitized


class FinalRounds:
    """Each method returns the next round of one kind, which is empty once that is settled for today's leaders.

    A round may unseat a leader, so all of them are asked for again after each.
    """

    def __init__(self, ledger: Ledger, put_off: Collection[PassKind]) -> None:
        """`put_off` are the passes that a point needs only if it is among a search's finalists."""
        self._ledger = ledger
        self._repeats = ledger.campaign.repeats
        self._put_off = put_off
        self._revived: list[PendingLaunches] = []
        self._raced_ids: set[str] = set()  # of the points that have contended in some round

    def winners(self) -> list[PendingLaunches]:
        return self._ledger.contestants(self._ledger.contest.winner_ids())

    def of_cut_points(self) -> OneRound:
        """Measure the points that were cut off by the time of a leader which has since lost its place."""
        ledger = self._ledger
        cutoffs = ledger.cutoffs
        cutoffs.rank_again()
        for pending in ledger.contestants(list(filter(ledger.contest.has, cutoffs.cut))):
            if cutoffs.was_cut_too_early(pending.point):
                launch = cutoffs.cut.pop(pending.point.id)
                ledger.launch_again(pending, launch.kind, launch.repeat)
                self._revived.append(pending)
        self._revived = list(dict.fromkeys(self._revived))
        return self._round(self._revived, partial(ledger.due_launches, without=self._put_off))

    def of_race(self) -> OneRound:
        """Repeat the points that could still be the best."""
        ledger = self._ledger
        point_ids = []
        if self._repeats.is_race:
            for rivals in ledger.contest.standings().values():
                costs = Estimate(*(rivals[column].to_numpy() for column in ("cost", "variance", "freedom")))
                contends = contenders(costs, rivals["repeats"].to_numpy(), self._repeats.precision, self._repeats.max)
                contender_ids = rivals.index[contends].tolist()
                point_ids += contender_ids
                if ledger.campaign.service:
                    point_ids += self._raced_ahead(rivals.index.tolist(), contender_ids)
        numbers = range(self._repeats.max)
        point_ids = list(dict.fromkeys(point_ids))  # a point with records may contend in several problems
        return self._round(ledger.contestants(point_ids), partial(ledger.further_repeat, numbers=numbers))

    def _raced_ahead(self, ranked_ids: list[str], contender_ids: list[str]) -> list[str]:
        """Return the points to repeat before their service makes way for a contender's, lest they contend again later.

        Those are the points of a problem that rank no lower than one which has contended.
        """
        holders = self._ledger.service_holders
        self._raced_ids.update(contender_ids)
        if all(holders.is_held(pending.point.spec.service) for pending in self._ledger.contestants(contender_ids)):
            return []
        last_rank = max(rank for rank, point_id in enumerate(ranked_ids) if point_id in self._raced_ids)
        close_ids = [point_id for point_id in ranked_ids[: last_rank + 1] if point_id not in contender_ids]
        close = self._ledger.contestants(close_ids)
        return [pending.point.id for pending in close if holders.is_worth_keeping(pending.point.spec.service)]

    def of_sanitizer(self) -> OneRound:
        """Take the winners through the sanitizer's tools."""
        winners = self.winners() if self._ledger.campaign.sanitize else []
        return OneRound(self._ledger, winners, self._ledger.sanitizer_launches)

    def of_doubted_sanitizers(self) -> OneRound:
        """Run the sanitizer again where `retry` or a confirmation doubts its verdict, whoever leads now."""
        ledger = self._ledger
        current = ledger.assignment.current
        entries = current.stored.entries
        is_doubted = is_among(entries["launch_id"], ledger.assignment.run.confirms)
        if ledger.campaign.retry:
            is_doubted |= is_among(entries["launch_id"], current.live_entries["launch_id"])
        failures = entries[is_doubted & is_sanitized(entries) & (entries["status"] != Status.OK)]
        point_ids = list(filter(ledger.contest.has, failures["point_id"].unique()))
        return OneRound(ledger, ledger.contestants(point_ids), ledger.sanitizer_launches)

    def of_final_repeats(self) -> OneRound:
        """Time the winners of a race by repeats that have no say in who wins."""
        winners = self.winners() if self._repeats.is_race else []
        numbers = range(self._repeats.max, self._repeats.most)
        return self._round(winners, partial(self._ledger.further_repeat, numbers=numbers))

    def _round(self, points: Sequence[PendingLaunches], launches_of: Callable[[PendingLaunches], Passes]) -> OneRound:
        """Return one of many rounds. While a running service has any points in them, the other services wait."""
        if self._ledger.campaign.service:
            points = self._ledger.service_holders.nearest(list(filter(launches_of, points)))
        return OneRound(self._ledger, points, launches_of)
