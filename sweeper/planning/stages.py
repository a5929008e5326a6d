"""This module puts the stages of a run in their fixed order. Each chooses its points by the results so far."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from sweeper.passes import STATIC
from sweeper.planning.final_rounds import FinalRounds
from sweeper.planning.ledger import Ledger
from sweeper.planning.one_round import OneRound
from sweeper.planning.pending_launches import PendingLaunches
from sweeper.planning.planner import Planner
from sweeper.planning.search import Search
from sweeper.planning.sweep import Sweep
from sweeper.store.completed_work import EMPTY_SLOT
from sweeper.store.record import PointRole


class Stages:
    """Iterating over this gives the planner of each stage, which must be done before the next is asked for.

    1. The static stage checks a changed geometry or `where` against the points that will launch nothing more.
    2. The reference stage gets the answers that `verify` needs. A search gets each as it comes to need it.
    3. The timing stage is a sweep or a search.
    4. The final stage settles who has won, in as many rounds as that takes.
    5. After a search, its finalists get the passes that were put off.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._static = OneRound(ledger, _points_for_static_stage(ledger), ledger.due_launches)
        self._timing = Search(ledger) if ledger.campaign.search else Sweep(ledger)
        self.search = self._timing if isinstance(self._timing, Search) else None

    def __iter__(self) -> Iterator[Planner]:
        ledger = self._ledger
        yield self._static
        if isinstance(self._timing, Sweep) and ledger.campaign.reference_values:
            due = ledger.resumed(self._timing.due_positions)
            yield self._reference_round(ledger.awaited_references(due, ledger.due_launches))
        yield self._timing
        rounds = FinalRounds(ledger, put_off=self.search.finalists_passes if self.search else ())
        if ledger.campaign.sanitize:
            yield self._counted(rounds.of_doubted_sanitizers())
        if ledger.campaign.needs_winners and ledger.assignment.run.kind.decides:  # an addition to a run has none
            yield from self._final_stage(rounds)
        if self.search:
            yield self._counted(OneRound(ledger, self.search.finalists(), ledger.due_launches))

    def _reference_round(self, references: Sequence[PendingLaunches]) -> OneRound:
        """Return a round in which some references give their answers. They need no counters for that."""
        ledger = self._ledger
        for reference in references:
            ledger.require_answer(reference)
        needless = [pass_.kind for pass_ in ledger.programs.setup.passes if not pass_.kind.is_essential]
        return OneRound(ledger, references, partial(ledger.due_launches, without=needless))

    def _final_stage(self, rounds: FinalRounds) -> Iterator[Planner]:
        search = self.search
        while True:
            next_round = rounds.of_cut_points() or rounds.of_race() or rounds.of_sanitizer()
            if not next_round and search and search.take_in_baselines(rounds.winners()):
                yield search
                continue
            next_round = next_round or rounds.of_final_repeats()
            if not next_round:
                return
            yield self._reference_round(next_round.awaited_references())
            yield self._counted(next_round)

    def _counted(self, one_round: OneRound) -> OneRound:
        self._ledger.progress.total += len(one_round)
        return one_round


def _points_for_static_stage(ledger: Ledger) -> list[PendingLaunches]:
    """Return the points that the timing stage will not check, but that a changed geometry or `where` may rule out."""
    stored = ledger.stored
    if not ledger.campaign.has_static_limits or STATIC not in stored.states:  # `explain --measure` has no such pass
        return []
    is_carried = ledger.assignment.has_role(PointRole.CARRIED)
    is_planned = ledger.assignment.has_role(PointRole.PLANNED)
    # A sweep passes over the points that have ended, and a search does not repeat the static pass for any stored point.
    # A reference has to be checked before any point relies on it.
    is_passed_over = stored.ended | bool(ledger.campaign.search or ledger.campaign.reference_values)
    is_settled = is_carried | (is_planned & is_passed_over)
    lacks_static = stored.states[STATIC][:, 0] == EMPTY_SLOT

    points = ledger.resumed(np.flatnonzero(is_settled & stored.begun & lacks_static))
    for pending in points:
        pending.drop_pass(STATIC)
    return [PendingLaunches(pending.point, pending.index, {STATIC: [0]}, is_stored=True) for pending in points]
