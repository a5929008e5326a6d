"""This module builds the history of one metric from stores, through the same table and estimator as `show`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from sweeper.analysis.comparing.todays_captures import VISIT_COLUMN, captures_behind, recaptured
from sweeper.analysis.comparing.todays_records import with_todays_records
from sweeper.analysis.flags import row_flags
from sweeper.analysis.history import clocks, gate, grouping, steps
from sweeper.analysis.history.borrowed_launches import borrowed_launch_ids
from sweeper.analysis.history.checks import TOO_FEW_RUNS, Check, better_of, check_latest
from sweeper.analysis.history.confirmations import NO_VISIT, roles_of_rows, with_confirmations
from sweeper.analysis.history.courses import Course, course_of
from sweeper.analysis.history.runs import occasions, runs_in
from sweeper.analysis.history.visits import Visits, stored_in, visits_in, warm_ups
from sweeper.analysis.ranking import objective
from sweeper.analysis.ranking.directions import higher_is_better, require_direction
from sweeper.analysis.ranking.statistics import DEFAULT_THRESHOLD, ChangeVerdict, Reals
from sweeper.analysis.table.caveats import differences_in_words
from sweeper.analysis.table.headings import without_prefix
from sweeper.analysis.table.pivot import pivot
from sweeper.analysis.table.record_points import NO_RECORD
from sweeper.analysis.table.selection import select
from sweeper.analysis.table.wide_table import Table
from sweeper.errors import SweeperError, did_you_mean
from sweeper.frames import Mask
from sweeper.model import TIME_OBJECTIVES, TIME_PER_CALL, TOTAL_TIME, Goal, Status
from sweeper.profilers.timeline.first_calls import WARMUP_DURATION
from sweeper.profilers.vocabulary.metric_names import BENCH_EVENT_TIME
from sweeper.space.expression import Expression
from sweeper.store.counted_rows import Current, joined, open_current
from sweeper.store.entries import ENTRY_COLUMNS, Stored, is_launched
from sweeper.store.folder import Store
from sweeper.store.gathered_parts import is_awaited
from sweeper.store.host_devices import is_cpu
from sweeper.store.labelled_runs import campaigns_labelled, under_label
from sweeper.store.layout import Layout
from sweeper.store.runs import RunKind

_CALLS_VARY = (
    "The number of calls differs between runs, and these are their totals. If the program loops for a fixed time, add "
    f"--metric {TIME_PER_CALL}; if it splits its work, add --metric {TOTAL_TIME}. Either can be the "
    "campaign's objective."
)
_TOO_FEW_WITH_ITS_CLOCK = Check(
    ChangeVerdict.UNDECIDED, reason="it has fewer than two earlier runs that were timed alike"
)


@dataclass
class History:
    """A history tells how one metric went from run to run, in a series for each point and kernel.

    Its table has a row for each kernel of each visit, and a series is a list of those rows.
    """

    stores: Sequence[Store]
    table: Table
    runs: pd.DataFrame  # the facts of each run, by run_id and oldest first
    series: list[np.ndarray]  # the rows of each, oldest first
    metric: str
    in_total: bool  # the values are of all a kernel's calls together
    direction: bool | None  # whether higher is better, if that is known
    threshold: float  # a fraction; a smaller change is never told
    notes: list[str]

    # These have a value for each row.
    values: Reals
    run_positions: np.ndarray  # the position of its run in `runs`
    occasion: np.ndarray  # shared by the shards and machines of one sweep
    is_latest: Mask  # it is of the latest run
    registers: Reals
    clock: np.ndarray  # in words, or empty text where there is no choice of one
    times_per_call: Reals  # it is NaN unless the calls of some series vary
    confirming_rows: np.ndarray  # the row of the same kernel in its visit's confirmation, or -1

    chosen_rows: pd.DataFrame  # what `_row_facts` says of every row of the points that the user chose
    series_rows: pd.DataFrame  # those of them that are in a series
    series_whose_calls_vary: list[int]  # their positions, if `duration` is left open
    recovered: list[int]  # a row for each point that failed in the latest run, and worked in its confirmation

    visits: Visits
    warm_ups: list[dict[str, int]]  # by visit
    revisions: list[str]  # by visit

    latest: Current
    table_of_latest: Callable[[], Table]  # makes the table of only the latest run's visits
    required_label: str | None  # that the latest run must have

    @property
    def unit(self) -> str:
        return self.table.units[self.metric]

    @cached_property
    def _settled_values(self) -> Reals:
        """Return the better measurement of each row, so that spikes which confirmations have refuted make no step."""
        return better_of(self.values, self.measured_again(self.values), maximize=bool(self.direction))

    @cached_property
    def fits(self) -> list[steps.Fit]:
        """Return the levels and the steps of each series."""
        return steps.fit([self._settled_values[rows] for rows in self.series], self.threshold)

    @cached_property
    def courses(self) -> list[Course]:
        """Return the steps and the drifts of each series."""
        fits = zip(self.series, self.fits, strict=True)
        return [course_of(self._settled_values[rows], fit, self.threshold) for rows, fit in fits]

    def require_direction(self) -> None:
        """Ask the user which way is better, if that is not known. No verdict may be given without it."""
        require_direction(self.metric, self.direction)

    def measured_again(self, values: Reals) -> Reals:
        """Return, for each row, what its confirmation has among some values by row.

        It is NaN if there is none, or if that has another clock and so can refute nothing.
        """
        is_comparable = (self.confirming_rows >= 0) & (self.clock[self.confirming_rows] == self.clock)
        return np.where(is_comparable, values[self.confirming_rows], np.nan)

    def check(self, series: Sequence[Reals], again: Sequence[Reals]) -> list[Check]:
        """Check the last value of each series. Where it is not known which way is better, higher is called worse."""
        return check_latest(series, self.threshold, maximize=bool(self.direction), again=again)

    def _checks_of(self, positions: Sequence[int], values: Reals) -> dict[int, Check]:
        """Check the last value of some series against the earlier ones that have its clock."""
        again = self.measured_again(values)
        series = [clocks.timed_like_last(self.series[position], self.clock) for position in positions]
        checks = self.check([values[rows] for rows in series], [again[rows] for rows in series])
        checks_by_position = {}
        for position, rows, check in zip(positions, series, checks, strict=True):
            has_other_clock = len(rows) < len(self.series[position])
            is_cut_short = has_other_clock and check is TOO_FEW_RUNS
            checks_by_position[position] = _TOO_FEW_WITH_ITS_CLOCK if is_cut_short else check
        return checks_by_position

    @cached_property
    def checks(self) -> dict[int, Check]:
        """Return the check of each series that the latest run measured, by the series' position."""
        positions = [position for position, rows in enumerate(self.series) if self.is_latest[rows[-1]]]
        return self._checks_of(positions, self.values)

    @cached_property
    def checks_per_call(self) -> dict[int, Check]:
        """Return a check of one call's time, for each series whose total passes although its calls vary in number."""
        judged = [position for position in self.series_whose_calls_vary if position in self.checks]
        passed = [position for position in judged if self.checks[position].verdict is not ChangeVerdict.WORSE]
        return self._checks_of(passed, self.times_per_call)

    @cached_property
    def kernel_changes(self) -> list[gate.KernelChange]:
        """Return the points whose kernels in the latest run are not those of the run before."""
        return gate.kernel_changes(self)

    @cached_property
    def failing(self) -> list[int]:
        """Return the rows of the latest run at points that worked before, and that now fail."""
        return gate.failing_rows(self)

    @cached_property
    def unjudged(self) -> list[str]:
        """Return a clause for each reason why the gate has not judged the whole latest run."""
        return gate.what_is_not_judged(self)

    @property
    def regressed(self) -> bool:
        """Return whether `--check` fails."""
        self.require_direction()
        return gate.fails(self)


