"""This module says why one kernel takes longer than another: the factors of their ratio, and the causes of it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from sweeper.analysis.why.causes import CAUSES, CauseName
from sweeper.analysis.why.kernel import Kernel
from sweeper.model import TextEnum
from sweeper.profilers.vocabulary.kernel_names import bare_name, normalised, without_arguments
from sweeper.profilers.vocabulary.signals import SIGNALS

# These thresholds are judgement.
SAME_RATIO = 1.02  # below this ratio of times, there is no difference to speak of
MORE_WORK_RATIO = 1.05  # past this ratio of instructions, more work is a cause
_LOWER_CLOCK_RATIO = 1.03  # past this ratio of clocks, the clock is a cause
_LEAST_SHARE_OF_EXTRA = 0.1  # a cause that costs less of the extra time is not named
_DEEPER_CAUSE_SHARE = 0.25  # of the extra time; past it, divergence or spills are taken to explain the extra work
_WORK_SHARE_BESIDE_DEEPER_CAUSE = 0.2  # of its cost, which more work then keeps
_SHARED_CAUSE_SHARE_BESIDE_CLOCK = 0.5  # of its cost, which a cause of both kernels keeps if the clock was lower
_LEAST_CHANGE_IN_FRACTION = 0.05  # a signal that is a fraction has moved if it differs by more than this
_LEAST_CHANGE_NEAR_AN_END = 0.02  # close to 0 or 1 a smaller change will do, but none smaller than this
_LEAST_RELATIVE_CHANGE = 0.08  # any other has moved if it differs by more than this share of its greater value

# Kernels are paired by the first of these spellings in which they agree. The last pairs any two.
_SPELLINGS: tuple[Callable[[str], str], ...] = (
    normalised,
    lambda name: normalised(without_arguments(name)),
    bare_name,
    lambda _: "",
)
# Changes in these signals are told, in the order in which one leads to the next.
_TOLD_SIGNALS = (
    "registers",
    "shared_bytes",
    "occupancy_limit",
    "occupancy",
    "waves",
    "spill_bytes",
    "fp64_code",
    "instructions",
    "working_threads",
    "global_waste",
    "shared_waste",
    "dram_bytes",
)


class Factor(TextEnum):
    """The ratio of two kernels' times is the product of these factors. Their texts are keys in JSON."""

    CALLS = "calls"
    WORK = "work"  # the instructions in one call
    CYCLES = "cycles"  # the cycles for each instruction
    BUSY = "busy"  # the share of the time in which the SMs have work
    SMS = "sms"
    CLOCK = "clock"
    REST = "rest"  # what the others leave over, since the counters come from another launch than the times


@dataclass(frozen=True)
class Pair:
    """A pair is a kernel of one point and its counterpart at another. One is None if only the other point has it."""

    first: Kernel | None
    second: Kernel | None

    @property
    def ratio(self) -> float:
        """Return the second kernel's time over the first's, or NaN if there is no such ratio."""
        if self.first and self.second and self.first.time:
            return self.second.time / self.first.time
        return math.nan

    @property
    def slower(self) -> Kernel:
        """Return the kernel that takes longer, or the only one. Where the times do not tell, it is the second."""
        kernel = self.first if self._first_is_slower else self.second
        assert kernel
        return kernel

    @property
    def faster(self) -> Kernel | None:
        return self.second if self._first_is_slower else self.first

    @property
    def extra_time(self) -> float:
        """Return the seconds by which the slower kernel is slower."""
        return self.slower.time - (self.faster.time if self.faster else 0)

    @property
    def changes(self) -> dict[str, tuple[float, float]]:
        """Return the signals that differ noticeably, each with its value for the first kernel and for the second."""
        if not self.first or not self.second:
            return {}
        values = {name: (self.first.signals[name], self.second.signals[name]) for name in _TOLD_SIGNALS}
        return {name: (old, new) for name, (old, new) in values.items() if has_moved(name, old, new)}

    @property
    def second_is_slower(self) -> bool:
        """Return whether the second point is known to lose time in this pair."""
        return not self._first_is_slower and self.extra_time > 0

    @property
    def _first_is_slower(self) -> bool:
        return self.ratio < 1 or not self.second


