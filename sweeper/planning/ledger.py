"""The ledger keeps what each point of a run still needs, for all the planners of its stages."""

import logging
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from sweeper.frames import is_among
from sweeper.measure.programs import Programs
from sweeper.measure.terms import Terms
from sweeper.measure.worker import Passes, Work
from sweeper.model import Pass, Status
from sweeper.passes import PassKind
from sweeper.planning.contest import Contest
from sweeper.planning.cutoffs import Cutoffs
from sweeper.planning.invocation import Invocation
from sweeper.planning.pending_launches import PendingLaunches
from sweeper.planning.planner import Assignment
from sweeper.planning.points import Plan
from sweeper.planning.progress import Progress
from sweeper.planning.references import References
from sweeper.planning.scores import Scores, is_of_setup
from sweeper.planning.service_holders import ServiceHolders
from sweeper.space.space import Indices
from sweeper.store.completed_work import EMPTY_SLOT, StoredWork, seconds_spent, without_failures
from sweeper.store.entries import is_ruled_out
from sweeper.store.runs import PassSet

log = logging.getLogger("sweeper")


class Ledger:
    """The ledger knows what each point of a run has and what it still needs, and it sees every result."""

    def __init__(self, invocation: Invocation, programs: Programs, assignment: Assignment) -> None:
        self.invocation = invocation
        self.campaign = invocation.campaign
        self.assignment = assignment
        self.plan = assignment.plan
        self.programs = programs
        self.skipped = _skipped_passes(programs)
        self._runnable_passes = [pass_ for pass_ in programs.setup.passes if pass_.kind not in self.skipped]
        self.has_results = False  # of this run's own
        self._changed_files: set[Path] = set()  # that the user has been warned of

        setup = programs.setup
        run = assignment.run
        rows = assignment.current.live_rows
        if self.campaign.retry:
            rows = without_failures(rows, run)
        self._rows = rows
        self.stored = self._stored_work(self.plan)
        self.scores = Scores(run, rows, setup, self.campaign)
        self.progress = Progress(self.campaign, self.scores)

        rows_here = rows[is_of_setup(rows, setup)]
        self.ruled_out_ids: set[str] = set(rows_here.loc[is_ruled_out(rows_here), "point_id"])  # by the static pass
        self.contest = Contest(invocation, assignment, self.scores)
        self.cutoffs = Cutoffs(invocation, run, rows_here, self.contest)
        self.service_holders = ServiceHolders(len(setup.workers))
        self._references = References(invocation, rows_here)
        # In a plain sweep, which may have millions of points, none depends on another. Only where some do are the
        # points remembered, by point_id, for later stages, and does their work have terms.
        self._known: dict[str, PendingLaunches] = {}
        self._relates_points = bool(
            self.campaign.has_final_stage or self.campaign.reference_values or self.campaign.search
        )

        repeats = self.campaign.repeats
        self.has_adaptive_repeats = repeats.max > repeats.min and not repeats.is_race
        self._stored_seconds: dict[str, float] = {}  # by point_id
        if self.has_adaptive_repeats:
            self._stored_seconds = seconds_spent(invocation.store, rows, setup.device, setup.passes)

    # ---- What a point needs ----

    def _stored_work(self, plan: Plan) -> StoredWork:
        setup = self.programs.setup
        return StoredWork.of(self._rows, plan.ids, self.assignment.run, PassSet(setup.device, setup.passes))

    def resumed(self, positions: Indices) -> list[PendingLaunches]:
        """Return what the points at these positions in the plan still need, given what is stored of them."""
        return self._pending(self.plan.take(positions), self.stored.take(positions))

    def pending_of(self, plan: Plan) -> list[PendingLaunches]:
        """Return what some points still need, whether they are in the run's plan or not."""
        return self._pending(plan, self._stored_work(plan))

    def contestants(self, point_ids: Sequence[str]) -> list[PendingLaunches]:
        """Return what some points of the contest still need."""
        unknown_ids = [point_id for point_id in point_ids if point_id not in self._known]
        if unknown_ids:
            self.resumed(np.flatnonzero(is_among(self.plan.id_column, unknown_ids)))
        return [self._known[point_id] for point_id in point_ids]

    def _pending(self, plan: Plan, stored: StoredWork) -> list[PendingLaunches]:
        batch = self._as_stored(plan, stored)
        if not self._relates_points:
            return batch
        batch = [self._known.setdefault(pending.point.id, pending) for pending in batch]
        if self.campaign.reference_values and not all(pending.reference for pending in batch):
            references = self.invocation.references_of(plan)
            position_by_id = {id_: position for position, id_ in enumerate(references.ids) if id_ not in self._known}
            if position_by_id:
                self.pending_of(references.take(np.array(list(position_by_id.values()))))
            for pending, reference_id in zip(batch, references.ids, strict=True):
                pending.reference = self._known[reference_id]
        return batch

    def _as_stored(self, plan: Plan, stored: StoredWork) -> list[PendingLaunches]:
        facts = zip(
            self.invocation.points(plan),
            plan.indices.tolist(),
            stored.ended.tolist(),
            stored.begun.tolist(),
            strict=True,
        )
        batch = [
            PendingLaunches(point, index, seconds=self._stored_seconds.get(point.id, 0.0), ended=ended, is_stored=begun)
            for point, index, ended, begun in facts
        ]
        for pass_ in self.programs.setup.passes:
            # The stored states have a column for each of the pass's metrics or, if it names none, for each repeat.
            absent_by_point = (stored.states[pass_.kind] == EMPTY_SLOT).tolist()
            for pending, absent in zip(batch, absent_by_point, strict=True):
                if not any(absent):
                    continue
                if pass_.metrics:
                    pending.missing_metrics[pass_.kind] = tuple(compress(pass_.metrics, absent))
                else:
                    pending.missing_repeats[pass_.kind] = list(compress(range(pass_.repeats), absent))
        return batch

    def launch_again(self, pending: PendingLaunches, kind: PassKind, repeat: int) -> None:
        """Have a new launch take the place of one that a point has."""
        pending.missing_repeats[kind] = sorted({repeat, *pending.missing_repeats.get(kind, ())})
        pending.ended = False
        self.scores.forget_launch(pending.point.id, kind, repeat)

    # ---- Its reference ----

    def awaited_references(
        self, points: Iterable[PendingLaunches], launches_of: Callable[[PendingLaunches], Passes]
    ) -> list[PendingLaunches]:
        """Return the references that have yet to give the answers which some points' next launches need."""
        awaited = []
        for pending in points:
            reference = pending.reference
            if not reference or reference is pending or reference.ended:
                continue
            if not self._references.of(reference.point).is_settled and _are_timed(launches_of(pending)):
                awaited.append(reference)
        return list(dict.fromkeys(awaited))

    def require_answer(self, reference: PendingLaunches) -> None:
        """Make sure that a reference's next work gives its answer. The store may have its launches, but not that."""
        first_pass = next(pass_ for pass_ in self.programs.setup.passes if pass_.kind.is_timed)
        if 0 not in reference.missing_repeats.get(first_pass.kind, ()):
            self.launch_again(reference, first_pass.kind, repeat=0)

    # ---- Its next work ----

    def due_launches(self, pending: PendingLaunches, without: Collection[PassKind] = ()) -> Passes:
        """Return the launches that a point needs next, whatever its rank: at most one for each pass."""
        launches = []
        for pass_ in self._open_passes(pending):
            kind = pass_.kind
            if kind in without or kind.sanitizes:
                continue
            if kind in pending.missing_metrics:  # one launch collects them all
                launches.append((replace(pass_, metrics=pending.missing_metrics[kind]), 0))
            elif kind in pending.missing_repeats:
                repeat = pending.missing_repeats[kind][0]
                if repeat < self.campaign.repeats.min or self._needs_more_repeats(pending):
                    launches.append((pass_, repeat))
        return launches

    def further_repeat(self, pending: PendingLaunches, numbers: range) -> Passes:
        """Return a launch of each timed pass in which a point lacks a repeat with one of these numbers."""
        launches = []
        for pass_ in self._open_passes(pending):
            missing = [repeat for repeat in pending.missing_repeats.get(pass_.kind, ()) if repeat in numbers]
            if pass_.kind.is_timed and missing:
                launches.append((pass_, missing[0]))
        return launches

    def sanitizer_launches(self, pending: PendingLaunches) -> Passes:
        """Return a launch under each tool of the sanitizer that a point has not been through."""
        passes = self._open_passes(pending)
        return [(pass_, 0) for pass_ in passes if pass_.kind.sanitizes and pass_.kind in pending.missing_repeats]

    def _open_passes(self, pending: PendingLaunches) -> Sequence[Pass]:
        if pending.ended or pending.point.id in self.ruled_out_ids:
            return ()
        return self._runnable_passes

    def next_work(self, pending: PendingLaunches, without: Collection[PassKind] = ()) -> Work | None:
        """Return the work of a point's due launches, or None if it needs no more."""
        return self.work_of(pending, self.due_launches(pending, without))

    def work_of(self, pending: PendingLaunches, launches: Passes) -> Work | None:
        """Return some launches of a point with their terms, or None if there are none or they cannot be verified."""
        if not launches:
            return None
        work = Work(pending.point, launches, is_warm=pending.is_warm, has_region=pending.has_region)
        if not self._relates_points:
            return work

        reference = None
        if pending.reference and _are_timed(launches):
            reference = self._references.of(pending.reference.point)
            if pending.reference is not pending and not reference.is_settled:  # a file that it needs has changed
                return None
        is_sanitized = any(pass_.kind.sanitizes for pass_, _ in launches)
        work.terms = Terms(
            reference=reference,
            cutoff_seconds=self._cutoff_seconds(pending, launches),
            device=self.scores.device_of(pending.point.id) if is_sanitized else None,
        )
        return work

    def renew_cutoffs(self, work: Work) -> None:
        """Give work that has waited in a queue the limits that follow from the results since."""
        if self.campaign.cutoff:
            limits = self._cutoff_seconds(self._known[work.point.id], work.passes)
            work.terms = replace(work.terms, cutoff_seconds=limits)

    def _cutoff_seconds(self, pending: PendingLaunches, launches: Passes) -> dict[PassKind, float]:
        return {} if pending.reference is pending else self.cutoffs.limits(pending.point, launches)

    def most_at_once(self, points: int) -> int:
        """Return how many of some points may share a process. `cutoff` needs the first results soon."""
        return min(points, max(1, self.progress.done)) if self.campaign.cutoff else points

    def _needs_more_repeats(self, pending: PendingLaunches) -> bool:
        """Return whether a point that has its least number of repeats is still noisy, and has time left for more."""
        if not self.has_adaptive_repeats:
            return False
        return pending.seconds < self.campaign.repeats.seconds and self.scores.is_noisy(pending.point.id)

    # ---- Results ----

    def record(self, pending: PendingLaunches, work: Work) -> None:
        """Take note of work that has been done for a point."""
        for pass_, repeat in work.passes:
            pending.note_launch(pass_.kind, repeat)
        pending.is_warm = work.is_warm
        pending.seconds += work.seconds
        pending.has_region = work.has_region
        pending.ended = not work.goes_on

        if self.campaign.service:
            self.service_holders.note(work)
        if work.results:
            self.has_results = True
        if not work.changed_file:
            self._take_in_results(pending, work)
        self.progress.finished(work)
        if work.changed_file:
            self._warn_once_of_change(work.changed_file)

    def _take_in_results(self, pending: PendingLaunches, work: Work) -> None:
        point_id = pending.point.id
        if any(not result.pass_.kind.launches and result.verdict.status == Status.INVALID for result in work.results):
            self.ruled_out_ids.add(point_id)
            if pending.is_stored:
                self.scores.forget_launches(point_id)
        self.scores.add(work.results)
        if self._relates_points:
            self.cutoffs.note(work)
            self._references.note(work)

    def _warn_once_of_change(self, file: Path) -> None:
        if file in self._changed_files:
            return
        self._changed_files.add(file)
        name = self.programs.setup.secrets.hide(self.invocation.specs.sources.shown(file))
        log.warning(
            f"{name} has changed since this run began, so the points that need it stay pending. "
            "Running again measures the new version; put it back to finish the old one. "
            "If the results do not depend on that file, list it under ignore and not under inputs."
        )


def _are_timed(launches: Passes) -> bool:
    """Return whether any of some launches is timed, and so verified."""
    return any(pass_.kind.is_timed for pass_, _ in launches)


def _skipped_passes(programs: Programs) -> set[PassKind]:
    """Return the passes that are blocked, and the static pass if it can give nothing and is not the only one."""
    passes = programs.setup.passes
    skipped = set(programs.setup.blocked)
    if len(passes) > 1 and not programs.may_have_static:
        skipped |= {pass_.kind for pass_ in passes if not pass_.kind.launches}
    return skipped
