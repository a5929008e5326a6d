"""The best point of each problem, and the points that tie with it."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sweeper.analysis import flags, objective
from sweeper.analysis.table import RankedTable, Table
from sweeper.errors import SweeperError, counted
from sweeper.frames import group_numbers
from sweeper.model import TIME_PER_CALL, TOTAL_TIME
from sweeper.text.display import listed, printable, quantity

_ON_FRONT = 12  # points and problems, that are named in words
MAX_PROBLEMS = 200  # that are given an answer in words


@dataclass(frozen=True)
class Best:
    row: int  # the table's row for the point's longest kernel
    value: float
    repeats: int
    gain: float  # how many times better than the median point
    rivals: int
    ties: list[int]
    twins: int  # rivals that run the same machine code in the same way
    measure: str  # what `value` is, in words
    is_one_of_two: bool = False  # the winner by total time is not the winner by time per call


def ranked(table: RankedTable) -> pd.Series:
    """Return the objective of each point that can win, by its leading row, the best first."""
    return table.objective_by_row[table.leads].sort_values(ascending=not table.goal.maximize, kind="stable")


def best_points(table: RankedTable) -> list[Best]:
    """Return the winner of each problem. One that leaves open what `duration` means may have two."""
    per_call = table.per_call
    per_call_winners = {table.problem_by_row[best.row]: best for best in _winners(per_call)} if per_call else {}
    winners = []
    for best in _winners(table):
        other = per_call_winners.get(table.problem_by_row[best.row], best)
        if other.row == best.row:
            winners.append(best)
        else:
            winners += [replace(best, is_one_of_two=True), replace(other, is_one_of_two=True)]
    return winners


def _winners(table: RankedTable) -> list[Best]:
    """Return the winner of each problem by the table's objective, with the points that tie with it."""
    values = objective.of_points(table)
    estimates = objective.estimates(table, values)
    repeats = values["row"].value_counts()
    twin = table.by_row(table.points.twin)
    by_problem = ranked(table).groupby(table.problem_by_row)

    winners = []
    for _, scores in itertools.islice(by_problem, MAX_PROBLEMS):
        winner = scores.index[0]
        others = scores.index[1:].to_numpy()
        is_twin = (twin[others] == twin[winner]).to_numpy(dtype=bool)
        gap = estimates[others] - estimates[np.full(len(others), winner)]
        is_within_noise = np.abs(gap.value) <= gap.margin()
        winners.append(
            Best(
                row=int(winner),
                value=float(scores.iloc[0]),
                repeats=int(repeats[winner]),
                gain=_gain_over_median(scores, int(is_twin.sum()), maximize=table.goal.maximize),
                rivals=len(scores),
                ties=others[is_within_noise | is_twin].tolist(),
                twins=int(is_twin.sum()),
                measure=what_is_ranked(table, winner),
            )
        )
    return winners


def _gain_over_median(scores: pd.Series, twins: int, *, maximize: bool) -> float:
    """Return how many times better the first score is than the median, or 1 if that means nothing."""
    best = float(scores.iloc[0])
    median = float(scores.median())
    is_median_a_twin = 2 * (twins + 1) > len(scores)  # any gain is then noise
    if is_median_a_twin or best <= 0 or median <= 0:
        return 1.0
    return best / median if maximize else median / best


def front(table: RankedTable) -> pd.Index:
    """Return the leading row of each winner: of each problem, its best point or its Pareto front, the best first."""
    rows = ranked(table).index
    problems = table.problem_by_row[rows]
    if table.goal.others:
        wins = table.by_row(objective.on_pareto_front(table, table.ranking.objectives))[rows]
    else:
        wins = ~problems.duplicated()
    return problems[wins].sort_values(kind="stable").index


def front_in_words(table: RankedTable) -> list[str]:
    if not table.goal.others:
        return []
    lines = []
    free = [name for name in table.varying if name not in table.goal.per]
    for _, problem in itertools.islice(table.problem_by_row[front(table)].groupby(table.problem_by_row), _ON_FRONT):
        rows = problem.index
        where = problem_of(table, rows[0])
        lines.append(f"The Pareto front{' ' if where else ''}{where}, where no point is better in every objective:")
        for row in rows[:_ON_FRONT]:
            values = (
                f"{name} {quantity(table.at_row(of_points, row), table.unit_of(name))}"
                for name, of_points in table.ranking.objectives.items()
            )
            lines.append(f"  {table.point(row, free)}: {', '.join(values)}")
        if len(rows) > _ON_FRONT:
            lines.append(f"  ... and {len(rows) - _ON_FRONT:,} others, which `sweeper best` lists.")
    return lines


