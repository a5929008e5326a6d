"""This module serves the key `search.from`. It looks up how the points of a space ranked in another store."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from sweeper.analysis.table.pivot import pivot, ranked_table
from sweeper.config.schema import Campaign
from sweeper.errors import SweeperError, under
from sweeper.hashing import identity
from sweeper.model import TIME_OBJECTIVES, Goal, Value
from sweeper.planning.goal import goal_of
from sweeper.space.space import Space
from sweeper.space.surrogate import Points, Reals
from sweeper.store.counted_rows import Current, open_current
from sweeper.store.folder import Store
from sweeper.store.frame_columns import parameter_column

Axis = tuple[Sequence[Value], Points]  # a parameter's values, and for each point the position of its own among them

_WORST_RANK = 1.0


def axes_of(space: Space) -> dict[str, Axis]:
    """Return the axis of each parameter, for all points of a space."""
    positions_by_name = space.positions(np.arange(len(space)))
    return {name: (space.parameters[name], positions) for name, positions in positions_by_name.items()}


def earlier_ranks(campaign: Campaign) -> Reals | None:
    """Return each point's rank in the store that `search.from` names, or None if the campaign names none.

    Ranks go from near 0 for the best to 1 for the worst, or one that failed. A point that the store lacks has NaN.
    """
    if not campaign.search or campaign.search.from_ is None:
        return None
    with under("search.from"):
        return _ranks_in(campaign.search.from_, campaign)


def _ranks_in(store_name: str, campaign: Campaign) -> Reals:
    current = open_current(Store.open(campaign.root / store_name))
    goal = _goal_to_rank_by(current, goal_of(campaign))
    parameters = list(current.store.layout.parameters)
    table = ranked_table(pivot(current.live_rows, parameters, goal, derived=current.derived))

    points = table.frame.loc[table.first_rows]
    places = table.by_row(table.ranking.rank)[points.index]
    last_place_of_problem = places.groupby(table.problem_by_row[points.index]).transform("max")
    stored_ranks = places / last_place_of_problem
    if stored_ranks.isna().all():
        raise SweeperError(f"{store_name} has no point with a value of {goal.objective}.")

    stored_points = points[list(table.parameters.values())].set_axis(list(table.parameters), axis=1)
    ranks = ranks_of_matching_points(axes_of(campaign.space), stored_points, stored_ranks.fillna(_WORST_RANK))
    if np.isnan(ranks).all():
        raise SweeperError(
            f"{store_name} has none of this campaign's points. Its parameters are {', '.join(table.parameters)}."
        )
    return ranks


def _goal_to_rank_by(current: Current, todays_goal: Goal) -> Goal:
    """Return a store's goal with one objective: today's first if the store has measured that, and else its own."""
    goal = replace(current.goal, baseline={}, others={})
    measured = (*current.live_rows["metric"].unique(), *goal.derived_metrics, *TIME_OBJECTIVES)
    if todays_goal.objective in measured:
        return replace(goal, objective=todays_goal.objective, maximize=todays_goal.maximize)
    return goal


def ranks_of_matching_points(axes: Mapping[str, Axis], earlier: pd.DataFrame, ranks: pd.Series) -> Reals:
    """Return, for each point of the axes, the best rank among the earlier points that agree with it, or else NaN.

    Two points agree if they do in every parameter that both have. A parameter with no value in common, such as a new
    problem size, is passed over.
    """
    todays_codes = {}
    earlier_codes = {}
    for name, (values, positions) in axes.items():
        if name not in earlier:
            continue
        # `identity` is the same for 2 and 2.0. An earlier value that is not on the axis gets the code -1.
        value_codes, identities = pd.factorize(np.array([identity(name, value) for value in values], dtype=object))
        codes = pd.Index(identities.tolist()).get_indexer([identity(name, value) for value in earlier[name].tolist()])
        if (codes >= 0).any():
            todays_codes[parameter_column(name)] = value_codes[positions]
            earlier_codes[parameter_column(name)] = codes
    if not todays_codes:
        return np.full(_count_points(axes), np.nan)

    earlier_points = pd.DataFrame(earlier_codes).assign(rank=ranks.to_numpy())
    best_ranks = earlier_points.groupby(list(earlier_codes), as_index=False).min()
    return np.asarray(pd.DataFrame(todays_codes).merge(best_ranks, how="left")["rank"], dtype=float)


def _count_points(axes: Mapping[str, Axis]) -> int:
    if not axes:  # a space with no parameters has one point
        return 1
    _, positions = next(iter(axes.values()))
    return len(positions)
