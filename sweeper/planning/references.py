"""This module keeps what is known of the points whose answers `verify` compares the others' with."""

from pathlib import Path

import pandas as pd

from sweeper.frames import is_among
from sweeper.measure.answer_file import Reference
from sweeper.measure.worker import Work
from sweeper.model import Point, Status, Verdict
from sweeper.planning.invocation import Invocation
from sweeper.store import kept_answers
from sweeper.store.entries import ends_point, set_ids_in
from sweeper.text.display import describe


def failures_by_point(rows: pd.DataFrame) -> dict[str, Verdict]:
    """Return, by point_id, why each point of some rows or entries can give no answer, if it cannot.

    The sanitizer has no say in that. It sees only winners, so the answer would depend on who has led before.
    """
    failures = rows[ends_point(rows)].drop_duplicates("point_id")
    return {row.point_id: Verdict(Status(row.status), str(row.message)) for row in failures.itertuples()}


class References:
    """This knows where each reference's answer is kept, or why it has none."""

    def __init__(self, invocation: Invocation, stored_rows: pd.DataFrame) -> None:
        """Begin with the stored rows that count on this machine."""
        self._campaign = invocation.campaign
        # Each of these is by point_id. An answer comes with the sets that its launch depended on.
        self._answers: dict[str, tuple[Path, tuple[str, ...]]] = {}
        self._failures: dict[str, Verdict] = {}
        if not self._campaign.reference_values:
            return

        self._failures = failures_by_point(stored_rows)
        store = invocation.store
        answered = stored_rows[is_among(stored_rows["launch_id"], kept_answers.launch_ids(store))]
        for row in answered.drop_duplicates("point_id").itertuples():
            self._answers[row.point_id] = (store.references / row.launch_id, set_ids_in(row.revision))

    def of(self, point: Point) -> Reference:
        """Return what is known so far of a point that is a reference."""
        words = describe({name: point.values[name] for name in self._campaign.reference_values})
        answer, set_ids = self._answers.get(point.id, (None, ()))
        return Reference(point=words, answer=answer, set_ids=set_ids, failure=self._failures.get(point.id))

    def note(self, work: Work) -> None:
        """Take note of work that has been done for any point."""
        reference = work.terms.reference
        for result in work.results:
            if reference and reference.answer and reference.answer.name == result.launch_id:
                self._answers[work.point.id] = (reference.answer, reference.set_ids)
            if result.ends_point:
                self._failures[work.point.id] = result.verdict
