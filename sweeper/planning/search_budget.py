"""This module counts the points that a search may measure. One that the static pass rules out costs nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from sweeper.config.schema import Campaign
from sweeper.planning.problems import parameters_of_problem
from sweeper.space.space import Indices


def indices_by_problem(campaign: Campaign) -> list[Indices]:
    """Return the indices in the space of each problem's points. A problem is one combination of the values of `per`."""
    space = campaign.space
    all_indices = np.arange(len(space))
    per = parameters_of_problem(campaign)
    if not per:
        return [all_indices]

    positions = space.positions(all_indices)
    value_codes = {}
    for name in per:
        codes, _ = pd.factorize(np.array(space.parameters[name], dtype=object))  # `points` may repeat a value
        value_codes[name] = codes[positions[name]]
    return list(pd.DataFrame(value_codes).groupby(list(value_codes), sort=False).indices.values())


def budget_of(campaign: Campaign, ruled_out: Sequence[int] = ()) -> int | None:
    """Return how many points a search has in the end, over all its problems, or None if the campaign is no search.

    `ruled_out` has the indices of those that it has chosen so far, and that the static pass has ruled out.
    """
    if not campaign.search:
        return None
    points = 0
    for indices in indices_by_problem(campaign):
        free_points = int(np.isin(ruled_out, indices).sum())
        points += min(campaign.search.budget + free_points, len(indices))
    return points


@dataclass
class Budget:
    """A budget counts the points that one problem may have, and those that it has had."""

    allowed: int
    ruled_out_ids: set[str]  # of any problem; it grows as the run goes on
    chosen_ids: set[str] = field(default_factory=set)

    @property
    def spent(self) -> int:
        return len(self.chosen_ids.difference(self.ruled_out_ids))

    @property
    def left(self) -> int:
        return max(0, self.allowed - self.spent)