def require_one_meaning(table: RankedTable) -> None:
    """Ask what `duration` means, if the winners depend on it."""
    per_call = table.per_call
    if not per_call:
        return
    by_total = front(table.with_rows(per_call.frame.index))
    by_call = front(per_call)
    disputed = by_total.symmetric_difference(by_call)
    if disputed.empty:
        return
    problem = table.problem_by_row[disputed[0]]
    names = [
        listed([table.point(row) for row in rows if table.problem_by_row[row] == problem], 3)
        for rows in (by_total, by_call)
    ]
    raise SweeperError(
        f"Which time counts? The points make different numbers of calls: the best by total time is {names[0]}, and "
        f"by time per call {names[1]}. If the program loops for a fixed time, add --objective {TIME_PER_CALL}; if it "
        f"splits its work, add --objective {TOTAL_TIME}. To say it once, put it under `objective` in the campaign."
    )


def why_no_best(table: RankedTable) -> str | None:
    """Return a sentence if points were launched and worked, but none has a value to be ranked by."""
    has_worked = (table.frame["status"] == "ok") & table.launched_by_row & ~table.by_row(table.points.is_stale)
    if has_worked.any() and not table.leads.any():
        reasons = [flag for flag in flags.NOT_RANKED if flags.has_any(table, [flag])[has_worked].any()]
        if reasons:
            return f"There is no best point: those that worked are flagged {' or '.join(reasons)}."

    is_sound = has_worked & table.by_row(table.points.is_comparable)
    lacking = [
        name
        for name, values in table.ranking.objectives.items()
        if table.column_of(name) != "duration" and table.by_row(values)[is_sound].isna().all()
    ]
    if not is_sound.any() or not lacking:
        return None
    sound = table.frame[is_sound]
    numeric = [name for name in table.metrics if sound[name].dtype.kind == "f" and sound[name].notna().any()]
    return (
        f"There is no {'Pareto front' if table.goal.others else 'best point'}: none has a number for the objective, "
        f"{lacking[0]}. Choose a profiler and passes that measure it, or one of {', '.join(numeric[:8])}."
    )


def what_is_ranked(table: Table, row: int) -> str:
    if table.objective != "duration":
        return f"total {table.goal.objective}" if objective.is_by_line(table) else table.goal.objective
    if table.kernels.is_wall[row]:
        return "wall time"
    return "time per call" if table.is_per_call else "total kernel time"


def problem_of(table: Table, row: int) -> str:
    """'for n=64 on cpu', as far as that is needed to tell it from the others."""
    parts = []
    if table.goal.per:
        parts.append(f"for {table.point(row, table.goal.per)}")
    if pd.notna(device := table.frame.at[row, "device"]):
        parts.append(f"on {printable(device)}")
    if table.frame["profiler"][table.launched_by_row].nunique() > 1:
        parts.append(f"by {table.frame.at[row, 'profiler']}")
    return " ".join(parts)


def heading_of(table: Table, best: Best) -> str:
    """Return what to call a winner. A point with no rival is not the best."""
    if best.rivals == 1:
        heading = "The only result"
    elif best.twins + 1 == best.rivals:
        heading = "One of equals"
    elif best.is_one_of_two:
        heading = f"Best by {best.measure}"
    elif table.goal.others:
        heading = f"Best in {table.goal.objective} alone"
    else:
        heading = "Best"
    return f"{heading} {problem_of(table, best.row)}".strip()


def unanswered(table: Table) -> list[str]:
    """For each problem of `per` whose points all failed."""
    if not table.goal.per:
        return []
    points = table.frame.loc[table.without_stale().first_rows]
    problems = group_numbers(points, [table.parameters[name] for name in table.goal.per])
    failed = points[(points["status"] != "ok").groupby(problems).transform("all")]
    return [
        f"No best for {table.point(rows.index[0], table.goal.per)}: none of its {counted(len(rows), 'point')} worked "
        f"({', '.join(rows['status'].unique())})."
        for _, rows in list(failed.groupby(problems, sort=False))[:MAX_PROBLEMS]
    ]


def in_words(table: Table, best: Best) -> str:
    free = [name for name in table.parameters if name not in table.goal.per]
    value = f"{best.measure} {quantity(best.value, table.units.get(table.objective, ''))}"
    words = f"{heading_of(table, best)}: {', with '.join(filter(None, [table.point(best.row, free), value]))}"
    words += f" ({best.gain:.3g}x better than the median point)." if best.rivals > 1 and best.gain >= 1.005 else "."
    if best.twins:
        words += f" It runs the same machine code, in the same way, as {counted(best.twins, 'other point')}."
    if best.twins + 1 == best.rivals:
        return words
    if best.repeats < 2:
        words += " This is provisional, from one repeat: settle it with repeats=5 or repeats=auto."
    if best.ties:
        named = listed([table.point(row) for row in best.ties[:4]], 3)
        words += f" Within noise it ties with {counted(len(best.ties), 'point')}: {named}."
    return words
