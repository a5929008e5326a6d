"""How many times better each point is than the baseline's point that has its other parameters."""

import numpy as np
import pandas as pd

from sweeper.analysis import objective
from sweeper.analysis.records import Ranking, Speedups
from sweeper.analysis.statistics import THRESHOLD, verdicts
from sweeper.analysis.table import RankedTable, Table
from sweeper.errors import counted
from sweeper.frames import group_numbers
from sweeper.model import as_text
from sweeper.text.display import describe, printable

OWN = "baseline"  # the verdict on the baseline's own points
_VARIANTS = 8  # that are summed up in words


def is_baseline(table: Table) -> pd.Series:
    found = pd.Series(True, table.frame.index)
    for name, value in table.goal.baseline.items():
        column = table.frame[table.parameters[name]]
        found &= column == (value if column.dtype.kind in "ifb" else as_text(value))
    return found


def speedups_of(table: Table, ranking: Ranking) -> Speedups:
    goal = table.goal
    points = table.frame[table.frame.index.isin(ranking.leading_row)]
    is_own = is_baseline(table)[points.index]
    others = [column for name, column in table.parameters.items() if name not in goal.baseline]
    match = group_numbers(points, ["device", "profiler", *others])
    rival = match[~is_own].map(pd.Series(match[is_own].index, match[is_own])).dropna().astype(int)
    logs = objective.estimates(table, objective.of_points(table)).log()
    change = logs[rival.index.to_numpy()] - logs[rival.to_numpy()]
    verdict, margin = verdicts(change, THRESHOLD, maximize=goal.maximize)
    gain = change.value if goal.maximize else -change.value
    of_others = {"value": np.exp(gain), "low": np.exp(gain - margin), "high": np.exp(gain + margin), "verdict": verdict}
    of_own = {"value": 1.0, "verdict": OWN}
    by_row = pd.concat([pd.DataFrame(of_others, rival.index), pd.DataFrame(of_own, is_own.index[is_own])])
    by_point = by_row.set_index(table.kernels.point[by_row.index]).reindex(ranking.rank.index)
    return Speedups(by_point["value"], by_point["low"], by_point["high"], by_point["verdict"])


def in_words(table: RankedTable) -> list[str]:
    """Return, for each variant, the geometric mean over its problems; by both meanings of time, if that is open."""
    if not table.goal.baseline:
        return []
    heading = f"Speedup over {describe(table.goal.baseline)}"
    sections = {f"{heading}:": table}
    if table.per_call:
        sections = {f"{heading}, by total time:": table, f"{heading}, by time per call:": table.per_call}
    lines = []
    for title, ranked in sections.items():
        variants = _variants_in_words(ranked)
        lines += [title, *variants] if variants else []
    return lines


def _variants_in_words(table: RankedTable) -> list[str]:
    goal = table.goal
    points = table.frame[table.leads & ~is_baseline(table)]
    speedup = table.summaries["speedup"][points.index].dropna()
    lines = []
    names = [name for name in table.parameters if name not in goal.per] if goal.per else list(goal.baseline)
    matched = points.loc[speedup.index]
    variant = group_numbers(matched, ["device", "profiler", *(table.parameters[name] for name in names)])
    means = np.exp(np.log(speedup).groupby(variant).mean())
    # One that failed on its hardest problems must not come first.
    order = pd.DataFrame({"size": variant.value_counts(), "mean": means}).sort_values(["size", "mean"], ascending=False)
    for number, mean in order["mean"][:_VARIANTS].items():
        rows = matched[variant == number]
        label = table.point(rows.index[0], [name for name in names if name in table.varying])
        if matched["device"].nunique() > 1:
            label += f" on {printable(rows['device'].iloc[0])}"
        counts = ", ".join(
            f"{count:,} {name}" for name, count in table.summaries["verdict"][rows.index].value_counts().items()
        )
        over = f", as the geometric mean over {counted(len(rows), 'problem' if goal.per else 'point')}"
        lines.append(f"  {label}: {mean:.3g}x{over if len(rows) > 1 else ''} ({counts}).")
    if len(order) > _VARIANTS:
        lines.append(f"  ... and {len(order) - _VARIANTS:,} others.")
    if len(matched) and table.summaries["speedup_low"][matched.index].isna().all():
        lines.append("  One repeat cannot tell a change from noise. Run with repeats=10 or repeats=auto.")
    if len(matched) < len(points):
        first = table.point(points.index.difference(matched.index)[0])
        lines.append(
            f"  No speedup for {counted(len(points) - len(matched), 'point')}, such as {first}: the baseline has no "
            "positive result with their other parameters. If it has a value of its own for one, add that to baseline."
        )
    return lines
