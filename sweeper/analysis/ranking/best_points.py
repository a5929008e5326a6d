"""Finds the best point of each problem and the points that tie with it, and says so in words."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sweeper.analysis.flags import row_flags
from sweeper.analysis.ranking import objective
from sweeper.analysis.table.metric_columns import columns_in_other_units
from sweeper.analysis.table.wide_table import GPU_TIME, WALL_TIME, RankedTable, Table
from sweeper.errors import counted
from sweeper.frames import group_numbers
from sweeper.model import Goal, Status
from sweeper.text.display import joined_by_and, listed, printable, quantity

# These limits on what is put in words are judgements of how much a person will read.
_MAX_PROBLEMS = 200
_MAX_FRONTS = 12
_MAX_POINTS_OF_A_FRONT = 12
_MAX_TIES = 3
_MAX_SUGGESTED_METRICS = 8
_MAX_SUGGESTED_FIELDS = 16

_SMALLEST_SHOWN_GAIN = 1.005  # anything less would be printed as 1x


@dataclass(frozen=True)
class Best:
    """A best point is the winner of one problem, with how clearly it won."""

    row: int  # the table's row for the point's longest kernel
    value: float  # its objective
    repeats: int
    gain: float  # how many times better it is than the median point
    rivals: int  # the number of ranked points in its problem, itself included
    ties: list[int]  # the rows of the points that cannot be told from it
    twins: int  # the number of other points that run the same machine code in the same way
    measure: str  # what `value` is, in words
    passed: str  # the checks of its answer, with commas between them
    has_won_race: bool  # its value is from final repeats, which had no part in choosing it
    is_one_of_two: bool = False  # the winner by total time is not the winner by time per call

    @property
    def has_only_twins(self) -> bool:
        """Return whether no other point of its problem runs anything different."""
        return self.twins + 1 == self.rivals


def scores_best_first(table: RankedTable) -> pd.Series:
    """Return the objective of each point that can win, by its leading row, the best first."""
    deciding = table.by_row(table.ranking.deciding)[table.leads]
    return table.objective_by_row[deciding.sort_values(ascending=not table.goal.maximize, kind="stable").index]


def best_points(table: RankedTable) -> list[Best]:
    """Return the winner of each problem. A problem that leaves open what `duration` means may have two."""
    per_call_winners = {}
    if table.per_call:
        per_call_winners = {table.problem_by_row[best.row]: best for best in _winners(table.per_call)}

    winners = []
    for best in _winners(table):
        best_per_call = per_call_winners.get(table.problem_by_row[best.row])
        if best_per_call and best_per_call.row != best.row:
            winners.append(replace(best, is_one_of_two=True))
            winners.append(replace(best_per_call, is_one_of_two=True))
        else:
            winners.append(best)
    return winners


def _winners(table: RankedTable) -> list[Best]:
    """Return the winner of each problem by the table's objective, with the points that tie with it."""
    measured = objective.of_points(table)
    estimates = objective.estimates(table, measured)
    repeats = measured["row"].value_counts()
    twin = table.by_row(table.points.twin)
    has_final_repeats = table.by_row(objective.scores_in_race(table).notna())
    scores_by_problem = scores_best_first(table).groupby(table.problem_by_row)

    winners = []
    for _, scores in itertools.islice(scores_by_problem, _MAX_PROBLEMS):
        winner = scores.index[0]
        others = scores.index[1:].to_numpy()
        is_twin = (twin[others] == twin[winner]).to_numpy(dtype=bool)
        twin_count = int(is_twin.sum())
        gap = estimates[others] - estimates[np.full(len(others), winner)]
        is_within_noise = np.abs(gap.value) <= gap.margin()
        winners.append(
            Best(
                row=int(winner),
                value=float(scores.iloc[0]),
                repeats=int(repeats[winner]),
                gain=_gain_over_median(scores, twin_count, maximize=table.goal.maximize),
                rivals=len(scores),
                ties=others[is_within_noise | is_twin].tolist(),
                twins=twin_count,
                measure=what_is_ranked(table, winner),
                passed=table.at_row(table.points.passed, winner),
                has_won_race=bool(has_final_repeats[winner]),
            )
        )
    return winners


