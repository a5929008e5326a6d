"""Across the sweep: what each parameter does to the objective, and through what."""

import itertools
import math
from typing import Any

import pandas as pd

from sweeper.analysis.why.kernels import Kernel, Kernels, known, shown
from sweeper.analysis.why.pairs import causes_of_extra, paired
from sweeper.frames import group_numbers
from sweeper.profilers.signals import SIGNALS

_STEPS = 3  # for each parameter, the largest
_WORTH_TELLING = 1.05
# In the order in which one leads to the next.
_CHAIN = (
    "registers",
    "shared_bytes",
    "occupancy_limit",
    "occupancy",
    "waves",
    "spill_bytes",
    "fp64_code",
    "instructions",
    "active_threads",
    "global_waste",
    "shared_waste",
    "dram_bytes",
)


def changes(before: Kernel, after: Kernel) -> dict[str, tuple[float, float]]:
    """The signals that moved."""
    found = {name: (before.signals[name], after.signals[name]) for name in _CHAIN}
    least = {name: 0.05 if SIGNALS[name].unit == "ratio" else 0.08 * max(pair) for name, pair in found.items()}
    return {name: (old, new) for name, (old, new) in found.items() if abs(new - old) > least[name]}


def changes_in_words(moved: dict[str, tuple[float, float]]) -> str:
    return ", ".join(
        f"{SIGNALS[name].meaning} {shown(name, old)} to {shown(name, new)}" for name, (old, new) in moved.items()
    )


def _along(kernels: Kernels, best: int, name: str) -> tuple[pd.DataFrame, bool]:
    """A point for each of a parameter's values; and whether they all have the best point's other values."""
    table, frame = kernels.table, kernels.table.frame
    points = frame.loc[table.without_stale().leading_rows]
    points = points[points["status"] == "ok"]
    column = table.parameters[name]
    for held in ([*table.problem_columns, *table.parameters.values()], table.problem_columns):
        group = group_numbers(frame, [each for each in dict.fromkeys(held) if each != column])
        alike = points.index[group[points.index] == group[best]]
        line = points.loc[table.rank_by_row[alike].sort_values().index].drop_duplicates(column)
        if len(line) > 1:
            break
    return line.sort_values(column), held != table.problem_columns


def effects(kernels: Kernels, best: int) -> list[dict[str, Any]]:
    """For each parameter, its largest steps from one value to the next, beside the best point."""
    table, found = kernels.table, []
    for name in (name for name in table.varying if name not in table.goal.per):
        line, alone = _along(kernels, best, name)
        values = line[table.parameters[name]].tolist()
        steps = list(itertools.pairwise(range(len(line))))
        if line[table.parameters[name]].dtype.kind not in "if":  # words have no order, so each is set against the best
            first = int(table.rank_by_row[line.index].fillna(math.inf).argmin()) if len(line) else 0
            steps = [(first, at) for at in range(len(line)) if at != first]
        told = [_step(kernels, line.index[a], line.index[b]) | {"from": values[a], "to": values[b]} for a, b in steps]
        size = [abs(math.log(each["ratio"])) if each["ratio"] else len(each["changes"]) * 1e3 for each in told]
        largest = sorted(sorted(range(len(told)), key=lambda at: -size[at])[:_STEPS])
        if told:
            kept = [told[at] for at in largest if size[at] > math.log(_WORTH_TELLING)]
            found.append({"parameter": name, "others_fixed": alone, "steps": kept})
    return found


def _step(kernels: Kernels, before: int, after: int) -> dict[str, Any]:
    old, new = kernels.compared_values(before, after)
    pairs = paired(*kernels.of_both(before, after))
    moved = changes(pairs[0].first, pairs[0].second) if pairs and pairs[0].first and pairs[0].second else {}
    causes = list(causes_of_extra(*pairs[0].slower_first)) if pairs else []
    ratio = known(new / old) if old > 0 and new > 0 else None
    return {"ratio": ratio, "per_call": kernels.compares_per_call(before, after), "changes": moved, "causes": causes}
