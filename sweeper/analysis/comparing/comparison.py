"""Compares two sets of results, point by point and kernel by kernel, and judges whether each change is real.

The earlier set is called A in messages, and the later one B.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sweeper.analysis.comparing import sentences
from sweeper.analysis.comparing.pairing import Pairing, Side, newly_failing, pair_rows
from sweeper.analysis.comparing.todays_captures import captures_behind, recaptured
from sweeper.analysis.comparing.todays_records import with_todays_records
from sweeper.analysis.comparing.versions import Version, machine_differences
from sweeper.analysis.flags import row_flags
from sweeper.analysis.ranking import objective
from sweeper.analysis.ranking.directions import higher_is_better, require_direction
from sweeper.analysis.ranking.statistics import ChangeVerdict, Estimate, verdicts
from sweeper.analysis.table.caveats import caveats_of
from sweeper.analysis.table.wide_table import Table
from sweeper.errors import SweeperError
from sweeper.frames import Mask, with_columns, without_categories
from sweeper.gpu import static_figures
from sweeper.model import TIME_PER_CALL, TOTAL_TIME, Status


@dataclass(frozen=True)
class Comparison:
    """A comparison holds what `compare` found, ready to be shown."""

    frame: pd.DataFrame  # for each pair of rows: its point and kernel, both values, their ratio and a verdict
    metric: str
    unit: str
    summary: list[str]
    warnings: list[str]
    regressed: bool  # something is worse, or no longer works
    failures: list[tuple[str, str]]  # points that worked in A, each with why it fails in B


@dataclass(frozen=True)
class _Measure:
    """A measure says which number of each row is compared."""

    metric: str  # a column of B's table
    in_total: bool  # a duration is that of all calls, so that more calls are worse too
    by_point: bool  # the number is the whole point's objective, and not one kernel's value
    is_time_open: bool  # nobody has said whether the total or the time of one call matters

    @property
    def in_words(self) -> str:
        return f"total {self.metric}" if self.in_total else self.metric


@dataclass(frozen=True)
class _Values:
    """These are the values in A and in B of each pair of rows."""

    before: Estimate
    after: Estimate

    @property
    def change(self) -> Estimate:
        """Return the logarithm of B / A."""
        return self.after.log() - self.before.log()


@dataclass(frozen=True)
class _Dispute:
    """A dispute is where the total time and the time of one call tell different stories, so that neither is taken."""

    is_disputed: Mask  # by pair
    has_slower_call: bool = False
    question: tuple[str, ...] = ()


def compare(
    first: Version, second: Version, metric: str | None, threshold: float, better: str | None = None
) -> Comparison:
    """Return how the second version differs from the first in a metric, or by default in the objective.

    `threshold` is the smallest fraction that matters. `better` is "higher" or "lower", if the user has said which is.
    """
    goal, metric = second.goal.for_metric(metric)
    second = replace(second, goal=goal)
    first, capture_notes = _read_by_the_same_captures(first, second, metric)
    before = Side(label=first.label, table=first.table(), fixed=first.fixed)
    after = Side(label=second.label, table=second.table(), fixed=second.fixed)
    _require_same_parameters(before, after)

    measure = _measure_of(before, after, metric)
    pairing = pair_rows(
        before, after, _column_in_a(measure.metric, before, after), measure.metric, by_point=measure.by_point
    )
    failing = newly_failing(before, after, pairing)
    if pairing.rows_b.empty and failing.empty:
        raise SweeperError(
            f"{before.label} and {after.label} have no point and kernel in common with a value of {measure.metric}. "
            + sentences.why_nothing_pairs(before, after, pairing)
        )

    if better:
        maximize = better == "higher"
    else:
        runs = [*first.current.stored.runs, *second.current.stored.runs]
        maximize = require_direction(measure.metric, higher_is_better(measure.metric, after.table, runs))

    values = _values_of(before, after, pairing, measure)
    verdict, margin = verdicts(values.change, threshold, maximize=maximize)
    dispute = _Dispute(is_disputed=np.zeros(len(verdict), dtype=bool))
    if measure.is_time_open:
        values_per_call = _values_of(before, after, pairing, replace(measure, in_total=False))
        dispute = _dispute_between(values.change, values_per_call.change, threshold, maximize=maximize)
    regressed = bool((verdict == ChangeVerdict.WORSE).any()) or dispute.has_slower_call or not failing.empty
    verdict = np.where(dispute.is_disputed, ChangeVerdict.UNDECIDED.value, verdict)

    frame = _beside_labels(after.table, pairing, _figures_of_pairs(measure.metric, values, margin, verdict))
    is_undisputed = ~dispute.is_disputed
    return Comparison(
        frame=frame,
        metric=measure.metric,
        unit=after.table.units.get(measure.metric, ""),
        summary=[
            sentences.tally(frame, measure.in_words, threshold, maximize=maximize),
            *dispute.question,
            *sentences.how_to_decide(frame[is_undisputed], values.change.variance[is_undisputed]),
            *sentences.unpaired_rows(before, pairing.candidates_a, pairing.rows_a),
            *sentences.unpaired_rows(after, pairing.candidates_b, pairing.rows_b),
            *sentences.new_failures(after, failing),
        ],
        warnings=[*capture_notes, *_version_warnings(first, second), *_flag_warnings(before, after)],
        regressed=regressed,
        failures=[(after.table.point(row), str(message)) for row, message in failing["message"].items()],
    )


def _read_by_the_same_captures(first: Version, second: Version, metric: str | None) -> tuple[Version, list[str]]:
    """Return A with its output read by B's captures and records, and the sentences that tell the user so.

    Another store may be of a program that prints in another way. It keeps its own captures unless B's can read it.
    """
    if not metric:
        metric = second.goal.objective
    captures_a = captures_behind(metric, second.goal, [first.current.run])
    captures_b = captures_behind(metric, second.goal, [second.current.run])
    stores = [first.current.store]
    is_same_store = first.current.store.path == second.current.store.path

    notes: list[str] = []
    records = with_todays_records(first.rows, second.current, stores)
    if is_same_store or not records.unread:
        first = replace(first, rows=records.rows)
        notes += records.notes
    else:
        notes.append("records differs between A and B.")

    reread = recaptured(first.rows, captures_b, stores)
    if is_same_store or not reread.unread:
        return replace(first, rows=reread.rows), [*notes, *reread.notes]
    differing = [name for name in captures_b if name in captures_a and captures_a[name] != captures_b[name]]
    return first, [*notes, *(f"capture.{name} differs between A and B." for name in differing)]


def _require_same_parameters(before: Side, after: Side) -> None:
    if before.free_parameters.keys() == after.free_parameters.keys():
        return
    if not (after.table.frame["status"] == Status.OK).any():  # which explains a lack of keys, and is told next
        return
    names_a = ", ".join(before.free_parameters) or "none"
    names_b = ", ".join(after.free_parameters) or "none"
    raise SweeperError(
        f"The parameters of {before.label} ({names_a}) and of {after.label} ({names_b}) differ, so no points match."
    )


def _measure_of(before: Side, after: Side, metric: str | None) -> _Measure:
    """Return what to compare: the plain values of the metric that the user named, or else B's objective."""
    if metric:
        return _Measure(metric=metric, in_total=False, by_point=False, is_time_open=False)
    table = after.table
    return _Measure(
        metric=table.objective,
        in_total=table.is_total_time,
        by_point=bool(before.fixed or after.fixed),  # variants of a program seldom have the same kernels
        is_time_open=table.goal.objective == "duration",
    )