def history_of(
    directories: Sequence[str | Path],
    metric: str | None = None,
    threshold: float = DEFAULT_THRESHOLD,
    where: Sequence[str] = (),
    kernel: str | None = None,
    *,
    better: str | None = None,
    label: str | None = None,
) -> History:
    """Return the history of a metric, by default the objective, in stores that are given oldest first.

    `better` is "higher" or "lower", where the user has said which is. `label` is what the latest run must have.
    """
    stores = [Store.open(directory) for directory in directories]
    if not stores:
        raise SweeperError("Name a store, or several in order.")
    layout = Layout.joined({store.shown: store.layout for store in stores})
    last_run = open_current(stores[-1])
    goal, asked_metric = last_run.goal.for_metric(metric)
    differences = differences_in_words(last_run)
    stored = stored_in(stores, layout, last_run.stored)
    if not (stored.rows["status"] == Status.OK).any():
        raise SweeperError("No point has worked in any run. `sweeper status` says why.")

    latest = _with_others_of_its_label(last_run, stores[:-1], stored)
    runs = runs_in(stores, stored.rows["run_id"].cat.categories)
    visits = visits_in(stored, runs, latest, borrowed_launch_ids(stores, stored))
    visits = replace(visits, table=visits.table.assign(occasion=occasions(stores, visits.table, runs)))
    visits = with_confirmations(visits, stored)
    wanted = asked_metric or goal.objective
    # A merge only repeats the campaign of one of its parts, which may have been dropped since.
    runs_besides_merges = [run for run in stored.runs if run.kind is not RunKind.MERGE]
    captures = captures_behind(wanted, goal, [*runs_besides_merges, latest.run])
    records = with_todays_records(visits.rows, latest, stores)
    reread = recaptured(_rows_needed_for(wanted, records.rows, goal), captures, stores)

    # To the table, each visit to a point is a point of its own.
    as_points = pd.Categorical.from_codes(reread.rows[VISIT_COLUMN], visits.table.index.astype(str))
    stored_rows = reread.rows.assign(point_id=as_points)
    goal = replace(goal, reference={})  # a reference that failed in one run says nothing of the points of another
    table = pivot(stored_rows, list(layout.parameters), goal)
    column = _column_of(asked_metric, table)
    in_total = not asked_metric and table.is_total_time
    values = objective.estimates(table, objective.by_repeat(table, column, in_total=in_total)).value

    # Arrays by row are indexed by the rows' labels, so they are made from the table in the order of those.
    in_order = table.with_rows(table.frame.index.sort_values())
    visit_by_row = visits.table.iloc[in_order.frame["point_id"].cat.codes].reset_index(names="visit")
    is_latest = _is_of_latest_run(visit_by_row, latest, runs)
    facts = _row_facts(in_order, visit_by_row, is_latest, column, values)
    roles = roles_of_rows(facts)
    facts = facts[roles.is_counted]
    chosen_rows, series_rows = _choose_rows(facts, table, where, kernel, column)
    series = grouping.into_series(series_rows)
    leaves_time_open = not asked_metric and goal.objective == "duration"
    calls_vary = _series_whose_calls_vary(table, series) if leaves_time_open else []
    times_per_call = np.full(len(values), np.nan)
    if calls_vary:
        times_per_call = objective.estimates(table, objective.by_repeat(table, "duration")).value

    clock = clocks.clocks_of(table, column)
    notes = [*records.notes, *reread.notes, *differences, *clocks.notes_on(table, series, clock)]
    if calls_vary:
        notes.append(_CALLS_VARY)

    def table_of_latest() -> Table:
        is_wanted = stored_rows[VISIT_COLUMN].isin(facts.loc[facts["is_latest"], "visit"])
        return pivot(stored_rows[is_wanted], list(layout.parameters), goal)

    return History(
        stores=stores,
        table=table,
        runs=runs,
        series=series,
        metric=column,
        in_total=in_total,
        direction=better == "higher" if better else higher_is_better(column, table, stored.runs),
        threshold=threshold,
        notes=notes,
        values=values,
        run_positions=visit_by_row["order"].to_numpy(),
        occasion=visit_by_row["occasion"].to_numpy(),
        is_latest=is_latest,
        registers=_registers(in_order, stored.rows, visit_by_row),
        clock=clock,
        chosen_rows=chosen_rows,
        series_rows=series_rows,
        times_per_call=times_per_call,
        confirming_rows=roles.confirming_rows,
        series_whose_calls_vary=calls_vary,
        recovered=roles.recovered,
        visits=visits,
        revisions=visits.table["revision"].tolist(),
        warm_ups=warm_ups(stored_rows, len(visits.table)),
        latest=latest,
        table_of_latest=table_of_latest,
        required_label=label,
    )


