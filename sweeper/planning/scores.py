"""The points' objectives while a campaign runs. They come from the same table as `show`'s, over the rows so far."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from sweeper.analysis import objective
from sweeper.analysis.pivot import pivot
from sweeper.analysis.table import Table
from sweeper.config.schema import Campaign
from sweeper.measure.setup import Setup
from sweeper.model import NO_PROFILER, Result
from sweeper.profilers.timeline import WARMUP_DURATION
from sweeper.store import results
from sweeper.store.runs import Run

_HELD = 10_000  # results, after which they are turned into rows, which take less memory


class Scores:
    def __init__(self, run: Run, stored: pd.DataFrame, setup: Setup, campaign: Campaign) -> None:
        """`stored` are the rows that count."""
        assert run.goal
        self._run = run
        self._goal = run.goal
        self._needs = {*campaign.objective_needs, *run.goal.objectives, "duration", WARMUP_DURATION}
        self._stored, self._setup, self._precision = stored, setup, campaign.repeats.precision
        self._results: list[Result] = []
        self._known: pd.DataFrame | None = None
        self._changed: set[str] = set()

    @cached_property
    def _rows(self) -> pa.Table:
        rows, setup = self._stored, self._setup
        here = rows["profiler"].isin([NO_PROFILER, *(each.profiler for each in setup.passes)])
        here &= (rows["device"] == setup.device) | rows["device"].isna() | (not setup.device)
        relevant = self._relevant(rows[here])
        return pa.Table.from_pandas(relevant, preserve_index=False).cast(self._run.layout.schema)

    def _relevant(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows[rows["metric"].isin(self._needs) | (rows["status"] != "ok")]

    def add(self, new: Sequence[Result]) -> None:
        self._results += [replace(result, details={}) if "calls" in result.details else result for result in new]
        self._changed.update(result.point.id for result in new)
        if len(self._results) > _HELD:
            self._add_rows()

    def _add_rows(self) -> None:
        table = results.as_table(self._results, self._run.run_id, self._run.layout)
        wanted = self._relevant(table.select(["metric", "status"]).to_pandas()).index.to_numpy()
        self._rows, self._results = pa.concat_tables([self._rows, table.take(wanted)]).combine_chunks(), []

    def all(self) -> pd.DataFrame:
        """By point_id, for those that can win: each objective's cost, the first's `value`, and if it is `noisy`."""
        if self._known is None or self._changed:
            self._add_rows()
            rows = self._rows.to_pandas(strings_to_categorical=True)
            table = pivot(rows, list(self._run.layout.parameters), self._goal)
            self._known = self._of(table)
            self._changed.clear()
        return self._known

    def _of(self, table: Table) -> pd.DataFrame:
        parts = []
        for name, maximize in self._goal.objectives.items():
            values = objective.of_points(objective.as_sole(table, name))
            points = table.frame.loc[values["row"].unique(), "point_id"].astype(object).drop_duplicates()
            found = objective.estimates(table, values)[points.index.to_numpy()]
            columns = {"value": found.value, "cost": -found.value if maximize else found.value}
            parts.append(pd.DataFrame(columns | {"noisy": ~found.is_precise(self._precision)}, points.to_numpy()))
        known = pd.concat(parts, axis=1, keys=range(len(parts)), join="inner").swaplevel(axis=1)
        return known["cost"].assign(value=known["value"][0], noisy=known["noisy"].any(axis=1))

    def costs(self, point_ids: Sequence[str]) -> NDArray[np.float64]:
        """A row for each point, and a column for each objective. Lower is better, and NaN cannot win."""
        return np.asarray(self.all().drop(columns=["value", "noisy"]).reindex(point_ids), dtype=float)

    def is_noisy(self, point_id: str) -> bool:
        known = self.all() if self._known is None or point_id in self._changed else self._known
        return bool(known["noisy"].get(point_id))
