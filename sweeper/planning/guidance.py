"""For `search.from`: how the points of this space ranked in another store."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from sweeper.analysis.pivot import pivot, ranked_table
from sweeper.config.schema import Campaign
from sweeper.errors import SweeperError, under
from sweeper.model import TIME_OBJECTIVES, Value, identity
from sweeper.planning.goal import goal_of
from sweeper.space.surrogate import Points, Reals
from sweeper.store.current import open_current
from sweeper.store.folder import Store


def matched(axes: Mapping[str, tuple[Sequence[Value], Points]], earlier: pd.DataFrame, ranks: pd.Series) -> Reals:
    """For each point, the least rank of those that agree with it in every parameter that both have; else NaN.

    A parameter that has no value in common, such as a new problem size, is passed over.
    """
    ours, theirs = {}, {}
    for name, (values, at) in axes.items():
        codes = pd.factorize(np.array([identity(name, value) for value in values], dtype=object))
        known = codes[1].tolist()
        if (
            name in earlier
            and ((own := pd.Index(known).get_indexer([identity(name, v) for v in earlier[name].tolist()])) >= 0).any()
        ):
            ours[name], theirs[name] = codes[0][at], own
    if not ours:
        return np.full(len(next(iter(axes.values()))[1]) if axes else 1, np.nan)
    least = pd.DataFrame(theirs).assign(_rank=ranks.to_numpy()).groupby(list(theirs), as_index=False).min()
    return np.asarray(pd.DataFrame(ours).merge(least, how="left")["_rank"], dtype=float)


def earlier_ranks(campaign: Campaign) -> Reals | None:
    """From 0 for the best to 1 for the worst, or one that failed."""
    if not campaign.search or campaign.search.from_ is None:
        return None
    with under("search.from"):
        current = open_current(Store.open(campaign.root / campaign.search.from_))
        goal = goal_of(campaign)
        space = campaign.space
        rows = current.live_rows
        own = replace(current.goal, baseline={}, others={})
        if goal.objective in (*rows["metric"].unique(), *own.derived_metrics, *TIME_OBJECTIVES):
            own = replace(own, objective=goal.objective, maximize=goal.maximize)
        table = ranked_table(pivot(rows, list(current.store.layout.parameters), own, derived=current.derived))
        points = table.frame.loc[table.first_rows]
        rank = table.by_row(table.ranking.rank)[points.index]
        ranks = rank / rank.groupby(table.problem_by_row[points.index]).transform("max")
        if ranks.isna().all():
            raise SweeperError(f"{campaign.search.from_} has no point with a value of {own.objective}.")
        axes = {name: (space.parameters[name], at) for name, at in space.positions(np.arange(len(space))).items()}
        earlier = points[list(table.parameters.values())].set_axis(list(table.parameters), axis=1)
        found = matched(axes, earlier, ranks.fillna(1.0))
        if np.isnan(found).all():
            raise SweeperError(
                f"{campaign.search.from_} has none of this campaign's points. "
                f"Its parameters are {', '.join(table.parameters)}."
            )
    return found