def _column_in_a(column: str, before: Side, after: Side) -> str:
    """Return A's column for one of B's metrics. A user's name for a metric may be taken in only one of the tables."""
    name = next((name for name, column_in_b in after.table.users_metrics.items() if column_in_b == column), None)
    if name and name in before.table.users_metrics:
        return before.table.users_metrics[name]
    is_users_in_a = column in before.table.users_metrics.values()
    is_measured_in_a = column in before.table.measured_units
    if (name and is_measured_in_a) or (is_users_in_a and column in after.table.measured_units):
        raise SweeperError(
            f"'{column}' is a measured metric on one side, and a captured or derived one on the other, so the two "
            "cannot be compared. Name another with --metric."
        )
    return column


def _values_of(before: Side, after: Side, pairing: Pairing, measure: _Measure) -> _Values:
    measure_of_a = replace(measure, metric=_column_in_a(measure.metric, before, after))
    return _Values(
        before=_estimates(before.table, measure_of_a)[pairing.rows_a.to_numpy()],
        after=_estimates(after.table, measure)[pairing.rows_b.to_numpy()],
    )


def _estimates(table: Table, measure: _Measure) -> Estimate:
    """Return the estimate of a measure for every row of a table."""
    if not measure.by_point:
        values = objective.by_repeat(table, measure.metric, in_total=measure.in_total)
    elif measure.metric == "duration":
        goal = table.goal.with_time_as(TOTAL_TIME if measure.in_total else TIME_PER_CALL)
        values = objective.of_points(replace(table, goal=goal))
    else:
        values = objective.of_points(table)
    estimates = objective.estimates(table, values)
    if measure.metric in static_figures.NAMES and measure.metric not in table.users_metrics.values():
        # A compiler's figure has no noise, and no number of repeats would give it a second value.
        return replace(estimates, variance=np.nan_to_num(estimates.variance), freedom=estimates.freedom.clip(min=1))
    return estimates