def is_about_one(ratio: float) -> bool:
    """Return whether a ratio of two results is too near to 1 to speak of."""
    return max(ratio, 1 / ratio) < SAME_RATIO


def has_moved(signal: str, old: float, new: float) -> bool:
    """Return whether two values of a signal differ noticeably. Near 0 or 1, a small change in a fraction is much."""
    if SIGNALS[signal].unit == "ratio":
        room = min(old, new, 1 - old, 1 - new)
        least_change = min(_LEAST_CHANGE_IN_FRACTION, max(_LEAST_CHANGE_NEAR_AN_END, room / 2))
        return abs(new - old) > least_change
    return abs(new - old) > _LEAST_RELATIVE_CHANGE * max(old, new)


def paired(first: Sequence[Kernel], second: Sequence[Kernel]) -> list[Pair]:
    """Pair two points' kernels by name, by looser forms of it, and then in order of time.

    The pair with the greatest difference comes first.
    """
    unpaired_first = {kernel.row: kernel for kernel in first}
    unpaired_second = {kernel.row: kernel for kernel in second}
    pairs = []
    for spell in _SPELLINGS:
        for kernel in list(unpaired_first.values()):
            namesakes = (other for other in unpaired_second.values() if spell(other.name) == spell(kernel.name))
            counterpart = next(namesakes, None)
            if counterpart:
                pairs.append(Pair(kernel, counterpart))
                del unpaired_first[kernel.row]
                del unpaired_second[counterpart.row]
    pairs += [Pair(kernel, None) for kernel in unpaired_first.values()]
    pairs += [Pair(None, kernel) for kernel in unpaired_second.values()]
    return sorted(pairs, key=lambda pair: -_zero_if_unknown(pair.extra_time))


def factors(kernel: Kernel, other: Kernel) -> dict[Factor, float]:
    """Return the known factors of `other`'s time over `kernel`'s. Together with the rest, they multiply to it.

    time = calls x instructions x cycles for each / (SMs x the share of the time in which they have work x clock)
    """

    def ratio(signal: str) -> float:
        value = kernel.signals_of_all_calls[signal]
        other_value = other.signals_of_all_calls[signal]
        return other_value / value if value and other_value else math.nan

    every_factor = {
        Factor.CALLS: other.calls / kernel.calls,
        Factor.WORK: ratio("instructions"),
        Factor.CYCLES: 1 / ratio("ipc"),
        Factor.BUSY: 1 / ratio("sms_active"),
        Factor.SMS: 1 / ratio("sms"),
        Factor.CLOCK: 1 / ratio("clock"),
    }
    known = {factor: value for factor, value in every_factor.items() if value > 0}
    for usually_equal in (Factor.CALLS, Factor.SMS):
        if known.get(usually_equal) == 1:
            del known[usually_equal]
    if known and kernel.time > 0:
        known[Factor.REST] = other.time / kernel.time / math.prod(known.values())
    return known


def work_ratio(known_factors: Mapping[Factor, float]) -> float:
    """Return the ratio of the instructions in all the calls of two kernels. A factor that is not known counts as 1."""
    return known_factors.get(Factor.CALLS, 1) * known_factors.get(Factor.WORK, 1)


