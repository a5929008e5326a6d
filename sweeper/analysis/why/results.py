"""This module has the words for a point's result, and for how two results compare."""

from sweeper.analysis.table.wide_table import RankedTable
from sweeper.analysis.wording import ratio_in_words
from sweeper.text.display import quantity


def objective_in_words(table: RankedTable, value: float) -> str:
    return quantity(value, table.units.get(table.objective, ""))


def better_or_worse(table: RankedTable, ratio: float) -> str:
    """Return a ratio of two values of the objective as a phrase such as "2 times slower"."""
    if table.units.get(table.objective) == "s":
        direction = "slower" if ratio > 1 else "faster"
    else:
        direction = "better" if (ratio > 1) == table.goal.maximize else "worse"
    return f"{ratio_in_words(max(ratio, 1 / ratio))} {direction}"


def why_it_may_be_noise(*, has_repeats: bool) -> str:
    """Return the sentence that follows a difference which the data do not bear out."""
    if has_repeats:
        return "Their repeats vary so much that noise cannot be ruled out."
    return "Without repeats, noise cannot be ruled out."