def _with_others_of_its_label(last_run: Current, earlier_stores: Sequence[Store], whole: Stored) -> Current:
    """Return the last run together with all the others that have its label, and without any part that has another."""
    if last_run.run.kind is RunKind.IMPORT:
        return last_run
    label = last_run.run.label
    others = [Stored.read(store, ENTRY_COLUMNS) for store in earlier_stores if campaigns_labelled(label, store.runs)]
    campaigns = under_label(label, [*others, last_run.stored], whole)
    if campaigns and any(part.record.run.host for part in last_run.parts):
        awaited = [replace(part, entries=campaigns.entries[:0]) for part in last_run.parts if is_awaited(part)]
        return joined(whole, last_run.run, [*awaited, *campaigns.parts])
    if campaigns:
        return campaigns
    if label and last_run.run.kind is RunKind.MERGE:  # the label is an import's
        imports = [part for part in last_run.parts if part.record.run.label == label]
        return joined(last_run.stored, last_run.run, imports)
    return last_run


def _rows_needed_for(metric: str, rows: pd.DataFrame, goal: Goal) -> pd.DataFrame:
    """Return only the stored rows that a metric's history needs, since a table of all of them would be slow."""
    known = [*rows["metric"].cat.categories, *goal.derived_metrics, "wall_time", *TIME_OBJECTIVES]
    stored_name = without_prefix(metric)
    if metric not in known and stored_name not in known:
        raise SweeperError(f"There is no metric '{metric}' in these results.{did_you_mean(metric, known)}")

    needed = [metric, stored_name, "duration", WARMUP_DURATION, BENCH_EVENT_TIME, "registers"]
    for formula in goal.derive.values():
        needed += Expression.parse(formula).names
    is_needed = rows["metric"].isin(needed) | (rows["status"] != Status.OK)
    return rows if is_needed.all() else rows[is_needed]