def causes_of_extra_time(pair: Pair) -> dict[str, float]:
    """Return the seconds that each cause costs the slower kernel beyond the faster, the costliest first.

    A cause whose cost was not measured has NaN. A debug build comes first even so, since it may be behind the others.
    """
    slower = pair.slower
    faster = pair.faster
    if not faster:
        return {CauseName.MORE_WORK.value: slower.time}

    extra_time = pair.extra_time
    costs = _extra_costs_of_named_causes(slower, faster)
    causes_of_both = [cause for cause in costs if cause in faster.named_causes]
    moved = factors(faster, slower)

    def cost_of(factor: float) -> float:
        return min(extra_time, slower.time * (1 - 1 / factor))

    # With more work or a lower clock, a cause that both kernels have costs more time without being to blame for it.
    work = max(work_ratio(moved), extra_dram_traffic(pair))
    if work > MORE_WORK_RATIO and extra_time > 0:
        share = _WORK_SHARE_BESIDE_DEEPER_CAUSE if _has_deeper_cause_of_work(costs, extra_time) else 1
        costs[CauseName.MORE_WORK.value] = cost_of(work) * share
        for cause in causes_of_both:
            costs[cause] /= work
    if moved.get(Factor.CLOCK, 1) > _LOWER_CLOCK_RATIO and extra_time > 0:
        costs[CauseName.CLOCKS.value] = cost_of(moved[Factor.CLOCK])
        for cause in causes_of_both:
            costs[cause] *= _SHARED_CAUSE_SHARE_BESIDE_CLOCK

    least_cost = max(_LEAST_SHARE_OF_EXTRA * extra_time, (SAME_RATIO - 1) * slower.time)
    negligible = {cause for cause, cost in costs.items() if cost < least_cost}
    costliest_first = sorted(costs, key=lambda cause: (cause != CauseName.DEBUG_BUILD, -_zero_if_unknown(costs[cause])))
    return {cause: costs[cause] for cause in costliest_first if cause not in negligible}


def shared_causes(pair: Pair) -> list[str]:
    """Return the causes that both kernels have, and the slower no more than the faster."""
    faster = pair.faster
    if not faster:
        return []
    in_both = [cause for cause in pair.slower.named_causes if cause in faster.named_causes]
    return [cause for cause in in_both if _has_more_of(cause, pair.slower, faster) is False]


def _has_more_of(cause: str, kernel: Kernel, other: Kernel) -> bool | None:
    """Return whether a kernel has noticeably more of a cause than another, or None if their signals do not tell."""
    verdicts = []
    for signal in (*CAUSES[cause].worse_if_higher, *CAUSES[cause].worse_if_lower):
        value = kernel.signals[signal]
        other_value = other.signals[signal]
        if not math.isnan(value + other_value):
            is_worse = (value > other_value) == (signal in CAUSES[cause].worse_if_higher)
            verdicts.append(is_worse and has_moved(signal, other_value, value))
    return any(verdicts) if verdicts else None


def _extra_costs_of_named_causes(slower: Kernel, faster: Kernel) -> dict[str, float]:
    """Return the seconds that each cause costs the slower kernel beyond the faster, if the slower has more of it.

    Where nothing tells how much of a cause the faster kernel has, the cost is NaN.
    """
    costs = {}
    for cause in slower.named_causes:
        has_more = _has_more_of(cause, slower, faster)
        if has_more:
            cost_to_faster = _zero_if_unknown(faster.weights.get(cause, 0)) * faster.time
            costs[cause] = slower.weights[cause] * slower.time - cost_to_faster
        elif has_more is None and cause not in faster.named_causes:
            costs[cause] = math.nan
    return costs


def extra_dram_traffic(pair: Pair) -> float:
    """Return the slower kernel's DRAM traffic over the faster one's, if DRAM limits both alike, or else 1."""
    slower = pair.slower
    faster = pair.faster
    if not faster or not faster.time > 0 or CauseName.DRAM_BANDWIDTH not in shared_causes(pair):
        return 1
    if slower.signals_of_all_calls["dram_bytes"] > 0 and faster.signals_of_all_calls["dram_bytes"] > 0:
        moved = [kernel.signals_of_all_calls["dram_bytes"] * kernel.calls for kernel in (slower, faster)]
    else:
        moved = [kernel.signals_of_all_calls["dram_busy"] * kernel.time for kernel in (slower, faster)]
    return moved[0] / moved[1]


def _has_deeper_cause_of_work(costs: dict[str, float], extra_time: float) -> bool:
    """Return whether divergence or spills, which show as more instructions too, explain much of the extra time."""
    deeper_causes = (CauseName.DIVERGENCE, CauseName.LOCAL_MEMORY)
    return any(costs.get(cause, 0) > _DEEPER_CAUSE_SHARE * extra_time for cause in deeper_causes)


def _zero_if_unknown(value: float) -> float:
    return 0 if math.isnan(value) else value