def _dispute_between(total: Estimate, per_call: Estimate, threshold: float, *, maximize: bool) -> _Dispute:
    """Return the pairs whose number of calls has changed, and whose time per call has gone another way than the total.

    `total` and `per_call` are the changes in those two times, as logarithms.
    """
    smallest_change = np.log1p(threshold)
    call_count_has_changed = np.abs(total.value - per_call.value) > smallest_change
    call_time_has_changed = np.abs(per_call.value) > smallest_change
    total_direction = np.sign(total.value) * (np.abs(total.value) > smallest_change)  # 0 if it has not changed
    is_disputed = call_count_has_changed & call_time_has_changed & (np.sign(per_call.value) != total_direction)
    if not is_disputed.any():
        return _Dispute(is_disputed=is_disputed)

    verdict_per_call, _ = verdicts(per_call, threshold, maximize=maximize)
    return _Dispute(
        is_disputed=is_disputed,
        has_slower_call=bool((verdict_per_call[is_disputed] == ChangeVerdict.WORSE).any()),
        question=(sentences.which_time_counts(total[is_disputed], per_call[is_disputed]),),
    )


def _beside_labels(table: Table, pairing: Pairing, figures: dict[str, np.ndarray]) -> pd.DataFrame:
    """Return the pairs' figures after the columns that say which point and kernel each is, from B's table."""
    columns = [*table.parameters.values(), "name", *pairing.extra_columns]
    labels = without_categories(table.frame.loc[pairing.rows_b, columns])
    return with_columns(labels.rename(columns=table.parameter_headings(beside=figures)), figures)


def _figures_of_pairs(metric: str, values: _Values, margin: np.ndarray, verdict: np.ndarray) -> dict[str, np.ndarray]:
    """Return the columns with each pair's values, ratio and verdict. Two zeros have no ratio, but are the same."""
    change = values.change.value
    are_both_zero = (values.before.value == 0) & (values.after.value == 0)
    return {
        f"{metric}_a": values.before.value,
        f"{metric}_b": values.after.value,
        "ratio": np.where(are_both_zero, 1.0, np.exp(change)),
        "ratio_low": np.exp(change - margin),
        "ratio_high": np.exp(change + margin),
        "verdict": np.where(are_both_zero, ChangeVerdict.SAME.value, verdict),
    }


def _version_warnings(first: Version, second: Version) -> list[str]:
    warnings = machine_differences(first, second)
    for version in (first, second):
        warnings += [f"{version.label}: {caveat}" for caveat in caveats_of(version.whole)]
    return warnings


def _flag_warnings(before: Side, after: Side) -> list[str]:
    warnings = []
    for side in (before, after):
        warnings += [f"{side.label}: {advice}" for advice in row_flags.advice(side.table, row_flags.OF_UNTIMED_WORK)]
    return warnings
