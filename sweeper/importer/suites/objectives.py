"""This module works out whether more or less of a tuner's objective is better, where its file does not say."""

import math
import re
from collections.abc import Sequence

from sweeper.errors import SweeperError

# These cover each name in Kernel Tuner's own table of defaults, and the names that its observers give.
_BENEFIT = re.compile(r"fitness|.*(flops?|flop_s|throughput|bandwidth)", re.IGNORECASE)
_COST = re.compile(r"(.*_)?(time|energy|power|cost|loss|[pnumk]?[sJW]|joules?|watts?)", re.IGNORECASE)
_PER = re.compile(r" ?/ ?|[ _]per[ _]", re.IGNORECASE)

# By judgement, a metric follows from the time if it does so at this many distinct times, to within rounding.
_MIN_DISTINCT_TIMES = 3
_ROUNDING_FRACTION = 1e-3


def is_maximised(objective: str, timed_values: Sequence[tuple[float, float]], better: str | None) -> bool:
    """Return whether more of an objective is better. Raise an error if nothing shows it.

    `timed_values` are each configuration's time and objective. `better` is what the user has said.
    """
    if better:
        return better == "higher"
    maximize = _direction_by_name(objective)
    if maximize is None:
        maximize = _direction_by_values(timed_values)
    if maximize is None:
        raise SweeperError(
            f"it was tuned for '{objective}', and does not say whether more of that is better or worse. "
            "Import it with --better higher or --better lower."
        )
    return maximize


def _direction_by_name(objective: str) -> bool | None:
    """Return True for a name such as GFLOP/s or images/s, False for one such as energy/J or pJ/flop, or else None."""
    amount, *divisors = _PER.split(objective)
    if _BENEFIT.fullmatch(amount):
        return True
    if _COST.fullmatch(amount):
        return False
    if divisors and _COST.fullmatch(divisors[0]):
        return True
    return None


def _direction_by_values(timed_values: Sequence[tuple[float, float]]) -> bool | None:
    """Return True if the values are a rate, False if they are the time in another unit, or else None."""
    if len({time for time, _ in timed_values}) < _MIN_DISTINCT_TIMES:
        return None
    if _is_constant([value * time for time, value in timed_values]):
        return True
    if _is_constant([value / time for time, value in timed_values]):
        return False
    return None


def _is_constant(values: Sequence[float]) -> bool:
    return min(values) > 0 and math.isclose(min(values), max(values), rel_tol=_ROUNDING_FRACTION)
