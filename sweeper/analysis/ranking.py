"""The best point of each problem, and the points that tie with it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from sweeper.analysis import objective
from sweeper.analysis.table import Table
from sweeper.errors import counted
from sweeper.frames import group_numbers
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


def ranked(table: Table) -> pd.DataFrame:
    """The first row of each point that can win, the best first."""
    points = table.frame[table.frame["_leads"]]
    return points.sort_values("_objective", ascending=not table.goal.maximize, kind="stable")


def best_points(table: Table) -> list[Best]:
    values, points = objective.of_points(table), ranked(table)
    estimates, repeats, found = objective.estimates(table, values), values["row"].value_counts(), []
    problems = group_numbers(table.frame, table.problem_columns)
    twins = table.frame.get("_twin", pd.Series(np.nan, table.frame.index))
    for _, rivals in list(points["_objective"].groupby(problems))[:MAX_PROBLEMS]:
        winner, others = rivals.index[0], rivals.index[1:].to_numpy()
        value, median = float(rivals.iloc[0]), float(rivals.median())
        change = estimates[others] - estimates[np.full(len(others), winner)]
        gain = (value / median if table.goal.maximize else median / value) if value > 0 and median > 0 else 1.0
        same = (twins[others] == twins[winner]).to_numpy(dtype=bool)
        gain = 1.0 if 2 * (same.sum() + 1) > len(rivals) else gain
        ties = others[(np.abs(change.value) <= change.margin()) | same].tolist()
        found.append(Best(int(winner), value, int(repeats[winner]), gain, len(rivals), ties, int(same.sum())))
    return found


def front(table: Table) -> pd.DataFrame:
    """The first row of each winner: of each problem, its best point or its Pareto front, by the first objective."""
    points, problems = ranked(table), group_numbers(table.frame, table.problem_columns)
    wins = objective.on_pareto_front(table)[points.index] if table.goal.others else ~problems[points.index].duplicated()
    return points.loc[problems[points.index[wins]].sort_values(kind="stable").index]


def front_in_words(table: Table) -> list[str]:
    if not table.goal.others:
        return []
    points, lines = front(table), []
    free = [name for name in table.varying if name not in table.goal.per]
    for _, own in list(points.groupby(group_numbers(points, table.problem_columns)))[:_ON_FRONT]:
        where = problem_of(table, own.index[0])
        lines.append(f"The Pareto front{' ' if where else ''}{where}, where no point is better in every objective:")
        for row in own.index[:_ON_FRONT]:
            values = (
                f"{name} {quantity(own.at[row, objective.column_of(table, name)], table.unit_of(name))}"
                for name in table.goal.objectives
            )
            lines.append(f"  {table.point(row, free)}: {', '.join(values)}")
        if len(own) > _ON_FRONT:
            lines.append(f"  ... and {len(own) - _ON_FRONT:,} others, which `sweeper best` lists.")
    return lines


def why_no_best(table: Table) -> str | None:
    """Where points were launched and worked, but none has a value to be ranked by."""
    sound = table.frame[(table.frame["status"] == "ok") & table.frame["_launched"] & ~table.frame["_unranked"]]
    lacking = [name for name in table.goal.objectives if sound[objective.column_of(table, name)].isna().all()]
    if sound.empty or not (lacking := [name for name in lacking if name != "duration"]):
        return None
    numeric = [name for name in table.metrics if sound[name].dtype.kind == "f" and sound[name].notna().any()]
    return (
        f"There is no {'Pareto front' if table.goal.others else 'best point'}: none has a number for the objective, "
        f"{lacking[0]}. Choose a profiler and "
        f"passes that measure it, or one of {', '.join(numeric[:8])}."
    )


def what_is_ranked(table: Table, row: int) -> str:
    if table.objective != "duration":
        return f"total {table.goal.objective}" if objective.is_by_line(table) else table.goal.objective
    return "wall time" if table.frame.at[row, "_wall"] else "total kernel time"


def problem_of(table: Table, row: int) -> str:
    """'for n=64 on cpu', as far as that is needed to tell it from the others."""
    parts = []
    if table.goal.per:
        parts.append(f"for {table.point(row, table.goal.per)}")
    if pd.notna(device := table.frame.at[row, "device"]):
        parts.append(f"on {printable(device)}")
    if table.frame["profiler"][table.frame["_launched"]].nunique() > 1:
        parts.append(f"by {table.frame.at[row, 'profiler']}")
    return " ".join(parts)


def heading_of(table: Table, best: Best) -> str:
    """A point with no rival is not the best."""
    first = f"Best in {table.goal.objective} alone" if table.goal.others else "Best"
    heading = "The only result" if best.rivals == 1 else "One of equals" if best.twins + 1 == best.rivals else first
    return f"{heading} {problem_of(table, best.row)}".strip()


def unanswered(table: Table) -> list[str]:
    """For each problem of `per` whose points all failed."""
    if not table.goal.per:
        return []
    points = table.frame.drop_duplicates("_measurement")
    problems = group_numbers(points, [table.parameters[name] for name in table.goal.per])
    failed = points[(points["status"] != "ok").groupby(problems).transform("all")]
    return [
        f"No best for {table.point(rows.index[0], table.goal.per)}: none of its {counted(len(rows), 'point')} worked "
        f"({', '.join(rows['status'].unique())})."
        for _, rows in list(failed.groupby(problems, sort=False))[:MAX_PROBLEMS]
    ]


def in_words(table: Table, best: Best) -> str:
    free = [name for name in table.parameters if name not in table.goal.per]
    value = f"{what_is_ranked(table, best.row)} {quantity(best.value, table.units.get(table.objective, ''))}"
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
