"""What a tuner's file says it was tuned for, as the goal of the store."""

import math
import re
from collections.abc import Sequence

from sweeper.errors import SweeperError

# These cover each name in Kernel Tuner's own table of defaults, and the names that its observers give.
_HIGHER = re.compile(r"fitness|.*(flops?|flop_s|throughput|bandwidth)", re.IGNORECASE)
_LOWER = re.compile(r"(.*_)?(time|energy|power|cost|loss|[pnumk]?[sJW]|joules?|watts?)", re.IGNORECASE)
_PER = re.compile(r" ?/ ?|[ _]per[ _]", re.IGNORECASE)
_ROUNDING = 1e-3  # within which a metric is taken to follow from the time
_FEWEST_TIMES = 3  # that show it to follow from the time, and not by chance


def is_maximised(objective: str, timed_values: Sequence[tuple[float, float]], better: str | None) -> bool:
    """Return whether more of an objective is better, where the file does not say.

    `timed_values` are each configuration's time and objective. `better` is what the user has said.
    """
    if better:
        return better == "higher"
    amount, *divisors = _PER.split(objective)  # energy/J is an energy, and pJ/flop a cost
    if _HIGHER.fullmatch(amount):
        return True
    if _LOWER.fullmatch(amount):
        return False
    if divisors and _LOWER.fullmatch(divisors[0]):
        return True
    if len({time for time, _ in timed_values}) >= _FEWEST_TIMES:
        if _is_constant([value * time for time, value in timed_values]):  # a rate
            return True
        if _is_constant([value / time for time, value in timed_values]):  # the time, in another unit
            return False
    raise SweeperError(
        f"it was tuned for '{objective}', and does not say whether more of that is better or worse. "
        "Import it with --better higher or --better lower."
    )


def _is_constant(values: Sequence[float]) -> bool:
    return min(values) > 0 and math.isclose(min(values), max(values), rel_tol=_ROUNDING)
