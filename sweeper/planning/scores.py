"""This module keeps the points' objectives while a run goes on, through the same table that `show` makes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sweeper.analysis.ranking import objective
from sweeper.analysis.table.pivot import pivot
from sweeper.analysis.table.race_repeats import is_final_repeat
from sweeper.analysis.table.wide_table import Table
from sweeper.config.schema import Campaign
from sweeper.frames import Mask, is_among, plain_value
from sweeper.measure.setup import Setup
from sweeper.model import NO_PROFILER, Result, RowKind, Status
from sweeper.passes import PassKind
from sweeper.profilers.timeline.first_calls import WARMUP_DURATION
from sweeper.records import keys
from sweeper.store import results
from sweeper.store.entries import is_launched
from sweeper.store.frame_columns import with_frame_names, with_stored_names
from sweeper.store.runs import Run

# Past this many, results are turned into rows, which take less memory. The figure is a judgement.
_MAX_HELD_RESULTS = 10_000


RecordProblem = tuple[str, ...]  # a record's values of those keys of `records` that `per` names


@dataclass(frozen=True)
class _Standings:
    """The standings have an entry for each point that can win or, where it has records, for each of them that can."""

    costs: NDArray[np.float64]  # a row for each entry and a column for each objective, in which lower is better
    first_objective: pd.DataFrame  # as `Scores.estimates` gives it
    is_noisy: pd.Series  # by point_id; some objective is not yet as precise as the campaign asks


def is_of_setup(rows: pd.DataFrame, setup: Setup) -> pd.Series:
    """Return which long rows are of a set-up's profilers, and of its device or else its architecture."""
    is_alike = rows["profiler"].isin([NO_PROFILER, *(pass_.profiler for pass_ in setup.passes)])
    if setup.device:
        is_alike &= (rows["device"] == setup.device) | rows["device"].isna()
    return is_alike & (is_launched(rows) | (rows["arch"] == setup.arch))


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

    def forget_launches(self, point_id: str) -> None:
        """Leave out all the results of a point so far."""
        self._forget(point_id, pc.scalar(True))

    def forget_launch(self, point_id: str, kind: PassKind, repeat: int) -> None:
        """Leave out one launch of a point, since another will take its place."""
        self._forget(point_id, (pc.field("pass_name") == kind.name) & (pc.field("repeat") == repeat))

    def _forget(self, point_id: str, is_chosen: pc.Expression) -> None:
        self._turn_results_into_rows()
        self._rows = self._rows.filter(~((pc.field("point_id") == point_id) & is_chosen))
        self._changed_points.add(point_id)

    def costs(self, point_ids: Sequence[str], record_problem: RecordProblem = ()) -> NDArray[np.float64]:
        """Return a row for each point, and a column for each objective. Lower is better, and NaN cannot win.

        A point with records has the costs of its best one in a problem.
        """
        best = self._best_entries(record_problem)
        return np.asarray(pd.DataFrame(self.costs_in(best), best.index).reindex(point_ids), dtype=float)

    def costs_in(self, estimates: pd.DataFrame) -> NDArray[np.float64]:
        """Return the costs of some rows of `estimates`, with a column for each objective."""
        return np.asarray(self._latest_standings().costs[estimates["entry"].to_numpy()])

    def record_problems(self) -> list[RecordProblem]:
        """Return the problems that records have shown so far. Unless `per` names a key, there is one, with none."""
        return list(dict.fromkeys(self.estimates()["record_problem"])) or [()]

    def first_objective(self, point_ids: Sequence[str]) -> pd.Series:
        """Return the value of the first objective, by point_id, for those of the points that can win."""
        return self._best_entries(record_problem=())["value"].reindex(point_ids).dropna()

    def _best_entries(self, record_problem: RecordProblem) -> pd.DataFrame:
        estimates = self.estimates()
        if record_problem:
            estimates = estimates[[problem == record_problem for problem in estimates["record_problem"]]]
        if estimates.index.is_unique:
            return estimates
        estimates = estimates.sort_values("cost", kind="stable")
        return estimates[~estimates.index.duplicated()]

    def estimates(self) -> pd.DataFrame:
        """Return the first objective of each point that can win, by point_id and in the order that settles ties.

        The columns are its `value`, its `cost`, the `variance` and `freedom` of that, its `repeats` and its `device`.
        A point has a row for each of its records, with that one's `record_problem`. `entry` numbers the rows.
        """
        return self._latest_standings().first_objective

    def device_of(self, point_id: str) -> str | None:
        """Return the device that a point was timed on, or None unless it can win."""
        return cast("str | None", plain_value(self._best_entries(record_problem=())["device"].get(point_id)))

    def can_win(self, point_id: str) -> bool:
        """Return whether a point has a sound value of every objective."""
        return point_id in self._latest_standings().is_noisy.index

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
        relevant = with_stored_names(self._relevant(rows[is_of_setup(rows, self._setup)]), self._run.layout)
        return pa.Table.from_pandas(relevant, preserve_index=False).cast(self._run.layout.schema)

    def _relevant(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return the rows that bear on the ranking: those of the objectives' metrics, and those of failures."""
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
            is_final = is_final_repeat(rows, self._goal)
            if is_final.any():
                rows = self._with_deciding_repeats(rows, is_final)
            self._standings = self._standings_in(self._table_of(rows))
            self._changed_points.clear()
        return self._standings

    def _table_of(self, rows: pd.DataFrame) -> Table:
        return pivot(rows, list(self._run.layout.parameters), self._goal)

    def _with_deciding_repeats(self, rows: pd.DataFrame, is_final: Mask) -> pd.DataFrame:
        """Return the rows without a race's final repeats, except where those have overturned the earlier ones."""
        table = self._table_of(rows)
        overturned = objective.identities_of(table)[table.kernels.point.isin(objective.overturned_points(table))]
        is_overturned = np.array(is_among(rows["point_id"], overturned["point_id"]))
        is_record = is_overturned & (rows["kind"] == RowKind.RECORD).to_numpy()
        overturned_records = set(zip(overturned["point_id"], overturned["record"], strict=True))
        is_overturned[is_record] = [
            shape == keys.NO_KEYS or (point_id, keys.identity(shape)) in overturned_records
            for point_id, shape in rows.loc[is_record, ["point_id", "shape"]].itertuples(index=False)
        ]
        return rows[~is_final | is_overturned].reset_index(drop=True)

    def _standings_in(self, table: Table) -> _Standings:
        by_objective = [
            self._estimates_of(table, name, maximize=maximize) for name, maximize in self._goal.objectives.items()
        ]
        # The join keeps the entries that have every objective. Its columns are ("cost", 0), ("cost", 1) and so on.
        joined = pd.concat(by_objective, axis=1, keys=range(len(by_objective)), join="inner").swaplevel(axis=1)
        first = by_objective[0].loc[joined.index]
        point_ids = pd.Index(first["point_id"].to_numpy(), dtype=object)
        return _Standings(
            costs=joined["cost"].to_numpy(dtype=float),
            first_objective=first.set_axis(point_ids).assign(entry=np.arange(len(first))),
            is_noisy=joined["noisy"].any(axis=1).set_axis(point_ids).groupby(level=0).any(),
        )

    def _estimates_of(self, table: Table, name: str, *, maximize: bool) -> pd.DataFrame:
        """Return the columns of `estimates` for one objective, and whether it is `noisy`, by the table's point."""
        measured = objective.of_points(objective.as_sole(table, name))
        identities = objective.identities_of(table)[table.frame.index.isin(measured["row"])]
        identities = identities.drop_duplicates(["point_id", "record"])
        rows = identities.index
        estimates = objective.estimates(table, measured)[rows.to_numpy()]
        per_keys = [table.parameters[key] for key in self._goal.per if key in table.record_keys]
        columns = {
            "point_id": identities["point_id"].to_numpy(),
            "record_problem": list(map(tuple, table.frame.loc[rows, per_keys].astype(str).to_numpy().tolist())),
            "value": estimates.value,
            "cost": -estimates.value if maximize else estimates.value,
            "variance": estimates.variance,
            "freedom": estimates.freedom,
            "repeats": measured["row"].value_counts()[rows].to_numpy(),
            "device": identities["device"].to_numpy(),
            "noisy": ~estimates.is_precise(self._precision),
        }
        return pd.DataFrame(columns, index=table.kernels.point[rows].to_numpy())
