"""Whether more of a metric is better or worse. Where neither the campaign nor the metric says, the user is asked."""

import ast
from collections.abc import Sequence

from sweeper.analysis.table import Table
from sweeper.errors import SweeperError
from sweeper.model import Goal
from sweeper.profilers.vocabulary import METRICS
from sweeper.space.expression import Expression, names_behind
from sweeper.store.runs import Run

_TIMES = ("duration", "wall_time", "gpu_span")
_BY_NAME = {"ipc": True, "gpu_busy": True, "copy_overlap": True, "blocks_per_sm": True}
_BY_NAME |= dict.fromkeys((*_TIMES, "spill_bytes", "stack_bytes", "compiled_registers", "temperature"), False)
_BY_UNIT = {"s": False, "J": False, "W": False, "B/s": True, "FLOP/s": True}


def higher_is_better(metric: str, table: Table, runs: Sequence[Run]) -> bool | None:
    """Return a column's direction, or None if it is not known. `runs` are the stores', oldest first."""
    name = next((name for name, column in table.renamed.items() if column == metric), metric)
    stated: dict[str, bool] = {}
    for goal in filter(None, (run.goal for run in runs)):
        # An earlier objective that was minimised may only have lacked `maximize`.
        stated |= {objective: True for objective, maximize in goal.objectives.items() if maximize}
        stated |= goal.higher_is_better
    stated |= {**table.goal.higher_is_better, **table.goal.objectives}
    if name in stated:
        return stated[name]
    if name in table.goal.derived_metrics:
        return _of_derived(name, table.goal)

    unit = table.units[metric]
    is_printed = table.repeats.loc[table.repeats["metric"] == metric, "kind"].isin(["process", "line"]).any()
    if name in METRICS and not is_printed and name not in _BY_NAME:
        return unit in ("ratio", "%", "B/s") and "stall" not in name
    return _BY_NAME.get(metric, _BY_UNIT.get(unit))


def require_direction(metric: str, direction: bool | None) -> bool:
    if direction is None:
        raise SweeperError(
            f"Is a higher {metric} better or worse? Add --better higher or --better lower; or, to say it once, put "
            f"better: {{{metric}: higher}} in the campaign."
        )
    return direction


def is_derived_time(name: str, goal: Goal) -> bool:
    """Return whether a derived metric is a time in other units."""
    return _of_derived(name, goal) is False


def _of_derived(name: str, goal: Goal) -> bool | None:
    """Return true for something divided by a time, which is a rate, and false for a time in other units."""
    derive = {key: Expression.parse(text) for key, text in goal.derive.items()}
    power = _power_of_time(derive[name].tree, derive)
    if not power:
        return None
    is_only_time = not (names_behind([name], derive) & {*METRICS, *goal.objectives}) - {*_TIMES, name}
    if power < 0:
        return True
    return False if is_only_time else None


def _power_of_time(node: ast.expr, derive: dict[str, Expression]) -> int | None:
    """Return the power of time in a product or a quotient, or None where time enters in another way."""
    if isinstance(node, ast.Name) and node.id in derive:
        return _power_of_time(derive[node.id].tree, derive)
    if isinstance(node, ast.Name):
        return int(node.id in _TIMES)
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult | ast.Div):
        left = _power_of_time(node.left, derive)
        right = _power_of_time(node.right, derive)
        if left is None or right is None:
            return None
        return left + right if isinstance(node.op, ast.Mult) else left - right
    used = names_behind({part.id for part in ast.walk(node) if isinstance(part, ast.Name)}, derive)
    return None if used.intersection(_TIMES) or isinstance(node, ast.UnaryOp) else 0