def _column_of(metric: str | None, table: Table) -> str:
    """Return the table's column for a metric, or for the objective if there is none. It must hold numbers."""
    column = table.column_of_metric(metric) if metric else table.objective
    if column not in table.units or table.frame[column].dtype.kind != "f":
        raise SweeperError(f"No launch has a number for {column}. Choose another --metric.")
    return column


def _is_of_latest_run(visit_by_row: pd.DataFrame, latest: Current, runs: pd.DataFrame) -> Mask:
    """Return whether each row is of the latest run."""
    if any(part.record.run.pass_sets or is_awaited(part) for part in latest.parts):
        return np.asarray(visit_by_row["is_latest"])

    # An import, or a run whose record is lost, does not list what it counts. The last occasion of its label stands in.
    order = visit_by_row["order"].to_numpy()
    has_label = runs["label"].to_numpy()[order] == latest.run.label
    if latest.run.label:
        if not has_label.any():  # it has no values, and those of another label must not be taken for them
            return np.zeros(len(order), dtype=bool)
        order = np.where(has_label, order, -1)
    occasion = visit_by_row["occasion"].to_numpy()
    return np.asarray(occasion == occasion[order.argmax()])


def _row_facts(table: Table, visit_by_row: pd.DataFrame, is_latest: Mask, column: str, values: Reals) -> pd.DataFrame:
    """Return what the series and the gate need to know of each row of the table."""
    frame = table.frame
    is_confirmation = visit_by_row["confirms"] != NO_VISIT
    is_partial = row_flags.has_partial_value(table, column)
    return frame[["device", "profiler", "status"]].assign(
        visit=visit_by_row["visit"],
        point=_point_numbers(visit_by_row),
        point_id=visit_by_row["point_id"],
        kernel_key=grouping.kernel_keys(table),
        occasion=visit_by_row["occasion"],
        confirms=visit_by_row["confirms"],
        is_confirmation=is_confirmation,
        turn=visit_by_row["visit"].mask(is_confirmation, visit_by_row["confirms"]),  # its visit's place in time
        is_latest=is_latest,
        is_record=table.by_row(table.points.record) != NO_RECORD,
        on_host=is_cpu(frame["device"]),
        host=visit_by_row["host"],
        is_wall=table.kernels.is_wall & (column == "duration"),
        is_partial=is_partial,
        has_value=(frame["status"] == Status.OK) & np.isfinite(values) & ~is_partial,
    )


