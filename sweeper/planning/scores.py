"""This module keeps the points' objectives while a run goes on, through the same table that `show` makes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from sweeper.analysis.ranking import objective
from sweeper.analysis.table.pivot import pivot
from sweeper.analysis.table.wide_table import Table
from sweeper.config.schema import Campaign
from sweeper.measure.setup import Setup
from sweeper.model import NO_PROFILER, Result, Status
from sweeper.profilers.timeline.first_calls import WARMUP_DURATION
from sweeper.store import results
from sweeper.store.frame_columns import with_frame_names, with_stored_names
from sweeper.store.runs import Run

# Past this many, results are turned into rows, which take less memory. The figure is a judgement.
_MAX_HELD_RESULTS = 10_000


@dataclass(frozen=True)
class _Standings:
    """The standings have an entry, by point_id, for each point that can win."""

    costs: pd.DataFrame  # a column for each objective, in which lower is better
    first_objective: pd.Series  # its value
    is_noisy: pd.Series  # some objective is not yet as precise as the campaign asks


class Scores:
    """This takes in a run's results, and works out the objectives only when they are asked for, since that is slow."""

    def __init__(self, run: Run, stored_rows: pd.DataFrame, setup: Setup, campaign: Campaign) -> None:
        """Begin with the stored rows that count."""
        assert run.goal
        self._run = run
        self._goal = run.goal
        self._stored_rows = stored_rows
        self._setup = setup
        self._precision = campaign.repeats.precision
        self._needed_metrics = {*campaign.objective_needs, *run.goal.objectives, "duration", WARMUP_DURATION}
        self._held_results: list[Result] = []  # these are not yet among the rows
        self._standings: _Standings | None = None
        self._changed_points: set[str] = set()  # these have had results since the standings were worked out

    def add(self, new_results: Sequence[Result]) -> None:
        for result in new_results:
            # A table of single calls is large, and no objective is worked out from it.
            self._held_results.append(replace(result, details={}) if "calls" in result.details else result)
            self._changed_points.add(result.point.id)
        if len(self._held_results) > _MAX_HELD_RESULTS:
            self._turn_results_into_rows()

    def costs(self, point_ids: Sequence[str]) -> NDArray[np.float64]:
        """Return a row for each point, and a column for each objective. Lower is better, and NaN cannot win."""
        return np.asarray(self._latest_standings().costs.reindex(point_ids), dtype=float)

    def first_objective(self, point_ids: Sequence[str]) -> pd.Series:
        """Return the value of the first objective, by point_id, for those of the points that can win."""
        return self._latest_standings().first_objective.reindex(point_ids).dropna()

    def can_win(self, point_id: str) -> bool:
        """Return whether a point has a sound value of every objective."""
        return point_id in self._latest_standings().costs.index

    def is_noisy(self, point_id: str) -> bool:
        """Return whether a point that can win is less precise than the campaign asks."""
        standings = self._standings
        # Other points' results do not change the answer, so the table is made only once in a round of repeats.
        if standings is None or point_id in self._changed_points:
            standings = self._latest_standings()
        return bool(standings.is_noisy.get(point_id))

    @cached_property
    def _rows(self) -> pa.Table:
        """Return the rows so far, which begin as the stored rows of this set-up's device and profilers."""
        rows = self._stored_rows
        setup = self._setup
        is_of_setup = rows["profiler"].isin([NO_PROFILER, *(pass_.profiler for pass_ in setup.passes)])
        if setup.device:
            is_of_setup &= (rows["device"] == setup.device) | rows["device"].isna()
        relevant = with_stored_names(self._relevant(rows[is_of_setup]), self._run.layout)
        return pa.Table.from_pandas(relevant, preserve_index=False).cast(self._run.layout.schema)

    def _relevant(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return the rows that bear on the objectives: those of their metrics, and those of failures."""
        return rows[rows["metric"].isin(self._needed_metrics) | (rows["status"] != Status.OK)]

    def _turn_results_into_rows(self) -> None:
        new_rows = results.as_table(self._held_results, self._run.run_id, self._run.layout)
        positions = self._relevant(new_rows.select(["metric", "status"]).to_pandas()).index.to_numpy()
        self._rows = pa.concat_tables([self._rows, new_rows.take(positions)]).combine_chunks()
        self._held_results = []

    def _latest_standings(self) -> _Standings:
        if self._standings is None or self._changed_points:
            self._turn_results_into_rows()
            rows = with_frame_names(self._rows, self._run.layout).to_pandas(strings_to_categorical=True)
            self._standings = self._standings_in(pivot(rows, list(self._run.layout.parameters), self._goal))
            self._changed_points.clear()
        return self._standings

    def _standings_in(self, table: Table) -> _Standings:
        by_objective = [
            self._estimates_of(table, name, maximize=maximize) for name, maximize in self._goal.objectives.items()
        ]
        # The join keeps the points that have every objective. Its columns are ("cost", 0), ("cost", 1) and so on.
        joined = pd.concat(by_objective, axis=1, keys=range(len(by_objective)), join="inner").swaplevel(axis=1)
        return _Standings(
            costs=joined["cost"],
            first_objective=joined["value"][0],
            is_noisy=joined["noisy"].any(axis=1),
        )

    def _estimates_of(self, table: Table, name: str, *, maximize: bool) -> pd.DataFrame:
        """Return one objective's `value`, its `cost` and whether it is `noisy`, by point_id."""
        measured = objective.of_points(objective.as_sole(table, name))
        point_id_by_row = table.frame.loc[measured["row"].unique(), "point_id"].astype(object).drop_duplicates()
        estimates = objective.estimates(table, measured)[point_id_by_row.index.to_numpy()]
        columns = {
            "value": estimates.value,
            "cost": -estimates.value if maximize else estimates.value,
            "noisy": ~estimates.is_precise(self._precision),
        }
        return pd.DataFrame(columns, index=point_id_by_row.to_numpy())