def _gain_over_median(scores: pd.Series, twins: int, *, maximize: bool) -> float:
    """Return how many times better the first score is than the median, or 1 if that means nothing."""
    best = float(scores.iloc[0])
    median = float(scores.median())
    if twins + 1 > len(scores) / 2:  # the median point runs the winner's own code, so any gain is noise
        return 1.0
    if best <= 0 or median <= 0:
        return 1.0
    return best / median if maximize else median / best


def front(table: RankedTable) -> pd.Index:
    """Return the leading rows of each problem's best point, or of its Pareto front with the best first."""
    rows = scores_best_first(table).index
    problems = table.problem_by_row[rows]
    if table.goal.others:
        wins = table.by_row(objective.on_pareto_front(table, table.ranking.objectives))[rows]
    else:
        wins = ~problems.duplicated()
    return problems[wins].sort_values(kind="stable").index


def front_in_words(table: RankedTable) -> list[str]:
    """Return lines that list each problem's Pareto front, or none if there is only one objective."""
    if not table.goal.others:
        return []
    tuned_parameters = [name for name in table.varying if name not in table.goal.per]
    fronts = table.problem_by_row[front(table)].groupby(table.problem_by_row)

    lines = []
    for _, members in itertools.islice(fronts, _MAX_FRONTS):
        rows = members.index
        heading = f"The Pareto front {problem_of(table, rows[0])}".strip()
        lines.append(f"{heading}, where no point is better in every objective:")
        for row in _named_points_of_front(table, rows):
            lines.append(f"  {table.point(row, tuned_parameters)}: {_describe_objectives(table, row)}")
        if len(rows) > _MAX_POINTS_OF_A_FRONT:
            lines.append(f"  ... and {len(rows) - _MAX_POINTS_OF_A_FRONT:,} others, which `sweeper best` lists.")
    if fronts.ngroups > _MAX_FRONTS:
        lines.append(f"`sweeper best` lists the fronts of {counted(fronts.ngroups - _MAX_FRONTS, 'more problem')}.")
    return lines


def _named_points_of_front(table: RankedTable, rows: pd.Index) -> pd.Index:
    """Return the rows of a front that are put in words: the best in each objective, and a spread of the others."""
    if len(rows) <= _MAX_POINTS_OF_A_FRONT:
        return rows
    ends = set()
    for name, maximize in table.goal.objectives.items():
        values = table.by_row(table.ranking.objectives[name])[rows]
        ends.add(values.idxmax() if maximize else values.idxmin())
    others = rows[~rows.isin(ends)]
    room = max(0, _MAX_POINTS_OF_A_FRONT - len(ends))
    spread = others[np.linspace(0, len(others), room, endpoint=False).astype(int)]
    return rows[rows.isin([*ends, *spread])]


def _describe_objectives(table: RankedTable, row: int) -> str:
    """Return words such as "duration 5 ms, energy 2 J"."""
    phrases = []
    for name, by_point in table.ranking.objectives.items():
        phrases.append(f"{name} {quantity(table.at_row(by_point, row), table.unit_of(name))}")
    return ", ".join(phrases)


def why_no_best(table: RankedTable) -> str | None:
    """Return a sentence if points were launched and worked, but none has a value to be ranked by."""
    has_worked = (table.frame["status"] == Status.OK) & table.launched_by_row & ~table.by_row(table.points.is_stale)
    if has_worked.any() and not table.leads.any():
        flags = [flag for flag in row_flags.NOT_RANKED if row_flags.has_any(table, [flag])[has_worked].any()]
        if flags:
            return f"There is no best point: those that worked are flagged {' or '.join(flags)}."

    is_sound = has_worked & table.by_row(table.points.is_comparable)
    if not is_sound.any():
        return None
    if awaits_objective(table):
        return _ask_for_objective(table, is_sound)
    for name, by_point in table.ranking.objectives.items():
        if table.column_of(name) != "duration" and table.by_row(by_point)[is_sound].isna().all():
            return _describe_unmeasured_objective(table, name, is_sound)
    return None