def _point_numbers(visits: pd.DataFrame) -> pd.Series:
    """Return a number for each visit's point. Each host has its own, and so is judged only by its own past."""
    host_numbers, hosts = pd.factorize(visits["host"])
    return visits["point_id"].cat.codes.astype(np.int64) * len(hosts) + host_numbers


def _choose_rows(
    facts: pd.DataFrame, table: Table, where: Sequence[str], kernel: str | None, column: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the facts of all rows that meet `where`; and of those among them that match `kernel` and have a value."""
    chosen_points = select(table, where)
    chosen_kernels = select(chosen_points, [], kernel)
    series_rows = facts.loc[chosen_kernels.frame.index.intersection(facts.index, sort=False)]
    if series_rows["is_partial"].any() and not series_rows["has_value"].any():
        raise SweeperError(f"Every value of {column} is from a trace that lacks calls. `sweeper show` has the remedy.")
    series_rows = series_rows[series_rows["has_value"]]
    if series_rows.empty:
        raise SweeperError(
            f"No point that worked has a value of {column}{' and is chosen' if where or kernel else ''}."
        )
    chosen_rows = facts.loc[chosen_points.frame.index.intersection(facts.index, sort=False)]
    # A visit with no records has no keys to meet a condition, but it has failed to give those that were chosen.
    has_no_records = ~facts["is_record"].groupby(facts["visit"]).transform("any")
    lacks_chosen = has_no_records & facts["point"].isin(chosen_rows.loc[chosen_rows["is_record"], "point"])
    lacks_chosen &= ~facts.index.isin(chosen_rows.index)
    return pd.concat([chosen_rows, facts[lacks_chosen]]) if lacks_chosen.any() else chosen_rows, series_rows


def _series_whose_calls_vary(table: Table, series: list[np.ndarray]) -> list[int]:
    """Return the positions of the series whose number of calls is not the same in every run."""
    calls = table.kernels.all_calls.sort_index().to_numpy()
    if not (calls > 1).any():
        return []
    return [position for position, rows in enumerate(series) if np.ptp(calls[rows]) > 0]


def _registers(table: Table, stored_rows: pd.DataFrame, visit_by_row: pd.DataFrame) -> Reals:
    """Return each row's registers: the profiler's figure, or else the most that the static pass found at its point."""
    registers = table.measured("registers")
    static = stored_rows[(stored_rows["metric"] == "registers") & ~is_launched(stored_rows)]
    if len(static):
        most_by_build = static["mean"].groupby(_builds_of(static)).max()
        registers = registers.fillna(pd.Series(most_by_build.reindex(_builds_of(visit_by_row)).to_numpy()))
    return np.asarray(registers, dtype=float)


def _builds_of(rows: pd.DataFrame) -> pd.Series:
    """Return what a point's static rows share with its launches: the point, its key, and what its build read."""
    revisions = rows["revision"].astype(object).map(lambda revision: ".".join(revision.split(".")[:3]))
    return rows["point_id"].astype(object) + revisions
