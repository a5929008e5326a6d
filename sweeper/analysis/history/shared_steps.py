"""This module gathers the steps that several series take together, so that each can be told once."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from sweeper.analysis.history.courses import Change
from sweeper.analysis.history.series import History

_CROWD_RATIO = 2  # a step joins one in the next or the last run if over this many times as many series take that


class Moment(NamedTuple):
    """Steps are shared if they are on the same occasion, and go the same way."""

    occasion: int
    is_up: bool


@dataclass(frozen=True)
class Step:
    """A step is a change in the level of one series."""

    row_before: int
    row_after: int
    change: Change
    nearby_occasions: tuple[int, ...]  # of the runs before, at and after it


def steps_of(history: History, position: int) -> list[Step]:
    """Return the steps of the series at a position."""
    return [_step_of(history, position, change) for change in history.courses[position].steps]


def last_move_of(history: History, position: int) -> Step:
    """Return the change between the last two runs of the series at a position, as if that were a step."""
    values = history.values[history.series[position]]
    last = len(values) - 1
    change = Change(last_before=last - 1, first_after=last, old_level=values[last - 1], new_level=values[last])
    return _step_of(history, position, change)


def _step_of(history: History, position: int, change: Change) -> Step:
    rows = history.series[position]
    return Step(
        row_before=rows[change.last_before],
        row_after=rows[change.first_after],
        change=change,
        nearby_occasions=tuple(history.occasion[rows[change.last_before : change.first_after + 2]]),
    )


def shared_steps(history: History) -> dict[Moment, list[Step]]:
    """Return the steps of all series, by the moment at which they are taken."""
    by_moment: dict[Moment, list[Step]] = defaultdict(list)
    for position in range(len(history.series)):
        for step in steps_of(history, position):
            by_moment[Moment(history.occasion[step.row_after], step.change.is_up)].append(step)

    def crowd_at(moment: Moment) -> int:
        return len(by_moment.get(moment, ()))

    # Noise may put a series' own step a run to either side, so a straggler joins a much larger crowd nearby.
    for moment in sorted(by_moment, key=crowd_at):
        for step in list(by_moment[moment]):
            busiest = max((Moment(occasion, step.change.is_up) for occasion in step.nearby_occasions), key=crowd_at)
            if crowd_at(busiest) > _CROWD_RATIO * crowd_at(moment):
                by_moment[moment].remove(step)
                by_moment[busiest].append(step)
    return {moment: steps for moment, steps in by_moment.items() if steps}
