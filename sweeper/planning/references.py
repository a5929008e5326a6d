"""This module keeps what is known of the points whose answers `verify` compares the others' with."""

import pandas as pd

from sweeper.frames import holds_for, is_among
from sweeper.measure.answer_file import Reference
from sweeper.measure.worker import Work
from sweeper.model import Point, Status
from sweeper.passes import KINDS
from sweeper.planning.invocation import Invocation
from sweeper.store import kept_answers
from sweeper.text.display import describe


class References:
    """This knows where each reference's answer is kept, or why it has none."""

    def __init__(self, invocation: Invocation, stored_rows: pd.DataFrame) -> None:
        """Begin with the stored rows that count on this machine."""
        self._campaign = invocation.campaign
        self._answered: dict[str, Reference] = {}  # this and the next are by point_id
        self._failures: dict[str, str] = {}
        if not self._campaign.reference_values:
            return

        is_essential = holds_for(stored_rows["pass_name"], lambda name: KINDS[name].is_essential)
        failures = stored_rows[is_essential & (stored_rows["status"] != Status.OK)].drop_duplicates("point_id")
        for row in failures.itertuples():
            self._failures[row.point_id] = str(row.message)

        store = invocation.store
        answered = stored_rows[is_among(stored_rows["launch_id"], kept_answers.launch_ids(store))]
        for row in answered.drop_duplicates("point_id").itertuples():
            _key, *set_ids = row.revision.split(".")
            self._answered[row.point_id] = Reference("", store.references / row.launch_id, tuple(set_ids))

    def of(self, point: Point) -> Reference:
        """Return what is known so far of a point that is a reference."""
        names = [name for name in self._campaign.parameters if name in self._campaign.reference_values]
        known = self._answered.get(point.id, Reference(""))
        words = describe({name: point.values[name] for name in names})
        return Reference(words, known.answer, known.set_ids, failure=self._failures.get(point.id))

    def note(self, work: Work) -> None:
        """Take note of work that has been done for any point."""
        reference = work.terms.reference
        own_launch_ids = {result.launch_id for result in work.results}
        if reference and reference.answer and reference.answer.name in own_launch_ids:
            self._answered[work.point.id] = reference
        for result in work.results:
            if result.ends_point and result.pass_.kind.is_essential:
                self._failures[work.point.id] = str(result.verdict.message)