def awaits_objective(table: Table) -> bool:
    """Return whether the points that worked are all records, of which the campaign ranks no field."""
    has_worked = (table.frame["status"] == Status.OK) & ~table.by_row(table.points.is_stale)
    return bool(has_worked.any() and not table.by_row(table.points.may_win)[has_worked].any())


def _metrics_with_numbers(table: Table, is_sound: pd.Series) -> list[str]:
    sound = table.frame[is_sound]
    return [metric for metric in table.metrics if sound[metric].dtype.kind == "f" and sound[metric].notna().any()]


def _ask_for_objective(table: Table, is_sound: pd.Series) -> str:
    with_numbers = _metrics_with_numbers(table, is_sound)
    fields = [name for name, column in table.users_metrics.items() if column in with_numbers]
    return (
        "There is no best point until a field of the records is the objective. Add objective=NAME, and maximize=true "
        f"if more is better. The fields are {listed(fields, _MAX_SUGGESTED_FIELDS, separator=', ') or 'all text'}."
    )


def _describe_unmeasured_objective(table: Table, name: str, is_sound: pd.Series) -> str:
    measured = _metrics_with_numbers(table, is_sound)
    answer = "Pareto front" if table.goal.others else "best point"
    return (
        f"There is no {answer}: none has a number for the objective, {name}. Choose a profiler and passes that "
        f"measure it, or one of {', '.join(measured[:_MAX_SUGGESTED_METRICS])}."
    )


def what_is_ranked(table: Table, row: int) -> str:
    """Return what a row's point is ranked by, in words such as "total kernel time"."""
    if table.objective != "duration":
        return f"total {table.goal.objective}" if objective.is_by_line(table) else table.goal.objective
    if table.kernels.is_wall[row]:
        return str(table.clock[row])
    return "time per call" if table.is_per_call else "total kernel time"


def problem_of(table: Table, row: int) -> str:
    """Return words that tell a row's problem from the others, such as "for n=64 on cpu"."""
    phrases = []
    problem = table.point(row, table.goal.per)
    if problem:
        phrases.append(f"for {problem}")
    device = table.frame.at[row, "device"]
    if pd.notna(device):
        phrases.append(f"on {printable(device)}")
    if table.frame["profiler"][table.launched_by_row].nunique() > 1:
        phrases.append(f"by {table.frame.at[row, 'profiler']}")
    return " ".join(phrases)


def heading_of(table: Table, best: Best) -> str:
    """Return what to call a winner. A point with no real rival is not called the best."""
    if best.rivals == 1:
        heading = "The only result"
    elif best.has_only_twins:
        heading = "One of several identical points"
    elif best.is_one_of_two:
        heading = f"Best by {best.measure}"
    elif table.goal.others:
        heading = f"Best in {table.goal.objective} alone"
    else:
        heading = "Best"
    return f"{heading} {problem_of(table, best.row)}".strip()


def unanswered(table: RankedTable) -> list[str]:
    """Return a sentence on each problem that has no winner, and on the results that could not be ranked fairly."""
    return [
        *_results_by_other_clocks(table),
        *_results_in_other_units(table),
        *_failed_problems(table),
        *_problems_without_value(table),
    ]


def _results_by_other_clocks(table: RankedTable) -> list[str]:
    """Return a sentence if some points have wall times, where CUDA's events have timed their rivals or repeats."""
    clock = table.clock[table.leads].dropna()
    has_gpu_time = (clock != WALL_TIME).groupby(table.problem_by_row[clock.index]).transform("any")
    rows = clock.index[has_gpu_time & (clock != GPU_TIME)]
    if rows.empty:
        return []
    return [
        f"Two clocks are compared: {counted(len(rows), 'result')} with wall times, as at {table.point(rows[0])}, "
        "beside GPU times, which leave out the host's work. sweeper.bench takes the wall time of a call that keeps the "
        "host busy or has no work for the GPU. Under a profiler, only kernels count."
    ]


