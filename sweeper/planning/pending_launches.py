"""This module records which launches one point has yet to get."""

from dataclasses import dataclass, field

from sweeper.passes import PassKind
from sweeper.specs.launch import PlannedPoint


@dataclass(slots=True, eq=False)
class PendingLaunches:
    """This holds what one point still needs. A pass that needs nothing more has no entry in either mapping."""

    point: PlannedPoint
    index: int  # in the space, or OUTSIDE
    missing_repeats: dict[PassKind, list[int]] = field(default_factory=dict)  # their numbers, in order
    missing_metrics: dict[PassKind, tuple[str, ...]] = field(default_factory=dict)  # for a pass that names metrics
    seconds: float = 0.0  # spent in its timed launches
    ended: bool = False  # it gets no further launches, whatever is missing
    is_warm: bool = False  # its warm-up launches have been made
    has_region: bool = False  # its function has been seen to mark one
    is_stored: bool = False  # it has some result from before this run
    reference: "PendingLaunches | None" = None  # the point that its answer is compared with, which may be itself

    @property
    def unfinished_passes(self) -> list[PassKind]:
        return [*self.missing_repeats, *self.missing_metrics]

    def drop_pass(self, kind: PassKind) -> None:
        """Note that the point needs nothing more of a pass."""
        self.missing_repeats.pop(kind, None)
        self.missing_metrics.pop(kind, None)

    def note_launch(self, kind: PassKind, repeat: int) -> None:
        """Note that a pass has had a launch. Only a timed pass may need another."""
        other_repeats = [number for number in self.missing_repeats.get(kind, ()) if number != repeat]
        if kind.is_timed and other_repeats:
            self.missing_repeats[kind] = other_repeats
        else:
            self.drop_pass(kind)
