"""This module totals the page faults and other events of unified memory that a log tells of row by row."""

from collections import Counter

from sweeper.profilers.parsing.sums import CallSums
from sweeper.profilers.timeline.call_table import Subject
from sweeper.profilers.vocabulary import unified_memory


class EventCounts:
    """This adds up events until the end of a log, since `CallSums` would average them."""

    def __init__(self) -> None:
        self._totals: Counter[tuple[CallSums, Subject]] = Counter()

    def add(self, sums: CallSums, subject: Subject, events: int) -> None:
        """Count some events towards the total that these sums will get."""
        self._totals[sums, subject] += events

    def close(self) -> None:
        """Add each total to its sums."""
        for (sums, subject), events in self._totals.items():
            sums.add(subject, unified_memory.metric_of(subject.name), "", float(events))
        self._totals.clear()