def _results_in_other_units(table: RankedTable) -> list[str]:
    """Return a sentence on each further unit that some points have given the objective in."""
    live = table.without_stale().frame
    sentences = []
    for column in columns_in_other_units(table.objective, table.units):
        rows = live.index[pd.to_numeric(live[column], errors="coerce").notna() & live[table.objective].isna()]
        if len(rows):
            sentences.append(
                f"Not ranked: {counted(len(rows), 'result')} with {_in_unit(table, column)}, as at "
                f"{table.point(rows[0])}, since others have {_in_unit(table, table.objective)}."
            )
    return sentences


def _in_unit(table: Table, column: str) -> str:
    unit = table.units[column]
    return f"{table.goal.objective} in {unit}" if unit else f"{table.goal.objective} with no unit"


def _problems_without_value(table: RankedTable) -> list[str]:
    """Return a sentence on each problem of records in which none that worked has the objective, as after OOM."""
    if set(table.goal.per).isdisjoint(table.record_keys) or not table.leads.any():
        return []
    is_sound = (table.frame["status"] == Status.OK) & table.by_row(table.points.may_win & table.points.is_comparable)
    problems = table.problem_by_row
    unranked = problems[is_sound & ~problems.isin(problems[table.leads])].drop_duplicates()
    return [
        f"No best for {table.point(row, table.goal.per)}: no record there has a usable {table.goal.objective}."
        for row in unranked.index[:_MAX_PROBLEMS]
    ]


def _failed_problems(table: Table) -> list[str]:
    """Return a sentence on each problem of `per` whose points all failed."""
    per = table.of_launches(table.goal.per)
    if not per:
        return []
    points = table.frame.loc[table.without_stale().first_rows].drop_duplicates(["point_id", "device", "profiler"])
    problem = group_numbers(points, [table.parameters[name] for name in per])
    all_rivals_failed = (points["status"] != Status.OK).groupby(problem).transform("all")

    sentences = []
    for _, rivals in itertools.islice(points[all_rivals_failed].groupby(problem, sort=False), _MAX_PROBLEMS):
        label = table.point(rivals.index[0], per)
        statuses = ", ".join(rivals["status"].unique())
        sentences.append(f"No best for {label}: none of its {counted(len(rivals), 'point')} worked ({statuses}).")
    return sentences


def in_words(table: Table, best: Best) -> str:
    """Return a paragraph that names a winner, and says how far it can be trusted."""
    sentences = [_describe_winner(table, best)]
    sentences += assurances(best)
    if best.twins:
        sentences.append(f"It runs the same machine code, in the same way, as {counted(best.twins, 'other point')}.")
    if best.has_only_twins:  # more repeats would settle nothing
        return " ".join(sentences)

    if best.repeats < 2:
        sentences.append(provisional(table.goal))
    if best.ties:
        labels = [table.point(row) for row in best.ties[:_MAX_TIES]]
        names = listed(labels, _MAX_TIES, count=len(best.ties))
        sentences.append(f"Within noise it ties with {counted(len(best.ties), 'point')}: {names}.")
    return " ".join(sentences)


def provisional(goal: Goal) -> str:
    """Return what to say of a winner with one repeat. A race needs a single objective."""
    remedy = "repeats=5 or repeats=auto" if goal.others else "repeats=race"
    return f"This is provisional, from one repeat: settle it with {remedy}."


def assurances(best: Best) -> list[str]:
    """Return sentences on the repeats that a race has timed its winner by, and on what a winner has passed."""
    sentences = []
    if best.has_won_race:
        sentences.append(f"That figure is from {counted(best.repeats, 'new repeat')}, made after it had won the race.")
    if best.passed:
        sentences.append(f"It has passed {joined_by_and(best.passed.split(','))}.")
    return sentences


def _describe_winner(table: Table, best: Best) -> str:
    """Return a sentence such as "Best on cpu: n=4, with wall time 5 ms (2x better than the median point)."."""
    tuned_parameters = [name for name in table.parameters if name not in table.goal.per]
    label = table.point(best.row, tuned_parameters)
    words = f"{best.measure} {quantity(best.value, table.units.get(table.objective, ''))}"
    if label:
        words = f"{label}, with {words}"
    if best.rivals > 1 and best.gain >= _SMALLEST_SHOWN_GAIN:
        words += f" ({best.gain:.3g}x better than the median point)"
    return f"{heading_of(table, best)}: {words}."
