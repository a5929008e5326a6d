"""Decides whether more of a metric is better. Where neither the campaign nor the metric says, the user is asked."""

import ast
from collections.abc import Sequence

from sweeper.analysis.table.evaluation import formulas_of
from sweeper.analysis.table.wide_table import Table
from sweeper.errors import SweeperError
from sweeper.model import Goal, RowKind
from sweeper.profilers.vocabulary.metric_names import BENCH_UNITS, METRICS
from sweeper.space.expression import Expression, names_behind
from sweeper.store.runs import Run, RunKind

_TIMES = ("duration", "wall_time", "gpu_span", *(name for name, unit in BENCH_UNITS.items() if unit == "s"))
_HIGHER_IS_BETTER_BY_NAME = {
    "ipc": True,
    "gpu_busy": True,
    "copy_overlap": True,
    "blocks_per_sm": True,
    **dict.fromkeys(_TIMES, False),
    "spill_bytes": False,
    "stack_bytes": False,
    "compiled_registers": False,
    "temperature": False,
}
_HIGHER_IS_BETTER_BY_UNIT = {"s": False, "J": False, "W": False, "B/s": True, "FLOP/s": True}
_UNITS_OF_EFFICIENCY = ("ratio", "%", "B/s")


def higher_is_better(metric: str, table: Table, runs: Sequence[Run]) -> bool | None:
    """Return whether more is better in a metric's column, or None if that is not known. `runs` come oldest first."""
    name = _name_in_campaign(metric, table)
    stated = _stated_directions(table.goal, runs)
    if name in stated:
        return stated[name]
    if name in table.goal.derived_metrics:
        return _direction_of_derived(name, table.goal)

    unit = table.units[metric]
    if name in METRICS and name not in _HIGHER_IS_BETTER_BY_NAME and not _is_printed(metric, table):
        # A profiler's counter is an efficiency, or else an amount of work or of waiting.
        return unit in _UNITS_OF_EFFICIENCY and "stall" not in name
    if metric in _HIGHER_IS_BETTER_BY_NAME:
        return _HIGHER_IS_BETTER_BY_NAME[metric]
    return _HIGHER_IS_BETTER_BY_UNIT.get(unit)


def _name_in_campaign(column: str, table: Table) -> str:
    names_by_column = {its_column: name for name, its_column in table.users_metrics.items()}
    return names_by_column.get(column, column)


def _stated_directions(goal: Goal, runs: Sequence[Run]) -> dict[str, bool]:
    """Return whether more is better, for each metric that a campaign has said it of. The latest word counts."""
    stated: dict[str, bool] = {}
    for run in runs:
        if not run.goal or run.kind is RunKind.MERGE:  # a merge repeats a part's goal, even once that is dropped
            continue
        # An earlier objective that was minimised may only have lacked `maximize`, so it says nothing.
        stated |= {objective: True for objective, maximize in run.goal.objectives.items() if maximize}
        stated |= run.goal.higher_is_better
    return {**stated, **goal.higher_is_better, **goal.objectives}


def _is_printed(metric: str, table: Table) -> bool:
    """Return whether a metric is of the process or of its printed lines, and so is no counter whatever its name."""
    kinds = table.repeats.loc[table.repeats["metric"] == metric, "kind"]
    return bool(kinds.isin([RowKind.PROCESS, RowKind.LINE]).any())


def require_direction(metric: str, direction: bool | None) -> bool:
    """Return whether more of a metric is better, or raise an error that asks the user if that is not known."""
    if direction is None:
        raise SweeperError(
            f"Is a higher {metric} better or worse? Add --better higher or --better lower; or, to say it once, put "
            f"better: {{{metric}: higher}} in the campaign."
        )
    return direction


def is_derived_time(name: str, goal: Goal) -> bool:
    """Return whether a derived metric is a time in other units."""
    return _direction_of_derived(name, goal) is False


def _direction_of_derived(name: str, goal: Goal) -> bool | None:
    """Return true for something divided by a time, which is a rate; false for a time in other units; or else None."""
    formulas = formulas_of(goal)
    power = _power_of_time(formulas[name].tree, formulas)
    if power is None or power == 0:
        return None
    if power < 0:
        return True
    metrics_behind = names_behind([name], formulas) & {*METRICS, *goal.objectives}
    uses_only_times = metrics_behind <= {*_TIMES, name}
    return False if uses_only_times else None


def _power_of_time(node: ast.expr, formulas: dict[str, Expression]) -> int | None:
    """Return the power of time in a product or a quotient, or None where time enters in another way."""
    if isinstance(node, ast.Name):
        if node.id in formulas:
            return _power_of_time(formulas[node.id].tree, formulas)
        return 1 if node.id in _TIMES else 0

    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult | ast.Div):
        left = _power_of_time(node.left, formulas)
        right = _power_of_time(node.right, formulas)
        if left is None or right is None:
            return None
        return left + right if isinstance(node.op, ast.Mult) else left - right

    if isinstance(node, ast.UnaryOp):  # a minus sign would turn the direction round
        return None
    names = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
    uses_time = not names_behind(names, formulas).isdisjoint(_TIMES)
    return None if uses_time else 0
